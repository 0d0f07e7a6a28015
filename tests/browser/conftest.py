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

APP = Path(__file__).parents[2] / "dashboard" / "app.py"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
PATIENCE = 120  # seconds; generous, as CI machines are slow


class Server:
    """`streamlit run dashboard/app.py`, with its runs under `home`."""

    def __init__(self, home):
        self.home = home
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = home / "server.log"
        self.start()

    def start(self):
        command = [sys.executable, "-m", "streamlit", "run", APP, "--server.headless=true"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, f"--server.port={self.port}"],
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
        yield playwright.chromium.launch(executable_path=path, args=["--disable-3d-apis"])


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """One server for each test file, with no runs at first. The library here shares its home."""
    home = tmp_path_factory.mktemp("dashboard")
    with pytest.MonkeyPatch.context() as patch, closing(Server(home)) as running:
        patch.setenv("U2GNN_LAB_HOME", str(home))
        yield running


@pytest.fixture
def page(browser, server):
    """A 1280 px tab without WebGL, in which `page.goto("/train")` opens that page.

    The test fails if the tab asks for anything outside the server, or a page raises.
    """
    context = browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE * 1000)
    outside, logged = [], len(server.log.read_bytes())

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    context.route(lambda url: url.startswith("http") and not url.startswith(server.url), refuse)
    with closing(context):
        yield context.new_page()
    assert not outside
    assert "Traceback" not in server.log.read_bytes()[logged:].decode()
