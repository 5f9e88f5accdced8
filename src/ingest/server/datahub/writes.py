"""The handshake, and proposals. All are stored before the reply, whatever `async` says."""

import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import msgspec

from ingest.catalog.write.push import Pushed
from ingest.catalog.write.upload_format import PROTOCOL
from ingest.model import Json, ModelError
from ingest.model.record import Record
from ingest.server.datahub.deletes import soft_delete
from ingest.server.datahub.proposals import Proposal, gather, read_proposal, unescaped
from ingest.server.decoding import check_batch
from ingest.server.gathering import Gathering
from ingest.server.limits import Text
from ingest.server.routing import Call, Pushing, Routes

routes = Routes()

_VIA = "DataHub's protocol"


@routes.add("GET /config", None)
def config(call: Call) -> Json:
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
def ingest_proposal(call: Call, body: One) -> Pushing | Json:
    entry = unescaped(body.proposal) if call.is_from_datahub else body.proposal
    call.learn_model()
    if (proposal := read_proposal(entry)).is_soft_delete:
        return {"value": soft_delete(call, proposal.urn)}
    if proposal.is_undelete:
        return _undeleting(call, proposal)
    return _pushing(call, [entry])


def _undeleting(call: Call, proposal: Proposal) -> Pushing:
    """A repeated value flips nothing, so the caller's earlier one is taken back first."""
    origin = call.origin(_VIA, proposal.pipeline, f"undelete-{secrets.token_hex(4)}")
    pushes = []
    for records in ([Record("status", None, "DELETE")], proposal.records):
        (gathering := Gathering()).add(origin, proposal.urn, records)
        pushes += gathering.pushes()
    return Pushing(pushes, _stored)


@routes.add("POST /aspects?action=ingestProposalBatch", "editor")
def ingest_batch(call: Call, body: Batch) -> Pushing | Json:
    return _pushing(call, body.proposals)


@routes.add("POST /entities?action=ingest", "editor")
def ingest_snapshot(call: Call, body: Snapshot) -> Pushing | Json:
    entry = {"proposedSnapshot": body.entity.value, "systemMetadata": body.systemMetadata}
    return _pushing(call, [entry])


@routes.add("POST /openapi/v3/entity/{type}", "editor")
def upsert_entities(call: Call, query: EntityType, body: list[Json]) -> Pushing | Json:
    return _pushing(call, [*_proposals(query.type, body, "UPSERT")])


@routes.add("PATCH /openapi/v3/entity/{type}", "editor")
def patch_entities(call: Call, query: EntityType, body: list[Json]) -> Pushing | Json:
    return _pushing(call, [*_proposals(query.type, body, "PATCH")])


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


def _pushing(call: Call, entries: Sequence[Any]) -> Pushing | Json:
    check_batch(len(entries), "proposals")
    call.learn_model()
    gathering, origin = Gathering(), partial(call.origin, _VIA)
    for number, entry in enumerate(entries, 1):
        try:
            if (proposal := read_proposal(entry)).is_soft_delete:
                call.require("admin")
            gather(gathering, proposal, origin)
        except ModelError as error:
            place = f"Proposal {number} of {len(entries)}: " * (len(entries) > 1)
            raise ModelError(f"{place}{error}") from None
    pushes = gathering.pushes()
    return Pushing(pushes, _stored) if pushes else _stored([])


def _stored(results: list[Pushed]) -> Json:
    return {"value": "success", "runs": results}
