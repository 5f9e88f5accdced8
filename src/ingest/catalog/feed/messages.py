"""The outbox: queues a reader's messages, and hands them to one sender at a time.

A message waits while it has a `due_at`. The oldest one of a recipient holds up the later ones, and
carries the lease: with attempts and no error, it is being sent until its `due_at`.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Row, func, or_, select

from ingest.catalog.feed.readers import advance_reader
from ingest.catalog.problems.problem import Problem
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import check_name, now
from ingest.catalog.store.tables import message as table

LEASE_MILLISECONDS = 4000
GRACE_MILLISECONDS = 2000
"""How long a sender has to renew a lease that ran out, as when it queued behind a long write."""
FIRST_PAUSE_MILLISECONDS = 1000
LONGEST_PAUSE_MILLISECONDS = 15 * 60_000
LARGEST_SUMMARY = 1000
INTERRUPTED = "The sender stopped before it knew whether this arrived."


class Recipient(msgspec.Struct, frozen=True):
    """Names a channel of the project's settings, and for an owner the e-mail address."""

    channel: str
    address: str | None = None

    @property
    def name(self) -> str:
        return f"{self.address} ({self.channel})" if self.address else self.channel


NOBODY = Recipient("nobody")
"""Stands on the record of a problem that somebody should have been told of."""


class Message(msgspec.Struct, kw_only=True):
    """Tells one recipient that a problem began, or that it is over."""

    id: str
    """The same in every attempt."""
    recipient: Recipient
    problem: Problem
    created_at: int
    number: int = 0
    attempts: int = 0
    error: str | None = None


class Notice(msgspec.Struct):
    """Asks that recipients be told of a problem, unless they know."""

    problem: Problem
    recipients: list[Recipient] = []
    origin: Literal["news", "status", "message"] = "news"
    """A recovery from the news also goes to those who were told. A problem from the status goes
    out only if nobody knows. A message that cannot be delivered is replaced."""
    replaces: int | None = None


class Claim(msgspec.Struct):
    """Holds the messages that a sender may now send as one, or else says why it must wait."""

    messages: list[Message] = []
    wait: int | None = None
    """Milliseconds until the next is due. None if no message waits."""
    is_leased: bool = False


class Attempt(msgspec.Struct):
    """Says how the sending of claimed messages stands."""

    numbers: list[int]
    attempts: int
    """That of the first message, when it was claimed."""
    state: Literal["sending", "sent", "failed"]
    error: str | None = None


def preview_messages(
    connection: Connection, reader: str, notices: Sequence[Notice]
) -> list[Message]:
    """Return the messages that `queue_messages` would add."""
    earlier = defaultdict[str, list[Message]](list)
    for ids in chunks({notice.problem.id for notice in notices}):
        for message in _load(connection, reader, table.c.problem.in_(ids)):
            earlier[message.problem.id].append(message)
    added = []
    for notice in notices:
        known = earlier[notice.problem.id]
        inherited = [m.id for m in known if m.number == notice.replaces]
        for recipient in _yet_to_tell(notice, known):
            # A channel that was only renamed may have had it already, under this id.
            id = inherited.pop() if inherited else f"msg_{secrets.token_hex(12)}"
            problem = replace(notice.problem, told=[])
            added.append(Message(id=id, recipient=recipient, problem=problem, created_at=now()))
            known.append(added[-1])
    return added


def _yet_to_tell(notice: Notice, known: Sequence[Message]) -> list[Recipient]:
    resolved, wanted = notice.problem.resolved, [*dict.fromkeys(notice.recipients)]
    if notice.origin == "message":
        told = {m.recipient for m in known if m.problem.resolved == resolved}
        return [recipient for recipient in wanted if recipient not in told]
    is_over = {message.recipient: message.problem.resolved for message in known}
    if resolved:
        waiting = [each for each, over in is_over.items() if not over and each != NOBODY]
        return [*dict.fromkeys(waiting + wanted)]
    if notice.origin == "status" and any(not is_over[each] for each in is_over.keys() - {NOBODY}):
        return []
    return [recipient for recipient in wanted if is_over.get(recipient, True)]


def queue_messages(
    connection: Connection, reader: str, before: str, cursor: str, notices: Sequence[Notice]
) -> list[Message]:
    """Add the messages for these notices, and move the reader on as `advance_reader` does."""
    advance_reader(connection, reader, before, cursor)
    added = preview_messages(connection, reader, notices)
    last = connection.scalar(select(func.max(table.c.number))) or 0
    rows = [_row(reader, number, message) for number, message in enumerate(added, last + 1)]
    if rows:
        connection.execute(table.insert(), rows)
    for numbers in chunks(n.replaces for n in notices if n.replaces is not None):
        connection.execute(table.delete().where(*_waiting(reader), table.c.number.in_(numbers)))
    return added


def _row(reader: str, number: int, message: Message) -> dict[str, Any]:
    check_name(message.recipient.channel, "A channel's name")
    is_lost = message.recipient == NOBODY
    return {
        "number": number,
        "reader": reader,
        "problem": message.problem.id,
        "recipient": message.recipient.name,
        "json": msgspec.json.encode(message).decode(),
        "created_at": message.created_at,
        "due_at": None if is_lost else message.created_at,
        "attempts": 0,
        "error": "No owner could be reached." if is_lost else None,
    }


def waiting_messages(connection: Connection, reader: str) -> list[Message]:
    """List the messages that have not been sent, oldest first."""
    return _load(connection, reader, table.c.due_at.is_not(None))


def announced_problems(
    connection: Connection, reader: str, kinds: Collection[str]
) -> list[Problem]:
    """List the problems of these kinds that have a message, and none yet of their recovery."""
    if not kinds:
        return []
    of_kind = or_(*(table.c.json.contains(f'"kind":"{kind}"', autoescape=True) for kind in kinds))
    found = _load(connection, reader, of_kind, table.c.recipient != NOBODY.name)
    newest = {message.problem.id: message.problem for message in found}
    return [problem for problem in newest.values() if not problem.resolved]


def claim_messages(
    connection: Connection, reader: str, recipient: str, *, summary_over: int | None, early: bool
) -> Claim:
    """Lease a recipient's oldest message with those that go with it, or all past `summary_over`.

    With `early`, the pause after a failure is not waited for.
    """
    theirs = select(table).where(*_waiting(reader), table.c.recipient == recipient)
    limit = 1 if summary_over is None else LARGEST_SUMMARY
    rows = connection.execute(theirs.order_by(table.c.number).limit(limit)).all()
    if not rows:
        return Claim()
    oldest, moment = rows[0], now()
    change = table.update().where(table.c.number == oldest.number)
    is_in_flight = oldest.attempts > 0 and oldest.error is None
    if oldest.due_at > moment:
        if is_in_flight or oldest.error == INTERRUPTED:
            return Claim(wait=oldest.due_at - moment, is_leased=True)
        if oldest.attempts and not early:
            return Claim(wait=oldest.due_at - moment)
    elif is_in_flight:
        connection.execute(change.values(error=INTERRUPTED, due_at=moment + GRACE_MILLISECONDS))
        return Claim(wait=GRACE_MILLISECONDS, is_leased=True)
    attempts = oldest.attempts + 1
    connection.execute(
        change.values(attempts=attempts, error=None, due_at=moment + LEASE_MILLISECONDS)
    )
    taken = first, *later = _messages(rows)
    if len(taken) <= (summary_over or 1):
        taken = [first, *takewhile(lambda each: first.problem.goes_with(each.problem), later)]
    taken[0].attempts = attempts
    return Claim(taken)


def record_attempt(connection: Connection, reader: str, attempt: Attempt) -> None:
    """Renew a lease, or end it. A failure is followed by a pause that doubles each time."""
    change = table.update().where(*_waiting(reader))
    if attempt.state == "sent":
        for numbers in chunks(attempt.numbers):
            sent = change.where(table.c.number.in_(numbers))
            connection.execute(sent.values(sent_at=now(), due_at=None, error=None))
        return
    error, pause = None, LEASE_MILLISECONDS
    if attempt.state == "failed":
        error = attempt.error or "It failed."
        pause = FIRST_PAUSE_MILLISECONDS * 2 ** min(attempt.attempts - 1, 20)
    # Another sender may have taken over.
    still_ours = table.c.number.in_(attempt.numbers[:1]), table.c.attempts == attempt.attempts
    due_at = now() + min(pause, LONGEST_PAUSE_MILLISECONDS)
    connection.execute(change.where(*still_ours).values(error=error, due_at=due_at))


def _waiting(reader: str) -> tuple[ColumnElement[bool], ...]:
    return table.c.reader == reader, table.c.due_at.is_not(None)


def _load(connection: Connection, reader: str, *conditions: ColumnElement[bool]) -> list[Message]:
    found = select(table).where(table.c.reader == reader, *conditions).order_by(table.c.number)
    return _messages(connection.execute(found))


def _messages(rows: Iterable[Row[Any]]) -> list[Message]:
    return [
        replace(
            msgspec.json.decode(row.json, type=Message),
            number=row.number,
            attempts=row.attempts,
            error=row.error,
        )
        for row in rows
    ]
