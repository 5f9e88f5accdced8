"""Defines a log's entries, puts them in order, and finds the connection of each."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from typing import Literal

import msgspec

from ingest.io.scratch import scratch_database
from ingest.io.times import HOUR
from ingest.lineage.tables import Connection, defaults_of
from ingest.model.observation import UNDATED
from ingest.model.urn import PREFIX, make_urn

_CONNECTIONS_KEPT = 10_000
_UNNAMED_CONNECTION_IDLES = 6 * HOUR


class Execution(msgspec.Struct, array_like=True, gc=False):
    """Describes one statement or script that ran. Only `sql` is required."""

    sql: str
    place: str = "query history"
    """Where the log has it, for messages."""
    time: int = UNDATED
    """Milliseconds since 1970. Without it there is lineage, but no usage or operation."""
    user: str | None = None
    """Who ran it: a name or a URN."""
    session: str | None = None
    """The connection's id. Temporary tables and `USE` last for a session."""
    job: str | None = None
    """An id that tells apart executions which are otherwise the same."""
    database: str | None = None
    """The database of a name that has none."""
    schema: str | None = None
    """The schema of a name that has none."""
    weight: int = 1
    """How many executions it stands for."""
    upstreams: tuple[str, ...] = ()
    """The names or URNs of the tables that the log says it read. Give `downstreams` too."""
    downstreams: tuple[str, ...] = ()
    """Those that it wrote. The stated tables outrank what the SQL shows."""
    login: str | None = None
    """What `user_email_pattern` is tried on, if `user` does not hold all of it."""


class JobExecution(Execution):
    """Describes an execution for which the platform also records the tables, as BigQuery does.

    It needs a `time` and a `job` id. A table's name is a full one, `database.schema.table`.
    """

    kind: Literal["query", "copy", "load"] = "query"
    """A copy takes what `sql` selects, and a load the URNs in `upstreams`. Neither is a query."""
    truncated: bool = False
    """The log has only the start of its SQL, or only some of the sources of a copy or load."""
    statement_type: str = ""
    """Such as `SELECT`, `MERGE` or `CREATE_TABLE_AS_SELECT`."""
    inputs: Sequence[str] = ()
    """The tables that the platform says a query read. They count if the SQL cannot be traced."""
    destination: str | None = None
    """The table that it wrote, which the SQL need not name."""
    replaces: bool = False
    """Nothing that the destination held before is left."""
    discards_result: bool = False
    """The destination only holds a result that no other job reads."""
    temporary_tables: Sequence[str] = ()
    """Those of these tables that are the session's own. The SQL names them by their last part."""
    external_tables: Sequence[tuple[str, Sequence[str]]] = ()
    """The tables that it defines over files for itself alone, each with the files' URNs."""


_decode = msgspec.msgpack.Decoder(Execution).decode
_user_urn = lru_cache(10_000)(partial(make_urn, "corpuser"))


def in_order(executions: Iterable[Execution]) -> Iterator[tuple[int, Execution]]:
    """Yield each execution with its time, oldest first. An undated one takes its neighbour's."""
    with closing(scratch_database("CREATE TABLE entry (time INT, data BLOB)")) as db:
        first = last = UNDATED
        rises = falls = 0
        for execution in executions:
            if execution.user and not execution.user.startswith(PREFIX):
                execution = msgspec.structs.replace(execution, user=_user_urn(execution.user))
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


class Connections:
    """Keeps the state of each session, or of each user where the log names no session."""

    def __init__(self) -> None:
        self._connections: OrderedDict[object, tuple[int, Connection]] = OrderedDict()

    def of(self, execution: Execution, time: int) -> Connection:
        key = execution.session or ("user", execution.user)
        given = defaults_of(execution.database, execution.schema)
        earlier = self._connections.pop(key, None)
        last_used, connection = earlier or (time, Connection(given))
        if not execution.session:
            idle = time - last_used > _UNNAMED_CONNECTION_IDLES
            connection = Connection(given) if idle else connection
            connection.variables = frozenset()
        # A USE holds until the log itself names other defaults.
        if given != connection.initial:
            connection.defaults = connection.initial = given
        self._connections[key] = time, connection
        if len(self._connections) > _CONNECTIONS_KEPT:
            self._connections.popitem(last=False)
        return connection
