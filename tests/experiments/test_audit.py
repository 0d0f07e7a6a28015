import json

import numpy as np
import pytest

import u2gnn_lab as lab
from tests.notices import may_warn
from u2gnn_lab.errors import Notice
from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.experiments import audit_checks as checks
from u2gnn_lab.experiments.audit import ORDER_CHECKS, Audit, audit
from u2gnn_lab.runs.train import create_run

PAPER = {"preset": "paper", "progress": False}
TABLE = PAPER | {"mode": "unsupervised", "steps": 1, "hidden": 32, "epochs": 10}
SMALL = PAPER | {"folds": 3, "epochs": 4, "hidden": 16, "batch_size": 16}


def by_name(found):
    return {check.name: check for check in found.checks}


def test_log_uniform_negatives_are_flagged_on_noise():
    found = audit("NOISE", negatives="log-uniform", **TABLE)
    assert found.order_leak
    assert found.flagged == list(ORDER_CHECKS)
    assert found.score.mean > 80
    assert by_name(found)["shuffled_order"].control < 60
    assert by_name(found)["baseline"].measured < 60  # the leak is not counted as a win
    assert found.summary().startswith("No:")
    simple = by_name(found)["baseline"]
    assert ("as good as the shuffled score" in found.summary()) == (
        simple.control >= simple.measured
    )
    assert found.summary().endswith("Use negatives=uniform.")


def test_log_uniform_negatives_are_flagged_on_ptc(benchmarks):
    assert audit("PTC", negatives="log-uniform", **TABLE).order_leak


def test_uniform_negatives_are_not():
    found = audit("NOISE", **TABLE)
    assert not found.order_leak
    assert found.flagged == []


def test_a_real_signal_in_a_sorted_file_is_no_leak(molecules):
    data = lab.load_dataset(molecules.name)
    data = data.subset(np.argsort(data.y, kind="stable"))
    found = audit(data, **SMALL | {"preset": "plus", "epochs": 8})
    assert found.score.mean > 72
    assert not found.order_leak


@may_warn("predicts one")
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_a_run_and_its_settings_get_the_same_audit(molecules, mode):
    settings = SMALL | {"mode": mode, "batch_size": 16 if mode == "supervised" else 256}
    run, shares = lab.train(molecules, **settings), []
    found = audit(run, progress=shares.append)
    assert found.score == run.score
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert found == audit(molecules, **settings)
    assert Audit.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found
    choice = by_name(found)["epoch_choice"]
    assert choice.control == pytest.approx(run.score.mean)
    assert choice.measured >= choice.control
    if mode == "supervised":
        assert choice.measured == run.scores["optimistic_per_fold"].mean
    with pytest.raises(lab.LabError, match="A run brings its own settings"):
        audit(run, epochs=2)


def test_copies_count_only_when_they_straddle_folds():
    data = lab.load_dataset("NOISE").subset(np.repeat(np.arange(0, 400, 20), 2))
    graphs, settings = np.arange(40), SMALL | {"epochs": 1}
    # Of the ten test graphs, 1, 3 and 5 leave their copy behind, and so does 39.
    test = [1, 3, 5, 20, 21, 22, 23, 24, 25, 39]
    found = audit(data, splits=[(np.setdiff1d(graphs, test), test)], **settings)
    assert by_name(found)["duplicates"].measured == 40
    assert "duplicates" in found.flagged
    assert by_name(audit(data, groups=graphs // 2, **settings))["duplicates"].measured == 0


def test_a_check_that_cannot_decide_says_so():
    filed, shuffled = (lab.Score("", x, "accuracy", "") for x in ([99, 84.2], [45, 64.4]))
    halves = np.arange(10), np.arange(10, 20)
    splits = Splits([Fold(k, halves[k][:8], halves[k][8:], halves[1 - k]) for k in (0, 1)], "")
    fall = checks.shuffled_order(filed, shuffled, splits)
    assert "from 91.6% to 54.7%" in fall.finding and fall.status == "inconclusive"
    found = Audit("", filed, [fall, checks.against_baseline(filed, shuffled, splits, False)], "")
    assert found.summary().startswith("Inconclusive") and not found.order_leak

    stored = found.to_json()  # as release 0.1.0 wrote it
    del stored["format"], stored["notices"]
    stored["checks"][0]["status"] = "passed"
    assert Audit.from_json(stored) == found

    # Of 100 tested, luck alone gives 50 ± 5; of 9, anything.
    readings = (55, 100), (65, 100), (71, 100), (100, 9)
    statuses = [checks.block_labels(*reading).status for reading in readings]
    assert statuses == ["passed", "inconclusive", "flagged", "inconclusive"]


@may_warn("optimistic", "predicts one")
def test_settings_that_were_chosen_on_these_folds_are_flagged(molecules):
    notice = Notice("chosen-on-test", "A sweep chose these settings, so the score is optimistic.")
    config = lab.Config(preset="paper", folds=3, epochs=1, hidden=8, batch_size=16)
    run = lab.load_run(create_run(molecules, config, notices=[notice])).resume(progress=False)
    result = audit(run, progress=False)
    assert "settings_choice" in result.flagged and result.summary().startswith("It is optimistic")
    assert notice in result.to_csv()
    with pytest.raises(lab.LabError, match=r"rerun\(run\)"):
        result.rerun(molecules)


def test_the_progress_of_a_link_audit_ends_at_one():
    shares = []
    result = audit("KARATE", task="links", folds=2, epochs=1, progress=shares.append)
    assert shares == [0.5, 1]
    assert result.rerun(progress=False) == result


def test_too_few_graphs_are_refused(molecules):
    with pytest.raises(lab.LabError, match="needs 30 graphs"):
        audit(molecules.subset(np.arange(29)), **SMALL)
