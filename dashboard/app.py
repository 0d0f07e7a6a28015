"""The dashboard's frame: `u2gnn-lab dashboard`, or `streamlit run dashboard/app.py`."""

from importlib import import_module
from pathlib import Path

import streamlit as st
from threadpoolctl import threadpool_limits
from ui import view
from ui.text import guard

from u2gnn_lab._util import edits
from u2gnn_lab.app.jobs import workers

HERE = Path(__file__).parent
PAGES = {
    "start": "home",
    "datasets": "database",
    "train": "play_circle",
    "results": "folder_open",
    "attention": "hub",
    "embeddings": "scatter_plot",
    "compare": "leaderboard",
    "audit": "fact_check",
    "sweep": "tune",
}
UNLISTED = ("result", "side_by_side", "upload")


@st.cache_resource(show_spinner="Loading PyTorch")
def load_library() -> None:
    """Make the slow imports once, by one tab at a time, before any click waits for them."""
    import_module("u2gnn_lab.app.jobs.control")
    import_module("u2gnn_lab.runs.run")
    import_module("sklearn.model_selection")
    import_module("torch").set_num_threads(1)  # pages do little arithmetic; the cores are workers'
    threadpool_limits(1, "blas")


def listed(name: str) -> st.Page:
    icon, file = f":material/{PAGES[name]}:", HERE / f"app_pages/{name}.py"
    return st.Page(file, title=name.title(), icon=icon, default=name == "start")


st.set_page_config("U2GNN Lab", HERE / "icon.svg", layout="wide")
st.logo(HERE / "icon.svg", size="large")
st.html(HERE / "style.css")
pages = [*map(listed, PAGES)]
pages += [st.Page(HERE / f"app_pages/{name}.py", visibility="hidden") for name in UNLISTED]
page = st.navigation(pages, position="top")

view.begin(page.url_path)
with guard():
    if page.url_path in ("", "datasets", "train"):
        workers.warm()
    if page.url_path or "pressed" in view.passing():  # the first page is read while torch loads
        load_library()
        import_module("ui.addresses").complete(page.url_path)
    if edits.saved_since_loading():
        st.warning(
            "The model's files have been edited. New runs train the new code. To look inside "
            "them, restart the dashboard, which still has the old.",
            icon=":material/code:",
        )
    page.run()
view.end()
with guard():
    load_library()
    workers.wake()
    maps = import_module("u2gnn_lab.app.jobs.maps")
    maps.compile_umap(maps.compiled_marker())
