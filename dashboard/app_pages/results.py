"""One list of all the work: runs, comparisons, audits and sweeps."""

import textwrap

import streamlit as st
from ui import progress, view, work
from ui.text import guard, header, plain
from ui.upload import Received
from ui.welcome import offer_first_runs

from u2gnn_lab.app.jobs.control import Status
from u2gnn_lab.app.jobs.experiment import list_work
from u2gnn_lab.app.uploads import import_run
from u2gnn_lab.experiments.report import with_direction
from u2gnn_lab.runs.manage import Listing

PER_PAGE = 10
WIDTHS = [0.3, 5, 4, 2.4]


@st.dialog("Import a run", on_dismiss=work.close)
@guard()
def receive() -> None:
    file = st.file_uploader("A zip that Export made. The run gets a fresh id.", type="zip")
    if file and st.button("Import the run", type="primary"):
        imported = st.session_state.setdefault("_imported", {})  # so that two clicks make one run
        if file.file_id not in imported:
            received = Received([file])
            with st.spinner("Checking"):
                imported[file.file_id] = import_run(received.path).name
        view.go("result", {"id": imported[file.file_id]})


def tick(one: Listing, ticked: str | None) -> None:
    """The first tick is kept in the address. The second opens both runs side by side."""

    def changes(on: bool) -> dict[str, str | None]:
        if on and (first := view.get("ticked")) not in (None, one.id) and first in runs:
            view.passing()["pair"] = f"{first},{one.id}"
            return {}
        return {"ticked": one.id if on else None}

    on = one.id == ticked or view.passing().get("pair", "").endswith(f",{one.id}")
    how = view.bind(f"tick-{one.id}", on, changes)
    st.checkbox(f"Compare {plain(one.title)}", label_visibility="collapsed", **how)


def show_row(one: Listing) -> None:
    first, title, outcome, last = st.columns(WIDTHS, vertical_alignment="center")
    kind = work.KINDS.get(one.kind, work.KINDS["run"])
    if one.id in runs:
        with first:
            tick(one, view.get("ticked"))
    with title.container(gap=None):
        work.link(one.name, one.id)
        when = f"{one.created:%d %b %H:%M} · {one.dataset} · {one.short_id}" if one.created else ""
        st.caption(f":material/{kind.icon}: {kind.title} · {plain(when or one.damage)}")
    with outcome.container(gap=None):
        if one.damage:
            st.badge("damaged", color="red")
        elif one.state == "finished":
            show_finding(one)
            work.show_warnings(one.warnings)
        else:
            progress.watch(one.path, lambda now: show_status(one, now), every=2)
    with last.container(horizontal=True, horizontal_alignment="right"):
        work.actions(one)


def show_status(one: Listing, now: Status) -> None:
    epochs = one.config.epochs if one.config else None
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if now.active:
            st.progress(now.progress, plain(progress.doing(now, epochs)))
            progress.action(one.path, now)
        else:
            progress.action(one.path, now)
            state = "not started" if now.state == "created" else now.state
            st.badge(f"{state} at {now.progress:.0%}" if now.progress else state, color="orange")


def show_finding(one: Listing) -> None:
    if not one.scores:
        st.caption(plain(textwrap.shorten(one.finding, 130, placeholder=" …") or "No score."))
        return
    score = one.scores[0]
    st.markdown(
        f"**{plain(score.brief)}** {plain(with_direction(score.metric))}",
        help=plain(score.protocol),
    )
    baselines = [
        f"{s.label.lower()} {s.number(s.mean)}" for s in one.scores if s.kind == "baseline"
    ]
    st.caption(plain(" · ".join(baselines)))


def show_list(everything: list[Listing]) -> None:
    kinds = {"all": "All"} | {name: kind.plural for name, kind in work.KINDS.items()}
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = view.switch("Kind", "kind", kinds, clears=["page"], label_visibility="collapsed")
        shown = [one for one in everything if kind in ("all", one.kind)]
        pages = -(-len(shown) // PER_PAGE)
        page = view.number("page", range(1, pages + 1)) or 1
        if pages > 1:
            st.space("stretch")
            st.pagination(pages, **view.bind("page", page, lambda number: {"page": number}))
    if not shown:
        st.caption("There are none yet.")
    for one in shown[(page - 1) * PER_PAGE :][:PER_PAGE]:
        with st.container(border=True, key=f"row-{one.id}"), guard():
            show_row(one)


corner = header("Results", "All your work, until you delete it. Tick two runs to compare them.")
with corner.container(horizontal_alignment="right"):
    st.button("Import", icon=":material/upload:", **work.opener("import"))
listed = list_work()
runs = {one.id for one in listed if one.kind == "run" and not one.damage}
if listed:
    show_list(listed)
else:
    with st.container(border=True):
        st.subheader("Nothing yet", anchor=False)
        offer_first_runs()
if work.is_open("import"):
    receive()
if pair := view.passing().get("pair"):
    view.go("side_by_side", {"runs": pair})
