import itertools

import pytest
import torch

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
