"""Dropping the rows and the mentions that a prune leaves without a purpose."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, delete, select

from ingest.catalog.index.current import decode_digests
from ingest.catalog.replay.statement import decode_statement
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.bulk import delete_rows, update_rows
from ingest.catalog.store.tables import (
    body,
    checkpoint,
    edge,
    entity,
    listing,
    point,
    run,
    statement,
    version,
)
from ingest.io.scratch import scratch_database

_SCHEMA = "CREATE TABLE stored (digest TEXT PRIMARY KEY) WITHOUT ROWID"


def drop_unused(connection: Connection) -> None:
    # They may hold what is erased, and the next write of each entity makes another.
    connection.execute(delete(checkpoint))
    referred_to = select(edge.c.source).where(edge.c.target == entity.c.id).exists()
    blank = entity.c.label.is_(None) & (entity.c.uses == 0)
    connection.execute(delete(entity).where(blank, ~referred_to))
    said = select(statement.c.urn).filter_by(urn=listing.c.urn, writer=listing.c.writer).exists()
    connection.execute(delete(listing).where(~said))
    with closing(scratch_database(_SCHEMA)) as db:
        stored = ((digest,) for digest in _streamed(connection, body.c.digest))
        db.executemany("INSERT INTO stored VALUES (?)", stored)
        db.executemany("DELETE FROM stored WHERE digest = ?", ((d,) for d in _used(connection)))
        delete_rows(connection, body, db.execute("SELECT digest FROM stored"))


def scrub_reports(connection: Connection, erased: set[str]) -> None:
    rows = []
    reports = select(run.c.number, run.c.kind, run.c.report).where(run.c.report.is_not(None))
    for number, kind, text in connection.execute(reports).all() if erased else ():
        report = msgspec.json.decode(text)
        left = _without(report, erased)
        if report.get("urn") in erased:
            left |= {"urn": None, "summary": f"{kind.capitalize()} of an entity that is erased"}
        if left != report:
            rows.append((canonical(left).decode(), number))
    update_rows(connection, run, "report", rows)


def _without(value: Any, erased: set[str]) -> Any:
    """A report's lists hold URNs, and problems that start with one."""
    if isinstance(value, dict):
        return {key: _without(child, erased) for key, child in value.items()}
    if not isinstance(value, list):
        return value
    others = (
        v for v in value if not isinstance(v, str) or erased.isdisjoint([v, v.split(": ")[0]])
    )
    return [_without(item, erased) for item in others]


def _used(connection: Connection) -> Iterator[str]:
    for text in _streamed(connection, statement.c.json):
        yield from decode_statement(text).digests()
    for text in _streamed(connection, version.c.aspects):
        yield from decode_digests(text).values()
    yield from _streamed(connection, point.c.digest)


def _streamed(connection: Connection, column: Column[str]) -> Iterator[str]:
    return iter(connection.scalars(select(column).execution_options(yield_per=2000)))
