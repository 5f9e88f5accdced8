"""Pairs what went with what came in one run, where that looks like a rename. Pure.

A likeness is only ever suggested to a person.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from ingest.catalog.replay.claim import BodyStore
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.replay.rename_diff import column_types
from ingest.model.urn import entity_type_of, platform_of

SUSPECTED_RENAME = (
    "This looks like a rename. If it is one, this carries the curation over after the run"
)

Columns = Mapping[str, Any]
"""Each column's type, in order."""


class Looks(NamedTuple):
    """Holds what an entity is recognised by."""

    columns: Columns
    definition: str = ""
    """Of a glossary term."""


def looks_of(state: Snapshot, bodies: BodyStore) -> Looks:
    """Return what an entity in this state is recognised by."""
    term = state.aspects.get("glossaryTermInfo")
    definition = bodies.get(term).get("definition", "") if term else ""
    return Looks(column_types(state, bodies), definition)


def alike_entities(went: Mapping[str, Looks], came: Mapping[str, Looks]) -> dict[str, str]:
    """Return the one entity that came and is like each that went, if no other is like either.

    Tables are alike if they have the same columns, or else the same types in order and most names.
    """
    pairs, matched = dict[str, str](), set[str]()
    for olds, news in _grouped(went, came, lambda looks: frozenset(looks.columns)):
        matched.update(olds, news)
        if len(olds) == len(news) == 1:
            pairs[olds[0]] = news[0]
    went, came = ({u: v for u, v in side.items() if u not in matched} for side in (went, came))
    for olds, news in _grouped(went, came, lambda looks: (*looks.columns.values(),)):
        if len(olds) == len(news) == 1:
            before, after = went[olds[0]].columns, came[news[0]].columns
            if 2 * sum(map(str.__eq__, before, after)) > len(before):
                pairs[olds[0]] = news[0]
    return pairs


def _grouped(
    went: Mapping[str, Looks], came: Mapping[str, Looks], key: Callable[[Looks], Hashable]
) -> Iterable[tuple[list[str], list[str]]]:
    """Return the groups with one key that have members on both sides."""
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, entities in enumerate((went, came)):
        for urn, looks in entities.items():
            if looks.columns or looks.definition:
                kind = entity_type_of(urn), platform_of(urn)
                groups[kind, looks.definition, key(looks)][side].append(urn)
    return [group for group in groups.values() if all(group)]


def alike_columns(before: Columns, after: Columns) -> dict[str, str]:
    """Return the column that came with the type and in the place of each that went.

    A place is told by the columns that stay, so that a drop further up does not shift it.
    """
    places: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (columns, others) in enumerate(((before, after), (after, before))):
        staying = 0
        for name, kind in columns.items():
            if name in others:
                staying += 1
            else:
                places[staying, kind, name.count(".")][side].append(name)
    even = (
        zip(olds, news, strict=True) for olds, news in places.values() if len(olds) == len(news)
    )
    return {old: new for pairs in even for old, new in pairs}
