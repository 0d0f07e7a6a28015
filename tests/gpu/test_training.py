"""Run on a real GPU by `make gpu`. They need no network, DGL, GraKeL or Streamlit."""

import networkx as nx
import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.notices import may_warn, warns
from tests.samples import random_graphs
from tests.training.cases import FULL, PLAIN_ONLY, SETTINGS, fast, make_setup, plain, trajectory
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.model.batch import transfer
from u2gnn_lab.model.loading import NETWORKS
from u2gnn_lab.training.trainer import AutogradTrainer

TRAINERS = {"fast": lambda plan, device: [fast(plan, device=device)], "autograd": plain}
ON_AUTOGRAD = "paper", "block dropout", "table", "masked", "numbers", *PLAIN_ONLY
SMALL = {
    "preset": "paper",
    "epochs": 2,
    "folds": 2,
    "hidden": 8,
    "batch_size": 16,
    "progress": False,
}


@pytest.mark.parametrize(
    ("trainer", "name"),
    [("fast", name) for name in SETTINGS] + [("autograd", name) for name in ON_AUTOGRAD],
)
def test_it_learns_what_the_plain_model_learns_on_the_cpu(gpu, trainer, name, float64):
    plan = make_setup({"batch_size": 8} | (SETTINGS | PLAIN_ONLY)[name])
    found = trajectory(TRAINERS[trainer](plan, gpu), epochs=2)
    torch.testing.assert_close(found, trajectory(plain(plan), epochs=2), rtol=1e-6, atol=1e-7)


@warns("disagree in their targets")
@may_warn("no rows for new graphs")
@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_a_run_takes_the_gpu_stops_resumes_and_is_read_on_the_cpu(gpu, mode, trainer, tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    data, settings = random_graphs(16), SMALL | {"mode": mode, "trainer": trainer}
    with pytest.raises(KeyboardInterrupt):
        lab.train(data, path=tmp_path / "run", callback=stop, **settings)
    run, on_cpu = lab.load_run(tmp_path / "run"), lab.train(data, device="cpu", **settings)
    run.resume(progress=False)
    assert (run.config.device, run.trainer) == ("cuda", trainer)
    np.testing.assert_allclose(run.history(), on_cpu.history(), rtol=1e-3)
    np.testing.assert_allclose(run.embed(data), on_cpu.embed(data), atol=2e-2)


def test_a_sweep_holds_the_gpu_for_each_trial(gpu, tmp_path):
    settings = SMALL | {"device": gpu, "workers": 0, "cache": tmp_path}
    found = lab.sweep(random_graphs(16), grid={"steps": [1, 2]}, **settings)
    assert [(record.error, record.device) for record in found.records] == [("", gpu)] * 2


def two_epochs(plan, device):
    """Return one fold's training losses."""
    fold = make_splits(plan.data, plan.config).folds[0] if plan.supervised else None
    trainer = AutogradTrainer(plan.learner(fold), device)
    trainer.run_epoch()
    trainer.run_epoch()
    return [row["train_loss"] for row in trainer.learner.history]


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "links"},
        {"mode": "unsupervised", "objective": "context"},
        {"mode": "unsupervised", "objective": "statistics"},
        {"data": "sparse", "self_training": True},
    ],
    ids=["links", "context", "statistics", "self-training"],
)
def test_the_other_tasks_learn_what_they_do_on_the_cpu(gpu, settings, float64):
    data = lab.load_dataset(nx.gnm_random_graph(30, 80, seed=0)) if "task" in settings else None
    plan = make_setup(FULL | {"epochs": 2, "folds": 2, "batch_size": 64} | settings, data)
    np.testing.assert_allclose(two_epochs(plan, gpu), two_epochs(plan, "cpu"), rtol=1e-6)


@pytest.mark.parametrize("model", [*NETWORKS, "views"])
def test_models_that_draw_on_the_card_repeat_with_their_seed(gpu, model):
    """A card has its own generator, so the CPU's run is another one."""
    settings = {"epochs": 2, "folds": 2, "batch_size": 16, "learning_rate": 0.01}
    if model == "views":
        plan = make_setup(FULL | settings | {"mode": "unsupervised", "objective": "views"})
    else:
        plan = make_setup(settings, model=model)
    losses = two_epochs(plan, gpu)
    assert losses[0] != losses[1]
    np.testing.assert_allclose(losses, two_epochs(plan, gpu), rtol=1e-3)


@may_warn("disagree in their targets")
def test_a_comparison_trains_its_networks_on_the_gpu(gpu, tmp_path, monkeypatch):
    devices, run_epoch = set(), AutogradTrainer.run_epoch

    def noting_the_device(trainer):
        devices.add(trainer.model.shift.device)
        run_epoch(trainer)

    monkeypatch.setattr(AutogradTrainer, "run_epoch", noting_the_device)
    settings = SMALL | {"preset": "full", "epochs": 1, "hops": 1}
    settings |= {"device": gpu, "workers": 0, "cache": tmp_path}
    data = random_graphs(16)
    comparison = lab.compare(data, models="gin,u2gnn", budget=1, **settings)
    monkeypatch.setattr(AutogradTrainer, "run_epoch", run_epoch)
    on_cpu = lab.compare(
        data, models="u2gnn", budget=1, **settings | {"device": "cpu", "cache": tmp_path / "cpu"}
    )
    assert devices == {torch.zeros(0, device=gpu).device}
    assert np.isfinite(comparison.scores["gin"].folds).all()
    np.testing.assert_allclose(comparison.scores["u2gnn"].folds, on_cpu.scores["u2gnn"].folds)


@pytest.mark.parametrize(("name", "size"), [("full", 8), ("nodes, sparse", 32)])
def test_a_step_makes_one_copy_and_an_epoch_waits_once(simulated, name, size):
    trainer = plain(make_setup(PLAIN_ONLY[name] | {"burn_in": 1.0, "batch_size": size}), "cuda:0")[
        0
    ]
    trainer.run_epoch()
    simulated.counts.clear()
    trainer.run_epoch()
    held_out_batches = 1
    assert simulated.counts["copies"] == trainer.steps_per_epoch + held_out_batches > 2
    assert simulated.counts["waits"] == 1
    transfer(list(trainer.state().values()), "cpu")  # as a checkpoint does
    assert simulated.counts["waits"] == 2


def test_sparse_features_stay_sparse(gpu):
    learner = make_setup(PLAIN_ONLY["nodes, sparse"]).learner()
    batch = next(learner.batches(learner.model, 1))
    moved = batch.to(gpu)
    assert moved.x.is_sparse
    assert torch.equal(moved.x.to_dense().cpu(), batch.x.to_dense())
