"""Molecules through RDKit: a table of SMILES, or an SDF. Atoms are nodes, labelled by element."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from u2gnn_lab.data import checks
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.readers.class_table import CLASS_ADVICE
from u2gnn_lab.data.readers.common import blamed_on, build, ignored, noted, open_text, typed_classes
from u2gnn_lab.data.readers.options import Options
from u2gnn_lab.data.readers.table import read_table
from u2gnn_lab.data.spreadsheet import to_csv
from u2gnn_lab.errors import LabError, warn

ATOM_ATTRIBUTES = {
    "aromatic": lambda atom: atom.GetIsAromatic(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
}
_ID_NAMES = ("id", "name", "molecule", "mol_id", "molecule_id", "compound", "compound_id")


class _Record(NamedTuple):
    place: str  # "row 7", "molecule 3"
    title: str  # its SMILES, or the first line of its SDF record
    molecule: Any  # None where it could not be read


def is_sdf(file: Path) -> bool:
    return file.suffix.lower() in (".sdf", ".sd", ".mol")


def read_smiles(path: Path, options: Options) -> GraphDataset:
    table = read_table(path)
    column = table.require("smiles", options)
    options.check_mapped(path.name, table.columns)
    rdkit = _import_rdkit()
    strict = rdkit.Chem.SmilesParserParams()
    strict.parseName = False  # or "CC O" would pass as ethane, named O
    records, atoms = [], 0
    with rdkit.rdBase.BlockLogs():
        for row, smiles in table.cells[column].items():
            molecule = rdkit.Chem.MolFromSmiles(smiles, strict) if smiles.isascii() else None
            records.append(_Record(f"row {row}", smiles, molecule))
            atoms += molecule.GetNumAtoms() if molecule else 0
            checks.check_limit(path.name, atoms, checks.MAX_NODES, "nodes")
    return _dataset(path, records, table.cells.drop(columns=column), options)


def read_sdf(path: Path, options: Options) -> GraphDataset:
    rdkit = _import_rdkit()
    with open_text(path) as file:
        *blocks, tail = file.read().split("\n$$$$")
    if tail.strip() and blocks:
        raise LabError(f"{path.name} is cut short: molecule {len(blocks) + 1} has no closing $$$$.")
    records, properties, atoms = [], [], 0
    supplier = rdkit.Chem.SDMolSupplier()
    with rdkit.rdBase.BlockLogs():
        for number, block in enumerate(blocks or [tail], 1):
            block = block.partition("\n")[2] if number > 1 else block
            supplier.SetData(f"{block}\n$$$$\n")
            molecule: Any = next(iter(supplier), None)
            records.append(_Record(f"molecule {number}", block.split("\n")[0].strip(), molecule))
            keys = molecule.GetPropNames() if molecule else ()
            properties.append({key: molecule.GetProp(key).strip() for key in keys})
            atoms += molecule.GetNumAtoms() if molecule else 0
            checks.check_limit(path.name, atoms, checks.MAX_NODES, "nodes")
    table = pd.DataFrame(properties, range(len(records)), dtype=object).fillna("")
    options.check_mapped(path.name, table.columns)
    return _dataset(path, records, table, options)


def _dataset(
    path: Path, records: list[_Record], table: pd.DataFrame, options: Options
) -> GraphDataset:
    """`table` holds the other columns, a row for each record."""
    from rdkit.Chem.rdDepictor import Compute2DCoords

    chosen = options.choose_attributes("molecules", ATOM_ATTRIBUTES)
    named = options.find("graph", table.columns, *_ID_NAMES)
    group = options.find("group", table.columns) if "group" in options.columns else None
    rest = [column for column in table.columns if column not in (named, group)]
    notes = ["Bond types are ignored."]
    label = _class_column(table[rest], options, notes)
    notes += ignored("columns", (c for c in rest if c != label), "" if label else CLASS_ADVICE)

    keep = _valid(path, records, table[label] if label else None, options, notes)
    records, table = [records[row] for row in keep], table.iloc[keep]
    molecules = [record.molecule for record in records]
    sizes = np.array([molecule.GetNumAtoms() for molecule in molecules], np.int64)
    pairs = [
        (start + bond.GetBeginAtomIdx(), start + bond.GetEndAtomIdx())
        for start, molecule in zip(np.cumsum(sizes) - sizes, molecules, strict=True)
        for bond in molecule.GetBonds()
    ]
    atoms = [atom for molecule in molecules for atom in molecule.GetAtoms()]
    places = [m.GetConformer(Compute2DCoords(m)).GetPositions()[:, :2] for m in molecules]
    values = [[ATOM_ATTRIBUTES[key](atom) for key in chosen] for atom in atoms]
    with blamed_on(path):
        data = build(
            sizes,
            np.array(pairs, np.int64),
            typed_classes(table[label]) if label else None,
            name=path.stem,
            graph_ids=_ids(records, table[named] if named else None),
            node_labels=[atom.GetSymbol() for atom in atoms],
            attributes=values if chosen else None,
            attribute_names=tuple(chosen),
            groups=_groups(molecules, table[group] if group else None, options, notes),
            positions=np.concatenate(places).astype(np.float32),
        )
    return noted(data, notes)


def _groups(
    molecules: list[Any], given: pd.Series | None, options: Options, notes: list[str]
) -> np.ndarray | None:
    """The user's groups, or else scaffolds. A molecule without a ring is its own scaffold."""
    from rdkit.Chem import MolToSmiles
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    if "group" in options.columns:
        return None if given is None else pd.factorize(given)[0]
    notes.append("Molecules with one scaffold stay in one fold, unless you give --column group=.")
    scaffolds = [MurckoScaffoldSmiles(mol=m) or MolToSmiles(m) for m in molecules]
    return pd.factorize(np.array(scaffolds, object))[0]


def _class_column(table: pd.DataFrame, options: Options, notes: list[str]) -> str | None:
    """The usual one, or else the only column there is, if its values repeat as classes do."""
    label = options.find("class", table.columns, "target", "activity")
    lone = label is None and "class" not in options.columns and len(table.columns) == 1
    if lone and 1 < table.iloc[:, 0].nunique() <= min(20, len(table) / 2):
        label = table.columns[0]
        notes.append(f"The column {label!r} gives each molecule's class.")
    return label if label and (table[label] != "").any() else None


def _valid(
    path: Path, records: list[_Record], labels: pd.Series | None, options: Options, notes: list[str]
) -> list[int]:
    """The positions of the usable records. The others are refused, or listed in a file."""
    problems = {}
    if labels is not None:
        filled = labels.where(labels != "", "nan").to_numpy(object)
        missing = pd.isna(typed_classes(filled)) | (labels == "")
        problems = dict.fromkeys(np.flatnonzero(missing).tolist(), "has no class")
    for position, record in enumerate(records):
        if record.molecule is None or not record.molecule.GetNumAtoms():
            problems[position] = "is not a molecule that RDKit can read"
    bad = [(*records[position][:2], problem) for position, problem in sorted(problems.items())]
    if len(bad) == len(records) and (options.skipped_file or not bad):
        raise LabError(f"{path.name} holds no molecule that can be read.")
    if bad and options.skipped_file is None:
        place, title, problem = bad[0]
        raise LabError(
            f"{path.name}, {place}: {title[:80]!r} {problem} ({len(bad):,} invalid in all). "
            "Correct it, or go on without it: --skip-invalid, or skip_invalid=True in Python."
        )
    if bad:
        to_csv(pd.DataFrame(bad, columns=["place", "molecule", "problem"]), options.skipped_file)
        notes.append(
            f"Skipped {checks.counted(len(bad), 'invalid molecule')}: "
            f"{checks.listed(place for place, *_ in bad)}."
        )
        warn(f"The skipped molecules of {path.name} are listed in {options.skipped_file}.")
    return [position for position in range(len(records)) if position not in problems]


def _ids(records: list[_Record], names: Iterable[str] | None) -> list[str]:
    """Each molecule's name, or else its title. Its place is added where that is not unique."""
    texts = pd.Series([record.title for record in records] if names is None else list(names))
    unclear = texts.duplicated(keep=False) | (texts == "")
    return [
        (f"{text} ({record.place})" if text else record.place) if vague else text
        for text, vague, record in zip(texts, unclear, records, strict=True)
    ]


def _import_rdkit() -> Any:
    try:
        import rdkit.Chem
    except ImportError as error:
        raise LabError("Reading molecules needs RDKit. Install it: pip install rdkit") from error
    return rdkit
