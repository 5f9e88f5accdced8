"""The pages for finding things: search, browse and the glossary."""

from typing import Annotated

import msgspec

from ingest.catalog import meaningful_words, storable
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, render
from ingest.server.portal.text import kind_of
from ingest.server.rest.parameters import filters_in
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_HITS, _ENTRIES, _COUNTED_CHARACTERS = 20, 100, 100
_UNFOLDED_TERMS, _COMPLETIONS, _COMPLETED_WORDS = 300, 8, 8


class Search(msgspec.Struct):
    q: Text = ""
    filter: Annotated[list[Text], msgspec.Meta(max_length=50)] = []
    page: PageNumber = 1


class Browse(msgspec.Struct):
    path: Text = ""
    page: PageNumber = 1


@routes.add("GET /search", "reader")
def search_page(call: Call, query: Search) -> Reply:
    """Show search results, and count the search."""
    filters, offset = filters_in(query.filter), (query.page - 1) * _HITS
    results = call.catalog.search(query.q, filters, offset=offset, limit=_HITS)
    chosen = [pair.partition("=") for pair in query.filter]
    cards = call.catalog.cards(value for _, _, value in chosen)
    text = storable(" ".join(query.q.lower().split())[:_COUNTED_CHARACTERS])
    reply = render(
        call,
        "search",
        "Search",
        query=query,
        results=results,
        words=meaningful_words(query.q),
        chosen=[
            (name, cards[value].name if value in cards else value) for name, _, value in chosen
        ],
        pager=Pager(query.page, _HITS, results.total),
    )
    # Narrowing a search, or turning its page, is not another one.
    if text and query.page == 1 and not filters:
        reply.activity.append(("search", text))
        reply.activity += [] if results.total else [("miss", text)]
    return reply


@routes.add("GET /completions", "reader")
def completions(call: Call, query: Search) -> list[dict[str, str]]:
    """Return what the search box offers for half-typed words."""
    # A half-typed search is no error.
    typed = " ".join(query.q.split()[:_COMPLETED_WORDS])[:_COUNTED_CHARACTERS]
    cards = call.catalog.autocomplete(typed, limit=_COMPLETIONS)
    return [{"urn": card.urn, "name": card.name, "kind": kind_of(card)} for card in cards]


@routes.add("GET /browse", "reader")
def browse_page(call: Call, query: Browse) -> Reply:
    """Show one level of the catalog's tree."""
    listing = call.catalog.browse(query.path, (query.page - 1) * _ENTRIES, _ENTRIES)
    root, steps = "/" * query.path.startswith("/"), [s for s in query.path.split("/") if s]
    trail = [(step, root + "/".join(steps[: at + 1])) for at, step in enumerate(steps)]
    pager = Pager(query.page, _ENTRIES, listing.total)
    return render(call, "browse", "Browse", listing=listing, trail=trail, pager=pager)


@routes.add("GET /glossary", "reader")
def glossary_page(call: Call, query: Browse) -> Reply:
    """Show the glossary.

    A large one shows its top level, and each group's page goes on from there.
    """
    roots = call.catalog.glossary()
    pager = Pager(query.page, _UNFOLDED_TERMS, len(roots))
    shown = roots[pager.part]
    unfolded = sum(root.size for root in shown) <= _UNFOLDED_TERMS * 2
    return render(call, "glossary", "Glossary", roots=shown, pager=pager, unfolded=unfolded)
