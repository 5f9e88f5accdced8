"""From a table's columns to the queries that measure them, and from their rows to a profile."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from ingest.api.builders import ColumnType
from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.model import Json
from ingest.model.record import Record
from ingest.relational.config import RelationalConfig
from ingest.relational.profiling.values import mean_text, time_text, value_text
from ingest.relational.tables import ReadError

COLUMNS_IN_A_QUERY = 100
_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)(?:\1(?!\w)|$)|(?<=value: ).+""", re.DOTALL)
_ORDERED = ("number", "date", "time")
_COMPARABLE = (*_ORDERED, "string", "enum", "boolean")
_TIMES = ("date", "time")
# These have times that Python lacks, such as infinity and years BC, so they are fetched as text.
_WIDER_TIMES = ("postgres", "duckdb")
# By dialect and native type: what to cast a column to, since it has no usable minimum as it is.
_CASTS = {("mysql", "bit"): "UBIGINT", ("postgres", "uuid"): "TEXT"}


class Measured(NamedTuple):
    """A column to measure."""

    name: str
    type: ColumnType
    path: str
    """Its `fieldPath` in the schema."""
    native_type: str = ""
    is_selectable: bool = True
    is_sensitive: bool = False
    """Its system protects it, so it is not sampled."""


Ask = Callable[[str], Sequence[Sequence[Any]]]


class Profiler:
    """Measures one database's tables through `ask`, which gives a query's rows.

    Any error costs only profiles. After an `IngestError`, no more queries are sent.
    """

    def __init__(
        self, config: RelationalConfig, dialect: str | None, ask: Ask, ctx: Context
    ) -> None:
        self._options, self._pattern = config.profiling, config.profile_pattern
        self._dialect, self._send, self._ctx = dialect, ask, ctx
        self._stopped_by: str | None = None

    def profile(
        self, name: str, path: Sequence[str], columns: Sequence[Measured], rows: int | None = None
    ) -> Record | None:
        """Return a table's profile. `path` names it in SQL, and `rows` saves counting them."""
        options = self._options
        if not self._pattern.allows(name):
            return None
        table = quoted_table(path)
        chosen = self.chosen(name, columns)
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
        except Exception as error:
            self._ctx.warn(
                "A table cannot be profiled", f"{name}: {safe_cause(error, path, columns)}"
            )
            if not fields:
                return None
        return Record("datasetProfile", body | ({"fieldProfiles": fields} if fields else {}))

    def ask(self, query: exp.Select) -> Sequence[Sequence[Any]]:
        """Return a query's rows, or raise `ReadError`."""
        if self._stopped_by is not None:
            raise ReadError(self._stopped_by, final=True)
        try:
            return [*self._send(query.sql(self._dialect))]
        except IngestError as error:
            self._stopped_by = str(error)
            raise ReadError(self._stopped_by, final=True) from error
        except Exception as error:
            # A driver raises what it likes for a value that it cannot convert.
            raise as_read_error(error) from None

    def chosen(self, name: str, columns: Sequence[Measured]) -> list[Measured]:
        """Return the columns that a table's profile measures."""
        if self._options.profile_table_level_only or not columns or not self._pattern.allows(name):
            return []
        selectable = (each for each in columns if each.is_selectable)
        kept = [each for each in selectable if not self._pattern.denies(f"{name}.{each.name}")]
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
        shown = [pair for pair in zip(columns, fields, strict=True) if pair[0].type in _COMPARABLE]
        if options.include_field_sample_values and shown:
            sampled = (self._fetched(column, self._cast(column)) for column, _ in shown)
            query = exp.select(*sampled).from_(table).limit(options.field_sample_values_limit)
            samples = self.ask(query)
            for place, (column, field) in enumerate(shown):
                found = (row[place] for row in samples if row[place] is not None)
                field["sampleValues"] = [_text(column, value) for value in found]
        return int(seen), fields

    def _measures(self, column: Measured) -> Iterator[tuple[str, exp.Expr]]:
        options, kind = self._options, column.type
        yield "present", exp.Count(this=_named(column))
        if options.include_field_distinct_count and kind in _COMPARABLE:
            yield "distinct", exp.Count(this=exp.Distinct(expressions=[_named(column)]))
        shows_text = options.include_field_text_extremes or options.include_field_sample_values
        if kind in _ORDERED or (kind == "string" and shows_text):
            if options.include_field_min_value:
                yield "min", self._fetched(column, exp.Min(this=self._typed(column)))
            if options.include_field_max_value:
                yield "max", self._fetched(column, exp.Max(this=self._typed(column)))
        if options.include_field_mean_value and kind == "number":
            # Some databases give a whole number for the mean of whole numbers.
            exact = self._dialect in ("mysql", "postgres", "sqlite")
            number = self._typed(column) if exact else exp.cast(_named(column), "DOUBLE")
            yield "mean", exp.Avg(this=number)

    def _fetched(self, column: Measured, value: exp.Expr) -> exp.Expr:
        as_text = column.type in _TIMES and self._dialect in _WIDER_TIMES
        return exp.cast(value, "TEXT") if as_text else value

    def _cast(self, column: Measured) -> exp.Expr:
        wanted = _CASTS.get((self._dialect or "", column.native_type.lower().partition("(")[0]))
        return exp.cast(_named(column), exp.DataType.Type[wanted]) if wanted else _named(column)

    def _typed(self, column: Measured) -> exp.Expr:
        """SQLite lets a column of any type hold text, which is no number and no time."""
        if self._dialect != "sqlite" or column.type not in _ORDERED:
            return self._cast(column)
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
        mean = found.pop("mean", None)
        field |= {key: _text(column, value) for key, value in found.items() if value is not None}
        return field if mean is None else field | {"mean": mean_text(mean)}

    def _row(self, query: exp.Select) -> Sequence[Any]:
        return next(iter(self.ask(query)), ())


def quoted_table(path: Sequence[str]) -> exp.Table:
    """Return a table's name for a query."""
    parts = [exp.to_identifier(part, quoted=True) for part in reversed(path)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))


def as_read_error(error: Exception) -> ReadError:
    """Return any error as one to report. The text of an unforeseen one may show a row's value."""
    if isinstance(error, ReadError):
        return error
    return ReadError(str(error) if isinstance(error, IngestError) else type(error).__name__)


def safe_cause(error: Exception, path: Sequence[str], columns: Sequence[Measured]) -> str:
    """Return an error's text with only names left in quotes, as a database may quote a row."""
    names = {*path, *(column.name for column in columns)}

    def shown(quoted: re.Match[str]) -> str:
        is_name = quoted[2] and (quoted[2] in names or names.issuperset(quoted[2].split(".")))
        return quoted[0] if is_name else "***"

    return _QUOTED.sub(shown, str(as_read_error(error)))


def _named(column: Measured) -> exp.Column:
    return exp.column(column.name, quoted=True)


def _text(column: Measured, value: object) -> str:
    return time_text(value) if column.type in _TIMES else value_text(value)
