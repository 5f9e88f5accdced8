"""DataHub's deletes, as the catalog's own: each is a run that can be rolled back."""

from ingest.api.errors import NotFoundError
from ingest.catalog.curate.delete import DeletePreview, DeleteRequest
from ingest.catalog.read.names import checked
from ingest.model import Json
from ingest.server.limits import Milliseconds, Text
from ingest.server.routing import Call, Routes, Strict

routes = Routes()

_LISTED = 100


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


def soft_delete(call: Call, urn: str) -> str:
    call.require("admin")
    call.start_writing()
    _delete(call, DeleteRequest([urn]))
    return urn


@routes.add("POST /entities?action=delete", "admin", "write")
def delete(call: Call, body: Delete) -> Json:
    # DataHub's range has its end in it.
    start, end = (
        body.startTimeMillis,
        None if body.endTimeMillis is None else body.endTimeMillis + 1,
    )
    series = (body.aspectName, start, end) != (None, None, None)
    urn = checked(body.urn)
    try:
        rows = 0 if series else len(call.catalog.get(urn)[1])
    except NotFoundError:
        rows = 0
    doomed = _delete(call, DeleteRequest([urn], {}, True, series, body.aspectName, start, end))
    return {"value": {"urn": urn, "rows": rows, "timeseriesRows": doomed.series_values}}


@routes.add("DELETE /openapi/v3/entity/{type}/{urn:path}", "admin", "write")
def delete_entity(call: Call, query: Entity) -> Json:
    return delete(call, Delete(query.urn))


@routes.add("POST /entities?action=deleteReferences", "admin", "write")
def delete_references(call: Call, body: References) -> Json:
    found = call.catalog.unlink(call.person, checked(body.urn), dry_run=body.dryRun)
    listed = [
        {"relationship": each.relationship, "entity": each.source, "aspect": each.aspect}
        for each in found[:_LISTED]
    ]
    return {"value": {"total": len(found), "relatedAspects": listed}}


def _delete(call: Call, request: DeleteRequest) -> DeletePreview:
    """What is not there needs no deleting, and the client would take a 404 for a failure."""
    try:
        doomed = call.catalog.preview_delete(request)
    except NotFoundError:
        return DeletePreview(request.kind, [])
    call.catalog.delete(call.person, request, doomed)
    return doomed
