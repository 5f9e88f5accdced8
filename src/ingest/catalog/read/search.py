"""Finds entities by their words, best first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import (
    KIND,
    USES,
    short_name,
    storable,
)
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.index.words import words_in
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.completions import Completion, column_completions
from ingest.catalog.read.facets import FACET_LIMIT, UNASKED, FacetValue, count_facets
from ingest.catalog.read.filters import (
    REFERENCE_FACETS,
    Filters,
    deprecated,
    facet_names,
    filtered,
    listed,
    posted_as,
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
from ingest.catalog.read.hits import MAX_MATCHED_COLUMNS, Hit, hits_of
from ingest.catalog.read.ranking.candidates import Candidate, read_closely
from ingest.catalog.read.ranking.partial import Ranking, no_ranking, rank
from ingest.catalog.read.ranking.question import Question, meaningful_words, read_question
from ingest.catalog.store.model_store import types_of
from ingest.model.discussion import DISCUSSION_TYPES, THREAD

ENOUGH = 10
"""A search with so many full matches gets no partial ones."""

_MAX_SORTED = 300
_MAX_READ_FOR_COLUMNS = 60


class Results(msgspec.Struct):
    """Holds the `hits` of a search, their `total`, and counts by each filter."""

    total: int
    """All that the pages hold, full and partial matches alike."""
    hits: list[Hit]
    facets: dict[str, list[FacetValue]]
    suggestion: str | None = None
    partial: int = 0
    """How many of `total` are partial matches. They are the last."""
    more_values: dict[str, int] = {}
    """For each facet that is cut short, how many values it leaves out."""
    tests_left_out: int = 0
    """How many tests match as well. The filter `type=assertion` gives them."""


def search(
    connection: Connection,
    text: str = "",
    filters: Filters | None = None,
    *,
    deleted: bool = False,
    offset: int = 0,
    limit: int = 20,
    facets: bool = True,
    facet_limit: int = FACET_LIMIT,
    within: BitMap | None = None,
    said: bool = False,
) -> Results:
    """Return a page of the entities that match: full matches, and then partial ones.

    Text with no word in it matches nothing, and blank text all. An asset is one result. Tests
    have to be asked for, by type or by their very name. With `said` each entity stands alone, and
    matches only in full and by what was said of it.
    """
    check_length(text)
    everything = (present if said else listed)(connection, deleted=deleted)
    everything = everything if within is None else everything & within
    filters, question = dict(filters or {}), read_question(text)
    wants_partial = not said and _wants_partial(connection, filters)
    passing = filtered(connection, filters, said=said)
    side, tests = BitMap(), BitMap()
    if said:
        tiers = tiers_of(connection, text, everything, Scope(said=True))
    else:
        tests = ids_of(connection, "type", "assertion")
        comments = ids_of(connection, "type", *DISCUSSION_TYPES)
        everything = everything - ids_of(connection, "type", THREAD)
        tiers, named = _full_tiers(connection, text, question, everything, tests, comments)
        side = (tests | comments) - named
        unasked = side - comments if text.strip() else side
        if unasked and not _asks_by_type(connection, filters):
            passing[UNASKED] = everything - unasked
    full, ranking = union(tiers), no_ranking()
    # What matches does not depend on the filters, so a facet's count is what its filter gives.
    if wants_partial and _has_room(text, full - side):
        ranking = rank(connection, question, everything - side, full - side)
    worded = full | ranking.ids
    found = BitMap.intersection(worded, *passing.values())
    rows = _page(connection, [tier & found for tier in tiers], offset, limit)
    skipped = max(offset - found.intersection_cardinality(full), 0)
    partial = _partial_page(connection, ranking, found, skipped, limit - len(rows))
    words = words_in(text) if said else meaningful_words(text)
    hits = hits_of(connection, rows, words) + hits_of(connection, [p.row for p in partial], [])
    for hit, each in zip(hits[len(rows) :], partial, strict=True):
        hit.partial, hit.why = True, each.why()
        hit.columns = each.matching_columns()[:MAX_MATCHED_COLUMNS]
    is_misspelt = (
        not full and not has_too_many_words(text) and not (question.is_sentence and worded)
    )
    counts, more = (
        count_facets(connection, worded, passing, said, facet_limit) if facets else ({}, {})
    )
    return Results(
        len(found),
        hits,
        counts,
        suggestion(connection, text, everything) if is_misspelt else None,
        found.intersection_cardinality(ranking.ids),
        more,
        _left_out(worded & tests, passing) if text.strip() else 0,
    )


def autocomplete(
    connection: Connection, text: str, filters: Filters | None = None, limit: int = 10
) -> list[Completion]:
    """Return the entities whose names alone match, best first, and then columns whose names do."""
    if not text.strip():
        return []
    filters, types = filters or {}, types_of(connection)
    allowed = listed(connection).intersection(*filtered(connection, filters).values())
    if not _asks_by_type(connection, filters):
        allowed -= ids_of(connection, "type", "assertion", *DISCUSSION_TYPES)
    rows = _page(connection, tiers_of(connection, text, allowed, Scope(names_only=True)), 0, limit)
    found = [card_of(row, types).extended(Completion) for row in rows]
    datasets = (allowed & ids_of(connection, "type", "dataset")) - BitMap(row.id for row in rows)
    if len(found) < limit and datasets:
        tiers = tiers_of(connection, text, datasets, Scope())
        worded = _page(connection, tiers, 0, max(_MAX_READ_FOR_COLUMNS, limit))
        found += islice(column_completions(connection, worded, text), limit - len(found))
    return found


def label_suggestions(connection: Connection, kind: str, text: str, limit: int) -> list[Card]:
    """Return owners, tags, terms or domains like the text, also those that are only referred to."""
    cards = autocomplete(connection, text, {"type": REFERENCE_FACETS[kind]}, limit)
    in_use, typed = sets_starting(connection, kind), text.strip().casefold()
    alike = [urn for urn in in_use if typed in short_name(urn).casefold()]
    alike = sorted(alike, key=lambda urn: -len(in_use[urn]))[:limit]
    rows = (row for row in by_urn(connection, alike).values() if not row.removed)
    return [*cards, *(card_of(row, types_of(connection)) for row in rows)]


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


def _left_out(ids: BitMap, passing: Mapping[str, BitMap]) -> int:
    """Count those of `ids` that are no results only because nobody asked for their type."""
    others = (allowed for name, allowed in passing.items() if name != UNASKED)
    return len(ids.intersection(ids, *others) - passing[UNASKED]) if UNASKED in passing else 0


def _asks_by_type(connection: Connection, filters: Filters) -> bool:
    return "type" in filters or ("kind" in filters and posted_as(connection, "kind") == KIND)


def _full_tiers(
    connection: Connection,
    text: str,
    question: Question,
    among: BitMap,
    tests: BitMap,
    comments: BitMap,
) -> tuple[list[BitMap], BitMap]:
    """Return the matches of every word, then of all but stop words; and those of that very name.

    What is deprecated, tests and comments come after the others, unless it is their very name.
    """
    tiers: list[BitMap] = []
    is_urn = text.lstrip().startswith("urn:li:") and len(text.split()) == 1
    for each in [text, question.required] if question.is_sentence and question.required else [text]:
        if not has_too_many_words(each) or (
            is_urn and by_urn(connection, [storable(text.strip())])
        ):
            tiers += tiers_of(connection, each, among, Scope())
    if not text.strip():
        return tiers, BitMap()
    sunk, named = deprecated(connection) | tests | comments, union(tiers[:1])
    if not any(sunk.intersect(tier) for tier in tiers):
        return tiers, named
    return [
        tier
        for some in (tiers[:EXACT_TIERS], tiers[EXACT_TIERS:])
        for tier in (*(each - sunk for each in some), *(each & sunk for each in some))
    ], named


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
