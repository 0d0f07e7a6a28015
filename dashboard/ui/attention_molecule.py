"""A molecule that the user types on the Attention page, and how far to trust its prediction."""

import pandas as pd
import streamlit as st

from u2gnn_lab.data import chemistry
from u2gnn_lab.data.load import read_pasted
from u2gnn_lab.errors import LabError
from u2gnn_lab.explain.inspection import Inspection, inspect
from u2gnn_lab.explain.outcomes import Which
from u2gnn_lab.explain.wording import phrase
from u2gnn_lab.runs.run import Run
from ui import focus
from ui.text import notices, plain, warn


@st.cache_resource(max_entries=8, show_spinner=False)
def read_table(text: str) -> pd.DataFrame:
    return read_pasted(text)


@focus.cached()
def open_molecule(run: Run, text: str, which: Which) -> Inspection:
    if not run.data.smiles:
        raise LabError("This run did not train on molecules read from SMILES.")
    table = read_table(text)
    for smiles in table["smiles"]:
        (problem,) = chemistry.molecules([smiles], scaffolds=False).problems
        if problem:
            raise LabError(f"{smiles[:80]!r} {problem}.")
    with notices():  # `show_doubts` gives them, for the molecule as it is after any edits
        return inspect(run, table, "final" if which is None else which)


def as_python(run: Run, table: pd.DataFrame) -> str:
    """Write the molecule as `inspect` takes it: a SMILES, or a table if there are extra inputs."""
    if run.data.graph_attribute_names:
        return f"pd.DataFrame({table.to_dict('list')!r})"
    return repr(table["smiles"].iloc[0])


def show_doubts(run: Run, inspection: Inspection, target: int) -> None:
    """Give the interval and the nearest training molecule of the very graph that is inspected."""
    with notices() as notes:
        if run.score:
            table = run.trust(inspection.graph, fold=inspection.fold)
        else:
            run.embed(inspection.graph, inspection.fold)
    warn(notes)
    if not run.score:
        return
    row, targets = table.iloc[0], run.task.target
    prefix = f"{targets.names[target]}: " if targets.columns > 1 else ""
    data = targets.column(target).data
    if data.classes:
        plausible = [phrase(data, value) for value in row[f"{prefix}plausible"]]
        said = f"Plausible at 90%: {' or '.join(plausible) or 'no class'}."
    else:
        low, high = (phrase(data, row[f"{prefix}{end}"]) for end in ("low", "high"))
        said = f"The 90% interval is {low} to {high}."
    if "nearest" in row:
        said += f" The nearest training molecule is {row['nearest']}, with a similarity of"
        said += f" {row['similarity']:.2f}."
    st.container(key="doubts").caption(plain(said))
    if row["unfamiliar"]:
        st.warning(
            "**This molecule is unlike those that the model trained on,** so the prediction is a "
            f"guess: {plain(row['reason'])}.",
            icon=":material/explore_off:",
        )
