import pytest

from u2gnn_lab.jobs import control, models
from u2gnn_lab.jobs.listing import list_work


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """One for each file, so that its tests share a warm worker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(home := tmp_path_factory.mktemp("jobs")))
        yield home


@pytest.fixture(autouse=True)
def nothing_left(home):
    yield
    models.offer([])
    for one in list_work():
        control.delete(one.path)
