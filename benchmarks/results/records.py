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
    """Return the records by command."""
    records = map(json.loads, FILE.read_text().splitlines())
    return {record["command"]: record for record in records}


def measure(command: str, device: str = "cpu") -> None:
    """Run a command. A stopped `train` goes on from its last epoch, a `compare` from its trials."""
    verb, *words = command.split()
    if verb not in ("train", "compare"):
        device = "cpu"
    before = _cpu_seconds()
    result: dict[str, Any]
    if verb == "chemprop":
        result = {"scores": {"chemprop": chemprop.score(words[0])}}
    elif verb == "intervals":
        result = intervals.coverage(*words)
    elif verb == "faithfulness":
        with threads(1):
            tested = explain.faithfulness(load_run(_trained(["train", *words], device)[0]))
        result = {"table": tested.readable().to_dict("split", index=False)}
    elif verb == "compare":
        comparison = _printed([verb, *words, "--workers", "0"], device)
        for entry in comparison["entries"].values():
            if entry["error"]:
                raise LabError(entry["error"])
        del comparison["table"], comparison["summary"]
        comparison["provenance"] = {}  # the command says as much, in far less room
        result = {"comparison": comparison}
    else:
        folder, printed = _trained([verb, *words], device)
        scores = printed["scores"].items()
        result = {"scores": {name: {k: score[k] for k in _OF_A_SCORE} for name, score in scores}}
        if "untrained" in printed["scores"]:
            result["training"] = load_run(folder).training_verdict
    about = {"command": command, "cpu_seconds": round(_cpu_seconds() - before)}
    line = json.dumps(about | result | {"hardware": hardware(device)}, separators=(",", ":"))
    with FILE.open("a") as file:
        file.write(line + "\n")  # with every digit, or two models that tie would rank apart


def _trained(words: list[str], device: str) -> tuple[Path, dict[str, Any]]:
    folder = home() / "results" / re.sub(r"\W+", "-", " ".join(words))
    going_on = ["resume"] if folder.exists() else [*words, "--path"]
    return folder, _printed([*going_on, str(folder)], device)


def _printed(words: list[str], device: str) -> dict[str, Any]:
    """Run `u2gnn-lab`. The CPU trains on one thread, since their number can change the rounding."""
    one_thread = {"OMP_NUM_THREADS": "1"} if device == "cpu" else {}
    done = subprocess.run(
        [sys.executable, "-m", "u2gnn_lab", *words, "--device", device, "--json"],
        env=os.environ | one_thread,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise LabError(done.stderr[-500:])
    return json.loads(done.stdout)


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
