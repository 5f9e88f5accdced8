"""Turns an entry of the change feed into DataHub's change events, one for each aspect."""

from collections.abc import Iterator
from typing import Any

from ingest.datahub.keys import key_aspect
from ingest.datahub.own_aspects import has_no_place
from ingest.io.times import milliseconds
from ingest.model import Json
from ingest.model.discussion import is_discussion
from ingest.model.record import Record
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of, make_urn
from ingest.model.wire import proposal

# DataHub's name for whoever made a change that no person made.
_SYSTEM = "__datahub_system"


def change_events(entry: Json, types: Registry) -> Iterator[Json]:
    """Yield the `MetadataChangeLog` records of an entry that has its bodies.

    DataHub knows no renames, so the old name and the new one each get their own. It has no threads.
    """
    if is_discussion(entry["urn"]):
        return
    time = milliseconds(entry["time"])
    person = (entry["by"] or _SYSTEM).removeprefix("@")
    run = {"lastObserved": time, "runId": entry["run_id"], "pipelineName": entry["pipeline"]}
    shared = {
        "systemMetadata": run,
        "created": {"time": time, "actor": make_urn("corpuser", person)},
    }
    sides = [(entry["renamed_from"], entry["old_name"])] if "old_name" in entry else []
    for urn, side in (*sides, (entry["urn"], entry)):
        for name, before, after in _steps(urn, side["before"], side["after"], types):
            yield shared | {
                "entityType": entity_type_of(urn),
                "entityUrn": urn,
                "changeType": "DELETE" if after is None else "UPSERT",
                "aspectName": name,
                "aspect": _generic(urn, name, after),
                "previousAspectValue": _generic(urn, name, before),
            }


def _steps(
    urn: str, before: Json | None, after: Json | None, types: Registry
) -> Iterator[tuple[str, Any, Any]]:
    """Yield each aspect with its two bodies. The key's tells that an entity has come or gone."""
    key_name, key = key_aspect(urn, types)
    old, new = before or {}, after or {}
    if before is None and after is not None:
        yield key_name, None, key
    for name in sorted((old.keys() | new.keys()) - {key_name}):
        # DataHub's consumers fail on an aspect that its model has no place for.
        if not has_no_place(urn, name):
            yield name, old.get(name), new.get(name)
    if after is None and before is not None:
        yield key_name, key, None


def _generic(urn: str, name: str, body: Json | None) -> Json | None:
    return None if body is None else proposal(urn, Record(name, body), as_text=True)["aspect"]
