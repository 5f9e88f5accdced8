"""Home, which is today's status; the page of all problems; and confirming a rename."""

import msgspec

from ingest.catalog import move_in
from ingest.model import Json
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_PROBLEMS, _RUNS, _WAITING, _POPULAR = 5, 5, 3, 4


class Today(msgspec.Struct):
    wait: bool = False
    """Work the problems out even if that is slow. Otherwise they then follow the page."""


class Listed(Today):
    mine: bool = False
    page: PageNumber = 1


class Confirmation(Strict):
    command: Text


@routes.add("GET /", "reader")
def home(call: Call, query: Today) -> Reply:
    """Show what is broken, what changed, and what waits for the person."""
    catalog, caller = call.catalog, call.request.caller
    values: Json = {
        "overview": catalog.overview(caller.name, shown=_PROBLEMS, quick=not query.wait),
        "recent": catalog.recent_changes(_RUNS),
        "moves": catalog.suggested_moves() if caller.may("editor") else None,
        "to_decide": catalog.suggestions_to_decide(call.person, caller.may("admin"), _WAITING),
        "threads": catalog.threads_waiting_for(call.person, _WAITING),
    }
    values |= catalog.highlights(_POPULAR)
    return render(call, "home", "Home", **values)


@routes.add("GET /problems", "reader")
def problems(call: Call, query: Listed) -> Reply:
    """Show all that is wrong now, or what is on the person's own assets."""
    person = call.request.caller.name if query.mine else None
    found = call.catalog.overview(
        person, page=query.page, only_own=query.mine, quick=not query.wait
    )
    pager = found and Pager(query.page, found.size, found.total)
    return render(call, "problems", "Problems", overview=found, pager=pager, query=query)


@routes.add("POST /renames/confirm", "editor", "write")
def confirm_rename(call: Call, form: Confirmation) -> Reply:
    """Confirm a suggested rename, and show what it moved."""
    done = call.catalog.move(call.person, *move_in(form.command))
    return redirect(address("/run", id=done.run_id, done=done.run_id))
