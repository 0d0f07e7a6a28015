"""Setting up: each platform is injected through the `platform` module."""

import platform
import re
import shutil
import subprocess
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

import install
from u2gnn_lab import __version__
from u2gnn_lab.app.cli import doctor, main

ROOT = Path(__file__).parents[1]
RUN = subprocess.run  # the `machine` fixture replaces it


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Run the installer, and return the pins that pip was handed and its command."""
    (tmp_path / "constraints.txt").write_text("numpy==2.4.6\ntorch==2.13.0\ntorch-geometric==2.8\n")
    monkeypatch.setattr(install, "ROOT", tmp_path)
    monkeypatch.setattr("venv.EnvBuilder._setup_pip", lambda *_: None)
    seen = []

    def pip(command, **_):
        seen.extend([Path(command[command.index("-c") + 1]).read_text().split(), command])
        return subprocess.CompletedProcess(command, 0)

    def run(system="Linux", chip="x86_64", macos="", python=("3", "11", "7"), purpose="lab"):
        monkeypatch.setattr(subprocess, "run", pip)
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: chip)
        monkeypatch.setattr(platform, "mac_ver", lambda: (macos, (), chip))
        monkeypatch.setattr(platform, "python_version_tuple", lambda: python)
        install.install(purpose)
        return seen

    return run


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"python": ("3", "9", "6")}, "3.11 or later, and this is 3.9"),
        ({"system": "Darwin", "macos": "14.1"}, "Intel Macs. Use Colab"),
    ],
)
def test_a_machine_that_cannot_work_is_told_before_anything_is_made(
    machine, tmp_path, facts, message
):
    with pytest.raises(SystemExit, match=message):
        machine(**facts)
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(("macos", "torch"), [("13.6", "2.11.0"), ("14.0", "2.13.0")])
def test_an_older_mac_gets_the_last_torch_made_for_it(machine, macos, torch):
    pins, _ = machine("Darwin", "arm64", macos)
    assert pins == ["numpy==2.4.6", f"torch=={torch}", "torch-geometric==2.8"]


def test_windows_keeps_its_python_in_scripts(machine):
    assert Path(machine("Windows", "AMD64")[1][0]).parts[-3:] == (".venv", "Scripts", "python")


def test_a_venv_of_another_python_is_replaced_and_our_own_is_kept(machine, tmp_path):
    folder = tmp_path / ".venv"
    folder.mkdir()
    (folder / "pyvenv.cfg").write_text("version = 3.9.6\n")
    (folder / "old").touch()
    machine()
    assert (folder / ".ready-lab").exists() and not (folder / "old").exists()
    (folder / "installed").touch()
    machine()
    assert (folder / "installed").exists()


@pytest.mark.parametrize(
    ("target", "extras", "also_ready"),
    [
        ("dashboard", ".[chem]", []),
        ("lab", ".[chem,notebooks]", ["dashboard"]),
        ("marks", ".[chem,notebooks,teaching]", ["dashboard", "lab", "bundle"]),
        ("test", ".[dev]", ["dashboard", "lab", "bundle", "marks", "lint"]),
    ],
)
@pytest.mark.skipif(not shutil.which("make"), reason="make is absent")
def test_a_target_installs_only_what_it_needs(machine, tmp_path, target, extras, also_ready):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)

    def installs_for(target):
        commands = RUN(["make", "-n", target], cwd=tmp_path, capture_output=True, check=True)
        return re.findall(r"install.py (\w+)", commands.stdout.decode())

    (purpose,) = installs_for(target)
    assert machine(purpose=purpose)[1][-1] == extras
    targets = "dashboard", "lab", "bundle", "marks", "lint", "test"
    assert {name for name in targets if not installs_for(name)} == {target, *also_ready}


def test_only_linux_without_a_card_is_told_how_to_skip_cuda(machine, monkeypatch, capsys):
    def is_told(**facts):
        machine(**facts)
        return "PIP_EXTRA_INDEX_URL" in capsys.readouterr().out

    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: f"/usr/bin/{name}")
    assert not is_told()
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert is_told() and not is_told(system="Darwin", chip="arm64", macos="14.0")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://index.example/whl/cpu")
    assert not is_told()


def test_every_requirement_has_a_tested_version_within_its_bounds():
    text = (ROOT / "constraints.txt").read_text().lower().replace("_", "-")
    pins = dict(re.findall(r"^([\w.-]+)==(.+)$", text, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lists = project["dependencies"], *project["optional-dependencies"].values()
    for needed in (Requirement(line) for lines in lists for line in lines):
        assert needed.name in ("dgl", "u2gnn-lab") or pins[needed.name] in needed.specifier, needed
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())
    assert "-c constraints.txt" in conda["dependencies"][-1]["pip"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == __version__


def test_the_doctor_gives_a_remedy_for_each_lack(monkeypatch, tmp_path, capsys):
    (tmp_path / "file").touch()
    (tmp_path / "cracked.py").write_text("raise ImportError('numpy.core failed to import')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("U2GNN_LAB_HOME", str(tmp_path / "file" / "home"))
    monkeypatch.setenv("U2GNN_LAB_DATA", str(tmp_path / "nowhere"))
    parts = {"tqdm": ("tqdm", "bars"), "absent": ("absent", "this"), "cracked": ("cracked", "that")}
    monkeypatch.setattr(doctor, "_PARTS", parts)
    assert main(["doctor"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert f"torch {version('torch')}" in said and f"tqdm {version('tqdm')} !" in said
    assert "absent missing Needed for this. Run: pip install --upgrade absent" in said
    assert "! cracked ImportError: numpy.core failed to import Needed for that" in said
    assert "write to in U2GNN_LAB_HOME" in said and "unset U2GNN_LAB_DATA" in said
