"""Graphs as tables: of edges, of nodes, and of graphs. Files and folders may name graphs too."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.checks import counted, listed, objects, plain
from u2gnn_lab.data.columns import ID_NAMES, LINK_WORDS, NO, SPLIT_WORDS, USUAL_NAMES, YES
from u2gnn_lab.data.readers.column import KEY, NAME, Column, typed
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.sheet import EDGE_LISTS, Sheet
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.readers.target_roles import FOLDER
from u2gnn_lab.data.readers.text import unzipped
from u2gnn_lab.data.targets import FEW_CLASSES
from u2gnn_lab.errors import LabError

# Columns that describe an edge, and so cannot be the ids of graphs.
_OF_EDGES = (*USUAL_NAMES["weight"], *USUAL_NAMES["edge_label"], "timeset", "value", "feat")
_MEASURES = re.compile(r"(?i).*(score|rating|timestamp|affinity|split).*")
# The words that tell the two ends of one kind apart, as in node1 and node2, or from_id and to_id.
_WHICH_END = re.compile(r"from|to(?!r)|source|target|src|dst|start|end|head|tail|[12abuvij]$|[12]")
_KINDS_OF_NODE = re.compile(r"(?i)user|item|drug|gene|protein|author|node")


def read_edges(
    edges: Sheet, nodes: list[Sheet], name: str, options: Options, one_graph: bool = False
) -> Tables:
    """Read an edge table. `one_graph` says to expect no column of graph ids."""
    notes: list[str] = []
    edges, source, target = find_ends(edges, options, notes)
    spare = [column for column in edges.header if column not in (source, target)]
    graph = options.find("graph", spare)
    ids = [sheet.require("node", options, "name") for sheet in nodes]
    by_graph = any(options.find("graph", {*sheet.header} - {*ids}) for sheet in nodes)
    unknown = [column for column in spare if not _is_edge_data(edges, column, options)]
    unknown = [column for column in unknown if not column.startswith((f"{source}_", f"{target}_"))]
    unclear = unknown and not (one_graph or nodes or options.bipartite or "Interactor" in source)
    if edges.headed and not graph and not options.switched_off("graph") and (by_graph or unclear):
        way = f"If it is all one graph, say so with {advice.NO_COLUMN['graph']}."
        if any(set(edges.cells[column].map(str)) == {"0", "1"} for column in unknown):
            way += f" If a column's 0 means no link, name it with {advice.COLUMN['link']}."
        edges.require("graph", options, other_way=way)
    owners = [sheet.require("graph", options) if graph else "" for sheet in nodes]

    # Each node is a pair of codes, for its graph and its id. An edge gives two, as it is written.
    cells = list(map(Sheet.filled, nodes, ids))
    end_ids = np.column_stack([edges.filled(source), edges.filled(target)])
    if not nodes:
        end_ids = _told_apart(
            edges, end_ids, (source, target), options, ask=not (graph or one_graph)
        )
    cells.append(end_ids.ravel())
    name_codes, names = pd.factorize(np.concatenate(cells))
    graph_codes, graph_ids = 0, objects([name])
    if graph:
        graph_cells = [*map(Sheet.filled, nodes, owners), edges.filled(graph).repeat(2)]
        graph_codes, graph_ids = pd.factorize(np.concatenate(graph_cells))
    rows, keys = pd.factorize(graph_codes * len(names) + name_codes)
    checks.check_limit(name, len(keys), checks.MAX_NODES, "nodes")
    if not len(cells[0]):
        raise LabError(f"{[*nodes, edges][0].name} has a header, but no rows under it.")
    owner, codes = np.divmod(keys, len(names))
    if not nodes or len(cells[0]) < len(keys):  # no table gives every node's place and spelling
        notes += checks.lookalikes("Graph ids", graph_ids) + checks.lookalikes("Node ids", names)
        numbers = typed(list(map(str, names)))
        if numbers.dtype.kind == "i":
            order = np.lexsort([numbers[codes], owner])
            rows, owner, codes = np.argsort(order)[rows], owner[order], codes[order]
    *listed, ends = np.split(rows, np.cumsum(list(map(len, cells[:-1])), dtype=int))

    node_ids = names if edges.decimal else objects(map(plain, names))
    tables = Tables(name, list(graph_ids), owner, ends.reshape(-1, 2), node_ids[codes])
    tables.edges = edges.columns(graph, source, target)
    for sheet, row_nodes, *used in zip(nodes, listed, ids, owners, strict=True):
        _add_nodes(tables, sheet, row_nodes, used, options)
    tables.notes, tables.end_names = notes, (source, target)
    tables.arrows = {"sym": False, "asym": True}.get(edges.declared)
    if edges.declared == "bip" and options.bipartite is None:
        tables.sides = np.isin(np.arange(len(owner)), tables.pairs[:, 1]).astype(np.int8)
    _as_gephi_means_it(tables)
    return tables


def _told_apart(
    edges: Sheet, ids: np.ndarray, names: tuple[str, str], options: Options, ask: bool
) -> np.ndarray:
    """Name the ends as in "movieId:3", if the two columns name different things by the same ids."""
    two_sided = options.bipartite
    if two_sided is None and edges.declared:
        two_sided = edges.declared == "bip"
    if two_sided is None and (options.new or not ask or _name_one_kind(*names)):
        two_sided = False
    if two_sided is False:
        return ids
    sources, targets = (pd.Series(column).map(str) for column in ids.T)
    shared = sources[sources.isin(targets)].unique()
    if not len(shared) or (sources + "\n" + targets).isin(targets + "\n" + sources).all():
        return ids  # nothing can be mixed up, or each edge is listed both ways
    if two_sided:
        return np.column_stack([f"{names[0]}:" + sources, f"{names[1]}:" + targets])
    if typed(shared).dtype.kind == "i":
        raise LabError(
            f"{edges.name} has {counted(len(shared), 'number')} in both columns {names[0]!r} and "
            f"{names[1]!r}. If {names[0]} {shared[0]} and {names[1]} {shared[0]} are different "
            f"things, the graph has two sides: say so with {advice.BIPARTITE}. If they are the "
            f"same node, say so with {advice.NOT_BIPARTITE}."
        )
    return ids


def _name_one_kind(first: str, second: str) -> bool:
    """Tell whether two column names differ only in which end they name."""
    usual = match([first], *USUAL_NAMES["source"]) and match([second], *USUAL_NAMES["target"])
    stems = {_WHICH_END.sub("", checks.simplified(name)) for name in (first, second)}
    return bool(usual) or len(stems) == 1


def _add_nodes(tables: Tables, sheet: Sheet, nodes: Any, keys: list[str], options: Options) -> None:
    """Add a table whose rows are these `nodes`. Only a table of targets may leave nodes out."""
    twice = pd.Index(nodes).duplicated()
    if twice.any():
        way = "" if keys[1] else f" Tell graphs apart with {advice.COLUMN['graph']}."
        node = tables.place("nodes", nodes[twice.argmax()])
        raise sheet.fault(int(twice.argmax()), f"{node} is listed twice.{way}")
    last = str(sheet.cells[keys[0]].iloc[-1]) if len(nodes) else ""
    if re.fullmatch(r"(?i)(grand )?totals?|sum|\W{3,}", last) and nodes[-1] not in tables.pairs:
        way = "Remove the row. If it is a node, move it up."
        raise sheet.fault(len(nodes) - 1, f"{last!r} has no edge, and looks like a footer. {way}")
    rows = pd.Index(nodes).get_indexer(np.arange(len(tables.owner)))
    answers = (*(options.targets or ()), *USUAL_NAMES["class"], "target", "split")
    others = [name for name in sheet.header if name not in keys and not match([name], *answers)]
    alike = checks.lookalikes("Ids", np.asarray(tables.node_ids)) if (rows < 0).any() else []
    targets = match(sheet.header, *answers) and not any(sheet.column(x).is_numeric for x in others)
    partly = targets and len(tables.graph_ids) == 1 and np.isin(nodes, tables.pairs).any()
    if alike or ((rows < 0).any() and not partly):
        node = tables.place("nodes", rows.argmin())
        raise LabError(f"{sheet.name} has no row for {node}. {[*alike, 'Add it there.'][0]}")
    for name, column in sheet.columns(*keys).items():
        title = f"{name} of {sheet.name}" if name in tables.nodes else name
        tables.nodes[title] = column.take(rows)


def _as_gephi_means_it(tables: Tables) -> None:
    """Read Gephi's Label as a node's name, and its Type as whether an edge has a direction."""
    if "Id" in tables.nodes and "Label" in tables.nodes:
        tables.nodes["Label"] = replace(tables.nodes["Label"], role=NAME)
    name = match(tables.edges, "type")
    if name:
        kinds = pd.Series(tables.edges[name].values, dtype=object).map(str).str.lower()
        if kinds.isin(["directed", "undirected"]).all():
            tables.edges[name] = replace(tables.edges[name], role=KEY)
            tables.arrows = kinds.to_numpy() == "directed"


def _is_edge_data(edges: Sheet, name: str, options: Options) -> bool:
    """Tell whether a column cannot be the graphs' ids under a name that we do not know."""
    known = match([name], *_OF_EDGES, *options.mapped, *(options.attributes or ()))
    if known or _MEASURES.fullmatch(name):
        return True
    cells = edges.cells[name]
    words = {str(cell).lower() for cell in cells.astype(str).unique()[:10]} - {""}
    is_link = words & YES and words & NO and LINK_WORDS.fullmatch(name)
    if is_link or words <= SPLIT_WORDS or words == {"0"} or edges.column(name).gaps.any():
        return True
    return (bool(match([name], *ID_NAMES)) and cells.is_unique) or _has_fractions(cells)


def _has_fractions(cells: pd.Series) -> bool:
    return bool(cells[:1000].astype(str).str.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?").any())


def find_ends(edges: Sheet, options: Options, notes: list[str]) -> tuple[Sheet, str, str]:
    """Find the source and target columns. Columns without a header get their roles as names."""
    if not edges.headed:
        edges = _named_columns(
            edges if options.new else _without_size(edges, notes), options, notes
        )
    else:
        ends = _likely_ends(edges, options)
        if ends:
            notes.append(f"The columns {ends[0]!r} and {ends[1]!r} are read as the edges' ends.")
            return edges, ends[0], ends[1]
    way = "If it has no header, add the row source,target. If it holds molecules, map the SMILES "
    source = edges.require("source", options, other_way=f"{way}with {advice.COLUMN['smiles']}.")
    target = edges.require("target", options)
    if source == target:
        raise LabError(f"source and target are both the column {source!r}. Map another.")
    return edges, source, target


def _likely_ends(edges: Sheet, options: Options) -> Sequence[str]:
    """Pick two columns as the ends, if they have no usual names and little else could be meant."""
    named = [options.find(end, edges.header) for end in ("source", "target")]
    if all(named) or options.columns.keys() & {"source", "target"} or not len(edges.cells):
        return ()
    roles = *ID_NAMES, *USUAL_NAMES["graph"], *USUAL_NAMES["class"], *USUAL_NAMES["group"]
    free = [name for name in edges.header if not match([name], *roles)]
    free = [name for name in free if name in named or not _is_edge_data(edges, name, options)]
    twins = next((names for names in pairwise(free) if _name_one_kind(*names)), None)
    ends = twins or free[:2]
    if len(ends) < 2 or not set(filter(None, named)) <= set(ends):
        return ()
    if options.bipartite is None:
        # The first row of a list without a header may pass for one, unless it is unlike the next.
        shapes = [
            re.sub(r"\d+", "0", str(cell)) for cell in (ends[0], edges.cells[ends[0]].iloc[0])
        ]
        unlike = bool(twins) if "0" in shapes[0] else "0" in shapes[1] or twins
        is_header = len(edges.header) > 2 or unlike or _KINDS_OF_NODE.fullmatch(ends[0])
        if not (twins or len(free) == 2) or not is_header or shapes[0] == shapes[1]:
            return ()
    return ends[::-1] if named[0] == ends[1] or named[1] == ends[0] else ends


def _without_size(edges: Sheet, notes: list[str]) -> Sheet:
    """Drop a first row that counts the nodes and the edges, as `20 40` and `20 20 40` do."""
    first, rest = [cell for cell in edges.cells.iloc[0] if cell], edges.cells.iloc[1:]
    if edges.declared or len(first) not in (2, 3) or len(rest) < 3:
        return edges
    if not all(re.fullmatch("[0-9]{1,18}", cell) for cell in first):
        return edges
    *sizes, count = map(int, first)
    ids = typed(pd.unique(rest.iloc[:, :2].to_numpy().ravel()))
    fits = ids.max() <= max(sizes) if ids.dtype.kind == "i" else len(ids) <= sum(sizes)
    rest = rest.loc[:, (rest != "").any()]
    like_an_edge = len(first) == rest.shape[1]
    if not fits or (like_an_edge and count != len(rest) and not len(ids) < len(rest) < count):
        return edges
    row = " ".join(first)
    if count != len(rest):
        message = f"`{row}` gives the size as {count:,} edges, but {len(rest):,} follow."
        raise edges.fault(0, f"{message} Is the file cut short?")
    if like_an_edge and len(first) == 2 and count in ids:
        way = "Remove it if it is the size. If it is an edge, put the header source,target above."
        raise edges.fault(0, f"`{row}` may be the graph's size, or an edge. {way}")
    notes.append(f"The first row, `{row}`, gives the graph's size, and is no edge.")
    return replace(edges, cells=rest, declared="bip" if len(set(sizes)) > 1 else "")


def _named_columns(edges: Sheet, options: Options, notes: list[str]) -> Sheet:
    """Call the first two free columns the ends. A third may be the weight."""
    free = [name for name in edges.header if not match([name], *options.mapped)]
    ends = [x for x in ("source", "target") if not match(edges.header, options.columns.get(x))]
    roles = dict(zip(ends, free, strict=False))
    if edges.declared:  # KONECT's order
        roles = dict(zip([*ends, "weight", "timestamp"], free, strict=False))
    elif len(edges.header) == 3 == len(free):
        numeric = [edges.column(name).is_numeric for name in free]
        clear = numeric == [False, False, True] or _has_fractions(edges.cells[free[2]])
        if clear or (numeric[2] and edges.name.lower().removesuffix(".gz").endswith(EDGE_LISTS)):
            roles["weight"] = free[2]
        elif set(edges.cells[free[2]].str.lower()) <= SPLIT_WORDS:
            roles["split"] = free[2]
    if len(free) > len(roles) and len(free) == len(edges.header):
        raise LabError(
            f"{edges.name} has no header row, and its {len(edges.cells):,} rows of {len(free):,} "
            "cells are not a square matrix, so its columns are unclear. Add a header such as "
            f"graph,source,target,weight. Or call them {checks.listed(free, 3)}, and name the "
            f"weights with {advice.COLUMN['weight']}, or the graphs with {advice.COLUMN['graph']}."
        )
    notes.append(f"There is no header row, so the columns are read as {checks.listed(roles)}.")
    cells = edges.cells.rename(columns={name: role for role, name in roles.items()})
    return replace(edges, cells=cells)


def by_id(files: Sequence[Path]) -> dict[str, Path]:
    """Name each graph after its file, without the ending, and with its folder where needed."""
    files = sorted(files, key=_natural)
    ids = [unzipped(file).stem for file in files]
    if len(set(ids)) < len(ids):
        top = os.path.commonpath(files)
        ids = [file.relative_to(top).as_posix() for file in files]
    return dict(zip(ids, files, strict=True))


def _natural(file: Path) -> list[Any]:
    """Sort g2 before g10."""
    parts = re.split(r"([0-9]+)", file.as_posix())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def add_folders(tables: Tables, files: Mapping[str, Path]) -> None:
    """Offer each file's folder as its class, unless it only names its one graph, or is a split."""
    if len(files) != len(tables.graph_ids):
        return
    for name, depth in (FOLDER, 0), ("split", 1), ("split", 0):
        folders = [file.absolute().parents[: depth + 1][-1].name for file in files.values()]
        stems = {unzipped(file).stem for file in files.values()}
        alike = (len(stems) == 1 and not min(stems).isdecimal()) or len(folders) > FEW_CLASSES
        is_split = bool({folder.lower() for folder in folders} & SPLIT_WORDS)
        distinct = len(set(folders))
        if (
            distinct > 1
            and is_split == (name == "split")
            and not (alike and distinct == len(files))
        ):
            tables.graphs[name] = Column(typed(folders), "graph data")


def add_sheet(
    tables: Tables, sheet: Sheet, options: Options, where: str, files: Mapping[str, Path]
) -> None:
    """Add the sheet's columns to the graphs, and put the graphs in the sheet's order."""
    graphs = pd.Index(map(str, tables.graph_ids), dtype=object)
    folders = {file.parent.name: graph for graph, file in files.items()}
    aliases = folders if len(folders) == len(files) else {}
    aliases |= {file.name: graph for graph, file in files.items()} | {g: g for g in graphs}
    naming = [name for name in sheet.header if files and sheet.cells[name].isin(aliases).all()]
    key = sheet.require("graph", options, "id", "name", "file", "filename", *naming[:1])
    ids = pd.Index([aliases.get(cell, cell) for cell in sheet.filled(key)], dtype=object)
    if ids.has_duplicates:
        row = int(ids.duplicated().argmax())
        raise sheet.fault(row, f"graph {ids[row]!r} is listed twice. Keep one row for it.")
    rows = ids.get_indexer(graphs)
    if (rows < 0).any() and not options.new:
        raise LabError(
            f"{sheet.name} has no row for {counted(int((rows < 0).sum()), 'graph')} in {where}: "
            f"{listed(map(repr, graphs[rows < 0]))}. Give each a row; its target may be blank."
        )
    if not ids.isin(graphs).all():
        row = int(ids.isin(graphs).argmin())
        raise sheet.fault(row, f"graph {ids[row]!r} is not in {where}. Add it, or remove this row.")
    order = np.argsort(np.where(rows < 0, len(ids), rows), kind="stable")
    tables.graph_ids, tables.owner = list(graphs[order]), np.argsort(order)[tables.owner]
    earlier = {name: column.take(order) for name, column in tables.graphs.items()}
    added = {name: column.take(rows[order]) for name, column in sheet.columns(key).items()}
    if len(added) > 1:  # the sheet's class comes before any in the files
        earlier.pop(options.find("class", earlier) or "", None)
    tables.graphs = added | {name: column for name, column in earlier.items() if name not in added}
