"""Histories for the monitor to judge, as entries of a metadata file."""

import json
import time

from ingest.catalog.store.runs import iso_time
from tests.support.workspace import entry, urn

HOUR = 3_600_000
DAY = 24 * HOUR
TODAY = (int(time.time() * 1000) // (7 * DAY) * 7 - 10) * DAY
"""The start of the Monday that counts as day 0. Days 1 to 9 are in the past too."""


def when(day, hour=0):
    return TODAY + day * DAY + int(hour * HOUR)


def at(day, hour=0):
    return "--at", iso_time(when(day, hour))


def table(name, *reads):
    lineage = {"upstreams": [{"dataset": urn(each), "type": "TRANSFORMED"} for each in reads]}
    entries = [entry(urn(name), "datasetProperties", {"name": name})]
    return entries + [entry(urn(name), "upstreamLineage", lineage)] * bool(reads)


def write(entity, moment, **more):
    times = {"timestampMillis": moment, "lastUpdatedTimestamp": moment}
    return entry(entity, "operation", times | {"operationType": "INSERT"} | more)


def loads(name, last, first=-30, hour=2):
    """A write on each of these days."""
    return [write(urn(name), when(day, hour)) for day in range(first, last + 1)]


def count(name, moment, rows, **more):
    return entry(urn(name), "datasetProfile", {"timestampMillis": moment, "rowCount": rows} | more)


def counts(name, last_rows, last=0):
    """The row counts of a table that is rewritten daily, with another on the last day."""
    usual = [count(name, when(day, 2), 1000 + day % 5) for day in range(-30, last)]
    return [*usual, count(name, when(last, 2), last_rows)]


def result(test, name, moment, verdict, **more):
    assertion = f"urn:li:assertion:{test}"
    about = {"type": "dbt", "entity": urn(name), "nativeType": test}
    event = {"timestampMillis": moment, "runId": str(moment), "status": "COMPLETE"}
    event |= {"asserteeUrn": urn(name), "assertionUrn": assertion}
    return [
        entry(assertion, "assertionInfo", {"type": "CUSTOM", "customAssertion": about}),
        entry(assertion, "assertionRunEvent", event | {"result": {"type": verdict, **more}}),
    ]


def found(work, *flags):
    """Each finding's check and entity, with the names of those that it affects."""
    return [
        (each["check"], name_of(each["urn"]), *map(name_of, each["affected"]))
        for each in work.json("monitor", *flags)
    ]


def name_of(entity):
    return entity.split(",")[-1 if ":dataJob:" in entity else 1].rstrip(")")


def incidents(work, state="ACTIVE"):
    """By URN, the `incidentInfo` of those in a state."""
    infos = (e for e in json.loads(work.export()) if e["aspectName"] == "incidentInfo")
    bodies = {e["entityUrn"]: e["aspect"]["json"] for e in infos}
    return {key: body for key, body in bodies.items() if body["status"]["state"] == state}
