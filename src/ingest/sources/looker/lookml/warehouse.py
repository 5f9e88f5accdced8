"""SQL on one connection: which of the warehouse's tables and columns a query reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from ingest import Context, Namer, dataset_name
from ingest.lineage import tables
from ingest.lineage.dialects import dialect_of, traits_of
from ingest.lineage.effects import Destination
from ingest.lineage.engine import Engine
from ingest.lineage.values import OPAQUE, Table
from ingest.sources.looker.lookml.config import Connection, LookMLConfig
from ingest.sources.looker.lookml.templates import UNKNOWN

RESULT = "lookml_result"
"""The table that a script fills."""
_MAKES_RESULT = re.compile(
    rf"\bcreate\s+(?:\w+\s+){{0,4}}(?:table|view)\s+(?:if\s+not\s+exists\s+)?{RESULT}",
    re.IGNORECASE,
)


@dataclass
class Rows:
    table: Table = field(default_factory=lambda: Table("", content=OPAQUE))
    problem: str | None = None


class Warehouse:
    """Without a `connection`, it still traces what passes from view to view."""

    def __init__(self, connection: Connection | None, config: LookMLConfig, ctx: Context) -> None:
        self.is_mapped, self._ctx = connection is not None, ctx
        given = connection or Connection(platform="unmapped")
        env, lowercase = given.platform_env or config.env, config.convert_urns_to_lowercase
        self._namer = Namer(given.platform, env, given.platform_instance, lowercase)
        database, schema = given.default_db, given.default_schema
        if self._namer.rule.parts == 2:
            database, schema = None, database or schema
        self._defaults = tables.Defaults(database, (schema,) if schema else ())
        self._dialect = dialect_of(given.platform) or ""
        self.selects_from_arrays = self._dialect == "bigquery"
        """`FROM a.b` may mean the array `b` of the table `a`."""
        self._engine = Engine(self._namer, self._find)
        self._spellings: dict[str, Table] = {}
        self._incomplete: set[str] = set()

    def rows(self, sql: str, given: Mapping[str, Table], *, is_script: bool = False) -> Rows:
        """`given` are tables for the SQL to name, beside those of the warehouse."""
        engine, connection, nothing = self._engine, tables.Connection(self._defaults), Rows().table
        keys = {n: engine.tables.temporary_key((n,), self._defaults) for n in (*given, RESULT)}
        connection.temporary = {key: given.get(name, nothing) for name, key in keys.items()}
        into = None if is_script else Destination((RESULT,), True)
        sql = _MAKES_RESULT.sub(f"CREATE TEMPORARY TABLE {RESULT}", sql)
        for text, shape in engine.lexer.statements(sql):
            found = engine.run(text, shape, connection, into=into)
            if found.problem:
                return Rows(problem=found.problem)
            self._incomplete.update(self._namer.urn(n.split(".")) for n in found.incomplete_names)
            connection.temporary.setdefault(keys[RESULT], nothing)
        result = connection.temporary[keys[RESULT]]
        return Rows(problem="it selects nothing") if result is nothing else Rows(result)

    def code_of(self, sql: str) -> str:
        """With its comments, strings and quoted names painted over."""
        return self._engine.lexer.skeleton(sql)

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._dialect)

    def doubt_about(self, table: Table) -> str | None:
        """Why its URN may name no table: `unknown`, `incomplete` or `invalid`."""
        name = dataset_name(table.urn)
        if UNKNOWN in name.lower():
            return "unknown"
        if table.urn in self._incomplete:
            return "incomplete"
        has_spaces = self._namer.platform == "bigquery" and " " in name.rpartition(".")[0]
        return "invalid" if has_spaces or not all(map(str.strip, name.split("."))) else None

    def _find(self, urn: str) -> Table | None:
        return tables.known_table(self._ctx, self._namer, urn) if self.is_mapped else None

    def urn_of(self, table: Table) -> str:
        """Where case makes no other table, the first spelling stands for all."""
        if table.columns or not traits_of(self._dialect).caseless_tables:
            return table.urn
        return self._spellings.setdefault(table.urn.lower(), table).urn
