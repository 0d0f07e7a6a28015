"""Files that NetworkX parses, one graph each: GraphML, GML, GEXF, node-link JSON and its own
edge lists."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from u2gnn_lab.data import checks, waiting
from u2gnn_lab.data.readers.column import KEY, NAME
from u2gnn_lab.data.readers.networkx_graphs import read_networkx
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.readers.text import (
    ending,
    fault,
    numbered_lines,
    open_bytes,
    open_text,
    parsed_as,
)
from u2gnn_lab.data.values import objects
from u2gnn_lab.errors import LabError

KINDS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".json": "JSON"}
_NAMESPACE = "{http://graphml.graphdrawing.org/xmlns}"


def has_edge_dicts(path: Path) -> bool:
    """Whether it is an edge list as NetworkX writes it by default: `a b {'weight': 2}`."""
    words = next((line for _, line in numbered_lines(path) if line[0] != "#"), "").split()
    return len(words) > 2 and words[2].startswith("{") and words[-1].endswith("}")


def has_nodes(path: Path) -> bool:
    """Whether a JSON file may be a graph, and not just a description that lies beside some."""
    with open_bytes(path) as file:
        return b'"nodes"' in file.read()


def read_graph_files(files: Mapping[str, Path], name: str) -> Tables:
    readers = {".graphml": _graphml, ".gml": _gml, ".gexf": _gexf, ".json": _node_link}
    graphs, notes, nodes = {}, [], 0
    for graph_id, file in files.items():
        with parsed_as(KINDS.get(ending(file), "as an edge list"), file):
            graph = graphs[graph_id] = readers.get(ending(file), _edge_list)(file)
            _apply_defaults(graph)
        notes += graph.graph.pop("u2gnn notes", [])
        nodes += len(graph)
        checks.check_limit(name, nodes, checks.MAX_NODES, "nodes")
        waiting.reached(len(graphs), "files", len(files))
    tables = read_networkx(graphs, name)
    tables.notes += notes
    kinds, label = set(map(ending, files.values())), tables.nodes.get("label")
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


def _apply_defaults(graph: Any) -> None:
    rows = {"node": graph.nodes(data=True), "edge": graph.edges(data=True)}
    for kind, items in rows.items():
        if default := graph.graph.pop(f"{kind}_default", None):
            for *_, values in items:
                values.update(default | values)


def _graphml(path: Path) -> Any:
    import networkx as nx

    try:
        with open_bytes(path) as file:
            root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise fault(path, error.position[0], "the XML is broken or cut short.") from error
    for element in root.iter():
        if not element.tag.startswith("{"):
            element.tag = _NAMESPACE + element.tag
    graphs = root.findall(f"{_NAMESPACE}graph")
    if len(graphs) != 1:
        raise LabError(f"{path.name} holds {len(graphs)} GraphML graphs. Save one in each file.")
    # yEd and Cytoscape nest a group's graph inside its node, where NetworkX would lose it.
    notes = []
    for node in list(graphs[0].iter(f"{_NAMESPACE}node")):
        node.attrib.pop("yfiles.foldertype", None)
        for inner in node.findall(f"{_NAMESPACE}graph"):
            node.remove(inner)
            graphs[0].extend(part for part in inner if part.tag.endswith(("}node", "}edge")))
            notes = ["A nested graph joins the one around it, and its folder stays as a node."]
    reader = nx.GraphMLReader()
    graph = reader.make_graph(graphs[0], *reader.find_graphml_keys(root))
    graph.graph["u2gnn notes"] = notes
    return graph


def _gml(path: Path) -> Any:
    import networkx as nx

    with open_text(path) as file:
        graph = nx.parse_gml(file.read(), label=None)
    return _placed(graph, lambda values: values.pop("graphics", {}))


def _gexf(path: Path) -> Any:
    import networkx as nx

    with open_bytes(path) as file:
        graph = nx.read_gexf(file)
    graph.graph.pop("mode", None)
    return _placed(graph, lambda values: values.pop("viz", {}).get("position", {}))


def _placed(graph: Any, position: Any) -> Any:
    """Of how the nodes are drawn, keep where."""
    for _, values in graph.nodes(data=True):
        if "x" in (place := position(values)) and "y" in place:
            values.setdefault("pos", (place["x"], place["y"]))
    return graph


def _edge_list(path: Path) -> Any:
    import networkx as nx

    with open_text(path) as file:
        return nx.parse_edgelist(file, create_using=nx.MultiGraph)


def _node_link(path: Path) -> Any:
    import networkx as nx

    try:
        with open_text(path) as file:
            content = json.load(file)
    except json.JSONDecodeError as error:
        raise fault(path, error.lineno, f"the JSON is broken or cut short ({error.msg}).") from None
    try:
        key = "links" if "links" in content else "edges"
        ids = [node.get("id", position) for position, node in enumerate(content["nodes"])]
        notes = _resolve_ends(content[key], ids)
        # As a multigraph, so that repeated edges are seen and mentioned.
        graph = nx.node_link_graph(content | {"multigraph": True}, edges=key)
        graph.graph = dict(graph.graph) | {"u2gnn notes": notes}
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise LabError(
            f'{path.name} is not a node-link graph. It needs a list "nodes" of objects with an '
            '"id", and a list "edges" or "links" of objects with a "source" and a "target".'
        ) from error
    seen: set[str] = set()
    for node in map(str, ids):
        if node in seen:
            raise LabError(f"{path.name} lists the node {node!r} twice.")
        seen.add(node)
    if len(graph) > len(ids):
        stranger = list(graph)[len(ids)]
        raise LabError(f'{path.name} has an edge to {stranger!r}, which is not among its "nodes".')
    return graph


def _resolve_ends(links: list[dict[str, Any]], ids: list[Any]) -> list[str]:
    """D3 may give an end as its node's position, or as the whole node."""
    ends = [(link, end) for link in links for end in ("source", "target")]
    for link, end in ends:
        if isinstance(link[end], dict):
            link[end] = link[end].get("id", link[end].get("index"))
    positions = all(type(link[end]) is int and 0 <= link[end] < len(ids) for link, end in ends)
    if not positions or not ends or any(type(node) is int for node in ids):
        return []
    for link, end in ends:
        link[end] = ids[link[end]]
    return ["The links are read as positions in the list of nodes, since they name no id."]
