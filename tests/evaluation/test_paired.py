import numpy as np
import pytest

from u2gnn_lab.evaluation.folds import Fold, Splits
from u2gnn_lab.evaluation.scores import overlap, paired_difference


def test_the_interval_is_nadeau_and_bengios():
    # Gaps 1 to 5: a mean of 3, a variance of 2.5, and t = 2.7764 at four degrees of freedom.
    gap = paired_difference([71, 82, 63, 94, 55], [70, 80, 60, 90, 50], overlap=0.25)
    margin = 2.7764 * (2.5 * (1 / 5 + 0.25)) ** 0.5
    assert (gap.mean, gap.low, gap.high) == pytest.approx((3, 3 - margin, 3 + margin), abs=1e-3)


def test_one_fold_gives_no_interval():
    gap = paired_difference([80], [70], overlap=0.1)
    assert gap.mean == 10
    assert np.isnan([gap.low, gap.high]).all()


def test_validation_graphs_count_as_training_graphs():
    assert overlap(Splits([Fold(0, np.arange(6), np.arange(6, 8), np.arange(8, 10))], "")) == 0.25
