"""Projects that notify, and problems for them to tell of."""

import yaml

from ingest.catalog import Problem
from tests.support.monitored import table
from tests.support.workspace import entry, urn


def project(work, channels, **settings):
    section = {"channels": channels, **settings}
    return work.write(
        "ingest.yml",
        yaml.safe_dump({"project_name": "shop", "recipes": ["main.yml"], "notifications": section}),
    )


def notify(work, *flags, code=0):
    return work.json("notify", "-c", "ingest.yml", *flags, code=code)


def owned(name, *owners, reads=()):
    urns = [each if each.startswith("urn:") else f"urn:li:corpuser:{each}" for each in owners]
    ownership = {"owners": [{"owner": owner, "type": "TECHNICAL_OWNER"} for owner in urns]}
    return [*table(name, *reads), entry(urn(name), "ownership", ownership)]


def incident(title, name="orders", state="ACTIVE", id=None):
    stamp = {"time": 1_700_000_000_000, "actor": "urn:li:corpuser:ann"}
    body = {"type": "OPERATIONAL", "title": title, "entities": [urn(name)], "created": stamp}
    body["status"] = {"state": state, "lastUpdated": stamp}
    return entry(f"urn:li:incident:{id or title}", "incidentInfo", body)


def report(work, *incidents):
    source = {"path": str(work.write("incidents.json", [*incidents]))}
    source["stateful_ingestion"] = {"enabled": False}
    return work.run({"type": "file", "config": source}, name="pager")


def problem(title, **more):
    return Problem(
        **{"id": "p", "kind": "finding", "title": title, "since": "2026-01-31T09:00:00Z"} | more
    )
