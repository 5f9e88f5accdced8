"""Finds the sensitive tags and terms that columns have."""

from sqlalchemy import Connection, select

from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import INHERITED, short_name
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.view import present_aspect
from ingest.catalog.store.tables import posting
from ingest.classification.caution import marks_sensitive_data
from ingest.model import Json


def sensitive_labels(connection: Connection) -> dict[str, str]:
    """Return the labels' names by their URNs, in order of name."""
    on_columns = posting.c.kind.in_(["tag", "term"]), posting.c.origin == INHERITED
    used = {*connection.scalars(select(posting.c.value).where(*on_columns).distinct())}
    rows = by_urn(connection, used)
    bodies = bodies_of(connection, rows.values())

    def find_aspect(urn: str, name: str) -> Json | None:
        is_loaded = urn in used
        return bodies.get(urn, {}).get(name) if is_loaded else present_aspect(connection, urn, name)

    names = {
        urn: (rows[urn].label if urn in rows else None) or short_name(urn)
        for urn in sorted(used)
        if marks_sensitive_data(find_aspect, urn)
    }
    return dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))
