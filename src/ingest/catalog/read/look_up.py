"""Says what a typed name means today, and whether it is an old one."""

import msgspec
from sqlalchemy import Connection

from ingest.catalog.read.names import resolve
from ingest.catalog.read.old_names import present_column
from ingest.model.field_paths import simple_path


class Found(msgspec.Struct, omit_defaults=True):
    """Holds the entity that a name means, and the column if one was asked for."""

    urn: str
    column: str | None = None
    renamed_from: str | None = None
    """The URN that the name is of, if that is an old one."""
    column_renamed_from: str | None = None


def look_up(connection: Connection, name: str, column: str | None = None) -> Found:
    """Return what a name and a column's name mean, be they old ones."""
    found = Found(resolve(connection, name), column)
    if (named := resolve(connection, name, follow=False)) != found.urn:
        found.renamed_from = named
    if column and (present := present_column(connection, found.urn, column)) != column:
        found.column, found.column_renamed_from = present, simple_path(column)
    return found
