import pytest

from u2gnn_lab import LabError, load_dataset

TEXT = "2\n3 1\n7 1 1\n8 1 0\n7 0\n1 0\n9 0\n"


def test_reads_labels_classes_and_isolated_nodes(write):
    data = load_dataset(write({"s.txt": TEXT}) / "s.txt")
    assert data.degrees.tolist() == [1, 1, 0, 0] and data.labels.tolist() == [1, 0]
    assert [data.label_names[code] for code in data.node_labels] == list("7879")


def test_numbers_after_the_neighbours_are_attributes(write):
    data = load_dataset(write({"s.txt": "1\n2 0\n0 1 1 0.5 2\n0 1 0 1.5 3\n"}))
    assert data.attributes.tolist() == [[0.5, 2], [1.5, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-4], "s.txt is cut short: it ends in graph 1"),
        (TEXT + "1 0\n", "line 8: the file goes on"),
        (TEXT.replace("8 1 0", "8 1 3"), "line 4: .* from 0 to 2"),
        (TEXT.replace("8 1 0", "8 2 0"), "line 4: the degree is 2"),
        (TEXT.replace("8 1 0", "8 1 0 2"), "line 4: .*do not match"),
        ("1\n999999999999 0\n", "the limit is"),
    ],
)
def test_faults(write, text, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write({"s.txt": text}))
