"""The `threads` and `comment` tools."""

from typing import Annotated, Literal

from msgspec import Meta

from ingest.api.errors import ConfigError
from ingest.catalog import ASSISTANT, Catalog, Thread, ThreadFilter, place_of
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Name, Offset, Text
from ingest.model import Json


class Threads(Arguments):
    name: Name = ""
    column: Text = ""
    words: Annotated[Text, Meta(description="Words in the comments.")] = ""
    state: Literal["open", "resolved"] | None = None
    thread: Annotated[Text, Meta(description="A thread's id, to read its comments.")] = ""
    offset: Offset = 0
    limit: Limit = 20


class NewComment(Arguments):
    text: Annotated[str, Meta(description="Markdown. `@name` notifies a person or a group.")]
    thread: Annotated[Text, Meta(description="The id of the thread to reply to.")] = ""
    name: Name = ""
    column: Text = ""


def threads(catalog: Catalog, asked: Threads) -> Answer:
    """List people's threads on an asset or a column, or with some words, or read one by its id.

    They often hold caveats and decisions that no description has.
    """
    if asked.thread:
        thread = catalog.thread(asked.thread)
        comments = [{"by": c.author, "at": c.created_at, "text": c.text} for c in thread.comments]
        return Answer(_about(thread), Page.of("comments", comments, asked.offset, asked.limit))
    wanted = ThreadFilter(
        subject=asked.name or None,
        column=asked.column or None,
        state=asked.state,
        words=asked.words,
    )
    found = catalog.threads(wanted, asked.offset, asked.limit)
    listed = [_about(t) | {"text": t.title, "comments": len(t.comments)} for t in found.threads]
    return Answer({}, Page("threads", listed, asked.offset, found.total))


def comment(catalog: Catalog, asked: NewComment, person: str) -> Answer:
    """Reply to a `thread`, or start one on the asset or column that `name` gives.

    It is signed with the assistant's own name, and people are notified of it.
    """
    if bool(asked.thread) == bool(asked.name) or (asked.thread and asked.column):
        raise ConfigError("Give either `thread`, or `name` with or without a `column`.")
    if asked.thread:
        done = catalog.reply(ASSISTANT + person, asked.thread, asked.text)
    else:
        column = asked.column or None
        done = catalog.start_thread(ASSISTANT + person, asked.name, asked.text, column)
    return Answer(present(thread=done.thread, run_id=done.run_id, warnings=done.notes))


def _about(thread: Thread) -> Json:
    return present(
        thread=thread.id,
        on=place_of(thread),
        urn=thread.subject.urn,
        state=(thread.suggestion or {}).get("outcome") or thread.state,
        by=thread.author,
        suggests=thread.suggestion is not None and thread.title,
    )
