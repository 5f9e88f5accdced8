"""Loads suggestions, which are threads that carry a proposed edit, with what they would change."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate.asset_draft import AssetDraft, fingerprint
from ingest.catalog.curate.asset_view import AssetLoader, AssetView
from ingest.catalog.curate.differences import Difference, summary_of
from ingest.catalog.curate.draft import EditRequest
from ingest.catalog.discussion.threads import (
    Thread,
    ThreadFilter,
    load_thread,
    load_threads,
    place_of,
    thread_ids,
)
from ingest.catalog.index.assets import load_members
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import Card
from ingest.catalog.read.people import identities
from ingest.model.discussion import DISCUSSES

SuggestionState = Literal["open", "closed"]
Verdict = Literal["accepted", "declined", "withdrawn"]


class Proposal(msgspec.Struct, omit_defaults=True):
    """Holds what a thread stores of its suggestion."""

    summary: str
    requests: list[EditRequest]
    differences: list[Difference]
    """As they were when it was suggested, or when it was accepted."""
    outcome: Verdict | None = None
    answer: str | None = None
    """The id of the comment that gives the reason for the outcome."""


class Suggestion(msgspec.Struct, kw_only=True):
    """A proposed edit. The `differences` of an open one start from what the catalog shows now."""

    id: str
    subject: Card
    column: str | None
    summary: str
    by: str
    created_at: str
    reason: str
    state: Literal["open", Verdict]
    differences: list[Difference]
    comments: int
    decided_by: str | None = None
    decided_at: str | None = None
    decision_reason: str = ""
    is_stale: bool = False
    """What it changes is no longer as it was when it was suggested."""
    fingerprint: str = ""
    """Of what it changes, as that is now. Accepting a stale one needs it."""
    problem: str | None = None
    """Why it cannot be accepted now, such as that its column has gone."""
    notes: list[str] = []


class Suggestions(msgspec.Struct):
    """Holds some suggestions, newest first, and says how many there are in all."""

    items: list[Suggestion]
    total: int


def load_suggestion(connection: Connection, id: str, *, checked: bool = True) -> Suggestion:
    """Return one suggestion, and if it is `checked` what it would change now."""
    return _suggestion(AssetLoader(connection), suggesting_thread(connection, id), checked)


def list_suggestions(
    connection: Connection,
    name: str | None,
    state: SuggestionState,
    offset: int,
    limit: int,
    column: str | None = None,
    *,
    checked: bool = True,
) -> Suggestions:
    """List the suggestions in a state, for one asset or for all, newest first.

    Only if they are `checked`, which takes time, do their differences start from the present.
    """
    ids = suggestion_ids(connection, state, name, column)
    return _page(connection, ids, offset, limit, checked)


def waiting_for(
    connection: Connection, person: str, is_admin: bool, limit: int, offset: int = 0
) -> Suggestions:
    """List the open suggestions on what a person owns, or all for an admin. None is checked."""
    ids = suggestion_ids(connection, "open")
    if ids and not is_admin:
        owned = ids_of(connection, "owner", *identities(connection, person))
        edges = [*edges_at(connection, "source", ids, 0, relationship=DISCUSSES)]
        assets = load_members(connection, {edge.target for edge in edges})
        ids = BitMap(e.source for e in edges if owned & BitMap(assets.get(e.target, [e.target])))
    return _page(connection, ids, offset, limit, checked=False)


def suggestion_ids(
    connection: Connection,
    state: SuggestionState,
    name: str | None = None,
    column: str | None = None,
) -> BitMap:
    """Return the entity ids of the threads that are suggestions in a state."""
    wanted = ThreadFilter(
        subject=name,
        column=column,
        state="open" if state == "open" else "resolved",
        kind="suggestion",
    )
    return thread_ids(connection, wanted)


def suggesting_thread(connection: Connection, id: str) -> Thread:
    """Return the thread that is the suggestion with this id."""
    try:
        thread = load_thread(connection, id)
    except NotFoundError:
        raise NotFoundError(f"There is no suggestion {id}.") from None
    if thread.suggestion is None:
        raise NotFoundError(f"The thread {thread.id} suggests no edit.")
    return thread


def proposal_of(thread: Thread) -> Proposal:
    """Return what a thread suggests."""
    return msgspec.convert(thread.suggestion, Proposal)


def draft_of(connection: Connection, thread: Thread) -> AssetDraft:
    """Work out what a thread's suggestion does to the catalog as it is now."""
    requests = proposal_of(thread).requests
    return AssetDraft(connection, thread.subject.urn, requests, thread.column, missing_ok=True)


def base_of(differences: Iterable[Difference]) -> str:
    """Return the fingerprint of all that these differences start from."""
    return fingerprint(msgspec.json.encode([each.before for each in differences]).decode())


def _page(
    connection: Connection, ids: BitMap, offset: int, limit: int, checked: bool
) -> Suggestions:
    threads = load_threads(connection, [*ids][::-1][offset : offset + limit])
    loader = AssetLoader(connection)
    return Suggestions([_suggestion(loader, each, checked) for each in threads], len(ids))


def _is_stale(loader: AssetLoader, thread: Thread, proposal: Proposal) -> bool:
    """Return whether anything that a suggestion changes is no longer as it was."""
    view = AssetView(loader, thread.subject.urn, proposal.requests, thread.column)
    # A later request about the same item starts from what the first has made of it.
    first: dict[tuple[str, str], tuple[EditRequest, str | None]] = {}
    for request, change in zip(proposal.requests, proposal.differences, strict=True):
        first.setdefault((change.kind, change.item), (request, change.before))
    return any(view.shown(request) != before for request, before in first.values())


def _suggestion(loader: AssetLoader, thread: Thread, checked: bool) -> Suggestion:
    proposal, comments = proposal_of(thread), thread.comments
    found = Suggestion(
        id=thread.id,
        subject=thread.subject,
        column=thread.column,
        summary=summary_of(proposal.differences, place_of(thread), done=False),
        by=thread.author,
        created_at=thread.created_at,
        reason=next((each.text for each in comments if each.created_at == thread.created_at), ""),
        state=proposal.outcome or "open",
        differences=proposal.differences,
        comments=len(comments),
        decided_by=thread.changed_by,
        decided_at=thread.changed_at,
        decision_reason=next((each.text for each in comments if each.id == proposal.answer), ""),
    )
    if proposal.outcome:
        return found
    try:
        if checked:
            draft = draft_of(loader.connection, thread)
            found.differences, found.notes = draft.differences, draft.notes
            found.fingerprint = base_of(draft.differences)
            found.is_stale = found.fingerprint != base_of(proposal.differences)
        else:
            found.is_stale = _is_stale(loader, thread, proposal)
    except (ConfigError, NotFoundError) as error:
        found.problem = str(error)
    return found
