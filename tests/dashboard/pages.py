"""The dashboard without a browser. Where a page asks the browser to move, this moves instead."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest
from streamlit.testing.v1 import AppTest

from u2gnn_lab._util.files import bundled

# A run of a few epochs may or may not have learned anything yet.
short_runs = pytest.mark.filterwarnings("ignore:In each fold, the model predicts one")


def components(app, name):
    found = [element.proto for element in app.get("bidi_component")]
    return [json.loads(one.json or one.mixed.json) for one in found if one.component_name == name]


def charts(app):
    return {chart["name"]: json.loads(chart["figure"]) for chart in components(app, "chart")}


def visit(page, app=None, **parameters):
    app = app or AppTest.from_file(bundled("dashboard") / "app.py", default_timeout=120)
    app.query_params.clear()
    app.query_params.update(parameters)
    app.at = page
    return follow(app.switch_page(f"app_pages/{page}.py").run())


def follow(app):
    assert not app.exception
    if not (moves := components(app, "move")):
        return app
    address = urlsplit(moves[0]["address"])
    return visit(address.path, app, **dict(parse_qsl(address.query)))


def press(app, label):
    return follow(next(one for one in app.button if one.label.startswith(label)).click().run())


def control(app, kind, name):
    """A widget by the name that `view.bind` was given."""
    return next(one for one in getattr(app, kind) if one.key.partition("--")[0] == name)


def open_link(app, label):
    link = next(one.proto for one in app.get("page_link") if label in one.proto.label)
    return visit(link.page, app, **dict(parse_qsl(link.query_string)))


def address(app):
    """The page in view, and its parameters."""
    return app.at, dict(app.session_state["_view"])


def said(elements):
    return " ".join(element.value for element in elements).replace("\\", "").replace(":red[]", "")
