"""Sums up an asset: what it is, whether it can be used, and what it holds."""

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.read.assertions import AssetTest, load_tests
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.columns import SchemaColumn, asset_columns
from ingest.catalog.read.inherited import ColumnMark
from ingest.catalog.read.names import find, resolve
from ingest.catalog.read.relations import tests_of
from ingest.catalog.read.summary import Label, Summary, summarize
from ingest.catalog.read.walker import Walker
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column, holder_of
from ingest.model.registry import Direction

_MAX_COUNTED, _NEAREST = 1000, 10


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
        tests=[
            each.test
            for each in load_tests(connection, tests_of(connection, [m.id for m in members]))
        ],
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


def _reach(connection: Connection, walker: Walker, row: Current, direction: Direction) -> Reach:
    start = walker.place(Column(row.urn, ""))
    walk = walker.walk(start, direction, None, _MAX_COUNTED)
    beside = {step.there.urn for step in walker.steps([start], direction)} - {start.urn}
    reached = beside | {place.urn for place in walk.reached} - {start.urn}
    live = {urn for urn in reached if not walker.rows[urn].removed}
    direct, types = sorted(beside & live), types_of(connection)
    nearest = [card_of(walker.rows[urn], types) for urn in direct[:_NEAREST]]
    return Reach(len(direct), len(live), walk.is_cut, nearest)
