import os
import signal

import networkx as nx
import numpy as np
import psutil
import pytest

import u2gnn_lab as lab
from tests.app.jobs.waiting import until
from u2gnn_lab.app.jobs import maps, workers
from u2gnn_lab.app.jobs.workers import MAPS, Queue
from u2gnn_lab.explain import projection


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


def test_a_map_is_made_by_the_worker_and_its_request_goes():
    run = trained(lab.example_path("teams"), preset="plus")
    recipe = projection.Recipe("tsne").settled(run)
    assert np.array_equal(asked(run, recipe).xy, projection.compute(run, recipe).xy)
    until(lambda: not Queue(MAPS).current())
    assert not list(run.path.parents[1].glob("projections/*/map.json"))


@pytest.mark.slow
def test_umap_is_compiled_once_at_the_lowest_priority(monkeypatch):
    started, spawn = [], workers.spawn
    monkeypatch.setattr(workers, "spawn", lambda name: started.append(spawn(name)) or started[-1])
    for _ in range(2):
        maps.compile_umap(marker := maps.compiled_marker())
    assert [psutil.Process(one.pid).nice() for one in started] == [19]
    started[0].kill()  # at that priority, the other tests would starve it
    assert spawn(maps.__name__).wait(1500) == 0 and marker.exists()
    maps.compile_umap.cache_clear()
    maps.compile_umap(marker)
    assert len(started) == 1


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
    tiny = trained(paths, preset="paper", mode="unsupervised")
    small = projection.Recipe("umap", source="encoder").settled(tiny)
    assert len(np.unique(asked(tiny, small).xy, axis=0)) == 5
    (run.path / f"projections/{recipe.name}.json").unlink()
    assert np.array_equal(asked(run, recipe).xy, made.xy)
    assert "folds 0 to 2" in asked(run, projection.Recipe("tsne", fold=7).settled(run)).error
