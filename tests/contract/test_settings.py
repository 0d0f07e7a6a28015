"""Every setting changes the result, or is refused, or is reported as having no effect."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import u2gnn_lab as lab
from tests.contract.kinds import KINDS
from u2gnn_lab.config import OPTIONS
from u2gnn_lab.runs.execute import session_for
from u2gnn_lab.runs.train import make_plan
from u2gnn_lab.training.session import outcome

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.errors.LabWarning")

# These say how to compute, and other tests hold that they leave the result as it is.
HOW_TO_COMPUTE = {name for name, option in OPTIONS.items() if option.group == "Compute"} - {"seed"}
TRIED_ON = "graphs", "molecules", "nodes", "links", "unsupervised", "engine", "own model"
OTHER_VALUES = {
    "width": 6,
    "label_share": 0.5,
    "validation": 0.5,
    "neighbors": 2,
    "clip": 1e-3,
    "max_labels": 1,
}


def plan_of(kind, **changes):
    config = lab.Config(**kind.config | changes)
    data = replace(kind.data, groups=None)  # six scaffolds are too few to hold out in any share
    return make_plan(config.read(data), config, model=kind.settings.get("model"))


def other_value(name, value):
    option = OPTIONS[name]
    if name in OTHER_VALUES:
        return OTHER_VALUES[name]
    if name == "burn_in":
        return 0.0 if value else 1.0
    if option.type is bool:
        return not value
    if option.choices:
        return [choice for choice in option.choices if choice != value][-1]
    if option.type is int:
        return value + 2 if name != "batch_size" else 3
    return value / 2 if value else 0.3


def before_training(plan):
    """What a plan decides without training. A difference here is a difference in the result."""
    folds = plan.splits.folds if plan.supervised else [None]
    learner = plan.learner(folds[0])
    weights = {name: x.tolist() for name, x in learner.model.stored().items()}
    better = 50 if plan.config.metric == "rmse" else 70
    for score, loss in [(better, 0.9), (60, 0.5)] if folds[0] else []:
        learner.remember({"validation_score": score, "validation_loss": loss})
    members = plan.members(len(folds)) * plan.config.repeats
    return plan.splits.to_json(), weights, learner.best_epoch, members, plan.config.metric


def after_training(plan):
    with session_for(plan) as session:
        session.finish()
        result = outcome(session)
    return [row for learner in session.learners for row in learner.history], [
        np.round(predictions, 7).tolist() for predictions in result.test
    ]


@functools.cache
def usual(kind, reading):
    return reading(plan_of(kind))


@pytest.mark.parametrize("name", sorted(OPTIONS.keys() - HOW_TO_COMPUTE))
@pytest.mark.parametrize("kind", TRIED_ON)
def test_a_setting_has_an_effect_or_is_said_not_to(kind, name):
    kind = KINDS[kind]
    value = other_value(name, getattr(usual(kind, lambda plan: plan).config, name))
    try:
        plan = plan_of(kind, **{name: value})
    except lab.LabError:
        return
    idle = any(notice.code == "idle-settings" and name in notice for notice in plan.notices)
    if idle:
        assert after_training(plan) == usual(kind, after_training)
    elif before_training(plan) == usual(kind, before_training):
        assert after_training(plan) != usual(kind, after_training)
