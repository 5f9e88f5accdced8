"""Says which users and groups a signed-in name stands for, and what it owns."""

from collections.abc import Iterable

from pyroaring import BitMap
from sqlalchemy import Connection, func, select

from ingest.catalog.access.tokens import folded
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import WORD
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_of
from ingest.catalog.index.words import words_in
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.store.runs import PERSON
from ingest.catalog.store.tables import entity
from ingest.model import Json
from ingest.model.links import holder_of
from ingest.model.registry import values_at
from ingest.model.urn import PREFIX, make_urn

ASSISTANT = "assistant:"
"""Before a person's name, it makes that of their assistant, which is a writer of its own."""

# Only ASCII, or a name with the Kelvin sign would pass for another person's with a `k`.
_WITH_EMAIL = ("corpUserInfo", "corpUserEditableInfo")
_LISTED = "corpGroupInfo.members"
_GROUPS = {"groupMembership": "groups", "nativeGroupMembership": "nativeGroups"}


def person_key(name: str) -> str:
    """Return one spelling for a person's name in any case, their writer's and their assistant's."""
    return folded(name.strip().removeprefix(PERSON).removeprefix(ASSISTANT))


def owns(connection: Connection, name: str, urn: str) -> bool:
    """Return whether a signed-in name owns an asset, itself or through a group.

    The name is a user's name or email, in any case. A column is owned as its table is.
    """
    owners = owners_of(connection, urn)
    return bool(owners) and not identities(connection, name).isdisjoint(owners)


def owners_of(connection: Connection, urn: str) -> list[str]:
    """Return the owners of an entity and of the other members of its asset."""
    assets = members_of(connection, by_urn(connection, [holder_of(urn)]).values())
    members = (row for rows in assets.values() for row in rows)
    bodies = [*bodies_of(connection, members, ["ownership"]).values()]
    return [*dict.fromkeys(_values(bodies, "ownership.owners.owner"))]


def identities(connection: Connection, name: str) -> set[str]:
    """Return the URNs of the users that a name stands for, and of their groups."""
    users = users_named(connection, name)
    rows = [row for row in by_urn(connection, users).values() if not row.removed]
    own = [*bodies_of(connection, rows, _GROUPS).values()]
    groups = {urn for aspect, key in _GROUPS.items() for urn in _values(own, f"{aspect}.{key}")}
    described = by_id(connection, ids_of(connection, "type", "corpGroup")).values()
    for urn, aspects in bodies_of(connection, described, ["corpGroupInfo"]).items():
        if not {*users}.isdisjoint(_values([aspects], _LISTED)):
            groups.add(urn)
    return {*users, *groups} - {row.urn for row in described if row.removed}


def group_members(connection: Connection, group: str) -> list[str]:
    """Return the URNs of the users that a group lists, or that list the group."""
    rows = by_urn(connection, [group]).values()
    edges = edges_at(connection, "target", [row.id for row in rows], 0, relationship="IsMemberOf")
    users = by_id(connection, {edge.source for edge in edges}).values()
    listed = _values(bodies_of(connection, rows, ["corpGroupInfo"]).values(), _LISTED)
    return sorted({*listed, *(row.urn for row in users if not row.removed)})


def users_named(connection: Connection, name: str) -> list[str]:
    """Return the URNs of the users with this name or email. One need not be in the catalog.

    Those that the catalog knows come first.
    """
    key = person_key(name)
    named = with_id(connection, "corpuser", key)
    if "@" in key and (words := {*words_in(key)}):
        having = sets_of(connection, WORD, words, said=True)
        ids = ids_of(connection, "type", "corpuser")
        ids = ids.intersection(*(having.get(word, BitMap()) for word in words))
        emails = _emails(connection, by_id(connection, ids).values())
        named = sorted(urn for urn, own in emails.items() if key in own) + named
    else:
        emails = _emails(connection, by_urn(connection, named).values())
        addresses = sorted({email for own in emails.values() for email in own})
        named += (urn for email in addresses for urn in with_id(connection, "corpuser", email))
    return [*dict.fromkeys([*named, make_urn("corpuser", key)])]


def with_id(connection: Connection, entity_type: str, id: str) -> list[str]:
    """Return the users or the groups, described or only referred to, with this id in any case."""
    wanted, urn = folded(make_urn(entity_type, id)), entity.c.urn
    # The databases differ on letter case outside ASCII, so they only narrow it down by length.
    as_long = select(urn).where(
        urn > f"{PREFIX}{entity_type}:",
        urn < f"{PREFIX}{entity_type};",
        func.length(urn) == len(wanted),
    )
    return sorted(each for each in connection.scalars(as_long) if folded(each) == wanted)


def _emails(connection: Connection, rows: Iterable[Current]) -> dict[str, set[str]]:
    bodies = bodies_of(connection, (row for row in rows if not row.removed), _WITH_EMAIL)
    return {
        urn: {folded(email.strip()) for email in _values(aspects.values(), "email")}
        for urn, aspects in bodies.items()
    }


def _values(bodies: Iterable[Json], path: str) -> list[str]:
    return [each for body in bodies for each in values_at(body, path) if isinstance(each, str)]
