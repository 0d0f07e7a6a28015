"""The first thing to try: the paper's model and the default on MUTAG, side by side."""

import streamlit as st

from ui import view


def offer_first_runs() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium", wrap=False):
        asked = view.pressed("Train both on MUTAG", "play_arrow", type="primary")
        st.markdown(
            "The paper's model (`paper`) and our default (`full`), on 188 small molecules. "
            "That takes a minute or so, and ends at a molecule whose attention is worth a look.",
            width="stretch",
        )
    if asked:
        # Only now, as they import torch, and the first page is shown before that is loaded.
        from u2gnn_lab.app.jobs.control import start_presets
        from ui.datasets import open_data

        paths = start_presets(open_data("MUTAG"), ["paper", "full"])
        view.go("side_by_side", {"runs": ",".join(path.name for path in paths)})
