"""The users' models that this process may load: those that the dashboard's command line names.

A run folder, an upload or a link only ever gives a model's name, which is looked up here.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.model.loading import BUNDLED, load_model, name_of

if TYPE_CHECKING:
    from u2gnn_lab.runs.run import Run

_offered: dict[str, str] = {}


def offer(entries: Iterable[str]) -> None:
    """Allow these models, each given as FILE.py:NAME, and no others."""
    entries_by_title: dict[str, str] = {}
    for text in entries:
        file, _, name = text.rpartition(":")
        path = Path(file).expanduser().resolve()
        if not (name.isidentifier() and path.is_file()):
            raise LabError(f"--model needs FILE.py:NAME, with a file that exists; got {text}.")
        title = f"{name} (yours)" if name.lower() in LABELS else name
        if entries_by_title.setdefault(title, f"{path}:{name}") != f"{path}:{name}":
            raise LabError(f"Two models are called {name}. Rename one.")
    global _offered
    _offered = entries_by_title


def offered() -> dict[str, str]:
    """Return each offered model's FILE.py:NAME, by its name."""
    return _offered


def choices() -> dict[str, str]:
    """Return the title of each model that can be trained here, by its name. "" is U2GNN."""
    bundled = {name: LABELS.get(name, name) for name in BUNDLED}
    return {"": "U2GNN", **bundled, **{name: name for name in _offered}}


def checked(name: str) -> str:
    if name not in choices():
        raise LabError(
            f"This dashboard was not given the model {name!r:.60}. Start it with "
            f"--model FILE.py:NAME to use it."
        )
    return name


def entry(name: str) -> str:
    """Spell this name as `--model` takes it. An unknown file is left to be filled in."""
    return _offered.get(name, name if name in choices() else f"FILE.py:{name}")


def load(name: str) -> Any:
    """Load the class from its file as it is now. None stands for U2GNN itself."""
    return _load(entry(checked(name)), stamp()) if name else None


def name_for(run: Run) -> str:
    """Name the model that a run trained, whether or not it is on offer."""
    if run.bundled_model:
        return "" if run.bundled_model == "u2gnn" else run.bundled_model
    for name, text in _offered.items():
        if text.endswith(f":{run.model_name}"):
            return name
    for name in _offered:  # a `partial` has another name in its file than its class has
        if name_of(_load_or_defer(name)) == run.model_name:
            return name
    return run.model_name


def require_code(run: Run) -> None:
    """Refuse a run that could not be trained here, as its model or its loss is the user's own."""
    checked(name_for(run))
    if run.loss_name:
        raise LabError(
            f"This run has a loss of its own, {run.loss_name}, which the dashboard cannot load."
        )


def stamp() -> tuple[int, ...]:
    """Return a value that changes when a model's file is edited."""
    files = [Path(text.rpartition(":")[0]) for text in _offered.values()]
    return tuple(file.stat().st_mtime_ns if file.exists() else 0 for file in files)


def open_run(path: Path) -> Run:
    """Open a run with its model's code. Without working code, its scores and maps still open."""
    from u2gnn_lab.runs.run import Run

    run = Run(path)
    name = name_for(run)
    return Run(path, _load_or_defer(name)) if name in _offered else run


def _load_or_defer(name: str) -> Any:
    """Load the class. If its file fails, return a builder that fails in the same way."""
    try:
        return load(name)
    except LabError:
        return lambda *_, **__: load(name)


@lru_cache(maxsize=8)
def _load(text: str, stamp: tuple[int, ...]) -> Any:
    with own_code_errors():
        return load_model(text)
