"""Keeps the tables that scripts have defined so far, with what feeds each."""

from collections.abc import Callable, Iterator, Mapping

from ingest.lineage.results import ColumnEdge, Write
from ingest.lineage.scripts.results import DefinedTable
from ingest.lineage.transient.rewiring import rewired
from ingest.model.joins import followed

Respell = Callable[[str, str], str | None]
"""Gives the new name for a table's URN and a column, or None if the column has gone."""


class Schema:
    """Applies renames and drops. Views that are `bound` follow a table that is renamed."""

    def __init__(self, *, bound: bool) -> None:
        self._bound = bound
        self.tables: dict[str, DefinedTable] = {}
        self._dropped: dict[str, DefinedTable] = {}
        self.vacated: set[str] = set()
        """The URNs that a drop or a rename has taken from a table, also if one has them again."""

    def table(self, urn: str, script: str) -> DefinedTable:
        """Return the table that a script writes, which may have been made elsewhere."""
        table = self.tables.setdefault(urn, DefinedTable(urn))
        if script not in table.scripts:
            table.scripts.append(script)
        return table

    def create(self, table: DefinedTable) -> None:
        self._dropped.pop(table.urn, None)
        self.tables[table.urn] = table

    def drop(self, urn: str, script: str, *, cascades: bool = False) -> None:
        table = self.tables.pop(urn, None)
        self.vacated.add(urn)
        for view in [*self._readers(urn, views=True)] if cascades else ():
            self.drop(view.urn, script, cascades=True)
        if table and table.kind and table.scripts[0] == script:
            self._pass_through(table)
        elif table and table.kind:
            # Another script's table may well be made again.
            self._dropped[urn] = table

    def rename(self, names: Mapping[str, str], script: str) -> None:
        """Rename tables, all at once."""
        for new in names.values():
            if new in self._dropped:
                self._pass_through(self._dropped.pop(new))
        moved = {new: self.tables.pop(old, DefinedTable(old)) for old, new in names.items()}
        self.tables |= moved
        self.vacated.update(names)
        for urn, table in self.tables.items():
            follows = self._bound or not _is_view(table)
            if urn in moved or any(names.keys() & write.upstreams for write in table.writes):
                table.writes = [rewired(w, urn, names if follows else {}, {}) for w in table.writes]
        for urn, table in moved.items():
            table.urn = urn
            self.table(urn, script)

    def change_columns(self, urn: str, names: Mapping[str, str | None], *, cascades: bool) -> None:
        """Follow the renaming of columns in all edges. None is the name of one that is dropped."""

        def respell(table: str, column: str) -> str | None:
            return names.get(column, column) if table == urn else column

        for view in [*self._readers(urn, views=True)] if cascades else ():
            if any(respelt(write, respell) != write for write in view.writes):
                self.drop(view.urn, "", cascades=True)
        readers = [*self._readers(urn, views=False), self.tables[urn]]
        for table in [*readers, *(self._readers(urn, views=True) if self._bound else ())]:
            table.writes = [respelt(write, respell) for write in table.writes]

    def finish(self) -> None:
        while self._dropped:
            self._pass_through(self._dropped.pop(next(iter(self._dropped))))

    def _readers(self, urn: str, *, views: bool) -> Iterator[DefinedTable]:
        for table in (*self.tables.values(), *self._dropped.values()):
            if _is_view(table) == views and any(urn in write.upstreams for write in table.writes):
                yield table

    def _pass_through(self, gone: DefinedTable) -> None:
        """Let the tables that were filled from a dropped one have what fed that."""
        for table in self._readers(gone.urn, views=False):
            table.writes = [
                rewired(w, table.urn, {}, {gone.urn: gone.writes}) for w in table.writes
            ]


def _is_view(table: DefinedTable) -> bool:
    return table.kind in ("view", "materialized view")


def respelt(write: Write, respell: Respell) -> Write:
    """Return the write with other names for its columns, and without those that have gone."""
    edges = [
        ColumnEdge(column, origins, edge.expression)
        for edge in write.columns
        if (column := respell(write.table, edge.column))
        if (origins := tuple((t, new) for t, old in edge.upstreams if (new := respell(t, old))))
    ]
    dependencies = [
        each._replace(column=new)
        for each in write.dependencies
        if (new := respell(each.table, each.column))
    ]

    def key(table: str, old: str) -> tuple[str, str] | None:
        name = respell(table, old)
        return (table, name) if name else None

    joins = followed(write.joins, key)
    return write._replace(columns=tuple(edges), dependencies=tuple(dependencies), joins=joins)
