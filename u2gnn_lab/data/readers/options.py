"""The user's choices about how graphs are read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from u2gnn_lab.data.checks import listed, simplified
from u2gnn_lab.data.columns import COLUMN_ROLES, USUAL_NAMES
from u2gnn_lab.errors import LabError


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str | None] = field(default_factory=dict)  # role: name; None for none
    attributes: Sequence[str] | None = None  # None takes the format's default
    targets: Sequence[str] | None = None
    skip_invalid: bool = False
    directed: bool | None = None  # None leaves it to the format and the edges
    missing: Sequence[str] | None = None  # more marks of a gap in a target; () for none at all
    keep_bounds: bool = False
    label_names: Sequence[str] = ()  # for node labels that come as 0, 1, 2…
    bipartite: bool | None = None  # None leaves it to the format and the ids

    # For new graphs, which are read as a model's training graphs were.
    new: bool = False
    inherited: Collection[str] = ()  # the roles whose mapped columns may be absent
    needed: Sequence[str] = ()  # the attributes to read if they are there, of nodes
    needed_on_edges: Sequence[str] = ()
    needed_on_graphs: Sequence[str] = ()
    filled: Mapping[str, Any] = field(default_factory=dict)  # as `GraphDataset.filled`
    sparse: bool | None = None  # None leaves it to the values

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise LabError('columns maps each role to a name, as in {"source": "from"}.')
        unknown = [role for role in self.columns if role not in COLUMN_ROLES]
        if unknown:
            raise LabError(
                f"{unknown[0]!r} is not a role that a column can play. Map a role to your "
                f"column's name, as in source=from. The roles are {listed(COLUMN_ROLES, 20)}."
            )
        for name, value in ("directed", self.directed), ("bipartite", self.bipartite):
            if value not in (None, True, False):
                raise LabError(f"{name} must be True, False or None; got {value!r}.")
        columns = {role: None if x in (None, "") else str(x) for role, x in self.columns.items()}
        object.__setattr__(self, "columns", columns)
        for option in ("attributes", "targets", "missing", "label_names"):
            names = getattr(self, option)
            if names is not None:
                names = [names] if isinstance(names, str | int | float) else names
                object.__setattr__(self, option, tuple(map(str, names)))

    def given(self) -> dict[str, Any]:
        """Return the choices that differ from the defaults, as plain values."""
        chosen = {key: x for key, x in vars(self).items() if x != getattr(Options(), key)}
        chosen = {key: list(x) if isinstance(x, tuple) else x for key, x in chosen.items()}
        return {} if self.new else chosen

    @property
    def mapped(self) -> list[str]:
        return [name for name in self.columns.values() if name]

    def switched_off(self, role: str) -> bool:
        return role in self.columns and self.columns[role] is None

    def find(self, role: str, names: Iterable[str], *also: str) -> str | None:
        """Find which of `names` plays this role: the mapped one, or else a usual one."""
        if self.switched_off(role):
            return None
        return match(list(names), self.columns.get(role), *USUAL_NAMES[role], *also)

    def check_mapped(self, where: str, names: Iterable[str]) -> None:
        """Refuse a mapping to a name that is not there, as a usual name would hide the mistake."""
        names = list(dict.fromkeys(names))
        for role, name in self.columns.items():
            if name and role not in self.inherited and match(names, name) is None:
                raise LabError(
                    f"Nothing in {where} is called {name!r}, the name given for {role}. "
                    f"The names there are: {listed(names, 20) or 'none'}."
                )


def match(names: Collection[str], *wanted: str | None) -> str | None:
    """Find the first wanted name that is among `names`, exactly or in another spelling."""
    spellings: dict[str, str] = {}
    for name in filter(None, wanted):
        if name in names:
            return name
        spellings = spellings or {simplified(known): known for known in reversed(list(names))}
        if simplified(name) and simplified(name) in spellings:
            return spellings[simplified(name)]
    return None
