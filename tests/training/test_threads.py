"""Folds that train side by side, in threads or processes, learn what they learn in turn."""

import itertools
import multiprocessing
import os
import sys
import threading

import pytest
import torch

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab import Config
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.runs.execute import new_session as start_session
from u2gnn_lab.training import trainer
from u2gnn_lab.training.plan import prepare

DATA = random_graphs(24)


def new_session(**settings):
    plan = prepare(DATA, Config(preset="paper", folds=4, hidden=16, device="cpu", **settings))
    return start_session(plan.with_folds(make_splits(DATA, plan.config)), "fast", "cpu")


def test_groups_trained_at_once_learn_what_one_group_does(monkeypatch, float64):
    whole, steps = new_session(), []
    whole.advance()
    monkeypatch.setattr(trainer, "_WORTH_SHARING", 0)
    halves = new_session()
    with trainer.threads(2):
        halves.advance(lambda: steps.append(1))
        assert torch.get_num_threads() == 2
    assert [len(one.trainers) for one in (whole, halves)] == [1, 2]
    assert len(steps) == halves.steps_per_epoch
    torch.testing.assert_close(halves.state(), whole.state(), equal_nan=True)


def test_a_checkpoint_continues_in_groups_of_another_size(float64):
    first, second = new_session(), new_session(group_size=2)
    first.advance()
    second.remember([first.rows(1)])
    second.restore(first.state())
    first.advance()
    second.advance()
    assert second.epoch == 2
    torch.testing.assert_close(second.rows(2), first.rows(2))


def test_an_interruption_ends_both_jobs():
    def endless(step):
        for _ in itertools.count():
            step()

    def interrupt():
        raise KeyboardInterrupt

    with trainer.threads(2), pytest.raises(KeyboardInterrupt):
        trainer.two_at_a_time([endless, endless], interrupt)


def test_a_jobs_error_reaches_the_caller():
    with trainer.threads(2), pytest.raises(ZeroDivisionError):
        trainer.two_at_a_time([lambda step: 1, lambda step: 1 / 0], lambda: None)


DEFAULT = {"epochs": 3, "folds": 3, "hidden": 8, "device": "cpu"}


def default_session(loss=None, **settings):
    plan = prepare(DATA, Config(**DEFAULT | settings), loss=loss)
    return start_session(plan.with_folds(make_splits(DATA, plan.config)), "autograd", "cpu")


@pytest.fixture
def forking(monkeypatch):
    """Even a tiny session forks, on three threads."""
    if sys.platform != "linux" or torch.accelerator.is_available():
        pytest.skip("folds train in processes only on Linux without a GPU")
    monkeypatch.setattr(trainer, "_WORTH_FORKING", 0)
    with trainer.threads(3):
        yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(("settings", "children"), [({}, 2), ({"group_size": 2}, 1)])
def test_processes_learn_exactly_what_one_does(forking, settings, children):
    shared, single = default_session(burn_in=0.0, **settings), default_session(burn_in=0.0)
    checkpoints, counts = [], []

    def on_epoch():
        checkpoints.append({name: x.clone() for name, x in shared.state().items()})
        counts.append(len(multiprocessing.active_children()))

    shared.finish(on_epoch)
    for checkpoint in checkpoints:
        single.advance()
        torch.testing.assert_close(checkpoint, single.state(), rtol=0, atol=0)
    single.finish()
    assert counts[0] == children
    assert [shared.rows(n) for n in (1, 2, 3)] == [single.rows(n) for n in (1, 2, 3)]
    torch.testing.assert_close(shared.outputs("test"), single.outputs("test"), rtol=0, atol=0)


def test_a_run_that_stopped_among_processes_resumes_to_the_unbroken_result(forking, tmp_path):
    with pytest.raises(ZeroDivisionError):
        lab.train(DATA, path=tmp_path, callback=lambda row: 1 / 0, progress=False, **DEFAULT)
    resumed = lab.load_run(tmp_path).resume(progress=False)
    assert resumed.history().equals(lab.train(DATA, progress=False, **DEFAULT).history())


@pytest.mark.parametrize(
    ("fault", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os._exit(9), lab.LabError)],
    ids=["raises", "is killed"],
)
def test_a_fault_in_another_process_reaches_the_caller(forking, fault, error):
    session = default_session()
    session.trainers[-1].run_epoch = fault
    with pytest.raises(error):
        session.finish()


def test_no_more_processes_train_than_the_user_allows_threads(forking):
    with trainer.threads(1):
        assert trainer.process_count(default_session().trainers) == 1


@pytest.mark.parametrize("group_size", [1, 16])
def test_a_users_code_stays_in_this_process_and_for_a_debugger_in_this_thread(forking, group_size):
    threads = []

    def loss(outputs, batch):
        threads.append(threading.get_ident())
        return outputs.square().mean()

    session = default_session(loss, group_size=group_size)
    session.finish()
    assert len(threads) == 3 * session.steps_per_epoch  # and so no step is a rehearsal
    assert (set(threads) == {threading.get_ident()}) == (group_size == 1)
