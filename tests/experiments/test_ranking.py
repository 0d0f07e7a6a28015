import json

import networkx as nx
import numpy as np
import pytest

import u2gnn_lab as lab
from tests.notices import warns
from u2gnn_lab.experiments.comparison import Entry


def comparison(metric="accuracy", **means):
    """A model whose mean is None failed."""
    entries = {
        name: Entry(name, [x - 1, x, x + 1] * 2 if x else [], [], 1, 0, "Broke." * (not x), "model")
        for name, x in means.items()
    }
    return lab.Comparison("", None, metric, "6 folds", 0.5, entries)


def ordered(models, datasets):
    means = {f"m{n}": 90 - n for n in range(models)}
    return lab.Ranking({f"d{n}": comparison(**means) for n in range(datasets)})


def test_ranks_follow_each_metrics_direction_and_leave_out_a_model_with_gaps():
    found = lab.Ranking(
        {
            "A": comparison(a=80, b=70, c=70, gap=90),
            "B": comparison("rmse", a=3, b=2, c=5, gap=None),
            "C": comparison(a=60, b=50, c=55),
        }
    )
    assert found.ranks().to_numpy().tolist() == [[1, 2, 1], [2.5, 1, 3], [2.5, 3, 2]]
    assert found.readable().loc["gap"].tolist() == ["gap", "90.0 ± 0.8", "failed", "–", "–"]
    assert "Not ranked, for lack of a score: gap. gap on B: Broke." in found.summary()
    rows = [line.split(" & ") for line in found.to_latex().splitlines()[7:11]]
    bold = [[n for n, cell in enumerate(row) if "textbf" in cell] for row in rows]
    assert bold == [[3, 4], [2], [], [1]]

    found = found.against("b")
    assert lab.Ranking.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found
    (worse,) = found.figure().select_traces({"name": "Clearly worse"})
    assert (list(worse.x), list(worse.text)) == ([1, 1], ["+1.00", "+3.00"])


def test_the_critical_difference_is_nemenyis_and_few_datasets_prove_little():
    # Demšar (2006), Table 5: q is 2.728 for five models.
    assert ordered(5, 40).critical_difference == pytest.approx(2.728 * (30 / 240) ** 0.5, abs=0.03)
    assert "too few" in ordered(4, 2).summary()  # luck gives the same first and last 1 time in 12
    # For two models it is the sign test: five wins of five have p = 1/16, and six of six 1/32.
    assert "too few" in ordered(2, 5).summary() and "Clearly behind" in ordered(2, 6).summary()


def test_one_datasets_latex_has_the_best_in_bold_and_no_working_columns():
    lines = comparison("mae", a=3, b=2, c=None).to_latex().splitlines()
    assert lines[5] == r"Model & Score & Difference (95\%) & Reads \\"
    assert lines[8].startswith(r"b & \textbf{2.00") and lines[9].startswith("c & failed")


def test_each_column_is_that_datasets_own_comparison(molecules, quick):
    arguments = quick | {"models": "majority,histogram,propagation", "budget": 1}
    found = lab.compare([molecules, "KARATE", molecules], splits="errica", **arguments)
    assert list(found.comparisons) == ["MUTAG", "KARATE", "MUTAG (3)"]
    assert found.comparisons["MUTAG"] == lab.compare(
        molecules, **arguments | {"models": "majority,histogram"}
    )
    assert list(found.scores["KARATE"]) == ["majority", "propagation"]
    with pytest.raises(lab.LabError, match="MUTAGG"):
        lab.compare(["KARATE", "MUTAGG"], **arguments)
    with pytest.raises(lab.LabError, match="belong to one dataset"):
        lab.compare([molecules, molecules], splits=[([0, 1, 2], [3])], **arguments)


@warns("one scaffold")
def test_a_list_of_graphs_or_of_smiles_is_one_dataset(quick):
    pytest.importorskip("rdkit")
    for graphs in [nx.path_graph(n) for n in range(1, 25)], ["C" * n for n in range(1, 25)]:
        found = lab.compare(graphs, np.arange(24) % 2, models="majority", **quick)
        assert found.scores["majority"].mean == 50
