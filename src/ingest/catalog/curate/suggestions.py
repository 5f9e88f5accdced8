"""Anybody suggests an edit, and an owner of the asset or an admin accepts or declines it."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, ConflictError, ForbiddenError
from ingest.catalog.curate.asset_draft import AssetDraft
from ingest.catalog.curate.differences import summary_of
from ingest.catalog.curate.draft import EditRequest
from ingest.catalog.curate.edit import stage
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.curate.suggested import (
    Proposal,
    Suggestion,
    Verdict,
    base_of,
    draft_of,
    load_suggestion,
    proposal_of,
    suggesting_thread,
    suggestion_ids,
)
from ingest.catalog.discussion.threads import Thread, load_threads, place_of
from ingest.catalog.discussion.writing import closing_edits, start_thread, subject_edit
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import find
from ingest.catalog.read.people import owns, person_key
from ingest.catalog.replay.statement import Edit, Statement
from ingest.catalog.store.runs import now
from ingest.catalog.write.refold import EVERY_CHANGE
from ingest.model import Json
from ingest.model.discussion import RUN_KIND, THREAD_INFO, is_discussion


class Decision(msgspec.Struct, forbid_unknown_fields=True):
    """Ends a suggestion. To decline one takes a `reason`."""

    id: str
    verdict: Verdict
    reason: str = ""
    seen: str | None = None
    """The suggestion's `fingerprint`, as the person saw it. Accepting a stale one needs it."""


class Rights(NamedTuple):
    """Says what a server knows of whoever decides. Whoever can open the database is an admin."""

    is_admin: bool = True
    needs_another: bool = False
    """The asset's edits need approval, so nobody may accept a suggestion of their own."""


def suggest(
    connection: Connection,
    person: str,
    name: str,
    requests: Sequence[EditRequest],
    column: str | None,
    reason: str,
) -> Suggestion:
    """Check an edit as if it were made, and start a thread that proposes it."""
    draft = AssetDraft(connection, name, requests, column)
    useful = [
        (request._replace(replaces=None), change)
        for request, change in zip(draft.requests, draft.differences, strict=True)
        if change.has_effect and change.before != change.after
    ]
    if not useful:
        raise ConfigError(f"That would change nothing on {draft.place}.")
    proposed, changes = [request for request, _ in useful], [change for _, change in useful]
    urn = draft.main.row.urn
    for other in load_threads(connection, suggestion_ids(connection, "open", urn, draft.column)):
        if other.column == draft.column and proposal_of(other).requests == proposed:
            raise ConflictError(f"{other.author} has suggested that already, as {other.id}.")
    proposal = Proposal(summary_of(changes, draft.place, done=False), proposed, changes)
    posted = start_thread(connection, person, urn, reason, draft.column, _stored(proposal))
    made = load_suggestion(connection, posted.thread)
    made.notes = made.notes + posted.notes
    return made


def refusal_to_decide(
    connection: Connection, person: str, id: str, verdict: Verdict, rights: Rights
) -> str | None:
    """Return why a person may not give this verdict on a suggestion, or None if they may."""
    thread = suggesting_thread(connection, id)
    is_own = person_key(person) == person_key(thread.author)
    if verdict == "withdrawn":
        return None if is_own else f"Only {thread.author} may withdraw that suggestion."
    if not rights.is_admin and not owns(connection, person, thread.subject.urn):
        return f"Only an owner of {thread.subject.name} or an admin may accept or decline this."
    if verdict == "accepted" and is_own and rights.needs_another:
        return f"Edits of {thread.subject.name} need approval, so someone else must accept yours."
    return None


def decide(
    connection: Connection, person: str, decision: Decision, rights: Rights | None = None
) -> RunResult:
    """Accept, decline or withdraw a suggestion.

    One run makes the edit and closes the thread, so a rollback opens the suggestion again.
    """
    thread, verdict = suggesting_thread(connection, decision.id), decision.verdict
    proposal = proposal_of(thread)
    if proposal.outcome:
        raise ConflictError(f"{thread.changed_by} has {proposal.outcome} that suggestion already.")
    if refusal := refusal_to_decide(connection, person, thread.id, verdict, rights or Rights()):
        raise ForbiddenError(refusal)
    if verdict == "declined" and not decision.reason.strip():
        raise ConfigError(f"Give {thread.author} a reason for declining it.")

    statements: dict[str, Statement] = {}
    report: Json = {"urn": thread.urn, "notes": [], "suggestion": thread.id}
    verb = {"accepted": "Accepted", "declined": "Declined", "withdrawn": "Withdrew"}[verdict]
    summary = f"{verb} the suggestion of {thread.author} on {place_of(thread)}"
    if verdict == "accepted":
        draft = _checked_draft(connection, thread, decision.seen)
        statements, edited = stage(draft)
        if statements:
            proposal.differences = [each for each in draft.differences if each.has_effect]
            proposal.summary = summary_of(proposal.differences, draft.place, done=False)
            report = edited | {"suggested_by": thread.author, "suggestion": thread.id}
            names = f"suggested by {thread.author}, accepted by {person.strip()}"
            summary = f"{summary_of(proposal.differences, draft.place)} ({names})"

    act = ManualRun(connection, person, "edit" if statements else RUN_KIND, detailed=EVERY_CHANGE)
    edits, notes = closing_edits(connection, person, thread, decision.reason)
    proposal.outcome = verdict
    proposal.answer = next((urn.rpartition(":")[2] for urn in edits if urn != thread.urn), None)
    edits[thread.urn] += _restating(connection, thread, proposal)
    statements |= {urn: Statement(edits=own) for urn, own in edits.items()}
    act.store(statements)
    act.apply([*statements])
    act.changes = [change for change in act.changes if not is_discussion(change.urn)]
    report["notes"] += notes
    done = act.record(summary, report)
    done.notes = report["notes"]
    return done


def _checked_draft(connection: Connection, thread: Thread, seen: str | None) -> AssetDraft:
    """Return the edit to make, if the person knows what it replaces."""
    draft = draft_of(connection, thread)
    if base_of(draft.differences) != (seen or base_of(proposal_of(thread).differences)):
        raise ConflictError(
            f"What that would replace has changed. Look at suggestion {thread.id} again, and give "
            "its present fingerprint as `seen`.",
            in_portal="What that would replace has changed. Look at the suggestion again.",
        )
    return draft


def _restating(connection: Connection, thread: Thread, proposal: Proposal) -> list[Edit]:
    """Return edits that say all of the suggestion, so that its outcome needs no earlier run."""
    row, about = find(connection, thread.urn), thread.subject.urn
    info = bodies_of(connection, [row], [THREAD_INFO])[row.urn][THREAD_INFO]
    return [
        *map(subject_edit, info["subjects"]),
        *(Edit("set", THREAD_INFO, name, info[name]) for name in ("created", "kind")),
        Edit("set", THREAD_INFO, "updated", now()),
        Edit("set", THREAD_INFO, "suggestion", _stored(proposal), target=about),
    ]


def _stored(proposal: Proposal) -> Json:
    stored: Json = msgspec.json.decode(msgspec.json.encode(proposal))
    return stored
