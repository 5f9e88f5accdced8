"""Finds entities by their words, best first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import (
    COMPOUND,
    EXACT,
    NAME,
    QUALIFIER,
    USES,
    WORD,
    facet_value,
    short_name,
)
from ingest.catalog.index.postings import Sets, ids_of, sets_starting, union, words_starting
from ingest.catalog.index.words import joined, parts_of, runs_in, words_in
from ingest.catalog.read.asset_health import HealthState, states_of
from ingest.catalog.read.assets import asset_description, members_of, representatives
from ingest.catalog.read.cards import Card, bodies_of, card_of, cards_of
from ingest.catalog.read.filters import (
    REFERENCE_FACETS,
    Filters,
    facet_names,
    filtered,
    listed,
    present,
    with_narrower_terms,
)
from ingest.catalog.read.names import FACET_OF_TYPE, nearest
from ingest.catalog.store.model_store import types_of
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

MAX_CHARACTERS = 2000
MAX_WORDS = 32
MAX_COMPLETIONS = 1000
"""A prefix stands for this many words of each kind, in alphabetical order."""

_FACET_VALUES = 10
_MAX_LABELS = 100
_MAX_JOINED = 200
_MIN_INFLECTED = 4
_INFLECTIONS = (("s", ""), ("es", ""), ("ies", "y"), ("y", "ies"), ("", "s"), ("", "es"))
_MAX_SORTED = 300
_MAX_MATCHED_COLUMNS = 5
_LABELS = {
    "owners": "ownership.owners.owner",
    "tags": "globalTags.tags.tag",
    "terms": "glossaryTerms.terms.urn",
}


class Hit(Card, kw_only=True):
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


class FacetValue(msgspec.Struct):
    value: str
    name: str
    count: int


class Results(msgspec.Struct):
    total: int
    hits: list[Hit]
    facets: dict[str, list[FacetValue]]
    suggestion: str | None = None


class _Scope(NamedTuple):
    """Says which of an entity's words count."""

    names_only: bool = False
    said: bool = False
    """None that it inherits, or shares with its asset."""


class _Match(NamedTuple):
    """Those that have some words, from the closest kind of match to the loosest."""

    whole_in_name: BitMap
    in_dotted_name: BitMap
    whole: BitMap
    at_all: BitMap

    def __and__(self, other: "_Match") -> "_Match":
        return _Match(*map(BitMap.__and__, self, other))

    def __or__(self, other: "_Match") -> "_Match":
        return _Match(*map(BitMap.__or__, self, other))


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
    """Return a page of the entities that match, best first.

    Every word must match. Text with no word in it matches nothing, and blank text all. An asset
    is one result, but with `said` each entity stands alone, and matches by what was said of it.
    """
    everything = (present if said else listed)(connection, deleted=deleted)
    everything = everything if within is None else everything & within
    tiers = _tiers(connection, text, everything, _Scope(said=said))
    worded, passing = union(tiers), filtered(connection, filters or {}, said=said)
    found = BitMap.intersection(worded, *passing.values())
    rows = _page(connection, [tier & found for tier in tiers], offset, limit)
    return Results(
        len(found),
        _hits(connection, rows, words_in(text)),
        _facets(connection, worded, passing, said) if facets else {},
        None if worded else _suggestion(connection, text, everything),
    )


def autocomplete(
    connection: Connection, text: str, filters: Filters | None = None, limit: int = 10
) -> list[Card]:
    """Return the entities whose names alone match, best first."""
    allowed = listed(connection).intersection(*filtered(connection, filters or {}).values())
    tiers = _tiers(connection, text, allowed, _Scope(names_only=True)) if text.strip() else []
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
    return union(_tiers(connection, text, among, _Scope(said=said)))


def _tiers(connection: Connection, text: str, among: BitMap, scope: _Scope) -> list[BitMap]:
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"A search may have {MAX_CHARACTERS:,} characters at most.")
    text = text.strip()
    if not text:
        return [among]
    if text.startswith("urn:li:") and "\0" not in text and (row := by_urn(connection, [text])):
        ids = BitMap([row[text].id])
        return [among & (ids if scope.said else representatives(connection, ids))]
    runs = [*dict.fromkeys(runs_in(text))]
    if sum(len(parts_of(run)) for run in runs) > MAX_WORDS:
        raise ConfigError(f"A search may have {MAX_WORDS} words at most.")
    if not runs:
        return []
    match = _Match(among, among, among, among)
    for run in runs:
        match &= _match_run(connection, run, scope)
    name, said = joined(text), scope.said
    exact = (
        ids_of(connection, EXACT, *names, said=said) for names in ([name], _other_numbers(name))
    )
    tiers = [*(among & ids for ids in exact), *match]
    if not match.in_dotted_name:
        # Typed without its separators, as in `customerord`.
        begun = sets_starting(connection, EXACT, name, _MAX_JOINED, said=said)
        tiers.append(among & union(begun.values()))
    return tiers


def _match_run(connection: Connection, run: str, scope: _Scope) -> _Match:
    """Match a run of letters and digits, whole and by its parts.

    `BigQuery` matches both `big_query` and `bigquery`, and so does `bigquery`.
    """
    first, *others = (_match_word(connection, part, scope) for part in parts_of(run))
    for other in others:
        first &= other
    if others:
        first |= _match_word(connection, run.casefold(), scope)
    if not scope.names_only:
        compound = ids_of(connection, COMPOUND, run.casefold(), said=scope.said)
        first |= _Match(BitMap(), BitMap(), compound, compound)
    return first


def _match_word(connection: Connection, word: str, scope: _Scope) -> _Match:
    names_only, said = scope
    whole = dict.fromkeys((NAME, QUALIFIER, WORD), BitMap())
    begun = dict(whole)
    for kind in (NAME, QUALIFIER) if names_only else whole:
        # A number is the start of too many others to mean them, except while a name is typed.
        limit = 0 if word.isdigit() and not names_only else MAX_COMPLETIONS
        whole[kind], begun[kind] = words_starting(connection, kind, word, limit, said=said)
        if others := [other for other in _other_numbers(word) if not other.startswith(word)]:
            begun[kind] = begun[kind] | ids_of(connection, kind, *others, said=said)
    named = begun[NAME] | begun[QUALIFIER]
    labelled = BitMap() if names_only else _labelled(connection, begun[NAME], said)
    return _Match(whole[NAME], named, union(whole.values()), named | begun[WORD] | labelled)


def _other_numbers(word: str) -> list[str]:
    """Return what a word's English singular or plural may be."""
    if len(word) < _MIN_INFLECTED or not word[-1].isalpha():
        return []
    return [word.removesuffix(a) + b for a, b in _INFLECTIONS if word.endswith(a)]


def _labelled(connection: Connection, named: BitMap, said: bool) -> BitMap:
    """Return the entities that have one of the `named` as a term, tag, owner or domain."""
    labels = named & ids_of(connection, "type", *FACET_OF_TYPE) if named else named
    by_facet: dict[str, list[str]] = {}
    for row in by_id(connection, labels[:_MAX_LABELS]).values():
        by_facet.setdefault(FACET_OF_TYPE[entity_type_of(row.urn)], []).append(row.urn)
    return union(ids_of(connection, facet, *urns, said=said) for facet, urns in by_facet.items())


def _groups(connection: Connection, tiers: Sequence[BitMap]) -> Iterator[BitMap]:
    """Yield each tier by falling use, and then assets before what describes them."""
    bands = [*reversed(sets_starting(connection, USES).values())]
    kinds = (kind.name for kind in types_of(connection).entities.values() if kind.asset)
    assets = ids_of(connection, "type", *kinds)
    seen = BitMap()
    for tier in tiers:
        for band in (*bands, assets, tier):
            if group := (tier & band) - seen:
                seen |= group
                yield group


def _page(
    connection: Connection, tiers: Sequence[BitMap], offset: int, limit: int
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
    types = types_of(connection)
    shown = [
        name
        for name, aspect in types.aspects.items()
        if aspect.description or (aspect.columns and words) or name == "dataPlatformInstance"
    ]
    shown += (path.partition(".")[0] for path in _LABELS.values())
    assets = members_of(connection, rows)
    bodies, hits = bodies_of(connection, chain(*assets.values()), shown), []
    health = states_of(connection, (row.id for row in rows)) if rows else {}
    for row in rows:
        hit = card_of(row, types).extended(Hit, uses=row.uses, health=health[row.id])
        hit.siblings = [member.urn for member in assets[row.urn] if member.id != row.id]
        members = [bodies[urn] for urn in (row.urn, *hit.siblings)]
        hit.description = asset_description(members, types)
        for platform in values_at(members[0], "dataPlatformInstance.platform"):
            hit.platform = hit.platform or facet_value("platform", platform)
        for field, path in _LABELS.items():
            setattr(hit, field, [*dict.fromkeys(u for m in members for u in values_at(m, path))])
        hit.columns = _matching_columns(members, words)
        hits.append(hit)
    return hits


def _matching_columns(members: Iterable[Mapping[str, Any]], words: Sequence[str]) -> list[str]:
    """Return the best of an asset's columns, as the first member that has each spells it."""
    scores: dict[str, tuple[int, int]] = {}
    spellings: dict[str, str] = {}
    for aspects in members:
        earlier = dict(spellings)
        for name, body in aspects.items():
            for column in body.get(BUILT_IN_TYPES.aspect(name).columns, ()):
                path, text = simple_path(column["fieldPath"]), column.get("description") or ""
                path = spellings[path.lower()] = earlier.get(path.lower(), path)
                own, described = _count_begun(words, path, 1), _count_begun(words, text, len(words))
                if own or described == len(words):
                    scores[path] = max((own, described), scores.get(path, (0, 0)))
    return sorted(scores, key=scores.__getitem__, reverse=True)[:_MAX_MATCHED_COLUMNS]


def _count_begun(words: Sequence[str], text: str, needed: int) -> int:
    """Count the words that begin a word of the text, or return 0 if fewer than `needed` can.

    Splitting a text is the cost of a search, and most have too few of the words anywhere.
    """
    if text.isascii() and sum(map(text.lower().__contains__, words)) < needed:
        return 0
    spaced = f" {' '.join(words_in(text))}"
    return sum(f" {word}" in spaced for word in words)


def _facets(
    connection: Connection, worded: BitMap, passing: Mapping[str, BitMap], said: bool
) -> dict[str, list[FacetValue]]:
    """Count the commonest values of each facet.

    A facet's counts leave out its own filter, to show what another value would give.
    """
    facets = {}
    for facet in facet_names(connection) if worded else ():
        among = BitMap.intersection(worded, *(s for n, s in passing.items() if n != facet))
        sets = sets_starting(connection, facet, said=said) if among else {}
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
    counts = sorted((-among.intersection_cardinality(ids), value) for value, ids in sets.items())
    return [FacetValue(value, value, -n) for n, value in counts[:_FACET_VALUES] if n]


def _with_narrower(connection: Connection, terms: list[str], sets: Sets) -> Sets:
    """Return what the filter for each of these terms lets through."""
    return {
        term: union(sets[urn] for urn in with_narrower_terms(connection, [term]) if urn in sets)
        for term in terms
    }


def _suggestion(connection: Connection, text: str, among: BitMap) -> str | None:
    words = words_in(text)
    mended = [
        word
        if _match_word(connection, word, _Scope()).at_all
        else nearest(connection, word, (NAME, QUALIFIER, WORD)) or word
        for word in words[:5]
    ]
    proposal = " ".join([*mended, *words[5:]])
    is_better = mended != words[:5] and any(_tiers(connection, proposal, among, _Scope()))
    return proposal if is_better else None
