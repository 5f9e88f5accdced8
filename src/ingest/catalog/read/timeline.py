"""Gives an entity's history as numbered versions, with what changed in each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.read.names import resolve
from ingest.catalog.read.old_names import column_moves
from ingest.catalog.read.story import Step, story_of
from ingest.catalog.replay.diff import EntityChange, EntityVerb, Event, Severity, Snapshot, compare
from ingest.catalog.replay.facts import CATEGORIES, Facts
from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.rename_diff import Renames, compare_renamed
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.live import SWITCH_KINDS
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import PERSON, iso_time, refuse_pruned

_SEVERITIES: tuple[Severity, ...] = ("major", "minor", "patch")
_ALL = slice(0, None)
_MAX_COMPARED, _MAX_CHARACTERS = 50, 2_500_000
"""The most versions, and the most JSON, that `recent_versions` works through in one call."""
_SIZES = "SELECT digest, length(json) FROM body WHERE digest"
# DataHub's names, and singulars.
_ALIASES = {
    "technical_schema": "schema",
    "glossary_term": "terms",
    "term": "terms",
    "tag": "tags",
    "owner": "ownership",
    "owners": "ownership",
}


class Version(msgspec.Struct):
    """Says how one run changed an entity."""

    version: str
    severity: Severity
    change: EntityVerb
    """Of the entity as a whole: added, changed, removed or renamed."""
    time: str
    timestamp: int
    run_id: str
    pipeline: str
    kind: str
    events: list[Event]
    baseline: bool = False
    """Earlier versions are pruned, so the events are all that it had by then."""
    by: str | None = None
    """The person who acted. A rollback has the `pipeline` of the run that it undoes."""
    summary: str | None = None
    """What that person did."""

    @property
    def author(self) -> str:
        return self.by or self.pipeline


class RecentVersions(NamedTuple):
    """Holds a stretch of an entity's history."""

    versions: dict[int, Version]
    """By their runs' places in the replay, newest first."""
    older: int | None
    """The `up_to` that leads on, if there are earlier ones."""
    total: int


def timeline(
    connection: Connection,
    name: str,
    categories: Collection[str] = (),
    start: int | None = None,
    end: int | None = None,
    *,
    follow: bool = True,
) -> list[Version]:
    """List an entity's versions, oldest first. The numbers come from the whole history.

    Without `follow`, they are those of this very name, and a rename is a removal or an addition.
    """
    urn, wanted = resolve(connection, name, follow=follow), {*map(_category, categories)}
    if start is not None:
        refuse_pruned(connection, start)
    if start is not None and end is not None and end < start:
        raise ConfigError("The end is before the start.")
    moves = load_moves(connection) if follow else Moves()
    versions = [*_versions(connection, story_of(connection, urn, moves), moves, Bodies(connection))]
    if not versions:
        raise NotFoundError(f"{urn} has never been in the catalog.")
    found = []
    for entry in versions:
        in_window = (start or 0) <= entry.timestamp and (end is None or entry.timestamp < end)
        if in_window and _narrow(entry, wanted):
            found.append(entry)
    return found


def recent_versions(
    connection: Connection, urn: str, categories: Collection[str], up_to: int | None, limit: int
) -> RecentVersions:
    """Return the last versions up to a place in the replay, however long the history is.

    A number follows from all earlier versions, so those far into a history have a blank one.
    """
    wanted, moves = {*map(_category, categories)}, load_moves(connection)
    steps = story_of(connection, urn, moves)
    end = sum(up_to is None or step.row.seq <= up_to for step in steps)
    start = end - _affordable(connection, steps[:end][-_MAX_COMPARED:])
    if start and not wanted:
        start = max(start, end - limit)
    versions = _versions(connection, steps, moves, Bodies(connection), slice(start, end))
    found = [(at, entry) for at, entry in enumerate(versions, start) if _narrow(entry, wanted)]
    if len(found) > limit:
        start = found[-limit][0]
    by_seq = {steps[at].row.seq: entry for at, entry in reversed(found[-limit:])}
    return RecentVersions(by_seq, steps[start - 1].row.seq if start else None, len(steps))


def _affordable(connection: Connection, steps: Sequence[Step]) -> int:
    """Return how many of the last of these steps to compare in one call."""
    digests = {digest for step in steps for digest in step.state.aspects.values()}
    sizes, total = dict(fetch_among(connection, _SIZES, digests)), 0
    for count, step in enumerate(reversed(steps)):
        added = sum(sizes.pop(digest, 0) for digest in step.state.aspects.values())
        total += added
        if count and added and total > _MAX_CHARACTERS:
            return count
    return len(steps)


def _narrow(entry: Version, wanted: Collection[str]) -> bool:
    """Leave a version only its events of the wanted categories, and return whether to list it."""
    entry.events = [event for event in entry.events if not wanted or event.category in wanted]
    return bool(entry.events or (not wanted and entry.change != "changed"))


def number_at(connection: Connection, urn: str, seq: int, bodies: Bodies) -> str:
    """Return the number of the version that the run at `seq` gave an entity."""
    moves = load_moves(connection)
    *_, last = _versions(connection, story_of(connection, urn, moves, seq + 1), moves, bodies)
    return last.version


def _versions(
    connection: Connection, steps: list[Step], moves: Moves, bodies: Bodies, part: slice = _ALL
) -> Iterator[Version]:
    """Yield the versions in a part of a story, with numbers if that part is the start."""
    number, changes = (0, 0, 0), _changes(connection, steps, part, moves, bodies)
    for step, change in zip(steps[part], changes, strict=True):
        events, verb = (change.events or [], change.verb) if change else ([], "changed")
        is_first, row = number == (0, 0, 0) and not part.start, step.row
        severity = "major" if is_first or verb == "removed" else _worst(events, verb)
        if step.number:
            major, minor, patch = map(int, step.number.split("."))
            number = major, minor, patch
        elif events or verb != "changed":
            number = _bumped(number, severity)
        moment = iso_time(row.ended_at), row.ended_at
        name = "" if part.start else ".".join(map(str, number))
        by, is_baseline = (row.id, row.writer, row.kind), is_first and name != "1.0.0"
        report = msgspec.json.decode(row.report or "{}")
        act = report.get("by"), report.get("summary")
        yield Version(name, severity, verb, *moment, *by, events, is_baseline, *act)


def _changes(
    connection: Connection, steps: Sequence[Step], part: slice, moves: Moves, bodies: Bodies
) -> Iterator[EntityChange | None]:
    """Yield what changed in each step of the part."""
    if not steps:
        return
    renaming, columns = {move.seq for move in moves.rows}, column_moves(moves, steps[-1].urn)
    before, old, carried = Snapshot(), steps[0].urn, dict[str, Facts]()
    if part.start:
        before, old = steps[part.start - 1].state, steps[part.start - 1].urn
    bodies.fetch(digest for step in steps[part] for digest in step.state.aspects.values())
    for step in steps[part]:
        urn, seq = step.urn, step.row.seq
        may_rename = seq in renaming or (moves and step.row.kind in SWITCH_KINDS)
        made = moves_at(connection, [seq]) if may_rename else []
        # A person confirms a rename later than the run in which the name changed.
        made += [step.move] if step.move and step.move.seq != seq else []
        made += (
            move._replace(old=urn, new=urn)
            for move in columns
            if move.seq > seq and move.writer.startswith(PERSON)
        )
        if made:
            change, carried = (
                compare_renamed(old, urn, before, step.state, Renames(made), bodies),
                {},
            )
        else:
            change = compare(urn, before, step.state, bodies, carried)
        if change and step.carried_later:
            lost = {("removed", aspect) for aspect in step.carried_later}
            events = [e for e in change.events or () if (e.change, e.aspect) not in lost]
            change = change._replace(events=events)
        yield change
        before, old = step.state, urn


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
