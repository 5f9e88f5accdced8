"""Reads an entity closely, to tell how well it has each word of a search, and where."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.words import words_in
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.ranking.forms import DERIVED, SAME, forms_of
from ingest.catalog.read.ranking.words import WEIGHTS, Sighting, Word
from ingest.catalog.store.model_store import types_of
from ingest.model.field_paths import simple_path
from ingest.model.registry import columns_in

_WIDE = 0.2
_WHOLE_NAME = 0.5
"""A name that the search covers counts this much more than one of which it has next to nothing."""


class Match(NamedTuple):
    """Holds the best place at which an entity has a word."""

    points: float
    place: str
    spelling: str


@dataclass
class Candidate:
    """Holds an entity with what it matches."""

    row: Current
    columns: list[tuple[str, ...]]
    """The words of each column's name."""
    matches: dict[str, Match]
    notes: list[str] = field(default_factory=list)
    """What lifts or sinks it."""

    @cached_property
    def points(self) -> float:
        return sum(match.points for match in self.matches.values())

    @cached_property
    def schema(self) -> str:
        """Return what the tables of one schema, platform and environment have in common."""
        platform, _, rest = self.row.urn.partition(",")
        name, _, env = rest.rpartition(",")
        is_table = platform.startswith("urn:li:dataset:")
        return f"{platform},{name.rpartition('.')[0]},{env}" if is_table else self.row.urn

    @cached_property
    def name(self) -> tuple[str, ...]:
        """Return the words of its own name."""
        label = self.row.label or ""
        is_table = self.row.urn.startswith("urn:li:dataset:")
        return _words(label.rpartition(".")[2] if is_table else label)

    def matching_columns(self) -> list[str]:
        """Return the columns that are the best match for a word."""
        places = dict.fromkeys(match.place for match in self.matches.values())
        return [place.removeprefix("column ") for place in places if place.startswith("column ")]

    def why(self) -> list[str]:
        """Return the words by their places, as in `column cust_id: customer (cust)`."""
        by_place = defaultdict(list)
        for word, (_, place, spelling) in self.matches.items():
            is_same = forms_of(word).get(spelling) == SAME
            by_place[place].append(word if is_same else f"{word} ({spelling})")
        return [*(f"{place}: {', '.join(words)}" for place, words in by_place.items()), *self.notes]


def read_closely(
    connection: Connection, rows: Iterable[Current], words: Sequence[Word]
) -> dict[int, Candidate]:
    """Return each entity with its best match for each word that it has.

    The index cannot tell a column's name from its description, nor how much of a name matches.
    """
    aspects, rows = types_of(connection).aspects, [*rows]
    lists = [name for name, aspect in aspects.items() if aspect.columns]
    assets = members_of(connection, rows)
    bodies = bodies_of(connection, chain(*assets.values()), lists)
    meanings = defaultdict(list)
    for word in words:
        for spelling, closeness in word.forms.items():
            meanings[spelling].append((word, closeness))
    found, ids = {}, BitMap(row.id for row in rows)
    seen = defaultdict(list)
    for word in words:
        for sighting in word.sightings:
            for id in sighting.ids & ids:
                seen[id].append((word, sighting))
    for row in rows:
        paths = [
            column["fieldPath"]
            for member in assets[row.urn]
            for name, body in bodies[member.urn].items()
            for column in columns_in(aspects[name], body)
        ]
        found[row.id] = each = Candidate(row, [*map(_words, paths)], {})
        offers = [*_in_name(each.name, "name", WEIGHTS["name"], meanings)]
        # Among hundreds of columns, one that matches says less.
        width = 1 - _WIDE * min(math.log10(1 + len(paths)) / 3, 1)
        for path, column in zip(paths, each.columns, strict=True):
            if not meanings.keys().isdisjoint(column):
                place = f"column {simple_path(path)}"
                offers += _in_name(column, place, WEIGHTS["column"] * width, meanings)
        offers += _in_index(seen[row.id], has_columns=bool(paths))
        for text, match in sorted(offers, key=lambda offer: -offer[1].points):
            each.matches.setdefault(text, match)
    return found


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    return tuple(words_in(simple_path(name)))


def _in_name(
    name: Sequence[str], place: str, weight: float, meanings: Mapping[str, list[tuple[Word, float]]]
) -> Iterator[tuple[str, Match]]:
    found = [(part, *meaning) for part in name for meaning in meanings.get(part, ())]
    covered = len({part for part, _, closeness in found if closeness >= DERIVED})
    for part, word, closeness in found:
        points = word.weight * closeness * weight * (1 + _WHOLE_NAME * covered / len(name))
        yield word.text, Match(points, place, part)


def _in_index(
    seen: Iterable[tuple[Word, Sighting]], *, has_columns: bool
) -> Iterator[tuple[str, Match]]:
    # Of equals the first counts, and a label's own name says more than its URN does.
    for word, (place, closeness, spelling, _, label) in sorted(seen, key=lambda s: not s[1].label):
        # Were it in a column's name, that would be the better match.
        where = "column's description" if place == "column" and has_columns else place
        shown = f"definition of {label}" if place == "term's definition" else label
        yield word.text, Match(word.weight * closeness * WEIGHTS[where], shown or where, spelling)
