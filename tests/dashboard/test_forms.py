"""The forms, the results and their list, without a browser or a worker."""

import shutil
import zipfile
from dataclasses import replace

import pytest

import u2gnn_lab as lab
from tests.app.jobs.test_experiments import RELEASED
from tests.dashboard.pages import address, charts, follow, open_link, press, said, short_runs, visit
from tests.dashboard.pages import control as field
from tests.notices import may_warn, warns
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.app.jobs import control, experiment
from u2gnn_lab.app.jobs.experiment import Experiment, list_work
from u2gnn_lab.app.uploads import keep_splits, keep_upload, list_uploads
from u2gnn_lab.config import OPTIONS
from u2gnn_lab.data.load import example_path
from u2gnn_lab.runs.manage import list_runs
from u2gnn_lab.runs.train import create_run

pytestmark = short_runs

QUICK = lab.Config(preset="paper", epochs=2, folds=2, hidden=8)
FOLDINGS = {
    "stratified": {},
    "grouped": {"groups": [graph // 3 for graph in range(30)]},
    "fixed": {"splits": [{"train": list(range(20)), "test": list(range(20, 30))}]},
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture(scope="module")
def teams():
    return lab.load_dataset(example_path("teams"))


def in_view(app):
    page, parameters = address(app)
    assert page == "result"
    return lab.load_run(parameters["id"])


@pytest.mark.parametrize("page", ["start", "attention", "embeddings", "results"])
def test_with_no_runs_one_button_starts_both_presets(page):
    app = press(visit(page), "Train both on MUTAG")
    runs = list_runs()[::-1]
    assert address(app) == ("side_by_side", {"runs": ",".join(run.id for run in runs)})
    assert [run.name for run in runs] == [
        "MUTAG, paper, supervised",
        "MUTAG, full (graphs), supervised",
    ]
    assert [control.status(run.path).state for run in runs] == ["queued"] * 2


def test_every_setting_is_on_the_form_with_its_help():
    captions = said([*visit("train").caption, *visit("train", mode="unsupervised").caption])
    assert {name for name, o in OPTIONS.items() if o.help not in captions} == {"mode", "preset"}


def test_the_form_follows_the_preset_except_where_it_was_changed():
    app = visit("train", preset="paper")
    app.text_input(key="setting-hidden").set_value("24").run()
    app.button_group(key="switch-preset").set_value("plus").run()
    plus = lab.Config(preset="plus").resolve()
    assert field(app, "text_input", "setting-hops").value == str(plus.hops)
    assert app.code[1].value == "u2gnn-lab train MUTAG --preset plus --hidden 24"
    assert in_view(press(app, "Train on")).chosen == lab.Config(preset="plus", hidden=24)
    press(visit("train", app), "Reset")
    assert field(app, "text_input", "setting-hidden").value == str(plus.hidden)


def test_an_action_that_arrives_with_an_old_address_loses_no_earlier_one():
    app = visit("train", dataset="MUTAG")
    app.text_input(key="setting-epochs").set_value("3").run()
    del app.query_params["epochs"]  # the browser has not heard of that change yet
    assert in_view(press(app, "Train on")).config.epochs == 3


@pytest.mark.parametrize(
    ("page", "wrong", "message"),
    [
        ("train", {"epochs": "2,5"}, "got '2,5'"),
        ("train", {"width": "2"}, "width must be"),
        ("train", {"epochs": "9" * 30}, "epochs must be"),
        ("train", {"dropout": "nan", "schedule": "x"}, "schedule must be"),
        ("train", {"learning_rate": "fast"}, "learning_rate must be"),
        ("train", {"mode": "x"}, "mode must be"),
        ("train", {"folds": "100", "dataset": "NOISE", "model": "evil.py:Net"}, "not given"),
        ("train", {"splits": "../runs"}, "There is no run"),
        ("train", {"splits": "file", "file": "../x"}, "Add a file"),
        ("compare", {"models": "gin,evil.py:Net"}, "no model 'evil.py:Net'"),
        ("compare", {"models": ","}, "at least one"),
        ("audit", {"splits": "errica"}, "Errica's splits exist for"),
        ("sweep", {"grid": "own", "steps.values": "1, none"}, "steps must be"),
        ("sweep", {"budget": "0"}, "Most candidates"),
    ],
)
def test_a_wrong_value_is_refused_and_starts_nothing(page, wrong, message):
    app = visit(page, **wrong)
    follow(app.button(key="submit").click().run())
    assert message in said(app.error) and "Nothing was started" in said(app.error)
    assert list_work() == []


def test_the_datasets_page_lists_the_settings_that_its_button_uses():
    app = visit("datasets", visit("train", dataset="MUTAG", epochs="3"), dataset="NOISE")
    assert "It trains with epochs = 3" in said(app.caption)
    assert "ordered by class" in said(app.warning)
    run = in_view(press(app, "Train on NOISE"))
    assert (run.dataset_name, run.chosen) == ("NOISE", lab.Config(epochs=3))
    assert not visit("datasets", dataset="MUTAG").warning


def test_the_datasets_button_keeps_the_chosen_split_and_model():
    chosen = {"dataset": "MUTAG", "splits": "file", "model": "gfn", "folds": "3"}
    chosen["file"] = keep_splits(b'[{"train": [0, 1, 2, 3, 4, 5], "test": [6, 7]}]', "mine.json")
    app = visit("datasets", visit("train", **chosen), dataset="MUTAG")
    assert "It trains with model = gfn, splits = file" in said(app.caption)
    run = in_view(press(app, "Train on MUTAG"))
    assert [list(fold.test) for fold in run.splits.folds] == [[6, 7]] and run.bundled_model == "gfn"
    assert "splits" not in said(visit("datasets", app, dataset="NOISE").caption)


@pytest.mark.parametrize("typed", ["0,001", "0.001", " 1e-3"])
def test_a_learning_rate_is_read_as_it_was_meant(typed):
    app = visit("train", dataset="MUTAG", preset="paper")
    field(app, "text_input", "setting-learning_rate").set_value(typed).run()
    assert in_view(press(app, "Train on")).config.learning_rate == 0.001


@warns("have a copy")
@may_warn("disagree in their", "predicts one", "the same features")
def test_whole_numbers_uploaded_as_numbers_are_numbers_in_the_runs_code_too(home):
    rows = "".join(f"{n},a,b,{n % 3}\n{n},b,c,{n % 3}\n" for n in range(24))
    (file := home / "grades.csv").write_text(f"graph,source,target,class\n{rows}")
    with pytest.warns(lab.LabWarning, match="gives each graph's class"):
        data = lab.load_dataset(file).with_task("regression")
    keep_upload(data, file, {"task": "regression"})
    run = lab.train(data, QUICK, progress=False)
    python, command, _ = visit("result", id=run.path.name, tab="Repeat it").code
    with pytest.warns(lab.LabWarning, match="gives each graph's class"):
        exec(python.value, names := {})
    assert names["run"].score == run.score and "--task regression" in command.value


def test_pages_leave_out_advice_that_is_for_python():
    notes = said(visit("datasets", dataset="SULFONAMIDES").caption)
    assert "one scaffold stay in one fold" in notes and "Python" not in notes


def test_a_download_waits_for_a_click_and_its_failure_says_what_to_do():
    app = visit("datasets", dataset="PROTEINS")
    assert not app.error
    press(app, "Download PROTEINS")  # the tests' mirror refuses connections
    assert "put it in" in said(app.error)


def test_a_link_to_what_is_not_there_shows_nothing_in_its_place(teams, home):
    outside = lab.train(teams, QUICK, path=home / "outside", progress=False)
    lab.train(teams, QUICK, progress=False)
    app = visit("train", dataset=str(example_path("teams")))
    assert "There is no dataset" in said(app.error) and not app.button
    for wanted in "../outside", str(outside.path):
        for app in visit("result", id=wanted), visit("attention", run=wanted):
            assert "There is no run" in said(app.error) and not app.metric and not charts(app)


def test_graphs_without_classes_train_unsupervised(teams):
    upload = keep_upload(replace(teams, y=None, classes=()), example_path("teams"), {})
    app = visit("datasets", dataset=upload.id)
    assert "edges.csv, graphs.csv, nodes.csv" in said(app.markdown) and not app.error
    assert in_view(press(app, "Train on teams")).config.mode == "unsupervised"
    press(press(visit("datasets", app, dataset=upload.id), "Remove"), "Remove the upload")
    assert list_uploads() == [] and address(app) == ("datasets", {"dataset": "MUTAG"})


@pytest.mark.parametrize("kind", ["supervised", "unsupervised", "no classes"])
def test_every_part_of_a_result_opens(teams, kind):
    data = replace(teams, y=None, classes=()) if kind == "no classes" else teams
    mode = "supervised" if kind == "supervised" else "unsupervised"
    run = lab.train(data, QUICK, mode=mode, repeats=2, progress=False)
    app = visit("result", id=run.path.name, by="network")
    shown = {said([card]) for card in app.metric}
    assert shown <= {f"{s.mean:.1f} ± {s.std:.1f}%" for s in run.scores.values()}
    assert kind == "no classes" or said(app.metric[:1]) == run.score.brief
    assert "**Changed:**&nbsp;epochs = 2, folds = 2, hidden = 8" in said(app.markdown)
    for tab in "Result", "Downloads", "New graphs", "Repeat it":
        app = visit("result", id=run.path.name, tab=tab)
        assert not app.error
    assert run.path.name in app.code[-1].value
    assert not visit("side_by_side", runs=run.path.name).error


@may_warn("have a copy")
@pytest.mark.parametrize(
    ("way", "folding"), [("full", "stratified"), ("full", "grouped"), ("again", "fixed")]
)
def test_the_next_run_has_the_same_graphs_and_folds(folding, way):
    edges = [(2 * graph, 2 * graph + 1) for graph in range(30)]
    labels = list("aabb" * 15)  # they give the class away, so the histogram cannot be beaten
    data = lab.GraphDataset.from_edges([2] * 30, edges, labels[::2], node_labels=labels)
    with pytest.warns(lab.LabWarning, match="read straight off the features"):
        run = lab.train(data, QUICK, progress=False, **FOLDINGS[folding])
    app = visit("result", id=run.path.name)
    if way == "full":
        tried = in_view(press(app, "Try the full"))
    else:
        open_link(app, "Change and run again").text_input(key="setting-epochs").set_value("5").run()
        tried = in_view(press(app, "Train on"))
        assert tried.config == run.config.replace(epochs=5)
    assert tried.path != run.path and tried.splits.to_json() == run.splits.to_json()


def test_a_file_of_splits_outlasts_a_reload():
    file = keep_splits(b'[{"train": [0, 1, 2, 3, 4, 5], "test": [6, 7]}]', "mine.json")
    run = in_view(press(visit("train", dataset="MUTAG", splits="file", file=file), "Train on"))
    assert [list(fold.test) for fold in run.splits.folds] == [[6, 7]]


def test_the_releases_experiments_open_and_fill_their_forms(home):
    with zipfile.ZipFile(RELEASED) as zipped:
        zipped.extractall(home)
    old = {one.kind: one for one in list_work()}
    assert not visit("results").error
    for tool, chart in ("compare", "comparison"), ("audit", "audit"), ("sweep", None):
        app = visit("result", id=old[tool].id)
        assert not app.error
        assert list(charts(app)) == ([chart] if chart else [])
        if tool != "audit":  # which knows only the id of its run, and that is deleted
            open_link(app, "Change and run again")
            follow(app.button(key="submit").click().run())
            again, first = Experiment(list_work()[0].path), Experiment(old[tool].path)
            assert again.path != first.path and again.request.arguments == first.request.arguments
            assert again.splits.to_json() == first.splits.to_json()


def test_a_verdict_stays_with_the_run_that_was_audited():
    leaky = {"mode": "unsupervised", "negatives": "log-uniform", "steps": 1, "hidden": 16}
    data = lab.load_dataset("NOISE").subset(range(0, 400, 2))
    with pytest.warns(lab.LabWarning, match="score will be inflated"):
        run = lab.train(
            data,
            preset="paper",
            epochs=6,
            learning_rate=3e-3,
            name="Leaky",
            progress=False,
            **leaky,
        )
    app = visit("audit")
    audit = address(follow(app.button(key="submit").click().run()))[1]["id"]
    Experiment(list_work()[0].path).perform()
    score = run.score
    control.delete(run.path)
    app = visit("result", id=audit)
    assert f"Is {score.mean:.1f}% accuracy on NOISE real?" in said(app.subheader)
    assert "Use negatives=uniform" in said(app.error)
    assert "Leaky" in said(app.markdown) and "has since been deleted" in said(app.caption)


def test_show_me_a_leak_twice_is_one_audit():
    for _ in "first", "second":
        press(visit("audit"), "Show me a leak")
    (audit,) = list_work()
    assert Experiment(audit.path).chosen.negatives == "log-uniform"


def test_a_damaged_run_is_reported_and_the_others_open(teams):
    good = lab.train(teams, QUICK, progress=False)
    (shutil.copytree(good.path, runs_folder() / "broken") / "results.json").write_text("{")
    app = visit("results")
    assert "is damaged: results.json" in said(app.caption) and not app.error
    app = visit("side_by_side", runs=f"broken,{good.path.name},nothing")
    assert "broken, nothing" in said(app.warning) and len(app.metric) == 1
    app = visit("result", id="broken")
    assert "is damaged" in said(app.error) and not app.metric
    assert address(press(press(app, "Delete"), "Delete for good")) == ("results", {})
    assert [run.path for run in list_runs()] == [good.path]


def test_deleting_asks_first(teams):
    lab.train(teams, QUICK, progress=False)
    app = press(press(visit("results"), "Delete"), "Keep it")
    assert len(list_runs()) == 1
    press(press(app, "Delete"), "Delete for good")
    assert list_runs() == []


def test_the_badge_says_why_a_gpu_is_not_used(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr(
        "u2gnn_lab._util.devices.gpu_problem", lambda number: "The driver is too old"
    )
    monkeypatch.setattr(control.workers, "devices", control.workers.devices.__wrapped__)
    app = visit("train", dataset="MUTAG")
    assert "Device: cpu" in said(app.markdown) and "driver is too old" in said(app.caption)
    assert app.selectbox(key="setting-device").options == ["auto", "cpu"]


@pytest.mark.parametrize("name", ["ESOL", "Tox21", "Cora"])
def test_a_dataset_of_any_task_can_be_looked_at(benchmarks, name):
    app = visit("datasets", dataset=name)
    assert "gallery" in charts(app) and not app.error


def test_an_unexpected_failure_shows_no_traceback(monkeypatch, caplog):
    monkeypatch.setattr(lab.GraphDataset, "describe", None)
    message = said(visit("datasets").error)
    assert "TypeError" in message and ".py" not in message
    assert "Traceback" in caplog.text


@pytest.mark.parametrize("way", ["box", "bar"])
def test_one_datasets_task_and_mode_do_not_pass_to_the_next(way):
    app = visit("train", dataset="KARATE", task="links", mode="unsupervised", epochs="3")
    if way == "box":
        field(app, "selectbox", "select-dataset").set_value("MUTAG").run()
    else:
        visit("train", visit("datasets", app, dataset="MUTAG"))
    assert address(app) == ("train", {"dataset": "MUTAG", "epochs": "3"})


def test_fine_tuning_from_a_run_without_labels_asks_for_graphs_with_some(teams):
    labelled = keep_upload(teams, example_path("teams"), {})
    unlabelled = replace(teams, y=None, classes=())
    run = lab.train(unlabelled, preset="plus", mode="unsupervised", epochs=1, progress=False)
    app = open_link(visit("result", id=run.path.name), "Fine-tune from this")
    assert "has no targets to learn" in said(app.info)
    field(app, "selectbox", "select-dataset").set_value(labelled.id).run()
    tuned = in_view(press(app, "Train on"))
    assert (tuned.config.mode, tuned.record["init"]["id"]) == ("supervised", run.path.name)
    visit("train", visit("datasets", app, dataset="MUTAG"))
    assert address(app) == ("train", {"dataset": "MUTAG"})


def test_a_run_that_ends_while_its_page_is_drawn_gets_its_buttons(teams, monkeypatch):
    run = lab.load_run(create_run(teams, QUICK))
    describe = experiment.describe_run

    def describe_then_finish(path):
        listing = describe(path)
        run.resume(progress=False)
        return listing

    monkeypatch.setattr(experiment, "describe_run", describe_then_finish)
    app = visit("result", id=run.path.name)
    assert app.metric and "See attention" in [link.proto.label for link in app.get("page_link")]


def test_a_sweep_that_can_only_fail_is_refused_on_its_form():
    grid = {"grid": "own", "vary": "heads", "heads.values": "2, 3"}  # MUTAG has 7 features
    app = visit("sweep", dataset="MUTAG", preset="paper", **grid)
    follow(app.button(key="submit").click().run())
    assert "must divide the width" in said(app.error) and list_work() == []
