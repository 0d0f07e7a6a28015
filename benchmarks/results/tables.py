"""The tables of the results page. Each function fills the placeholder of its name in page.md."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from benchmarks.results import plan, records
from u2gnn_lab import Comparison, Ranking, Score, published
from u2gnn_lab.experiments.comparison import Entry
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.training.session import TRAINING_EFFECTS

NOT_RUN = "not measured"
PREDICTORS = {
    "u2gnn": "Network",
    "forest": "Forest",
    "blend": "Blend",
    "best": "Each fold's choice",
}
_records = cache(records.read)


def score(command: str, name: str | None = None) -> Score | None:
    """Return a command's score of this name: by default, its first."""
    record = _records().get(command)
    if record is None:
        return None
    if "comparison" in record:
        return next(iter(Comparison.from_json(record["comparison"]).scores.values()))
    stored = record["scores"].get(name or next(iter(record["scores"])))
    return stored and Score(**stored)


def _joined(compared: Iterable[str], trained: dict[str, str]) -> Comparison | None:
    """Join these `compare` commands and, by row, these `train` commands. None if one is missing."""
    commands = list(compared)
    if not {*commands, *trained.values()} <= _records().keys():
        return None
    parts = [Comparison.from_json(_records()[command]["comparison"]) for command in commands]
    entries = {name: entry for part in parts for name, entry in part.entries.items()}
    for name, command in trained.items():
        folds = _records()[command]["scores"]["u2gnn"]["folds"]
        entries[name] = Entry(LABELS[name], folds, [], 1, 0, "", "model")
    return replace(parts[0], entries=entries)


def _against_u2gnn(comparisons: dict[str, Comparison | None]) -> Ranking:
    return Ranking({name: result for name, result in comparisons.items() if result}, "u2gnn")


def _clearly(result: Ranking, verdict: str) -> str:
    """List, for each dataset, the models that have this verdict against the default."""
    differences = result.differences()
    rows = differences[differences["verdict"] == verdict]
    by_dataset = rows.groupby("dataset", sort=False)["label"]
    return "; ".join(f"{', '.join(labels)} on {name}" for name, labels in by_dataset) or "none"


def _with_verdicts(table: str, comparisons: dict[str, Comparison | None]) -> str:
    result = _against_u2gnn(comparisons)
    if not result.comparisons:
        return table
    return (
        f"{table}\n\nBy the paired interval, the networks that are clearly better than U2GNN: "
        f"{_clearly(result, 'better')}. Clearly worse: {_clearly(result, 'worse')}."
    )


def ranking() -> Ranking:
    """Put together what one call of `compare` gives, on the sets where every row is measured."""
    comparisons = {}
    for dataset in plan.SMALL:
        compared = [plan.compared(dataset, model) for model in plan.TABLE_2]
        older = {f"u2gnn-{name}": plan.supervised(dataset, name) for name in plan.OLDER_PRESETS}
        comparisons[dataset] = _joined(compared, older)
    return _against_u2gnn(comparisons)


def headline() -> str:
    return _predictors([*plan.MOLECULES[:4], "PROTEINS", "IMDB-BINARY"], {})


def graphs() -> str:
    best = {name: "{}, {}".format(*plan.BEST_PUBLISHED[name]) for name in plan.ERRICA}
    return _predictors(plan.ERRICA, {"Best published": best}, "graphs")


def molecules() -> str:
    peers = {name: _text(plan.chemprop(name)) for name in plan.MOLECULES[:4]}
    peers |= {name: f"*{x}, published GIN*" for name, x in plan.PUBLISHED_GIN.items()}
    return _predictors(plan.MOLECULES, {"Chemprop": peers}, "molecules")


def intervals() -> str:
    def coverage(record: dict[str, Any] | None) -> str:
        return "{coverage:.1f}%, {width:.2f}".format(**record) if record else NOT_RUN

    rows = [
        [
            name,
            *(
                coverage(_records().get(plan.intervals(name, how)))
                for how in ("random", "scaffold")
            ),
        ]
        for name in plan.MOLECULES[:2]
    ]
    return _table(["Coverage, width", "A random fifth", "New scaffolds"], rows, "molecules")


def nodes() -> str:
    cases = [
        (name, name, [plan.compared(name, model) for model in plan.CONVOLUTIONS])
        for name in plan.NODES
    ]
    deeper = [plan.as_deep_as_u2gnn(model) for model in plan.CONVOLUTIONS]
    cases.append(("minesweeper", "minesweeper at eight hops", deeper))
    rows, comparisons = [], {}
    for name, title, compared in cases:
        trained = plan.supervised(name)
        of_the_run = [_text(trained, key) for key in ("u2gnn", "features", "propagation")]
        rows.append([_name(name, True).replace(name, title), *of_the_run, *map(_text, compared)])
        comparisons[title] = _joined(compared, {"u2gnn": trained})
    others = ("features", "propagation", *plan.CONVOLUTIONS)
    table = _table(["Dataset", "U2GNN", *map(LABELS.get, others)], rows, "nodes")
    return _with_verdicts(table, comparisons)


def links() -> str:
    columns = [(name, kind) for kind in plan.NON_EDGES for name in plan.CITATIONS]
    rows = [
        [LABELS[key], *(_text(plan.links(*column), key) for column in columns)]
        for key in ("u2gnn", "cosine", "katz", "adamic-adar", "common-neighbors")
    ]
    rows.insert(1, ["GCN", *(_text(plan.compared(name, "gcn", kind)) for name, kind in columns)])
    hard = [f"{name}, two-hop" for name in plan.CITATIONS]
    table = _table(["AUC", *map(_name, plan.CITATIONS), *hard], rows, "links")
    comparisons = {}
    for name, kind in columns:
        title = name if kind == "random" else f"{name} ({kind})"
        compared = [plan.compared(name, "gcn", kind)]
        comparisons[title] = _joined(compared, {"u2gnn": plan.links(name, kind)})
    return _with_verdicts(table, comparisons)


def unlabelled() -> str:
    def over_seeds(command: str, key: str) -> str:
        measured = score(command, key)
        if measured is None:
            return "–" if command in _records() else NOT_RUN
        return (
            f"{measured.number(measured.mean)} {measured.over_seeds.partition(' over')[0]}".strip()
        )

    rows = []
    for name in plan.UNLABELLED:
        command = plan.unsupervised(name)
        predicted = "statistics" if score(command, "statistics") else "descriptors"
        scores = [over_seeds(command, key) for key in ("untrained", "encoder", predicted)]
        effect = TRAINING_EFFECTS.get(_records().get(command, {}).get("training", ""), NOT_RUN)
        rows.append([_name(name, True), *scores, effect, plan.PUBLISHED_UNLABELLED.get(name, "–")])
    header = (
        "Dataset",
        "Untrained",
        "Trained",
        "Descriptors or statistics alone",
        "Training",
        "Published",
    )
    return _table(header, rows, "unlabelled")


def faithfulness() -> str:
    """Each cell is the gain on a random order when the top nodes are removed, then when kept."""
    columns: dict[str, dict[str, str]] = {}
    for name in plan.EXPLAINED:
        record = _records().get(plan.faithfulness(name))
        if record:
            table = pd.DataFrame(**record["table"]).set_index("Signal").drop(index="random order")
            columns[f"{name}: removed"] = dict(table["Removed: gain on random"])
            columns[f"{name}: kept"] = dict(table["Kept: gain on random"].str.split().str[0])
            if "Motif AUC" in table:
                columns["Motif AUC"] = dict(table["Motif AUC"])
    table = pd.DataFrame(columns).reset_index(names="Signal")
    return _table([*table], table.to_numpy()) if columns else NOT_RUN


def paper(sets: Iterable[str] = plan.OF_THE_PAPER) -> str:
    rows = [
        [
            name,
            _published(name, "supervised"),
            _text(plan.supervised(name, "paper"), "optimistic_mean_epoch"),
            _text(plan.supervised(name, "paper")),
            _published(name, "unsupervised"),
            *(_text(plan.node_table(name, kind)) for kind in plan.NEGATIVES),
        ]
        for name in sets
    ]
    header = "Supervised: published", "Epoch chosen on test", "Fair", "Unsupervised: published"
    return _table(["Dataset", *header, "Log-uniform negatives", "Fair"], rows, "paper", main=3)


def small_paper() -> str:
    return paper(plan.SMALL)


def table_2() -> str:
    result = ranking()
    absent = _absent([name for name in plan.SMALL if name not in result.comparisons], "table-2")
    if not result.comparisons:
        return absent
    table = result.readable().loc[result.table()["mean_rank"].sort_values(kind="stable").index]
    ranks = result.table()["mean_rank"]
    above = (ranks < ranks["u2gnn"]).sum()
    sentences = [
        f"**{above} of the other {len(ranks) - 1} rank above the default.**",
        f"Clearly better than it, by the paired interval: {_clearly(result, 'better')}.",
        result.summary(),
    ]
    for dataset, comparison in result.comparisons.items():
        table.loc[comparison.best, dataset] = "**" + table.loc[comparison.best, dataset] + "**"
    blind = [
        entry.label
        for entry in next(iter(result.comparisons.values())).entries.values()
        if entry.inputs.endswith("node features only")
    ]
    sentences.append(f"These networks cannot read edge labels: {', '.join(blind)}.")
    picture = "![Each model's difference from the default, and its mean rank](images/table-2.svg)"
    parts = _table([*map(_name, table)], table.to_numpy()), " ".join(sentences), picture, absent
    return "\n\n".join(filter(None, parts))


def names() -> str:
    return ",".join(plan.TABLE_2)


def hardware() -> str:
    return "; ".join(sorted({record["hardware"] for record in _records().values()}))


def _predictors(sets: list[str], more: dict[str, dict[str, str]], section: str = "") -> str:
    rows = [
        [
            _name(name, True),
            *(_text(plan.supervised(name), key) for key in PREDICTORS),
            *(column[name] for column in more.values()),
        ]
        for name in sets
    ]
    return _table(["Dataset", *PREDICTORS.values(), *more], rows, section)


def _text(command: str, name: str | None = None) -> str:
    measured = score(command, name)
    return NOT_RUN if measured is None else measured.cell


def _name(dataset: str, with_metric: bool = False) -> str:
    metric = "RMSE ↓" if dataset in ("ESOL", "FreeSolv", "SULFONAMIDES") else ""
    metric = "AUC" if dataset in (*plan.MOLECULES[2:], "ClinTox", "minesweeper") else metric
    mark = " †" * (dataset in plan.DEVELOPMENT)
    return f"{dataset}{mark}, {metric}" if with_metric and metric else dataset + mark


def _published(dataset: str, setting: str) -> str:
    rows = published(dataset).query(f"model == 'U2GNN' and setting == '{setting}'")
    return "{mean:.1f} ± {std:.1f}".format(**rows.iloc[0]) if len(rows) else "none"


def _table(
    header: Sequence[Any], rows: Iterable[Sequence[Any]], section: str = "", main: int = 1
) -> str:
    """Write Markdown. A row without its `main` cell, or an empty column, is only named below."""
    rows = list(rows)
    absent = [re.split(" †|,", row[0])[0] for row in rows if row[main] == NOT_RUN]
    rows = [row for row in rows if row[main] != NOT_RUN]
    if not rows:
        return _absent(absent, section)
    kept = [k for k in range(len(header)) if any(row[k] != NOT_RUN for row in rows)]
    absent += [name for k, name in enumerate(header) if k not in kept]
    if any(row[k] == NOT_RUN for row in rows for k in kept):
        absent.append("the cells that say so")
    lines = [header, ["---"] * len(header), *rows]
    text = "\n".join(f"| {' | '.join(str(line[k]) for k in kept)} |" for line in lines)
    return f"{text}\n\n{_absent(absent, section)}" if absent else text


def _absent(names: list[str], section: str) -> str:
    command = f"python -m benchmarks.results {section}".strip()
    return f"Not measured: {', '.join(names)}. `{command}` adds what is missing." if names else ""
