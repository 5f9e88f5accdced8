"""Describes the results of a search: whether each can be used, and why it was found."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import chain

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.entries import facet_value, short_name
from ingest.catalog.index.naming import split_name
from ingest.catalog.read.asset_health import HealthState, states_of
from ingest.catalog.read.assets import asset_description, members_of
from ingest.catalog.read.cards import Card, bodies_of, card_of
from ingest.catalog.read.figures import RowCount
from ingest.catalog.read.filters import deprecated
from ingest.catalog.read.full_matches import NamedLabel, labels_named
from ingest.catalog.read.reasons import columns_of, labelled_columns, matching_columns, why_matched
from ingest.catalog.read.signals import Figures, figures_of
from ingest.catalog.replay.facts import deprecation_details
from ingest.catalog.store.model_store import types_of
from ingest.model import Json
from ingest.model.registry import values_at

MAX_MATCHED_COLUMNS = 5

_LABELS = {
    "owners": "ownership.owners.owner",
    "tags": "globalTags.tags.tag",
    "terms": "glossaryTerms.terms.urn",
}


class Hit(Card, kw_only=True):
    """Describes an entity that a search has found."""

    description: str | None = None
    uses: int = 0
    columns: list[str] = msgspec.field(default_factory=list)
    """Some of those whose name, description, tag or term matches."""
    owners: list[str] = []
    tags: list[str] = []
    terms: list[str] = []
    siblings: list[str] = []
    """The other members of its asset. The fields above cover them too."""
    names: dict[str, str] = {}
    """What its owners, tags and terms are called, by URN."""
    health: HealthState | None = None
    rows: RowCount | None = None
    last_updated: str | None = None
    deprecated: bool = False
    deprecation: str | None = None
    """If it is deprecated, the note, last day and replacement, as far as they are given."""
    partial: bool = False
    """It lacks some of the words, or has only like ones."""
    why: list[str] = []
    """Which words it has where, as in `name: customer`, and what else lifts or sinks it."""

    @property
    def last_updated_millis(self) -> int:
        """Return `last_updated` in milliseconds since 1970, or 0."""
        time = self.last_updated
        return round(datetime.fromisoformat(time).timestamp() * 1000) if time else 0


def hits_of(connection: Connection, rows: Sequence[Current], words: Sequence[str]) -> list[Hit]:
    """Describe these entities, and say where each has the words."""
    if not rows:
        return []
    types = types_of(connection)
    shown = [
        name
        for name, aspect in types.aspects.items()
        if aspect.description or (aspect.columns and words) or name == "dataPlatformInstance"
    ]
    shown += ["deprecation", *(path.partition(".")[0] for path in _LABELS.values())]
    assets = members_of(connection, rows)
    bodies, hits = bodies_of(connection, chain(*assets.values()), shown), []
    health = states_of(connection, (row.id for row in rows))
    outdated, figures = deprecated(connection), figures_of(connection, assets)
    in_use = (u for each in bodies.values() for p in _LABELS.values() for u in values_at(each, p))
    labels = {
        urn: label.label or short_name(urn, types)
        for urn, label in by_urn(connection, {*in_use}).items()
        if not label.removed
    }
    named_labels = cache(partial(labels_named, connection, words))
    for row in rows:
        hit = card_of(row, types).extended(Hit, uses=row.uses, health=health[row.id])
        hit.rows, hit.last_updated = figures.get(row.urn) or Figures()
        hit.siblings = [member.urn for member in assets[row.urn] if member.id != row.id]
        members = [bodies[urn] for urn in (row.urn, *hit.siblings)]
        hit.description = asset_description(members, types)
        for platform in values_at(members[0], "dataPlatformInstance.platform"):
            hit.platform = hit.platform or facet_value("platform", platform)
        _add_labels(hit, members, labels)
        if row.id in outdated:
            details = (deprecation_details(each.get("deprecation")) for each in members)
            hit.deprecated, hit.deprecation = True, next(filter(None, details), None)
        columns = columns_of(members) if words else []
        hit.columns = matching_columns(columns, words)[:MAX_MATCHED_COLUMNS]
        carriers: dict[str, list[str]] = {}
        texts = chain(_texts(hit), _label_texts(row.id, members, named_labels, carriers))
        hit.why = why_matched(texts, columns, words)
        given = (names for place, names in carriers.items() if _is_given(place, hit.why))
        hit.columns = [*dict.fromkeys(chain(hit.columns, *given))][:MAX_MATCHED_COLUMNS]
        hits.append(hit)
    return hits


def _add_labels(hit: Hit, members: Sequence[Json], live: Mapping[str, str]) -> None:
    for field, path in _LABELS.items():
        urns = (urn for member in members for urn in values_at(member, path))
        names = {urn: live[urn] for urn in urns if urn in live}
        setattr(hit, field, [*names])
        hit.names = hit.names | names


def _is_given(place: str, why: Sequence[str]) -> bool:
    return any(reason.startswith(f"{place}: ") for reason in why)


def _texts(hit: Hit) -> Iterator[tuple[str, str]]:
    """Yield the places that a result shows, the best first, with their texts."""
    place, name = split_name(hit.urn, hit.name)
    yield from (("name", name), ("folder" if "/" in hit.name else "schema", place))
    yield from ((f"column {column}", column) for column in hit.columns)
    yield "description", hit.description or ""
    for kind, urns in (("term", hit.terms), ("tag", hit.tags), ("owner", hit.owners)):
        yield from ((f"{kind} {hit.names[u]}", f"{hit.names[u]} {short_name(u)}") for u in urns)


def _label_texts(
    id: int,
    members: Sequence[Json],
    labels: Callable[[], list[NamedLabel]],
    carriers: dict[str, list[str]],
) -> Iterator[tuple[str, str]]:
    """Yield its domains, and the labels of its columns, that a word names.

    `carriers` gets the columns that have each. Most results are explained before this begins.
    """
    for label in (label for label in labels() if id in label.carriers):
        columns = labelled_columns(members, label.urn)
        place = f"{label.facet} {label.name}" + (f" on {columns[0]}" if columns else "")
        carriers[place] = columns
        yield place, f"{label.name} {short_name(label.urn)}"
