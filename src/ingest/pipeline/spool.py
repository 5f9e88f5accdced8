"""Holds all that a source yields, and gives it back by entity."""

from collections.abc import Iterator

from ingest.io.scratch import scratch_database

# Most entities come in one part, which then takes one row to write and one to read.
_SCHEMA = """
CREATE TABLE first_part (urn TEXT UNIQUE, data BLOB);
CREATE TABLE later_part (urn TEXT, data BLOB);
CREATE INDEX later_part_by_urn ON later_part (urn);
"""
_FIRST_PARTS = """
SELECT urn, data, EXISTS (SELECT 1 FROM later_part WHERE later_part.urn = first_part.urn)
FROM first_part ORDER BY rowid
"""
_LATER_PARTS = "SELECT data FROM later_part WHERE urn = ? ORDER BY rowid"


class Spool:
    """Stores encoded work units on disk, and gives them back grouped by entity."""

    def __init__(self) -> None:
        self._db = scratch_database(_SCHEMA)
        self.entities = 0

    def add(self, urn: str, data: bytes) -> None:
        if self._db.execute("INSERT OR IGNORE INTO first_part VALUES (?, ?)", (urn, data)).rowcount:
            self.entities += 1
        else:
            self._db.execute("INSERT INTO later_part VALUES (?, ?)", (urn, data))

    def grouped(self) -> Iterator[tuple[str, list[bytes]]]:
        """Entities in the order of their first appearance, each with its parts in order."""
        for urn, first, has_more in self._db.execute(_FIRST_PARTS):
            parts = [first]
            if has_more:
                parts += (data for (data,) in self._db.execute(_LATER_PARTS, (urn,)))
            yield urn, parts

    def close(self) -> None:
        self._db.close()
