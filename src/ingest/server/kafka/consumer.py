"""Consumes a topic in a group. The group shares out partitions, and the catalog keeps offsets."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from ingest.api.errors import IngestError
from ingest.catalog import CatalogBusyError, LocalCatalog
from ingest.datahub.registry import Registry
from ingest.server.errors import log
from ingest.server.kafka.applier import Applier, Counts, Message
from ingest.server.kafka.clients import connected
from ingest.server.kafka.messages import Decoder
from ingest.server.kafka.offsets import Offsets, StoppedWaitingError
from ingest.server.kafka.registry import schema_text
from ingest.server.settings import Kafka

_BATCH = 1000
_POLL_SECONDS = 0.3
_DEAD_LETTER_SECONDS = 30
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_CONSUMER = {"enable.auto.commit": False, "enable.auto.offset.store": False}
_CONSUMER_DEFAULTS = {
    "auto.offset.reset": "earliest",
    # Longer than a writer queues behind a large run.
    "max.poll.interval.ms": 900_000,
    # So that it notices a topic that is made after it has started.
    "topic.metadata.refresh.interval.ms": 10_000,
}
_PRODUCER_DEFAULTS = {"enable.idempotence": True, "message.max.bytes": 6 * 2**20}


class Subscription(NamedTuple):
    topic: str
    group: str
    dead_letters: str


class Member:
    """Reads its share of a topic, applies it to the catalog, and sends on the dead letters."""

    def __init__(self, catalog: LocalCatalog, kafka: Kafka, subscription: Subscription) -> None:
        self._catalog, self._kafka, self._subscription = catalog, kafka, subscription
        self.counts = Counts()
        self.dropped = 0
        """The messages that the broker dropped before this catalog had them."""
        self.stop = threading.Event()
        self._caught_up: set[int] = set()
        self._assigned: set[int] | None = None

    def run(self, *, until_caught_up: bool = False) -> None:
        """Consume until `stop` is set, or with `until_caught_up` to the end of the topic."""
        kafka, (topic, group, _) = self._kafka, self._subscription
        with ExitStack() as stack:
            self._producer = connected(Producer, kafka, _PRODUCER_DEFAULTS)
            fixed = _CONSUMER | {"group.id": group, "enable.partition.eof": True}
            new_consumer = partial(connected, Consumer, kafka, _CONSUMER_DEFAULTS, fixed)
            consumer = stack.enter_context(closing(new_consumer()))
            self._offsets = Offsets(consumer, topic, new_consumer, self.stop)
            if until_caught_up and consumer.list_topics(topic, timeout=15).topics[topic].error:
                raise IngestError(f"There is no topic {topic} at {kafka.bootstrap}.")
            find: Callable[[int], str | None] = partial(schema_text, self._catalog)
            if url := kafka.schema_registry_url:
                registry = Registry(url, kafka.schema_registry_config)
                find = stack.enter_context(closing(registry)).text
            place = f"{consumer.list_topics(timeout=15).cluster_id or ''}/{topic}"
            decode = Decoder(find)
            self._applier = Applier(self._catalog, group, place, decode, self._send_dead_letters)
            consumer.subscribe([topic], on_assign=self._on_assign, on_revoke=self._on_revoke)
            with suppress(StoppedWaitingError):
                while not self.stop.is_set() and not (until_caught_up and self._is_caught_up()):
                    if messages := self._readable(consumer.consume(_BATCH, _POLL_SECONDS)):
                        self._offsets.follow(messages)
                        self._apply(consumer, messages)
            self.dropped = self._offsets.dropped
            if self.dropped:
                with suppress(CatalogBusyError):
                    self._applier.skip_to(self._offsets.skipped_to)

    def _apply(self, consumer: Consumer, messages: Sequence[Message]) -> None:
        while True:
            try:
                self.counts = self.counts.plus(self._applier.apply(messages))
                break
            except CatalogBusyError:
                if self.stop.is_set():
                    return
        last = {each.partition: each.offset for each in messages}
        offsets = [TopicPartition(self._subscription.topic, p, at + 1) for p, at in last.items()]
        # The group's offsets only show its lag, so a commit that is refused is no loss.
        with suppress(KafkaException):
            consumer.commit(offsets=offsets, asynchronous=False)

    def _readable(self, polled: Sequence[Any]) -> list[Message]:
        """Return the messages among what was polled, and act on the broker's notices."""
        messages = []
        for each in polled:
            if (error := each.error()) is None:
                place = each.partition(), each.offset(), each.timestamp()[1]
                messages.append(Message(*place, each.key(), each.value()))
            elif error.code() == KafkaError._PARTITION_EOF:
                self._caught_up.add(each.partition())
            elif error.fatal() or error.code() in _REFUSALS:
                raise IngestError(f"Cannot read from {self._kafka.bootstrap}: {error.str()}.")
            else:
                log.warning("Kafka says: %s", error.str())
        return messages

    def _send_dead_letters(self, dead: Sequence[tuple[Message, str]]) -> None:
        topic, _, dead_topic = self._subscription
        errors: list[Any] = []
        produce = partial(
            self._producer.produce, dead_topic, on_delivery=lambda error, _: errors.append(error)
        )
        try:
            for message, reason in dead:
                source = f"{topic}/{message.partition}/{message.offset}"
                log.warning("Dead letter %s: %r", source, reason[:300])
                said = reason[:2000].encode(errors="replace")
                headers = {"ingest.reason": said, "ingest.source": source}
                produce(message.value, message.key, headers=headers)
        except (KafkaException, BufferError) as error:
            errors.append(error)
        if dead and (self._producer.flush(_DEAD_LETTER_SECONDS) or any(errors)):
            reason = next((str(error) for error in errors if error), "no reply came")
            raise IngestError(
                f"Cannot write to the dead-letter topic {dead_topic}: {reason}. Create it, or name "
                "another. No message is lost."
            )

    def _on_assign(self, consumer: Consumer, partitions: Sequence[TopicPartition]) -> None:
        options = self._kafka.client_config
        from_end = options.get("auto.offset.reset") in ("latest", "largest", "end")
        starts = self._offsets.starts(partitions, self._applier.positions(), from_end=from_end)
        is_cooperative = options.get("partition.assignment.strategy") == "cooperative-sticky"
        if is_cooperative or options.get("group.protocol") == "consumer":
            consumer.incremental_assign(starts)
        else:
            consumer.assign(starts)
        self._assigned = (self._assigned or set()) | {each.partition for each in partitions}
        log.info("Reading partitions %s", sorted(self._assigned))

    def _on_revoke(self, _: Consumer, partitions: Sequence[TopicPartition]) -> None:
        self._assigned = (self._assigned or set()) - {each.partition for each in partitions} or None
        self._caught_up -= {each.partition for each in partitions}

    def _is_caught_up(self) -> bool:
        return self._assigned is not None and self._assigned <= self._caught_up
