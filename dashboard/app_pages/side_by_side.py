"""Several runs together: their scores, their attention on one graph, their curves and settings."""

import streamlit as st
from ui import focus, progress, view, work
from ui.chart import chart
from ui.runs import open_run
from ui.text import guard, header, plain

from u2gnn_lab import figures
from u2gnn_lab.app.highlight import Highlight, highlight
from u2gnn_lab.app.review import differences, head_to_head, same_dataset, verdict
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import score_warnings
from u2gnn_lab.experiments.report import with_direction
from u2gnn_lab.explain.outcomes import model_title
from u2gnn_lab.figures.training import CURVES
from u2gnn_lab.runs.manage import list_runs
from u2gnn_lab.runs.run import Run

MOST, ACROSS = 8, 2


def choose_runs() -> list[Run]:
    titles = {run.id: run.title for run in list_runs() if not run.damage}
    wanted = [key for key in dict.fromkeys((view.get("runs") or "").split(",")) if key]
    found = [key for key in wanted if key in titles][:MOST]
    how = view.bind("runs", found, lambda keys: {"runs": ",".join(keys)})
    st.multiselect(
        "Runs", titles, format_func=titles.__getitem__, max_selections=MOST,
        label_visibility="collapsed", placeholder="Choose runs", **how,
    )  # fmt: skip
    if missing := [key for key in wanted if key not in titles]:
        st.warning(plain(f"Deleted or damaged, and so left out: {', '.join(missing)[:200]}."))
    return [open_run(key) for key in found]


def show_card(number: int, run: Run) -> None:
    work.link(f"{number}. {run.name}", run.path.name)
    if run.state != "finished":
        progress.follow(run.path, run.config.epochs)
    elif run.score and (judged := verdict(run)):
        how = plain(run.score.protocol)
        st.metric(plain(with_direction(run.score.metric)), plain(run.score.brief), help=how)
        st.caption(plain(judged.summary))
        work.show_warnings(score_warnings(run.early_notices))
    else:
        st.caption("These graphs have no classes, so there is no score.")


@focus.cached(show_spinner="Looking for a node that is selective")
def most_selective(run: Run) -> Highlight | None:
    return highlight(run)


def show_attention(runs: list[Run]) -> None:
    """The most selective node of any of the runs, as each of those with its graphs sees it."""
    found = [(spot, run) for run in runs if not run.model_problem and (spot := most_selective(run))]
    if not found:
        return
    spot, best = min(found, key=lambda pair: pair[0].entropy)
    alike = [run for _, run in found if fingerprint(run.data) == fingerprint(best.data)]
    st.subheader("Worth a look", anchor=False)
    st.markdown(
        f"Run {runs.index(best) + 1} is at its most selective in graph "
        f"{plain(best.data.graph_ids[spot.graph])}, at the ringed node. It was picked for that: "
        "most nodes spread their attention more evenly."
    )
    for start in range(0, len(alike), ACROSS):
        for run, column in zip(alike[start:], st.columns(ACROSS, gap="medium"), strict=False):
            with column:
                show_spot(runs.index(run) + 1, run, spot, run is best)


def show_spot(number: int, run: Run, spot: Highlight, best: bool) -> None:
    one = focus.open_graph(run, spot.graph, "held-out")
    head = spot.head if spot.head <= one.stages["head"] else 1
    to = {"run": run.path.name, "graph": spot.graph, "node": spot.node, "head": head}
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(f"**{number}\\. {plain(run.name)}**", width="stretch")
        look = "primary" if best else f"look-{number}"
        view.link("Open in Attention", "attention", to, "hub", button=look)
    figure = figures.attention_graph(one, node=spot.node, head=head).update_layout(height=320)
    chart(figure, f"look-{number}", (run.path.name, spot.graph))
    table = one.weights(spot.node, head=head)
    most = table.loc[table["weight"].idxmax()]
    st.caption(
        plain(
            f"Node {most['neighbor']} gets {most['weight']:.2f}, where a plain average of the "
            f"draws would give it {most['uniform']:.2f}. This is head {head} at the first hop and "
            f"step, in {model_title(run, one.fold, spot.graph)}."
        )
    )


def show_curves(runs: list[Run], live: bool) -> None:
    st.subheader("Curves", anchor=False)
    curve = view.switch("Curve", "curve", CURVES, usual_curve(runs), label_visibility="collapsed")

    @st.fragment(run_every=1 if live else None)
    @guard()
    def draw() -> None:
        present = [run for run in runs if run.path.exists()]
        chart(figures.compare_curves(present, curve), "compared", curve)
        if lacking := [str(n) for n, run in enumerate(present, 1) if lacks(run, curve)]:
            st.caption(f"Without this curve: run {', '.join(lacking)}.")

    draw()
    if len({run.config.metric for run in runs}) > 1:
        st.caption("These runs have different metrics, so their scores are not on one scale.")


def lacks(run: Run, curve: str) -> bool:
    history = run.history()
    return not history.empty and curve not in history


def usual_curve(runs: list[Run]) -> str:
    return next(curve for curve in CURVES if not all(lacks(run, curve) for run in runs))


header("Side by side", "Runs on the same graphs and folds can be compared fairly.")
runs = choose_runs()
if not all(same_dataset(runs[0], run) for run in runs):
    st.warning(
        "These runs are not all of one dataset. Scores and curves of different datasets say "
        "nothing about which model is better.",
        icon=":material/warning:",
    )
if sentences := head_to_head(runs):
    st.info("  \n".join(map(plain, sentences)), icon=":material/balance:")
for start in range(0, len(runs), ACROSS):
    for number, column in enumerate(st.columns(ACROSS), start + 1):
        if number <= len(runs):
            with column.container(border=True, height="stretch", key=f"card-{number}"), guard():
                show_card(number, runs[number - 1])
finished = all(run.state == "finished" for run in runs)
with st.container(), guard():
    if finished:
        show_attention(runs)
if runs:
    show_curves(runs, live=not finished)
if len(runs) > 1:
    st.subheader("What differs", anchor=False)
    if (table := differences(runs)).empty:
        st.caption("These runs have the same graphs, folds and settings.")
    else:
        st.table(table.map(plain).rename(columns=plain, index=plain))
