"""The forms by which people change things."""

from typing import Literal

import msgspec

from ingest.catalog import (
    EditKind,
    EditRequest,
    short_name,
)
from ingest.server.limits import Text
from ingest.server.portal.rendering import address, redirect
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_SUGGESTIONS = 10


class Change(Strict):
    urn: Text
    kind: EditKind
    value: str
    column: Text | None = None
    shown: Text = ""
    """The fingerprint of the description that the person started from."""
    detail: Text = ""
    remove: bool = False


class Typed(msgspec.Struct):
    kind: Literal["owner", "tag", "term", "domain"]
    q: Text = ""


@routes.add("POST /entity/edit", "editor", "write")
def edit(call: Call, form: Change) -> Reply:
    """Make one edit, and go back to the page that it came from."""
    value = form.value.rstrip() if form.kind == "description" else form.value.strip()
    detail = form.detail.strip() or None
    request = EditRequest(form.kind, value, form.remove, detail, form.shown or None)
    done = call.catalog.edit(call.person, form.urn, [request], form.column)
    path = "/entity/column" if form.column else "/entity"
    return redirect(address(path, urn=form.urn, column=form.column, done=done.run_id))


@routes.add("GET /entity/suggestions", "reader")
def suggestions(call: Call, query: Typed) -> dict[str, str]:
    """Return the labels like what has been typed, each as what to type and its title."""
    cards = call.catalog.label_suggestions(query.kind, query.q, _SUGGESTIONS)
    return {short_name(card.urn): card.name for card in cards}
