"""A run's results under the user's own ids: tables, CSV, the Embedding Projector, graphs, a page.

Each table is a data frame. `to_csv` turns one into text for a download, or into a file.
"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from u2gnn_lab._util.display import working
from u2gnn_lab._util.files import write_output
from u2gnn_lab.data.dataset import GraphDataset, Name
from u2gnn_lab.data.spreadsheet import as_text, to_csv
from u2gnn_lab.errors import LabError, LabWarning
from u2gnn_lab.runs.attention import attention_table, centre_weights
from u2gnn_lab.runs.run import Run
from u2gnn_lab.tasks.levels import Graphs

__all__ = [
    "attention",
    "embeddings",
    "predictions",
    "to_csv",
    "to_dgl",
    "to_html",
    "to_networkx",
    "to_projector",
    "unlabelled",
]


def predictions(
    run: Run,
    graphs: Any = None,
    *,
    fold: int | None = None,
    trust: bool = False,
    by: str = "network",
    level: float = 0.9,
) -> pd.DataFrame:
    """Tabulate predictions for new `graphs`, or else the run's out-of-fold predictions.

    `trust` adds the columns of `run.trust`, at this `level`. `by` is as for `run.predict`.
    """
    if graphs is None:
        if fold is not None or trust:
            raise LabError("fold and trust are for new graphs. Pass graphs, or leave them out.")
        return run.predictions(by=by)
    data = run.read_new(graphs, fold)
    rows = _item_rows(run, data)
    run.warn_if_seen(data, fold)
    table = run.predictor(fold).table(data, by, level if trust else None)
    return pd.concat([rows, table.drop(columns=rows.columns, errors="ignore")], axis=1)


def unlabelled(
    run: Run,
    *,
    fold: int | None = None,
    trust: bool = False,
    by: str = "network",
    level: float = 0.9,
) -> pd.DataFrame:
    """Predict those of the run's own nodes, or graphs, that have no target."""
    gaps = ~run.task.target.known.any(1)
    if gaps.any():
        with warnings.catch_warnings(action="ignore", category=LabWarning):  # about the others
            table = predictions(run, run.data, fold=fold, trust=trust, by=by, level=level)[gaps]
        return table.dropna(axis=1, how="all").reset_index(drop=True)
    raise LabError(
        f"Every {run.task.level.noun} of {run.dataset_name} has a target. Give new graphs to "
        "predict; run.predictions() has the run's own."
    )


def embeddings(
    run: Run,
    graphs: Any = None,
    *,
    nodes: bool = False,
    source: str | None = None,
    fold: int | None = None,
) -> pd.DataFrame:
    """Tabulate the embeddings of the run's graphs or nodes, or of new ones: ids, e0, e1…"""
    nodes = nodes or "graphs" not in run.task.level.maps
    if graphs is None:
        data = run.data
        values = (run.node_embeddings if nodes else run.graph_embeddings)(source, fold)
    elif source not in (None, "encoder"):
        raise LabError(f"Only the encoder can embed new graphs, so source cannot be {source!r}.")
    else:
        data = run.read_new(graphs)
        values = run.embed(data, fold)  # also checks the labels, and says what is unseen
        values = run.ensemble(fold).node_embeddings(data) if nodes else values
    rows = _node_rows(data) if nodes else _item_rows(run, data)
    return pd.concat([rows, pd.DataFrame(values).add_prefix("e")], axis=1)


def attention(
    run: Run, graphs: Name | Sequence[Name] | None = None, *, fold: int | None = None
) -> pd.DataFrame:
    """Join the `run.attention` tables of these graphs, or of all, with a `graph` column."""
    chosen = _chosen(run, graphs)
    data = run.data.subset(chosen)
    with working(f"Reading attention on {data.name}"):
        table = attention_table(run, chosen, fold)
    rows = _node_rows(data)
    table.insert(0, "graph", rows["graph"].to_numpy()[table["node"]])
    names = rows["node"].to_numpy()
    return table.assign(node=names[table["node"]], neighbor=names[table["neighbor"]])


def to_projector(
    table: pd.DataFrame, folder: str | os.PathLike[str] | None = None
) -> dict[str, str]:
    """Turn an `embeddings` table into the Embedding Projector's vectors.tsv and metadata.tsv.

    Returns each file's text by name, and writes them to `folder` if one is given.
    """
    vectors = table.filter(regex=r"^e\d+$")
    # The format has no quoting: a tab or a line break would shift every later label.
    about = as_text(table.drop(columns=vectors.columns))
    lines = [[re.sub(r"\s", " ", str(cell)) for cell in row] for row in about.to_numpy(object)]
    header = [list(about.columns)] if about.shape[1] > 1 else []  # one column must have none
    files = {
        "vectors.tsv": vectors.to_csv(sep="\t", header=False, index=False, lineterminator="\n"),
        "metadata.tsv": "".join("\t".join(line) + "\n" for line in header + lines),
    }
    if folder is not None:
        for name, text in files.items():
            write_output(Path(folder, name), text)
    return files


def to_html(
    run: Run, path: str | os.PathLike[str] | None = None, graphs: Sequence[Name] | None = None
) -> str | None:
    """Make a page to hand out: the run's map, and the attention in some of its graphs.

    It is one file of under 10 MB that needs no network. `graphs` holds up to 100 positions or ids,
    of nodes if the map shows those; by default a seeded 36. Without a `path`, returns the text.
    """
    from u2gnn_lab.figures import handout  # Plotly is slow to import

    with working("Drawing the page"):
        text = handout.page(run, graphs)
    if path is None:
        return text
    write_output(path, text)
    return None


def to_networkx(
    run: Run,
    graphs: Name | Sequence[Name] | None = None,
    *,
    hop: int = 1,
    step: int | None = None,
    fold: int | None = None,
) -> list[Any]:
    """Return the run's graphs as `DiGraph`s, with attention on the edges.

    An edge points the way its message travels: `attention` on (u, v) is the weight that v gives
    to u, averaged over heads, at this hop and step (by default, the last step). It is 0 if u was
    not drawn. With v's `self_attention`, the edges into v add up to 1.
    """
    data, on_edges, on_nodes = _edge_weights(run, _chosen(run, graphs), hop, step, fold)
    directed = [graph.to_directed() for graph in data.to_networkx()]
    names = [name for position in range(len(data)) for name in data.node_names(position)]
    for node, name in enumerate(names):
        graph = directed[data.graph_of_node[node]]
        graph.nodes[name]["self_attention"] = float(on_nodes[node])
        for edge in range(*data.indptr[node : node + 2]):
            values = () if data.edge_attributes is None else data.edge_attributes[edge].tolist()
            fields = dict(zip(data.edge_attribute_names, values, strict=True))  # with its direction
            fields["attention"] = float(on_edges[edge])
            graph.add_edges_from([(name, names[data.indices[edge]], fields)])
    return directed


def to_dgl(
    run: Run,
    graphs: Name | Sequence[Name] | None = None,
    *,
    hop: int = 1,
    step: int | None = None,
    fold: int | None = None,
) -> list[Any]:
    """Do as `to_networkx`, in `edata["attention"]` and `ndata["self_attention"]`."""
    data, on_edges, on_nodes = _edge_weights(run, _chosen(run, graphs), hop, step, fold)
    converted = replace(data, directed=False).to_dgl()  # attention goes both ways
    for graph, start, stop in zip(converted, data.graph_ptr, data.graph_ptr[1:], strict=False):
        graph.edata["attention"] = torch.tensor(on_edges[data.indptr[start] : data.indptr[stop]])
        graph.ndata["self_attention"] = torch.tensor(on_nodes[start:stop])
    return converted


def _chosen(run: Run, graphs: Name | Sequence[Name] | None) -> list[int]:
    if graphs is None:
        return list(range(len(run.data)))
    names = np.atleast_1d(np.array(graphs, object))
    if not len(names):
        raise LabError("Choose at least one graph.")
    return [run.data.position(name) for name in names]


def _item_rows(run: Run, data: GraphDataset) -> pd.DataFrame:
    level = run.task.level.of(data)
    table = level.ids()
    if data.smiles:
        table["smiles"] = np.array(data.smiles, object)[level.graphs_of(np.arange(len(level)))]
    return _with_labels(table, data, f"{level.noun}s")


def _with_labels(table: pd.DataFrame, data: GraphDataset, level: str) -> pd.DataFrame:
    if data.labels is None or data.level != level:
        return table
    if data.labels.ndim == 1:
        return table.assign(label=data.labels)
    columns = zip(data.target_names, data.labels.T, strict=True)
    return table.assign(**{f"{name}: label": values for name, values in columns})


def _node_rows(data: GraphDataset) -> pd.DataFrame:
    table = _with_labels(Graphs(data).ids(), data, "graphs")
    table = table.iloc[data.graph_of_node].reset_index(drop=True)
    table.insert(1, "node", [name for g in range(len(data)) for name in data.node_names(g)])
    if data.node_labels is not None:
        table.insert(2, "node_label", np.array(data.label_names, object)[data.node_labels])
    return _with_labels(table, data, "nodes")


def _edge_weights(
    run: Run, graphs: list[int], hop: int, step: int | None, fold: int | None
) -> tuple[GraphDataset, np.ndarray, np.ndarray]:
    """Return the graphs, the attention on each of their edges, and each node's on itself."""
    inputs, alpha = centre_weights(run, graphs, fold)
    step = alpha.shape[1] if step is None else step
    for name, value, most in zip(("hop", "step"), (hop, step), alpha.shape, strict=False):
        if value not in range(1, most + 1):
            raise LabError(f"{name} must be from 1 to {most} in this run; got {value!r}.")
    data, sequences = inputs.data, inputs.eval_sequences[hop - 1].numpy()
    pairs = np.repeat(sequences[:, 0], sequences.shape[1]), sequences.ravel()
    values, shape = alpha[hop - 1, step - 1].mean(1).ravel(), (data.num_nodes,) * 2
    weights = sparse.csr_array((values.astype(np.float32), pairs), shape)  # adds repeated draws

    owners = np.repeat(np.arange(data.num_nodes), data.degrees)
    on_edges = weights[data.indices, owners] if len(owners) else np.empty(0, np.float32)
    return data, on_edges, weights.diagonal()
