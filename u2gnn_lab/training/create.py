"""Writes a new run's folder, ready for any process to train."""

from __future__ import annotations

import platform
import tempfile
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike
from safetensors import SafetensorError

from u2gnn_lab import __version__
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.evaluation.notices import before_training
from u2gnn_lab.store.folder import FORMAT, RunFolder, new_run_path
from u2gnn_lab.training.fit import prepare


def create_run(
    data: GraphDataset,
    config: Config,
    *,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    path: str | Path | None = None,
) -> Path:
    """Check everything that can be checked, then make the folder appear whole."""
    target = new_run_path(data.name) if path is None else Path(path).expanduser().resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise LabError(f"{target} already exists and is not empty. Choose another place.")
    resolved, vocabulary = prepare(data, config)
    split = make_splits(data, resolved, groups, splits)
    if split.folds and splits is not None:
        resolved = resolved.replace(folds=min(max(len(split.folds), 2), 100))
    record = {
        "format": FORMAT,
        "name": name or f"{data.name}, {resolved.preset}, {resolved.mode}",
        "created": datetime.now(UTC).isoformat(),
        "dataset": data.name,
        "config": resolved.to_dict(),
        "chosen": config.to_dict(),
        "vocabulary": asdict(vocabulary),
        "notices": before_training(data, resolved, vocabulary, len(split.folds)),
        "versions": {"u2gnn-lab": __version__, "python": platform.python_version()}
        | {package: version(package) for package in ("torch", "numpy", "scikit-learn")},
    }
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            folder = RunFolder(Path(scratch, "run"))
            folder.path.mkdir()
            folder.write_json("run.json", record)
            folder.write_json("folds.json", split.to_json())
            folder.write_json("status.json", {"state": "created", "epoch": 0, "seconds": 0.0})
            save_dataset(data, folder.path / "data.safetensors")
            if target.exists():
                target.rmdir()
            folder.path.rename(target)
    except (OSError, SafetensorError) as error:
        raise LabError(f"Cannot write the run to {target}: {error}") from error
    return target
