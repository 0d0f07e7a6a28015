"""Graphs as tables: of edges, of nodes, and of graphs. Files and folders may name graphs too."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, checks
from u2gnn_lab.data.checks import counted, listed, objects, plain
from u2gnn_lab.data.columns import ID_NAMES, SPLIT_WORDS, USUAL_NAMES
from u2gnn_lab.data.readers.column import KEY, NAME, Column, typed
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.sheet import EDGE_LISTS, Sheet
from u2gnn_lab.data.readers.tables import Tables
from u2gnn_lab.data.readers.target_roles import FOLDER
from u2gnn_lab.data.readers.text import unzipped
from u2gnn_lab.data.targets import FEW_CLASSES
from u2gnn_lab.errors import LabError

_OF_EDGES = (*USUAL_NAMES["weight"], *USUAL_NAMES["edge_label"], "timeset", "value", "feat")


def read_edges(
    edges: Sheet, nodes: list[Sheet], name: str, options: Options, alone: bool = False
) -> Tables:
    """Without a graph column there is one graph, called `name`. `alone` says to expect that."""
    notes: list[str] = []
    if not edges.headed:
        edges, options = _named_columns(edges, options, notes)
    way = "If it has no header, add the row source,target. If it holds molecules, map the SMILES "
    source = edges.require("source", options, other_way=f"{way}with {advice.COLUMN['smiles']}.")
    target = edges.require("target", options)
    if source == target:
        raise LabError(f"source and target are both the column {source!r}. Map another.")
    graph = options.find("graph", [c for c in edges.header if c not in (source, target)])
    ids = [sheet.require("node", options, "name") for sheet in nodes]
    by_graph = any(options.find("graph", {*sheet.header} - {*ids}) for sheet in nodes)
    spare = [column for column in edges.header if column not in (source, target)]
    unclear = not (alone or nodes or all(_is_edge_data(edges, c, options) for c in spare))
    if not graph and not options.switched_off("graph") and (by_graph or unclear):
        way = f"If it is all one graph, say so with {advice.NO_COLUMN['graph']}."
        edges.require("graph", options, other_way=way)
    owners = [sheet.require("graph", options) if graph else "" for sheet in nodes]

    # Each node is a pair of codes, for its graph and its id. An edge gives two, as it is written.
    cells = list(map(Sheet.filled, nodes, ids))
    cells.append(np.column_stack([edges.filled(source), edges.filled(target)]).ravel())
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
        if (numbers := typed(list(map(str, names)))).dtype.kind == "i":
            order = np.lexsort([numbers[codes], owner])
            rows, owner, codes = np.argsort(order)[rows], owner[order], codes[order]
    *listed, ends = np.split(rows, np.cumsum(list(map(len, cells[:-1])), dtype=int))

    node_ids = names if edges.decimal else objects(map(plain, names))
    tables = Tables(name, list(graph_ids), owner, ends.reshape(-1, 2), node_ids[codes])
    tables.edges = edges.columns(graph, source, target)
    for sheet, own, *used in zip(nodes, listed, ids, owners, strict=True):
        _add_nodes(tables, sheet, own, used, options)
    tables.notes = notes
    _as_gephi_means_it(tables)
    return tables


def _add_nodes(tables: Tables, sheet: Sheet, own: Any, keys: list[str], options: Options) -> None:
    """`own` holds the node of each row. Only a table of targets may leave nodes out."""
    if (twice := pd.Index(own).duplicated()).any():
        way = "" if keys[1] else f" Tell graphs apart with {advice.COLUMN['graph']}."
        node = tables.place("nodes", own[twice.argmax()])
        raise sheet.fault(int(twice.argmax()), f"{node} is listed twice.{way}")
    last = str(sheet.cells[keys[0]].iloc[-1]) if len(own) else ""
    if re.fullmatch(r"(?i)(grand )?totals?|sum|\W{3,}", last) and own[-1] not in tables.pairs:
        way = "Remove the row. If it is a node, move it up."
        raise sheet.fault(len(own) - 1, f"{last!r} has no edge, and looks like a footer. {way}")
    rows = pd.Index(own).get_indexer(np.arange(len(tables.owner)))
    answers = (*(options.targets or ()), *USUAL_NAMES["class"], "target", "split")
    others = [name for name in sheet.header if name not in keys and not match([name], *answers)]
    alike = checks.lookalikes("Ids", np.asarray(tables.node_ids)) if (rows < 0).any() else []
    targets = match(sheet.header, *answers) and not any(sheet.column(x).is_numeric for x in others)
    partly = targets and len(tables.graph_ids) == 1 and np.isin(own, tables.pairs).any()
    if alike or ((rows < 0).any() and not partly):
        node = tables.place("nodes", rows.argmin())
        raise LabError(f"{sheet.name} has no row for {node}. {[*alike, 'Add it there.'][0]}")
    for name, column in sheet.columns(*keys).items():
        title = f"{name} of {sheet.name}" if name in tables.nodes else name
        tables.nodes[title] = column.take(rows)


def _as_gephi_means_it(tables: Tables) -> None:
    """Its Label is a node's name, and its Type says whether an edge has a direction."""
    if "Id" in tables.nodes and "Label" in tables.nodes:
        tables.nodes["Label"] = replace(tables.nodes["Label"], role=NAME)
    if name := match(tables.edges, "type"):
        kinds = pd.Series(tables.edges[name].values, dtype=object).map(str).str.lower()
        if kinds.isin(["directed", "undirected"]).all():
            tables.edges[name] = replace(tables.edges[name], role=KEY)
            tables.arrows = kinds.to_numpy() == "directed"


def _is_edge_data(edges: Sheet, name: str, options: Options) -> bool:
    """Whether a column cannot be the graphs' ids under a name that we do not know."""
    if match([name], *_OF_EDGES, *options.mapped, *(options.attributes or ())):
        return True
    cells = edges.cells[name]
    return (bool(match([name], *ID_NAMES)) and cells.is_unique) or _has_fractions(cells)


def _has_fractions(cells: pd.Series) -> bool:
    return bool(cells[:1000].astype(str).str.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?").any())


def _named_columns(edges: Sheet, options: Options, notes: list[str]) -> tuple[Sheet, Options]:
    """With no header, the first two free columns are the ends, and a third may be the weight."""
    free = [name for name in edges.header if not match([name], *options.mapped)]
    ends = [x for x in ("source", "target") if not match(edges.header, options.columns.get(x))]
    roles = dict(zip(ends, free, strict=False))
    if len(edges.header) == 3 == len(free):
        numeric = [edges.column(name).is_numeric for name in free]
        clear = numeric == [False, False, True] or _has_fractions(edges.cells[free[2]])
        if clear or (numeric[2] and edges.name.lower().removesuffix(".gz").endswith(EDGE_LISTS)):
            roles["weight"] = free[2]
    if len(free) > len(roles) and len(free) == len(edges.header):
        raise LabError(
            f"{edges.name} has no header row, and its {len(edges.cells):,} rows of {len(free):,} "
            "cells are not a square matrix, so its columns are unclear. Add a header such as "
            f"graph,source,target,weight. Or call them {checks.listed(free, 3)}, and name the "
            f"weights with {advice.COLUMN['weight']}, or the graphs with {advice.COLUMN['graph']}."
        )
    notes.append(f"There is no header row, so the columns are read as {checks.listed(roles)}.")
    cells = edges.cells.rename(columns={name: role for role, name in roles.items()})
    columns = {"graph": None, **options.columns}
    return replace(edges, cells=cells), replace(options, columns=columns)


def by_id(files: Sequence[Path]) -> dict[str, Path]:
    """A graph's id is its file's name without the ending, and with its folder where needed."""
    files = sorted(files, key=_natural)
    ids = [unzipped(file).stem for file in files]
    if len(set(ids)) < len(ids):
        top = os.path.commonpath(files)
        ids = [file.relative_to(top).as_posix() for file in files]
    return dict(zip(ids, files, strict=True))


def _natural(file: Path) -> list[Any]:
    """Sorts g2 before g10."""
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
    if not (there := ids.isin(graphs)).all():
        row = int(there.argmin())
        raise sheet.fault(row, f"graph {ids[row]!r} is not in {where}. Add it, or remove this row.")
    order = np.argsort(np.where(rows < 0, len(ids), rows), kind="stable")
    tables.graph_ids, tables.owner = list(graphs[order]), np.argsort(order)[tables.owner]
    own = {name: column.take(order) for name, column in tables.graphs.items()}
    added = {name: column.take(rows[order]) for name, column in sheet.columns(key).items()}
    if len(added) > 1:  # the sheet's class comes before any in the files
        own.pop(options.find("class", own) or "", None)
    tables.graphs = added | {name: column for name, column in own.items() if name not in added}
