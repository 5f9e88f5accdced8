"""Raises and resolves incidents. Each is a person's edit, so it rolls back."""

import uuid

from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.curate.edit import MAX_TEXT
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.incidents import ACTIVE, INFO, RESOLVED
from ingest.catalog.read.names import find
from ingest.catalog.replay.statement import Edit
from ingest.catalog.store.runs import now
from ingest.model import Json
from ingest.model.urn import make_urn

INCIDENT_KINDS = ("OPERATIONAL", "FRESHNESS", "VOLUME", "FIELD", "DATA_SCHEMA")
MAX_TITLE = 200


def raise_incident(
    connection: Connection, person: str, name: str, title: str, text: str, kind: str
) -> RunResult:
    """Raise an incident of one of the `INCIDENT_KINDS` on an entity."""
    row, title = find(connection, name), " ".join(title.split())
    if not 0 < len(title) <= MAX_TITLE:
        raise ConfigError(f"An incident needs a title, of {MAX_TITLE} characters at most.")
    if kind not in INCIDENT_KINDS:
        raise ConfigError(f"An incident's kind is one of {', '.join(INCIDENT_KINDS)}.")
    stamp, urn = _stamp(person), make_urn("incident", str(uuid.uuid4()))
    fields = {"type": kind, "title": title, "description": _limited(text), "created": stamp}
    fields |= {"source": {"type": "MANUAL"}, "status": {"state": ACTIVE, "lastUpdated": stamp}}
    edits = [Edit("set", INFO, field, value) for field, value in fields.items()]
    act = ManualRun(connection, person, "edit")
    act.edit(urn, [*edits, Edit("add", INFO, "entities", row.urn, target=row.urn)])
    return act.record(f"Incident raised: {title}", {"urn": urn, "edited": ["incident"]})


def set_incident(
    connection: Connection, person: str, urn: str, message: str, *, active: bool
) -> RunResult:
    """Resolve an incident, or reopen it if `active`."""
    row = find(connection, urn)
    if INFO not in row.digests:
        raise ConfigError(f"{row.urn} is not an incident.")
    before = bodies_of(connection, [row], [INFO])[row.urn][INFO]["status"]
    if (before["state"] == ACTIVE) == active:
        raise ConfigError(f"That incident is {'active' if active else 'resolved'} already.")
    status = {"state": ACTIVE if active else RESOLVED, "lastUpdated": _stamp(person)}
    act = ManualRun(connection, person, "edit")
    act.edit(row.urn, [Edit("set", INFO, "status", status | {"message": _limited(message)})])
    summary = f"Incident {'reopened' if active else 'resolved'}: {row.label}"
    return act.record(summary, {"urn": row.urn, "edited": ["incident"]})


def _limited(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise ConfigError(f"The text may have {MAX_TEXT:,} characters at most.")
    return text.strip()


def _stamp(person: str) -> Json:
    return {"time": now(), "actor": make_urn("corpuser", person)}
