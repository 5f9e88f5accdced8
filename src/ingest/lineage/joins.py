"""Finds the pairs of columns by which a statement matches the rows of two tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from ingest.lineage.scope import FromItem, Scope
from ingest.lineage.values import CASTS, Origin, Value


class _Key(NamedTuple):
    source: FromItem
    column: Origin


def note_equalities(scope: Scope, conditions: Iterable[exp.Expr]) -> None:
    """Note each equality of two tables' columns that the conditions require."""
    for one, other in _equalities(conditions):
        if (left := _key(scope, one)) and (right := _key(scope, other)):
            _note(scope, left, right)


def note_where(scope: Scope, where: exp.Expr | None) -> None:
    """Note the joins in a WHERE clause, of its own tables or with those of an outer query."""
    if where and (len(scope.sources) > 1 or (scope.outer and scope.outer.sources)):
        note_equalities(scope, [where.this])


def note_shared(scope: Scope, split: int, name: str, mine: Value, theirs: Value) -> None:
    """Note a column of USING or NATURAL. The right side starts at `scope.sources[split]`."""
    left = _held(scope.sources[:split], name, mine)
    if left and (right := _held(scope.sources[split:], name, theirs)):
        _note(scope, left, right)


def _equalities(conditions: Iterable[exp.Expr]) -> Iterator[tuple[exp.Column, exp.Column]]:
    pending = [*conditions]
    while pending:
        kind = type(node := pending.pop())
        if kind is exp.And or kind is exp.Paren:
            pending += node.iter_expressions()
        elif kind is exp.EQ or kind is exp.NullSafeEQ:
            one, other = node.this, node.expression
            are_rows = type(one) is type(other) is exp.Tuple
            pairs = zip(one.expressions, other.expressions, strict=False) if are_rows else None
            for left, right in pairs or [(one, other)]:
                if (second := _column_in(right)) and (first := _column_in(left)):
                    yield first, second


def _column_in(node: exp.Expr) -> exp.Column | None:
    while type(node) is exp.Paren or type(node) in CASTS:
        node = node.this
    return node if type(node) is exp.Column and type(node.this) is exp.Identifier else None


def _key(scope: Scope, node: exp.Column) -> _Key | None:
    parts = [scope.trace.column_name(part) for part in node.parts]
    for split in range(min(3, len(parts) - 1), 0, -1):
        if source := scope.source(parts[:split]):
            origin = scope.of_source(source, parts[split:], node).value.copied
            return _Key(source, origin) if origin and not source.element else None
    if len(parts) > 1:
        return None
    sources = [*scope.sources, *(scope.outer.sources if scope.outer else ())]
    return _held(sources, parts[0], scope.column(parts, node).value)


def _held(sources: Sequence[FromItem], name: str, value: Value) -> _Key | None:
    """Return a column that has no qualifier, with the first of the sources that gives it."""
    if origin := value.copied:
        for source in sources:
            found = source.relation.find(name, exact=False)
            if found and found.value.origins == value.origins:
                return _Key(source, origin)
    return None


def _note(scope: Scope, one: _Key, other: _Key) -> None:
    if one.source is other.source:
        return
    # An alias is what tells two joins to one table from one join on two keys.
    if id(one.source) > id(other.source):
        one, other = other, one
    place = id(one.source), id(other.source), one.column.table.urn, other.column.table.urn
    _, keys = scope.trace.matches.setdefault(place, ((one.source, other.source), set()))
    keys.add((one.column.path, other.column.path))
