from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from pydantic import Field
from sqlalchemy import Connection

from ingest.api.config import Config
from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.plugins import TrackingSink
from ingest.api.run import KnownDataset, Listed, Outcome, Run, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.catalog import runs, succession
from ingest.catalog.database import CatalogBusyError, open_database
from ingest.catalog.explore.names import find_named
from ingest.catalog.identity import (
    KnownWriters,
    confirm_free,
    known_writers,
    take_pipeline,
    with_moves,
)
from ingest.catalog.listed import listed_after
from ingest.catalog.location import catalog_location
from ingest.catalog.publish import publish
from ingest.catalog.reads import find_aspect, find_dataset
from ingest.catalog.scopes import held_scopes
from ingest.catalog.stage import Stage
from ingest.model import Json
from ingest.model.builtin import REGISTRY

_BRIEF_WAIT_SECONDS = 2


class CatalogSinkConfig(Config):
    url: str | None = Field(
        default=None,
        description="The catalog's file, which is created if need be, or a `postgresql://` URL. "
        "Without it: `--catalog`, then `INGEST_CATALOG`, then a file in your data folder.",
        examples=["catalog.db"],
    )


class CatalogSink(TrackingSink):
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

    def track(self, run: Run, describe: Callable[[Outcome], Json]) -> None:
        self._run, self._describe = run, describe

    def check(self, ctx: Context) -> None:
        open_database(self.location).close()

    def begin(self, ctx: Context) -> None:
        run = self._run
        self._database = self._resources.enter_context(
            open_database(self.location, create=not run.dry_run)
        )
        take_pipeline(run, self._known_writers, self._lock)
        with self._database.reading() as connection:
            self._model = REGISTRY.extension
            run.provenance = with_moves(run.provenance, held_scopes(connection, run.writer))
        run.load_state, run.find_dataset = self.load_state, self._find_dataset
        run.find_named, run.keeps_evidence = self._find_named, True
        run.listed_after = self._listed_after
        run.find_aspect = self._find_aspect
        self._stage = Stage(run)
        self._resources.callback(self._stage.close)

    def _known_writers(self, prefix: str) -> KnownWriters:
        with self._database.reading() as connection:
            return known_writers(connection, prefix)

    def _lock(self, is_free: bool) -> None:
        if self._run.dry_run:
            return
        with ExitStack() as held:
            held.enter_context(self._database.lock(self._run.writer))
            with self._database.reading() as connection:
                runs.refuse_while_uploading(connection, self._run.writer)
                if is_free:
                    confirm_free(connection, self._run.writer, self._run.provenance)
                self._locked_at, self._started_at = runs.mark(connection), runs.now()
            self._resources.push(held.pop_all())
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
        wanted, run.id = run.id, self._insert_run(connection)
        if run.id != wanted:
            run.warnings.add("The recipe's run_id was taken, so this run's is numbered", run.id)

    def _insert_run(self, connection: Connection) -> str:
        run = self._run
        return runs.start_run(connection, run.id, run.writer, run.provenance, at=self._started_at)

    def load_state(self) -> Json:
        with self._database.reading() as connection:
            return succession.load_state(connection, self._run.writer)

    def _find_dataset(self, urn: str) -> KnownDataset | None:
        with self._database.reading() as connection:
            return find_dataset(connection, urn)

    def _find_aspect(self, urn: str, name: str) -> Json | None:
        with self._database.reading() as connection:
            return find_aspect(connection, urn, name)

    def _find_named(self, wanted: Wanted) -> str:
        with self._database.reading() as connection:
            return find_named(connection, wanted)

    def _listed_after(self, after: str) -> list[Listed]:
        run = self._run
        with self._database.reading() as connection:
            return listed_after(connection, run.writer, run.provenance.only_scope, after)

    def write(self, batch: Sequence[WorkUnit]) -> None:
        self._stage.add(batch)

    def commit(self) -> None:
        run = self._run
        with self._database.reading() if run.dry_run else self._database.writing() as connection:
            self._record_start(connection)
            if REGISTRY.extension != self._model:
                raise IngestError("The catalog's model was changed during the run. Run it again.")
            detailed = self.planned is not None
            _, changes = publish(connection, self._stage, run, self._describe, detailed=detailed)
            self.planned = changes if detailed else None
        self._resources.close()

    def record_failure(self, report: Json) -> None:
        if self._started_at:
            with self._database.writing(_BRIEF_WAIT_SECONDS) as connection:
                run_id = self._run.id if self._recorded else self._insert_run(connection)
                runs.end_run(connection, run_id, report)

    def abort(self) -> None:
        self._resources.close()
