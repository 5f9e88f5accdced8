"""Routes for the notifications that wait to be sent."""

from typing import Annotated

from msgspec import Meta

from ingest.api.errors import ConfigError
from ingest.catalog import PAGE, Attempt, Claim, Message, Notice, Problem, ProblemKind
from ingest.model import Json, ModelError
from ingest.model.urn import split_urn
from ingest.server.limits import Text
from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Notifications")


class Selection(Strict):
    problem: Problem
    match: Annotated[Json, Meta(description="As in a rule of a project.")] | None = None
    pipelines: Annotated[list[Text], Meta(max_length=PAGE)] = []


@routes.add("POST /messages/selected", "editor")
def is_selected(call: Call, body: Selection) -> dict[str, bool]:
    """Whether a problem is of one of the pipelines, and hits what meets the `match`."""
    problem = body.problem
    names = [problem.urn, problem.incident, problem.pipeline, *(hit.urn for hit in problem.hits)]
    _refuse_unstorable([*filter(None, names)], [])
    try:
        for urn in [*filter(None, [problem.urn]), *(hit.urn for hit in problem.hits)]:
            split_urn(urn)
    except ModelError as error:
        raise ConfigError(f"{error}.") from None
    return {"selected": call.catalog.is_selected(problem, body.match, body.pipelines)}


class Outbox(Strict):
    reader: Annotated[Text, Meta(description="The feed's reader, such as `notify:PROJECT`.")]


@routes.add("GET /messages", "editor")
def waiting_messages(call: Call, query: Outbox) -> list[Message]:
    """The messages that have not been sent, oldest first."""
    return call.catalog.waiting_messages(query.reader)


class Announced(Outbox):
    kind: list[ProblemKind] = []


@routes.add("GET /messages/problems", "editor")
def announced_problems(call: Call, query: Announced) -> list[Problem]:
    """The problems of these kinds that have a message, and none yet of their recovery."""
    return call.catalog.announced_problems(query.reader, {*query.kind})


class Notices(Outbox):
    notices: list[Notice]

    def checked(self) -> list[Notice]:
        for notice in self.notices:
            names = [notice.problem.id, *(recipient.name for recipient in notice.recipients)]
            _refuse_unstorable(names, [notice.replaces or 0])
        return self.notices


@routes.add("POST /messages/preview", "editor")
def preview_messages(call: Call, body: Notices) -> list[Message]:
    """The messages that these notices would add."""
    return call.catalog.preview_messages(body.reader, body.checked())


class Queue(Notices):
    before: Annotated[Text, Meta(description="Where the reader must still stand.")]
    cursor: Text


@routes.add("POST /messages", "editor", "write")
def queue_messages(call: Call, body: Queue) -> list[Message]:
    """Add messages, and move their reader on in the same transaction."""
    catalog = call.writing_as(body.reader)
    return catalog.queue_messages(body.reader, body.before, body.cursor, body.checked())


class Claiming(Outbox):
    recipient: Text
    summary_over: Annotated[int, Meta(ge=1, le=PAGE)] | None = None
    early: Annotated[bool, Meta(description="Do not wait for the pause after a failure.")] = False


@routes.add("POST /messages/claim", "editor", "write")
def claim_messages(call: Call, body: Claiming) -> Claim:
    """Lease a recipient's oldest message, or all if more than `summary_over` wait."""
    return call.writing_as(body.reader).claim_messages(
        body.reader, body.recipient, summary_over=body.summary_over, early=body.early
    )


class Attempted(Outbox):
    attempt: Attempt


@routes.add("POST /messages/attempt", "editor", "write")
def record_attempt(call: Call, body: Attempted) -> dict[str, str]:
    """Renew a lease, or end it with a success or a failure."""
    attempt = body.attempt
    _refuse_unstorable([attempt.error or ""], [attempt.attempts, *attempt.numbers])
    call.writing_as(body.reader).record_attempt(body.reader, attempt)
    return {"state": attempt.state}


def _refuse_unstorable(texts: list[str], numbers: list[int]) -> None:
    if any("\0" in text for text in texts):
        raise ConfigError("A text holds a NUL character.")
    if not all(0 <= number < 2**31 for number in numbers):
        raise ConfigError("A number is out of range.")
