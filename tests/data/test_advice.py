import pytest

from u2gnn_lab.data import advice


@pytest.mark.parametrize(
    ("way", "in_the_form"),
    [
        (advice.column("node_label"), "the “Node label” box"),
        (advice.column("group", None), "“(none)” in the “Group” box"),
        (advice.column("weight", "column 3"), "“column 3” in the “Weight” box"),
        (advice.attributes(["x", "y"]), "“x,y” in the “Attributes” box"),
        (advice.targets(["mass (kg)"]), "“mass (kg)” in the “Targets” box"),
        (advice.targets(), "the “Targets” box"),
        (advice.SKIP_INVALID, "the “Skip invalid molecules” switch"),
        ("--column group=", "“(none)” in the “Group” box"),  # as format 1 stored it
    ],
)
def test_the_form_is_told_about_its_own_controls(way, in_the_form):
    message = "Go on with {0}. Or (really) with {0}."
    assert advice.for_form(message.format(way)) == message.format(in_the_form)
