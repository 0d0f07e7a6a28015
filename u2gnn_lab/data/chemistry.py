"""What RDKit says about a molecule."""

import numpy as np


def drawing(smiles: str) -> np.ndarray | None:
    """(heavy atoms, 2) coordinates."""
    from rdkit import Chem
    from rdkit.Chem.rdDepictor import Compute2DCoords

    molecule = Chem.RemoveAllHs(Chem.MolFromSmiles(smiles))
    return molecule.GetConformer(Compute2DCoords(molecule)).GetPositions()[:, :2]
