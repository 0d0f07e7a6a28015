import sys

import pytest


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit leaves the app as `__main__`, which any process spawned later would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
