"""The figures show the library's numbers. They are tested here, beside the runs they need."""

import html
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import u2gnn_lab as lab
from u2gnn_lab import explain, figures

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


def test_an_edit_moves_the_numbers_but_not_the_nodes(runs):
    before = explain.inspect(runs["plus"], 1)
    after = before.edit(remove_nodes=["b"])
    old, new = (trace(figures.attention_graph(view), "nodes") for view in (before, after))
    assert list(new.customdata) == [0, *range(2, 10)]
    assert np.array_equal(new.x, np.delete(old.x, 1))
    chart = figures.what_if(before, after, "c")
    assert_allclose(trace(chart, "after").x[-3:], after.probabilities)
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
    from plotly.callbacks import Points

    run = runs["plus"]
    controls, halves, _ = figures.attention_widget(run, graph=2).children
    graph, node, hop, _, _ = controls.children
    picture, bars = halves.children
    graph.value, hop.value = 6, 3
    picture.data[-1]._dispatch_on_click(Points(point_inds=[7]), None)
    assert node.value == 7
    assert_allclose(bars.data[0].x, explain.inspect(run, 6).weights(7, hop=3)["weight"])
