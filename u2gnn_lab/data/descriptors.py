"""A graph as one row of numbers that are computed from it alone. No target is read."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from u2gnn_lab.data import chemistry, duplicates
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.errors import LabError

_HOPS = 3
_LIMIT = 4  # standard deviations, at which a value is clipped
_NEARLY_ALL = 0.99
_MOST_COUNTS = 1000


def sizes(data: GraphDataset) -> dict[str, np.ndarray]:
    """Count each graph's nodes, and its edges in both directions."""
    return {"nodes": data.sizes, "edges": np.diff(data.indptr[data.graph_ptr])}


def attribute_means(data: GraphDataset) -> dict[str, np.ndarray]:
    """Average each attribute over each graph. The keys are "node NAME" and "edge NAME"."""
    owners, means = data.graph_of_node, {}
    for kind, values, names, graph in (
        ("node", data.attributes, data.attribute_names, owners),
        ("edge", data.edge_attributes, data.edge_attribute_names, owners.repeat(data.degrees)),
    ):
        rows = np.bincount(graph, minlength=len(data)).clip(1)
        for name, column in zip(names, () if values is None else values.T, strict=True):
            means[f"{kind} {name}"] = np.bincount(graph, column, len(data)) / rows
    return means


def neighborhood_counts(data: GraphDataset) -> tuple[np.ndarray, sparse.csr_array]:
    """Count each graph's nodes by degree, and by Weisfeiler-Lehman colour at 0 to 3 hops.

    Returns a key for each column, which means the same in every dataset, and the counts.
    """
    nodes, edges = duplicates.by_name(data)
    kinds = [*duplicates.refined(data, nodes, _HOPS, edges), -1 - torch.tensor(data.degrees)]
    keys, positions = np.unique_inverse(torch.cat(kinds).numpy())
    cells = np.tile(data.graph_of_node, len(kinds)), positions
    return keys, sparse.csr_array((np.ones(len(positions), np.float32), cells))


def standard_statistics(data: GraphDataset, vocabulary: Vocabulary) -> list[np.ndarray]:
    """Return a table of each graph's counts, and one of its attributes' means if it has any.

    Both are standardised and clipped. An attribute that is not in `vocabulary` is left out.
    """
    names = [f"node {name}" for name in vocabulary.attributes]
    if vocabulary.edges:
        names += [f"edge {name}" for name in vocabulary.edges.measures]
    if not names:
        return [_standard_counts(data)]
    means = pd.DataFrame(attribute_means(data))
    return [_standard_counts(data), _standardised(means[names])]


def _standard_counts(data: GraphDataset) -> np.ndarray:
    """Return the logs of each graph's size and of its neighbourhood counts.

    Only the commonest neighbourhoods are counted, and none that nearly all the graphs lack.
    """
    if "counts" not in data.memo:
        counts = neighborhood_counts(data)[1]
        graphs_with = (counts != 0).sum(0)
        commonest = np.argsort(-graphs_with, kind="stable")[:_MOST_COUNTS]
        fewest = max(2, (1 - _NEARLY_ALL) * len(data))
        kept = commonest[graphs_with[commonest] >= fewest]
        columns = np.column_stack([*sizes(data).values(), counts[:, kept].toarray()])
        data.memo["counts"] = _standardised(pd.DataFrame(np.log1p(columns)))
    return data.memo["counts"]


def standard_descriptors(data: GraphDataset) -> np.ndarray:
    """Return RDKit's descriptors of each molecule, standardised and clipped.

    One that nearly all the molecules share is left out, unless all are so. One that RDKit cannot
    compute for a molecule takes the mean.
    """
    if not data.smiles:
        raise LabError(f"Descriptors need molecules read from SMILES, and {data.name} is not.")
    if "descriptors" not in data.memo:
        table = pd.DataFrame(chemistry.descriptors(data.smiles)[1], dtype=float)
        table = table.where(np.isfinite(table))
        is_usual = table.isna() | np.isclose(table, table.median())
        usual_share = is_usual.mean()
        table = table.loc[:, usual_share <= max(_NEARLY_ALL, usual_share.min())]
        data.memo["descriptors"] = _standardised(table)
    return data.memo["descriptors"]


def _standardised(table: pd.DataFrame) -> np.ndarray:
    """Standardise each column over the dataset. A gap, or a constant column, becomes 0."""
    spread = table.std(ddof=0).where(table.max() > table.min())
    standard = ((table - table.mean()) / spread).fillna(0)
    return standard.clip(-_LIMIT, _LIMIT).to_numpy(np.float32)
