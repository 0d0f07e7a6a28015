import pandas as pd
import pytest

from u2gnn_lab import LabWarning
from u2gnn_lab.data.spreadsheet import to_csv


def test_signs_and_signed_numbers_are_written_as_they_are():
    cells = ["+", "-", "++", "+/-", "+1", "-1.5e-3", "-.5", "+5%"]
    assert to_csv(pd.DataFrame({"grade": cells})).split() == ["grade", *cells]


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-1+1", "@SUM(A1)", "-cmd|x", "+1e3+A1"])
def test_a_formula_gets_an_apostrophe_and_a_warning(cell):
    with pytest.warns(LabWarning, match="has an apostrophe in front"):
        assert to_csv(pd.DataFrame({"id": [cell]})).split() == ["id", f"'{cell}"]
