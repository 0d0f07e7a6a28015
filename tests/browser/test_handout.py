"""The page to hand out, opened from a file with the network off."""

from contextlib import closing

import networkx as nx
import pytest
from playwright.sync_api import expect

import u2gnn_lab as lab
from tests.browser.actions import listen_for_errors
from tests.notices import may_warn
from u2gnn_lab.explain.wording import number

pytestmark = [pytest.mark.browser, may_warn("predicts one", "have a copy", "disagree in their")]
NASTY = "</script><img src=x onerror=alert(1)> $x$"


def test_it_works_offline_and_keeps_text_as_text(browser, script_errors, tmp_path):
    graphs = {f"{NASTY}{n}": nx.relabel_nodes(nx.wheel_graph(n), {1: NASTY}) for n in range(4, 16)}
    run = lab.train(graphs, [NASTY, "b"] * 6, folds=2, epochs=2, name=NASTY, progress=False)
    file = tmp_path / "page.html"
    lab.export.to_html(run, file, graphs=[0, 7])
    assert file.stat().st_size < 10_000_000
    with closing(browser.new_context(offline=True)) as context:
        page, asked = context.new_page(), []
        listen_for_errors(page, script_errors)
        page.on("request", lambda request: asked.append(request.url))
        page.goto(file.as_uri())
        expect(page.locator("h1")).to_have_text(NASTY)
        expect(page.locator("#weights tr")).to_have_count(4)
        page.locator("#map .point").nth(-1).click(force=True)  # the second ring
        expect(page.locator("#item")).to_have_value(f"graph {NASTY}11")
        page.locator("#stage").select_option("hop 2, step 1, head 2")
        page.locator("#graph .trace:last-child .point").nth(1).click(force=True)
        expect(page.locator("#weights tr").first).to_contain_text(f"{NASTY} · degree 3 (itself)")
        shown = [float(x) for x in page.locator("#weights td:last-child").all_inner_texts()]
        assert page.locator("img").count() == 0 and asked == [file.as_uri()]
    table = run.attention(7).query("hop == 2 and head == 2")
    assert sorted(shown) == pytest.approx(
        sorted(table["weight"][table["node"] == NASTY]), abs=0.006
    )


def test_every_ringed_point_opens_its_graph_and_its_methods(browser, script_errors, tmp_path):
    """Graphs of one size lie on top of each other, and only every fourth has a ring."""
    graphs = [nx.path_graph(size) for size in (3, 4, 9) for _ in range(12)]
    data = lab.GraphDataset.from_networkx(graphs, [0, 1] * 18)
    small = {"preset": "paper", "hidden": 4, "folds": 2, "epochs": 1, "progress": False}
    run, chosen = lab.train(data, groups=range(36), **small), range(0, 36, 4)
    file = tmp_path / "page.html"
    lab.export.to_html(run, file, graphs=chosen)
    with closing(browser.new_context(offline=True)) as context:
        page, opened = context.new_page(), set()
        listen_for_errors(page, script_errors)
        page.goto(file.as_uri())
        rings = page.locator("#map .trace").last.locator(".point")
        expect(rings).to_have_count(len(chosen))
        for ring in rings.all():
            ring.click(force=True)
            page.wait_for_timeout(350)  # or Plotly takes two clicks for a double one
            opened.add(page.locator("#item").input_value())
        assert opened == {f"graph {graph}" for graph in chosen}
        values = lab.explain.importance(run, int(page.locator("#item").input_value()[6:]))
        expect(page.locator("#methods")).to_contain_text(f"gradients{number(values.min())} to")
