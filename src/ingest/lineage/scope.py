"""What the names in one SELECT, UPDATE or MERGE refer to."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from ingest.lineage.trace import Trace
from ingest.lineage.values import CONSTANT, DOUBT, Col, Origin, Relation, Table, Value

_PSEUDO_COLUMN = re.compile(
    r"_partition(time|date)|_table_suffix|_file_name|_metadata|metadata\$\w+|\$\w+|rowid|_rowid_"
    r"|rownum|ctid|tableoid|xmin|xmax|input__file__name|grouping__id|sysdate|systimestamp"
    r"|(current|session)_(user|role|schema|catalog|date|time|timestamp)|localtime(stamp)?"
)


class Source(NamedTuple):
    """One item of a FROM clause."""

    name: tuple[str, ...]
    """Its alias, or else a table's name as it was written, as `Trace.key`s."""
    relation: Relation
    table: Table | None = None
    element: Value | None = None
    """What its name stands for, if it is an array's element."""


class Cte(NamedTuple):
    relation: Relation
    inputs: set[Table]


@dataclass
class Scope:
    trace: Trace
    subquery: Callable[[exp.Expr, "Scope"], Relation]
    outer: "Scope | None" = None
    ctes: dict[str, Callable[[], Cte | None]] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    visible: Relation = field(default_factory=lambda: Relation([]))
    """What `*` gives, and where a bare name is looked up."""
    aliases: dict[str, Value] = field(default_factory=dict)
    self_contained: bool = False
    """A name that its own tables may hold is not from an outer query."""
    filtering: bool = False

    def inner(self) -> "Scope":
        return Scope(self.trace, self.subquery, self, self.ctes)

    def beside(self) -> "Scope":
        """For a query that sees what this one sees from outside, and none of its tables."""
        return Scope(self.trace, self.subquery, self.outer, self.ctes)

    def add(self, source: Source, *, visible: bool = True) -> None:
        self.sources.append(source)
        if visible:
            self.trace.spend(len(self.visible.items) + len(source.relation.items))
            self.visible = Relation([*self.visible.items, *source.relation.items])

    def source(self, name: Sequence[str]) -> Source | None:
        wanted = tuple(map(self.trace.key, name))
        for scope in self._outwards():
            if found := [s for s in scope.sources if _ends_alike(s.name, wanted)]:
                exact = [source for source in found if source.name == wanted]
                return (exact or found)[0] if len(exact or found) == 1 else None
        return None

    def column(self, parts: Sequence[str], node: exp.Expr) -> Col:
        """A dotted name: perhaps a table, then a column, then fields."""
        for split in range(min(3, len(parts) - 1), 0, -1):
            if source := self.source(parts[:split]):
                found, fields = self._of_source(source, parts[split], node), parts[split + 1 :]
                break
        else:
            if len(parts) > 1 and not self.trace.traits.dotted_fields:
                sequence = parts[-1].lower() in ("nextval", "currval")
                return Col(parts[-1], CONSTANT if sequence else DOUBT)
            found, fields = self._bare(parts[0], node), parts[1:]
        for name in fields:
            found = Col(name, found.value.member(name, node))
        return found

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def _of_source(self, source: Source, name: str, node: exp.Expr) -> Col:
        relation = source.relation
        if found := relation.named(name, exact=self.trace.traits.exact_columns):
            return found
        if source.element:
            return Col(name, source.element.member(name, node))
        if _PSEUDO_COLUMN.fullmatch(name.lower()):
            return Col(name, CONSTANT)
        if found := relation.unlisted(name, node):
            return found
        # The statement ran, so the column is newer than the schema that we know.
        table = source.table
        lasting = table and table.content is None and relation is table.relation
        return Col(name, Value(frozenset([Origin(table, name)])) if table and lasting else DOUBT)

    def _bare(self, name: str, node: exp.Expr) -> Col:
        traits, key, own = self.trace.traits, name.lower(), (self.trace.key(name),)
        if key in traits.keywords and not node.args["this"].args.get("quoted"):
            return Col(name, CONSTANT)
        for scope in self._outwards():
            source = next((s for s in scope.sources if s.name[-1:] == own), None)
            if source and source.element:
                return Col(name, source.element)
            if found := scope.visible.named(name, exact=traits.exact_columns):
                return found
            if source and traits.row_values:
                return Col(name, source.relation.as_value(node))
            if key in self.trace.connection.variables or _PSEUDO_COLUMN.fullmatch(key):
                return Col(name, CONSTANT)
            alias, found = scope.aliases.get(key), scope.visible.unlisted(name, node)
            if found is None and alias is None:
                continue
            if found is None or (alias and scope.filtering):
                return Col(name, alias or DOUBT)
            rival = alias and traits.lateral_aliases and alias.origins != found.value.origins
            return Col(name, DOUBT) if rival or scope._may_come_from_outside(name) else found
        return Col(name, DOUBT)

    def _may_come_from_outside(self, name: str) -> bool:
        if self.self_contained or self.outer is None:
            return False
        return any(scope.visible.find(name, exact=False) for scope in self.outer._outwards())


def _ends_alike(own: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    """`orders.id` may mean `shop.orders`, and `shop.orders.id` may mean `orders`."""
    shared = min(len(own), len(wanted))
    return bool(shared) and own[-shared:] == wanted[-shared:]
