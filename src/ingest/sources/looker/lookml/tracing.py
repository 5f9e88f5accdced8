"""Traces the lineage of a model's views, down to columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ingest import dataset_name
from ingest.lineage import ColumnEdge, ResultColumn, Rows, TableSchema
from ingest.sources.looker.lookml.constants import UNKNOWN
from ingest.sources.looker.lookml.queries import (
    NO_TABLE,
    FromClause,
    ModelContext,
    ViewQueries,
    from_clauses,
)
from ingest.sources.looker.lookml.references import REFERENCES, Reference, explicit_references
from ingest.sources.looker.lookml.syntax import Block
from ingest.sources.looker.lookml.views import View, expressions, type_of

MAX_VIEW_DEPTH = 30
MAX_EXPRESSION_LENGTH = 1000

FieldKey = tuple[str, str]
"""A dataset's URN and a field's path."""

_ONE_NAME = re.compile(r"""(\$\{[\w.]+\}\.?)?([\w.]*|"[^"]*"|`[^`]*`|\[[^\]]*\])""")


@dataclass
class Flow:
    """Holds what goes into a field."""

    columns: set[FieldKey] = field(default_factory=set)
    fields: set[Block] = field(default_factory=set)
    """Of the same view."""
    how: str | None = None
    doubtful: bool = False


@dataclass
class ViewLineage:
    upstreams: set[str]
    edges: list[ColumnEdge]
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

    def trace(self) -> ViewLineage:
        flows, by_name = self._flows(), defaultdict(list)
        for each in self._view.fields:
            by_name[each.name].append(each)
        edges = []
        for name, fields in by_name.items():
            columns = {column for each in _closure(fields, flows) for column in flows[each].columns}
            if columns:
                edges.append(ColumnEdge(name, tuple(sorted(columns)), _how(fields[0], flows)))
        doubtful = [each.name for each, flow in flows.items() if flow.doubtful]
        if doubtful and self._sources and self._warehouse.is_mapped:
            self._queries.warn("Some fields cannot be traced for certain", ", ".join(doubtful))
        upstreams = self._queries.upstreams | {view.urn for view in self._references.views_read}
        upstreams = (upstreams | {urn for e in edges for urn, _ in e.upstreams}) - {self._view.urn}
        failed = self._queries.failed or self._references.meet_damage
        return ViewLineage(upstreams, edges, failed, not (upstreams or self._warehouse.is_mapped))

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
            self._add(self._queries.values([sql], source)[0], found)
        self._tracer.under_way.pop()
        return found.columns

    def _from(self) -> list[FromClause]:
        if self._sources is None:
            if not self._may_enter():
                return []
            self._tracer.under_way.append(self._view)
            self._sources = from_clauses(self._queries)
            self._tracer.under_way.pop()
        return self._sources

    def _may_enter(self) -> bool:
        path = self._tracer.under_way
        if self._view in path or len(path) >= MAX_VIEW_DEPTH:
            self._queries.warn(f"Views read each other in a circle, or over {MAX_VIEW_DEPTH} deep")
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
            yield from filter(str.strip, self._queries.render(sql, each.name))
            if "{%" in sql:
                yield from explicit_references(self._tracer.context.templates.plain(sql))

    def _add(self, value: ResultColumn, flow: Flow) -> None:
        flow.doubtful |= value.doubtful
        flow.how = flow.how or self._references.as_written(value.expression or "") or None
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


def _how(each: Block, flows: dict[Block, Flow]) -> str | None:
    """Return the expression that computes a field, or None if it copies a column."""
    for _ in flows:
        sql, type = expressions(each), type_of(each)
        text = " ".join(", ".join(sql).split())
        if each.key == "measure" and type not in ("number", "string", "date", "yesno"):
            text = f"{type}({text})"
        if not _ONE_NAME.fullmatch(text):
            return text[:MAX_EXPRESSION_LENGTH] + "..." * (len(text) > MAX_EXPRESSION_LENGTH)
        if len(flows[each].fields) != 1:
            break
        (each,) = flows[each].fields
    return flows[each].how
