"""GraphML and node-link JSON files, one graph each, with an optional graphs.csv of classes."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.class_table import read_class_table
from u2gnn_lab.data.readers.common import blamed_on, fault, noted, open_text
from u2gnn_lab.data.readers.networkx_graphs import read_networkx
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.errors import LabError


def is_graph_file(file: Path) -> bool:
    return file.suffix.lower() in (".graphml", ".json")


def read_graph_files(
    files: list[Path], class_file: Path | None, name: str, options: Options
) -> GraphDataset:
    """A graph's id is its file's name without the ending, and with its folder where needed."""
    files = sorted(files, key=_natural)
    ids = [file.stem for file in files]
    if len(set(ids)) < len(ids):
        ids = [file.relative_to(os.path.commonpath(files)).as_posix() for file in files]
    graphs, nodes = {}, 0
    for graph_id, file in zip(ids, files, strict=True):
        graphs[graph_id] = _graphml(file) if file.suffix.lower() == ".graphml" else _node_link(file)
        nodes += len(graphs[graph_id])
        checks.check_limit(name, nodes, checks.MAX_NODES, "nodes")
    if class_file is None:
        return read_networkx(graphs, None, name, options)

    classes = read_class_table(class_file, options)
    by_file_name = {file.name: graph_id for graph_id, file in zip(ids, files, strict=True)}
    classes = replace(classes, ids=classes.ids.map(lambda row: by_file_name.get(row, row)))
    classes.positions(pd.Index(ids), "the graph files")
    theirs = {k: v for k, v in options.columns.items() if v not in classes.table.columns}
    ordered = {graph_id: graphs[graph_id] for graph_id in classes.ids}
    data = read_networkx(ordered, None, name, replace(options, columns=theirs | {"class": None}))
    with blamed_on(class_file):
        data = data if classes.labels is None else data.with_labels(classes.labels)
    return noted(replace(data, groups=classes.groups), classes.notes)


def _natural(file: Path) -> list[Any]:
    """Sorts g2 before g10."""
    parts = re.split(r"([0-9]+)", file.as_posix())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _graphml(path: Path) -> Any:
    import networkx as nx

    try:
        graphs = list(nx.GraphMLReader()(path=path))
    except ParseError as error:
        raise fault(path, error.position[0], "the XML is broken or cut short.") from error
    except (nx.NetworkXError, ValueError, LookupError) as error:
        raise LabError(f"{path.name} is not valid GraphML: {error}.") from error
    if len(graphs) != 1:
        raise LabError(f"{path.name} holds {len(graphs)} GraphML graphs. Save one in each file.")
    for _, values in graphs[0].nodes(data=True):
        values.update(graphs[0].graph["node_default"] | values)
    return graphs[0]


def _node_link(path: Path) -> Any:
    import networkx as nx

    try:
        with open_text(path) as file:
            content = json.load(file)
    except json.JSONDecodeError as error:
        raise fault(path, error.lineno, f"the JSON is broken or cut short ({error.msg}).") from None
    try:
        links = "links" if "links" in content else "edges"
        # As a multigraph, so that repeated edges are seen and mentioned.
        graph = nx.node_link_graph(content | {"multigraph": True}, edges=links)
        graph.graph = dict(graph.graph)
        listed = [node.get("id", position) for position, node in enumerate(content["nodes"])]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise LabError(
            f'{path.name} is not a node-link graph. It needs a list "nodes" of objects with an '
            '"id", and a list "edges" or "links" of objects with a "source" and a "target".'
        ) from error
    names = pd.Index(map(str, listed))
    for node in names[names.duplicated()][:1]:
        raise LabError(f"{path.name} lists the node {node!r} twice.")
    for node in list(graph)[len(listed) :][:1]:
        raise LabError(f'{path.name} has an edge to {node!r}, which is not among its "nodes".')
    return graph
