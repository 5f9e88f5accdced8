"""The forms that edit an entity or a column."""

from typing import Literal

import msgspec

from ingest.api.errors import ConfigError
from ingest.catalog.curate import edit as editing
from ingest.catalog.curate.edit import EditRequest, Kind
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.postings import sets_starting
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.filters import REFERENCE_FACETS
from ingest.catalog.read.search import autocomplete
from ingest.server.limits import Text
from ingest.server.portal.rendering import address, redirect
from ingest.server.portal.subject import About, Subject
from ingest.server.portal.text import fingerprint
from ingest.server.routing import Call, Refusal, Reply, Routes, Strict

routes = Routes(pages=True)

_SUGGESTIONS = 10


class Change(Strict):
    urn: Text
    kind: Kind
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
    value = form.value.rstrip() if form.kind == "description" else form.value.strip()
    if not value and form.kind != "description":
        raise ConfigError(f"Name the {form.kind}.")
    wish = EditRequest(form.kind, value, form.remove, form.detail.strip() or None)
    if form.column == "":
        raise ConfigError("A column without a name cannot be edited.")
    with call.catalog.database.writing() as connection:
        if form.shown:
            _refuse_overwriting(Subject(call, connection, About(form.urn)), form)
        done = editing.edit(connection, call.person, form.urn, [wish], form.column)
    path = "/entity/column" if form.column else "/entity"
    return redirect(address(path, urn=form.urn, column=form.column, done=done.run_id))


@routes.add("GET /entity/suggestions", "reader")
def suggestions(call: Call, query: Typed) -> dict[str, str]:
    """What to type, and the title. Most tags and owners are only referred to."""
    with call.catalog.database.reading() as connection:
        filters, typed = {"type": REFERENCE_FACETS[query.kind]}, query.q.strip().casefold()
        cards = autocomplete(connection, query.q, filters, limit=_SUGGESTIONS)
        in_use = sets_starting(connection, query.kind)
        alike = [urn for urn in in_use if typed in short_name(urn).casefold()]
        alike = sorted(alike, key=lambda urn: -len(in_use[urn]))[:_SUGGESTIONS]
        cards += (card_of(row) for row in by_urn(connection, alike).values() if not row.removed)
    return {short_name(card.urn): card.name for card in cards}


def _refuse_overwriting(subject: Subject, form: Change) -> None:
    current = subject.description or ""
    if form.column:
        current = next((c.description for c in subject.columns() if c.path == form.column), "")
    if fingerprint(current) != form.shown and current.split() != form.value.split():
        raise Refusal(
            409,
            "The description has changed since you opened the page. Copy your text, reload that "
            f"page and edit again.\n\nYours:\n{form.value}\n\nNow:\n{current}",
        )
