"""Runs that are on their way to a server. Their parts wait here, so any server can publish them.

In place of the writer's lock, an upload has a lease that its client renews.
"""

import zlib
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update

from ingest.api.errors import IngestError, NotFoundError
from ingest.api.provenance import Provenance
from ingest.catalog.store import runs
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.tables import upload, upload_part
from ingest.io.times import DAY

LEASE = 120_000


def open_upload(
    connection: Connection,
    id: str,
    writer: str,
    run_id: str | None,
    provenance: Provenance,
    by: str | None,
    project_run: str | None = None,
) -> str | None:
    """Start an upload, and return the run's id. A dry run has none, and needs no writer's lock."""
    if connection.scalar(select(upload.c.id).filter_by(id=id)):
        return str(renew(connection, id, by).run_id or "") or None
    discard(connection, upload.c.expires_at < runs.now() - DAY)
    if run_id:
        runs.take_over(connection, writer)
        run_id = runs.start_run(connection, run_id, writer, provenance, project_run=project_run)
    row = {"writer": writer, "run_id": run_id, "by": by, "expires_at": runs.now() + LEASE}
    connection.execute(insert(upload).values(id=id, **row))
    return run_id


def find_upload(connection: Connection, id: str, by: str | None) -> Row[Any]:
    """Return this caller's upload, or raise."""
    row = connection.execute(select(upload).filter_by(id=id, by=by)).first()
    if row is None:
        raise NotFoundError(
            "The server does not know this run, or has given it up after a long silence. "
            "Nothing was published."
        )
    return row


def renew(connection: Connection, id: str, by: str | None) -> Row[Any]:
    """Extend the lease of an upload that has not ended, and return the upload."""
    row = find_upload(connection, id, by)
    if row.result is not None:
        raise IngestError("This run has ended.")
    connection.execute(update(upload).filter_by(id=id).values(expires_at=runs.now() + LEASE))
    return row


def save_part(connection: Connection, id: str, number: int, data: bytes) -> None:
    """Store one part. Sending it again does no harm."""
    insert_rows(connection, upload_part, [(id, number, zlib.compress(data, 1))], "replace")


def parts_of(connection: Connection, id: str, count: int, which: slice) -> Iterator[bytes]:
    """Yield some of the parts in order. Raise unless all `count` have arrived."""
    query = select(upload_part.c.number).filter_by(upload=id).order_by(upload_part.c.number)
    numbers = connection.scalars(query).all()
    if len(numbers) != count or numbers != [*range(count)]:
        raise IngestError(f"The server has {len(numbers):,} parts of the run's {count:,}.")
    for number in numbers[which]:
        data = select(upload_part.c.data).filter_by(upload=id, number=number)
        yield zlib.decompress(connection.execute(data).scalar_one())


def close_upload(connection: Connection, id: str, result: str) -> None:
    """End an upload. The result stays for a day, for a client that has missed the reply."""
    connection.execute(delete(upload_part).filter_by(upload=id))
    connection.execute(update(upload).filter_by(id=id).values(result=result))


def discard(connection: Connection, which: ColumnElement[bool]) -> None:
    """Delete the uploads that meet a condition, with their parts."""
    connection.execute(
        delete(upload_part).where(upload_part.c.upload.in_(select(upload.c.id).where(which)))
    )
    connection.execute(delete(upload).where(which))
