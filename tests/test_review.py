import json
from dataclasses import replace

import numpy as np

import u2gnn_lab as lab
from u2gnn_lab.data.load import example_path
from u2gnn_lab.review import differences, verdict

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


def test_namesakes_are_told_apart_by_their_groups_and_folds():
    data = lab.load_dataset(TEAMS)
    grouped = replace(data, groups=np.arange(30) // 2)
    runs = [lab.train(one, QUICK, name="a", progress=False) for one in (data, grouped, data)]
    table = differences(runs)
    assert list(table.index) == ["groups", "splits"]
    assert list(table.loc["groups"]) == ["version A", "version B", "version A"]
    assert table.loc["splits", "2. a"] == "version B: stratified 3-fold, grouped"
