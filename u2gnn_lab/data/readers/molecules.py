"""Molecules: a table of SMILES, a .smi file, an SDF, or RDKit's own objects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab.data import advice, checks, chemistry, waiting
from u2gnn_lab.data.readers.column import ATTRIBUTE, KEY, Column
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.sheet import Sheet, decimal_mark, read_sheet
from u2gnn_lab.data.readers.tables import Tables, owners
from u2gnn_lab.data.readers.text import numbered_lines, open_text, unzipped
from u2gnn_lab.data.values import objects
from u2gnn_lab.errors import LabError

# The atom features that can also be asked for as attributes, with their columns.
ATOM_ATTRIBUTES = {
    name: chemistry.ATOM_FEATURES.index(name) for name in ("aromatic", "charge", "hydrogens")
}
_OTHER_NAMES = ("mol", "romol", "smile", "smiles_string", "structure")  # if there are no edges
_ID_NAMES = ("id", "name", "molecule", "mol_id", "molecule_id", "compound", "compound_id")
_SMILES = re.compile(r"(\[[^\]\s]+\]|Cl|Br|[BCNOPSFIbcnops*\d()=#$:/\\.%@+-])+")


def has_smiles(header: Sequence[str], options: Options) -> bool:
    others = () if options.find("source", header) else _OTHER_NAMES
    insisted = options.columns.get("smiles") and "smiles" not in options.inherited
    return bool(options.find("smiles", header, *others) or insisted)


def is_smiles_list(path: Path) -> bool:
    """Whether the file starts with lines that each begin with a SMILES, under no header."""
    words = [line.split()[0] for (_, line), _ in zip(numbered_lines(path), range(20), strict=False)]
    like = [bool(_SMILES.fullmatch(word) and re.search("[Cc]", word)) for word in words]
    return bool(like) and like[0] and sum(like) > len(like) / 2


def read_smi(path: Path, other: Sheet | None, options: Options) -> Sheet:
    """A SMILES on each line, then its name, by which `other` may give it more columns.

    Further cells count only if tabs part them.
    """
    lines = ((number, line) for number, line in numbered_lines(path) if not line.startswith("#"))
    rows = {n: line.split("\t") if "\t" in line else line.split(None, 1) for n, line in lines}
    if not rows or options.find("smiles", re.split(r"[\s,;]+", " ".join(rows[min(rows)]))):
        sheet = read_sheet(path, options)
    else:
        cells = pd.DataFrame(
            [dict(enumerate(row)) for row in rows.values()], list(rows), dtype=object
        )
        cells = cells.fillna("").map(str.strip)
        names = ["smiles", "name", *(f"column{n + 1}" for n in range(2, cells.shape[1]))]
        cells = cells.set_axis(names[: cells.shape[1]], axis=1)
        sheet = Sheet(path.name, cells, decimal_mark(cells, "\t"))
    if other is None:
        return sheet
    keys = [one.require("graph", options, *_ID_NAMES) for one in (sheet, other)]
    extra = other.cells.set_index(keys[1])
    if extra.index.has_duplicates:
        row = int(extra.index.duplicated().argmax())
        raise other.fault(row, f"{extra.index[row]!r} is listed twice. Keep one row for it.")
    extra = extra.drop(columns=sheet.header, errors="ignore")
    return replace(sheet, cells=sheet.cells.join(extra, keys[0]).fillna(""), decimal=other.decimal)


def read_smiles(sheet: Sheet, name: str, options: Options) -> Tables:
    column = sheet.require("smiles", options, *_OTHER_NAMES)
    places = [f"row {row}" for row in sheet.cells.index]
    return _tables(name, sheet, column, list(sheet.cells[column]), places, None, options)


def read_sdf(path: Path, options: Options) -> Tables:
    rdkit = chemistry.import_rdkit()
    with open_text(path, errors="backslashreplace") as file:  # the format names no encoding
        *blocks, tail = file.read().split("\n$$$$")
    if tail.strip() and blocks:
        raise LabError(f"{path.name} is cut short: molecule {len(blocks) + 1} has no closing $$$$.")
    items, titles, properties = [], [], []
    supplier = rdkit.Chem.SDMolSupplier()
    with rdkit.rdBase.BlockLogs():
        for number, block in enumerate(blocks or [tail], 1):
            block = block.partition("\n")[2] if number > 1 else block
            supplier.SetData(f"{block}\n$$$$\n")
            try:
                molecule: Any = next(iter(supplier), None)
                keys = molecule.GetPropNames() if molecule else ()
                properties.append({key: molecule.GetProp(key).strip() for key in keys})
            except (ValueError, RuntimeError):
                molecule, properties = None, [*properties, {}]
            items.append(_written(molecule))
            titles.append(block.split("\n")[0].strip())
            waiting.reached(number, "molecules", len(blocks))
    cells = pd.DataFrame(properties, range(1, len(items) + 1), dtype=object).fillna("")
    sheet = Sheet(path.name, cells, decimal_mark(cells, ""))
    places = [f"molecule {number}" for number in cells.index]
    return _tables(unzipped(path).stem, sheet, None, items, places, titles, options)


def _written(item: Any) -> tuple[str, np.ndarray | None]:
    """A SMILES, and the order of its atoms where that is not the SMILES' own."""
    if isinstance(item, tuple):
        return item
    if isinstance(item, str):
        return item.strip(), None
    if hasattr(item, "GetNumAtoms") and item.GetNumAtoms() <= chemistry.LONGEST:
        try:
            return chemistry.written(item)
        except (ValueError, RuntimeError):
            pass
    return "", None


def _tables(
    name: str,
    sheet: Sheet,
    column: str | None,
    items: Sequence[Any],
    places: list[str],
    titles: list[str] | None,
    options: Options,
) -> Tables:
    """`items` are SMILES or molecules, one for each row of the sheet."""
    options.check_mapped(sheet.name, [*sheet.header, "element", "bond"])
    pairs = [_written(item) for item in items]
    smiles = [text for text, _ in pairs]
    least = sum(map("".join(smiles).count, "CcNnOo"))
    if least > checks.MAX_NODES:
        checks.check_limit(sheet.name, least, checks.MAX_NODES, "atoms or more")
    scaffolds = "group" not in options.columns
    found = chemistry.molecules(smiles, scaffolds)
    titles = titles or smiles
    skipped = tuple(row for row in zip(places, titles, found.problems, strict=True) if row[2])
    if len(skipped) == len(items) and (options.skip_invalid or not skipped):
        raise LabError(f"{sheet.name} holds no molecule that can be read.")
    if skipped and not options.skip_invalid:
        place, title, problem = skipped[0]
        raise LabError(
            f"{sheet.name}, {place}: {title[:80]!r} {problem} ({len(skipped):,} invalid in all). "
            f"Correct it, or go on without it with {advice.SKIP_INVALID}."
        )
    kept = [row for row, problem in enumerate(found.problems) if not problem]
    sheet = replace(sheet, cells=sheet.cells.iloc[kept])
    key = options.find("graph", [c for c in sheet.header if c != column], *_ID_NAMES)
    names = list(sheet.cells[key]) if key else [titles[row] for row in kept]

    # Atoms stay in the order in which they were given.
    starts = np.cumsum(found.sizes) - found.sizes
    orders = [pairs[row][1] for row in kept]
    own = [
        order if order is not None and len(order) == size else np.arange(size)
        for order, size in zip(orders, found.sizes, strict=True)
    ]
    smiles_atoms = np.concatenate(own).astype(np.int32)
    atoms = smiles_atoms + starts.repeat(found.sizes)
    bonds = np.argsort(atoms)[found.bonds + starts.repeat(found.bond_counts)[:, None]]
    features = found.atom_features[atoms]

    tables = Tables(name, _ids(names, [places[row] for row in kept]), owners(found.sizes), bonds)
    tables.graphs = sheet.columns(key, column)
    tables.nodes = {"element": Column(found.elements[atoms], "atoms", "node_label", ".")}
    for attribute, place_of in ATOM_ATTRIBUTES.items():
        tables.nodes[attribute] = Column(features[:, place_of], "atoms", KEY)
    tables.edges = {"bond": Column(found.bond_types, "bonds", "edge_label", ".")}
    for attribute, values in zip(chemistry.BOND_FEATURES, found.bond_features.T, strict=True):
        tables.edges[attribute] = Column(values, "bonds", ATTRIBUTE)
    tables.fields = {
        "smiles": [smiles[row] for row in kept],
        "smiles_atoms": smiles_atoms,
        "atom_features": features,
        "atom_feature_names": chemistry.ATOM_FEATURES,
        "skipped": skipped,
    }
    tables.notes += sheet.notes
    if skipped:
        count = checks.counted(len(skipped), "invalid molecule")
        tables.notes.append(f"Skipped {count}: {checks.listed(row[0] for row in skipped)}.")
    if scaffolds:
        tables.graphs["Murcko scaffold"] = Column(found.scaffolds, "molecules", "group")
        tables.notes.append(
            "Molecules with one scaffold stay in one fold. "
            f"Get ordinary folds with {advice.column('group', None)}."
        )
    return tables


def _ids(names: list[Any], places: list[str]) -> list[str]:
    """Each molecule's name, with its place added where that is not unique."""
    texts = pd.Series(objects("" if name is None else str(name) for name in names))
    unclear = texts.duplicated(keep=False) | (texts == "")
    return [
        (f"{text} ({place})" if text else place) if vague else text
        for text, vague, place in zip(texts, unclear, places, strict=True)
    ]
