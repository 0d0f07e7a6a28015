"""The remedies that notes and refusals offer. Each is a fixed phrase that can follow "with".

A message names the flag and the Python argument. `for_form` names the upload form's control.
"""

from u2gnn_lab.data.columns import COLUMN_ROLES

_IN_THE_FORM: dict[str, str] = {}
_CONTROLS = {
    "source": "Edge from",
    "target": "Edge to",
    "smiles": "SMILES",
    "bipartite": "Two-sided",
    "targets": "To predict",
    "task": "Predicted values are",
    "skip_invalid": "Skip invalid molecules",
}


def control(role: str) -> str:
    """Name the upload form's box for a role, or for an argument of `load_dataset`."""
    return _CONTROLS.get(role, role.replace("_", " ").capitalize())


def for_form(message: str) -> str:
    """Reword a message's flags and arguments as the upload form's controls."""
    for phrase, words in _IN_THE_FORM.items():
        message = message.replace(phrase, words)
    return message


def _way(flag: str, argument: str, form: str) -> str:
    phrase = f"{flag} (in Python, {argument})"
    _IN_THE_FORM[phrase] = form
    return phrase


ATTRIBUTES = _way("--attributes NAME", 'attributes=["NAME"]', "the “Attributes” box")
TARGETS = _way("--targets NAME", 'targets=["NAME"]', "the “To predict” box")
SKIP_INVALID = _way("--skip-invalid", "skip_invalid=True", "the “Skip invalid molecules” switch")
MISSING = _way("--missing=VALUE", 'missing=["VALUE"]', "the “Missing” box")
AS_IT_IS = _way("--missing=", "missing=[]", "“(none)” in the “Missing” box")
KEEP_BOUNDS = _way("--keep-bounds", "keep_bounds=True", "the “Keep bounds” switch")
DIRECTED = _way("--directed", "directed=True", "“yes” in the “Directed” box")
UNDIRECTED = _way("--no-directed", "directed=False", "“no” in the “Directed” box")
BIPARTITE = _way("--bipartite", "bipartite=True", "“yes” in the “Two-sided” box")
NOT_BIPARTITE = _way("--no-bipartite", "bipartite=False", "“no” in the “Two-sided” box")
COLUMN, NO_COLUMN = {}, {}  # by role: name the column that plays it, or say that none does
for role in COLUMN_ROLES:
    box = f"the “{control(role)}” box"
    COLUMN[role] = _way(f"--column {role}=NAME", f'columns={{"{role}": "NAME"}}', box)
    NO_COLUMN[role] = _way(f"--column {role}=", f'columns={{"{role}": None}}', f"“(none)” in {box}")
