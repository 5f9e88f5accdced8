"""From the CSV file of DuckDB's log to the executions that took effect."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ingest import Context
from ingest.io import milliseconds
from ingest.lineage import Execution
from ingest.relational import ReadError

_COLUMNS = {"type", "timestamp", "message", "connection_id", "transaction_id", "query_id"}
_LONGEST_STATEMENT = 2**27
_HOW_TO_LOG = "CALL enable_logging(level = 'debug', storage = 'file', storage_path = 'log.csv')"
_NO_OUTCOMES = (
    "The log does not show which statements were committed, so it gives no lineage; "
    f"write it with {_HOW_TO_LOG}"
)
_COMMIT = "'type': Commit,"
_RESET = re.compile(r"\s*reset\b", re.IGNORECASE)
_SETTING = re.compile(r"\s*(use|set)\b", re.IGNORECASE)


@dataclass
class _Connection:
    """Holds the statements of a connection's newest transaction, until that is committed."""

    session: str
    query: int = -1
    transaction: str = ""
    pending: list[Execution] = field(default_factory=list)


class LogFile:
    """Reads a log. DuckDB writes a statement when it starts, and a commit as a later row."""

    def __init__(
        self, path: Path, database: str, is_valid_query: Callable[[str], bool], ctx: Context
    ) -> None:
        self._path, self._database, self._ctx = path, database, ctx
        self._is_valid_query = is_valid_query
        self._connections: dict[str, _Connection] = {}

    def executions(self) -> Iterator[Execution]:
        """Yield the statements. A row that is malformed is reported, and costs only itself."""
        types = set()
        for place, row in self._rows():
            try:
                if None in row or None in row.values():
                    raise ValueError("it has too many or too few cells")
                types.add(row["type"])
                if row["type"] == "QueryLog":
                    yield from self._start(row, place)
                elif row["type"] == "Transaction" and _COMMIT in row["message"]:
                    yield from self._commit(row)
            except ValueError as error:
                self._ctx.fail("An entry is malformed", f"{place}: {error}", listing_is_whole=True)
        for connection in self._connections.values():
            yield from self._uncommitted(connection)
        if "QueryLog" in types and "Transaction" not in types:
            self._ctx.warn(_NO_OUTCOMES, self._path)

    def _start(self, row: dict[str, str], place: str) -> Iterator[Execution]:
        """Hold a statement, and settle the transaction before its own."""
        id, query = row["connection_id"], int(row["query_id"])
        time, connection = milliseconds(row["timestamp"]), self._connections.get(id)
        # Each program that opens the file counts its connections and queries from the start.
        is_new = not connection or query <= connection.query
        if connection and (is_new or connection.transaction != row["transaction_id"]):
            yield from self._uncommitted(connection)
        if is_new or not connection:
            connection = self._connections[id] = _Connection(f"{id} at {time}")
        connection.query, connection.transaction = query, row["transaction_id"]
        execution = Execution(row["message"], place, time, database=self._database, schema="main")
        execution.session, execution.job = connection.session, str(query)
        connection.pending.append(execution)

    def _commit(self, row: dict[str, str]) -> Iterator[Execution]:
        connection = self._connections.get(row["connection_id"])
        if connection and connection.transaction == row["transaction_id"]:
            yield from connection.pending
            connection.pending = []

    def _uncommitted(self, connection: _Connection) -> Iterator[Execution]:
        """Yield what counts without a commit.

        No rollback undoes a setting, and DuckDB rolls back a query whose rows are not all fetched.
        """
        pending, connection.pending = connection.pending, []
        for each in pending:
            # One that is alone in its transaction would have been committed, had it worked.
            is_setting = _RESET.match(each.sql) or (len(pending) > 1 and _SETTING.match(each.sql))
            if is_setting or self._is_valid_query(each.sql):
                yield each

    def _rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        path = self._path
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_STATEMENT))
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = csv.DictReader(file, strict=True)
                if rows.fieldnames and not _COLUMNS.issubset(rows.fieldnames):
                    raise ReadError(f"{path} is not what DuckDB writes after {_HOW_TO_LOG}")
                for row in rows:
                    yield f"{path}, line {rows.line_num}", row
        except OSError as error:
            raise ReadError(f"{path}: {error.strerror}. Check `query_log`.") from None
        except UnicodeError:
            raise ReadError(f"{path} should be in UTF-8, as DuckDB writes it") from None
        except csv.Error as error:
            raise ReadError(f"{path} is cut or damaged: {error}") from None
