import json
import shlex

import pytest

import u2gnn_lab as lab
from u2gnn_lab.cli import build_parser
from u2gnn_lab.cli.datasets import load_data
from u2gnn_lab.cli.options import read_config
from u2gnn_lab.data.load import example_path
from u2gnn_lab.review import as_command, as_python, differences, verdict

QUICK = lab.Config(epochs=1, folds=3, hidden=8, seed=5)
TEAMS = str(example_path("teams"))


def scored(model, histogram, **settings):
    """A real run whose folds are given these scores."""
    path = lab.train(TEAMS, QUICK, progress=False, **settings).path / "results.json"
    results = json.loads(path.read_text())
    for name, folds in {"u2gnn": model, "label_histogram": histogram, "majority": [50] * 3}.items():
        results["scores"][name]["folds"] = folds
    path.write_text(json.dumps(results))
    return lab.load_run(path.parent)


def test_a_loss_is_explained_and_the_other_preset_is_offered_on_the_same_folds():
    run = scored([60, 61, 62], [80, 80, 80])
    judged = verdict(run)
    assert judged.summary == (
        "U2GNN is 19.0 points behind the label histogram baseline. "
        "The 95% interval is -22.9 to -15.1."
    )
    assert any("one hop" in reason for reason in judged.reasons)
    better = lab.train(TEAMS, judged.better, epochs=1, progress=False)
    assert better.config.preset == "plus"
    assert better.splits.to_json() == run.splits.to_json()


def test_a_narrow_lead_is_not_oversold():
    judged = verdict(scored([40, 60, 56], [30, 30, 30]))
    assert "2.0 points ahead of the majority class" in judged.summary
    assert "cannot tell them apart" in judged.summary
    assert (judged.reasons, judged.better) == ([], None)


def test_plus_is_not_offered_twice():
    assert verdict(scored([50] * 3, [50] * 3, preset="plus")).better is None


def test_differences_list_only_what_differs():
    runs = [lab.train(TEAMS, QUICK, steps=steps, name="a", progress=False) for steps in (1, 3)]
    assert differences(runs).to_dict() == {"1. a": {"steps": "1"}, "2. a": {"steps": "3"}}
    assert differences(runs[:1] * 2).empty


@pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")
def test_the_code_to_copy_does_what_the_form_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / (file := "-it's $mine.csv")).write_text("graph,one end,b\n1,x,y\n2,x,z\n")
    reading = {"columns": {"source": "one end", "target": "b", "class": None}, "attributes": []}
    config = lab.Config(mode="unsupervised", epochs=1, coordinates=False, learning_rate=1e-5)

    exec(as_python(file, config, reading), names := {})
    assert names["run"].chosen == config

    args = build_parser().parse_args(shlex.split(as_command(file, config, reading))[1:])
    assert read_config(args) == config
    assert load_data(args).describe() == names["data"].describe()
