"""One pass over the Compare, Audit and Sweep pages."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect

import u2gnn_lab as lab
from tests.browser.actions import download

pytestmark = pytest.mark.browser


def press(page, name):
    page.get_by_test_id("stMain").get_by_role("button", name=name).first.click()


def enter(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def test_compare_on_uploaded_splits_survives_a_refresh(page):
    page.goto("/compare?dataset=MUTAG")
    expect(page.get_by_text("Published figures for MUTAG: not measured here")).to_be_visible()
    for name in ("Graphlet", "GCN", "GraphSAGE", "GAT", "GIN", "Untrained", "the preset below"):
        pill = page.get_by_test_id("stButtonGroup").locator("button", has_text=name)
        pill.click()
        expect(pill).to_have_attribute("aria-pressed", "false")
    page.get_by_text("From a file").click()
    graphs = list(range(188))
    splits = [{"train": graphs[1 - k :: 2], "test": graphs[k::2]} for k in (0, 1)]
    file = {"name": "s.json", "mimeType": "application/json", "buffer": json.dumps(splits).encode()}
    page.locator("input[type=file]").set_input_files(file)
    press(page, "Compare")
    title = page.get_by_text("MUTAG: accuracy in percent, 2 fixed splits")
    expect(title).to_be_visible()
    page.reload()
    expect(title).to_be_visible()
    table = pd.read_csv(download(page, "Table (CSV)"), index_col="model")
    assert list(table.index) == ["majority", "histogram", "wl"]
    assert table.loc["wl", "mean"] > table.loc["majority", "mean"]


@pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")
def test_audit_flags_a_leaky_run(page):
    leaky = {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1, "hidden": 16}
    data = lab.load_dataset("NOISE").subset(range(0, 400, 2))
    run = lab.train(data, epochs=6, learning_rate=3e-3, progress=False, **leaky)
    page.goto("/audit")
    press(page, "Audit")
    expect(page.get_by_text(f"Is {run.score.mean:.1f}% accuracy on NOISE real?")).to_be_visible()
    expect(page.get_by_test_id("stAlertContentError")).to_contain_text("Use negatives=uniform")
    expect(page.locator(".js-plotly-plot:visible")).to_contain_text("on meaningless labels")


def test_sweep_draws_a_curve_and_hands_its_choice_to_train(page):
    page.goto("/sweep?dataset=MOTIF-1HOP")
    expect(page.get_by_text("8 to train")).to_be_visible()
    page.get_by_text("All settings").click()
    page.get_by_role("tab", name="Training").click()
    enter(page, "Epochs", "1")
    expect(page.get_by_text("epochs = 1")).to_be_visible()
    page.get_by_text("My own").click()
    enter(page, "Values of steps", "1, none")
    expect(page.get_by_text("steps must be a whole number")).to_be_visible()
    enter(page, "Values of steps", "1, 3")
    expect(page.get_by_text("2 to train")).to_be_visible()
    press(page, "Sweep")
    expect(page.locator(".js-plotly-plot:visible")).to_contain_text("Steps (T)")
    found = json.loads(download(page, "Everything (JSON)").read_bytes())
    page.reload()
    expect(page.get_by_text("Changed from the preset: epochs = 1")).to_be_visible()
    best = max(found["table"], key=lambda row: row["validation"])["steps"]
    press(page, "Train the best")
    expect(page.get_by_role("heading", name="Train", exact=True)).to_be_visible()
    expect(page.get_by_text(f"steps = {best}, epochs = 1")).to_be_visible()
