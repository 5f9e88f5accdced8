"""Keeps what people follow. It is on the person, so that it makes no version of the asset."""

from collections.abc import Iterable

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.graph import Edge, edges_at
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.assets import member_to_edit, members_of, representatives
from ingest.catalog.read.cards import Card, cards_by_id
from ingest.catalog.read.names import find
from ingest.catalog.read.people import users_named
from ingest.catalog.replay.statement import Edit, Statement
from ingest.model.discussion import FOLLOWING, FOLLOWS, RUN_KIND, is_discussion

MAX_FOLLOWED = 500


class Followed(msgspec.Struct):
    """Says that a person follows an asset, or no longer."""

    run_id: str | None
    """None if that was so already."""
    summary: str


def follow(connection: Connection, person: str, name: str, *, following: bool = True) -> Followed:
    """Have a person follow an asset, or no longer."""
    # It loads all that writes, and `status` only reads who follows.
    from ingest.catalog.curate.manual_run import ManualRun

    row = find(connection, name, referred=not following)
    if is_discussion(row.urn):
        raise ConfigError("Follow the asset that the thread is about, or reply to it.")
    members = {each.id: each for each in members_of(connection, [row])[row.urn]}
    edges = _follows(connection, person)
    held, label = [edge for edge in edges if edge.target in members], row.label or row.urn
    if bool(held) == following:
        return Followed(None, f"You {'follow' if following else 'do not follow'} {label}")
    if following and len(edges) >= MAX_FOLLOWED:
        raise ConfigError(f"A person may follow {MAX_FOLLOWED} assets at most.")
    act, edits = ManualRun(connection, person, RUN_KIND), dict[str, Statement]()
    if following:
        urn = member_to_edit([*members.values()]).urn
        added = Edit("add", FOLLOWING, "entities", urn, target=urn)
        edits[users_named(connection, person)[0]] = Statement(edits=[added])
    for edge in held:
        urn, user = members[edge.target].urn, by_id(connection, [edge.source])[edge.source].urn
        # Hidden, since an import may have given it.
        hidden = Edit("hide", FOLLOWING, "entities", urn, target=urn)
        edits.setdefault(user, Statement(edits=[])).edits.append(hidden)
    act.store(edits)
    act.apply(edits)
    done = act.record(f"{'Now' if following else 'No longer'} following {label}")
    return Followed(done.run_id, done.summary)


def followed(connection: Connection, person: str) -> list[Card]:
    """Return the assets that a person follows, by name."""
    cards = cards_by_id(connection, representatives(connection, followed_ids(connection, person)))
    return sorted(cards.values(), key=lambda card: (card.name.casefold(), card.urn))


def is_following(connection: Connection, person: str, row: Current) -> bool:
    """Return whether a person follows an entity's asset."""
    ids = followed_ids(connection, person)
    return any(each.id in ids for each in members_of(connection, [row])[row.urn])


def followed_ids(connection: Connection, person: str) -> BitMap:
    """Return the ids of the entities that a person follows."""
    return BitMap(edge.target for edge in _follows(connection, person))


def followers_of(connection: Connection, urns: Iterable[str]) -> list[str]:
    """Return the URNs of the people who follow the asset of any of these entities."""
    # A problem may hit thousands, and in many catalogs nobody follows anything.
    if not ids_of(connection, "type", "corpuser"):
        return []
    assets = members_of(connection, by_urn(connection, urns).values())
    ids = {row.id for rows in assets.values() for row in rows}
    edges = edges_at(connection, "target", ids, 0, relationship=FOLLOWS)
    users = by_id(connection, {edge.source for edge in edges}).values()
    return sorted(user.urn for user in users if not user.removed)


def _follows(connection: Connection, person: str) -> list[Edge]:
    ids = [row.id for row in by_urn(connection, users_named(connection, person)).values()]
    return [*edges_at(connection, "source", ids, 0, relationship=FOLLOWS)]
