import json

import pytest

import u2gnn_lab as lab
from u2gnn_lab.evaluation.scores import Score
from u2gnn_lab.experiments import audit_checks as checks
from u2gnn_lab.experiments.audit import Audit
from u2gnn_lab.experiments.comparison import Comparison, Entry
from u2gnn_lab.experiments.sweep import Sweep
from u2gnn_lab.experiments.trials import Reading, Record

NAME = "<b>mine</b>"


def comparison(**folds):
    entries = {
        name: Entry(name, f, [], 1, 0.0, "Failed." * (not f), "model") for name, f in folds.items()
    }
    return Comparison(NAME, None, "accuracy", "3 folds", 0.5, entries)


def audit():
    score = Score("U2GNN", [70.0], "accuracy", "")
    found = [checks.block_labels(91.0, 400), checks.epoch_choice(score, 70.0, 72.0, 78.0)]
    return Audit(NAME, score, found, "")


def sweep():
    grid = {"steps": [2, 1], "learning_rate": [1e-4, 1e-3]}
    candidates = [{"steps": t, "learning_rate": r} for t in (1, 2) for r in (1e-4, 1e-3)]
    pairs = [(50, 99), (60, 61), (80, 71), (70, 0)]
    records = [Record([Reading(validation, 0.0, test, {})]) for validation, test in pairs]
    base = lab.Config(preset="paper").resolve().to_dict()
    return Sweep(NAME, "1 fold", {}, base, grid, False, candidates, records)


def test_a_comparison_shows_folds_means_and_intervals():
    found = comparison(gin=[80, 81, 82], gat=[], u2gnn=[70, 70, 70])
    figure, row = found.figure(), found.table().loc["gin"]
    assert list(figure.data[0].x) == [80, 81, 82, 70, 70, 70]
    mean, gap = figure.select_traces({"name": "Clearly better"})
    assert (mean.x[0], gap.x[0]) == (81, 11)
    assert gap.x[0] - gap.error_x.array[0] == pytest.approx(row["low"])
    assert [(note.text, note.y) for note in figure.layout.annotations] == [("failed", 1)]
    assert len(comparison(gin=[]).figure().layout.annotations) == 1


def test_one_split_is_drawn_without_a_verdict():
    found = comparison(gin=[90], u2gnn=[60])
    assert [trace.x[0] for trace in found.figure().select_traces({"name": "No verdict"})] == [
        90,
        30,
    ]
    assert "No verdict, as these folds are too few" in found.summary()


def test_one_model_has_no_panel_for_differences():
    assert "xaxis2" not in comparison(gin=[80, 81, 82]).figure().layout.to_plotly_json()


def test_a_fold_without_a_score_is_stored_as_null():
    result = comparison(gin=[80, float("nan"), 82], u2gnn=[70, 71, 73])
    stored = json.loads(json.dumps(result.to_json(), allow_nan=False))
    assert Comparison.from_json(stored).table().loc["gin", "difference"] == 9.5


def test_an_audit_sets_each_value_beside_its_control():
    marks = {trace.name: list(trace.x) for trace in audit().figure().data}
    assert marks == {"Flagged": [91], "For information": [78], "Control": [50, 70]}


def test_a_sweep_draws_the_test_score_of_what_validation_chose():
    test, validation, by_rate, _ = sweep().figure().data
    assert (test.x, list(test.y), list(validation.y)) == (("1", "2"), [61, 71], [60, 80])
    assert (by_rate.x, list(by_rate.y)) == (("0.0001", "0.001"), [71, 0])
    assert len(sweep().figure(sweep()).data) == 8


@pytest.mark.parametrize(
    "result", [comparison(gin=[80, 81, 82]), audit(), sweep()], ids=lambda r: type(r).__name__
)
def test_a_datasets_name_stays_text(result):
    layout = result.figure().layout
    assert "&lt;b&gt;mine" in (layout.title.text or layout.annotations[0].text)
    if not isinstance(result, Audit):  # whose summary needs all six checks
        assert NAME not in result._repr_html_()
