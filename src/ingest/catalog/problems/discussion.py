"""Makes news of comments, suggestions and their outcomes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row

from ingest.api.errors import NotFoundError
from ingest.catalog.discussion.following import followers_of
from ingest.catalog.discussion.threads import Comment, Thread, load_thread, place_of
from ingest.catalog.problems.problem import Discussion, Problem
from ingest.catalog.read.people import group_members, owners_of, users_named
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.runs import PERSON, iso_time
from ingest.model import Json
from ingest.model.discussion import COMMENT, COMMENT_INFO, RUN_KIND, THREAD_INFO
from ingest.model.urn import PREFIX, entity_type_of

_CHANGED = "SELECT urn FROM version WHERE seq = ? AND urn > ? AND urn < ?"
_MAX_TEXT = 2000

_Change = tuple[Json, Json]
"""An aspect's body before a run and after it. One that is absent is empty."""


def discussion_news(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    """Yield what a person's run has done in a thread, unless that is undone or deleted by now."""
    if row.kind not in (RUN_KIND, "edit") or not row.live:
        return
    changes = _changes(connection, row.seq)
    of_comments = {urn: each for urn, each in changes.items() if entity_type_of(urn) == COMMENT}
    touched = {after["thread"] for _, after in of_comments.values() if after}
    for urn in sorted(touched | (changes.keys() - of_comments.keys())):
        with suppress(NotFoundError):
            thread = load_thread(connection, urn)
            comment = next((c for c in thread.comments if _urn(c) in of_comments), None)
            if comment and (before := of_comments[_urn(comment)][0]):
                added = {*comment.mentions.values()} - {*before["mentioned"]}
                if added:
                    yield _problem(connection, row, thread, comment, "mentioned you on", added)
            elif verb := _verb(thread, changes.get(urn, ({}, {})), comment):
                yield _problem(connection, row, thread, comment, verb)


def _changes(connection: Connection, seq: int) -> dict[str, _Change]:
    found = fetch_rows(connection, _CHANGED, seq, f"{PREFIX}discussion-", f"{PREFIX}discussion.")
    urns, bodies = [urn for (urn,) in found], Bodies(connection)
    before, after = (states_at(connection, urns, at) for at in (seq - 1, seq))

    def body(states: dict[str, Snapshot], urn: str) -> Json:
        aspects = states.get(urn, Snapshot()).aspects
        digest = aspects.get(THREAD_INFO) or aspects.get(COMMENT_INFO)
        return bodies.get(digest) if digest else {}

    return {urn: (body(before, urn), body(after, urn)) for urn in urns}


def _verb(thread: Thread, change: _Change, comment: Comment | None) -> str | None:
    before, after = change
    if after and not before and thread.suggestion is not None:
        return "suggested an edit of"
    if before and after and before["status"]["state"] != after["status"]["state"]:
        if "suggestion" in after:
            outcome = after["suggestion"].get("outcome", "reopened")
            return f"has {outcome} {thread.author}'s suggestion for"
        is_open = after["status"]["state"] == "open"
        return f"{'reopened' if is_open else 'resolved'} a thread on"
    return comment and ("replied on" if before else "started a thread on")


def _problem(
    connection: Connection,
    row: Row[Any],
    thread: Thread,
    comment: Comment | None,
    verb: str,
    only: Collection[str] = (),
) -> Problem:
    """Return the news of one act. With `only`, it concerns just those people."""
    actor = row.writer.removeprefix(PERSON)
    own = users_named(connection, actor)
    problem = Problem(
        # With its URN in the id, a prune erases the messages that quote a deleted comment.
        id=_urn(comment) if comment else f"{thread.urn}:{row.id}",
        kind="comment" if thread.suggestion is None else "suggestion",
        title=f"{actor} {verb} {place_of(thread)}",
        details=[thread.title] if thread.suggestion is not None else [],
        severity="warning",
        since=iso_time(row.ended_at),
        urn=thread.subject.urn,
        run_id=row.id,
    )
    if comment:
        text = comment.text[:_MAX_TEXT] + "…" * (len(comment.text) > _MAX_TEXT)
        problem.details += (line for line in text.splitlines() if line.strip())
    participants = {*only}
    if not only:
        participants = _participants(connection, thread, comment)
        problem.owners = owners_of(connection, thread.subject.urn)
        problem.followers = followers_of(connection, [thread.subject.urn])
    groups = (u for u in (*participants, *problem.owners) if entity_type_of(u) == "corpGroup")
    members = {group: group_members(connection, group) for group in groups}
    problem.discussion = Discussion(thread.id, own, sorted(participants), members)
    return problem


def _participants(connection: Connection, thread: Thread, comment: Comment | None) -> set[str]:
    """Return who had written in the thread, or been mentioned, by the time of a comment."""
    so_far = [each for each in thread.comments if not comment or each.id <= comment.id]
    authors = {thread.author, *(each.author for each in so_far)}
    mentioned = {urn for each in so_far for urn in each.mentions.values()}
    return mentioned | {users_named(connection, name)[0] for name in authors}


def _urn(comment: Comment) -> str:
    return f"{PREFIX}{COMMENT}:{comment.id}"
