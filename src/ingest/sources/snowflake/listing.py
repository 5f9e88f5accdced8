"""Lists a database's objects in few statements, within Snowflake's limits on one answer."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ingest.relational import ReadError
from ingest.sources.snowflake.sql import Row, TooMuchDataError, literal, literals, quoted

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session

SHOW_LIMIT = 10_000
"""The most rows that a SHOW gives."""
_NAMES_IN_A_QUERY = 1000
_SECURE_VIEWS = """
    SELECT table_schema, table_name, view_definition FROM SNOWFLAKE.ACCOUNT_USAGE.VIEWS
    WHERE table_catalog = {} AND is_secure = 'YES' AND deleted IS NULL
"""
_TABLES = """
    SELECT table_schema, table_name, table_type, comment, row_count, bytes, last_altered,
        clustering_key, is_transient, is_dynamic, is_iceberg
    FROM {}.INFORMATION_SCHEMA.TABLES WHERE {}
"""
# A SHOW of these has no pages, or no SQL. The columns get the names that it would give them.
_SELECTED = {
    "PIPES": """
        SELECT pipe_schema AS schema_name, pipe_name AS name, definition, comment
        FROM {}.INFORMATION_SCHEMA.PIPES
    """,
    "PROCEDURES": """
        SELECT procedure_schema AS schema_name, procedure_name AS name, comment,
            argument_signature AS signature, procedure_language AS language,
            procedure_definition AS definition
        FROM {}.INFORMATION_SCHEMA.PROCEDURES
    """,
}


def show(session: "Session", what: str) -> Iterator[Row]:
    """Yield all rows of `SHOW what`, page by page. It must list things that share one parent."""
    start, seen = "", set[str]()
    while True:
        page = session.rows(f"SHOW {what} LIMIT {SHOW_LIMIT}{start}")
        # A page may begin with the row on which the last one ended.
        fresh = [row for row in page if row["name"] not in seen]
        yield from fresh
        if len(page) < SHOW_LIMIT:
            return
        if not fresh:
            raise ReadError(f"SHOW {what} does not get past {SHOW_LIMIT:,} rows", final=True)
        seen.update(row["name"] for row in fresh)
        start = f" FROM {literal(page[-1]['name'])}"


class Listing:
    """Gives a schema's objects. It asks once for the whole database, and by schema if that fails.

    A database's SHOW is never paged: the cursor is a bare name, so it would skip objects in later
    schemas.
    """

    def __init__(self, session: "Session", database: str) -> None:
        self._session, self.database = session, database
        self._answers: dict[str, dict[str, list[Row]] | None] = {}
        """By statement and schema. None for a statement that gave no whole answer."""

    def tables(self, schema: str) -> list[Row]:
        """Return the rows of INFORMATION_SCHEMA.TABLES."""
        everything = _TABLES.format(quoted(self.database), "table_schema <> 'INFORMATION_SCHEMA'")
        found = self._part(everything, "table_schema", schema)
        if found is not None:
            return found
        here = f"table_schema = {literal(schema)}"
        try:
            return self._session.rows(_TABLES.format(quoted(self.database), here))
        except TooMuchDataError:
            names = [row["name"] for row in self._show_in("TERSE OBJECTS", schema)]
        rows = []
        for start in range(0, len(names), _NAMES_IN_A_QUERY):
            some = f"{here} AND table_name IN {literals(names[start : start + _NAMES_IN_A_QUERY])}"
            rows += self._session.rows(_TABLES.format(quoted(self.database), some))
        return rows

    def objects(self, kind: str, schema: str) -> list[Row]:
        """Return a row for each object of a kind that SHOW knows, such as VIEWS or PIPES."""
        if kind in _SELECTED:
            sql = _SELECTED[kind].format(quoted(self.database))
            here = f"{sql} WHERE {kind[:-1]}_schema = {literal(schema)}"
            found = self._part(sql, "schema_name", schema)
            return self._session.rows(here) if found is None else found
        everything = f"SHOW {kind} IN DATABASE {quoted(self.database)} LIMIT {SHOW_LIMIT}"
        found = self._part(everything, "schema_name", schema)
        return self._show_in(kind, schema) if found is None else found

    def secure_definitions(self, schema: str) -> dict[str, str | None]:
        """Return the SQL of secure views, which SHOW gives only to their owner."""
        sql = _SECURE_VIEWS.format(literal(self.database))
        rows = self._part(sql, "table_schema", schema) or []
        return {row["table_name"]: row["view_definition"] for row in rows}

    def keys(self, kind: str, schema: str, tables: list[str]) -> list[Row]:
        """Return the rows of a SHOW of PRIMARY or IMPORTED keys, for at least these tables."""
        start = f"SHOW {kind} KEYS IN"
        column = "schema_name" if kind == "PRIMARY" else "fk_schema_name"
        for scope in (
            f"DATABASE {quoted(self.database)}",
            f"SCHEMA {quoted(self.database, schema)}",
        ):
            if (found := self._part(f"{start} {scope}", column, schema)) is not None:
                return found
        # These statements have no pages.
        each = (f"{start} TABLE {quoted(self.database, schema, table)}" for table in tables)
        return [row for sql in each for row in self._session.rows(sql)]

    def _show_in(self, kind: str, schema: str) -> list[Row]:
        return [*show(self._session, f"{kind} IN SCHEMA {quoted(self.database, schema)}")]

    def _part(self, sql: str, column: str, schema: str) -> list[Row] | None:
        """Return a schema's rows of a statement that is run once, or None if it has to be split."""
        if sql not in self._answers:
            self._answers[sql] = None
            try:
                rows = self._session.rows(sql)
            except ReadError:
                return None
            if len(rows) < SHOW_LIMIT or not sql.startswith("SHOW"):
                self._answers[sql] = grouped(rows, column)
        answer = self._answers[sql]
        return None if answer is None else answer.get(schema, [])


def grouped(rows: list[Row], column: str) -> dict[str, list[Row]]:
    """Return rows by their value in a column, each group in its order."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups
