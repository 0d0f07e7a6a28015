import sys

import numpy as np
import pandas as pd
import pytest

from u2gnn_lab import LabError, LabWarning, load_dataset
from u2gnn_lab.data.load import example_path

Chem = pytest.importorskip("rdkit.Chem")
pytestmark = pytest.mark.filterwarnings("ignore:.*one scaffold")

TEXT = "Name;SMILES;Label\nNA;CCO;0\nnitro;c1ccccc1[N+](=O)[O-];1\ntoluene;Cc1ccccc1;0\n"


@pytest.fixture
def sdf():
    records = []
    for name, smiles, label in (line.split(";") for line in TEXT.splitlines()[1:]):
        block = Chem.MolToMolBlock(Chem.MolFromSmiles(smiles))
        records.append(f"{name}{block}> <label>\n{label}\n\n$$$$\n")
    return "".join(records)


def test_elements_scaffolds_and_coordinates(write):
    data = load_dataset(write({"m.csv": TEXT}))
    assert data.graph_ids == ("NA", "nitro", "toluene") and data.labels.tolist() == [0, 1, 0]
    assert data.label_names == ("C", "N", "O") and data.attributes is None
    assert data.groups.tolist() == [0, 1, 1]
    xy = data.drawing_positions(1)
    assert xy.shape == (9, 2) and np.linalg.norm(xy[0] - xy[1]) == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize(
    ("columns", "groups"),
    [({}, [0, 1, 0, 2, 2]), ({"group": "lab"}, [0, 0, 1, 1, 0]), ({"group": None}, None)],
)
def test_groups_are_scaffolds_or_the_users_or_none(write, columns, groups):
    text = "smiles,lab,y\nCCO,a,0\nCCC,a,1\nOCC,b,0\nC1CC1,b,1\nOC1CC1,a,0\n"
    found = load_dataset(write({"m.csv": text}), columns=columns).groups
    assert groups == (None if found is None else found.tolist())


def test_atom_attributes(write):
    data = load_dataset(write({"m.csv": TEXT}), attributes=["aromatic", "charge", "hydrogens"])
    assert data.attributes[[0, 3, 9, 11]].tolist() == [[0, 0, 3], [1, 0, 1], [0, 1, 0], [0, -1, 0]]


def test_an_sdf_gives_the_same_dataset(write, sdf, content):
    expected = content(load_dataset(write({"m.csv": TEXT}, "table")))
    assert content(load_dataset(write({"m.sdf": sdf.replace("\n", "\r\n")}))) == expected
    with pytest.raises(LabError, match=r"m.sdf is cut short: molecule 3"):
        load_dataset(write({"m.sdf": sdf[:-200]}))
    with pytest.raises(LabError, match=r"m.sdf, molecule 2: 'nitro' is not a molecule"):
        load_dataset(write({"m.sdf": sdf.replace(" N  ", " ?? ")}))


def test_without_names_a_molecule_goes_by_its_smiles(write):
    data = load_dataset(write({"m.csv": "smiles\nCCO\nC\nC\n"}))
    assert data.graph_ids == ("CCO", "C (row 3)", "C (row 4)") and data.y is None


def test_a_lone_column_of_repeating_values_is_the_class(write):
    data = load_dataset(write({"m.csv": "smiles,toxic\nC,y\nN,n\nO,y\nCC,n\n"}))
    assert data.classes == ("n", "y")


@pytest.mark.parametrize("row", ["x;C1CC;1", "x;CC O;1", "x;;1", "x;[H][H];1", "x;CCé;1"])
def test_a_bad_row_is_refused_or_listed(write, tmp_path, row):
    path = write({"m.csv": f"{TEXT}{row}\n"})
    with pytest.raises(LabError, match=r"m.csv, row 5: .*--skip-invalid"):
        load_dataset(path)
    with pytest.warns(LabWarning, match="skipped.csv"):
        data = load_dataset(path, skip_invalid=tmp_path / "skipped.csv")
    assert data.labels.tolist() == [0, 1, 0] and "Skipped 1 invalid molecule: row 5." in data.notes
    assert pd.read_csv(tmp_path / "skipped.csv")["place"].tolist() == ["row 5"]


def test_without_rdkit_the_message_says_what_to_install(monkeypatch):
    example = example_path("molecules")
    assert load_dataset(example).describe()["class_counts"] == {"alcohol": 12, "ether": 12}
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(LabError, match="pip install rdkit"):
        load_dataset(example)
