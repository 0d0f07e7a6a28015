"""NetworkX graphs: in memory, or as GraphML, GML, GEXF, node-link JSON or its own edge lists."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from u2gnn_lab._util import display
from u2gnn_lab.data import checks
from u2gnn_lab.data.checks import Name, objects, plain
from u2gnn_lab.data.readers.column import KEY, MOTIF, NAME
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.tables import Tables, owners, record_columns
from u2gnn_lab.data.readers.text import ending, numbered_lines, open_bytes, open_text, parsed_as
from u2gnn_lab.errors import LabError

KINDS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".json": "JSON"}


def read_networkx(graphs: list[Any], name: str, ids: list[Name] | None = None) -> Tables:
    import networkx as nx

    for position, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph):
            raise LabError(f"Item {position} is a {type(graph).__name__}, not a NetworkX graph.")
    ids = usable_ids(ids or [str(graph.name) for graph in graphs])
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    pairs, edges = [], []
    for start, graph in zip((np.cumsum(sizes) - sizes).tolist(), graphs, strict=True):
        number = {node: position for position, node in enumerate(graph, start)}
        for u, v, values in graph.edges(data=True):
            pairs.append((number[u], number[v]))
            edges.append(values)
    nodes = [values for graph in graphs for _, values in graph.nodes(data=True)]
    tables = Tables(name, ids, owners(sizes), np.array(pairs, np.int64).reshape(-1, 2))
    tables.node_ids = objects(plain(node) for graph in graphs for node in graph)
    tables.graphs = record_columns([graph.graph for graph in graphs], "graph data")
    tables.nodes = record_columns(nodes, "node data")
    tables.edges = record_columns(edges, "edge data")
    for key in tables.graphs.keys() & {"name", "node_default", "edge_default"}:
        tables.graphs[key] = replace(tables.graphs[key], role=KEY)
    motif = tables.nodes.get("motif")
    if motif and motif.is_numeric and motif.is_single:
        tables.nodes["motif"] = replace(motif, role=MOTIF)
    weight = tables.edges.get("weight")
    if weight and weight.gaps.any():
        tables.edges["weight"] = replace(weight, values=np.where(weight.gaps, 1, weight.values))
        tables.notes.append("An edge without a weight has the weight 1, as in NetworkX.")
    tables.arrows = np.array([graph.is_directed() for graph in graphs])[tables.graph_of("edges")]
    return tables


def usable_ids(names: list[Any]) -> list[Name]:
    """Use the graphs' names as ids if they are distinct, and otherwise their positions."""
    positions: list[Name] = list(range(len(names)))
    texts = [str(name) for name in names if name not in (None, "")]
    usable = len(set(texts)) == len(names) and texts != list(map(str, positions))
    return names if usable else positions


def has_edge_dicts(path: Path) -> bool:
    """Recognise an edge list as NetworkX writes it by default: `a b {'weight': 2}`."""
    words = next((line for _, line in numbered_lines(path) if line[0] != "#"), "").split()
    return len(words) > 2 and words[2].startswith("{") and words[-1].endswith("}")


def has_nodes(path: Path) -> bool:
    """Tell a JSON file that may be a graph from one that only describes a dataset."""
    with open_bytes(path) as file:
        return b'"nodes"' in file.read()


def read_graph_files(files: Mapping[str, Path], name: str, options: Options) -> Tables:
    graphs, nodes = [], 0
    for file in files.values():
        with parsed_as(KINDS.get(ending(file), "as an edge list"), file):
            graph = _parsed(file, options.columns.get("node") or "name")
            _tidy(graph)
        graphs.append(graph)
        nodes += len(graph)
        checks.check_limit(name, nodes, checks.MAX_NODES, "nodes")
        display.reached(len(graphs), "files", len(files))
    tables = read_networkx(graphs, name, list(files))
    kinds, label = set(map(ending, files.values())), tables.nodes.get("label")
    tables.arrows = tables.arrows if kinds & KINDS.keys() else None  # an edge list does not say
    if label and kinds <= {".gml", ".gexf"}:  # where a node's label is its name, as a rule
        names = objects(map(str, label.values))
        distinct = len(set(zip(tables.owner, names, strict=True))) == len(names)
        if kinds == {".gml"} and distinct and not label.gaps.any():
            tables.node_ids = names
        assert tables.node_ids is not None
        same = (names == objects(map(str, tables.node_ids)))[~label.gaps].all()
        tables.nodes["label"] = replace(
            label, role=KEY if same else NAME if "pos" in tables.nodes else ""
        )
    return tables


def _parsed(path: Path, id_key: str) -> Any:
    import networkx as nx

    if ending(path) not in (".graphml", ".gexf"):
        with open_text(path) as file:
            if ending(path) == ".json":
                return _node_link(json.load(file), path, id_key)
            if ending(path) == ".gml":
                return nx.parse_gml(file.read(), label=None)
            return nx.parse_edgelist(file, create_using=nx.MultiDiGraph)
    with open_bytes(path) as file:
        if ending(path) == ".gexf":
            return nx.read_gexf(file)
        graph = nx.read_graphml(file, force_multigraph=True)
        file.seek(0)
        if len(re.findall(rb"<node\s", file.read())) > len(graph):  # NetworkX drops the others
            raise LabError(f"{path.name} holds several or nested graphs. Save one in each file.")
        return graph


def _tidy(graph: Any) -> None:
    """Fill in the format's defaults. Keep the nodes' positions, and drop their other styling."""
    graph.graph.pop("mode", None)
    for kind, items in ("node", graph.nodes(data=True)), ("edge", graph.edges(data=True)):
        default = graph.graph.pop(f"{kind}_default", None)
        if default:
            for *_, values in items:
                values.update(default | values)
    for _, values in graph.nodes(data=True):
        place = values.pop("graphics", None) or values.pop("viz", {}).get("position", {})
        if "x" in place and "y" in place:
            values.setdefault("pos", (place["x"], place["y"]))


def _node_link(content: Any, path: Path, id_key: str) -> Any:
    import networkx as nx

    try:
        key = "links" if "links" in content else "edges"
        if any(isinstance(link["source"], str) for link in content[key]):
            content["nodes"] = [{"id": node.get(id_key)} | node for node in content["nodes"]]
        ids = [node.get("id", position) for position, node in enumerate(content["nodes"])]
        # As a multigraph, so that repeated edges are seen and mentioned.
        graph = nx.node_link_graph(content | {"multigraph": True}, edges=key)
        graph.graph = dict(graph.graph)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise LabError(
            f'{path.name} is not a node-link graph. It needs a list "nodes" of objects with an '
            '"id", and a list "edges" or "links" of objects with a "source" and a "target".'
        ) from error
    twice = [node for node, count in Counter(map(str, ids)).items() if count > 1]
    if twice:
        raise LabError(f"{path.name} lists the node {twice[0]!r} twice.")
    if len(graph) > len(ids):
        stranger = list(graph)[len(ids)]
        raise LabError(f'{path.name} has an edge to {stranger!r}, which is not among its "nodes".')
    return graph
