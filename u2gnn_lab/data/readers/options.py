"""The user's choices about how files are read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from u2gnn_lab.data.checks import listed
from u2gnn_lab.data.columns import COLUMN_ROLES, USUAL_NAMES
from u2gnn_lab.data.readers.common import simplified
from u2gnn_lab.errors import LabError


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str | None] = field(default_factory=dict)  # role: name; None for none
    attributes: Sequence[str] | None = None  # None takes the format's default
    skipped_file: Path | None = None  # where to list invalid molecules; None refuses them

    def __post_init__(self) -> None:
        if unknown := [role for role in self.columns if role not in COLUMN_ROLES]:
            raise LabError(
                f"{unknown[0]!r} is not a role that a column can play. Map a role to your "
                f"column's name, as in source=from. The roles are {listed(COLUMN_ROLES)}."
            )
        if isinstance(self.attributes, str):
            object.__setattr__(self, "attributes", [self.attributes])

    def find(self, role: str, names: Iterable[Any], *also: str) -> Any:
        """Which of `names` plays this role: the mapped one, else a usual one, else None."""
        if role in self.columns and not self.columns[role]:
            return None
        return match(names, self.columns.get(role), *USUAL_NAMES[role], *also)

    def check_mapped(self, where: str, names: Iterable[Any]) -> None:
        """Refuse a mapping to a name that is not there, as a usual name would hide the mistake."""
        names = list(dict.fromkeys(names))
        for role, name in self.columns.items():
            if name and match(names, name) is None:
                raise LabError(
                    f"Nothing in {where} is called {name!r}, the name given for {role}. "
                    f"The names there are: {listed(names, 20) or 'none'}."
                )

    def choose_attributes(self, where: str, names: Iterable[Any]) -> list[Any]:
        """Those of `names` that the user asked for as attributes."""
        names = list(names)
        for name in self.attributes or ():
            if match(names, name) is None:
                raise LabError(
                    f"There is no attribute {name!r} in {where}. "
                    f"Choose from: {listed(names, 20) or 'none'}."
                )
        return list(dict.fromkeys(match(names, name) for name in self.attributes or ()))


def match(names: Iterable[Any], *wanted: str | None) -> Any:
    """The first wanted name that is among `names`, exactly or in another spelling."""
    names = list(names)
    spellings = {simplified(str(name)): name for name in reversed(names)}
    for name in filter(None, wanted):
        if name in names:
            return name
        if simplified(name) and simplified(name) in spellings:
            return spellings[simplified(name)]
    return None
