"""DataHub's handshake, proposals and deletes. Each is stored before the reply, as a run."""

import secrets
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import PROTOCOL, DeletePreview, DeleteRequest, Pushed, checked
from ingest.model import Json, ModelError
from ingest.model.record import Record
from ingest.server.datahub.proposals import Proposal, read_proposal, unescaped
from ingest.server.decoding import check_batch
from ingest.server.limits import Milliseconds, Text
from ingest.server.pushes import PushBuilder
from ingest.server.routing import Call, PendingPush, Routes, Strict

routes = Routes()

_VIA = "DataHub's protocol"
_LISTED = 100


@routes.add("GET /config", None)
def config(call: Call) -> Json:
    """Answer the handshake, and say that this is `ingest serve`."""
    # With no `versions`, DataHub's client keeps to the calls that every server has.
    return {
        "noCode": "true",
        "statefulIngestionCapable": True,
        "patchCapable": True,
        "ingest": {"version": version("ingest"), "stagedRuns": PROTOCOL},
    }


class One(msgspec.Struct):
    proposal: Json


class Batch(msgspec.Struct):
    proposals: list[Json]


class _Union(msgspec.Struct):
    value: Json


class Snapshot(msgspec.Struct):
    entity: _Union
    systemMetadata: Json | None = None


class EntityType(msgspec.Struct):
    type: Text


class _Aspect(msgspec.Struct):
    value: Json
    systemMetadata: Json | None = None


@routes.add("POST /aspects?action=ingestProposal", "editor")
def ingest_proposal(call: Call, body: One) -> PendingPush | Json:
    """Store one proposal, which may be the client's soft delete or its undoing."""
    entry = unescaped(body.proposal) if call.is_from_datahub else body.proposal
    if (proposal := read_proposal(entry)).is_soft_delete:
        call.require("admin")
        call.start_writing()
        _delete(call, DeleteRequest([proposal.urn]))
        return {"value": proposal.urn}
    if proposal.is_undelete:
        return _undelete(call, proposal)
    return _pending(call, [entry])


def _undelete(call: Call, proposal: Proposal) -> PendingPush:
    """Take back the caller's earlier status first, as a repeated one would change nothing."""
    origin = call.origin(_VIA, proposal.pipeline, f"undelete-{secrets.token_hex(4)}")
    pushes = []
    for records in ([Record("status", None, "DELETE")], proposal.records):
        (builder := PushBuilder(call.types, call.request.caller)).add(origin, proposal.urn, records)
        pushes += builder.pushes()
    return PendingPush(pushes, _stored)


@routes.add("POST /aspects?action=ingestProposalBatch", "editor")
def ingest_batch(call: Call, body: Batch) -> PendingPush | Json:
    """Store proposals, all or none."""
    return _pending(call, body.proposals)


@routes.add("POST /entities?action=ingest", "editor")
def ingest_snapshot(call: Call, body: Snapshot) -> PendingPush | Json:
    """Store the aspects of a snapshot."""
    entry = {"proposedSnapshot": body.entity.value, "systemMetadata": body.systemMetadata}
    return _pending(call, [entry])


@routes.add("POST /openapi/v3/entity/{type}", "editor")
def upsert_entities(call: Call, query: EntityType, body: list[Json]) -> PendingPush | Json:
    """Store aspects that come in OpenAPI v3's form."""
    return _pending(call, [*_proposals(query.type, body, "UPSERT")])


@routes.add("PATCH /openapi/v3/entity/{type}", "editor")
def patch_entities(call: Call, query: EntityType, body: list[Json]) -> PendingPush | Json:
    """Store patches that come in OpenAPI v3's form."""
    return _pending(call, [*_proposals(query.type, body, "PATCH")])


def _proposals(entity_type: str, entities: list[Json], change: str) -> Iterator[Json]:
    for entity in entities:
        for name in (name for name in entity if name != "urn"):
            try:
                aspect = msgspec.convert(entity[name], _Aspect)
            except msgspec.ValidationError as error:
                raise ModelError(f"`{name}` is wrong: {error}") from None
            yield {
                "entityType": entity_type,
                "entityUrn": entity.get("urn"),
                "changeType": change,
                "aspectName": name,
                "aspect": {"json": aspect.value},
                "systemMetadata": aspect.systemMetadata,
            }


def _pending(call: Call, entries: Sequence[Any]) -> PendingPush | Json:
    check_batch(len(entries), "proposals")
    builder = PushBuilder(call.types, call.request.caller)
    for number, entry in enumerate(entries, 1):
        try:
            if (proposal := read_proposal(entry)).is_soft_delete:
                call.require("admin")
            origin = call.origin(_VIA, proposal.pipeline, proposal.run_id)
            builder.add(origin, proposal.urn, proposal.records)
        except ModelError as error:
            place = f"Proposal {number} of {len(entries)}: " * (len(entries) > 1)
            raise ModelError(f"{place}{error}") from None
    pushes = builder.pushes()
    return PendingPush(pushes, _stored) if pushes else _stored([])


def _stored(results: list[Pushed]) -> Json:
    return {"value": "success", "runs": results}


class Delete(Strict):
    urn: Text
    aspectName: Text | None = None
    startTimeMillis: Milliseconds | None = None
    endTimeMillis: Milliseconds | None = None


class References(Strict):
    urn: Text
    dryRun: bool = False


class Entity(Strict):
    type: Text
    urn: Text


@routes.add("POST /entities?action=delete", "admin", "write")
def delete(call: Call, body: Delete) -> Json:
    """Hard-delete an entity, or delete values of its time series."""
    # DataHub's range has its end in it.
    start, last = body.startTimeMillis, body.endTimeMillis
    end = None if last is None else last + 1
    series = (body.aspectName, start, end) != (None, None, None)
    urn = checked(body.urn, call.types)
    rows = 0 if series else sum(len(row.digests) for row in call.catalog.rows([urn]).values())
    preview = _delete(call, DeleteRequest([urn], {}, True, series, body.aspectName, start, end))
    return {"value": {"urn": urn, "rows": rows, "timeseriesRows": preview.series_values}}


@routes.add("DELETE /openapi/v3/entity/{type}/{urn:path}", "admin", "write")
def delete_entity(call: Call, query: Entity) -> Json:
    """Hard-delete an entity."""
    return delete(call, Delete(query.urn))


@routes.add("POST /entities?action=deleteReferences", "admin", "write")
def delete_references(call: Call, body: References) -> Json:
    """Remove the references that other entities make to one."""
    found = call.catalog.unlink(call.person, checked(body.urn, call.types), dry_run=body.dryRun)
    listed = [
        {"relationship": each.relationship, "entity": each.source, "aspect": each.aspect}
        for each in found[:_LISTED]
    ]
    return {"value": {"total": len(found), "relatedAspects": listed}}


def _delete(call: Call, request: DeleteRequest) -> DeletePreview:
    """Delete what exists, and no error otherwise: the client takes a 404 for a failure."""
    try:
        preview = call.catalog.preview_delete(request)
    except NotFoundError:
        return DeletePreview(request.kind, [])
    call.catalog.delete(call.person, request, preview)
    return preview
