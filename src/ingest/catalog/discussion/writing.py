"""Starts, answers and resolves threads, and changes comments. Each is a run, so it rolls back."""

import secrets

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, ForbiddenError
from ingest.catalog.curate.asset_draft import TextChangedError, fingerprint
from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.discussion.mentions import resolve_mentions
from ingest.catalog.discussion.threads import Thread, load_thread, place_of, row_of
from ingest.catalog.index.current import Current
from ingest.catalog.read.assets import member_to_edit, members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.columns import columns_of
from ingest.catalog.read.names import find, no_column
from ingest.catalog.read.old_names import present_column, present_urn
from ingest.catalog.read.people import ASSISTANT, person_key
from ingest.catalog.read.view import present_aspect
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.statement import Deletion, Edit, Statement
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.runs import PERSON, now
from ingest.catalog.store.tables import deletion
from ingest.model import Json
from ingest.model.discussion import (
    COMMENT,
    COMMENT_INFO,
    RUN_KIND,
    THREAD,
    THREAD_INFO,
    is_discussion,
)
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of, holder_of
from ingest.model.urn import field_urn, is_urn, make_urn

MAX_COMMENT, MAX_COMMENTS = 10_000, 500
"""Characters in a comment, and comments in a thread."""

Edits = dict[str, list[Edit]]


class Posted(msgspec.Struct):
    """Says what a change to a thread has done."""

    run_id: str | None
    """None if there was nothing to do."""
    summary: str
    thread: str
    comment: str | None = None
    notes: list[str] = []


def start_thread(
    connection: Connection,
    person: str,
    name: str,
    text: str,
    column: str | None = None,
    suggestion: Json | None = None,
) -> Posted:
    """Start a thread on an entity or a column. One with a `suggestion` needs no text."""
    subject, stamp = _subject(connection, name, column), _stamp(person)
    urn, info = _new_urn(THREAD, stamp), {"subjects": [subject], "created": stamp}
    edits: Edits = {urn: _activity(info, stamp)}
    # They lead to the same subject, until a rename is rolled back.
    edits[urn] += map(subject_edit, _former_names(connection, subject))
    if suggestion is not None:
        edits[urn] += [
            Edit("set", THREAD_INFO, "kind", "suggestion"),
            # With a target, the URNs in it follow renames.
            Edit("set", THREAD_INFO, "suggestion", suggestion, target=holder_of(subject)),
        ]
    notes: list[str] = []
    if text.strip() or suggestion is None:
        comment, notes = _new_comment(connection, urn, text, stamp)
        edits |= comment
    verb = "Started a thread" if suggestion is None else "Suggested an edit"
    return _record(connection, person, urn, edits, verb, notes)


def reply(connection: Connection, person: str, id: str, text: str) -> Posted:
    """Add a comment to a thread. A resolved one stays resolved."""
    thread = load_thread(connection, id)
    edits, notes = reply_edits(connection, person, thread, text)
    return _record(connection, person, thread.urn, edits, "Replied to a thread", notes)


def resolve_thread(
    connection: Connection, person: str, id: str, text: str = "", *, resolved: bool = True
) -> Posted:
    """Resolve a thread, or reopen it, with a last comment if there is `text`."""
    thread = load_thread(connection, id)
    if thread.suggestion is not None:
        raise ConfigError(
            "That thread is a suggestion, which ends when it is accepted or declined."
        )
    if (thread.state == "resolved") == resolved:
        if text.strip():
            return reply(connection, person, id, text)
        return Posted(None, f"That thread is {thread.state} already", thread.id)
    edits, notes = closing_edits(connection, person, thread, text, resolved=resolved)
    verb = "Resolved a thread" if resolved else "Reopened a thread"
    return _record(connection, person, thread.urn, edits, verb, notes)


def closing_edits(
    connection: Connection, person: str, thread: Thread, text: str = "", *, resolved: bool = True
) -> tuple[Edits, list[str]]:
    """Return the edits, by entity, that resolve or reopen a thread, and notes for the person."""
    edits, notes = reply_edits(connection, person, thread, text) if text.strip() else ({}, [])
    status = {"state": "resolved" if resolved else "open", "changed": _stamp(person)}
    edits.setdefault(thread.urn, []).append(Edit("set", THREAD_INFO, "status", status))
    return edits, notes


def reply_edits(
    connection: Connection, person: str, thread: Thread, text: str
) -> tuple[Edits, list[str]]:
    """Return the edits, by entity, that add a comment to a thread, and notes for the person."""
    if len(thread.comments) >= MAX_COMMENTS:
        raise ConfigError(f"A thread holds {MAX_COMMENTS} comments at most. Start another.")
    info = present_aspect(connection, thread.urn, THREAD_INFO) or {}
    # Ids sort by time, and a clock may stand still or differ between machines.
    stamp = _stamp(person, after=info["updated"])
    comment, notes = _new_comment(connection, thread.urn, text, stamp)
    return {thread.urn: _activity(info, stamp)} | comment, notes


def change_comment(
    connection: Connection,
    person: str,
    id: str,
    text: str,
    replaces: str | None = None,
    *,
    is_admin: bool = False,
) -> Posted:
    """Change a comment's text. `replaces` is the text that the person saw, or its fingerprint."""
    row, info = _own_comment(connection, person, id, is_admin)
    text, thread = _checked(text), info["thread"]
    if text == info["text"]:
        return Posted(None, "The comment says that already", _id(thread), _id(row.urn))
    if replaces not in (None, info["text"], fingerprint(info["text"])):
        raise TextChangedError("comment", info["text"])
    content, notes = _content(connection, text)
    edits = {row.urn: _set(content | {"edited": _stamp(person)})}
    return _record(connection, person, thread, edits, "Changed a comment", notes)


def delete_comment(
    connection: Connection, person: str, id: str, *, is_admin: bool = False
) -> Posted:
    """Hard-delete a comment, and its thread if nothing else is left of that."""
    row, _ = _own_comment(connection, person, id, is_admin)
    thread, urns = load_thread(connection, row.urn), [row.urn]
    if len(thread.comments) == 1 and thread.suggestion is None:
        urns.append(thread.urn)
    act = ManualRun(connection, person, RUN_KIND)
    cut = Deletion(act.seq, act.writer, "hard")
    insert_rows(connection, deletion, ((urn, *cut) for urn in urns))
    act.apply(urns)
    done = act.record(f"Deleted a comment on {place_of(thread)}", {"urn": thread.urn})
    return Posted(done.run_id, done.summary, thread.id, _id(row.urn))


def may_change(person: str, author: str) -> bool:
    """Return whether a comment is the person's own. Their assistant's are, but not the reverse."""
    is_assistant = person.removeprefix(PERSON).startswith(ASSISTANT)
    is_same = person_key(person) == person_key(author)
    return is_same and (not is_assistant or author.startswith(ASSISTANT))


def _own_comment(
    connection: Connection, person: str, id: str, is_admin: bool
) -> tuple[Current, Json]:
    row = row_of(connection, COMMENT, id)
    info = bodies_of(connection, [row])[row.urn][COMMENT_INFO]
    if not is_admin and not may_change(person, author := info["created"]["by"]):
        raise ForbiddenError(f"Only {author} or an admin may change or delete that comment.")
    return row, info


def _subject(connection: Connection, name: str, column: str | None) -> str:
    """Return the URN of the entity or the column, in the member of its asset that takes edits."""
    if is_urn(name) and column is None and holder_of(name) != name:
        name, column = column_of(present_urn(connection, name))
    row = find(connection, name)
    if is_discussion(row.urn):
        raise ConfigError("A thread cannot be about a thread. Reply to it.")
    members = members_of(connection, [row])[row.urn]
    first = member_to_edit(members)
    if column is None:
        return first.urn
    wanted, known = simple_path(present_column(connection, row.urn, column)), set[str]()
    for urn, aspects in bodies_of(connection, [first, *members], ["schemaMetadata"]).items():
        paths = [each.path for each in columns_of(aspects)]
        alike = [path for path in paths if path.lower() == wanted.lower()]
        if wanted in alike or len(alike) == 1:
            return field_urn(urn, wanted if wanted in alike else alike[0])
        known.update(paths)
    raise no_column(row, column, known)


def _former_names(connection: Connection, subject: str) -> list[str]:
    """Return the earlier URNs of an entity or a column that still lead to it, the latest first."""
    place = column_of(subject)
    moves = moves_about(connection, [place.urn])
    made = (move for urn in moves.earlier_names([place.urn]) for move in moves.out_of(urn))
    names = [place]
    for move in sorted(made, key=lambda move: (move.seq, bool(move.old_column)), reverse=True):
        back = Move(move.seq, move.new, move.new_column, move.old, move.old_column, "", 0)
        if names[-1].urn == move.new and back.covers(names[-1]):
            names.append(back.applied_to(names[-1]))
    former = (each for each in names if each != place and moves.follow(each) == place)
    return [field_urn(*each) if each.name else each.urn for each in former]


def subject_edit(subject: str) -> Edit:
    """Return the edit that puts a thread on an entity or a column."""
    return Edit("add", THREAD_INFO, "subjects", subject, target=holder_of(subject))


def _activity(info: Json, stamp: Json) -> list[Edit]:
    """Return what each comment says of its thread, so that none depends on an earlier one's run."""
    return [
        *map(subject_edit, info["subjects"]),
        Edit("set", THREAD_INFO, "created", info["created"]),
        Edit("set", THREAD_INFO, "updated", stamp["time"]),
        Edit("add", THREAD_INFO, "participants", person_key(stamp["by"])),
    ]


def _new_comment(
    connection: Connection, thread: str, text: str, stamp: Json
) -> tuple[Edits, list[str]]:
    content, notes = _content(connection, _checked(text))
    return {_new_urn(COMMENT, stamp): _set({"thread": thread, "created": stamp} | content)}, notes


def _content(connection: Connection, text: str) -> tuple[Json, list[str]]:
    mentions, notes = resolve_mentions(connection, text)
    return {"text": text, "mentions": mentions, "mentioned": sorted({*mentions.values()})}, notes


def _checked(text: str) -> str:
    # Spaces at the start may make it a block of code.
    text = text.replace("\r\n", "\n").removeprefix("\ufeff").lstrip("\n").rstrip()
    if not text:
        raise ConfigError("The comment is empty.")
    if len(text) > MAX_COMMENT:
        raise ConfigError(f"A comment may have {MAX_COMMENT:,} characters at most.")
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise ConfigError("The comment has characters that are not text.")
    return text


def _record(
    connection: Connection, person: str, urn: str, edits: Edits, verb: str, notes: list[str]
) -> Posted:
    """Make the run. Its report has none of the text, since a prune could not erase that."""
    act = ManualRun(connection, person, RUN_KIND)
    act.store({each: Statement(edits=own) for each, own in edits.items()})
    act.apply(edits)
    thread = load_thread(connection, urn)
    done = act.record(f"{verb} on {place_of(thread)}", {"urn": urn, "notes": notes})
    comment = next((_id(each) for each in edits if each != urn), None)
    return Posted(done.run_id, done.summary, thread.id, comment, notes)


def _set(fields: Json) -> list[Edit]:
    return [Edit("set", COMMENT_INFO, field, value) for field, value in fields.items()]


def _stamp(person: str, after: int = 0) -> Json:
    return {"by": person.strip().removeprefix(PERSON), "time": max(now(), after + 1)}


def _new_urn(entity_type: str, stamp: Json) -> str:
    return make_urn(entity_type, f"{stamp['time']}{secrets.randbelow(10_000):04}")


def _id(urn: str) -> str:
    return urn.rpartition(":")[2]
