"""The sink that writes to the bundled catalog."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from pydantic import Field
from sqlalchemy import Connection

from ingest.api.config import Config
from ingest.api.context import Context
from ingest.api.findings import Findings
from ingest.api.plugins import Describe, Destination
from ingest.api.run import Receipt, Run
from ingest.api.views import Listed
from ingest.api.work_unit import WorkUnit
from ingest.catalog.read.view import DatabaseView
from ingest.catalog.store import runs, succession
from ingest.catalog.store.database import CatalogBusyError
from ingest.catalog.store.listed import listed_after
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.opening import open_database
from ingest.catalog.write.identity import (
    RUN_ID_TAKEN,
    KnownWriters,
    confirm_free,
    for_catalog,
    known_writers,
    take_pipeline,
)
from ingest.catalog.write.publish import publish, publishing
from ingest.catalog.write.scopes import held_scopes
from ingest.catalog.write.stage import Stage
from ingest.model import Json

_BRIEF_WAIT_SECONDS = 2


class CatalogSinkConfig(Config):
    url: str | None = Field(
        default=None,
        description="The catalog's file, which is created if need be, or a `postgresql://` URL. "
        "Without it: `--catalog`, then `INGEST_CATALOG`, then a file in your data folder.",
        examples=["catalog.db"],
    )


class CatalogSink(Destination):
    """The bundled catalog, where every run is tracked and can be rolled back."""

    config: CatalogSinkConfig

    def __init__(self, config: CatalogSinkConfig) -> None:
        super().__init__(config)
        self.location = catalog_location(config.url)
        self._resources = ExitStack()
        self._started_at = 0
        self._recorded = False

    @property
    def destination(self) -> str:
        return f"catalog {self.location}"

    def has_catalog(self) -> bool:
        """Return whether the catalog exists already."""
        with open_database(self.location) as database:
            return not database.is_empty

    def check(self, ctx: Context) -> None:
        self.has_catalog()

    def open(self, run: Run, findings: Findings) -> Run:
        self._run, self._findings = run, findings
        self._database = self._resources.enter_context(
            open_database(self.location, create=not run.dry_run)
        )
        writer, _ = take_pipeline(run, self._known_writers, self._lock)
        with self._database.reading() as connection:
            self._types = types_of(connection)
            self._run = for_catalog(self._run, writer, held_scopes(connection, writer))
        self.catalog = DatabaseView(self._database, self._types)
        self._stage = self._resources.enter_context(
            closing(Stage(self._run, findings, self._types))
        )
        return self._run

    def _known_writers(self, prefix: str) -> KnownWriters:
        with self._database.reading() as connection:
            return known_writers(connection, prefix)

    def _lock(self, writer: str, is_free: bool) -> None:
        if self._run.dry_run:
            return
        with ExitStack() as held:
            held.enter_context(self._database.lock(writer))
            with self._database.reading() as connection:
                runs.refuse_while_uploading(connection, writer)
                if is_free:
                    confirm_free(connection, writer, self._run.provenance)
                self._locked_at, self._started_at = runs.mark(connection), runs.now()
            self._resources.push(held.pop_all())
        self._run = replace(self._run, writer=writer)
        # Behind a long publication, the record waits until this run has to write anyway.
        with suppress(CatalogBusyError):
            with self._database.writing(_BRIEF_WAIT_SECONDS) as connection:
                self._record_start(connection)
            self._recorded = True

    def _record_start(self, connection: Connection) -> None:
        run = self._run
        if self._recorded or run.dry_run:
            return
        runs.confirm_no_rival(connection, run.writer, self._locked_at)
        runs.take_over(connection, run.writer)
        self._run = replace(run, id=self._insert_run(connection))
        if self._run.id != run.id:
            self._findings.warnings.add(RUN_ID_TAKEN, self._run.id)

    def _insert_run(self, connection: Connection) -> str:
        run = self._run
        return runs.start_run(
            connection,
            run.id,
            run.writer,
            run.provenance,
            at=self._started_at,
            project_run=run.project_run,
        )

    def load_state(self) -> Json:
        with self._database.reading() as connection:
            return succession.load_state(connection, self._run.writer)

    def listed_after(self, after: str) -> list[Listed]:
        run = self._run
        with self._database.reading() as connection:
            return listed_after(connection, run.writer, run.provenance.only_scope, after)

    def write(self, batch: Sequence[WorkUnit]) -> None:
        self._stage.add(batch)

    def publish(self, describe: Describe, disable_cancellation: Callable[[], None]) -> Receipt:
        with publishing(
            self._database, self._types.stamp, writes=not self._run.dry_run
        ) as connection:
            self._record_start(connection)
            receipt = publish(connection, self._stage, self._run, describe, disable_cancellation)
        self._resources.close()
        return receipt

    def record_failure(self, report: Json) -> None:
        if self._started_at:
            with self._database.writing(_BRIEF_WAIT_SECONDS) as connection:
                run_id = self._run.id if self._recorded else self._insert_run(connection)
                runs.end_run(connection, run_id, report)

    def abort(self) -> None:
        self._resources.close()
