"""The tables that partial names in views mean.

Trino completes them with the catalog and schema of the session that made the view. It does not
show those, but it does show which tables a query of the view refers to.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ingest.relational import PartialNames, ReadError, Table
from ingest.sources.trino import queries

if TYPE_CHECKING:
    from ingest.sources.trino.server import Server

_Path = tuple[str, ...]
_VIEWS_IN_A_QUERY = 25
_UNKNOWN = "Trino does not tell which tables its partial names mean"


class ViewNames:
    """Completes the table names in the SQL of views."""

    def __init__(self, server: "Server") -> None:
        self._server = server
        self._inside: dict[_Path, Counter[_Path]] = {}

    def complete(self, path: _Path, views: Iterable[Table]) -> None:
        """Set the SQL to trace for those of a schema's views that have partial names."""
        found = ((view, PartialNames(view.definition or "", "trino")) for view in views)
        partial = [(view, names) for view, names in found if names.names]
        for start in range(0, len(partial), _VIEWS_IN_A_QUERY):
            batch, tables = partial[start : start + _VIEWS_IN_A_QUERY], set[_Path]()
            # The views are then asked about one by one, and only those at fault are reported.
            with suppress(ReadError):
                tables = {*self._references((*path, view.name) for view, _ in batch)}
            for view, names in batch:
                try:
                    sessions = _sessions(names.names, tables - {(*path, view.name)})
                    is_clear = len(sessions) == 1
                    session = sessions[0] if is_clear else self._session((*path, view.name), names)
                    view.traced_sql = names.completed(_places(names.names, session))
                except ReadError as error:
                    view.traced_sql, view.untraced_reason = "", f"{_UNKNOWN}: {error}"

    def _session(self, view: _Path, names: PartialNames) -> _Path:
        """Return the one session that fits what the view itself refers to."""
        tables = self._tables_inside(view)
        sessions = _sessions(names.names, tables)
        if len(sessions) > 1:
            direct = self._direct(tables)
            unexplained = direct - names.full_names
            sessions = [
                session
                for session in _sessions(names.names, direct)
                if unexplained <= _completed(names.names, session)
            ]
        if len(sessions) != 1:
            raise ReadError("name its tables as catalog.schema.table")
        return sessions[0]

    def _direct(self, tables: Counter[_Path]) -> set[_Path]:
        """Leave out the tables that are referred to only through the views among them."""
        left, inside = tables.copy(), {table: self._tables_inside(table) for table in tables}
        for table in sorted(tables, key=lambda each: -inside[each].total()):
            for _ in range(left[table]):
                left -= inside[table]
        return {*left}

    def _tables_inside(self, table: _Path) -> Counter[_Path]:
        if table not in self._inside:
            self._inside[table] = self._references([table]) - Counter([table])
        return self._inside[table]

    def _references(self, tables: Iterable[_Path]) -> Counter[_Path]:
        return Counter(self._server.referenced_tables(queries.probe(*tables)))


def _sessions(names: set[_Path], tables: Collection[_Path]) -> list[_Path]:
    """Return each catalog, with a schema if a name lacks one, that finds all the names there."""
    lacking = 3 - min(map(len, names))
    candidates = {table[:lacking] for table in tables}
    return [each for each in candidates if all(t in tables for t in _completed(names, each))]


def _places(names: set[_Path], session: _Path) -> dict[_Path, _Path]:
    return {name: (*session[: 3 - len(name)], *name[:-1]) for name in names}


def _completed(names: set[_Path], session: _Path) -> set[_Path]:
    return {(*place, name[-1]) for name, place in _places(names, session).items()}
