"""From what a user gives as `model` to a class. Only a name that the caller gave is imported."""

from __future__ import annotations

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module, util
from pathlib import Path
from typing import Any

from u2gnn_lab.errors import LabError

BUNDLED = {
    "pscn": "sorting.PSCN",
    "dgcnn": "sorting.DGCNN",
    "gcaps": "capsules.GCAPS",
    "capsgnn": "capsules.CapsGNN",
    "iegn": "higher_order.IEGN",
    "ppgn": "higher_order.PPGN",
    "dsgc": "set_networks.DSGC",
    "gfn": "set_networks.GFN",
    "ugformer": "ugformer.UGformer",
}
"""The networks beside U2GNN: each one's name, and its module and class in `zoo`."""

KEYWORDS = "width", "hops", "hidden", "heads", "dropout", "edge_features", "mean_size"
"""What any network is given, if it asks: five settings, and two facts of the data."""

Builder = Callable[..., Any]


def load_model(model: Any) -> Builder | None:
    """A class, a function that builds a module, a bundled name or "FILE.py:NAME". None is U2GNN."""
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
    """What FILE.py calls NAME, for the text "FILE.py:NAME". This runs the file."""
    file, _, name = text.strip().rpartition(":")
    if not file.endswith(".py"):
        raise LabError(
            f"There is no model called {text!r}. Write FILE.py:NAME for a class of your own, or "
            f"choose from: u2gnn, {', '.join(BUNDLED)}."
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
    # From its text, as a compiled copy can hide an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # worker processes could not import it
    if not hasattr(module, name):
        own = [key for key, x in vars(module).items() if getattr(x, "__module__", "") == title]
        raise LabError(f"{file} has nothing called {name!r}. It has: {', '.join(own) or 'none'}.")
    return getattr(module, name)


def unwrapped(builder: Any) -> Any:
    return builder.func if isinstance(builder, partial) else builder


def is_u2gnn(builder: Builder | None) -> bool:
    if builder is None:
        return True
    from u2gnn_lab.model.u2gnn import U2GNN  # torch is slow to import

    kind = unwrapped(builder)
    return inspect.isclass(kind) and issubclass(kind, U2GNN)


def keywords_of(builder: Any) -> dict[str, Any]:
    """Those of `KEYWORDS` that another network's constructor has, with their defaults."""
    parameters = list(inspect.signature(unwrapped(builder)).parameters.values())[2:]
    fixed = getattr(builder, "keywords", {})  # by functools.partial, which has the last word
    return {
        one.name: one.default
        for one in parameters[len(getattr(builder, "args", ())) :]
        if one.name in KEYWORDS and one.name not in fixed
        if one.default is one.empty or type(one.default) in (int, float)
    }


def name_of(builder: Any) -> str:
    return getattr(unwrapped(builder), "__name__", type(builder).__name__)


def bundled_name(builder: Any) -> str:
    """The name under which `load_model` finds this very class again, or ""."""
    module = getattr(builder, "__module__", "").removeprefix(f"{__package__}.zoo.")
    place = f"{module}.{getattr(builder, '__name__', '')}"
    return next((name for name in BUNDLED if BUNDLED[name] == place), "")
