"""The routes by which edits are suggested, accepted and declined."""

from ingest.catalog import (
    ANY_COLUMN,
    ASSISTANT,
    Decision,
    Rights,
    Suggestion,
    Suggestions,
    SuggestionState,
)
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import PREFIX, Name, listed
from ingest.server.rest.writing import Edited, EditRequest
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Suggestions")


class SuggestedEdit(EditRequest):
    reason: str = ""


class SuggestionFilter(Strict):
    urn: Name | None = None
    state: SuggestionState = "open"
    offset: Offset = 0
    limit: Limit = 50


class SuggestionId(Strict):
    id: Text


def rights_of(call: Call, id: str) -> Rights:
    """Return what the caller's role and the settings allow about a suggestion."""
    caller, found = call.request.caller, call.catalog.suggestion(id, checked=False)
    # Owners decide for every column.
    scope = ANY_COLUMN if any(each.kind == "owner" for each in found.differences) else found.column
    is_required = call.requires_approval(found.subject.urn, scope)
    # On a server without tokens, nobody can be told from anybody else.
    return Rights(caller.may("admin"), bool(caller.name) and is_required)


@routes.add("POST /suggestions", "reader", "write")
def suggest(call: Call, body: SuggestedEdit) -> Suggestion:
    """Propose an edit, for an owner of the asset or an admin to decide."""
    person = ASSISTANT + call.person if body.assistant else call.person
    return call.catalog.suggest(person, body.urn, body.requests(), body.column, body.reason)


@routes.add("GET /suggestions", "reader")
def suggestions(call: Call, query: SuggestionFilter) -> Suggestions:
    """List the suggestions for one asset or for all, newest first."""
    return call.catalog.suggestions(query.urn, query.state, query.offset, query.limit)


@routes.add("GET /suggestion", "reader")
def suggestion(call: Call, query: SuggestionId) -> Suggestion:
    """Return one suggestion, with what it would change now."""
    return call.catalog.suggestion(query.id)


@routes.add("POST /suggestions/decide", "reader", "write")
def decide(call: Call, body: Decision) -> Edited:
    """Accept or decline a suggestion as an owner of its asset or an admin, or withdraw your own."""
    done = call.catalog.decide(call.person, body, rights_of(call, body.id))
    return Edited(done.run_id, listed(done.changes), done.notes, done.summary)
