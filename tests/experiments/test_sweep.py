import io
import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

import u2gnn_lab as lab
from tests.own_models import Net
from u2gnn_lab.experiments import methods
from u2gnn_lab.experiments.compare import plan_comparison
from u2gnn_lab.experiments.roster import expand, read_grid, read_values
from u2gnn_lab.experiments.sweep import Sweep, plan_sweep, sweep
from u2gnn_lab.experiments.trials import Reading, Record
from u2gnn_lab.runs.migrate import experiment_result

GRID = {"steps": [1, 2], "learning_rate": [1e-3, 3e-2]}


@pytest.fixture
def trained(monkeypatch):
    """The settings of each trial that is really performed."""
    configs, real = [], methods.METHODS["u2gnn"]

    def counted(data, splits, trial):
        configs.append(trial.config)
        return real(data, splits, trial)

    monkeypatch.setitem(methods.METHODS, "u2gnn", counted)
    return configs


@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_a_folds_test_labels_change_nothing_that_it_chooses(molecules, scrambled, quick, mode):
    splits, changed = scrambled
    quick |= {"mode": mode, "hidden": 16, "batch_size": 8 if mode == "supervised" else 256}
    before, after = (sweep(d, grid=GRID, splits=splits, **quick) for d in (molecules, changed))
    assert after.chosen[0] == before.chosen[0]
    for one, other in zip(before.records, after.records, strict=True):
        assert other.readings[0] == one.readings[0]._replace(
            test=pytest.approx(100 - one.readings[0].test)
        )
        assert other.readings[1].loss != one.readings[1].loss  # those graphs train fold 1


def test_each_fold_follows_its_validation_graphs_away_from_the_best_test_score():
    def record(*folds):
        return Record([Reading(validation, loss, test, {}) for validation, loss, test in folds])

    records = [
        record((90, 0.5, 10), (70, 0.2, 20)),
        record((80, 0.1, 99), (70, 0.3, 99)),
        record((60, 0.1, 50), (75, 0.9, 30)),
    ]
    base, grid = lab.Config(preset="paper").resolve().to_dict(), {"steps": [1, 2, 3]}
    candidates = [{"steps": steps} for steps in grid["steps"]]
    found = Sweep("toy", "2 folds", {"seed": 3}, base, grid, False, candidates, records)
    assert found.score.folds == [10, 30]
    assert found.table()["chosen_by"].tolist() == [1, 0, 1]
    assert found.best_config == lab.Config(seed=3, steps=1)
    assert found.curve("steps")["test"].tolist() == [15, 99, 40]
    assert "Report 20.0 ± 10.0%" in found.summary()
    last = pd.read_csv(io.StringIO(found.to_csv())).iloc[-1]
    assert last[["candidate", "test", "std"]].tolist() == ["score to report", 20, 10]
    assert r"Score to report &  & \textbf{20.0 $\pm$ 10.0}" in found.to_latex()

    by_loss = replace(found, base=base | {"selection": "loss"})
    assert by_loss.table()["chosen_by"].tolist() == [1, 1, 0]
    assert by_loss.best_config.steps == 2 and "validation loss: steps=2" in by_loss.summary()
    assert by_loss.readable()["Validation loss"].tolist() == ["0.350", "0.200", "0.500"]


def test_a_leaking_setting_is_never_chosen_or_recommended(quick):
    data = lab.load_dataset("NOISE").subset(range(0, 400, 4))
    quick |= {"mode": "unsupervised", "steps": 1, "hidden": 16, "epochs": 8, "batch_size": 256}
    with pytest.warns(lab.LabWarning, match="will be inflated"):
        found = sweep(data, grid={"negatives": ["log-uniform", "uniform"]}, **quick)
        only = sweep(data, grid={"negatives": ["log-uniform"]}, **quick)
    leaky, honest = found.table().itertuples()
    assert leaky.validation > honest.validation + 10 and leaky.leaks and not honest.leaks
    assert (found.best_config.negatives, found.score.mean) == ("uniform", honest.test)
    assert "will be inflated" in found.to_latex()
    with pytest.raises(lab.LabError, match="every candidate leaks"):
        _ = only.best_config
    assert only.to_json()["score"] is None and "score to report" not in only.to_csv()

    stored = found.to_json()  # as release 0.1.0 wrote it, with the notices kept apart
    del stored["format"], stored["leaking"]
    assert Sweep.from_json(experiment_result(stored, stored.pop("notices"))) == found


def test_it_resumes_without_repeating_finished_work(molecules, quick, trained, tmp_path):
    def interrupt(share):
        if share == 0.5:
            raise KeyboardInterrupt

    quick |= {"grid": GRID, "hidden": 16}
    with pytest.raises(KeyboardInterrupt):
        sweep(molecules, **quick | {"progress": interrupt})
    assert len(trained) == 2
    resumed = sweep(molecules, **quick)
    assert len(trained) == len(set(trained)) == 4
    assert Sweep.from_json(json.loads(json.dumps(resumed.to_json()))) == resumed

    next(quick["cache"].iterdir()).write_text("{")
    assert sweep(molecules, **quick).score == resumed.score
    assert len(trained) == 5
    sweep(molecules, **quick | {"seed": 1, "budget": 1})
    assert len(trained) == 6


def test_the_t_and_n_curves_hold_the_other_setting(molecules, quick, trained):
    found = sweep(molecules, **quick | {"epochs": 1, "hidden": 8})
    pairs = [(config.steps, config.neighbors) for config in trained]
    assert pairs == [(t, 4) for t in range(1, 7)] + [(2, 8), (2, 16)]
    test = found.table().set_index(["steps", "neighbors"])["validation"]
    assert found.curve("steps")["validation"].tolist() == test[:, 4].tolist()
    assert found.curve("neighbors")["validation"].tolist() == test[2].tolist()


def test_an_impossible_candidate_has_its_row_and_the_rest_finish(molecules, quick):
    found = sweep(molecules, grid={"heads": [1, 2], "width": [2, 9]}, hidden=8, **quick)
    assert (found.table()["error"] == "").tolist() == [False, True, False, False]
    assert "must divide" in found.records[3].error
    assert "3 of 4 candidates failed" in found.summary()
    assert found.best_config.width == 9


def test_a_constructors_own_arguments_are_searched_and_the_search_reruns(molecules, quick):
    built = set()

    def network(features, outputs, steps=1, activation=torch.nn.ReLU):
        built.add((steps, activation))
        return Net(features, outputs)

    grid = {"steps": [0, 99], "activation": [torch.nn.Tanh], "learning_rate": [0.01]}
    quick |= {"epochs": 1}
    result = sweep(molecules, model=network, grid=grid, **quick)
    assert built == {(0, torch.nn.Tanh), (99, torch.nn.Tanh)}
    assert result.best_arguments == {"activation": "Tanh", "steps": 0}
    assert (result.best_config.steps, result.best_config.learning_rate) == (None, 0.01)
    assert len(result.figure().data) == 6
    saved = Sweep.from_json(json.loads(json.dumps(result.to_json())))
    with pytest.raises(lab.LabError, match="model=network, grid="):
        saved.rerun(molecules)
    assert saved.rerun(molecules, model=network, grid=grid, progress=False).score == result.score

    bundled = sweep(molecules, model="gin", budget=1, **quick)
    assert list(bundled.grid) == ["hops", "learning_rate"]
    assert bundled.rerun(molecules, workers=0, progress=False).score == bundled.score


def test_a_setting_is_idle_only_if_it_is_so_at_every_value(molecules):
    grid = {"edges": [False, True]}
    assert len(plan_sweep(molecules, lab.Config(), grid=grid, model="gin").trials) == 2
    with pytest.raises(lab.LabError, match="With GFN and these settings, edges would have no"):
        plan_sweep(molecules, lab.Config(), grid=grid, model="gfn")
    assert plan_comparison(molecules, lab.Config(), models=[lab.Config(edges=False)])


def test_the_papers_grid():
    def count(config, budget=None):
        return expand(read_grid("paper", config), config.resolve(), False, budget)

    assert len(count(lab.Config())) == 6 * 3 * 4 * 4 * 3
    assert len(count(lab.Config(mode="unsupervised"))) == 6 * 3 * 4
    assert len(count(lab.Config(hidden=32))) == 6 * 3 * 4 * 3
    few, more = count(lab.Config(), 5), count(lab.Config(), 20)
    assert len(few) == 5
    assert all(candidate in more for candidate in few)


def test_values_are_read_from_text():
    assert read_values("learning_rate", "1e-3, 0.01") == [0.001, 0.01]
    assert read_values("coordinates", "True,false") == [True, False]
    with pytest.raises(lab.LabError, match="steps must be a whole number"):
        read_values("steps", "1,2.5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": "everything"}, "grid must be"),
        ({"grid": {}}, "nothing to search"),
        ({"grid": {"step": [1]}}, "Did you mean steps"),
        ({"grid": {"steps": []}}, "no value for steps"),
        ({"grid": {"steps": [0]}}, "from 1 to 32"),
        ({"grid": {"folds": [2, 3]}}, "same folds"),
        ({"grid": {"negatives": ["uniform"]}}, "no effect unless mode=unsupervised"),
        ({"grid": {"hidden": range(1, 999), "steps": range(1, 30)}}, "the limit is 10,000"),
        ({"grid": {"seed": range(2**32)}}, "the limit is 10,000"),
        ({"grid": {"non_edges": ["random", "two-hop"]}}, "same test items"),
        ({"grid": {"heads": [2, 3]}}, "No candidate can train.*must divide"),
        ({"grid": {"feild": [2]}, "model": "pscn"}, "constructor takes: field"),
        ({"budget": 0}, "budget must be"),
        ({"scheduler": "tcp://127.0.0.1:0"}, "workers or a scheduler, not both"),
    ],
)
def test_bad_arguments_are_refused(molecules, quick, arguments, message):
    with pytest.raises(lab.LabError, match=message):
        sweep(molecules, **quick | arguments)
