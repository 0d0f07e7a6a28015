"""The models that `compare` knows, and the settings that each may try."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
    "untrained": "Untrained encoder",
    "u2gnn": "U2GNN",  # under the configuration's own preset
    "u2gnn-paper": "U2GNN (paper)",
    "u2gnn-plus": "U2GNN (plus)",
    **BUNDLED,
}
DEFAULT_MODELS = tuple(LABELS)[:10]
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
    # U2GNN starts from the preset itself. The paper's other candidates come from its own grid.
    "paper": [{}, *_grid(
        "steps neighbors hidden learning_rate",
        (1, 8, 128, 1e-3), (3, 8, 128, 1e-3), (4, 4, 512, 5e-4), (2, 16, 32, 1e-3),
        (6, 8, 512, 1e-4))],
    "plus": [{}, *_grid(
        "hops width learning_rate",
        (2, 32, 1e-3), (4, 32, 3e-3), (3, 64, 1e-3), (5, 32, 1e-3), (2, 64, 3e-3))],
}
GRIDS["any network"] = [{}, *_grid("learning_rate", (3e-3,), (1e-3,), (1e-2,), (3e-4,), (1e-4,))]
# fmt: on

# The fields of `Config` that reach each baseline.
_SCORING = ("metric", "class_weights", "selection")
_SHARED = {
    "majority": ("metric",),
    "histogram": _SCORING,
    "wl": (*_SCORING, "features"),
    "graphlet": (*_SCORING, "seed"),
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


def model_names(models: str | Iterable[str] | None) -> list[str]:
    """Checked names, from a list or from text with commas."""
    return list(entrants(models))


def entrants(models: Any) -> dict[str, Any]:
    """Each row's name, with what runs there: one of `LABELS`, a network's class or an estimator."""
    if models is None:
        return {name: name for name in DEFAULT_MODELS}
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
    from u2gnn_lab.training.setup import is_u2gnn, settled

    known = model if isinstance(model, str) else ""
    if hasattr(model, "fit") and not isinstance(model, type):
        return [({}, Trial("estimator", Config(metric=settled(config, data).metric), model=model))]
    if known in GRIDS:
        # Never the preset's values: a baseline is the same whichever U2GNN it stands beside.
        plain = Config(**{k: v for k, v in config.to_dict().items() if k in _NETWORK_SHARED})
        values = settled(plain, data).to_dict()
        shared = Config(**{name: values[name] for name in _SHARED.get(known, _NETWORK_SHARED)})
        return [(settings, Trial(known, shared, settings)) for settings in GRIDS[known][:budget]]

    method, _, preset = known.partition("-")
    builder = None if method in ("u2gnn", "untrained") else load_model(model)
    if known in BUNDLED:  # a baseline too, with the batches and rates that suit batch norm
        kept = {k: v for k, v in config.to_dict().items() if k in (*_NETWORK_SHARED, "device")}
        config, loss = Config(**kept, batch_size=32, label_smoothing=0.0), None
    config = config.replace(preset=preset or config.preset)
    base = settled(config, data, loss)
    fixed = config.to_dict().keys() | ({"hops"} if base.has_table else set())
    found: dict[Config, dict[str, Any]] = {}
    for settings in GRIDS[base.preset if is_u2gnn(builder) else "any network"]:
        free = {name: value for name, value in settings.items() if name not in fixed}
        found.setdefault(settled(config.replace(**free), data, loss), free)
    method = "untrained" if method == "untrained" else "u2gnn"
    return [
        (free, Trial(method, resolved, model=builder, loss=loss if method == "u2gnn" else None))
        for resolved, free in found.items()
    ][:budget]
