import errno
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import u2gnn_lab as lab
from tests.samples import random_graphs
from u2gnn_lab._util.files import checked_json, json_with_checksum
from u2gnn_lab.runs import folder as folder_module
from u2gnn_lab.runs.folder import RunBusy
from u2gnn_lab.runs.train import create_run
from u2gnn_lab.training.session import Session

DATA = random_graphs(24)
CONFIG = lab.Config(preset="paper", epochs=4, folds=3, hidden=16, batch_size=8)


def new_run(config=CONFIG):
    return lab.load_run(create_run(DATA, config))


def assert_resumes_to_the_unbroken_result(run):
    whole, run = new_run(run.config).resume(progress=False), run.resume(progress=False)
    assert run.state == "finished"
    assert run.history().equals(whole.history())
    assert run.scores == whole.scores
    assert np.array_equal(run.graph_embeddings(), whole.graph_embeddings())
    names = [{path.relative_to(one.path) for path in one.path.rglob("*")} for one in (run, whole)]
    assert names[0] == names[1]


def fail_on_call(patch, owner, name, number, error):
    real, calls = getattr(owner, name), []

    def failing(*args, **kwargs):
        calls.append(name)
        result = real(*args, **kwargs)
        if len(calls) == number:
            raise error
        return result

    patch.setattr(owner, name, failing)


@pytest.mark.parametrize("preset", ["paper", "plus", "full"])
@pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
def test_ctrl_c_loses_only_the_epoch_under_way(mode, preset):
    run = new_run(CONFIG.replace(mode=mode, preset=preset))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_on_call(patch, Session, "advance", 3, KeyboardInterrupt())
        run.resume(progress=False)
    assert (run.state, run.history()["epoch"].max()) == ("stopped", 2)
    with pytest.raises(lab.LabError, match="has not finished: it is stopped"):
        run.graph_embeddings()
    assert_resumes_to_the_unbroken_result(run)


@pytest.mark.parametrize("write", range(1, 12))
def test_a_full_disk_at_any_write_can_be_resumed(write):
    run = new_run()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(lab.LabError, match="disk space"):
        fail_on_call(patch, folder_module, "save_arrays", write, OSError(errno.ENOSPC, "No space"))
        run.resume(progress=False)
    assert run.state == "failed"
    assert_resumes_to_the_unbroken_result(run)


def test_a_killed_process_shows_as_interrupted_and_resumes():
    run = new_run(CONFIG.replace(epochs=20))
    script = (
        "import sys, time, u2gnn_lab as lab\n"
        "lab.load_run(sys.argv[1]).resume(progress=False, "
        "callback=lambda row: row['epoch'] == 19 and time.sleep(600))"
    )
    with subprocess.Popen([sys.executable, "-c", script, run.path]) as process:
        try:
            while run.folder.status()["epoch"] < 3:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(RunBusy):
                run.resume(progress=False)
        finally:
            process.kill()
    assert run.state == "interrupted"
    assert_resumes_to_the_unbroken_result(run)


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")],
    ids=["gpu", "cpu"],
)
def test_running_out_of_memory_names_the_settings_to_lower(error, monkeypatch):
    fail_on_call(monkeypatch, Session, "advance", 1, error)
    with pytest.raises(lab.LabError, match="Lower batch_size"):
        new_run().resume(progress=False)


@pytest.mark.parametrize(
    "name", ["run.json", "results.json", "data.safetensors", "weights.safetensors"]
)
def test_a_damaged_file_is_named(name):
    path = new_run().resume(progress=False).path
    (path / name).write_bytes((path / name).read_bytes()[:50])
    with pytest.raises(lab.LabError, match=f"damaged: {name}"):
        lab.load_run(path).attention(0)


def test_a_newer_format_asks_for_an_upgrade():
    file = new_run().path / "run.json"
    file.write_text(json_with_checksum(checked_json(file.read_bytes()) | {"format": 99}))
    with pytest.raises(lab.LabError, match=r"format 99.*Upgrade"):
        lab.load_run(file.parent)


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "history.jsonl"])
def test_a_partly_zeroed_checkpoint_starts_again_and_says_so(name):
    run = new_run()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fail_on_call(patch, Session, "advance", 3, KeyboardInterrupt())
        run.resume(progress=False)
    content = bytearray((run.path / name).read_bytes())
    middle = len(content) // 2
    content[middle : middle + 400] = bytes(400)
    (run.path / name).write_bytes(content)
    with pytest.warns(lab.LabWarning, match="checkpoint is damaged"):
        assert_resumes_to_the_unbroken_result(run)
