"""A dataset in a few numbers and words, for JSON, terminals and notebooks."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from u2gnn_lab.data.checks import counted, listed
from u2gnn_lab.data.features import Everything, Vocabulary
from u2gnn_lab.data.targets import known
from u2gnn_lab.errors import LabError

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset


def statistics(data: GraphDataset) -> dict[str, Any]:
    values = np.empty(0, int) if data.y is None else data.y[known(data.y)]
    counts = np.bincount(values, minlength=len(data.classes)).tolist() if data.classes else []
    numbers = None
    if data.y is not None and len(values) and not data.classes:
        columns = zip(data.target_names, data.y.reshape(len(data.y), -1).T, strict=True)
        numbers = {name: _spread(y[known(y)]) for name, y in columns if known(y).any()}
    return {
        "name": data.name,
        "graphs": len(data),
        "classes": len(data.classes),
        "class_counts": dict(zip(map(str, data.classes), counts, strict=True)),
        "majority_class": 100 * max(counts) / sum(counts) if sum(counts) else None,
        "ordered_by_class": data.ordered_by_class,
        "nodes": data.num_nodes,
        "edges": len(data.indices) // 2,
        "mean_nodes": data.num_nodes / len(data),
        "max_nodes": int(data.sizes.max()),
        "mean_neighbors": len(data.indices) / data.num_nodes,
        "max_neighbors": int(data.degrees.max()),
        "isolated_nodes": int(np.count_nonzero(data.degrees == 0)),
        "node_labels": len(data.label_names),
        "attributes": len(data.attribute_names) + len(data.sparse_attribute_names),
        "edge_labels": len(data.edge_label_names),
        "edge_attributes": len(data.edge_attribute_names),
        "level": data.level,
        "targets": list(data.target_names),
        "target_candidates": list(data.target_candidates),
        "target_gaps": 0 if data.y is None else data.y.size - len(values),
        "target_numbers": numbers,
        "homophily": homophily(data),
        "model_reads": model_reads(data),
        "credit": data.credit,
        "notes": list(data.notes),
    }


def _spread(values: np.ndarray) -> dict[str, float]:
    return {key: float(getattr(np, key)(values)) for key in ("min", "mean", "max", "std")}


def homophily(data: GraphDataset) -> float | None:
    """Return the percentage of the edges between labelled nodes whose ends share a class."""
    if data.level != "nodes" or data.y is None or not data.classes:
        return None
    here, there = np.repeat(data.y, data.degrees, axis=0), data.y[data.indices]
    both = known(here) & known(there)
    return 100 * float(np.mean(here[both] == there[both])) if both.any() else None


def headline(data: GraphDataset) -> str:
    several = len(data.target_names) > 1 or not data.classes
    counts = {
        "graph": len(data),
        {"nodes": "node class", "links": "pair class"}.get(data.level, "class"): len(data.classes),
        "target" if data.classes else "numeric target": len(data.target_names) if several else 0,
        "node": data.num_nodes,
        "edge": len(data.indices) // 2,
        "node label": len(data.label_names),
        "attribute": len(data.attribute_names) + len(data.sparse_attribute_names),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def rows(data: GraphDataset) -> list[tuple[str, str]]:
    """Write the statistics as headings and sentences."""
    facts = statistics(data)
    lines = {
        "Graphs": "{graphs:,}",
        "Nodes": "{nodes:,} ({mean_nodes:.2f} a graph, at most {max_nodes:,}; "
        "{isolated_nodes:,} isolated)",
        "Edges": "{edges:,} ({mean_neighbors:.2f} neighbours a node, at most {max_neighbors:,})",
    }
    table = [(heading, line.format(**facts)) for heading, line in lines.items()]
    for heading, names in {
        "Node labels": data.label_names,
        "Attributes": data.attribute_names + data.sparse_attribute_names,
        "Atom features": data.atom_feature_names,
        "Edge labels": data.edge_label_names,
        "Edge attributes": data.edge_attribute_names,
    }.items():
        if names or heading in ("Node labels", "Attributes"):
            table.append((heading, _names(names)))
    if data.sides is not None:
        sides = [f"{name} ({np.sum(data.sides == n):,})" for n, name in enumerate(data.side_names)]
        table.append(("Two sides", " and ".join(sides)))
    if data.directed:
        table.append(("Direction", "each edge points from its source to its target"))
    if data.given_pairs is not None:
        non_edges = counted(int(np.sum(data.given_pairs[:, 2] == 0)), "non-edge")
        tested = counted(int(np.sum(data.given_pairs[:, 3] == 3)), "pair")
        table.append(("Given pairs", f"{non_edges}; {tested} marked for the test"))
    table.append(("By default", facts["model_reads"]))
    table += _target_rows(data, facts)
    table += [("Note", note) for note in data.notes]
    if data.credit:
        table.append(("Credit", data.credit))
    return table


def model_reads(data: GraphDataset) -> str:
    """Say what a model reads of these graphs with the default settings."""
    try:
        sentence = Vocabulary.fit(data, Everything()).sentence.replace("reads only ", "reads ")
    except LabError as error:
        return f"The model cannot read these graphs. {error}"
    return f"{sentence} The default settings may add its degree and features of random walks."


def _target_rows(data: GraphDataset, facts: dict[str, Any]) -> list[tuple[str, str]]:
    if data.y is None:
        return [("Classes", "none, but its links can be predicted" if data.suits_links else "none")]
    item = data.level[:-1]
    table = [("Target", f"{listed(data.target_names, 12)}, for each {item}")]
    if facts["target_gaps"]:
        table.append(("Gaps", f"{facts['target_gaps']:,} of {data.y.size:,} values"))
    for name, spread in list((facts["target_numbers"] or {}).items())[:12]:
        text = "{min:.4g} to {max:.4g}, mean {mean:.4g}, standard deviation {std:.4g}"
        table.append(("Numbers", f"{name}: {text.format(**spread)}"))
    if data.classes:
        unit = item if data.y.ndim == 1 else "value"
        counts = zip(data.classes, facts["class_counts"].values(), strict=False)
        classes = [f"{data.class_title(value)} ({counted(n, unit)})" for value, n in counts]
        table.append(("Classes", _names(classes)))
        table.append(("Majority class", f"{facts['majority_class'] or 0:.1f}% of {unit}s"))
    if data.classes and data.y.ndim == 1:
        table.append(("Ordered by class", "yes" if data.ordered_by_class else "no"))
    if facts["homophily"] is not None:
        text = "neighbours share a class on {homophily:.1f}% of edges"
        table.append(("Homophily", text.format(**facts)))
    if data.own_splits is not None:
        sizes = np.bincount(data.own_splits[0], minlength=4)[1:]
        text = "{:,}; the first has {:,} training, {:,} validation and {:,} test {}s"
        table.append(("Splits", text.format(len(data.own_splits), *sizes, item)))
    return table


def _names(names: Sequence[str]) -> str:
    return f"{len(names):,}: {listed(names)}" if names else "none"


def as_text(data: GraphDataset) -> str:
    return "\n".join([data.name, *(f"  {heading:<18}{text}" for heading, text in rows(data))])


def as_html(data: GraphDataset) -> str:
    left = 'style="text-align: left; vertical-align: top"'
    body = "".join(
        f"<tr><th {left} nowrap>{heading}</th><td {left}>{escape(text)}</td></tr>"
        for heading, text in rows(data)
    )
    # The classes keep MathJax from typesetting a label that contains dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr><th {left} colspan="2">'
        f"{escape(data.name)}</th></tr></thead><tbody>{body}</tbody></table>"
    )
