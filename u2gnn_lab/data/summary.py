"""A dataset in a few numbers and words, for JSON, terminals and notebooks."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from u2gnn_lab.data.checks import counted, listed

if TYPE_CHECKING:
    from u2gnn_lab.data.dataset import GraphDataset


def statistics(data: GraphDataset) -> dict[str, Any]:
    counts = [] if data.y is None else np.bincount(data.y, minlength=len(data.classes)).tolist()
    return {
        "name": data.name,
        "graphs": len(data),
        "classes": len(data.classes),
        "class_counts": dict(zip(map(str, data.classes), counts, strict=True)),
        "majority_class": 100 * max(counts) / len(data) if counts else None,
        "ordered_by_class": data.ordered_by_class,
        "nodes": data.num_nodes,
        "edges": len(data.indices) // 2,
        "mean_nodes": data.num_nodes / len(data),
        "max_nodes": int(data.sizes.max()),
        "mean_neighbors": len(data.indices) / data.num_nodes,
        "max_neighbors": int(data.degrees.max()),
        "isolated_nodes": int(np.count_nonzero(data.degrees == 0)),
        "node_labels": len(data.label_names),
        "attributes": len(data.attribute_names),
        "credit": data.credit,
        "notes": list(data.notes),
    }


def headline(data: GraphDataset) -> str:
    counts = {
        "graph": len(data),
        "class": len(data.classes),
        "node": data.num_nodes,
        "edge": len(data.indices) // 2,
        "node label": len(data.label_names),
        "attribute": len(data.attribute_names),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def rows(data: GraphDataset) -> list[tuple[str, str]]:
    """The statistics as headings and sentences."""
    facts = statistics(data)
    lines = {
        "Graphs": "{graphs:,}",
        "Nodes": "{nodes:,} ({mean_nodes:.2f} a graph, at most {max_nodes:,}; "
        "{isolated_nodes:,} isolated)",
        "Edges": "{edges:,} ({mean_neighbors:.2f} neighbours a node, at most {max_neighbors:,})",
    }
    table = [(heading, line.format(**facts)) for heading, line in lines.items()]
    classes = [f"{name} ({counted(n, 'graph')})" for name, n in facts["class_counts"].items()]
    for heading, names in {
        "Node labels": data.label_names,
        "Attributes": data.attribute_names,
        "Classes": classes,
    }.items():
        table.append((heading, f"{len(names):,}: {listed(names)}" if names else "none"))
    if classes:
        table.append(("Majority class", f"{facts['majority_class']:.1f}% of graphs"))
        table.append(("Ordered by class", "yes" if data.ordered_by_class else "no"))
    table += [("Note", note) for note in data.notes]
    return table + [("Credit", data.credit)] * bool(data.credit)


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
