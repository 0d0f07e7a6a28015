"""Install into `.venv` the tested versions of what one purpose needs.

    python install.py [dashboard | lab | teaching | test]

It must start on any Python 3, so that it can say which one is needed.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TORCH_FOR_OLD_MACS = "2.11.0"  # the last with a wheel for macOS 11 to 13
# Each purpose's extras in pyproject.toml. A purpose includes all those above it.
EXTRAS = {
    "dashboard": "chem",
    "lab": "chem,notebooks",
    "teaching": "chem,notebooks,teaching",
    "test": "dev",
}
NO_CARD = """\
This machine has no NVIDIA driver, and on Linux the default torch brings over 4 GB of CUDA.
To leave that out, press Ctrl-C, run the line below, and start again. ADDRESS is the
--index-url that https://pytorch.org/get-started/locally shows for Linux and CPU.

    export PIP_EXTRA_INDEX_URL=ADDRESS
"""


def why_unsupported() -> str:
    """Say why nothing can be installed with this Python, or return ""."""
    major, minor = map(int, platform.python_version_tuple()[:2])
    if (major, minor) < (3, 11):
        return (
            f"U2GNN Lab needs Python 3.11 or later, and this is {major}.{minor}. Install 3.11 or "
            "3.12, then try again. Nothing was changed."
        )
    if platform.system() == "Darwin" and platform.machine() != "arm64":
        return (
            "torch no longer makes a build for Intel Macs. Use Colab (see notebooks/README.md). "
            "If this Mac has an Apple chip, install a Python for arm64."
        )
    return ""


def constraints() -> str:
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    if platform.system() == "Darwin" and int(platform.mac_ver()[0].split(".")[0]) < 14:
        lines = [f"torch=={TORCH_FOR_OLD_MACS}" if x.startswith("torch==") else x for x in lines]
    return "\n".join(lines)


def can_skip_cuda(folder: Path) -> bool:
    """Test whether pip is about to download a CUDA build of torch that this machine cannot use."""
    has_torch = any(folder.glob("lib/*/site-packages/torch"))
    has_advice = "whl/cpu" in os.environ.get("PIP_EXTRA_INDEX_URL", "")
    has_card = shutil.which("nvidia-smi")
    return platform.system() == "Linux" and not (has_torch or has_advice or has_card)


def install(purpose: str) -> None:
    reason = why_unsupported()
    if reason:
        sys.exit(reason)

    folder, windows = ROOT / ".venv", platform.system() == "Windows"
    settings = folder / "pyvenv.cfg"
    same = settings.exists() and f"version = {platform.python_version()}\n" in settings.read_text()
    if Path(sys.prefix).resolve() != folder:
        venv.create(folder, clear=not same, symlinks=not windows, with_pip=True)
    if can_skip_cuda(folder):
        print(NO_CARD, flush=True)

    # uv is faster, but it ignores the mirror, certificates and wheels that pip is set up with.
    # Most modules are never imported, and compiling them all would double the time.
    python = folder / ("Scripts" if windows else "bin") / "python"
    pip = [str(python), "-m", "pip", "install", "--no-compile"]
    with tempfile.TemporaryDirectory() as scratch:
        pins = Path(scratch, "constraints.txt")
        pins.write_text(constraints())
        command = [*pip, "-c", str(pins), "-e", f".[{EXTRAS[purpose]}]"]
        if subprocess.run(command, cwd=ROOT).returncode:
            sys.exit("pip could not finish: see its message above. It is safe to try again.")

    purposes = list(EXTRAS)
    for included in purposes[: purposes.index(purpose) + 1]:
        (folder / f".ready-{included}").touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Install what one purpose needs into .venv.")
    parser.add_argument("purpose", nargs="?", default="dashboard", choices=EXTRAS)
    install(parser.parse_args().purpose)
