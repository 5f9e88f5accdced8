"""Build the sample shop's database afresh, with loads.json beside it: python build.py PATH"""

import json
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

DAYS = 28
# Each table is loaded every night. That of `payments` has stopped.
MISSED_NIGHTS = {"customers": 0, "orders": 0, "order_items": 0, "payments": 2}


def load(table, moment):
    """Return the record of one load, as in DataHub's metadata files."""
    times = dict.fromkeys(
        ("timestampMillis", "lastUpdatedTimestamp"), int(moment.timestamp()) * 1000
    )
    return {
        "entityType": "dataset",
        "entityUrn": f"urn:li:dataset:(urn:li:dataPlatform:sqlite,main.{table},PROD)",
        "changeType": "UPSERT",
        "aspectName": "operation",
        "aspect": {"json": {"operationType": "INSERT", **times}},
    }


target = Path(sys.argv[1])
target.parent.mkdir(parents=True, exist_ok=True)
target.unlink(missing_ok=True)
with closing(sqlite3.connect(target)) as database:
    database.executescript(Path(__file__).with_name("shop.sql").read_text("utf-8"))

# The loads are at 02:00 UTC, so that building again on the same day gives the same file.
two_hours = timedelta(hours=2)
today = (datetime.now(UTC) - two_hours).replace(hour=0, minute=0, second=0, microsecond=0)
loads = [
    load(table, today + two_hours - timedelta(days=age))
    for table, missed in MISSED_NIGHTS.items()
    for age in range(missed, DAYS)
]
target.with_name("loads.json").write_text(json.dumps(loads, indent=1), "utf-8")
