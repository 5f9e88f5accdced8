"""Turns what a statement does to tables into its lineage, and into the tables' new state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ingest.lineage.branches import edges_of
from ingest.lineage.dependencies import all_uses, of_write, summed_up
from ingest.lineage.results import ColumnEdge, Lineage, Operation, Write
from ingest.lineage.scope import Trace
from ingest.lineage.storage import is_files
from ingest.lineage.tables import SYSTEM, Path
from ingest.lineage.values import (
    DOUBT,
    Col,
    How,
    Origin,
    Relation,
    Star,
    TableState,
    Use,
    Value,
    either,
    emptied,
    in_unknown_order,
    united_by_name,
)
from ingest.model.joins import TableJoin, among
from ingest.model.operations import with_inner_test

Describe = Callable[[How], str | None]


class Destination(NamedTuple):
    """Names a table that takes a query's rows although the SQL does not name it."""

    name: Path
    replaces: bool


@dataclass
class Effect:
    """Describes what one statement does to one table."""

    name: Path
    table: TableState
    """As it was before."""
    operation: Operation
    inputs: set[TableState] = field(default_factory=set)
    written: Relation = field(default_factory=lambda: Relation([]))
    """The values that go in, under the target's names. A name may come more than once."""
    replaces: bool = False
    """Nothing that the table held before is left."""
    defines: bool = False
    """`written` has all of the table's columns."""
    temporary: bool = False
    view: bool = False
    assumed: bool = False
    """The target's column names are those of the SELECT, since nothing says otherwise."""
    certain: Relation = field(default_factory=lambda: Relation([]))
    """What is left of `written` without that assumption."""
    empties: bool = False
    """It deletes every row."""
    renamed_from: TableState | None = None
    silent: bool = False
    """It changes what is known of the table, and gives no write."""


@dataclass
class TableChanges:
    """Holds the tables that a statement has made or changed. None stands for a dropped one."""

    temporary: dict[Path, TableState | None] = field(default_factory=dict)
    shared: dict[str, TableState | None] = field(default_factory=dict)


def permanent(tables: Iterable[TableState]) -> frozenset[TableState]:
    """Return the tables, with each temporary one replaced by those that fed it."""
    return frozenset(t for table in tables for t in (table.sources if table.content else [table]))


def _schema_score(table: TableState) -> int:
    """Score how much is known of a table. That it is temporary outweighs any schemas."""
    return 1000 if table.content is not None else bool(table.columns)


def column_edges(
    table: str, written: Relation, describe: Describe, untraced: list[str]
) -> tuple[ColumnEdge, ...]:
    def upstreams(origins: Iterable[Origin]) -> tuple[tuple[str, str], ...]:
        return (*sorted({(t.urn, path) for t, path in origins if path and t.urn != table}),)

    values: dict[str, Value] = {}
    for name, value in written.columns:
        values[name] = either(values[name], value) if name in values else value
    edges = []
    for name, value in values.items():
        origins = upstreams(value.origins)
        if value.doubtful or (origins and not name):
            untraced.append(name or "an unnamed column")
        if not (origins and name):
            continue
        whole = ColumnEdge(name, origins, describe(value.how))
        branches = [
            ColumnEdge(name, own, with_inner_test(describe(each.how), describe(each.test)))
            for each in value.branches
            if (own := upstreams(each.origins & value.origins))
        ]
        edges += edges_of(whole, branches) if branches else [whole]
    if any(s.row.doubtful or any(t.urn != table for t, _ in s.row.origins) for s in written.stars):
        untraced.append("*")
    return tuple(edges)


def fitted(rows: Relation, table: TableState) -> Relation:
    """Return a new table's columns, with those that a star hides taken from its known schema."""
    if not rows.stars:
        return rows
    hidden = (name for name in table.columns if not rows.named(name, exact=False))
    found = [column for name in hidden if (column := rows.unlisted(name))]
    return Relation([*rows.columns, *found, *([] if table.complete else rows.stars)])


def _spelt(rows: Relation, table: TableState, *, exact: bool) -> Relation:
    """Return the columns under the table's own spelling of their names."""
    own = {*table.columns}
    return Relation(
        [
            Col(table.spelling(item.name, exact=exact), item.value)
            if isinstance(item, Col) and item.name not in own
            else item
            for item in rows.items
        ]
    )


class LineageBuilder:
    """Builds a statement's `Lineage` and `TableChanges` from its effects."""

    def __init__(self, trace: Trace, describe: Describe, *, assume_names: bool) -> None:
        self._trace = trace
        self._describe = describe
        self._assume_names = assume_names
        self._uses_by_inputs: dict[frozenset[TableState], frozenset[Use]] = {}
        self.lineage = Lineage()
        self.changes = TableChanges()

    def add(self, effects: list[Effect]) -> None:
        trace, lineage = self._trace, self.lineage
        if trace.matches:
            lineage.joins = (*sorted(trace.joins),)
        changed_only = set()
        for effect in effects:
            if effect.assumed and not self._assume_names:
                effect.written, effect.assumed = effect.certain, False
            if effect.table is SYSTEM:
                continue
            if effect.temporary or effect.table.content is not None:
                self._temporary(effect)
            else:
                self._permanent(effect)
                changed_only.add(effect.table)
        columns: dict[str, set[str]] = {
            table.urn: set() for table in trace.inputs - changed_only if table.content is None
        }
        for table, path in trace.reads:
            if path and table.urn in columns:
                columns[table.urn].add(path)
        lineage.reads = {urn: sorted(columns[urn]) for urn in sorted(columns)}
        read = {(urn, column) for urn, names in columns.items() for column in names}
        lineage.dependencies, lineage.uncertain = summed_up(self._uses(trace.inputs), read)
        lineage.untraced += ["the target of an UPDATE"] * trace.undecided
        if lineage.untraced:
            filled = (e.table for e in effects if not e.defines)
            tables = permanent([*trace.inputs, *filled])
            lineage.lacks_schemas = not all(t.complete or is_files(t) for t in tables)
        named = {*lineage.reads, *(write.table for write in lineage.writes)}
        lineage.incomplete_names = [
            ".".join(name)
            for name, table in trace.lookups.items()
            if table.urn in named and trace.is_incomplete(name)
        ]

    def _uses(self, inputs: set[TableState]) -> frozenset[Use]:
        key = frozenset(inputs)
        if key not in self._uses_by_inputs:
            self._uses_by_inputs[key] = all_uses(self._trace, inputs)
        return self._uses_by_inputs[key]

    def _joins(self, inputs: set[TableState]) -> frozenset[TableJoin]:
        """Return the statement's joins, and those of the ones that filled its temporary inputs."""
        return frozenset(self.lineage.joins).union(*(table.joins for table in inputs))

    def _permanent(self, effect: Effect) -> None:
        table, written = effect.table, effect.written
        inputs = {source.urn for source in permanent(effect.inputs)}
        if effect.defines and effect.inputs:
            written = fitted(_spelt(written, table, exact=self._trace.traits.exact_columns), table)
        untraced: list[str] = []
        whole_table = self._trace.tables.is_whole(effect.name) and not table.partition
        edges = column_edges(table.urn, written, self._describe, untraced) if effect.inputs else ()
        if untraced and not is_files(table):
            self.lineage.untraced += (".".join([*effect.name, name]) for name in untraced)
        upstreams = tuple(sorted(inputs - {table.urn}))
        uses = self._uses(effect.inputs) if upstreams else frozenset()
        dependencies, uncertain = of_write(uses, table.urn, upstreams, edges)
        joins = self._joins(effect.inputs) if upstreams else None
        write = Write(
            table.urn,
            effect.operation,
            upstreams,
            edges,
            # A table that is rebuilt from itself still holds what fed it before.
            supersedes=effect.replaces and table.urn not in inputs and whole_table,
            kind="VIEW" if effect.view else "TRANSFORMED",
            assumed=effect.assumed,
            schema_score=sum(map(_schema_score, self._trace.lookups.values())),
            dependencies=dependencies,
            uncertain=upstreams if untraced and effect.operation == "ALTER" else uncertain,
            joins=among(joins, {table.urn, *inputs}) if joins else (),
        )
        if not effect.silent:
            self.lineage.writes.append(write)
        if whole_table:
            self._note_fate(effect)
        names = tuple(column.name for column in written.columns)
        if not whole_table and (table.columns or effect.operation == "DROP"):
            return
        if effect.operation == "DROP":
            self.changes.shared[table.urn] = None
        elif effect.defines and (names, not written.stars) != (table.columns, table.complete):
            whole = not effect.written.stars
            learned = TableState(table.urn, names, whole, table.nested)
            self.changes.shared[table.urn] = learned if whole or not effect.replaces else None

    def _note_fate(self, effect: Effect) -> None:
        """Note what tells a transient table from a lasting one."""
        lineage, urn, old = self.lineage, effect.table.urn, effect.renamed_from
        if effect.operation == "CREATE":
            lineage.created.append(urn)
        elif effect.empties:
            lineage.emptied.append(urn)
        elif old and old.content is None and old.urn != urn:
            lineage.renames.append((old.urn, urn))

    def _temporary(self, effect: Effect) -> None:
        old, new = effect.table, None
        if effect.operation != "DROP":
            written = Relation([self._detached(item) for item in effect.written.items])
            sources = permanent(effect.inputs) | (frozenset() if effect.replaces else old.sources)
            content = written if effect.defines else _added(old.relation, written, effect.replaces)
            urn = "" if effect.temporary else old.urn
            uses = self._uses(effect.inputs) | (frozenset() if effect.replaces else old.uses)
            joins = self._joins(effect.inputs) | (frozenset() if effect.replaces else old.joins)
            was = old.urn, old.sources, old.uses, old.joins, old.relation.items
            if (urn, sources, uses, joins, content.items) == was:
                new = old
            else:
                new = TableState(urn, content=content, sources=sources, uses=uses, joins=joins)
        if old.urn and not effect.temporary:
            self.changes.shared[old.urn] = new
        else:
            trace = self._trace
            key = trace.tables.temporary_key(effect.name, trace.connection.defaults)
            self.changes.temporary[key] = new

    def _detached(self, item: Col | Star) -> Col | Star:
        """Return it with its expression as text, so that the syntax tree can be freed."""
        if isinstance(item, Star):
            return item
        return Col(item.name, item.value.in_words(self._describe))


def _added(old: Relation, written: Relation, replaced: bool) -> Relation:
    """Return a temporary table's content after more rows have gone in."""
    old = emptied(old) if replaced else old
    values = {column.name.lower(): column for column in old.columns}
    for name, value in written.columns:
        earlier = values.get(name.lower()) or old.unlisted(name)
        merged = Col(earlier.name, either(earlier.value, value)) if earlier else Col(name, DOUBT)
        values[name.lower()] = merged
    kept = in_unknown_order([*values.values()], old.stars)
    return united_by_name(kept, Relation(written.stars)) if written.stars else kept
