"""The fields of a `Config`, built from `config.OPTIONS`. Each is a parameter of the address."""

from collections.abc import Collection, Mapping
from typing import Any

import streamlit as st

from u2gnn_lab.app.jobs.workers import devices
from u2gnn_lab.config import OPTIONS, Config
from u2gnn_lab.data.dataset import GraphDataset
from u2gnn_lab.errors import LabError
from ui import view
from ui.text import plain

FIRST = ("mode", "preset")
_IN_PYTHON = ("own",)  # choices that need a function, which a form cannot give
# The parameters that suit one dataset, or one task on it, and so do not pass to another.
_OF_ONE_DATASET = {
    *("splits", "file", "target", "gallery", "models"),
    *("task", "mode", "metric", "features", "max_labels", "class_weights", "label_share"),
    *("non_edges", "log_scale", "self_training", "freeze"),
    *(name for name, option in OPTIONS.items() if option.only == "unsupervised"),
}


def for_another_dataset(parameters: Mapping[str, str], keep_init: bool = False) -> dict[str, str]:
    """Keep those of a form's parameters that mean the same on any dataset.

    Fine-tuning ends, with the settings that it took from its run, unless `keep_init` is set.
    """
    if "init" in parameters and not keep_init:
        return {}
    return {name: value for name, value in parameters.items() if name not in _OF_ONE_DATASET}


def read(data: GraphDataset, parameters: Mapping[str, str], hide: Collection[str] = ()) -> dict:
    """Pick the settings out of these parameters, as typed. `Config` refuses the wrong ones."""
    chosen = {n: view.typed(parameters[n], OPTIONS[n].type) for n in OPTIONS if n in parameters}
    if data.y is None and chosen.get("task") != "links":
        if data.suits_links and "task" not in chosen and chosen.get("mode") != "unsupervised":
            chosen["task"] = "links"
        elif "init" not in parameters:
            chosen.setdefault("mode", "unsupervised")
    mode = chosen.get("mode", OPTIONS["mode"].default)
    return {n: v for n, v in chosen.items() if n not in hide and OPTIONS[n].only in ("", mode)}


def as_task(data: GraphDataset) -> GraphDataset:
    """Read the data for the task that the form has. If that is refused, the form says why."""
    try:
        return Config(task=read(data, view.everything()).get("task", "auto")).read(data)
    except LabError:
        return data


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def first_fields(data: GraphDataset) -> None:
    """Draw the switches for the mode and the preset."""
    values = _values(data, read(data, view.everything()))
    for name in FIRST:
        choices = {choice: choice for choice in OPTIONS[name].choices}
        view.switch(name.capitalize(), name, choices, values[name], help=OPTIONS[name].help)


def other_fields(data: GraphDataset, hide: Collection[str] = (), expanded: bool = False) -> None:
    """Draw every other setting that applies, and a line that lists the changed ones."""
    chosen = read(data, view.everything(), hide)
    values = _values(data, chosen)
    names = [
        name
        for name, option in OPTIONS.items()
        if name not in (*FIRST, *hide) and option.only in ("", values["mode"])
    ]
    tabs = {name: "Everyday" if OPTIONS[name].everyday else OPTIONS[name].group for name in names}
    groups = list(dict.fromkeys(tabs.values()))
    names.sort(key="task".__eq__)  # last, as the data usually decides it
    with st.expander("Settings", expanded, icon=":material/tune:"):
        for group, tab in zip(groups, st.tabs(groups), strict=True):
            members = [name for name in names if tabs[name] == group]
            for at in range(0, len(members), 4):
                for name, column in zip(members[at : at + 4], tab.columns(4), strict=False):
                    with column.container(gap="xxsmall"):
                        _field(name, values[name], data)
                        st.caption(plain(OPTIONS[name].help))
    changed = {name: value for name, value in chosen.items() if name not in FIRST}
    # Always one line, so that the button below it does not move as it is being pressed.
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key="changed"):
        text = f"Changed from the preset: {spelled(changed) or 'nothing'}"
        st.caption(plain(text), width="content")
        cleared = dict.fromkeys(OPTIONS.keys() - set(FIRST))
        st.button(
            "Reset", type="tertiary", on_click=view.update, kwargs=cleared, disabled=not changed
        )


def _values(data: GraphDataset, chosen: dict[str, Any]) -> dict[str, Any]:
    """Work out what each field shows. A wrong value shows too, if its field can hold it."""
    try:
        return Config(**chosen).resolve(data).to_dict()
    except LabError:
        shown = {name: value for name, value in chosen.items() if _fits(name, value)}
        first = Config(**{name: shown[name] for name in FIRST if name in shown})
        return first.resolve(data).to_dict() | shown


def _fits(name: str, value: Any) -> bool:
    option = OPTIONS[name]
    if option.type is bool:
        return isinstance(value, bool)
    return not option.choices or value in option.choices


def _field(name: str, value: Any, data: GraphDataset) -> None:
    option = OPTIONS[name]
    label = name.replace("_", " ").capitalize()
    if option.symbol:
        label += f" (*{plain(option.symbol)}*)"

    def changes(new: Any) -> dict[str, Any]:
        usual = _values(data, read(data, view.everything(), hide=[name]))[name]
        if option.type in (int, float):
            new = view.typed(new.strip(), option.type)
        return {name: None if new in (usual, "") else new}

    key = f"setting-{name}"
    if option.type is bool:
        st.toggle(label, **view.bind(key, value, changes))
    elif option.type is str:
        choices = option.choices or ["auto", *devices()]
        titles = {choice: choice for choice in choices if choice not in _IN_PYTHON}
        st.selectbox(label, **view.choices(key, value, titles | {value: value}, changes))
    else:  # not a number field, which would drop the comma of 2,5 or 0,001
        st.text_input(label, **view.bind(key, str(value), changes))
