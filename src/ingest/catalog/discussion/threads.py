"""Loads and lists threads."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.discussion.following import followed_ids
from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import WORD
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, words_starting
from ingest.catalog.index.words import words_in
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import Card, bodies_of, cards_of
from ingest.catalog.read.names import find
from ingest.catalog.read.old_names import present_column
from ingest.catalog.read.people import identities, person_key
from ingest.catalog.store.runs import iso_time
from ingest.model import Json
from ingest.model.discussion import (
    BY_KIND,
    BY_MENTION,
    BY_PARTICIPANT,
    BY_STATE,
    COMMENT,
    COMMENT_IN,
    COMMENT_INFO,
    DISCUSSES,
    THREAD,
    THREAD_INFO,
    ThreadKind,
    ThreadState,
)
from ingest.model.field_paths import simple_path
from ingest.model.links import Column, column_of
from ingest.model.registry import values_at
from ingest.model.urn import PREFIX

MAX_PAGE = 1000
_MAX_COMPLETIONS, _MAX_WORDS, _TITLE_LENGTH = 50, 20, 100


class Comment(msgspec.Struct, kw_only=True):
    """One comment. Its text is Markdown."""

    id: str
    author: str
    created_at: str
    text: str
    mentions: dict[str, str] = {}
    """The URN of a person or a group, by the name that follows `@` in the text."""
    edited_by: str | None = None
    edited_at: str | None = None


class Thread(msgspec.Struct, kw_only=True):
    """A discussion of an asset or of one of its columns, with its comments, oldest first."""

    id: str
    urn: str
    subject: Card
    column: str | None = None
    author: str
    created_at: str
    updated_at: str
    state: ThreadState
    changed_by: str | None = None
    changed_at: str | None = None
    """Who last resolved or reopened it, and when."""
    comments: list[Comment] = []
    suggestion: Json | None = None
    """The edits that it proposes, with their `summary`."""

    @property
    def title(self) -> str:
        """Return a suggestion's summary, or else the start of the first comment."""
        first = self.comments[0].text if self.comments else "No comments"
        text = " ".join(str((self.suggestion or {}).get("summary") or first).split())
        return text if len(text) <= _TITLE_LENGTH else f"{text[: _TITLE_LENGTH - 1]}…"


class ThreadFilter(msgspec.Struct, frozen=True, kw_only=True):
    """Says which threads to list. Each field that is given narrows it."""

    subject: str | None = None
    """An entity's name or URN. The threads of its columns and of its whole asset count."""
    column: str | None = None
    state: ThreadState | None = None
    kind: ThreadKind | None = None
    person: str | None = None
    """They have written in it, or it mentions them or a group of theirs."""
    waiting_for: str | None = None
    """It is open and mentions this person, or is a discussion of what they own or follow."""
    words: str = ""


class ThreadPage(msgspec.Struct):
    """Holds some threads, newest first, and says how many there are in all."""

    threads: list[Thread]
    total: int


def place_of(thread: Thread) -> str:
    """Return the name of the entity or the column that a thread is about."""
    return f"{thread.subject.name}.{thread.column}" if thread.column else thread.subject.name


def row_of(connection: Connection, entity_type: str, id: str) -> Current:
    """Return the row of a thread or a comment, given its id or its URN."""
    start = f"{PREFIX}{entity_type}:"
    id = id.strip().removeprefix(start)
    row = by_urn(connection, [start + id] if id.isprintable() else []).get(start + id)
    if row is None or row.digests.keys().isdisjoint((THREAD_INFO, COMMENT_INFO)):
        noun = "thread" if entity_type == THREAD else "comment"
        raise NotFoundError(f"There is no {noun} {id}. It may have been deleted.")
    return row


def load_thread(connection: Connection, id: str) -> Thread:
    """Return a thread, given its id or its URN, or the URN of one of its comments."""
    if id.startswith(f"{PREFIX}{COMMENT}:"):
        ids = _threads_with(connection, [row_of(connection, COMMENT, id).id])
    else:
        ids = BitMap([row_of(connection, THREAD, id).id])
    if not (found := load_threads(connection, ids)):
        raise NotFoundError(f"There is no thread {id}. It may have been deleted.")
    return found[0]


def load_threads(connection: Connection, ids: Iterable[int]) -> list[Thread]:
    """Return the threads with these entity ids, newest first."""
    rows = by_id(connection, ids)
    bodies = bodies_of(connection, rows.values(), [THREAD_INFO])
    infos = {urn: own[THREAD_INFO] for urn, own in bodies.items() if _is_whole(own)}
    subjects = {urn: _subject(connection, info) for urn, info in infos.items()}
    cards = cards_of(connection, (subject.urn for subject in subjects.values()))
    comments = defaultdict(list)
    within = by_id(connection, comment_ids(connection, rows)).values()
    for urn, aspects in sorted(bodies_of(connection, within, [COMMENT_INFO]).items()):
        if "created" in (info := aspects.get(COMMENT_INFO, {})):
            comments[info["thread"]].append(_comment(urn, info))
    newest_first = sorted(infos, reverse=True)
    return [_thread(urn, infos[urn], subjects[urn], cards, comments[urn]) for urn in newest_first]


def list_threads(
    connection: Connection, wanted: ThreadFilter, offset: int = 0, limit: int = 50
) -> ThreadPage:
    """Return a page of the threads that pass a filter, newest first."""
    if offset < 0 or not 0 <= limit <= MAX_PAGE:
        raise ConfigError(f"A page has up to {MAX_PAGE:,} threads, from an offset of 0 or more.")
    ids = [*thread_ids(connection, wanted)][::-1]
    return ThreadPage(load_threads(connection, ids[offset : offset + limit]), len(ids))


def count_threads(connection: Connection, wanted: ThreadFilter) -> int:
    """Return how many threads pass a filter."""
    return len(thread_ids(connection, wanted))


def waiting_for(connection: Connection, person: str, limit: int = 10) -> ThreadPage:
    """Return the open threads that mention a person, or discuss what they own or follow."""
    return list_threads(connection, ThreadFilter(waiting_for=person), 0, limit)


def thread_ids(connection: Connection, wanted: ThreadFilter) -> BitMap:
    """Return the entity ids of the threads that pass a filter."""
    ids = ids_of(connection, BY_STATE, *([wanted.state] if wanted.state else ["open", "resolved"]))
    if wanted.kind:
        ids &= ids_of(connection, BY_KIND, wanted.kind)
    if wanted.subject is not None:
        ids = _about(connection, ids, wanted.subject, wanted.column)
    elif wanted.column is not None:
        raise ConfigError("A column needs the name of its table.")
    if wanted.person is not None:
        took_part = ids_of(connection, BY_PARTICIPANT, person_key(wanted.person))
        ids &= took_part | _mentioning(connection, identities(connection, wanted.person))
    if wanted.waiting_for is not None:
        ids = _waiting_for(connection, ids, wanted.waiting_for)
    words = [*dict.fromkeys(words_in(wanted.words))]
    if len(words) > _MAX_WORDS:
        raise ConfigError(f"Search threads for {_MAX_WORDS} words at most.")
    for word in words:
        _, having = words_starting(connection, WORD, word, _MAX_COMPLETIONS, said=True)
        ids &= _threads_with(connection, having & ids_of(connection, "type", COMMENT))
    return ids if words or not wanted.words.strip() else BitMap()


def threads_on(connection: Connection, ids: Iterable[int]) -> BitMap:
    """Return the ids of the threads on these entities and their columns."""
    edges = edges_at(connection, "target", ids, 0, relationship=DISCUSSES)
    return BitMap(edge.source for edge in edges)


def comment_ids(connection: Connection, threads: Iterable[int]) -> BitMap:
    """Return the ids of the comments in these threads."""
    edges = edges_at(connection, "target", threads, 0, relationship=COMMENT_IN)
    return BitMap(edge.source for edge in edges)


def attached(connection: Connection, urns: Iterable[str]) -> list[str]:
    """Return the URNs of the threads and comments that go when these entities are hard-deleted."""
    if not (every := thread_ids(connection, ThreadFilter())):
        return []
    gone = {urn: row.id for urn, row in by_urn(connection, urns).items()}
    subjects = _subjects(connection, every & threads_on(connection, gone.values()))
    threads = BitMap(id for id, subject in subjects.items() if subject.urn in gone)
    ids = threads | comment_ids(connection, threads | (every & BitMap(gone.values())))
    return sorted({row.urn for row in by_id(connection, ids).values()} - gone.keys())


def _subjects(connection: Connection, ids: BitMap) -> dict[int, Column]:
    rows = by_id(connection, ids).values()
    bodies = bodies_of(connection, rows, [THREAD_INFO])
    return {row.id: _subject(connection, bodies[row.urn][THREAD_INFO]) for row in rows}


def _subject(connection: Connection, info: Json) -> Column:
    """Return what a thread is about. Of several names, it is the first that is in the catalog."""
    names = [*map(column_of, info["subjects"])]
    if len(names) > 1:
        rows = by_urn(connection, {name.urn for name in names})
        schemas = bodies_of(connection, (r for r in rows.values() if r.exists), ["schemaMetadata"])
        for name in (name for name in names if name.urn in schemas):
            paths = values_at(schemas[name.urn], "schemaMetadata.fields.fieldPath")
            if not name.name or name.name in map(simple_path, paths):
                return name
    return names[0]


def _about(connection: Connection, among: BitMap, name: str, column: str | None) -> BitMap:
    row = find(connection, name, referred=True)
    members = {each.urn: each.id for each in members_of(connection, [row])[row.urn]}
    ids = among & threads_on(connection, members.values())
    wanted = column and simple_path(present_column(connection, row.urn, column)).lower()
    return BitMap(
        id
        for id, subject in _subjects(connection, ids).items()
        if subject.urn in members and wanted in (None, subject.name.lower())
    )


def _waiting_for(connection: Connection, among: BitMap, person: str) -> BitMap:
    ids = among & ids_of(connection, BY_STATE, "open")
    if not ids:
        return ids
    known_as = identities(connection, person)
    theirs = ids_of(connection, "owner", *known_as) | followed_ids(connection, person)
    edges = [*edges_at(connection, "source", ids, 0, relationship=DISCUSSES)]
    assets = load_members(connection, {edge.target for edge in edges})
    on_theirs = (e.source for e in edges if theirs & BitMap(assets.get(e.target, [e.target])))
    # Owners have a list of their own for suggestions.
    discussions = BitMap(on_theirs) & ids_of(connection, BY_KIND, "discussion")
    return ids & (discussions | _mentioning(connection, known_as))


def _mentioning(connection: Connection, urns: Iterable[str]) -> BitMap:
    return _threads_with(connection, ids_of(connection, BY_MENTION, *urns))


def _threads_with(connection: Connection, comments: Iterable[int]) -> BitMap:
    edges = edges_at(connection, "source", comments, 0, relationship=COMMENT_IN)
    return BitMap(edge.target for edge in edges)


def _is_whole(aspects: Json) -> bool:
    info = aspects.get(THREAD_INFO, {})
    return "created" in info and bool(info["subjects"])


def _comment(urn: str, info: Json) -> Comment:
    edited = info.get("edited")
    return Comment(
        id=urn.rpartition(":")[2],
        author=info["created"]["by"],
        created_at=iso_time(info["created"]["time"]),
        text=info["text"],
        mentions=info["mentions"],
        edited_by=edited and edited["by"],
        edited_at=edited and iso_time(edited["time"]),
    )


def _thread(
    urn: str, info: Json, subject: Column, cards: dict[str, Card], comments: list[Comment]
) -> Thread:
    changed = info["status"].get("changed")
    return Thread(
        id=urn.rpartition(":")[2],
        urn=urn,
        subject=cards[subject.urn],
        column=subject.name or None,
        author=info["created"]["by"],
        created_at=iso_time(info["created"]["time"]),
        updated_at=iso_time(info["updated"]),
        state=info["status"]["state"],
        changed_by=changed and changed["by"],
        changed_at=changed and iso_time(changed["time"]),
        comments=comments,
        suggestion=info.get("suggestion"),
    )
