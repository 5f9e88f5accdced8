"""Receives OpenLineage events. Each becomes a push of what its run has not said yet."""

from typing import Annotated, Any, Literal

import msgspec

from ingest.api.errors import ConfigError
from ingest.io.times import milliseconds
from ingest.server.decoding import check_batch
from ingest.server.errors import HttpError, failure_of, log
from ingest.server.openlineage.events import LineageEvent
from ingest.server.openlineage.translation import Translation
from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Call, Routes

routes = Routes(PREFIX, "OpenLineage")

# Not the token's name: what a job said under an earlier one could never be replaced.
_WRITER = "openlineage"
_MAX_WARNINGS = 20
_BUSY = 503

Events = Annotated[list[Any], msgspec.Meta(description="Each as for `POST /api/v1/lineage`.")]


class Received(msgspec.Struct):
    run_id: str | None
    """None if the event said nothing new."""
    warnings: list[str]
    """The parts of the event that were skipped."""


class BatchSummary(msgspec.Struct):
    received: int
    successful: int
    failed: int
    retriable: int
    non_retriable: int


class FailedEvent(msgspec.Struct):
    index: int
    reason: str
    retriable: bool


class BatchReceived(msgspec.Struct):
    status: Literal["success", "partial_success"]
    summary: BatchSummary
    failed_events: list[FailedEvent]
    warnings: list[str]


@routes.add("POST /lineage", "editor", "write")
def receive_event(call: Call, body: LineageEvent) -> Received:
    """Take an OpenLineage event."""
    call.require_pipeline(_WRITER)
    if not body.job and body.dataset is None:
        raise ConfigError("An event needs a `job` or a `dataset`.")
    try:
        time = milliseconds(body.eventTime)
    except (ValueError, OverflowError) as error:
        raise ConfigError(f"`eventTime`: {error}.") from None
    parent = body.run_facets.parent
    outermost = (parent.root or parent).run if parent else body.run
    run_id = f"openlineage-{outermost.runId}" if outermost else None
    origin = call.origin("OpenLineage", _WRITER, run_id)
    # It adds to what earlier events said, so none may come between its reading and its writing.
    with call.catalog.transaction() as catalog:
        translation = Translation(catalog, call.settings.openlineage, origin, body, time)
        results = catalog.push(translation.translate().pushes())
    warnings = translation.warnings[:_MAX_WARNINGS]
    if more := len(translation.warnings) - len(warnings):
        warnings.append(f"So are {more:,} more.")
    if warnings:
        # OpenLineage's clients do not show a reply.
        about = f"the job {body.job.name!r}" if body.job else "a dataset"
        log.warning("In an OpenLineage event of %s, %s", about, " ".join(warnings))
    return Received(results[0].run_id if results else None, warnings)


@routes.add("POST /lineage/batch", "editor", "write")
def receive_events(call: Call, body: Events) -> BatchReceived:
    """Take a list of OpenLineage events.

    They are stored in order, each on its own. The reply names those that failed.
    """
    check_batch(len(body), "events")
    call.require_pipeline(_WRITER)
    failed: list[FailedEvent] = []
    warnings: list[str] = []
    for index, event in enumerate(body):
        try:
            received = receive_event(call, _checked(event))
            warnings += (f"Event {index}: {warning}" for warning in received.warnings)
        except Exception as error:
            failure = failure_of(error)
            if failure.status != _BUSY:
                log.warning(
                    "Event %s of an OpenLineage batch is refused: %s", index, failure.message
                )
                failed.append(FailedEvent(index, failure.message, retriable=False))
                continue
            if not index:
                raise
            # The later ones would each wait as long, and could overtake this one.
            failed += (FailedEvent(n, failure.message, True) for n in range(index, len(body)))
            break
    retriable = sum(each.retriable for each in failed)
    summary = BatchSummary(
        len(body), len(body) - len(failed), len(failed), retriable, len(failed) - retriable
    )
    return BatchReceived("partial_success" if failed else "success", summary, failed, warnings)


def _checked(event: Any) -> LineageEvent:
    try:
        return msgspec.convert(event, LineageEvent)
    except msgspec.ValidationError as error:
        raise HttpError(422, f"The event is wrong: {error}.") from None
