"""Routes that take whole runs from our REST sink in parts, and answer its questions."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.api.context import Context
from ingest.api.errors import PipelineBusyError
from ingest.api.findings import Findings, Gaps
from ingest.api.provenance import Provenance
from ingest.api.views import CatalogView, KnownDataset, Listed, Wanted
from ingest.api.work_unit import WorkUnit
from ingest.catalog import (
    PATH,
    CatalogBusyError,
    ClientReport,
    Closed,
    Closing,
    FailedLoad,
    Opened,
    Opening,
    Upload,
    WarningDigests,
    check_name,
    pack_snapshot,
)
from ingest.model import Json
from ingest.model.record import Record
from ingest.pipeline.boundary import received
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.server.decoding import check_batch, decode_json
from ingest.server.errors import HttpError
from ingest.server.limits import Text
from ingest.server.pushes import refuse_forgery, refuse_secret
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(f"/{PATH}", "Staged runs, for the REST sink")


class UploadId(Strict):
    id: Annotated[str, Meta(pattern="^[0-9a-f]{32}$", description="Random, from the client.")]


class PartId(UploadId):
    number: Annotated[int, Meta(ge=0, le=2**31 - 1)]


class DatasetQuery(Strict):
    urn: Text


class DatasetsQuery(Strict):
    keyword: Text = ""
    after: Text = ""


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


# Some OpenAPI tools cannot read the schema of a tuple, so each pair is described as a list.
@routes.add("GET /listed", "reader", reply=list[list[str | None]])
def listed(call: Call, query: ListedQuery) -> list[Listed]:
    """A page of the URNs that a pipeline lists, each with its container's."""
    return call.catalog.listed_after(query.pipeline, query.scope, query.after)


@routes.add("GET /known-dataset", "reader")
def known_dataset(call: Call, query: DatasetQuery) -> KnownDataset | None:
    """The dataset with this URN, or else the only one that differs just by case."""
    return call.catalog.find_dataset(query.urn)


@routes.add("GET /known-datasets", "reader")
def known_datasets(call: Call, query: DatasetsQuery) -> list[KnownDataset]:
    """A page of the live datasets whose URNs hold the keyword, in order."""
    return call.catalog.datasets_after(query.keyword, query.after)


@routes.add("GET /known-labels", "reader")
def known_labels(call: Call, query: DatasetQuery) -> dict[str, list[str]]:
    """The tags and terms of each of a dataset's columns, the inherited ones included."""
    return call.catalog.column_labels(query.urn)


@routes.add("GET /known-name", "reader")
def known_name(call: Call, query: NameQuery) -> str:
    """The one entity with this name, whose URN starts and ends so."""
    return call.catalog.find_named(Wanted(*msgspec.structs.astuple(query)))


@routes.add("GET /known-writers", "editor")
def list_known_writers(call: Call, query: WritersQuery) -> dict[str, Provenance | None]:
    """The pipelines whose names start so, each with the recipe that last ran as it."""
    return call.catalog.known_writers(query.prefix)


@routes.add("GET /snapshot", "editor", "long")
def snapshot(call: Call) -> Reply:
    """The metadata and its history as a gzipped SQLite file, which a plan tries its runs on."""
    return Reply(pack_snapshot(call.catalog.database), media_type="application/gzip")


@routes.add("GET /known-warnings", "reader")
def load_known_warnings(call: Call, query: PipelineQuery) -> list[str]:
    """The digests of the warnings that the pipeline's last finished run had."""
    return sorted(call.catalog.load_warnings(query.pipeline))


@routes.add("POST /known-warnings", "editor", "write")
def save_known_warnings(call: Call, body: WarningDigests) -> Json:
    """Replace the digests of a pipeline's warnings."""
    check_name(body.pipeline, "A pipeline's name")
    call.writing_as(body.pipeline).save_warnings(body.pipeline, body.digests)
    return {}


@routes.add("POST /failed-load", "editor", "write")
def record_failed_load(call: Call, body: FailedLoad) -> list[str]:
    """Record the failed run of a recipe that did not load. Gives its id and its pipeline."""
    check_name(body.pipeline, "A pipeline's name")
    check_name(body.run_id, "A run id")
    report = _failure_report(call, body.report, body.run_id, body.pipeline)
    if body.project_run is not None:
        check_name(body.project_run, "The id of a project's run")
        report["project_run"] = body.project_run
    return [*call.catalog.add_failed_load(report, name_prefix=body.name_prefix)]


@routes.add("PUT /{id}", "editor", "write")
def open_upload(call: Call, query: UploadId, body: Opening) -> Opened:
    """Start a run. No other run of the pipeline starts while this one is renewed."""
    if not body.dry_run:
        call.require_pipeline(body.pipeline)
    try:
        return Upload(call.catalog, query.id, call.by).open(body)
    except PipelineBusyError as error:
        raise HttpError(423, str(error)) from None


@routes.add("POST /{id}/renew", "editor", "write")
def renew_upload(call: Call, query: UploadId) -> Json:
    """Say that the run is still under way."""
    Upload(call.catalog, query.id, call.by).renew()
    return {}


@routes.add("PUT /{id}/parts/{number}", "editor", "write")
def put_part(call: Call, query: PartId, body: list[msgspec.Raw]) -> Json:
    """Send work units. Parts are numbered from 0."""
    check_batch(len(body), "work units")
    Upload(call.catalog, query.id, call.by).add_part(query.number, msgspec.json.encode(body))
    return {}


@routes.add("POST /{id}/abort", "editor", "write")
def abort_upload(call: Call, query: UploadId, body: ClientReport) -> Json:
    """Record that the run has failed, unless it has been published."""
    Upload(call.catalog, query.id, call.by).abort(partial(_failure_report, call, body))
    return {}


@routes.add("POST /{id}/commit", "editor", "long")
def commit_upload(call: Call, query: UploadId, body: Closing) -> Closed:
    """Publish the run. Asking again gives the same reply."""
    upload = Upload(call.catalog, query.id, call.by)
    run = upload.run(body)
    report = _report(run.id or None, run.writer, body.report)
    findings = report.findings
    findings.state, findings.failures_apart_from_state = body.state, body.failures_apart_from_state
    findings.newest_event, findings.lifetime = body.newest_event, body.lifetime
    ctx = Context(run, findings, catalog=CatalogView(call.types))
    read = partial(_read_parts, call, ctx, findings)
    try:
        return upload.commit(
            body, run, findings, call.types, read, lambda r: report.as_json(r) | {"by": call.by}
        )
    except PipelineBusyError:
        # An earlier try of this request holds the pipeline, so the client is to ask again.
        raise CatalogBusyError from None


def _read_parts(
    call: Call, ctx: Context, findings: Findings, gaps: list[bytes], parts: Iterable[bytes]
) -> Iterator[list[WorkUnit]]:
    """Note the run's gaps in its findings, and yield the checked units of each part."""
    if gaps:
        texts = (text for piece in gaps for text in decode_json(piece, list[str], "A part"))
        findings.gaps = decode_json("".join(texts).encode(), Gaps, "What the run left out")
    for part in parts:
        sent = decode_json(part, list[msgspec.Raw], "A part")
        units = [unit for raw in sent if (unit := received(bytes(raw), ctx))]
        for unit in units:
            refuse_secret(unit.urn)
            aspects = (Record(name, body) for name, body in unit.aspects.items())
            observed = (Record(seen.aspect, seen.body) for seen in unit._observed)
            refuse_forgery(call, unit.urn, chain(aspects, observed, unit.changes, unit.series))
            if unit.renamed_from:
                refuse_forgery(call, unit.renamed_from, ())
        yield units


def _failure_report(call: Call, sent: ClientReport, run_id: str | None, pipeline: str) -> Json:
    report = _report(run_id, pipeline, sent)
    report.error, report.error_code = sent.error or "It was stopped.", sent.exit_code or 1
    return report.as_json() | {"by": call.by}


def _report(run_id: str | None, pipeline: str, sent: ClientReport) -> Report:
    report = Report(
        dry_run=run_id is None,
        strict=sent.exit_code == EXIT_PARTIAL and not sent.failures,
        run_id=run_id,
        pipeline=pipeline,
        recipe=sent.recipe,
        source=sent.source,
        sink=sent.sink,
        destination=sent.destination,
        entities=sent.entities,
        records=sent.records,
        started=time.time() - sent.seconds,
    )
    report.findings.left_out = sent.filtered
    report.failures.resume(msgspec.to_builtins(sent.failures))
    report.warnings.resume(msgspec.to_builtins(sent.warnings))
    return report
