"""A form starts work, and a result has its own address. With real clicks, and no pauses."""

import json
import os
import re
import signal
import zipfile
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from playwright.sync_api import expect

import u2gnn_lab as lab
from benchmarks.charts import settle
from tests.app.jobs.waiting import until
from tests.browser.actions import (
    arrived,
    button,
    delayed_answers,
    download,
    link,
    navigate,
    part,
    pick,
    result_id,
    switch,
    type_setting,
    url,
)
from tests.notices import may_warn
from u2gnn_lab.app.jobs import control
from u2gnn_lab.app.jobs.experiment import list_work
from u2gnn_lab.app.review import score_of
from u2gnn_lab.app.uploads import keep_upload
from u2gnn_lab.runs.manage import list_runs

pytestmark = [
    pytest.mark.browser,
    pytest.mark.usefixtures("no_work_left"),
]

MARKUP = "<b>a</b> **b** $c$ :smile: :red[d] :material/home: [e](f) -> www.g.h i@j.kl `m`"
QUICK = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 8}
OWN_MODEL = "from u2gnn_lab.model.u2gnn import U2GNN\nclass Mine(U2GNN): ...\n"


@pytest.fixture(scope="module")
def teams(server):
    path = lab.example_path("teams")
    return keep_upload(lab.load_dataset(path), path, {})


def submit(page):
    part(page, "submit").get_by_role("button").click()


def upload(page, name, text):
    """Give the Upload page one file."""
    page.goto("/upload")
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def train_upload(page, **settings):
    """Keep the upload in view, train on it with these settings, and wait for the run."""
    button(page, "Use these graphs").click()
    link(page, "Choose settings").click()
    arrived(page, "Train")
    for name, value in settings.items():
        type_setting(page, name.capitalize(), value)
    submit(page)
    path = result_id(page)
    expect(link(page, "See attention")).to_be_visible()
    return lab.load_run(path)


def molecules_with(heading, cell):
    """Write the example molecules as CSV, with one column that `cell` fills from each SMILES."""
    smiles = pd.read_csv(lab.example_path("molecules"))["smiles"]
    return f"smiles,{heading}\n" + "".join(f"{text},{cell(text)}\n" for text in smiles)


def test_what_is_typed_is_what_trains_and_is_shown(page, teams):
    old = lab.train(teams.open(), progress=False, **QUICK)
    page.goto(f"/result?id={old.path.name}")
    link(page, "Change and run again").click()
    arrived(page, "Train")
    type_setting(page, "Neighbors", 200)
    submit(page)
    refusal = page.get_by_test_id("stAlertContentError")
    expect(refusal).to_contain_text(re.compile("Nothing was started.*from 1 to 128; got 200"))
    type_setting(page, "Neighbors", 3)
    type_setting(page, "Epochs", "2,5")
    submit(page)
    expect(refusal).to_contain_text(re.compile("epochs must be a whole number.*got '2,5'"))
    assert len(list_work()) == 1

    type_setting(page, "Epochs", 2)
    page.get_by_role("textbox", name="Learning rate").fill("0,001")
    part(page, "submit").get_by_role("button").dblclick()
    new = lab.load_run(result_id(page, other_than=old.path.name))
    assert new.chosen == old.chosen.replace(epochs=2, neighbors=3, learning_rate=0.001)
    arrived(page, new.name)
    expect(page.get_by_test_id("stMetricValue").first).to_be_visible()
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(score_of(new, new.best).brief)
    assert url(page) == {"id": new.path.name} and len(list_work()) == 2

    page.go_back()
    expect(part(page, "changed")).to_contain_text(re.compile("neighbors = 3.*epochs = 2"))
    expect(page.get_by_role("textbox", name="Neighbors")).to_have_value("3")
    with delayed_answers(page):  # the second click still carries the settings of before the first
        button(page, "Reset").click()
        page.wait_for_function("held.length > 100")
        part(page, "switch-preset").get_by_text("plus", exact=True).click()
        page.wait_for_timeout(500)
    expect(page).to_have_url(re.compile("preset=plus"))
    settle(page)
    expect(part(page, "changed")).to_contain_text("nothing")


def test_a_comparison_keeps_its_choices_and_is_found_again(page):
    page.goto("/compare?dataset=MUTAG&preset=paper&models=majority,histogram,gin&epochs=1&hidden=8")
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
    expect(page.get_by_text("Scored on 2 fixed splits")).to_be_visible()
    submit(page)
    found = result_id(page)
    expect(part(page, "produced-by")).to_contain_text("Majority class, Label histogram, Mine")

    navigate(page, "Compare")
    part(page, "recent").get_by_role("link", name=found[-6:]).click()
    expect(part(page, "comparison")).to_contain_text("MUTAG: accuracy in percent, 2 fixed splits")
    table = pd.read_csv(download(page, "Table (CSV)"), index_col="model")
    assert list(table.index) == ["majority", "histogram", "Mine"] and table["mean"].notna().all()
    assert table.loc["histogram", "mean"] > table.loc["majority", "mean"]


@pytest.mark.slow
def test_a_sweep_is_stopped_resumed_and_its_best_is_trained_on_its_folds(page, teams):
    groups = [graph // 3 for graph in range(30)]
    grouped = lab.train(teams.open(), groups=groups, progress=False, **QUICK)
    page.goto(
        f"/sweep?dataset={teams.id}&preset=paper&epochs=1&hidden=8&splits={grouped.path.name}"
    )
    expect(page.get_by_text("8 to train")).to_be_visible()
    switch(page, "grid", "My own")
    page.get_by_role("textbox", name="Values of steps").fill("1, 3")
    submit(page)
    swept = result_id(page)
    button(page, "Stop").click()
    expect(part(page, "produced-by")).to_contain_text(re.compile("epochs = 1.*steps: 1, 3"))
    button(page, "Resume").click()

    expect(part(page, "sweep")).to_contain_text("Steps (T)")
    found = json.loads(download(page, "Everything (JSON)").read_bytes())
    best = max(found["table"], key=lambda row: (row["validation"], -row["loss"]))
    button(page, "Train the best on validation").first.click()
    run = lab.load_run(result_id(page, other_than=swept))
    expect(part(page, "scores")).to_contain_text(f"{best['test']:.1f} ")
    assert run.config.steps == best["steps"]
    assert run.splits.to_json() == grouped.splits.to_json()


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
    paper, full = (lab.load_run(run_id) for run_id in url(page)["runs"].split(","))
    assert len(list_runs()) == 2 and (paper.config.preset, full.config.preset) == ("paper", "full")
    expect(page.get_by_test_id("stMetricValue")).to_have_text([paper.score.brief, full.score.brief])

    part(page, "link-primary").get_by_role("link").click()
    expect(part(page, "reading")).to_contain_text(
        re.compile(r"favours node .*: [2-9]\.\d\d × unif")
    )
    assert url(page)["run"] == full.path.name
    graph = url(page)["graph"]
    navigate(page, "Embeddings")
    expect(part(page, "headline")).to_contain_text(re.compile(f"Graph {graph} · (not )?mutagenic"))


@pytest.mark.slow
def test_curves_grow_and_survive_a_restart_and_a_killed_worker(page, server, teams, script_errors):
    page.goto(f"/train?dataset={teams.id}&preset=paper&folds=2&epochs=120&hidden=8")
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
        script_errors[:] = [error for error in script_errors if "server" not in error]  # was away
    finally:
        os.kill(worker, signal.SIGKILL)

    expect(page.get_by_text(f"Interrupted after {epoch} of 120 epochs")).to_be_visible()
    button(page, "Resume").dblclick()
    expect(link(page, "See attention")).to_be_visible()
    (run,) = list_runs()
    unbroken = lab.train(teams.open(), run.config, progress=False)
    pd.testing.assert_frame_equal(lab.load_run(path).history(), unbroken.history())


def test_an_upload_is_mapped_trained_repeated_and_applied_to_new_graphs(page, tmp_path):
    for file in lab.example_path("teams").iterdir():
        text = file.read_text().replace("source", "boss").replace("chain", MARKUP)
        (tmp_path / file.name).write_text(text)
    page.goto("/upload")
    files = page.locator("input[type=file]")
    files.set_input_files([tmp_path / "edges.csv", tmp_path / "nodes.csv"])
    expect(guess := page.get_by_text("'boss' and 'target' are read as the edges")).to_be_visible()
    pick(page, "Edge from", "boss")
    expect(guess).to_have_count(0)
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("30")
    files.set_input_files(tmp_path / "graphs.csv")
    expect(page.get_by_text("Majority class:").locator("..")).to_contain_text(MARKUP[:18])
    page.get_by_role("textbox", name="Name").fill("mine")
    button(page, "Use these graphs").click()
    link(page, "Choose settings").click()
    arrived(page, "Train")
    switch(page, "preset", "plus")
    type_setting(page, "Epochs", 2)
    page.get_by_role("textbox", name="Folds").fill("2")
    button(page, "Train on mine").click()
    run = lab.load_run(result_id(page))

    page.get_by_role("tab", name="Repeat it").click()
    exec(page.locator("code", has_text="lab.train(").inner_text(), names := {})
    assert names["run"].score == run.score and "boss" in names["data"].reading["columns"].values()

    page.get_by_role("tab", name="Downloads").click()
    table = pd.read_csv(download(page, "Predictions"))
    pd.testing.assert_frame_equal(table, run.predictions(by=run.best), check_dtype=False)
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
    with pytest.warns(lab.LabWarning):
        expected = run.predict(new, by=run.best)[0]
    assert table[["graph", "predicted"]].to_numpy().tolist() == [["'=new", expected]]
    expect(page.get_by_text("text such as =new has an apostrophe in front")).to_be_visible()


def test_one_uploads_choices_do_not_pass_to_the_next(page, tmp_path):
    def ward(name):
        with zipfile.ZipFile(path := tmp_path / f"{name}.zip", "w") as zipped:
            rows = "".join(f"{n},{n % 3},patient {n // 4}\n" for n in range(24))
            zipped.writestr("graphs.csv", f"graph,class,group\n{rows}")
            rows = "".join(f"{n},a,b\n" for n in range(24))
            zipped.writestr("edges.csv", f"graph,source,target\n{rows}")
        return path

    page.goto("/upload")
    page.locator("input[type=file]").set_input_files(ward("north"))
    pick(page, "Group", "(none)")
    expect(page.get_by_text("Ignored columns of graphs.csv: group")).to_be_visible()
    page.get_by_role("button", name="Remove north.zip").click()
    page.locator("input[type=file]").set_input_files(ward("south"))
    expect(page.get_by_role("textbox", name="Name")).to_have_attribute("placeholder", "south")
    expect(page.get_by_role("combobox", name="Group")).to_have_value("(automatic)")
    expect(part(page, "groups")).to_contain_text("Groups: 6, of up to 4 graphs")
    pick(page, "Predicted values are", "numbers")
    expect(page.get_by_text("class: 0 to 2, mean 1")).to_be_visible()


def test_the_list_leads_to_an_import_and_to_two_runs_side_by_side(page, teams, tmp_path):
    lab.train(teams.open(), progress=False, **QUICK)
    grouped = lab.train(replace(teams.open(), groups=np.arange(30) // 2), progress=False, **QUICK)
    page.goto("/results")
    row = part(page, f"row-{grouped.path.name}")
    button(row, "Rename").click()
    page.get_by_role("textbox", name="Name").fill(MARKUP)
    button(page, "Save").click()
    name = row.locator("strong").first
    expect(name).to_have_text(MARKUP)
    expect(name.locator("a, b, code, img, .katex")).to_have_count(0)
    exported = download(page, "Export", row).rename(tmp_path / "run.zip")

    for number in 0, 1:
        settle(page)
        page.get_by_test_id("stCheckbox").nth(number).locator("label").click()
    arrived(page, "Side by side")
    expect(page.get_by_test_id("stTable")).to_contain_text(re.compile("groups.*splits.*grouped"))
    expect(part(page, "compared").locator(".legendtext").first).to_contain_text(f"1. {MARKUP[:20]}")
    navigate(page, "Results")
    button(row, "Delete").click()
    expect(button(page, "Delete for good")).to_be_visible()
    page.go_back()
    arrived(page, "Side by side")
    navigate(page, "Results")
    expect(page.get_by_role("dialog")).to_have_count(0)  # one that was left by Back stays closed

    before = {listed.id for listed in list_runs()}
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(exported)
    button(page, "Import the run").click()
    assert result_id(page) not in before
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(
        score_of(grouped, grouped.best).brief
    )
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_classes_that_are_signs_are_downloaded_as_they_were_uploaded(page):
    upload(page, "assay.csv", molecules_with("class", lambda smiles: "+-"[len(smiles) % 2]))
    run = train_upload(page, epochs=1, folds=2)
    page.get_by_role("tab", name="Downloads").click()
    table = pd.read_csv(download(page, "Predictions"))
    assert list(table["label"]) == ["+-"[len(smiles) % 2] for smiles in run.data.smiles]
    assert set(table["predicted"]) <= {"+", "-"}
    expect(page.get_by_text("apostrophe")).to_have_count(0)


@may_warn("nothing like", "trained on 1 of these")
def test_pasted_molecules_are_predicted_in_the_targets_unit_by_the_chosen_predictor(page):
    upload(page, "assay.csv", molecules_with("IC50", lambda smiles: f"{len(smiles) + 0.3} nM"))
    run = train_upload(page, epochs=1, folds=2)
    expect(part(page, "switch-by").get_by_role("radio", checked=True)).to_contain_text(
        f"{run.best.title()} (recommended)"
    )
    expect(page.get_by_text(re.compile("Scores are rmse in nM"))).to_be_visible()
    expect(part(page, "parity")).to_contain_text("true IC50 (nM)")

    page.goto(f"/result?id={run.path.name}&by=blend&tab=Try a molecule")
    for text, names in [
        ("CCO, CCN, xyz", None),
        ("ethanol\tCCO\nethylamine\tCCN", ["ethanol", "ethylamine"]),
    ]:
        settle(page)
        page.get_by_role("textbox", name="SMILES").fill(text)
        button(page, "Predict").click()
        expect(page.get_by_text(re.compile("Left out: 'xyz'"))).to_have_count(0 if names else 1)
        table = pd.read_csv(download(page, "Download the predictions"))
        assert list(table["smiles"]) == ["CCO", "CCN"]
        assert names is None or list(table["graph"]) == names
    expected = run.predict(["CCO", "CCN"], by="blend")
    np.testing.assert_allclose(table["predicted"], expected, 1e-5)
    expect(part(page, "verdict")).to_contain_text(f"{expected[0]:#.3g} nM by the blend")

    page.get_by_role("tab", name="Downloads").click()
    model = lab.load_model(download(page, "Model file"))
    np.testing.assert_allclose(model.predict(["CCO", "CCN"]), expected, 1e-5)


def test_a_bare_edge_list_trains_a_link_run_and_shared_ids_need_an_answer(page):
    edges = "".join(f"{a},{b}\n" for a, b in nx.gnm_random_graph(40, 160, seed=0).edges)
    upload(page, "ratings.csv", f"userId,movieId\n{edges}")
    refusal = page.get_by_test_id("stAlertContentError")
    expect(refusal).to_contain_text("“Two-sided” box")
    expect(refusal).not_to_contain_text("--bipartite")
    pick(page, "Two-sided", "yes")
    ends = np.array([line.split(",") for line in edges.split()])
    nodes = len(set(ends[:, 0])) + len(set(ends[:, 1]))
    expect(page.get_by_test_id("stMetricDelta").first).to_have_text(f"{nodes} nodes")

    upload(page, "friends.csv", f"source,target\n{edges}")
    run = train_upload(page, epochs=1, folds=2)
    assert (run.config.task, run.config.mode) == ("links", "supervised")
    expect(page.get_by_test_id("stMetricValue").first).to_have_text(run.score.brief)


class NodesOnly(torch.nn.Module):
    def __init__(self, features, outputs):
        super().__init__()
        self.layer = torch.nn.Linear(features, outputs)

    def forward(self, batch):
        x = self.layer(batch.x)
        return x.new_zeros(batch.num_graphs, x.shape[1]).index_add(0, batch.batch, x)


@may_warn("predicts one", "scaffold")
def test_pages_say_what_is_really_read(page):
    page.goto("/datasets?dataset=MUTAG")
    default = page.get_by_text("By default:").locator("..")
    expect(default).to_contain_text(re.compile("its label .*its degree.*random walks"))
    molecules = lab.example_path("molecules")
    run = lab.train(molecules, model=NodesOnly, epochs=1, folds=2, progress=False)
    page.goto(f"/result?id={run.path.name}")
    expect(part(page, "produced-by")).to_contain_text("its atom's features")
    expect(part(page, "produced-by")).not_to_contain_text("of each edge")


@may_warn("predicts one")
def test_a_fine_tuned_run_differs_from_its_twin_and_outlives_its_parent(page, teams):
    settings = {"preset": "plus", "epochs": 1, "folds": 2, "seed": 3, "progress": False}
    parent = lab.train(teams.open(), mode="unsupervised", **settings)
    page.goto(f"/result?id={parent.path.name}")
    link(page, "Fine-tune from this").click()
    arrived(page, "Train")
    type_setting(page, "Epochs", 1)
    submit(page)
    tuned = lab.load_run(result_id(page, other_than=parent.path.name))
    expect(link(page, "See attention")).to_be_visible()
    tests = [[list(fold.test) for fold in run.splits.folds] for run in (parent, tuned)]
    assert tests[0] == tests[1] and tuned.config.seed == 3

    twin = lab.train(teams.open(), tuned.config, progress=False)
    page.goto(f"/side_by_side?runs={tuned.path.name},{twin.path.name}")
    expect(page.get_by_test_id("stTable")).to_contain_text(
        re.compile(f"starts from.*{parent.path.name}.*random weights")
    )

    control.delete(parent.path)
    page.goto(f"/result?id={tuned.path.name}&tab=Repeat it")
    exec(page.locator("code", has_text="lab.train(").inner_text(), names := {})
    pd.testing.assert_frame_equal(names["run"].history(), tuned.history(), atol=1e-4)
    link(page, "Change and run again").click()
    arrived(page, "Train")
    submit(page)
    assert lab.load_run(result_id(page, other_than=tuned.path.name)).record["init"]
