"""A graph as one row of numbers that are computed from its structure. No target is read."""

from __future__ import annotations

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from u2gnn_lab.data import chemistry, duplicates
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError

_HOPS = 3
_LIMIT = 4  # standard deviations, at which a value is clipped
_NEARLY_ALL = 0.99
_MOST_COUNTS = 1000


def sizes(data: GraphDataset) -> dict[str, np.ndarray]:
    """Count each graph's nodes, and its edges in both directions."""
    return {"nodes": data.sizes, "edges": np.diff(data.indptr[data.graph_ptr])}


def neighborhood_counts(data: GraphDataset) -> tuple[np.ndarray, sparse.csr_array]:
    """Count each graph's nodes by degree, and by Weisfeiler-Lehman colour at 0 to 3 hops.

    Returns a key for each column, which means the same in every dataset, and the counts.
    """
    nodes, edges = duplicates.by_name(data)
    kinds = [*duplicates.refined(data, nodes, _HOPS, edges), -1 - torch.tensor(data.degrees)]
    keys, positions = np.unique_inverse(torch.cat(kinds).numpy())
    cells = np.tile(data.graph_of_node, len(kinds)), positions
    return keys, sparse.csr_array((np.ones(len(positions), np.float32), cells))


def standard_statistics(data: GraphDataset) -> np.ndarray:
    """Return the logs of each graph's size and neighbourhood counts, standardised and clipped.

    Only the commonest neighbourhoods are counted, and none that nearly all the graphs lack.
    """
    if "statistics" not in data.memo:
        counts = neighborhood_counts(data)[1]
        graphs_with = (counts != 0).sum(0)
        commonest = np.argsort(-graphs_with, kind="stable")[:_MOST_COUNTS]
        fewest = max(2, (1 - _NEARLY_ALL) * len(data))
        kept = commonest[graphs_with[commonest] >= fewest]
        columns = np.column_stack([*sizes(data).values(), counts[:, kept].toarray()])
        data.memo["statistics"] = _standardised(pd.DataFrame(np.log1p(columns)))
    return data.memo["statistics"]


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
