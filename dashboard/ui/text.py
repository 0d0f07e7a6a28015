"""What every page shows. Users' text stays text, and no traceback reaches a page."""

import logging
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from u2gnn_lab._util.own_code import own_code_errors
from u2gnn_lab.data.spreadsheet import apostrophe_notice, to_csv
from u2gnn_lab.errors import LabError, LabWarning
from ui.view import Done

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# After parsing, Streamlit turns some plain text into emoji, arrows and links. An empty span in
# the middle of such text stops that, and adds no character to what a reader copies.
_REWRITTEN = re.compile(r"(?<=[:@])(?=\S)|(?<=www)(?=\.)|(?<=[-<>~])(?=[-=>])", re.IGNORECASE)
_FLAG = re.compile(r" \(--[^()]*\)")
_CODE = re.compile(r"\b(run|lab)\.\w+\(|\(in Python, |\b[Pp]ass \w+=")
_listening = threading.local()


def plain(text: object) -> str:
    """Escape text so that Markdown shows it as typed. Select boxes and tables need none."""
    parts = _REWRITTEN.split(" ".join(str(text).split()))
    return ":red[]".join(_PUNCTUATION.sub(r"\\\g<0>", part) for part in parts)


def for_page(message: object) -> str:
    """Escape one of the library's messages, less its advice for Python and the command line."""
    first, *others = re.split(r"(?<=\.) ", _FLAG.sub("", str(message)))
    return plain(
        " ".join([first, *(sentence for sentence in others if not _CODE.search(sentence))])
    )


def warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        st.warning(for_page(message), icon=":material/warning:")


def header(title: str, lead: str) -> DeltaGenerator:
    """Draw a page's title and one sentence. Return the column beside them, for a select box."""
    left, right = st.columns([3, 2], vertical_alignment="bottom")
    with left.container(gap=None):
        st.title(title, anchor=False)
        st.caption(lead)
    return right


def show_table(table: pd.DataFrame) -> None:
    """Show a table, with very small numbers in scientific notation."""
    sizes = table.select_dtypes("float").abs().max()
    names = sizes[sizes.between(0, 1e-3, "neither")].index
    small = {name: st.column_config.NumberColumn(format="%.2e") for name in names}
    st.dataframe(table, hide_index=True, column_config=small)


def download(label: str, data: Any, file: str, **more: Any) -> None:
    """Draw a download button. If `data` is a function, it is called only on a click.

    The click must not run the page again: that would withdraw the function before it is called.
    """
    more = {"icon": ":material/download:"} | more
    st.download_button(label, data, file, on_click="ignore", **more)


def download_table(label: str, table: pd.DataFrame, file: str) -> None:
    """Offer a table as a CSV file, and say if the file's text differs from the table's."""
    download(label, lambda: as_csv(table), file, mime="text/csv")
    show_apostrophe_notice(table)


def as_csv(table: pd.DataFrame) -> str:
    with notices():  # `show_apostrophe_notice` has told the user
        return to_csv(table)


def show_apostrophe_notice(table: pd.DataFrame) -> None:
    notice = apostrophe_notice(table)
    if notice:
        st.caption(plain(notice))


@contextmanager
def guard() -> Iterator[None]:
    """Show a failure as a message, and go on after the block.

    Pages run inside one. A fragment, a dialog or a callback runs alone, so decorate it with
    `@guard()`. `Done` ends the block without a message.
    """
    try:
        with own_code_errors():
            yield
    except Done:
        pass
    except (LabError, OSError) as error:
        st.error(for_page(error), icon=":material/error:")
    except Exception as error:
        logging.getLogger("u2gnn_lab").exception("The dashboard could not draw a page.")
        st.error(
            f"Something unexpected went wrong ({type(error).__name__}). Your runs are safe. "
            "The details are in the terminal that started the dashboard.",
            icon=":material/error:",
        )


@contextmanager
def notices() -> Iterator[list[str]]:
    """Gather the library's warnings from inside the block.

    `warnings.catch_warnings` would not do: every tab is a thread, and it is process-wide.
    """
    warnings.simplefilter("always", LabWarning)
    warnings.showwarning = _hear
    _listening.heard = heard = list[str]()
    try:
        yield heard
    finally:
        _listening.heard = None


def _hear(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    heard = getattr(_listening, "heard", None)
    if heard is not None and issubclass(category, LabWarning):
        heard.append(str(message))
    else:
        logging.getLogger("u2gnn_lab").warning("%s: %s", category.__name__, message)
