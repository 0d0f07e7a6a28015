"""One HTML file with a run's map and some of its graphs, explained. handout.html draws it."""

import base64
import gzip
import html
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from u2gnn_lab.data.dataset import Name
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain import space, wording
from u2gnn_lab.explain.inspection import inspect
from u2gnn_lab.explain.layout import lay_out
from u2gnn_lab.explain.outcomes import model_title, network_note, predicts
from u2gnn_lab.explain.trace import Tracer
from u2gnn_lab.figures import explanations, graphs, maps
from u2gnn_lab.runs.run import Run

USUAL, MOST, MOST_BYTES = 36, 100, 10_000_000


def page(run: Run, chosen: Sequence[Name] | None) -> str:
    level = run.task.level.mapped
    if chosen is None:
        points = space.sample(run, level.maps[0])[0]
        items = np.sort(np.random.default_rng(run.config.seed).permutation(points)[:USUAL]).tolist()
    elif not 0 < len(chosen) <= MOST:
        raise LabError(f"A page holds 1 to {MOST} {level.noun}s; got {len(chosen):,}.")
    else:
        items = [level.find(name) for name in chosen]
        if None in items:
            raise LabError(f"{run.dataset_name} has no {level.noun} {chosen[items.index(None)]!r}.")
    figure = maps.embedding_map(run, near=items)
    figure.update_traces(name="click to open", selector={"name": "nearest"})
    score = f"{run.score}." if run.score else ""
    content = {
        "about": [f"Trained on {run.dataset_name}. {score} {network_note(run)}", *run.notices],
        "map": json.loads(figure.to_json()),
        "items": [_item(run, item) for item in dict.fromkeys(items)],
    }
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    text = template.substitute(
        title=html.escape(run.name), plotly=_plotly(), content=_packed(json.dumps(content))
    )
    if len(text) >= MOST_BYTES:
        raise LabError(f"That page would be over 10 MB. Choose fewer than {len(items)} of them.")
    return text


def _item(run: Run, item: int) -> dict[str, Any]:
    """Gather what the page shows of one graph or node."""
    level = run.task.level.mapped
    graph = int(level.graphs_of(np.array([item]))[0])
    node = None if level.pooled else int(item - run.data.graph_ptr[graph])
    view = inspect(run, graph, node=node)
    drawing = lay_out(view.graph, [] if node is None else [node])
    entry: dict[str, Any] = {"item": item, "title": level.name(item), "node": node, "stages": {}}
    entry["figure"] = json.loads(graphs.graph(view.graph, node=node, height=420).to_json())
    entry |= {"xy": drawing.xy.tolist(), "unavailable": view.unavailable("attention")}
    if predicts(run):
        target = run.task.target
        truth = np.asarray(target.column(0).data.labels)[item]
        values = target.part(view.prediction.to_numpy(), 0)
        what, judged, _ = wording.verdict(target.column(0).data, values, truth)
        about = f"{target.names[0]}: " if target.columns > 1 else ""
        entry["said"] = f"{about}Predicted {what}, by {model_title(run, view.fold, item)}. {judged}"
        entry["methods"] = json.loads(explanations.importances(view).to_json())
    if entry["unavailable"]:
        return entry

    tracer, named = Tracer(view.model, view.graph), set[int]()
    for hop in range(1, view.stages["hop"] + 1):
        sequences = tracer.sequences(hop)[drawing.nodes]
        named.update(sequences.unique().tolist())
        alpha = tracer.attend(sequences, hop)[..., 0, :].round(3)
        for step, head in np.ndindex(len(alpha), alpha.shape[2]):
            rows = zip(sequences.tolist(), alpha[step, :, head].tolist(), strict=True)
            stage = f"hop {hop}, step {step + 1}, head {head + 1}"
            entry["stages"][stage] = {row[0][0]: row for row in rows}
    if node is None:
        entry["node"] = int(drawing.nodes[view.graph.degrees[drawing.nodes].argmax()])
    names = {v: f"{view.names[v]} · {graphs.kind(view, v)}" for v in named}
    return entry | {"names": names, "whose": graphs.whose(view)}


@cache
def _plotly() -> str:
    return _packed(get_plotlyjs())


def _packed(text: str) -> str:
    """Compress text, and encode it so that no character could end a script."""
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
