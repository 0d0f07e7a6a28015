import json

import pytest

import u2gnn_lab as lab
from u2gnn_lab.app.cli import main

SMALL = "--preset paper --folds 2 --epochs 1 --hidden 8 --batch-size 32"


def command(capsys, line, *more):
    code = main([*line.split(), *map(str, more)])
    return code, *capsys.readouterr()


def test_compare_prints_a_table_and_saves_its_figure(capsys, tmp_path):
    line = f"compare MOTIF-1HOP --models majority,u2gnn --budget 1 --workers 0 {SMALL}"
    code, out, _ = command(capsys, line, "--figure", tmp_path / "figure.html")
    assert code == 0
    assert "Majority class  50.0 ± 0.0" in out
    assert "Majority class" in (tmp_path / "figure.html").read_text("utf-8")
    rows = json.loads(command(capsys, line, "--json")[1])["table"]
    assert [row["model"] for row in rows] == ["majority", "u2gnn"]


def test_compare_takes_several_datasets(capsys, tmp_path):
    line = "compare MOTIF-1HOP NOISE --models majority,histogram --folds 2 --workers 0 --json"
    files = "--latex", tmp_path / "table.tex", "--figure", tmp_path / "figure.html"
    found = lab.Ranking.from_json(json.loads(command(capsys, line, *files)[1]))
    assert found.table().loc["majority", ["MOTIF-1HOP", "NOISE"]].tolist() == [50, 50]
    assert (tmp_path / "table.tex").read_text() == found.to_latex()


def test_compare_fails_only_if_every_model_does(capsys):
    line = "compare MOTIF-1HOP --preset paper --heads 3 --workers 0 --models"
    code, out, _ = command(capsys, line, "majority,u2gnn")
    assert code == 0
    assert "failed: heads=3 must divide" in out
    code, _, err = command(capsys, line, "u2gnn")
    assert code == 2
    assert "Every model failed" in err


def test_audit_takes_data_or_a_run(capsys):
    config = lab.Config(preset="paper", folds=2, epochs=1, hidden=8, batch_size=32)
    run = lab.train("MOTIF-1HOP", config, progress=False)
    lines = f"audit MOTIF-1HOP {SMALL}", f"audit {run.path.name}"
    of_data, of_run = (json.loads(command(capsys, line, "--json")[1]) for line in lines)
    assert of_data | {"provenance": None} == of_run | {"provenance": None}
    assert of_run["order_leak"] is False
    assert len(of_run["checks"]) == 6


def test_sweep_reads_a_grid_and_reports_each_folds_choice(capsys):
    line = f"sweep MOTIF-1HOP --vary steps=1,2 --vary learning-rate=0.01 --workers 0 {SMALL} --json"
    found = json.loads(command(capsys, line)[1])
    assert found["grid"] == {"steps": [1, 2], "learning_rate": [0.01]}
    assert len(found["chosen"]) == len(found["folds"]) == 2
    assert found["score"] == pytest.approx(sum(found["folds"]) / 2) and "accuracy" not in found


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare NOISE --models resnet", "no model called 'resnet'"),
        ("compare NOISE --splits missing.json", "Cannot read splits"),
        ("audit NOISE --splits errica", "NOISE is none of them"),
        ("sweep NOISE --vary steps", "Write --vary NAME=A,B"),
        ("sweep NOISE --vary steps=one", "steps must be a whole number"),
    ],
)
def test_bad_input_exits_2_with_a_short_message(capsys, line, message):
    code, out, err = command(capsys, line)
    assert (code, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1
