"""Lists the catalog as a tree: platforms and containers, and the paths that people chose."""

from itertools import islice

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import EXACT, FOLDER, NESTED, PARENT, STATE, storable
from ingest.catalog.index.postings import ids_of, sets_of, sets_starting, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.filters import UNLISTED_TYPES, present
from ingest.catalog.read.names import find
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.tables import entity

_MAX_SORTED = 2000


class Folder(msgspec.Struct):
    name: str
    path: str
    kind: str
    """`platform`, `type` or `path`."""
    count: int


class Entry(Card, kw_only=True):
    count: int = 0
    """The entities directly inside it."""


class Listing(msgspec.Struct):
    folders: list[Folder]
    total: int
    entities: list[Entry]


def browse(connection: Connection, path: str = "", offset: int = 0, limit: int = 100) -> Listing:
    """List what lies directly in a place.

    `path` is blank, `/a/chosen/path`, a URN, or a platform or type with containers' names.
    """
    path, live = storable(path.strip()), present(connection)
    if not path:
        groups = _groups(connection, live)
        roots = [Folder(name, name, kind, len(ids)) for (kind, name), ids in groups.items()]
        return Listing(roots + _chosen(connection, "/", live)[0], 0, [])
    folders: list[Folder] = []
    if path.startswith("/"):
        place = "".join(f"/{step}" for step in path.split("/") if step) + "/"
        folders, ids = _chosen(connection, place, live)
        if not folders and not ids and path != "/":
            raise NotFoundError(f"Nothing has the browse path {path}.")
    elif path.startswith("urn:"):
        ids = live & ids_of(connection, PARENT, find(connection, path, referred=True).urn)
    else:
        ids = _descend(connection, path, live)
    rows, types = _by_name(connection, ids, offset, limit), types_of(connection)
    inside = sets_of(connection, PARENT, (row.urn for row in rows))
    counts = {urn: len(live & held) for urn, held in inside.items()}
    entries = [card_of(row, types).extended(Entry, count=counts.get(row.urn, 0)) for row in rows]
    return Listing(folders, len(ids), entries)


def _by_name(connection: Connection, ids: BitMap, offset: int, limit: int) -> list[Current]:
    """Return one page, in alphabetical order."""
    if len(ids) <= _MAX_SORTED:
        rows = sorted(by_id(connection, ids).values(), key=lambda row: (row.sort_key or "", row.id))
        return rows[offset : offset + limit]
    c = entity.c
    ordered = select(c.id).where(c.sort_key >= "").order_by(c.sort_key, c.id)
    with connection.execute(ordered.execution_options(yield_per=5000)).scalars() as everything:
        page = [*islice(filter(ids.__contains__, everything), offset, offset + limit)]
    return [*map(by_id(connection, page).__getitem__, page)]


def _groups(connection: Connection, live: BitMap) -> dict[tuple[str, str], BitMap]:
    types, platforms = (sets_starting(connection, kind) for kind in ("type", "platform"))
    live = live - union(ids for name, ids in types.items() if name in UNLISTED_TYPES)
    loose = live - union(platforms.values())
    groups = {("platform", name): ids & live for name, ids in platforms.items()}
    groups |= {("type", name): ids & loose for name, ids in types.items()}
    return {key: ids for key, ids in groups.items() if ids}


def _chosen(connection: Connection, path: str, live: BitMap) -> tuple[list[Folder], BitMap]:
    below: dict[str, BitMap] = {}
    for value, ids in sets_starting(connection, FOLDER, path).items():
        name = value.removeprefix(path).partition("/")[0]
        below[name] = below.get(name, BitMap()) | (ids & live)
    here = below.pop("", BitMap())
    return [Folder(name, path + name, "path", len(ids)) for name, ids in below.items() if ids], here


def _descend(connection: Connection, path: str, live: BitMap) -> BitMap:
    root, *names = path.strip("/").split("/")
    groups = _groups(connection, live)
    ids = union(ids for (_, name), ids in groups.items() if name.lower() == root.lower())
    if not ids:
        hint = did_you_mean(root, [name for _, name in groups])
        raise NotFoundError(f"There is no platform or type `{root}`.{hint}")
    ids -= _inside_live_parents(connection, live, ids)
    for name in names:
        alike = by_id(connection, ids & ids_of(connection, EXACT, joined(name))).values()
        rows = [row for row in alike if row.label == name] or [*alike]
        if not rows:
            raise NotFoundError(f"There is no `{name}` in {path.rpartition(name)[0].rstrip('/')}.")
        if len(rows) > 1:
            shown = "".join(f"\n  {row.urn}" for row in rows)
            raise ConfigError(f"{len(rows)} entities there are named {name}. Browse one:{shown}")
        ids = live & ids_of(connection, PARENT, rows[0].urn)
    return ids


def _inside_live_parents(connection: Connection, live: BitMap, ids: BitMap) -> BitMap:
    """Return those of `ids` whose container is live.

    One whose container is gone, or was never described, would be out of reach otherwise.
    """
    nested = ids & ids_of(connection, STATE, NESTED)
    if not nested:
        return nested
    contents = sets_starting(connection, PARENT)
    parents = {urn: held for urn, held in contents.items() if held.intersect(nested)}
    rows = by_urn(connection, parents)
    return union(held for urn, held in parents.items() if rows[urn].id in live)
