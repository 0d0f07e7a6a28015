"""Does an explanation explain? Cut out the nodes that it ranks highest, and watch the model."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from u2gnn_lab._util.display import working
from u2gnn_lab.data.dataset import spans
from u2gnn_lab.errors import LabError
from u2gnn_lab.evaluation.scores import paired_difference
from u2gnn_lab.explain.attribution import METHODS, Case, held_out_cases
from u2gnn_lab.explain.trace import untrained
from u2gnn_lab.explain.wording import output_phrases
from u2gnn_lab.runs.run import Run

SHARES = 0.1, 0.2, 0.3, 0.5, 0.7
RANDOM = "random order"
TESTS = {"removed": 1, "kept": -1}  # and whether a faithful order moves the prediction more or less
CAVEAT = "A cut graph is unlike those that the model trained on, so some of any change is surprise."


@dataclass(frozen=True, repr=False)
class Faithfulness:
    """`changes` has a row for each graph, signal, test and share of the nodes."""

    changes: pd.DataFrame
    quantity: str  # what a change is, in words
    recovery: pd.DataFrame | None  # `motif_recovery`, where the motifs are known

    def curves(self) -> pd.DataFrame:
        """Average the `change` for each signal, test and share."""
        groups = self.changes.groupby(["signal", "test", "share"], sort=False, as_index=False)
        return groups[["change"]].mean()

    def table(self) -> pd.DataFrame:
        """Tabulate the mean change with a signal's top nodes `removed`, and with only those `kept`.

        Each `gain` is over a random order on the same graphs, with its 95% interval. Above 0 is
        better: removing moves the prediction more, or keeping moves it less.
        """
        means = self.changes.pivot_table("change", "graph", ["test", "signal"], sort=False)
        rows: dict[str, dict[str, float]] = {}
        for (test, signal), changes in means.items():
            gap = paired_difference(TESTS[test] * changes, TESTS[test] * means[test][RANDOM], 0.0)
            row = rows.setdefault(signal, {})
            row |= {test: changes.mean(), f"{test}_gain": gap.mean}
            row |= {f"{test}_low": gap.low, f"{test}_high": gap.high}
        table = pd.DataFrame(rows).T.rename_axis("signal")
        if self.recovery is not None:
            table["motif_auc"] = self.recovery.set_index("signal")["auc"]
        return table.sort_values("removed", ascending=False, kind="stable")

    def readable(self) -> pd.DataFrame:
        """Format `table` as text."""
        table = self.table()
        digits = int(np.clip(2 - np.floor(np.log10(table["kept"].abs().max() or 1)), 0, 12))
        text = table.map(lambda x: f"{x:+z.{digits}f}")
        shown = pd.DataFrame(index=table.index)
        for test in TESTS:
            shown[test.capitalize()] = text[test].str.lstrip("+")
            interval = " (" + text[f"{test}_low"] + " to " + text[f"{test}_high"] + ")"
            gain = text[f"{test}_gain"] + interval.where(table[f"{test}_low"].notna(), "")
            shown[f"{test.capitalize()}: gain on random"] = gain.mask(gain.index == RANDOM, "")
        if "motif_auc" in table:
            shown["Motif AUC"] = table["motif_auc"].map("{:.2f}".format)
        return shown.rename_axis("Signal").reset_index()

    def summary(self) -> str:
        """Say which signals clearly beat a random order when their top nodes are removed."""
        table = self.table()
        better = "; ".join(table.index[table["removed_low"] > 0]) or "none"
        return (
            f"Each change is {self.quantity}, on {self.changes['graph'].nunique():,} held-out "
            f"graphs. Clearly better than a random order at removal: {better}. {CAVEAT}"
        )

    def __repr__(self) -> str:
        return f"{self.readable().to_string(index=False)}\n{self.summary()}"

    def _repr_html_(self) -> str:
        return f"{self.readable().to_html(index=False)}<p>{self.summary()}</p>"


def faithfulness(
    run: Run, *, target: int | str = 0, motif: ArrayLike | None = None
) -> Faithfulness:
    """Test every explanation method on up to 300 held-out graphs, beside baseline rankings.

    For each, the top 10 to 70% of a graph's nodes are removed, and then kept alone. `motif` marks
    the nodes that are known to matter, with a truth value for each node of the dataset.
    """
    truth = _truth(run, motif)
    is_classifier = bool(run.task.target.classes)
    parts, aucs = [], []
    with working("Testing the explanations"):
        for graphs, case in held_out_cases(run, target):
            rankings = signals(case)
            for name, values in rankings.items():
                part = _changes(case, values, run.config.seed)
                parts.append(part.assign(signal=name, graph=graphs[part["graph"]]))
            aucs += _aucs(rankings, case, truth[spans(run.data.graph_ptr[graphs], case.data.sizes)])
    quantity = "the fall in the network's probability of its class"
    if not is_classifier:
        (output,) = output_phrases(run.task.target.column(target).data)
        quantity = f"how far the network's {output} moves"
    changes = pd.concat(parts, ignore_index=True)
    return Faithfulness(changes, quantity, _recovery(aucs) if aucs else None)


def motif_recovery(run: Run) -> pd.DataFrame:
    """Measure how well each `signal` ranks a graph's planted nodes above its other nodes.

    `auc` is the mean ROC AUC over the held-out `graphs` that have a motif, with its standard
    `error`: 1 is perfect, and 0.5 is chance.
    """
    data, truth, aucs = run.data, _truth(run, None), []
    if not truth.any():
        raise LabError(f"{data.name} marks no planted nodes. Train on MOTIF-1HOP or MOTIF-3HOP.")
    for graphs, case in held_out_cases(run, among=np.bincount(data.graph_of_node, truth) > 0):
        aucs += _aucs(signals(case), case, truth[spans(data.graph_ptr[graphs], case.data.sizes)])
    return _recovery(aucs)


@torch.enable_grad()
def signals(case: Case) -> dict[str, np.ndarray]:
    """Score the nodes by each method that suits the model, then by the controls.

    A number can be moved either way, so there a signed method ranks by size.
    """
    data, plan, scores = case.data, case.model.plan, {}
    before_training = case.under(untrained(case.model))
    asked = [(case, name, "") for name in METHODS]
    asked.append((before_training, "attention", ", untrained"))
    if plan.supervised:  # or else it has no head until it is trained
        asked.append((before_training, "gradient", ", untrained"))
    for subject, name, suffix in asked:
        title, compute, signed = METHODS[name]
        by_size = signed and not case.model.target.classes
        with suppress(LabError):
            scores[title + suffix] = np.abs(compute(subject)) if by_size else compute(subject)
    scores["degree"] = data.degrees.astype(float)
    if data.node_labels is not None and plan.data.node_labels is not None:
        scores["rarest label"] = -np.bincount(plan.data.node_labels)[data.node_labels].astype(float)
    return scores | {RANDOM: np.zeros(data.num_nodes)}  # ties are broken at random


def _changes(case: Case, values: np.ndarray, seed: int) -> pd.DataFrame:
    random, rows, kept = np.random.default_rng([seed, case.data.num_nodes]), [], []
    for graph, scores in enumerate(case.by_graph(_rounded(values))):
        ranked = np.lexsort([random.random(len(scores)), -scores])
        for share in SHARES:
            count = np.clip(round(share * len(scores)), 1, len(scores) - 1)
            kept += [np.sort(ranked[count:]), np.sort(ranked[:count])]
            rows += [(graph, test, share) for test in TESTS]
    table = pd.DataFrame(rows, columns=["graph", "test", "share"])
    graphs, decode = table["graph"].to_numpy(), case.model.decode
    fall = decode(case.outputs)[graphs] - decode(case.cut(graphs, kept))
    fall = (fall * (case.signs[graphs] > 0)).sum(1)
    return table.assign(change=fall if case.model.target.classes else np.abs(fall))


def _rounded(values: np.ndarray) -> np.ndarray:
    """Round away the noise of single precision, so that it counts as a tie."""
    return (values / (np.abs(values).max() or 1)).round(5)


def _truth(run: Run, motif: ArrayLike | None) -> np.ndarray:
    given = run.data.motif if motif is None else motif
    if given is not None and np.shape(given) != (run.data.num_nodes,):
        raise LabError(f"motif must hold a truth value for each of {run.data.num_nodes:,} nodes.")
    return np.zeros(run.data.num_nodes, bool) if given is None else np.asarray(given, bool)


def _aucs(scores: dict[str, np.ndarray], case: Case, truth: np.ndarray) -> list[tuple[str, float]]:
    """Find how often a marked node outranks another, by signal and graph. Ties count half."""
    return [
        (name, (np.sign(np.subtract.outer(x[marked], x[~marked])).mean() + 1) / 2)
        for name, values in scores.items()
        for x, marked in zip(case.by_graph(_rounded(values)), case.by_graph(truth), strict=True)
        if 0 < marked.sum() < len(marked)
    ]


def _recovery(aucs: list[tuple[str, float]]) -> pd.DataFrame:
    groups = pd.DataFrame(aucs, columns=["signal", "auc"]).groupby("signal", sort=False)["auc"]
    return groups.agg(auc="mean", error="sem", graphs="count").reset_index()
