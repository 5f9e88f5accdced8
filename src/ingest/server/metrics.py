"""Prometheus metrics: this server's requests, and the state of the catalog."""

from collections.abc import Mapping
from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from ingest.server.routing import Call, Lane, Reply, Routes

routes = Routes()

_ABOUT_PUBLISHED = "When a pipeline last published, in seconds since 1970."


class Traffic:
    """Counts and times the requests, in the listening process."""

    def __init__(self, waiting: Mapping[Lane, int]) -> None:
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "ingest_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "ingest_request_seconds", "Time to answer.", ["route"], registry=registry
        )
        about = "Requests that wait for a worker."
        queues = Gauge("ingest_waiting_requests", about, ["lane"], registry=registry)
        for lane in get_args(Lane):
            queues.labels(lane).set_function(partial(waiting.__getitem__, lane))

    def note(self, route: str, status: int, seconds: float) -> None:
        """Count one answered request."""
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        """Return the figures in Prometheus's format."""
        return generate_latest(self._registry)


@routes.add("GET /metrics", "reader")
def metrics(call: Call) -> Reply:
    """Return the catalog's figures. The listening process adds its own."""
    counted, registry = call.catalog.census(), CollectorRegistry()
    published = {name: time / 1000 for name, time in counted.last_published.items()}
    for name, label, about, values in (
        ("ingest_entities", "type", "Entities that are not deleted.", counted.entities),
        ("ingest_last_published_seconds", "pipeline", _ABOUT_PUBLISHED, published),
    ):
        gauge = Gauge(name, about, [label], registry=registry)
        for key, value in values.items():
            gauge.labels(key).set(value)
    return Reply(generate_latest(registry), media_type="text/plain; version=0.0.4; charset=utf-8")
