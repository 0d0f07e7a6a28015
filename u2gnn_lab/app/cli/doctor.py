"""`doctor`: what this installation has and lacks, with the remedy for each lack."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import NamedTuple

import u2gnn_lab as lab
from u2gnn_lab._util.files import home
from u2gnn_lab.app.cli.options import add_command

BROWSERS = "chromium", "chromium-browser", "google-chrome", "chrome"
_OLDER_PYTHON = "It exists for Python 3.11 and 3.12: install U2GNN Lab on one of those."
_CUDA_BUILD = "choose a torch for your card and driver at https://pytorch.org/get-started/locally"
_PARTS = {  # package: the module to import, and what needs it
    "streamlit": ("streamlit", "the dashboard"),
    "plotly": ("plotly", "figures"),
    "kaleido": ("kaleido", "figures as SVG, PDF and PNG"),
    "umap-learn": ("umap", "UMAP maps"),
    "rdkit": ("rdkit.Chem", "molecules"),
    "grakel": ("grakel", "kernel baselines, and MUTAG offline"),
    "dgl": ("dgl", "DGL files, and the graph networks in compare"),
    "jupyterlab": ("jupyterlab", "the notebooks"),
    "anywidget": ("anywidget", "the attention widget"),
    "distributed": ("distributed", "experiments on a Dask cluster"),
}


class Finding(NamedTuple):
    name: str
    state: str
    remedy: str = ""


def register(commands: argparse._SubParsersAction) -> None:
    about = "Show versions, devices, folders and optional parts, and how to get what is missing."
    add_command(commands, "doctor", about, _doctor)


def _doctor(args: argparse.Namespace) -> None:
    for title, findings in examine():
        print(title)
        for name, state, remedy in findings:
            print(f"  {'!' if remedy else ' '} {name:<14}{state}", flush=True)
            if remedy:
                print(f"{'':18}{remedy}")


def examine() -> Iterator[tuple[str, list[Finding]]]:
    yield "Versions", _versions()
    yield "Devices", list(_devices())
    yield "Folders", list(_folders())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield "Optional parts", [*pool.map(_part, _PARTS), _browser()]


def _versions() -> list[Finding]:
    packages = "torch", "numpy", "scipy", "pandas", "scikit-learn"
    return [
        Finding("u2gnn-lab", lab.__version__),
        Finding("Python", f"{platform.python_version()} on {platform.platform(terse=True)}"),
        *(Finding(name, version(name)) for name in packages),
    ]


def _devices() -> Iterator[Finding]:
    import torch

    from u2gnn_lab._util.devices import gpu_problem

    yield Finding("cpu", f"{os.cpu_count()} cores")
    for number in range(torch.cuda.device_count()):
        problem = gpu_problem(number)
        if problem:
            yield Finding(f"cuda:{number}", problem, f"Update the driver, or {_CUDA_BUILD}")
        else:
            yield Finding(f"cuda:{number}", torch.cuda.get_device_name(number))
    if not torch.cuda.device_count():
        if torch.version.cuda:
            yield Finding("cuda", "no GPU found", "If you have an NVIDIA card, install its driver.")
        else:
            yield Finding("cuda", "this torch has no CUDA", f"With an NVIDIA card, {_CUDA_BUILD}")


def _folders() -> Iterator[Finding]:
    folder = home()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
        yield Finding("home", f"{folder} ({shutil.disk_usage(existing).free / 1e9:,.0f} GB free)")
    except OSError as error:
        remedy = "Name a folder that you can write to in U2GNN_LAB_HOME."
        yield Finding("home", f"{folder}: {error.strerror}", remedy)
    copies = os.environ.get("U2GNN_LAB_DATA")
    if copies:
        missing = "It is not a folder: correct or unset U2GNN_LAB_DATA."
        yield Finding("data", copies, "" if os.path.isdir(copies) else missing)  # noqa: PTH112


def _part(package: str) -> Finding:
    """Import the package in another process, as one that is installed can still crash."""
    module, purpose = _PARTS[package]
    code = f"import {module}"
    if package == "dgl":
        code = "from u2gnn_lab.data.dgl_support import import_dgl; import_dgl()"
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # or UMAP would compile for over a minute
    tried = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    if not tried.returncode:
        return Finding(package, version(package))
    too_new = package in ("dgl", "grakel") and sys.version_info >= (3, 13)
    remedy = _OLDER_PYTHON if too_new else f"Run: pip install --upgrade {package}"
    if package == "dgl" and not too_new:
        remedy = "Install U2GNN Lab again: it names the one DGL that works here."
    cause = (tried.stderr.strip().splitlines() or ["it crashes"])[-1]
    state = "missing" if f"No module named '{module.partition('.')[0]}'" in cause else cause[:100]
    return Finding(package, state, f"Needed for {purpose}. {remedy}")


def _browser() -> Finding:
    for path in os.environ.get("BROWSER_PATH"), *map(shutil.which, BROWSERS):
        if path:
            return Finding("Chrome", path)
    remedy = "If saving a figure as SVG, PDF or PNG fails, run: plotly_get_chrome"
    return Finding("Chrome", "not on the PATH", remedy)
