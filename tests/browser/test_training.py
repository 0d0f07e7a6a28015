"""Training, uploading and managing runs, with real clicks."""

import os
import re
import shutil
import signal
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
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
    pick,
    result_id,
    type_setting,
    url,
)
from tests.jobs.waiting import until
from u2gnn_lab.data.load import example_path
from u2gnn_lab.jobs import control
from u2gnn_lab.store.folder import new_run_path
from u2gnn_lab.store.manage import list_runs
from u2gnn_lab.store.uploads import keep_upload
from u2gnn_lab.training.create import create_run

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("no_work_left")]

MARKUP = "<b>a</b> **b** $c$ :smile: :red[d] :material/home: [e](f) -> www.g.h i@j.kl `m`"


def test_the_server_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.slow
def test_the_first_button_leads_to_a_molecule_whose_attention_is_worth_a_look(page):
    page.goto("/")
    expect(page.get_by_role("img", name="sampled neighbours")).to_be_visible()
    button(page, "Train both on MUTAG").dblclick()
    page.wait_for_url(re.compile("side_by_side"))
    part(page, "link-primary").get_by_role("link").wait_for(timeout=900_000)
    paper, plus = (lab.load_run(run_id) for run_id in url(page)["runs"].split(","))
    assert len(list_runs()) == 2 and (paper.config.preset, plus.config.preset) == ("paper", "plus")
    expect(page.get_by_test_id("stMetricValue")).to_have_text([paper.score.brief, plus.score.brief])

    part(page, "link-primary").get_by_role("link").click()
    expect(part(page, "reading")).to_contain_text(
        re.compile(r"favours node .*: [2-9]\.\d\d × unif")
    )
    assert url(page)["run"] == plus.path.name
    graph = url(page)["graph"]
    navigate(page, "Embeddings")
    expect(part(page, "headline")).to_contain_text(re.compile(f"Graph {graph} · (not )?mutagenic"))


@pytest.mark.slow
def test_curves_grow_in_place_and_training_survives_a_restart_and_a_killed_worker(page, server):
    data = lab.load_dataset(example_path("teams"))
    upload = keep_upload(data, example_path("teams"), {})
    page.goto(f"/train?dataset={upload.id}&folds=2&epochs=120&hidden=8")
    button(page, "Train on teams").click()

    def freeze_after(epoch):
        """So that the run is under way, however slow the browser is."""
        until(lambda: control.status(path).epoch > epoch)
        os.kill(worker := control.worker_of(path), signal.SIGSTOP)
        return worker, control.status(path).epoch

    path = until(list_runs)[0].path
    worker, epoch = freeze_after(1)
    try:
        line = page.locator(".st-key-curves .js-line").first
        expect(page.get_by_text(f"Epoch {epoch + 1} of 120")).to_be_visible()
        drawn, first = line.element_handle(), line.get_attribute("d")
        plot = page.locator(".st-key-curves .main-svg").first.element_handle()
        os.kill(worker, signal.SIGCONT)
        worker, epoch = freeze_after(epoch + 3)
        expect(page.get_by_text(f"Epoch {epoch + 1} of 120")).to_be_visible()
        expect(line).not_to_have_attribute("d", first)
        assert all(one.evaluate("element => element.isConnected") for one in (drawn, plot))

        server.restart()
        page.reload()
        expect(page.get_by_text(f"Epoch {epoch + 1} of 120")).to_be_visible()
    finally:
        os.kill(worker, signal.SIGKILL)

    expect(page.get_by_text(f"Interrupted after {epoch} of 120 epochs")).to_be_visible()
    button(page, "Resume").dblclick()
    expect(link(page, "See attention")).to_be_visible()
    (run,) = list_runs()
    unbroken = lab.train(data, run.config, progress=False)
    pd.testing.assert_frame_equal(lab.load_run(path).history(), unbroken.history())


@pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")
def test_an_upload_is_mapped_trained_repeated_and_applied_to_new_graphs(page, tmp_path):
    for file in example_path("teams").iterdir():
        text = file.read_text().replace("source", "boss").replace("chain", MARKUP)
        (tmp_path / file.name).write_text(text)
    page.goto("/datasets?upload=1")  # as release 0.1 linked to it
    files = page.locator("input[type=file]")
    files.set_input_files([tmp_path / "edges.csv", tmp_path / "nodes.csv"])
    refusal = page.get_by_test_id("stAlertContentError")
    expect(refusal).to_contain_text("“Source” box")
    expect(refusal).not_to_contain_text("--column")
    pick(page, "Source", "boss")
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("30")
    files.set_input_files(tmp_path / "graphs.csv")
    expect(page.get_by_text("Majority class:").locator("..")).to_contain_text(MARKUP[:18])
    page.get_by_role("textbox", name="Name").fill("mine")
    button(page, "Use these graphs").click()
    link(page, "Choose settings").click()
    arrived(page, "Train")
    type_setting(page, "Training", "Epochs", 3)
    button(page, "Train on mine").click()
    run = lab.load_run(result_id(page))

    page.get_by_role("tab", name="Repeat it").click()
    exec(page.locator("code", has_text="lab.train(").inner_text(), names := {})
    assert names["run"].score == run.score and "boss" in names["data"].reading["columns"].values()

    page.get_by_role("tab", name="Downloads").click()
    table = pd.read_csv(download(page, "Predictions"))
    pd.testing.assert_frame_equal(table, run.predictions(), check_dtype=False)
    assert (table["graph"][0], table["label"][0]) == ("team-01", MARKUP)
    assert len(pd.read_csv(download(page, "Node embeddings"))) == run.data.num_nodes

    (new := tmp_path / "new").mkdir()
    (new / "edges.csv").write_text("graph,boss,target\n=new,a,b\n=new,a,c\n")
    (new / "nodes.csv").write_text(
        "graph,node,label,years\n=new,a,lead,4\n=new,b,engineer,2\n=new,c,intern,1\n"
    )
    page.get_by_role("tab", name="New graphs").click()
    page.locator("input[type=file]").set_input_files(sorted(new.iterdir()))
    expect(page.get_by_text("read as no label: intern")).to_have_count(1)
    table = pd.read_csv(download(page, "New predictions"))
    assert table[["graph", "predicted"]].to_numpy().tolist() == [["'=new", run.predict(new)[0]]]


def test_a_full_list_leads_to_an_import_and_to_two_runs_side_by_side(page, tmp_path):
    data, quick = lab.load_dataset(example_path("teams")), lab.Config(epochs=2, folds=2, hidden=8)
    run = lab.train(data, quick, progress=False)
    for _ in range(10):
        shutil.copytree(run.path, new_run_path("teams"))
    grouped = lab.train(replace(data, groups=np.arange(30) // 2), quick, progress=False)
    page.goto("/runs")  # as release 0.1 linked to the list
    row = part(page, f"row-{grouped.path.name}")
    button(row, "Rename").click()
    page.get_by_role("textbox", name="Name").fill(MARKUP)
    button(page, "Save").click()
    name = row.locator("strong").first
    expect(name).to_have_text(MARKUP)
    expect(name.locator("a, b, code, img, .katex")).to_have_count(0)
    exported = download(page, "Export", row).rename(tmp_path / "run.zip")

    for number in 0, 9:
        settle(page)
        page.get_by_test_id("stCheckbox").nth(number).locator("label").click()
    arrived(page, "Side by side")
    expect(page.get_by_test_id("stTable")).to_contain_text(re.compile("groups.*splits.*grouped"))
    expect(part(page, "compared").locator(".legendtext").first).to_contain_text(f"1. {MARKUP[:20]}")
    page.go_back()
    arrived(page, "Results")

    before = {listed.id for listed in list_runs()}
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(exported)
    button(page, "Import the run").click()
    assert result_id(page) not in before
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(grouped.score.brief)
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_dialog_that_was_left_by_going_back_stays_closed(page):
    create_run(lab.load_dataset(example_path("teams")), lab.Config())
    page.goto("/datasets")
    arrived(page, "Datasets")
    navigate(page, "Results")
    button(page, "Delete").click()
    expect(button(page, "Delete for good")).to_be_visible()
    page.go_back()
    arrived(page, "Datasets")
    navigate(page, "Results")
    expect(button(page, "Delete")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
