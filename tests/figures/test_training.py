from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import u2gnn_lab as lab
from tests.notices import may_warn
from u2gnn_lab import figures
from u2gnn_lab.runs.train import create_run

QUICK = lab.Config(preset="paper", epochs=3, folds=3, hidden=8, batch_size=32)


@pytest.fixture(scope="module")
def run():
    data = lab.load_dataset("MOTIF-1HOP").subset(range(45))
    data = data.with_labels(["<i>a"] * 20 + ["b"] * 15 + ["c"] * 10)
    return lab.train(data, QUICK, name="<i>mine", progress=False)


def test_curves_show_the_mean_and_spread_over_folds_and_never_the_test_score(run):
    traces, history = figures.curves(run).data, run.history()
    columns = ["train_loss", "validation_loss", "validation_score"]
    for column, band, line in zip(columns, traces[::2], traces[1::2], strict=True):
        values = history.pivot(index="epoch", columns="fold", values=column).to_numpy()
        assert list(line.x) == [1, 2, 3]
        np.testing.assert_allclose(line.y, values.mean(1))
        np.testing.assert_allclose(
            band.y[:3], (values.mean(1) + values.std(1)).clip(max=values.max())
        )


def test_a_run_that_has_not_started_has_empty_curves(run):
    waiting = lab.load_run(create_run(run.data, QUICK))
    assert figures.curves(waiting).data == ()
    assert {trace.name for trace in figures.compare_curves([waiting, run]).data[1::2]} == {
        "2. &lt;i&gt;mine"
    }
    with pytest.raises(lab.LabError, match="curve must be"):
        figures.compare_curves([run], "test_score")


def test_scores_show_every_fold_of_every_reading(run):
    traces = figures.scores(run).data
    for score, folds, mean in zip(run.scores.values(), traces[::2], traces[1::2], strict=True):
        assert (list(folds.x), mean.x, mean.name) == (score.folds, (score.mean,), score.label)


def test_the_confusion_matrix_has_true_classes_as_rows(run):
    figure, table = figures.confusion(run), run.predictions()
    expected = confusion_matrix(table["label"], table["predicted"])
    assert not np.array_equal(expected, expected.T)
    np.testing.assert_array_equal(figure.data[0].text, expected)
    assert figure.layout.yaxis.ticktext == ("&lt;i&gt;a", "b", "c")


@may_warn("orders of magnitude", "predicts one")
def test_a_target_on_a_log_scale_is_plotted_on_one_in_its_unit():
    teams = lab.load_dataset(lab.example_path("teams"))
    potencies = 10 ** np.linspace(0, 5, len(teams))
    data = replace(teams.with_labels(potencies), target_names=("IC50",), target_unit_names=("nM",))
    run = lab.train(data, epochs=1, folds=2, progress=False)
    predicted = run.predictions(by="forest")["predicted"]

    parity = figures.parity(run, by="forest")
    assert (parity.layout.xaxis.type, parity.layout.yaxis.type) == ("log", "log")
    assert parity.layout.xaxis.title.text == "true IC50 (nM)"
    np.testing.assert_allclose(parity.data[1].x, potencies)
    np.testing.assert_allclose(figures.residuals(run, by="forest").data[1].y, predicted / potencies)
    assert "log10 nM" in figures.scores(run).layout.xaxis.title.text
    bars = figures.target_distribution(data).data[0]
    assert 1 < bars.x[0] < 1.5 and max(bars.y) <= 2
