"""The frame and the Datasets, Train and Runs pages, without a browser or a worker."""

import shutil
from dataclasses import replace

import pytest
from streamlit.testing.v1 import AppTest

import u2gnn_lab as lab
from u2gnn_lab.config import OPTIONS
from u2gnn_lab.data.load import example_path
from u2gnn_lab.jobs import training
from u2gnn_lab.paths import bundled, runs_folder
from u2gnn_lab.store.manage import list_runs
from u2gnn_lab.store.uploads import keep_upload, list_uploads

QUICK = lab.Config(epochs=2, folds=2, hidden=8)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(training, "_ensure", lambda device: None)


@pytest.fixture(scope="module")
def teams():
    return lab.load_dataset(example_path("teams"))


def visit(page, state=(), **parameters):
    app = AppTest.from_file(bundled("dashboard") / "app.py", default_timeout=120)
    app.query_params.update(parameters)
    for key, value in dict(state).items():
        app.session_state[key] = value
    app.switch_page(f"app_pages/{page}.py").run()
    assert not app.exception
    return app


def press(app, label):
    next(button for button in app.button if button.label.startswith(label)).click().run()
    assert not app.exception


def said(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


@pytest.mark.parametrize("page", ["datasets", "train", "attention", "embeddings", "runs"])
def test_with_no_runs_one_button_starts_one(page):
    press(visit(page), "Train on MUTAG")
    (run,) = list_runs()
    assert (run.dataset, training.status(run.path).state) == ("MUTAG", "queued")


def test_a_repeated_click_queues_one_run():
    press(app := visit("train"), "Train on")
    press(app, "Train on")
    assert len(list_runs()) == 1
    app.number_input(key="train-seed").set_value(1).run()
    press(app, "Train on")
    assert len(list_runs()) == 2


def test_every_setting_is_on_the_form_with_its_help():
    app = visit("train")
    captions = said(app.caption).replace(":red[]", "")
    app.button_group(key="train-mode").set_value("unsupervised").run()
    captions += said(app.caption).replace(":red[]", "")
    assert {name for name, o in OPTIONS.items() if o.help not in captions} == {"mode", "preset"}


def test_the_form_follows_the_preset_except_where_it_was_changed():
    app = visit("train")
    app.number_input(key="train-hidden").set_value(24).run()
    app.button_group(key="train-preset").set_value("plus").run()
    plus = lab.Config(preset="plus").resolve()
    assert app.number_input(key="train-hops").value == plus.hops
    assert app.code[1].value == "u2gnn-lab train MUTAG --preset plus --hidden 24"
    press(app, "Train on")
    assert lab.load_run(list_runs()[0].path).chosen == lab.Config(preset="plus", hidden=24)
    press(app, "Reset")
    assert app.number_input(key="train-hidden").value == plus.hidden


def test_settings_that_clash_are_explained_and_can_be_undone():
    app = visit("train")
    app.number_input(key="train-width").set_value(2).run()
    press(app, "Train on")
    assert "width must be" in said(app.error) and list_runs() == []
    app.number_input(key="train-width").set_value(0).run()
    assert not app.error


def test_a_file_ordered_by_class_gets_a_notice():
    assert "ordered by class" in said(visit("datasets", dataset="NOISE").warning)
    assert not visit("datasets", dataset="MUTAG").warning


def test_a_download_waits_for_a_click_and_its_failure_says_what_to_do():
    app = visit("datasets", dataset="PROTEINS")
    assert not app.error
    press(app, "Download PROTEINS")  # the tests' mirror refuses connections
    assert "put it in" in said(app.error)


def test_a_url_names_only_listed_datasets_and_runs(teams, tmp_path):
    outside = lab.train(teams, QUICK, path=tmp_path / "outside", progress=False)
    app = visit("train", dataset=str(example_path("teams")), run="../outside")
    assert "There is no dataset" in said(app.warning) and "There is no run" in said(app.error)
    assert app.selectbox(key="select-dataset").value == "MUTAG" and not app.metric
    assert not visit("train", run=str(outside.path)).metric


def test_graphs_without_classes_train_unsupervised(teams):
    upload = keep_upload(replace(teams, y=None, classes=()), "teams.zip", {})
    app = visit("datasets", dataset=upload.id)
    assert not app.error
    press(app, "Train on teams")
    assert list_runs()[0].config.mode == "unsupervised"
    press(visit("datasets", dataset=upload.id), "Remove the upload")
    assert list_uploads() == []


@pytest.mark.parametrize("kind", ["supervised", "unsupervised", "no classes"])
def test_every_part_of_a_result_opens(teams, kind):
    data = replace(teams, y=None, classes=()) if kind == "no classes" else teams
    mode = "supervised" if kind == "supervised" else "unsupervised"
    run = lab.train(data, QUICK, mode=mode, progress=False)
    fair = [score for score in run.scores.values() if score.kind != "optimistic"]
    assert all(f"{s.mean:.1f} ± {s.std:.1f}%" in said(visit("train").metric) for s in fair)
    for tab in "Result", "Downloads", "New graphs", "Repeat it":
        app = visit("train", {"result-tab": tab})
        assert not app.error
    assert run.path.name in app.code[-1].value


def test_a_damaged_run_is_reported_and_the_others_open(teams):
    good = lab.train(teams, QUICK, progress=False)
    (shutil.copytree(good.path, runs_folder() / "broken") / "results.json").write_text("{")
    app = visit("runs", compare=f"broken,{good.path.name},nothing")
    assert "is damaged: results.json" in said(app.caption) and not app.error
    assert len(app.get("plotly_chart")) == 1
    app = visit("train", run="broken")
    assert "is damaged" in said(app.error) and app.metric


def test_deleting_asks_first(teams):
    lab.train(teams, QUICK, progress=False)
    press(app := visit("runs"), "Delete")
    press(app, "Keep it")
    assert len(list_runs()) == 1
    press(app, "Delete")
    press(app, "Delete for good")
    assert list_runs() == []


def test_an_unexpected_failure_shows_no_traceback(monkeypatch, caplog):
    monkeypatch.setattr(lab.GraphDataset, "describe", lambda data: 1 / 0)
    message = said(visit("datasets").error)
    assert "ZeroDivisionError" in message and ".py" not in message
    assert "Traceback" in caplog.text


@pytest.mark.filterwarnings("ignore::u2gnn_lab.LabWarning")
@pytest.mark.parametrize(
    "folding",
    [
        {},
        {"groups": [graph // 3 for graph in range(30)]},
        {"splits": [{"train": list(range(20)), "test": list(range(20, 30))}]},
    ],
    ids=["stratified", "grouped", "fixed"],
)
def test_plus_is_tried_on_the_same_folds(folding):
    edges = [(2 * graph, 2 * graph + 1) for graph in range(30)]
    labels = list("aabb" * 15)  # they give the class away, so the histogram cannot be beaten
    data = lab.GraphDataset.from_edges([2] * 30, edges, labels[::2], node_labels=labels)
    run = lab.train(data, QUICK, progress=False, **folding)
    press(visit("train", run=run.path.name), "Try the plus")
    (tried,) = (lab.load_run(new.path) for new in list_runs() if new.path != run.path)
    assert tried.splits.to_json()["folds"] == run.splits.to_json()["folds"]
