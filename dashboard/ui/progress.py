"""Following work that another process does."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from u2gnn_lab.jobs import training
from u2gnn_lab.jobs.tasks import Task
from u2gnn_lab.run import Run
from ui.text import guard, plain

_HALTED = {
    "created": "This run has not started.",
    "stopped": "Stopped after {epoch} of {epochs} epochs.",
    "interrupted": "Interrupted after {epoch} of {epochs} epochs: its worker is gone. "
    "Resuming gives the result of an unbroken run.",
    "failed": "Failed after {epoch} of {epochs} epochs. {error}",
}


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def follow_run(run: Run, also: Callable[[], None] = lambda: None) -> None:
    """An unfinished run's progress with Stop, or its state with Resume. `also` draws below it."""
    first = training.status(run.path)

    @st.fragment(run_every=0.7 if first.active else 3)
    @guard()
    def live() -> None:
        now = training.status(run.path) if run.path.exists() else None
        if now is None or now.active != first.active or now.state == "finished":
            st.rerun()
        left, right = st.columns([6, 1], vertical_alignment="center")
        if now.active:
            training.wake()  # in case the worker died with this run still in its queue
            left.progress(now.progress, _doing(now, run.config.epochs))
            label, icon, act = "Stop", ":material/pause:", training.stop
        else:
            facts = {"epoch": now.epoch, "epochs": run.config.epochs, "error": now.error}
            left.warning(plain(_HALTED[now.state].format(**facts)))
            label, icon, act = "Resume", ":material/play_arrow:", training.submit
        right.button(label, icon=icon, width="stretch", on_click=guard()(act), args=(run.path,))
        also()

    live()


def _doing(now: training.Status, epochs: int) -> str:
    if now.state == "queued":
        return f"Queued behind {now.ahead} on {now.device}" if now.ahead else "Starting"
    if now.stopping:
        return "Stopping"
    if now.epoch == epochs:
        return "Scoring"
    left = "" if now.seconds_left is None else f" · about {duration(now.seconds_left)} left"
    return f"Epoch {now.epoch + 1} of {epochs} on {now.device}{left}"


def follow_task(task: Task, doing: str) -> Any:
    """The task's result. Until there is one: its progress with Stop, or Resume; and None."""
    first = task.status()
    if first["state"] == "finished":
        for notice in first["notices"]:
            st.warning(plain(notice), icon=":material/warning:")
        return task.result()

    @st.fragment(run_every=0.7 if first["state"] == "running" else None)
    @guard()
    def live() -> None:
        now = task.status()
        if now["state"] != first["state"]:
            st.rerun()
        left, right = st.columns([6, 1], vertical_alignment="center")
        if now["state"] == "running":
            left.progress(now["progress"], f"{doing}: {now['progress']:.0%}")
            label, act = "Stop", task.stop
        else:
            left.warning(plain(now["error"] or f"{doing}: {now['state']}."))
            label, act = "Resume", task.start
        right.button(label, key=f"{label}-{task.id}", width="stretch", on_click=guard()(act))

    live()
    return None
