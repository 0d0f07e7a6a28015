"""Several runs together: their scores, their attention on one graph, their curves and settings."""

import streamlit as st
from ui import focus, progress, view, work
from ui.chart import chart
from ui.runs import open_run
from ui.text import guard, header, plain

from u2gnn_lab import figures
from u2gnn_lab.app.highlight import Highlight, highlight
from u2gnn_lab.app.review import (
    differences,
    head_to_head,
    how_tested,
    measure,
    same_dataset,
    verdict,
)
from u2gnn_lab.data.storage import fingerprint
from u2gnn_lab.errors import score_warnings
from u2gnn_lab.explain.outcomes import model_title
from u2gnn_lab.figures.training import CURVES, metric_title
from u2gnn_lab.runs.manage import list_runs
from u2gnn_lab.runs.run import Run

MOST, ACROSS = 8, 2


def choose_runs() -> list[Run]:
    titles = {run.id: run.title for run in list_runs() if not run.damage}
    wanted = [key for key in dict.fromkeys((view.get("runs") or "").split(",")) if key]
    shown = [key for key in wanted if key in titles][:MOST]
    st.multiselect(
        "Runs",
        max_selections=MOST,
        label_visibility="collapsed",
        placeholder="Choose runs",
        **view.choices("runs", shown, titles, lambda keys: {"runs": ",".join(keys)}),
    )
    missing = [key for key in wanted if key not in titles]
    if missing:
        st.warning(plain(f"Deleted or damaged, and so left out: {', '.join(missing)[:200]}."))
    return [open_run(key) for key in shown]


def show_card(number: int, run: Run, finished: bool) -> None:
    work.link(f"{number}. {run.name}", run.path.name)
    if not finished:
        progress.follow(run.path, run.config.epochs)
        return
    judged = verdict(run)
    if not (judged and run.score):
        st.caption("These graphs have no targets, so there is no score.")
        return
    label = f"{run.score.label}: {measure(run.score)}"
    st.metric(plain(label), plain(run.score.brief), help=plain(run.score.protocol))
    baselines = [f"{s.label} {s.text(s.mean)}" for s in run.scores.values() if s.kind == "baseline"]
    st.caption(plain(f"Baselines: {' · '.join(baselines)}. {judged.summary}"))
    work.show_warnings(score_warnings(run.early_notices))


@focus.cached(show_spinner="Looking for a node that is selective")
def most_selective(run: Run) -> Highlight | None:
    return highlight(run)


def show_attention(runs: list[Run]) -> None:
    """Draw the most selective node of any run, as each run on the same graphs sees it."""
    spots = [(most_selective(run), run) for run in runs if not run.model_problem]
    candidates = [(spot, run) for spot, run in spots if spot]
    if not candidates:
        return
    spot, best = min(candidates, key=lambda pair: pair[0].entropy)
    alike = [run for _, run in candidates if fingerprint(run.data) == fingerprint(best.data)]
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
    inspection = focus.open_graph(run, spot.graph, "held-out")
    head = spot.head if spot.head <= inspection.stages["head"] else 1
    to = {"run": run.path.name, "graph": spot.graph, "node": spot.node, "head": head}
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.markdown(f"**{number}\\. {plain(run.name)}**", width="stretch")
        look = "primary" if best else f"look-{number}"
        view.link("Open in Attention", "attention", to, "hub", button=look)
    figure = figures.attention_graph(inspection, node=spot.node, head=head).update_layout(
        height=320
    )
    chart(figure, f"look-{number}", (run.path.name, spot.graph))
    table = inspection.weights(spot.node, head=head)
    most = table.loc[table["weight"].idxmax()]
    st.caption(
        plain(
            f"Node {most['neighbor']} gets {most['weight']:.2f}, where a plain average of the "
            f"draws would give it {most['uniform']:.2f}. This is head {head} at the first hop and "
            f"step, in {model_title(run, inspection.fold, spot.graph)}."
        )
    )


def show_curves(runs: list[Run], live: bool) -> None:
    st.subheader("Curves", anchor=False)
    st.caption(
        "An epoch is one pass over the training data. Validation data is kept aside to watch the "
        "model learn, and is not the test data."
    )
    curve = view.switch("Curve", "curve", CURVES, usual_curve(runs), label_visibility="collapsed")

    @st.fragment(run_every=1 if live else None)
    @guard()
    def draw() -> None:
        present = [run for run in runs if run.path.exists()]
        paths = [run.path for run in present]
        name = repr([curve, *(run.name for run in present)])
        figure = progress.recent_figure(paths, name, lambda: figures.compare_curves(present, curve))
        chart(figure, "compared", curve)

    draw()
    lacking = [str(number) for number, run in enumerate(runs, 1) if lacks(run, curve)]
    if lacking:
        st.caption(f"Without this curve: run {', '.join(lacking)}.")
    if len({metric_title(run) for run in runs if run.splits.folds}) > 1:
        st.caption("These runs have different metrics, so their scores are not on one scale.")


def lacks(run: Run, curve: str) -> bool:
    history = run.history()
    return not history.empty and curve not in history


def usual_curve(runs: list[Run]) -> str:
    return next(curve for curve in CURVES if not all(lacks(run, curve) for run in runs))


header("Side by side", "Runs that were tested on the same graphs can be compared fairly.")
runs = choose_runs()
# Read once, so that every part agrees. A run that ends meanwhile has the page drawn again.
finished = [run.state == "finished" for run in runs]
if not all(same_dataset(runs[0], run) for run in runs):
    st.warning(
        "These runs are not all of one dataset. Scores and curves of different datasets say "
        "nothing about which model is better.",
        icon=":material/warning:",
    )
sentences = head_to_head(runs)
box = st.container()  # always there, so that nothing moves down when the last run ends
if sentences:
    box.info("  \n".join(map(plain, sentences)), icon=":material/balance:")
for start in range(0, len(runs), ACROSS):
    for number, column in enumerate(st.columns(ACROSS), start + 1):
        if number <= len(runs):
            with column.container(border=True, height="stretch", key=f"card-{number}"), guard():
                show_card(number, runs[number - 1], finished[number - 1])
for sentence in dict.fromkeys(how_tested(run) for run in runs if run.splits.folds):
    st.caption(sentence)
with st.container(), guard():
    if all(finished):
        show_attention(runs)
if runs:
    show_curves(runs, live=not all(finished))
if len(runs) > 1:
    st.subheader("What differs", anchor=False)
    table = differences(runs)
    if table.empty:
        st.caption("These runs have the same graphs, folds and settings.")
    else:
        st.table(table.map(plain).rename(columns=plain, index=plain))
