"""Listing, naming, comparing, deleting, exporting and importing runs."""

import io

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from ui import view
from ui.runs import offer_first_run, open_run
from ui.text import chart, download, guard, header, plain
from ui.upload import Received

from u2gnn_lab import figures
from u2gnn_lab.figures.training import CURVES
from u2gnn_lab.jobs import training
from u2gnn_lab.review import differences
from u2gnn_lab.store.manage import LONGEST_NAME, Listing, list_runs, rename_run
from u2gnn_lab.store.transfer import export_run, import_run

PER_PAGE, MOST_COMPARED = 10, 8
WIDTHS = [0.3, 4.6, 3.4, 3.3]


def close() -> None:
    st.session_state.pop("dialog", None)


@st.dialog("Rename the run", on_dismiss=close)
@guard()
def rename(run: Listing) -> None:
    with st.form("rename", border=False):
        name = st.text_input("Name", run.name, max_chars=LONGEST_NAME)
        if st.form_submit_button("Save", type="primary"):
            rename_run(run.path, name)
            close()
            st.rerun()


@st.dialog("Delete the run?", on_dismiss=close)
@guard()
def delete(run: Listing) -> None:
    st.markdown(f"{plain(run.title)} will be stopped and removed. This cannot be undone.")
    row = st.container(horizontal=True)
    if row.button("Delete for good", type="primary"):
        with st.spinner("Stopping and deleting"):
            training.delete(run.path)
        if view.get("run") == run.id:
            view.update(run=None, graph=None, node=None)
    elif not row.button("Keep it"):
        return
    close()
    st.rerun()


@st.dialog("Import a run", on_dismiss=close)
@guard()
def receive() -> None:
    file = st.file_uploader("A zip that Export made. The run gets a fresh id.", type="zip")
    if file and st.button("Import the run", type="primary"):
        received = Received([file])
        with st.spinner("Checking"):
            view.update(run=import_run(received.path).name, graph=None, node=None)
        close()
        st.rerun()


def opener(dialog: str, run: Listing | None = None) -> dict:
    """A button's callback. The open dialog is kept in the session, so that reruns leave it open."""
    return {"on_click": st.session_state.update, "args": ({"dialog": (dialog, run and run.id)},)}


def zipped(run: Listing) -> bytes:
    export_run(run.path, packed := io.BytesIO())
    return packed.getvalue()


def toggle(run_id: str, compared: list[str]) -> None:
    kept = [other for other in compared if other != run_id]
    view.update(compare=",".join(kept if run_id in compared else [*kept, run_id]) or None)


def show_row(run: Listing, compared: list[str]) -> None:
    tick, title, result, last = st.columns(WIDTHS, vertical_alignment="center")
    title, result = title.container(gap=None), result.container(gap=None)
    title.markdown(f"**{plain(run.name)}**")
    actions = last.container(horizontal=True, horizontal_alignment="right")

    def link(label: str) -> dict:
        return {"label": label, "key": f"{label}-{run.id}", "type": "tertiary"}

    if run.config and run.created:
        now = training.status(run.path)
        st.session_state[f"tick-{run.id}"] = ticked = run.id in compared
        tick.checkbox(
            f"Compare {plain(run.title)}", key=f"tick-{run.id}", label_visibility="collapsed",
            on_change=toggle, args=(run.id, compared),
            disabled=not ticked and len(compared) >= MOST_COMPARED,
        )  # fmt: skip
        when = f"{run.created:%d %b %H:%M}"
        title.caption(
            plain(" · ".join([run.dataset, run.config.preset, run.config.mode, when, run.short_id]))
        )
        if now.state == "finished":
            show_scores(run, result)
        else:
            done = f"{now.state} · {now.epoch} of {run.config.epochs} epochs"
            row = result.container(horizontal=True, vertical_alignment="center")
            row.badge(done, color="blue" if now.active else "orange")
            if now.active:
                actions.button(**link("Stop"), on_click=guard()(training.stop), args=(run.path,))
            else:
                row.button(**link("Resume"), on_click=guard()(training.submit), args=(run.path,))
        if actions.button(**link("Open")):
            view.go("train", run=run.id, graph=None, node=None)
        actions.button(**link("Rename"), **opener("rename", run))
        with actions:
            download(
                **link("Export"), data=lambda: zipped(run), file=f"{run.id}.zip",
                icon=None, disabled=now.active,
            )  # fmt: skip
    else:
        title.caption(plain(run.damage))
        result.badge("damaged", color="red")
    actions.button(**link("Delete"), **opener("delete", run))


def show_scores(run: Listing, where: DeltaGenerator) -> None:
    if not run.scores:
        where.caption("finished; no classes to score")
        return
    score = run.scores[0]
    text = f"**{score.mean:.1f}** ± {score.std:.1f}% {plain(score.metric)}"
    where.markdown(text, help=plain(score.protocol))
    baselines = [f"{s.label.lower()} {s.mean:.1f}" for s in run.scores if s.kind == "baseline"]
    where.caption(plain(" · ".join(baselines)))


def show_comparison(compared: list[str]) -> None:
    runs = [open_run(run_id) for run_id in compared]
    st.subheader("Side by side", anchor=False)
    supervised = any(run.config.mode == "supervised" for run in runs)
    options = list(CURVES) if supervised else ["train_loss"]
    curve = st.segmented_control(
        "Curve", options, default=options[0], required=True, format_func=CURVES.__getitem__,
        label_visibility="collapsed",
    )  # fmt: skip
    chart(figures.compare_curves(runs, curve), "compared")
    if curve != "train_loss" and any(run.config.mode != "supervised" for run in runs):
        st.caption("Unsupervised runs have no validation curves.")
    if len(runs) > 1 and (table := differences(runs)).empty:
        st.caption("These runs have the same settings.")
    elif len(runs) > 1:
        st.markdown("**Settings that differ**")
        st.table(table.map(plain).rename(columns=plain, index=plain))


def show_list(runs: list[Listing], compared: list[str]) -> None:
    pages = range(1, -(-len(runs) // PER_PAGE) + 1)
    page = view.select("Page", "page", [*map(str, pages)], width=100) if len(pages) > 1 else "1"
    shown = runs[(int(page) - 1) * PER_PAGE :][:PER_PAGE]
    for run in shown:
        with st.container(border=True, key=f"row-{run.id}"), guard():
            show_row(run, compared)

    def moments() -> list:
        live = [run.path for run in shown if run.state not in ("finished", "damaged")]
        states = [training.status(path) if path.exists() else None for path in live]
        return [now and (now.state, now.epoch) for now in states]

    @st.fragment(run_every=2)
    @guard()
    def watch(before: list) -> None:
        if "dialog" not in st.session_state and moments() != before:
            st.rerun()

    if before := moments():
        watch(before)


corner = header("Runs", "Tick runs to see their curves and settings side by side.")
corner.container(horizontal_alignment="right").button(
    "Import", icon=":material/upload:", **opener("import")
)
runs = {run.id: run for run in list_runs()}
wanted = dict.fromkeys((view.get("compare") or "").split(","))
compared = [key for key in wanted if key in runs and not runs[key].damage][:MOST_COMPARED]
match st.session_state.get("dialog"):
    case "import", _:
        receive()
    case dialog, run_id if run_id in runs:
        {"rename": rename, "delete": delete}[dialog](runs[run_id])
    case _:
        close()
if runs:
    show_list(list(runs.values()), compared)
else:
    offer_first_run()
if compared:
    show_comparison(compared)
