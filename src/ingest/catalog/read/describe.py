"""Sums up an asset: what it is, whether it can be used, and what it holds."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.entries import facet_value, short_name
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.asset_health import Health, health_of
from ingest.catalog.read.assets import asset_description, members_of
from ingest.catalog.read.cards import Card, bodies_of, card_of, cards_of
from ingest.catalog.read.columns import SchemaColumn, asset_columns
from ingest.catalog.read.figures import LastRun, RowCount, last_run, last_update, row_count
from ingest.catalog.read.filters import REFERENCE_FACETS, UNLISTED_TYPES, filtered, listed
from ingest.catalog.read.inherited import ColumnMark
from ingest.catalog.read.names import find, resolve
from ingest.catalog.read.recent_use import RecentUse, recent_use
from ingest.catalog.read.relations import ancestors_of, tests_of
from ingest.catalog.read.walker import Walker
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.series import newest_points
from ingest.catalog.store.series_scan import LAST_TIME
from ingest.model import Json
from ingest.model.links import Column, column_of, holder_of
from ingest.model.registry import Direction, values_at
from ingest.model.urn import entity_type_of

Outcome = Literal["failed", "error", "warned", "passed"]

_MAX_COUNTED, _NEAREST, _TEST_EVENTS = 1000, 10, 5
_OUTCOMES: dict[str, Outcome] = {"FAILURE": "failed", "ERROR": "error", "SUCCESS": "passed"}
_WORST_FIRST = ("failed", "error", "warned", None, "passed")


class Label(msgspec.Struct):
    """Names a tag, a glossary term or a domain."""

    urn: str
    name: str


class Owner(Label):
    """Names a user or a group that owns an asset."""

    roles: list[str]
    """Such as `TECHNICAL_OWNER`."""


class Link(msgspec.Struct):
    """Leads to a page about an asset."""

    url: str
    label: str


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


class Asset(Card, kw_only=True):
    """Describes an entity, together with the other members of its asset."""

    subtype: str | None
    """Such as `View`."""
    description: str | None
    siblings: list[str]
    """The other members, such as a table's dbt model. Every field covers them too."""
    former_names: list[str]
    """The URNs that it had before it was renamed."""
    parents: list[Card]
    """What it is a part of, outermost first."""
    url: str | None
    """Where its own system shows it."""
    links: list[Link]
    owners: list[Owner]
    domains: list[Label]
    tags: list[Label]
    terms: list[Label]
    deprecation: str | None
    """None unless it is deprecated. Then it is what is said of that, which may be empty."""
    health: Health
    last_updated: str | None
    """When a table's rows last changed, as far as a log, a build or a job's run has shown."""
    last_run: LastRun | None
    rows: RowCount | None
    uses: int
    """Its queries or views on its busiest recent day, by which search ranks it."""
    usage: RecentUse
    upstream: Reach
    downstream: Reach
    labelled: int | None
    """For a tag, a term, a domain or an owner, the number of assets that have it."""
    tests: list[AssetTest]
    """Those that do not pass come first."""
    columns: list[AssetColumn]


def describe(connection: Connection, name: str) -> Asset:
    """Return all that a newcomer would ask about an entity. A column's URN means its table."""
    asked = find(connection, holder_of(resolve(connection, name)), referred=True)
    members, types = members_of(connection, [asked])[asked.urn], types_of(connection)
    row, urns = members[0], [member.urn for member in members]
    bodies = [*bodies_of(connection, members).values()]
    card, walker = card_of(row, types), Walker(connection, row)
    for platform in _gathered(bodies, "dataPlatformInstance.platform"):
        card.platform = card.platform or facet_value("platform", platform)
    deprecations = (deprecation_details(aspects.get("deprecation")) for aspects in bodies)
    urls = (url for aspects in bodies for url in _gathered(aspects.values(), "externalUrl"))
    links = {link["url"]: link for link in _gathered(bodies, "institutionalMemory.elements")}
    places = [Column(urn, "") for urn in urns]
    feeding = {step.there.urn for step in walker.steps([walker.place(places[0])], "upstream")}
    jobs = [urn for urn in feeding if entity_type_of(urn) == "dataJob"]
    return card.extended(
        Asset,
        subtype=next(iter(_gathered(bodies, "subTypes.typeNames")), None),
        description=asset_description(bodies, types),
        siblings=urns[1:],
        former_names=sorted(moves_about(connection, urns).earlier_names(urns) - {*urns}),
        parents=ancestors_of(connection, row.id),
        url=next((url for url in urls if isinstance(url, str)), None),
        links=[Link(url, link.get("description") or "") for url, link in links.items()],
        owners=_owners(connection, bodies),
        domains=_labels(connection, _gathered(bodies, "domains.domains")),
        tags=_labels(connection, _gathered(bodies, "globalTags.tags.tag")),
        terms=_labels(connection, _gathered(bodies, "glossaryTerms.terms.urn")),
        deprecation=next((text for text in deprecations if text is not None), None),
        health=health_of(connection, row.urn) if row.exists else Health(row.urn, None, [], []),
        last_updated=last_update(connection, urns, jobs) if card.type == "dataset" else None,
        last_run=last_run(connection, urns),
        rows=row_count(connection, urns),
        uses=max(member.uses for member in members),
        usage=recent_use(connection, places, dict(zip(urns, members, strict=True))),
        upstream=_reach(connection, walker, row, "upstream"),
        downstream=_reach(connection, walker, row, "downstream"),
        labelled=_count_labelled(connection, card),
        tests=_tests(connection, members),
        columns=_columns(connection, asset_columns(connection, row)),
    )


def _gathered(bodies: Iterable[Json], path: str) -> list[Any]:
    return [value for body in bodies for value in values_at(body, path)]


def _labels(connection: Connection, urns: Iterable[str]) -> list[Label]:
    """Return each label once, without the deleted ones."""
    urns = [*dict.fromkeys(urns)]
    cards = cards_of(connection, urns)
    live = (urn for urn in urns if urn not in cards or not cards[urn].deleted)
    return [Label(urn, cards[urn].name if urn in cards else short_name(urn)) for urn in live]


def _owners(connection: Connection, bodies: Sequence[Json]) -> list[Owner]:
    roles: dict[str, set[str]] = {}
    for owner in _gathered(bodies, "ownership.owners"):
        role = (owner.get("typeUrn") or owner["type"]).rpartition(":")[2]
        roles.setdefault(owner["owner"], set()).add(role.removeprefix("__system__").upper())
    named = _labels(connection, roles)
    return [Owner(each.urn, each.name, sorted(roles[each.urn])) for each in named]


def _columns(connection: Connection, columns: Sequence[SchemaColumn]) -> list[AssetColumn]:
    def urns(column: SchemaColumn, kind: str) -> list[str]:
        own = column.tags if kind == "tag" else column.terms
        return [*own, *(mark.value for mark in column.inherited if mark.kind == kind)]

    every = (urn for column in columns for kind in ("tag", "term") for urn in urns(column, kind))
    labels = {label.urn: label for label in _labels(connection, every)}
    return [
        AssetColumn(
            name=column.path,
            type=column.type,
            nullable=column.nullable,
            is_key=column.is_key,
            refers_to=column.refers_to,
            description=(
                mark.value if (mark := column.inherited_description) else column.description or None
            ),
            tags=[labels[urn] for urn in urns(column, "tag") if urn in labels],
            terms=[labels[urn] for urn in urns(column, "term") if urn in labels],
            inherited=[m for m in column.inherited if m.kind == "description" or m.value in labels],
            deprecation=column.deprecation,
        )
        for column in columns
    ]


def _reach(connection: Connection, walker: Walker, row: Current, direction: Direction) -> Reach:
    start = walker.place(Column(row.urn, ""))
    walk = walker.walk(start, direction, None, _MAX_COUNTED)
    beside = {step.there.urn for step in walker.steps([start], direction)} - {start.urn}
    reached = beside | {place.urn for place in walk.reached} - {start.urn}
    live = {urn for urn in reached if not walker.rows[urn].removed}
    direct, types = sorted(beside & live), types_of(connection)
    nearest = [card_of(walker.rows[urn], types) for urn in direct[:_NEAREST]]
    return Reach(len(direct), len(live), walk.is_cut, nearest)


def _count_labelled(connection: Connection, card: Card) -> int | None:
    for facet, kinds in REFERENCE_FACETS.items():
        if card.type in kinds:
            having = filtered(connection, {facet: [card.urn]})[facet] & listed(connection)
            return len(having - ids_of(connection, "type", *UNLISTED_TYPES))
    return None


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
