"""Reads the statements that ran, from where the last run ended."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from ingest import Context, make_urn
from ingest.io import DAY, milliseconds, moment
from ingest.lineage import JobExecution, LogConfig
from ingest.relational import ReadError
from ingest.sources.snowflake.config import SnowflakeConfig
from ingest.sources.snowflake.sql import QUERY_TAG, RefusedError, Row, literal, literals, split_name
from ingest.sources.snowflake.stages import Stages

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session

GRANT = "grant IMPORTED PRIVILEGES on SNOWFLAKE, or set `include_query_history: false`"
_VIEWS = "SNOWFLAKE.ACCOUNT_USAGE"
_MINUTE = 60_000
_LONGEST_STATEMENT = 2 * DAY
_LONGEST_TEXT = 100_000
# What a call or a batch runs has rows of its own, and a dynamic table is traced from its SQL.
_IDLE_TYPES = """
    CALL MULTI_STATEMENT CREATE_TASK EXECUTE_TASK SHOW DESCRIBE DESCRIBE_QUERY EXPLAIN USE GRANT
    REVOKE BEGIN_TRANSACTION COMMIT ROLLBACK ALTER_SESSION CREATE_USER ALTER_USER CREATE_ROLE
    PUT_FILES GET_FILES LIST_FILES REMOVE_FILES RECLUSTER
    REFRESH_DYNAMIC_TABLE_AT_REFRESH_VERSION EXTERNAL_TABLE_REFRESH COMPACT_KEY_VALUE_TABLE
"""
_DOMAINS = {
    *("table", "view", "materialized view", "external table", "dynamic table", "iceberg table"),
    *("event table", "hybrid table", "stream"),
}
# The second half takes the earlier writes of sessions that are still going and have temporary
# tables. Without them, such a table would pass for a permanent one.
_STATEMENTS = """
    SELECT q.query_id, q.query_text, q.query_type, q.session_id, q.user_name, q.database_name,
        q.schema_name, q.end_time{objects}
    FROM {views}.QUERY_HISTORY q {join}
    WHERE q.end_time >= {day_before} AND q.end_time < {stop}
        AND UPPER(q.execution_status) = 'SUCCESS'
        AND q.query_type NOT IN {idle} AND COALESCE(q.query_tag, '') <> {tag} {users}
        AND (q.end_time >= {start} OR q.query_type <> 'SELECT' AND q.session_id IN (
            SELECT session_id FROM {views}.QUERY_HISTORY
            WHERE end_time >= {day_before} AND end_time < {stop}
            GROUP BY session_id
            HAVING MAX(end_time) >= {start} AND COUNT_IF(
                end_time < {start} AND query_type LIKE 'CREATE%'
                AND (query_text ILIKE '%temp%' OR query_text ILIKE '%volatile%')) > 0))
    ORDER BY q.end_time, q.start_time, q.query_id
"""
_JOIN = "LEFT JOIN {}.ACCESS_HISTORY a ON a.query_id = q.query_id AND a.query_start_time >= {}"


class _Object(msgspec.Struct):
    objectDomain: str | None = None
    objectName: str | None = None


_decode_objects = msgspec.json.Decoder(list[_Object] | None).decode


def probe(session: "Session", view: str) -> None:
    """Raise `ReadError` unless the role may read this view of ACCOUNT_USAGE."""
    session.rows(f"SELECT query_id FROM {_VIEWS}.{view} LIMIT 0")


class History:
    """Gives one run's share of QUERY_HISTORY, with the tables that ACCESS_HISTORY lists."""

    def __init__(
        self, session: "Session", config: SnowflakeConfig, ctx: Context, stages: Stages
    ) -> None:
        self._session, self._config, self._ctx, self._stages = session, config, ctx, stages
        self._mark = mark = ctx.state.get("history", {})
        now = int(time.time() * 1000)
        end = now if config.end_time is None else min(milliseconds(config.end_time), now)
        self._is_fixed = config.start_time is not None and config.end_time is not None
        # A `start_time` that is new asks for that time to be read.
        resumes = mark and not self._is_fixed and config.start_time in (None, mark["start_time"])
        if resumes:
            start = min(mark["end"], end) - config.overlap_minutes * _MINUTE
        else:
            start = end - DAY if config.start_time is None else moment(config.start_time, end)
        # Only the catalog can add up the parts of a bucket.
        self._adds_up = bool(resumes) and ctx.run.target == "catalog"
        if not (self._adds_up or self._is_fixed):
            start -= start % config.usage.bucket
        self._start, self._end = start, end

    def options(self) -> LogConfig:
        """Return the options for the log, in which no bucket before this run's window counts."""
        usage = self._config.usage
        if self._adds_up or self._start not in usage.window:
            return self._config
        given = {name: getattr(usage, name) for name in type(usage).model_fields}
        later = usage.model_validate(given | {"start_time": str(self._start)})
        return self._config.model_copy(update={"usage": later})

    def jobs(self) -> Iterator[JobExecution]:
        """Yield the statements in the order of their ends, and then move the mark on."""
        config, ctx, mark = self._config, self._ctx, self._mark
        try:
            yield from self._jobs()
        except ReadError as error:
            detail = f"{error}; {GRANT}" if isinstance(error, RefusedError) else error
            ctx.fail("The query history cannot be read", detail, listing_is_whole=True)
            return
        if not mark or not self._is_fixed or self._start <= mark["end"]:
            end = max(self._end, mark.get("end", 0))
            ctx.state["history"] = {"end": end, "start_time": config.start_time}

    def _jobs(self) -> Iterator[JobExecution]:
        probe(self._session, "QUERY_HISTORY")
        emails, last = self._emails(), None
        for row in self._session.stream(self._sql()):
            # ACCESS_HISTORY may have several rows for one statement.
            if row["query_id"] != last:
                last = row["query_id"]
                job = _job(row, self._user(row["user_name"], emails), self._stages)
                if job.sql or job.inputs:
                    yield job

    def _sql(self) -> str:
        config, objects, join = self._config, "", ""
        try:
            probe(self._session, "ACCESS_HISTORY")
            objects = ", a.direct_objects_accessed, a.objects_modified"
            join = _JOIN.format(_VIEWS, _timestamp(self._start - _LONGEST_STATEMENT))
        except ReadError as error:
            self._ctx.warn("ACCESS_HISTORY cannot be read, so only statements' SQL is used", error)
        users = ""
        for word, patterns in (
            ("AND", config.pushdown_allow_usernames),
            ("AND NOT", config.pushdown_deny_usernames),
        ):
            if patterns:
                matches = (f"q.user_name ILIKE {literal(pattern)}" for pattern in patterns)
                users += f" {word} ({' OR '.join(matches)})"
        return _STATEMENTS.format(
            views=_VIEWS,
            objects=objects,
            join=join,
            users=users,
            idle=literals(_IDLE_TYPES.split()),
            tag=literal(QUERY_TAG),
            day_before=_timestamp(self._start - DAY),
            start=_timestamp(self._start),
            stop=_timestamp(self._end),
        )

    def _emails(self) -> dict[str, str | None]:
        """Return users' addresses. A name that was used again belongs to its newest user."""
        try:
            rows = self._session.rows(f"SELECT name, email FROM {_VIEWS}.USERS ORDER BY created_on")
        except RefusedError as error:
            self._ctx.warn("USERS cannot be read, so users go by their names", error)
            return {}
        return {row["name"]: row["email"] for row in rows}

    def _user(self, name: str | None, emails: dict[str, str | None]) -> str | None:
        if not name:
            return None
        domain = self._config.email_domain
        bare = f"{name}@{domain}" if domain and "@" not in name else name
        return make_urn("corpuser", self._config.folded(emails.get(name) or bare))


def _timestamp(time: int) -> str:
    return f"TO_TIMESTAMP_LTZ({time}, 3)"


def _job(row: Row, user: str | None, stages: Stages) -> JobExecution:
    sql, kind = row["query_text"] or "", row["query_type"]
    written = _tables(row.get("objects_modified"))
    return JobExecution(
        stages.resolved(sql, (row["database_name"], row["schema_name"]), row["end_time"]),
        f"query {row['query_id']}",
        round(row["end_time"].timestamp() * 1000),
        user,
        session=str(row["session_id"]),
        job=row["query_id"],
        database=row["database_name"],
        schema=row["schema_name"],
        truncated=len(sql) >= _LONGEST_TEXT,
        statement_type="LOAD" if kind == "COPY" else kind,
        inputs=_tables(row.get("direct_objects_accessed")),
        # With several, the log does not say which of the inputs went where.
        destination=written[0] if len(written) == 1 and kind != "SELECT" else None,
    )


def _tables(objects: str | None) -> list[str]:
    """Return the names of the tables among a statement's objects, without stages and functions."""
    found = _decode_objects(objects or "[]") or ()
    names = (each.objectName for each in found if (each.objectDomain or "").lower() in _DOMAINS)
    paths = {split_name(name) for name in names if name}
    return sorted(".".join(path) for path in paths if len(path) == 3)
