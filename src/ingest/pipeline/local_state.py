"""Pipeline state for runs whose sink is not the catalog."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from ingest.api.config import StatefulIngestion
from ingest.api.context import Context
from ingest.api.run import INTO, Run
from ingest.catalog.location import as_given, local_catalog
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.sinks.catalog import CatalogSink


class LocalState:
    """Keeps the state as a run that says nothing else, in a catalog opened only on first use.

    That run has a writer of its own: what has reached a file has not reached the catalog.
    """

    def __init__(self, run: Run, place: str, catalog: str | None, report: Callable[[], Json]):
        self._run = run
        self._shadow = replace(
            run,
            writer=run.writer + INTO + place,
            lists=False,
            stateful=StatefulIngestion(),
            provenance=msgspec.structs.replace(run.provenance, place=place),
        )
        self._catalog = catalog
        self._report = report
        self._sink: CatalogSink | None = None

    def load(self) -> Json:
        return self._opened().load_state()

    def save(self) -> None:
        """Call only after the real sink has confirmed the data."""
        if self._run.state is not None:
            self._shadow.state = self._run.state_to_save()
            self._opened().commit()

    def abort(self) -> None:
        if self._sink:
            try:
                self._sink.record_failure(self._report())
            finally:
                self._sink.abort()

    def _opened(self) -> "CatalogSink":
        if self._sink is None:
            from ingest.sinks.catalog import CatalogSink, CatalogSinkConfig

            self._sink = CatalogSink(CatalogSinkConfig(url=as_given(local_catalog(self._catalog))))
            self._sink.track(self._shadow, lambda _: self._report())
            self._sink.begin(Context(self._shadow))
        return self._sink
