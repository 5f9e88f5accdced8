"""Applies batches of Kafka messages to the catalog exactly once."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog import LocalCatalog, Origin, Position
from ingest.model import Json, ModelError
from ingest.server.datahub.proposals import read_proposal
from ingest.server.kafka.messages import UnknownSchemaError
from ingest.server.pushes import PushBuilder


class Message(NamedTuple):
    """A Kafka message, with its place in the topic."""

    partition: int
    offset: int
    time: int
    key: bytes | None
    value: bytes | None


class Counts(NamedTuple):
    applied: int = 0
    repeated: int = 0
    dead: int = 0

    def plus(self, other: "Counts") -> "Counts":
        """Return the sums of these counts and the others."""
        return Counts(*(a + b for a, b in zip(self, other, strict=True)))


class Applier:
    """Applies batches of one topic's messages. `topic` names its cluster too.

    `send_dead_letters` must return only when they are safe.
    """

    def __init__(
        self,
        catalog: LocalCatalog,
        group: str,
        topic: str,
        decode: Callable[[bytes | None], Json],
        send_dead_letters: Callable[[Sequence[tuple[Message, str]]], None],
    ) -> None:
        self._catalog, self._group, self._topic = catalog, group, topic
        self._decode, self._send_dead_letters = decode, send_dead_letters

    def apply(self, messages: Sequence[Message]) -> Counts:
        """Apply a batch. Some faults show only against what is stored; halving finds those."""
        try:
            return self._apply(messages, {})
        except (ModelError, ConfigError) as error:
            if len(messages) == 1:
                return self._apply(messages, {messages[0]: str(error)})
        middle = len(messages) // 2
        return self.apply(messages[:middle]).plus(self.apply(messages[middle:]))

    def _apply(self, messages: Sequence[Message], faults: dict[Message, str]) -> Counts:
        entries, unknown = {}, None
        # Before the transaction, as it may ask a registry.
        for message in (message for message in messages if message not in faults):
            try:
                entries[message] = self._decode(message.value)
            except ModelError as error:
                faults[message] = str(error)
                unknown = error if isinstance(error, UnknownSchemaError) else unknown
        with self._catalog.transaction() as catalog:
            positions = catalog.positions(self._group, self._topic)
            if unknown and not entries and all(each.time < 0 for each in positions.values()):
                # A wrong setting would make dead letters of the whole topic.
                raise IngestError(f"Cannot read the first messages: {unknown}. None is lost.")
            fresh, builder = _take_unseen(messages, positions), PushBuilder(catalog.types())
            catalog.save_positions(self._group, self._topic, positions)
            for message in (message for message in fresh if message not in faults):
                try:
                    urn, records, pipeline, run_id, *_ = read_proposal(entries[message])
                    by = f"consumer group {self._group}"
                    builder.add(Origin(pipeline or "push", run_id, by, "Kafka"), urn, records)
                except ModelError as error:
                    faults[message] = str(error)
            catalog.push(builder.pushes())
            dead = [(message, faults[message]) for message in fresh if message in faults]
            self._send_dead_letters(dead)
        return Counts(len(fresh) - len(dead), len(messages) - len(fresh), len(dead))

    def positions(self) -> dict[int, Position]:
        """Return the catalog's position in each partition that it has read."""
        return self._catalog.positions(self._group, self._topic)

    def skip_to(self, offsets: Mapping[int, int]) -> None:
        """Give up what lies before these offsets, so that its loss is reported only once."""
        with self._catalog.transaction() as catalog:
            positions = catalog.positions(self._group, self._topic)
            for partition, offset in offsets.items():
                last = positions.get(partition, Position())
                positions[partition] = last._replace(offset=max(last.offset, offset - 1))
            catalog.save_positions(self._group, self._topic, positions)


def _take_unseen(messages: Sequence[Message], positions: dict[int, Position]) -> list[Message]:
    """Return the messages that the catalog lacks, and move `positions` past them."""
    fresh = []
    for message in messages:
        offset, time = positions.get(message.partition, Position())
        # A low offset with a later time is of a topic made anew.
        if message.offset > offset or message.time > time:
            positions[message.partition] = Position(message.offset, max(time, message.time))
            fresh.append(message)
    return fresh
