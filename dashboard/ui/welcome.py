"""The first thing to try: the paper's model and the default on MUTAG, side by side."""

import streamlit as st

from ui import view


def offer_first_runs() -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="medium", wrap=False):
        asked = view.pressed("Train both on MUTAG", "play_arrow", type="primary")
        st.markdown(
            "The paper's model (`paper`) and our default (`full`) learn which of 188 molecules "
            "cause mutations. Each is tested on molecules that it has not seen, beside simple "
            "baselines. Then you see one molecule's attention.",
            width="stretch",
        )
    if asked:
        # These import torch, which the first page does not wait for.
        from u2gnn_lab.app.jobs.control import start_presets
        from ui.datasets import open_data

        paths = start_presets(open_data("MUTAG"), ["paper", "full"])
        view.go("side_by_side", {"runs": ",".join(path.name for path in paths)})
