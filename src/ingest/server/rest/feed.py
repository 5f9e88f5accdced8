"""Routes for the change feed."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ingest.catalog import FeedPage
from ingest.model import Json
from ingest.server.limits import URL_CHARACTERS, Limit, Text
from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Changes")

Cursor = Annotated[
    str,
    Meta(max_length=URL_CHARACTERS, description="That of an entry or a page, `start` or `now`."),
]


class ChangesQuery(Strict):
    after: Cursor | None = None
    limit: Limit = 100
    runs: Annotated[bool, Meta(description="The end of each run too, also a failed one.")] = False
    bodies: Annotated[bool, Meta(description="The changed aspects, before and after.")] = False


@routes.add("GET /changes", "reader")
def list_changes(call: Call, query: ChangesQuery) -> FeedPage:
    """Every committed change after a cursor, in order. A cursor behind a prune gets 409."""
    return call.catalog.changes(query.after, query.limit, runs=query.runs, bodies=query.bodies)


class Named(Strict):
    name: Text


class ReaderPlace(msgspec.Struct):
    cursor: Annotated[str, Meta(description="Null for a new reader.")] | None


@routes.add("GET /changes/reader", "reader")
def get_reader(call: Call, query: Named) -> ReaderPlace:
    """How far a named reader of the feed has come."""
    return ReaderPlace(call.catalog.reader_cursor(query.name))


class Advance(Named):
    cursor: Cursor
    before: Annotated[Cursor, Meta(description="Where it stands. Null for a new one.")] | None = (
        None
    )


@routes.add("POST /changes/reader", "editor", "write")
def advance_reader(call: Call, body: Advance) -> ReaderPlace:
    """Move a named reader on. It gets 409 unless it still stands at `before`."""
    call.writing_as(body.name).advance_reader(body.name, body.before, body.cursor)
    return ReaderPlace(call.catalog.reader_cursor(body.name))


@routes.add("GET /changes/readers", "reader")
def list_readers(call: Call) -> list[Json]:
    """The named readers, each with its `name`, `cursor`, `unread_runs` and `behind_prune`."""
    return [msgspec.structs.asdict(reader) for reader in call.catalog.readers()]


@routes.add("POST /changes/reader/forget", "admin", "write")
def forget_reader(call: Call, body: Named) -> ReaderPlace:
    """Forget a named reader, and the notifications that wait for it."""
    call.catalog.forget_reader(body.name)
    return ReaderPlace(None)
