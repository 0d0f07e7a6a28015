import os
import signal

import networkx as nx
import numpy as np
import psutil
import pytest

import u2gnn_lab as lab
from tests.jobs.waiting import until
from u2gnn_lab.explain import projection
from u2gnn_lab.jobs import maps
from u2gnn_lab.jobs.process import Child
from u2gnn_lab.jobs.queue import MAPS, Queue
from u2gnn_lab.jobs.workers import log_path

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")


def trained(data, **settings):
    return lab.train(data, epochs=1, folds=3, hidden=4, progress=False, **settings)


def asked(run, recipe):
    """Ask as a page does, until there is a map or the request has ended without one."""

    def outcome():
        if made := projection.saved(run, recipe):
            return made
        status = maps.request(run, recipe)
        return status and not status.active and status

    return until(outcome, 900)


@pytest.mark.slow
def test_umap_is_compiled_once_at_the_lowest_priority():
    child = maps.compile_umap(marker := maps.compiled_marker())
    assert psutil.Process(child.process.pid).nice() == 19
    assert maps.compile_umap(marker) is child
    child.release()
    assert child.process.wait(600) == 1 and not marker.exists()  # it ends with its dashboard
    # At that priority, the other tests would starve it.
    child = Child(maps.__name__, marker, log=log_path())
    assert child.process.wait(1500) == 0 and marker.exists()
    maps.compile_umap.cache_clear()
    assert maps.compile_umap(marker) is None


@pytest.mark.slow
def test_the_worker_makes_umap_maps_and_outlives_being_killed():
    run = trained(lab.example_path("teams"), preset="plus")
    recipe = projection.Recipe("umap", neighbors=100).settled(run)
    until(lambda: maps.request(run, recipe).stage)
    os.kill(Queue(MAPS).current()[0], signal.SIGKILL)
    assert asked(run, recipe).state == "interrupted"

    maps.retry(run, recipe)
    made = asked(run, recipe)
    assert made.notes[0].startswith("Neighbours lowered from 100 to 29")
    assert made.trustworthiness > 0.7

    paths = lab.GraphDataset.from_networkx([nx.path_graph(size) for size in [2, 3, 4, 5, 6] * 2])
    tiny = trained(paths, mode="unsupervised")
    small = projection.Recipe("umap", source="encoder").settled(tiny)
    assert len(np.unique(asked(tiny, small).xy, axis=0)) == 5
    (run.path / f"projections/{recipe.name}.json").unlink()
    assert np.array_equal(asked(run, recipe).xy, made.xy)
    assert "folds 0 to 2" in asked(run, projection.Recipe("tsne", fold=7).settled(run)).error
