"""Whole runs from our REST sink: sent in parts, and published at once by the catalog's rules."""

import time
from contextlib import closing, nullcontext, suppress
from sqlite3 import IntegrityError
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from sqlalchemy import Connection, Row

from ingest.api.config import StatefulIngestion
from ingest.api.context import Context
from ingest.api.errors import IngestError, NotFoundError, PipelineBusyError
from ingest.api.findings import Gaps
from ingest.api.provenance import Provenance
from ingest.api.run import Outcome, Receipt, Run
from ingest.api.views import KnownDataset, Listed, Wanted
from ingest.catalog.read.entities import find_dataset
from ingest.catalog.read.names import find_named
from ingest.catalog.store import known_warnings, runs, succession, tables
from ingest.catalog.store.database import QUEUE_SECONDS, CatalogBusyError
from ingest.catalog.store.listed import listed_after
from ingest.catalog.store.model_store import load_model, model_stamp
from ingest.catalog.write import uploads
from ingest.catalog.write.failed_loads import add_failed_load
from ingest.catalog.write.identity import confirm_free, known_writers
from ingest.catalog.write.publish import publish
from ingest.catalog.write.scopes import held_scopes
from ingest.catalog.write.stage import Stage
from ingest.catalog.write.upload_format import (
    PATH,
    Closed,
    Closing,
    FailedLoad,
    Opened,
    Opening,
    Told,
    WarningDigests,
)
from ingest.model import Json, ModelError
from ingest.pipeline.boundary import received
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.server.decoding import check_batch, decode_json
from ingest.server.gathering import refuse_secret
from ingest.server.limits import Text
from ingest.server.routing import Call, Refusal, Routes, Strict

routes = Routes(f"/{PATH}", "Staged runs, for the REST sink")


class UploadId(Strict):
    id: Annotated[str, Meta(pattern="^[0-9a-f]{32}$", description="Random, from the client.")]


class PartId(UploadId):
    number: Annotated[int, Meta(ge=0, le=2**31 - 1)]


class DatasetQuery(Strict):
    urn: Text


class WritersQuery(Strict):
    prefix: Text


class PipelineQuery(Strict):
    pipeline: Text


class NameQuery(Strict):
    name: Text
    entity_type: Text
    start: Text = ""
    end: Text = ""


class ListedQuery(Strict):
    pipeline: Text
    scope: Text = ""
    after: Text = ""


@routes.add("GET /listed", "reader")
def listed(call: Call, query: ListedQuery) -> list[Listed]:
    """A page of the URNs that a pipeline lists, each with its container's."""
    with call.catalog.database.reading() as connection:
        return listed_after(connection, query.pipeline, query.scope, query.after)


@routes.add("GET /known-dataset", "reader")
def known_dataset(call: Call, query: DatasetQuery) -> KnownDataset | None:
    """The dataset with this URN, or else the only one that differs just by case."""
    with call.catalog.database.reading() as connection:
        return find_dataset(connection, query.urn)


@routes.add("GET /known-name", "reader")
def known_name(call: Call, query: NameQuery) -> str:
    """The one entity with this name, whose URN starts and ends so."""
    with call.catalog.database.reading() as connection:
        return find_named(connection, Wanted(*msgspec.structs.astuple(query)))


@routes.add("GET /known-writers", "editor")
def list_known_writers(call: Call, query: WritersQuery) -> dict[str, Provenance | None]:
    """The pipelines whose names start so, each with the recipe that last ran as it."""
    with call.catalog.database.reading() as connection:
        return known_writers(connection, query.prefix)


@routes.add("GET /known-warnings", "reader")
def load_known_warnings(call: Call, query: PipelineQuery) -> list[str]:
    """The digests of the warnings that the pipeline's last finished run had."""
    with call.catalog.database.reading() as connection:
        return sorted(known_warnings.load_warnings(connection, query.pipeline))


@routes.add("POST /known-warnings", "editor", "write")
def save_known_warnings(call: Call, body: WarningDigests) -> Json:
    """Replace the digests of a pipeline's warnings."""
    runs.check_name(body.pipeline, "A pipeline's name")
    with call.catalog.database.writing() as connection:
        known_warnings.save_warnings(connection, body.pipeline, body.digests)
    return {}


@routes.add("POST /failed-load", "editor", "write")
def record_failed_load(call: Call, body: FailedLoad) -> list[str]:
    """Record the failed run of a recipe that did not load. Gives its id and its pipeline."""
    runs.check_name(body.pipeline, "A pipeline's name")
    runs.check_name(body.run_id, "A run id")
    report = _failure_report(body.run_id, body.pipeline, body.report) | {"by": call.by}
    with call.catalog.database.writing() as connection:
        return [*add_failed_load(connection, report, name_prefix=body.name_prefix)]


@routes.add("PUT /{id}", "editor", "write")
def open_upload(call: Call, query: UploadId, body: Opening) -> Opened:
    """Start a run. No other run of the pipeline starts while this one is renewed."""
    runs.check_name(body.pipeline, "A pipeline's name")
    runs.check_name(body.run_id, "A run id")
    database, wanted = call.catalog.database, None if body.dry_run else body.run_id
    try:
        with (
            database.lock(body.pipeline) if wanted else nullcontext(),
            database.writing() as connection,
        ):
            if wanted and body.is_free:
                confirm_free(connection, body.pipeline, body.provenance)
            run_id = uploads.open_upload(
                connection, query.id, body.pipeline, wanted, body.provenance, call.by
            )
            state = succession.load_state(connection, body.pipeline)
            scopes = held_scopes(connection, body.pipeline)
            return Opened(run_id or body.run_id, state, load_model(connection), scopes)
    except PipelineBusyError as error:
        raise Refusal(423, str(error)) from None


@routes.add("POST /{id}/renew", "editor", "write")
def renew_upload(call: Call, query: UploadId) -> Json:
    """Say that the run is still under way."""
    with call.catalog.database.writing() as connection:
        uploads.renew(connection, query.id, call.by)
    return {}


@routes.add("PUT /{id}/parts/{number}", "editor", "write")
def put_part(call: Call, query: PartId, body: list[msgspec.Raw]) -> Json:
    """Send work units. Parts are numbered from 0."""
    check_batch(len(body), "work units")
    with call.catalog.database.writing() as connection:
        uploads.renew(connection, query.id, call.by)
        uploads.save_part(connection, query.id, query.number, msgspec.json.encode(body))
    return {}


@routes.add("POST /{id}/abort", "editor", "write")
def abort_upload(call: Call, query: UploadId, body: Told) -> Json:
    """Record that the run has failed, unless it has been published."""
    with call.catalog.database.writing() as connection, suppress(NotFoundError):
        upload = uploads.find_upload(connection, query.id, call.by)
        if upload.result is None:
            report = _failure_report(upload.run_id, upload.writer, body)
            runs.end_run(connection, upload.run_id, report | {"by": call.by})
            uploads.discard(connection, tables.upload.c.id == query.id)
    return {}


@routes.add("POST /{id}/commit", "editor", "long")
def commit_upload(call: Call, query: UploadId, body: Closing) -> Closed:
    """Publish the run. Asking again gives the same reply."""
    database = call.catalog.database
    with database.reading() as connection:
        upload = uploads.find_upload(connection, query.id, call.by)
    try:
        with database.lock(upload.writer) if upload.run_id else nullcontext():
            return _commit(call, query.id, body)
    except PipelineBusyError:
        raise CatalogBusyError from None


def _commit(call: Call, id: str, body: Closing) -> Closed:
    database = call.catalog.database
    with database.reading() as connection:
        upload = uploads.find_upload(connection, id, call.by)
    if upload.result is not None:
        return msgspec.json.decode(upload.result, type=Closed)
    report = _report(upload.run_id, upload.writer, body.report)
    run, findings = _run(upload, body), report.findings
    findings.state, findings.failures_apart_from_state = body.state, body.failures_apart_from_state
    findings.newest_event, findings.lifetime = body.newest_event, body.lifetime

    def describe(receipt: Receipt) -> Json:
        return report.as_json(receipt) | {"by": call.by}

    with closing(Stage(run, findings)) as stage:
        with database.reading() as connection:
            _check_model(body)
            _fill(connection, stage, run, id, body)
        with database.reading() if run.dry_run else database.writing(QUEUE_SECONDS) as connection:
            _check_model(body)
            uploads.find_upload(connection, id, call.by)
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


def _check_model(body: Closing) -> None:
    if body.model != model_stamp():
        raise IngestError("The catalog's model was changed during the run. Run it again.")


def _fill(connection: Connection, stage: Stage, run: Run, id: str, body: Closing) -> None:
    ctx, first_of_gaps = Context(run, stage.findings), max(body.parts - body.gap_parts, 0)
    if pieces := [*uploads.parts_of(connection, id, body.parts, slice(first_of_gaps, None))]:
        texts = (text for piece in pieces for text in decode_json(piece, list[str], "A part"))
        stage.findings.gaps = decode_json("".join(texts).encode(), Gaps, "What the run left out")
    for part in uploads.parts_of(connection, id, body.parts, slice(first_of_gaps)):
        units = [
            received(bytes(raw), ctx) for raw in decode_json(part, list[msgspec.Raw], "A part")
        ]
        for unit in filter(None, units):
            refuse_secret(unit.urn)
        try:
            stage.add([unit for unit in units if unit])
        except IntegrityError:
            raise ModelError("An entity comes twice in the run") from None


def _failure_report(run_id: str | None, pipeline: str, told: Told) -> Json:
    report = _report(run_id, pipeline, told)
    report.error, report.error_code = told.error or "It was stopped.", told.exit_code or 1
    return report.as_json()


def _report(run_id: str | None, pipeline: str, told: Told) -> Report:
    report = Report(
        dry_run=run_id is None,
        strict=told.exit_code == EXIT_PARTIAL and not told.failures,
        run_id=run_id,
        pipeline=pipeline,
        recipe=told.recipe,
        source=told.source,
        sink=told.sink,
        destination=told.destination,
        entities=told.entities,
        records=told.records,
        started=time.time() - told.seconds,
    )
    report.findings.left_out = told.filtered
    report.failures.resume(msgspec.to_builtins(told.failures))
    report.warnings.resume(msgspec.to_builtins(told.warnings))
    return report


def _run(upload: Row[Any], body: Closing) -> Run:
    return Run(
        id=upload.run_id or "",
        writer=upload.writer,
        lists=body.lists,
        stateful=StatefulIngestion(**msgspec.structs.asdict(body.stateful)),
        provenance=body.provenance,
        allow_removals=body.allow_removals,
        dry_run=upload.run_id is None,
        is_plan=body.plan and upload.run_id is None,
        target="catalog",
    )
