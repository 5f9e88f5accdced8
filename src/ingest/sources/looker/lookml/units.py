"""Builds the work units of views and explores, and keeps those that a run cannot read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ingest import Context, WorkUnit
from ingest.lineage import ColumnEdge, mask_secrets
from ingest.sources.looker.datasets import Datasets, Explore, Field, Reads
from ingest.sources.looker.lookml import git
from ingest.sources.looker.lookml.config import LookMLConfig
from ingest.sources.looker.lookml.models import Model, explore_of
from ingest.sources.looker.lookml.syntax import DAMAGED
from ingest.sources.looker.lookml.tracing import ModelTracer, ViewLineage
from ingest.sources.looker.lookml.views import View, Warn, described, type_of
from ingest.sources.looker.names import Home

_CONTENT = ("schemaMetadata", "upstreamLineage", "datasetProperties", "viewProperties")


@dataclass
class Entity:
    """Holds the views with one URN: as a rule, one view as each of several models has it."""

    views: list[View] = field(default_factory=list)
    traced: list[ViewLineage] = field(default_factory=list)
    models: list[str] = field(default_factory=list)


def view_unit(
    entity: Entity, absent: set[str], datasets: Datasets, config: LookMLConfig
) -> WorkUnit:
    """Build a view's work unit, with no edge to the `absent`."""
    urn, by_sql = entity.views[0].urn, config.populate_sql_logic_for_missing_descriptions
    view, fields = entity.views[0], dict[str, Field]()
    for block in (block for each in entity.views for block in each.fields):
        if block.name not in fields:
            fields[block.name] = described(block, block.name, type_of(block), by_sql=by_sql)
    file, values = view.file, view.block.values
    facts = {
        "looker.file.path": file.path,
        "looker.model": ",".join(dict.fromkeys(entity.models)) or None,
        "looker.view.label": values.get("label"),
    }
    text = "\n\n".join(part.block.text for part in view.parts)
    code = mask_secrets(text)[: config.max_file_snippet_length]
    unit = datasets.described(
        urn, view.name, fields.values(), facts, values.get("description"), code, _is_persisted(view)
    )
    if url := file.project.git and git.link(file.project.git, file.path):
        unit.aspects["datasetProperties"]["externalUrl"] = url
    unit.aspects |= datasets.names.view_placement(Home(file.project.name, file.path))
    upstreams = {up for traced in entity.traced for up in traced.upstreams} - absent
    reads = Reads()
    for traced in entity.traced:
        reads.dependencies |= traced.reads.dependencies
        reads.uncertain |= traced.reads.uncertain
        reads.joins |= {join for join in traced.reads.joins if absent.isdisjoint(join[:2])}
    unit.aspects |= datasets.lineage(urn, upstreams, _edges(entity.traced, upstreams), reads)
    return unit


def _edges(traced: list[ViewLineage], upstreams: set[str]) -> Iterable[ColumnEdge]:
    edges = (
        edge._replace(upstreams=present)
        for each in traced
        for edge in each.edges
        if (present := tuple(origin for origin in edge.upstreams if origin[0] in upstreams))
    )
    return dict.fromkeys(edges)


def _is_persisted(view: View) -> bool:
    derived = view.block.one("derived_table")
    keys = ("datagroup_trigger", "sql_trigger_value", "interval_trigger", "persist_for")
    values = derived.values if derived else {}
    return values.get("materialized_view") == "yes" or any(key in values for key in keys)


class Collector:
    """Gathers the views and explores of every model, and what is left out or broken."""

    def __init__(self, config: LookMLConfig, datasets: Datasets, ctx: Context, warn: Warn) -> None:
        self._config, self._datasets, self._ctx, self._warn = config, datasets, ctx, warn
        self._by_sql = config.populate_sql_logic_for_missing_descriptions
        self._views: dict[str, Entity] = {}
        self._explores: dict[str, Explore] = {}
        self._filtered: dict[str, str] = {}
        """Views that the recipe does not take, each with its project."""
        self._denied: set[str] = set()
        self._of_denied_models: set[str] = set()
        self._of_filtered_models: set[str] = set()
        self._unread: set[str] = set()
        self._damaged: set[str] = set()

    def is_empty(self) -> bool:
        return not (self._views or self._explores)

    def add_explores(self, tracer: ModelTracer) -> None:
        """Add a model's explores, with every view that they lead to."""
        model, read = tracer.model, set[str]()
        for name, uses in model.uses.items():
            urn, explore = model.explore_urn(name), explore_of(model, name, by_sql=self._by_sql)
            if (first := self._explores.setdefault(urn, explore)) is not explore:
                message = "Two explores have one URN; add `{model}` to `explore_naming_pattern`"
                self._warn(message, f"{name} of {first.model} and of {model.name}")
            traced = tracer.of(model.as_view(name)).trace()
            explore.reads, explore.tables = (
                traced.reads,
                sorted(traced.upstreams - {*explore.views}),
            )
            read |= traced.upstreams
            if DAMAGED in uses[0].block.values:
                self._damaged.add(urn)
            for use in uses:
                if use.view not in model.views.declared:
                    detail = f"{model.name}.{name}: {use.view}"
                    self._warn("An explore names a view that its model does not include", detail)
                    self._damaged |= {urn} if model.is_incomplete else set()
        unread = (name for name in model.explores.declared if name not in model.uses)
        self._unread.update(map(model.explore_urn, unread))
        in_sql = (name for name in model.views.declared if model.view_urn(name) in read)
        self.add_views(tracer, dict.fromkeys([*model.uses_of_view, *in_sql]), again=True)

    def leave_out(self, model: Model) -> None:
        denied = self._config.model_pattern.denies(model.name)
        self._ctx.filtered(self._datasets.names.model(model.name).urn, denied=denied)
        views = self._of_denied_models if denied else self._of_filtered_models
        views.update(map(model.view_urn, model.views.declared))
        self.leave_out_unreached(model)

    def keep_views_of(self, model: Model) -> None:
        """Keep a broken model's views. Other models may have them too, but on other tables."""
        self._damaged.update(map(model.view_urn, model.views.declared))
        for name, declared in model.views.declared.items():
            if self._config.view_pattern.denies(name):
                self.leave_out_view(name, model.view_urn(name), declared.file.project.name)

    def leave_out_unreached(self, model: Model) -> None:
        for name, declared in model.views.declared.items():
            self.leave_out_view(name, model.view_urn(name), declared.file.project.name)

    def leave_out_view(self, name: str, urn: str, project: str) -> None:
        self._filtered[urn] = project
        if self._config.view_pattern.denies(name):
            self._denied.add(urn)

    def units(self) -> Iterator[WorkUnit]:
        names, ctx = self._datasets.names, self._ctx
        projects = (entity.views[0].file.project.name for entity in self._views.values())
        yield from map(names.project, dict.fromkeys(projects))
        yield from map(names.model, dict.fromkeys(e.model for e in self._explores.values()))
        absent = {*self._filtered, *self._unread} - {*self._views, *self._explores}
        for urn, entity in self._views.items():
            self._keep(urn, (up for traced in entity.traced for up in traced.upstreams))
            unit = view_unit(entity, absent, self._datasets, self._config)
            if any(traced.failed for traced in entity.traced):
                self._keep_as_uncertain(unit, absent)
            elif all(traced.unmapped for traced in entity.traced):
                ctx.keep(urn, aspect="upstreamLineage")
            yield unit
        for urn, explore in self._explores.items():
            self._keep(urn, explore.views, "schemaMetadata")
            explore.views = [view for view in explore.views if view not in absent]
            explore.tables = [table for table in explore.tables if table not in absent]
            explore.origins = {k: v for k, v in explore.origins.items() if v[0] not in absent}
            yield self._datasets.explore(explore)
        if not self.is_empty():
            yield from self._datasets.tags()
        self._mark_left_out(absent)

    def _keep_as_uncertain(self, unit: WorkUnit, absent: set[str]) -> None:
        """Keep a view's earlier lineage, though its SQL may now use any column of those tables."""
        ctx = self._ctx
        # A broken file fails the run, and that changes nothing which the file has a say in.
        may_mark = ctx.run.target == "catalog" and not ctx.is_incomplete
        if not (earlier := may_mark and ctx.catalog.aspect(unit.urn, "upstreamLineage")):
            ctx.keep(unit.urn, aspect="upstreamLineage")
            return
        present = unit.aspects.get("upstreamLineage", {}).get("upstreams", ())
        edges = {edge["dataset"]: edge for edge in (*present, *earlier["upstreams"])}
        marked = [
            edge | {"properties": edge.get("properties", {}) | {"reads:*": "unknown"}}
            for urn, edge in sorted(edges.items())
            if urn not in absent
        ]
        unit.aspects["upstreamLineage"] = {"upstreams": marked}
        ctx.keep(unit.urn, aspect="upstreamLineage", field="fineGrainedLineages")

    def _mark_left_out(self, absent: set[str]) -> None:
        ctx, denied = self._ctx, self._denied
        # While a file is broken, it may be the one by which another model needs such a view.
        if not ctx.is_incomplete:
            denied = denied | (self._of_denied_models - self._of_filtered_models)
        projects = set()
        for urn, project in self._filtered.items():
            if urn in absent and urn in denied:
                ctx.filtered(urn, denied=True)
            elif urn in absent and urn not in self._unread:
                ctx.filtered(urn)
                projects.add(self._datasets.names.project(project).urn)
        for urn in (urn for urn in projects if not ctx.container(urn)):
            ctx.filtered(urn, aspect="containerProperties")

    def add_views(self, tracer: ModelTracer, names: Iterable[str], *, again: bool = False) -> None:
        """Add views and all that they read. With `again`, also those that another model gave."""
        model = tracer.model
        by_urn = {model.view_urn(name): name for name in model.views.declared}
        waiting = [name for name in names if name in model.views.declared]
        seen = set(waiting)
        for view in filter(None, map(model.view, waiting)):
            if view.damaged:
                self._damaged.add(view.urn)
            if view.unread:
                self._unread.add(view.urn)
            if not self._config.view_pattern.allows(view.name):
                self.leave_out_view(view.name, view.urn, view.file.project.name)
            elif not view.unread and (again or not self._has(view)):
                traced = self._take(view, tracer)
                further = [by_urn[urn] for urn in sorted(traced.upstreams) if urn in by_urn]
                waiting += (name for name in further if name not in seen)
                seen.update(further)

    def _has(self, view: View) -> bool:
        entity = self._views.get(view.urn)
        return bool(entity and any(each.parts[0] == view.parts[0] for each in entity.views))

    def _take(self, view: View, tracer: ModelTracer) -> ViewLineage:
        if view.urn in self._views and not self._has(view):
            first = self._views[view.urn].views[0]
            message = (
                "Two views share a URN; put `{file_path}` and `{name}` in `view_naming_pattern`"
            )
            self._warn(message, f"{view.name}: {first.parts[0].place} and {view.parts[0].place}")
        entity = self._views.setdefault(view.urn, Entity())
        entity.views.append(view)
        entity.traced.append(traced := tracer.of(view).trace())
        entity.models += filter(None, [tracer.model.name])
        return traced

    def _keep(self, urn: str, upstreams: Iterable[str], *more: str) -> None:
        """Keep the earlier value of whatever a broken file has a say in."""
        depends = not self._damaged.isdisjoint(upstreams)
        for aspect in _CONTENT if urn in self._damaged else ("upstreamLineage", *more) * depends:
            self._ctx.keep(urn, aspect=aspect)
