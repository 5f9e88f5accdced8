"""Says which entity a finding is about: an asset is judged once, and what is deleted never."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.assets import load_members
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.store.bulk import chunks, fetch_among

_AT_ONCE = 50
"""So many have their history in memory together. A wide table's may be megabytes."""


class Subject(NamedTuple):
    """Names what is judged as one."""

    urn: str
    name: str
    members: list[str]
    """Itself, and then the dbt nodes that stand for it."""


def subjects_of(connection: Connection, urns: Iterable[str]) -> dict[str, Subject]:
    """Return the subject of each entity that is not deleted, even if nobody has described it."""
    wanted = [*dict.fromkeys(urns)]
    rows = by_urn(connection, wanted)
    undescribed = (urn for urn in wanted if urn not in rows or not rows[urn].exists)
    purged = {u for (u,) in fetch_among(connection, "SELECT urn FROM purge WHERE urn", undescribed)}
    assets = load_members(connection, (row.id for row in rows.values()))
    members = by_id(connection, {id for ids in assets.values() for id in ids})
    subjects = {}
    for urn in wanted:
        row = rows.get(urn)
        if urn in purged or (row and row.removed):
            continue
        if row and row.id in assets:
            own = [members[id] for id in assets[row.id]]
            subjects[urn] = Subject(own[0].urn, own[0].label or "", [each.urn for each in own])
        else:
            subjects[urn] = Subject(urn, (row and row.label) or short_name(urn), [urn])
    return subjects


def each_subject(connection: Connection, urns: Iterable[str]) -> Iterator[list[Subject]]:
    """Yield the subjects of these entities, a few at a time and each once."""
    assets: set[str] = set()
    for chunk in chunks(urns):
        found = {each.urn: each for each in subjects_of(connection, chunk).values()}
        yield from chunks((each for urn, each in found.items() if urn not in assets), _AT_ONCE)
        assets.update(urn for urn, each in found.items() if len(each.members) > 1)
