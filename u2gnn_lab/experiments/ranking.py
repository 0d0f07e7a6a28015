"""What `compare` gives for several datasets: one table of models by datasets, with mean ranks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from u2gnn_lab._util.files import bundled
from u2gnn_lab.data.catalogue import find_entry
from u2gnn_lab.errors import LabError, Notice
from u2gnn_lab.evaluation.scores import Scores
from u2gnn_lab.experiments.comparison import Comparison
from u2gnn_lab.experiments.report import PathLike, Report, measured_in

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_SHUFFLES = 20_000


@dataclass(frozen=True, repr=False)
class Ranking(Report):
    """What `compare` measured on several datasets."""

    comparisons: dict[str, Comparison]  # by dataset
    set_against: str | None = None

    def __post_init__(self) -> None:
        said = [
            Notice(text.code, f"{name}: {text}")
            for name, result in self.comparisons.items()
            for text in result.notices
        ]
        object.__setattr__(self, "notices", said)

    @property
    def scores(self) -> dict[str, Scores]:
        """By dataset, the score of each model that finished there."""
        return {name: result.scores for name, result in self.comparisons.items() if result.scores}

    @property
    def labels(self) -> dict[str, str]:
        # By model. One can have several, as the majority class has the mean value for numbers.
        by_model: dict[str, dict[str, None]] = {}
        for result in self.comparisons.values():
            for name, entry in result.entries.items():
                by_model.setdefault(name, {})[entry.label] = None
        return {name: " / ".join(labels) for name, labels in by_model.items()}

    def reference(self) -> str | None:
        """Name the model that the others are set against: by default, the first U2GNN."""
        usual = [result.reference() for result in self.comparisons.values() if result.scores]
        return self.set_against or max(usual, key=usual.count, default=None)

    def against(self, reference: str) -> Ranking:
        """Return the same result with this model as the reference."""
        if reference not in self.labels:
            raise LabError(f"reference must be one of {', '.join(self.labels)}; got {reference!r}.")
        return replace(self, set_against=reference)

    def _by_dataset(self, value: str) -> pd.DataFrame:
        columns = {
            dataset: {name: getattr(score, value) for name, score in result.scores.items()}
            for dataset, result in self.comparisons.items()
        }
        return pd.DataFrame(columns, pd.Index(list(self.labels), name="model"), dtype=float)

    def ranks(self) -> pd.DataFrame:
        """Rank the models that have a score on every dataset. On each, 1 is the best."""
        merit = self._by_dataset("merit").dropna(axis=1, how="all").dropna()
        return merit.round(9).rank(ascending=False)

    @property
    def critical_difference(self) -> float:
        """Mean ranks further apart than this differ at the 5% level, over all pairs together.

        This is Nemenyi's test on Friedman's ranks. Its usual table needs many datasets, so the
        limit comes from shuffling each dataset's ranks among the models.
        """
        ranks = self.ranks().to_numpy()
        if ranks.size == 0:
            return np.nan
        shuffled = np.random.default_rng(0).permuted(np.tile(ranks, (_SHUFFLES, 1, 1)), axis=1)
        return float(np.quantile(np.ptp(shuffled.mean(2), axis=1), 0.95, method="higher"))

    def table(self) -> pd.DataFrame:
        """Tabulate each model's mean score on each dataset, and its `mean_rank`."""
        return self._by_dataset("mean").assign(mean_rank=self.ranks().mean(axis=1))

    def differences(self) -> pd.DataFrame:
        """Join each `dataset`'s `Comparison.table()`, where the reference has a score."""
        reference = self.reference() or ""
        tables = {
            dataset: self.comparisons[dataset].table(reference)
            for dataset, scores in self.scores.items()
            if reference in scores
        }
        if not tables:
            raise LabError("The reference has no score, so nothing can be set against it.")
        return pd.concat(tables, names=["dataset"]).reset_index()

    def figure(self) -> Figure:
        """Plot which differences hold: on each dataset, and in mean rank."""
        from u2gnn_lab.figures.experiments import ranking_figure

        return ranking_figure(self)

    @property
    def title(self) -> str:
        groups: dict[str, list[str]] = {}
        for dataset, result in self.comparisons.items():
            groups.setdefault(
                f"{measured_in(result.metric, result.measure)}, {result.splits}", []
            ).append(dataset)
        return ". ".join(f"{', '.join(datasets)}: {how}" for how, datasets in groups.items())

    def readable(self) -> pd.DataFrame:
        shown = pd.DataFrame({"Model": self.labels})
        for dataset, result in self.comparisons.items():
            shown[dataset] = result.cells().reindex(shown.index, fill_value="–")
        ranks = self.ranks().mean(axis=1).map("{:.2f}".format)
        return shown.assign(**{"Mean rank": ranks.reindex(shown.index, fill_value="–")})

    def summary(self) -> str:
        ranks, labels, limit = self.ranks(), self.labels, self.critical_difference
        failures = "".join(
            f" {entry.label} on {dataset}: {entry.error}"
            for dataset, result in self.comparisons.items()
            for entry in result.entries.values()
            if entry.error
        )
        if len(ranks) < 2:
            return f"Fewer than two models have a score on every dataset to be ranked by.{failures}"
        means = ranks.mean(axis=1).sort_values(kind="stable")
        gaps = (means - means.iloc[0]).round(9)
        best = ", ".join(labels[name] for name in means.index[gaps == 0])
        text = f"Best mean rank: {best}, with {means.iloc[0]:.2f}."
        behind = [labels[name] for name in means.index[gaps > round(limit, 9)]]
        if behind:
            text += f" Clearly behind that, by over {limit:.2f} ranks: {', '.join(behind)}."
        else:
            text += " These datasets are too few or too varied to tell any mean ranks apart."
        unranked = [label for name, label in labels.items() if name not in ranks.index]
        if unranked:
            text += f" Not ranked, for lack of a score: {', '.join(unranked)}."
        return text + failures

    def to_latex(self, path: PathLike | None = None) -> str:
        """Return the table as LaTeX with the best in bold. Write it to any `path`."""
        table, means = self.readable(), self.ranks().mean(axis=1)
        bold = {
            (name, dataset) for dataset, result in self.comparisons.items() for name in result.best
        }
        bold |= {(name, "Mean rank") for name in means.index[means == means.min()]}
        captions = dict.fromkeys(result.caption for result in self.comparisons.values())
        return self._latex(table, path, " ".join(captions), bold)

    def rerun(self, data: Sequence[Any] | None = None, **arguments: Any) -> Ranking:
        """Rerun each comparison, by its own record. `data` lists the datasets, in order."""
        if data is not None and (isinstance(data, str) or len(data) != len(self.comparisons)):
            raise LabError(f"Give a list of the datasets: {', '.join(self.comparisons)}.")
        again = {
            name: result.rerun(None if data is None else data[number], **arguments)
            for number, (name, result) in enumerate(self.comparisons.items())
        }
        return replace(self, comparisons=again)

    def to_json(self) -> dict[str, Any]:
        each = {dataset: result.to_json() for dataset, result in self.comparisons.items()}
        return super().to_json() | {"comparisons": each}

    @staticmethod
    def _parts(stored: dict[str, Any]) -> dict[str, Any]:
        each = stored["comparisons"].items()
        return {"comparisons": {dataset: Comparison.from_json(result) for dataset, result in each}}


# The accuracies that others published, kept apart from anything measured here.

SOURCES = {
    "u2gnn": "Nguyen, Nguyen and Phung, arXiv:1909.11855, an early version, Table 2. Its baseline "
    "rows are quoted there from other papers, whose folds and protocols differ.",
    "errica": "Errica, Podda, Bacciu and Micheli, “A Fair Comparison of Graph Neural Networks for "
    "Graph Classification”, ICLR 2020. Fixed splits, with degree features on the social sets.",
}


def published(dataset: str | None = None) -> pd.DataFrame:
    """List published accuracies by source, setting, model and dataset: `mean` and `std`, in %.

    `dataset` keeps one catalogue set's rows. There are none for a set that neither source used.
    """
    wide = pd.read_csv(bundled("data") / "published.csv", comment="#")
    keys = ["source", "setting", "model"]
    table = wide.melt(keys, var_name="dataset").dropna()
    table[["mean", "std"]] = table.pop("value").str.split(" ± ", expand=True).astype(float)
    if dataset is not None:
        entry = find_entry(dataset)
        table = table[table["dataset"] == (entry.name if entry else dataset)]
    return table.reset_index(drop=True)
