"""Gathers analytics events in the listening process, so that no page waits for a write."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec

from ingest.api.errors import needing_extra
from ingest.catalog import ActivityKey, ActivityKind, CatalogError, LocalCatalog, now, today
from ingest.server.errors import log
from ingest.server.settings import Settings

_SAVE_SECONDS = 2
_MAX_PENDING = 50_000
_FLUSH_SECONDS = 5


class Recorder:
    """Counts the portal's events, saves the counts now and then, and may forward each to Kafka."""

    def __init__(self, catalog: LocalCatalog, settings: Settings) -> None:
        self._catalog, self._portal = catalog, settings.portal
        self._pending = Counter[ActivityKey]()
        self._producer: Any = None
        self._is_failing = False
        if self._portal.analytics and self._portal.analytics_topic:
            with needing_extra("kafka"):
                from confluent_kafka import Producer

                from ingest.server.kafka.clients import new_client
            self._producer = new_client(Producer, settings.kafka, {})

    def note(self, person: str | None, events: Iterable[tuple[ActivityKind, str]]) -> None:
        """Count the events of one page, and the person who saw it."""
        if not self._portal.analytics:
            return
        for kind, subject in events:
            self._count(kind, subject)
            if self._producer is not None:
                self._forward({"time": now(), "kind": kind, "subject": subject, "person": person})
        if person:
            self._count("person", person)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep saving the counts during the block, and once more at its end."""
        stop = asyncio.Event()
        saving = asyncio.create_task(self._keep_saving(stop))
        try:
            yield
        finally:
            stop.set()
            await saving
            if self._producer is not None:
                await asyncio.to_thread(self._producer.flush, _FLUSH_SECONDS)

    def _count(self, kind: ActivityKind, subject: str) -> None:
        if len(self._pending) < _MAX_PENDING and not self._catalog.is_read_only:
            self._pending[ActivityKey(today(), kind, subject)] += 1

    def _forward(self, event: object) -> None:
        try:
            topic, value = self._portal.analytics_topic, msgspec.json.encode(event)
            self._producer.produce(topic, value, on_delivery=self._on_delivery)
        except Exception as error:
            self._on_delivery(error, None)

    def _on_delivery(self, error: object, _: object) -> None:
        if error and not self._is_failing:
            log.warning("Analytics events are not reaching Kafka: %s", error)
        self._is_failing = bool(error)

    async def _keep_saving(self, stop: asyncio.Event) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), _SAVE_SECONDS)
            if self._producer is not None:
                self._producer.poll(0)
            is_last, counts, self._pending = stop.is_set(), self._pending, Counter()
            try:
                if counts:
                    await asyncio.to_thread(self._save, counts)
            except CatalogError:
                self._pending += counts
            except Exception:
                log.exception("Analytics counts were dropped")

    def _save(self, counts: Counter[ActivityKey]) -> None:
        with self._catalog.transaction(_SAVE_SECONDS) as catalog:
            catalog.count_activity(counts)
