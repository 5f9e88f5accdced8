"""The pages and forms by which edits are suggested, accepted and declined."""

from typing import get_args

import msgspec

from ingest.catalog import Decision, Verdict
from ingest.server.limits import Text
from ingest.server.portal.differences import difference
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.rest.suggestions import rights_of
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(pages=True)

_LISTED = 30


class Listed(msgspec.Struct):
    urn: Text | None = None
    closed: bool = False
    mine: bool = False
    """Only those that the person may decide."""
    page: PageNumber = 1


class One(msgspec.Struct):
    id: Text


class Deciding(Strict):
    id: Text
    verdict: Verdict
    reason: str = ""
    seen: Text = ""


@routes.add("GET /suggestions", "reader")
def all_suggestions(call: Call, query: Listed) -> Reply:
    """Show the open suggestions, those that the person may decide, or the closed ones."""
    catalog, offset = call.catalog, (query.page - 1) * _LISTED
    if query.mine:
        is_admin = call.request.caller.may("admin")
        found = catalog.suggestions_to_decide(call.person, is_admin, _LISTED, offset)
    else:
        found = catalog.suggestions(
            query.urn, "closed" if query.closed else "open", offset, _LISTED, checked=False
        )
    pager = Pager(query.page, _LISTED, found.total)
    return render(call, "suggestions", "Suggestions", found=found.items, pager=pager, query=query)


@routes.add("GET /suggestion", "reader")
def one_suggestion(call: Call, query: One) -> Reply:
    """Show what a suggestion changes, its discussion, and what the person may do about it."""
    catalog, found = call.catalog, call.catalog.suggestion(query.id)
    rights = rights_of(call, found.id)
    refusals = {
        verdict: catalog.refusal_to_decide(call.person, found.id, verdict, rights)
        for verdict in get_args(Verdict)
    }
    values = {"thread": catalog.thread(found.id), "refusals": refusals, "difference": difference}
    return render(call, "suggestion", "Suggestions", suggestion=found, **values)


@routes.add("POST /suggestion/decide", "reader", "write")
def decide(call: Call, form: Deciding) -> Reply:
    """Accept, decline or withdraw a suggestion."""
    decision = Decision(form.id, form.verdict, form.reason, form.seen or None)
    done = call.catalog.decide(call.person, decision, rights_of(call, form.id))
    return redirect(address("/suggestion", id=form.id, done=done.run_id))
