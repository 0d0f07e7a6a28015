"""From a point on the map to the numbers behind one weight, with real clicks."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks import charts
from tests.browser.actions import (
    arrived,
    download,
    hasty_click,
    link,
    navigate,
    part,
    pick,
    switch,
    url,
)
from u2gnn_lab import explain

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")]

MARKUP = "<i>a</i> **b**"


@pytest.fixture(scope="module")
def run(server):
    return lab.train("MUTAG", preset="plus", epochs=3, folds=2, progress=False)


def plot(page, key, expression):
    charts.settle(page)
    return part(page, key).locator(".js-plotly-plot").evaluate(f"plot => {expression}")


def drag(page, *corners):
    page.mouse.move(*corners[0])
    page.mouse.down()
    for corner in corners[1:]:
        page.mouse.move(*corner, steps=4)
    page.mouse.up()


def ringed(page):
    """The points of the map that have the ring of the selected."""
    return plot(
        page,
        "map",
        """{
            const ring = plot._fullData.find(trace => trace.name == "selected");
            const under = (x, y) => ring.x.some((u, i) => Math.hypot(u - x, ring.y[i] - y) < 1e-5);
            return plot._fullData.flatMap(
                one => one.customdata?.filter((_, i) => under(one.x[i], one.y[i])) ?? []);
        }""",
    )


def test_follow_a_point_down_to_its_arithmetic(page):
    run = lab.train("MUTAG", epochs=2, folds=3, hidden=16, progress=False)
    page.goto(f"/embeddings?run={run.path.name}")
    graph = charts.loneliest(charts.places(page, "map"))[0]
    charts.click(page, "map", graph)
    expect(part(page, "headline")).to_contain_text(f"Graph {run.data.graph_ids[graph]} ")
    nearest = explain.nearest(run, graph, 6)["position"]
    assert set(charts.places(page, "nearest")) == set(nearest)
    link(page, "Open in Attention").click()

    view = explain.inspect(run, graph, "held-out")
    expect(part(page, "reading")).to_contain_text(f"Where node {view.most_varied_node()} ")
    oxygen = view.labels.index("O")
    node = int(view.neighbors(oxygen)[0])
    for clicked in oxygen, node:
        charts.click(page, "graph", clicked)
        expect(part(page, "reading")).to_contain_text(f"Where node {clicked} ")
    switch(page, "step", "2")
    table = run.attention(graph, view.fold).query("node == @node and step == 2")
    own = table.set_index("neighbor")["weight"]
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


def test_a_quick_click_picks_the_point_under_it_and_not_the_one_just_left(page, run):
    page.goto(f"/embeddings?run={run.path.name}")
    spots = charts.places(page, "map")
    left, clicked = charts.loneliest(spots)[:2]
    hasty_click(page, spots[left], spots[clicked])
    expect(page).to_have_url(re.compile("graph="))
    assert url(page)["graph"] == str(clicked)


def test_contributions_add_up_and_an_edit_moves_the_prediction(page, run):
    view = explain.inspect(run, 3, "held-out")
    page.goto(f"/attention?run={run.path.name}&graph=3&node=4&view=contributions")
    expect(page.get_by_text(f"by fold {view.fold}'s model")).to_be_visible()
    charts.places(page, "graph")
    shares, best = charts.traces(page, "graph")[-1]["color"], view.logits.idxmax()
    assert sum(shares) + view.bias[best] == pytest.approx(view.logits[best], abs=1e-4)

    pick(page, "Score of the class", "not mutagenic" if best == 1 else re.compile("^mut"))
    expect(page).to_have_url(re.compile(f"class={-best}"))
    page.reload()
    expect(part(page, "sum").locator(".ytick").last).to_contain_text("score of")
    assert sum(charts.traces(page, "sum")[0]["x"]) == pytest.approx(view.logits[-best], abs=1e-4)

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
    page.reload()  # the link carries the edits
    expect(page.get_by_text("Click another node to follow")).to_be_visible()
    expect(part(page, "what-if")).to_contain_text(f"{after.probabilities.iloc[-1]:.3f}")
    expect(part(page, "graph")).to_contain_text("removed")
    expect(part(page, "graph")).not_to_contain_text("itself")
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.get_by_text("Edit around node 4")).to_be_visible()


def test_a_neighbour_that_a_hop_did_not_draw_is_not_swapped_for_another(page):
    run = lab.train("MUTAG", preset="plus", neighbors=2, epochs=1, folds=2, progress=False)
    graph, node, neighbor = next(
        (graph, node, u)
        for graph in range(188)
        for view in [explain.inspect(run, graph)]
        for node in range(len(view.names))
        for u in set(view.sequence(node, 1)) - set(view.sequence(node, 2))
    )
    place = f"graph={graph}&node={node}&neighbor={neighbor}"
    page.goto(f"/attention?run={run.path.name}&view=arithmetic&{place}")
    query = explain.inspect(run, graph, "held-out").arithmetic(node).query
    expect(part(page, "arithmetic")).to_contain_text("".join(f"{x:z.2f}" for x in query))
    switch(page, "hop", "2")
    expect(part(page, "worked")).to_contain_text(f"did not draw node {neighbor} ")
    switch(page, "hop", "1")
    expect(part(page, "worked")).to_contain_text("Softmax")


def test_the_encoders_errors_are_the_same_on_the_map_in_the_list_and_in_what_if(page):
    run = lab.train("MUTAG", mode="unsupervised", epochs=1, folds=3, hidden=16, progress=False)
    models = [run.model(fold.number) for fold in run.splits.folds]
    wrong = sorted(
        graph
        for model, fold in zip(models, run.splits.folds, strict=True)
        for graph in fold.test[
            model.predict(run.data.subset(fold.test)) != run.data.labels[fold.test]
        ]
    )
    assert len(wrong) != (~run.predictions()["correct"]).sum()
    page.goto(f"/embeddings?run={run.path.name}&source=encoder&color=error&graph={wrong[3]}")
    expect(part(page, "map")).to_contain_text("wrong")
    assert charts.traces(page, "map")[1]["customdata"] == wrong
    link(page, "Open in Attention").click()
    switch(page, "view", "What if")
    expect(part(page, "verdict")).to_contain_text("That is wrong")
    page.get_by_text(f"Only the {len(wrong)} misclassified").click()
    expect(page).to_have_url(re.compile("only="))
    pick(page, "Graph", re.compile(f"^{wrong[1]} · ✗ misclassified"))
    expect(page).to_have_url(re.compile(f"graph={wrong[1]}\\b"))
    expect(part(page, "verdict")).to_contain_text("That is wrong")


def test_a_map_keeps_its_zoom_tool_and_selection_through_clicks_and_back(page, run):
    page.goto(f"/embeddings?run={run.path.name}&map=tsne&perplexity=12&color=error")
    expect(page.get_by_text("Meanwhile, this is PCA")).to_be_visible()
    expect(part(page, "map")).to_contain_text("t-SNE 1")
    expect(page.get_by_text(re.compile(r"Trustworthiness 0\.\d\d|1\.00"))).to_be_visible()

    how = "[plot._fullLayout.xaxis.range, plot._fullLayout.dragmode, plot._fullData[1].visible]"
    whole = plot(page, "map", how)[0]
    low, high = np.percentile(list(charts.places(page, "map").values()), [3, 97], axis=0)
    drag(page, low, high)
    part(page, "map").locator(".legendtoggle").nth(1).click()
    page.wait_for_function("document.querySelector('.st-key-map .js-plotly-plot').data[1].visible")
    part(page, "map").get_by_label("Lasso Select").click()
    kept = plot(page, "map", how)
    assert np.ptp(kept[0]) < np.ptp(whole) and kept[1:] == ["lasso", "legendonly"]

    spots = charts.places(page, "map")
    (left, top), (right, bottom) = np.percentile(list(spots.values()), [20, 70], axis=0)
    inside = [g for g, (x, y) in spots.items() if low[0] < x < high[0] and low[1] < y < high[1]]
    for graph in [graph for graph in charts.loneliest(spots) if graph in inside][:2]:
        charts.click(page, "map", graph)
        expect(part(page, "headline")).to_contain_text(f"Graph {graph} ")
        assert plot(page, "map", how) == kept and ringed(page) == [graph]

    x, y = np.transpose(list(charts.places(page, "map").values()))
    drag(page, (left, top), (right, top), (right, bottom), (left, bottom), (left, top))
    said = part(page, "caught").inner_text()
    depth = np.min([x - left, right - x, y - top, bottom - y], axis=0)
    assert (depth > 2).sum() <= int(said.split()[0]) <= (depth > -2).sum()
    address = page.url

    link(page, "Open in Attention").click()
    arrived(page, "Attention")
    page.go_back()
    expect(part(page, "caught")).to_have_text(said, use_inner_text=True)
    assert page.url == address and plot(page, "map", how) == kept
    assert len(ringed(page)) == int(said.split()[0])

    for kind, start in ("SVG", b"<svg"), ("PNG", b"\x89PNG"):
        with page.expect_download() as started:
            part(page, "map").get_by_label(f"Download as {kind}").click()
        assert started.value.path().read_bytes().startswith(start)
    page.get_by_role("button", name="Export").click()
    table = pd.read_csv(download(page, "Coordinates (CSV)"))
    assert_allclose(table[["x", "y"]], explain.project(run, "tsne", perplexity=12).xy)
    assert "t-SNE 1" in download(page, "Figure (HTML, works offline)").read_text("utf-8")


def test_a_point_stays_ringed_through_the_epochs(page, run):
    page.goto(f"/embeddings?run={run.path.name}&map=epochs&graph=7")
    first = charts.places(page, "map")
    rail = part(page, "map").locator(".slider-rail-touch-rect")
    rail.click(position={"x": rail.bounding_box()["width"] - 5, "y": 10})
    expect(page).to_have_url(re.compile("frame=3"))
    spots = charts.places(page, "map")
    assert spots != first and 7 in ringed(page)

    graph = next(graph for graph in charts.loneliest(spots) if graph != 7)
    charts.click(page, "map", graph)
    for again in False, True:
        if again:
            page.reload()
        expect(part(page, "headline")).to_contain_text(f"Graph {graph} ")
        expect(part(page, "map")).to_contain_text("Epoch 3")
        assert ringed(page) == [graph]


def test_a_lasso_of_nodes_names_their_labels_and_leads_to_attention(page, run):
    page.goto(f"/embeddings?run={run.path.name}&level=nodes")
    spots = list(charts.places(page, "map").values())
    part(page, "map").get_by_label("Box Select").click()
    charts.settle(page)
    drag(page, np.min(spots, axis=0) - 4, np.max(spots, axis=0) + 4)
    counts = explain.project(run, level="nodes").table()["label"].value_counts()
    caught = f"Labels: {counts['C']:,} × C, {counts['O']} × O, {counts['N']} × N"
    expect(part(page, "caught")).to_contain_text(caught)
    place = url(page)
    link(page, "Open in Attention").click()
    expect(part(page, "reading")).to_contain_text(f"node {place['node']} ")
    assert url(page)["graph"] == place["graph"]


def test_at_1024_pixels_no_text_is_cut_off_or_overprinted(page):
    names = [f"Left-Hippocampus-{n}" for n in range(8)]
    edges = np.array([(node, node + 1) for node in range(7)])
    data = lab.GraphDataset.from_edges(
        [8] * 24,
        np.concatenate([edges + 8 * graph for graph in range(24)]),
        [f"a rather long class, {n}" for n in range(6)] * 4,
        node_ids=np.array(names * 24, object),
    )
    run = lab.train(data, epochs=1, folds=2, hidden=4, neighbors=16, progress=False)
    page.set_viewport_size({"width": 1024, "height": 900})

    def boxes(key, selector):
        return plot(page, key, f"""[...plot.querySelectorAll("{selector}")].map(one => {{
            const {{left, top, right, bottom}} = one.getBoundingClientRect();
            return [left, top, right, bottom];
        }})""")  # fmt: skip

    page.goto(f"/attention?run={run.path.name}&node=1")
    for node in 0, 7:
        charts.click(page, "graph", node)
        expect(part(page, "weights")).to_contain_text(f"{names[node]} (itself)")
        frame, tags = boxes("graph", ".main-svg")[0], np.array(boxes("graph", ".annotation .bg"))
        assert (
            len(tags) == 2 and (tags[:, :2] >= frame[:2]).all() and (tags[:, 2:] <= frame[2:]).all()
        )

    page.goto(f"/datasets?dataset={run.path.name}")
    expect(part(page, "sizes")).to_contain_text("class, 5")
    (title,), (legend,) = (boxes("sizes", one) for one in (".gtitle", ".legend .bg"))
    assert legend[1] >= title[3]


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
    navigate(page, "Embeddings")
    expect(part(page, "headline")).to_contain_text(f"class {MARKUP}")
    expect(part(page, "map")).to_contain_text(f"class {MARKUP}")
