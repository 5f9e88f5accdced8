"""Stores a log's distinct queries and their executions on disk, to be read by table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from ingest.io.scratch import scratch_database
from ingest.lineage.log.executions import Execution
from ingest.lineage.results import Lineage, Write
from ingest.lineage.transient.lifetimes import Step, tables_in
from ingest.model.joins import among, join_properties
from ingest.model.observation import UNDATED
from ingest.model.uses import ANY_COLUMN, UNKNOWN, as_properties, query_key, write_key

# One query has several variants if the tables that it names change under it.
_SCHEMA = """
CREATE TABLE variant (
    number INTEGER PRIMARY KEY, query TEXT, text TEXT, subjects BLOB, uses BLOB, score INT
);
CREATE TABLE traced (variant INTEGER PRIMARY KEY, place TEXT, lineage BLOB);
CREATE TABLE read (urn TEXT, variant INT, columns BLOB);
CREATE TABLE write (urn TEXT, variant INT, operation TEXT, data BLOB);
CREATE TABLE event (
    seq INTEGER PRIMARY KEY, id TEXT, variant INT, time INT, dated INT,
    bucket INT, user TEXT, weight INT, session TEXT
);
CREATE INDEX read_by_variant ON read (variant);
CREATE INDEX write_by_variant ON write (variant);
"""
# With one MAX, SQLite takes the other columns from the row that has it.
_SUMMARIES = """
CREATE INDEX event_by_variant ON event (variant);
CREATE TABLE last_seen AS SELECT variant, MAX(seq) AS seq, time FROM event NOT INDEXED
GROUP BY variant;
CREATE TABLE runs AS SELECT variant, bucket, json_group_array(json_array(user, weight, ids)) AS runs
FROM (
    SELECT variant, bucket, user, weight, group_concat(id, '') AS ids
    FROM event NOT INDEXED WHERE bucket IS NOT NULL GROUP BY variant, bucket, user, weight
) GROUP BY variant, bucket
"""
_BATCH = 1000
_LINEAGES_CACHED = 2000
_Rows = list[tuple[Any, ...]]
_decode_write = msgspec.json.Decoder(Write).decode
_decode_lineage = msgspec.json.Decoder(Lineage).decode


class Ledger:
    """Holds each variant of a query with what it reads and writes, and an event for each run."""

    def __init__(self) -> None:
        self._db = scratch_database(_SCHEMA)
        self._events: list[tuple[object, ...]] = []

    def close(self) -> None:
        self._db.close()

    def add_variant(self, query: str, text: str, lineage: Lineage, score: int = 0) -> int:
        """Store a variant. Of two readings of one execution, that with the higher score stands."""
        encode = msgspec.json.encode
        subjects = dict(lineage.reads)
        for write in lineage.writes:
            columns = (edge.column for edge in write.columns)
            subjects[write.table] = sorted({*subjects.get(write.table, ()), *columns})
        uses: dict[str, Sequence[str]] = {}
        for table, column, how in lineage.dependencies:
            if table in subjects:
                subjects[table] = sorted({*subjects[table], column})
                uses[query_key(table, column)] = how
        uses |= {query_key(t, ANY_COLUMN): [UNKNOWN] for t in lineage.uncertain if t in subjects}
        written = {write_key(write.table): write.operation for write in lineage.writes}
        joins = join_properties(among(lineage.joins, subjects)) if lineage.joins else {}
        properties = encode(as_properties(uses) | written | joins)
        row = query, text, encode(subjects) if subjects else None, properties, score
        number = self._db.execute("INSERT INTO variant VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        reads = [(urn, number, encode(columns)) for urn, columns in lineage.reads.items()]
        writes = [(w.table, number, w.operation, encode(w)) for w in lineage.writes]
        self._db.executemany("INSERT INTO read VALUES (?, ?, ?)", reads)
        self._db.executemany("INSERT INTO write VALUES (?, ?, ?, ?)", writes)
        return number or 0

    def add_retraction(self, variant: int, urn: str, score: int) -> None:
        """Take back what a reading with a lower score says that a variant writes to a table."""
        data = msgspec.json.encode(Write(urn, "UNKNOWN", schema_score=score))
        self._db.execute("INSERT INTO write VALUES (?, ?, NULL, ?)", (urn, variant, data))

    def keep_traced(self, variant: int, place: str, lineage: Lineage) -> None:
        """Keep a variant's lineage as it was traced, with the tables that are not wanted."""
        row = variant, place, msgspec.json.encode(lineage)
        self._db.execute("INSERT INTO traced VALUES (?, ?, ?)", row)

    def steps_on(self, urns: set[str]) -> Callable[[], Iterator[Step]]:
        """Return a function that yields, in order, the events that name one of these tables."""
        self._flush()
        db = self._db
        variants = {
            variant
            for variant, data in db.execute("SELECT variant, lineage FROM traced")
            if not urns.isdisjoint(tables_in(_decode_lineage(data)))
        }

        @lru_cache(_LINEAGES_CACHED)
        def lineage_of(variant: int) -> Lineage:
            query = "SELECT lineage FROM traced WHERE variant = ?"
            return _decode_lineage(db.execute(query, (variant,)).fetchone()[0])

        def steps() -> Iterator[Step]:
            query = "SELECT seq, variant, time, coalesce(session, user) FROM event ORDER BY seq"
            for seq, variant, time, connection in db.execute(query):
                if variant in variants:
                    yield Step(seq, lineage_of(variant), time, connection)

        return steps

    def source_of(self, seq: int) -> tuple[str, str, str]:
        """Return the query, the text and the first place of an event's variant."""
        query = """SELECT query, text, place FROM event JOIN traced USING (variant)
            JOIN variant ON number = variant WHERE seq = ?"""
        return self._db.execute(query, (seq,)).fetchone()  # type: ignore[no-any-return]

    def move_events(self, moves: Iterable[tuple[int, int]]) -> None:
        """Give events to other variants. Each move is (variant, the event's `Step.number`)."""
        self._db.executemany("UPDATE event SET variant = ? WHERE seq = ?", moves)

    def add_event(
        self, id: str, variant: int, time: int, bucket: int | None, execution: Execution
    ) -> None:
        dated = execution.time != UNDATED
        user, weight, session = execution.user, execution.weight, execution.session
        self._events.append((id, variant, time, dated, bucket, user, weight, session))
        if len(self._events) >= _BATCH:
            self._flush()

    def seal(self) -> None:
        """Index and sum up the events. Call it after the last one, and before reading."""
        self._flush()
        for statement in _SUMMARIES.split(";"):
            self._db.execute(statement)

    def _flush(self) -> None:
        insert = "INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.executemany(insert, self._events)
        self._events.clear()

    def text_of(self, variant: int) -> str:
        query = "SELECT text FROM variant WHERE number = ?"
        return str(self._db.execute(query, (variant,)).fetchone()[0])

    def queries(self) -> Iterator[tuple[str, _Rows]]:
        """Yield each query's variants, as (time last seen, text, columns by table, uses, score)."""
        return self._grouped(
            """SELECT query, time, text, subjects, uses, score FROM last_seen
            JOIN variant ON number = variant WHERE subjects IS NOT NULL ORDER BY query, seq"""
        )

    def writes(self) -> Iterator[tuple[str, list[tuple[int, str, Write, bool]]]]:
        """Yield each table's distinct writes, by their last execution.

        Each is (time, query, write, whether it is only a retraction).
        """
        for urn, rows in self._grouped(
            """SELECT urn, time, query, data, operation IS NULL FROM last_seen
            JOIN write USING (variant) JOIN variant ON number = variant
            ORDER BY urn, seq, write.rowid"""
        ):
            yield (
                urn,
                [(time, query, _decode_write(data), bare) for time, query, data, bare in rows],
            )

    def operations(self, most: int) -> Iterator[tuple[str, _Rows]]:
        """Yield each table's newest writes, oldest first, as (time, operation, user, query)."""
        newest = """SELECT DISTINCT time, user FROM event
            WHERE variant = ? AND dated ORDER BY seq DESC LIMIT ?"""
        for urn, writes in self._grouped(
            """SELECT urn, variant, operation, query FROM write
            JOIN variant ON number = variant WHERE operation IS NOT NULL ORDER BY urn"""
        ):
            found = {
                (time, operation, user or "", query)
                for variant, operation, query in writes
                for time, user in self._db.execute(newest, (variant, most))
            }
            yield urn, sorted(found)[-most:]

    def runs_by_table(self) -> Iterator[tuple[tuple[str, int], _Rows]]:
        """Yield, for each table and bucket, rows of (query, variant, columns, runs as JSON)."""
        return self._grouped(
            """SELECT urn, bucket, query, variant, columns, runs FROM runs
            JOIN read USING (variant) JOIN variant ON number = variant ORDER BY 1, 2, 3, 5, 4""",
            width=2,
        )

    def runs_by_query(self) -> Iterator[tuple[tuple[str, int], _Rows]]:
        """Yield, for each query and bucket, rows of (runs as JSON)."""
        return self._grouped(
            """SELECT query, bucket, runs FROM runs
            JOIN variant ON number = variant WHERE subjects IS NOT NULL ORDER BY 1, 2, 3""",
            width=2,
        )

    def _grouped(self, query: str, width: int = 1) -> Iterator[tuple[Any, _Rows]]:
        for key, rows in groupby(self._db.execute(query), itemgetter(*range(width))):
            yield key, [row[width:] for row in rows]
