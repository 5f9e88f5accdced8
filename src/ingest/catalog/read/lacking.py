"""Finds the entities that lack an owner, a description, a label or lineage."""

from collections.abc import Iterable, Sequence

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.assets import load_members
from ingest.catalog.index.entries import DELETED, DESCRIBED, STATE
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.read.assets import represented
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.model_store import types_of

PARTS = ("owner", "description", "domain", "tag", "term", "lineage")
_ONE_EDGE_EACH = "SELECT source, min(target) FROM edge WHERE flow <> 0 GROUP BY source"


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
        return _without_lineage(connection, among & ids_of(connection, "type", *kinds))
    return among - union(sets_starting(connection, name).values())


def _without_lineage(connection: Connection, among: BitMap) -> BitMap:
    """Return the assets that neither feed nor read another. A table's own dbt node is no other."""
    members = load_members(connection, represented(connection))
    deleted = {*ids_of(connection, STATE, DELETED)}

    def linked(edges: Iterable[Sequence[int]]) -> BitMap:
        found = set[int]()
        for ends in edges:
            source, target = (members[id][0] if id in members else id for id in ends)
            if source != target and deleted.isdisjoint(ends):
                found.update((source, target))
        return BitMap(found)

    # One edge settles most entities, so only the others have all of theirs read.
    left = among - linked(fetch_rows(connection, _ONE_EDGE_EACH))
    ids = left | BitMap(id for id, asset in members.items() if asset[0] in left)
    for end in ("source", "target"):
        left -= linked(edge[:2] for edge in edges_at(connection, end, ids, -1, 1))
    return left
