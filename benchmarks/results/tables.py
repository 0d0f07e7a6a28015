"""The tables of the results page, as Markdown."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.results import plan, records
from u2gnn_lab.evaluation.paired import paired_difference
from u2gnn_lab.experiments.published import published
from u2gnn_lab.experiments.roster import LABELS

SETS = plan.SMALL + plan.LARGE
NOT_RUN, PUBLISHED = "not run", "Published (early version)"
TITLES = LABELS | {f"u2gnn-{x}": f"`{x}`" for x in ("paper", "plus", "full")}
TITLES["chemprop"] = "Chemprop"


class Tables:
    """Each public method fills the placeholder of its name in page.md."""

    def __init__(self) -> None:
        self._planned = {(cell.dataset, cell.name): cell for cell in plan.cells()}
        self._found = records.found()

    def graphs(self) -> str:
        rows = []
        for s in plan.ERRICA:
            simple = [m for m in (*plan.SIMPLE, *plan.NETWORKS) if (s, m) in self._found]
            best = max(simple, key=lambda model: np.mean(self._found[s, model]["folds"]))
            ours = (self._score(s, model) for model in ("u2gnn-full", "u2gnn-plus", "topological"))
            others = f"{self._mean([(s, best)])}, {LABELS[best]}"
            rows.append([_name(s), *ours, others, "{}, {}".format(*plan.BEST_PUBLISHED[s])])
        header = ["`full`", "`plus`", LABELS["topological"], "Best other baseline"]
        return _table(["Dataset", *header, "Best published"], rows)

    def molecules(self) -> str:
        rows = []
        for s in plan.MOLECULES:
            ours = [self._score(s, model) for model in ("u2gnn-full", "fingerprint")]
            rival = self._score(s, "chemprop")
            if s in plan.PUBLISHED_GIN:
                rival = f"*{plan.PUBLISHED_GIN[s]}, published GIN*"
            rows.append([s, _metric(s), *ours, rival])
        return _table(["Dataset", "Metric", "`full`", LABELS["fingerprint"], "Chemprop"], rows)

    def molecule_times(self) -> str:
        rows = []
        for s in plan.MOLECULES[:4]:
            both = [self._found.get((s, model)) for model in ("u2gnn-full", "chemprop")]
            if both[0] and both[1] and both[0]["hardware"] == both[1]["hardware"]:
                ours, theirs = (np.mean(one["cpu_seconds"]) for one in both if one)
                rows.append([s, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}"])
        return _table(["CPU seconds a model", "`full`", "Chemprop", "Ratio"], rows)

    def spread(self) -> str:
        found = {s: self._found.get((s, "u2gnn-full"), {}).get("spread") for s in plan.MOLECULES}
        rows = [[s, *(f"{x:.2f}" for x in three)] for s, three in found.items() if three]
        header = "Rank correlation", "Error, third with least spread", "Error, third with most"
        return _table(["Dataset", *header], rows)

    def nodes(self) -> str:
        models = [plan.NODE_MODELS[-1], *plan.NODE_MODELS[1:-1]]
        rows = [[s, _metric(s), *(self._score(s, m) for m in models)] for s in plan.NODES]
        return _table(["Dataset", "Metric", *(TITLES[model] for model in models)], rows)

    def node_differences(self) -> str:
        rivals = plan.NODE_MODELS[3:6]
        rows = [[s, *(self._difference(s, x, "u2gnn-full") for x in rivals)] for s in plan.NODES]
        return _table(["`full` minus", *(LABELS[one] for one in rivals)], rows)

    def supervised(self) -> str:
        return self._supervised(SETS)

    def headline(self) -> str:
        return self._supervised(plan.SMALL)

    def unsupervised(self) -> str:
        header = [PUBLISHED, "`paper`, log-uniform", "`paper`, fair", "`plus`"]
        cells = "table, log-uniform", "table", "unsupervised plus", "untrained plus", "histogram"
        rows = [
            [_name(s), _published(s, "unsupervised"), *(self._score(s, cell) for cell in cells)]
            for s in SETS
        ]
        sets = [*plan.SMALL[:4], "NCI1"]
        means = [self._mean([(s, cell) for s in sets]) for cell in cells]
        rows.append([f"Mean of {', '.join(sets)}", "", *means])
        return _table(["Dataset", *header, "`plus`, untrained", "Label histogram"], rows)

    def baselines(self) -> str:
        models = [*plan.SIMPLE, "graphlet", *plan.NETWORKS]
        rows = [[_name(s), *(self._baseline(s, model) for model in models)] for s in SETS]
        return _table(["Dataset", *(LABELS[model] for model in models)], rows)

    def differences(self) -> str:
        rivals = "u2gnn-paper", "histogram", "wl", "gin"
        rows = [
            [_name(s), *(self._difference(s, rival) for rival in rivals)]
            for s in SETS
            if (s, "u2gnn-plus") in self._found
        ]
        return _table(["`plus` minus", "`paper`", *(LABELS[one] for one in rivals[1:])], rows)

    def ablation(self) -> str:
        def means(dataset: str, row: str) -> str:
            keys = [(dataset, cell.name) for cell in plan.ablation_cells(dataset, row)]
            mean = self._mean(keys)
            each = ", ".join(self._mean([key]) for key in keys)
            return mean if mean == NOT_RUN else f"{mean} ({each})"

        sets = plan.SMALL[:2]
        return _table(["Model", *sets], ([r, *(means(s, r) for s in sets)] for r in plan.ABLATIONS))

    def motifs(self) -> str:
        rows = [[s, *(self._score(s, c.name) for c in plan.motif_cells(s))] for s in plan.MOTIFS]
        return _table(["Dataset", "Label histogram", "`paper`", "`plus`"], rows)

    def hardware(self) -> str:
        return "; ".join(sorted({record["hardware"] for record in self._found.values()}))

    def _supervised(self, sets: list[str]) -> str:
        header = [PUBLISHED, "`paper`, chosen on test", "`paper`, fair", "`plus`, fair"]
        rows = [
            [
                _name(s),
                _published(s, "supervised"),
                self._score(s, "u2gnn-paper", "chosen_on_test"),
                *(self._score(s, cell) for cell in ("u2gnn-paper", "u2gnn-plus", "histogram")),
                self._baseline(s, "gin"),
            ]
            for s in sets
        ]
        return _table(["Dataset", *header, "Label histogram", "GIN"], rows)

    def _score(self, dataset: str, cell: str, reading: str = "folds") -> str:
        if not (record := self._found.get((dataset, cell))):
            return NOT_RUN
        values, digits = record[reading], 2 if dataset in plan.RMSE else 1
        text = f"{np.mean(values):.{digits}f}"
        if len(values) > 1:
            text += f" ± {np.std(values):.{digits}f}"
        if plan.CHEAP.items() <= self._planned[dataset, cell].settings.items():
            text += " (T = 1, k = 32)"
        return text

    def _baseline(self, dataset: str, model: str) -> str:
        """Ours, or where none is planned, Errica's figure in italics."""
        theirs = published(dataset).query(f"source == 'errica' and model == '{LABELS[model]}'")
        if (dataset, model) not in self._planned and len(theirs):
            return f"*{_figure(theirs)}, published*"
        return self._score(dataset, model)

    def _mean(self, keys: list[tuple[str, str]]) -> str:
        if not all(key in self._found for key in keys):
            return NOT_RUN
        return f"{np.mean([self._found[key]['folds'] for key in keys]):.1f}"

    def _difference(self, dataset: str, rival: str, model: str = "u2gnn-plus") -> str:
        ours, theirs = self._found.get((dataset, model)), self._found.get((dataset, rival))
        if not (ours and theirs):
            return NOT_RUN
        gap = paired_difference(ours["folds"], theirs["folds"], ours["overlap"])
        text = f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
        return f"**{text}**" if gap.low > 0 or gap.high < 0 else text


def _name(dataset: str) -> str:
    return f"{dataset} †" if dataset in plan.DEVELOPMENT else dataset


def _metric(dataset: str) -> str:
    if dataset in plan.RMSE:
        return "RMSE ↓"
    return "AUC" if dataset in plan.AUC else "Accuracy"


def _published(dataset: str, setting: str) -> str:
    rows = published(dataset).query(f"model == 'U2GNN' and setting == '{setting}'")
    return _figure(rows) if len(rows) else "none"


def _figure(rows: Any) -> str:
    return f"{rows['mean'].iloc[0]:.1f} ± {rows['std'].iloc[0]:.1f}"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
