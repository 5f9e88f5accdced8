"""Routes for threads, comments and following. Readers may take part."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import ASSISTANT, Card, Followed, Posted, Thread, ThreadFilter, ThreadPage
from ingest.model.discussion import ThreadKind, ThreadState
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import PREFIX, Name
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Discussion")

_Markdown = Annotated[str, Meta(description="Markdown, with @mentions.", examples=["Is it UTC?"])]
_Id = Annotated[Text, Meta(examples=["17987702381696537"])]


class ThreadsQuery(Strict):
    urn: Name | None = None
    column: Text | None = None
    state: ThreadState | None = None
    kind: ThreadKind | None = None
    person: Annotated[Text, Meta(description="Has written in it, or is mentioned.")] | None = None
    waiting_for: (
        Annotated[Text, Meta(description="Is mentioned in it, or owns or follows its asset.")]
        | None
    ) = None
    q: Annotated[Text, Meta(description="Words in its comments.")] = ""
    offset: Offset = 0
    limit: Limit = 50


class ThreadQuery(Strict):
    id: _Id


class ByPerson(Strict, kw_only=True):
    assistant: Annotated[bool, Meta(description="Record it as `assistant:NAME`.")] = False

    def person(self, call: Call) -> str:
        """Return the author, whom the token decides."""
        return ASSISTANT + call.person if self.assistant else call.person


class NewThread(ByPerson):
    urn: Name
    text: _Markdown
    column: Text | None = None


class NewComment(ByPerson):
    thread: _Id
    text: _Markdown


class Resolution(ByPerson):
    thread: _Id
    text: _Markdown = ""
    resolved: Annotated[bool, Meta(description="False reopens it.")] = True


class CommentChange(Strict):
    id: _Id
    text: _Markdown
    previous_text: (
        Annotated[str, Meta(description="If it has changed since, the reply is a 409.")] | None
    ) = None


class CommentDeletion(Strict):
    id: _Id


class Follow(Strict):
    urn: Name
    following: bool = True


@routes.add("GET /threads", "reader")
def threads(call: Call, query: ThreadsQuery) -> ThreadPage:
    """Threads with their comments, newest first."""
    wanted = ThreadFilter(
        subject=query.urn,
        column=query.column,
        state=query.state,
        kind=query.kind,
        person=query.person,
        waiting_for=query.waiting_for,
        words=query.q,
    )
    return call.catalog.threads(wanted, query.offset, query.limit)


@routes.add("GET /thread", "reader")
def thread(call: Call, query: ThreadQuery) -> Thread:
    """One thread with its comments."""
    return call.catalog.thread(query.id)


@routes.add("POST /threads", "reader", "write")
def start_thread(call: Call, body: NewThread) -> Posted:
    """Start a thread on an entity or a column."""
    return call.catalog.start_thread(body.person(call), body.urn, body.text, body.column)


@routes.add("POST /threads/resolve", "reader", "write")
def resolve_thread(call: Call, body: Resolution) -> Posted:
    """Resolve or reopen a thread, with a last comment if there is text."""
    person = body.person(call)
    return call.catalog.resolve_thread(person, body.thread, body.text, resolved=body.resolved)


@routes.add("POST /comments", "reader", "write")
def reply(call: Call, body: NewComment) -> Posted:
    """Reply to a thread."""
    return call.catalog.reply(body.person(call), body.thread, body.text)


@routes.add("POST /comments/change", "reader", "write")
def change_comment(call: Call, body: CommentChange) -> Posted:
    """Change a comment of your own. An admin may change any."""
    is_admin = call.request.caller.may("admin")
    return call.catalog.change_comment(
        call.person, body.id, body.text, body.previous_text, is_admin=is_admin
    )


@routes.add("POST /comments/delete", "reader", "write")
def delete_comment(call: Call, body: CommentDeletion) -> Posted:
    """Delete a comment of your own. An admin may delete any."""
    is_admin = call.request.caller.may("admin")
    return call.catalog.delete_comment(call.person, body.id, is_admin=is_admin)


@routes.add("GET /following", "reader")
def followed(call: Call) -> list[Card]:
    """The assets that you follow."""
    return call.catalog.followed(call.person)


@routes.add("POST /following", "reader", "write")
def follow(call: Call, body: Follow) -> Followed:
    """Follow an asset, or no longer."""
    return call.catalog.follow(call.person, body.urn, following=body.following)
