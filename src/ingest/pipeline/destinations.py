"""Choosing a run's destination, and making one of a sink that does not track runs itself."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ingest.api.context import Context
from ingest.api.errors import ConfigError, IngestError
from ingest.api.findings import Findings
from ingest.api.plugins import Describe, Destination, Sink
from ingest.api.provenance import short_digest
from ingest.api.run import Receipt, Run
from ingest.api.views import Listed
from ingest.api.work_unit import WorkUnit
from ingest.datahub.sink import DataHubSink
from ingest.io.locks import PipelineLock
from ingest.model import Json
from ingest.pipeline.local_state import LocalState
from ingest.pipeline.overlap import paths_in
from ingest.pipeline.recipe import Recipe
from ingest.pipeline.report import ALL_FAILED, explain
from ingest.pipeline.stream import batches
from ingest.pipeline.systems import system_in_options

if TYPE_CHECKING:
    from ingest.pipeline.sweep import Sweep

NO_PLAN = (
    "A plan compares with a catalog or with `ingest serve`, and this recipe writes to {}. "
    "Name one with --catalog, or use `ingest run --dry-run`."
)


def destination_for(recipe: Recipe, catalog: str | None, *, dry_run: bool) -> Destination:
    """Return the recipe's destination. Only its reply tells whether a server is DataHub or ours."""
    sink = recipe.sink.plugin
    if isinstance(sink, DataHubSink):
        return sink.replacement(dry_run=dry_run) or DataHubDelivery(recipe, sink, catalog)
    return sink if isinstance(sink, Destination) else Delivery(recipe, sink, catalog)


class Delivery(Destination):
    """Gives a plain sink a lock, saved state and stale removal, by way of the local catalog."""

    def __init__(self, recipe: Recipe, sink: Sink, catalog: str | None) -> None:
        super().__init__(sink.config)
        self._recipe, self._sink, self._local_catalog = recipe, sink, catalog
        # A file's name may well change from run to run, so the sink's type stands for it.
        self._place = recipe.sink.type
        self._resources = ExitStack()
        self._state: LocalState | None = None
        self._sweep: Sweep | None = None
        self._has_begun = False

    def open(self, run: Run, findings: Findings) -> Run:
        if run.is_plan:
            raise ConfigError(NO_PLAN.format(self._sink.destination))
        self._run, self._findings = run, findings
        if not run.dry_run:
            self._resources.enter_context(self._lock())
        self._state = LocalState(run, self._place, self._local_catalog)
        self._resources.callback(self._state.close)
        return run

    def begin(self, ctx: Context) -> None:
        if self._run.stateful.enabled:
            from ingest.pipeline.sweep import Sweep

            sweep = Sweep(self._run, self._findings, self._listing_place(), self._local_catalog)
            self._sweep = self._resources.enter_context(closing(sweep))
        # Only the catalog can work out a run's effect without writing, so others are left alone.
        if not self._run.dry_run:
            self._has_begun = True
            self._sink.begin(ctx)

    def load_state(self) -> Json:
        return self._state.load() if self._state else {}

    def listed_after(self, after: str) -> list[Listed]:
        return self._sweep.listed_after(after) if self._sweep else []

    def write(self, batch: Sequence[WorkUnit]) -> None:
        if self._sweep:
            self._sweep.hold(batch)
        elif self._has_begun:
            self._sink.write(batch)

    def publish(self, describe: Describe, disable_cancellation: Callable[[], None]) -> Receipt:
        for batch in batches(self._sweep.with_removals() if self._sweep else ()):
            if self._has_begun:
                self._sink.write(batch)
        if self._has_begun:
            self._commit(disable_cancellation)
        disable_cancellation()
        receipt, findings = Receipt(self._run.id, delivered=self.delivered), self._findings
        try:
            if self._sweep:
                self._sweep.save()
                receipt = replace(receipt, removed=self._sweep.removed, kept=self._sweep.kept)
            if self._state and findings.state is not None:
                state = findings.state_to_save(self._run.stateful.ignore_new_state)
                self._state.save(state, describe(receipt))
        except Exception as error:
            findings.failures.add(
                "The data was delivered, but the state was not saved", explain(error)
            )
            with suppress(Exception):
                self.record_failure(describe(receipt))
        self._resources.close()
        return receipt

    def record_failure(self, report: Json) -> None:
        if self._state:
            self._state.record_failure(report)

    def abort(self) -> None:
        with self._resources:
            if self._has_begun:
                self._sink.abort()

    def _commit(self, disable_cancellation: Callable[[], None]) -> None:
        disable_cancellation()
        self._sink.commit()

    def _listing_place(self) -> str:
        """Name the destination for stale removal. Each of a plugin's counts by itself."""
        if self._recipe.sink.built_in:
            return self._place
        target = f"{self._sink.destination} {system_in_options(self.config, files=True)}"
        return f"{self._place} {short_digest(f'{target} {[*paths_in(self.config)]}')}"

    def _lock(self) -> PipelineLock:
        user = os.getuid() if hasattr(os, "getuid") else "user"
        # A relative path is another file in each folder, and one file has many spellings.
        place = [*map(str, paths_in(self.config))] or self._sink.destination
        scope = f"{place} {None if self._recipe.named else self._recipe.path}"
        folder = Path(tempfile.gettempdir(), f"ingest-locks-{user}")
        return PipelineLock(folder, self._run.writer, scope)


class DataHubDelivery(Delivery):
    """A delivery to DataHub, which shows each record at once and takes none back."""

    _sink: DataHubSink

    def __init__(self, recipe: Recipe, sink: DataHubSink, catalog: str | None) -> None:
        super().__init__(recipe, sink, catalog)
        server = sink.server or recipe.server
        self._place = f"DataHub at {server.server}" if server else sink.destination

    def open(self, run: Run, findings: Findings) -> Run:
        return super().open(replace(run, target="datahub"), findings)

    @property
    def delivered(self) -> int | None:
        return self._sink.delivered if self._has_begun else None

    def _commit(self, disable_cancellation: Callable[[], None]) -> None:
        # It may take long to confirm, and has a part already, so a signal may still end the wait.
        self._sink.commit()
        if self._findings.failures.count and not self.delivered:
            raise IngestError(ALL_FAILED)
