"""Finds the entities that lack an owner, a description, a label or lineage."""

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.assets import load_members
from ingest.catalog.index.entries import DELETED, DESCRIBED, STATE
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.read.assets import represented
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.model_store import types_of

PARTS = ("owner", "description", "domain", "tag", "term", "lineage")


def lacking(connection: Connection, part: str, among: BitMap) -> BitMap:
    """Return those of which no member of their asset has this part."""
    name = part.lower().removesuffix("s")
    if name not in PARTS:
        hint = did_you_mean(name, PARTS) or f" It takes {', '.join(PARTS)}."
        raise ConfigError(f"The filter `missing` does not know `{part}`.{hint}")
    if name == "description":
        return among - ids_of(connection, STATE, DESCRIBED)
    if name == "lineage":
        kinds = (kind.name for kind in types_of(connection).entities.values() if kind.asset)
        return (among & ids_of(connection, "type", *kinds)) - _with_lineage(connection)
    return among - union(sets_starting(connection, name).values())


def _with_lineage(connection: Connection) -> BitMap:
    """Return the assets that feed or read another. A table's edge to its dbt node is no lineage."""
    members = load_members(connection, represented(connection))
    deleted, found = {*ids_of(connection, STATE, DELETED)}, set[int]()
    for ends in fetch_rows(connection, "SELECT source, target FROM edge WHERE flow <> 0"):
        source, target = (members[id][0] if id in members else id for id in ends)
        if source != target and deleted.isdisjoint(ends):
            found.update((source, target))
    return BitMap(found)
