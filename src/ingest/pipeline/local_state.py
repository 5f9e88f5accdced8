"""Pipeline state for runs whose sink is not the catalog."""

from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from ingest.api.config import StatefulIngestion
from ingest.api.findings import Findings
from ingest.api.provenance import INTO
from ingest.api.run import Run
from ingest.catalog.store.location import as_given, local_catalog
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.sinks.catalog import CatalogSink


class LocalState:
    """Keeps the state as a run that says nothing else, in a catalog opened only on first use.

    That run has a writer of its own: what has reached a file has not reached the catalog.
    """

    def __init__(self, run: Run, place: str, catalog: str | None) -> None:
        self._run = replace(
            run,
            writer=run.writer + INTO + place,
            lists=False,
            stateful=StatefulIngestion(),
            provenance=msgspec.structs.replace(run.provenance, place=place),
        )
        self._catalog, self._findings = catalog, Findings()
        self._sink: CatalogSink | None = None

    def load(self) -> Json:
        return self._opened().load_state()

    def save(self, state: Json | None, report: Json) -> None:
        """Record the run, with its state if it has one. Call after the sink has confirmed."""
        self._findings.state = state
        self._opened().publish(lambda receipt: report | {"run_id": receipt.run_id}, lambda: None)

    def record_failure(self, report: Json) -> None:
        if self._sink:
            self._sink.record_failure(report)

    def close(self) -> None:
        if self._sink:
            self._sink.abort()

    def _opened(self) -> "CatalogSink":
        if self._sink is None:
            from ingest.sinks.catalog import CatalogSink, CatalogSinkConfig

            self._sink = CatalogSink(CatalogSinkConfig(url=as_given(local_catalog(self._catalog))))
            self._sink.open(self._run, self._findings)
        return self._sink
