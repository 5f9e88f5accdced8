"""A prune's part in the feed: erasing notes and messages, and recording the gap that it leaves."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, func, select

from ingest.catalog.feed.cursors import Feed, without_name
from ingest.catalog.feed.messages import Message
from ingest.catalog.feed.notes import WHOLE_RUN
from ingest.catalog.store.bulk import chunks, delete_rows, insert_rows, update_rows
from ingest.catalog.store.runs import Baseline, baseline_of
from ingest.catalog.store.tables import feed_gap, feed_note, feed_reader, message, run, version
from ingest.model.urn import PREFIX

_Versions = Sequence[Sequence[Any]]
_MOMENTARY = ("breaking change", "sensitive column", "comment", "suggestion")


class FeedPruner:
    """Follows one prune, which is to keep the history after `baseline`. Make it before that starts.

    `erased` are the hard-deleted entities.
    """

    def __init__(self, connection: Connection, baseline: Baseline, erased: set[str]) -> None:
        self._connection, self._baseline, self._erased = connection, baseline, erased
        self._erased_to: dict[str, int] = {}
        newly_old = run.c.seq > baseline_of(connection).seq, run.c.seq <= baseline.seq
        has_changes = select(version.c.seq).filter_by(seq=run.c.seq).exists()
        self._seq = (
            connection.scalar(select(func.max(run.c.seq)).where(*newly_old, has_changes)) or 0
        )
        """Of the last run whose changes will not read as they did."""
        self._last_record = self._last_position(*newly_old)

    def see_versions(self, urn: str, old: _Versions, new: _Versions, erased_to: int) -> None:
        """Note an entity's rewritten versions. It is erased up to the run at `erased_to`."""
        altered = _steps(old) - _steps(new)
        self._seq = max([self._seq, *(seq for seq, *_ in altered)])
        if erased_to:
            self._erased_to[urn] = erased_to

    def finish(self) -> list[str]:
        """Erase, and return the readers that had not read it all. Call once the prune is recorded.

        Its row then holds the highest position, so that none is given a second time.
        """
        connection, feed = self._connection, Feed(self._connection)
        if self._baseline.time:
            # Failures that nothing has followed stay, or the pipeline would seem to have recovered.
            later = run.alias()
            since = later.c.writer == run.c.writer, later.c.number > run.c.number
            is_over = select(later.c.number).where(*since, later.c.seq.is_not(None)).exists()
            failed = run.c.seq.is_(None), run.c.ended_at < self._baseline.time, is_over
            self._last_record = max(self._last_record, self._last_position(*failed))
            connection.execute(delete(run).where(*failed))
        self._prune_notes()
        self._prune_messages()
        changes = self._last_position(run.c.seq == self._seq)
        if records := max(changes, self._last_record):
            insert_rows(connection, feed_gap, [(feed.end.position, changes, records)])
        behind = []
        for name, cursor in connection.execute(select(feed_reader)).all():
            place = feed.place(cursor, allow_gap=True)
            if place.is_before_end_of(records):
                behind.append(name)
            if place.urn in self._erased:
                update_rows(connection, feed_reader, "cursor", [(without_name(cursor), name)])
        return sorted(behind)

    def _last_position(self, *which: ColumnElement[bool]) -> int:
        return self._connection.scalar(select(func.max(run.c.position)).where(*which)) or 0

    def _prune_notes(self) -> None:
        connection, on_entities = self._connection, feed_note.c.urn != WHOLE_RUN
        old = feed_note.c.seq <= self._baseline.seq
        last_old = connection.scalar(select(func.max(feed_note.c.seq)).where(old, on_entities))
        connection.execute(delete(feed_note).where(old))
        dropped, rewritten = [], []
        notes = select(feed_note).where(on_entities).execution_options(yield_per=2000)
        for seq, urn, text in connection.execute(notes) if self._erased else ():
            note = msgspec.json.decode(text)
            left = self._without_erased(note)
            if urn in self._erased or seq <= self._erased_to.get(urn, 0) or not left["sensitive"]:
                dropped.append((seq, urn))
            elif left != note:
                rewritten.append((msgspec.json.encode(left).decode(), seq, urn))
        delete_rows(connection, feed_note, dropped)
        update_rows(connection, feed_note, "json", rewritten)
        self._seq = max([self._seq, last_old or 0, *(row[-2] for row in (*dropped, *rewritten))])

    def _prune_messages(self) -> None:
        connection = self._connection
        delete_rows(connection, message, [(number,) for number in self._spent_messages()])
        numbers = connection.scalars(select(message.c.number)).all() if self._erased else ()
        for chunk in chunks(numbers):
            for row in connection.execute(select(message).where(message.c.number.in_(chunk))).all():
                content = msgspec.json.decode(row.json)
                left = self._without_erased(content)
                if self._names_erased([row.problem, left]):
                    delete_rows(connection, message, [(row.number,)])
                elif left != content:
                    text = msgspec.json.encode(left).decode()
                    update_rows(connection, message, "json", [(text, row.number)])

    def _spent_messages(self) -> Iterator[int]:
        """Yield the numbers of the old messages about problems that need no further one.

        Those of a problem that lasts stay: they keep it from being told again, and say who is to
        hear of the recovery.
        """
        readers = {*self._connection.scalars(select(feed_reader.c.name))}
        ordered = select(message).order_by(message.c.reader, message.c.problem, message.c.number)
        rows = self._connection.execute(ordered.execution_options(yield_per=2000))
        for (reader, _), group in groupby(rows, attrgetter("reader", "problem")):
            own = [*group]
            newest = msgspec.json.decode(own[-1].json, type=Message).problem
            is_over = newest.resolved or newest.kind in _MOMENTARY or reader not in readers
            times = (row.sent_at or row.created_at for row in own)
            if is_over and max(times) < self._baseline.time and not any(r.due_at for r in own):
                yield from (row.number for row in own)

    def _without_erased(self, value: Any) -> Any:
        """Return JSON without the items of lists that name an erased entity."""
        if isinstance(value, dict):
            return {key: self._without_erased(child) for key, child in value.items()}
        if isinstance(value, list):
            return [item for item in value if not self._names_erased(item)]
        return value

    def _names_erased(self, value: Any) -> bool:
        texts = (text for text in _texts(value) if PREFIX in text)
        return any(not self._erased.isdisjoint(_urns_in(text)) for text in texts)


def _steps(versions: _Versions) -> set[tuple[int, str, str]]:
    """Return each version's `seq`, with the aspects before it and its own."""
    states = [(0, "{}"), *(row[1:3] for row in versions)]
    return {(seq, before, after) for (_, before), (seq, after) in pairwise(states)}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)


def _urns_in(text: str) -> Iterator[str]:
    """Yield every part of a text that could be a URN, as a message may have one in a sentence."""
    ends = [at for at, letter in enumerate(f"{text} ") if letter in " \n,:)"]
    ends += [at + 1 for at, letter in enumerate(text) if letter == ")"]
    start = text.find(PREFIX)
    while start >= 0:
        yield from (text[start:end] for end in ends if end > start)
        start = text.find(PREFIX, start + 1)
