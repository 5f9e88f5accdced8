"""The distinct queries of a log and each time that one ran, on disk, to be read by table."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from ingest.io.scratch import scratch_database
from ingest.lineage.lineage import Lineage, Write

# One query has several readings if the tables that it names change under it.
_SCHEMA = """
CREATE TABLE reading (number INTEGER PRIMARY KEY, query TEXT, text TEXT, subjects BLOB);
CREATE TABLE read (urn TEXT, reading INT, columns BLOB);
CREATE TABLE write (urn TEXT, reading INT, operation TEXT, data BLOB);
CREATE TABLE event (
    turn INTEGER PRIMARY KEY, id TEXT, reading INT, time INT, dated INT,
    bucket INT, user TEXT, weight INT
);
CREATE INDEX read_by_reading ON read (reading);
CREATE INDEX write_by_reading ON write (reading);
"""
# With one MAX, SQLite takes the other columns from the row that has it.
_SUMMARIES = """
CREATE INDEX event_by_reading ON event (reading);
CREATE TABLE last_seen AS SELECT reading, MAX(turn) AS turn, time FROM event NOT INDEXED
GROUP BY reading;
CREATE TABLE runs AS SELECT reading, bucket, json_group_array(json_array(user, weight, ids)) AS runs
FROM (
    SELECT reading, bucket, user, weight, group_concat(id, '') AS ids
    FROM event NOT INDEXED WHERE bucket IS NOT NULL GROUP BY reading, bucket, user, weight
) GROUP BY reading, bucket
"""
_BATCH = 1000
_Rows = list[tuple[Any, ...]]
_decode_write = msgspec.json.Decoder(Write).decode


class Ledger:
    def __init__(self) -> None:
        self._db = scratch_database(_SCHEMA)
        self._events: list[tuple[object, ...]] = []

    def close(self) -> None:
        self._db.close()

    def add_reading(self, query: str, text: str, lineage: Lineage) -> int:
        encode = msgspec.json.encode
        subjects = dict(lineage.reads)
        for write in lineage.writes:
            columns = (edge.column for edge in write.columns)
            subjects[write.table] = sorted({*subjects.get(write.table, ()), *columns})
        row = query, text, encode(subjects)
        number = self._db.execute("INSERT INTO reading VALUES (NULL, ?, ?, ?)", row).lastrowid
        reads = [(urn, number, encode(columns)) for urn, columns in lineage.reads.items()]
        writes = [(w.table, number, w.operation, encode(w)) for w in lineage.writes]
        self._db.executemany("INSERT INTO read VALUES (?, ?, ?)", reads)
        self._db.executemany("INSERT INTO write VALUES (?, ?, ?, ?)", writes)
        return number or 0

    def add_event(
        self,
        id: str,
        reading: int,
        time: int,
        dated: bool,
        bucket: int | None,
        user: str | None,
        weight: int,
    ) -> None:
        self._events.append((id, reading, time, dated, bucket, user, weight))
        if len(self._events) >= _BATCH:
            self._flush()

    def seal(self) -> None:
        """Call after the last event, and before reading."""
        self._flush()
        for statement in _SUMMARIES.split(";"):
            self._db.execute(statement)

    def _flush(self) -> None:
        self._db.executemany("INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", self._events)
        self._events.clear()

    def text_of(self, reading: int) -> str:
        query = "SELECT text FROM reading WHERE number = ?"
        return str(self._db.execute(query, (reading,)).fetchone()[0])

    def queries(self) -> Iterator[tuple[str, _Rows]]:
        """Each query's readings, as (time last seen, text, columns by table)."""
        return self._grouped(
            """SELECT query, time, text, subjects FROM last_seen
            JOIN reading ON number = reading ORDER BY query, turn"""
        )

    def writes(self) -> Iterator[tuple[str, list[tuple[int, str, Write]]]]:
        """Each table's distinct writes, by their last execution, as (time, query, write)."""
        for urn, rows in self._grouped(
            """SELECT urn, time, query, data FROM last_seen JOIN write USING (reading)
            JOIN reading ON number = reading ORDER BY urn, turn, write.rowid"""
        ):
            yield urn, [(time, query, _decode_write(data)) for time, query, data in rows]

    def operations(self, most: int) -> Iterator[tuple[str, _Rows]]:
        """Each table's newest writes, oldest first, as (time, operation, user, query)."""
        newest = """SELECT DISTINCT time, user FROM event
            WHERE reading = ? AND dated ORDER BY turn DESC LIMIT ?"""
        for urn, writes in self._grouped(
            """SELECT urn, reading, operation, query FROM write
            JOIN reading ON number = reading ORDER BY urn"""
        ):
            found = {
                (time, operation, user or "", query)
                for reading, operation, query in writes
                for time, user in self._db.execute(newest, (reading, most))
            }
            yield urn, sorted(found)[-most:]

    def runs_by_table(self) -> Iterator[tuple[tuple[str, int], _Rows]]:
        """For each table and bucket: (query, reading, columns, runs as JSON)."""
        return self._grouped(
            """SELECT urn, bucket, query, reading, columns, runs FROM runs
            JOIN read USING (reading) JOIN reading ON number = reading ORDER BY 1, 2, 3, 5, 4""",
            width=2,
        )

    def runs_by_query(self) -> Iterator[tuple[tuple[str, int], _Rows]]:
        """For each query and bucket: (runs as JSON)."""
        return self._grouped(
            """SELECT query, bucket, runs FROM runs
            JOIN reading ON number = reading ORDER BY 1, 2, 3""",
            width=2,
        )

    def _grouped(self, query: str, width: int = 1) -> Iterator[tuple[Any, _Rows]]:
        for key, rows in groupby(self._db.execute(query), itemgetter(*range(width))):
            yield key, [row[width:] for row in rows]
