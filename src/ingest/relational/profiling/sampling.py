"""Reading some rows of a table to see what its columns hold. The values stay in this process."""

import re
from collections.abc import Sequence

from sqlglot import exp

from ingest.api.context import Context
from ingest.api.work_unit import WorkUnit
from ingest.classification.kinds import KINDS
from ingest.classification.marks import column_types, table_name
from ingest.classification.names import classify_table
from ingest.classification.values import holds_personal_value, passed_checks, texts_of
from ingest.model.propagation import SECRET_PREFIX
from ingest.model.record import Record
from ingest.relational.config import RelationalConfig
from ingest.relational.profiling.privacy import ProfileGuard, drop_values, fields_with_values
from ingest.relational.profiling.profiler import (
    COLUMNS_IN_A_QUERY,
    Measured,
    Profiler,
    quoted_table,
    safe_cause,
)
from ingest.relational.tables import ReadError

_LONGEST_TEXT = 320
_FRACTIONAL = re.compile(r"(?i)float|double|real|money|, ?[1-9]")
_TEXT = re.compile(r"(?i)char|text|string|clob")
_UNSAMPLED = "A sample cannot be read, so values are not checked and earlier marks stay"

Samples = dict[str, list[str] | None]
"""By a column's name in SQL, some of its values, or None if they could not be read."""


class Sampler:
    """Checks the values of one database's tables, for profiles and for `classification`."""

    def __init__(self, config: RelationalConfig, profiler: Profiler, ctx: Context) -> None:
        self._profiling, self._classification = config.profiling, config.classification
        self._profiler, self._ctx = profiler, ctx

    def inspect(
        self,
        unit: WorkUnit,
        name: str,
        path: Sequence[str],
        columns: Sequence[Measured],
        profile: Record | None,
    ) -> None:
        """Note in a unit what its values are, and take the personal ones out of its profile.

        `columns` are those that a query may read.
        """
        options, classifies = self._profiling, self._classification.takes(name)
        profiled = self._profiler.chosen(name, columns) if options.enabled else []
        if not (profiled or classifies):
            return
        types = column_types(unit)
        # Snowflake's columns are in lower case in the schema, and not in SQL.
        listed = {each.name: _listed_name(each, types) for each in columns}
        named = {k: found.kind for k, found in classify_table(table_name(unit), types).items()}
        rows = options.classify_sample_size if profiled else 0
        wanted = {each.name for each in profiled} if rows else set()
        if classifies and self._classification.sample_size:
            rows, pattern = max(rows, self._classification.sample_size), self._classification
            wanted |= {k for k, v in listed.items() if pattern.column_pattern.allows(f"{name}.{v}")}
        chosen = [
            c for c in columns if c.name in wanted and _may_tell(c, named.get(listed[c.name]))
        ]
        samples: Samples = dict.fromkeys(each.name for each in chosen)
        # A table that could not be profiled has been reported, and would only fail again.
        if profile or classifies:
            self._read(name, path, chosen, rows, samples)
        for column, texts in samples.items():
            known = listed[column]
            unit._sampled[known] = passed_checks(texts, named.get(known)) if texts else None
        if classifies:
            read = {listed[column]: texts for column, texts in samples.items() if texts}
            self._classification.mark(unit, name, read, self._ctx)
        if profile and not options.include_sensitive_field_values:
            _hide(unit, profile, {each.path: each for each in profiled}, listed, samples)

    def _read(
        self, name: str, path: Sequence[str], columns: list[Measured], rows: int, into: Samples
    ) -> None:
        try:
            for start in range(0, len(columns), COLUMNS_IN_A_QUERY):
                some = columns[start : start + COLUMNS_IN_A_QUERY]
                self._query(name, quoted_table(path), some, rows, into)
        except Exception as error:
            self._ctx.warn(_UNSAMPLED, f"{name}: {safe_cause(error, path, columns)}")

    def _query(
        self, name: str, table: exp.Table, columns: list[Measured], rows: int, into: Samples
    ) -> None:
        """A query that fails is halved, until one column is at fault."""
        try:
            found = self._profiler.ask(exp.select(*map(_cut, columns)).from_(table).limit(rows))
        except ReadError as error:
            if error.final:
                raise
            # This raises if the fault is the table's.
            self._profiler.ask(exp.select("1").from_(table).limit(1))
            if len(columns) == 1:
                self._ctx.warn(_UNSAMPLED, f"{name}.{columns[0].name}")
                return
            self._query(name, table, columns[: len(columns) // 2], rows, into)
            self._query(name, table, columns[len(columns) // 2 :], rows, into)
            return
        for place, column in enumerate(columns):
            into[column.name] = texts_of(row[place] for row in found)


def _listed_name(column: Measured, types: dict[str, str]) -> str:
    return column.name.lower() if column.name not in types else column.name


def _may_tell(column: Measured, kind: str | None) -> bool:
    """Whether a column's values are worth reading. Secrets are never read."""
    is_secret = kind and KINDS[kind].prefix == SECRET_PREFIX
    if is_secret or column.is_sensitive or not column.is_selectable:
        return False
    is_whole = column.type == "number" and not _FRACTIONAL.search(column.native_type)
    return is_whole or column.type == "string"


def _cut(column: Measured) -> exp.Expr:
    """Return a column for a query, with long text cut short."""
    named = exp.column(column.name, quoted=True)
    if column.type != "string":
        return named
    start, length = exp.Literal.number(1), exp.Literal.number(_LONGEST_TEXT)
    # A UUID or an address needs the cast, which not every database has for its own text types.
    text = named if _TEXT.search(column.native_type) else exp.cast(named, "TEXT")
    return exp.Substring(this=text, start=start, length=length)


def _hide(
    unit: WorkUnit,
    profile: Record,
    columns: dict[str, Measured],
    listed: dict[str, str],
    samples: Samples,
) -> None:
    """Drop values here, so that those which are known to be personal never reach the spool."""
    profiled = WorkUnit(unit.urn, unit.aspects, series=[profile])
    ProfileGuard().drop_sensitive_values(profiled)
    for field in fields_with_values(profiled):
        column = columns[field["fieldPath"]]
        texts = samples.get(column.name, [])
        # The least and the greatest value may be from rows that the sample did not reach.
        shown = [field.get("min"), field.get("max"), *field.get("sampleValues", ())]
        if (
            texts is None
            or unit._sampled.get(listed[column.name])
            or holds_personal_value(texts_of(shown))
            or (column.type == "string" and holds_personal_value(texts))
        ):
            drop_values(field)
