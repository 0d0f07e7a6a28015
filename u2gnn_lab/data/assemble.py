"""From lists of graphs, nodes and edges to the checked fields of a `GraphDataset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from u2gnn_lab.data import checks
from u2gnn_lab.data.edges import undirected
from u2gnn_lab.data.values import Name, encode, narrowed, numbered, plain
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


def assemble(
    name: str, sizes: ArrayLike, edges: ArrayLike, graph_ids: Sequence[Name] | None, **given: Any
) -> tuple[dict[str, Any], list[str]]:
    """The fields, and notes on the edges. Labels are given as values, and edge data as listed."""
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
        if field in fields and (bad := _first_not_finite(fields[field])):
            column = fields[f"{_NUMBERS[field]}_names"][bad[1]]
            raise LabError(
                f"{place(field, bad[0])} has no finite value for {column!r}. "
                "Fill it in, or leave that attribute out."
            )
    links, notes = undirected(pairs, len(owner), *map(fields.get, PER_EDGE))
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
