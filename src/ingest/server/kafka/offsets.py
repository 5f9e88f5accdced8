"""Chooses where to read each partition from: the catalog's position counts, not the group's."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from ingest.api.errors import IngestError
from ingest.catalog import Position
from ingest.server.errors import log
from ingest.server.kafka.applier import Message

_SECONDS_TO_ASK = 15


class StoppedWaitingError(Exception):
    """The consumer was told to stop while it waited for the broker."""


class Offsets:
    """Chooses the offsets to start at, and notices messages that the broker no longer has."""

    def __init__(
        self,
        consumer: Consumer,
        topic: str,
        new_consumer: Callable[[], Consumer],
        stop: threading.Event,
    ) -> None:
        self._stop = stop
        self._consumer, self._topic, self._new_consumer = consumer, topic, new_consumer
        self._expected: dict[int, int] = {}
        self.dropped = 0
        """The messages that the broker dropped before this catalog had them."""
        self.skipped_to: dict[int, int] = {}
        """The first offset after those, by partition."""

    def starts(
        self,
        partitions: Sequence[TopicPartition],
        in_catalog: Mapping[int, Position],
        *,
        from_end: bool,
    ) -> list[TopicPartition]:
        """Return the partitions with their offsets. `from_end` is for those that nobody has read
        yet.
        """
        committed: dict[int, int] = {}
        with suppress(KafkaException):
            found = self._consumer.committed([*partitions], timeout=_SECONDS_TO_ASK)
            committed = {each.partition: each.offset for each in found if each.offset >= 0}
        starts = []
        for number in (each.partition for each in partitions):
            if from_end and number not in in_catalog and number not in committed:
                starts.append(TopicPartition(self._topic, number))
            else:
                offset = self._start(number, in_catalog.get(number), committed.get(number))
                starts.append(TopicPartition(self._topic, number, offset))
        return starts

    def follow(self, messages: Iterable[Message]) -> None:
        """Notice when the broker's retention overtakes the consumer."""
        oldest: dict[int, int] = {}
        for message in messages:
            number = message.partition
            # Compaction and transactions leave gaps too, and those lose nothing.
            if message.offset > self._expected.get(number, message.offset):
                if number not in oldest:
                    oldest[number] = self._range(number)[0]
                self._note_dropped(number, min(oldest[number], message.offset))
            self._expected[number] = message.offset + 1

    def _start(self, number: int, stored: Position | None, committed: int | None) -> int:
        oldest, end = self._range(number)
        position = stored.offset + 1 if stored else 0
        if stored and position != committed and self._is_made_anew(number, stored, oldest, end):
            position = 0
        self._expected[number] = position
        self._note_dropped(number, oldest)
        return position if position > oldest else OFFSET_BEGINNING

    def _is_made_anew(self, number: int, stored: Position, oldest: int, end: int) -> bool:
        """Return whether the catalog's last message is of an earlier topic of this name."""
        if stored.offset >= end:
            return True
        if stored.offset < oldest:
            return False
        with closing(self._new_consumer()) as reader:
            reader.assign([TopicPartition(self._topic, number, stored.offset)])
            message = reader.poll(_SECONDS_TO_ASK)
        if message is None:
            raise IngestError(f"Cannot read partition {number} of {self._topic}. Nothing is lost.")
        if message.error():
            return False
        return message.offset() == stored.offset and message.timestamp()[1] > stored.time

    def _range(self, number: int) -> tuple[int, int]:
        """Return the partition's oldest offset, and the one after its newest."""
        partition = TopicPartition(self._topic, number)
        while not self._stop.is_set():
            with suppress(KafkaException):
                if found := self._consumer.get_watermark_offsets(partition, _SECONDS_TO_ASK):
                    return found
            self._stop.wait(1)
        raise StoppedWaitingError

    def _note_dropped(self, number: int, oldest: int) -> None:
        if oldest > (first := self._expected[number]):
            lost = f"offsets {first} to {oldest - 1} of partition {number}"
            log.error("The broker has dropped %s, which the catalog lacks.", lost)
            self.dropped += oldest - first
            self._expected[number] = self.skipped_to[number] = oldest
