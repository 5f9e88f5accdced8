"""Where to read each partition from: the catalog's position counts, and not the group's."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from ingest.api.errors import IngestError
from ingest.server.kafka.applying import Letter, Mark

log = logging.getLogger("ingest.server")

_SECONDS_TO_ASK = 15


class StoppedWaitingError(Exception):
    """The consumer was told to stop while it waited for the broker."""


class Positions:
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
        self, partitions: Sequence[TopicPartition], marks: Mapping[int, Mark], *, from_end: bool
    ) -> list[TopicPartition]:
        """The partitions with their offsets. `from_end` is for those that nobody has read yet."""
        committed: dict[int, int] = {}
        with suppress(KafkaException):
            found = self._consumer.committed([*partitions], timeout=_SECONDS_TO_ASK)
            committed = {each.partition: each.offset for each in found if each.offset >= 0}
        starts = []
        for number in (each.partition for each in partitions):
            if from_end and number not in marks and number not in committed:
                starts.append(TopicPartition(self._topic, number))
            else:
                offset = self._start(number, marks.get(number), committed.get(number))
                starts.append(TopicPartition(self._topic, number, offset))
        return starts

    def follow(self, letters: Iterable[Letter]) -> None:
        """Notice when the broker's retention overtakes the consumer."""
        oldest: dict[int, int] = {}
        for letter in letters:
            number = letter.partition
            # Compaction and transactions leave gaps too, and those lose nothing.
            if letter.offset > self._expected.get(number, letter.offset):
                if number not in oldest:
                    oldest[number] = self._range(number)[0]
                self._note_dropped(number, min(oldest[number], letter.offset))
            self._expected[number] = letter.offset + 1

    def _start(self, number: int, mark: Mark | None, committed: int | None) -> int:
        oldest, end = self._range(number)
        position = mark.offset + 1 if mark else 0
        if mark and position != committed and self._is_made_anew(number, mark, oldest, end):
            position = 0
        self._expected[number] = position
        self._note_dropped(number, oldest)
        return position if position > oldest else OFFSET_BEGINNING

    def _is_made_anew(self, number: int, mark: Mark, oldest: int, end: int) -> bool:
        """Whether the last message that the catalog has is of an earlier topic of this name."""
        if mark.offset >= end:
            return True
        if mark.offset < oldest:
            return False
        with closing(self._new_consumer()) as reader:
            reader.assign([TopicPartition(self._topic, number, mark.offset)])
            message = reader.poll(_SECONDS_TO_ASK)
        if message is None:
            raise IngestError(f"Cannot read partition {number} of {self._topic}. Nothing is lost.")
        if message.error():
            return False
        return message.offset() == mark.offset and message.timestamp()[1] > mark.time

    def _range(self, number: int) -> tuple[int, int]:
        """The partition's oldest offset, and the one after its newest."""
        partition = TopicPartition(self._topic, number)
        while not self._stop.is_set():
            with suppress(KafkaException):
                if found := self._consumer.get_watermark_offsets(partition, _SECONDS_TO_ASK):
                    return found
            self._stop.wait(1)
        raise StoppedWaitingError

    def _note_dropped(self, number: int, oldest: int) -> None:
        if oldest > (first := self._expected[number]):
            log.error(
                "The broker has dropped offsets %s to %s of partition %s, which the catalog lacks.",
                first,
                oldest - 1,
                number,
            )
            self.dropped += oldest - first
            self._expected[number] = self.skipped_to[number] = oldest
