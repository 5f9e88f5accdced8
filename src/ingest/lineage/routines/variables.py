"""Keeps what a script's variables hold, so that lineage passes through them.

A variable that was read from a table is a temporary table of the connection, with one column. The
engine's cache tells tables apart by identity, so each function here returns the same object for
the same input.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

from ingest.lineage.tables import VARIABLE, Connection, Path
from ingest.lineage.values import (
    CONSTANT,
    DOUBT,
    OPAQUE,
    Col,
    Relation,
    TableState,
    Value,
    united,
    united_by_name,
)

_CACHED = 2000
_TEXTS_KEPT = 1000
UNKNOWN_ROWS = TableState("", content=OPAQUE)
TRIGGER_ROWS = ("new", "old")


def _key(name: str) -> Path:
    return "", VARIABLE + name


def _holding(value: Value, rows: TableState) -> TableState:
    return replace(rows, urn="", content=Relation([Col("value", value)]))


@lru_cache(_CACHED)
def column_of(rows: TableState, place: int, width: int) -> TableState:
    """Return the variable that takes one of the rows' `width` columns."""
    return _holding(rows.relation.by_position(width)[place], rows)


@lru_cache(_CACHED)
def record_of(rows: TableState, *, is_certain: bool = True) -> TableState:
    """Return the variable that takes a whole row. One column may be a plain value too."""
    relation = rows.relation
    if len(relation.items) != 1 or relation.stars:
        return _holding(relation.as_value(None), rows)
    value = relation.columns[0].value
    is_struct = value.fields is not None and not is_certain
    return _holding(value if is_struct else replace(value, fields=relation), rows)


@lru_cache(_CACHED)
def rows_of(names: tuple[str, ...], variables: tuple[TableState | None, ...]) -> TableState:
    """Return one row that is made of these variables, or of the fields of a single record."""
    held = [variable for variable in variables if variable]
    values = [each.relation.by_position(1)[0] if each else CONSTANT for each in variables]
    fields = values[0].fields if len(values) == 1 else None
    return TableState(
        "",
        content=fields or Relation([*map(Col, names, values)]),
        sources=frozenset[TableState]().union(*(each.sources for each in held)),
        uses=frozenset().union(*(each.uses for each in held)),
    )


@lru_cache(_CACHED)
def with_field(record: TableState | None, name: str, field: TableState | None) -> TableState:
    """Return a record after an assignment to one of its fields."""
    old = record.relation.by_position(1)[0].fields if record else None
    value = field.relation.by_position(1)[0] if field else CONSTANT
    fields = Relation([*(old.without([name]).items if old else ()), Col(name, value)])
    return _holding(fields.as_value(None), rows_of(("", ""), (record, field)))


@lru_cache(_CACHED)
def renamed(rows: TableState, names: tuple[str, ...]) -> TableState:
    return replace(rows, content=rows.relation.renamed(names))


@lru_cache(_CACHED)
def either_table(one: TableState, other: TableState, *, by_name: bool = True) -> TableState:
    """Return a table that holds what one of these does."""
    if one is other:
        return one
    content = (united_by_name if by_name else united)(one.relation, other.relation)
    sources, uses = one.sources | other.sources, one.uses | other.uses
    joins = one.joins | other.joins
    if (content.items, sources, uses, joins) == (
        one.relation.items,
        one.sources,
        one.uses,
        one.joins,
    ):
        return one
    return replace(one, content=content, sources=sources, uses=uses, joins=joins)


@lru_cache(_CACHED)
def also_from(table: TableState, feeder: TableState) -> TableState:
    """Return a temporary table that depends on what `feeder` was read from too."""
    if feeder.sources <= table.sources and feeder.uses <= table.uses:
        return table
    return replace(table, sources=table.sources | feeder.sources, uses=table.uses | feeder.uses)


UNKNOWN_VALUE = _holding(DOUBT, UNKNOWN_ROWS)


class State(NamedTuple):
    """Holds all that may differ between the branches of a script."""

    temporary: dict[Path, TableState]
    texts: dict[str, str]


class Variables:
    """Reads and changes the variables, cursors and prepared statements of a connection."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def declare(self, names: Sequence[str]) -> None:
        for name in names:
            self.set(name, None)
        self._connection.variables |= {*names}

    def is_declared(self, name: str) -> bool:
        return name in self._connection.variables

    def get(self, name: str) -> TableState | None:
        return self._connection.temporary.get(_key(name))

    def text(self, name: str) -> str | None:
        """Return the string that a variable is known to hold."""
        return self._connection.texts.get(name)

    def set(self, name: str, value: TableState | None, text: str | None = None) -> None:
        connection = self._connection
        if value:
            connection.temporary[_key(name)] = value
        else:
            connection.temporary.pop(_key(name), None)
        # A name such as @total needs no declaration, and is no column's in any case.
        if value and name.startswith("@"):
            connection.variables |= {name}
        connection.texts.pop(name, None)
        if text is not None:
            connection.texts[name] = text
            if len(connection.texts) > _TEXTS_KEPT:
                del connection.texts[next(iter(connection.texts))]

    def clear(self) -> None:
        """Forget all variables, as SQL Server does at the end of a batch."""
        connection = self._connection
        for name in (*connection.variables, *connection.texts):
            if name.startswith("@"):
                self.set(name, None)
        connection.variables = frozenset()

    def state(self) -> State:
        return State({**self._connection.temporary}, {**self._connection.texts})

    def restore(self, *states: State) -> None:
        """Go on from a state, or from any of several."""
        keys = {key: None for state in states for key in state.temporary}
        self._connection.temporary = {
            key: reduce(either_table, (s.temporary[key] for s in states if key in s.temporary))
            for key in keys
        }
        self._connection.texts = {
            name: text
            for state in states
            for name, text in state.texts.items()
            # A cursor or a prepared statement that a branch lacks cannot be used after that one.
            if all(s.texts.get(name, text if " " in name else None) == text for s in states)
        }

    @contextmanager
    def hidden(self, *, shares_marked: bool) -> Iterator[None]:
        """Hide the caller's variables from a routine, but for MySQL's @names if they are shared."""
        connection, outer, declared = self._connection, self.state(), self._connection.variables

        def is_local(name: str) -> bool:
            # In PostgreSQL, it is the function that a trigger calls which uses its rows.
            if name in TRIGGER_ROWS and name in declared:
                return False
            return not (shares_marked and name.startswith(("@", "query ")))

        def keep_shared(others: State, names: frozenset[str]) -> None:
            def is_own(key: Path) -> bool:
                return key[-1].startswith(VARIABLE) and is_local(key[-1].removeprefix(VARIABLE))

            tables, texts = connection.temporary.items(), connection.texts.items()
            connection.temporary = {key: table for key, table in tables if not is_own(key)}
            connection.temporary |= {k: t for k, t in others.temporary.items() if is_own(k)}
            connection.texts = {name: text for name, text in texts if not is_local(name)}
            connection.texts |= {n: text for n, text in others.texts.items() if is_local(n)}
            shared = (name for name in connection.variables if not is_local(name))
            connection.variables = names.union(shared)

        keep_shared(State({}, {}), frozenset())
        try:
            yield
        finally:
            keep_shared(outer, declared)
