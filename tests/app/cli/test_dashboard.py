"""`dashboard` and `demo`."""

from pathlib import Path

import pytest

from u2gnn_lab.app.cli import dashboard, main
from u2gnn_lab.app.jobs import models
from u2gnn_lab.config import Config
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.load import example_path
from u2gnn_lab.runs.manage import list_runs


@pytest.fixture
def launched(monkeypatch):
    """Streamlit's arguments. It is not started."""
    arguments = []
    monkeypatch.setattr("streamlit.web.cli.main", lambda given, **_: arguments.extend(given))
    return arguments


@pytest.mark.parametrize("host", [None, "localhost", "::1"])
def test_the_dashboard_is_private_by_default(launched, capsys, host):
    assert main(["dashboard", *(["--host", host] if host else [])]) == 0
    assert Path(launched[1]).is_file()
    assert f"--server.address={host or '127.0.0.1'}" in launched
    assert "--browser.gatherUsageStats=false" in launched
    assert capsys.readouterr().err == ""


@pytest.mark.filterwarnings("always:.*no login")
def test_another_host_warns_that_there_is_no_login(launched, capsys):
    assert main(["dashboard", "--host", "0.0.0.0", "--port", "9000"]) == 0
    assert {"--server.address=0.0.0.0", "--server.port=9000"} <= set(launched)
    warning = capsys.readouterr().err
    assert "no login" in warning and "-L 9000:127.0.0.1:9000" in warning


@pytest.mark.parametrize("arguments", [["--port", "70000"], ["--host", ""], ["--model", "no.py:A"]])
def test_bad_arguments_start_nothing(launched, arguments):
    assert main(["dashboard", *arguments]) == 2
    assert launched == []


def test_the_command_line_names_the_only_models_that_are_loaded(launched, tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text("from torch.nn import Linear as A, Bilinear as B")
    assert main(["dashboard", "--model", f"{file}:C"]) == 2
    assert "nothing called 'C'" in capsys.readouterr().err and launched == []
    assert main(["dashboard", "--model", f"{file}:A", "--model", f"{file}:B"]) == 0
    assert models.offered() == {"A": f"{file}:A", "B": f"{file}:B"}
    assert main(["dashboard"]) == 0
    assert models.offered() == {}


def test_the_demo_needs_no_download():
    pytest.importorskip("grakel")
    assert all(find_entry(dataset).available for _, dataset, _ in dashboard.RUNS)


def test_the_demo_caches_its_maps_and_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(
        dashboard, "RUNS", [("Demo", example_path("teams"), Config(folds=2, hidden=8))]
    )

    def prepare():
        assert main(["demo", "--epochs", "1", "--no-umap"]) == 0
        return {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.safetensors")}

    first = prepare()
    (run,) = list_runs()
    assert (run.name, run.state, run.config.epochs) == ("Demo", "finished", 1)
    assert len([file for file in first if file.parent.name == "projections"]) == 2
    assert prepare() == first
