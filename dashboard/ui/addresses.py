"""Completes the address that a page was opened with."""

from contextlib import suppress

import streamlit as st

from u2gnn_lab.app.jobs.experiment import find_work
from u2gnn_lab.app.uploads import find_upload
from u2gnn_lab.data.catalogue import list_datasets
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.manage import list_runs
from ui import view

_PLACE = ("run", "graph", "node", "fold")
# What follows the user to a page from the others. The page cannot do without the first.
_FOLLOWS = {
    **dict.fromkeys(("datasets", "train", "compare", "sweep"), ("dataset",)),
    "audit": ("dataset", "run"),
    **dict.fromkeys(("attention", "embeddings"), _PLACE),
}


def complete(page: str) -> None:
    """End the page, and open it again, unless its address says in full what it shows.

    A bare address, as in the navigation bar, returns to where the user was.
    """
    given = view.everything()
    names = _FOLLOWS.get(page, ())
    if names and names[0] not in given:
        wanted = given or _resumed(page)
        if first := wanted.get(names[0]) or _default(names[0]):
            view.redirect(page, wanted | {names[0]: first})
    _last()[page] = given
    if names:
        follow(**{name: given.get(name) for name in names if name in given or name != "run"})


def follow(**values: str | None) -> None:
    """Take these along to the other pages. Another run leaves the old one's graph behind."""
    following = _following()
    if values.get("run", following.get("run")) != following.get("run"):
        following.update(dict.fromkeys(_PLACE))
    following.update(values)


def last_view(page: str) -> dict[str, str]:
    """The parameters that this tab last had on a page."""
    return dict(_last().get(page, {}))


def _resumed(page: str) -> dict[str, str | None]:
    last: dict[str, str | None] = {**last_view(page)}
    moved = {name: _following().get(name) for name in _FOLLOWS[page]}
    for name in ("dataset", "run"):
        if name in moved and not _exists(moved[name]):
            moved[name] = _default(name)
    if all(last.get(name) == value for name, value in moved.items()):
        return last
    if "dataset" in moved:  # a form keeps its settings, though folds belong to their dataset
        return last | moved | ({} if last.get("dataset") == moved["dataset"] else {"splits": None})
    if moved["run"] != _following().get("run"):
        return {"run": moved["run"]}
    if last.get("run") == moved["run"]:
        return last | moved | dict.fromkeys(("edits", "neighbor", "circled", "only"))
    return moved


def _exists(key: str | None) -> bool:
    with suppress(LabError):
        listed = key in [entry.name for entry in list_datasets()]
        return bool(key and (listed or find_upload(key) or find_work(key)))
    return False


def _default(name: str) -> str | None:
    if name == "dataset":
        return next(entry.name for entry in list_datasets() if entry.available)
    runs = [run for run in list_runs() if not run.damage]
    return min(runs, key=lambda run: run.state != "finished").id if runs else None


def _last() -> dict[str, dict[str, str]]:
    return st.session_state.setdefault("_last", {})


def _following() -> dict[str, str | None]:
    return st.session_state.setdefault("_following", {})
