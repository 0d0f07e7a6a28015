"""Writes docs/results.md from the records, and the README's headline table with it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from benchmarks.results import plan, records
from u2gnn_lab.evaluation.paired import paired_difference
from u2gnn_lab.experiments.published import published
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.files import atomic

ROOT = Path(__file__).parents[2]
SETS = plan.SMALL + plan.LARGE
NOT_RUN = "not run"


def write() -> None:
    for path, text in render().items():
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")


def render() -> dict[Path, str]:
    tables = _Tables()
    template = Template(Path(__file__).with_name("page.md").read_text(encoding="utf-8"))
    page = template.substitute(
        {name: getattr(tables, name)() for name in template.get_identifiers()}
    )
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    block = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)"
    return {
        ROOT / "docs/results.md": page,
        ROOT / "README.md": re.sub(block, f"{tables.headline()}\n", readme),
    }


class _Tables:
    """Each public method fills the placeholder of its name in page.md."""

    def __init__(self) -> None:
        cells = plan.cells()
        self._planned = {(cell.dataset, cell.name) for cell in cells}
        self._found = {(c.dataset, c.name): one for c in cells if (one := records.find(c))}

    def supervised(self) -> str:
        return self._supervised(SETS)

    def headline(self) -> str:
        return self._supervised(plan.SMALL)

    def unsupervised(self) -> str:
        header = ["Published", "`paper`, log-uniform", "`paper`, fair", "`plus`"]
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

    def targets(self) -> str:
        rows = []
        for s in SETS:
            theirs = published(s).query("source == 'errica'")
            if len(theirs):
                best = theirs.loc[theirs["mean"].idxmax()]
                ours, verdict = self._mean([(s, "u2gnn-plus")]), ""
                if ours != NOT_RUN:
                    gap = round(float(ours) - best["mean"], 1)
                    verdict = f"{'ahead' if gap > 0 else 'missed'}, {gap:+.1f}"
                rows.append([_name(s), f"{best['mean']:.1f}, {best['model']}", ours, verdict])
        return _table(["Dataset", "Best of their six models", "`plus`", "Outcome"], rows)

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
        header = ["Published", "`paper`, chosen on test", "`paper`, fair", "`plus`, fair"]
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
        if record := self._found.get((dataset, cell)):
            return f"{np.mean(record[reading]):.1f} ± {np.std(record[reading]):.1f}"
        return NOT_RUN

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

    def _difference(self, dataset: str, rival: str) -> str:
        ours, theirs = self._found[dataset, "u2gnn-plus"], self._found.get((dataset, rival))
        if not theirs:
            return NOT_RUN
        gap = paired_difference(ours["folds"], theirs["folds"], ours["overlap"])
        text = f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
        return f"**{text}**" if gap.low > 0 or gap.high < 0 else text


def _name(dataset: str) -> str:
    return dataset + " †" * (dataset in plan.DEVELOPMENT)


def _published(dataset: str, setting: str) -> str:
    rows = published(dataset).query(f"model == 'U2GNN' and setting == '{setting}'")
    return _figure(rows) if len(rows) else "none"


def _figure(rows: Any) -> str:
    return f"{rows['mean'].iloc[0]:.1f} ± {rows['std'].iloc[0]:.1f}"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
