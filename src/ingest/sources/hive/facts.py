"""From a table's details and parameters to its properties, owner and statistics."""

import re
import time

from ingest import Record, make_urn
from ingest.sources.hive.describe import HiveTable

_DETAILS = """
    Database|Owner|Location|Table Type|Type|Provider|SerDe Library|Serde Library|InputFormat
    |OutputFormat|Num Buckets|Bucket Columns|Sort Columns
"""
_SHOWN = {name.strip() for name in _DETAILS.split("|")}
_SAME_AS = {"Type": "Table Type", "Serde Library": "SerDe Library"}
# Statistics and clocks would make every run a change.
_CHANGING = re.compile(
    r"comment|num(Rows|Files\w*|Partitions)|(total|rawData)Size|transient_\w+|last_modified_\w+"
    r"|COLUMN_STATS_ACCURATE|spark\.sql\..*|view\..*|(previous_)?metadata_location"
    r"|current-snapshot-.*|snapshot-count"
)
_SECRET = re.compile(
    r"pass(word|wd)|pwd|secret|token|credential|(access|api|private).?key|jaas"
    r"|account.key|\bsas\b|\bauth(orization)?\b",
    re.IGNORECASE,
)
_SECRET_INSIDE = re.compile(
    rf"^bearer |://[^/\s]*:[^/\s]*@|(?:{_SECRET.pattern})\w*\s*=", re.IGNORECASE
)
_SPARKS_STATISTICS = re.compile(r"(\d+) bytes(?:, (\d+) rows)?")


def owner(table: HiveTable) -> str | None:
    """Return the URN of the user or role that owns a table."""
    name = table.details.get("Owner", "")
    kind = "corpuser" if table.details.get("OwnerType", "USER") == "USER" else "corpGroup"
    return None if name in ("", "null") else make_urn(kind, name)


def statistics(table: HiveTable) -> Record | None:
    """Return the profile that the metastore last recorded. It has -1 for a missing figure."""
    size, rows = table.parameters.get("totalSize", ""), table.parameters.get("numRows", "")
    if found := _SPARKS_STATISTICS.match(table.details.get("Statistics", "")):
        size, rows = found[1], found[2] or ""
    figures = {k: int(v) for k, v in (("sizeInBytes", size), ("rowCount", rows)) if v.isdecimal()}
    if figures.get("rowCount") == 0 and figures.get("sizeInBytes"):
        # Files that the server did not write itself have never been counted.
        del figures["rowCount"]
    if not figures or table.is_view:
        return None
    header = {"timestampMillis": time.time_ns() // 10**6, "columnCount": len(table.columns)}
    return Record("datasetProfile", header | figures)


def properties(table: HiveTable) -> dict[str, object]:
    """Return the facts to show, without secrets and without those that change by themselves."""
    details = {_SAME_AS.get(key, key): text for key, text in table.details.items() if key in _SHOWN}
    parameters = {
        f"Table Parameters: {key}": "***" if _SECRET.search(key) else text
        for key, text in sorted(table.parameters.items())
        if not _CHANGING.fullmatch(key)
    }
    shown = (
        (key, text) for key, text in (details | parameters).items() if text not in ("", "null")
    )
    return {key: "***" if _SECRET_INSIDE.search(text) else text for key, text in shown}
