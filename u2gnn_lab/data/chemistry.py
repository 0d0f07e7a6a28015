"""What RDKit says about molecules, as plain arrays. Hydrogens are counted, and are not nodes."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from u2gnn_lab._util import display
from u2gnn_lab.errors import LabError

T = TypeVar("T")

_HYBRIDS = ("sp", "sp2", "sp3", "sp3d", "sp3d2")
_RING_SIZES = range(3, 9)
_HANDS = ("R", "S", "r", "s")  # the last two tell cis from trans across a ring
HEAVY_HYDROGENS = "heavy hydrogens"  # how many of an atom's hydrogens are deuterium or tritium
ATOM_FEATURES = (
    "charge",
    "hydrogens",
    "aromatic",
    "mass",  # in hundreds of daltons
    *_HYBRIDS,
    "in ring",
    *(f"ring of {size}" for size in _RING_SIZES),
    *_HANDS,
    HEAVY_HYDROGENS,
)
BOND_FEATURES = ("conjugated", "in ring", "E", "Z")
LONGEST = 10_000  # characters of SMILES; far beyond it, RDKit's recursion overflows the stack
UNREADABLE = "is not a molecule that RDKit can read"
_SMILES = re.compile(r"(\[[^\]\s]+\]|Cl|Br|[BCNOPSFIbcnops*\d()=#$:/\\.%@+-])+")
_LARGE = 500  # atoms; RDKit's time for a scaffold grows with their cube
_BATCH = 500
_STEREO_COLUMNS = 512
_COUNTER_IONS = (  # organic ones, which may be larger than the compound itself
    "CC(=O)O",  # acetate
    "OC(=O)C(F)(F)F",  # trifluoroacetate
    "CC(O)C(=O)O",  # lactate
    "OC(=O)C(=O)O",  # oxalate
    "OC(=O)C=CC(=O)O",  # maleate and fumarate
    "OC(=O)CCC(=O)O",  # succinate
    "OC(=O)CC(O)C(=O)O",  # malate
    "OC(=O)C(O)C(O)C(=O)O",  # tartrate
    "OC(=O)CC(O)(CC(=O)O)C(=O)O",  # citrate
    "OCC(O)C(O)C(O)C(O)C(=O)O",  # gluconate
    "OC(=O)c1ccccc1",  # benzoate
    "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O",  # pamoate
    "CS(=O)(=O)O",  # mesylate
    "OS(=O)(=O)c1ccccc1",  # besylate
    "Cc1ccc(cc1)S(=O)(=O)O",  # tosylate
    "OS(=O)(=O)c1ccc2ccccc2c1",  # napsylate
    "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",  # picrate
    "CNCC(O)C(O)C(O)C(O)CO",  # meglumine
    "NC(CO)(CO)CO",  # tromethamine
)
_SLOW_DESCRIPTORS = "qed", "BCUT", "Bertz", "Ipc", "AvgIpc"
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


def is_smiles(text: str) -> bool:
    """Ask RDKit whether this is a SMILES. Where RDKit is absent, go by its letters."""
    with suppress(LabError):
        return bool(_SMILES.fullmatch(text)) and not molecules([text], False).problems[0]
    return True


def molecules(smiles: Sequence[str], scaffolds: bool) -> Molecules:
    """Parse SMILES. Scaffolds have no stereochemistry, and a molecule with no ring is its own."""
    problems, *arrays = zip(*_in_batches(_molecules, smiles, scaffolds), strict=True)
    return Molecules([text for batch in problems for text in batch], *map(np.concatenate, arrays))


def chiral_scaffolds(smiles: Sequence[str]) -> list[str]:
    """Write Murcko scaffolds with stereochemistry, as OGB groups them. No ring gives ""."""
    return [text for batch in _in_batches(_chiral_scaffolds, smiles) for text in batch]


def morgan_counts(smiles: Sequence[str]) -> sparse.csr_array:
    """Count each molecule's substructures of radius up to 2, in 2,048 columns."""
    return sparse.vstack(_in_batches(_morgan_counts, smiles), format="csr")


def stereo_counts(smiles: Sequence[str]) -> sparse.csr_array:
    """Count each molecule's substructures that hold a stereocentre, then its R and S centres."""
    return sparse.vstack(_in_batches(_stereo_counts, smiles), format="csr")


def compounds(smiles: Sequence[str]) -> list[str]:
    """Give each molecule a key that its salts, tautomers and stereoisomers share."""
    return [key for batch in _in_batches(_compounds, smiles) for key in batch]


def morgan_bits(smiles: Sequence[str]) -> sparse.csr_array:
    """Return (molecules, 2048): the usual fingerprint for Tanimoto similarity, with no stereo."""
    return morgan_counts(smiles).sign()


def descriptors(smiles: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Compute RDKit's descriptors, less a few slow ones: their names, and a row a molecule."""
    import_rdkit()
    from rdkit.Chem.Descriptors import descList

    names = [name for name, _ in descList if not name.startswith(_SLOW_DESCRIPTORS)]
    return names, np.concatenate(_in_batches(_descriptors, smiles, names))


def drawing(smiles: str) -> np.ndarray | None:
    """Return (heavy atoms, 2) coordinates, or None where RDKit is absent."""
    try:
        from rdkit.Chem.rdDepictor import Compute2DCoords
    except ImportError:
        return None
    with import_rdkit().rdBase.BlockLogs():
        molecule = _heavy(_parsed(smiles))
    return molecule.GetConformer(Compute2DCoords(molecule)).GetPositions()[:, :2]


def written(molecule: Any) -> tuple[str, np.ndarray]:
    """Write a molecule's SMILES, and where each of its heavy atoms stands in that."""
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
        import torch
        from joblib import Parallel, delayed

        workers = min(8, torch.get_num_threads())  # which follows OMP_NUM_THREADS
        pool = Parallel(workers, return_as="generator", idle_worker_timeout=5)
        results = pool(delayed(work)(batch, *more) for batch in batches)
    done = []
    for result in results:
        done.append(result)
        display.reached(min(len(done) * _BATCH, len(smiles)), "molecules", len(smiles))
    return done


def _parsed(smiles: str) -> Any:
    from rdkit import Chem

    strict: Any = Chem.SmilesParserParams()
    strict.parseName = False  # or "CC O" would pass as ethane, named O
    readable = smiles.isascii() and smiles.isprintable() and 0 < len(smiles) <= LONGEST
    return Chem.MolFromSmiles(smiles, strict) if readable else None


def _heavy(molecule: Any) -> Any:
    """Remove the hydrogens that RDKit keeps as atoms, such as deuterium and lone protons."""
    from rdkit.Chem import RemoveAllHs

    whole = molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms()
    return molecule if whole else RemoveAllHs(molecule)


def _heavy_hydrogens(molecule: Any) -> list[int]:
    """Count the deuterium and tritium on each atom that `_heavy` keeps."""
    if molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms():
        return [0] * molecule.GetNumAtoms()
    return [
        sum(other.GetAtomicNum() == 1 and other.GetIsotope() > 1 for other in atom.GetNeighbors())
        for atom in molecule.GetAtoms()
        if atom.GetAtomicNum() != 1
    ]


def _chiral_scaffolds(smiles: Sequence[str]) -> list[str]:
    with import_rdkit().rdBase.BlockLogs():
        return [_scaffold(m, chiral=True) if m else "" for m in map(_parsed, smiles)]


def _scaffold(molecule: Any, chiral: bool) -> str:
    """Keep the rings, the chains between them, and what hangs on those by a double bond."""
    from rdkit import Chem
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    if molecule.GetNumAtoms() <= _LARGE:
        return MurckoScaffoldSmiles(mol=molecule, includeChirality=chiral)
    core = Chem.RWMol(molecule)
    atoms = list(map(core.GetAtomWithIdx, range(core.GetNumAtoms())))
    degrees = [atom.GetDegree() for atom in atoms]
    leaves = [atom for atom, degree in zip(atoms, degrees, strict=True) if degree < 2]
    for leaf in leaves:  # which grows, as taking a leaf can leave another
        for neighbor in leaf.GetNeighbors():
            degrees[neighbor.GetIdx()] -= 1
            if degrees[neighbor.GetIdx()] == 1:
                leaves.append(neighbor)
    core.BeginBatchEdit()
    for leaf in leaves:
        for bond in leaf.GetBonds():
            stem = bond.GetOtherAtom(leaf)
            if degrees[stem.GetIdx()] < 2:
                continue
            if bond.GetBondType() == Chem.BondType.DOUBLE:
                break
            if stem.GetIsAromatic() and (stem.GetAtomicNum() != 6 or stem.GetFormalCharge() == 1):
                stem.SetNumExplicitHs(1)
            elif stem.GetNoImplicit() or stem.GetChiralTag():
                stem.SetNoImplicit(False)
                stem.SetNumExplicitHs(0)
                stem.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
        else:
            core.RemoveAtom(leaf.GetIdx())
    core.CommitBatchEdit()
    core.ClearComputedProps()
    core.UpdatePropertyCache()
    Chem.GetSymmSSSR(core)
    return Chem.MolToSmiles(core, isomericSmiles=chiral)


def _descriptors(smiles: Sequence[str], names: list[str]) -> np.ndarray:
    from rdkit.Chem.Descriptors import descList

    values, functions = np.zeros((len(smiles), len(names))), dict(descList)
    with import_rdkit().rdBase.BlockLogs():
        for row, molecule in zip(values, map(_parsed, smiles), strict=True):
            for place, name in enumerate(names if molecule else ()):
                if molecule.GetNumAtoms() <= _LARGE or name.startswith(("Mol", "Num", "fr_")):
                    with suppress(RuntimeError, ValueError, ArithmeticError):
                        row[place] = functions[name](molecule)
    return values


def _morgan_counts(smiles: Sequence[str]) -> sparse.csr_array:
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    generator = GetMorganGenerator(radius=2, fpSize=2048)
    with import_rdkit().rdBase.BlockLogs():
        parsed = (_parsed(text) or _parsed("*") for text in smiles)
        rows = list(map(generator.GetCountFingerprintAsNumPy, parsed))
    return sparse.csr_array(np.array(rows, np.float32))


def _stereo_counts(smiles: Sequence[str]) -> sparse.csr_array:
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    flat = GetMorganGenerator(radius=2)
    chiral = GetMorganGenerator(radius=2, includeChirality=True)
    counts = np.zeros((len(smiles), _STEREO_COLUMNS + len(_HANDS)), np.float32)
    with import_rdkit().rdBase.BlockLogs():
        for row, text in zip(counts, smiles, strict=True):
            molecule = _parsed(text) if "@" in text else None
            if molecule is None:
                continue
            _label_stereo(molecule)
            shared = flat.GetSparseCountFingerprint(molecule).GetNonzeroElements()
            substructures = chiral.GetSparseCountFingerprint(molecule).GetNonzeroElements()
            for key in substructures.keys() - shared.keys():
                row[key % _STEREO_COLUMNS] += substructures[key]
            hands = list(map(_stereo_label, molecule.GetAtoms()))
            row[_STEREO_COLUMNS:] = [hands.count(hand) for hand in _HANDS]
    return sparse.csr_array(counts)


def _compounds(smiles: Sequence[str]) -> list[str]:
    """Take the skeleton of each molecule's largest organic part that is no usual counter-ion."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.MolStandardize.rdMolStandardize import MetalDisconnector

    metals = MetalDisconnector()
    counter_ions = {_skeleton(_parsed(text)) for text in _COUNTER_IONS}

    def precedence(part: Any) -> tuple[bool, bool, int, str]:
        organic = any(atom.GetAtomicNum() == 6 for atom in part.GetAtoms())
        skeleton = _skeleton(part)
        return organic, skeleton not in counter_ions, part.GetNumHeavyAtoms(), skeleton

    keys = list(smiles)
    with rdBase.BlockLogs():
        for position, text in enumerate(smiles):
            molecule = _parsed(re.sub(r"(?<=\[)\d+|:\d+(?=\])", "", text))  # no isotopes or maps
            if molecule is None or molecule.GetNumAtoms() > _LARGE:
                continue
            with suppress(ValueError, RuntimeError):
                if re.search(r"\.|Li|Na|K|Mg|Ca", text):
                    parts = Chem.GetMolFrags(metals.Disconnect(molecule), asMols=True)
                    molecule = max(parts, key=precedence)
                keys[position] = _skeleton(molecule)
    return keys


def _skeleton(molecule: Any) -> str:
    """Write the heavy atoms with single bonds, and the number of hydrogens less the charge.

    Tautomers differ only in where the hydrogens and double bonds are, and this is far quicker than
    enumerating them. It also joins a few isomers, such as the butenes, which does no harm.
    """
    from rdkit import Chem
    from rdkit.Chem.rdMolHash import HashFunction, MolHash

    molecule = _heavy(molecule)
    Chem.RemoveStereochemistry(molecule)
    hydrogens = sum(atom.GetTotalNumHs() for atom in molecule.GetAtoms())
    bare = MolHash(molecule, HashFunction.ElementGraph)
    return f"{bare} {hydrogens - Chem.GetFormalCharge(molecule)}"


def _molecules(smiles: Sequence[str], with_scaffolds: bool) -> Molecules:
    from rdkit import Chem, rdBase

    problems, counts, scaffolds, isotopes = [], [], [], []
    atoms: list[tuple[Any, ...]] = []
    bonds: list[tuple[Any, ...]] = []
    rings: list[tuple[int, int]] = []  # an atom, and the size of a ring that it is in
    with rdBase.BlockLogs():
        for text in smiles:
            whole, scaffold = _parsed(re.sub(r":\d+\]", "]", text)), ""  # without atom maps
            try:
                molecule = whole and _heavy(whole)
                if molecule and with_scaffolds:
                    scaffold = _scaffold(molecule, False) or Chem.MolToSmiles(molecule, False)
            except (ValueError, RuntimeError):
                molecule = None
            if not molecule or not molecule.GetNumAtoms():
                problem = f"is over {LONGEST:,} characters" if len(text) > LONGEST else UNREADABLE
                problems.append("has no heavy atom" if molecule else problem)
                continue
            problems.append("")
            scaffolds.append(scaffold)
            isotopes += _heavy_hydrogens(whole)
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
    features += [
        ring_sizes[:, _RING_SIZES],
        *(handed == hand for hand in _HANDS),
        np.array(isotopes),
    ]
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
        np.array([names.get(bond, "other") for bond in kind], object),
        np.column_stack([conjugated, in_ring, side == "E", side == "Z"]).astype(bool),
    )


def _label_stereo(molecule: Any) -> None:
    """Assign R, S, E and Z by the CIP rules, which do not depend on how the SMILES is written."""
    from rdkit.Chem.rdCIPLabeler import AssignCIPLabels

    with suppress(RuntimeError, ValueError):  # some cages and polymers would take for ever
        steps = 1_000_000 if molecule.GetNumAtoms() <= _LARGE else 50_000
        AssignCIPLabels(molecule, maxRecursiveIterations=steps)


def _stereo_label(atom_or_bond: Any) -> str:
    return atom_or_bond.GetProp("_CIPCode") if atom_or_bond.HasProp("_CIPCode") else ""


def _describe(molecule: Any, stereo: bool, atoms: list[Any], bonds: list[Any]) -> None:
    """Append a row for each of the molecule's atoms and bonds."""
    if stereo:
        _label_stereo(molecule)
    atoms += [
        (
            atom.GetSymbol(),
            atom.GetFormalCharge(),
            atom.GetTotalNumHs(),
            atom.GetIsAromatic(),
            atom.GetMass() / 100,
            atom.GetHybridization(),
            stereo and _stereo_label(atom),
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
            stereo and _stereo_label(bond),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
