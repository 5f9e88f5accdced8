"""Reads the merged state, time series, and what runs changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, bindparam, func, select, union

from ingest.api.errors import NotFoundError
from ingest.api.views import KnownDataset
from ingest.catalog.index.current import Current, by_id, decode_digests
from ingest.catalog.index.entries import EXACT, PARTITION, storable
from ingest.catalog.index.postings import ids_of
from ingest.catalog.index.words import joined
from ingest.catalog.read.assets import members_of
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import resolve
from ingest.catalog.read.old_names import urn_at
from ingest.catalog.replay.diff import EntityChange, Snapshot, changed_keys, compare
from ingest.catalog.store.bodies import Bodies, load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.runs import iso_time, named, seq_at
from ingest.catalog.store.series import Stored, visible_points
from ingest.catalog.store.tables import entity, point, run, version
from ingest.model import Json
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.links import column_edges, column_uses
from ingest.model.record import Record
from ingest.model.registry import values_at
from ingest.model.urn import unescape
from ingest.model.uses import UNKNOWN

_BY_FOLDED = select(entity.c.urn, entity.c.aspects, entity.c.removed).where(
    entity.c.folded == bindparam("folded")
)


def get_entity(connection: Connection, urn: str, as_of: int | None = None) -> tuple[Json, Json]:
    """Return the entity's aspects, and the newest value of each of its time series."""
    query = select(version.c.aspects).where(version.c.urn == urn).order_by(version.c.seq.desc())
    if as_of is not None:
        query = query.where(version.c.seq <= as_of)
    aspects = decode_digests(connection.scalar(query.limit(1)) or "{}")
    points = visible_points(connection, [urn], Timeline(connection, as_of))
    newest = {key.aspect: stored for key, stored in points.items()}
    in_series = (digest for stored in newest.values() for digest in stored.digests)
    texts = load_texts(connection, [*aspects.values(), *in_series])
    return (
        {name: msgspec.json.decode(texts[digest]) for name, digest in aspects.items()},
        {name: stored.body(texts) for name, stored in newest.items()},
    )


def entity_at(
    connection: Connection, name: str, as_of: int | None = None
) -> tuple[str, Json, Json]:
    """Return the entity's URN, its aspects and the newest value of each series, now or then."""
    urn = resolve(connection, name, follow=as_of is None)
    seq = None if as_of is None else seq_at(connection, as_of)
    urn = urn if seq is None else urn_at(connection, urn, seq)
    aspects, series = get_entity(connection, urn, seq)
    if not aspects and not series:
        then = "" if as_of is None else f"was not in the catalog at {iso_time(as_of)}"
        raise NotFoundError(f"{urn} {then or 'is not in the catalog'}.")
    return urn, aspects, series


def series_between(
    connection: Connection, urn: str, aspect: str, start: int | None = None, end: int | None = None
) -> Iterator[Json]:
    """Yield the values of a time series, newest first, from `start` up to and without `end`."""
    return _bodies(connection, _stored_between(connection, urn, aspect, start, end))


def series_page(
    connection: Connection, urn: str, aspect: str, start: int | None, end: int | None, page: slice
) -> tuple[int, list[Json]]:
    """Return how many values `series_between` has, and a page of them."""
    values = _stored_between(connection, urn, aspect, start, end)
    return len(values), [*_bodies(connection, values[page])]


def series_pages(
    connection: Connection,
    urns: Iterable[str],
    aspect: str,
    page: slice,
    spend: Callable[[int], None] = lambda _: None,
) -> dict[str, list[Json]]:
    """Return a page of each entity's time series, newest first.

    `spend` is told how many values those are before they are loaded, and may raise.
    """
    pages: dict[str, list[Stored]] = {}
    for some in chunks(urns):
        points = visible_points(connection, some, Timeline(connection), [aspect])
        stored = defaultdict(list)
        for key, value in reversed(points.items()):
            stored[key.urn].append(value)
        pages |= {urn: stored[urn][page] for urn in some}
    spend(sum(map(len, pages.values())))
    texts = load_texts(connection, (d for own in pages.values() for v in own for d in v.digests))
    return {urn: [value.body(texts) for value in own] for urn, own in pages.items()}


def _stored_between(
    connection: Connection, urn: str, aspect: str, start: int | None, end: int | None
) -> list[Stored]:
    points = visible_points(connection, [urn], Timeline(connection), [aspect], start)
    return [stored for key, stored in reversed(points.items()) if end is None or key.time < end]


def _bodies(connection: Connection, values: Iterable[Stored]) -> Iterator[Json]:
    for chunk in chunks(values, 50):
        texts = load_texts(connection, (digest for stored in chunk for digest in stored.digests))
        yield from (stored.body(texts) for stored in chunk)


def find_dataset(connection: Connection, urn: str) -> KnownDataset | None:
    """Return the dataset with this URN, or else the only one that differs just by case.

    For a partition, it is the table that lists it. A table that only dbt describes comes with its
    node's columns, as `borrowed`.
    """
    alike: list[Any] = [*connection.execute(_BY_FOLDED, {"folded": urn.lower()})]
    alike = [row for row in alike if row.urn == urn] or alike
    if all(row.removed for row in alike):
        alike = _with_partition(connection, urn) or alike
    if not alike:
        return _borrowing(connection, urn)
    if len(alike) != 1:
        return None
    digests, body = decode_digests(alike[0].aspects), Bodies(connection).get
    schema, kinds = (digests.get(name) for name in ("schemaMetadata", "subTypes"))
    plain = kinds and "container" in digests and "Sharded Table" not in body(kinds)["typeNames"]
    columns = values_at(body(schema), "fields.fieldPath") if schema else None
    return KnownDataset(alike[0].urn, columns, bool(plain))


def _borrowing(connection: Connection, urn: str) -> KnownDataset | None:
    """Return a table that nobody describes, if another member of its asset has all its columns."""
    name = unescape(urn.partition(",")[2].rpartition(",")[0])
    rows = by_id(connection, ids_of(connection, EXACT, joined(name), said=True)).values()
    alike = [row for row in rows if row.urn.lower() == urn.lower()]
    alike = [row for row in alike if row.urn == urn] or alike
    if len(alike) != 1:
        return None
    table = alike[0]
    members = members_of(connection, alike)[table.urn]
    bodies = bodies_of(connection, members, ["schemaMetadata", "upstreamLineage"])
    for node in members:
        columns = values_at(bodies[node.urn], "schemaMetadata.fields.fieldPath")
        if columns and (
            _copies_all(bodies[table.urn], node) or _copies_all(bodies[node.urn], table)
        ):
            return KnownDataset(table.urn, columns, borrowed=True)
    return None


def _copies_all(aspects: Json, original: Current) -> bool:
    """Return whether lineage takes columns from `original`, with no sign that it has more."""
    lineage, body = BUILT_IN_TYPES.aspect("upstreamLineage"), aspects.get("upstreamLineage", {})
    doubted = {column.urn for column, uses in column_uses(lineage, body) if UNKNOWN in uses}
    copied = {upstream.urn for upstream, _, _ in column_edges(lineage, body)}
    return original.urn in copied - doubted


def _with_partition(connection: Connection, urn: str) -> list[Any]:
    """Return the live tables that list this URN as that of a partition."""
    start, _, rest = urn.partition(",")
    name, _, end = rest.rpartition(",")
    rows = by_id(connection, ids_of(connection, PARTITION, storable(name.lower()))).values()
    alike = (r for r in rows if r.urn.startswith(f"{start},") and r.urn.endswith(f",{end}"))
    return [row for row in alike if not row.removed]


def export_records(connection: Connection) -> Iterator[tuple[str, Record]]:
    """Yield everything by URN: its aspects by name, then its time series by name and time."""
    timeline = Timeline(connection)
    everything = union(select(entity.c.urn), select(point.c.urn)).order_by("urn")
    for urns in chunks(connection.scalars(everything.execution_options(yield_per=1000))):
        found: dict[str, list[tuple[str, Stored]]] = defaultdict(list)
        for row in connection.execute(select(entity).where(entity.c.urn.in_(urns))):
            found[row.urn] += ((a, Stored((d,))) for a, d in decode_digests(row.aspects).items())
        for key, stored in visible_points(connection, urns, timeline).items():
            found[key.urn].append((key.aspect, stored))
        for chunk in chunks((urn, *item) for urn in urns for item in found[urn]):
            texts = load_texts(connection, (d for _, _, stored in chunk for d in stored.digests))
            for urn, aspect, stored in chunk:
                yield urn, Record(aspect, stored.body(texts))


def count_changed(connection: Connection, run_id: str) -> int:
    """Return how many entities a run changed."""
    changed = _changed_by(connection, run_id).subquery()
    return connection.scalar(select(func.count()).select_from(changed)) or 0


def changes_of(
    connection: Connection,
    run_id: str,
    offset: int = 0,
    limit: int | None = None,
    *,
    detailed: bool = True,
) -> Iterator[EntityChange]:
    """Yield what a run changed when it was published."""
    earlier, before = version.alias(), version.alias()
    previous_seq = (
        select(func.max(earlier.c.seq))
        .where(earlier.c.urn == version.c.urn, earlier.c.seq < version.c.seq)
        .correlate(version)
        .scalar_subquery()
    )
    states = before.c.aspects, before.c.removed, version.c.aspects, version.c.removed
    steps = (
        select(version.c.urn, *states)
        .select_from(version)
        .join(run, run.c.seq == version.c.seq)
        .outerjoin(before, (before.c.urn == version.c.urn) & (before.c.seq == previous_seq))
        .where(named(run_id))
        .order_by(version.c.urn, version.c.seq)
    )
    page = _changed_by(connection, run_id).order_by(version.c.urn).offset(offset).limit(limit)
    bodies = Bodies(connection) if detailed else None
    for urns in chunks(connection.scalars(page).all()):
        rows = connection.execute(steps.where(version.c.urn.in_(urns))).all()
        for urn, own in groupby(rows, key=itemgetter(0)):
            pairs = [(_snapshot(*row[1:3]), _snapshot(*row[3:])) for row in own]
            if change := compare(urn, _taken_back(pairs), pairs[-1][1], bodies):
                yield change


def _changed_by(connection: Connection, run_id: str) -> Select[Any]:
    seqs = select(run.c.seq).where(named(run_id), run.c.seq.is_not(None))
    match connection.scalars(seqs.limit(2)).all():
        case [only]:
            # The index has these in order, so a page of a large run needs no sorting.
            return select(version.c.urn).where(version.c.seq == only)
    return select(version.c.urn).where(version.c.seq.in_(seqs)).distinct()


def _snapshot(aspects: str | None, removed: bool | None) -> Snapshot:
    return Snapshot(decode_digests(aspects or "{}"), bool(removed))


def _taken_back(steps: Sequence[tuple[Snapshot, Snapshot]]) -> Snapshot:
    """Return the last state without these steps. Others may have written between two requests."""
    aspects = dict(steps[-1][1].aspects)
    for before, after in reversed(steps):
        for name in changed_keys(before.aspects, after.aspects):
            aspects[name] = before.aspects.get(name, "")
    return Snapshot({name: d for name, d in aspects.items() if d}, steps[0][0].removed)
