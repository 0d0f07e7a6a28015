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
        if now.active:
            training.wake()  # in case the worker died with this run still in its queue
            _going(now.progress, _doing(now, run.config.epochs), lambda: training.stop(run.path))
        else:
            facts = {"epoch": now.epoch, "epochs": run.config.epochs, "error": now.error}
            _halted(_HALTED[now.state].format(**facts), lambda: training.submit(run.path))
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
        if now["state"] == "running":
            _going(now["progress"], f"{doing}: {now['progress']:.0%}", task.stop, task.id)
        else:
            _halted(now["error"] or f"{doing}: {now['state']}.", task.start, task.id)

    live()
    return None


def _going(share: float, text: str, stop: Callable[[], None], key: str = "run") -> None:
    left, right = st.columns([6, 1], vertical_alignment="center")
    left.progress(share, text)
    with right:
        _button("Stop", "pause", stop, key)


def _halted(text: str, resume: Callable[[], None], key: str = "run") -> None:
    """Resume stands far from where Stop will, so that a second click cannot undo the first."""
    left, right = st.columns([1, 6], vertical_alignment="center")
    right.warning(plain(text))
    with left:
        _button("Resume", "play_arrow", resume, key)


def _button(label: str, icon: str, act: Callable[[], None], key: str) -> None:
    st.button(
        label, f"{label}-{key}", icon=f":material/{icon}:", width="stretch", on_click=guard()(act)
    )
