"""A form starts work, and a result has its own address. With real clicks, and no pauses."""

import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks.charts import settle
from tests.browser.actions import (
    arrived,
    button,
    download,
    link,
    navigate,
    part,
    result_id,
    switch,
    type_setting,
    url,
)
from tests.jobs.waiting import until
from u2gnn_lab.jobs import control
from u2gnn_lab.jobs.experiment import Experiment
from u2gnn_lab.jobs.listing import find_work, list_work
from u2gnn_lab.store.uploads import keep_upload

pytestmark = [
    pytest.mark.browser,
    pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning"),
    pytest.mark.usefixtures("no_work_left"),
]

QUICK = {"epochs": 1, "folds": 2, "hidden": 8}
OWN_MODEL = "from u2gnn_lab.model.u2gnn import U2GNN\nclass Mine(U2GNN): ...\n"


@pytest.fixture(scope="module")
def teams(server):
    path = lab.example_path("teams")
    return keep_upload(lab.load_dataset(path), path, {})


def submit(page):
    part(page, "submit").get_by_role("button").click()


def test_what_is_typed_is_what_trains_and_is_shown(page, teams):
    old = lab.train(teams.open(), progress=False, **QUICK)
    page.goto(f"/train?run={old.path.name}")  # as release 0.1 linked to a run
    link(page, "Change and run again").click()
    arrived(page, "Train")
    type_setting(page, "Model", "Neighbors", 200)
    submit(page)
    refusal = page.get_by_test_id("stAlertContentError")
    expect(refusal).to_contain_text(re.compile("Nothing was started.*from 1 to 128; got 200"))
    assert len(list_work()) == 1

    type_setting(page, "Model", "Neighbors", 3)
    type_setting(page, "Training", "Epochs", 2)
    part(page, "submit").get_by_role("button").dblclick()
    new = lab.load_run(result_id(page, other_than=old.path.name))
    assert new.chosen == old.chosen.replace(epochs=2, neighbors=3)
    arrived(page, "teams, paper, supervised, neighbors=3, hidden=8, epochs=2, folds=2")
    expect(page.get_by_test_id("stMetricValue").first).to_be_visible()
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(new.score.brief)
    assert url(page) == {"id": new.path.name} and len(list_work()) == 2

    page.go_back()
    for _ in "after Back", "after a reload":
        expect(part(page, "changed")).to_contain_text("neighbors = 3, hidden = 8, epochs = 2")
        page.reload()
    arrived(page, "Train")
    navigate(page, "Datasets")
    expect(page.get_by_text("It trains with neighbors = 3")).to_be_visible()
    submit(page)
    assert lab.load_run(result_id(page)).chosen == new.chosen


def test_a_comparison_keeps_its_choices_and_is_found_after_a_restart(page, server):
    page.goto("/compare?dataset=MUTAG&models=majority,histogram,gin&epochs=1&hidden=8")
    expect(page.get_by_text("Published figures for MUTAG: not measured here")).to_be_visible()
    for name in "GIN", "Mine":
        settle(page)
        part(page, "models").get_by_text(name, exact=True).click()
    expect(page).to_have_url(re.compile("Mine"))
    switch(page, "splits", "From a file")
    graphs = list(range(188))
    splits = [{"train": graphs[1 - k :: 2], "test": graphs[k::2]} for k in (0, 1)]
    file = {"name": "s.json", "mimeType": "application/json", "buffer": json.dumps(splits).encode()}
    page.locator("input[type=file]").set_input_files(file)
    expect(page).to_have_url(re.compile("file=\\w+"))
    page.reload()
    expect(page.get_by_text("Scored on 2 fixed splits")).to_be_visible()
    submit(page)
    found = result_id(page)
    expect(part(page, "produced-by")).to_contain_text("Majority class, Label histogram, Mine")

    page.goto("about:blank")
    server.restart()
    page.goto("/compare")
    part(page, "recent").get_by_role("link", name=found[-6:]).click()
    expect(part(page, "comparison")).to_contain_text("MUTAG: accuracy in percent, 2 fixed splits")
    table = pd.read_csv(download(page, "Table (CSV)"), index_col="model")
    assert list(table.index) == ["majority", "histogram", "Mine"] and table["mean"].notna().all()
    assert table.loc["histogram", "mean"] > table.loc["majority", "mean"]


@pytest.mark.slow
def test_a_sweep_is_stopped_resumed_and_its_best_is_trained_on_its_folds(page, teams):
    groups = [graph // 3 for graph in range(30)]
    grouped = lab.train(teams.open(), groups=groups, progress=False, **QUICK)
    page.goto(f"/sweep?dataset={teams.id}&epochs=1&hidden=8&splits={grouped.path.name}")
    expect(page.get_by_text("8 to train")).to_be_visible()
    switch(page, "grid", "My own")
    page.get_by_role("textbox", name="Values of steps").fill("1, 3")
    submit(page)
    swept = result_id(page)
    button(page, "Stop").click()
    expect(button(page, "Resume")).to_be_visible()
    page.reload()
    expect(part(page, "produced-by")).to_contain_text(re.compile("epochs = 1.*steps: 1, 3"))
    link(page, "Change and run again").click()
    expect(page.get_by_role("textbox", name="Values of steps")).to_have_value("1, 3")
    page.go_back()
    button(page, "Resume").click()

    expect(part(page, "sweep")).to_contain_text("Steps (T)")
    found = json.loads(download(page, "Everything (JSON)").read_bytes())
    best = max(found["table"], key=lambda row: row["validation"])
    button(page, "Train the best on validation").first.click()
    run = lab.load_run(result_id(page, other_than=swept))
    expect(page.get_by_test_id("stMetricValue").first).to_contain_text(f"{best['test']:.1f} ")
    assert run.config.steps == best["steps"]
    assert run.splits.to_json() == grouped.splits.to_json()


def test_a_verdict_stays_with_the_run_that_was_audited(page, teams):
    leaky = {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1, "hidden": 16}
    data = lab.load_dataset("NOISE").subset(range(0, 400, 2))
    lab.train(teams.open(), progress=False, **QUICK)
    run = lab.train(data, epochs=6, learning_rate=3e-3, name="Leaky", progress=False, **leaky)
    title = f"Is {run.score.mean:.1f}% accuracy on NOISE real?"
    page.goto("/audit")
    submit(page)
    audit = result_id(page)
    arrived(page, title)
    expect(page.get_by_test_id("stAlertContentError")).to_contain_text("Use negatives=uniform")

    link(page, "Open the run").click()
    result_id(page, other_than=audit)
    part(page, f"Delete-{run.path.name}").get_by_role("button").click()
    button(page, "Delete for good").click()
    arrived(page, "Results")
    navigate(page, "Audit")
    expect(page.get_by_text(title)).to_have_count(0)
    part(page, "recent").get_by_role("link", name="Leaky").click()
    arrived(page, title)
    expect(part(page, "produced-by")).to_contain_text(re.compile("Leaky.*NOISE.*log-uniform"))
    expect(page.get_by_text("The run has since been deleted")).to_be_visible()


def test_show_me_a_leak_twice_is_one_audit_that_stop_ends(page):
    page.goto("/audit")
    arrived(page, "Audit")
    button(page, "Show me a leak").first.dblclick()
    path = find_work(result_id(page)).path
    button(page, "Stop").click()
    expect(button(page, "Resume")).to_be_visible()
    until(lambda: not control.worker_of(path))
    assert [(one.path, control.status(one.path).active) for one in list_work()] == [(path, False)]
    assert Experiment(path).chosen.negatives == "log-uniform"
