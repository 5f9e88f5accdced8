"""Keeps what a run did that its entities' versions do not show."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection

from ingest.catalog.store.bulk import fetch_rows, insert_rows
from ingest.catalog.store.tables import feed_note

WHOLE_RUN = ""
"""Stands in place of a URN, for the note on a run as a whole."""

_PAGE = "SELECT urn, json FROM feed_note WHERE seq = ? AND urn > ? ORDER BY urn LIMIT ?"
_OF_RUN = "SELECT json FROM feed_note WHERE seq = ? AND urn = ?"
# With OR, SQLite would read all of the writer's rows.
_NEW_SERIES = """
    SELECT aspect, count(*) FROM (
        SELECT aspect, since FROM point WHERE writer = ? AND until IS NULL
        UNION ALL SELECT aspect, since FROM point WHERE writer = ? AND until > ?
    ) AS latest WHERE since = ? GROUP BY aspect
"""


class SensitiveColumn(msgspec.Struct, omit_defaults=True):
    """Describes a column that has become sensitive."""

    column: str
    labels: list[str]
    """The tags and terms that make it so."""
    origin: str | None = None
    """With `origin_column`, where it inherits them from. None if one is its own."""
    origin_column: str | None = None


class Note(msgspec.Struct, omit_defaults=True):
    """Holds what is noted of one entity in one run, or of the whole run."""

    sensitive: list[SensitiveColumn] = []
    series: dict[str, int] = {}
    """By aspect, how many new time-series values the run has brought."""


_decode = msgspec.json.Decoder(Note).decode


def save_notes(connection: Connection, notes: Iterable[tuple[int, str, Note]]) -> None:
    """Store notes, each after the `seq` of its run and its URN."""
    rows = ((seq, urn, msgspec.json.encode(note).decode()) for seq, urn, note in notes)
    insert_rows(connection, feed_note, rows, "replace")


def note_new_series(connection: Connection, seq: int, writer: str) -> None:
    """Note how many time-series values a writer's newest run has brought, if any."""
    if counts := fetch_rows(connection, _NEW_SERIES, writer, writer, seq, seq):
        save_notes(connection, [(seq, WHOLE_RUN, Note(series=dict(sorted(counts))))])


def notes_of(
    connection: Connection, seq: int, after: str = WHOLE_RUN, limit: int = 2**31 - 1
) -> dict[str, Note]:
    """Return a run's notes on the entities whose URNs come after one, in that order."""
    return {urn: _decode(text) for urn, text in fetch_rows(connection, _PAGE, seq, after, limit)}


def note_on_run(connection: Connection, seq: int) -> Note:
    """Return the note on a run as a whole."""
    rows = fetch_rows(connection, _OF_RUN, seq, WHOLE_RUN)
    return _decode(rows[0][0]) if rows else Note()
