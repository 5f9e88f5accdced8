"""Reads the JSON entries of a query log as executions."""

import re
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from ingest import Context, Json, did_you_mean, to_urn
from ingest.io import DAY, milliseconds, opened, read_entries, shown
from ingest.lineage import Execution

_MAX_UNKNOWN_KEYS = 1000


class _Entry(msgspec.Struct):
    query: str
    timestamp: int | float | str | None = None
    user: str | int | None = None
    session_id: str | int | None = None
    default_db: str | None = None
    default_schema: str | None = None
    usage_multiplier: Annotated[int, msgspec.Meta(ge=1, le=10**12)] | None = None
    upstream_tables: list[str | None] | None = None
    downstream_tables: list[str | None] | None = None
    extra_info: Any = None
    query_hash: Any = None


_KEYS = frozenset(_Entry.__struct_fields__)
_BY_LETTERS = {key.replace("_", ""): key for key in _KEYS}
# These are only hinted at: a history that is exported as it is also holds the queries that failed.
_IN_WAREHOUSES = {
    **dict.fromkeys(("querytext", "querytxt", "sql", "sqltext", "statementtext"), "query"),
    **dict.fromkeys(("starttime", "creationtime", "eventtime", "querystart"), "timestamp"),
    **dict.fromkeys(("username", "usename", "useremail", "executedby", "loginname"), "user"),
    **dict.fromkeys(("session", "pid", "connectionid", "threadid"), "session_id"),
    **dict.fromkeys(("database", "databasename", "datname", "db"), "default_db"),
    **dict.fromkeys(("schema", "schemaname"), "default_schema"),
}


class EntryReader:
    """Reads the entries of a query log as executions."""

    def __init__(self, ctx: Context, database: str | None, schema: str | None) -> None:
        self._ctx, self._database, self._schema = ctx, database, schema
        self._unknown_keys: set[str] = set()
        self._tomorrow = time.time() * 1000 + DAY

    def read(self, location: str) -> Iterator[Execution]:
        ctx, name, undated = self._ctx, shown(location), 0
        with opened(location, "query_file") as stream:
            if not stream.peek(1):
                ctx.warn("The log is empty", name)
                return
            for place, entry in read_entries(stream, name, ctx.fail):
                try:
                    execution = self._execution(entry, f"{name}, {place}")
                except (msgspec.ValidationError, ValueError) as error:
                    ctx.fail("An entry is malformed", f"{name}, {place}: {error}")
                    continue
                undated += not execution.time
                yield execution
        if undated:
            message = "Entries with no `timestamp` give lineage, but no usage or operations"
            ctx.warn(message, f"{undated:,} in {name}")

    def _execution(self, raw: object, place: str) -> Execution:
        if isinstance(raw, dict) and not raw.keys() <= _KEYS:
            raw = self._respelt(raw, place)
        entry = msgspec.convert(raw, _Entry, strict=False)
        upstreams, downstreams = _names(entry.upstream_tables), _names(entry.downstream_tables)
        if bool(upstreams) != bool(downstreams):
            message = (
                "`upstream_tables` and `downstream_tables` count only together; the SQL is used"
            )
            self._ctx.warn(message, place)
            upstreams = downstreams = ()
        user, session = _text(entry.user), _text(entry.session_id)
        extra = entry.extra_info if isinstance(entry.extra_info, dict) else {}
        return Execution(
            entry.query,
            place,
            self._time(entry.timestamp),
            user and to_urn(user, "corpuser", "corpGroup"),
            session,
            _text(extra.get("job_id")),
            _text(entry.default_db) or self._database,
            _text(entry.default_schema) or self._schema,
            entry.usage_multiplier or 1,
            upstreams,
            downstreams,
        )

    def _respelt(self, raw: Json, place: str) -> Json:
        """Respell keys that an export writes as SESSION_ID, SessionId or `Session ID`."""
        entry = {_usual(key): value for key, value in raw.items()} | raw
        for key in sorted(raw.keys() - _KEYS - self._unknown_keys):
            if len(self._unknown_keys) < _MAX_UNKNOWN_KEYS:
                self._unknown_keys.add(key)
                name = _usual(key)
                hint = did_you_mean(_IN_WAREHOUSES.get(name, name), _KEYS - entry.keys())
                if hint and name not in _KEYS and _IN_WAREHOUSES.get(name) not in entry:
                    self._ctx.warn("An entry's key is not read", f"{place}: `{key}`.{hint}")
        return entry

    def _time(self, timestamp: object) -> int:
        moment = 0 if _text(timestamp) is None else milliseconds(timestamp)
        # One such entry would expire all that the pipeline has ever seen.
        if moment > self._tomorrow:
            raise ValueError(f"its timestamp, {timestamp}, is in the future")
        if moment < 0:
            raise ValueError(f"its timestamp, {timestamp}, is before 1970")
        return moment


@lru_cache(_MAX_UNKNOWN_KEYS)
def _usual(key: str) -> str:
    letters = re.sub(r"[\W_]+", "", key).lower()
    return _BY_LETTERS.get(letters, letters)


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip() or None


def _names(tables: list[str | None] | None) -> tuple[str, ...]:
    names = tuple(filter(None, map(_text, tables or ())))
    for name in names:
        if name.startswith("urn:li:"):
            to_urn(name, "dataset")
        elif not all(part.strip('"`[] ') for part in name.split(".")):
            raise ValueError(f"{name!r} is not a table's name")
    return names
