"""The home page, search, browse and the glossary."""

from typing import Annotated

import msgspec

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import storable
from ingest.catalog.index.postings import ids_of
from ingest.catalog.index.words import words_in
from ingest.catalog.read.browse import browse
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.filters import present
from ingest.catalog.read.glossary import glossary
from ingest.catalog.read.incidents import ACTIVE, in_state, load_incidents
from ingest.catalog.read.search import search
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, render
from ingest.server.portal.text import kind_of
from ingest.server.rest.parameters import filters_in
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_HITS, _ENTRIES, _ON_HOME, _COUNTED_CHARACTERS = 20, 100, 6, 100
_UNFOLDED_TERMS, _COMPLETIONS, _COMPLETED_WORDS = 300, 8, 8


class Search(msgspec.Struct):
    q: Text = ""
    filter: Annotated[list[Text], msgspec.Meta(max_length=50)] = []
    page: PageNumber = 1


class Browse(msgspec.Struct):
    path: Text = ""
    page: PageNumber = 1


@routes.add("GET /", "reader")
def home(call: Call) -> Reply:
    with call.catalog.database.reading() as connection:
        assets = ids_of(connection, "type", "dataset", "dashboard")
        values = {
            "total": len(present(connection)),
            "folders": browse(connection).folders,
            "popular": search(connection, within=assets, limit=_ON_HOME, facets=False).hits,
            "incidents": load_incidents(connection, in_state(connection, ACTIVE)[-_ON_HOME:]),
        }
    return render(call, "home", "Home", runs=call.catalog.runs(limit=_ON_HOME), **values)


@routes.add("GET /search", "reader")
def search_page(call: Call, query: Search) -> Reply:
    filters, offset = filters_in(query.filter), (query.page - 1) * _HITS
    with call.catalog.database.reading() as connection:
        results = search(connection, query.q, filters, offset=offset, limit=_HITS)
        chosen = [pair.partition("=") for pair in query.filter]
        rows = by_urn(connection, (value for _, _, value in chosen))
    names = {urn: card_of(row).name for urn, row in rows.items()}
    text = storable(" ".join(query.q.lower().split())[:_COUNTED_CHARACTERS])
    reply = render(
        call,
        "search",
        "Search",
        query=query,
        results=results,
        words=words_in(query.q),
        chosen=[(name, names.get(value, value)) for name, _, value in chosen],
        pager=Pager(query.page, _HITS, results.total),
    )
    # Narrowing a search, or turning its page, is not another one.
    if text and query.page == 1 and not filters:
        reply.activity += (
            [("search", text)] if results.total else [("search", text), ("miss", text)]
        )
    return reply


@routes.add("GET /completions", "reader")
def completions(call: Call, query: Search) -> list[dict[str, str]]:
    # A half-typed search is no error.
    typed = " ".join(query.q.split()[:_COMPLETED_WORDS])[:_COUNTED_CHARACTERS]
    cards = call.catalog.autocomplete(typed, limit=_COMPLETIONS)
    return [{"urn": card.urn, "name": card.name, "kind": kind_of(card)} for card in cards]


@routes.add("GET /browse", "reader")
def browse_page(call: Call, query: Browse) -> Reply:
    listing = call.catalog.browse(query.path, (query.page - 1) * _ENTRIES, _ENTRIES)
    root, steps = "/" * query.path.startswith("/"), [s for s in query.path.split("/") if s]
    trail = [(step, root + "/".join(steps[: at + 1])) for at, step in enumerate(steps)]
    pager = Pager(query.page, _ENTRIES, listing.total)
    return render(call, "browse", "Browse", listing=listing, trail=trail, pager=pager)


@routes.add("GET /glossary", "reader")
def glossary_page(call: Call, query: Browse) -> Reply:
    """A large one shows its top level, and each group's page goes on from there."""
    with call.catalog.database.reading() as connection:
        roots = glossary(connection)
    pager = Pager(query.page, _UNFOLDED_TERMS, len(roots))
    shown = roots[pager.part]
    unfolded = sum(root.size for root in shown) <= _UNFOLDED_TERMS * 2
    return render(call, "glossary", "Glossary", roots=shown, pager=pager, unfolded=unfolded)
