"""Counts the values of the filters among the results of a search."""

from collections.abc import Mapping

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import KIND
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import Sets, sets_around, union
from ingest.catalog.read.cards import cards_of
from ingest.catalog.read.filters import (
    REFERENCE_FACETS,
    facet_names,
    posted_as,
    with_narrower_terms,
)

FACET_LIMIT = 10
UNASKED = "unasked"
"""Among the filters, the one that leaves out the types that have to be asked for."""


class FacetValue(msgspec.Struct):
    value: str
    name: str
    count: int


def count_facets(
    connection: Connection, worded: BitMap, passing: Mapping[str, BitMap], said: bool, limit: int
) -> tuple[dict[str, list[FacetValue]], dict[str, int]]:
    """Count the commonest values of each facet, and how many values that leaves out.

    A facet's counts leave out its own filter, to show what another value would give.
    """
    facets, more = {}, {}
    for facet in facet_names(connection) if worded else ():
        posted = posted_as(connection, facet)
        lifted = (facet, UNASKED) if posted in ("type", KIND) else (facet,)
        among = BitMap.intersection(worded, *(s for n, s in passing.items() if n not in lifted))
        sets = sets_around(connection, posted, among, said=said)
        top, left_out = _commonest(sets, among, limit)
        if facet == "term" and not said:
            widened = _with_narrower(connection, [each.value for each in top], sets)
            top, _ = _commonest(widened, among, limit)
        if top:
            facets[facet] = top
        if left_out:
            more[facet] = left_out
    referring = [value for facet in REFERENCE_FACETS for value in facets.get(facet, ())]
    cards = cards_of(connection, (value.value for value in referring))
    for value in referring:
        value.name = cards[value.value].name
    return facets, more


def _commonest(sets: Sets, among: BitMap, limit: int) -> tuple[list[FacetValue], int]:
    counts = [*map(among.intersection_cardinality, sets.values())]
    least = max([1, *sorted(counts)[-limit:][:1]])
    first = sorted((-n, value) for n, value in zip(counts, sets, strict=True) if n >= least)
    top = [FacetValue(value, value, -n) for n, value in first[:limit]]
    return top, len(counts) - counts.count(0) - len(top)


def _with_narrower(connection: Connection, terms: list[str], sets: Sets) -> Sets:
    """Return what the filter for each of these terms lets through."""
    ids = [row.id for row in by_urn(connection, terms).values()]
    if not any(edges_at(connection, "target", ids, 0, relationship="IsA")):
        return {term: sets[term] for term in terms}
    return {
        term: union(sets[urn] for urn in with_narrower_terms(connection, [term]) if urn in sets)
        for term in terms
    }
