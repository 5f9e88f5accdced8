"""Serves runs, rollback and the timeline, as DataHub's CLI reads them."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from ingest.api.errors import NotFoundError
from ingest.catalog import EntityChange, Event, RunRecord, checked
from ingest.model import Json
from ingest.server.limits import Limit, Milliseconds, Offset, Text
from ingest.server.routing import Call, Routes

routes = Routes()

_LISTED_ROWS = 100
_CATEGORIES = {
    "schema": "TECHNICAL_SCHEMA",
    "documentation": "DOCUMENTATION",
    "ownership": "OWNERSHIP",
    "tags": "TAG",
    "terms": "GLOSSARY_TERM",
}
_OPERATIONS = {"added": "ADD", "changed": "MODIFY", "removed": "REMOVE"}


class RunsRequest(msgspec.Struct):
    pageOffset: Offset = 0
    pageSize: Limit = 100


class DescribeRequest(msgspec.Struct):
    runId: Text
    start: Offset = 0
    count: Limit = 100


class RollbackRequest(msgspec.Struct):
    runId: Text
    dryRun: bool = False


class TimelineQuery(msgspec.Struct):
    urn: Text
    categories: Text = ""
    startTime: Milliseconds | None = None
    endTime: Milliseconds | None = None


@routes.add("POST /runs?action=list", "reader")
def list_runs(call: Call, body: RunsRequest) -> Json:
    """List runs, newest first. `rows` counts the entities that a run changed."""
    found = call.catalog.runs(offset=body.pageOffset, limit=body.pageSize) if body.pageSize else []
    runs = [{"runId": r.id, "rows": _changed(r), "timestamp": r.started_at} for r in found]
    return {"value": runs}


@routes.add("POST /runs?action=describe", "reader")
def describe_run(call: Call, body: DescribeRequest) -> Json:
    """List the aspects that a run changed."""
    record, _ = call.catalog.run(body.runId, limit=0)
    end = body.start + body.count
    rows = _rows(record, call.catalog.changes_of(record.id, limit=end, detailed=False))
    return {"value": [*islice(rows, body.start, end)]}


@routes.add("POST /runs?action=rollback", "admin", "long")
def rollback(call: Call, body: RollbackRequest) -> Json:
    """Roll a run back. That is exact, so `safe` makes no difference and no entity is unsafe."""
    result = call.catalog.switch(body.runId, live=False, dry_run=body.dryRun, by=call.by)
    aspects = sum(len(change.aspects) for change in result.changes)
    rows = [*islice(_rows(result.runs[0], result.changes), _LISTED_ROWS)] if result.runs else []
    counts = {"entitiesAffected": len(result.changes), "aspectsReverted": aspects}
    return {"value": counts | {"aspectsAffected": aspects, "aspectRowSummaries": rows}}


@routes.add("GET /openapi/v2/timeline/v1/{urn:path}", "reader")
def timeline(call: Call, query: TimelineQuery) -> list[Json]:
    """List an entity's versions as DataHub's change transactions."""
    categories, end = [*filter(None, query.categories.split(","))], query.endTime
    urn = checked(query.urn, call.types)
    try:
        window = query.startTime, end and end + 1
        versions = call.catalog.timeline(urn, categories, *window, follow=False)
    except NotFoundError:
        return []
    return [
        {
            "timestamp": version.timestamp,
            "semVer": version.version,
            "semVerChange": version.severity.upper(),
            "actor": version.author,
            "changeEvents": [_event(query.urn, event) for event in version.events],
        }
        for version in versions
    ]


def _changed(record: RunRecord) -> int:
    changes = record.report.get("changes") or {}
    return sum(changes.get(verb, 0) for verb in _OPERATIONS)


def _rows(record: RunRecord, changes: Iterable[EntityChange]) -> Iterable[Json]:
    of_run = {"runId": record.id, "timestamp": record.ended_at}
    return ({"urn": c.urn, "aspectName": name} | of_run for c in changes for name in c.aspects)


def _event(urn: str, event: Event) -> Json:
    what = " ".join(filter(None, [event.kind, event.item, event.column and f"of {event.column}"]))
    what = f"column {event.column}" if event.kind == "column" else what
    values = " -> ".join(str(value) for value in (event.before, event.after) if value is not None)
    return {
        "entityUrn": urn,
        "category": _CATEGORIES.get(event.category, event.category.upper()),
        "operation": _OPERATIONS[event.change],
        "modifier": event.item or event.column or None,
        "semVerChange": event.severity.upper(),
        "description": f"{event.change.capitalize()} {what}{f': {values}' if values else ''}",
    }
