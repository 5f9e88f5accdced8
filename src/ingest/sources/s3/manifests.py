"""The figures in an Iceberg table's snapshot and in its manifests."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from ingest import Json, needing_extra
from ingest.io import Bucket
from ingest.sources.s3.totals import ColumnFigures, Totals

_DELETED = 2
_DELETES = ("total-delete-files", "total-position-deletes", "total-equality-deletes")
_ORIGINS = {
    "date": (date(1970, 1, 1), timedelta(days=1)),
    "timestamp": (datetime(1970, 1, 1), timedelta(microseconds=1)),
    "timestamptz": (datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)),
}


def snapshot_totals(snapshot: Json | None) -> Totals:
    """Return the totals that a snapshot states. A table without one is empty."""
    if snapshot is None:
        return Totals()
    summary = snapshot.get("summary") or {}
    stated = {key: int(value) for key, value in summary.items() if str(value).isdecimal()}
    # The total still counts the rows that delete files take away.
    rows = None if any(map(stated.get, _DELETES)) else stated.get("total-records")
    return Totals(stated.get("total-files-size"), rows)


def iceberg_totals(bucket: Bucket, folder: str, snapshot: Json | None, schema: Json) -> Totals:
    """Sum the figures of a snapshot's files. `folder` holds the table's metadata."""
    totals = Totals()
    plain = [each for each in schema["fields"] if isinstance(each["type"], str)]
    for file in _live_files(bucket, folder, snapshot) if snapshot else ():
        totals.add_bytes(file["file_size_in_bytes"])
        if file.get("content"):
            # Nothing says how many rows a delete file takes away.
            totals.add_rows(None, {})
            continue
        nulls, lower, upper = (
            {pair["key"]: pair["value"] for pair in file.get(name) or ()}
            for name in ("null_value_counts", "lower_bounds", "upper_bounds")
        )
        rows, columns = file["record_count"], {}
        for each in plain:
            bounds = (_bound(side.get(each["id"]), each["type"]) for side in (lower, upper))
            columns[each["name"]] = ColumnFigures.of(rows, nulls.get(each["id"]), *bounds)
        totals.add_rows(rows, columns)
    return totals


def _live_files(bucket: Bucket, folder: str, snapshot: Json) -> Iterator[Json]:
    with needing_extra("s3"):
        import fastavro

    def records(url: str) -> Iterator[Any]:
        # The URL is the writer's, which may reach the table by another scheme or mount.
        with bucket.open(bucket.find(f"{folder}/{url.rpartition('/')[2]}")) as file:
            yield from fastavro.reader(file)

    manifests = snapshot.get("manifests")
    if manifests is None:
        manifests = [each["manifest_path"] for each in records(snapshot["manifest-list"])]
    for url in manifests:
        yield from (entry["data_file"] for entry in records(url) if entry["status"] != _DELETED)


def _bound(data: bytes | None, type: str) -> Any:
    """Decode the bound of a number, a date or a timestamp. Those of text are cut short."""
    if data is None:
        return None
    if type in ("float", "double"):
        # A column may have been widened since the file was written.
        return struct.unpack("<f" if len(data) == 4 else "<d", data)[0]
    if type.startswith("decimal"):
        scale = int(type.rstrip(")").rpartition(",")[2])
        return Decimal(f"{int.from_bytes(data, 'big', signed=True)}E-{scale}")
    number = int.from_bytes(data, "little", signed=True)
    if type in _ORIGINS:
        origin, unit = _ORIGINS[type]
        with suppress(OverflowError):
            return origin + number * unit
    return number if type in ("int", "long") else None
