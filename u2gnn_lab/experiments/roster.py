"""The models that `compare` knows, and the settings that each may try. Light enough for --help."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.model.loading import BUNDLED, load_model, load_object, name_of

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset
    from u2gnn_lab.experiments.trials import Trial

LABELS = {
    "majority": "Majority class",
    "histogram": "Label histogram",
    "wl": "WL kernel",
    "graphlet": "Graphlet kernel",
    "gcn": "GCN",
    "graphsage": "GraphSAGE",
    "gat": "GAT",
    "gin": "GIN",
    "fingerprint": "Fingerprint forest",
    "topological": "Topological forest",
    "features": "Features alone",
    "propagation": "Label propagation",
    "untrained": "Untrained encoder",
    "u2gnn": "U2GNN",  # under the configuration's own preset
    "u2gnn-paper": "U2GNN (paper)",
    "u2gnn-plus": "U2GNN (plus)",
    "u2gnn-full": "U2GNN (full)",
    **BUNDLED,
}
_ONLY = dict.fromkeys(("features", "propagation"), "node") | dict.fromkeys(
    ("histogram", "wl", "graphlet", "gin", "fingerprint", "topological", *BUNDLED), "graph"
)
DEFAULT_BUDGET, MAX_BUDGET = 2, 6


def _grid(names: str, *rows: tuple) -> list[dict[str, Any]]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


# A budget of b tries the first b of a list, so a larger budget reuses a smaller one's work.
# fmt: off
_NETWORK = _grid(
    "layers width learning_rate",
    (3, 32, 1e-2), (2, 32, 3e-3), (5, 32, 1e-2), (3, 64, 3e-3), (5, 64, 1e-3), (2, 64, 1e-2))
GRIDS: dict[str, list[dict[str, Any]]] = {
    "majority": [{}],
    "histogram": _grid(
        "log scale", (False, 1), (True, 1), (False, 0.1), (True, 10), (False, 10), (True, 0.3)),
    "wl": _grid("iterations", (3,), (1,), (5,), (2,), (4,), (6,)),
    "graphlet": _grid(
        "size samples", (5, 200), (4, 200), (6, 200), (3, 200), (5, 1000), (4, 1000)),
    **dict.fromkeys(("gcn", "graphsage", "gat", "gin"), _NETWORK),
    **dict.fromkeys(("fingerprint", "topological"), _grid(
        "trees leaf", (300, 1), (300, 3), (300, 10), (1000, 1), (1000, 2), (1000, 5))),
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
        (2, 64, 1e-3), (6, 64, 1e-3), (3, 128, 1e-3), (4, 32, 4e-3), (6, 128, 5e-4))],
}
_ON_NODES = _grid(
    "layers width dropout learning_rate",
    (2, 64, 0.6, 1e-2), (6, 32, 0.1, 1e-2), (2, 16, 0.5, 1e-2), (2, 64, 0.8, 1e-2),
    (10, 64, 0.2, 3e-3), (3, 64, 0.5, 1e-2))
_NODE_EPOCHS = 300
GRIDS["any network"] = [{}, *_grid("learning_rate", (3e-3,), (1e-3,), (1e-2,), (3e-4,), (1e-4,))]
# fmt: on

# The fields of `Config` that reach each baseline.
_SCORING = ("metric", "class_weights", "selection")
_SHARED = {
    "majority": ("metric",),
    "histogram": _SCORING,
    "wl": (*_SCORING, "features"),
    **dict.fromkeys(("graphlet", "fingerprint", "topological"), (*_SCORING, "seed")),
    **dict.fromkeys(("features", "propagation"), _SCORING),
}
_NETWORK_SHARED = (
    *_SCORING,
    "seed",
    "features",
    "degree_buckets",
    "max_labels",
    "epochs",
    "repeats",
)


def suitable(data: GraphDataset) -> list[str]:
    """Those of `LABELS` that can run on this data."""
    from u2gnn_lab.tasks import Task

    noun = Task.of(data).level.noun
    names = [name for name in LABELS if _ONLY.get(name, noun) == noun]
    return [name for name in names if name != "fingerprint" or data.smiles]


def entrants(models: Any) -> dict[str, Any]:
    """Each row's name, with what runs there: one of `LABELS`, a network's class or an estimator."""
    if models is None:
        from u2gnn_lab.tasks.levels import Graphs

        return {name: name for name in Graphs.rivals}
    if isinstance(models, Mapping):
        given = [(str(name), _entrant(model)) for name, model in models.items()]
    else:
        listed = models.split(",") if isinstance(models, str) else models
        if callable(listed) or hasattr(listed, "fit"):
            listed = [listed]
        loaded = [_entrant(one) for one in listed if not isinstance(one, str) or one.strip()]
        given = [(one if isinstance(one, str) else name_of(one), one) for one in loaded]
    found: dict[str, Any] = {}
    for name, model in given:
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
            if (name := model.strip().lower()) not in LABELS:
                raise LabError(
                    f"There is no model called {name!r}. Choose from: {', '.join(LABELS)}; or "
                    "write FILE.py:NAME for your own."
                )
            return name
        model = load_object(model)
    if hasattr(model, "fit") and not hasattr(model, "forward"):
        return model() if isinstance(model, type) else model
    return load_model(model) or "u2gnn"


def candidates(
    model: Any, config: Config, budget: int, data: GraphDataset | str | None, loss: Any = None
) -> list[tuple[dict[str, Any], Trial]]:
    """The settings that a model tries, each with its trial. A field that is set is not tuned."""
    from u2gnn_lab.experiments.trials import Trial
    from u2gnn_lab.tasks import Task
    from u2gnn_lab.training.setup import is_u2gnn, settled

    known = model if isinstance(model, str) else ""
    level = None if data is None or isinstance(data, str) else Task.of(data).level
    is_estimator = hasattr(model, "fit") and not isinstance(model, type)
    if level and (only := "graph" if is_estimator else _ONLY.get(known, level.noun)) != level.noun:
        raise LabError(
            f"{LABELS.get(known, 'A scikit-learn estimator')} predicts {only}s, and the targets of "
            f"{level.data.name} belong to {level.noun}s. Choose from: "
            f"{', '.join(suitable(level.data))}."
        )
    if is_estimator:
        return [({}, Trial("estimator", Config(metric=settled(config, data).metric), model=model))]
    if known in GRIDS:
        # Never the preset's values: a baseline is the same whichever U2GNN it stands beside.
        plain = Config(**{k: v for k, v in config.to_dict().items() if k in _NETWORK_SHARED})
        values, grid = settled(plain, data).to_dict(), GRIDS[known]
        if level and not level.pooled and grid is _NETWORK:
            values["epochs"], grid = config.epochs or _NODE_EPOCHS, _ON_NODES
        shared = Config(**{name: values[name] for name in _SHARED.get(known, _NETWORK_SHARED)})
        return [(settings, Trial(known, shared, settings)) for settings in grid[:budget]]

    method, _, preset = known.partition("-")
    builder = None if method in ("u2gnn", "untrained") else load_model(model)
    if known in BUNDLED:  # a baseline too, with the batches and rates that suit batch norm
        kept = {k: v for k, v in config.to_dict().items() if k in (*_NETWORK_SHARED, "device")}
        config, loss = Config(**kept, batch_size=32, label_smoothing=0.0), None
    config = config.replace(preset=preset or config.preset)
    base = settled(config, data, loss)
    fixed = config.to_dict().keys() | ({"hops"} if base.has_table else set())
    found: dict[Config, dict[str, Any]] = {}
    first, *others = GRIDS[base.preset if is_u2gnn(builder) else "any network"]
    alternatives = level.alternatives(base) if level and is_u2gnn(builder) else []
    for settings in first, *alternatives, *others:
        free = {name: value for name, value in settings.items() if name not in fixed}
        found.setdefault(settled(config.replace(**free), data, loss), free)
    method = "untrained" if method == "untrained" else "u2gnn"
    return [
        (free, Trial(method, resolved, model=builder, loss=loss if method == "u2gnn" else None))
        for resolved, free in found.items()
    ][:budget]
