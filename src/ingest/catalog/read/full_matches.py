"""Finds the entities that have every word of a search."""

from collections.abc import Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import (
    COMPOUND,
    EXACT,
    NAME,
    QUALIFIER,
    WORD,
)
from ingest.catalog.index.postings import (
    ids_of,
    known_values,
    sets_of,
    sets_starting,
    union,
    words_starting,
)
from ingest.catalog.index.words import joined, parts_of, runs_in, words_in
from ingest.catalog.read.assets import representatives
from ingest.catalog.read.names import FACET_OF_TYPE, nearest
from ingest.catalog.read.ranking.forms import ABBREVIATED, forms_of
from ingest.model.urn import entity_type_of

MAX_CHARACTERS = 2000
MAX_WORDS = 32
EXACT_TIERS = 2
MAX_COMPLETIONS = 1000
"""A prefix stands for this many words of each kind, in alphabetical order."""

_MAX_LABELS = 100
_MAX_JOINED = 200
_MIN_INFLECTED = 4
_INFLECTIONS = (("s", ""), ("es", ""), ("ies", "y"), ("y", "ies"), ("", "s"), ("", "es"))


class Scope(NamedTuple):
    """Says which of an entity's words count."""

    names_only: bool = False
    said: bool = False
    """None that it inherits, or shares with its asset."""


class NamedLabel(NamedTuple):
    """Holds a term, tag, owner or domain, with the entities that have it."""

    facet: str
    urn: str
    name: str
    carriers: BitMap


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


def tiers_of(connection: Connection, text: str, among: BitMap, scope: Scope) -> list[BitMap]:
    """Return the entities that have every word, from the closest kind of match to the loosest.

    The first `EXACT_TIERS` have the text as their name. Blank text matches all.
    """
    check_length(text)
    text = text.strip()
    if not text:
        return [among]
    if text.startswith("urn:li:") and "\0" not in text and (row := by_urn(connection, [text])):
        ids = BitMap([row[text].id])
        return [among & (ids if scope.said else representatives(connection, ids))]
    runs = [*dict.fromkeys(runs_in(text))]
    if has_too_many_words(text):
        raise ConfigError(f"A search may have {MAX_WORDS} words at most.")
    if not runs:
        return []
    match = _Match(among, among, among, among)
    # Short words have the most completions, and are often not needed.
    for run in sorted(runs, key=len, reverse=True):
        if match.at_all:
            match &= _match_run(connection, run, scope)
    name, said = joined(text), scope.said
    exact = (
        ids_of(connection, EXACT, *names, said=said) for names in ([name], other_numbers(name))
    )
    tiers = [*(among & ids for ids in exact), *match]
    if not match.in_dotted_name:
        # Typed without its separators, as in `customerord`.
        begun = sets_starting(connection, EXACT, name, _MAX_JOINED, said=said)
        tiers.append(among & union(begun.values()))
    return tiers


def check_length(text: str) -> None:
    """Raise if the text is too long for any search."""
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"A search may have {MAX_CHARACTERS:,} characters at most.")


def has_too_many_words(text: str) -> bool:
    """Return whether the text has more words than a full match may have."""
    return sum(len(parts_of(run)) for run in {*runs_in(text)}) > MAX_WORDS


def _match_run(connection: Connection, run: str, scope: Scope) -> _Match:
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


def _match_word(connection: Connection, word: str, scope: Scope) -> _Match:
    names_only, said = scope
    whole = dict.fromkeys((NAME, QUALIFIER, WORD), BitMap())
    begun = dict(whole)
    for kind in (NAME, QUALIFIER) if names_only else whole:
        # A number is the start of too many others to mean them, except while a name is typed.
        limit = 0 if word.isdigit() and not names_only else MAX_COMPLETIONS
        whole[kind], begun[kind] = words_starting(connection, kind, word, limit, said=said)
        if others := [other for other in other_numbers(word) if not other.startswith(word)]:
            begun[kind] = begun[kind] | ids_of(connection, kind, *others, said=said)
    named = begun[NAME] | begun[QUALIFIER]
    labelled = BitMap() if names_only else _labelled(connection, begun[NAME], said)
    return _Match(whole[NAME], named, union(whole.values()), named | begun[WORD] | labelled)


def other_numbers(word: str) -> list[str]:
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


def labels_named(connection: Connection, words: Sequence[str]) -> list[NamedLabel]:
    """Return the terms, tags, owners and domains in use whose names have one of the words."""
    matches = [_match_word(connection, word, Scope(names_only=True)) for word in words]
    labels = ids_of(connection, "type", *FACET_OF_TYPE)
    named = union((match.at_all & labels)[:_MAX_LABELS] for match in matches)
    rows = {row.urn: row for row in by_id(connection, named).values() if not row.removed}
    return [
        NamedLabel(facet, urn, rows[urn].label or urn, carriers)
        for facet in dict.fromkeys(FACET_OF_TYPE.values())
        for urn, carriers in sorted(sets_of(connection, facet, rows).items())
    ]


def suggestion(connection: Connection, text: str, among: BitMap) -> str | None:
    """Return a spelling of the text that has full matches, if one is near."""
    words = words_in(text)
    mended = [
        word
        if _is_spelt_right(connection, word)
        else nearest(connection, word, (NAME, QUALIFIER, WORD)) or word
        for word in words[:5]
    ]
    proposal = " ".join([*mended, *words[5:]])
    is_better = mended != words[:5] and any(tiers_of(connection, proposal, among, Scope()))
    return proposal if is_better else None


def _is_spelt_right(connection: Connection, word: str) -> bool:
    """Return whether the catalog has a word, or its abbreviation, or what it abbreviates."""
    if _match_word(connection, word, Scope()).at_all:
        return True
    forms = [form for form, closeness in forms_of(word).items() if closeness >= ABBREVIATED]
    return bool(known_values(connection, (NAME, QUALIFIER, WORD), forms))
