"""Every part of Attention describes the graph, the model and the edits that the others do."""

import re

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks import charts
from tests.browser.actions import button, download, link, navigate, part, pick, switch, url
from tests.dashboard.pages import short_runs
from tests.notices import may_warn
from u2gnn_lab import explain
from u2gnn_lab.explain.wording import number

pytestmark = [pytest.mark.browser, short_runs, may_warn("nothing like", "trained on 1 of")]

SMALL = {"width": 8, "hidden": 8, "hops": 2, "epochs": 3, "folds": 3, "progress": False}


@pytest.fixture(scope="module")
def mutag(server):
    return lab.train(lab.load_dataset("MUTAG").subset(range(40)), learning_rate=0.05, **SMALL)


@pytest.fixture(scope="module")
def molecules(server):
    smiles = [chain + end for chain in ("C", "CC", "C=C", "CCC", "c1ccncc1") for end in "ONC"]
    data = lab.load_dataset([*smiles, "CCl", "CCCl", "CCCCl"], columns={"group": None})
    return lab.train(data.with_labels(data.sizes - 4.5), **SMALL)


def test_a_new_model_keeps_the_graph_and_its_edits_and_names_whose_attention_it_shows(page, mutag):
    held_out = mutag.predictions()
    graph, fold = next(
        (graph, fold)
        for fold in ("final", 0, 1, 2)
        for graph in np.flatnonzero(~held_out["correct"]).tolist()
        if explain.inspect(mutag, graph, fold).logits.idxmax() == mutag.data.labels[graph]
    )
    page.goto(f"/attention?run={mutag.path.name}&graph={graph}&node=0&view=what-if")
    page.get_by_text(re.compile("^Only the")).click()
    expect(page).to_have_url(re.compile("only="))
    pick(page, "Remove its edge to", re.compile("^1 · "))
    expect(part(page, "verdict")).to_contain_text("After your edits")
    pick(page, "Model", "The final model" if fold == "final" else f"Fold {fold}")
    expect(page).to_have_url(re.compile("fold="))
    charts.settle(page)
    part(page, "switch-view").get_by_text("Contributions").click()
    expect(part(page, "sum")).to_be_visible()
    assert (url(page)["graph"], url(page).get("edits")) == (str(graph), "edge-0-1")
    expect(page.get_by_role("combobox", name="Graph")).not_to_have_value(re.compile("✗"))
    after = explain.inspect(mutag, graph, fold).edit([(0, 1)])
    lead = np.ptp(after.logits)
    assert sum(charts.traces(page, "sum")[0]["x"]) == pytest.approx(lead, abs=1e-4)


def test_the_contributions_table_holds_what_its_picture_shows(page, mutag):
    page.goto(f"/attention?run={mutag.path.name}&graph=1&view=contributions")
    colours = charts.traces(page, "graph")[-1]["color"]
    page.get_by_text("Each node's share, as a table").click()
    heading = page.get_by_role("columnheader", include_hidden=True).last
    expect(heading).to_contain_text("adds to the lead of")
    first = page.get_by_test_id("glide-cell-2-0").text_content()
    assert float(first) == pytest.approx(colours[0], abs=1e-3)


def test_the_mean_of_the_folds_says_whose_attention_is_shown(page, mutag):
    page.goto(f"/attention?run={mutag.path.name}&graph=1&node=4&fold=final")
    expect(part(page, "verdict")).to_contain_text("the mean of the 3 folds")
    charts.settle(page)
    assert "in fold 0's network" in part(page, "reading").inner_text()
    pick(page, "Attention of", "Fold 2")
    expect(part(page, "reading")).to_contain_text("in fold 2's network")
    expected = explain.inspect(mutag, 1, 2).weights(4)["weight"]
    assert_allclose(charts.traces(page, "weights")[0]["x"], expected, atol=1e-5)


def test_an_edited_molecule_has_the_prediction_and_the_interval_of_its_smiles(page, molecules):
    page.goto(f"/attention?run={molecules.path.name}&smiles=Cc1ccccc1&node=0&view=what-if")
    pick(page, "Change its label to", "Cl")
    expect(part(page, "verdict")).to_contain_text("After your edits")
    charts.settle(page)
    typed, text = molecules.trust("Clc1ccccc1").iloc[0], page.get_by_test_id("stMain").inner_text()
    (predicted,) = molecules.predict("Clc1ccccc1")
    assert f"predicted {number(predicted)}," in text
    assert f"interval is {number(typed['low'])} to {number(typed['high'])}." in text
    assert "It is now Clc1ccccc1" in text

    charts.click(page, "graph", 1)
    expect(page).to_have_url(re.compile("node=1"))
    pick(page, "Change its label to", "Cl")
    expect(page.get_by_text("That is no molecule: node 1 has 4 bonds")).to_be_visible()
    button(page, "Undo").click()
    expect(part(page, "verdict")).to_contain_text(number(predicted))


def test_the_bar_leads_to_the_molecule_picked_last(page, molecules):
    page.goto(f"/attention?run={molecules.path.name}&smiles=CCCCCCO")
    charts.settle(page)
    navigate(page, "Embeddings")
    spots = charts.places(page, "map")
    graph = charts.loneliest(spots)[0]
    charts.click(page, "map", graph)
    expect(page).to_have_url(re.compile(f"graph={graph}"))
    navigate(page, "Attention")
    assert "smiles" not in url(page)
    box = page.get_by_role("combobox", name="Graph")
    expect(box).to_have_value(re.compile(f"^{re.escape(molecules.data.graph_ids[graph])} ·"))


def test_the_bar_leads_back_to_the_lasso(page, mutag):
    page.goto(f"/embeddings?run={mutag.path.name}")
    spots = list(charts.places(page, "map").values())
    part(page, "map").get_by_label("Box Select").click()
    page.mouse.move(*np.min(spots, axis=0) - 4)
    page.mouse.down()
    page.mouse.move(*np.max(spots, axis=0) + 4, steps=4)
    page.mouse.up()
    expect(part(page, "caught")).to_contain_text("40 graphs selected")
    navigate(page, "Attention")
    charts.click(page, "graph", 2)
    expect(page).to_have_url(re.compile("node=2"))
    navigate(page, "Embeddings")
    assert "circled" in url(page)
    expect(part(page, "caught")).to_contain_text("40 graphs selected")


def test_methods_do_not_explain_another_node_than_the_removed_one(page):
    run = lab.train("KARATE", **SMALL)
    page.goto(f"/attention?run={run.path.name}&node=5&view=what-if")
    pick(page, "Remove a node", re.compile("^5 · "))
    expect(part(page, "verdict")).to_contain_text("Before your edits")
    switch(page, "view", "Methods")
    expect(page.get_by_text("You removed this node, so it has no prediction")).to_be_visible()
    assert part(page, "methods").count() == 0


def test_a_link_run_opens_on_a_node_that_has_links_to_suggest(page):
    run = lab.train(nx.wheel_graph(30), task="links", **SMALL)
    page.goto(f"/result?id={run.path.name}")
    link(page, "See attention").click()
    expect(part(page, "links")).to_contain_text("suggested")
    pick(page, "Node", re.compile("^0 · "))  # the hub, which is joined to every other node
    expect(page.get_by_text("There is nothing to suggest")).to_be_visible()
    assert page.get_by_test_id("stAlertContentError").count() == 0


def test_a_teacher_chooses_the_graphs_to_hand_out(page, mutag):
    page.goto(f"/attention?run={mutag.path.name}&graph=3&view=handout")
    pick(page, "The graphs on the page", f"graph {mutag.data.graph_ids[1]}")
    expect(page).to_have_url(re.compile("handout=3%2C1"))
    page.keyboard.press("Escape")
    file = download(page, "Download the page")
    page.goto(file.rename(file.with_suffix(".html")).as_uri())
    expect(page.locator("#item option")).to_have_text(
        [f"graph {mutag.data.graph_ids[graph]}" for graph in (3, 1)]
    )
    expect(page.locator("#methods")).to_contain_text("integrated gradients")
