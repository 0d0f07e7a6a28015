"""Turn what a user gives as `model` into a class. Only a name that the caller gave is imported."""

from __future__ import annotations

import ast
import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from u2gnn_lab.errors import LabError, warn
from u2gnn_lab.model.zoo import BASELINES

BUNDLED = {name: entry.code for name, entry in BASELINES.items() if entry.kind == "network"}
"""The networks beside U2GNN: each one's name, and its module and class in `zoo`."""

NETWORKS = [name for name in BUNDLED if BASELINES[name].suits]
"""Those that are offered for new work."""

_SETTINGS = "width", "hops", "hidden", "heads", "dropout"
KEYWORDS = *_SETTINGS, "edge_features", "mean_size", "whole_graphs"
"""What any network is given, if its constructor asks: five settings, three facts of the task."""

Builder = Callable[..., Any]


def load_model(model: Any) -> Builder | None:
    """Load a bundled name or "FILE.py:NAME", or check a class or function. None is U2GNN."""
    if isinstance(model, str):
        name = model.strip().lower()
        if name in BUNDLED:
            module, class_name = BUNDLED[name].split(".")
            return getattr(import_module(f"{__package__}.zoo.{module}"), class_name)
        model = None if name == "u2gnn" else load_object(model)
    if hasattr(model, "state_dict") and not inspect.isclass(model):
        raise LabError(
            f"Give the class, as in model={type(model).__name__}, and not an instance: every fold "
            "needs a new one. To set its arguments, use functools.partial."
        )
    if model is not None and not callable(model):
        also = " A scikit-learn estimator goes in compare(models=...)."
        raise LabError(
            f"model must be a subclass of U2GNN or of torch.nn.Module; got {model!r:.60}."
            + (also if hasattr(model, "fit") else "")
        )
    return model


def load_object(text: str) -> Any:
    """Run FILE.py, and return what it calls NAME, for the text "FILE.py:NAME"."""
    file, _, name = text.strip().rpartition(":")
    if not file.endswith(".py"):
        raise LabError(
            f"There is no model called {text!r}. Write FILE.py:NAME for a class of your own, or "
            f"choose from: u2gnn, {', '.join(NETWORKS)}."
        )
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise LabError(f"There is no file {file}, which should hold the model {name}.")
    import cloudpickle

    title = f"_model_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = util.spec_from_file_location(title, path)
    assert spec
    sys.modules[title] = module = util.module_from_spec(spec)
    if str(path.parent) not in sys.path:  # as for a script: it may import its neighbours
        sys.path.append(str(path.parent))
    _run_definitions(path, module, name)
    cloudpickle.register_pickle_by_value(module)  # worker processes could not import it
    if not hasattr(module, name):
        names = [key for key, x in vars(module).items() if getattr(x, "__module__", "") == title]
        raise LabError(f"{file} has nothing called {name!r}. It has: {', '.join(names) or 'none'}.")
    return getattr(module, name)


_loading = ContextVar("loading", default=False)


class _StartsTraining(BaseException):
    """Ends a model's file where it starts to train. It passes the file's own `except Exception`."""


def stop_if_loading() -> None:
    """Keep a file that is being read for its model from training as well."""
    if _loading.get():
        raise _StartsTraining


def _run_definitions(path: Path, module: ModuleType, name: str) -> None:
    """Run the file, up to any line that starts to train."""
    source = path.read_bytes()  # not a compiled copy, which can hide an edit made within a second
    token = _loading.set(True)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except _StartsTraining as stop:
        frames = traceback.extract_tb(stop.__traceback__)
        line = next(frame.lineno or 0 for frame in frames if frame.filename == str(path))
        text = (
            f"{path.name} starts to train at line {line}, so it is read only that far. Put the "
            'training under `if __name__ == "__main__":`.'
        )
        later = [getattr(node, "name", "") for node in ast.parse(source).body if node.lineno > line]
        if not hasattr(module, name) or name in later:
            raise LabError(text) from None
        warn(text)
    finally:
        _loading.reset(token)


def unwrapped(builder: Any) -> Any:
    return builder.func if isinstance(builder, partial) else builder


def is_u2gnn(builder: Builder | None) -> bool:
    if builder is None:
        return True
    from u2gnn_lab.model.u2gnn import U2GNN  # torch is slow to import

    kind = unwrapped(builder)
    return inspect.isclass(kind) and issubclass(kind, U2GNN)


def arguments_of(builder: Any) -> dict[str, Any]:
    """Return the constructor's open arguments after (features, outputs), with their defaults."""
    parameters = inspect.signature(unwrapped(builder)).parameters.values()
    by_place = 2 + len(getattr(builder, "args", ()))
    fixed = getattr(builder, "keywords", {})  # by functools.partial, which has the last word
    return {
        parameter.name: parameter.default
        for place, parameter in enumerate(parameters)
        if parameter.kind == parameter.KEYWORD_ONLY
        or (parameter.kind == parameter.POSITIONAL_OR_KEYWORD and place >= by_place)
        if parameter.name not in fixed
    }


def constructor_arguments(builder: Builder | None) -> set[str]:
    """Name the constructor's arguments that no setting reaches. A search may vary them itself."""
    if builder is None:
        return set()
    from u2gnn_lab.model.u2gnn import U2GNN  # torch is slow to import

    reached = arguments_of(U2GNN) if is_u2gnn(builder) else keywords_of(builder)
    return arguments_of(builder).keys() - reached.keys()


def keywords_of(builder: Any) -> dict[str, Any]:
    """Return those of `KEYWORDS` that another network's constructor takes, with their defaults."""
    return {
        name: default
        for name, default in arguments_of(builder).items()
        if name in KEYWORDS
        if default is inspect.Parameter.empty
        or type(default) in (int, float)
        or name == "whole_graphs"
    }


def network_defaults(model: Any, item: str, mode: str) -> dict[str, Any]:
    """Return the settings that another network brings for predicting a "graph", "node" or "link".

    They are its constructor's defaults, and for a bundled one its first candidate in the registry.
    """
    builder = load_model(model)
    if is_u2gnn(builder):
        return {}
    defaults = keywords_of(builder)
    entry = BASELINES.get(bundled_name(builder))
    if entry and entry.suits:
        if mode == "supervised" and f"{item}s" not in entry.suits:
            able = [name for name in NETWORKS if f"{item}s" in BASELINES[name].suits]
            raise LabError(
                f"{entry.label} predicts whole graphs, and this task is about {item}s. Choose "
                f"from: u2gnn, {', '.join(able)}."
            )
        defaults |= entry.candidates(item)[0]
    return {
        name: value
        for name, value in defaults.items()
        if name in (*_SETTINGS, "learning_rate") and isinstance(value, int | float)
    }


def name_of(builder: Any) -> str:
    return getattr(unwrapped(builder), "__name__", type(builder).__name__)


def bundled_name(builder: Any) -> str:
    """Return the name under which `load_model` finds this very class again, or ""."""
    module = getattr(builder, "__module__", "").removeprefix(f"{__package__}.zoo.")
    place = f"{module}.{getattr(builder, '__name__', '')}"
    return next((name for name in BUNDLED if BUNDLED[name] == place), "")
