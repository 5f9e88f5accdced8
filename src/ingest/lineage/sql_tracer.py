"""Gives plugins the lineage of a query that defines a view, a model or a report."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from sqlglot import exp

from ingest.api.context import Context
from ingest.lineage.dialects import traits_of
from ingest.lineage.effects import Destination
from ingest.lineage.engine import Engine
from ingest.lineage.remote_config import RemoteSystem
from ingest.lineage.results import Lineage
from ingest.lineage.routines.summary import RoutineLineage, add_routine, trace_routine
from ingest.lineage.scripts.column_types import same_type
from ingest.lineage.scripts.results import Script, ScriptsLineage
from ingest.lineage.tables import Connection, Find, defaults_of
from ingest.lineage.tracer import Definition, Options
from ingest.lineage.values import OPAQUE, Col, Origin, Relation, TableSchema, TableState, Value
from ingest.model.joins import TableJoin
from ingest.model.naming import Namer
from ingest.model.operations import with_inner_test

_T = TypeVar("_T")


class Query(NamedTuple):
    """Describes the SQL that defines the table `target`, for `SqlTracer.trace`.

    The SQL may be a query, a `CREATE ... AS`, or a script that ends in either. `database` and
    `schema` complete the names in it. `ctes` gives tables to use in place of its CTEs with these
    names, in lower case.
    """

    sql: str
    target: TableSchema
    database: str | None = None
    schema: str | None = None
    ctes: Mapping[str, TableSchema] = {}


@dataclass(slots=True)
class ResultColumn:
    """Describes one column of `Rows`, and the tables' columns that flow into it."""

    name: str
    origins: Sequence[tuple[TableSchema, str]]
    """Each is a table and a column's path, which is empty for a whole row."""
    expression: str | None = None
    """The SQL that last computed it, or None for a plain copy."""
    doubtful: bool = False
    """Something else may flow into it, which could not be traced."""
    _value: Value | None = field(default=None, repr=False, compare=False)

    @property
    def is_copy(self) -> bool:
        """Whether it is its one origin, unchanged but for a cast."""
        return self._as_column().value.copied is not None

    @property
    def branches(self) -> "list[ResultColumn]":
        """The column once for each expression that some of its origins have, as after a UNION."""
        if not (self._value and self._value.branches):
            return [self]
        return [
            ResultColumn(
                self.name,
                [(table.given or table, path) for table, path in origins],
                with_inner_test(str(how) if how else None, str(test) if test else None),
            )
            for origins, how, test in self._value.branches
        ]

    def _as_column(self) -> Col:
        origins = frozenset(Origin(table._table, path) for table, path in self.origins)
        return Col(
            self.name, self._value or Value(origins, self.expression, doubtful=self.doubtful)
        )


class Rows:
    """Describes the result of `SqlTracer.select`, from which another query may select in turn.

    Make one from `columns` for a result that is defined otherwise than in SQL.
    """

    def __init__(
        self, columns: Iterable[ResultColumn] | None = None, *, problem: str | None = None
    ) -> None:
        self.problem = problem
        """Why nothing could be traced."""
        self.incomplete_names: list[str] = []
        """The names in the SQL that lack a database or a schema."""
        content = OPAQUE if columns is None else Relation([c._as_column() for c in columns])
        self._table = TableState("", content=content)

    @cached_property
    def columns(self) -> list[ResultColumn]:
        """The columns whose names are known."""
        return [
            ResultColumn(
                name,
                [(table.given or table, path) for table, path in value.origins],
                str(value.how) if value.how else None,
                value.doubtful,
                value,
            )
            for name, value in self._table.relation.columns
        ]

    @property
    def complete(self) -> bool:
        """Whether `columns` are all of them. A `*` over an unknown table hides some."""
        return not self._table.relation.stars

    @property
    def dependencies(self) -> list[tuple[TableSchema, str, str]]:
        """Each column that the query uses, as its table, its path and a use as in `Dependency`.

        Every column that it names has the use `mention` too. An empty path says that it may use
        columns of that table which could not be told.
        """
        uses = ((table.given or table, path, use) for (table, path), use in self._table.uses)
        return sorted(uses, key=lambda each: (each[0].urn, *each[1:]))

    @property
    def joins(self) -> list[TableJoin]:
        """How the query joins tables."""
        return sorted(self._table.joins)

    @property
    def upstreams(self) -> list[TableSchema]:
        """The tables that the query reads, in the order of their URNs."""
        return sorted((t.given or t for t in self._table.sources), key=lambda table: table.urn)


class SqlTracer:
    """Traces many queries on one platform, and reports nothing itself.

    `namer` makes the URNs. `find` returns the schema for a URN, and defaults to
    `ctx.find_schema`. `dialect` and `name_parts`, the number of parts in a table's full name,
    default to the platform's. `remotes` is a recipe's `connection_to_platform_map`.
    """

    def __init__(
        self,
        ctx: Context,
        namer: Namer,
        *,
        find: Find | None = None,
        dialect: str | None = None,
        name_parts: int | None = None,
        remotes: Mapping[str, RemoteSystem] | None = None,
    ) -> None:
        options = Options(namer, dialect or "", name_parts, remotes=remotes or {})
        self._engine = Engine(options, find or ctx.find_schema, ctx._executor, ctx)
        self.ignores_case = traits_of(self._engine.dialect).caseless_tables
        """Whether names that differ only by case always mean one table."""

    def trace(self, query: Query) -> Lineage:
        """Return the lineage of the query's target. SQL that cannot be read gives a `problem`."""
        return self._engine.define(_definition(query))

    def prefetch(self, items: Iterable[_T], query_of: Callable[[_T], Query | None]) -> Iterator[_T]:
        """Yield the items, while the run's workers trace the queries of the next ones.

        Call `trace` for each item as it comes. The results are the same as without workers.
        """
        engine = self._engine
        return engine.prefetch(
            items, lambda item: engine.requests_for(_definition(q)) if (q := query_of(item)) else ()
        )

    def set_schema(self, table: TableSchema) -> None:
        """Use these columns for the table from now on, whatever `find` gives."""
        self._engine.tables.remember(table.urn, table._table)

    def select(
        self,
        sql: str,
        tables: Mapping[str, TableSchema | Rows],
        *,
        database: str | None = None,
        schema: str | None = None,
        name: str = "result",
        is_script: bool = False,
    ) -> Rows:
        """Trace a query whose result has no URN, and which may also read `tables` by their names.

        The result is a temporary table called `name`. With `is_script`, the SQL fills that itself.
        """
        engine, defaults, empty = self._engine, defaults_of(database, schema), Rows()._table
        key = engine.tables.temporary_key((name,), defaults)
        given = {engine.tables.temporary_key((n,), defaults): t._table for n, t in tables.items()}
        connection, rows = Connection(defaults, {key: empty} | given), Rows()
        into = None if is_script else Destination((name,), replaces=True)
        for text, shape in engine.lexer.statements(sql):
            for step in engine.follow(text, shape, connection, into):
                if step.lineage.problem:
                    rows.problem = step.lineage.problem
                    return rows
                rows.incomplete_names += step.lineage.incomplete_names
            connection.temporary.setdefault(key, empty)
        rows._table = connection.temporary[key]
        rows.problem = "it selects nothing" if rows._table is empty else None
        return rows

    def add_routine(
        self, sql: str, *, database: str | None = None, schema: str | None = None
    ) -> None:
        """Take note of a `CREATE PROCEDURE` or `CREATE FUNCTION`, so that calls of it are followed.

        `database` and `schema` complete its name.
        """
        add_routine(self._engine.language, sql, defaults_of(database, schema))

    def trace_routine(
        self, sql: str, *, database: str | None = None, schema: str | None = None
    ) -> RoutineLineage:
        """Return what a procedure, a function, a trigger or an event does when it runs.

        `sql` is its whole CREATE statement, which gives its parameters and language too, or else
        just its body. `database` and `schema` complete the names in it. The result includes what
        is done by the routines that it calls, so give all of them to `add_routine` first. Tables
        that it alters or drops stay as they were for later queries.
        """
        return trace_routine(self._engine.language, sql, defaults_of(database, schema))

    def trace_scripts(self, scripts: Iterable[Script]) -> ScriptsLineage:
        """Return the tables that the scripts define and fill, as if all of them had been run.

        Give migrations first, and in their order. Otherwise the order does not matter: each table
        is traced before whatever reads it. Routines count as called.
        """
        # Few sources need it, and it is slow to load.
        from ingest.lineage.scripts.tracing import ScriptsTracer

        return ScriptsTracer(self._engine, scripts).trace()

    def same_type(self, one: str, other: str) -> bool:
        """Return whether these are spellings of one type, as `int` and `INTEGER` are."""
        return same_type(one, other, self._engine.lexer.name)

    def quote(self, name: str) -> str:
        """Return the name as a quoted identifier of the dialect."""
        return exp.to_identifier(name, quoted=True).sql(self._engine.dialect)

    def code_only(self, sql: str) -> str:
        """Return the SQL at the same length, with comments, strings and quoted names blanked."""
        return self._engine.lexer.skeleton(sql)


def trace_query(
    ctx: Context,
    namer: Namer,
    sql: str,
    target: str,
    *,
    database: str | None = None,
    schema: str | None = None,
) -> Lineage:
    """Return the lineage of the dataset with the URN `target`, from the SQL that defines it.

    Schemas come from the catalog, and `database` and `schema` complete the names in the SQL.
    What cannot be traced gives a warning and no edge, since an earlier edge may now be wrong.
    """
    ctx.types.check_urn(target)
    lineage = SqlTracer(ctx, namer).trace(Query(sql, TableSchema(target), database, schema))
    if lineage.problem:
        ctx.warn("A query cannot be traced", f"{target}: {lineage.problem}")
    for message, names in (
        ("Some columns cannot be traced for certain", lineage.untraced),
        ("A table's name is incomplete, so its URN may be wrong", lineage.incomplete_names),
    ):
        if names:
            ctx.warn(message, f"{target}: {', '.join(names)}")
    return lineage


def _definition(query: Query) -> Definition:
    ctes = {name: table._table for name, table in query.ctes.items()}
    defaults = defaults_of(query.database, query.schema)
    return Definition(query.sql, defaults, query.target._table, ctes)
