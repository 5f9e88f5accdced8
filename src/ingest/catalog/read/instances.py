"""Finds when one of DataHub's process instances last wrote a table."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import INSTANCE_PARENT, RUN_OF
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.series import visible_points
from ingest.catalog.store.series_scan import Time
from ingest.model.registry import values_at

_EVENTS = "dataProcessInstanceRunEvent"
_LAST_TIMES = f"""
    SELECT urn, (SELECT max(time) FROM point WHERE point.urn = entity.urn AND aspect = '{_EVENTS}')
    FROM entity WHERE NOT removed AND id
"""
_AT_A_TIME = 10


class InstanceResult(msgspec.Struct, gc=False):
    """Says how a process instance ended."""

    type: str = "SUCCESS"


class InstanceEvent(msgspec.Struct, gc=False, rename="camel"):
    """Holds a value of the series `dataProcessInstanceRunEvent`."""

    timestamp_millis: Time
    status: str = ""
    result: InstanceResult = msgspec.field(default_factory=InstanceResult)
    duration_millis: Time | None = None


def newest_instances(connection: Connection, members: Sequence[str]) -> list[tuple[int, str]]:
    """Return the instances that wrote or built a member under any name, the newest first.

    Each comes after the time of its last event.
    """
    names = moves_about(connection, members).earlier_names(members)
    found = fetch_among(connection, _LAST_TIMES, ids_of(connection, RUN_OF, *names))
    return sorted(((time, urn) for urn, time in found if time), reverse=True)


def last_success(connection: Connection, members: Sequence[str]) -> int:
    """Return the end of the last good instance that wrote or built a member, or 0."""
    best = 0
    for some in chunks(newest_instances(connection, members), _AT_A_TIME):
        if some[0][0] <= best:
            break
        urns = _of_live_jobs(connection, [urn for _, urn in some])
        points = visible_points(connection, urns, Timeline(connection), [_EVENTS]).values()
        texts = load_texts(connection, (digest for stored in points for digest in stored.digests))
        for stored in points:
            with suppress(msgspec.ValidationError):
                event = msgspec.convert(stored.body(texts), InstanceEvent, strict=False)
                if (event.status, event.result.type) == ("COMPLETE", "SUCCESS"):
                    best = max(best, event.timestamp_millis)
    return best


def _of_live_jobs(connection: Connection, instances: list[str]) -> list[str]:
    """Return those that are runs of something which is not deleted."""
    bodies = bodies_of(connection, by_urn(connection, instances).values(), [INSTANCE_PARENT])
    path = f"{INSTANCE_PARENT}.parentTemplate"
    jobs = {urn: str(job) for urn, aspects in bodies.items() for job in values_at(aspects, path)}
    deleted = {urn for urn, row in by_urn(connection, {*jobs.values()}).items() if row.removed}
    return [urn for urn, job in jobs.items() if job not in deleted]
