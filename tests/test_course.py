import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from u2gnn_lab import Score, parts
from u2gnn_lab.course import adopt, check, check_examples, claim, claim_verdict, same


def test_the_helpers_can_say_no(capsys):
    claim("Two is odd", 2 % 2)
    check(0, lambda answer: answer == 4, "Count again.")
    assert capsys.readouterr().out == "✗ Not true this time: Two is odd\n✗ Not yet. Count again.\n"


@pytest.mark.parametrize("answer", [np.ones(188), "many", [], object(), np.ones((188, 7)) * 2])
def test_any_wrong_answer_gets_its_hint(answer, capsys):
    check(answer, lambda means: np.allclose(means, np.ones((188, 7))) and len(means), "Divide.")
    check(lambda: answer.no_such_thing, bool, "Divide.", given=())
    lines = capsys.readouterr().out.splitlines()
    assert [line[:18] for line in lines] == ["✗ Not yet. Divide."] * 2


def test_a_function_must_agree_with_every_example(capsys):
    for function in (lambda x: None), (lambda x: 4), (lambda x: x * x):
        check_examples(function, [((2,), 4), ((3,), 9)], "Square it.")
    marks = ["Not answered yet.", "✗ Not yet. Square it.", "✓ Correct."]
    assert capsys.readouterr().out.splitlines() == marks


def test_the_librarys_function_stands_in_until_the_students_is_right():
    def right(x):
        return 1 / (1 + torch.exp(-x))

    given = (torch.tensor([0.5, -2.0]),)
    assert adopt(right, torch.sigmoid, given, "") is not torch.sigmoid
    as_list = adopt(lambda x: right(x).tolist(), torch.sigmoid, given, "")
    assert as_list is not torch.sigmoid
    torch.testing.assert_close(as_list(torch.zeros(2)), torch.tensor([0.5, 0.5]))
    for wrong in (lambda x: None), torch.tanh, (lambda x: right(x)[None]), (lambda x: x[9]):
        assert adopt(wrong, torch.sigmoid, given, "") is torch.sigmoid
    assert not same(1, [1, 1])


@pytest.mark.parametrize(
    "answer", [[[1], [2.0]], ((1,), (2,)), list(torch.tensor([[1], [2]])), [np.ones(1), [2]]]
)
def test_a_list_is_as_good_as_an_array(answer, capsys):
    check(answer, lambda column: column.shape == (2, 1) and column[1, 0] == 2, "")
    assert capsys.readouterr().out == "✓ Correct.\n"
    assert same(answer, pd.DataFrame({"x": [1, 2]}, index=[7, 9])) and not same(answer, [1, 2])


def test_a_list_of_graphs_stays_as_it_is(capsys):
    check([nx.path_graph(3), nx.path_graph(3)], lambda pair: nx.is_isomorphic(*pair), "")
    assert capsys.readouterr().out == "✓ Correct.\n"


def test_a_verdict_rests_on_the_interval_and_not_on_the_means(capsys):
    folds = parts.folds("NOISE", folds=4)

    def score(values, metric="accuracy"):
        return Score("", values, metric, "")

    # Gaps of 1, 1, 1 and 9 have s = 4, so the margin is 3.182 × 4 × √(1/4 + 1/3) = 9.7.
    claim_verdict("Ahead", score([71, 71, 71, 79]), score([70] * 4), folds, "better")
    claim_verdict("Ahead", score([81, 81, 81, 89]), score([70] * 4), folds, "better")
    claim_verdict("Behind", score([12, 12, 12, 20], "rmse"), score([1] * 4, "rmse"), folds, "worse")
    unclear, better, worse = capsys.readouterr().out.splitlines()
    assert unclear == "✗ Not true this time: Ahead: +3.0 (-6.7 to +12.7)."
    assert better == "✓ Ahead: +13.0 (+3.3 to +22.7)." and worse.startswith("✓ Behind: +13")
