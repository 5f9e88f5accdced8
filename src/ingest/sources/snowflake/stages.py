"""Finds the files behind external stages, so that lineage reaches them."""

import re
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from ingest import Context
from ingest.relational import ReadError, storage_urn
from ingest.sources.snowflake.sql import Path, Row, literal, quoted

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session

_STAGES = "SELECT stage_schema, stage_name, stage_url, created FROM"
_NAME = r'(?:"(?:[^"]|"")+"|[A-Za-z_][\w$]*)'
_REFERENCE = re.compile(rf"@({_NAME}(?:\.{_NAME}){{0,2}})(/.*)?")
# Comments, strings and quoted names are matched only to be passed over.
_USE = re.compile(
    r"""(?P<before>\b(?:from|into|join|location\s*=)\s*)
        (?:'(?P<quoted>@[^'\\]*)'|(?P<bare>@(?:"[^"]*"|[^\s,();"'])+))
    |(?:--|//)[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|"[^"]*"
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_UNSEEN = "A stage cannot be seen, so lineage ends at it; grant the role USAGE on it"


class Stages:
    """Gives the URLs of stages. It reads a database's when some SQL first names one of them."""

    def __init__(self, session: "Session", ctx: Context) -> None:
        self._session, self._ctx = session, ctx
        self._databases: dict[str, dict[Path, Row]] = {}
        self._partly_seen: set[str] = set()

    def resolved(self, sql: str, defaults: Path, ran: datetime | None = None) -> str:
        """Return the SQL with a URL in the place of each external stage that it reads or writes.

        `defaults` are its database and schema. A stage made after it `ran` is not the one it used.
        """

        def replaced(use: re.Match[str]) -> str:
            reference = use["quoted"] or use["bare"]
            url = reference and self.url(reference, defaults, ran)
            return f"{use['before']}{literal(url)}" if url else use[0]

        return _USE.sub(replaced, sql) if "@" in sql else sql

    def url(self, reference: str, defaults: Path, ran: datetime | None = None) -> str | None:
        """Return the URL for `@stage/path`, or None unless it is in a known kind of storage."""
        found = _REFERENCE.fullmatch(reference)
        if found is None:
            return None
        parts = [
            part[1:-1].replace('""', '"') if part.startswith('"') else part.upper()
            for part in re.findall(_NAME, found[1])
        ]
        path = (*defaults[: 3 - len(parts)], *parts)
        if not all(path):
            return None
        stage = self._of(path[0]).get(path[1:])
        if stage is None and path[0] in self._partly_seen:
            self._ctx.warn(_UNSEEN, ".".join(path))
        if stage is None or not stage["stage_url"] or (ran and ran < stage["created"]):
            return None
        url = stage["stage_url"].rstrip("/") + (found[2] or "/")
        return url if storage_urn(url) else None

    def _of(self, database: str) -> dict[Path, Row]:
        """Return a database's stages. ACCOUNT_USAGE has all, but late; so the role's own win."""
        if database not in self._databases:
            rows = []
            try:
                rows += self._session.rows(
                    f"{_STAGES} SNOWFLAKE.ACCOUNT_USAGE.STAGES"
                    f" WHERE stage_catalog = {literal(database)} AND deleted IS NULL"
                )
            except ReadError:
                self._partly_seen.add(database)
            with suppress(ReadError):
                rows += self._session.rows(
                    f"{_STAGES} {quoted(database)}.INFORMATION_SCHEMA.STAGES"
                )
            self._databases[database] = {(r["stage_schema"], r["stage_name"]): r for r in rows}
        return self._databases[database]
