"""One rule decides what a column is, whichever format it came in."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from u2gnn_lab import LabError, load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")


def as_tables(graphs, folder):
    rows = {
        "graphs": [{"graph": name} | g.graph for name, g in graphs.items()],
        "nodes": [{"graph": name, "node": v} | g.nodes[v] for name, g in graphs.items() for v in g],
        "edges": [
            {"graph": name, "source": u, "target": v} | values
            for name, g in graphs.items()
            for u, v, values in g.edges(data=True)
        ],
    }
    for name, records in rows.items():
        pd.DataFrame(records).to_csv(folder / f"{name}.csv", index=False)
    return folder


def as_graphml(graphs, folder):
    for name, graph in graphs.items():
        nx.write_graphml(graph, folder / f"{name}.graphml")
    return folder


def as_json(graphs, folder):
    for name, graph in graphs.items():
        (folder / f"{name}.json").write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    return folder


@pytest.fixture(params=[as_tables, as_graphml, as_json, lambda graphs, _: graphs])
def load(request, tmp_path_factory):
    """Paths of three nodes. Each column has a value for every graph, node or edge in turn."""

    def load(count=2, graphs=(), nodes=(), edges=(), **options):
        paths = {f"g{number}": nx.path_graph("abc") for number in range(count)}
        rows = (
            [path.graph for path in paths.values()],
            [path.nodes[v] for path in paths.values() for v in path],
            [path.edges[edge] for path in paths.values() for edge in path.edges],
        )
        for records, columns in zip(rows, (graphs, nodes, edges), strict=True):
            for name, values in dict(columns).items():
                for record, value in zip(records, values, strict=True):
                    record.update({} if value is None else {name: value})
        return load_dataset(request.param(paths, tmp_path_factory.mktemp("set")), **options)

    return load


def says(data, *words):
    return any(all(word in note for word in words) for note in data.notes)


def test_every_column_is_used_or_named(load):
    data = load(
        graphs={"label": ["x", "y"], "site": ["p", "q"]},
        nodes={"age": range(6), "remark": "uvwxyz"},
        edges={"weight": [1, 2, 3, 4], "bond": "sdsd", "day": ["mon"] * 4},
    )
    assert (data.classes, data.attribute_names) == (("x", "y"), ("age",))
    assert data.edge_attributes[:, 0].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert [data.edge_label_names[code] for code in data.edge_labels] == list("ssddssdd")
    assert all(says(data, "Ignored", name) for name in ("site", "remark", "day"))


def test_a_lone_column_is_the_target_unless_it_has_another_role(load):
    data = load(graphs={"sick": [1, 0]})
    assert data.labels.tolist() == [1, 0] and says(data, "'sick' gives each graph's target")
    for graphs, columns in ({"group": "pq"}, {}), ({"patient": "pq"}, {"group": "patient"}):
        data = load(graphs=graphs, columns=columns)
        assert (data.y, data.groups.tolist()) == (None, [0, 1])


def test_several_candidates_are_listed_and_can_be_chosen(load):
    graphs = {"logS": [0.5, None], "logP": [1.5, 2.5], "toxic": ["yes", "no"]}
    data = load(graphs=graphs)
    assert data.y is None and set(data.target_candidates) == set(graphs)
    data = load(graphs=graphs, targets=["logP", "logs"])
    np.testing.assert_array_equal(data.y, [[1.5, 0.5], [2.5, np.nan]])
    assert data.target_names == ("logP", "logS") and data.reading["targets"] == ["logP", "logs"]
    with pytest.raises(LabError, match="one kind"):
        load(graphs=graphs, targets=["logP", "toxic"])
    with pytest.raises(LabError, match=r"no target 'logD'. Choose from: .*logP"):
        load(graphs=graphs, targets=["logD"])


def test_a_column_that_repeats_the_class_is_left_out_unless_asked_for(load):
    given = {"graphs": {"label": [0, 1]}, "edges": {"ill": [0, 0, 1, 1]}}
    given["nodes"] = {"sick": [0, 0, 0, 1, 1, 1], "age": [0, 0, 0, 1, 1, 2]}
    data = load(**given)
    assert (data.attribute_names, data.edge_attribute_names) == (("age",), ())
    assert says(data, "'sick' equals the target", "--attributes sick")
    assert load(**given, attributes=["sick"]).attribute_names == ("sick",)


@pytest.mark.parametrize("names", [("x", "y", "size", "r", "g", "b"), ("SUID",), ("index",)])
def test_ids_and_drawings_are_features_only_on_request(load, names):
    nodes = dict.fromkeys(names, range(6)) | {"mass": range(6)}
    data = load(nodes=nodes)
    assert data.attribute_names == ("mass",) and says(data, *names)
    assert (data.drawing_positions(1) is not None) == ("x" in names)
    assert load(nodes=nodes, attributes=names).attribute_names == names


def test_labels_that_never_repeat_are_names(load):
    nodes = {"label": [f"person {number}" for number in range(24)]}
    assert load(8, nodes=nodes).node_labels is None
    assert len(load(8, nodes=nodes, columns={"node_label": "label"}).label_names) == 24
    assert load(columns={"node_label": "node"}).label_names == ("a", "b", "c")


def test_a_column_with_gaps_is_left_out_unless_it_was_asked_for(load):
    nodes = {"age": [1, 2, 3, 4, None, 6], "label": [*"CCCCC", None]}
    data = load(nodes=nodes)
    assert data.attributes is data.node_labels is None
    assert says(data, "'age' is left out") and says(data, "'label' is left out")
    with pytest.raises(LabError, match=r"(row 6|node 'b' of graph 'g1'): 'age' has no number"):
        load(nodes=nodes, attributes=["age"])


def test_a_column_of_the_nodes_as_the_target(load):
    nodes = {"label": ["u", None, "v", "u", "v", None], "age": range(6), "copy": "uwvuvw"}
    data = load(nodes=nodes, targets=["label"])
    assert (data.level, data.labels.tolist()) == ("nodes", nodes["label"])
    assert (data.node_labels, data.attribute_names) == (None, ("age",)) and says(data, "'copy' eq")
    numbers = load(nodes={"age": [0.5, 1, 2, 3, 4, 5]}, targets=["age"])
    assert (numbers.classes, numbers.attributes) == ((), None)
    with pytest.raises(LabError, match="'age' is the target"):
        load(nodes=nodes, targets=["age"], attributes=["age"])
    both = load(graphs={"label": "pq"}, nodes=nodes, targets=["nodes.label"])
    assert both.level == "nodes"


def test_masks_become_a_split_and_never_features(load):
    nodes = {"label": "uvuvuv", "train_mask": [True] * 2 + [False] * 4}
    nodes |= {"val_mask": [False, False, True] + [False] * 3, "test_mask": [False] * 4 + [True] * 2}
    data = load(nodes=nodes)
    assert (data.level, data.attributes, data.node_labels) == ("nodes", None, None)
    assert data.own_splits.tolist() == [[1, 1, 2, 0, 3, 3]]
    named = {"label": "uvuvuv", "split": ["Train", "train", "valid", None, "test", "test"]}
    assert load(nodes=named).own_splits.tolist() == [[1, 1, 2, 0, 3, 3]]
    with pytest.raises(LabError, match="overlap at node 'a' of graph 'g0'"):
        load(nodes=nodes | {"val_mask": [True] * 6})


def test_edge_columns_can_be_chosen(load):
    edges = {"strength": [1, 2, 3, 4], "year": [5, 6, 7, 8]}
    assert load(edges=edges, columns={"weight": "year"}).edge_attribute_names == (
        "weight",
        "strength",
    )
    assert load(edges=edges, attributes=["year"]).edge_attribute_names == ("year",)
    assert load(edges={"weight": [1, 2, 3, 4]}, columns={"weight": None}).edge_attributes is None


def test_timestamps_survive(load):
    times = [1_700_000_000 + 30 * step for step in range(6)]
    assert load(nodes={"time": times}).attributes[:, 0].tolist() == times
