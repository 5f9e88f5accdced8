"""A log's entries, and putting them in the order in which they ran."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import msgspec

from ingest.io.scratch import scratch_database
from ingest.model.observation import UNDATED


class Execution(msgspec.Struct, array_like=True, gc=False):
    """One statement or script that ran."""

    sql: str
    place: str
    """Where the log has it, for messages."""
    time: int = UNDATED
    user: str | None = None
    """A URN."""
    session: str | None = None
    job: str | None = None
    """Tells apart executions that are otherwise the same."""
    database: str | None = None
    schema: str | None = None
    weight: int = 1
    upstreams: tuple[str, ...] = ()
    downstreams: tuple[str, ...] = ()
    """Names or URNs. What the log itself states of the tables outranks what the SQL shows."""
    login: str | None = None
    """What filters see of the user, if the URN does not hold all of it."""


_decode = msgspec.msgpack.Decoder(Execution).decode


def in_order(executions: Iterable[Execution]) -> Iterator[tuple[int, Execution]]:
    """Each with its time. One that has none borrows that of its neighbour in the log."""
    with closing(scratch_database("CREATE TABLE entry (time INT, data BLOB)")) as db:
        first = last = UNDATED
        rises = falls = 0
        for execution in executions:
            if time := execution.time:
                first, last = first or time, last or time
                rises, falls, last = rises + (time > last), falls + (time < last), time
            db.execute("INSERT INTO entry VALUES (?, ?)", (last, msgspec.msgpack.encode(execution)))
        # In a log that runs from new to old, so do the entries of one second.
        direction = "DESC" if falls and not rises else "ASC"
        db.execute("UPDATE entry SET time = ? WHERE time = ?", (first, UNDATED))
        db.execute(f"CREATE INDEX by_time ON entry (time {direction})")
        order = "time, rowid DESC" if direction == "DESC" else "time, rowid"
        for time, data in db.execute(f"SELECT time, data FROM entry ORDER BY {order}"):
            yield time, _decode(data)
