"""Looks up the words of a search: how rare each is, and which entities have it where."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import NAME, QUALIFIER
from ingest.catalog.index.postings import ids_of, sets_by_origin, sets_of, union
from ingest.catalog.read.filters import with_narrower_terms
from ingest.catalog.read.names import FACET_OF_TYPE
from ingest.catalog.read.ranking.forms import DERIVED, INFLECTED, SAME, Forms, forms_of
from ingest.catalog.read.ranking.spellings import KINDS, parts_meant, spellings_of
from ingest.catalog.store.model_store import types_of
from ingest.model.urn import entity_type_of

Place = Literal[
    "name", "column", "label", "schema", "description", "term's definition", "column's description"
]
WEIGHTS: dict[Place, float] = {
    "name": 1.0,
    "column": 0.6,
    "label": 0.6,
    "schema": 0.4,
    "description": 0.4,
    "term's definition": 0.35,
    "column's description": 0.3,
}
"""A name says what a thing is, a column or a label what it holds, and prose may only mention it."""

_LABEL_ASPECTS = ("globalTags", "glossaryTerms", "ownership", "domains")
_MAX_LABELS, _MAX_SPLIT = 30, 4


class Sighting(NamedTuple):
    """Holds the entities that have one spelling of a word in one place."""

    place: Place
    closeness: float
    spelling: str
    ids: BitMap
    label: str = ""
    """The name of the tag, term, owner or domain that has the word."""


class Word(NamedTuple):
    """Holds one word of a search, with all that the index knows of it."""

    text: str
    weight: float
    forms: Forms
    sightings: list[Sighting]


def look_up(connection: Connection, weights: Mapping[str, float], among: BitMap) -> list[Word]:
    """Return those of the words that some entity has, each weighed by how rare it is."""
    weights = _once_each(weights)
    spellings = spellings_of(connection, [*weights])
    # These may be abbreviations, or words that were typed without a space.
    unsure = [w for w in weights if w.isalpha() and (len(w) <= 4 or w not in spellings[w])]
    for word in sorted(unsure, key=lambda word: bool(spellings[word]))[:_MAX_SPLIT]:
        if parts := [p for p in _parts(connection, word, spellings[word]) if p not in weights]:
            spellings |= spellings_of(connection, parts)
            weights |= dict.fromkeys(parts, weights[word] * INFLECTED)
    seen = _sightings(connection, spellings)
    words = []
    for text, sightings in seen.items():
        sure = union(each.ids for each in sightings if each.closeness >= DERIVED)
        if count := among.intersection_cardinality(sure or union(s.ids for s in sightings)):
            # The inverse document frequency of BM25.
            rarity = math.log(1 + (len(among) - count + 0.5) / (count + 0.5))
            words.append(Word(text, weights[text] * rarity, spellings[text], sightings))
    return words


def _once_each(weights: Mapping[str, float]) -> dict[str, float]:
    """Drop the plural of a word that has come already, and the like."""
    kept: dict[str, float] = {}
    for word, weight in weights.items():
        if all(forms_of(earlier).get(word) != SAME for earlier in kept):
            kept[word] = weight
    return kept


def _parts(connection: Connection, word: str, spellings: Forms) -> Iterable[str]:
    is_known = len(word) > 4 and max(spellings.values(), default=0) >= INFLECTED
    return () if is_known else parts_meant(connection, word)


def _sightings(connection: Connection, spellings: Mapping[str, Forms]) -> dict[str, list[Sighting]]:
    aspects = types_of(connection).aspects
    places: dict[str, Place] = {name: "column" for name in aspects if aspects[name].columns}
    places |= {"inputFields": "column"}
    places |= dict.fromkeys(_LABEL_ASPECTS, "label")
    by_spelling: dict[str, list[tuple[Place, BitMap]]] = defaultdict(list)
    every = {form for forms in spellings.values() for form in forms}
    for kind in KINDS:
        for (value, origin), ids in sorted(sets_by_origin(connection, kind, every).items()):
            place = places.get(origin, "description")
            place = "name" if kind == NAME else "schema" if kind == QUALIFIER else place
            by_spelling[value].append((place, ids))
    labels = ids_of(connection, "type", *FACET_OF_TYPE)
    terms = ids_of(connection, "type", "glossaryTerm")
    found = {}
    for word, forms in spellings.items():
        own = [Sighting(p, forms[f], f, ids) for f in forms for p, ids in by_spelling[f]]
        found[word] = own + _through_labels(connection, own, labels, terms)
    return found


def _through_labels(
    connection: Connection, sightings: list[Sighting], labels: BitMap, terms: BitMap
) -> list[Sighting]:
    """Return what carries a label that has the word in its name, or a term that it defines."""
    sources: dict[int, Sighting] = {}
    for each in sorted(sightings, key=lambda each: -WEIGHTS[each.place] * each.closeness):
        if each.place in ("name", "description") and each.closeness >= DERIVED:
            having = each.ids & (labels if each.place == "name" else terms)
            for id in having[: _MAX_LABELS - len(sources)] if len(sources) < _MAX_LABELS else ():
                sources.setdefault(id, each)
    found = []
    for id, row in sorted(by_id(connection, sources).items()):
        facet, source = FACET_OF_TYPE[entity_type_of(row.urn)], sources[id]
        urns = with_narrower_terms(connection, [row.urn]) if facet == "term" else [row.urn]
        if not row.removed and (carriers := union(sets_of(connection, facet, urns).values())):
            place: Place = "label" if source.place == "name" else "term's definition"
            found.append(source._replace(place=place, ids=carriers, label=f"{facet} {row.label}"))
    return found
