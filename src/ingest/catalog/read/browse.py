"""Lists the catalog as a tree: platforms and containers, and the paths that people chose."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, exists, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.index.assets import PLACE, place_by_name
from ingest.catalog.index.current import Current, by_id, by_urn
from ingest.catalog.index.entries import EXACT, FOLDER, NESTED, PARENT, STATE, storable
from ingest.catalog.index.postings import Sets, ids_of, sets_of, sets_starting, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.cards import Card, card_of, cards_of
from ingest.catalog.read.filters import UNLISTED_TYPES, listed
from ingest.catalog.read.names import find
from ingest.catalog.store.bulk import fetch_among, fetch_rows
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.tables import edge, entity
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.urn import entity_type_of, is_urn

_MAX_SORTED = 10_000
_URN_STARTS = (
    *(
        f"urn:li:{name}:(urn:li:dataPlatform:{{}}"
        for name in ("dataset", "mlModel", "mlModelGroup")
    ),
    *(f"urn:li:{name}:({{}}" for name in ("chart", "dashboard", "dataFlow")),
    "urn:li:dataJob:(urn:li:dataFlow:({}",
)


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
    """Holds the folders in a place, and its entities with their `total`."""

    folders: list[Folder]
    total: int
    entities: list[Entry]


def browse(connection: Connection, path: str = "", offset: int = 0, limit: int = 100) -> Listing:
    """List what lies directly in a place.

    `path` is blank, `/a/chosen/path`, a URN, or a platform or type with containers' names.
    """
    path, live = storable(path.strip()), listed(connection)
    if not path:
        groups = _groups(connection, live)
        roots = [Folder(name, name, kind, len(ids)) for (kind, name), ids in groups.items()]
        return Listing(roots + _chosen(connection, "/", live)[0], 0, [])
    folders: list[Folder] = []
    if path.startswith("/"):
        folders, ids = _chosen(connection, path, live)
    elif path.startswith("urn:"):
        ids = live & ids_of(connection, PARENT, find(connection, path, referred=True).urn)
    else:
        folders, ids = _descend(connection, path, live)
    rows, types = _by_name(connection, ids, offset, limit), types_of(connection)
    inside = sets_of(connection, PARENT, (row.urn for row in rows))
    counts = {urn: len(live & held) for urn, held in inside.items()}
    entries = [card_of(row, types).extended(Entry, count=counts.get(row.urn, 0)) for row in rows]
    return Listing(folders, len(ids), entries)


def folders_above(connection: Connection, row: Current, asset: int) -> list[tuple[str, str]]:
    """Return the name and the path of each folder that a dataset's dotted name puts it in.

    `asset` is the id of its asset's representative.
    """
    if entity_type_of(row.urn) != "dataset":
        return []
    platform, *steps = (place := place_by_name(row)).removesuffix("/").split("/")
    if not steps or asset not in ids_of(connection, PLACE, place):
        return []
    containers = ids_of(connection, "type", "container") & ids_of(connection, "platform", platform)
    if _named(connection, containers & listed(connection), steps[0]):
        # A container takes the place of a folder of its name.
        return []
    paths = ("/".join([platform, *steps[: at + 1]]) for at in range(len(steps)))
    return [(step.replace("%2F", "/"), path) for step, path in zip(steps, paths, strict=True)]


def _by_name(connection: Connection, ids: BitMap, offset: int, limit: int) -> list[Current]:
    """Return one page, in alphabetical order."""
    if len(ids) <= _MAX_SORTED:
        keys = fetch_among(
            connection, "SELECT coalesce(sort_key, urn), id FROM entity WHERE id", ids
        )
        page = [id for _, id in sorted(keys)[offset : offset + limit]]
    elif not by_id(connection, ids[:1])[ids.min()].exists:
        # What is only referred to has no key to sort by.
        return sorted(by_id(connection, ids[offset : offset + limit]).values())
    else:
        page = [*islice(filter(ids.__contains__, _in_order(connection)), offset, offset + limit)]
    return [*map(by_id(connection, page).__getitem__, page)]


def _in_order(connection: Connection) -> Iterator[int]:
    """Yield the ids of all described entities by name, reading more at each step."""
    query = "SELECT id FROM entity WHERE sort_key >= '' ORDER BY sort_key, id LIMIT ? OFFSET ?"
    done = 0
    while rows := fetch_rows(connection, query, 5000 + done, done):
        yield from map(itemgetter(0), rows)
        done += len(rows)


def _groups(connection: Connection, live: BitMap) -> dict[tuple[str, str], BitMap]:
    types, platforms = (sets_starting(connection, kind) for kind in ("type", "platform"))
    live = live - union(ids for name, ids in types.items() if name in UNLISTED_TYPES)
    declared = types_of(connection).entities.keys() - BUILT_IN_TYPES.entities.keys()
    loose = live - (union(platforms.values()) - union(types[t] for t in declared & types.keys()))
    groups = {("platform", name): ids & live for name, ids in platforms.items()}
    groups |= {("type", name): ids & loose for name, ids in types.items()}
    return {key: ids for key, ids in groups.items() if ids}


def _chosen(connection: Connection, path: str, live: BitMap) -> tuple[list[Folder], BitMap]:
    """Go down a browse path. A step that is a container's URN goes by that one's name too."""
    steps, stored, shown = [step for step in path.split("/") if step], "/", "/"
    places = sets_starting(connection, FOLDER, f"/{steps[0]}/" if steps else "/")
    if steps and not places:
        places = sets_starting(connection, FOLDER, "/")
    for step in steps:
        names = _step_names(connection, _level(places, stored, live)[0])
        found = step if step in names else next((s for s in names if names[s] == step), None)
        if found is None:
            raise NotFoundError(f"Nothing has the browse path {path}.")
        stored, shown = f"{stored}{found}/", f"{shown}{step}/"
    folders, ids = _level(places, stored, live)
    names = _step_names(connection, folders)
    uses = Counter(names.values())
    # The folder stands for a container that is filed here as well.
    ids -= BitMap(row.id for row in by_urn(connection, filter(is_urn, names)).values())
    for folder in folders:
        step, folder.name = folder.name, names[folder.name]
        folder.path = shown + (folder.name if uses[folder.name] == 1 else step)
    return sorted(folders, key=lambda folder: folder.name), ids


def _step_names(connection: Connection, folders: list[Folder]) -> dict[str, str]:
    """Return what people call each folder, by its step in the stored path."""
    cards = cards_of(connection, (folder.name for folder in folders if is_urn(folder.name)))
    named = {urn: card.name.replace("/", "%2F") for urn, card in cards.items()}
    return {folder.name: named.get(folder.name, folder.name) for folder in folders}


def _level(places: Sets, path: str, among: BitMap) -> tuple[list[Folder], BitMap]:
    """Return the folders directly under a path that ends in a slash, and what lies right there."""
    below: Sets = {}
    for value, ids in places.items():
        if value.startswith(path):
            name = value.removeprefix(path).partition("/")[0]
            below[name] = below.get(name, BitMap()) | (ids & among)
    here = below.pop("", BitMap())
    return [Folder(name, path + name, "path", len(ids)) for name, ids in below.items() if ids], here


def _descend(connection: Connection, path: str, live: BitMap) -> tuple[list[Folder], BitMap]:
    """Go down from a platform or a type, by containers or by the folders in dotted names."""
    root, *names = path.strip("/").split("/")
    groups = _groups(connection, live)
    alike = {key: ids for key, ids in groups.items() if key[1].lower() == root.lower()}
    if not alike and not names and (referred := _only_referred_to(connection, root)) is not None:
        return [], referred
    if not alike:
        hint = did_you_mean(root, [name for _, name in groups])
        raise NotFoundError(f"There is no platform or type `{root}`.{hint}")
    ids, top = union(alike.values()), f"{min(alike)[1]}/"
    places = sets_starting(connection, PLACE, top)
    unplaced = ids - union(places.values())
    outermost = unplaced - _inside_live_parents(connection, live, unplaced)
    if not names and any(key == "type" and n not in BUILT_IN_TYPES.entities for key, n in alike):
        # Its own list is where people look for an entity of a declared type, whatever holds it.
        outermost = unplaced
    folders, loose = _level(places, top, live)
    # A container takes the place of a folder of its name.
    containers = outermost & ids_of(connection, "type", "container")
    for folder in [each for each in folders if _named(connection, containers, each.name)]:
        folders.remove(folder)
        loose |= live & union(s for at, s in places.items() if at.startswith(f"{folder.path}/"))
    if not names:
        return folders, outermost | loose
    if not _folder_named(folders, names[0]):
        return [], _inside(connection, path, names, outermost | loose, live)
    for name in names:
        if not (found := _folder_named(folders, name)):
            raise _no_such(name, path)
        folders, ids = _level(places, f"{found.path}/", live)
    return folders, ids


def _only_referred_to(connection: Connection, platform: str) -> BitMap | None:
    """Return what others refer to on a platform that has nothing live, or None if it is unknown."""
    c, is_known, ids = entity.c, bool(ids_of(connection, "platform", platform)), BitMap()
    referred = exists().where(edge.c.target == c.id)
    for start in (pattern.format(platform) for pattern in _URN_STARTS):
        query = select(c.id).where(c.urn > f"{start},", c.urn < f"{start}-", c.label.is_(None))
        ids.update(connection.scalars(query.where(referred)))
    return ids if ids or is_known else None


def _folder_named(folders: list[Folder], name: str) -> Folder | None:
    exact = [folder for folder in folders if folder.name == name]
    return next(iter(exact or [f for f in folders if joined(f.name) == joined(name)]), None)


def _named(connection: Connection, ids: BitMap, name: str) -> list[Current]:
    """Return those of `ids` with this name, or else with one that is spelt nearly so."""
    alike = by_id(connection, ids & ids_of(connection, EXACT, joined(name))).values()
    return [row for row in alike if row.label == name] or [*alike]


def _no_such(name: str, path: str) -> NotFoundError:
    return NotFoundError(f"There is no `{name}` in {path.rpartition(name)[0].rstrip('/')}.")


def _inside(
    connection: Connection, path: str, names: list[str], ids: BitMap, live: BitMap
) -> BitMap:
    """Return what lies in the last of some nested containers, of which the first is among `ids`."""
    for name in names:
        rows = _named(connection, ids, name)
        if not rows:
            raise _no_such(name, path)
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
