"""Listing, renaming, deleting, exporting and importing runs."""

import errno
import io
import json
import os
import shutil
import threading
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import u2gnn_lab as lab
from tests.notices import may_warn
from u2gnn_lab._util.files import runs_folder
from u2gnn_lab.app.uploads import export_run, import_run
from u2gnn_lab.data import checks
from u2gnn_lab.data.load import example_path
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.runs.folder import RunFolder, new_run_path
from u2gnn_lab.runs.manage import delete_folder, list_runs, rename_run, run_path

SPOILED = [None, b"", b"[1]", b"{}", b"\xff\xfe{"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original")
    return lab.train(example_path("teams"), epochs=2, folds=2, hidden=8, path=path, progress=False)


@pytest.fixture
def path(original, tmp_path, monkeypatch):
    """A finished run, alone in its runs folder."""
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "home"))
    return shutil.copytree(original.path, new_run_path("teams"))


def test_runs_are_listed_newest_first_with_their_scores(path, original):
    older = RunFolder(shutil.copytree(path, runs_folder() / "zz by hand"))
    older.write_json("run.json", older.read_json("run.json") | {"created": "2020-01-01T00:00Z"})
    (runs_folder() / ".being-written").mkdir()
    (runs_folder() / "notes.txt").touch()
    first, second = list_runs()
    assert (first.id, first.state, first.scores[0]) == (path.name, "finished", original.score)
    assert (first.short_id, second.short_id) == (path.name[-6:], "zz by hand")


def spoil(file, content):
    file.unlink()
    if content is not None:
        file.write_bytes(content)


@pytest.mark.parametrize("content", SPOILED)
def test_a_finished_run_does_without_its_status(path, original, tmp_path, content):
    spoil(path / "status.json", content)
    export_run(path, tmp_path / "run.zip")
    import_run(tmp_path / "run.zip")
    assert [(run.state, run.scores[0]) for run in list_runs()] == [("finished", original.score)] * 2


def test_a_run_on_read_only_storage_is_listed_and_exported(path, tmp_path, monkeypatch):
    def refusing(opener, writes):
        def guarded(file, how="r", *more, **others):
            if str(file).startswith(str(path)) and writes(how):
                raise OSError(errno.EROFS, "Read-only file system", str(file))
            return opener(file, how, *more, **others)

        return guarded

    (path / "lock").unlink(missing_ok=True)
    with monkeypatch.context() as patch:  # permissions would not stop a test that runs as root
        patch.setattr(os, "open", refusing(os.open, lambda how: how & (os.O_WRONLY | os.O_RDWR)))
        patch.setattr(io, "open", refusing(io.open, lambda how: set(how) & set("wax+")))
        with pytest.raises(OSError, match="Read-only"):
            RunFolder(path).request_stop()
        assert list_runs()[0].state == "finished"
        export_run(path, tmp_path / "run.zip")
    assert lab.load_run(import_run(tmp_path / "run.zip")).score == list_runs()[1].scores[0]


@pytest.mark.parametrize("content", SPOILED)
def test_a_damaged_run_is_reported_and_the_others_still_open(path, content):
    broken = shutil.copytree(path, runs_folder() / "broken")
    spoil(broken / "run.json", content)
    good, bad = list_runs()
    assert (good.state, bad.state) == ("finished", "damaged")
    assert "run.json" in bad.damage
    delete_folder(broken)
    assert list(runs_folder().iterdir()) == [path]


def test_an_id_reaches_only_the_runs_folder(path):
    outside = shutil.copytree(path, runs_folder().parent / "outside")
    assert run_path(path.name) == path
    for text in ["../outside", str(outside), f"{path.name}/..", "", ".", "..", "*", "\0"]:
        with pytest.raises(lab.LabError, match="There is no run"):
            run_path(text)


def test_renaming_keeps_the_id(path):
    rename_run(path, "  <b>mine</b> ")
    assert lab.load_run(path.name).name == "<b>mine</b>"
    for name in [" ", "x" * 121]:
        with pytest.raises(lab.LabError, match="1 to 120"):
            rename_run(path, name)


def test_deleting_waits_for_the_trainer_to_stop(path):
    folder, holding, intact = RunFolder(path), threading.Event(), []

    def trainer():
        with folder.lock():
            holding.set()
            while not folder.has("stop"):
                time.sleep(0.01)
            time.sleep(0.3)
            intact.append(folder.has("run.json"))

    threading.Thread(target=trainer, daemon=True).start()
    holding.wait()
    delete_folder(path)
    assert intact == [True] and not path.exists()


def test_a_run_that_stays_locked_is_neither_deleted_nor_exported(path, tmp_path):
    with RunFolder(path).lock():
        with pytest.raises(lab.LabError, match="has not stopped"):
            delete_folder(path, patience=0)
        with pytest.raises(lab.LabError, match="being trained"):
            export_run(path, tmp_path / "run.zip")
    assert list_runs()[0].state == "finished"


def test_deleting_a_link_leaves_its_target(path):
    (link := runs_folder() / "link").symlink_to(path)
    delete_folder(link)
    assert [run.state for run in list_runs()] == ["finished"]


def test_an_exported_run_comes_back_under_a_fresh_id(path, original, tmp_path):
    (path / "stop").touch()
    export_run(path, tmp_path / "run.zip")
    copies = [lab.load_run(import_run(tmp_path / "run.zip")) for _ in range(2)]
    assert len({path, *(copy.path for copy in copies)}) == len(list_runs()) == 3
    assert not (copies[0].path / "stop").exists()
    assert copies[0].predictions().equals(original.predictions())
    assert copies[0].attention(1).equals(original.attention(1))


@may_warn("predicts one")
def test_a_run_on_nodes_can_be_imported(tmp_path):
    run = lab.train("KARATE", epochs=1, folds=2, hidden=4, progress=False)
    export_run(run.path, tmp_path / "run.zip")
    assert lab.load_run(import_run(tmp_path / "run.zip")).predictions().equals(run.predictions())


def cut_weights(path):
    (path / "weights.safetensors").write_bytes((path / "weights.safetensors").read_bytes()[:-9])


def stray_edge(path):
    data = lab.load_run(path).data
    save_dataset(replace(data, indices=np.roll(data.indices, 20)), path / "data.safetensors")


def stray_fold(path):
    folds = json.loads((path / "folds.json").read_text())
    folds["folds"][0]["test"].append(999)
    (path / "folds.json").write_text(json.dumps(folds))


def newer(path):
    RunFolder(path).write_json("run.json", RunFolder(path).read_json("run.json") | {"format": 99})


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: (path / "run.json").unlink(), "not an exported run"),
        (lambda path: (path / "outputs.safetensors").unlink(), "run.zip is damaged: outputs"),
        (cut_weights, "run.zip is damaged: weights"),
        (stray_edge, "an edge leaves its graph"),
        (stray_fold, "damaged: folds.json"),
        (newer, "Upgrade"),
    ],
)
def test_a_broken_run_is_refused_and_leaves_nothing(path, tmp_path, harm, message):
    harm(path)
    export_run(path, tmp_path / "run.zip")
    with pytest.raises(lab.LabError, match=message):
        import_run(tmp_path / "run.zip")
    assert list(runs_folder().iterdir()) == [path]


def test_an_import_has_the_checks_of_any_archive(path, tmp_path, monkeypatch):
    export_run(path, archive := tmp_path / "run.zip")
    with monkeypatch.context() as patch:
        patch.setattr(checks, "MAX_BYTES", 1000)
        with pytest.raises(lab.LabError, match="the limit is"):
            import_run(archive)
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr("../../escaped.txt", "")
    with pytest.raises(lab.LabError, match="leads outside"):
        import_run(archive)
    assert list(runs_folder().iterdir()) == [path]
