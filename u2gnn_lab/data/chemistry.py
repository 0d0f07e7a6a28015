"""What RDKit says about molecules, as plain arrays. Hydrogens are counted, and are not nodes."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from u2gnn_lab.data import waiting
from u2gnn_lab.errors import LabError

T = TypeVar("T")

_HYBRIDS = ("sp", "sp2", "sp3", "sp3d", "sp3d2")
_RING_SIZES = range(3, 9)
ATOM_FEATURES = (
    "charge",
    "hydrogens",
    "aromatic",
    "mass",  # in hundreds of daltons
    *_HYBRIDS,
    "in ring",
    *(f"ring of {size}" for size in _RING_SIZES),
    "R",
    "S",
)
BOND_FEATURES = ("conjugated", "in ring", "E", "Z")
LONGEST = 10_000  # characters of SMILES; far beyond it, RDKit's recursion overflows the stack
UNREADABLE = "is not a molecule that RDKit can read"
_BATCH = 500
_PARALLEL_FROM = 6_000  # molecules; for fewer, starting the processes costs more than it saves


class Molecules(NamedTuple):
    problems: list[str]  # for each text, why it is no molecule, or ""; the rest is for the others
    sizes: np.ndarray
    scaffolds: np.ndarray
    elements: np.ndarray
    atom_features: np.ndarray
    bond_counts: np.ndarray
    bonds: np.ndarray  # (bonds, 2), counting each molecule's atoms from 0
    bond_types: np.ndarray
    bond_features: np.ndarray


def import_rdkit() -> Any:
    try:
        import rdkit.Chem
    except ImportError as error:
        raise LabError("Reading molecules needs RDKit. Install it: pip install rdkit") from error
    return rdkit


def molecules(smiles: Sequence[str], scaffolds: bool) -> Molecules:
    """A molecule without a ring is its own scaffold."""
    problems, *arrays = zip(*_in_batches(_molecules, smiles, scaffolds), strict=True)
    return Molecules([text for batch in problems for text in batch], *map(np.concatenate, arrays))


def chiral_scaffolds(smiles: Sequence[str]) -> list[str]:
    """Murcko scaffolds with their stereochemistry, as OGB groups them. No ring gives ""."""
    return [text for batch in _in_batches(_chiral_scaffolds, smiles) for text in batch]


def morgan_counts(smiles: Sequence[str]) -> sparse.csr_array:
    """(molecules, 2048): counts of substructures of radius up to 2."""
    return sparse.vstack(_in_batches(_morgan_counts, smiles), format="csr")


def drawing(smiles: str) -> np.ndarray | None:
    """(heavy atoms, 2) coordinates, or None where RDKit is absent."""
    try:
        from rdkit.Chem.rdDepictor import Compute2DCoords
    except ImportError:
        return None
    with import_rdkit().rdBase.BlockLogs():
        molecule = _heavy(_parsed(smiles))
    return molecule.GetConformer(Compute2DCoords(molecule)).GetPositions()[:, :2]


def written(molecule: Any) -> tuple[str, np.ndarray]:
    """A molecule's SMILES, and where each of its heavy atoms stands among those of the SMILES."""
    chem = import_rdkit().Chem
    molecule = chem.RemoveHs(molecule, sanitize=False)
    smiles = chem.MolToSmiles(molecule)
    order = molecule.GetPropsAsDict(True, True).get("_smilesAtomOutputOrder", ())
    return smiles, np.argsort([n for n in order if molecule.GetAtomWithIdx(n).GetAtomicNum() != 1])


def _in_batches(work: Callable[..., T], smiles: Sequence[str], *more: Any) -> list[T]:
    import_rdkit()
    batches = [smiles[start : start + _BATCH] for start in range(0, len(smiles) or 1, _BATCH)]
    results: Any = (work(batch, *more) for batch in batches)
    if len(smiles) >= _PARALLEL_FROM:
        from joblib import Parallel, cpu_count, delayed

        pool = Parallel(min(8, cpu_count()), return_as="generator", idle_worker_timeout=5)
        results = pool(delayed(work)(batch, *more) for batch in batches)
    done = []
    for result in results:
        done.append(result)
        waiting.reached(min(len(done) * _BATCH, len(smiles)), "molecules", len(smiles))
    return done


def _parsed(smiles: str) -> Any:
    from rdkit import Chem

    strict: Any = Chem.SmilesParserParams()
    strict.parseName = False  # or "CC O" would pass as ethane, named O
    readable = smiles.isascii() and smiles.isprintable() and 0 < len(smiles) <= LONGEST
    return Chem.MolFromSmiles(smiles, strict) if readable else None


def _heavy(molecule: Any) -> Any:
    """RDKit keeps some hydrogens as atoms, such as deuterium and lone protons."""
    from rdkit.Chem import RemoveAllHs

    whole = molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms()
    return molecule if whole else RemoveAllHs(molecule)


def _chiral_scaffolds(smiles: Sequence[str]) -> list[str]:
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with import_rdkit().rdBase.BlockLogs():
        parsed = map(_parsed, smiles)
        return [MurckoScaffoldSmiles(mol=m, includeChirality=True) if m else "" for m in parsed]


def _morgan_counts(smiles: Sequence[str]) -> sparse.csr_array:
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    generator = GetMorganGenerator(radius=2, fpSize=2048)
    with import_rdkit().rdBase.BlockLogs():
        rows = [
            generator.GetCountFingerprintAsNumPy(_parsed(text) or _parsed("*")) for text in smiles
        ]
    return sparse.csr_array(np.array(rows, np.float32))


def _molecules(smiles: Sequence[str], with_scaffolds: bool) -> Molecules:
    from rdkit import Chem, rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    problems, counts, scaffolds = [], [], []
    atoms: list[tuple[Any, ...]] = []
    bonds: list[tuple[Any, ...]] = []
    rings: list[tuple[int, int]] = []  # an atom, and the size of a ring that it is in
    with rdBase.BlockLogs():
        for text in smiles:
            molecule, scaffold = _parsed(text), ""
            try:
                if molecule and with_scaffolds:
                    scaffold = MurckoScaffoldSmiles(mol=molecule) or Chem.MolToSmiles(molecule)
                molecule = molecule and _heavy(molecule)
            except (ValueError, RuntimeError):
                molecule = None
            if not molecule or not molecule.GetNumAtoms():
                problem = "has no heavy atom" if molecule else UNREADABLE
                problems.append(
                    f"is over {LONGEST:,} characters" if len(text) > LONGEST else problem
                )
                continue
            problems.append("")
            scaffolds.append(scaffold)
            counts.append((molecule.GetNumAtoms(), molecule.GetNumBonds()))
            start = len(atoms)
            rings += [(start + n, len(r)) for r in molecule.GetRingInfo().AtomRings() for n in r]
            _describe(molecule, any(mark in text for mark in "@/\\"), atoms, bonds)

    elements, *numbers, hybrid, handed = np.array(atoms, object).reshape(-1, 7).T
    ring_sizes = np.zeros((len(atoms), _RING_SIZES.stop + 1), bool)
    for atom, size in rings:
        ring_sizes[atom, min(size, _RING_SIZES.stop)] = True
    hybrids = [int(getattr(Chem.HybridizationType, name.upper())) for name in _HYBRIDS]
    features = [*numbers, hybrid.astype(int)[:, None] == hybrids, ring_sizes.any(1)]
    features += [ring_sizes[:, _RING_SIZES], handed == "R", handed == "S"]
    u, v, kind, conjugated, in_ring, side = np.array(bonds, object).reshape(-1, 6).T
    kinds = ("single", "double", "triple", "aromatic")
    names = {getattr(Chem.BondType, name.upper()): name for name in kinds}
    sizes, bond_counts = np.array(counts, np.int64).reshape(-1, 2).T
    return Molecules(
        problems,
        sizes,
        np.array(scaffolds, object),
        np.array([sys.intern(element) for element in elements], object),
        np.column_stack([column.astype(np.float32) for column in features]),
        bond_counts,
        np.column_stack([u, v]).astype(np.int32),
        np.array([names.get(one, "other") for one in kind], object),
        np.column_stack([conjugated, in_ring, side == "E", side == "Z"]).astype(bool),
    )


def _describe(molecule: Any, stereo: bool, atoms: list[Any], bonds: list[Any]) -> None:
    """R, S, E and Z follow the CIP rules, so they do not depend on how the SMILES is written."""
    from rdkit.Chem.rdCIPLabeler import AssignCIPLabels

    if stereo:
        with suppress(RuntimeError, ValueError):  # some cages would take for ever
            AssignCIPLabels(molecule, maxRecursiveIterations=1_000_000)
    atoms += [
        (
            atom.GetSymbol(),
            atom.GetFormalCharge(),
            atom.GetTotalNumHs(),
            atom.GetIsAromatic(),
            atom.GetMass() / 100,
            atom.GetHybridization(),
            stereo and atom.HasProp("_CIPCode") and atom.GetProp("_CIPCode"),
        )
        for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    ]
    bonds += [
        (
            bond.GetBeginAtomIdx(),
            bond.GetEndAtomIdx(),
            bond.GetBondType(),
            bond.GetIsConjugated(),
            bond.IsInRing(),
            stereo and bond.HasProp("_CIPCode") and bond.GetProp("_CIPCode"),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
