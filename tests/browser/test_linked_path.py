"""From a point on the map to the numbers behind one weight, with real clicks."""

import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks import charts
from tests.browser.actions import download, part
from u2gnn_lab import explain
from u2gnn_lab.store.manage import list_runs

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")]

MARKUP = "<i>a</i> **b**"


@pytest.fixture(scope="module")
def run(server):
    return lab.train("MUTAG", preset="plus", epochs=3, folds=2, progress=False)


def url(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def switch(page, name, option):
    part(page, f"switch-{name}").get_by_text(option, exact=True).click()
    expect(page).to_have_url(re.compile(f"{name}="))


def pick(page, label, option):
    charts.settle(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()


def test_train_then_follow_a_point_down_to_its_arithmetic(page):
    page.goto("/train?dataset=MUTAG")
    page.get_by_text("All settings").click()
    for tab, name in ("Training", "Epochs"), ("Evaluation", "Folds"):
        page.get_by_role("tab", name=tab).click()
        page.get_by_label(name, exact=True).fill("3")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Changed from the preset")).to_contain_text(f"{name.lower()} = 3")
    before = {listed.id for listed in list_runs()}
    page.get_by_role("button", name="Train on MUTAG").click()
    page.wait_for_url(
        lambda now: dict(parse_qsl(urlsplit(now).query)).get("run") not in {None, *before}
    )
    page.get_by_role("button", name="See embeddings").click()
    run = lab.load_run(url(page)["run"])

    graph = charts.loneliest(charts.places(page, "map"))[0]
    charts.click(page, "map", graph)
    expect(part(page, "headline")).to_contain_text(f"Graph {run.data.graph_ids[graph]} ")
    nearest = explain.nearest(run, graph, 6)["position"]
    assert set(charts.places(page, "nearest")) == set(nearest)
    page.get_by_role("button", name="Open in Attention").click()

    view = explain.inspect(run, graph)
    expect(part(page, "reading")).to_contain_text(f"Where node {view.most_varied_node()} ")
    oxygen = view.labels.index("O")
    node = int(view.neighbors(oxygen)[0])
    for clicked in oxygen, node:
        charts.click(page, "graph", clicked)
        expect(part(page, "reading")).to_contain_text(f"Where node {clicked} ")
    switch(page, "step", "2")
    own = run.attention(graph).query("node == @node and step == 2").set_index("neighbor")["weight"]
    expect(part(page, "weights")).to_contain_text(f"{own[node]:.3f}")
    bars = charts.traces(page, "weights")[0]
    assert_allclose(bars["x"], own.reindex(bars["customdata"]), atol=1e-5)

    neighbor = int(own.drop(node).idxmax())
    charts.click(page, "weights", neighbor)
    numbers = view.arithmetic(node, step=2)
    for _ in "after the click", "after a refresh":
        expect(part(page, "worked")).to_contain_text(f"= {own[neighbor]:.3f}")
        keys, _, scores, weights, _ = (panel["z"] for panel in charts.traces(page, "arithmetic"))
        assert_allclose(keys[:-1], [numbers.query, *numbers.keys], atol=1e-5)
        assert_allclose(np.ravel(scores[1:-1]), numbers.scores, atol=1e-5)
        assert_allclose(np.ravel(weights[1:-1]), numbers.weights, atol=1e-5)
        assert (url(page)["graph"], url(page)["node"]) == (str(graph), str(node))
        page.reload()


def test_contributions_add_up_and_an_edit_moves_the_prediction(page, run):
    view = explain.inspect(run, 3, "held-out")
    page.goto(f"/attention?run={run.path.name}&graph=3&node=4&view=contributions")
    expect(page.get_by_text(f"Fold {view.fold}'s model predicts")).to_be_visible()
    charts.places(page, "graph")
    shares, best = charts.traces(page, "graph")[-1]["color"], view.logits.idxmax()
    assert sum(shares) + view.bias[best] == pytest.approx(view.logits[best], abs=1e-4)

    switch(page, "view", "What if")
    neighbor = int(view.neighbors(4)[0])
    for label, option, after in [
        ("Remove its edge to", f"{neighbor} · ", cut := view.edit([(4, neighbor)])),
        ("Change its label to", "Cl", changed := cut.edit(relabel={4: "Cl"})),
        ("Remove a node", "4 · ", changed.edit(remove_nodes=[4])),
    ]:
        pick(page, label, option)
        page.wait_for_function(
            """p => Math.abs(document.querySelector(".st-key-what-if .js-plotly-plot")
                ?._fullData?.[1].x.at(-1) - p) < 1e-6""",
            arg=after.probabilities.iloc[-1],
        )
    expect(page.get_by_text("Click another node to follow")).to_be_visible()
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.get_by_text("Edit around node 4")).to_be_visible()


def test_tsne_arrives_from_the_worker_and_can_be_circled_and_exported(page, run):
    page.goto(f"/embeddings?run={run.path.name}&map=tsne&perplexity=12")
    expect(page.get_by_text("Meanwhile, this is PCA")).to_be_visible()
    expect(part(page, "map")).to_contain_text("t-SNE 1")
    expect(page.get_by_text(re.compile(r"Trustworthiness 0\.\d\d|1\.00"))).to_be_visible()

    spots = charts.places(page, "map")
    (left, top), (right, bottom) = np.percentile(list(spots.values()), [10, 70], axis=0)
    part(page, "map").get_by_label("Lasso Select").click()
    charts.settle(page)
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in (right, top), (right, bottom), (left, bottom), (left, top):
        page.mouse.move(*corner, steps=4)
    page.mouse.up()
    said = page.get_by_text(re.compile(r"^\d+ graphs selected")).inner_text()
    x, y = np.transpose(list(spots.values()))
    depth = np.min([x - left, right - x, y - top, bottom - y], axis=0)
    assert (depth > 2).sum() <= int(said.split()[0]) <= (depth > -2).sum()

    page.get_by_role("button", name="Export").click()
    table = pd.read_csv(download(page, "Coordinates (CSV)"))
    assert_allclose(table[["x", "y"]], explain.project(run, "tsne", perplexity=12).xy)
    assert "t-SNE 1" in download(page, "Figure (HTML, works offline)").read_text("utf-8")


def test_the_slider_moves_through_the_epochs_and_a_node_leads_to_attention(page, run):
    page.goto(f"/embeddings?run={run.path.name}&map=epochs")
    first = charts.places(page, "map")
    rail = part(page, "map").locator(".slider-rail-touch-rect")
    rail.click(position={"x": rail.bounding_box()["width"] - 5, "y": 10})
    expect(part(page, "map")).to_contain_text("Epoch 3")
    assert charts.places(page, "map") != first

    page.goto(f"/embeddings?run={run.path.name}&level=nodes")
    spots = charts.places(page, "map")
    charts.click(page, "map", item := max(spots, key=lambda item: spots[item][0]))
    page.get_by_role("button", name="Open in Attention").click()
    graph = run.data.graph_of_node[item]
    expect(part(page, "reading")).to_contain_text(f"node {item - run.data.graph_ptr[graph]} ")
    assert url(page)["graph"] == str(graph)


def test_markup_shows_as_typed_in_a_neighbourhood_view(page):
    star = np.array([(0, leaf) for leaf in range(1, 400)])
    data = lab.GraphDataset.from_edges(
        [400] * 6,
        np.concatenate([star + 400 * graph for graph in range(6)]),
        [MARKUP, "b"] * 3,
        node_labels=["<b>x</b>", "$y$"] * 1200,
    )
    run = lab.train(data, epochs=1, folds=2, hidden=4, progress=False)
    page.goto(f"/attention?run={run.path.name}&graph=0&node=0")
    expect(part(page, "graph")).to_contain_text(re.compile(r"Neighbourhood view: 6\d of 400"))
    expect(part(page, "reading")).to_contain_text("node 0 (<b>x</b>)")
    expect(part(page, "weights")).to_contain_text("0 · <b>x</b> (itself)")
    expect(part(page, "weights")).to_contain_text("more neighbours were not drawn")
    page.get_by_role("link", name="Embeddings").click()
    expect(part(page, "headline")).to_contain_text(f"class {MARKUP}")
    expect(part(page, "map")).to_contain_text(f"class {MARKUP}")
