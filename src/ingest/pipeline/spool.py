"""Holds all that a source yields, and gives it back by entity."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from ingest.io.scratch import scratch_database

_SCHEMA = """
CREATE TABLE entity (urn TEXT UNIQUE);
CREATE TABLE part (urn TEXT, data BLOB);
CREATE INDEX part_by_urn ON part (urn);
"""
# CROSS JOIN fixes the loop order, which already is the order asked for: nothing is sorted.
_GROUPED = """
SELECT e.urn, p.data FROM entity e CROSS JOIN part p ON p.urn = e.urn ORDER BY e.rowid, p.rowid
"""


class Spool:
    """Stores encoded work units on disk, and gives them back grouped by entity."""

    def __init__(self) -> None:
        self._db = scratch_database(_SCHEMA)
        self.entities = 0

    def add(self, urn: str, data: bytes) -> None:
        self.entities += self._db.execute(
            "INSERT OR IGNORE INTO entity VALUES (?)", (urn,)
        ).rowcount
        self._db.execute("INSERT INTO part VALUES (?, ?)", (urn, data))

    def grouped(self) -> Iterator[tuple[str, list[bytes]]]:
        """Entities in the order of their first appearance, each with its parts in order."""
        for urn, rows in groupby(self._db.execute(_GROUPED), itemgetter(0)):
            yield urn, [data for _, data in rows]

    def close(self) -> None:
        self._db.close()
