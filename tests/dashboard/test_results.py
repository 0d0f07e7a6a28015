"""The pages of experiments and results say what their downloads say, and lead nowhere dead."""

import json
import shlex

import pytest

import u2gnn_lab as lab
from tests.dashboard.pages import address, charts, press, said, visit
from tests.notices import may_warn, warns
from u2gnn_lab.app.cli import main
from u2gnn_lab.app.jobs import control, models, worker
from u2gnn_lab.app.jobs.experiment import (
    Experiment,
    Request,
    create_experiment,
    find_work,
    list_work,
)
from u2gnn_lab.app.jobs.workers import Queue
from u2gnn_lab.app.uploads import keep_upload
from u2gnn_lab.errors import Notice
from u2gnn_lab.runs.train import create_run

QUICK = {"preset": "paper", "epochs": 1, "folds": 2, "hidden": 4}
LEAKY = QUICK | {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1, "folds": 3}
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
    assert "will be inflated" in files["comparison.csv"]
    assert stored["notices"] == run.notices[:1] == [said(app.warning)]
    assert said(visit("results").caption).count("will be inflated") == 2
    assert "will be inflated" in said(visit("side_by_side", runs=run.path.name).caption)


@pytest.mark.parametrize("cause", ["order-leak", "chosen-on-test"])
def test_nothing_tells_a_user_to_report_an_inflated_score(cause, capsys):
    noise = lab.load_dataset("NOISE").subset(range(0, 400, 10))
    honest = lab.train(noise, **QUICK | {"folds": 3}, progress=False)
    if cause == "order-leak":
        with pytest.warns(lab.LabWarning, match="inflated"):
            run = lab.train(noise, **LEAKY, progress=False)
    else:  # with a forest, and so with advice on which predictor's score to report
        notices = [Notice(cause, "A sweep chose these settings.")]
        path = control.start_run(noise, honest.config, notices=notices)
        worker.do(path.name, "cpu")
        run = lab.load_run(path)

    def everything_said(run):
        app = visit("result", id=run.path.name)
        assert main(["resume", run.path.name]) == 0
        cards = " ".join(card.delta or "" for card in app.metric)
        return cards, said(app.markdown), capsys.readouterr().out, run._repr_html_()

    assert all("report" in text for text in everything_said(honest))
    cards, page, command, notebook = everything_said(run)
    assert not any("report" in text for text in (cards, page, command, notebook))
    assert all("may be inflated" in text for text in (cards, page, command))
    assert all("Warning: " in text for text in (command, notebook, str(run.scores)))
    both = visit("side_by_side", runs=f"{honest.path.name},{run.path.name}")
    assert "run 2's score may be inflated" in said(both.info)


@may_warn("predicts one")
@pytest.mark.parametrize(("burn_in", "chooses"), [(0.0, True), (1.0, False)])
def test_a_sweep_says_that_validation_chose_the_epoch_only_if_it_did(teams, burn_in, chooses):
    grid = {"grid": {"steps": [1]}, "one_at_a_time": False, "budget": None}
    app = visit("result", id=done(teams, "sweep", QUICK | {"burn_in": burn_in}, **grid))
    assert ("chose the epoch" in said(app.caption)) == chooses


def test_a_sweep_lists_no_value_that_it_overrode_and_its_best_run_owns_up(teams):
    grid = {"grid": {"steps": [1, 2]}, "one_at_a_time": False, "budget": None}
    app = visit("result", id=done(teams, "sweep", QUICK | {"steps": 5}, **grid))
    assert "hidden = 4" in said(app.markdown)
    assert "steps = 5" not in said(app.markdown) and "steps=5" not in said(app.header)
    app = press(app, "Train the best")
    assert "score is optimistic" in said(app.warning)
    best = lab.load_run(address(app)[1]["id"])
    assert "score is optimistic" in best.notices[0]

    worker.do(best.path.name, "cpu")
    audit = address(press(visit("audit", run=best.path.name, dataset="MUTAG"), "Audit"))[1]["id"]
    worker.do(audit, "cpu")
    app = visit("result", id=audit)
    assert "optimistic" in said(app.warning) and not app.success


@may_warn("Training with autograd")
def test_an_experiment_is_repeated_by_the_code_and_the_command_on_its_page(teams, tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(MINE)
    models.offer([f"{file}:GCN"])
    keep_upload(teams, lab.example_path("teams"), {})
    compared = done(teams, "compare", QUICK, models=["histogram", "GCN (yours)"], budget=1)
    first = lab.Comparison.from_json(Experiment(find_work(compared).path).result).scores
    python, command = visit("result", id=compared).code
    exec(python.value, names := {})
    assert names["result"].scores == first
    capsys.readouterr()
    assert main([*shlex.split(command.value)[1:], "--json"]) == 0
    assert lab.Comparison.from_json(json.loads(capsys.readouterr().out)).scores == first


def test_side_by_side_judges_runs_and_says_when_their_datasets_differ(teams):
    datasets = teams, teams, teams.subset(range(28))
    settings = QUICK | {"task": "regression", "progress": False}
    numbers = [data.with_labels(data.degrees[data.graph_ptr[:-1]] / 2) for data in datasets]
    ids = [lab.train(data, **settings).path.name for data in numbers]
    app = visit("side_by_side", runs=",".join(ids[:2]))
    assert said(app.info).startswith("Run 2 is level with run 1.") and not app.warning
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


@may_warn("predicts one", "Training with autograd")
def test_a_syntax_error_in_a_models_file_leaves_its_runs_scores(teams, tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    run = lab.train(teams, model=f"{file}:GCN", progress=False, **QUICK)
    models.offer([f"{file}:GCN"])
    file.write_text(MINE + "def broken(")
    app = visit("result", id=run.path.name, by="network")
    assert said(app.metric[:1]) == run.score.brief and not app.error
    assert "mine.py, line 4. SyntaxError" in said(app.warning)


@may_warn("predicts one")
@pytest.mark.parametrize("by", ["network", "blend"])
def test_the_score_and_the_plots_are_those_of_the_chosen_predictor(teams, by):
    run = lab.train(teams, epochs=1, folds=2, progress=False)
    app = visit("result", id=run.path.name, by=by)
    table = run.predictions(by=by)
    accuracy = 100 * table.groupby("fold")["correct"].mean().mean()
    assert said(app.metric[:1]).startswith(f"{accuracy:.1f} ")
    assert charts(app)["confusion"]["layout"]["title"]["text"] == f"Confusion matrix · {by}"
    counts = lab.figures.confusion(run, by=by).data[0].text
    assert counts.trace() == table["correct"].sum()
    assert "Optimistic" not in json.dumps(charts(app)["scores"])
