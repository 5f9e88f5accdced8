"""Maps dbt's builds and its sources' loads to the time series that monitors judge."""

from collections import defaultdict
from collections.abc import Iterator

from ingest import Context, Record
from ingest.io import milliseconds
from ingest.sources.dbt.artifacts import Invocation, Node, Result

_BUILDING = ("build", "run", "seed", "snapshot", "retry")
_ENDINGS = {"success": "COMPLETE", "error": "FAIL", "partial success": "FAIL"}
# Building one of these moves no rows.
_WITHOUT_ROWS = ("view", "ephemeral", "materialized_view", "dynamic_table")


class Builds:
    """Collects, for each node, when it was built or loaded and how that ended."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._records: dict[str, list[Record]] = defaultdict(list)

    def add(self, node: Node, result: Result, invocation: Invocation) -> None:
        """Take the result of a model, a seed, a snapshot or a source's freshness check."""
        try:
            self._records[node.unique_id] += [*_records(node, result, invocation)]
        except ValueError as error:
            self._ctx.warn("A result has no usable time", f"{result.unique_id}: {error}")

    def of(self, nodes: list[Node]) -> list[Record]:
        """Return the time-series values of the nodes that stand for one table."""
        return [record for node in nodes for record in self._records.get(node.unique_id, ())]


def _records(node: Node, result: Result, invocation: Invocation) -> Iterator[Record]:
    if node.resource_type == "source":
        # For an empty table, dbt gives the year 1.
        if result.max_loaded_at and not result.max_loaded_at.startswith("0001"):
            yield _operation(milliseconds(result.max_loaded_at))
        return
    ending = _ENDINGS.get(result.status.lower())
    if not ending or invocation.command not in _BUILDING:
        return
    # A build that fails may have no timing.
    timing = next((t for t in result.timing if t.name == "execute" and t.completed_at), None)
    end = milliseconds(timing.completed_at if timing else invocation.time)
    if timing and timing.started_at:
        yield _status(milliseconds(timing.started_at), invocation, "START")
    yield _status(end, invocation, ending)
    if ending == "COMPLETE" and node.config.materialized not in _WITHOUT_ROWS:
        yield _operation(end)


def _status(time: int, invocation: Invocation, status: str) -> Record:
    return Record("runStatus", {"timestampMillis": time, "runId": invocation.id, "status": status})


def _operation(time: int) -> Record:
    times = dict.fromkeys(("timestampMillis", "lastUpdatedTimestamp"), time)
    return Record("operation", {"operationType": "UPDATE", "sourceType": "DATA_PROCESS", **times})
