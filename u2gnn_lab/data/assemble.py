"""Turn lists of graphs, nodes and edges into the checked fields of a `GraphDataset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.checks import Name, counted, encode, narrowed, numbered, plain
from u2gnn_lab.errors import LabError

PER_GRAPH = ("graph_ids", "groups", "smiles")
PER_NODE = (
    "node_ids",
    "node_labels",
    "attributes",
    "sparse_attributes",
    "atom_features",
    "smiles_atoms",
    "motif",
    "positions",
    "sides",
)
PER_EDGE = ("edge_labels", "edge_attributes")

# Each field that has names, with the field that holds them and the name of an unnamed column.
_CATEGORIES = {"node_labels": "label_names", "edge_labels": "edge_label_names"}
_NUMBERS = {
    "attributes": "attribute",
    "edge_attributes": "edge_attribute",
    "atom_features": "atom_feature",
    "sparse_attributes": "sparse_attribute",
}
# The last edge attributes of directed graphs: whether the edge leaves the entry's node, or enters.
DIRECTION = ("is outgoing", "is incoming")


def assemble(
    name: str, sizes: ArrayLike, edges: ArrayLike, graph_ids: Sequence[Name] | None, **given: Any
) -> tuple[dict[str, Any], list[str]]:
    """Build the fields, and notes on the edges. Labels come as values, and edge data as listed."""
    direction = given.pop("arrows", None), given.pop("directed", False)
    sizes, pairs = np.asarray(sizes, dtype=np.int64), np.asarray(edges)
    ids = tuple(range(len(sizes)) if graph_ids is None else map(plain, graph_ids))
    checks.check_graphs(name, sizes, ids)
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    checks.check_edges(name, pairs, owner, ids)
    pairs = pairs.astype(np.int32, copy=False).reshape(-1, 2)
    starts = np.concatenate([[0], np.cumsum(sizes)])

    fields = {field: values for field, values in given.items() if values is not None}
    if "smiles" in fields:
        fields["smiles"] = tuple(fields["smiles"])
    for field in fields.keys() & _CATEGORIES:
        fields[field], names = encode(fields[field])
        fields[_CATEGORIES[field]] = tuple(map(str, names))
    for field in fields.keys() & _NUMBERS:
        fields[field] = _matrix(field, fields[field])
        width, names_field = fields[field].shape[1], f"{_NUMBERS[field]}_names"
        fields[names_field] = tuple(fields.get(names_field) or numbered(_NUMBERS[field], width))
        checks.check_length(names_field.replace("_", " "), fields[names_field], width, "attribute")
    counts = {"graph": len(sizes), "node": len(owner), "edge": len(pairs)}
    for unit, group in zip(counts, (PER_GRAPH, PER_NODE, PER_EDGE), strict=True):
        for field in group:
            checks.check_length(field.replace("_", " "), fields.get(field), counts[unit], unit)

    def place(field: str, row: int) -> str:
        if field in PER_EDGE:
            return f"The edge {tuple(pairs[row].tolist())}"
        node = fields["node_ids"][row] if "node_ids" in fields else int(row - starts[owner[row]])
        return f"Node {node!r} of graph {ids[owner[row]]!r}"

    for field in _CATEGORIES:
        if field in fields and (fields[field] < 0).any():
            where = place(field, fields[field].argmin())
            raise LabError(f"{where} has no label. Label every {field[:4]}, or none.")
    for field in _NUMBERS:
        bad = _first_not_finite(fields[field]) if field in fields else None
        if bad:
            column = fields[f"{_NUMBERS[field]}_names"][bad[1]]
            way = "Fill it in, or leave that attribute out."
            raise LabError(f"{place(field, bad[0])} has no finite value for {column!r}. {way}")
    on_edges = {field: fields[field] for field in PER_EDGE if field in fields}
    links, notes = _linked(pairs, len(owner), on_edges, *direction)
    if links.get("directed"):
        fields["edge_attribute_names"] = (*fields.get("edge_attribute_names", ()), *DIRECTION)
    return fields | links | {"name": name, "graph_ids": ids, "graph_ptr": starts}, notes


def _matrix(field: str, values: Any) -> Any:
    if field == "sparse_attributes":
        return sparse.csr_array(values, dtype=np.float32)
    try:
        values = np.asarray(values)
        values = values if values.dtype.kind == "f" else values.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise LabError(f"{field} must be numbers, as many in each row.") from error
    values = values[:, None] if values.ndim == 1 else values
    if field == "attributes":
        return narrowed(values)
    with np.errstate(over="ignore"):  # refused later, as not finite
        return values.astype(np.float32, copy=False)


def _first_not_finite(values: Any) -> tuple[int, int] | None:
    if np.isfinite(values.data if sparse.issparse(values) else values).all():
        return None
    entries = sparse.coo_array(values)
    first = np.isfinite(entries.data).argmin()
    return entries.row[first], entries.col[first]


def _linked(
    pairs: np.ndarray, nodes: int, values: dict[str, Any], arrows: Any, directed: bool | None
) -> tuple[dict[str, Any], list[str]]:
    """Build the edge fields, and notes. `values` holds each pair's labels and attributes.

    `arrows` is true for the pairs that the format calls directed, or None if it does not say.
    Unless `directed` settles it, direction is kept if some edge differs from its reverse.
    """
    proper = pairs[:, 0] != pairs[:, 1]
    pairs, values = pairs[proper], {field: x[proper] for field, x in values.items()}
    listed = sparse.csr_array((np.ones(len(pairs), bool), pairs.T), shape=(nodes, nodes))
    links = listed + listed.T
    links.sort_indices()
    fields = {"indptr": links.indptr.astype(np.int64), "indices": links.indices.astype(np.int32)}
    notes = []
    repeats = len(pairs) - listed.nnz
    if repeats:
        notes.append(f"Repeated edges count once ({counted(repeats, 'repeat')}).")
    loops = len(proper) - len(pairs)
    if loops:
        notes.append(f"Self-loops are ignored ({counted(loops, 'loop')}).")

    guessing = directed is None
    if guessing and arrows is None and links.nnz == 2 * listed.nnz > 0:
        notes.append(f"Edges are read as undirected. Keep their direction with {advice.DIRECTED}.")
        directed = False
    if not values and (directed is False or (guessing and links.nnz == listed.nnz)):
        return fields, notes

    # One number for each pair as listed, and for each entry as it leaves and as it enters.
    entries = np.column_stack([np.repeat(np.arange(nodes), np.diff(links.indptr)), links.indices])
    keys, reverses = pairs @ [nodes, 1], pairs @ [1, nodes]
    leaving, entering = entries @ [nodes, 1], entries @ [1, nodes]
    if directed or (directed is None and (arrows is None or np.any(arrows))):
        both_ways = np.broadcast_to(arrows is not None and ~np.array(arrows), proper.shape)[proper]
        ways = np.append(keys, reverses[both_ways])
        outgoing, mirror = pd.Index(leaving).isin(ways), np.argsort(entering)
        flags = np.column_stack([outgoing, outgoing[mirror]])
        by_arrow = {field: np.concatenate([x, x[both_ways]]) for field, x in values.items()}
        by_arrow, merges = _merged(ways, np.where(outgoing, leaving, entering), by_arrow)
        alike = outgoing.all() and all(np.allclose(x, x[mirror], atol=0) for x in by_arrow.values())
        if directed or not alike:
            if guessing:
                notes.append(f"Edges keep their direction. Drop it with {advice.UNDIRECTED}.")
            numbers = np.hstack(
                [by_arrow.get("edge_attributes", flags[:, :0]), flags], dtype=np.float32
            )
            return fields | by_arrow | {
                "edge_attributes": numbers,
                "directed": True,
            }, notes + merges
    values, merges = _merged(np.minimum(keys, reverses), np.minimum(leaving, entering), values)
    return fields | values, notes + merges


def _merged(keys: np.ndarray, wanted: np.ndarray, values: dict[str, Any]) -> tuple[dict, list[str]]:
    """Look up the values at the `wanted` keys, and return them with notes.

    An edge listed several times gets the mean of its attributes and the lowest of its label codes.
    So the order of the list leaves no trace.
    """
    distinct, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    at_wanted, notes = {}, []
    for field, listed in values.items():
        merged = listed[first]
        count = len(np.unique(edge[np.nonzero(listed != merged[edge])[0]]))
        if count:
            if field == "edge_labels":
                np.minimum.at(merged, edge, listed)
                result = "labels keeps the first in sorted order"
            else:
                merged.T[:] = [np.bincount(edge, x) / np.bincount(edge) for x in listed.T]
                result = "values gets their mean"
            notes.append(f"An edge listed with several {result} ({counted(count, 'edge')}).")
        at_wanted[field] = merged[distinct.searchsorted(wanted)]
    return at_wanted, notes
