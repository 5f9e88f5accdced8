"""Runs, and undoing one after a preview."""

from collections.abc import Sequence

import msgspec

from ingest.catalog import Card, Current, EntityChange, card_of
from ingest.model import Json
from ingest.server.limits import Text
from ingest.server.portal.entity_page import just_done
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_RUNS, _ENTITIES = 40, 25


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
    which: Json = {"writer": query.pipeline or None, "switches": True}
    pager = Pager(query.page, _RUNS, call.catalog.count_runs(**which))
    runs = call.catalog.runs(offset=pager.start, limit=_RUNS, **which)
    return render(call, "runs", "Runs", runs=runs, pager=pager, pipeline=query.pipeline)


@routes.add("GET /run", "reader")
def show_run(call: Call, query: One) -> Reply:
    run, changes = call.catalog.run(query.id, (query.page - 1) * _ENTITIES, _ENTITIES)
    pager = Pager(query.page, _ENTITIES, call.catalog.count_changed(run.id))
    done = just_done(call.catalog, query.done)
    values = {"run": run, "changes": changes, "cards": _cards(call, changes), "done": done}
    return render(call, "run", "Runs", pager=pager, **values)


@routes.add("GET /run/undo", "admin", "long")
def preview(call: Call, query: Undoing) -> Reply:
    how = {"live": query.restore, "and_later": query.and_later}
    result, breakages = call.catalog.preview_switch(query.id, detailed=_ENTITIES, offset=0, **how)
    changes = result.changes[:_ENTITIES]
    values = {"changes": changes, "cards": _cards(call, changes), "query": query, "result": result}
    return render(call, "undo", "Runs", breakages=breakages, **values)


@routes.add("POST /run/undo", "admin", "long")
def undo(call: Call, form: Undoing) -> Reply:
    result = call.catalog.switch(form.id, live=form.restore, and_later=form.and_later, by=call.by)
    return redirect(address("/run", id=form.id, done=result.id))


def _cards(call: Call, changes: Sequence[EntityChange]) -> dict[str, Card]:
    cards = call.catalog.cards(change.urn for change in changes)
    return {c.urn: cards.get(c.urn) or card_of(Current(0, c.urn)) for c in changes}
