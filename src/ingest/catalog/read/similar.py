"""Finds one table's copies and near copies through the index, scored as `report similar` does."""

import math
import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.entries import WORD
from ingest.catalog.index.postings import ids_of, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.assets import members_of, representatives
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.figures import distinct_counts, row_count
from ingest.catalog.read.filters import present
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import fetch_among
from ingest.catalog.store.model_store import types_of
from ingest.model.field_paths import simple_path

MIN_OVERLAP = 0.7
"""The share of two tables' column names that both must have."""
COMMONPLACE = {
    *("id", "uuid", "key", "name", "title", "description", "code", "type", "status", "value"),
    *("date", "timestamp", "created", "createdat", "createdon", "createdby", "createddate"),
    *("updated", "updatedat", "updatedon", "updatedby", "updateddate", "modified", "modifiedat"),
    *("modifiedby", "modifieddate", "lastupdate", "lastupdated", "deletedat", "isdeleted"),
    *("insertedat", "loadedat", "fivetransynced", "fivetrandeleted", "airbyterawid"),
    *("airbyteextractedat", "airbytemeta", "airbytegenerationid"),
}
"""Names that unrelated tables share."""

_SCHEMA = "schemaMetadata"
_SEPARATORS = re.compile(r"[_ -]")
_WORDS = f"SELECT value, ids FROM posting WHERE kind = '{WORD}' AND origin = '{_SCHEMA}' AND value"
_LISTED, _SCORED, _CANDIDATES, _COLUMNS_READ = 5, 10, 100, 6000
_NAMES_LOOKED_UP, _LONGEST_WORD = 32, 20
_Types = dict[str, str | None]
"""The kinds of a table's columns, such as `string`, by their plain names."""


class Similar(Card, kw_only=True):
    """Names a table that has much the same columns as another."""

    score: float
    """Up to 1, which only tables with the same profiles reach."""
    reason: str


class _Type(msgspec.Struct, gc=False):
    type: dict[str, msgspec.Raw] = {}


class _Field(msgspec.Struct, gc=False, rename="camel"):
    field_path: str
    type: _Type = msgspec.field(default_factory=_Type)


class _Schema(msgspec.Struct, gc=False):
    fields: list[_Field] = []


class _Table(NamedTuple):
    members: Sequence[Current]
    types: _Types


class _Profile(NamedTuple):
    rows: int | None
    distinct: dict[str, int]


def similar_to(connection: Connection, members: Sequence[Current]) -> list[Similar]:
    """Return the tables that are most like an asset, the closest first."""
    (own,) = _tables(connection, [members])
    if members[0].removed or own.types.keys() <= COMMONPLACE:
        return []
    alike = [each for each in _candidates(connection, own) if _is_alike(own.types, each.types)]
    if not alike:
        return []
    alike.sort(key=lambda each: (-_overlap(own.types, each.types), each.members[0].urn))
    profile = _profile(connection, own)
    scored = [_scored(connection, own, profile, other) for other in alike[:_SCORED]]
    return sorted(scored, key=lambda each: (-each.score, each.urn))[:_LISTED]


def _plain(name: str) -> str:
    """Return one spelling for `CustomerID` and `customer_id`."""
    return _SEPARATORS.sub("", simple_path(name).lower())


def _tables(connection: Connection, assets: Sequence[Sequence[Current]]) -> Iterator[_Table]:
    digests = [[d for row in members if (d := row.digests.get(_SCHEMA))] for members in assets]
    texts = load_texts(connection, (digest for own in digests for digest in own))
    for members, own in zip(assets, digests, strict=True):
        types: _Types = {}
        for digest in own:
            for field in msgspec.json.decode(texts[digest], type=_Schema).fields:
                kind = next(iter(field.type.type), "NullType").rpartition(".")[2]
                types.setdefault(_plain(field.field_path), None if kind == "NullType" else kind)
        yield _Table(members, types)


def _candidates(connection: Connection, own: _Table) -> Iterator[_Table]:
    """Return the tables whose schemas have the words of the most of its columns."""
    names = [*own.types][:: math.ceil(len(own.types) / _NAMES_LOOKED_UP)]
    # A copy's differences need not be spread evenly over a sample of the names.
    needed = math.ceil(len(names) * (MIN_OVERLAP if len(names) == len(own.types) else 0.5) - 1e-9)
    others = present(connection) & ids_of(connection, "type", "dataset")
    others -= BitMap(member.id for member in own.members)
    # Each of these has the tables that lack at most that many of the names.
    lacking = [others] * (len(names) - needed + 1)
    for ids in _having(connection, names):
        lacking = [
            (now & ids) | before for now, before in zip(lacking, [BitMap(), *lacking], strict=False)
        ]
    wanted = min(_CANDIDATES, max(_COLUMNS_READ // len(own.types), _LISTED))
    likeliest = [*dict.fromkeys(id for ids in lacking for id in ids[:wanted])][:wanted]
    rows = by_id(connection, representatives(connection, BitMap(likeliest))).values()
    return _tables(connection, [*members_of(connection, rows).values()])


def _having(connection: Connection, names: Sequence[str]) -> Iterator[BitMap]:
    """Yield for each name the entities whose schemas have words that spell it, split in any way."""
    spelt = [*map(joined, names)]
    pieces = {
        name[start:end]
        for name in spelt
        for end in range(1, len(name) + 1)
        for start in (0, *range(max(end - _LONGEST_WORD, 0), end))
    }
    words: dict[str, BitMap] = {}
    for word, ids in fetch_among(connection, _WORDS, pieces):
        words[word] = words.get(word, BitMap()) | BitMap.deserialize(ids)
    for name in spelt:
        up_to = [BitMap()]
        for end in range(1, len(name) + 1):
            ends = (at for at in range(1, end) if up_to[at] and name[at:end] in words)
            longer = union(up_to[at] & words[name[at:end]] for at in ends)
            up_to.append(longer | words.get(name[:end], BitMap()))
        yield up_to[-1]


def _overlap(own: _Types, other: _Types) -> float:
    return len(own.keys() & other.keys()) / len(own.keys() | other.keys())


def _is_alike(own: _Types, other: _Types) -> bool:
    """Return whether they share enough names, and half of those that are not commonplace."""
    a, b = own.keys() - COMMONPLACE, other.keys() - COMMONPLACE
    return _overlap(own, other) >= MIN_OVERLAP and 2 * len(a & b) >= len(a | b)


def _profile(connection: Connection, table: _Table) -> _Profile:
    urns = [member.urn for member in table.members]
    rows, distinct = row_count(connection, urns), distinct_counts(connection, urns)
    return _Profile(rows.count if rows else None, {_plain(n): c for n, c in distinct.items()})


def _ratio(a: int | None, b: int | None) -> float | None:
    return None if a is None or b is None or a + b <= 0 else min(a, b) / max(a, b)


def _scored(connection: Connection, own: _Table, mine: _Profile, other: _Table) -> Similar:
    """Score a pair. Other types cost up to a fifth, as do other profiles. None cost a tenth."""
    theirs, shared = _profile(connection, other), own.types.keys() & other.types.keys()
    kinds = ((own.types[name], other.types[name]) for name in shared)
    retyped = sum(bool(a and b and a != b) for a, b in kinds)
    ratios = (_ratio(mine.distinct.get(name), theirs.distinct.get(name)) for name in shared)
    known = [ratio for ratio in ratios if ratio is not None]
    distinct = round(fmean(known), 6) if known else None
    measured = [ratio for ratio in (_ratio(mine.rows, theirs.rows), distinct) if ratio is not None]
    score = _overlap(own.types, other.types) * (1 - 0.2 * retyped / len(shared))
    score *= 0.8 + 0.2 * fmean(measured or [0.5])
    reasons = [
        f"{len(shared)} of {len(own.types | other.types)} columns shared",
        f"{retyped} of another type" if retyped else "same types",
    ]
    if mine.rows is not None and theirs.rows is not None:
        both = f"{mine.rows:,} and {theirs.rows:,} rows"
        reasons.append(f"{mine.rows:,} rows each" if mine.rows == theirs.rows else both)
    if distinct is not None:
        nearly = f"distinct counts {math.floor(100 * distinct)}% alike"
        reasons.append("same distinct counts" if distinct == 1 else nearly)
    card = card_of(other.members[0], types_of(connection))
    return card.extended(Similar, score=round(score, 2), reason="; ".join(reasons))
