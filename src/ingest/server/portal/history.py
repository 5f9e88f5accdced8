"""Pages about the past: an entity's versions and authors, the runs, and undoing one."""

import re
from collections.abc import Iterable, Sequence

import msgspec

from ingest.catalog import CATEGORIES, Card, Current, EntityChange, card_of
from ingest.model import Json
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage, just_done
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_VERSIONS, _CLAIMS, _EVENTS_OF_EACH, _EVENTS = 15, 100, 30, 200
_NAMED_BY_TITLE = re.compile(r"urn:li:(?!dataset:|schemaField:)[ -~]+")
_RUNS, _ENTITIES = 40, 25


class History(About):
    category: Text = ""
    version: Text = ""
    """One alone, with all of its changes."""


@routes.add("GET /entity/history", "reader")
def history(call: Call, query: History) -> Reply:
    """Show an entity's versions, newest first."""
    page = EntityPage(call, query, of_member=True)
    categories = [query.category] if query.category else []
    found = call.catalog.timeline(page.urn, categories) if page.row.exists else []
    versions = [each for each in found[::-1] if query.version in ("", each.version)]
    if query.version and versions:
        pager = Pager(query.page, _EVENTS, len(versions[0].events))
        shown = [(versions[0], versions[0].events[pager.part])]
    else:
        pager = Pager(query.page, _VERSIONS, len(versions))
        shown = [(each, each.events[:_EVENTS_OF_EACH]) for each in versions[pager.part]]
    values = {"versions": shown, "pager": pager, "query": query, "categories": CATEGORIES}
    cards = _titled(page, (event.item for _, events in shown for event in events))
    return page.render("history", "History", cards=cards, **values)


@routes.add("GET /entity/authors", "reader")
def authors(call: Call, query: About) -> Reply:
    """Show who says each thing about an entity."""
    page = EntityPage(call, query, of_member=True)
    claims = call.catalog.blame(page.urn, referred=True)
    pager = Pager(query.page, _CLAIMS, len(claims))
    shown = claims[pager.part]
    cards = _titled(page, (claim.item for claim in shown))
    return page.render("authors", "History", claims=shown, pager=pager, cards=cards)


def _titled(page: EntityPage, items: Iterable[str]) -> dict[str, Card]:
    """Return cards for the items, but not for a dataset, whose URN has the platform too."""
    return page.catalog.cards(item for item in items if _NAMED_BY_TITLE.fullmatch(item))


class Listed(msgspec.Struct):
    pipeline: Text = ""
    page: PageNumber = 1


class One(msgspec.Struct):
    id: Text
    page: PageNumber = 1
    done: Text = ""


class Undoing(Strict):
    id: Text
    restore: bool = False
    and_later: bool = False


@routes.add("GET /runs", "reader")
def list_runs(call: Call, query: Listed) -> Reply:
    """Show the runs."""
    which: Json = {"writer": query.pipeline or None, "switches": True}
    pager = Pager(query.page, _RUNS, call.catalog.count_runs(**which))
    runs = call.catalog.runs(offset=pager.start, limit=_RUNS, **which)
    return render(call, "runs", "Runs", runs=runs, pager=pager, pipeline=query.pipeline)


@routes.add("GET /run", "reader")
def show_run(call: Call, query: One) -> Reply:
    """Show a run and what it changed."""
    run, changes = call.catalog.run(query.id, (query.page - 1) * _ENTITIES, _ENTITIES)
    pager = Pager(query.page, _ENTITIES, call.catalog.count_changed(run.id))
    done = just_done(call.catalog, query.done)
    values = {"run": run, "changes": changes, "cards": _cards(call, changes), "done": done}
    return render(call, "run", "Runs", pager=pager, **values)


@routes.add("GET /run/undo", "admin", "long")
def preview(call: Call, query: Undoing) -> Reply:
    """Show what a rollback or a restore would do."""
    how = {"live": query.restore, "and_later": query.and_later}
    result, breakages = call.catalog.preview_switch(query.id, detailed=_ENTITIES, offset=0, **how)
    changes = result.changes[:_ENTITIES]
    values = {"changes": changes, "cards": _cards(call, changes), "query": query, "result": result}
    return render(call, "undo", "Runs", breakages=breakages, **values)


@routes.add("POST /run/undo", "admin", "long")
def undo(call: Call, form: Undoing) -> Reply:
    """Roll back or restore a run."""
    result = call.catalog.switch(form.id, live=form.restore, and_later=form.and_later, by=call.by)
    return redirect(address("/run", id=form.id, done=result.id))


def _cards(call: Call, changes: Sequence[EntityChange]) -> dict[str, Card]:
    cards = call.catalog.cards(change.urn for change in changes)
    return {c.urn: cards.get(c.urn) or card_of(Current(0, c.urn), call.types) for c in changes}
