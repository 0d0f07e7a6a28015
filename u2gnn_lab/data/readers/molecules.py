"""Molecules: a table of SMILES, a .smi file, an SDF, or RDKit's own objects."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from u2gnn_lab._util import display
from u2gnn_lab.data import advice, checks, chemistry
from u2gnn_lab.data.checks import objects
from u2gnn_lab.data.readers.column import ATTRIBUTE, KEY, Column
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.sheet import Sheet, decimal_mark, read_sheet
from u2gnn_lab.data.readers.tables import Tables, owners
from u2gnn_lab.data.readers.text import numbered_lines, open_text, unzipped
from u2gnn_lab.errors import LabError

ATOM_ATTRIBUTES = ("aromatic", "charge", "hydrogens")  # atom features, and attributes on request
SCAFFOLD = "Murcko scaffold"
_STRUCTURE = "the record's structure"
_OTHER_NAMES = ("mol", "romol", "smile", "smiles_string", "structure")  # if there are no edges
_ID_NAMES = ("id", "name", "molecule", "mol_id", "molecule_id", "compound", "compound_id")


def has_smiles(header: Sequence[str], options: Options) -> bool:
    others = () if options.find("source", header) else _OTHER_NAMES
    insisted = options.columns.get("smiles") and "smiles" not in options.inherited
    return bool(options.find("smiles", header, *others) or insisted)


def smiles_column(sheet: Sheet, options: Options) -> str | None:
    """Find the column by its name; or, where no column is an edge's end, by its SMILES."""
    if has_smiles(sheet.header, options):
        return sheet.require("smiles", options, *_OTHER_NAMES)
    names = [] if options.find("source", sheet.header) else sheet.header
    columns = [name for name in names if _mostly_smiles(sheet.cells[name][:20].tolist())]
    return columns[0] if len(columns) == 1 and not options.switched_off("smiles") else None


def is_smiles_list(path: Path) -> bool:
    """Test whether the file's first lines each begin with a SMILES, under no header."""
    words = [line.split()[0] for _, line in islice(numbered_lines(path), 20)]
    return _mostly_smiles(words[:1]) and _mostly_smiles(words)


def _mostly_smiles(cells: list[Any]) -> bool:
    texts = [text.replace(">>", ".") for text in map(str, cells) if "c" in text.lower()]
    return 2 * sum(map(chemistry.is_smiles, texts)) > len(cells)


def read_smi(path: Path, other: Sheet | None, options: Options) -> Sheet:
    """Read a SMILES and a name from each line. `other` may add columns, matched by name.

    Further cells count only if tabs part them.
    """
    lines = ((number, line) for number, line in numbered_lines(path) if not line.startswith("#"))
    rows = {n: line.split("\t") if "\t" in line else line.split(None, 1) for n, line in lines}
    if not rows or options.find("smiles", re.split(r"[\s,;]+", " ".join(rows[min(rows)]))):
        sheet = read_sheet(path, options)
    else:
        cells = pd.DataFrame(rows.values(), list(rows), dtype=object).fillna("").map(str.strip)
        cells = cells.rename(columns=lambda n: ("smiles", "name")[n] if n < 2 else f"column{n + 1}")
        sheet = Sheet(path.name, cells, decimal_mark(cells, "\t"))
    if other is None:
        return sheet
    keys = [table.require("graph", options, *_ID_NAMES) for table in (sheet, other)]
    extra = other.cells.set_index(keys[1])
    if extra.index.has_duplicates:
        row = int(extra.index.duplicated().argmax())
        raise other.fault(row, f"{extra.index[row]!r} is listed twice. Keep one row for it.")
    extra = extra.drop(columns=sheet.header, errors="ignore")
    return replace(sheet, cells=sheet.cells.join(extra, keys[0]).fillna(""), decimal=other.decimal)


def read_smiles(sheet: Sheet, name: str, options: Options) -> Tables:
    column = smiles_column(sheet, options) or sheet.require("smiles", options)
    return _tables(name, sheet, column, options)


def read_sdf(path: Path, options: Options) -> Tables:
    rdkit = chemistry.import_rdkit()
    with open_text(path, errors="backslashreplace") as file:  # the format names no encoding
        *blocks, tail = file.read().split("\n$$$$")
    if tail.strip() and blocks:
        raise LabError(f"{path.name} is cut short: molecule {len(blocks) + 1} has no closing $$$$.")
    rows, titles = [], []
    supplier = rdkit.Chem.SDMolSupplier()
    with rdkit.rdBase.BlockLogs():
        # One at a time, since RDKit can lose its place after a damaged record.
        for number, block in enumerate(blocks or [tail], 1):
            block = block.partition("\n")[2] if number > 1 else block
            supplier.SetData(f"{block}\n$$$$\n")
            molecule = next(iter(supplier), None)
            rows.append(properties(molecule) | {_STRUCTURE: _written(molecule)})
            titles.append(block.split("\n")[0].strip())
            display.reached(number, "molecules", len(blocks))
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object).fillna("")
    decimal = decimal_mark(cells.drop(columns=_STRUCTURE), "")
    sheet = Sheet(path.name, cells, decimal, noun="molecule")
    return _tables(unzipped(path).stem, sheet, _STRUCTURE, options, titles)


def properties(molecule: Any) -> dict[str, Any]:
    """Return an RDKit molecule's SDF properties, as text."""
    with suppress(AttributeError, UnicodeDecodeError):
        return {key: molecule.GetProp(key).strip() for key in molecule.GetPropNames()}
    return {}


def _written(item: Any) -> tuple[str, np.ndarray | None]:
    """Return a SMILES, and the order of the atoms if it differs from that in the SMILES."""
    if isinstance(item, tuple):
        return item
    if hasattr(item, "GetNumAtoms") and item.GetNumAtoms() <= chemistry.LONGEST:
        with suppress(ValueError, RuntimeError):
            return chemistry.written(item)
    return item.strip() if isinstance(item, str) else "", None


def _tables(
    name: str, sheet: Sheet, column: str, options: Options, titles: Sequence[str] = ()
) -> Tables:
    """Parse the SMILES or molecules in `column` into tables of atoms and bonds."""
    options.check_mapped(sheet.name, [*sheet.header, "element", "bond"])
    pairs = [_written(item) for item in sheet.cells[column]]
    smiles, places = [text for text, _ in pairs], [f"{sheet.noun} {n}" for n in sheet.cells.index]
    least = sum(map("".join(smiles).count, "CcNnOo"))
    checks.check_limit(sheet.name, least, checks.MAX_NODES, "atoms or more")
    scaffolds = "group" not in options.columns and not options.find("group", sheet.header)
    parsed = chemistry.molecules(smiles, scaffolds)
    if 2 * sum(text.count(">") - text.count("->") == 2 for text in smiles) > len(smiles):
        raise LabError(f"{sheet.name} holds reactions. Give one molecule in each row.")
    titles = titles or [x or str(y) for x, y in zip(smiles, sheet.cells.iloc[:, 0], strict=True)]
    skipped = tuple(row for row in zip(places, titles, parsed.problems, strict=True) if row[2])
    if len(skipped) == len(smiles) and (options.skip_invalid or not skipped):
        raise LabError(f"{sheet.name} holds no molecule that can be read.")
    if skipped and not options.skip_invalid:
        (place, title, problem), *others = skipped
        more = f" Also invalid: {checks.listed((row[1] for row in others), 3)}." if others else ""
        way = f"Correct it, or go on without it with {advice.SKIP_INVALID}."
        raise LabError(f"{sheet.name}, {place}: {title[:80]!r} {problem}.{more} {way}")
    kept = [row for row, problem in enumerate(parsed.problems) if not problem]
    sheet = replace(sheet, cells=sheet.cells.iloc[kept])
    key = options.find("graph", [c for c in sheet.header if c != column], *_ID_NAMES)
    names = list(sheet.cells[key]) if key else [titles[row] for row in kept]

    ids = _ids(names, [places[row] for row in kept])
    tables = _atoms_and_bonds(name, ids, parsed, [pairs[row][1] for row in kept])
    tables.graphs = sheet.columns(key, column)
    tables.fields |= {"smiles": [smiles[row] for row in kept], "skipped": skipped}
    if skipped:
        count = checks.counted(len(skipped), "invalid molecule")
        tables.notes.append(f"Skipped {count}: {checks.listed(row[0] for row in skipped)}.")
    if scaffolds:
        tables.graphs[SCAFFOLD] = Column(parsed.scaffolds, "molecules", "group")
    return tables


def _atoms_and_bonds(
    name: str, ids: list[str], parsed: chemistry.Molecules, orders: list
) -> Tables:
    """Build the tables, with the atoms in the order in which they were given."""
    starts = np.cumsum(parsed.sizes) - parsed.sizes
    places = [
        order if order is not None and len(order) == size else np.arange(size)
        for order, size in zip(orders, parsed.sizes, strict=True)
    ]
    smiles_atoms = np.concatenate(places).astype(np.int32)
    atoms = smiles_atoms + starts.repeat(parsed.sizes)
    bonds = np.argsort(atoms)[parsed.bonds + starts.repeat(parsed.bond_counts)[:, None]]
    features, names = parsed.atom_features[atoms], chemistry.ATOM_FEATURES

    tables = Tables(name, ids, owners(parsed.sizes), bonds, arrows=False)
    tables.nodes = {"element": Column(parsed.elements[atoms], "atoms", "node_label", ".")}
    tables.nodes |= {x: Column(features[:, names.index(x)], "atoms", KEY) for x in ATOM_ATTRIBUTES}
    tables.edges = {"bond": Column(parsed.bond_types, "bonds", "edge_label", ".")}
    for attribute, values in zip(chemistry.BOND_FEATURES, parsed.bond_features.T, strict=True):
        tables.edges[attribute] = Column(values, "bonds", ATTRIBUTE)
    tables.fields = {"smiles_atoms": smiles_atoms, "atom_features": features}
    tables.fields["atom_feature_names"] = names
    return tables


def _ids(names: list[Any], places: list[str]) -> list[str]:
    """Name each molecule, adding its place where the name is not unique."""
    texts = pd.Series(objects("" if name is None else str(name) for name in names))
    unclear = texts.duplicated(keep=False) | (texts == "")
    return list(texts.where(~unclear, np.where(texts == "", places, texts + " (" + places + ")")))
