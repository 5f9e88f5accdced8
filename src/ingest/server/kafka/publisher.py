"""Sends the change feed to a Kafka topic, each event once.

The catalog stores the reader's cursor together with the topic's end offsets, once the broker has
confirmed a page. Whatever lies past those offsets is from a page that was cut short. So a new
process reads that, and leaves those events out when it sends the page again. Kafka's transactions
would not do: a consumer with the usual isolation level also sees those that were aborted.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, Self

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from ingest.api.errors import IngestError
from ingest.catalog import FeedPage, LocalCatalog, Position
from ingest.datahub.avro import Encoder
from ingest.datahub.avro_schema import CHANGE_LOG_SCHEMA
from ingest.datahub.change_log import change_events
from ingest.datahub.registry import Registry
from ingest.model import Json
from ingest.server.kafka.clients import connected
from ingest.server.kafka.registry import register_schema
from ingest.server.settings import Kafka

_SECONDS_TO_ANSWER = 30
_READER, _ID = "ingest.reader", "ingest.id"
_PRODUCER_DEFAULTS = {
    "linger.ms": 20,
    # That of DataHub's topics.
    "message.max.bytes": 5 * 2**20,
    "message.timeout.ms": 60_000,
    "queue.buffering.max.kbytes": 32 * 1024,
    # Java's, so that an entity has the partition that DataHub gives it.
    "partitioner": "murmur2_random",
}
_PRODUCER = {"enable.idempotence": True, "delivery.report.only.error": False}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_uncommitted",
}

_EventId = tuple[int, str, str, int]
"""The entry's position, URN and run, and the event's number in it. Ids rise along the feed."""
_decode_id = msgspec.json.Decoder(_EventId).decode


class Publisher:
    """Sends pages of the feed as a named reader. The caller holds that reader's lock."""

    def __init__(self, catalog: LocalCatalog, kafka: Kafka, topic: str, reader: str) -> None:
        self._catalog, self._kafka, self._topic, self._reader = catalog, kafka, topic, reader
        self._group = f"@feed {reader}"
        self._error: KafkaError | None = None
        self.cursor = catalog.reader_cursor(reader)
        self.sent = 0
        """The events that the broker has confirmed."""

    def __enter__(self) -> Self:
        self._encode = self._encoder()
        self._producer = connected(Producer, self._kafka, _PRODUCER_DEFAULTS, _PRODUCER)
        self._consumer = connected(Consumer, self._kafka, {"group.id": "ingest"}, _CONSUMER)
        try:
            cluster = self._ask(self._producer.list_topics).cluster_id
            self._place = f"{cluster or ''}/{self._topic}"
            stored = self._catalog.positions(self._group, self._place)
            self._already_sent = set[_EventId]()
            if stored and self.cursor:
                self._already_sent.update(self._ids_after(stored))
            else:
                self._store(self.cursor or "start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # What is on its way must have arrived before the next process looks for it.
        self._producer.purge(in_queue=True, in_flight=False, blocking=False)
        with suppress(KafkaException):
            self._producer.flush(_SECONDS_TO_ANSWER)
        self._consumer.close()

    def move_to(self, cursor: str) -> None:
        """Move the reader to a cursor. All after it is sent, whether it was before or not."""
        checked = self._catalog.changes(cursor, 0, runs=False, bodies=False).cursor
        self._already_sent.clear()
        self._store(checked)

    def take(self, page: FeedPage) -> None:
        """Send a page's events, and move the reader past it once the broker has them all."""
        types = self._catalog.types()
        for entry in page.items:
            for number, event in enumerate(change_events(entry, types)):
                id = entry["position"], entry["urn"], entry["run_id"], number
                if id not in self._already_sent:
                    self._produce(entry, event, id)
        self._flush()
        if not page.more:
            self._already_sent.clear()
        elif self._already_sent:
            last = page.items[-1]["position"], page.items[-1]["urn"]
            self._already_sent = {id for id in self._already_sent if id[:2] > last}
        if page.cursor != self.cursor:
            self._store(page.cursor)

    def wait(self, seconds: float) -> None:
        """Let time pass."""
        time.sleep(seconds)

    def _encoder(self) -> Encoder:
        if not (url := self._kafka.schema_registry_url):
            id = register_schema(self._catalog, json.dumps(CHANGE_LOG_SCHEMA))
            return Encoder(id, CHANGE_LOG_SCHEMA)
        options = self._kafka.schema_registry_config
        with closing(Registry(url, options, CHANGE_LOG_SCHEMA, "--topic")) as registry:
            return registry.latest(self._topic) or registry.register(self._topic)

    def _produce(self, entry: Json, event: Json, id: _EventId) -> None:
        try:
            value = self._encode(event)
        except ValueError:
            raise self._failure("its schema in the registry has no room for the events") from None
        headers = {_READER: self._reader, _ID: msgspec.json.encode(id)}
        how = {"key": event["entityUrn"], "headers": headers, "on_delivery": self._on_delivery}
        while True:
            was_empty = not len(self._producer)
            try:
                self._producer.produce(self._topic, value, **how)
                return
            except BufferError:
                if was_empty:
                    raise self._too_large(entry, "queue.buffering.max.kbytes") from None
                self._flush()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    raise self._too_large(entry, "message.max.bytes") from None
                raise self._failure(error.args[0].str()) from None

    def _too_large(self, entry: Json, limit: str) -> IngestError:
        # The entries before it are sent first, so that going on after it skips no other.
        self._flush()
        return self._failure(
            f"an event of {entry['urn']} is too large. Raise `{limit}` in `kafka.client_config`, "
            f"or skip it with --after {entry['cursor']}"
        )

    def _on_delivery(self, error: KafkaError | None, _: Any) -> None:
        if error is None:
            self.sent += 1
        self._error = self._error or error

    def _flush(self) -> None:
        """Wait until the broker has all events, and raise if it refuses one."""
        try:
            # In short steps, so that a signal gets through.
            while self._producer.flush(0.2) and not self._error:
                continue
        except KafkaException as error:
            raise self._failure(error.args[0].str()) from None
        if self._error:
            raise self._failure(self._error.str())

    def _store(self, cursor: str) -> None:
        """Move the reader on. The offsets stay while events past the cursor lie before the end."""
        ends = {} if self._already_sent else self._bounds()
        with self._catalog.transaction() as catalog:
            catalog.advance_reader(self._reader, self.cursor, cursor)
            last = {number: Position(high - 1) for number, (_, high) in ends.items()}
            catalog.save_positions(self._group, self._place, last)
            self.cursor = catalog.reader_cursor(self._reader)

    def _bounds(self) -> dict[int, tuple[int, int]]:
        """Return each partition's first offset, and the one after its last."""
        # Only a producer's request makes the topic, where the broker allows that.
        topic = self._ask(self._producer.list_topics, self._topic).topics[self._topic]
        if topic.error:
            raise self._failure(topic.error.str())
        watermarks = self._consumer.get_watermark_offsets
        return {n: self._ask(watermarks, TopicPartition(self._topic, n)) for n in topic.partitions}

    def _ids_after(self, stored: dict[int, Position]) -> Iterator[_EventId]:
        """Yield the ids of this reader's events that the topic has past the stored offsets."""
        unread = {}
        for number, (low, high) in self._bounds().items():
            start = stored.get(number, Position()).offset + 1
            # The broker has dropped old messages, or the topic has been made anew.
            start = start if low <= start <= high else low
            if start < high:
                unread[number] = TopicPartition(self._topic, number, start)
        self._consumer.assign([*unread.values()])
        while unread:
            if (found := self._consumer.poll(_SECONDS_TO_ANSWER)) is None:
                raise self._failure("no reply came when it was read for the events that it has")
            if (error := found.error()) is None:
                headers = dict(found.headers() or ())
                if headers.get(_READER) == self._reader.encode():
                    yield _decode_id(headers[_ID])
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.pop(found.partition(), None)
            else:
                raise self._failure(f"it cannot be read for the events that it has: {error.str()}")
        self._consumer.unassign()

    def _ask(self, call: Callable[..., Any], *arguments: object) -> Any:
        try:
            answer = call(*arguments, timeout=_SECONDS_TO_ANSWER)
        except KafkaException as error:
            raise self._failure(error.args[0].str()) from None
        if answer is None:
            raise self._failure("no reply came")
        return answer

    def _failure(self, problem: str) -> IngestError:
        return IngestError(
            f"Cannot write to the Kafka topic {self._topic} at {self._kafka.bootstrap}: "
            f"{problem.rstrip('.')}. No change is lost: the next start goes on from here."
        )
