"""A view as a work unit."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ingest import WorkUnit
from ingest.lineage import ColumnEdge, mask_secrets
from ingest.sources.looker.datasets import Datasets, Field
from ingest.sources.looker.lookml import git
from ingest.sources.looker.lookml.config import LookMLConfig
from ingest.sources.looker.lookml.tracing import Traced
from ingest.sources.looker.lookml.views import View, described, type_of
from ingest.sources.looker.names import Home


@dataclass
class Entity:
    """The views with one URN: as a rule, one view as each of several models has it."""

    views: list[View] = field(default_factory=list)
    traced: list[Traced] = field(default_factory=list)
    models: list[str] = field(default_factory=list)


def view_unit(
    entity: Entity, absent: set[str], datasets: Datasets, config: LookMLConfig
) -> WorkUnit:
    """It gets no edge to the `absent`."""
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
    code, description = (
        mask_secrets(text)[: config.max_file_snippet_length],
        values.get("description"),
    )
    unit = datasets.described(
        urn, view.name, fields.values(), facts, description, code, _is_persisted(view)
    )
    if url := file.project.git and git.link(file.project.git, file.path):
        unit.aspects["datasetProperties"]["externalUrl"] = url
    unit.aspects |= datasets.names.view_placement(Home(file.project.name, file.path))
    upstreams = {up for traced in entity.traced for up in traced.upstreams} - absent
    unit.aspects |= datasets.lineage(urn, upstreams, _edges(entity.traced, upstreams))
    return unit


def _edges(traced: list[Traced], upstreams: set[str]) -> Iterable[ColumnEdge]:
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
