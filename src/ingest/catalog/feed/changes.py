"""Lists every committed change in order, from a cursor on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import msgspec
from sqlalchemy import Connection, Row

from ingest.catalog.feed.cursors import Feed, Place
from ingest.catalog.feed.notes import Note, note_on_run, notes_of
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.replay.diff import EntityChange, Snapshot, changed_keys, compare
from ingest.catalog.replay.rename_diff import Renames, compare_renamed
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import PERSON, iso_time
from ingest.model import Json

_AT_A_TIME = 200
# A thousand wide tables with their bodies would take gigabytes.
_PAGE_BYTES = 4 * 2**20
_CHANGED = "SELECT urn FROM version WHERE seq = ? AND urn > ? ORDER BY urn LIMIT ?"


class FeedPage(msgspec.Struct):
    """Holds the next entries of the feed."""

    items: list[Json]
    """Each has its own `cursor`."""
    cursor: str
    """Where to go on from, also if there are no items."""
    more: bool


def changes_after(
    connection: Connection, after: str | None, limit: int, *, runs: bool, bodies: bool
) -> FeedPage:
    """Return the changes after a cursor. None is the start of history, and `now` its end.

    A page of large entries ends before `limit`.
    """
    feed = Feed(connection)
    place = feed.place(after, runs=runs)
    entries = _entries(connection, feed, place, runs=runs, bodies=bodies)
    items, size = list[Json](), 0
    for entry in islice(entries, limit):
        items.append(entry)
        size += len(msgspec.json.encode(entry))
        if size >= _PAGE_BYTES:
            break
    if next(entries, None) is None:
        return FeedPage(items, feed.cursor(feed.end), more=False)
    return FeedPage(items, items[-1]["cursor"] if items else feed.cursor(place), more=True)


def _entries(
    connection: Connection, feed: Feed, place: Place, *, runs: bool, bodies: bool
) -> Iterator[Json]:
    store = Bodies(connection)
    for row in feed.runs_after(place):
        report = msgspec.json.decode(row.report or "{}")
        origin = _origin(row, report)
        changes: Iterable[Json] = ()
        if row.seq is not None:
            start = place.urn if row.position == place.position else None
            changes = _RunChanges(connection, row.seq, store, with_bodies=bodies).after(start or "")
        for change, following in pairwise(chain(changes, [{}])):
            # Whoever has the last entry of a run is up to date with it, whatever is pruned later.
            reached = Place(row.position, change["urn"] if following or runs else None)
            yield {"cursor": feed.cursor(reached), "type": "change"} | change | origin
        if runs:
            end = {"cursor": feed.cursor(Place(row.position)), "type": "run"}
            yield end | origin | _outcome(connection, row, report)


def _origin(row: Row[Any], report: Json) -> Json:
    """Return what every entry says of its run."""
    by = report.get("by") or (row.writer if row.writer.startswith(PERSON) else None)
    if by and report.get("requests", 1) > 1:
        # The report of a push's first request has since got the authors of the later ones.
        by = by.partition(", ")[0]
    return {
        "position": row.position,
        "run_id": row.id,
        "kind": row.kind,
        "pipeline": row.writer,
        "by": by,
        "time": iso_time(row.ended_at or row.started_at),
    }


def _outcome(connection: Connection, row: Row[Any], report: Json) -> Json:
    return {
        "status": row.status,
        "summary": report.get("summary"),
        "error": report.get("error"),
        "project_run": row.project_run,
        "series": {} if row.seq is None else note_on_run(connection, row.seq).series,
    }


class _RunChanges:
    """Reads what the run at `seq` did to each entity, a few entities at a time."""

    def __init__(
        self, connection: Connection, seq: int, bodies: Bodies, *, with_bodies: bool
    ) -> None:
        self._connection, self._seq = connection, seq
        self._bodies, self._with_bodies = bodies, with_bodies
        self._renames = Renames(moves_at(connection, [seq]))
        self._old_names: dict[str, list[str]] = defaultdict(list)
        for old, new in self._renames.entities.items():
            self._old_names[new].append(old)
        self._before: dict[str, Snapshot] = {}
        self._after: dict[str, Snapshot] = {}

    def after(self, last: str) -> Iterator[Json]:
        """Yield the changes of the entities whose URNs come after one, in that order."""
        while True:
            rows = fetch_rows(self._connection, _CHANGED, self._seq, last, _AT_A_TIME)
            notes = notes_of(self._connection, self._seq, last, _AT_A_TIME)
            urns = sorted({*notes, *(urn for (urn,) in rows)})[:_AT_A_TIME]
            self._load(urns)
            yield from filter(None, (self._entry(urn, notes.get(urn)) for urn in urns))
            if len(urns) < _AT_A_TIME:
                return
            last = urns[-1]

    def _load(self, urns: list[str]) -> None:
        """Read the states around the run, of these entities and of their other names."""
        names = {*urns, *(self._renames.entities.get(urn, urn) for urn in urns)}
        names.update([old for urn in names for old in self._old_names.get(urn, ())])
        for_each = dict.fromkeys(names, Snapshot())
        self._before = for_each | states_at(self._connection, names, self._seq - 1)
        self._after = for_each | states_at(self._connection, names, self._seq)
        pairs = ((self._before[urn].aspects, self._after[urn].aspects) for urn in names)
        self._bodies.fetch(d for old, new in pairs for _, d in old.items() ^ new.items())

    def _former(self, urn: str) -> str | None:
        """Return the name that an entity has taken the place of in this run."""
        if not self._after[urn].is_visible or self._before[urn] == self._after[urn]:
            return None
        olds = reversed(self._old_names.get(urn, ()))
        gone = (old for old in olds if not self._after[old].is_visible)
        return next((old for old in gone if self._before[old].is_visible), None)

    def _entry(self, urn: str, note: Note | None) -> Json | None:
        new = self._renames.entities.get(urn)
        if new and self._former(new) == urn:
            return None
        old = self._former(urn)
        states = self._before[old or urn], self._after[urn]
        if self._renames:
            change = compare_renamed(old or urn, urn, *states, self._renames, self._bodies)
        else:
            change = compare(urn, *states, self._bodies)
        if not (change or note):
            return None
        entry = (change or EntityChange(urn, "changed", {})).as_json()
        if note:
            entry["sensitive"] = msgspec.to_builtins(note.sensitive)
        if self._with_bodies:
            entry |= self._changed_bodies(urn)
            entry |= {"old_name": self._changed_bodies(old)} if old else {}
        return entry

    def _changed_bodies(self, urn: str) -> Json:
        """Return the aspects that differ, before and after. None says that there was no entity."""
        before, after = self._before[urn].aspects, self._after[urn].aspects
        names = changed_keys(before, after)
        return {
            side: {n: self._bodies.get(digests[n]) for n in names if n in digests}
            if digests
            else None
            for side, digests in (("before", before), ("after", after))
        }
