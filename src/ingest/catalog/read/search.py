"""Finds entities by their words, best first."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import (
    USES,
    facet_value,
    short_name,
    storable,
)
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.index.words import words_in
from ingest.catalog.read.asset_health import HealthState, states_of
from ingest.catalog.read.assets import asset_description, members_of
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.facets import FacetValue, count_facets
from ingest.catalog.read.filters import (
    REFERENCE_FACETS,
    Filters,
    deprecated,
    facet_names,
    filtered,
    listed,
    present,
)
from ingest.catalog.read.full_matches import (
    EXACT_TIERS,
    Scope,
    check_length,
    has_too_many_words,
    suggestion,
    tiers_of,
)
from ingest.catalog.read.ranking.candidates import Candidate, read_closely
from ingest.catalog.read.ranking.partial import Ranking, no_ranking, rank
from ingest.catalog.read.ranking.question import Question, meaningful_words, read_question
from ingest.catalog.read.reasons import columns_of, matching_columns, why_matched
from ingest.catalog.store.model_store import types_of
from ingest.model.registry import values_at

ENOUGH = 10
"""A search with so many full matches gets no partial ones."""

_MAX_SORTED = 300
_MAX_MATCHED_COLUMNS = 5
_LABELS = {
    "owners": "ownership.owners.owner",
    "tags": "globalTags.tags.tag",
    "terms": "glossaryTerms.terms.urn",
}


class Hit(Card, kw_only=True):
    """Describes an entity that a search has found."""

    description: str | None = None
    uses: int = 0
    columns: list[str] = msgspec.field(default_factory=list)
    """Some of those whose name or description matches."""
    owners: list[str] = []
    tags: list[str] = []
    terms: list[str] = []
    siblings: list[str] = []
    """The other members of its asset. The fields above cover them too."""
    health: HealthState | None = None
    deprecated: bool = False
    partial: bool = False
    """It lacks some of the words, or has only like ones."""
    why: list[str] = []
    """Which words it has where, as in `name: customer`, and what else lifts or sinks it."""


class Results(msgspec.Struct):
    """Holds the `hits` of a search, their `total`, and counts by each filter."""

    total: int
    """All that the pages hold, full and partial matches alike."""
    hits: list[Hit]
    facets: dict[str, list[FacetValue]]
    suggestion: str | None = None
    partial: int = 0
    """How many of `total` are partial matches. They are the last."""


def search(
    connection: Connection,
    text: str = "",
    filters: Filters | None = None,
    *,
    deleted: bool = False,
    offset: int = 0,
    limit: int = 20,
    facets: bool = True,
    within: BitMap | None = None,
    said: bool = False,
) -> Results:
    """Return a page of the entities that match: full matches, and then partial ones.

    Text with no word in it matches nothing, and blank text all. An asset is one result. With
    `said` each entity stands alone, and matches only in full and by what was said of it.
    """
    check_length(text)
    everything = (present if said else listed)(connection, deleted=deleted)
    everything = everything if within is None else everything & within
    filters, question = dict(filters or {}), read_question(text)
    wants_partial = not said and _wants_partial(connection, filters)
    passing = filtered(connection, filters, said=said)
    if said:
        tiers = tiers_of(connection, text, everything, Scope(said=True))
    else:
        tiers = _full_tiers(connection, text, question, everything)
    full, ranking = union(tiers), no_ranking()
    # What matches does not depend on the filters, so a facet's count is what its filter gives.
    if wants_partial and _has_room(text, full):
        ranking = rank(connection, question, everything, full)
    worded = full | ranking.ids
    found = BitMap.intersection(worded, *passing.values())
    rows = _page(connection, [tier & found for tier in tiers], offset, limit)
    skipped = max(offset - found.intersection_cardinality(full), 0)
    partial = _partial_page(connection, ranking, found, skipped, limit - len(rows))
    words = words_in(text) if said else meaningful_words(text)
    hits = _hits(connection, rows, words) + _hits(connection, [each.row for each in partial], [])
    for hit, each in zip(hits[len(rows) :], partial, strict=True):
        hit.partial, hit.why = True, each.why()
        hit.columns = each.matching_columns()[:_MAX_MATCHED_COLUMNS]
    is_misspelt = (
        not full and not has_too_many_words(text) and not (question.is_sentence and worded)
    )
    return Results(
        len(found),
        hits,
        count_facets(connection, worded, passing, said) if facets else {},
        suggestion(connection, text, everything) if is_misspelt else None,
        found.intersection_cardinality(ranking.ids),
    )


def autocomplete(
    connection: Connection, text: str, filters: Filters | None = None, limit: int = 10
) -> list[Card]:
    """Return the entities whose names alone match, best first."""
    allowed = listed(connection).intersection(*filtered(connection, filters or {}).values())
    tiers = tiers_of(connection, text, allowed, Scope(names_only=True)) if text.strip() else []
    return [card_of(row, types_of(connection)) for row in _page(connection, tiers, 0, limit)]


def label_suggestions(connection: Connection, kind: str, text: str, limit: int) -> list[Card]:
    """Return owners, tags, terms or domains like the text, also those that are only referred to."""
    cards = autocomplete(connection, text, {"type": REFERENCE_FACETS[kind]}, limit)
    in_use, typed = sets_starting(connection, kind), text.strip().casefold()
    alike = [urn for urn in in_use if typed in short_name(urn).casefold()]
    alike = sorted(alike, key=lambda urn: -len(in_use[urn]))[:limit]
    rows = (row for row in by_urn(connection, alike).values() if not row.removed)
    return cards + [card_of(row, types_of(connection)) for row in rows]


def most_used(connection: Connection, ids: BitMap, limit: int) -> list[Current]:
    """Return the first of these entities, by falling use."""
    return _page(connection, [ids], 0, limit) if ids else []


def matching_text(connection: Connection, text: str, among: BitMap, *, said: bool = True) -> BitMap:
    """Return those of `among` that match the text, in no order. `said` is as for `search`."""
    return union(tiers_of(connection, text, among, Scope(said=said)))


def _wants_partial(connection: Connection, filters: dict[str, Sequence[str]]) -> bool:
    """Take `match` out of the filters, unless a model declares it, and return what it says."""
    if "match" not in filters or "match" in facet_names(connection):
        return True
    values = {value.strip().lower() for value in filters.pop("match")}
    if not values or not values <= {"full", "any"}:
        raise ConfigError("The filter `match` is full or any.")
    return "any" in values


def _full_tiers(
    connection: Connection, text: str, question: Question, among: BitMap
) -> list[BitMap]:
    """Return the matches of every word, and then those that lack only stop words.

    What is deprecated, and tests, come after the others, unless it is their very name.
    """
    tiers: list[BitMap] = []
    is_urn = text.lstrip().startswith("urn:li:") and len(text.split()) == 1
    for each in [text, question.required] if question.is_sentence and question.required else [text]:
        if not has_too_many_words(each) or (
            is_urn and by_urn(connection, [storable(text.strip())])
        ):
            tiers += tiers_of(connection, each, among, Scope())
    sunk = deprecated(connection) | ids_of(connection, "type", "assertion")
    if not text.strip() or not any(sunk.intersect(tier) for tier in tiers):
        return tiers
    return [
        tier
        for some in (tiers[:EXACT_TIERS], tiers[EXACT_TIERS:])
        for tier in (*(each - sunk for each in some), *(each & sunk for each in some))
    ]


def _has_room(text: str, full: BitMap) -> bool:
    """Return whether partial matches are of use: not after many full ones, or a pasted name."""
    if text.lstrip().startswith("urn:li:"):
        return False
    is_pasted = len(text.split()) == 1 and len(words_in(text)) > 1
    return not full or (len(full) < ENOUGH and not is_pasted)


def _partial_page(
    connection: Connection, ranking: Ranking, found: BitMap, offset: int, limit: int
) -> list[Candidate]:
    best = [each for each in ranking.best if each.row.id in found]
    page = best[offset : offset + limit]
    rest = (ranking.ids & found) - BitMap(each.row.id for each in best)
    if rest and len(page) < limit:
        tiers = chain((ids for _, ids in ranking.tally.falling(rest)), [rest])
        rows = _page(connection, tiers, max(offset - len(best), 0), limit - len(page))
        page += read_closely(connection, rows, ranking.words).values()
    return page


def _groups(connection: Connection, tiers: Iterable[BitMap]) -> Iterator[BitMap]:
    """Yield each tier by falling use, and then assets before what describes them."""
    bands = [*reversed(sets_starting(connection, USES).values())]
    kinds = (kind.name for kind in types_of(connection).entities.values() if kind.asset)
    assets = ids_of(connection, "type", *kinds)
    seen = BitMap()
    for tier in filter(None, tiers):
        for band in (*bands, assets, tier):
            if group := (tier & band) - seen:
                seen |= group
                yield group


def _page(
    connection: Connection, tiers: Iterable[BitMap], offset: int, limit: int
) -> list[Current]:
    rows: list[Current] = []
    for group in _groups(connection, tiers) if limit else ():
        if offset >= len(group):
            offset -= len(group)
            continue
        end = offset + limit - len(rows)
        if len(group) <= _MAX_SORTED:
            found = by_id(connection, group).values()
            rows += sorted(found, key=lambda r: (-r.uses, len(r.label or ""), r.urn))[offset:end]
        else:
            rows += sorted(by_id(connection, group[offset:end]).values())
        offset = 0
        if len(rows) >= limit:
            break
    return rows


def _hits(connection: Connection, rows: Sequence[Current], words: Sequence[str]) -> list[Hit]:
    if not rows:
        return []
    types = types_of(connection)
    shown = [
        name
        for name, aspect in types.aspects.items()
        if aspect.description or (aspect.columns and words) or name == "dataPlatformInstance"
    ]
    shown += (path.partition(".")[0] for path in _LABELS.values())
    assets = members_of(connection, rows)
    bodies, hits = bodies_of(connection, chain(*assets.values()), shown), []
    health = states_of(connection, (row.id for row in rows))
    outdated = deprecated(connection)
    for row in rows:
        hit = card_of(row, types).extended(Hit, uses=row.uses, health=health[row.id])
        hit.siblings = [member.urn for member in assets[row.urn] if member.id != row.id]
        members = [bodies[urn] for urn in (row.urn, *hit.siblings)]
        hit.description = asset_description(members, types)
        for platform in values_at(members[0], "dataPlatformInstance.platform"):
            hit.platform = hit.platform or facet_value("platform", platform)
        for field, path in _LABELS.items():
            setattr(hit, field, [*dict.fromkeys(u for m in members for u in values_at(m, path))])
        columns = columns_of(members) if words else []
        hit.columns = matching_columns(columns, words)[:_MAX_MATCHED_COLUMNS]
        hit.deprecated = row.id in outdated
        hit.why = why_matched(_texts(hit), columns, words)
        hits.append(hit)
    return hits


def _texts(hit: Hit) -> Iterator[tuple[str, str]]:
    """Yield the places that a result shows, the best first, with their texts."""
    schema, _, name = hit.name.rpartition(".") if hit.type == "dataset" else ("", "", hit.name)
    yield from (("name", name), ("schema", schema))
    yield from ((f"column {column}", column) for column in hit.columns)
    yield "description", hit.description or ""
    for kind, urns in (("term", hit.terms), ("tag", hit.tags), ("owner", hit.owners)):
        yield from ((f"{kind} {label}", label) for label in map(short_name, urns))
