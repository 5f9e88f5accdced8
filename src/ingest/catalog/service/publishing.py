"""Publishing a run that is uploaded in parts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from sqlite3 import IntegrityError
from typing import TYPE_CHECKING, Any

import msgspec

from ingest.api.config import StatefulIngestion
from ingest.api.errors import NotFoundError
from ingest.api.findings import Findings
from ingest.api.plugins import Describe
from ingest.api.run import Outcome, Run
from ingest.api.work_unit import WorkUnit
from ingest.catalog.store import runs, succession, tables
from ingest.catalog.store.database import CatalogBusyError
from ingest.catalog.store.model_store import load_model
from ingest.catalog.write import uploads
from ingest.catalog.write.identity import confirm_free
from ingest.catalog.write.publish import publish, publishing
from ingest.catalog.write.scopes import held_scopes
from ingest.catalog.write.stage import Stage
from ingest.catalog.write.upload_format import Closed, Closing, Opened, Opening
from ingest.model import Json, ModelError
from ingest.model.registry import Registry

if TYPE_CHECKING:
    from ingest.catalog.service.local import LocalCatalog

ReadParts = Callable[[list[bytes], Iterator[bytes]], Iterable[list[WorkUnit]]]
"""Takes the parts that hold a run's gaps and those that hold its units, and yields the units."""


class Upload:
    """One run that a client sends to a server in parts. Only its sender, `by`, can continue it."""

    def __init__(self, catalog: "LocalCatalog", id: str, by: str) -> None:
        self._database, self._id, self._by = catalog.database, id, by

    def open(self, request: Opening) -> Opened:
        """Start the run. Raises `PipelineBusyError` while another has its pipeline."""
        writer, wanted = request.pipeline, None if request.dry_run else request.run_id
        runs.check_name(writer, "A pipeline's name")
        runs.check_name(request.run_id, "A run id")
        if request.project_run is not None:
            runs.check_name(request.project_run, "The id of a project's run")
        with self._lock(writer, request.dry_run), self._database.writing() as connection:
            if wanted and request.is_free:
                confirm_free(connection, writer, request.provenance)
            run_id = uploads.open_upload(
                connection,
                self._id,
                writer,
                wanted,
                request.provenance,
                self._by,
                request.project_run,
            )
            state, model = succession.load_state(connection, writer), load_model(connection)
            return Opened(run_id or request.run_id, state, model, held_scopes(connection, writer))

    def renew(self) -> None:
        """Extend the run's hold on its pipeline."""
        with self._database.writing() as connection:
            uploads.renew(connection, self._id, self._by)

    def add_part(self, number: int, data: bytes) -> None:
        """Store a part, in place of an earlier one with this number."""
        with self._database.writing() as connection:
            uploads.renew(connection, self._id, self._by)
            uploads.save_part(connection, self._id, number, data)

    def abort(self, describe: Callable[[str | None, str], Json]) -> None:
        """Record the failure of an unpublished run. `describe` gets its id and its pipeline."""
        with self._database.writing() as connection, suppress(NotFoundError):
            upload = uploads.find_upload(connection, self._id, self._by)
            if upload.result is None:
                runs.end_run(connection, upload.run_id, describe(upload.run_id, upload.writer))
                uploads.discard(connection, tables.upload.c.id == self._id)

    def run(self, request: Closing) -> Run:
        """Return the run as the client has described it."""
        with self._database.reading() as connection:
            upload = uploads.find_upload(connection, self._id, self._by)
        return Run(
            id=upload.run_id or "",
            writer=upload.writer,
            lists=request.lists,
            stateful=StatefulIngestion(**msgspec.structs.asdict(request.stateful)),
            provenance=request.provenance,
            allow_removals=request.allow_removals,
            dry_run=upload.run_id is None,
            is_plan=request.plan and upload.run_id is None,
            target="catalog",
        )

    def commit(
        self,
        request: Closing,
        run: Run,
        findings: Findings,
        types: Registry,
        read: ReadParts,
        describe: Describe,
    ) -> Closed:
        """Publish the run, which `read` checks against `types`. A repeat gives the same result."""
        database, id = self._database, self._id
        stage = Stage(run, findings, types)
        with closing(stage), self._lock(run.writer, run.dry_run):
            with database.reading() as connection:
                if stored := uploads.find_upload(connection, id, self._by).result:
                    return msgspec.json.decode(stored, type=Closed)
            self._fill(stage, request, read)
            with publishing(database, request.model, writes=not run.dry_run) as connection:
                uploads.find_upload(connection, id, self._by)
                receipt = publish(connection, stage, run, describe)
                result = Closed(
                    receipt.outcome or Outcome(),
                    msgspec.convert(findings.failures.groups(), list[Any]),
                    msgspec.convert(findings.warnings.groups(), list[Any]),
                    receipt.changes,
                    receipt.breakages,
                    [*findings.warnings.distinct()],
                )
                if not run.dry_run:
                    uploads.close_upload(connection, id, msgspec.json.encode(result).decode())
        if run.dry_run:
            with suppress(CatalogBusyError), database.writing(1) as connection:
                uploads.discard(connection, tables.upload.c.id == id)
        return result

    def _fill(self, stage: Stage, request: Closing, read: ReadParts) -> None:
        with publishing(self._database, request.model, writes=False) as connection:
            parts = partial(uploads.parts_of, connection, self._id, request.parts)
            first_gap = max(request.parts - request.gap_parts, 0)
            try:
                for units in read([*parts(slice(first_gap, None))], parts(slice(first_gap))):
                    stage.add(units)
            except IntegrityError:
                raise ModelError("An entity comes twice in the run") from None

    def _lock(self, writer: str, dry_run: bool) -> AbstractContextManager[object]:
        return nullcontext() if dry_run else self._database.lock(writer)
