import pytest

from u2gnn_lab import load_dataset
from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.runs.train import default_name


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "paper, supervised"),
        ({"epochs": 50, "mask_rate": 0.5}, "paper, supervised"),
        ({"preset": "plus", "epochs": 50, "hops": 3}, "plus, supervised, epochs=50"),
        ({"mode": "unsupervised", "coordinates": False}, "paper, unsupervised, coordinates=False"),
        ({"mode": "unsupervised", "objective": "masked"}, "paper, unsupervised, objective=masked"),
    ],
)
def test_a_name_says_what_differs_from_the_preset(settings, name):
    assert (
        default_name("MUTAG", Config(**{"preset": "paper"} | settings), data=load_dataset("MUTAG"))
        == f"MUTAG, {name}"
    )


def test_a_name_is_never_too_long_to_be_saved_again():
    everything = Config(**{n: o.high for n, o in OPTIONS.items() if o.high is not None})
    name = default_name("x" * 200, everything)
    assert len(name) <= 120 and name.endswith("…")
