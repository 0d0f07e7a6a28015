import json
from dataclasses import replace

import numpy as np

import u2gnn_lab as lab
from u2gnn_lab._util.files import checked_json
from u2gnn_lab.app.review import differences, head_to_head, verdict
from u2gnn_lab.data.load import example_path

QUICK = lab.Config(preset="paper", epochs=1, folds=3, hidden=8, seed=5)
TEAMS = str(example_path("teams"))


def scored(model, histogram, **settings):
    """A real run whose folds are given these scores."""
    path = lab.train(TEAMS, QUICK, progress=False, **settings).path / "results.json"
    results = checked_json(path.read_bytes())
    given = {"u2gnn": model, "label_histogram": histogram, "majority": [50] * 3, "forest": [0] * 3}
    for name, folds in given.items():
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
    better = lab.train(TEAMS, judged.better, progress=False)
    assert (better.config.preset, better.config.epochs) == ("full", 1)
    assert better.splits.to_json() == run.splits.to_json()


def test_a_narrow_lead_is_not_oversold():
    judged = verdict(scored([40, 60, 56], [30, 30, 30]))
    assert "2.0 points ahead of the majority class" in judged.summary
    assert "cannot tell it from the majority class baseline" in judged.summary
    assert (judged.reasons, judged.better) == ([], None)


def test_full_is_not_offered_twice():
    assert verdict(scored([50] * 3, [50] * 3, preset="full")).better is None


def test_runs_are_judged_against_each_other_only_on_the_same_test_folds():
    first, second = scored([60, 61, 62], [0] * 3), scored([80, 80, 80], [0] * 3, steps=1)
    refolded = lab.train(TEAMS, QUICK, seed=6, progress=False)
    fewer = lab.train(first.data.subset(range(27)), QUICK, progress=False)
    assert head_to_head([refolded, first, second, fewer]) == [
        "Run 2 cannot be judged against run 1: they were tested on different folds.",
        "Run 3 is 19.0 points ahead of run 2. The 95% interval is +15.1 to +22.9.",
        "Run 4 cannot be judged against run 1: they are of different datasets.",
    ]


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
