"""The figures show the library's numbers. They are tested here, beside the runs they need."""

import html
import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.decomposition import PCA

import u2gnn_lab as lab
from u2gnn_lab import explain, figures
from u2gnn_lab.app.highlight import highlight
from u2gnn_lab.explain import space
from u2gnn_lab.explain.projection import epoch_maps
from u2gnn_lab.figures import theme
from u2gnn_lab.figures.on_graph import without_node

MARKUP = "<b>$x$</b>"


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


def notes(figure):
    return [note.text for note in figure.layout.annotations]


def test_the_bars_and_the_graph_show_the_weights(run):
    stage = {"hop": run.config.hops, "step": 2, "head": run.config.heads}
    table = explain.inspect(run, 5).weights("a", **stage)
    bars = figures.attention_weights(run, 5, "a", **stage)
    for name, column in {"trained": "weight", "uniform": "uniform"}.items():
        assert_allclose(trace(bars, name).x, table[column])
    assert_allclose(trace(bars, "untrained").x, table["untrained"])
    assert notes(bars).count("<i>not drawn</i>") == (table["draws"] == 0).sum()

    picture = figures.attention_graph(run, 5, "a", **stage)
    hover = trace(picture, "nodes").hovertext
    for position, weight in table["weight"].items():
        assert (f"{weight:.3f}" in hover[position]) == (weight > 0)
    assert f"itself: <b>{table['weight'][0]:.2f}</b>" in notes(picture)


def test_the_heat_maps_show_the_weights(run):
    view = explain.inspect(run, 5)
    assert_allclose(figures.attention_steps(view).data[0].z, view.steps(0))
    assert_allclose(figures.attention_matrix(view, step=2).data[0].z, view.matrix(0, step=2))
    assert_allclose(figures.attention_matrix(view, node=None).data[0].z, view.graph_matrix())
    keys, products, scores, weights, values = (
        np.array(panel.z) for panel in figures.attention_arithmetic(view).data
    )
    assert_allclose(keys[0] * keys[1:-1], products[1:-1])
    assert_allclose(products[1:-1].sum(1) / np.sqrt(keys.shape[1]), scores[1:-1, 0])
    assert_allclose(weights[1:-1, 0], view.arithmetic().weights)
    assert_allclose(weights[1:-1, 0] @ values[1:-1], values[-1])


def test_the_colours_and_the_waterfall_add_up_to_the_held_out_score(runs):
    run = runs["plus"]
    view = explain.inspect(run, 3, "held-out")
    colours = trace(figures.contributions(run, 3, "no"), "nodes").marker.color
    assert sum(colours) + view.bias["no"] == pytest.approx(view.logits["no"], abs=1e-4)
    steps = figures.contribution_sum(run, 3, "no", versus="yes").data[0].x
    assert sum(steps) == pytest.approx(view.logits["no"] - view.logits["yes"], abs=1e-4)
    with pytest.raises(lab.LabError, match="maybe, no, yes"):
        figures.contributions(run, 3, "perhaps")


def test_contributions_are_by_default_to_the_lead_over_the_runner_up(run):
    view = explain.inspect(run, 3, "held-out")
    second, best = sorted(view.logits)[-2:]
    assert sum(figures.contribution_sum(run, 3).data[0].x) == pytest.approx(best - second, abs=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-8])
def test_a_predicted_number_is_drawn_with_its_sign_and_its_figures(graphs, train, unit):
    run = train(graphs.with_labels(unit * np.linspace(-3.5, -3, 30)), hidden=4, epochs=1)
    before = explain.inspect(run, 1)
    after = before.edit(remove_nodes=range(1, 9))
    chart = figures.what_if(before, after)
    for bar, view in zip(chart.data[-2:], (before, after), strict=True):
        assert bar.x[0] == view.prediction.iloc[0] < 0
        assert float(bar.text[0]) == pytest.approx(bar.x[0], rel=0.01, abs=0)
        assert chart.layout.xaxis2.range[0] < bar.x[0]
    total = figures.contribution_sum(before).data[0].text[-1]
    assert float(total) == pytest.approx(before.prediction.iloc[0], rel=0.01, abs=0)


def test_the_same_class_chart_says_how_many_nodes_it_rests_on_and_needs_a_few(runs, monkeypatch):
    (row,) = explain.same_class_attention(runs["paper"]).itertuples()
    assert (
        f"({row.nodes} nodes)"
        in figures.same_class_attention(runs["paper"]).layout.yaxis.ticktext[0]
    )
    monkeypatch.setattr("u2gnn_lab.explain.statistics.MOST_NODES", 5)  # so, one graph
    with pytest.raises(lab.LabError, match="too few to tell"):
        figures.same_class_attention(runs["paper"])


def test_an_edit_moves_the_numbers_but_not_the_nodes(runs):
    before = explain.inspect(runs["plus"], 1)
    after = before.edit(remove_nodes=["b"])
    old, new = (trace(figures.attention_graph(view), "nodes") for view in (before, after))
    assert list(new.customdata) == [0, *range(2, 10)]
    assert np.array_equal(new.x, np.delete(old.x, 1))
    chart = figures.what_if(before, after, "c")
    assert_allclose(chart.data[-1].x, after.probabilities)
    assert_allclose(trace(chart, "after").x[:2], after.weights("c")["weight"])
    assert notes(chart).count("<i>removed</i>") == 1
    assert notes(figures.what_if(before, after, "b")).count("<i>removed</i>") == 3


@pytest.mark.parametrize(
    "color", ["class", "prediction", "error", "label", "degree", "size", "position"]
)
def test_every_colouring_shows_every_point_once(runs, color):
    for draw in figures.embedding_map, figures.embedding_epochs:
        figure = draw(runs["paper"], level="nodes", color=color)
        assert {one.type for one in figure.data} == {"scatter"}  # no WebGL
        assert sorted(item for one in figure.data for item in one.customdata) == list(range(300))


def test_a_label_has_one_colour_on_the_map_and_in_a_drawing(runs):
    run = runs["paper"]
    on_map = figures.embedding_map(run, level="nodes", color="label")
    dots = trace(figures.graph(run.data, 0), "nodes")
    assert list(dots.marker.color) == [trace(on_map, label).marker.color for label in dots.text]


def test_points_stand_where_the_map_puts_them(runs):
    run = runs["plus"]
    wrong = trace(figures.embedding_map(run, color="error"), "wrong")
    assert list(wrong.customdata) == list(np.flatnonzero(~run.predictions()["correct"]))
    assert_allclose(wrong.x, explain.project(run).xy[list(wrong.customdata), 0], rtol=1e-5)
    assert [frame.name for frame in figures.embedding_epochs(run).frames] == list("0123")


def test_names_stay_text(graphs, train):
    data = replace(
        graphs,
        label_names=(MARKUP, "B", "C", "D"),
        classes=(MARKUP, "no", "yes"),
        graph_ids=(MARKUP, *graphs.graph_ids[1:]),
        node_ids=np.array([MARKUP, *graphs.node_ids[1:]], object),
    )
    run = train(data, hidden=4, epochs=1)
    view = explain.inspect(run)
    drawn = [figures.graph(data), figures.what_if(view, view.edit())]
    for name in figures.__all__:
        if name.startswith(("attention_", "embedding_", "label_")) and name != "attention_widget":
            drawn.append(getattr(figures, name)(run))
    drawn += [figures.contributions(run, 0, MARKUP), figures.contribution_sum(run, 0, MARKUP)]
    texts = [str(figure.to_plotly_json()) for figure in drawn]
    assert not any("$" in text for text in texts)
    assert [MARKUP in html.unescape(text) for text in texts].count(False) == 1  # the entropy's


def test_the_widget_follows_its_controls_and_clicks(runs):
    run = runs["plus"]
    controls, canvas = figures.attention_widget(run, graph=2).children
    graph, node, hop, _, _ = controls.children
    graph.value, hop.value = 6, 3
    canvas._handle_custom_msg(7, [])
    assert node.value == 7
    assert (
        json.loads(canvas.figures.value)[1] == figures.attention_weights(run, 6, 7, hop=3).to_json()
    )


def test_long_names_stay_distinct_and_are_whole_under_the_pointer(graphs, train):
    ids = [f"Left-Hippocampus-{n}-anterior-part-of-the-head" for n in range(10)]
    run = train(replace(graphs, node_ids=np.array(ids * 30, object)), hidden=4, epochs=1)
    view = explain.inspect(run)
    bars, matrix = figures.attention_weights(view), figures.attention_matrix(view, node=None)
    for axis in bars.layout.yaxis, matrix.layout.xaxis, figures.attention_steps(view).layout.xaxis:
        assert len(set(axis.ticktext)) == len(axis.ticktext) > 1
        assert max(map(len, axis.ticktext)) < 45
    assert ids[1] in trace(bars, "trained").hovertext[1]
    assert ids[0] in matrix.data[0].hovertext[0][0]
    tags = [tag.split(":")[0] for tag in notes(figures.attention_graph(view))]
    assert len(set(tags)) == len(tags)
    assert theme.shortened(["Left-Hippocampus-0", "Left-Hippocampus-1"], 12)[1] == "Left-…mpus-1"


def test_the_numbers_of_a_wide_head_are_written_out(runs):
    figure = figures.attention_arithmetic(runs["plus"])
    assert figure.data[0].z.shape[1] == 16
    assert all(panel.texttemplate == "%{text}" for panel in figure.data)


def test_a_removed_node_leaves_a_cross_and_no_ring(runs):
    before = explain.inspect(runs["plus"], 1)
    figure = without_node(before.edit(remove_nodes=[4]), 4)
    (cross,) = (one for one in figure.data if one.mode == "markers" and one.name != "nodes")
    assert cross.marker.symbol == "x-thin" and not notes(figure)
    assert cross.x[0] == trace(figures.attention_graph(before), "nodes").x[4]


def test_the_chosen_point_is_ringed_outside_the_sample_and_through_the_epochs(runs, monkeypatch):
    run = runs["plus"]
    moving = figures.embedding_epochs(run, selected=[7])
    for frame, xy in zip(moving.frames, epoch_maps(run)[1].values(), strict=True):
        assert_allclose([frame.data[-1].x[0], frame.data[-1].y[0]], xy[7])

    monkeypatch.setitem(space.MOST_POINTS, "graphs", 20)
    made, x = explain.project(run), run.graph_embeddings().astype(float)
    outsider = next(graph for graph in range(30) if graph not in made.items)
    ring = figures.embedding_map(made, selected=[outsider]).data[-1]
    expected = PCA(2).fit(x[made.items]).transform(x[[outsider]])[0]
    assert_allclose(np.abs([ring.x[0], ring.y[0]]), np.abs(expected), atol=1e-5)
    made = explain.project(run, "tsne")
    ring = figures.embedding_map(made, selected=[outsider]).data[-1]
    assert ring.x[0] == made.xy[cdist(x[[outsider]], x[made.items]).argmin(), 0]
    assert "not sampled" in ring.name


def test_classes_read_as_their_titles_and_keep_their_values(graphs, train):
    titles = ("unsure", "harmless", "toxic")
    run = train(replace(graphs, class_titles=titles), hidden=4, epochs=1)
    assert [one.name for one in figures.embedding_map(run).data] == list(titles)
    assert figures.confusion(run).layout.xaxis.ticktext == titles
    assert "score of toxic" in figures.contribution_sum(run, 0, "yes").layout.yaxis.ticktext[-1]
    assert set(explain.project(run).table()["class"]) == {"yes", "no", "maybe"}


def test_the_highlight_is_a_node_that_favours_one_of_unlike_neighbours(runs):
    run = runs["plus"]
    spot = highlight(run)
    fold = explain.inspect(run, spot.graph, "held-out").fold
    table = run.attention(spot.graph, fold).query("hop == 1 and step == 1 and head == @spot.head")
    weights = table[table["node"] == "abcdefghij"[spot.node]].set_index("neighbor")["weight"]
    assert weights.idxmax() != "abcdefghij"[spot.node] and len(weights) > 2
    assert spot.entropy == pytest.approx(entropy(weights, base=len(weights)), abs=1e-5)
