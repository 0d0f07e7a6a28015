"""What U2GNN is, and the first thing to try."""

from pathlib import Path

import streamlit as st
from ui import view
from ui.welcome import offer_first_runs

with st.container(key="welcome"):
    st.title("U2GNN Lab", anchor=False)
    st.markdown(
        "**U2GNN is a Transformer for graphs.** Each node reads a few of its neighbours, as a word "
        "reads its sentence, and *attention* decides how much each of them counts. The sum of "
        "the nodes' vectors stands for the whole graph, and its class is predicted from that."
    )
    st.container(key="diagram").image(
        Path(__file__).parents[1] / "architecture.svg",
        width="stretch",
        alt="A node and its sampled neighbours form a sequence. Attention and a transition refine "
        "it T times. The nodes' vectors are summed, and the sum is classified.",
    )
    with st.container(border=True):
        offer_first_runs()
    with st.container(horizontal=True):
        view.link("Bring your own graphs", "upload", {}, "upload")
        view.link("Look at the datasets", "datasets", {}, "database")
        view.link("Choose your own settings", "train", {}, "tune")
        view.link("Return to your results", "results", {}, "folder_open")
