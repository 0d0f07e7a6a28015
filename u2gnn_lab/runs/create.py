"""Writes a new run's folder, ready for any process to train."""

from __future__ import annotations

import platform
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from u2gnn_lab import __version__
from u2gnn_lab.config import Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.storage import save_dataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.folds import make_splits
from u2gnn_lab.evaluation.notices import about_folds, before_training
from u2gnn_lab.model.loading import bundled_name, name_of
from u2gnn_lab.runs import pretrained
from u2gnn_lab.runs.acceleration import choose_trainer
from u2gnn_lab.runs.folder import FORMAT, RunFolder, new_run_path
from u2gnn_lab.runs.naming import changes, default_name
from u2gnn_lab.training.plan import prepare, require_memory, with_splits

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run


def create_run(
    data: GraphDataset,
    config: Config,
    *,
    model: Any = None,
    loss: Any = None,
    init: Run | None = None,
    groups: ArrayLike | None = None,
    splits: Any = None,
    name: str | None = None,
    path: str | Path | None = None,
    notices: Sequence[str] = (),
) -> Path:
    """Check everything that can be checked, then make the folder appear whole."""
    target = new_run_path(data.name) if path is None else Path(path).expanduser().resolve()
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise LabError(f"{target} already exists and is not empty. Choose another place.")
    data, splits = with_splits(data, config, splits)
    asked, config = config, pretrained.inherited(config, init) if init else config
    plan = prepare(data, config, model, loss)
    data, resolved, vocabulary = plan.data, plan.config, plan.vocabulary
    if splits is None and data.y is not None and data.own_splits is None:
        require_memory(plan, resolved.folds)  # at once: making the folds takes seconds
    split = make_splits(data, resolved, groups, splits)
    if split.folds and splits is not None:
        resolved = resolved.replace(folds=min(max(len(split.folds), 2), 100))
    require_memory(plan, len(split.folds))
    if plan.builder:
        plan.new_model()
    if resolved.trainer == "fast":
        choose_trainer(plan)
    own = [] if plan.builder is None else [plan.name]
    weights = pretrained.encoder(init, plan, split) if init else None
    own += [f"from {init.name.partition(',')[0]}"] if init else []
    notices = [*notices, *before_training(data, resolved, vocabulary, len(split.folds))]
    notices += about_folds(plan.task, split)
    idle = [one for one in changes(asked, data, model) if one in plan.unused]
    if idle:
        notices.append(f"With this model and objective, these have no effect: {', '.join(idle)}.")
    record = {
        "format": FORMAT,
        "name": name
        or default_name(
            data.name, asked.replace(preset=config.preset, **dict.fromkeys(idle)), own, data, model
        ),
        "created": datetime.now(UTC).isoformat(),
        "dataset": data.name,
        "model": plan.name,
        "bundled_model": "u2gnn" if plan.builder is None else bundled_name(plan.builder),
        "loss": name_of(loss) if loss else "",
        "init": {"id": init.path.name, "name": init.name, "labels": pretrained.saw_labels(init)}
        if init
        else None,
        "config": resolved.to_dict(),
        "chosen": config.chosen.to_dict(),
        "variant": ", ".join(config.resolved(data, model, loss)[1]),
        "vocabulary": asdict(vocabulary),
        "notices": notices,
        "versions": {"u2gnn-lab": __version__, "python": platform.python_version()}
        | {package: version(package) for package in ("torch", "numpy", "scikit-learn")},
    }
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            folder = RunFolder(Path(scratch, "run"))
            folder.path.mkdir()
            folder.write_json("run.json", record, flush=True)
            folder.write_json("folds.json", split.to_json(), flush=True)
            folder.write_json("status.json", {"state": "created", "epoch": 0, "seconds": 0.0})
            if weights:
                folder.write_arrays(pretrained.FILE, weights)
            save_dataset(data, folder.path / "data.safetensors")
            if target.exists():
                target.rmdir()
            folder.path.rename(target)
    except OSError as error:
        raise LabError(f"Cannot write the run to {target}: {error}") from error
    return target
