"""From a point on the map to the numbers behind one weight, with real clicks."""

import re

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks import charts
from tests.app.jobs.waiting import until
from tests.browser.actions import (
    arrived,
    button,
    delayed_answers,
    download,
    hasty_click,
    link,
    navigate,
    part,
    pick,
    switch,
    url,
)
from tests.dashboard.pages import short_runs
from tests.notices import may_warn
from u2gnn_lab import explain
from u2gnn_lab.app.jobs.workers import MAPS
from u2gnn_lab.explain.projection import epoch_maps

pytestmark = [pytest.mark.browser, short_runs]

MARKUP = "<i>a</i> **b**"
PAPER = lab.Config(preset="paper", epochs=1, folds=2, hidden=4)


@pytest.fixture(scope="module")
def run(server):
    """Of the default length, and so with a dozen frames."""
    return lab.train("MUTAG", preset="plus", folds=2, hops=2, steps=2, progress=False)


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


def test_follow_a_point_down_to_its_arithmetic(page, run):
    page.goto(f"/embeddings?run={run.path.name}")
    spots = charts.places(page, "map")
    graph, just_left = charts.loneliest(spots)[:2]
    hasty_click(page, spots[just_left], spots[graph])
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
    table = run.attention(graph, view.fold).query(
        "node == @node and hop == 1 and step == 2 and head == 1"
    )
    own = table.set_index("neighbor")["weight"]
    expect(part(page, "weights")).to_contain_text(f"{own[node]:.3f}")
    bars = charts.traces(page, "weights")[0]
    assert_allclose(bars["x"], own.reindex(bars["customdata"]), atol=1e-5)

    neighbor = int(own.drop(node).idxmax())
    charts.click(page, "weights", neighbor)
    numbers = view.arithmetic(node, step=2)
    for again in False, True:
        if again:
            page.reload()
        expect(part(page, "worked")).to_contain_text(f"= {own[neighbor]:.3f}")
        keys, _, scores, weights, _ = (panel["z"] for panel in charts.traces(page, "arithmetic"))
        assert_allclose(keys[:-1], [numbers.query, *numbers.keys], atol=1e-5)
        assert_allclose(np.ravel(scores[1:-1]), numbers.scores, atol=1e-5)
        assert_allclose(np.ravel(weights[1:-1]), numbers.weights, atol=1e-5)
        assert (url(page)["graph"], url(page)["node"]) == (str(graph), str(node))


def test_a_click_on_an_atom_and_at_once_on_a_tab_are_both_kept(page, run):
    page.goto(f"/attention?run={run.path.name}&graph=3&node=1")
    charts.aim(page, "graph", 5)
    with delayed_answers(page):
        charts.press(page)
        page.wait_for_function("held.length > 30")
        part(page, "switch-view").get_by_text("Contributions").click()
        page.wait_for_timeout(500)
    expect(page.get_by_text("node 5 (C) adds")).to_be_visible()
    charts.settle(page)
    expect(page.get_by_role("combobox", name="Node")).to_have_value("5 · C")
    assert url(page) == {"run": run.path.name, "graph": "3", "node": "5", "view": "contributions"}


def test_the_arithmetic_follows_one_neighbour_through_the_hops(page):
    run = lab.train("MUTAG", PAPER, preset="plus", neighbors=2, progress=False)
    graph, node, neighbor = next(
        (graph, node, view.sequence(node, 1)[1])
        for graph in range(188)
        for view in [explain.inspect(run, graph)]
        for node in range(len(view.names))
        if view.sequence(node, 1)[1] not in view.sequence(node, 2)
    )
    page.goto(f"/attention?run={run.path.name}&view=arithmetic&graph={graph}&node={node}")
    expect(part(page, "worked")).to_contain_text("Softmax")
    switch(page, "hop", "2")
    expect(part(page, "worked")).to_contain_text(f"did not draw node {neighbor} ")


def test_a_map_is_exported_as_shown_and_keeps_its_zoom_tool_and_selection(page, run, server):
    def exported():
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as started:
            download(page, "Coordinates (CSV)")
        page.keyboard.press("Escape")
        table = pd.read_csv(started.value.path())
        return started.value.suggested_filename.split("-")[-1], table[["x", "y"]]

    def map_workers():
        return [p for p in psutil.Process(server.process.pid).children() if MAPS in p.cmdline()]

    page.goto(f"/embeddings?run={run.path.name}&map=tsne&perplexity=12&color=error")
    (worker,) = until(map_workers)
    worker.suspend()
    try:
        expect(page.get_by_text("Meanwhile, this is PCA")).to_be_visible()
        name, xy = exported()
    finally:
        worker.resume()
    assert name == "pca.csv" and np.allclose(xy, explain.project(run).xy)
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
    name, xy = exported()
    assert name == "tsne.csv" and np.allclose(xy, explain.project(run, "tsne", perplexity=12).xy)
    button(page, "Clear").click()
    expect(part(page, "map")).not_to_contain_text("selected")
    assert not url(page).keys() & {"graph", "circled"}


def test_the_epochs_play_pause_and_give_way_to_the_next_picture(page, run):
    maps, chart = epoch_maps(run)[1], part(page, "map")
    assert len(maps) == 12

    def epoch_in_view():
        """By the address. The slider's label and the points must agree with it."""
        epoch, drawn = int(url(page)["frame"]), charts.traces(page, "map")
        expect(chart.locator(".slider-label").first).to_have_text(f"Epoch {epoch}")
        for trace in drawn[:2]:
            assert_allclose(trace["x"], maps[epoch][trace["customdata"], 0], atol=1e-5)
        assert chart.locator(".scatterlayer .point").count() == 188 + 1
        return epoch

    page.goto(f"/embeddings?run={run.path.name}&map=epochs")
    graph = charts.loneliest(charts.places(page, "map"))[0]
    charts.click(page, "map", graph)
    expect(chart).to_contain_text("selected")
    rail = chart.locator(".slider-rail-touch-rect")
    rail.click(position={"x": rail.bounding_box()["width"] * 0.1, "y": 10})
    expect(page).to_have_url(re.compile("frame="))
    start = epoch_in_view()
    assert start > 0 and graph in ringed(page)

    with delayed_answers(page):  # so that the new colours come while it plays
        pick(page, "Colour", "Error")
        chart.locator(".updatemenu-button", has_text="Play").click()
        expect(chart.locator(".slider-label").first).not_to_have_text(f"Epoch {start}")
    expect(chart).to_contain_text("wrong")
    chart.locator(".updatemenu-button", has_text="Pause").click()
    expect(page).not_to_have_url(re.compile(f"frame={start}\\b"))
    paused = epoch_in_view()
    page.wait_for_timeout(1300)
    assert epoch_in_view() == paused > start
    wrong = np.flatnonzero(~run.predictions()["correct"])
    assert charts.traces(page, "map")[1]["customdata"] == wrong.tolist()

    switch(page, "level", "Nodes")
    expect(chart.locator(".legendtext").first).to_be_visible()
    switch(page, "map", "PCA")
    expect(chart).to_contain_text("PCA 1")
    expect(chart.locator(".slider-group")).to_have_count(0)
    spots = list(charts.places(page, "map").values())
    chart.get_by_label("Box Select").click()
    drag(page, np.min(spots, axis=0) - 4, np.max(spots, axis=0) + 4)
    counts = explain.project(run, level="nodes").table()["label"].value_counts()
    caught = f"Labels: {counts['C']:,} × C, {counts['O']} × O, {counts['N']} × N"
    expect(part(page, "caught")).to_contain_text(caught)


def test_a_failed_redraw_shows_as_a_failure_and_the_next_one_mends_it(page, run, script_errors):
    page.goto(f"/embeddings?run={run.path.name}")
    charts.places(page, "map")
    page.evaluate(
        """() => {
            const {react} = Plotly;
            Plotly.react = () => { throw new Error("on purpose"); };
            window.mend = () => void (Plotly.react = react);
        }"""
    )
    pick(page, "Colour", "Error")
    expect(part(page, "map").get_by_role("alert")).to_contain_text("could not be drawn")
    expect(part(page, "map").locator(".point")).to_have_count(0)
    assert script_errors and all("on purpose" in error for error in script_errors)
    page.evaluate("mend()")
    script_errors.clear()
    pick(page, "Colour", "Class")
    expect(part(page, "map").get_by_role("alert")).to_have_count(0)
    graph = charts.loneliest(charts.places(page, "map"))[0]
    charts.click(page, "map", graph)
    expect(part(page, "headline")).to_contain_text(f"Graph {graph} ")


def test_on_a_phone_the_diagram_and_the_arithmetic_keep_their_size(page, run):
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto("/")
    diagram = page.get_by_role("img", name="sampled neighbours")
    expect(diagram).to_be_visible()
    assert diagram.bounding_box()["width"] > 800
    assert page.get_by_text("which of 188 molecules").bounding_box()["width"] > 280
    page.goto(f"/attention?run={run.path.name}&view=arithmetic")
    numbers = part(page, "arithmetic").locator(".heatmap-label text")
    first, second = (numbers.nth(n).bounding_box() for n in (0, 1))
    assert first["x"] + first["width"] < second["x"]
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390


@may_warn("have a copy", "disagree in their", "predicts one")
def test_at_1024_pixels_no_text_is_cut_off_or_overprinted(page):
    names = [f"Left-Hippocampus-{n}" for n in range(8)]
    edges = np.array([(node, node + 1) for node in range(7)])
    data = lab.GraphDataset.from_edges(
        [8] * 24,
        np.concatenate([edges + 8 * graph for graph in range(24)]),
        [f"a rather long class, {n}" for n in range(6)] * 4,
        node_ids=np.array(names * 24, object),
    )
    run = lab.train(data, PAPER, neighbors=16, progress=False)
    page.set_viewport_size({"width": 1024, "height": 900})

    def boxes(key, selector):
        script = f"""[...plot.querySelectorAll("{selector}")].map(element => {{
            const {{left, top, right, bottom}} = element.getBoundingClientRect();
            return [left, top, right, bottom];
        }})"""
        return plot(page, key, script)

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


@may_warn("have a copy", "disagree in their", "predicts one")
def test_markup_shows_as_typed_in_a_neighbourhood_view(page):
    star = np.array([(0, leaf) for leaf in range(1, 400)])
    data = lab.GraphDataset.from_edges(
        [400] * 6,
        np.concatenate([star + 400 * graph for graph in range(6)]),
        [MARKUP, "b"] * 3,
        node_labels=["<b>x</b>", "$y$"] * 1200,
    )
    run = lab.train(data, PAPER, progress=False)
    page.goto(f"/attention?run={run.path.name}&graph=0&node=0")
    expect(part(page, "graph")).to_contain_text(re.compile(r"Neighbourhood view: 6\d of 400"))
    expect(part(page, "reading")).to_contain_text("node 0 (<b>x</b>)")
    expect(part(page, "weights")).to_contain_text("0 · <b>x</b> (itself)")
    expect(part(page, "weights")).to_contain_text("more neighbours were not drawn")
    navigate(page, "Embeddings")
    expect(part(page, "headline")).to_contain_text(f"class {MARKUP}")
    expect(part(page, "map")).to_contain_text(f"class {MARKUP}")
