"""The Attention page's views of the prediction: who contributes to it, and what would change it."""

import numpy as np
import pandas as pd
import streamlit as st

from u2gnn_lab import figures
from u2gnn_lab.explain import wording
from u2gnn_lab.explain.outcomes import final_title, model_title, outcomes, predicts, ranked_outputs
from u2gnn_lab.figures.on_graph import shares_of, without_node
from ui import edits, view
from ui.attention_node import CAUTION, Spot
from ui.chart import chart
from ui.text import plain, show_table

_LOGARITHM = " This target is learned as its logarithm, so a share of +1 multiplies it by ten."


def headline(spot: Spot) -> str:
    """Say which model the page shows, and what it predicts. An edited graph has no known truth."""
    run, fold = spot.run, spot.inspection.fold
    if spot.item is not None:
        who = plain(model_title(run, fold, spot.item))
    else:
        who = plain(final_title(run) if fold is None else f"fold {fold}'s model")
    if not predicts(run):
        return f"This is {who}."
    if spot.unedited is None:
        labels = np.asarray(run.task.target.column(spot.target).data.labels)
        said, judged, mistaken = _verdict(spot, None if spot.item is None else labels[spot.item])
        judged = f":red[**{plain(judged)}**]" if mistaken else plain(judged)
        return f"Predicted **{plain(said)}**, by {who}. {judged}"
    before = plain(_verdict(spot.unedited)[0])
    if spot.inspection.item is None:  # the predicted node was removed
        return f"Before your edits, predicted {before}, by {who}."
    after = plain(_verdict(spot)[0])
    return f"After your edits, predicted **{after}**, by {who}. Before them: {before}."


def _verdict(spot: Spot, truth: object = None) -> tuple[str, str, bool]:
    targets = spot.run.task.target
    prediction = targets.part(spot.inspection.prediction.to_numpy(), spot.target)
    return wording.verdict(targets.column(spot.target).data, prediction, truth)


def other_classifier(spot: Spot) -> str:
    """Say so, if the run's score comes from a model that this page cannot show."""
    run = spot.run
    if not run.score or "table" not in run.sources or spot.item is None:
        return ""
    row = outcomes(run, "held-out", "table", spot.target).iloc[spot.item]
    theirs = f"never tested this {run.task.level.noun}"
    if row["fold"] >= 0:
        said = wording.phrase(run.task.target.column(spot.target).data, row["prediction"])
        theirs = f"predicts {said}{' without your edits' if spot.unedited else ''}"
    return (
        "The run's score, and the table's map, come from another classifier, on the table of node "
        f"rows. That one {theirs}. The table has no attention, and no rows for an edited graph, so "
        "this page follows the encoder."
    )


def contributions(spot: Spot) -> None:
    inspection, node = spot.inspection, None if spot.removed else spot.node
    data = spot.run.task.target.column(spot.target).data
    left, right = st.columns([10, 9], gap="medium")
    with right:
        output, versus = _choose_outputs(spot)
        chart(figures.contribution_sum(inspection, target=output, versus=versus), "sum")
        st.caption(
            "A graph's embedding is the sum of its nodes' encodings, and each output is linear "
            "in it. So an output splits exactly into one share for each node, plus a bias."
            + (_LOGARITHM if wording.on_log_scale(data) else "")
        )
    shares, _, quantity = shares_of(inspection, output, versus)
    with left:
        spot.draw(figures.contributions(inspection, target=output, versus=versus, node=node))
        adds = ""
        if node is not None:
            adds = f": {spot.name()} adds **{wording.number(shares[node], '+')}**"
        st.caption(
            f"Orange raises it and blue lowers it{adds}. A node's share also reflects the "
            "neighbours that it attended to."
        )
    with st.expander("Each node's share, as a table", icon=":material/table:"):
        show_table(
            pd.Series(shares, inspection.node_index, name=f"adds to the {quantity}").reset_index()
        )
    columns = {str(name): f"shares[{name!r}]" for name in inspection.logits.index.tolist()}
    difference = " - ".join(columns[name] for name in (output, versus) if name is not None)
    spot.python(f"shares = view.contributions()\n{difference}")


def _choose_outputs(spot: Spot) -> tuple[str, str | None]:
    """Offer the two classes whose gap is shown: at first, the predicted one and the runner-up."""
    ranked = ranked_outputs(spot.inspection, spot.target)
    if len(ranked) == 1:
        return ranked[0], None
    phrases = wording.output_phrases(spot.run.data) * spot.run.task.target.columns
    every = dict(zip(map(str, spot.inspection.logits.index), phrases, strict=True))
    titles = {name: every[name] for name in ranked}
    first, second = st.columns(2)
    with first:
        output = view.select("Lead of", "class", titles, clears=["versus"])
    with second:
        del titles[output]
        why = "Only the gap between two classes' scores decides the prediction."
        options = titles | {"(nothing)": "nothing: its own score"}
        versus = view.select("Over", "versus", options, help=why)
    return output, versus if versus in titles else None


def what_if(spot: Spot) -> None:
    before, after = spot.unedited or spot, spot.inspection
    left, right = st.columns([10, 9], gap="medium")
    with left:
        if spot.removed:
            spot.draw(without_node(after, before.node))
            st.caption(f"You removed {before.name()}. Click another node to follow its weights.")
        else:
            spot.draw(figures.attention_graph(after, node=spot.node, **spot.stage))
        st.caption(f"{CAUTION} An edit tests it: watch whether the prediction moves too.")
    with right:
        edits.editor(spot)
        settings = spot.stage | {"target": spot.target}
        chart(figures.what_if(before.inspection, after, before.node, **settings), "what-if")
        rebuilt = " Hydrogens fill any free bond." if after.graph.smiles else ""
        st.caption(f"The model stays as it is. Nodes with new surroundings draw again.{rebuilt}")
    if spot.run.score and after.item is not None:
        spot.python("view.prediction")
    elif not spot.removed:
        spot.python(f"view.weights({spot.staged(spot.node)})", of_attention=True)
