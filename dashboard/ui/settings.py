"""The form for a `Config`, built from `config.OPTIONS`."""

from collections.abc import Collection
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from u2gnn_lab.jobs.training import devices
from ui.text import plain

_FIRST = ("mode", "preset")


def default_config(data: GraphDataset) -> Config:
    return Config() if data.y is not None else Config(mode="unsupervised")


def config_form(
    data: GraphDataset,
    key: str = "train",
    hide: Collection[str] = (),
    bar: DeltaGenerator | None = None,
) -> Config:
    """Mode and preset, in the row `bar`; then every other setting that is not in `hide`.

    Returns only what the user changed, so the rest follows the preset. Forms with one `key`
    share their values, across pages too.
    """
    chosen = remembered(key)
    start = default_config(data).to_dict()
    values = _resolved(start | chosen, data)
    chosen = {n: v for n, v in chosen.items() if n not in hide and _applies(n, values)}

    with bar or st.container(horizontal=True, gap="medium"):
        for name in _FIRST:
            if name not in hide:
                _field(name, values[name], key, data)
    names = [n for n in OPTIONS if n not in (*_FIRST, *hide) and _applies(n, values)]
    groups = list(dict.fromkeys(OPTIONS[name].group for name in names))
    with st.expander("All settings", icon=":material/tune:", key=f"{key}-open", on_change="rerun"):
        for group, tab in zip(groups, st.tabs(groups), strict=True):
            members = [name for name in names if OPTIONS[name].group == group]
            for at in range(0, len(members), 4):
                for name, column in zip(members[at : at + 4], tab.columns(4), strict=False):
                    with column.container(gap="xxsmall"):
                        _field(name, values[name], key, data)
                        st.caption(plain(OPTIONS[name].help))
    if changed := [f"{name} = {value}" for name, value in chosen.items() if name not in _FIRST]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(plain(f"Changed from the preset: {', '.join(changed)}"), width="content")
            st.button("Reset", key=f"{key}-reset", type="tertiary", on_click=_reset, args=(key,))
    return Config(**start | chosen)


def collapse(key: str = "train") -> None:
    """A callback that folds the settings away, to make room for what they started."""
    st.session_state[f"{key}-open"] = False


def remembered(key: str = "train") -> dict[str, Any]:
    """What the user has set in the forms with this key. Changing it changes them."""
    return st.session_state.setdefault(f"_settings-{key}", {})


def _applies(name: str, values: dict[str, Any]) -> bool:
    return OPTIONS[name].only in ("", values["mode"])


def _resolved(chosen: dict[str, Any], data: GraphDataset) -> dict[str, Any]:
    try:
        return Config(**chosen).resolve(data.catalogue_name).to_dict()
    except LabError:  # the form must stay, so that the clash can be undone
        return _resolved({name: chosen.get(name) for name in _FIRST}, data) | chosen


def _field(name: str, value: Any, key: str, data: GraphDataset) -> None:
    option, widget = OPTIONS[name], f"{key}-{name}"
    label = name.replace("_", " ").capitalize()
    if option.symbol:
        label += f" (*{plain(option.symbol)}*)"
    st.session_state[widget] = value
    how: dict[str, Any] = {"key": widget, "on_change": _record, "args": (name, key, data)}
    if name in _FIRST:
        st.segmented_control(label, option.choices, required=True, help=option.help, **how)
    elif option.type is bool:
        st.toggle(label, **how)
    elif option.type is str:
        st.selectbox(label, option.choices or ["auto", *devices()], **how)
    elif option.type is int:
        st.number_input(label, option.low, option.high, step=1, **how)
    else:
        step = min(option.default, 0.05) / 5 or 0.01
        st.number_input(label, option.low, option.high, step=step, format="%g", **how)


def _record(name: str, key: str, data: GraphDataset) -> None:
    chosen, value = remembered(key), st.session_state[f"{key}-{name}"]
    chosen.pop(name, None)
    if name in _FIRST or value != _resolved(default_config(data).to_dict() | chosen, data)[name]:
        chosen[name] = value


def _reset(key: str) -> None:
    for name in remembered(key).keys() - _FIRST:
        del remembered(key)[name]
