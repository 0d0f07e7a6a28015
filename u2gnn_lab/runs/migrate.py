"""Everything that reads what earlier releases stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.data.features import Vocabulary
from u2gnn_lab.data.storage import open_dataset
from u2gnn_lab.data.targets import UNNAMED
from u2gnn_lab.model.loading import is_u2gnn, keywords_of

if TYPE_CHECKING:
    from torch import Tensor

    from u2gnn_lab.runs.folder import RunFolder
    from u2gnn_lab.training.learner import Learner
    from u2gnn_lab.training.network import TrainedNetwork

# Runs of formats 1 to 3. docs/run-folder.md says how they differ from today's.

_SCALERS = "shift", "spread"  # U2GNN held them itself
# These bundled networks have changed since format 3. The classes of that time have other names.
_RENAMED = {"dsgc": "soft-histogram", "iegn": "first-iegn", "ppgn": "first-ppgn"}
_BASELINE_NETWORKS = {
    "gcn",
    "graphsage",
    "gat",
    "gin",
    "pscn",
    "dgcnn",
    "gcaps",
    "capsgnn",
    "gfn",
    "ugformer",
    *_RENAMED,
}
_CODES_BY_WORDS = {
    "will be inflated": "order-leak",
    "read straight off the features": "revealing-features",
    "score is optimistic": "chosen-on-test",
}


def with_notice_codes(stored: dict[str, Any]) -> dict[str, Any]:
    """Give codes to notices that were stored as text alone."""
    if "notice_codes" in stored:
        return stored
    codes = [
        next((code for words, code in _CODES_BY_WORDS.items() if words in text), "other")
        for text in stored["notices"]
    ]
    return stored | {"notice_codes": codes}


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in resolved settings. One that is newer than they are was off."""
    off = {name: option.default for name, option in OPTIONS.items()}
    return off | {"preset": "paper"} | stored


def _with_renamed_network(record: dict[str, Any]) -> dict[str, Any]:
    name = record.get("bundled_model", "u2gnn")
    return record | {"bundled_model": _RENAMED.get(name, name)}


def run_record(record: dict[str, Any]) -> dict[str, Any]:
    """Bring a `run.json` up to date."""
    record = with_notice_codes(record) | {"config": settings(record["config"])}
    vocabulary = Vocabulary.from_json(record["vocabulary"])
    if record.get("bundled_model", "u2gnn") not in ("u2gnn", "ugformer"):
        vocabulary = replace(vocabulary, edges=None)  # whether it read them was not recorded
    record["reads"] = vocabulary.sentence
    record = _with_renamed_network(record)
    if record["format"] > 2:
        return record
    usual = {"model": "U2GNN", "loss": "", "variant": "", "init": None}
    chosen = {"preset": record["config"]["preset"]} | record["chosen"]
    return usual | record | {"chosen": chosen, "keywords_fixed": True}


def builder(given: Any, record: dict[str, Any]) -> Any:
    """Keep the defaults of a network in a run of format 1 or 2, which no setting reached."""
    if is_u2gnn(given) or not record.get("keywords_fixed"):
        return given
    return partial(given, **{k: x for k, x in keywords_of(given).items() if k != "edge_features"})


def run_start(start: dict[str, Any] | None) -> dict[str, Any]:
    """Bring a `training.json` up to date. Format 1 had none, and no trainer but the engine."""
    start = with_notice_codes({"trainer": "fast", "notices": []} | (start or {}))
    return {"outputs" if name == "witness" else name: value for name, value in start.items()}


def run_results(results: dict[str, Any], config: Config, folds: int) -> dict[str, Any]:
    """Bring a `results.json` up to date."""
    if "predicting" in results:
        return results
    results = {"best": "network"} | with_notice_codes(results)
    if "members" in results:  # format 3, in which the folds' networks already predicted together
        seeds = range(results["members"] * config.repeats)
        predicting = [[fold, seed] for seed in seeds for fold in range(folds)]
        if config.mode != "supervised":
            predicting = [[-1, 0]]
        learned_from = list(range(folds)) or [-1]
        return results | {
            "predicting": predicting,
            "learned_from": learned_from,
            "explained": "held-out",
        }

    # Before that, one final network predicted, which as a rule had trained on every item.
    if "final" not in results and folds == 1:
        leak = (
            "This run's final model trained on every graph, its test graphs too. Its scores are "
            "sound, but to predict with a model that has not seen them, pass fold=0."
        )
        results["notices"] = [*results["notices"], leak]
        results["notice_codes"] = [*results["notice_codes"], "final-model-saw-test"]
    final = results.get("final", -1)
    return results | {
        "final": final,
        "members": 1,
        "predicting": [[final if config.mode == "supervised" else -1, 0]],
        "learned_from": [final],
        "explained": "final",
    }


def model_file(about: dict[str, Any], classes: list[int]) -> dict[str, Any]:
    """Bring a model file's description up to date. `classes` counts those of each target."""
    about = about | {"config": settings(about["config"])}
    if about["format"] > 1:
        return about
    about = _with_renamed_network(about)
    old = about["experience"]  # its classes shared one list of errors
    errors = [[one] * max(count, 1) for one, count in zip(old["errors"], classes, strict=True)]
    domain = {name: old[name] for name in ("labels", "edge_labels", "ranges")}
    return about | {
        "calibration": {"network": errors},
        "domain": domain,
        "by": "network",
        "forests": 0,
    }


def reference(folder: RunFolder) -> dict[str, np.ndarray]:
    """Read a run's reference outputs under their old name. Format 1 has none."""
    return folder.read_arrays("outputs.safetensors", "witness.")


def gives_its_embeddings(model: TrainedNetwork, stored: np.ndarray) -> bool:
    """Test whether the code still embeds the first graphs as it did. This serves format 1."""
    now = model.embeddings(model.plan.data.subset(range(min(4, len(stored)))))
    return np.allclose(now, stored[: len(now)], rtol=0, atol=1e-3 * np.abs(now).max())


def probe(
    model: TrainedNetwork, embeddings: np.ndarray, items: np.ndarray
) -> dict[str, np.ndarray]:
    """Fit a fold's linear probe again, since formats 1 and 2 did not store them."""
    from u2gnn_lab.evaluation.probe import fit_probe  # SciPy is slow to import

    return fit_probe(model.target, embeddings * model.sum_scale, items, model.config)._asdict()


def model_weights(tensors: dict[str, Tensor], today: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename one model's weights. Format 1 had no output scalers, so `today`'s are kept."""
    if "around.shift" in tensors:
        return tensors
    moved = {f"around.{name}" if name in _SCALERS else name: x for name, x in tensors.items()}
    return {name: x for name, x in today.items() if name.startswith("around.output_")} | moved


def checkpoint_history(state: dict[str, Tensor], learners: list[Learner]) -> list[list[dict]]:
    """Read the history from a checkpoint of format 1, which had no journal."""
    names = "train_loss", "validation_loss", "validation_score", "test_score"
    return [
        [{n: float(state[n][epoch, k]) for n in names if n in state} for k in range(len(learners))]
        for epoch in range(int(state["epoch"]))
    ]


def checkpoint(state: dict[str, Tensor], learners: list[Learner]) -> dict[str, Tensor]:
    """Rename an old checkpoint's arrays, and split the one that held all the best weights."""
    state = dict(state)
    for k, learner in enumerate(learners):
        name, repeat = learner.name, f"{learner.repeat}/" if learner.repeat else ""
        old = f"{repeat}{learner.fold}"
        if f"{old}.count" in state:
            for part in "weights", "mean", "square", "count":
                state[f"{name}.{part}"] = state[f"{old}.{part}"]
                if f"{repeat}table.{part}" in state:
                    state[f"{name}.table.{part}"] = state[f"{repeat}table.{part}"]
            best = state["best"][k, 0] if "best" in state else state[f"{old}.weights"]
            state[f"{name}.best"] = best
            continue
        tensors = learner.model.stored()
        order = list(tensors)
        if f"{name}.shift" in state:  # they stood just before `sum_scale`
            order = [one for one in order if one.removeprefix("around.") not in _SCALERS]
            at = order.index("sum_scale")
            order[at:at] = [f"around.{scaler}" for scaler in _SCALERS]
            state |= {f"{name}.around.{one}": state.pop(f"{name}.{one}") for one in _SCALERS}
        if "best" in state:  # as bytes
            pieces = state["best"][k, 0].split([tensors[one].nbytes for one in order])
            for one, piece in zip(order, pieces, strict=True):
                state[f"{name}.best/{one}"] = (
                    piece.clone().view(tensors[one].dtype).view_as(tensors[one])
                )
    return state


# Experiments. Their records and results carry a `format` from 2 onwards. The first ones are under
# `tasks/`, with the tool's arguments in a `call.json`.

EXPERIMENT_FORMAT = 2
OLD_EXPERIMENTS = "tasks"
OLD_STATES = {"starting": "created"}


def experiment_record(folder: RunFolder) -> dict[str, Any]:
    """Read an `experiment.json` in today's format. It may lack a `name`."""
    first_kind = folder.has("call.json") and not folder.has("experiment.json")
    record = _from_call(folder) if first_kind else folder.read_json("experiment.json")
    if "format" not in record:
        record["request"]["settings"].setdefault("preset", "paper")  # the default at the time
    return record | {"format": EXPERIMENT_FORMAT}


def _from_call(folder: RunFolder) -> dict[str, Any]:
    """Read a `call.json` as a request. The function that it names is never called."""
    arguments = {**folder.read_json("call.json")["arguments"]}
    tool, splits, run = (arguments.pop(key, None) for key in ("tool", "splits", "run"))
    chosen = {name: arguments.pop(name) for name in OPTIONS if name in arguments}
    request = {"tool": tool, "settings": chosen, "arguments": arguments, "splits": splits}
    if run:
        request["audited"] = {"id": Path(run).name, "name": Path(run).name}
    return {
        "created": datetime.strptime(folder.path.name[:15], "%Y%m%d-%H%M%S").isoformat(),
        "dataset": open_dataset(folder.path / "data.safetensors").name,
        "request": request,
    }


def dataset(path: Path) -> GraphDataset:
    """Open a stored dataset, and name its target and classes if format 1 did not."""
    data = open_dataset(path)
    if data.target_names or not data.classes:
        return data
    entry = find_entry(data.catalogue_name or "")
    return replace(
        data, target_names=UNNAMED, class_titles=entry.titles_for(data.classes) if entry else ()
    )


def experiment_result(stored: dict[str, Any], notices: Sequence[str] = ()) -> dict[str, Any]:
    """Bring the `to_json()` of a comparison, an audit or a sweep up to date.

    An older one lacks its `notices`, which were kept in its folder's status.
    """
    if (
        "entries" in stored
        and "provenance" not in stored
        and stored["entries"].keys() & _BASELINE_NETWORKS
    ):
        return _with_unequal_inputs(_experiment_result(stored, notices))
    return _experiment_result(stored, notices)


def _with_unequal_inputs(result: dict[str, Any]) -> dict[str, Any]:
    if "unequal-inputs" in result["notice_codes"]:
        return result
    text = (
        "This comparison was made when the baseline networks read fewer features than U2GNN, "
        "which favours U2GNN. Run it again."
    )
    return result | {
        "notices": [*result["notices"], text],
        "notice_codes": [*result["notice_codes"], "unequal-inputs"],
    }


def _experiment_result(stored: dict[str, Any], notices: Sequence[str]) -> dict[str, Any]:
    if "format" in stored:
        return with_notice_codes(stored)
    result = with_notice_codes(stored | {"format": EXPERIMENT_FORMAT, "notices": list(notices)})
    if "entries" in stored:
        result["set_against"] = None
        result["entries"] = {
            name: {"kind": "model" if name.startswith("u2gnn") else "baseline"} | entry
            for name, entry in stored["entries"].items()
        }
    if "grid" in stored:
        result["settings"] = {"preset": stored["base"]["preset"]} | stored["settings"]
        result.setdefault("model", "U2GNN")
        result["records"] = [
            {k: x for k, x in one.items() if k != "edited"} for one in stored["records"]
        ]
        revealed = "revealing-features" in result["notice_codes"]
        ordered = "order-leak" in result["notice_codes"]
        result["leaking"] = [
            revealed or (ordered and (stored["base"] | one)["negatives"] == "log-uniform")
            for one in stored["candidates"]
        ]
    if "checks" in stored and "too few or too varied" in stored["checks"][0]["finding"]:
        result["checks"] = [stored["checks"][0] | {"status": "inconclusive"}, *stored["checks"][1:]]
        if not stored["order_leak"]:
            result["summary"] = "Inconclusive: an order leak was neither found nor ruled out."
    return result
