"""Chooses a search's partial matches, and puts them in order.

The index gives every entity a rough score. The best of them are then read, and scored closely.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import QUALIFIER, USES
from ingest.catalog.index.postings import ids_of, sets_of, sets_starting
from ingest.catalog.index.words import words_in
from ingest.catalog.read.asset_health import health_sets
from ingest.catalog.read.filters import UNLISTED_TYPES, deprecated
from ingest.catalog.read.joins import partners_of
from ingest.catalog.read.ranking.candidates import Candidate, read_closely
from ingest.catalog.read.ranking.forms import SAME, forms_of
from ingest.catalog.read.ranking.question import Question
from ingest.catalog.read.ranking.tally import Tally
from ingest.catalog.read.ranking.words import WEIGHTS, Word, look_up

MAX_AFTER_KEYWORDS = 10
"""The partial matches that may follow the full ones of a keyword search."""

_READ_CLOSELY, _GOOD_MATCHES, _MAX_PARTNERS, _MAX_BESIDE = 40, 5, 20, 8
_READ_FOR_KEYWORDS = 20
_STEPS = 100
"""The rough points for the rarest word in a name."""
_WEAKEST, _WEAKEST_AFTER_KEYWORDS = 0.2, 0.35
"""The share of the best score that a partial match needs."""
_JOINED, _SHARES_KEY, _SAME_SCHEMA = 0.6, 0.45, 0.25
"""The share that a table gets of the points that a good match adds to its own."""
_NEAR = 0.2
"""And so much of the points that both have counts as added too."""
_MOST_USED, _UNHEALTHY, _SUNK = 0.25, 0.1, 0.5
_KEY_ENDINGS = ("id", "key", "code", "no", "num", "number", "sk", "fk", "uuid")


_Partners = Mapping[int, Mapping[int, int]]


class Ranking(NamedTuple):
    """Holds the partial matches of a search."""

    ids: BitMap
    best: list[Candidate]
    """The first of them, in order."""
    tally: Tally
    """Gives the order of the others."""
    words: list[Word]


def no_ranking() -> Ranking:
    """Return the ranking of a search that has no partial matches."""
    return Ranking(BitMap(), [], Tally(), [])


def rank(connection: Connection, question: Question, among: BitMap, full: BitMap) -> Ranking:
    """Return the partial matches among these entities. `full` has the full ones."""
    words = look_up(connection, question.weights, among)
    if not words:
        return no_ranking()
    tally, scale = Tally(), _STEPS / max(word.weight for word in words)
    for word in words:
        tally.add_best(
            (math.ceil(scale * word.weight * WEIGHTS[each.place] * each.closeness), each.ids)
            for each in word.sightings
        )
    most, _ = next(tally.falling(among))
    is_extra = bool(full) and not question.is_sentence
    weakest = _WEAKEST_AFTER_KEYWORDS if is_extra else _WEAKEST
    ids = tally.at_least(math.ceil(most * weakest), among)
    if is_extra and ids <= full:
        return no_ranking()
    sunk = deprecated(connection) | ids_of(connection, "type", *UNLISTED_TYPES)
    tally.halve(sunk)
    may_span_tables = len(words) > 1 and not is_extra
    count = _READ_CLOSELY if may_span_tables else len(full) + _READ_FOR_KEYWORDS
    first = _first(connection, tally, ids, count)
    found = read_closely(connection, by_id(connection, first).values(), words)
    good = sorted((found[id] for id in first - sunk), key=lambda c: (-c.points, c.row.urn))
    good = good[:_GOOD_MATCHES]
    partners = partners_of(connection, [each.row.id for each in good])
    if may_span_tables or (partners and not is_extra):
        others = _near(connection, good, partners, tally, among - first - sunk)
        found |= read_closely(connection, by_id(connection, others).values(), words)
    unhealthy, scores = _unhealthy(connection), {}
    for id, each in found.items():
        score = each.points + _lift_by_joins(each, good, partners)
        score *= 1 + _MOST_USED * min(math.log10(1 + each.row.uses) / 4, 1)
        scores[id] = score * (1 - _UNHEALTHY * (id in unhealthy)) * (_SUNK if id in sunk else 1)
    explained = (id for id, each in found.items() if each.matches or each.notes)
    order = sorted(
        (id for id in explained if id not in full), key=lambda id: (-scores[id], found[id].row.urn)
    )
    order = order[:MAX_AFTER_KEYWORDS] if is_extra else order
    ids = BitMap(order) if is_extra else (ids - full) | BitMap(order)
    return Ranking(ids, [found[id] for id in order], tally, words)


def _first(connection: Connection, tally: Tally, ids: BitMap, count: int) -> BitMap:
    """Return those with the most points, and of equals the most used."""
    first = BitMap()
    for _, equals in tally.falling(ids):
        if len(first) + len(equals) > count:
            for band in (*reversed(sets_starting(connection, USES).values()), equals):
                if len(first) < count:
                    first |= ((equals & band) - first)[: count - len(first)]
            break
        first |= equals
    return first


def _near(
    connection: Connection,
    good: Sequence[Candidate],
    partners: _Partners,
    tally: Tally,
    among: BitMap,
) -> BitMap:
    """Return the tables that good matches may lift: their partners, and some in their schemas."""
    usual = sorted((-n, id) for each in partners.values() for id, n in each.items() if id in among)
    near = BitMap(id for _, id in usual[:_MAX_PARTNERS])
    schemas = {(each.row.label or "").rpartition(".")[0] for each in good}
    for words in filter(None, ({*words_in(schema)} for schema in schemas)):
        beside = among.intersection(*sets_of(connection, QUALIFIER, words).values())
        is_small = len(beside) <= _MAX_BESIDE
        near |= beside if is_small else _first(connection, tally, beside, _MAX_BESIDE)
    return near


def _unhealthy(connection: Connection) -> BitMap:
    sets = health_sets(connection)
    return sets["failing"] | sets["warning"] | sets["upstream"]


def _lift_by_joins(table: Candidate, good: Sequence[Candidate], partners: _Partners) -> float:
    """Return the points that a table gets for the good match which it goes best with.

    A question often spans tables, so that is the match with the words which this one lacks.
    """
    lift, note = max(_lifts(table, good, partners), default=(0, ""))
    table.notes += [note] * bool(note)
    return lift


def _lifts(
    table: Candidate, good: Sequence[Candidate], partners: _Partners
) -> Iterator[tuple[float, str]]:
    own = {word: match.points for word, match in table.matches.items()}
    for other in (each for each in good if each is not table):
        if table.row.id in partners.get(other.row.id, ()):
            share, note = _JOINED, f"joins {other.row.label}"
        elif table.schema != other.schema:
            continue
        elif _refers_to(table, other) or _refers_to(other, table):
            share, note = _SHARES_KEY, f"shares a key with {other.row.label}"
        else:
            share, note = _SAME_SCHEMA, ""
        added = sum(max(m.points - own.get(word, 0), 0) for word, m in other.matches.items())
        if table.matches or note:
            yield share * (added + _NEAR * min(other.points, table.points)), note


def _refers_to(table: Candidate, other: Candidate) -> bool:
    """Return whether a column is named for the other table, or is a key that it has too."""
    name, columns = other.name, {*other.columns}
    for column in table.columns:
        is_key = len(column) > 1 and column[-1] in _KEY_ENDINGS
        about = column[:-1] if is_key else column
        is_named = name and (is_key or len(about) == 1) and _is_same(about[-1], name[-1])
        if is_named or (is_key and column in columns):
            return True
    return False


def _is_same(word: str, other: str) -> bool:
    return word[:2] == other[:2] and forms_of(other).get(word) == SAME
