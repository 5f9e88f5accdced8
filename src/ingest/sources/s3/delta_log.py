"""The actions in a Delta table's log, and the figures of the files that they leave live."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from typing import Any

from ingest import Json, needing_extra
from ingest.io import Bucket, StoredObject
from ingest.sources.s3.formats import MAX_METADATA
from ingest.sources.s3.totals import ColumnFigures, Totals

_PART = re.compile(r"\.checkpoint\.\d+\.(\d+)\.parquet$")
_DECIMAL = re.compile(r"decimal\((\d+), *(\d+)\)")
_NUMBERS = ("byte", "short", "integer", "long", "float", "double")
# Some writers put a decimal into the log by way of a float.
_EXACT_DIGITS = 15


def delta_actions(bucket: Bucket, stored: StoredObject, name: str) -> Iterator[Json]:
    """Yield the actions of one kind in a commit or a checkpoint."""
    with bucket.open(stored) as file:
        if stored.key.endswith(".parquet"):
            with needing_extra("s3"):
                from ingest.sources.s3.columnar import checkpoint_actions
            yield from checkpoint_actions(file, name)
            return
        lines, mark = iter(lambda: file.readline(MAX_METADATA), b""), f'"{name}"'.encode()
        # Any other line is left unparsed, but one that is cut off may hide an action.
        wanted = (n for n in lines if mark in n or n.strip()[-1:] not in (b"}", b""))
        yield from filter(None, (json.loads(line).get(name) for line in wanted))


def delta_totals(bucket: Bucket, log: list[StoredObject], schema: Json) -> Totals:
    """Sum the statistics of the live files. `log` has the newest file first."""
    totals = Totals()
    plain = {
        (each.get("metadata") or {}).get("delta.columnMapping.physicalName", each["name"]): each
        for each in schema["fields"]
        if isinstance(each["type"], str)
    }
    for added in _live_files(bucket, log):
        totals.add_bytes(added["size"])
        text = added.get("stats")
        kept = json.loads(text, parse_float=Decimal) if text else added.get("stats_parsed") or {}
        rows = kept.get("numRecords")
        if rows is None:
            totals.add_rows(None, {})
        elif deleted := added.get("deletionVector"):
            # The columns' figures still count the deleted rows.
            totals.add_rows(rows - deleted["cardinality"], {})
        else:
            columns = {
                each["name"]: _figures(kept, key, each["type"]) for key, each in plain.items()
            }
            totals.add_rows(rows, columns)
    return totals


def _figures(kept: Json, key: str, type: str) -> ColumnFigures:
    nulls, least, greatest = (
        (kept.get(name) or {}).get(key) for name in ("nullCount", "minValues", "maxValues")
    )
    return ColumnFigures.of(kept["numRecords"], nulls, _exact(least, type), _exact(greatest, type))


def _exact(value: Any, type: str) -> Any:
    """Return an extreme, or None where the log may have cut it short, as for text and times."""
    if type == "date" and value is not None:
        return str(value)
    # JSON has NaN and infinity as text.
    if value is None or isinstance(value, str):
        return None
    if decimal := _DECIMAL.fullmatch(type):
        exact = Decimal(f"{Decimal(value):.{decimal[2]}f}")
        return exact if len(exact.as_tuple().digits) <= _EXACT_DIGITS else None
    return value if type in _NUMBERS else None


def _live_files(bucket: Bucket, log: list[StoredObject]) -> Iterator[Json]:
    """Yield the `add` action of each live file, going back as far as the last checkpoint."""
    settled, expected = set[str](), _version(log[0])
    for version, group in groupby(log, _version):
        files = [*group]
        if version != expected:
            break
        if parts := _whole_checkpoint(files):
            for part in _with_sidecars(bucket, parts):
                listed = delta_actions(bucket, part, "add")
                yield from (added for added in listed if added["path"] not in settled)
            return
        commit = next((file for file in files if ".checkpoint." not in file.key), None)
        if commit is None:
            break
        for added in delta_actions(bucket, commit, "add"):
            if added["path"] not in settled:
                settled.add(added["path"])
                yield added
        settled.update(gone["path"] for gone in delta_actions(bucket, commit, "remove"))
        if version == 0:
            return
        expected -= 1
    raise ValueError(f"version {expected} is missing from its Delta log")


def _version(file: StoredObject) -> int:
    return int(file.key.rpartition("/")[2][:20])


def _whole_checkpoint(files: list[StoredObject]) -> list[StoredObject]:
    """Return the parts of one of a version's checkpoints, unless some are yet to be written."""
    by_count: dict[int, list[StoredObject]] = {}
    for file in files:
        if ".checkpoint." in file.key:
            part = _PART.search(file.key)
            by_count.setdefault(int(part[1]) if part else 1, []).append(file)
    return next((parts[:count] for count, parts in by_count.items() if len(parts) >= count), [])


def _with_sidecars(bucket: Bucket, parts: list[StoredObject]) -> Iterator[StoredObject]:
    for part in parts:
        yield part
        for sidecar in delta_actions(bucket, part, "sidecar"):
            name = sidecar["path"].rpartition("/")[2]
            yield bucket.find(f"{part.key.rpartition('/')[0]}/_sidecars/{name}")
