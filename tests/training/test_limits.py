"""Work that is too large is refused early."""

import pytest

import u2gnn_lab as lab
from tests.notices import warns
from tests.samples import random_graphs
from u2gnn_lab import LabError, LabWarning
from u2gnn_lab.model.zoo import kernels
from u2gnn_lab.training import plan

QUICK = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 8, "progress": False}


@warns("fewer than the")
def test_settings_that_cannot_fit_are_refused_before_a_folder_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "free_memory", lambda device: 8e9)
    huge = {"hidden": 8192, "neighbors": 128, "steps": 32, "batch_size": 65536, "folds": 100}
    huge["preset"] = "paper"
    with pytest.raises(LabError, match=r"GB of memory, and 8.0 GB is free. Lower batch_size"):
        lab.train("MUTAG", path=tmp_path / "run", **huge)
    assert not (tmp_path / "run").exists()
    found = lab.compare(
        "MUTAG", models="majority,u2gnn", budget=1, workers=0, progress=False, **huge
    )
    assert "GB of memory" in found.entries["u2gnn"].error


def test_a_kernel_of_too_many_graphs_is_skipped_with_the_reason(monkeypatch, tmp_path):
    monkeypatch.setattr(kernels, "MOST_GRAPHS", 20)
    how = {"workers": 0, "cache": tmp_path, "budget": 1}
    found = lab.compare(random_graphs(30), models="wl,histogram", **QUICK | how)
    assert "every pair of graphs" in found.entries["wl"].error
    assert list(found.scores) == ["histogram"]


def test_a_model_as_wide_as_many_features_says_so():
    with pytest.warns(LabWarning, match="as wide as its 304 features"):
        lab.train(random_graphs(attributes=300), steps=1, **QUICK)


def test_a_feature_that_gives_the_class_away_is_flagged():
    data = random_graphs(40)
    leaky = lab.GraphDataset.from_edges(
        data.sizes, [], data.y, attributes=data.y[data.graph_of_node, None] * 3.0
    )
    with pytest.warns(LabWarning) as said:
        audit = lab.audit(lab.train(leaky, **QUICK), progress=False)
    assert any("straight off the features" in str(one.message) for one in said)
    assert "revealing_features" in audit.flagged
    assert audit.summary().startswith("Do not trust it")


def test_trials_that_cannot_be_saved_still_give_their_result(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(lab.LabWarning, match=r"trials cannot be saved .* cache="):
        found = lab.compare(
            random_graphs(24), models="majority", folds=2, workers=0, cache=tmp_path / "file/trials"
        )
    assert len(found.scores["majority"].folds) == 2
