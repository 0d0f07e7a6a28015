"""The same pages serve nodes, numbers, several targets and a pasted molecule."""

import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks import charts
from tests.browser.actions import button, link, part, pick, result_id, switch, url
from u2gnn_lab import explain

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")]

QUICK = {"preset": "full", "hops": 2, "width": 16, "epochs": 2, "folds": 2, "progress": False}
VIEWS = "weights", "arithmetic", "matrix", "contributions", "what-if", "dataset"


@pytest.fixture(scope="module")
def numbers(server):
    return lab.train(lab.load_dataset("SULFONAMIDES").subset(range(80)), **QUICK)


def visit_every_page(page, run, more=""):
    name = run.path.name
    addresses = [f"/result?id={name}", f"/side_by_side?runs={name},{name}"]
    addresses += [f"/attention?run={name}&view={view}{more}" for view in VIEWS]
    addresses += [f"/embeddings?run={name}&color=error{more}", f"/datasets?dataset={name}"]
    for address in addresses:
        page.goto(address)
        expect(page.locator(".js-plotly-plot").first, address).to_be_visible()
        charts.settle(page)
        assert not page.get_by_test_id("stAlertContentError").count(), address


def test_from_the_karate_club_to_one_nodes_arithmetic(page):
    page.goto("/datasets?dataset=KARATE")
    expect(
        page.get_by_text("85.9% of edges")
    ).to_be_visible()  # 67 of its 78 edges stay on one side
    page.goto("/train?dataset=KARATE&preset=full&epochs=10&folds=2&width=8")
    charts.settle(page)
    button(page, "Train on KARATE").click()
    name = result_id(page)
    expect(page.get_by_text("Label propagation").first).to_be_visible()
    link(page, "See attention").click()
    charts.click(page, "graph", 16)
    expect(part(page, "reading")).to_contain_text("Where node 16 ")
    switch(page, "view", "Arithmetic")
    expect(part(page, "worked")).to_be_visible()

    run = lab.load_run(name)
    held_out = next(fold.number for fold in run.splits.folds if 16 in fold.test)
    expected = explain.inspect(run, 0, held_out, node=16).arithmetic(16)
    _, _, scores, weights, _ = (panel["z"] for panel in charts.traces(page, "arithmetic"))
    assert_allclose([row[0] for row in scores[1:-1]], expected.scores, atol=1e-5)
    assert_allclose([row[0] for row in weights[1:-1]], expected.weights, atol=1e-5)


@pytest.mark.slow
def test_every_page_shows_a_regression(page, numbers):
    visit_every_page(page, numbers)


@pytest.mark.slow
def test_every_page_shows_tox21(page, benchmarks):
    run = lab.train(lab.load_dataset("Tox21").subset(range(600)), **QUICK)
    page.goto(f"/result?id={run.path.name}")
    pick(page, "Target", "SR-MMP")
    expect(page).to_have_url(f"/result?id={run.path.name}&target=10")
    visit_every_page(page, run, "&target=10")


def test_a_pasted_molecule_is_predicted_explained_and_doubted(page, numbers):
    page.goto(f"/result?id={numbers.path.name}")
    page.get_by_role("tab", name="Try a molecule").click()
    box, wax = page.get_by_role("textbox", name="SMILES"), "C" * 30
    for text, said in ("not one", "RDKit can read"), (wax, "unlike those that the model trained"):
        charts.settle(page)
        box.fill(text)
        box.press("Enter")
        expect(page.get_by_text(said)).to_be_visible()
    predicted, view = numbers.predict([wax])[0], explain.inspect(numbers, wax)
    shares = charts.traces(page, "molecule")[-1]["color"]
    assert len(shares) == 30
    assert sum(shares) + view.bias.iloc[0] == pytest.approx(predicted, abs=1e-3)
    expect(part(page, "nearest")).to_contain_text("distance")
    link(page, "Open in Attention").click()
    expect(part(page, "reading")).to_contain_text("Where node ")
    assert url(page)["smiles"] == wax
