"""Counts the values of the filters among the results of a search."""

from collections.abc import Mapping
from heapq import nsmallest
from operator import neg

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.postings import Sets, sets_around, union
from ingest.catalog.read.cards import cards_of
from ingest.catalog.read.filters import (
    REFERENCE_FACETS,
    facet_names,
    with_narrower_terms,
)

_FACET_VALUES = 10


class FacetValue(msgspec.Struct):
    value: str
    name: str
    count: int


def count_facets(
    connection: Connection, worded: BitMap, passing: Mapping[str, BitMap], said: bool
) -> dict[str, list[FacetValue]]:
    """Count the commonest values of each facet.

    A facet's counts leave out its own filter, to show what another value would give.
    """
    facets = {}
    for facet in facet_names(connection) if worded else ():
        among = BitMap.intersection(worded, *(s for n, s in passing.items() if n != facet))
        sets = sets_around(connection, facet, among, said=said)
        top = _commonest(sets, among)
        if facet == "term" and not said:
            top = _commonest(_with_narrower(connection, [each.value for each in top], sets), among)
        if top:
            facets[facet] = top
    referring = [value for facet in REFERENCE_FACETS for value in facets.get(facet, ())]
    cards = cards_of(connection, (value.value for value in referring))
    for value in referring:
        value.name = cards[value.value].name
    return facets


def _commonest(sets: Sets, among: BitMap) -> list[FacetValue]:
    counts = zip(map(neg, map(among.intersection_cardinality, sets.values())), sets, strict=True)
    return [FacetValue(value, value, -n) for n, value in nsmallest(_FACET_VALUES, counts) if n]


def _with_narrower(connection: Connection, terms: list[str], sets: Sets) -> Sets:
    """Return what the filter for each of these terms lets through."""
    return {
        term: union(sets[urn] for urn in with_narrower_terms(connection, [term]) if urn in sets)
        for term in terms
    }
