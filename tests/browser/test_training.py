"""Training, uploading and managing runs, with real clicks."""

import os
import re
import signal
import time
import zipfile

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import u2gnn_lab as lab
from tests.browser.actions import button, download
from u2gnn_lab.data.load import example_path
from u2gnn_lab.jobs import training
from u2gnn_lab.store.manage import list_runs
from u2gnn_lab.store.uploads import keep_upload

pytestmark = pytest.mark.browser

MARKUP = "<b>a</b> **b** $c$ :smile: :red[d] :material/home: [e](f) -> www.g.h i@j.kl `m`"


@pytest.fixture(autouse=True)
def no_runs_left(server):
    yield
    for run in list_runs():
        training.delete(run.path)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def set_number(page, tab, label, value):
    page.get_by_role("tab", name=tab).click()
    page.get_by_label(label, exact=True).fill(str(value))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Changed from the preset")).to_contain_text(f"= {value}")


def test_the_server_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_first_visit_trains_on_mutag_and_reaches_attention_in_two_clicks(page):
    page.goto("/")
    button(page, "Train on MUTAG").click()
    expect(page.locator(".st-key-curves .js-line").first).to_be_attached()
    button(page, "See attention").click(timeout=600_000)
    expect(page.get_by_role("heading", name="Attention", exact=True)).to_be_visible()
    expect(page.locator(".scatterlayer .point").first).to_be_visible()

    page.get_by_role("link", name="Embeddings").click()
    expect(page.get_by_role("heading", name="Embeddings", exact=True)).to_be_visible()
    expect(page.locator(".scatterlayer .point").nth(187)).to_be_attached()
    expect(page).to_have_url(re.compile(f"/embeddings.*run={list_runs()[0].id}"))


def test_training_survives_a_refresh_a_restart_and_a_killed_worker(page, server):
    data = lab.load_dataset(example_path("teams"))
    page.goto(f"/train?dataset={keep_upload(data, 'teams.zip', {}).id}")
    page.get_by_text("All settings").click()
    set_number(page, "Evaluation", "Folds", 2)
    set_number(page, "Training", "Epochs", 120)
    button(page, "Train on teams").click()

    # Freeze the worker, so that the run is under way however slow the browser is.
    deadline = time.monotonic() + 120
    while not list_runs() or training.status(path := list_runs()[0].path).epoch < 2:
        assert time.monotonic() < deadline
        time.sleep(0.005)
    os.kill(worker := training.worker_of(path), signal.SIGSTOP)
    try:
        epoch = training.status(path).epoch
        expect(page).to_have_url(re.compile(path.name))
        for again in page.reload, lambda: (server.close(), server.start(), page.reload()):
            again()
            expect(page.get_by_text(f"Epoch {epoch + 1} of 120")).to_be_visible()
            expect(page.locator(".st-key-curves .js-line").first).to_be_attached()
    finally:
        os.kill(worker, signal.SIGKILL)

    expect(page.get_by_text(f"Interrupted after {epoch} of 120 epochs")).to_be_visible()
    button(page, "Resume").dblclick()
    expect(button(page, "See attention")).to_be_visible()
    (run,) = list_runs()
    unbroken = lab.train(data, run.config, progress=False)
    pd.testing.assert_frame_equal(lab.load_run(path).history(), unbroken.history())


def test_an_upload_is_mapped_trained_downloaded_and_applied_to_new_graphs(page, tmp_path):
    with zipfile.ZipFile(tmp_path / "mine.zip", "w") as zipped:
        for file in example_path("teams").iterdir():
            text = file.read_text().replace("source", "boss").replace("chain", MARKUP)
            zipped.writestr(f"folder/{file.name}", text)
    page.goto("/datasets")
    button(page, "Upload").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.zip")
    expect(page.get_by_text("edges.csv has no column 'source'")).to_be_visible()
    choose(page, "Source", "boss")
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("30")
    expect(page.get_by_text("Classes:").locator("..")).to_contain_text(MARKUP[:18])
    button(page, "Use these graphs").click()
    button(page, "Choose settings").click()
    page.get_by_text("All settings").click()
    set_number(page, "Training", "Epochs", 3)
    button(page, "Train on mine").click()

    page.get_by_role("tab", name="Downloads").click()
    table = pd.read_csv(download(page, "Predictions"))
    run = lab.load_run(list_runs()[0].path)
    pd.testing.assert_frame_equal(table, run.predictions(), check_dtype=False)
    assert (table["graph"][0], table["label"][0]) == ("team-01", MARKUP)
    assert len(pd.read_csv(download(page, "Node embeddings"))) == run.data.num_nodes

    (new := tmp_path / "new").mkdir()
    (new / "edges.csv").write_text("graph,source,target\n=new,a,b\n=new,a,c\n")
    (new / "nodes.csv").write_text(
        "graph,node,label,years\n=new,a,lead,4\n=new,b,engineer,2\n=new,c,intern,1\n"
    )
    page.get_by_role("tab", name="New graphs").click()
    page.locator("input[type=file]").set_input_files(sorted(new.iterdir()))
    expect(page.get_by_text("read as no label: intern")).to_have_count(1)
    table = pd.read_csv(download(page, "New predictions"))
    with pytest.warns(lab.LabWarning):
        assert table[["graph", "predicted"]].to_numpy().tolist() == [["'=new", run.predict(new)[0]]]


def test_a_run_is_renamed_exported_imported_and_compared(page, tmp_path):
    run = lab.train(example_path("teams"), epochs=2, folds=2, hidden=8, progress=False)
    page.goto("/runs")
    button(page, "Rename").click()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    button(page, "Save").click()
    name = page.locator(f".st-key-row-{run.path.name} strong").first
    expect(name).to_have_text(MARKUP)
    expect(name.locator("a, b, code, img, .katex")).to_have_count(0)

    exported = download(page, "Export").rename(tmp_path / "run.zip")
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(exported)
    button(page, "Import the run").click()
    expect(button(page, "Open")).to_have_count(2)
    for count, box in enumerate(page.get_by_test_id("stCheckbox").all(), 1):
        box.locator("label").click()
        expect(page.locator(".st-key-compared .legendtext")).to_have_count(count)
    page.reload()
    expect(page.get_by_text("These runs have the same settings")).to_be_visible()
    expect(page.locator(".st-key-compared .legendtext").first).to_contain_text(f"1. {MARKUP[:30]}")
