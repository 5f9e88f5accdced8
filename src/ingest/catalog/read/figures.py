"""Reads an asset's latest figures from its time series: its rows, its last update and last run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection

from ingest.catalog.read.instances import last_success
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.renamed import moves_about
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.series import newest_points
from ingest.catalog.store.series_scan import Time
from ingest.io.times import DAY

ROUGH_COUNT = "rough-count"
"""The `messageId` of a profile whose count of rows is the database's estimate."""

_T = TypeVar("_T")
Values = Callable[[Connection, str, str, Any], Iterator[Any]]
"""Reads a series as `newest_values` does."""
_NEWEST = 500
_KEEPING_ROWS = ("ALTER", "DROP", "GRANT", "REVOKE", "COMMENT", "SELECT", "RENAME", "SET")
_UPKEEP = ("VACUUM", "OPTIMIZE", "ANALYZE", "RECLUSTER")


class Operation(msgspec.Struct, gc=False, rename="camel"):
    """Holds a value of the series `operation`."""

    timestamp_millis: int
    last_updated_timestamp: Time
    operation_type: str
    custom_operation_type: str | None = None
    num_affected_rows: int | None = None

    def changes_rows(self) -> bool:
        kind = self.operation_type
        if kind == "CUSTOM":
            kind = (self.custom_operation_type or "").upper()
        # Warehouses count no rows for a table that is made from a query.
        is_empty = self.num_affected_rows == 0 and not kind.startswith(("CREATE", "TRUNCATE"))
        return not (is_empty or kind.startswith(_KEEPING_ROWS + _UPKEEP))


class PartitionSpec(msgspec.Struct, gc=False):
    """Says which part of a table a profile is of."""

    type: str = "PARTITION"
    partition: str = ""

    @property
    def is_whole(self) -> bool:
        return self.type == "FULL_TABLE" or self.partition == "FULL_TABLE_SNAPSHOT"

    def has_whole_count(self, rows: int | None) -> bool:
        """A profile of the first rows has the table's count, unless it has the limit instead."""
        is_limited = self.type == "QUERY" and self.partition.startswith("LIMIT ")
        return self.is_whole or (is_limited and self.partition != f"LIMIT {rows}")


class RowCount(msgspec.Struct):
    """Says how many rows a table had, and when."""

    count: int
    time: str
    estimated: bool


class LastRun(msgspec.Struct):
    """Gives the newest event of a job's runs, or of a dbt node's builds."""

    status: str
    """Such as `START`, `COMPLETE` or `FAIL`."""
    time: str


class _Profile(msgspec.Struct, rename="camel"):
    timestamp_millis: Time
    row_count: int
    message_id: str | None = None
    partition_spec: PartitionSpec = msgspec.field(
        default_factory=lambda: PartitionSpec("FULL_TABLE")
    )


class _ColumnFigures(msgspec.Struct, gc=False, rename="camel"):
    field_path: str
    unique_count: int | None = None


class _ColumnsProfile(msgspec.Struct, rename="camel"):
    timestamp_millis: Time
    field_profiles: list[_ColumnFigures]
    partition_spec: PartitionSpec | None = None

    def is_of_table(self) -> bool:
        part = self.partition_spec
        return bool(self.field_profiles) and (not part or part.is_whole or part.type == "QUERY")


class _RunEvent(msgspec.Struct, rename="camel"):
    timestamp_millis: Time
    run_id: str
    status: str
    output_datasets: list[str] = []


def newest_values(connection: Connection, urn: str, aspect: str, kind: type[_T]) -> Iterator[_T]:
    """Yield the recent values of a series that fit `kind`, newest first."""
    points = newest_points(connection, [urn], Timeline(connection), [aspect], _NEWEST).get(urn, [])
    for some in chunks(reversed(points), 10):
        texts = load_texts(connection, (d for _, stored in some for d in stored.digests))
        for _, stored in some:
            # Only a value's time is checked when it is stored.
            with suppress(msgspec.ValidationError):
                yield msgspec.convert(stored.body(texts), kind, strict=False)


def row_count(
    connection: Connection, members: Sequence[str], values: Values = newest_values
) -> RowCount | None:
    """Return the newest count of the whole table: the first member's, unless that is far older."""
    best = None
    for urn in members:
        profiles = values(connection, urn, "datasetProfile", _Profile)
        whole = (
            each
            for each in profiles
            if each.row_count >= 0 and each.partition_spec.has_whole_count(each.row_count)
        )
        own = next(whole, None)
        if own and (not best or own.timestamp_millis > best.timestamp_millis + DAY):
            best = own
    if not best:
        return None
    return RowCount(best.row_count, iso_time(best.timestamp_millis), best.message_id == ROUGH_COUNT)


def distinct_counts(connection: Connection, members: Sequence[str]) -> dict[str, int]:
    """Return each column's number of distinct values, in the newest profile that has columns."""
    series = (newest_values(connection, urn, "datasetProfile", _ColumnsProfile) for urn in members)
    firsts = (next(filter(_ColumnsProfile.is_of_table, values), None) for values in series)
    profile = max(filter(None, firsts), key=lambda each: each.timestamp_millis, default=None)
    columns = profile.field_profiles if profile else []
    return {c.field_path: c.unique_count for c in columns if c.unique_count is not None}


def last_update(
    connection: Connection,
    members: Sequence[str],
    jobs: Iterable[str],
    values: Values = newest_values,
) -> str | None:
    """Return when a table last had a write that changed rows, a good build, or a job's good run."""
    times = [time] if (time := last_success(connection, members)) else []
    for job in jobs:
        names = moves_about(connection, members).earlier_names(members)
        events = [*values(connection, job, "runStatus", _RunEvent)]
        writing = {each.run_id for each in events if names.intersection(each.output_datasets)}
        ended = (each for each in events if each.status == "COMPLETE")
        times += (each.timestamp_millis for each in ended if each.run_id in writing)
    for urn in members:
        writes = values(connection, urn, "operation", Operation)
        times += (each.last_updated_timestamp for each in writes if each.changes_rows())
        builds = values(connection, urn, "runStatus", _RunEvent)
        times += (each.timestamp_millis for each in builds if each.status == "COMPLETE")
    return iso_time(max(times)) if times else None


def last_run(connection: Connection, members: Sequence[str]) -> LastRun | None:
    """Return the newest event of any member's runs."""
    firsts = (next(newest_values(connection, urn, "runStatus", _RunEvent), None) for urn in members)
    event = max(filter(None, firsts), key=lambda each: each.timestamp_millis, default=None)
    return LastRun(event.status, iso_time(event.timestamp_millis)) if event else None
