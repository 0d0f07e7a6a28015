"""Edge lists as repositories publish them, with two sides, non-edges and splits."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from u2gnn_lab import LabError, load_dataset
from u2gnn_lab.data.load import read_pasted

pytestmark = pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")

EDGES = [(u + 1, v + 1) for u, v in nx.gnm_random_graph(12, 30, seed=0).edges]
RATINGS = [(user, film) for user in range(1, 6) for film in range(1, 9) if (user + film) % 3]


def rows(pairs, form="{} {}"):
    return "".join(form.format(*pair) + "\n" for pair in pairs)


def edges_of(data):
    return {frozenset(map(str, edge)) for edge in data.to_networkx()[0].edges}


def as_sets(pairs, form="{}"):
    return {frozenset(map(form.format, pair)) for pair in pairs}


MARKET = "MatrixMarket matrix coordinate pattern symmetric\n% by us\n12 12 30\n"
LOWER = [(v, u) for u, v in EDGES]
LISTS = {
    "years.txt": "# 2020\n" + rows(EDGES[:9]) + "# 2021\n" + rows(EDGES[9:]) + "#end\n",
    "prose.txt": rows(EDGES[:9]) + "% added later, by hand\n#3 4\n" + rows(EDGES[9:]),
    "slashes.txt": "// a graph\n" + rows(EDGES) + "// end\n",
    "remarks.txt": "#my graph\n" + rows(EDGES, "{} {}  # seen twice"),
    "late.txt": rows(EDGES) * 10 + "# past the lines that give the layout\n",
    "headed.csv": "from,to\n" + rows(EDGES[:9], "{},{}") + "# b, c\n" + rows(EDGES[9:], "{},{}"),
    "snap.txt": "# Nodes: 12 Edges: 30\n# FromNodeId\tToNodeId\n" + rows(EDGES, "{}\t{}"),
    "string.tsv": "#node1\tnode2\tfusion\tcombined_score\n" + rows(EDGES, "{}\t{}\t0\t900"),
    "spaced.txt": "# source target weight\n" + rows(EDGES, "{} {} 2"),
    "counted.txt": "12 30\n" + rows(EDGES),
    "counted.edges": "% a graph\n12 12 30\n" + rows(EDGES),
    "market.mtx": "%%" + MARKET + rows(LOWER),
    "one-percent.txt": "%" + MARKET + rows(LOWER),
    "out.friends": "% sym positive\n% 30 12 12\n" + rows(EDGES, "{} {}\t3 1200000000 "),
}


@pytest.mark.parametrize("name", LISTS)
def test_only_the_edges_of_a_list_become_edges(write, name):
    data = load_dataset(write({name: LISTS[name]}) / name)
    assert edges_of(data) == as_sets(EDGES)
    assert (data.num_nodes, data.directed, data.sides) == (12, False, None)


@pytest.mark.parametrize("form", ["#t{} #t{}", "#t{},#t{}", "#t{}\t#t{}"])
def test_ids_may_start_with_a_hash(write, form):
    data = load_dataset(write({"tags.txt": "# some tags\n" + rows(EDGES, form)}))
    assert edges_of(data) == as_sets(EDGES, "#t{}")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cut.txt", "12 30\n" + rows(EDGES[:-2]), "size as 30 edges, but 28 follow"),
        ("cut.mtx", "%%" + MARKET + rows(LOWER[:-2]), "not valid Matrix Market data, or is cut"),
        ("tree.txt", "5 4\n1 2\n2 3\n3 4\n4 5\n", "may be the graph's size, or an edge"),
        ("r.csv", "userId,movieId\n" + rows(RATINGS, "{},{}"), "userId 1 and movieId 1.*bipartite"),
        ("bare.csv", "P7,P9\nP1,P2\nP2,P3\n", "If it has no header"),
        ("gap.csv", "from,to,label\na,b,1\nb,c,0\nc,d,\n", "row 4: 'label' is ''"),
        ("typo.csv", "from,to,y\n" + "a,b,1\nb,c,0\n" * 9 + "c,d,l\n", "row 20: 'y' is 'l'"),
    ],
)
def test_refusals_name_the_true_cause(write, name, text, message):
    with pytest.raises(LabError, match=message):
        load_dataset(write({name: text}) / name)


TWO_SIDED = {
    "out.films": "% bip unweighted\n" + rows(RATINGS),
    "wide.mtx": "%%MatrixMarket matrix coordinate pattern general\n5 8 26\n" + rows(RATINGS),
    "named.csv": "source,target\n" + rows(RATINGS, "u{},f{}"),
    "binds.csv": "drug,target\n" + rows(RATINGS, "D{},P{}"),
    "said.csv": "userId,movieId,rating,timestamp\n" + rows(RATINGS, "{},{},4,964982703"),
}


@pytest.mark.parametrize("name", TWO_SIDED)
def test_two_sides_keep_their_nodes_apart(write, name):
    data = load_dataset(write({name: TWO_SIDED[name]}) / name, bipartite="said" in name or None)
    assert np.bincount(data.sides).tolist() == [5, 8] and not data.directed
    assert np.bincount(data.sides, data.degrees).tolist() == [len(RATINGS)] * 2


def test_two_columns_may_name_one_set_of_nodes():
    data = load_dataset(pd.DataFrame(EDGES, columns=["caller", "callee"]), bipartite=False)
    assert edges_of(data) == as_sets(EDGES) and data.sides is None


def test_graphs_in_memory_are_two_sided_by_their_attribute_or_on_request():
    graph = nx.davis_southern_women_graph()
    sides = [side for _, side in graph.nodes(data="bipartite")]
    data = load_dataset(graph)
    assert data.sides.tolist() == sides and data.attributes is None
    assert load_dataset(data.to_networkx()).sides.tolist() == sides
    bare = nx.Graph(list(graph.edges))
    coloured = dict(zip(bare, load_dataset(bare, bipartite=True).sides, strict=True))
    assert all(coloured[u] + coloured[v] == 1 for u, v in bare.edges)
    with pytest.raises(LabError, match="cycle of odd length"):
        load_dataset(nx.cycle_graph(5), bipartite=True)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [("label", 1, 0), ("Y", 1.0, 0.0), ("interacts", "Yes", "no"), ("class", True, False)],
)
def test_a_row_that_says_no_link_is_no_edge(write, name, yes, no):
    table = pd.DataFrame(EDGES, columns=["source", "target"]).assign(**{name: [yes, no] * 15})
    for source in table, write({"pairs.csv": table.to_csv(index=False)}):
        data = load_dataset(source)
        assert edges_of(data) == as_sets(EDGES[::2]) and data.num_nodes == 12
    assert edges_of(load_dataset(table, columns={"link": None, "class": None})) == as_sets(EDGES)


def test_a_pair_that_is_both_a_link_and_none_is_left_out():
    table = pd.DataFrame({"from": list("abcb"), "to": list("bcda"), "label": [1, 1, 0, 0]})
    data = load_dataset(table)
    assert edges_of(data) == as_sets(["bc"]) and "both as a link and as none" in str(data.notes)
    assert edges_of(load_dataset(table, directed=True)) == as_sets(["ab", "bc"])


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("CCO, CCN, xyz", {"smiles": ["CCO", "CCN", "xyz"]}),
        ("xyz, CCO", {"smiles": ["xyz", "CCO"]}),
        ("CCO CCN\nCCC", {"smiles": ["CCO", "CCN", "CCC"]}),
        ("CCO,\n\nxyz,\n", {"smiles": ["CCO", "xyz"]}),
        ("CCO ethyl alcohol\nC#N", {"smiles": ["CCO", "C#N"], "name": ["ethyl alcohol", ""]}),
        ("1,2-diol\tOCCO", {"name": ["1,2-diol"], "smiles": ["OCCO"]}),
        ("ethanol CCO\nan amine CCN", {"name": ["ethanol", "an amine"], "smiles": ["CCO", "CCN"]}),
        ("Id;SMILES;pH\n007;CCO;7", {"Id": ["007"], "smiles": ["CCO"], "pH": ["7"]}),
    ],
)
def test_pasted_molecules(text, columns):
    assert read_pasted(text).to_dict("list") == columns
