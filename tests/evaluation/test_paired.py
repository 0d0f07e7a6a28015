import numpy as np
import pytest

from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.evaluation.scores import overlap, paired_difference


def test_the_interval_is_nadeau_and_bengios():
    # Gaps 1 to 5: a mean of 3, a variance of 2.5, and t = 2.7764 at four degrees of freedom.
    gap = paired_difference([71, 82, 63, 94, 55], [70, 80, 60, 90, 50], overlap=0.25)
    margin = 2.7764 * (2.5 * (1 / 5 + 0.25)) ** 0.5
    assert (gap.mean, gap.low, gap.high) == pytest.approx((3, 3 - margin, 3 + margin), abs=1e-3)


@pytest.mark.parametrize("first", [[80], [75, 85], [75, np.nan, 85]])
def test_too_few_folds_give_no_interval_and_no_verdict(first):
    gap = paired_difference(first, [70] * len(first), overlap=0.1)
    assert (gap.mean, gap.verdict("accuracy")) == (10, "no verdict")
    assert np.isnan([gap.low, gap.high]).all()


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [([5, 5, 5], "unclear"), ([100 / 19, 100 / 19, 100 / 18], "unclear"), ([5] * 10, "better")],
)
def test_tied_differences_are_clear_only_over_many_folds(gaps, verdict):
    gap = paired_difference(np.add(gaps, 70), [70] * len(gaps), overlap=1 / (len(gaps) - 1))
    assert gap.high - gap.low > 3
    assert gap.verdict("accuracy") == verdict


def test_equal_scores_give_no_interval():
    gap = paired_difference([70, 80, 90], [70, 80, 90], overlap=0.5)
    assert (gap.mean, np.isnan(gap.low), gap.verdict("accuracy")) == (0, True, "unclear")


def test_validation_graphs_count_as_training_graphs():
    assert overlap(Splits([Fold(0, np.arange(6), np.arange(6, 8), np.arange(8, 10))], "")) == 0.25
