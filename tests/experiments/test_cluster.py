import os
import signal
import socket

import pytest

import u2gnn_lab as lab
from u2gnn_lab.experiments.sweep import sweep

distributed = pytest.importorskip("distributed")

GRID = {"steps": [1, 2, 3], "learning_rate": [1e-3, 3e-3, 1e-2, 3e-2]}


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_local_processes(molecules, quick, tmp_path):
    quick |= {"grid": GRID, "hidden": 32, "epochs": 10}
    local = sweep(molecules, **quick | {"workers": 2})
    elsewhere, killed = tmp_path / "the workers' home", []
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path / "dask"),
        memory_limit=0,
        env={"U2GNN_LAB_HOME": str(elsewhere)},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        pids = client.run(os.getpid)

        def kill_the_busiest(share):
            if share >= 1 / 3 and not killed:
                worker, tasks = max(client.processing().items(), key=lambda item: len(item[1]))
                os.kill(pids[worker], signal.SIGKILL)
                killed.append(tasks)

        quick |= {"workers": None, "cache": tmp_path / "remote", "progress": kill_the_busiest}
        remote = sweep(molecules, scheduler=cluster.scheduler_address, **quick)

    assert killed[0], "the worker had no trial left to lose"
    assert all(record.readings for record in local.records)
    assert [r.readings for r in remote.records] == [r.readings for r in local.records]
    assert len(list(quick["cache"].iterdir())) == 12
    assert not elsewhere.exists()
    # Every trial is now cached here, so the closed cluster is not needed.
    assert sweep(molecules, scheduler=cluster.scheduler_address, **quick) == remote


def test_a_scheduler_that_does_not_answer_is_a_short_error(molecules, quick):
    import dask

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        closed.bind(("127.0.0.1", 0))
        quick |= {"workers": None, "scheduler": f"tcp://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(lab.LabError, match="Cannot reach a Dask scheduler"):
            sweep(molecules, **quick)
