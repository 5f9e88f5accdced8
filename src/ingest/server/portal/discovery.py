"""The pages for finding things: search, browse and the glossary."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from ingest.catalog import Completion, FacetValue, Results, meaningful_words, storable
from ingest.model.urn import is_urn
from ingest.server.limits import Text
from ingest.server.portal.rendering import PageNumber, Pager, address, redirect, render
from ingest.server.portal.text import in_words, kind_of
from ingest.server.rest.parameters import filters_in
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_HITS, _ENTRIES, _COUNTED_CHARACTERS = 20, 100, 100
_FACET_VALUES, _MAX_FACET_VALUES = 10, 1000
_UNFOLDED_TERMS, _COMPLETIONS, _COMPLETED_WORDS = 300, 8, 8


class Search(msgspec.Struct):
    q: Text = ""
    filter: Annotated[list[Text], msgspec.Meta(max_length=50)] = []
    page: PageNumber = 1
    typed: bool = False
    """It comes from the search box."""
    more: Text = ""
    """The facet that shows `values` values."""
    values: Annotated[int, msgspec.Meta(ge=_FACET_VALUES, le=_MAX_FACET_VALUES)] = 100


class Facet(NamedTuple):
    """Holds one group of filters, as the page shows it."""

    name: str
    shown: list[FacetValue]
    left_out: int
    next_size: int
    """How many values its link asks for, or 0 if it has all that a page shows."""


class Browse(msgspec.Struct):
    path: Text = ""
    page: PageNumber = 1


@routes.add("GET /search", "reader")
def search_page(call: Call, query: Search) -> Reply:
    """Show search results."""
    if query.typed:
        return _count_search(call, query)
    filters, offset = filters_in(query.filter), (query.page - 1) * _HITS
    limit = query.values if query.more else _FACET_VALUES
    results = call.catalog.search(query.q, filters, offset=offset, limit=_HITS, facet_limit=limit)
    chosen = [pair.partition("=") for pair in query.filter]
    cards = call.catalog.cards(value for _, _, value in chosen)
    return render(
        call,
        "search",
        "Search",
        query=query,
        results=results,
        facets=[*_facets(call, results, query)],
        words=meaningful_words(query.q),
        chosen=[
            (name, cards[value].name if value in cards else value) for name, _, value in chosen
        ],
        is_empty=not (results.total or results.facets or call.catalog.browse().folders),
        pager=Pager(query.page, _HITS, results.total),
    )


def _count_search(call: Call, query: Search) -> Reply:
    """Count a search that was typed, and lead to its results.

    The browser remembers only their address, so Back and a reload count nothing.
    """
    reply = redirect(address("/search", q=query.q, filter=query.filter))
    if text := storable(" ".join(query.q.lower().split())[:_COUNTED_CHARACTERS]):
        # Without the filters, since a miss is to say that the catalog lacks these words.
        found = call.catalog.search(query.q, limit=0, facets=False)
        reply.activity.append(("search", text))
        reply.activity += [] if found.total or found.tests_left_out else [("miss", text)]
    return reply


def _facets(call: Call, results: Results, query: Search) -> Iterator[Facet]:
    """Yield the facets to show. `kind` says what `type` and `subtype` do, in better words."""
    has_kinds = not any("kind" in each.facets.values() for each in call.types.aspects.values())
    for name, values in results.facets.items():
        if not (has_kinds and name in ("type", "subtype")):
            shown = values if name == query.more else values[:_FACET_VALUES]
            left_out = len(values) - len(shown) + results.more_values.get(name, 0)
            has_way_on = len(shown) < _MAX_FACET_VALUES
            yield Facet(name, shown, left_out, min(len(shown) * 10, _MAX_FACET_VALUES) * has_way_on)


@routes.add("GET /completions", "reader")
def completions(call: Call, query: Search) -> list[dict[str, str]]:
    """Return what the search box offers for half-typed words."""
    # A half-typed search is no error.
    typed = " ".join(query.q.split()[:_COMPLETED_WORDS])[:_COUNTED_CHARACTERS]
    return [*map(_offer, call.catalog.autocomplete(typed, limit=_COMPLETIONS))]


def _offer(found: Completion) -> dict[str, str]:
    if found.column is None:
        name, kind, link = found.name, kind_of(found), address("/entity", urn=found.urn)
    else:
        name, kind = f"{found.own_name}.{found.column}", f"{found.platform} · Column"
        link = address("/entity/column", urn=found.urn, column=found.column)
    return {"urn": found.urn, "name": name, "kind": kind, "link": link}


@routes.add("GET /browse", "reader")
def browse_page(call: Call, query: Browse) -> Reply:
    """Show one level of the catalog's tree."""
    listing = call.catalog.browse(query.path, (query.page - 1) * _ENTRIES, _ENTRIES)
    root, steps = "/" * query.path.startswith("/"), [s for s in query.path.split("/") if s]
    cards = call.catalog.cards(filter(is_urn, steps))
    names = [cards[step].name if step in cards else step.replace("%2F", "/") for step in steps]
    if not root and names and names[0] in call.types.entities:
        names[0] = in_words(names[0])
    trail = [(name, root + "/".join(steps[: at + 1])) for at, name in enumerate(names)]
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
