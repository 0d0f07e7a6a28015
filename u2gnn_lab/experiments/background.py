"""The three tools with JSON going in and out, as `jobs.tasks` calls them for the dashboard."""

from __future__ import annotations

from typing import Any

from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.experiments.audit import audit
from u2gnn_lab.experiments.compare import compare
from u2gnn_lab.experiments.sweep import sweep
from u2gnn_lab.run import load_run


def call(data: GraphDataset, tool: str, run: str | None = None, **arguments: Any) -> dict[str, Any]:
    """`run`, a run's folder, takes the place of `data`."""
    tools: dict[str, Any] = {"compare": compare, "audit": audit, "sweep": sweep}
    return tools[tool](load_run(run) if run else data, **arguments).to_json()
