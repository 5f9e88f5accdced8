"""Traces the lineage of a model's views and explores, down to columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ingest import dataset_name
from ingest.lineage import ColumnEdge, ResultColumn, Rows, TableJoin, TableSchema, edges_through
from ingest.sources.looker.datasets import Reads
from ingest.sources.looker.lookml import parameters
from ingest.sources.looker.lookml.constants import UNKNOWN
from ingest.sources.looker.lookml.joins import joins_in_explore
from ingest.sources.looker.lookml.models import Use
from ingest.sources.looker.lookml.queries import (
    NO_TABLE,
    FromClause,
    Joined,
    ModelContext,
    ViewQueries,
    definitions,
    from_clauses,
)
from ingest.sources.looker.lookml.references import (
    OWN_ALIAS,
    REFERENCES,
    Reference,
    explicit_references,
)
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.views import View, expressions, type_of

MAX_VIEW_DEPTH = 30
MAX_EXPRESSION_LENGTH = 1000
_MAX_FIELD_DEPTH = 20

FieldKey = tuple[str, str]
"""A dataset's URN and a field's path."""

_ONE_NAME = re.compile(r"""(\$\{[\w.]+\}\.?)?([\w.]*|"[^"]*"|`[^`]*`|\[[^\]]*\])""")


@dataclass
class Flow:
    """Holds what goes into a field."""

    columns: set[FieldKey] = field(default_factory=set)
    fields: set[Block] = field(default_factory=set)
    """Of the same view."""
    inputs: list[ColumnEdge] = field(default_factory=list)
    """The `columns`, by the SQL that each passes through."""
    doubtful: bool = False


@dataclass
class ViewLineage:
    upstreams: set[str]
    edges: list[ColumnEdge]
    reads: Reads
    failed: bool
    """Something that it needs is missing, so what an earlier run found is better."""
    unmapped: bool
    """It has no upstream, and no connection that could have given one."""


class ModelTracer:
    def __init__(self, context: ModelContext) -> None:
        self.context, self.model = context, context.model
        self.under_way: list[View] = []
        self.stand_ins: dict[TableSchema, View] = {}
        self._views: dict[View, ViewTracer] = {}

    def of(self, view: View) -> "ViewTracer":
        if view not in self._views:
            self._views[view] = ViewTracer(view, self)
        return self._views[view]


class ViewTracer:
    """Traces one view's fields, to tables' columns and to other views' fields."""

    def __init__(self, view: View, tracer: ModelTracer) -> None:
        self._view, self._tracer, self._warehouse = view, tracer, tracer.context.warehouse
        self._queries = ViewQueries(view, tracer.context, lambda other: tracer.of(other).stand_in())
        self._references = self._queries.references
        self._sources: list[FromClause] | None = None
        self._stand_in: TableSchema | None = None
        self._own_tables: set[str] = set()
        self._behind: dict[Block | str, FieldKey | None] = {}

    def trace(self) -> ViewLineage:
        flows, by_name = self._flows(), defaultdict(list)
        for each in self._view.fields:
            by_name[each.name].append(each)
        edges, known = [], dict[Block, list[ColumnEdge]]()
        for name, fields in by_name.items():
            own = [edge for each in fields for edge in _edges(each, flows, known)]
            edges += edges_through(name, None, own)
        doubtful = [each.name for each, flow in flows.items() if flow.doubtful]
        if doubtful and self._sources and self._warehouse.is_mapped:
            self._queries.warn("Some fields cannot be traced for certain", ", ".join(doubtful))
        self._queries.is_partial |= bool(doubtful)
        used = list(self._in_explore() if self._view.is_explore else self._in_view())
        self._read_triggers()
        reads = self._reads(used, flows)
        reads.joins = {*self._joins()}
        upstreams = self._queries.upstreams | {view.urn for view in self._references.views_read}
        upstreams |= reads.upstreams | {urn for edge in edges for urn, _ in edge.upstreams}
        upstreams.discard(self._view.urn)
        if self._queries.is_partial or self._view.damaged:
            reads.uncertain |= upstreams | self._behind_views()
            upstreams |= reads.uncertain - {self._view.urn}
        failed = self._queries.failed or self._references.meet_damage
        unmapped = not (upstreams or self._warehouse.is_mapped)
        return ViewLineage(upstreams, edges, reads, failed, unmapped)

    def stand_in(self) -> TableSchema:
        """Return a table that stands for the view in the SQL of other views."""
        if self._stand_in is None:
            sources, shown = self._from(), [column for column, _ in self._view.copies.values()]
            rows = Rows()
            if len(sources) == 1:
                rows = self._queries.select([f"{sources[0].alias}.*"], sources[0])
            names = [column.name for column in rows.columns]
            complete = bool(names) and rows.complete
            known = {name.lower(): name for name in ([] if complete else shown) + names}
            self._stand_in = TableSchema(self._view.urn, tuple(known.values()), complete)
            self._tracer.stand_ins[self._stand_in] = self._view
            self._tracer.context.looker_tables.add(self._stand_in)
        return self._stand_in

    def column(self, name: str) -> set[FieldKey]:
        """Return the field that shows a column of its table, or else where that comes from."""
        if copy := self._view.copies.get(name.lower()):
            return {(self._view.urn, copy[1].name)}
        if not self._may_enter():
            return set()
        sql, sources, found = f"${{TABLE}}.{self._warehouse.sql.quote(name)}", self._from(), Flow()
        self._tracer.under_way.append(self._view)
        for source in sources:
            self._add(self._queries.values([sql], source, for_other=True)[0], found)
        self._tracer.under_way.pop()
        return found.columns

    def tables(self) -> set[str]:
        """Return the tables of which other views' SQL can read any column through this one."""
        self._from()
        return set() if self._view.block.one("derived_table") else {*self._own_tables}

    def behind(self, target: Block | str) -> FieldKey | None:
        """Return the table's column that a field, or a column of the view's table, only copies."""
        if target not in self._behind:
            # It stays None for fields that refer to each other.
            self._behind[target] = None
            self._behind[target] = self._copied(target)
        return self._behind[target]

    def _copied(self, target: Block | str) -> FieldKey | None:
        if isinstance(target, str):
            forms = [f"${{TABLE}}.{self._warehouse.sql.quote(target)}"]
        else:
            forms = [] if target.key != "dimension" else [*self._forms(target)]
        if len(forms) != 1 or len(sources := self._from()) != 1:
            return None
        (value,) = self._queries.values(forms, sources[0], for_other=True)
        if not value.is_copy:
            return None
        ((table, path),) = value.origins
        if table.urn == REFERENCES:
            meant = self._references.by_column.get(path, ())
            return (
                self._tracer.of(meant[0].view).behind(meant[0].target) if len(meant) == 1 else None
            )
        if view := self._tracer.stand_ins.get(table):
            return self._tracer.of(view).behind(path)
        urn = UNKNOWN not in path.lower() and self._queries.urn_of(table)
        return (urn, path) if urn else None

    def _joins(self) -> Iterator[TableJoin]:
        """Yield the joins of an explore, or those in a derived table's SQL."""
        tracer = self._tracer
        if self._view.is_explore:
            yield from joins_in_explore(
                tracer.model,
                self._view.name,
                self._warehouse.sql,
                lambda view, target: tracer.of(view).behind(target),
            )
        if joins := [*self._queries.joins]:
            views = {view.urn: view for view in tracer.stand_ins.values()}

            def in_table(urn: str, column: str) -> FieldKey | None:
                return tracer.of(views[urn]).behind(column) if urn in views else (urn, column)

            yield from filter(None, (join.followed(in_table) for join in joins))

    def _behind_views(self) -> set[str]:
        """Return the views that its SQL can read, with their tables."""
        views = [*self._references.views_read]
        if self._view.is_explore:
            model = self._tracer.model
            views += filter(None, (model.view(use.view) for use in model.uses[self._view.name]))
        return {urn for view in views for urn in (view.urn, *self._tracer.of(view).tables())}

    def _in_view(self) -> Iterator[tuple[Flow, str]]:
        """Yield what the view's parameters filter, group or order by, each with that use."""
        for path, use in parameters.fields_named_in_view(self._view):
            *alias, name = path.split(".")
            self._add_references(self._references.fields(alias, name), flow := Flow())
            yield flow, use
        keys = [*filter(None, (f.values.get("sql_distinct_key") for f in self._view.fields))]
        forms = [form for sql in keys for form in self._forms_of(sql, "sql_distinct_key")]
        for source in self._from() or [NO_TABLE]:
            yield from ((self._flow(v), "group") for v in self._queries.values(forms, source))

    def _in_explore(self) -> Iterator[tuple[Flow, str]]:
        """Yield what the explore joins and filters by, each with that use."""
        model, queries = self._tracer.model, self._queries
        by_use: dict[str, list[str]] = defaultdict(list)
        for sql, use in parameters.sql_in_explore(model, self._view.name):
            by_use[use] += self._forms_of(sql, "its SQL")
        for use, forms in by_use.items():
            values = queries.values(forms, NO_TABLE, for_other=True)
            is_bare = any(value.doubtful for value in values)
            values = queries.values(forms, self._all_views() if is_bare else NO_TABLE)
            queries.is_partial |= any(value.doubtful for value in values)
            yield from ((self._flow(value), use) for value in values)
        for join in model.uses[self._view.name]:
            self._read_join(join)
        if queries.is_partial:
            queries.warn("Some of an explore's joins or filters cannot be traced for certain")

    def _read_join(self, join: Use) -> None:
        """Trace a join that is written out, unless its view has no other table and does that."""
        model, queries = self._tracer.model, self._queries
        sql, view = join.block.values.get("sql"), model.view(join.view)
        if not sql or not view or Joined(sql, join.alias) in definitions(view, model):
            return
        for form in queries.render(parameters.qualified(sql, join, model), join.alias):
            clause = f"{NO_TABLE.clause}\n{self._references.as_sql(form, OWN_ALIAS)}"
            queries.note_reads(rows := queries.select(["1"], FromClause(clause)))
            queries.is_partial |= bool(rows.problem)
            # The view's fields are traced on its own table, and may here read another.
            known = {REFERENCES, view.urn, *self._tracer.of(view).tables()}
            queries.dependencies.update((t, "", "") for t in rows.upstreams if t.urn not in known)

    def _all_views(self) -> FromClause:
        """Return the explore's views as tables, among which to find a column with no alias."""
        model = self._tracer.model
        views = dict.fromkeys(use.view for use in model.uses[self._view.name])
        joins = (f"CROSS JOIN ${{{name}.SQL_TABLE_NAME}}" for name in views if model.view(name))
        return FromClause(self._references.as_sql("\n".join(joins)))

    def _read_triggers(self) -> None:
        """Note the columns in the queries that tell Looker when to rebuild or to drop its cache."""
        queries = self._queries
        if queries.context.reads_derived_sql:
            for sql in parameters.triggers(self._view, self._tracer.model):
                for form in queries.render(sql, "its trigger"):
                    rows = self._warehouse.rows(
                        self._references.as_sql(form), self._references.given()
                    )
                    queries.note_reads(rows)
                    if rows.problem and self._warehouse.is_mapped:
                        queries.warn("A trigger's SQL cannot be traced", rows.problem)

    def _reads(self, used: list[tuple[Flow, str]], flows: dict[Block, Flow]) -> Reads:
        """Follow what its parameters and its SQL use to the columns and fields of its upstreams."""
        reads, queries = Reads(), self._queries
        for table, path, use in sorted(queries.dependencies, key=lambda d: (d[0].urn, *d[1:])):
            if path and UNKNOWN not in path.lower():
                used.append((self._flow(ResultColumn("", [(table, path)])), use))
            elif view := self._tracer.stand_ins.get(table):
                reads.uncertain |= {view.urn, *self._tracer.of(view).tables()}
            elif table.urn == REFERENCES:
                queries.is_partial = True
            elif urn := queries.urn_of(table):
                reads.uncertain.add(urn)
        for flow, use in used:
            for each in (flow, *(flows[own] for own in _closure([*flow.fields], flows))):
                reads.dependencies.update((*column, use) for column in each.columns)
        return reads

    def _flow(self, value: ResultColumn) -> Flow:
        self._add(value, flow := Flow())
        return flow

    def _from(self) -> list[FromClause]:
        if self._sources is None:
            if not self._may_enter():
                return []
            self._tracer.under_way.append(self._view)
            self._sources = [] if self._view.is_explore else from_clauses(self._queries)
            self._own_tables = {*self._queries.upstreams}
            self._tracer.under_way.pop()
        return self._sources

    def _may_enter(self) -> bool:
        path = self._tracer.under_way
        if self._view in path or len(path) >= MAX_VIEW_DEPTH:
            self._queries.warn(f"Views read each other in a circle, or over {MAX_VIEW_DEPTH} deep")
            self._queries.is_partial = True
            return False
        return True

    def _flows(self) -> dict[Block, Flow]:
        wanted = {each: [*self._forms(each)] for each in self._view.fields}
        flows = {each: Flow() for each in wanted}
        texts = [*dict.fromkeys(sql for forms in wanted.values() for sql in forms)]
        for source in self._from() or [NO_TABLE]:
            values = dict(zip(texts, self._queries.values(texts, source), strict=True))
            for each, forms in wanted.items():
                for sql in forms:
                    self._add(values[sql], flows[each])
        return flows

    def _forms(self, each: Block) -> Iterator[str]:
        for sql in expressions(each):
            yield from self._forms_of(sql, each.name)

    def _forms_of(self, sql: str, owner: str) -> Iterator[str]:
        yield from filter(str.strip, self._queries.render(sql, owner))
        if "{%" in sql:
            yield from explicit_references(self._tracer.context.templates.plain(sql))

    def _add(self, value: ResultColumn, flow: Flow) -> None:
        flow.doubtful |= value.doubtful
        for branch in value.branches:
            own = Flow(fields=flow.fields)
            self._add_origins(branch, own)
            how = self._references.as_written(branch.expression or "") or None
            flow.inputs.append(ColumnEdge(value.name, (*own.columns,), how))
            flow.columns |= own.columns

    def _add_origins(self, value: ResultColumn, flow: Flow) -> None:
        for table, path in sorted(value.origins, key=lambda each: (each[0].urn, each[1])):
            if table.urn == REFERENCES:
                self._add_references(self._references.by_column.get(path, ()), flow)
            elif not path or UNKNOWN in path.lower():
                continue
            elif view := self._tracer.stand_ins.get(table):
                flow.columns |= self._tracer.of(view).column(path)
            elif urn := self._queries.urn_of(table):
                flow.columns.add((urn, path))
                if table.complete and not table.has_column(path):
                    message = "A field reads a column that its table in the catalog does not have"
                    self._queries.warn(message, f"{dataset_name(urn)}.{path}")

    def _add_references(self, references: Iterable[Reference], flow: Flow) -> None:
        for view, target in references:
            if isinstance(target, str):
                if view is not self._view:
                    flow.columns |= self._tracer.of(view).column(target)
            elif view is self._view:
                flow.fields.add(target)
            elif target.key != "parameter":
                flow.columns.add((view.urn, target.name))


def _closure(fields: list[Block], flows: dict[Block, Flow]) -> Iterator[Block]:
    seen, waiting = set(fields), [*fields]
    while waiting:
        yield (each := waiting.pop())
        waiting += flows[each].fields - seen
        seen |= flows[each].fields


def _edges(
    each: Block, flows: dict[Block, Flow], known: dict[Block, list[ColumnEdge]], depth: int = 0
) -> list[ColumnEdge]:
    """Return a field's edges, through the fields that it names. `known` remembers them."""
    if each not in known:
        inputs = [*flows[each].inputs]
        if depth < _MAX_FIELD_DEPTH:
            for other in sorted(flows[each].fields, key=lambda block: block.name):
                inputs += _edges(other, flows, known, depth + 1)
        else:
            behind = [*_closure([each], flows)]
            columns = {column for other in behind for column in flows[other].columns}
            how = next(filter(None, map(_expression, behind)), None)
            inputs.append(ColumnEdge(each.name, (*columns,), how))
        known[each] = edges_through(each.name, _expression(each), inputs)
    return known[each]


def _expression(each: Block) -> str | None:
    """Return the expression that computes a field, or None if it only names a column or a field."""
    text, type = " ".join(", ".join(expressions(each)).split()), type_of(each)
    if each.key == "measure" and type not in ("number", "string", "date", "yesno"):
        text = f"{type}({text})"
    if _ONE_NAME.fullmatch(text):
        return None
    return text[:MAX_EXPRESSION_LENGTH] + "..." * (len(text) > MAX_EXPRESSION_LENGTH)
