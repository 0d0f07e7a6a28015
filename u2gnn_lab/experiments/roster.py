"""Read what a user asks to be tried: a comparison's rows, and grids. Light enough for --help."""

from __future__ import annotations

import inspect
import itertools
import math
import random
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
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


# Grids, from their description to their list of candidates.

MOST_CANDIDATES = 10_000
NAMED_GRIDS = ("steps-neighbors", "paper")

# Section 4.2 of the paper.
_FIGURES: dict[str, list] = {"steps": [1, 2, 3, 4, 5, 6], "neighbors": [4, 8, 16]}
_RATES: dict[str, list] = {"learning_rate": [5e-5, 1e-4, 5e-4, 1e-3]}
_SUPERVISED: dict[str, list] = {"hidden": [32, 128, 512, 1024], "batch_size": [1, 2, 4]}

NOT_SEARCHED = {
    **SAME_FOR_ALL,
    "selection": SAME_FOR_ALL["metric"],
    "repeats": "all must be averaged over as many seeds",
    **dict.fromkeys(
        ("device", "trainer", "group_size"), "it changes how the work is done, not what"
    ),
}

Grid = dict[str, list[Any]]


def read_grid(
    grid: str | Mapping[str, Any], config: Config, arguments: Collection[str] = ()
) -> Grid:
    """Check the values of each setting. Those of a model's own `arguments` may be anything.

    A named grid leaves out the settings that `config` sets.
    """
    mode = config.mode or OPTIONS["mode"].default
    if isinstance(grid, str) and grid in NAMED_GRIDS:
        more = _RATES | (_SUPERVISED if mode == "supervised" else {}) if grid == "paper" else {}
        grid = {k: v for k, v in (_FIGURES | more).items() if k not in config.to_dict()}
    if not isinstance(grid, Mapping):
        raise LabError(
            f"grid must be {' or '.join(NAMED_GRIDS)}, or the values of each setting, as in "
            f"{{'steps': [1, 2, 3]}}; got {grid!r}."
        )
    if not grid:
        raise LabError("There is nothing to search: the grid is empty, or all its fields are set.")
    checked = {}
    for name, given in grid.items():
        given = given.tolist() if hasattr(given, "tolist") else given
        values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        values = list(itertools.islice(values, MOST_CANDIDATES + 1))
        if len(values) > MOST_CANDIDATES:
            raise LabError(f"{name} has too many values: the limit is {MOST_CANDIDATES:,}.")
        if not values:
            raise LabError(f"The grid gives no value for {name}.")
        if name not in arguments:
            _require_searchable(name, "" if "mode" in grid else mode, arguments)
            values = [OPTIONS[name].check(name, value) for value in values]
        checked[name] = _distinct(values)
    return checked


def _require_searchable(name: str, mode: str, arguments: Collection[str]) -> None:
    try:
        Config().replace(**{name: None})
    except LabError as error:
        takes = f" The model's constructor takes: {', '.join(sorted(arguments))}."
        raise LabError(f"{error}{takes if arguments else ''}") from None
    if name in NOT_SEARCHED:
        raise LabError(f"{name} cannot be searched: {NOT_SEARCHED[name]}.")
    if mode and OPTIONS[name].only not in ("", mode):
        raise LabError(f"{name} has no effect unless mode={OPTIONS[name].only}.")


def _distinct(values: Iterable[Any]) -> list[Any]:
    """Drop repeats, also among values that have no hash, such as lists."""
    return list({repr(value): value for value in values}.values())


def suggested(name: str) -> list[Any]:
    """Suggest values to start from: the paper's, every choice, or else the default."""
    option = OPTIONS[name]
    every = [False, True] if option.type is bool else list(option.choices)
    return (_FIGURES | _RATES | _SUPERVISED).get(name) or every or [option.default]


def read_values(name: str, text: str) -> list[Any]:
    """Read the values of a setting, or of a constructor's argument, from text with commas."""
    values = []
    for word in text.replace(",", " ").split():
        value: Any = {"true": True, "false": False}.get(word.lower(), word)
        for number_type in float, int:
            with suppress(ValueError):
                value = number_type(word)
        if name in OPTIONS:
            value = OPTIONS[name].check(name, value.lower() if isinstance(value, str) else value)
        values.append(value)
    return values


def expand(
    grid: Grid, base: Config | dict[str, Any], one_at_a_time: bool, budget: int | None = None
) -> list[dict[str, Any]]:
    """List each candidate's value for every field of the grid. `base` is resolved."""
    if budget is not None and (type(budget) is not int or budget < 1):
        raise LabError(f"budget must be a whole number from 1; got {budget!r}.")
    sizes = [len(values) for values in grid.values()]
    count = sum(sizes) if one_at_a_time else math.prod(sizes)
    if count > MOST_CANDIDATES:
        raise LabError(
            f"The grid has {count:,} candidates, and the limit is {MOST_CANDIDATES:,}. "
            "Give fewer values, or vary one setting at a time."
        )
    usual = base.to_dict() if isinstance(base, Config) else base
    if one_at_a_time:
        held = {name: usual[name] for name in grid}
        candidates = _distinct(held | {name: value} for name in grid for value in grid[name])
    else:
        candidates = [
            dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())
        ]
    # A prefix of one shuffled order, so that a larger budget reuses a smaller one's work.
    order = random.Random(usual["seed"]).sample(range(len(candidates)), len(candidates))
    return [candidates[number] for number in sorted(order[:budget])]
