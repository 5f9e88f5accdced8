"""Reads the health of assets, and the reasons for it."""

from collections.abc import Iterable
from typing import Literal, get_args

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import LIVE, STATE, UPSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.health import FAILING, HEALTH, REACHED, WARNING, Flows, load_causes
from ingest.catalog.index.naming import TEST_INFO, given_name_of_test
from ingest.catalog.index.postings import ids_of, sets_starting
from ingest.catalog.read.assets import members_of, representatives
from ingest.catalog.read.cards import Card, bodies_of, card_of, cards_by_id
from ingest.catalog.read.names import find
from ingest.catalog.store.model_store import types_of

HealthState = Literal["failing", "warning", "upstream", "healthy"]
HEALTH_STATES: tuple[HealthState, ...] = get_args(HealthState)
MAX_REASONS = 100


class Reason(msgspec.Struct):
    """Names a test that does not pass, or an active incident."""

    kind: Literal["test", "finding", "incident"]
    urn: str
    title: str
    state: Literal["failing", "warning"]


class Health(msgspec.Struct):
    """Gives an entity's health. Each list has `MAX_REASONS` items at most."""

    urn: str
    state: HealthState | None
    """None for what is deleted, and for what has no health, such as a tag."""
    reasons: list[Reason]
    upstream: list[Card]
    """The failing assets that feed it."""


def health_sets(connection: Connection) -> dict[HealthState, BitMap]:
    """Return the live entities in each state. Each is in the first one that applies."""
    posted, live = sets_starting(connection, HEALTH), ids_of(connection, STATE, LIVE)
    failing, warning, reached = (posted.get(name, BitMap()) for name in (FAILING, WARNING, REACHED))
    kinds = (kind.name for kind in types_of(connection).entities.values() if kind.asset)
    return {
        "failing": failing,
        "warning": warning - failing,
        "upstream": (reached & live) - failing - warning,
        "healthy": (ids_of(connection, "type", *kinds) & live) - reached - warning,
    }


def states_of(connection: Connection, ids: Iterable[int]) -> dict[int, HealthState | None]:
    """Return the state of each of these entities."""
    sets = health_sets(connection).items()
    return {id: next((state for state, own in sets if id in own), None) for id in ids}


def health_of(connection: Connection, name: str) -> Health:
    """Return the health of an entity's asset, with its reasons."""
    row = find(connection, name)
    if (state := states_of(connection, [row.id])[row.id]) in (None, "healthy"):
        return Health(row.urn, state, [], [])
    members = BitMap(member.id for member in members_of(connection, [row])[row.urn])
    reached = ids_of(connection, HEALTH, REACHED)
    above = Flows(connection).spread(members, UPSTREAM, reached) - members
    failing = representatives(connection, above & ids_of(connection, HEALTH, FAILING))[:MAX_REASONS]
    upstream = sorted(cards_by_id(connection, failing).values(), key=lambda card: card.urn)
    return Health(row.urn, state, _reasons(connection, members), upstream)


def _reasons(connection: Connection, members: BitMap) -> list[Reason]:
    parents = BitMap(e.target for e in edges_at(connection, "source", members, 0) if not e.aspect)
    flows = parents & ids_of(connection, "type", "dataFlow")
    urns = {row.urn for row in by_id(connection, members | flows).values()}
    causes = {id: c for id, c in load_causes(connection).items() if not c.test and urns & {*c.on}}
    worst = sorted(causes, key=lambda id: (causes[id].state, id))[:MAX_REASONS]
    rows, reasons = by_id(connection, worst), []
    bodies = bodies_of(connection, rows.values())
    for id in worst:
        row, cause = rows[id], causes[id]
        aspects = bodies[row.urn]
        given = aspects.get("incidentInfo", {}).get("title")
        given = given or given_name_of_test(aspects.get(TEST_INFO, {}))
        title = given or card_of(row, types_of(connection)).name
        is_finding = "findingInfo" in row.digests
        reasons.append(Reason("finding" if is_finding else cause.kind, row.urn, title, cause.state))
    return reasons
