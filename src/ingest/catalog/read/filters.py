"""Choosing entities by their type, place and labels. Search and delete share this."""

from collections.abc import Mapping, Sequence

from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import DELETED, LIVE, PARENT, STATE, facet_value
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.labels import referred_to
from ingest.catalog.read.names import resolve
from ingest.catalog.replay.fold import fold
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import load_pasts
from ingest.catalog.store.tables import run, statement
from ingest.model.builtin import REGISTRY
from ingest.model.urn import ENVIRONMENTS, entity_type_of

Filters = Mapping[str, Sequence[str]]
"""An entity must have one of the values under each name."""

REFERENCE_FACETS = {
    "domain": ("domain",),
    "owner": ("corpuser", "corpGroup"),
    "tag": ("tag",),
    "term": ("glossaryTerm",),
}
BUILT_IN_FILTERS = (
    "type",
    "subtype",
    "platform",
    "env",
    *REFERENCE_FACETS,
    "container",
    "pipeline",
)


def facet_names() -> list[str]:
    declared = (name for aspect in REGISTRY.aspects.values() for name in aspect.facets.values())
    return [*dict.fromkeys([*BUILT_IN_FILTERS[:-2], *declared])]


def present(connection: Connection, *, deleted: bool = False) -> BitMap:
    return ids_of(connection, STATE, LIVE, *[DELETED] * deleted)


def filtered(connection: Connection, filters: Filters) -> dict[str, BitMap]:
    """The ids that each filter lets through."""
    known = [*facet_names(), *BUILT_IN_FILTERS[-2:]]
    for name, values in filters.items():
        if name not in known:
            hint = did_you_mean(name, known) or f" There are {', '.join(known)}."
            raise ConfigError(f"There is no filter `{name}`.{hint}")
        if not values or not all(value.strip() for value in values):
            raise ConfigError(f"The filter `{name}` has an empty value.")
    return {
        name: BitMap.union(*(_matching(connection, name, value.strip()) for value in values))
        for name, values in filters.items()
    }


def contents(connection: Connection, container: str) -> BitMap:
    """All that lies in it, at any depth."""
    found, parents = BitMap(), [container]
    can_hold = ids_of(connection, "type", *_holding_types())
    while parents:
        children = ids_of(connection, PARENT, *parents) - found
        found |= children
        parents = [row.urn for row in by_id(connection, children & can_hold).values()]
    return found


def _holding_types() -> list[str]:
    declared = (entity.name for entity in REGISTRY.extension.entities)
    return ["container", "dataFlow", "glossaryNode", "domain", *declared]


def _matching(connection: Connection, name: str, value: str) -> BitMap:
    if name == "container":
        return contents(connection, container_named(connection, value))
    if name == "pipeline":
        return _described_by(connection, value)
    if name in REFERENCE_FACETS:
        return ids_of(connection, name, referred_to(connection, value, *REFERENCE_FACETS[name]))
    if name == "type":
        value = _one_of(
            value, "entity type", [*REGISTRY.entities, *sets_starting(connection, name)]
        )
    elif name == "env":
        value = _one_of(value, "environment", ENVIRONMENTS)
    wanted = facet_value(name, value)
    if found := ids_of(connection, name, wanted):
        return found
    alike = [
        ids for v, ids in sets_starting(connection, name).items() if v.lower() == wanted.lower()
    ]
    return alike[0] if len(alike) == 1 else BitMap()


def container_named(connection: Connection, text: str) -> str:
    urn = resolve(connection, text, f"urn:li:({'|'.join(_holding_types())}):")
    if entity_type_of(urn) not in _holding_types():
        raise ConfigError(f"{urn} is not a container.")
    return urn


def _one_of(value: str, what: str, choices: Sequence[str]) -> str:
    if value in choices:
        return value
    spellings = {choice.lower(): choice for choice in choices}
    if (
        found := spellings.get(value.lower().replace("_", "")) or spellings.get(value.lower())
    ) is None:
        raise ConfigError(f"There is no {what} `{value}`.{did_you_mean(value, choices)}")
    return found


def _described_by(connection: Connection, writer: str) -> BitMap:
    """Not those that it only annotates, nor those that it has dropped and others still list."""
    writers = connection.scalars(select(run.c.writer).distinct()).all()
    if writer not in writers:
        raise ConfigError(f"There is no pipeline `{writer}`.{did_you_mean(writer, writers)}")
    ids, timeline, bodies = BitMap(), Timeline(connection), Bodies(connection)
    said = connection.scalars(select(statement.c.urn).filter_by(writer=writer).distinct()).all()
    for urns in chunks(said):
        pasts = load_pasts(connection, urns)
        for urn, row in by_urn(connection, urns).items():
            claim = fold(urn, pasts[urn], timeline, bodies).writers[writer].own
            if claim.aspects and (row.removed or not claim.withdrawn_at):
                ids.add(row.id)
        bodies.release()
    return ids
