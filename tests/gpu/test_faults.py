"""What goes wrong around a GPU, planted on the simulated one."""

import gc
import tempfile
import threading
import tracemalloc
import warnings
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch

import u2gnn_lab as lab
from tests.gpu.simulated import Card, Graph
from tests.notices import warns
from tests.samples import random_graphs
from tests.training.cases import fast, learners, make_setup, plain, trajectory
from u2gnn_lab import engine
from u2gnn_lab._util import devices
from u2gnn_lab.engine import layers
from u2gnn_lab.engine.optimizers import StackAdam
from u2gnn_lab.engine.replay import Pool, Replay
from u2gnn_lab.engine.trainer import FastTrainer
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.experiments.methods import perform
from u2gnn_lab.experiments.trials import Trial
from u2gnn_lab.model.u2gnn import sum_pool
from u2gnn_lab.training.plan import free_memory, prepare

SMALL = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 8, "progress": False}


def learns_as_on_the_cpu():
    plan = make_setup({"schedule": "cosine", "epochs": 3})
    found = trajectory([fast(plan, device="cuda:0")])
    torch.testing.assert_close(found, trajectory(plain(plan)), rtol=1e-6, atol=1e-7)


def plant(monkeypatch, change):
    step = StackAdam.step
    monkeypatch.setattr(StackAdam, "step", lambda self, on, rate: step(self, on, change(rate)))


def test_without_a_fault_steps_are_replayed(simulated, float64):
    with warnings.catch_warnings(action="error"):
        learns_as_on_the_cpu()
    trainer = fast(make_setup({}), device="cuda:0")
    trajectory([trainer])
    assert sum(graph.replays for graph in simulated.graphs) > len(simulated.graphs) > 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda rate: rate.new_full((), rate.item()), "capturing: aten._local_scalar_dense"),
        (lambda rate: rate * torch.ones((), dtype=rate.dtype).to(rate.device), "from the host"),
        (lambda rate: rate * torch.ones(1), "same device"),
    ],
    ids=["a sync", "a host copy", "a stray CPU tensor"],
)
def test_a_planted_fault_is_caught(simulated, float64, monkeypatch, fault, message):
    plant(monkeypatch, fault)
    with warnings.catch_warnings(action="error"), pytest.raises(Exception, match=message):
        learns_as_on_the_cpu()


def test_a_baked_in_scalar_is_caught(simulated, float64, monkeypatch):
    plant(monkeypatch, lambda rate: rate.new_full((), float(rate.held)))  # a Python number
    with pytest.raises(AssertionError, match="not close"):
        learns_as_on_the_cpu()


def test_training_goes_on_when_a_step_cannot_be_captured(simulated, float64, monkeypatch):
    plant(monkeypatch, lambda rate: rate.new_full((), rate.item()))
    with pytest.warns(lab.LabWarning, match="cannot be replayed") as said:
        learns_as_on_the_cpu()
    assert len(said) == 1


def test_a_replay_that_does_something_else_is_noticed_at_its_first_step(
    simulated, float64, monkeypatch
):
    monkeypatch.setattr(Graph, "replay", lambda self: None)
    with pytest.warns(lab.LabWarning, match="a replayed step differed") as said:
        learns_as_on_the_cpu()
    assert len(said) == 1


def test_nothing_is_captured_on_an_older_torch(simulated, float64, monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.9.1"))
    learns_as_on_the_cpu()
    assert not simulated.pools


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes.",
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    ],
)
def test_a_full_card_is_busy_and_not_broken(simulated, monkeypatch, message):
    def full(*_):
        raise RuntimeError(message)

    monkeypatch.setattr(Card, "_run", full)
    assert devices.usable_devices() == ["cuda:0", "cpu"]
    assert free_memory("cuda:0") == 9e9


def test_a_model_that_uses_dgl_stays_on_the_cpu(simulated):
    pytest.importorskip("dgl", reason="DGL stops at Python 3.12")

    class Degrees(torch.nn.Linear):
        def forward(self, batch):
            rows = super().forward(batch.x * batch.to_dgl().in_degrees()[:, None])
            return sum_pool(rows, batch.batch, batch.num_graphs)

    with pytest.warns(lab.LabWarning, match="DGL has no CUDA"):
        assert prepare(random_graphs(), lab.Config(), Degrees).config.device == "cpu"


def test_groups_of_folds_share_one_pool(simulated):
    plan = make_setup({"group_size": 1})
    trajectory(engine.trainers(learners(plan), "cuda:0"), epochs=1)
    assert len(simulated.pools) >= 3 and len(set(simulated.pools)) == 1


def test_a_trainer_and_its_graphs_are_freed_without_the_garbage_collector(simulated):
    gc.collect()
    gc.disable()
    try:
        trainer = fast(make_setup({}), device="cuda:0")
        trainer.run_epoch()
        assert simulated.graphs
        alive = weakref.ref(trainer)
        del trainer
        assert alive() is None and not simulated.graphs
    finally:
        gc.enable()


def test_many_trials_leave_memory_flat():
    data = random_graphs(8)
    config = lab.Config(preset="paper", epochs=1, folds=2, hidden=4, device="cpu").resolve(data)
    splits, held = make_splits(data, config), []
    gc.collect()  # the tracebacks of other tests hold trainers
    others = [x for x in gc.get_objects() if type(x) is FastTrainer]
    for trial in range(30):
        if trial == 20:
            tracemalloc.start()
        assert not perform(data, splits, Trial("u2gnn", config.replace(seed=trial))).error
        if trial in (9, 29):
            assert sum(type(x) is FastTrainer for x in gc.get_objects()) == len(others)
            gc.collect()
            held.append(sum(type(x) is torch.Tensor for x in gc.get_objects()))
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held[0] == held[1] and grown < 1e6


def test_two_threads_never_capture_at_once(simulated, monkeypatch):
    inside, most, both = [], [], threading.Barrier(2, timeout=60)

    @contextmanager
    def capture(*_):
        inside.append(1)
        threading.Event().wait(0.2)
        most.append(len(inside))
        yield
        inside.pop()

    monkeypatch.setattr(torch.cuda, "graph", capture)
    batch = next(fast(make_setup({})).objective.batches(1))

    def step(_):
        both.wait()
        Replay(Pool(torch.device("cuda:0")), [])(lambda batch: None, batch)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(step, range(2)))
    assert most == [1, 1]


def test_each_gpu_has_one_job_at_a_time(simulated, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda n: type("", (), {"uuid": n}))
    assert devices.usable_devices() == ["cuda:0", "cuda:1", "cpu"]
    both, holders = threading.Barrier(2, timeout=60), []

    def job(_):
        with devices.claim_device("auto") as device:
            holders.append(device)
            both.wait()  # passes only while the two cards work side by side
            threading.Event().wait(0.1)
            sharing = holders.count(device)
            holders.remove(device)
        return device, sharing

    with ThreadPoolExecutor(6) as pool:
        assert Counter(pool.map(job, range(6))) == {("cuda:0", 1): 3, ("cuda:1", 1): 3}


@pytest.mark.parametrize(
    "cause",
    [
        "The NVIDIA driver on your system is too old",
        "CUDA error: no kernel image is available for execution on the device",
    ],
)
def test_a_gpu_that_does_not_work_is_never_offered(simulated, monkeypatch, cause):
    def broken(*_):
        raise RuntimeError(f"{cause}\nand advice for experts")

    monkeypatch.setattr(Card, "_run", broken)
    assert devices.usable_devices() == ["cpu"]
    with pytest.warns(lab.LabWarning) as said:
        run = lab.train(random_graphs(), **SMALL)
    assert run.config.device == "cpu"
    assert any(f"the GPU does not work: {cause}." in str(one.message) for one in said)
    with pytest.raises(lab.LabError, match=f"{cause}. Use auto or cpu"):
        lab.train(random_graphs(), device="cuda:0", **SMALL)


@warns("disagree in their targets", "will look better on them")
def test_training_and_prediction_do_without_a_private_operation(monkeypatch):
    def missing(*_, **__):
        raise AttributeError("'aten' object has no attribute 'native_layer_norm_backward'")

    monkeypatch.setattr(layers, "_norm_gradient", missing)
    monkeypatch.setattr(torch, "native_layer_norm", missing)
    data = random_graphs()
    with pytest.warns(lab.LabWarning, match="engine cannot run here.*native_layer_norm"):
        run = lab.train(data, device="cpu", **SMALL)
    assert run.trainer == "autograd" and len(run.predict(data)) == len(data)
