"""Writes the flat tables as files, and packs those for the way from a server."""

import io
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ingest.api.errors import IngestError
from ingest.catalog.sql.flat import BUILDERS
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.sql.sandbox.parent import Limits, Sandbox
from ingest.catalog.sql.tables import TABLES, FileFormat
from ingest.catalog.store.database import Database


def save_tables(database: Database, folder: Path, format: FileFormat) -> None:
    """Write one state of the catalog into a folder, as a file for each table."""
    with (
        _staging(folder) as staged,
        Sandbox(Limits(), staged) as sandbox,
        database.reading() as connection,
    ):
        estate = Estate(database, connection)
        for name, table in TABLES.items():
            sandbox.load(name, table.names, BUILDERS[name](estate, {*table.names}))
            sandbox.call("save", name, format)
            # Emptied, it leaves its memory to the next.
            sandbox.load(name, table.names, [])


def pack_tables(database: Database, format: FileFormat) -> bytes:
    """Return those files as a ZIP archive."""
    packed = io.BytesIO()
    with TemporaryDirectory(prefix="ingest-tables-") as folder:
        save_tables(database, Path(folder), format)
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.write(path, path.name)
    return packed.getvalue()


def unpack_tables(packed: bytes, folder: Path, format: FileFormat) -> None:
    """Write what `pack_tables` returned into a folder."""
    with _staging(folder) as staged, zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for name in {f"{table}.{format}" for table in TABLES}.intersection(archive.namelist()):
            with archive.open(name) as source, (staged / name).open("wb") as file:
                shutil.copyfileobj(source, file)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Give a private folder, whose files replace those in `folder` once all are written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".ingest-", dir=folder) as staged:
            yield Path(staged).resolve()
            for path in sorted(Path(staged).iterdir()):
                path.replace(folder / path.name)
    except OSError as error:
        raise IngestError(f"Cannot write the tables into {folder}: {error.strerror}.") from None
