"""Applying a batch of messages to the catalog exactly once."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.database import Database
from ingest.catalog.store.tables import consumed
from ingest.catalog.write.push import Origin, push_all
from ingest.model import Json, ModelError
from ingest.server.datahub.proposals import gather, read_proposal
from ingest.server.gathering import Gathering
from ingest.server.kafka.messages import UnknownSchemaError


class Letter(NamedTuple):
    """A message."""

    partition: int
    offset: int
    time: int
    key: bytes | None
    value: bytes | None


class Mark(NamedTuple):
    """The last offset of a partition that the catalog has, and the latest time up to it."""

    offset: int = -1
    time: int = -1


class Counts(NamedTuple):
    applied: int = 0
    repeated: int = 0
    dead: int = 0

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self, other, strict=True)))


class Applier:
    """`topic` names its cluster too. `bury` must return only when the dead letters are safe."""

    def __init__(
        self,
        database: Database,
        group: str,
        topic: str,
        decode: Callable[[bytes | None], Json],
        bury: Callable[[Sequence[tuple[Letter, str]]], None],
    ) -> None:
        self._database, self._group, self._topic = database, group, topic
        self._decode, self._bury = decode, bury

    def apply(self, letters: Sequence[Letter]) -> Counts:
        """Some faults show only against what is stored. Halving the batch finds those."""
        try:
            return self._apply(letters, {})
        except (ModelError, ConfigError) as error:
            if len(letters) == 1:
                return self._apply(letters, {letters[0]: str(error)})
        middle = len(letters) // 2
        return self.apply(letters[:middle]).plus(self.apply(letters[middle:]))

    def _apply(self, letters: Sequence[Letter], faults: dict[Letter, str]) -> Counts:
        entries, unknown = {}, None
        # Before the transaction, as it may ask a registry.
        for letter in (letter for letter in letters if letter not in faults):
            try:
                entries[letter] = self._decode(letter.value)
            except ModelError as error:
                faults[letter] = str(error)
                unknown = error if isinstance(error, UnknownSchemaError) else unknown
        with self._database.writing() as connection:
            if unknown and not entries and not self._has_applied_any(connection):
                # A wrong setting would bury the whole topic.
                raise IngestError(f"Cannot read the first messages: {unknown}. None is lost.")
            fresh, gathering = self._unseen(connection, letters), Gathering()
            for letter in (letter for letter in fresh if letter not in faults):
                try:
                    gather(gathering, read_proposal(entries[letter]), self._origin)
                except ModelError as error:
                    faults[letter] = str(error)
            push_all(connection, gathering.pushes())
            dead = [(letter, faults[letter]) for letter in fresh if letter in faults]
            self._bury(dead)
        return Counts(len(fresh) - len(dead), len(letters) - len(fresh), len(dead))

    def marks(self) -> dict[int, Mark]:
        """The catalog's position in each partition that it has read."""
        with self._database.reading() as connection:
            return self._marks(connection)

    def skip_to(self, offsets: Mapping[int, int]) -> None:
        """Give up what lies before these offsets, so that its loss is reported only once."""
        with self._database.writing() as connection:
            marks = self._marks(connection)
            for partition, offset in offsets.items():
                mark = marks.get(partition, Mark())
                marks[partition] = mark._replace(offset=max(mark.offset, offset - 1))
            self._save(connection, marks)

    def _has_applied_any(self, connection: Connection) -> bool:
        return any(mark.time >= 0 for mark in self._marks(connection).values())

    def _save(self, connection: Connection, marks: Mapping[int, Mark]) -> None:
        rows = [(self._group, self._topic, partition, *mark) for partition, mark in marks.items()]
        insert_rows(connection, consumed, rows, "replace")

    def _marks(self, connection: Connection) -> dict[int, Mark]:
        rows = connection.execute(select(consumed).filter_by(group=self._group, topic=self._topic))
        return {row.partition: Mark(row.offset, row.time) for row in rows}

    def _origin(self, pipeline: str | None, run_id: str | None) -> Origin:
        return Origin(pipeline or "push", run_id, f"consumer group {self._group}", "Kafka")

    def _unseen(self, connection: Connection, letters: Sequence[Letter]) -> list[Letter]:
        """And note them as seen. A low offset with a later time is of a topic made anew."""
        marks, fresh = self._marks(connection), []
        for letter in letters:
            offset, time = marks.get(letter.partition, Mark())
            if letter.offset > offset or letter.time > time:
                marks[letter.partition] = Mark(letter.offset, max(time, letter.time))
                fresh.append(letter)
        self._save(connection, marks)
        return fresh
