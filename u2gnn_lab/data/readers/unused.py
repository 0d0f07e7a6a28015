"""The columns that have no role yet, and how one is found."""

from dataclasses import replace
from functools import partial
from itertools import chain

from u2gnn_lab.data.columns import USUAL_NAMES
from u2gnn_lab.data.readers.column import ATTRIBUTE, KEY, Column
from u2gnn_lab.data.readers.options import Options, match
from u2gnn_lab.data.readers.tables import TABLES, Tables

_ROLES = {
    "graphs": ("graph", "class", "group", "smiles"),
    "nodes": ("node", "node_label"),
    "edges": ("edge_label", "weight"),
}


class Unused:
    def __init__(self, tables: Tables, options: Options) -> None:
        self.tables, self.options = tables, options
        self.notes: list[str] = []
        self.graphs, self.nodes, self.edges = (
            {
                name: replace(column, place=column.place or partial(tables.place, table))
                for name, column in getattr(tables, table).items()
            }
            for table in TABLES
        )
        if tables.node_ids is not None:  # so that a region's name can be asked for as its label
            self.nodes.setdefault("node", Column(tables.node_ids, "node ids", KEY))
        options.check_mapped(tables.name, chain(self.graphs, self.nodes, self.edges))

    def of(self, table: str) -> dict[str, Column]:
        return getattr(self, table)

    def take(self, table: str, name: str) -> Column:
        return self.of(table).pop(name)

    def find(self, table: str, role: str, *also: str) -> str | None:
        """The column that is mapped to this role, else the format's, else one with a usual name."""
        if self.options.switched_off(role):
            return None
        columns = self.of(table)
        if name := match(columns, self.options.columns.get(role)):
            return name
        names = [name for name in self.unclaimed(table) if not columns[name].gaps.all()]
        said = next((name for name in names if columns[name].role == role), None)
        return said or match(names, *USUAL_NAMES[role], *also)

    def unclaimed(self, table: str) -> list[str]:
        """The columns that neither the user nor the format has set apart for something."""
        columns = self.of(table)
        claims = [self.options.columns.get(role) for role in _ROLES[table]]
        claims += self.options.targets or () if table == "graphs" else self.asked(table)
        claimed = {match(columns, name) for name in claims if name}
        free = [name for name, column in columns.items() if column.role not in (KEY, ATTRIBUTE)]
        return [name for name in free if name not in claimed]

    def asked(self, table: str) -> list[str]:
        """The attributes that were asked for by name."""
        needed = self.options.needed if table == "nodes" else self.options.needed_on_edges
        return list(dict.fromkeys([*(self.options.attributes or ()), *needed]))

    def locate(self, table: str, wanted: str) -> tuple[str, int | None] | None:
        """The column of this name, or the vector and place that a name such as x_3 means."""
        columns = self.of(table)
        if name := match(columns, wanted):
            return name, None
        vector, _, place = wanted.rpartition("_")
        if place.isdecimal() and (name := match(columns, vector)) and columns[name].is_numeric:
            return name, int(place)
        return None
