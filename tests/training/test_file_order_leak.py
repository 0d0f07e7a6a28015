import pytest

import u2gnn_lab as lab

SETTINGS = {"mode": "unsupervised", "preset": "paper", "steps": 1, "epochs": 20, "progress": False}


@pytest.mark.parametrize("name", ["NOISE", pytest.param("PTC", marks=pytest.mark.slow)])
def test_log_uniform_negatives_inflate_the_table_and_the_defaults_do_not(name, request):
    if name == "PTC":
        request.getfixturevalue("benchmarks")
    with pytest.warns(lab.LabWarning, match="follows its classes"):
        leaking = lab.train(name, negatives="log-uniform", **SETTINGS)
    fair = lab.train(name, **SETTINGS)
    assert leaking.score.mean > 80
    assert fair.score.mean < 65
    for run in leaking, fair:
        exported = run.scores.to_latex(), lab.figures.scores(run).layout.title.text
        assert ["Warning" in text for text in exported] == [run is leaking] * 2
