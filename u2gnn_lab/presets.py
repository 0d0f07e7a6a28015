"""The values that each preset gives to the settings that the user leaves unset."""

from typing import Any

Settings = dict[str, Any]

_PAPER: Settings = {"log_scale": True}  # otherwise, the defaults in `Config`
_PLUS = _PAPER | {
    "steps": 1,
    "neighbors": 8,
    "hidden": 64,
    "width": 32,
    "hops": 3,
    "heads": 2,
    "degree_encoding": True,
    "walks": 8,
    "scale_sums": True,
    "batch_size": 16,
    "learning_rate": 3e-3,
    "schedule": "cosine",
}
_FULL = _PLUS | {
    "edges": True,
    "atom_features": True,
    "exact_neighbors": True,
    "prenorm": True,
    "epochs": 30,
    "schedule": "one-cycle",
    "weight_decay": 0.1,
    "clip": 1.0,
}
_FULL_SUPERVISED = _FULL | {"mean_pool": True, "dropout": 0.1, "burn_in": 1.0, "ensemble": 2}
_FULL_UNSUPERVISED = _FULL | {
    "objective": "context",
    "probe_scaling": True,
    "weight_decay": 0.0,
    "batch_size": 32,
    "epochs": 15,
}

PRESETS: dict[str, dict[str, Settings]] = {
    "paper": {"supervised": _PAPER, "unsupervised": _PAPER},
    "plus": {
        "supervised": _PLUS | {"epochs": 40, "dropout": 0.1},
        "unsupervised": _PLUS | {"epochs": 20, "objective": "masked"},
    },
    "full": {"supervised": _FULL_SUPERVISED, "unsupervised": _FULL_UNSUPERVISED},
}

_ON_NODES: Settings = {"walks": 0, "scale_sums": False, "mean_pool": False, "batch_size": 65_536}
_LABELLED_NODES = _ON_NODES | {
    "dropout": 0.5,
    "weight_decay": 1.0,
    "burn_in": 0.0,
    "learning_rate": 0.01,
    "schedule": "cosine",
}
# Along the residual path, each node's own rich features would drown its neighbours'.
_SMOOTHING: Settings = {"residual": False, "prenorm": False, "hidden": 8, "degree_encoding": False}
_FEW_LABELS: Settings = {"input_dropout": 0.8, "self_training": True, "clip": 0.0, "epochs": 80}
_FEW_FEATURES: Settings = {"hops": 8, "hidden": 32, "label_smoothing": 0.0, "epochs": 110}
_TWO_VIEWS = _SMOOTHING | {"hops": 2, "width": 64, "readout": 0, "learning_rate": 4e-3}
_CONTEXT: Settings = {"hops": 3, "width": 64, "hidden": 64, "readout": 384}

# What `full` changes to suit the data. `Task.variants` chooses among these.
FULL_VARIANTS: dict[str, Settings] = {
    "graphs": {},
    "molecules": {
        "walks": 0,  # atom features already encode rings, and rare rings give outliers
        "neighbors": 4,
        "hops": 4,
        "width": 48,
        "hidden": 96,
        "readout": 256,
        "batch_size": 32,
    },
    "few labels": _LABELLED_NODES | _SMOOTHING | _FEW_LABELS,
    "few features": _LABELLED_NODES | _FEW_FEATURES,
    "links": {
        "hops": 2,
        "width": 64,
        "neighbors": 4,
        "walks": 0,
        "edges": False,
        "scale_sums": False,
        "mean_pool": False,
        "dropout": 0.0,
        "input_dropout": 0.7,
        "label_smoothing": 0.0,
        "learning_rate": 0.01,
        "epochs": 24,
        "burn_in": 0.0,
        "ensemble": 1,
    },
    "context": _CONTEXT,
    "descriptors": _CONTEXT | {"objective": "descriptors"},
    "statistics": _CONTEXT | {"objective": "statistics", "readout": 1024},
    "views": _TWO_VIEWS | {"objective": "views"},
    "correlation": _TWO_VIEWS | {"objective": "correlation", "identity_init": True, "epochs": 20},
    "nodes": _ON_NODES | {"epochs": 50},
    "communities": {"positions": 32},
    "large graph": {"hops": 2, "batch_size": 256, "epochs": 10},
}

# Section 4.2 of the paper.
PAPER_UNSUPERVISED: dict[str, Settings] = {
    "MUTAG": {"coordinates": True},
    "PROTEINS": {"coordinates": True},
    "COLLAB": {"batch_size": 512},
    "DD": {"batch_size": 512},
    "REDDIT-BINARY": {"batch_size": 512},
    "REDDIT-MULTI-5K": {"batch_size": 1024},
}
