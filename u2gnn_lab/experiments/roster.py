"""The models that `compare` knows, and the settings that each may try. Light enough for --help."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import BUNDLED, is_u2gnn, load_model, load_object, name_of

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset
    from u2gnn_lab.experiments.trials import Trial

LABELS = {
    "majority": "Majority class",
    "histogram": "Label histogram",
    "forest": "Forest",
    "wl": "WL kernel",
    "graphlet": "Graphlet kernel",
    "dgk": "DGK",
    "awe": "AWE",
    "gcn": "GCN",
    "graphsage": "GraphSAGE",
    "gat": "GAT",
    "gin": "GIN",
    "fingerprint": "Fingerprint forest",
    "topological": "Topological forest",
    "features": "Features alone",
    "propagation": "Label propagation",
    "cosine": "Smoothed cosine",
    "common-neighbors": "Common neighbours",
    "adamic-adar": "Adamic-Adar",
    "katz": "Katz",
    "untrained": "Untrained encoder",
    "u2gnn": "U2GNN",  # under the configuration's own preset
    "u2gnn-paper": "U2GNN (paper)",
    "u2gnn-plus": "U2GNN (plus)",
    "u2gnn-full": "U2GNN (full)",
    **{name: place.partition(".")[2] for name, place in BUNDLED.items()},
    "dsgc": "DSGC (approximate)",
}
_FOR_NODES = "features", "propagation"
_FOR_LINKS = "cosine", "common-neighbors", "adamic-adar", "katz"
_FOR_ALL = "gcn", "graphsage", "gat", "u2gnn", "u2gnn-paper", "u2gnn-plus", "u2gnn-full"
_ONLY = {  # the models that suit each kind of item
    "graph": [name for name in LABELS if name not in (*_FOR_NODES, *_FOR_LINKS)],
    "node": ["majority", *_FOR_NODES, "untrained", *_FOR_ALL],
    "link": [*_FOR_LINKS, *_FOR_ALL],
}
OBJECTIVES = [name for name in OPTIONS["objective"].choices if name != "own"]
DEFAULT_BUDGET, MAX_BUDGET = 2, 6
# No row may have its own.
_OF_THE_TABLE = "folds", "label_share", "non_edges", "validation", "metric", "task"


def _grid(names: str, *rows: tuple) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


# A budget of b tries the first b of a list, so a larger budget reuses a smaller one's work.
# fmt: off
_NETWORK = _grid(
    "hops width learning_rate",
    (3, 32, 1e-2), (2, 32, 3e-3), (5, 32, 1e-2), (3, 64, 3e-3), (5, 64, 1e-3), (2, 64, 1e-2))
GRIDS: dict[str, list[dict[str, Any]]] = {
    **{name: [{}] for name in ("majority", *_FOR_LINKS)},
    "histogram": _grid(
        "log scale", (False, 1), (True, 1), (False, 0.1), (True, 10), (False, 10), (True, 0.3)),
    "forest": _grid("leaf", (1,), (2,), (5,), (3,), (10,), (20,)),
    "wl": _grid("iterations", (3,), (1,), (5,), (2,), (4,), (6,)),
    "graphlet": _grid(
        "size samples", (5, 200), (4, 200), (6, 200), (3, 200), (5, 1000), (4, 1000)),
    **dict.fromkeys(("gcn", "graphsage", "gat", "gin"), _NETWORK),
    **dict.fromkeys(("fingerprint", "topological"), _grid(
        "trees leaf", (300, 1), (300, 3), (300, 10), (1000, 1), (1000, 2), (1000, 5))),
    **dict.fromkeys(BUNDLED, _grid(
        "learning_rate", (1e-3,), (3e-3,), (5e-4,), (1e-2,), (3e-4,), (1e-4,))),
    "dgk": _grid("iterations passes", (2, 5), (3, 5), (1, 5), (4, 5), (2, 20), (1, 20)),
    "awe": _grid("steps gamma", (6, 1), (4, 10), (8, 1), (10, 1), (7, 10), (3, 10)),
    "pscn": _grid(
        "field learning_rate",
        (10, 1e-3), (5, 1e-3), (10, 3e-4), (10, 3e-3), (5, 3e-3), (15, 1e-3)),
    "gcaps": _grid(
        "hops width learning_rate",
        (3, 8, 1e-3), (2, 8, 1e-3), (3, 16, 1e-3), (3, 8, 3e-3), (4, 8, 3e-4), (2, 16, 3e-3)),
    "capsgnn": _grid(
        "hops channels learning_rate",
        (3, 2, 2e-2), (2, 2, 2e-2), (2, 4, 1e-2), (5, 2, 1e-2), (3, 2, 1e-2), (3, 4, 1e-2)),
    "dsgc": _grid(
        "hops bins learning_rate",
        (2, 5, 1e-3), (2, 9, 1e-3), (2, 3, 1e-3), (2, 5, 3e-3), (1, 5, 3e-3), (3, 5, 1e-3)),
    "iegn": _grid(
        "hops width learning_rate",
        (3, 16, 1e-2), (2, 8, 1e-2), (3, 32, 3e-3), (4, 16, 3e-3), (2, 16, 1e-2), (3, 16, 3e-3)),
    "ppgn": _grid(
        "hops width learning_rate",
        (3, 8, 1e-2), (2, 8, 3e-3), (3, 8, 3e-3), (2, 16, 1e-2), (3, 16, 3e-3), (3, 32, 3e-3)),
    "features": _grid("scale", (1,), (0.3,), (3,), (0.1,), (10,), (0.03,)),
    "propagation": _grid("reach", (0.9,), (0.99,), (0.5,), (0.8,), (0.95,), (0.2,)),
    # U2GNN starts from the preset itself. The paper's other candidates come from its own grid.
    "paper": [{}, *_grid(
        "steps neighbors hidden learning_rate",
        (1, 8, 128, 1e-3), (3, 8, 128, 1e-3), (4, 4, 512, 5e-4), (2, 16, 32, 1e-3),
        (6, 8, 512, 1e-4))],
    "plus": [{}, *_grid(
        "hops width learning_rate",
        (2, 32, 1e-3), (4, 32, 3e-3), (3, 64, 1e-3), (5, 32, 1e-3), (2, 64, 3e-3))],
    "full": [{}, *_grid(
        "hops width learning_rate",
        (2, 64, 1e-3), (5, 64, 1e-3), (3, 128, 1e-3), (4, 32, 4e-3), (6, 128, 5e-4))],
}
_ON_NODES = _grid(
    "hops width dropout learning_rate",
    (2, 64, 0.6, 1e-2), (6, 32, 0.1, 1e-2), (2, 16, 0.5, 1e-2), (2, 64, 0.8, 1e-2),
    (10, 64, 0.2, 3e-3), (3, 64, 0.5, 1e-2))
_ON_LINKS = _grid(
    "hops width dropout learning_rate",
    (2, 64, 0.0, 1e-2), (2, 64, 0.5, 1e-2), (3, 64, 0.0, 3e-3), (2, 32, 0.0, 3e-3),
    (2, 128, 0.0, 3e-3), (4, 64, 0.1, 3e-3))
_NETWORK_ON = {"node": (300, _ON_NODES), "link": (50, _ON_LINKS)}  # with their epochs
GRIDS["any network"] = [{}, *_grid("learning_rate", (3e-3,), (1e-3,), (1e-2,), (3e-4,), (1e-4,))]
# fmt: on

# The fields of `Config` that reach each baseline.
_SCORING = ("metric", "class_weights", "selection")
_SHARED = {
    **dict.fromkeys(("majority", *_FOR_LINKS), ("metric",)),
    "histogram": _SCORING,
    "wl": (*_SCORING, "features"),
    "dgk": (*_SCORING, "features", "seed"),
    **dict.fromkeys(
        ("graphlet", "awe", "forest", "fingerprint", "topological"), (*_SCORING, "seed")
    ),
    **dict.fromkeys(_FOR_NODES, _SCORING),
}
_NETWORK_SHARED = (
    *_SCORING, "seed", "features", "degree_buckets", "max_labels", "epochs", "repeats", "device",
    "non_edges",
)  # fmt: skip


def suitable(data: GraphDataset) -> list[str]:
    """Those of `LABELS` that can run on this data."""
    from u2gnn_lab.tasks import Task

    names = _ONLY[Task.of(data).level.noun]
    return [name for name in names if name != "fingerprint" or data.smiles]


def entrants(models: Any, beside: Any = None) -> dict[str, Any]:
    """Each row's name, with what runs there.

    That is one of `LABELS` or `OBJECTIVES`, a `Config`, a loss, a network's class or an estimator.
    A user's model that has the name of one of ours in the same table is marked as theirs.
    """
    if models is None:
        from u2gnn_lab.tasks.levels import Graphs

        return {name: name for name in Graphs.compared}
    if isinstance(models, Mapping):
        given = [(str(name), _entrant(model)) for name, model in models.items()]
    else:
        listed = models.split(",") if isinstance(models, str) else models
        if callable(listed) or hasattr(listed, "fit") or isinstance(listed, Config):
            listed = [listed]
        loaded = [_entrant(one) for one in listed if not isinstance(one, str) or one.strip()]
        given = [
            (str(one) if isinstance(one, str | Config) else name_of(one), one) for one in loaded
        ]
    given += [] if beside is None else entrants([beside]).items()
    ours = {name for name, model in given if name == model}
    found: dict[str, Any] = {}
    for name, model in given:
        if name.lower() in ours and not isinstance(model, str):
            name = f"{name} (yours)"
        if found.setdefault(name, model) != model:
            raise LabError(
                f"Two models are called {name}. Name them: models={{'a': ..., 'b': ...}}."
            )
    if not found:
        raise LabError(f"No model is chosen. Choose from: {', '.join(LABELS)}.")
    return found


def _entrant(model: Any) -> Any:
    if isinstance(model, str):
        if ".py:" not in model:
            if (name := model.strip().lower()) not in (known := [*LABELS, *OBJECTIVES]):
                raise LabError(
                    f"There is no model called {name!r}. Choose from: {', '.join(known)}; or "
                    "write FILE.py:NAME for your own."
                )
            return name
        model = load_object(model)
    if isinstance(model, Config):
        if shared := [name for name in _OF_THE_TABLE if name in model.to_dict()]:
            raise LabError(f"Every row has the same {shared[0]}. Give it to compare itself.")
        return model
    if is_loss(model):
        return model
    if hasattr(model, "fit") and not hasattr(model, "forward"):
        return model() if isinstance(model, type) else model
    return load_model(model) or "u2gnn"


def is_loss(thing: Any) -> bool:
    """A loss takes (outputs, batch) and an objective (model, batch). No network does."""
    call = getattr(thing, "forward", thing)
    names = inspect.signature(call).parameters if callable(call) else ()
    return [name for name in names if name != "self"][1:2] == ["batch"]


def candidates(
    model: Any, config: Config, budget: int, data: GraphDataset, loss: Any = None
) -> list[tuple[dict[str, Any], Trial]]:
    """The settings that a model tries, each with its trial. A field that is set is not tuned."""
    from u2gnn_lab.experiments.trials import Trial
    from u2gnn_lab.tasks import Task

    if model in OBJECTIVES:
        model = Config(mode="unsupervised", objective=model)
    if isinstance(model, Config):
        loss = None if model.objective in OBJECTIVES else loss
        model, config = "u2gnn", config.replace(**model.to_dict())
    elif is_loss(model):
        model, loss = "u2gnn", model
    elif model == "untrained" and loss is not None:  # no loss has touched it
        config, loss = config.replace(objective=None), None
    known, level = model if isinstance(model, str) else "", Task.of(data).level
    is_estimator = hasattr(model, "fit") and not isinstance(model, type)
    if (known and known not in _ONLY[level.noun]) or (is_estimator and not level.pooled):
        raise LabError(
            f"{LABELS.get(known, 'A scikit-learn estimator')} does not predict {level.noun}s, "
            f"which is the task of {data.name}. Choose from: {', '.join(suitable(data))}."
        )
    if is_estimator:
        return [({}, Trial("estimator", Config(metric=config.resolve(data).metric), model=model))]
    if known in GRIDS:
        # Never the preset's values: a baseline is the same whichever U2GNN it stands beside.
        plain = {k: v for k, v in config.to_dict().items() if k in _NETWORK_SHARED}
        values, grid = Config(preset="paper", **plain).resolve(data).to_dict(), GRIDS[known]
        values["class_weights"] = Config(**plain).resolve(data).class_weights
        if grid is _NETWORK and level.noun in _NETWORK_ON:
            epochs, grid = _NETWORK_ON[level.noun]
            values["epochs"] = config.epochs or epochs
        shared = Config(**{name: values[name] for name in _SHARED.get(known, _NETWORK_SHARED)})
        return [(settings, Trial(known, shared, settings)) for settings in grid[:budget]]

    method, _, preset = known.partition("-")
    builder = None if known else load_model(model)
    config = config.replace(preset=preset or config.preset)
    base = config.resolve(data, model=builder, loss=loss)
    fixed = config.to_dict().keys() | ({"hops"} if base.has_table else set())
    found: dict[Config, dict[str, Any]] = {}
    for settings in GRIDS[base.preset if is_u2gnn(builder) else "any network"]:
        free = {name: value for name, value in settings.items() if name not in fixed}
        found.setdefault(config.replace(**free).resolve(data, model=builder, loss=loss), free)
    return [
        (free, Trial(method or "u2gnn", resolved, model=builder, loss=loss))
        for resolved, free in found.items()
    ][:budget]
