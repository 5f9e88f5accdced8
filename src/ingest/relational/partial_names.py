"""The tables that SQL names without their database or schema."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from ingest.relational.tables import Path


class PartialNames:
    """Finds the table names of one or two parts in a statement, for a reader to complete.

    It is for a server with rules of its own, as for `Table.traced_sql`. SQL that cannot be parsed
    has no names, and tracing reports it.
    """

    def __init__(self, sql: str, dialect: str) -> None:
        self._sql = sql
        try:
            tree: exp.Expr = sqlglot.parse_one(sql, dialect)
        except (SqlglotError, RecursionError):
            tree = exp.Null()
        self._spans: dict[tuple[int, int], Path] = {}
        """Each partial name, by where it starts and where its last part does."""
        self.full_names: set[Path] = set()
        """The names that have three parts already, in lower case."""
        for table in tree.find_all(exp.Table):
            parts = table.parts
            is_named = all(isinstance(p, exp.Identifier) and "start" in p.meta for p in parts)
            name = tuple(part.name.lower() for part in parts)
            if len(name) > 2:
                self.full_names.add(name)
            elif name and is_named and not _is_cte(table):
                self._spans[parts[0].meta["start"], parts[-1].meta["start"]] = name
        self.names: set[Path] = {*self._spans.values()}
        """The partial names, in lower case."""

    def completed(self, places: Mapping[Path, Path]) -> str:
        """Return the SQL, with each of these names in the given database and schema."""
        sql = self._sql
        for (start, last), name in sorted(self._spans.items(), reverse=True):
            if name in places:
                place = "".join('"' + part.replace('"', '""') + '".' for part in places[name])
                sql = sql[:start] + place + sql[last:]
        return sql


def _is_cte(table: exp.Table) -> bool:
    node: exp.Expr = table
    while not table.db and (parent := node.parent):
        if isinstance(parent, exp.With):
            visible = parent.expressions[: None if parent.recursive else node.index]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            visible = parent.ctes
        else:
            visible = []
        if any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        node = parent
    return False
