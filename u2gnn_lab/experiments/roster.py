"""Read what a user gives as `models` into the rows of a comparison. Light enough for --help."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import TYPE_CHECKING, Any

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import is_u2gnn, load_model, load_object, name_of, unwrapped
from u2gnn_lab.model.zoo import BASELINES, task_tags

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset

_FORMS_OF_U2GNN = {
    "untrained": "Untrained encoder",
    "u2gnn": "U2GNN",  # under the configuration's own preset
    "u2gnn-paper": "U2GNN (paper)",
    "u2gnn-plus": "U2GNN (plus)",
    "u2gnn-full": "U2GNN (full)",
}
LABELS = {name: entry.label for name, entry in BASELINES.items() if entry.suits} | _FORMS_OF_U2GNN
OBJECTIVES = [name for name in OPTIONS["objective"].choices if name != "own"]
DEFAULT_BUDGET, MAX_BUDGET = 2, 6

SAME_FOR_ALL = {
    **dict.fromkeys(("folds", "validation"), "all must face the same folds"),
    **dict.fromkeys(("task", "non_edges"), "all must face the same test items"),
    "label_share": "it changes the folds. label_curve compares several shares",
    **dict.fromkeys(("metric", "log_scale"), "all must be judged by the same rule"),
}
"""The settings that no row of a comparison, and no candidate of a sweep, may have for itself."""


@dataclass(frozen=True)
class Row:
    """What one row of a comparison runs."""

    model: Any = "u2gnn"  # one of `LABELS`, a network's class, or a scikit-learn estimator
    config: Config = field(default_factory=Config)  # its changes to the table's settings
    loss: Any = None
    grid: Mapping[str, Any] | None = None  # its own, to search in place of the usual one

    @property
    def name(self) -> str:
        """The model's name among `LABELS`, or "" for a user's own."""
        return self.model if isinstance(self.model, str) else ""

    @property
    def is_estimator(self) -> bool:
        return _is_estimator(self.model)


def suitable(data: GraphDataset) -> list[str]:
    """List those of `LABELS` that can run on this data."""
    tags = task_tags(data)
    names = [name for name, entry in BASELINES.items() if tags.intersection(entry.suits)]
    return names + [name for name in _FORMS_OF_U2GNN if name != "untrained" or "links" not in tags]


def usual_models(data: GraphDataset, mode: str = "supervised") -> list[str]:
    """List the models that `compare` runs unless it is told which."""
    tags = task_tags(data, mode)
    names = [name for name, entry in BASELINES.items() if tags.intersection(entry.compared)]
    return names + [name for name in ("untrained", "u2gnn") if name in suitable(data)]


def entrants(models: Any, beside: Any = None) -> dict[str, Row]:
    """Name each row. A user's model with the name of one of ours is marked as theirs."""
    if isinstance(models, Mapping):
        named = [(str(name), read_row(model)) for name, model in models.items()]
    else:
        listed = models.split(",") if isinstance(models, str) else models
        if callable(listed) or _is_estimator(listed) or isinstance(listed, Config):
            listed = [listed]
        given = [_loaded(model) for model in listed if not isinstance(model, str) or model.strip()]
        named = [(_default_name(model), read_row(model)) for model in given]
    if beside is not None:
        named += entrants([beside]).items()

    ours = {name for name, row in named if name == row.name}
    rows: dict[str, Row] = {}
    for name, row in named:
        if name.lower() in ours and not row.name:
            name = f"{name} (yours)"
        if rows.setdefault(name, row) != row:
            raise LabError(
                f"Two models are called {name}. Name them: models={{'a': ..., 'b': ...}}."
            )
    if not rows:
        raise LabError(f"No model is chosen. Choose from: {', '.join(LABELS)}.")
    return rows


def read_row(given: Any) -> Row:
    """Read a model, a `Config`, a loss or a grid; or a tuple with at most one of each."""
    if isinstance(given, Row):
        return given
    parts: dict[str, Any] = {}
    for part in given if isinstance(given, tuple) else (given,):
        role, value = _role_of(_loaded(part))
        if role in parts:
            raise LabError(
                f"A row has two of {role}. Write it as (model, Config(...)), with a loss or a grid "
                "if it needs one."
            )
        parts[role] = value
    row = Row(**parts)
    for name in SAME_FOR_ALL.keys() & row.config.to_dict().keys():
        raise LabError(f"Every row has the same {name}. Give it to compare itself.")
    return row


def _loaded(part: Any) -> Any:
    """Load "FILE.py:NAME", and check any other name."""
    if not isinstance(part, str):
        return part
    if ".py:" in part:
        return load_object(part)
    name, known = part.strip().lower(), [*LABELS, *OBJECTIVES]
    if name not in known:
        raise LabError(
            f"There is no model called {name!r}. Choose from: {', '.join(known)}; or write "
            "FILE.py:NAME for your own."
        )
    return name


def _role_of(part: Any) -> tuple[str, Any]:
    """Return the field of `Row` that this fills, and its value."""
    if isinstance(part, str):
        if part in OBJECTIVES:
            return "config", Config(mode="unsupervised", objective=part)
        return "model", part
    if isinstance(part, Config):
        return "config", part.chosen
    if isinstance(part, Mapping):
        return "grid", part
    if _is_estimator(part):
        return "model", part() if isinstance(part, type) else part
    if is_loss(part):
        return "loss", part
    return "model", load_model(part) or "u2gnn"


def _default_name(given: Any) -> str:
    if isinstance(given, tuple):
        return ", ".join(_default_name(part) for part in given)
    if isinstance(given, Mapping):
        return f"over {' and '.join(map(str, given))}"
    return str(given) if isinstance(given, str | Config) else name_of(given)


def _is_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit") and not hasattr(thing, "forward")


def is_loss(thing: Any) -> bool:
    """Tell a loss, which is called with two arguments, from something that builds a network."""
    if not callable(thing) or is_u2gnn(thing):
        return False
    if inspect.isclass(unwrapped(thing)):  # a loss's class is built with at most `width`
        forward = getattr(unwrapped(thing), "forward", None) or unwrapped(thing).__call__
        return len(_required(forward)) == 3 and _required(thing) in ([], ["width"])
    if hasattr(thing, "forward"):
        return len(_required(thing.forward)) == 2
    if len(_required(thing)) != 2:
        return False
    try:  # a function of (features, outputs) accepts two sizes, and one of (outputs, batch) not
        return isinstance(thing(8, 2), Number)
    except LabError:
        raise
    except Exception:
        return True


def _required(function: Any) -> list[str]:
    """List the parameters that have no default."""
    return [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
