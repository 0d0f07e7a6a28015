"""Every public name, against every kind of run: it is right, or it is refused with its cause.

`kinds.py` has the columns of this table, and the `rows_*.py` files its rows.
"""

import inspect
import re

import pytest

import u2gnn_lab as lab
from docs import reference
from tests.contract import rows_data, rows_explain, rows_run  # noqa: F401 (they fill ROWS)
from tests.contract.kinds import KINDS
from tests.contract.table import ROWS

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.errors.LabWarning")


def cells():
    for row in ROWS:
        for name, kind in KINDS.items():
            if row.takes == "run" or (kind.new_data and (row.takes == "data" or name == "graphs")):
                yield pytest.param(row, kind, id=f"{row.check.__name__}: {name}")


@pytest.mark.parametrize(("row", "kind"), list(cells()))
def test_cell(row, kind, request):
    fixtures = list(inspect.signature(row.check).parameters)[1:]
    arguments = [kind, *map(request.getfixturevalue, fixtures)]
    assert kind.run  # so that a refusal to train is not taken for the row's own
    cause = row.refusal(kind)
    if cause is None:
        row.check(*arguments)
    else:
        with pytest.raises(lab.LabError, match=cause):
            row.check(*arguments)


def public_names():
    """Read them from the text of docs/interface.md, as the code gives it now."""
    owner = ""
    for line in "\n".join(reference.interface()).splitlines():
        if line.startswith("#"):
            owner = re.sub(r".*[ `.](\w+)`?$", r"\1", line).replace("u2gnn_lab", "lab")
        elif line.startswith(("Attributes: ", "As above: ")):
            yield from (f"{owner}.{name}" for name in re.findall(r"`(\w+)`", line))
        elif line.startswith("- `"):
            yield f"{owner}.{re.match(r'- `([A-Za-z0-9_]+)', line)[1]}"


def test_every_public_name_has_a_row():
    assert {name for row in ROWS for name in row.names} == set(public_names())


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.check.__name__)
def test_a_row_uses_the_names_that_it_claims(row):
    source = inspect.getsource(row.check).partition("\ndef ")[2]
    if "survives_json(" in source:
        source += inspect.getsource(rows_data.survives_json)
    unused = [name for name in row.names if not re.search(rf"\.{name.split('.')[1]}\b", source)]
    assert not unused
