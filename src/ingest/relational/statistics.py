"""From the figures that a server keeps about a table to its profile and its last operation."""

import time

from ingest.api.provenance import short_digest
from ingest.model import Json
from ingest.model.record import Record
from ingest.relational.reader import Reader
from ingest.relational.tables import Table

_STATE_KEY = "table_statistics"


class Statistics:
    """Dates each table's figures so that a table at rest adds nothing to its time series.

    The date is the table's last change, or else that of the run which first saw these figures.
    """

    def __init__(self, reader: Reader) -> None:
        self._ctx, self._now = reader.ctx, int(time.time() * 1000)
        self._dates_every_change = reader.dates_every_change
        self._earlier: Json | None = None
        """What the last run saw of each table. The keys are short, as each run stores them all."""

    def series(self, urn: str, table: Table, measured: Record | None) -> list[Record]:
        """Return a table's stored profile and its operation, and put its size in `measured`."""
        if table.kind == "view":
            return []
        given = {"rowCount": table.stored_rows, "sizeInBytes": table.stored_bytes}
        figures: Json = {name: value for name, value in given.items() if value is not None}
        if measured and table.stored_bytes is not None:
            measured.body["sizeInBytes"] = table.stored_bytes
        records, changed = [], table.last_changed if self._dates_every_change else None
        if figures and (changed or not measured):
            figures |= {"columnCount": len(table.columns)} if table.columns else {}
            figures |= {"messageId": "rough-count"} if table.has_rough_count else {}
            moment = changed or self._first_seen(urn, [*figures.values()])
            records.append(Record("datasetProfile", {"timestampMillis": moment, **figures}))
        if table.last_changed:
            records.append(_operation(table.last_changed, "last-change"))
        elif table.write_count and self._has_been_written(urn, *table.write_count):
            records.append(_operation(self._now, "noticed-change"))
        return records

    def finish(self) -> None:
        """Have the figures remembered though other tables have failed, unless more is at stake."""
        if self._earlier is not None and self._ctx.state.keys() == {_STATE_KEY}:
            self._ctx.checkpoint(final=True)

    def _first_seen(self, urn: str, figures: list[int | str]) -> int:
        seen, key = self._seen(), short_digest(urn)
        *earlier, since = (self._earlier or {}).get(key, [self._now])
        moment: int = since if earlier == figures else self._now
        seen[key] = [*figures, moment]
        return moment

    def _has_been_written(self, urn: str, storage: int, writes: int) -> bool:
        seen, key = self._seen(), short_digest(f"writes {urn}")
        old_storage, old_writes = (self._earlier or {}).get(key, (storage, writes))
        seen[key] = [storage, writes]
        # A lower count has been reset, and so holds only writes since then.
        return bool(storage != old_storage or (writes and writes != old_writes))

    def _seen(self) -> Json:
        """Return the dict in which this run notes what it sees."""
        # A file or a topic holds nothing to compare with.
        if self._ctx.run.target == "other":
            return {}
        state = self._ctx.state
        if self._earlier is None:
            self._earlier = earlier = state.get(_STATE_KEY, {})
            # A recipe that reads several systems in turn needs the others' figures again.
            # Otherwise, starting anew forgets the tables that have gone.
            state[_STATE_KEY] = {**earlier} if self._ctx.run.provenance.varies else {}
        seen: Json = state[_STATE_KEY]
        return seen


def _operation(moment: int, origin: str) -> Record:
    body = {
        "timestampMillis": moment,
        "lastUpdatedTimestamp": moment,
        "operationType": "UNKNOWN",
        "sourceType": "DATA_PLATFORM",
        # The query history may have an operation for the same moment, and says more.
        "messageId": origin,
    }
    return Record("operation", body)
