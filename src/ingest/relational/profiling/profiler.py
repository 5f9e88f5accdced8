"""From a table's columns to the queries that measure them, and from their rows to a profile."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from ingest.api.builders import ColumnType
from ingest.api.context import Context
from ingest.model import Json
from ingest.model.record import Record
from ingest.relational.config import RelationalConfig
from ingest.relational.tables import ReadError

COLUMNS_IN_A_QUERY = 100
MAX_VALUE_LENGTH = 200
_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)(?:\1(?!\w)|$)|(?<=value: ).+""", re.DOTALL)
_ORDERED = ("number", "date", "time")
_COMPARABLE = (*_ORDERED, "string", "enum", "boolean")


class Measured(NamedTuple):
    """A column to measure."""

    name: str
    type: ColumnType
    path: str
    """Its `fieldPath` in the schema."""


Ask = Callable[[str], Sequence[Sequence[Any]]]


class Profiler:
    """Measures tables through `ask`, which gives a query's rows or raises `ReadError`."""

    def __init__(
        self, config: RelationalConfig, dialect: str | None, ask: Ask, ctx: Context
    ) -> None:
        self._options, self._pattern = config.profiling, config.profile_pattern
        self._dialect, self._ask, self._ctx = dialect, ask, ctx

    def profile(
        self, name: str, path: Sequence[str], columns: Sequence[Measured], rows: int | None = None
    ) -> Record | None:
        """Return a table's profile. `path` names it in SQL, and `rows` saves counting them."""
        options = self._options
        if not self._pattern.allows(name):
            return None
        table = quoted_table(path)
        chosen = [] if options.profile_table_level_only else self._chosen(name, columns)
        body: Json = {"timestampMillis": int(time.time() * 1000), "columnCount": len(columns)}
        fields: list[Json] = []
        seen = None
        try:
            for start in range(0, len(chosen), COLUMNS_IN_A_QUERY):
                seen = self._measure(
                    name, table, chosen[start : start + COLUMNS_IN_A_QUERY], fields
                )
            if seen == options.limit:
                body["partitionSpec"] = {"type": "QUERY", "partition": f"LIMIT {seen}"}
            elif seen is not None:
                rows = seen
            if rows is None:
                rows = self._row(exp.select("COUNT(*)").from_(table))[0]
            body["rowCount"] = int(rows)
        except ReadError as error:
            self._ctx.warn("A table cannot be profiled", f"{name}: {_cause(error, path, columns)}")
            if not fields:
                return None
        return Record("datasetProfile", body | ({"fieldProfiles": fields} if fields else {}))

    def _chosen(self, name: str, columns: Sequence[Measured]) -> list[Measured]:
        kept = [each for each in columns if not self._pattern.denies(f"{name}.{each.name}")]
        return kept[: self._options.max_number_of_fields_to_profile]

    def _measure(
        self, name: str, table: exp.Table, columns: list[Measured], into: list[Json]
    ) -> int:
        """Return the rows seen. A query that fails is halved, until one column is at fault."""
        try:
            seen, fields = self._query(table, columns)
        except ReadError as error:
            if error.final:
                raise
            # This raises if the fault is the table's.
            self._row(exp.select(_named(columns[0])).from_(table).limit(0))
            if len(columns) > 1:
                self._measure(name, table, columns[: len(columns) // 2], into)
                return self._measure(name, table, columns[len(columns) // 2 :], into)
            seen, fields = self._query(table, [columns[0]._replace(type="null")])
            message = "A column's type cannot be measured, so only its nulls are counted"
            self._ctx.warn(message, f"{name}.{columns[0].name}")
        into += fields
        return seen

    def _query(self, table: exp.Table, columns: list[Measured]) -> tuple[int, list[Json]]:
        options = self._options
        rows = exp.select(*map(_named, columns)).from_(table)
        measures = [dict(self._measures(column)) for column in columns]
        totals = exp.select("COUNT(*)", *(m for of_one in measures for m in of_one.values()))
        seen, *values = self._row(totals.from_(rows.limit(options.limit).subquery("sample")))
        remaining = iter(values)
        fields = [
            self._field(column, int(seen), {key: next(remaining) for key in of_one})
            for column, of_one in zip(columns, measures, strict=True)
        ]
        if options.include_field_sample_values:
            samples = self._ask(rows.limit(options.field_sample_values_limit).sql(self._dialect))
            for place, (column, field) in enumerate(zip(columns, fields, strict=True)):
                if column.type in _COMPARABLE:
                    found = (row[place] for row in samples)
                    field["sampleValues"] = [_text(value) for value in found if value is not None]
        return int(seen), fields

    def _measures(self, column: Measured) -> Iterator[tuple[str, exp.Expr]]:
        options, kind = self._options, column.type
        yield "present", exp.Count(this=_named(column))
        if options.include_field_distinct_count and kind in _COMPARABLE:
            yield "distinct", exp.Count(this=exp.Distinct(expressions=[_named(column)]))
        shows_text = options.include_field_text_extremes or options.include_field_sample_values
        if kind in _ORDERED or (kind == "string" and shows_text):
            if options.include_field_min_value:
                yield "min", exp.Min(this=self._typed(column))
            if options.include_field_max_value:
                yield "max", exp.Max(this=self._typed(column))
        if options.include_field_mean_value and kind == "number":
            # Some databases give a whole number for the mean of whole numbers.
            exact = self._dialect in ("mysql", "postgres", "sqlite")
            number = self._typed(column) if exact else exp.cast(_named(column), "DOUBLE")
            yield "mean", exp.Avg(this=number)

    def _typed(self, column: Measured) -> exp.Expr:
        """SQLite lets a column of any type hold text, which is no number and no time."""
        if self._dialect != "sqlite" or column.type not in _ORDERED:
            return _named(column)
        fits: exp.Expr = exp.Anonymous(this="typeof", expressions=[_named(column)]).isin(
            "integer", "real"
        )
        if column.type != "number":
            fits = exp.or_(fits, exp.Anonymous(this="julianday", expressions=[_named(column)]))
        return exp.case().when(fits, _named(column))

    def _field(self, column: Measured, rows: int, found: Json) -> Json:
        field: Json = {"fieldPath": column.path}
        present = int(found.pop("present"))
        if self._options.include_field_null_count:
            field["nullCount"] = rows - present
            field |= {"nullProportion": (rows - present) / rows} if rows else {}
        if (distinct := found.pop("distinct", None)) is not None:
            field["uniqueCount"] = int(distinct)
            field |= {"uniqueProportion": int(distinct) / present} if present else {}
        if found.get("mean") is not None:
            found["mean"] = float(found["mean"])
        return field | {key: _text(value) for key, value in found.items() if value is not None}

    def _row(self, query: exp.Select) -> Sequence[Any]:
        return next(iter(self._ask(query.sql(self._dialect))), ())


def quoted_table(path: Sequence[str]) -> exp.Table:
    """Return a table's name for a query."""
    parts = [exp.to_identifier(part, quoted=True) for part in reversed(path)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))


def _cause(error: ReadError, path: Sequence[str], columns: Sequence[Measured]) -> str:
    """A database may quote the row that it stumbled on, so only quoted names are kept."""
    names = {*path, *(column.name for column in columns)}

    def shown(quoted: re.Match[str]) -> str:
        is_name = quoted[2] and (quoted[2] in names or names.issuperset(quoted[2].split(".")))
        return quoted[0] if is_name else "***"

    return _QUOTED.sub(shown, str(error))


def _named(column: Measured) -> exp.Column:
    return exp.column(column.name, quoted=True)


def _text(value: object) -> str:
    return str(value)[:MAX_VALUE_LENGTH]
