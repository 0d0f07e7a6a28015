"""Runs a cell's command, and keeps what it printed as one line of `records.jsonl`."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measure import hardware
from benchmarks.results import chemprop, intervals
from u2gnn_lab import explain, load_run
from u2gnn_lab._util.files import home
from u2gnn_lab.errors import LabError
from u2gnn_lab.training.trainer import threads

FILE = Path(__file__).with_name("records.jsonl")
_OF_A_SCORE = "label", "folds", "metric", "protocol", "kind", "repeats", "also"


def read() -> dict[str, dict[str, Any]]:
    """By command."""
    return {one["command"]: one for one in map(json.loads, FILE.read_text().splitlines())}


def measure(command: str) -> None:
    """A stopped `train` goes on from its last epoch, and a `compare` from its last trial."""
    verb, *words = command.split()
    before = _cpu_seconds()
    found: dict[str, Any]
    if verb == "chemprop":
        found = {"scores": {"chemprop": chemprop.score(words[0])}}
    elif verb == "intervals":
        found = intervals.coverage(*words)
    elif verb == "faithfulness":
        with threads(1):
            tested = explain.faithfulness(load_run(_trained(["train", *words])[0]))
        found = {"table": tested.readable().to_dict("split", index=False)}
    elif verb == "compare":
        found = {"comparison": _printed(verb, *words, "--workers", "0")}
        del found["comparison"]["table"], found["comparison"]["summary"]
        if errors := [
            one["error"] for one in found["comparison"]["entries"].values() if one["error"]
        ]:
            raise LabError(errors[0])
    else:
        scores = _trained([verb, *words])[1]["scores"].items()
        found = {"scores": {name: {k: one[k] for k in _OF_A_SCORE} for name, one in scores}}
    about = {"command": command, "cpu_seconds": round(_cpu_seconds() - before)}
    line = json.dumps(about | found | {"hardware": hardware()}, separators=(",", ":"))
    with FILE.open("a") as file:
        file.write(re.sub(r"(\.\d{4})\d+(?=[],}])", r"\1", line) + "\n")


def _trained(words: list[str]) -> tuple[Path, dict[str, Any]]:
    folder = home() / "results" / re.sub(r"\W+", "-", " ".join(words))
    going_on = ["resume"] if folder.exists() else [*words, "--path"]
    return folder, _printed(*going_on, str(folder))


def _printed(*words: str) -> dict[str, Any]:
    """On one thread, since the number of threads can change the rounding."""
    done = subprocess.run(
        [sys.executable, "-m", "u2gnn_lab", *words, "--device", "cpu", "--json"],
        env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True,
    )  # fmt: skip
    if done.returncode:
        raise LabError(done.stderr[-500:])
    return json.loads(done.stdout)


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
