"""The dashboard's frame: `u2gnn-lab dashboard`, or `streamlit run dashboard/app.py`."""

from importlib import import_module
from pathlib import Path

import streamlit as st
from threadpoolctl import threadpool_limits
from ui import view
from ui.text import guard

from u2gnn_lab.jobs import training

HERE = Path(__file__).parent
PAGES = {
    "datasets": "database",
    "train": "play_circle",
    "attention": "hub",
    "embeddings": "scatter_plot",
    "runs": "folder_open",
    "compare": "leaderboard",
    "audit": "fact_check",
    "sweep": "tune",
}


def start() -> None:
    """The bare address. As a page of its own, it leaves /datasets a working link."""
    view.go("datasets")


@st.cache_resource(show_spinner="Loading PyTorch")
def load_library() -> None:
    """The slow imports: once, by one tab at a time, and before any click waits for them."""
    import_module("u2gnn_lab.run")
    import_module("sklearn.model_selection")
    import_module("torch").set_num_threads(1)  # pages do little arithmetic; the cores are workers'
    threadpool_limits(1, "blas")


st.set_page_config("U2GNN Lab", HERE / "icon.svg", layout="wide")
st.logo(HERE / "icon.svg", size="large")
st.html(HERE / "style.css")
pages = [
    st.Page(HERE / f"app_pages/{name}.py", title=name.title(), icon=f":material/{icon}:")
    for name, icon in PAGES.items()
]
home = st.Page(start, title="U2GNN Lab", default=True, visibility="hidden")
page = st.navigation([home, *pages], position="top")

with guard():
    view.restore()
    if page.url_path in ("", "datasets", "train"):
        training.warm()
    load_library()
    training.wake()
with guard():
    page.run()
