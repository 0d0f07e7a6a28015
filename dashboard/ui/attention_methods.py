"""The Attention page's explanations: side by side on one graph, and across the dataset."""

from typing import Any

import streamlit as st

from u2gnn_lab import explain, figures
from u2gnn_lab.explain.attribution import METHODS
from u2gnn_lab.explain.inspection import Inspection
from u2gnn_lab.explain.wording import output_phrases
from u2gnn_lab.runs.run import Run
from ui import focus, view
from ui.attention_node import CAUTION, Spot
from ui.chart import chart
from ui.text import plain, show_table


@focus.cached(show_spinner="Asking every method")
def _importances(run: Run, where: tuple, target: int, _inspection: Inspection) -> Any:
    return explain.importances(_inspection, target=target)


@focus.cached(show_spinner="Reading the held-out graphs. This can take a minute")
def _across(name: str, run: Run, **settings: Any) -> Any:
    return getattr(explain, name)(run, **settings)


def side_by_side(spot: Spot) -> None:
    inspection = spot.inspection
    where = spot.graph, inspection.fold, inspection.item, spot.edit_lines
    table = _importances(spot.run, where, spot.target, inspection)
    figure = figures.importances(inspection, table=table)
    subject = spot.run.path.name, spot.graph, inspection.item
    chart(figure, "methods", subject, lambda nodes: view.update(node=nodes[0]), least_width=640)
    what = "predicted class's lead"
    if spot.run.score and not spot.run.data.classes:
        what = output_phrases(spot.run.task.target.column(spot.target).data)[0]
    advice = "Where they disagree, Whole dataset tests which to believe."
    st.caption(
        f"Each picture has its own scale. Orange raises the {plain(what)} and blue lowers it; "
        "attention and the mask have no sign, so there darker is more. "
        + (advice if inspection.level.pooled else f"The prediction is that of {spot.name()}.")
    )
    for reason in dict.fromkeys(table.attrs["left out"].values()):
        names = [METHODS[k].title for k, why in table.attrs["left out"].items() if why == reason]
        st.caption(plain(f"No {' or '.join(names)}: {reason}"))
    with st.expander("Each node's values, as a table", icon=":material/table:"):
        show_table(table.reset_index())
    spot.python(f"lab.explain.importances(view, target={spot.target})")


def faithfulness(spot: Spot) -> None:
    result = _across("faithfulness", spot.run, target=spot.target)
    st.caption(
        f"{CAUTION} So we test it. If a method finds the nodes that matter, removing them moves "
        "the prediction fast, and keeping only them moves it little."
    )
    chart(figures.faithfulness(result), "faithfulness", spot.run.path.name, least_width=560)
    st.dataframe(result.readable(), hide_index=True, height="content")
    st.caption(plain(f"{result.summary()} A gain above 0 is better; its interval is 95%."))
    if result.recovery is not None:
        st.markdown("**Does it find the planted motif?**")
        chart(figures.motif_recovery(result), "motifs")
        st.caption("A useful method must beat the grey bars, which need no trained model.")
    spot.python(f"lab.explain.faithfulness(run, target={spot.target}).table()")


def substructures(spot: Spot) -> None:
    run, how = spot.run, dict[str, Any](target=spot.target)
    if run.score and run.data.classes:
        data = run.task.target.column(spot.target).data
        titles = dict(zip(map(str, data.classes), output_phrases(data), strict=True))
        how["towards"] = view.select("Towards", "towards", titles, [*titles][-1], width=220)
    table = _across("substructures", run, **how)

    def open_example(rows: list[int]) -> None:
        place = {name: int(table[name][rows[0]]) for name in ("graph", "node")}
        cleared = dict.fromkeys([*focus.OF_ONE_GRAPH, "smiles", "fold", "network", "only"])
        shown = "methods" if spot.inspection.unavailable("contributions") else "contributions"
        view.update(**cleared | place | {"view": shown})

    figure = figures.substructures(run, table)
    chart(figure, "neighborhoods", (run.path.name, *how.values()), open_example, least_width=560)
    st.caption(
        f"Orange raises the {plain(table.attrs['quantity'])} and blue lowers it, beyond as many "
        f"average nodes. Each of {table.attrs['graphs']:,} graphs is read by the model that held "
        "it out. **Click one** to see a graph that has it."
    )
    arguments = ", ".join(f"{name}={value!r}" for name, value in how.items())
    spot.python(f"lab.explain.substructures(run, {arguments})")
