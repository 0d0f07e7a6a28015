"""Run the notebooks, and save their outputs in a form that any viewer can show.

    python notebooks/refresh.py [NOTEBOOK ...]

GitHub does not draw Plotly figures, so each one is stored as a small PNG. Running a cell brings
the interactive figure back. This needs the `dev` extra, and Chromium or Chrome on the PATH.
"""

import base64
import io
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_output

FOLDER = Path(__file__).parent
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
FIGURE = "application/vnd.plotly.v1+json"
WIDGET = "application/vnd.jupyter.widget-view+json"
WIDTH = 900


def execute(notebook: NotebookNode) -> NotebookNode:
    """Run every cell in a scratch folder, with a home of its own and no local benchmark files."""
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {"U2GNN_LAB_HOME": f"{scratch}/home", "U2GNN_LAB_DATA": ""}
        env["PLOTLY_RENDERER"] = "plotly_mimetype"
        client = NotebookClient(
            notebook,
            timeout=900,
            startup_timeout=300,
            record_timing=False,
            store_widget_state=False,
        )
        return client.execute(cwd=scratch, env=env)


def refresh(path: Path) -> None:
    from playwright.sync_api import sync_playwright
    from plotly.offline import get_plotlyjs

    names = "chromium", "chromium-browser", "google-chrome"
    browser = next(filter(None, map(shutil.which, names)), None)
    notebook = execute(nbformat.read(path, as_version=4))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.set_content(f'<div id="figure" style="width: {WIDTH}px"></div>')
        page.add_script_tag(content=get_plotlyjs())
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = [kept for output in cell.outputs if (kept := _kept(output, page))]
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)
    print(f"{path.name}: {path.stat().st_size // 1000} kB")


def _kept(output: NotebookNode, page: Any) -> NotebookNode | None:
    """The output without anything live or particular to this machine, if something is left."""
    if output.get("name") == "stderr":
        warnings = "".join(re.findall(r"LabWarning: .*\n", output.text))
        return new_output("stream", name="stderr", text=warnings) if warnings else None
    data = output.get("data", {})
    if FIGURE in data:
        return new_output("display_data", {"image/png": _picture(data[FIGURE], page)})
    if WIDGET in data:  # a progress bar, or else the cell's value
        note = {"text/plain": "Run this cell to get the interactive widget."}
        return new_output("display_data", note) if output.output_type == "execute_result" else None
    return output


def _picture(figure: dict[str, Any], page: Any) -> str:
    from PIL import Image

    if frames := figure.get("frames"):  # an animation is shown at its end
        for trace, last in zip(figure["data"], frames[-1]["data"], strict=True):
            trace.update(last)
        figure["layout"]["sliders"][0]["active"] = len(frames) - 1
    draw = """async ({data, layout}) => {
        document.getElementById("figure").style.height = `${layout.height || 400}px`;
        await Plotly.newPlot("figure", data, layout, {staticPlot: true});
    }"""
    page.evaluate(draw, figure)
    image = Image.open(io.BytesIO(page.locator("#figure").screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(file := io.BytesIO(), "png", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    for name in sys.argv[1:] or NOTEBOOKS:
        refresh(Path(name))
