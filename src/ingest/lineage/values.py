"""Defines what tracing works with: tables, values with their origins, and relations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

from sqlglot import exp

from ingest.model.field_paths import simple_path
from ingest.model.joins import TableJoin
from ingest.model.operations import only_tests

How = exp.Expr | str | None
CASTS = (exp.Cast, exp.TryCast)


@dataclass(frozen=True, eq=False)
class TableSchema:
    """Describes a table for tracing. Each is equal only to itself, and results hand it back."""

    urn: str
    columns: Sequence[str] = ()
    """The columns that are known. A struct's field has a dotted path, after its parent's."""
    complete: bool = False
    """`columns` are all of them, in order."""

    def has_column(self, path: str) -> bool:
        """Return whether this is a known column, or a known field of one."""
        return path in self._table.columns or path.lower() in self._table.nested

    @cached_property
    def _table(self) -> "TableState":
        return table_with(self.urn, self.columns, self.complete, given=self)


@dataclass(frozen=True, eq=False)
class TableState(TableSchema):
    """Describes a table as the tracer sees it.

    It is equal only to itself, so that a cached result can check its inputs at no cost.
    """

    columns: tuple[str, ...] = ()
    """The top-level ones."""
    nested: Mapping[str, str] = field(default_factory=dict)
    """The dotted paths of struct fields, by their lower case."""
    content: "Relation | None" = None
    """What a temporary table holds, in terms of permanent ones."""
    sources: frozenset["TableState"] = frozenset()
    """The permanent tables that fed a temporary one."""
    uses: frozenset["Use"] = frozenset()
    """How the statements that filled a temporary table used permanent columns."""
    joins: frozenset[TableJoin] = frozenset()
    """How they joined permanent tables."""
    plain: bool = False
    """It is known not to be a family of shards."""
    partition: bool = False
    """It was named by one of its partitions, whose replacement leaves the others."""
    given: TableSchema | None = None
    """What a plugin described it with."""

    @property
    def _table(self) -> "TableState":
        return self

    @cached_property
    def fields_in(self) -> dict[str, list[str]]:
        """The names of each struct's own fields, by its path."""
        found: dict[str, list[str]] = {}
        for parent, _, name in (path.rpartition(".") for path in self.nested.values()):
            found.setdefault(parent, []).append(name)
        return found

    @property
    def relation(self) -> "Relation":
        return _relation_of(self) if self.content is None else self.content

    def spelling(self, column: str, *, exact: bool) -> str:
        found = self.relation.named(column, exact=exact)
        return found.name if found else column


def table_with(
    urn: str,
    field_paths: Iterable[str],
    complete: bool,
    plain: bool = False,
    given: TableSchema | None = None,
) -> TableState:
    """Build a table from its schema's field paths, with the nested ones set apart."""
    paths = dict.fromkeys(map(simple_path, field_paths))
    # A dot is part of a name unless what stands before it is a column too.
    nested = {path.lower(): path for path in paths if path.rpartition(".")[0] in paths}
    columns = tuple([path for path in paths if path.lower() not in nested] if nested else paths)
    return TableState(urn, columns, complete and bool(columns), nested, plain=plain, given=given)


class Origin(NamedTuple):
    table: TableState
    path: str
    """A column or a field of one. Empty for the row of a table whose columns are unknown."""


_NO_ORIGINS = frozenset[Origin]()
Use = tuple[Origin, str]
"""A column, and one of `model.uses.USES`. A whole row's use is `UNKNOWN`."""


class Branch(NamedTuple):
    """Holds some of a value's origins, with the expression that those pass through."""

    origins: frozenset[Origin]
    how: How
    test: How = None
    """An inner query's count or test of them. Nothing that is computed from it shows them."""


@dataclass(slots=True)
class Value:
    """Says where the value of an expression comes from."""

    origins: frozenset[Origin] = frozenset()
    how: How = None
    """The expression that last computed it. None for a plain copy."""
    addressable: bool = True
    """It is its origins, or elements of them, so its fields are theirs."""
    fields: "Relation | None" = None
    """The parts of a struct that the SQL itself put together."""
    doubtful: bool = False
    """Something may flow into it that could not be traced."""
    below: str = ""
    """It is this field of its origins, such as `.city`, which no schema lists."""
    only_ambiguous: bool = False
    """All of the doubt is about which table has a column, among those without a schema."""
    branches: tuple[Branch, ...] = ()
    """Its origins by their own expressions, if `how` may not tell of all, as after a UNION."""
    only_cast: bool = False
    """`how` does nothing but give a plain copy another type."""

    @property
    def copied(self) -> Origin | None:
        """The one column that it is, unchanged but for a cast."""
        is_plain = self.only_cast or (self.how is None and self.addressable)
        if not is_plain or len(self.origins) != 1 or self.doubtful or self.below:
            return None
        (origin,) = self.origins
        return origin if origin.path and origin.table.urn else None

    @property
    def all_branches(self) -> tuple[Branch, ...]:
        return self.branches or (Branch(self.origins, self.how),)

    def as_argument(self) -> "Value":
        """Return an inner query's column as an expression's input, with its tests marked."""
        if self.how is None:
            return self
        marked = [
            Branch(origins, how, test or (how if how and only_tests(how) else None))
            for origins, how, test in self.all_branches
        ]
        return replace(self, branches=(*marked,)) if any(b.test for b in marked) else self

    def through(self, how: How) -> "Value":
        """Return it as the result of an expression that leaves its origins and fields alone."""
        return replace(self, how=how, branches=_branches_through([self], how), only_cast=False)

    def in_words(self, describe: Callable[[How], str | None]) -> "Value":
        """Return it with its expressions as text."""
        branches = _distinct(
            Branch(b.origins, describe(b.how), describe(b.test)) for b in self.branches
        )
        return replace(self, how=describe(self.how), branches=branches)

    @property
    def is_in_columns(self) -> bool:
        """It comes from columns, and not from a whole row whose columns are unknown."""
        return bool(self.origins) and all(path for _, path in self.origins)

    def member(self, name: str, how: How = None) -> "Value":
        if self.fields is not None:
            found = self.fields.find(name, exact=False)
            return found.value if found else DOUBT
        if self.only_cast:
            return replace(self, only_cast=False)
        if not self.addressable:
            return replace(self, below=f"{self.below}.{name}") if self.below else self
        paths = [(t, t.nested.get(f"{p}.{name}".lower()) if p else name) for t, p in self.origins]
        if all(path for _, path in paths):
            origins = frozenset(Origin(t, p or "") for t, p in paths)
            return replace(self, origins=origins, branches=())
        return replace(self.through(self.how or how or name), addressable=False, below=f".{name}")

    def shaped_by(self, condition: "Value") -> "Value":
        """Return it as picked by a condition, which flows into it and into any of its fields."""
        if not (condition.origins or condition.doubtful):
            return self.through(condition.how)
        fields = self.known_members()
        parts = [item.under(condition) for item in fields.items] if fields else None
        whole = combined([self, condition], condition.how)
        return replace(whole, fields=Relation(parts)) if parts else whole

    def known_members(self) -> "Relation | None":
        """Return the fields of a struct, if all of them are known."""
        if self.fields is not None or not self.addressable:
            return self.fields
        names: list[str] | None = None
        for table, path in self.origins:
            own = table.fields_in.get(path, [])
            if names not in (None, own):
                return None
            names = own
        return Relation([Col(name, self.member(name)) for name in names]) if names else None


CONSTANT = Value(addressable=False)
DOUBT = Value(addressable=False, doubtful=True)
AMBIGUOUS = Value(addressable=False, doubtful=True, only_ambiguous=True)


class Col(NamedTuple):
    name: str
    value: Value

    def under(self, condition: Value) -> "Col":
        return Col(self.name, self.value.shaped_by(condition))


class Star(NamedTuple):
    """Stands for columns of unknown names and number: the fields of `row`, except for `hidden`."""

    row: Value
    hidden: frozenset[str] = frozenset()
    everything: bool = False
    """All are hidden: it only says that the places of the columns beside it are unknown."""
    condition: Value | None = None
    """What picked the row, and so flows into each of its columns."""

    def under(self, condition: Value) -> "Star":
        both = self.condition.shaped_by(condition) if self.condition else condition
        return self._replace(condition=both)

    def column(self, name: str, how: How) -> Value:
        found = self.row.member(name, how)
        return found.shaped_by(self.condition) if self.condition else found


Narrow = Callable[[list[Star], str], list[Star]]
"""Returns those of several stars that may hold a name."""


class Relation:
    """Holds the columns of a table or a query in order, with a `Star` for any that are unknown."""

    def __init__(self, items: Sequence[Col | Star]) -> None:
        self.items = items
        self.stars = [item for item in items if type(item) is Star]
        self._by_name: dict[str, list[Col]] | None = None

    @property
    def columns(self) -> list[Col]:
        return [item for item in self.items if type(item) is Col]

    def named(self, name: str, *, exact: bool) -> Col | None:
        """Return the column that is known by this name."""
        if self._by_name is None:
            self._by_name = {}
            for column in self.columns:
                self._by_name.setdefault(column.name.lower(), []).append(column)
        alike = self._by_name.get(name.lower())
        if not alike:
            return None
        if len(alike) == 1 and not (exact and self.stars):
            return alike[0]
        if exact:
            same = [column for column in alike if column.name == name]
            alike = same if same or self.stars else alike
        if not alike or all(c.value.origins == alike[0].value.origins for c in alike[1:]):
            return alike[0] if alike else None
        return Col(name, DOUBT)

    def unlisted(self, name: str, how: How = None, narrow: Narrow | None = None) -> Col | None:
        """Return a column that only a star can hold. Of two such stars, neither is guessed."""
        stars = [s for s in self.stars if not s.everything and name.lower() not in s.hidden]
        if narrow and len(stars) > 1:
            stars = narrow(stars, name)
        if len(stars) < 2:
            return Col(name, stars[0].column(name, how)) if stars else None
        first, *others = stars
        if all(star.row.origins == first.row.origins and not star.row.doubtful for star in others):
            return Col(name, replace(first.column(name, how), below=""))
        return Col(name, DOUBT if any(star.row.doubtful for star in stars) else AMBIGUOUS)

    def find(self, name: str, *, exact: bool) -> Col | None:
        return self.named(name, exact=exact) or self.unlisted(name)

    def without(self, names: Iterable[str]) -> "Relation":
        gone = frozenset(name.lower() for name in names)
        return Relation(
            [
                item._replace(hidden=item.hidden | gone) if isinstance(item, Star) else item
                for item in self.items
                if isinstance(item, Star) or item.name.lower() not in gone
            ]
        )

    def by_position(self, width: int, *, exact_width: bool = True) -> list[Value]:
        """Return the first `width` values. Past a star, places count from the end if they can."""
        values = [item.value if isinstance(item, Col) else None for item in self.items]
        if not self.stars:
            return [value or DOUBT for value in values[:width]] + [DOUBT] * (width - len(values))
        head = values[: values.index(None)]
        tail = values[len(values) - values[::-1].index(None) :] if exact_width else []
        if len(head) + len(tail) > width:
            tail = []
        middle = [None] * (width - len(head) - len(tail))
        return [value or DOUBT for value in [*head, *middle, *tail][:width]]

    def renamed(self, names: Sequence[str]) -> "Relation":
        """Return it with a column list applied, which may be shorter than the relation."""
        if not names:
            return self
        values = self.by_position(len(names), exact_width=False)
        within_known = not any(isinstance(item, Star) for item in self.items[: len(names)])
        rest = self.items[len(names) :] if within_known else [Star(DOUBT)]
        return Relation([*map(Col, names, values), *rest])

    def as_value(self, how: How) -> Value:
        """Return a whole row as one struct."""
        stars = [star for star in self.stars if not star.everything]
        # The unknown fields of a struct are all within its column, unlike a table's columns.
        structs = [star.column("", how) for star in stars if star.row.is_in_columns]
        whole = combined([*(column.value for column in self.columns), *structs], how)
        return Value(whole.origins, how, False, self, whole.doubtful or len(structs) < len(stars))


NO_COLUMNS = Relation([])
OPAQUE = Relation([Star(DOUBT)])
UNPLACED = Star(CONSTANT, everything=True)


@lru_cache(250)
def _relation_of(table: TableState) -> Relation:
    """Build a table's relation. Only the latest are kept, as each is ten times a table's size."""
    known = [Col(name, Value(frozenset([Origin(table, name)]))) for name in table.columns]
    unknown = [] if table.complete else [Star(Value(frozenset([Origin(table, "")])))]
    return in_unknown_order(known, unknown)


def in_unknown_order(columns: Sequence[Col], stars: Sequence[Star]) -> Relation:
    """Build a relation in which, if it has a star, no column's place can be counted."""
    stars = [star for star in stars if not star.everything] or stars
    return Relation([*stars, *columns, *([UNPLACED] if stars and columns else [])])


def emptied(relation: Relation) -> Relation:
    """Return the same columns, with nothing in them."""
    return Relation(
        [
            Col(item.name, CONSTANT) if isinstance(item, Col) else item._replace(row=CONSTANT)
            for item in relation.items
        ]
    )


def combined(values: Sequence[Value], how: How) -> Value:
    """Return the result of a function. Which part of it came from which field is lost."""
    doubts = [value.only_ambiguous for value in values if value.doubtful]
    return Value(
        _NO_ORIGINS.union(*[value.origins for value in values]),
        how,
        False,
        OPAQUE if any(value.fields is not None for value in values) else None,
        bool(doubts),
        only_ambiguous=all(doubts) if doubts else False,
        branches=_branches_through(values, how),
    )


def _branches_through(values: Sequence[Value], how: How) -> tuple[Branch, ...]:
    """Return the branches of an expression's result. Its inputs' counts and tests stay apart."""
    tests = [b._replace(how=how) for value in values for b in value.branches if b.test]
    if not tests:
        return ()
    others = (b.origins for value in values for b in value.all_branches if not b.test)
    return _distinct([Branch(_NO_ORIGINS.union(*others), how), *tests])


def _distinct(branches: Iterable[Branch]) -> tuple[Branch, ...]:
    """Return the branches that have origins, with those of the same expression joined."""
    found: dict[object, Branch] = {}
    for each in branches:
        # To compare syntax trees would mean to walk them.
        key = tuple(id(e) if isinstance(e, exp.Expr) else e for e in (each.how, each.test))
        if known := found.get(key):
            found[key] = known._replace(origins=known.origins | each.origins)
        elif each.origins:
            found[key] = each
    return (*found.values(),)


def either(first: Value, second: Value) -> Value:
    """Return a value that is one or the other, as in a UNION."""
    live = [v for v in (first, second) if v.origins or v.doubtful or v.fields is not None]
    if len(live) < 2:
        return live[0] if live else first
    fields, doubts = None, [value.only_ambiguous for value in live if value.doubtful]
    if first.fields is not None or second.fields is not None:
        parts = [value.fields or Relation([Star(value)]) for value in live]
        fields = united_by_name(*parts)
    how = first.how or second.how
    return Value(
        first.origins | second.origins,
        how,
        all(value.addressable for value in live if value.origins),
        fields,
        bool(doubts),
        only_ambiguous=all(doubts) if doubts else False,
        branches=_distinct(first.all_branches + second.all_branches) if how else (),
    )


def any_of(values: Iterable[Value]) -> Value:
    return reduce(either, values, CONSTANT)


def united(left: Relation, right: Relation) -> Relation:
    """Return the rows of both, matched by position, under the left one's names."""
    if left.items == right.items:
        return left
    values = right.by_position(len(left.items), exact_width=not left.stars)
    items: list[Col | Star] = []
    aligned = True
    for item, other in zip(left.items, values, strict=True):
        if isinstance(item, Star):
            aligned = False
            items.append(item._replace(row=replace(item.row, doubtful=True, only_ambiguous=False)))
        else:
            items.append(Col(item.name, either(item.value, other if aligned else DOUBT)))
    return Relation(items)


def united_by_name(left: Relation, right: Relation) -> Relation:
    names: dict[str, str] = {}
    for column in (*left.columns, *right.columns):
        names.setdefault(column.name.lower(), column.name)
    columns = [
        Col(name, any_of(c.value for side in (left, right) if (c := side.find(name, exact=False))))
        for name in names.values()
    ]
    stars = [*left.stars, *right.stars]
    match [[star for star in side.stars if not star.everything] for side in (left, right)]:
        case [[one], [other]]:
            conditions = [star.condition for star in (one, other) if star.condition]
            condition = any_of(conditions) if conditions else None
            stars = [Star(either(one.row, other.row), one.hidden | other.hidden, False, condition)]
    return in_unknown_order(columns, stars)
