"""The pages of experiments and results say what their downloads say, and lead nowhere dead."""

import json

import pytest

import u2gnn_lab as lab
from tests.dashboard.pages import address, press, said, visit
from tests.notices import may_warn, warns
from u2gnn_lab.app.jobs import control, models, worker
from u2gnn_lab.app.jobs.experiment import Request, create_experiment, list_work
from u2gnn_lab.app.jobs.workers import Queue
from u2gnn_lab.runs.train import create_run

QUICK = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 4}
LEAKY = QUICK | {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1}
MINE = "from u2gnn_lab.model.u2gnn import U2GNN\nclass GCN(U2GNN): ...\nclass gin(U2GNN): ...\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    yield
    models.offer([])


@pytest.fixture(scope="module")
def teams():
    return lab.load_dataset(lab.example_path("teams"))


@pytest.fixture
def files(monkeypatch):
    """What each download button was last given, by its file's name."""
    given = {}
    monkeypatch.setattr(
        "streamlit.download_button", lambda label, data, file, **_: given.update({file: data})
    )
    return given


def done(data, tool, settings, **arguments):
    path = create_experiment(data, Request(tool, settings, arguments | {"workers": 0}))
    worker.do(path.name, "cpu")
    return path.name


def labels(app):
    return [button.label for button in app.button]


def test_a_comparisons_downloads_have_its_reference_and_its_leak_warning(files):
    noise = lab.load_dataset("NOISE").subset(range(0, 400, 10))
    compared = done(noise, "compare", LEAKY, models=["majority", "u2gnn"], budget=1)
    app = visit("result", id=compared, reference="majority")
    stored = json.loads(files["comparison.json"])
    assert stored["summary"] == said(app.info) and "from Majority class" in stored["summary"]
    assert [row["verdict"] for row in stored["table"]] == ["reference", "unclear"]
    gap = app.dataframe[0].value["Difference (95%)"][1].replace("-", "$-$")
    assert gap and gap in files["comparison.tex"].split("unsupervised)")[1]

    with pytest.warns(lab.LabWarning, match="will be inflated"):
        run = lab.train(noise, **LEAKY, progress=False)
    assert "will be inflated" in files["comparison.tex"]
    assert stored["notices"] == run.notices[:1] == [said(app.warning)]
    assert said(visit("results").caption).count("will be inflated") == 2
    assert "will be inflated" in said(visit("side_by_side", runs=run.path.name).caption)


def test_a_sweep_lists_no_value_that_it_overrode_and_its_best_run_owns_up(teams):
    grid = {"grid": {"steps": [1, 2]}, "one_at_a_time": False, "budget": None}
    app = visit("result", id=done(teams, "sweep", QUICK | {"steps": 5}, **grid))
    assert "hidden = 4" in said(app.markdown)
    assert "steps = 5" not in said(app.markdown) and "steps=5" not in said(app.header)
    app = press(app, "Train the best")
    assert "score is optimistic" in said(app.warning)
    assert "score is optimistic" in lab.load_run(address(app)[1]["id"]).notices[0]


def test_side_by_side_judges_runs_and_says_when_their_datasets_differ(teams):
    datasets = teams, teams, teams.subset(range(28))
    settings = QUICK | {"task": "regression", "progress": False}
    numbers = [data.with_labels(data.degrees[data.graph_ptr[:-1]] / 2) for data in datasets]
    ids = [lab.train(data, **settings).path.name for data in numbers]
    app = visit("side_by_side", runs=",".join(ids[:2]))
    assert said(app.info) == "Run 2 is level with run 1." and not app.warning
    assert all("lower is better" in card.label for card in app.metric) and app.metric
    assert "not all of one dataset" in said(visit("side_by_side", runs=",".join(ids)).warning)
    assert said(visit("results").markdown).count("lower is better") == 3


def test_a_users_namesake_has_its_own_place_on_the_form(tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    models.offer([f"{file}:GCN", f"{file}:gin"])
    app = visit("compare", dataset="MUTAG", models="gin,gin (yours)")
    options = [name.replace("\\", "") for name in app.button_group(key="models").options]
    assert {"GCN", "GCN (yours)", "GIN", "gin (yours)"} <= set(options)
    assert models.load("gin (yours)").__name__ == "gin"
    assert not press(app, "Compare").error and "gin + gin (yours)" in list_work()[0].name


def test_a_queued_run_cannot_be_exported(teams):
    control.submit(path := create_run(teams, lab.Config(**QUICK)))
    assert visit("results").get("download_button")[0].proto.disabled
    control.stop(path)
    assert not visit("results").get("download_button")[0].proto.disabled


@may_warn("predicts one")
@warns("Training with autograd")
def test_an_audit_needs_its_runs_code_and_folder(teams, tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    run = lab.train(teams, model=f"{file}:GCN", progress=False, **QUICK)
    app = visit("audit", run=run.path.name, dataset="MUTAG")
    assert "not given the model 'GCN'" in said(app.error) and "Audit" not in labels(app)
    assert "lab." not in said(app.error)

    models.offer([f"{file}:GCN"])
    audit = address(press(visit("audit", run=run.path.name, dataset="MUTAG"), "Audit"))[1]["id"]
    control.delete(run.path)
    with Queue(control.workers.devices()[0]).turn() as taken:
        worker.do(taken, "cpu")
    app = visit("result", id=audit)
    assert said(app.warning) == "Failed. The run to audit has been deleted."
    assert "Resume" not in labels(app)
