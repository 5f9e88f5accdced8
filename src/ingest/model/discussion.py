"""The entity types and aspects of threads, comments and following.

Their names have a hyphen, which no declared type or aspect can have, so that none can clash. Each
comment is an entity of its own, so that it can be hard-deleted and erased by itself.
"""

from typing import Literal

from msgspec import UNSET, UnsetType

from ingest.model import Json
from ingest.model.aspects import Shape
from ingest.model.registry import AspectType, EntityType, Relationship
from ingest.model.urn import PREFIX

THREAD, COMMENT = "discussion-thread", "discussion-comment"
THREAD_INFO, COMMENT_INFO, FOLLOWING = "thread-info", "comment-info", "followed-assets"
DISCUSSION_TYPES = (THREAD, COMMENT)
DISCUSSION_ASPECTS = (THREAD_INFO, COMMENT_INFO, FOLLOWING)
DISCUSSES, COMMENT_IN, FOLLOWS = "Discusses", "CommentIn", "Follows"
DISCUSSION_RELATIONSHIPS = (DISCUSSES, COMMENT_IN, FOLLOWS)
BY_STATE, BY_KIND, BY_PARTICIPANT, BY_MENTION = (
    f"thread-{name}" for name in ("state", "kind", "participant", "mention")
)
"""The kinds of index terms by which threads and comments are listed."""
RUN_KIND = "comment"
"""Of the runs that change only threads, or what people follow."""

ThreadState = Literal["open", "resolved"]
ThreadKind = Literal["discussion", "suggestion"]

_URN_STARTS = tuple(f"{PREFIX}{name}:" for name in DISCUSSION_TYPES)


class Stamp(Shape):
    by: str
    time: int


class ThreadStatus(Shape):
    state: ThreadState
    changed: Stamp | UnsetType = UNSET


class ThreadInfo(Shape):
    subjects: list[str]
    """The entity or column that it is about. Once a rename is rolled back it has both names, and
    the first that is in the catalog counts."""
    created: Stamp
    updated: int
    kind: ThreadKind
    status: ThreadStatus
    participants: list[str]
    suggestion: Json | UnsetType = UNSET


class CommentInfo(Shape):
    thread: str
    created: Stamp
    text: str
    mentions: dict[str, str]
    """The URN of a person or a group, by the name that follows `@` in the text."""
    mentioned: list[str]
    edited: Stamp | UnsetType = UNSET


class Following(Shape):
    entities: list[str]


_COMMON_ASPECTS = ("status", "ownership", "globalTags", "glossaryTerms", "domains")
ENTITY_TYPES = [
    EntityType(name, lacks=(*_COMMON_ASPECTS, "institutionalMemory")) for name in DISCUSSION_TYPES
]
ASPECT_TYPES = [
    AspectType(
        THREAD_INFO,
        ThreadInfo,
        (THREAD,),
        lists={"subjects": (), "participants": ()},
        facets={"status.state": BY_STATE, "kind": BY_KIND, "participants": BY_PARTICIPANT},
        relationships={"subjects": Relationship(DISCUSSES)},
        blank={
            "subjects": [],
            "participants": [],
            "kind": "discussion",
            "status": {"state": "open"},
        },
    ),
    AspectType(
        COMMENT_INFO,
        CommentInfo,
        (COMMENT,),
        indivisible=True,
        searchable=("text",),
        description="text",
        facets={"mentioned": BY_MENTION},
        relationships={"thread": Relationship(COMMENT_IN, (THREAD,))},
    ),
    AspectType(
        FOLLOWING,
        Following,
        ("corpuser",),
        lists={"entities": ()},
        relationships={"entities": Relationship(FOLLOWS)},
        blank={"entities": []},
    ),
]


def is_discussion(urn: str, aspect: str | None = None) -> bool:
    """Return whether an entity is a thread or a comment, or an aspect says what someone follows."""
    return urn.startswith(_URN_STARTS) or aspect in DISCUSSION_ASPECTS
