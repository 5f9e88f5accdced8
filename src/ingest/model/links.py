"""The references that an aspect's body makes to other entities, and taking them out. Pure."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.joins import ASPECTS_WITH_JOINS, body_with_joins_followed, stated_joins
from ingest.model.registry import AspectType, Relationship, values_at
from ingest.model.urn import PREFIX, unescape
from ingest.model.uses import uses_in

COLUMN_EDGES = "fineGrainedLineages"
READS_COLUMNS = Relationship("ReadsColumnsOf", lineage="upstream")
WRITES_COLUMNS = Relationship("WritesColumnsOf", lineage="downstream")
FROM_QUERY = Relationship("FromQuery", ("query",), incidental=True)
JOINS_TABLE = Relationship("JoinsTable", ("dataset",), incidental=True)

_FIELD = f"{PREFIX}schemaField:("
_DATASET = f"{PREFIX}dataset:("
_COLUMN_PATHS = {
    f"{COLUMN_EDGES}.upstreams": READS_COLUMNS,
    f"{COLUMN_EDGES}.downstreams": WRITES_COLUMNS,
    f"{COLUMN_EDGES}.query": FROM_QUERY,
}
_USING_EDGES = {"upstreams": "dataset", "inputDatasetEdges": "destinationUrn"}
_GONE = object()


class Column(NamedTuple):
    urn: str
    name: str
    """Empty for the entity as a whole."""


def holder_of(urn: str) -> str:
    """A column's dataset. Any other entity is its own."""
    return urn[len(_FIELD) :].rpartition(",")[0] if urn.startswith(_FIELD) else urn


def column_of(urn: str) -> Column:
    if not urn.startswith(_FIELD):
        return Column(urn, "")
    return Column(holder_of(urn), simple_path(unescape(urn[:-1].rpartition(",")[2])))


def paths_of(aspect: AspectType) -> Mapping[str, Relationship]:
    if COLUMN_EDGES in aspect.lists:
        return {**aspect.relationships, **_COLUMN_PATHS}
    return aspect.relationships


def links_in(aspect: AspectType, body: Any) -> Iterator[tuple[Relationship, str]]:
    """A reference to a column counts as one to its dataset. One may come several times."""
    for path, relationship in paths_of(aspect).items():
        for urn in values_at(body, path):
            if type(urn) is str and (target := holder_of(urn)).startswith(PREFIX):
                yield relationship, target
    # An explore joins the tables behind its upstreams, which nothing else of it names.
    if aspect.name == "upstreamLineage" and (joined := _joined_in(aspect, body)):
        for target in sorted(joined.difference(values_at(body, "upstreams.dataset"))):
            yield JOINS_TABLE, target


def may_refer(aspect: AspectType) -> bool:
    """Return whether a body of the aspect can have any `targets_in` it."""
    return bool(paths_of(aspect)) or aspect.name in ASPECTS_WITH_JOINS


def targets_in(aspect: AspectType, body: Any) -> set[str]:
    return {target for _, target in links_in(aspect, body)} | _joined_in(aspect, body)


def _joined_in(aspect: AspectType, body: Any) -> set[str]:
    joins = stated_joins(aspect.name, body)
    return {urn for join, _ in joins for urn in join[:2] if urn.startswith(_DATASET)}


def column_edges(aspect: AspectType, body: Any) -> Iterator[tuple[Column, Column | None, Json]]:
    """(upstream, downstream, the edge). Without a downstream, the body's own entity reads it."""
    for edge in body.get(COLUMN_EDGES, ()) if COLUMN_EDGES in aspect.lists else ():
        for upstream in edge.get("upstreams", ()):
            for downstream in edge.get("downstreams", ()):
                yield column_of(upstream), column_of(downstream), edge
    for path, relationship in aspect.relationships.items():
        if relationship.lineage == "upstream":
            fields = (urn for urn in values_at(body, path) if urn.startswith(_FIELD))
            yield from ((column_of(urn), None, {}) for urn in fields)


def column_uses(aspect: AspectType, body: Any) -> Iterator[tuple[Column, list[str]]]:
    """Yield the columns that the body's entity uses apart from their values, each with how."""
    for name, target in _USING_EDGES.items():
        for edge in values_at(body, name) if f"{name}.properties" in aspect.maps else ():
            is_edge = isinstance(edge, dict) and target in edge
            for column, uses in uses_in(is_edge and edge.get("properties")).items():
                yield Column(edge[target], column), uses


def names_columns(aspect: AspectType) -> bool:
    """Return whether the aspect may hold lineage that starts or ends at a column."""
    kinds = aspect.relationships.values()
    return COLUMN_EDGES in aspect.lists or any(
        r.lineage and "schemaField" in r.targets for r in kinds
    )


def without(aspect: AspectType, body: Any, is_gone: Callable[[str], bool]) -> Json | None:
    """A copy that lacks the list items and fields which name such entities; None if that is all."""
    body = body_with_joins_followed(
        aspect.name, body, lambda t, key: None if is_gone(t) else (t, key)
    )
    for path, relationship in paths_of(aspect).items():
        steps = path.split(".")
        left = _pruned(body, steps, is_gone, relationship.incidental)
        body = {k: v for k, v in body.items() if k != steps[0]} if left is _GONE else left
    if COLUMN_EDGES in aspect.lists and COLUMN_EDGES in body:
        edges = [edge for edge in body[COLUMN_EDGES] if not _is_emptied(edge)]
        body = body | {COLUMN_EDGES: edges}
    return body or None


def _is_emptied(edge: Json) -> bool:
    lost_upstreams = edge.get("upstreams") == [] and edge.get("upstreamType") != "NONE"
    return lost_upstreams or edge.get("downstreams") == []


def _pruned(value: Any, steps: list[str], is_gone: Callable[[str], bool], incidental: bool) -> Any:
    """`_GONE` passes up to the nearest list, unless the reference is incidental to its item."""
    if type(value) is list:
        items = (_pruned(item, steps, is_gone, incidental) for item in value)
        return [item for item in items if item is not _GONE]
    if not steps:
        return _GONE if type(value) is str and is_gone(holder_of(value)) else value
    if type(value) is not dict or steps[0] not in value:
        return value
    left = _pruned(value[steps[0]], steps[1:], is_gone, incidental)
    if left is not _GONE:
        return value | {steps[0]: left}
    return {k: v for k, v in value.items() if k != steps[0]} if incidental else _GONE
