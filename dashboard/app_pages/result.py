"""One run, comparison, audit or sweep: what produced it, and what came of it."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st
from ui import addresses, focus, reports, run_result, view, work
from ui.runs import open_run
from ui.settings import spelled
from ui.text import guard, plain

from u2gnn_lab.app.jobs import models
from u2gnn_lab.app.jobs.experiment import Experiment, find_work, open_work
from u2gnn_lab.app.recipe import init_of, source_of, special_splits
from u2gnn_lab.app.uploads import list_uploads
from u2gnn_lab.config import Config
from u2gnn_lab.errors import LabError
from u2gnn_lab.experiments.roster import LABELS
from u2gnn_lab.runs.manage import Listing, list_runs
from u2gnn_lab.runs.run import Run
from u2gnn_lab.runs.train import changes

# A fine-tuned run takes these settings from its parent, so that both meet the same test.
OF_THE_TEST = ("task", "folds", "seed", "metric", "non_edges")


def heading(listing: Listing) -> None:
    kind = work.KINDS.get(listing.kind, work.KINDS["run"])
    with st.container(gap=None):
        with st.container(horizontal=True, vertical_alignment="center"):
            about = f":material/{kind.icon}: {kind.title} {plain(listing.short_id)}"
            when = f" · {listing.created:%d %b %Y, %H:%M}" if listing.created else ""
            st.caption(about + when, width="stretch")
            work.actions(listing, then="results")
        st.header(plain(listing.name), anchor=False)


def settings_facts(dataset: str, chosen: Config, varied: Collection[str] = ()) -> dict[str, str]:
    resolved = chosen.resolve()
    fixed = [getattr(resolved, name) for name in ("preset", "mode") if name not in varied]
    return {
        "Dataset": dataset,
        "Preset": ", ".join(fixed),
        "Changed": spelled({k: v for k, v in changes(chosen).items() if k not in varied})
        or "nothing",
    }


def show_facts(facts: dict[str, str], more: str = "") -> None:
    parts = [
        f"**{name}:** ".replace(" ", "&nbsp;") + plain(text) for name, text in facts.items() if text
    ]
    with st.container(key="produced-by", gap=None):
        st.markdown(" &emsp; ".join(parts))
        if more:
            st.caption(plain(more))


@focus.cached()
def origin(path: Path, uploads: list[str]) -> tuple[dict[str, Any], str]:
    """Return the parameters of a form with this work's graphs and folds, and the folds in words."""
    held = open_work(path.name)
    to: dict[str, Any] = {"dataset": source_of(held.data, held.chosen, path.name).key}
    with suppress(LabError):  # its folds cannot be made, and its failure says why
        fixed = special_splits(held.data, held.chosen, held.splits)
        return to | {"splits": path.name if fixed else None}, held.splits.description
    return to, ""


def origin_of(listing: Listing) -> tuple[dict[str, Any], str]:
    return origin(listing.path, [upload.id for upload in list_uploads()])


def again(listing: Listing, chosen: Config, more: dict[str, Any]) -> None:
    to = origin_of(listing)[0] | chosen.to_dict() | more
    view.link("Change and run again", work.KINDS[listing.kind].form, to, "edit", button="again")


def show_run(listing: Listing, run: Run) -> None:
    addresses.follow(run=listing.id)
    finished = listing.state == "finished"  # read once, so that every part of the page agrees
    facts = settings_facts(run.dataset_name, run.chosen)
    model = models.name_for(run)
    facts |= {"Folds": run.splits.description, "Model": run.model_name if model else ""}
    facts |= {"Loss": run.loss_name, "Starts from": (run.record["init"] or {}).get("name", "")}
    show_facts(facts, run.input_sentence)
    with st.container(horizontal=True):
        if finished:
            this = {"run": listing.id}
            view.link("See attention", "attention", this, "hub", button="primary")
            view.link("See embeddings", "embeddings", this, "scatter_plot", button="map")
        again(listing, run.chosen, {"model": model or None, "init": init_of(run) or None})
        if finished and run.config.mode == "unsupervised":
            to = origin_of(listing)[0] | {"init": listing.id, "model": model or None}
            to |= {name: getattr(run.chosen, name) for name in OF_THE_TEST}
            to |= {"preset": run.config.preset, "neighbors": run.config.neighbors}
            view.link("Fine-tune from this", "train", to, "model_training", button="fine-tune")
    run_result.show(run, finished)


def show_experiment(listing: Listing, experiment: Experiment) -> None:
    arguments, audited = experiment.request.arguments, experiment.request.audited
    facts = {"Run": audited["name"]} if audited else {}
    if not audited or experiment.request.splits:  # release 0.1 kept only the run's id
        facts |= settings_facts(
            experiment.dataset_name, experiment.chosen, arguments.get("grid", ())
        )
        facts["Folds"] = origin_of(listing)[1]
    more = {"model": arguments.get("model"), "budget": arguments.get("budget")}
    if "models" in arguments:
        facts["Models"] = ", ".join(LABELS.get(name, name) for name in arguments["models"])
        facts["Settings for each"] = str(arguments["budget"])
        more["models"] = ",".join(arguments["models"])
    if "grid" in arguments:
        grid = {name: ", ".join(map(str, values)) for name, values in arguments["grid"].items()}
        singly = ", one at a time" if arguments["one_at_a_time"] and len(grid) > 1 else ""
        facts["Grid"] = "; ".join(f"{name}: {values}" for name, values in grid.items()) + singly
        facts["Most candidates"] = str(arguments["budget"] or "")
        more |= {"grid": "own", "vary": ",".join(grid), "singly": int(arguments["one_at_a_time"])}
        more |= {f"{name}.values": values for name, values in grid.items()}
    show_facts(facts | {"Model": arguments.get("model", "")})
    has_run = audited and audited["id"] in [run.id for run in list_runs() if not run.damage]
    if audited and has_run:
        more["model"] = models.name_for(open_run(audited["id"])) or None
    with st.container(horizontal=True, vertical_alignment="center"):
        again(listing, experiment.chosen, more)
        if audited and has_run:
            view.link("Open the run", "result", {"id": audited["id"]}, "play_circle", button="run")
        elif audited:
            st.caption("The run has since been deleted.")
    reports.show(experiment)


if view.passing().get("then"):  # it has just been deleted
    view.redirect(view.passing()["then"], {})
try:
    listing = find_work(view.get("id") or "")
except LabError as error:
    st.error(plain(error), icon=":material/error:")
    view.link("See all results", "results", {}, "folder_open", button="all")
else:
    heading(listing)
    with guard():
        if listing.damage:
            raise LabError(listing.damage)
        if listing.kind == "run":
            show_run(listing, open_run(listing.id))
        else:
            show_experiment(listing, Experiment(listing.path))
