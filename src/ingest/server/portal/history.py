"""Pages about the past: an entity's versions and authors, the runs, and undoing one."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated

import msgspec

from ingest.api.errors import ConflictError
from ingest.catalog import CATEGORIES, Card, Current, EntityChange, RunGroup, card_of
from ingest.model import Json
from ingest.server import undoing
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_VERSIONS, _CLAIMS, _EVENTS_OF_EACH, _EVENTS = 15, 100, 30, 200
_NAMED_BY_TITLE = re.compile(r"urn:li:(?!dataset:|schemaField:)[ -~]+")
_RUNS, _ENTITIES = 40, 25


class History(About):
    category: Text = ""
    up_to: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The place in the replay of the newest version to show."""
    alone: bool = False
    """Only that version, with all of its changes and with whole texts."""


@routes.add("GET /entity/history", "reader")
def history(call: Call, query: History) -> Reply:
    """Show an entity's versions, newest first."""
    page = EntityPage(call, query, of_member=True)
    categories, limit = [query.category] if query.category else [], 1 if query.alone else _VERSIONS
    found = call.catalog.recent_versions(page.urn, categories, query.up_to, limit)
    pager = Pager(query.page, _EVENTS, sum(len(each.events) for each in found.versions.values()))
    part = pager.part if query.alone else slice(_EVENTS_OF_EACH)
    shown = [(seq, each, each.events[part]) for seq, each in found.versions.items()]
    values = {"versions": shown, "found": found, "query": query, "categories": CATEGORIES}
    cards = _titled(call, (event.item for *_, events in shown for event in events))
    return page.render("history", "History", cards=cards, pager=pager, **values)


@routes.add("GET /entity/authors", "reader")
def authors(call: Call, query: About) -> Reply:
    """Show who says each thing about an entity."""
    page = EntityPage(call, query, of_member=True)
    claims = call.catalog.blame(page.urn, referred=True)
    pager = Pager(query.page, _CLAIMS, len(claims))
    shown = claims[pager.part]
    cards = _titled(call, (claim.item for claim in shown))
    return page.render("authors", "History", claims=shown, pager=pager, cards=cards)


def _titled(call: Call, items: Iterable[str]) -> dict[str, Card]:
    """Return cards for the items, but not for a dataset, whose URN has the platform too."""
    return call.catalog.cards(item for item in items if _NAMED_BY_TITLE.fullmatch(item))


class Listed(msgspec.Struct):
    pipeline: Text = ""
    only: RunGroup | None = None
    page: PageNumber = 1


class One(msgspec.Struct):
    id: Text
    page: PageNumber = 1


class Undoing(Strict):
    id: Text
    restore: bool = False
    and_later: bool = False


class Previewing(Undoing):
    page: PageNumber = 1
    """Of the runs that it lists."""
    renewed: bool = False
    """The person has confirmed a preview that no longer held."""


class Confirming(Undoing, kw_only=True):
    expect: Text
    """The fingerprint of the preview."""


@routes.add("GET /runs", "reader")
def list_runs(call: Call, query: Listed) -> Reply:
    """Show the runs."""
    which: Json = {"writer": query.pipeline or None, "switches": True, "only": query.only}
    pager = Pager(query.page, _RUNS, call.catalog.count_runs(**which))
    runs = call.catalog.runs(offset=pager.start, limit=_RUNS, **which)
    return render(call, "runs", "Runs", runs=runs, pager=pager, query=query)


@routes.add("GET /run", "reader")
def show_run(call: Call, query: One) -> Reply:
    """Show a run and what it changed."""
    run, changes = call.catalog.run(query.id, (query.page - 1) * _ENTITIES, _ENTITIES)
    pager = Pager(query.page, _ENTITIES, call.catalog.count_changed(run.id))
    may_undo = undoing.may_undo(call, run)
    is_undone = run.status == "rolled_back" and not run.sealed
    later = call.catalog.count_later_runs(run.id) if is_undone else 0
    values = {"run": run, "changes": changes, "cards": _cards(call, changes), "later": later}
    values["moves"] = call.catalog.suggested_moves(run.id)
    return render(call, "run", "Runs", pager=pager, may_undo=may_undo, **values)


@routes.add("GET /run/undo", "editor", "long")
def preview(call: Call, query: Previewing) -> Reply:
    """Show what a rollback or a restore would do."""
    how = {"live": query.restore, "and_later": query.and_later}
    result, breakages = undoing.preview(call, query.id, _ENTITIES, 0, **how)
    changes, pager = result.changes[:_ENTITIES], Pager(query.page, _RUNS, len(result.runs))
    values = {"changes": changes, "cards": _cards(call, changes), "query": query, "result": result}
    return render(call, "undo", "Runs", breakages=breakages, pager=pager, **values)


@routes.add("POST /run/undo", "editor", "long")
def undo(call: Call, form: Confirming) -> Reply:
    """Roll back or restore what was previewed, or else show a new preview."""
    with suppress(ConflictError):
        how = {"live": form.restore, "and_later": form.and_later}
        result = undoing.switch(call, form.id, form.expect, 0, **how)
        return redirect(address("/run", id=form.id, done=result.id))
    asked = {"restore": "true" * form.restore, "and_later": "true" * form.and_later}
    return redirect(address("/run/undo", id=form.id, renewed="true", **asked))


def _cards(call: Call, changes: Sequence[EntityChange]) -> dict[str, Card]:
    cards = call.catalog.cards(change.urn for change in changes)
    own = {c.urn: cards.get(c.urn) or card_of(Current(0, c.urn), call.types) for c in changes}
    items = (event.item for c in changes for event in (c.events or [])[:_EVENTS_OF_EACH])
    return _titled(call, items) | own
