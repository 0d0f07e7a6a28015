"""A real dashboard server, and a real Chromium page on it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.actions import listen_for_errors
from u2gnn_lab.app.jobs import control
from u2gnn_lab.app.jobs.experiment import list_work
from u2gnn_lab.app.jobs.maps import compiled_marker

APP = Path(__file__).parents[2] / "dashboard" / "app.py"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
FLAGS = ["--disable-3d-apis", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# For `actions.delayed_answers`.
DELAYS = """
WebSocket.prototype.addEventListener = function (kind, hear) {
    const later = event => window.held ? held.push(() => hear(event)) : hear(event);
    EventTarget.prototype.addEventListener.call(this, kind, kind === "message" ? later : hear);
};"""
PATIENCE = 40  # seconds; generous, as CI machines are slow


class Server:
    """The dashboard, with its runs under `home`. `own_model` is code to offer as Mine."""

    def __init__(self, home, own_model=None):
        self.home, self.own_model = home, own_model
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = home / "server.log"
        self.start()

    def start(self):
        command = [sys.executable, "-m", "streamlit", "run", APP, "--server.headless=true"]
        command.append(f"--server.port={self.port}")
        if self.own_model:
            (self.home / "mine.py").write_text(self.own_model)
            command = [sys.executable, "-m", "u2gnn_lab", "dashboard", "--no-browser"]
            command += ["--port", str(self.port), "--model", "mine.py:Mine"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                env=os.environ | {"U2GNN_LAB_HOME": str(self.home)},
                cwd=self.home,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.1)
        self.close()
        pytest.fail(f"The dashboard did not start:\n{self.log.read_text()}")

    def restart(self):
        self.close()
        self.start()

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def browser():
    """Closed after each file: Playwright's event loop would get in the way of other tests'."""
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium or Chrome on the PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="module")
def context(browser, server):
    """A file's tabs share one cache, which spares each of them megabytes of scripts."""
    size = {"width": 1280, "height": 900}
    with closing(browser.new_context(base_url=server.url, viewport=size)) as shared:
        shared.set_default_timeout(PATIENCE * 1000)
        shared.add_init_script(DELAYS)
        yield shared


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory, request):
    """One server for each test file, with no runs at first. The library here shares its home."""
    home = tmp_path_factory.mktemp("dashboard")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("U2GNN_LAB_HOME", str(home))
        compiled_marker().parent.mkdir()
        compiled_marker().touch()  # or every server would load UMAP
        with closing(Server(home, getattr(request.module, "OWN_MODEL", None))) as running:
            yield running


@pytest.fixture
def no_work_left(server):
    yield
    for one in list_work():
        control.delete(one.path)


@pytest.fixture
def script_errors():
    """What JavaScript threw or logged as an error. Whatever is left here fails the test."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def page(context, server, script_errors):
    """A 1280 px tab without WebGL, in which `page.goto("/train")` opens that page.

    The test fails if the tab asks for anything outside the server, or if any script raises.
    """
    asked, logged = [], len(server.log.read_bytes())
    with closing(context.new_page()) as tab:
        tab.on("request", lambda request: asked.append(request.url))
        listen_for_errors(tab, script_errors)
        yield tab
    assert not [url for url in asked if url.startswith("http") and not url.startswith(server.url)]
    assert "Traceback" not in server.log.read_bytes()[logged:].decode()
