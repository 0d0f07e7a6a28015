"""The models that `compare` knows, and the settings that each may try."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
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
}
DEFAULT_MODELS = tuple(name for name in LABELS if "-" not in name)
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
# fmt: on

# The fields of `Config` that reach each baseline.
_SCORING = ("metric", "class_weights", "selection")
_SHARED = {
    "majority": ("metric",),
    "histogram": _SCORING,
    "wl": (*_SCORING, "features"),
    "graphlet": (*_SCORING, "seed"),
}
_NETWORK_SHARED = (*_SCORING, "seed", "features", "degree_buckets", "max_labels", "epochs")


def model_names(models: str | Iterable[str] | None) -> list[str]:
    """Checked names, from a list or from text with commas."""
    if models is None:
        return list(DEFAULT_MODELS)
    given = models.split(",") if isinstance(models, str) else models
    names = list(dict.fromkeys(name for one in given if (name := str(one).strip().lower())))
    unknown = [name for name in names if name not in LABELS]
    if unknown or not names:
        problem = f"There is no model called {unknown[0]!r}" if unknown else "No model is chosen"
        raise LabError(f"{problem}. Choose from: {', '.join(LABELS)}.")
    return names


def candidates(
    model: str, config: Config, budget: int, dataset: str | None
) -> list[tuple[dict[str, Any], Trial]]:
    """The settings that a model tries, each with its trial. A field that is set is not tuned."""
    from u2gnn_lab.experiments.trials import Trial

    if model in GRIDS:
        # Never the preset's values: a baseline is the same whichever U2GNN it stands beside.
        plain = Config(**{k: v for k, v in config.to_dict().items() if k in _NETWORK_SHARED})
        values = plain.resolve().to_dict()
        shared = Config(**{name: values[name] for name in _SHARED.get(model, _NETWORK_SHARED)})
        return [(settings, Trial(model, shared, settings)) for settings in GRIDS[model][:budget]]

    method, _, preset = model.partition("-")
    config = config.replace(preset=preset or config.preset)
    base = config.resolve(dataset)
    fixed = config.to_dict().keys() | ({"hops"} if base.has_table else set())
    found: dict[Config, dict[str, Any]] = {}
    for settings in GRIDS[base.preset]:
        free = {name: value for name, value in settings.items() if name not in fixed}
        found.setdefault(config.replace(**free).resolve(dataset), free)
    return [(free, Trial(method, resolved)) for resolved, free in found.items()][:budget]
