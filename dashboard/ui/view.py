"""What is being looked at. All of it is in the address, so a link, a reload and Back return to it.

Three rules keep the screen, the address and the browser's history in step:

- Drawing a page never changes the address. A user's action does, once, through `update`.
- The browser itself moves between pages, through `link` or `go`. Streamlit's `switch_page` would
  first overwrite the address of the page that it leaves.
- Every control takes its value from the view, through `bind` or, if it has options, `choices`.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NoReturn
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

_MOVE = """
export default function ({ data }) {
  if (location.pathname.split("/").pop() !== data.leaving || window.lastMove === data.id) return;
  window.lastMove = data.id;
  history[data.replace ? "replaceState" : "pushState"](null, "", data.address);
  dispatchEvent(new PopStateEvent("popstate"));
}"""
_move = st.components.v2.component(
    "move", html="<i class=move></i>", js=_MOVE, isolate_styles=False
)


class Done(Exception):
    """Ends a page early. The frame then finishes as usual."""


def begin(page: str) -> None:
    """Read the address. The frame calls this before it draws a page."""
    state, parameters = st.session_state, st.query_params.to_dict()
    if (page, parameters) != (state.get("_page"), state.get("_view")):
        state["_passing"] = {}
    state["_page"], state["_view"] = page, parameters
    context = get_script_run_ctx()
    if context:  # a widget's id is "$$ID-hash-key"
        sent = {widget.id.split("-", 2)[-1] for widget in context.session_state.get_widget_states()}
        state["_in_browser"] = state.get("_in_browser", set()) | sent


def end() -> None:
    """Forget a button's press. The frame calls this once a page is drawn to its end."""
    passing().pop("pressed", None)


def passing() -> dict[str, Any]:
    """Return state that lasts until the user leaves this address, such as an open dialog."""
    return st.session_state.setdefault("_passing", {})


def everything() -> dict[str, str]:
    return dict(st.session_state["_view"])


def get(name: str) -> str | None:
    return everything().get(name)


def update(**values: object) -> None:
    """Set parameters of the address, from a callback. None removes one.

    A quick second action reaches the server with the address from before the first. So this builds
    on the view that the session has, and every control's callback calls it, if only with nothing.
    """
    st.session_state["_view"] = parameters = _texts(everything() | values)
    if parameters != st.query_params.to_dict():
        st.query_params.from_dict(parameters)


def refresh() -> NoReturn:
    """Draw the whole page again, from a fragment or a dialog."""
    update()
    st.rerun()


def link(label: str, page: str, to: Mapping[str, object], icon: str = "", button: str = "") -> None:
    """Show a link to a page with the parameters `to`. With a key as `button`, it looks like one.

    A key that starts with "primary" gives it that look.
    """
    with st.container(key=f"link-{button}", width="content") if button else nullcontext():
        symbol = f":material/{icon}:" if icon else None
        st.page_link(f"app_pages/{page}.py", label=label, icon=symbol, query_params=_texts(to))


def go(page: str, to: Mapping[str, object], replace: bool = False) -> None:
    """Have the browser open a page, as a link would. With `replace`, Back skips this one."""
    query = urlencode(_texts(to))
    move = {"address": f"{page}?{query}" if query else page, "replace": replace}
    _move(data=move | {"leaving": st.session_state["_page"], "id": str(time.time_ns())})


def redirect(page: str, to: Mapping[str, object]) -> NoReturn:
    go(page, to, replace=True)
    raise Done


def pressed(label: str, icon: str = "", key: str = "", **more: Any) -> bool:
    """Show a button whose press lasts until the page is drawn, even if another action cuts in.

    What it starts may therefore be asked for twice. It is not for use in a fragment.
    """

    def note() -> None:
        update()
        passing()["pressed"] = key or label

    st.button(
        label, key or None, icon=f":material/{icon}:" if icon else None, on_click=note, **more
    )
    return passing().get("pressed") == (key or label)


def bind(
    name: str, shown: Any, changes: Callable[[Any], Mapping[str, object]], caption: object = None
) -> dict[str, Any]:
    """Return the arguments for a widget that shows `shown`, and whose new value `changes` the view.

    The browser sends every widget's value with each action, and a quick second action still has
    the values from before the first. Streamlit would take those for the user's own changes. So a
    widget whose value was changed from elsewhere is replaced by a new one, and the old is ignored.
    So is a widget whose value has a new `caption`.
    """
    state = st.session_state
    keys = state.setdefault("_keys", {})
    captions = state.setdefault("_captions", {})
    if name in keys:
        same_value = keys[name] in state and state[keys[name]] == shown
        last_shown, last_caption = captions[name]
        if not same_value or (shown == last_shown and caption != last_caption):
            keys[name] = f"{name}--{time.time_ns()}"
    captions[name] = shown, caption
    key = keys.setdefault(name, name)
    if key not in state["_in_browser"]:  # later, it would undo any typing
        state[key] = shown

    def changed() -> None:
        is_current = key == keys[name] and key in state
        update(**changes(state[key]) if is_current else {})

    return {"key": key, "on_change": changed}


def choices(
    name: str, shown: Any, titles: Mapping[Any, str], changes: Callable[[Any], Mapping[str, object]]
) -> dict[str, Any]:
    """Return `bind`'s arguments, with `options` and `format_func`, for a widget that has options.

    `titles` gives each option's text, and `shown` is one option, None, or a list of options.
    The browser knows an option only by its text. So no two get the same text, and a text that no
    option has any longer is never taken for a value.
    """
    titles = _distinct(titles)

    def as_list(value: Any) -> list[Any]:
        if value is None:
            return []
        return value if isinstance(value, list) else [value]

    def checked_changes(value: Any) -> Mapping[str, object]:
        return changes(value) if all(option in titles for option in as_list(value)) else {}

    caption = [titles.get(option) for option in as_list(shown)]
    arguments = {"options": list(titles), "format_func": titles.__getitem__}
    return arguments | bind(name, shown, checked_changes, caption)


def _distinct(titles: Mapping[Any, str]) -> dict[Any, str]:
    """Number the second and later options that have the same title."""
    counts = Counter[str]()
    distinct = {}
    for option, title in titles.items():
        counts[title] += 1
        distinct[option] = title if counts[title] == 1 else f"{title} ({counts[title]})"
    return distinct


def select(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    clears: Sequence[str] = (),
    **more: Any,
) -> str:
    """Show a select box for the parameter `name`. `options` gives each value its own text."""
    value = chosen(name, options, default)
    st.selectbox(label, **choices(f"select-{name}", value, options, _sets(name, clears)), **more)
    return value


def select_or_none(
    label: str, name: str, options: Mapping[str, str], clears: Sequence[str] = ()
) -> None:
    """Show a select box that is empty if the address names none of its options."""
    value = get(name) if get(name) in options else None
    st.selectbox(label, **choices(f"select-{name}", value, options, _sets(name, clears)))


def switch(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    clears: Sequence[str] = (),
    **more: Any,
) -> str:
    """Show a few options side by side. The arguments are those of `select`."""
    value = chosen(name, options, default)
    arguments = choices(f"switch-{name}", value, options, _sets(name, clears))
    st.segmented_control(label, required=True, **arguments, **more)
    return value


def chosen(name: str, options: Collection[str], default: str | None = None) -> str:
    """Return the option that the address names; failing that the default, or else the first."""
    return next(str(value) for value in (get(name), default, *options) if value in options)


def _sets(name: str, clears: Sequence[str]) -> Callable[[Any], dict[str, object]]:
    return lambda value: {**dict.fromkeys(clears), name: value}


def toggle(label: str, name: str, default: bool = False, **more: Any) -> bool:
    value = {"1": True, "0": False}.get(get(name) or "", default)
    st.toggle(label, **bind(f"toggle-{name}", value, lambda on: {name: int(on)}), **more)
    return value


def number(name: str, allowed: range) -> int | None:
    """Read a whole number from the address. Return None unless it is one of those `allowed`."""
    text = get(name) or ""
    return int(text) if text.isdecimal() and len(text) < 12 and int(text) in allowed else None


def typed(text: str, kind: type) -> Any:
    """Read text as a number or a truth value, if it is one. A comma may be the decimal mark."""
    with suppress(ValueError, KeyError):
        if kind is bool:
            return {"true": True, "false": False}[text.lower()]
        return kind(text.replace(",", ".") if kind is float else text)
    return text


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}
