"""How long the dashboard takes to answer, timed in a real browser.

    python -m benchmarks.dashboard

It needs Chromium or Chrome on the PATH, and PROTEINS, DD and REDDIT-BINARY. A time runs from the
mouse button, or from asking for a link, until the new charts are painted. The processor's time is
that of the server and the browser together, and changes less when the machine is busy.
"""

from __future__ import annotations

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import psutil
from playwright.sync_api import Page, sync_playwright

import u2gnn_lab as lab
from benchmarks import charts
from benchmarks.measure import hardware, print_header, print_row
from u2gnn_lab._util.files import bundled, runs_folder
from u2gnn_lab.app.jobs.maps import compiled_marker

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
CLICKS = 12


@contextmanager
def dashboard() -> Iterator[Page]:
    """A tab on a new server, whose home is this process's."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", str(bundled("dashboard") / "app.py")]
    command += ["--server.headless=true", f"--server.port={port}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server, sync_playwright() as tool:
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.1)
            path = next(filter(None, map(shutil.which, BROWSERS)), None)
            page = tool.chromium.launch(executable_path=path).new_page(
                base_url=f"http://127.0.0.1:{port}", viewport={"width": 1280, "height": 900}
            )
            page.set_default_timeout(300_000)
            yield page
        finally:
            server.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def timed(page: Page, act: Callable[[], object], key: str, text: str) -> float:
    """Seconds from an action until the chart `key` shows this text, and all else is drawn."""
    start = time.perf_counter()
    act()
    page.wait_for_function(
        "([key, text]) => document.querySelector(`.st-key-${key}`)?.textContent.includes(text)",
        arg=[key, text],
    )
    charts.settle(page)
    return time.perf_counter() - start


def report(what: str, seconds: Sequence[float], processor: float | None = None) -> None:
    middle, each = statistics.median(seconds), "" if processor is None else f"{processor:.2f}"
    print_row(what, f"{middle:.2f}", f"{max(seconds):.2f}", each, str(len(seconds)))


def processor_seconds() -> float:
    """Used so far by the server and the browser. Workers are left out."""
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if not any(word.startswith("u2gnn_lab.app.jobs") for word in child.cmdline()):
                total += sum(child.cpu_times()[:2])
    return total


def first_minute(page: Page) -> None:
    page.goto("/")
    page.get_by_role("button", name="Train both on MUTAG").wait_for()
    charts.settle(page)
    page.get_by_role("button", name="Train both on MUTAG").click()
    start = time.perf_counter()
    for what, sign in {
        "first point of a curve": ".st-key-compared .scatterlayer path",
        "paper has its score": ".st-key-card-1 [data-testid=stMetricValue]",
        "both have, and a molecule is drawn": ".st-key-look-2 .point",
    }.items():
        page.locator(sign).first.wait_for(state="attached")
        report(f"The first button: {what}", [time.perf_counter() - start])


def short_run(name: str) -> lab.Run:
    """The paper's model on the whole dataset. How long it trained does not change a page's work."""
    with warnings.catch_warnings(action="ignore"):
        return lab.train(
            name, preset="paper", epochs=1, folds=2, path=runs_folder() / name, progress=False
        )


def clicks(page: Page, what: str, key: str, answer: str, text: Callable[[int], str]) -> None:
    """Click points of one chart, and wait for their details. The first click only warms up."""
    times, used, current = [], [], page.locator(f".st-key-{answer}")
    items = charts.loneliest(charts.places(page, key))
    shown = "".join(current.all_text_contents())
    for item in [item for item in items[: CLICKS + 2] if text(item) not in shown][: CLICKS + 1]:
        charts.aim(page, key, item)
        before = processor_seconds()
        times.append(charts.timed_click(page, key, answer, text(item)))
        used.append(processor_seconds() - before)
        page.wait_for_timeout(400)  # or the next would be a double click
    marked, answered, drawn = zip(*times[1:], strict=True)
    report(f"PROTEINS: {what} is marked", marked)
    report(f"PROTEINS: {what} has its text", answered)
    report(f"PROTEINS: {what} has all its charts", drawn, statistics.median(used[1:]))


def proteins(page: Page) -> None:
    run = short_run("PROTEINS")
    page.goto("/attention?run=PROTEINS&graph=0")
    clicks(page, "a clicked node", "graph", "reading", lambda node: f"Where node {node} (")
    views = {"Arithmetic": ("arithmetic", "query q"), "Matrix": ("graph-matrix", "receives")}
    views |= {"Contributions": ("sum", "bias"), "What if": ("what-if", "before")}
    views |= {"Weights": ("weights", "uniform")}
    seconds = [
        timed(page, partial(page.get_by_text(name, exact=True).dispatch_event, "click"), *sign)
        for name, sign in [*views.items()] * 3
    ]
    report("PROTEINS: change the view", seconds[len(views) :])
    page.goto("/embeddings?run=PROTEINS")
    ids = run.data.graph_ids
    clicks(page, "a clicked point", "map", "headline", lambda graph: f"Graph {ids[graph]} ")


def large(page: Page, name: str, hub: bool) -> None:
    data = short_run(name).data
    graph = data.graph_of_node[data.degrees.argmax()] if hub else data.sizes.argmax()
    degrees = data.subset([graph]).degrees
    what = f"a hub of degree {degrees.max():,}" if hub else f"a graph of {len(degrees):,} nodes"
    link = f"/attention?run={name}&graph={graph}&node={degrees.argmax()}"
    seconds = timed(page, partial(page.goto, link), "graph", "Neighbourhood view")
    report(f"{name}: open {what}, by a link, for the first time", [seconds])


def main() -> None:
    parts: dict[str, Callable[[Page], None]] = {
        "MUTAG": first_minute,
        "PROTEINS": proteins,
        "DD": partial(large, name="DD", hub=False),
        "REDDIT-BINARY": partial(large, name="REDDIT-BINARY", hub=True),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["U2GNN_LAB_HOME"] = home
        print(hardware())
        compiled_marker().parent.mkdir()
        compiled_marker().touch()  # or compiling UMAP would share the cores
        with dashboard() as page:
            print_header("Action", "Median, s", "Slowest, s", "Processor, s", "Times")
            for name in filter(only.__contains__, parts):
                parts[name](page)


if __name__ == "__main__":
    main()
