"""Reads assets: the datasets that siblings join, each of which readers see as one thing."""

from collections.abc import Iterable, Sequence

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import REPRESENTED, load_members
from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.entries import STATE
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.cards import description_of
from ingest.model import Json
from ingest.model.registry import Registry


def represented(connection: Connection) -> BitMap:
    """Return the ids of the datasets that another member of their asset stands for."""
    return ids_of(connection, STATE, REPRESENTED)


def representatives(connection: Connection, ids: BitMap) -> BitMap:
    """Return the ids with each member of an asset replaced by the one that stands for it."""
    hidden = ids & represented(connection)
    return (ids - hidden) | BitMap(each[0] for each in load_members(connection, hidden).values())


def members_of(connection: Connection, rows: Iterable[Current]) -> dict[str, list[Current]]:
    """Return by URN the members of each entity's asset, the representative first.

    An entity that has no siblings, or is deleted, is its own only member.
    """
    known = {row.id: row for row in rows}
    ids = load_members(connection, [id for id, row in known.items() if row.exists])
    others = {id for members in ids.values() for id in members} - known.keys()
    found = known | by_id(connection, others)
    return {row.urn: [found[each] for each in ids.get(id, [id])] for id, row in known.items()}


def is_described(row: Current) -> bool:
    """Return whether a source describes the dataset. dbt only links to a node's table."""
    return not row.digests.keys().isdisjoint(("datasetProperties", "schemaMetadata"))


def member_to_edit(members: Sequence[Current]) -> Current:
    """Return the member that takes people's edits: the first that a source or a person describes.

    Curation on a table that only dbt names would not follow its node through a rename.
    """
    able = (r for r in members if is_described(r) or "editableDatasetProperties" in r.digests)
    return next(able, members[0])


def asset_description(members: Sequence[Json], types: Registry) -> str | None:
    """Return one description from the members' aspects: a person's, else the first source's."""
    edited = ({n: body for n, body in each.items() if types.aspect(n).editable} for each in members)
    return next(filter(None, (description_of(each, types) for each in (*edited, *members))), None)
