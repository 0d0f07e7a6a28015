"""`explain` and `figures`."""

import base64
import json

import networkx as nx
import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.decomposition import PCA

from tests.contract.table import (
    NO_ATTENTION,
    NO_CLASSES,
    NO_NODE_PREDICTION,
    NO_TARGETS,
    WHOLE_GRAPHS,
    close,
    flat,
    numbers,
    row,
)
from u2gnn_lab import explain, figures

NO_SHARES = (
    NO_NODE_PREDICTION | NO_TARGETS | {"nodes": "no such sum", "own-model": "linear function"}
)
ONLY_NUMBERS = NO_TARGETS | {"not-numbers": "does not suit"}


def drawn_numbers(value):
    if isinstance(value, dict) and "bdata" in value:
        yield from np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"])
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from drawn_numbers(part)
    elif isinstance(value, int | float):
        yield value


def draws(figure, values):
    """Require each of these values among the numbers of the figure's traces."""
    drawn = np.array(list(drawn_numbers(json.loads(figure.to_json())["data"])), float)
    values = np.ravel(np.asarray(values, float))
    values = values[~np.isnan(values)]
    assert len(values) and np.isclose(values[:, None], drawn, 2e-3, 1e-3).any(1).all()


def view_of(kind):
    """Graph 0 under fold 1's model, or the only model of a run without folds."""
    return explain.inspect(kind.run, 0, None if kind.has("unlabelled") else 1)


def prediction_of(kind, graph):
    return flat(numbers(kind.run, kind, graph, fold=1))[0]


def own_weights(kind):
    """What `Run.attention` gives for that view, at the first hop, step and head."""
    table = kind.run.attention(0, None if kind.has("unlabelled") else 1)
    return table.query("hop == 1 and step == 1 and head == 1")


@row(
    "explain: inspect Inspection; Inspection: graph fold names position labels neighbors "
    "unavailable"
)
def an_inspection_is_of_the_graph_that_was_asked_for(kind):
    view = explain.inspect(kind.run, 0, None if kind.has("unlabelled") else 1)
    graph = kind.run.data.subset([0]).to_networkx()[0].to_undirected()
    assert isinstance(view, explain.Inspection) and view.fold in (None, 1)
    assert view.names == list(graph) and len(view.labels) == view.graph.num_nodes == len(graph)
    assert view.position(str(view.names[2])) == 2
    assert {view.names[u] for u in view.neighbors(2)} == set(graph[view.names[2]])
    assert bool(view.unavailable("attention")) == kind.has("own-model")


@row("Inspection: weights steps graph_matrix matrix sequence most_varied_node", NO_ATTENTION)
def every_view_of_attention_has_the_runs_weights(kind):
    view = view_of(kind)
    node = view.most_varied_node()
    expected = own_weights(kind).set_index(["node", "neighbor"])["weight"][view.names[node]]
    positions = [view.position(str(name)) for name in expected.index]
    assert set(view.sequence(node)) == set(positions)
    close(view.weights(node)["weight"][positions], expected)
    close(view.steps(node).iloc[0][positions], expected)
    close(view.graph_matrix().loc[node, positions], expected)
    close(view.matrix(node).loc[node, positions], expected)


@row(
    "explain: Arithmetic; Inspection: arithmetic; Arithmetic: nodes neighbors labels inputs query "
    "keys values weights scale scores output table input_table",
    NO_ATTENTION,
)
def the_arithmetic_is_equations_5_and_6(kind):
    view = view_of(kind)
    sums = view.arithmetic(1)
    assert isinstance(sums, explain.Arithmetic) and list(sums.nodes) == list(view.sequence(1))
    assert list(sums.table()["neighbor"]) == sums.neighbors and sums.labels[0] == view.labels[1]
    close(sums.scores, sums.keys @ sums.query / np.sqrt(len(sums.query)))
    close([sums.scale**2], [len(sums.query)])
    close(sums.weights, special.softmax(sums.scores))
    close(sums.output, sums.weights @ sums.values)
    close(sums.input_table().T, sums.inputs)


@row("Inspection: prediction at edit", NO_NODE_PREDICTION | NO_TARGETS)
def an_edited_graph_is_predicted_as_if_it_were_given(kind):
    view = view_of(kind)
    if kind.has("molecules"):  # the first molecule is toluene, and its last atom the methyl
        methyl = int(np.flatnonzero(view.graph.degrees == 1)[0])
        edited, given = view.edit(relabel={methyl: "Cl"}), "Clc1ccccc1"
    else:
        last = view.graph.num_nodes - 1
        edited, given = view.edit(remove_nodes=[last]), view.graph.piece(range(last))
    close(edited.at(0).prediction, prediction_of(kind, given))
    close(view.prediction, prediction_of(kind, view.graph))


@row("Inspection: probabilities logits", NO_NODE_PREDICTION | NO_CLASSES)
def probabilities_follow_from_the_logits(kind):
    view = view_of(kind)
    close(view.probabilities, prediction_of(kind, view.graph))
    if kind.has("not-several"):
        assert view.logits.idxmax() == view.probabilities.idxmax()


@row("Inspection: contributions bias; figures: contributions contribution_sum", NO_SHARES)
def contributions_add_up_to_the_score(kind):
    view = view_of(kind)
    shares = view.contributions()
    close(shares.sum() + view.bias, view.logits, 1e-3)
    draws(figures.contributions(view, target=shares.columns[0]), shares.iloc[:, 0])
    draws(figures.contribution_sum(view, target=shares.columns[0]), [view.bias.iloc[0]])


@row("explain: importance importances; figures: importances", NO_NODE_PREDICTION)
def occlusion_is_what_removing_the_node_does(kind):
    view = view_of(kind)
    table = explain.importances(view)
    method = "attention" if kind.has("unlabelled") else "occlusion"
    close(explain.importance(view, method=method), table[method])
    draws(figures.importances(view, table=table), table[method].dropna()[:1])
    if kind.has("not-unlabelled not-molecules"):
        node = int(view.neighbors(0)[0])
        first = np.argsort(-view.logits.to_numpy()[: 2 if kind.has("classes") else 1])
        signs = [1, -1][: len(first)]
        fall = (view.logits - view.edit(remove_nodes=[node]).logits).to_numpy()[first] @ signs
        close(table["occlusion"].iloc[node], fall, 1e-3)


@row(
    "explain: faithfulness Faithfulness; Faithfulness: curves table readable summary; "
    "figures: faithfulness",
    WHOLE_GRAPHS | NO_TARGETS,
)
def faithfulness_sums_up_its_own_changes(kind):
    result = explain.faithfulness(kind.run)
    assert isinstance(result, explain.Faithfulness) and "held-out" in result.summary()
    removed = result.changes.query("test == 'removed'").groupby("signal")["change"].mean()
    close(result.table()["removed"][removed.index], removed)
    assert set(result.readable()["Signal"]) == set(removed.index)
    draws(figures.faithfulness(result), result.curves().query("signal == 'occlusion'")["change"])


@row("explain: motif_recovery; figures: motif_recovery", {"": "no planted nodes"})
def only_a_set_with_planted_motifs_can_recover_them(kind):
    with pytest.raises(ValueError, match="no planted nodes"):
        figures.motif_recovery(kind.run)
    explain.motif_recovery(kind.run)  # tests/explain has runs that do


@row("explain: substructures; figures: substructures", WHOLE_GRAPHS | NO_TARGETS)
def a_substructure_is_found_where_it_is_said_to_be(kind):
    table = explain.substructures(kind.run, 2)
    for example in table.itertuples():
        label = explain.inspect(kind.run, int(example.graph)).labels[example.node]
        assert example.neighborhood.startswith(label)
    assert figures.substructures(kind.run, table).data


@row("explain: entropy label_attention; figures: attention_entropy label_attention", NO_ATTENTION)
def surveys_of_attention_agree_with_one_graph(kind):
    fold, view = None if kind.has("unlabelled") else 1, view_of(kind)
    weights = view.matrix(0, merged=False).iloc[0]
    expected = stats.entropy(weights) / np.log(len(weights)) if len(weights) > 1 else 1
    close(explain.entropy(kind.run, fold=fold)["trained"][0], expected)
    table = explain.label_attention(kind.run, fold=fold)
    close(table.groupby("label")["weight"].sum(), 1)
    draws(figures.label_attention(kind.run, fold=fold), table["weight"][:1])
    assert figures.attention_entropy(kind.run, fold=fold).data


@row(
    "explain: same_class_attention; figures: same_class_attention",
    NO_ATTENTION | {"links": "neither classes nor labels", "nodes numbers": "neither classes"},
)
def attention_to_the_same_class_is_a_share(kind):
    table = explain.same_class_attention(kind.run)
    assert table[["trained", "untrained", "uniform"]].stack().between(0, 1).all()
    if table["nodes"].max() >= 30:
        draws(figures.same_class_attention(kind.run), (table["trained"] - table["uniform"])[:1])


@row("explain: nearest project Projection; Projection: xy table notes trustworthiness")
def maps_and_neighbours_are_of_the_runs_embeddings(kind):
    run = kind.run
    vectors = run.graph_embeddings() if kind.has("graphs") else run.node_embeddings()
    distances = np.sort(np.linalg.norm(vectors[1:] - vectors[0], axis=1))
    close(explain.nearest(run, 0, 3).filter(like="distance").iloc[:, 0], distances[:3])
    plane = explain.project(run)
    assert isinstance(plane, explain.Projection) and "variance" in " ".join(plane.notes)
    close(np.abs(plane.xy), np.abs(PCA(2).fit_transform(vectors.astype(float))), 2e-3)
    close(plane.table()[["x", "y"]], plane.xy)
    assert plane.trustworthiness is None or 0 <= plane.trustworthiness <= 1


@row("figures: embedding_map embedding_epochs curves compare_curves save")
def figures_of_training_draw_the_history(kind, tmp_path):
    run = kind.run
    draws(figures.embedding_map(run), explain.project(run).xy)
    assert [frame.name for frame in figures.embedding_epochs(run).frames] == ["0", "1", "2"]
    history = run.history()
    folds = history[history["fold"] >= 0] if history["fold"].max() >= 0 else history
    losses = folds.groupby("epoch")["train_loss"].mean()
    draws(figures.curves(run), losses)
    draws(figures.compare_curves([run], "train_loss"), losses)
    with pytest.raises(ValueError, match="must end in"):
        figures.save(figures.curves(run), tmp_path / "curves.doc")


@row("figures: scores", NO_TARGETS)
def the_figure_of_scores_draws_every_fold(kind):
    draws(figures.scores(kind.run), kind.run.score.folds)


@row(
    "figures: attention_graph attention_weights attention_steps attention_matrix "
    "attention_arithmetic attention_widget",
    NO_ATTENTION,
)
def figures_of_attention_draw_the_weights(kind):
    view = view_of(kind)
    weights = view.weights(0)["weight"]
    for figure in figures.attention_weights, figures.attention_steps, figures.attention_matrix:
        draws(figure(view), weights)
    draws(figures.attention_arithmetic(view), view.arithmetic(0).weights)
    assert f"{weights.iloc[0]:.2f}" in figures.attention_graph(view).to_json()
    assert figures.attention_widget(kind.run).children


@row("figures: what_if", NO_ATTENTION)
def what_if_draws_both_sides(kind):
    before = view_of(kind)
    after = before.edit(remove_edges=[(0, int(before.neighbors(0)[0]))])
    for view in before, after:
        draws(figures.what_if(before, after), view.weights(0)["weight"])


@row("figures: suggested_links", {"not-links": 'task="links"'})
def the_suggested_links_are_the_ones_drawn(kind):
    figure = figures.suggested_links(kind.run, kind.node, 2)
    names = {name for trace in figure.data for name in trace.hovertext or ()}
    assert set(kind.run.suggest(kind.node, 2)["target"].astype(str)) <= names


def first_target(kind):
    table = kind.run.predictions()
    if kind.has("several"):
        prefix = f"{kind.run.data.target_names[0]}: "
        table = table.filter(like=prefix).rename(columns=lambda name: name.removeprefix(prefix))
    return table


@row("figures: confusion calibration", NO_CLASSES | {"links": "does not suit"})
def the_confusion_matrix_is_scikit_learns(kind):
    counts, table = figures.confusion(kind.run).data[0].text, first_target(kind)
    close(counts, metrics.confusion_matrix(table["label"], table["predicted"]))
    assert np.sum(figures.calibration(kind.run).data[1].customdata) == len(table)


@row("figures: roc precision_recall", NO_CLASSES)
def the_curves_have_scikit_learns_areas(kind):
    titles = [one(kind.run).layout.title.text for one in (figures.roc, figures.precision_recall)]
    table, second = first_target(kind), 1 if kind.has("links") else kind.run.data.classes[-1]
    truth, scores = table["label"] == second, table["score" if "score" in table else f"p({second})"]
    assert f"{100 * metrics.roc_auc_score(truth, scores):.1f}%" in titles[0]
    assert f"{100 * metrics.average_precision_score(truth, scores):.1f}%" in titles[1]


@row("figures: parity residuals", ONLY_NUMBERS)
def figures_of_errors_draw_the_predictions(kind):
    for figure in figures.parity(kind.run), figures.residuals(kind.run):
        draws(figure, first_target(kind)["predicted"])


@row("figures: graph gallery size_distribution degree_distribution")
def figures_of_a_dataset_count_its_nodes(kind):
    data = kind.run.data
    graphs = [graph.to_undirected() for graph in data.to_networkx()]
    values = np.arange(len(graphs[0])) + 0.125
    draws(figures.graph(data, values=values), values)
    assert sum(np.sum(bars.y) for bars in figures.size_distribution(data).data) == len(graphs)
    counted = sum(np.sum(bars.y) for bars in figures.degree_distribution(data).data)
    assert counted == sum(map(nx.number_of_nodes, graphs)) and figures.gallery(data).data


@row("figures: target_distribution class_balance", NO_TARGETS | {"links": "no classes"}, "data")
def figures_of_the_targets_count_the_items(kind):
    data = kind.data
    count = data.num_nodes if kind.has("nodes") else len(data)
    bars = figures.target_distribution(data).data[0]
    assert np.sum(bars.x if bars.orientation == "h" else bars.y) == count
    if kind.has("classes not-several"):
        draws(figures.class_balance(data), np.unique(data.labels, return_counts=True)[1])
