"""What is being looked at. It lives in the URL, so a link or a refresh returns to it."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

KEPT = ("dataset", "run", "graph", "node")  # these follow the user from page to page


def restore() -> None:
    """Put back the parameters, which Streamlit drops when the page changes."""
    if not _kept() and (remembered := st.session_state.get("_view")):
        st.query_params.update(remembered)
    st.session_state["_view"] = _kept()


def get(name: str) -> str | None:
    return st.query_params.get(name)


def update(**values: object) -> None:
    """Set parameters. None removes one."""
    for name, value in values.items():
        if value is None:
            st.query_params.pop(name, None)
        elif get(name) != str(value):
            st.query_params[name] = str(value)
    st.session_state["_view"] = _kept()


def go(page: str, **values: object) -> None:
    """Open another page, as in `go("attention", graph=3, node=None)`. Not for callbacks."""
    update(**values)
    st.switch_page(f"app_pages/{page}.py", query_params=_kept())


def select(
    label: str,
    name: str,
    options: Sequence[str],
    show: Callable[[str], str] = str,
    *,
    default: str | None = None,
    clears: Sequence[str] = (),
    **more: Any,
) -> str:
    """A select box tied to the parameter `name`. A new choice removes the parameters `clears`.

    `show` must give each option its own text.
    """
    key, cleared = f"select-{name}", dict.fromkeys(clears)
    if get(name) not in options:
        update(**cleared if get(name) else {}, **{name: default or options[0]})
    st.session_state[key] = get(name)

    def changed() -> None:
        update(**cleared, **{name: st.session_state[key]})

    return st.selectbox(label, options, format_func=show, key=key, on_change=changed, **more)


def _kept() -> dict[str, str]:
    return {name: st.query_params[name] for name in KEPT if name in st.query_params}
