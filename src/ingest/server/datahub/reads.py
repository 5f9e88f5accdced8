"""Serves entities, aspects and time series in DataHub's envelopes."""

import json
from itertools import islice

import msgspec

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import PAGE, Condition, checked
from ingest.datahub.keys import key_aspect
from ingest.model import Json
from ingest.model.registry import values_at
from ingest.server.datahub.vocabulary import Filter, conditions_in, record_name
from ingest.server.decoding import check_batch
from ingest.server.limits import Limit, Milliseconds, Text
from ingest.server.routing import JSON, Call, Routes

routes = Routes()


class AspectQuery(msgspec.Struct):
    urn: Text
    aspect: Text
    version: int = 0


class EntityQuery(msgspec.Struct):
    urn: Text
    aspects: Text = ""


class SeriesRequest(msgspec.Struct):
    urn: Text
    aspect: Text
    latestValue: bool = False
    limit: Limit = PAGE
    startTimeMillis: Milliseconds | None = None
    endTimeMillis: Milliseconds | None = None
    filter: Filter | None = None


@routes.add("GET /aspects/{urn:path}", "reader")
def get_aspect(call: Call, query: AspectQuery) -> Json:
    """Return the newest version of one aspect."""
    if query.version:
        raise ConfigError("Only version 0, the newest, can be read here. Use the timeline.")
    found = _aspects_of(call, [query.urn], {query.aspect}).get(query.urn, {})
    if query.aspect not in found:
        raise NotFoundError(f"{query.urn} has no {query.aspect}.")
    return {"version": 0, "aspect": {record_name(query.aspect): found[query.aspect]}}


@routes.add("GET /entitiesV2/{urn:path}", "reader")
def get_entity(call: Call, query: EntityQuery) -> Json:
    """Return an entity's aspects. As in DataHub, an unknown one has its key and nothing else."""
    names = {*query.aspects.removeprefix("List(").removesuffix(")").split(",")} - {""}
    found = _aspects_of(call, [query.urn], names or None).get(query.urn)
    aspects = {
        name: {"name": name, "type": "VERSIONED", "version": 0, "value": body}
        for name, body in (found or dict([key_aspect(query.urn, call.types)])).items()
    }
    return {"urn": query.urn, "entityName": query.urn.split(":")[2], "aspects": aspects}


@routes.add("POST /openapi/v3/entity/{type}/batchGet", "reader")
def batch_get(call: Call, body: list[Json]) -> list[Json]:
    """Return the wanted aspects of several entities."""
    check_batch(len(body), "entities")
    if not all(isinstance(entity.get("urn"), str) for entity in body):
        raise ConfigError("Each entity needs its `urn`.")
    wanted = {entity["urn"]: entity.keys() - {"urn"} for entity in body}
    names = set().union(*wanted.values()) if all(wanted.values()) else None
    return [
        {"urn": urn}
        | {n: {"value": b} for n, b in aspects.items() if n in (wanted[urn] or aspects)}
        for urn, aspects in _aspects_of(call, [*wanted], names).items()
    ]


@routes.add("POST /aspects?action=getTimeseriesAspectValues", "reader")
def get_series(call: Call, body: SeriesRequest) -> Json:
    """Return the values of a time series that pass the filter, newest first."""
    end = None if body.endTimeMillis is None else body.endTimeMillis + 1
    urn = checked(body.urn, call.types)
    stored = call.catalog.series(urn, body.aspect, body.startTimeMillis, end)
    groups = conditions_in(body.filter.groups if body.filter else None)
    passing = (v for v in stored if any(all(_meets(v, c) for c in g) for g in groups or [[]]))
    values = map(json.dumps, islice(passing, 1 if body.latestValue else body.limit))
    texts = [{"aspect": {"value": value, "contentType": JSON}} for value in values]
    return {"value": {"aspectName": body.aspect, "limit": body.limit, "values": texts}}


def _aspects_of(call: Call, urns: list[str], names: set[str] | None) -> dict[str, Json]:
    """Return the aspects, keys included, of those entities that exist."""
    rows = call.catalog.rows(checked(urn, call.types) for urn in urns).values()
    found = call.catalog.aspects_of((row for row in rows if row.exists), names)
    return {urn: dict([key_aspect(urn, call.types)]) | aspects for urn, aspects in found.items()}


def _meets(value: Json, condition: Condition) -> bool:
    condition.require_operator("EQUAL")
    held = (v if isinstance(v, str) else json.dumps(v) for v in values_at(value, condition.field))
    return any(text in condition.values for text in held) != condition.negated
