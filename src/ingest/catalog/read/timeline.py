"""Gives an entity's history as numbered versions, with what changed in each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.index.current import decode_digests
from ingest.catalog.read.names import resolve
from ingest.catalog.replay.diff import Event, Severity, Snapshot, Verb, compare
from ingest.catalog.replay.facts import CATEGORIES, Facts
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.runs import iso_time, refuse_pruned
from ingest.catalog.store.tables import run, version

_SEVERITIES: tuple[Severity, ...] = ("major", "minor", "patch")
# DataHub's names, and singulars.
_ALIASES = {
    "technical_schema": "schema",
    "glossary_term": "terms",
    "term": "terms",
    "tag": "tags",
    "owner": "ownership",
    "owners": "ownership",
}
_VERSIONS = (
    select(version, run.c.id, run.c.writer, run.c.kind, run.c.ended_at)
    .join(run, run.c.seq == version.c.seq)
    .where(version.c.urn == bindparam("urn"))
    .order_by(version.c.seq)
)


class Version(msgspec.Struct):
    version: str
    severity: Severity
    change: Verb
    """Of the entity as a whole: added, changed or removed."""
    time: str
    timestamp: int
    run_id: str
    pipeline: str
    kind: str
    events: list[Event]
    baseline: bool = False
    """Earlier versions are pruned, so the events are all that it had by then."""


def timeline(
    connection: Connection,
    name: str,
    categories: Collection[str] = (),
    start: int | None = None,
    end: int | None = None,
) -> list[Version]:
    """List an entity's versions, oldest first. The numbers come from the whole history."""
    urn, wanted = resolve(connection, name), {*map(_category, categories)}
    if start is not None:
        refuse_pruned(connection, start)
    if start is not None and end is not None and end < start:
        raise ConfigError("The end is before the start.")
    rows = versions_of(connection, urn)
    if not rows:
        raise NotFoundError(f"{urn} has never been in the catalog.")
    found = []
    for _, entry in numbered(urn, rows, Bodies(connection)):
        in_window = (start or 0) <= entry.timestamp and (end is None or entry.timestamp < end)
        entry.events = [event for event in entry.events if not wanted or event.category in wanted]
        if in_window and (entry.events or (not wanted and entry.change != "changed")):
            found.append(entry)
    return found


def versions_of(connection: Connection, urn: str) -> Sequence[Row[Any]]:
    """Return the stored versions of an entity, each with its run."""
    return connection.execute(_VERSIONS, {"urn": urn}).all()


def numbered(urn: str, rows: Sequence[Row[Any]], bodies: Bodies) -> Iterator[tuple[int, Version]]:
    """Yield each version with its `seq`, its number and its events."""
    states = [Snapshot(decode_digests(row.aspects), row.removed) for row in rows]
    bodies.fetch(digest for state in states for digest in state.aspects.values())
    before, number, carried = Snapshot(), (0, 0, 0), dict[str, Facts]()
    for row, state in zip(rows, states, strict=True):
        change = compare(urn, before, state, bodies, carried)
        events, verb = (change.events or [], change.verb) if change else ([], "changed")
        is_first = number == (0, 0, 0)
        severity = "major" if is_first or verb == "removed" else _worst(events, verb)
        if row.number:
            major, minor, patch = map(int, row.number.split("."))
            number = major, minor, patch
        elif events or verb != "changed":
            number = _bumped(number, severity)
        moment = iso_time(row.ended_at), row.ended_at
        name = ".".join(map(str, number))
        by, is_baseline = (row.id, row.writer, row.kind), is_first and name != "1.0.0"
        yield row.seq, Version(name, severity, verb, *moment, *by, events, is_baseline)
        before = state


def _worst(events: Iterable[Event], verb: str) -> Severity:
    found = {event.severity for event in events} | {"minor" if verb == "added" else "patch"}
    return next(severity for severity in _SEVERITIES if severity in found)


def _bumped(number: tuple[int, int, int], severity: Severity) -> tuple[int, int, int]:
    major, minor, patch = number
    if severity == "major":
        return major + 1, 0, 0
    return (major, minor + 1, 0) if severity == "minor" else (major, minor, patch + 1)


def _category(name: str) -> str:
    found = _ALIASES.get(name.strip().lower(), name.strip().lower())
    if found not in CATEGORIES:
        hint = did_you_mean(found, CATEGORIES) or f" There are {', '.join(CATEGORIES)}."
        raise ConfigError(f"There is no category `{name}`.{hint}")
    return found
