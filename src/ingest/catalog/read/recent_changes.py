"""Says what the latest runs did to tables and their columns, at a cost that no run's size sets."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from ingest.catalog.index.entries import short_name
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.replay.diff import Snapshot, compare
from ingest.catalog.replay.rename_diff import SCHEMA, Renames, column_types
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.live import SWITCH_KINDS
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import baseline_of
from ingest.catalog.store.tables import run, version
from ingest.model import Json
from ingest.model.discussion import RUN_KIND
from ingest.model.links import Column

_LOOKED_AT, _COMPARED, _NAMED, _REQUESTS = 100, 20, 3, 200
_IS_DATASET = version.c.urn > "urn:li:dataset:", version.c.urn < "urn:li:dataset;"


class TableChange(NamedTuple):
    """Says that a table came, went or was renamed, or what changed in it."""

    urn: str
    name: str
    verb: Literal["dropped", "renamed", "changed", "new"]
    former_name: str | None = None
    columns: dict[str, list[str]] | None = None
    """Under `dropped`, `renamed`, `retyped` and `new`."""
    categories: tuple[str, ...] = ()
    """What else changed, if no column came, went or changed its type: `ownership`, `tags`."""


class ChangedBy(NamedTuple):
    """Describes a run that changed something."""

    run_id: str
    writer: str
    time: int
    report: Json
    tables: list[TableChange]
    """A few of a pipeline's changes. A person's run has a summary in its report."""
    has_more: bool


def recent_changes(connection: Connection, limit: int) -> list[ChangedBy]:
    """Return the latest runs that changed an entity, leaving out comments and monitors."""
    query = select(run.c.id, run.c.seq, run.c.kind, run.c.writer, run.c.ended_at).where(
        run.c.seq > baseline_of(connection).seq,
        run.c.live | run.c.kind.in_(SWITCH_KINDS),
        run.c.kind.not_in([RUN_KIND, "monitor"]),
        select(version.c.seq).where(version.c.seq == run.c.seq).exists(),
    )
    found: dict[str, ChangedBy] = {}
    for row in connection.execute(query.order_by(run.c.seq.desc()).limit(_REQUESTS)).all():
        if row.id not in found and len(found) < limit:
            text = connection.scalar(select(run.c.report).filter_by(id=row.id, continues=False))
            tables = _tables(connection, row.seq) if row.kind in ("run", "push") else ()
            report, named = msgspec.json.decode(text or "{}"), [*islice(tables, _NAMED + 1)]
            about = row.id, row.writer, row.ended_at, report
            found[row.id] = ChangedBy(*about, named[:_NAMED], len(named) > _NAMED)
    return [*found.values()]


def _tables(connection: Connection, seq: int) -> Iterator[TableChange]:
    """Yield the changes among a run's first datasets, with those that may break a reader first."""
    query = select(version.c.urn).where(version.c.seq == seq, *_IS_DATASET)
    urns = connection.scalars(query.order_by(version.c.urn).limit(_LOOKED_AT)).all()
    before, after = (states_at(connection, urns, at) for at in (seq - 1, seq))
    was, now = ({u for u, state in each.items() if state.is_visible} for each in (before, after))
    renames, bodies = Renames(moves_at(connection, [seq])), Bodies(connection)
    for urn in sorted(was - now):
        if new := renames.entities.get(urn):
            yield TableChange(new, short_name(new), "renamed", short_name(urn))
        else:
            yield TableChange(urn, short_name(urn), "dropped")
    differing = [urn for urn in sorted(was & now) if before[urn].aspects != after[urn].aspects]
    reshaped = [
        u for u in differing if before[u].aspects.get(SCHEMA) != after[u].aspects.get(SCHEMA)
    ]
    named = set[str]()
    for urn in reshaped[:_COMPARED]:
        if columns := _columns(urn, before[urn], after[urn], renames, bodies):
            named.add(urn)
            yield TableChange(urn, short_name(urn), "changed", columns=columns)
    # A dbt node and its table have one name.
    came = {short_name(urn): urn for urn in sorted(now - was - {*renames.entities.values()})}
    yield from (TableChange(urn, name, "new") for name, urn in came.items())
    for urn in (urn for urn in differing if urn not in named):
        change = compare(urn, before[urn], after[urn], bodies)
        categories = sorted({event.category for event in (change and change.events) or ()})
        yield TableChange(urn, short_name(urn), "changed", categories=(*categories,))


def _columns(
    urn: str, before: Snapshot, after: Snapshot, renames: Renames, bodies: Bodies
) -> dict[str, list[str]]:
    old, new = column_types(before, bodies), column_types(after, bodies)
    gone = {name: renames.follow(Column(urn, name)).name for name in old if name not in new}
    renamed = {name: to for name, to in gone.items() if to in new}
    known = {*old, *renamed.values()}
    changes = {
        "dropped": [name for name in gone if name not in renamed],
        "renamed": [f"{name} → {to}" for name, to in renamed.items()],
        "retyped": [name for name in old if name in new and old[name] != new[name]],
        "new": [name for name in new if name not in known],
    }
    return {verb: names for verb, names in changes.items() if names}
