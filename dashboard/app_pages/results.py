"""One list of all the work: runs, comparisons, audits and sweeps."""

import textwrap

import streamlit as st
from ui import progress, view, work
from ui.text import guard, header, plain
from ui.upload import Received
from ui.welcome import offer_first_runs

from u2gnn_lab.app.jobs.control import Status
from u2gnn_lab.app.jobs.experiment import list_work
from u2gnn_lab.app.review import measure
from u2gnn_lab.app.uploads import import_run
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


def tick(listing: Listing, ticked: str | None) -> None:
    """Draw a run's checkbox. The first tick goes in the address, and the second compares them."""

    def changes(on: bool) -> dict[str, str | None]:
        first = view.get("ticked")
        if on and first != listing.id and first in runs:
            view.passing()["pair"] = f"{first},{listing.id}"
            return {}
        return {"ticked": listing.id if on else None}

    on = listing.id == ticked or view.passing().get("pair", "").endswith(f",{listing.id}")
    binding = view.bind(f"tick-{listing.id}", on, changes)
    st.checkbox(f"Compare {plain(listing.title)}", label_visibility="collapsed", **binding)


def show_row(listing: Listing) -> None:
    first, title, outcome, last = st.columns(WIDTHS, vertical_alignment="center")
    kind = work.KINDS.get(listing.kind, work.KINDS["run"])
    if listing.id in runs:
        with first:
            tick(listing, view.get("ticked"))
    with title.container(gap=None):
        work.link(listing.name, listing.id)
        about = listing.damage
        if listing.created:
            about = f"{listing.created:%d %b %H:%M} · {listing.dataset} · {listing.short_id}"
        st.caption(f":material/{kind.icon}: {kind.title} · {plain(about)}")
    with outcome.container(gap=None):
        if listing.damage:
            st.badge("damaged", color="red")
        elif listing.state == "finished":
            show_finding(listing)
            work.show_warnings(listing.warnings)
        else:
            progress.watch(listing.path, lambda now: show_status(listing, now), every=2)
    with last.container(horizontal=True, horizontal_alignment="right"):
        work.actions(listing)


def show_status(listing: Listing, now: Status) -> None:
    epochs = listing.config.epochs if listing.config else None
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if now.active:
            st.progress(now.progress, plain(progress.doing(now, epochs)))
            progress.action(listing.path, now)
        else:
            progress.action(listing.path, now)
            state = "not started" if now.state == "created" else now.state
            st.badge(f"{state} at {now.progress:.0%}" if now.progress else state, color="orange")


def show_finding(listing: Listing) -> None:
    if not listing.scores:
        st.caption(plain(textwrap.shorten(listing.finding, 130, placeholder=" …") or "No score."))
        return
    score = listing.scores[0]
    st.markdown(
        f"{plain(score.label)}: **{plain(score.brief)}** {plain(measure(score))}",
        help=plain(score.protocol),
    )
    baselines = [
        f"{s.label.lower()} {s.number(s.mean)}" for s in listing.scores if s.kind == "baseline"
    ]
    st.caption(plain(" · ".join(baselines)))


def show_list(everything: list[Listing]) -> None:
    kinds = {"all": "All"} | {name: kind.plural for name, kind in work.KINDS.items()}
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = view.switch("Kind", "kind", kinds, clears=["page"], label_visibility="collapsed")
        shown = [listing for listing in everything if kind in ("all", listing.kind)]
        pages = -(-len(shown) // PER_PAGE)
        page = view.number("page", range(1, pages + 1)) or 1
        if pages > 1:
            st.space("stretch")
            st.pagination(pages, **view.bind("page", page, lambda number: {"page": number}))
    if not shown:
        st.caption("There are none yet.")
    for listing in shown[(page - 1) * PER_PAGE :][:PER_PAGE]:
        with st.container(border=True, key=f"row-{listing.id}"), guard():
            show_row(listing)


corner = header("Results", "All your work, until you delete it. Tick two runs to compare them.")
with corner.container(horizontal_alignment="right"):
    st.button("Import", icon=":material/upload:", **work.opener("import"))
listed = list_work()
runs = {listing.id for listing in listed if listing.kind == "run" and not listing.damage}
if listed:
    show_list(listed)
else:
    with st.container(border=True):
        st.subheader("Nothing yet", anchor=False)
        offer_first_runs()
if work.is_open("import"):
    receive()
if "pair" in view.passing():
    view.go("side_by_side", {"runs": view.passing()["pair"]})
