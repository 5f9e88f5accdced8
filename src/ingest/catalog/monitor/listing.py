"""Lists what the monitor has found, from the incidents that it keeps."""

from contextlib import suppress
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.monitor.finding import FINDING, StoredFinding
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.incidents import Incident, load_incidents
from ingest.catalog.store.bulk import fetch_among


class Found(NamedTuple):
    """Holds a finding with its incident."""

    finding: StoredFinding
    incident: Incident


def with_findings(connection: Connection, incidents: list[int]) -> list[int]:
    """Return those of these incidents that the monitor has opened, newest first."""
    query = "SELECT id FROM entity WHERE aspects LIKE ? AND id"
    rows = fetch_among(connection, query, incidents, f'%"{FINDING}"%')
    return sorted((id for (id,) in rows), reverse=True)


def load_findings(connection: Connection, incidents: list[int]) -> list[Found]:
    """Load the findings of these incidents, in the order of `load_incidents`."""
    stored, found = bodies_of(connection, by_id(connection, incidents).values(), [FINDING]), []
    for incident in load_incidents(connection, incidents):
        with suppress(msgspec.ValidationError):
            finding = msgspec.convert(stored[incident.urn].get(FINDING), StoredFinding)
            found.append(Found(finding, incident))
    return found
