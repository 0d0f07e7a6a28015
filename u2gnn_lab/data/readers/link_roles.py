"""Find what one graph's data says about its links: two sides, non-edges, and a split of pairs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from u2gnn_lab.data import advice
from u2gnn_lab.data.checks import FEWEST_EDGES, counted, listed
from u2gnn_lab.data.columns import LINK_WORDS, NO, NO_OR_NEGATIVE, YES
from u2gnn_lab.data.readers.csv_tables import find_ends
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.sheet import frame_sheet, read_sheet
from u2gnn_lab.data.readers.tables import Unused
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset


def take_given_pairs(unused: Unused, masks: np.ndarray | None, guess: bool) -> np.ndarray | None:
    """Return `GraphDataset.given_pairs`, and drop the rows that say "no link" from the edges.

    `masks` are those of the edges' split. Unless it may `guess`, only a mapped column is read.
    """
    tables = unused.tables
    name = _link_column(unused, guess)
    if name is None and masks is None:
        return tables.given_pairs
    is_link = np.ones(len(tables.pairs), bool) if name is None else _is_link(unused, name)
    parts = np.zeros(len(is_link), np.int64)
    if masks is not None:
        parts = (masks[:, :, 0] * np.array([[1], [2], [3]])).max(0)
        way = f"Get random splits with {advice.NO_COLUMN['split']}."
        unused.notes.append(f"A link task uses the edges' own split. {way}")
    disputed = _disputed(unused, is_link)
    kept = np.flatnonzero(is_link & ~disputed)
    unused.edges = {name: column.take(kept) for name, column in unused.edges.items()}
    arrows = tables.arrows[kept] if np.ndim(tables.arrows) else tables.arrows
    unused.tables = replace(tables, pairs=tables.pairs[kept], arrows=arrows)
    usable = ~disputed & (tables.pairs[:, 0] != tables.pairs[:, 1])
    return np.column_stack([tables.pairs, is_link, parts])[usable].astype(np.int64)


def _link_column(unused: Unused, guess: bool) -> str | None:
    """Find the mapped column, or else the yes-or-no column whose name says that it marks links."""
    options = unused.options
    if "link" in options.columns:
        name = match(unused.edges, options.columns["link"])
        if options.columns["link"] and not name and not options.new:
            raise LabError(f"{options.columns['link']!r} is not a column of the edges.")
        return name
    candidates = unused.unclaimed("edges") if guess and unused.tables.end_names else []
    candidates = [name for name in candidates if unused.edges[name].is_single]
    names = [name for name in candidates if _mostly_yes_or_no(unused.edges[name].values)]
    likely = [name for name in names if LINK_WORDS.fullmatch(name)]
    name = options.find("link", likely, "label", "y", *likely)
    unclear = [name for name in names if not unused.edges[name].is_numeric]
    if unclear and not name:
        raise unclear_answers(unused.tables.name, unclear[0])
    return name


def _mostly_yes_or_no(values: np.ndarray) -> bool:
    words = pd.Index(_words(values))
    yes, no = words.isin(YES).sum(), words.isin(NO).sum()
    return bool(yes and no and yes + no > 0.9 * np.sum(words != ""))


def unclear_answers(dataset: str, name: str) -> LabError:
    return LabError(
        f"The {name!r} of each edge of {dataset} is one of two answers. If one means no link, load "
        f"it with {advice.COLUMN['link']}. If all are links, with {advice.NO_COLUMN['link']}."
    )


def _words(values: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(values.ravel())
    return np.array([*(str(value).lower() for value in distinct), ""], object)[codes]


def _is_link(unused: Unused, name: str) -> np.ndarray:
    column = unused.take("edges", name)
    if not column.is_single:
        raise LabError(f"{name!r} must hold one value for each pair: 1 for a link, or 0 for none.")
    words = pd.Index(_words(column.values))
    unclear = ~words.isin(YES | NO_OR_NEGATIVE)
    if unclear.any():
        row = int(unclear.argmax())
        way = f"Give 1 for a link or 0 for none, or go without with {advice.NO_COLUMN['link']}."
        raise column.fault(row, f"{name!r} is {words[row]!r}. {way}")
    is_link = words.isin(YES)
    if not unused.options.columns.get("link"):
        unused.notes.append(
            f"{name!r} marks {counted(int(np.sum(~is_link)), 'row')} as no link, so those are not "
            f"edges. Read every row as an edge with {advice.NO_COLUMN['link']}."
        )
    return is_link


def _disputed(unused: Unused, is_link: np.ndarray) -> np.ndarray:
    """Mark the rows of each pair that is listed both as a link and as none."""
    tables, directed = unused.tables, unused.options.directed
    size = len(tables.owner)
    keys, reverses = tables.pairs @ [size, 1], tables.pairs @ [1, size]
    if directed is None:  # as `assemble` will decide it
        both_ways = np.isin(keys[is_link], reverses[is_link])[(keys != reverses)[is_link]]
        said = both_ways.any() if tables.arrows is None else np.any(tables.arrows)
        directed = bool(said and not both_ways.all())
    keys = keys if directed else np.minimum(keys, reverses)
    disputed = np.intersect1d(keys[is_link], keys[~is_link])
    rows = np.isin(keys, disputed)
    if len(disputed):
        way = "" if directed else f" Tell a pair from its reverse with {advice.DIRECTED}."
        unused.notes.append(
            f"Pairs that are listed both as a link and as none are left out ({len(disputed):,}, "
            f"such as {tables.place('edges', int(rows.argmax()))}).{way}"
        )
    return rows


def find_sides(unused: Unused, listed_pairs: np.ndarray, has_targets: bool) -> dict[str, Any]:
    """Return the fields of a two-sided graph, or none. `listed_pairs` includes the non-edges."""
    tables, said = unused.tables, unused.options.bipartite
    name = match(unused.nodes, "bipartite")
    if said is False:
        return {}
    if name and unused.nodes[name].is_single:
        sides, values = pd.factorize(pd.Series(_words(unused.nodes[name].values)), sort=True)
        if "" in values:
            sides, values = sides - 1, values[1:]
        if len(values) == 2 and (np.sort(sides[listed_pairs], axis=1) == [0, 1]).all():
            if not has_targets and name not in unused.asked["nodes"]:
                unused.take("nodes", name)
            return {"sides": sides.astype(np.int8), "side_names": ("side 0", "side 1")}
        unused.notes.append(f"The nodes' {name!r} does not give two sides that every edge joins.")

    names = tables.end_names or ("source", "target")
    sides = np.full(len(tables.owner), -1, np.int8)
    sides[listed_pairs] = [0, 1]
    apart = bool((sides[listed_pairs] == [0, 1]).all())
    if said or tables.sides is not None:
        if not apart:
            sides, apart = two_colours(listed_pairs, len(sides))
            names = "side 0", "side 1"
        if not apart:
            raise LabError(
                f"{tables.name} is not two-sided: its edges form a cycle of odd length. Leave "
                "bipartite unset."
            )
        return {"sides": sides if tables.sides is None else tables.sides, "side_names": names}
    has_ends = tables.end_names or np.all(tables.arrows)
    counts = [int(np.sum(sides == side)) for side in (0, 1)]
    if not (apart and has_ends and len(listed_pairs) >= FEWEST_EDGES and min(counts) > 1):
        return {}
    if not has_targets and not unused.options.new:
        unused.notes.append(
            f"No id is in both {names[0]!r} ({counts[0]:,}) and {names[1]!r} ({counts[1]:,}), so "
            f"the graph has two sides. Make them one set with {advice.NOT_BIPARTITE}."
        )
    return {"sides": sides, "side_names": names}


def two_colours(pairs: np.ndarray, size: int) -> tuple[np.ndarray, bool]:
    """Give each node a side, or -1 if it has no edge, and say whether every edge then crosses."""
    # In a graph with two copies of each node, every edge crosses between the copies. A node's
    # copies are connected only if it can reach a cycle of odd length.
    doubled = np.concatenate([np.add(pairs, [0, size]), np.add(pairs, [size, 0])])
    graph = sparse.csr_array((np.ones(len(doubled)), doubled.T), (2 * size, 2 * size))
    first, second = csgraph.connected_components(graph, directed=False)[1].reshape(2, size)
    sides = np.full(size, -1, np.int8)
    sides[pairs] = (first > second)[pairs]
    return sides, bool((first != second).all())


def read_pairs(
    table: str | os.PathLike[str] | pd.DataFrame, graph: GraphDataset, columns: Mapping[str, Any]
) -> tuple[np.ndarray, dict[str, list]]:
    """Read the ids of pairs to score, and the table's other columns, as an edge table is read."""
    if not set(columns) <= {"source", "target"}:
        raise LabError(f"Only source and target have a role in pairs; got {listed(columns)}.")
    trained = dict(zip(("source", "target"), graph.side_names, strict=False))
    trained |= {end: name for end, name in graph.reading.get("columns", {}).items() if name}
    ends = {end: trained[end] for end in ("source", "target") if end in trained}
    options = Options(ends | dict(columns), bipartite=graph.sides is not None, new=True)
    if isinstance(table, pd.DataFrame):
        sheet = frame_sheet(table, "the table")
    elif not Path(table).expanduser().is_file():
        raise LabError(f"There is no file {table}. Give a file of pairs, or a list of them.")
    else:
        ids = {str(name) for name in graph.node_names(0)}
        sheet = read_sheet(Path(table).expanduser(), options, known_ids=ids)
    Options(columns).check_mapped(sheet.name, sheet.header)
    present = {end: name for end, name in options.columns.items() if match(sheet.header, name)}
    sheet, source, target = find_ends(sheet, replace(options, columns=present), [])
    if not len(sheet.cells):
        raise LabError(f"{sheet.name} has a header, but no pairs under it.")
    others = sheet.cells.drop(columns=[source, target]).to_dict("list")
    return np.column_stack([sheet.filled(source), sheet.filled(target)]), others
