"""Sums up an asset: what it is, whether it can be used, and what it holds."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.columns import SchemaColumn, asset_columns
from ingest.catalog.read.inherited import ColumnMark
from ingest.catalog.read.names import find, resolve
from ingest.catalog.read.relations import tests_of
from ingest.catalog.read.summary import Label, Summary, summarize
from ingest.catalog.read.walker import Walker
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.series import newest_points
from ingest.catalog.store.series_scan import LAST_TIME
from ingest.model import Json
from ingest.model.links import Column, column_of, holder_of
from ingest.model.registry import Direction, values_at

Outcome = Literal["failed", "error", "warned", "passed"]

_MAX_COUNTED, _NEAREST, _TEST_EVENTS = 1000, 10, 5
_OUTCOMES: dict[str, Outcome] = {"FAILURE": "failed", "ERROR": "error", "SUCCESS": "passed"}
_WORST_FIRST = ("failed", "error", "warned", None, "passed")


class AssetColumn(msgspec.Struct, kw_only=True):
    """Describes a column, with all that is said of it and all that it inherits."""

    name: str
    """A nested field's has dots."""
    type: str
    nullable: bool
    is_key: bool
    refers_to: str | None
    """The URN of the table that its foreign key leads to."""
    description: str | None
    tags: list[Label]
    terms: list[Label]
    inherited: list[ColumnMark]
    """Those of its description, tags and terms that came along lineage, each with its origin."""
    deprecation: str | None
    former_names: list[str]


class AssetTest(msgspec.Struct):
    """Describes a test of an asset, with its newest result."""

    urn: str
    name: str
    columns: list[str]
    result: Outcome | None = None
    time: str | None = None


class Reach(msgspec.Struct):
    """Counts the assets and jobs that lineage leads to in one direction."""

    direct: int
    total: int
    truncated: bool
    """There are more than `total`."""
    nearest: list[Card]
    """The first 10 of the direct ones."""


class Asset(Summary, kw_only=True):
    """Describes an entity, together with the other members of its asset."""

    upstream: Reach
    downstream: Reach
    tests: list[AssetTest]
    """Those that do not pass come first."""
    columns: list[AssetColumn]


def describe(connection: Connection, name: str) -> Asset:
    """Return all that a newcomer would ask about an entity. A column's URN means its table."""
    asked = find(connection, holder_of(resolve(connection, name)), referred=True)
    members = members_of(connection, [asked])[asked.urn]
    row, walker = members[0], Walker(connection, members[0])
    return summarize(connection, members, with_queries=True).extended(
        Asset,
        upstream=_reach(connection, walker, row, "upstream"),
        downstream=_reach(connection, walker, row, "downstream"),
        tests=_tests(connection, members),
        columns=[*map(_column, asset_columns(connection, row))],
    )


def _column(column: SchemaColumn) -> AssetColumn:
    def labels(own: list[str], kind: str) -> list[Label]:
        urns = [*own, *(mark.value for mark in column.inherited if mark.kind == kind)]
        return [Label(urn, column.label_names[urn]) for urn in urns]

    inherited = column.inherited_description
    return AssetColumn(
        name=column.path,
        type=column.type,
        nullable=column.nullable,
        is_key=column.is_key,
        refers_to=column.refers_to,
        description=inherited.value if inherited else column.description or None,
        tags=labels(column.tags, "tag"),
        terms=labels(column.terms, "term"),
        inherited=column.inherited,
        deprecation=column.deprecation,
        former_names=column.former_names,
    )


def _gathered(bodies: Iterable[Json], path: str) -> list[Any]:
    return [value for body in bodies for value in values_at(body, path)]


def _reach(connection: Connection, walker: Walker, row: Current, direction: Direction) -> Reach:
    start = walker.place(Column(row.urn, ""))
    walk = walker.walk(start, direction, None, _MAX_COUNTED)
    beside = {step.there.urn for step in walker.steps([start], direction)} - {start.urn}
    reached = beside | {place.urn for place in walk.reached} - {start.urn}
    live = {urn for urn in reached if not walker.rows[urn].removed}
    direct, types = sorted(beside & live), types_of(connection)
    nearest = [card_of(walker.rows[urn], types) for urn in direct[:_NEAREST]]
    return Reach(len(direct), len(live), walk.is_cut, nearest)


def _tests(connection: Connection, members: Sequence[Current]) -> list[AssetTest]:
    rows = by_id(connection, tests_of(connection, [member.id for member in members])).values()
    infos = bodies_of(connection, rows, ["assertionInfo"])
    tests = {urn: _test(urn, aspects["assertionInfo"]) for urn, aspects in infos.items()}
    series = ["assertionRunEvent"]
    newest = newest_points(connection, [*tests], Timeline(connection), series, _TEST_EVENTS)
    texts = load_texts(
        connection, (d for own in newest.values() for _, s in own for d in s.digests)
    )
    for urn, values in newest.items():
        for event in (stored.body(texts) for _, stored in values):
            if result := _outcome(event):
                time = min(max(event["timestampMillis"], 0), LAST_TIME)
                tests[urn].result, tests[urn].time = result, iso_time(time)
    return sorted(tests.values(), key=lambda t: (_WORST_FIRST.index(t.result), t.name, t.urn))


def _test(urn: str, info: Json) -> AssetTest:
    details = [part for part in info.values() if isinstance(part, dict)]
    fields = [*_gathered(details, "field"), *_gathered(details, "fields")]
    names = [info.get("description"), *_gathered(details, "nativeType"), info["type"]]
    columns = (column_of(field).name for field in fields if isinstance(field, str))
    return AssetTest(urn, str(next(filter(None, names))), [*dict.fromkeys(filter(None, columns))])


def _outcome(event: Json) -> Outcome | None:
    """Return a test's result, if the event has one. A success with a severity is a warning."""
    result = next((_OUTCOMES.get(str(kind)) for kind in values_at(event, "result.type")), None)
    return "warned" if result == "passed" and any(values_at(event, "result.severity")) else result
