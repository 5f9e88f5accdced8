"""The digests of the warnings that each pipeline's last finished run had."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, select

from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.tables import known_warning


def load_warnings(connection: Connection, pipeline: str) -> set[str]:
    """Return the digests of the pipeline's last warnings."""
    return set(connection.scalars(select(known_warning.c.digest).filter_by(pipeline=pipeline)))


def save_warnings(connection: Connection, pipeline: str, digests: Iterable[str]) -> None:
    """Store the digests of the pipeline's warnings, in place of the last ones."""
    connection.execute(delete(known_warning).filter_by(pipeline=pipeline))
    insert_rows(connection, known_warning, ((pipeline, digest) for digest in set(digests)))
