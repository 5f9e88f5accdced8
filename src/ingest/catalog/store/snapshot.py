"""Copies a catalog's metadata and history into a private SQLite file, to try runs on."""

import gzip
import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import delete, select

from ingest.catalog.store import tables
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.database import Database
from ingest.catalog.store.opening import open_database

# What is not named here stays behind: tokens, sessions, messages and whatever is added later.
COPIED = (
    *(tables.run, tables.live_runs, tables.baseline, tables.switch, tables.declaration),
    *(tables.body, tables.statement, tables.checkpoint, tables.point, tables.deletion),
    *(tables.move, tables.version, tables.entity, tables.edge, tables.posting, tables.derived),
    *(tables.purge, tables.hides_references, tables.listing, tables.delivered),
)


def save_snapshot(source: Database, path: Path) -> None:
    """Write one consistent state of a catalog to a new file. Its writers need not stop."""
    with open_database(path, create=True) as copy, source.reading() as inp:
        if is_paged := inp.dialect.name == "sqlite":
            with copy.glancing() as out:
                driver: Any = inp.connection.driver_connection
                driver.backup(out.connection.driver_connection)
        with copy.writing() as out:
            for table in tables.metadata.tables.values():
                if table not in COPIED:
                    out.execute(delete(table))
                elif not is_paged:
                    rows = inp.execute(select(table).execution_options(yield_per=400))
                    insert_rows(out, table, rows)


def pack_snapshot(source: Database) -> bytes:
    """Return a snapshot's file, compressed, with no trace of what stays behind."""
    packed = io.BytesIO()
    with TemporaryDirectory(prefix="ingest-snapshot-") as folder:
        save_snapshot(source, path := Path(folder, "catalog.db"))
        with open_database(path) as copy:
            copy.vacuum()
        with path.open("rb") as file, gzip.open(packed, "wb", compresslevel=1) as out:
            shutil.copyfileobj(file, out)
    return packed.getvalue()


def unpack_snapshot(packed: bytes, path: Path) -> None:
    """Write what `pack_snapshot` returned to a new file."""
    with gzip.open(io.BytesIO(packed)) as inp, path.open("wb") as file:
        shutil.copyfileobj(inp, file)
