"""SQL on one connection: which of the warehouse's tables and columns a query reads."""

import re
from collections.abc import Mapping

from ingest import Context, Namer, dataset_name
from ingest.lineage import Rows, SqlTracer, TableSchema, dialect_of
from ingest.sources.looker.lookml.config import Connection, LookMLConfig
from ingest.sources.looker.lookml.constants import UNKNOWN

RESULT = "lookml_result"
"""The table that a script fills."""
_MAKES_RESULT = re.compile(
    rf"\bcreate\s+(?:\w+\s+){{0,4}}(?:table|view)\s+(?:if\s+not\s+exists\s+)?{RESULT}",
    re.IGNORECASE,
)


class Warehouse:
    """Without a `connection`, it still traces what passes from view to view."""

    def __init__(self, connection: Connection | None, config: LookMLConfig, ctx: Context) -> None:
        self.is_mapped = connection is not None
        given = connection or Connection(platform="unmapped")
        env, lowercase = given.platform_env or config.env, config.convert_urns_to_lowercase
        self._namer = Namer(given.platform, env, given.platform_instance, lowercase)
        database, schema = given.default_db, given.default_schema
        if self._namer.rule.parts == 2:
            database, schema = None, database or schema
        self._database, self._schema = database, schema
        self.selects_from_arrays = dialect_of(given.platform) == "bigquery"
        """`FROM a.b` may mean the array `b` of the table `a`."""
        self.sql = SqlTracer(ctx, self._namer, find=None if connection else lambda _: None)
        self._spellings: dict[str, str] = {}
        self._incomplete: set[str] = set()

    def rows(
        self, sql: str, given: Mapping[str, TableSchema | Rows], *, is_script: bool = False
    ) -> Rows:
        """`given` are tables for the SQL to name, beside those of the warehouse."""
        sql = _MAKES_RESULT.sub(f"CREATE TEMPORARY TABLE {RESULT}", sql)
        rows = self.sql.select(
            sql,
            given,
            database=self._database,
            schema=self._schema,
            name=RESULT,
            is_script=is_script,
        )
        self._incomplete.update(self._namer.urn(name.split(".")) for name in rows.incomplete_names)
        return rows

    def doubt_about(self, table: TableSchema) -> str | None:
        """Why its URN may name no table: `unknown`, `incomplete` or `invalid`."""
        name = dataset_name(table.urn)
        if UNKNOWN in name.lower():
            return "unknown"
        if table.urn in self._incomplete:
            return "incomplete"
        has_spaces = self._namer.platform == "bigquery" and " " in name.rpartition(".")[0]
        return "invalid" if has_spaces or not all(map(str.strip, name.split("."))) else None

    def urn_of(self, table: TableSchema) -> str:
        """Where case makes no other table, the first spelling stands for all."""
        if table.columns or not self.sql.ignores_case:
            return table.urn
        return self._spellings.setdefault(table.urn.lower(), table.urn)
