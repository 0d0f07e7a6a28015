"""Completes the address that a page was opened with."""

from contextlib import suppress

import streamlit as st

from u2gnn_lab.app.jobs.experiment import find_work
from u2gnn_lab.app.uploads import find_upload
from u2gnn_lab.data.catalogue import list_datasets
from u2gnn_lab.errors import LabError
from u2gnn_lab.runs.manage import list_runs
from ui import focus, settings, view

_PLACE = ("run", "graph", "node", "fold", "target")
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
        first = wanted.get(names[0]) or _default(names[0])
        if first:
            view.redirect(page, wanted | {names[0]: first})
    _last()[page] = given
    if names:
        place = _place(given, names)
        follow(**{name: place[name] for name in names if name in given or name != "run"})


def follow(**values: str | None) -> None:
    """Take these along to the other pages. Another run leaves the old one's graph behind."""
    following = _following()
    if values.get("run", following.get("run")) != following.get("run"):
        following.update(dict.fromkeys(_PLACE))
    following.update(values)


def last_view(page: str) -> dict[str, str]:
    """Return the parameters that this tab last had on a page."""
    return dict(_last().get(page, {}))


def _place(parameters: dict[str, str], names: tuple[str, ...]) -> dict[str, str | None]:
    """Pick out the parameters that follow the user. A typed molecule is no graph of the run."""
    place = {name: parameters.get(name) for name in names}
    if "smiles" in parameters and "graph" in names:
        place |= {"graph": None, "node": None}
    return place


def _resumed(page: str) -> dict[str, str | None]:
    """Return the page's last address, moved to where the user has been since."""
    last: dict[str, str | None] = {**last_view(page)}
    before = _place(last_view(page), _FOLLOWS[page])
    now = {name: _following().get(name) for name in _FOLLOWS[page]}
    for name in ("dataset", "run"):
        if name in now and not _exists(now[name]):
            now[name] = _default(name)
    if "dataset" in now:
        if now["dataset"] != before["dataset"]:
            last = {**settings.for_another_dataset(last_view(page))}
        return last | now
    if now["run"] != _following().get("run"):  # that run has been deleted
        return {"run": now["run"]}
    if now["run"] != before["run"]:
        return now
    if now["graph"] != before["graph"] or ("smiles" in last and now["node"]):
        return last | dict.fromkeys([*focus.OF_ONE_GRAPH, "smiles", "only"]) | now
    moved = {name: value for name, value in now.items() if value != before[name]}
    if "node" in moved:
        last |= dict.fromkeys(["neighbor", "only"])
    if "target" in moved:
        last |= dict.fromkeys(focus.OF_ONE_TARGET)
    return last | moved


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
