"""The ways out that notes and refusals offer. Each is a phrase that can follow "with".

A message names the flag and the Python argument. `for_form` names the upload form's control.
"""

import json
import re
from collections.abc import Sequence

ANY = "NAME"
SKIP_INVALID = "--skip-invalid (in Python, skip_invalid=True)"

_PYTHON = r"(?: \(in Python, (?:columns=\{.*?\}|\w+=\[.*?\]|skip_invalid=True)\))"
_COLUMN = re.compile(rf"--column (\w+)=(?:([^()]*?){_PYTHON}|({ANY})?)")
_NAMES = re.compile(rf"--(attributes|targets) (.*?){_PYTHON}")


def column(role: str, name: str | None = ANY) -> str:
    """Map a column to a role. None means that no column plays it."""
    value = "None" if name is None else f'"{name}"'
    return f'--column {role}={_quoted(name or "")} (in Python, columns={{"{role}": {value}}})'


def attributes(names: Sequence[str] = (ANY,)) -> str:
    return _names("attributes", names)


def targets(names: Sequence[str] = (ANY,)) -> str:
    return _names("targets", names)


def control(role: str) -> str:
    """What the upload form calls the box for a role, or for `attributes` or `targets`."""
    return "SMILES" if role == "smiles" else role.replace("_", " ").capitalize()


def for_form(message: str) -> str:
    """The message, with each way out put in terms of the upload form."""

    def box(role: str, value: str) -> str:
        value, place = value.strip('"'), f"the “{control(role)}” box"
        return place if value == ANY else f"“{value or '(none)'}” in {place}"

    message = _COLUMN.sub(lambda found: box(found[1], found[2] or found[3] or ""), message)
    message = _NAMES.sub(lambda found: box(found[1], found[2]), message)
    return message.replace(SKIP_INVALID, "the “Skip invalid molecules” switch")


def _names(option: str, names: Sequence[str]) -> str:
    flag = _quoted(",".join(names))
    return f"--{option} {flag} (in Python, {option}={json.dumps(list(names), ensure_ascii=False)})"


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[\w,.-]*", text) else f'"{text}"'
