"""Finds incidents, and the entities that they reach."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import Card, bodies_of, cards_of
from ingest.catalog.read.filters import present
from ingest.model import Json
from ingest.model.links import holder_of

INFO, ACTIVE, RESOLVED = "incidentInfo", "ACTIVE", "RESOLVED"
MAX_UPSTREAM = 20_000
"""Entities that are searched for an incident, nearest first."""


class Incident(NamedTuple):
    """An incident, with the entities that it was raised on."""

    urn: str
    info: Json
    on: list[Card]

    @property
    def is_active(self) -> bool:
        return bool(self.info["status"]["state"] == ACTIVE)


def in_state(connection: Connection, state: str) -> BitMap:
    """Return the ids of the active incidents, or of the resolved ones."""
    return ids_of(connection, "incident", state) & present(connection)


def load_incidents(connection: Connection, ids: Iterable[int]) -> list[Incident]:
    """Load incidents: active ones first, and then the newest."""
    bodies = bodies_of(connection, by_id(connection, ids).values(), [INFO])
    infos = {urn: aspects[INFO] for urn, aspects in bodies.items() if aspects}
    on = {urn: [*dict.fromkeys(map(holder_of, info["entities"]))] for urn, info in infos.items()}
    cards = cards_of(connection, (each for urns in on.values() for each in urns))
    found = [Incident(urn, infos[urn], [cards[e] for e in on[urn] if e in cards]) for urn in infos]
    return sorted(found, key=lambda each: (not each.is_active, -each.info["created"]["time"]))


def raised_on(connection: Connection, ids: Collection[int]) -> BitMap:
    """Return the ids of all incidents that were raised on these entities."""
    found = (e.source for e in edges_at(connection, "target", ids, 0) if e.aspect == INFO)
    return BitMap(found) & present(connection)


def troubled(connection: Connection) -> dict[int, BitMap]:
    """Map each entity to its active incidents. Tasks, and the members of an asset, share them."""
    found: dict[int, BitMap] = {}
    for edge in edges_at(connection, "source", in_state(connection, ACTIVE)):
        if edge.aspect == INFO:
            found.setdefault(edge.target, BitMap()).add(edge.source)
    flows = ids_of(connection, "type", "dataFlow") & BitMap(found)
    tasks = (e for e in edges_at(connection, "target", flows, 0) if e.relationship == "IsPartOf")
    sharing = [(e.source, e.target) for e in tasks]
    sharing += [(m, id) for id, members in load_members(connection, found).items() for m in members]
    for sharer, owner in sharing:
        found[sharer] = found.get(sharer, BitMap()) | found[owner]
    return found


def active_at(connection: Connection, ids: Collection[int]) -> tuple[BitMap, BitMap]:
    """Return the active incidents of these entities, and those of anything upstream of them."""
    by_entity, own, inherited = troubled(connection), BitMap(), BitMap()
    for id in ids:
        own |= by_entity.pop(id, BitMap())
    seen = frontier = BitMap(ids)
    live = present(connection) | seen
    while frontier and by_entity and len(seen) < MAX_UPSTREAM:
        # An edge counts while the entity that states it is not deleted.
        read = (e.target for e in edges_at(connection, "source", frontier & live, UPSTREAM))
        writing = (e.source for e in edges_at(connection, "target", frontier, DOWNSTREAM))
        frontier = (BitMap(read) | (BitMap(writing) & live)) - seen
        seen = seen | frontier
        for id in frontier:
            inherited |= by_entity.pop(id, BitMap())
    return own, inherited - own
