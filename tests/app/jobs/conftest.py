import pytest

from u2gnn_lab.app.jobs import control, models, workers
from u2gnn_lab.app.jobs.experiment import list_work


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """One for each file, so that its tests share a warm worker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(home := tmp_path_factory.mktemp("jobs")))
        yield home
    while workers._workers:
        worker = workers._workers.popitem()[1][0]
        worker.kill()
        worker.wait()


@pytest.fixture(autouse=True)
def nothing_left(home):
    yield
    models.offer([])
    for one in list_work():
        control.delete(one.path)
