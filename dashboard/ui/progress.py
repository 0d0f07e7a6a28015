"""Following a job that another process does."""

from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st
from plotly.graph_objects import Figure

from u2gnn_lab.app.jobs import control, workers
from ui import view
from ui.chart import Packed
from ui.text import guard, plain

_HALTED = {
    "created": "It has not started.",
    "stopped": "Stopped{when}.",
    "interrupted": "Interrupted{when}: its worker is gone. Resuming gives the same result as if "
    "it had not been.",
    "failed": "Failed{when}. {error}",
}


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def recent_figure(paths: Sequence[Path], name: str, draw: Callable[[], Figure]) -> Packed:
    """Draw a figure of runs under way at most every few seconds, as it shares their cores.

    A run's first epoch, and any change in its state, show at once.
    """
    statuses = [control.status(path) for path in paths]
    stages = [(now.state, now.epoch > 0) for now in statuses]
    return _kept_briefly(repr((paths, name, stages)), draw)


@st.cache_resource(ttl=4, max_entries=8, show_spinner=False)
def _kept_briefly(key: str, _draw: Callable[[], Figure]) -> Packed:
    return Packed(_draw())


def watch(path: Path, draw: Callable[[control.Status], None], every: float = 1) -> None:
    """Keep drawing an unfinished job's status. When it starts or ends, the whole page is drawn."""
    was_active = control.status(path).active

    @st.fragment(run_every=every if was_active else 3)
    @guard()
    def live() -> None:
        now = control.status(path) if path.exists() else None
        if now is None or now.active != was_active or now.state == "finished":
            view.refresh()
        if now.state == "queued":
            workers.wake()  # in case the worker died with this job still in its queue
        draw(now)

    live()


def follow(path: Path, epochs: int | None = None, also: Callable[[], None] = lambda: None) -> None:
    """Draw a job's progress with Stop, or its state with Resume. `also` draws below it.

    Resume stands far from where Stop will, so that a second click cannot undo the first.
    """

    def draw(now: control.Status) -> None:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            if now.active:
                st.progress(now.progress, plain(doing(now, epochs)))
                action(path, now)
            else:
                action(path, now)
                when = f" after {now.epoch} of {epochs} epochs" if epochs else ""
                text = _HALTED[now.state].format(when=when, error=now.error)
                obstacle = control.why_not_resumable(path)
                st.warning(plain(text if obstacle in text else f"{text} {obstacle}"))
        also()

    watch(path, draw)


def action(path: Path, now: control.Status) -> None:
    """Draw Stop or Resume, whichever applies. Draw neither if resuming could only fail."""
    if not now.active and control.why_not_resumable(path):
        return
    label, icon = ("Stop", "pause") if now.active else ("Resume", "play_arrow")
    act = guard()(control.stop if now.active else control.submit)
    st.button(label, f"{label}-{path.name}", icon=f":material/{icon}:", on_click=act, args=(path,))


def doing(now: control.Status, epochs: int | None) -> str:
    """Put an active job's status in a few words."""
    if now.state == "queued":
        return f"Queued behind {now.ahead} on {now.device}" if now.ahead else "Starting"
    if now.stopping:
        return "Stopping"
    if now.epoch == epochs:
        return "Scoring"
    if not epochs:  # trials differ too much in length for an estimate
        return f"{now.progress:.0%} done on {now.device}"
    left = "" if now.seconds_left is None else f" · about {duration(now.seconds_left)} left"
    return f"Epoch {now.epoch + 1} of {epochs} on {now.device}{left}"
