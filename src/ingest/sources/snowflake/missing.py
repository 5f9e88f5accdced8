"""Tells a table that was dropped from one that the role may no longer see."""

import time
from typing import TYPE_CHECKING, Literal

from ingest import Context, Namer
from ingest.relational import ReadError
from ingest.sources.snowflake.sql import Path, RefusedError, literal

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session

LATENCY = 3 * 3600
"""Seconds after which ACCOUNT_USAGE is sure to show a drop."""
_STATE_KEY = "missing_since"
_EXISTING = """
    SELECT table_catalog, table_schema, table_name FROM SNOWFLAKE.ACCOUNT_USAGE.TABLES
    WHERE LOWER(table_catalog) = LOWER({}) AND deleted IS NULL AND table_type <> 'TEMPORARY TABLE'
        AND table_schema_id NOT IN (
            SELECT schema_id FROM SNOWFLAKE.ACCOUNT_USAGE.SCHEMATA WHERE deleted IS NOT NULL)
"""
_CANNOT_TELL = (
    "Tables that are no longer listed count as dropped; "
    "grant IMPORTED PRIVILEGES on SNOWFLAKE to tell that from a revoked grant"
)


class MissingTables:
    """Looks tables up in ACCOUNT_USAGE, which needs no grant on them but is late."""

    def __init__(self, session: "Session", ctx: Context) -> None:
        self._session, self._ctx = session, ctx
        self._existing: dict[str, set[str] | ReadError] = {}
        """By database, the URNs of its tables and views."""
        self._since: dict[str, int] = {}
        """By URN, when a table that still seems to exist was first missed."""

    def fate(self, path: Path, namer: Namer) -> Literal["dropped", "hidden", "undecided"]:
        """Return what has become of a table. It is undecided while its drop may yet show."""
        urn, now = namer.urn(path), int(time.time())
        if urn not in self._urns(path[0], namer):
            return "dropped"
        self._since[urn] = self._ctx.state.get(_STATE_KEY, {}).get(urn, now)
        return "hidden" if now - self._since[urn] >= LATENCY else "undecided"

    def save(self) -> None:
        """Remember the tables that this run has missed, and forget the others."""
        self._ctx.state.pop(_STATE_KEY, None)
        if self._since:
            self._ctx.state[_STATE_KEY] = self._since

    def _urns(self, database: str, namer: Namer) -> set[str]:
        if database not in self._existing:
            try:
                rows = self._session.stream(_EXISTING.format(literal(database)))
                self._existing[database] = {namer.urn([*row.values()]) for row in rows}
            except RefusedError:
                self._ctx.warn(_CANNOT_TELL, database)
                self._existing[database] = set()
            except ReadError as error:
                self._existing[database] = error
        if isinstance(found := self._existing[database], ReadError):
            raise found
        return found
