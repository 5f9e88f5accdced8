"""Says what an asset is and whether it can be used. `describe` adds its long lists to this."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.asset_health import Health, health_of
from ingest.catalog.read.assets import asset_description
from ingest.catalog.read.cards import Card, bodies_of
from ingest.catalog.read.columns import label_names
from ingest.catalog.read.figures import LastRun, RowCount, last_run
from ingest.catalog.read.filters import REFERENCE_FACETS, UNLISTED_TYPES, filtered, listed
from ingest.catalog.read.heading import deprecation_of, placed_card
from ingest.catalog.read.recent_use import RecentUse, recent_use
from ingest.catalog.read.relations import ancestors_of
from ingest.catalog.read.signals import Figures, figures_of
from ingest.catalog.read.similar import Similar, similar_to
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.renamed import moves_about
from ingest.model import Json
from ingest.model.links import Column
from ingest.model.registry import values_at

_WITH_COLUMNS = {"schemaMetadata", "editableSchemaMetadata", "upstreamLineage", "inputFields"}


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


class Summary(Card, kw_only=True):
    """Says what an entity is and whether it can be used."""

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
    replacement: Card | None
    """What to use instead, if it is deprecated and the catalog has that."""
    health: Health
    last_updated: str | None
    """When a table's rows last changed, as far as a log, a build or a job's run has shown."""
    last_run: LastRun | None
    rows: RowCount | None
    uses: int
    """Its queries or views on its busiest recent day, by which search ranks it."""
    usage: RecentUse
    labelled: int | None
    """For a tag, a term, a domain or an owner, the number of assets that have it."""
    similar: list[Similar]
    """The five tables that are most like it, at most."""


def summarize(
    connection: Connection, members: Sequence[Current], *, with_queries: bool = False
) -> Summary:
    """Sum up the asset that has these members. Its use lists queries only `with_queries`."""
    row, urns = members[0], [member.urn for member in members]
    names = {name for member in members for name in member.digests} - _WITH_COLUMNS
    bodies = [*bodies_of(connection, members, names).values()]
    card, deprecation = placed_card(connection, members), deprecation_of(connection, members)
    urls = (url for aspects in bodies for url in _gathered(aspects.values(), "externalUrl"))
    links = {link["url"]: link for link in _gathered(bodies, "institutionalMemory.elements")}
    figures = figures_of(connection, {row.urn: members}).get(row.urn, Figures())
    places, rows = [Column(urn, "") for urn in urns], dict(zip(urns, members, strict=True))
    usage = RecentUse()
    if card.type == "dataset":
        usage = recent_use(connection, places, rows, with_queries=with_queries)
    return card.extended(
        Summary,
        subtype=next(iter(_gathered(bodies, "subTypes.typeNames")), None),
        description=asset_description(bodies, types_of(connection)),
        siblings=urns[1:],
        former_names=sorted(moves_about(connection, urns).earlier_names(urns) - {*urns}),
        parents=ancestors_of(connection, row.id),
        url=next((url for url in urls if isinstance(url, str)), None),
        links=[Link(url, link.get("description") or "") for url, link in links.items()],
        owners=_owners(connection, bodies),
        domains=_labels(connection, _gathered(bodies, "domains.domains")),
        tags=_labels(connection, _gathered(bodies, "globalTags.tags.tag")),
        terms=_labels(connection, _gathered(bodies, "glossaryTerms.terms.urn")),
        deprecation=deprecation.text if deprecation else None,
        replacement=deprecation.replacement if deprecation else None,
        health=health_of(connection, row.urn) if row.exists else Health(row.urn, None, [], []),
        last_updated=figures.last_updated,
        last_run=last_run(connection, urns),
        rows=figures.rows,
        uses=max(member.uses for member in members),
        usage=usage,
        labelled=_count_labelled(connection, card),
        similar=similar_to(connection, members),
    )


def _gathered(bodies: Iterable[Json], path: str) -> list[Any]:
    return [value for body in bodies for value in values_at(body, path)]


def _labels(connection: Connection, urns: Iterable[str]) -> list[Label]:
    return [Label(*each) for each in label_names(connection, [*urns]).items()]


def _owners(connection: Connection, bodies: Sequence[Json]) -> list[Owner]:
    roles: dict[str, set[str]] = {}
    for owner in _gathered(bodies, "ownership.owners"):
        role = (owner.get("typeUrn") or owner["type"]).rpartition(":")[2]
        roles.setdefault(owner["owner"], set()).add(role.removeprefix("__system__").upper())
    named = _labels(connection, roles)
    return [Owner(each.urn, each.name, sorted(roles[each.urn])) for each in named]


def _count_labelled(connection: Connection, card: Card) -> int | None:
    for facet, kinds in REFERENCE_FACETS.items():
        if card.type in kinds:
            having = filtered(connection, {facet: [card.urn]})[facet] & listed(connection)
            return len(having - ids_of(connection, "type", *UNLISTED_TYPES))
    return None
