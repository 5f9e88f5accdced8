"""Reads the digests of MySQL's and MariaDB's Performance Schema."""

import re
from collections.abc import Iterable

from sqlalchemy import Connection

from ingest.relational import ReadError
from ingest.sources.sql.history.counters import Entry, Snapshot
from ingest.sources.sql.history.statements import LITERAL, SEVERAL, Relations

_SETTINGS = """
    SELECT @@performance_schema, @@max_digest_length, @@performance_schema_max_digest_length
"""
# The sample of each statement is never asked for, since it has the literals.
_ENTRIES = """
    SELECT digest, schema_name, digest_text, count_star - sum_errors,
        unix_timestamp(first_seen), unix_timestamp(last_seen)
    FROM performance_schema.events_statements_summary_by_digest
"""
_RELATIONS = """
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_schema NOT IN ('information_schema', 'performance_schema')
"""
_FULL = "the digest table is full; raise performance_schema_digests_size, or truncate it"
_NAME = r"`(?P<name>(?:[^`]|``)*+)`"
_TOKEN = re.compile(
    rf"{_NAME}|\((?:\?|\.\.\.)\)(?: /\* , \.\.\. \*/)?|\?, \.\.\.|, \.\.\.|@@|[^\s`]+"
)
# What a digest has in place of SQL: lists that it has shortened, and one word for all synonyms.
_SPELLINGS = {
    "(...)": f"({LITERAL}, {LITERAL})",
    "?, ...": f"{LITERAL}, {SEVERAL}",
    "?": LITERAL,
    "@?": "@v",
    "(_charset)": "",
    "DISTINCTROW": "DISTINCT",
    "SYSTEM_USER": "USER",
    "VARCHARACTER": "VARCHAR",
    "SQL_TSI_": "",
    "CURDATE": "CURRENT_DATE",
    "CURTIME": "CURRENT_TIME",
    "NOW": "CURRENT_TIMESTAMP",
}
_PIECE = re.compile(
    rf"{_NAME}|/\*.*?\*/|\(\.\.\.\)|\?, \.\.\.|@?\?|\(_charset\)|\bSQL_TSI_|\b[A-Z_]+\b"
)
_TOKEN_BYTES = 2
_LONGEST_NAME = 64


def snapshot(connection: Connection) -> Snapshot:
    """Return the entries of every database."""
    is_on, *limits = connection.exec_driver_sql(_SETTINGS).one()
    if not is_on:
        raise ReadError("start the server with performance_schema=ON")
    rows = connection.exec_driver_sql(_ENTRIES).all()
    limit = min(limits)
    entries = [
        Entry(id, db, db, None, sql, int(calls), str(first), int(last * 1000), _is_full(sql, limit))
        for id, db, sql, calls, first, last in rows
        if id and sql
    ]
    overflow = _FULL if any(row[0] is None for row in rows) else None
    return Snapshot(entries, "digest", is_dated=True, overflow=overflow)


def _is_full(text: str, limit: int) -> bool:
    """Return whether a digest may lack its end.

    The server stops at the first token that does not fit into `limit` bytes, and leaves no mark.
    What remains is often valid SQL, so only its size tells.
    """
    if text.rstrip().endswith(" ...") and not text.rstrip().endswith(", ..."):
        return True
    size = sum(
        _TOKEN_BYTES if token["name"] is None else 2 * _TOKEN_BYTES + len(token["name"].encode())
        for token in _TOKEN.finditer(text)
    )
    return size + 2 * _TOKEN_BYTES + _LONGEST_NAME * (1 if text.isascii() else 3) > limit


def relations(connection: Connection) -> Relations:
    """Return the tables and views of every database."""
    return Relations.of(connection.exec_driver_sql(_RELATIONS))


def names_any(text: str, databases: Iterable[str]) -> bool:
    """Return whether a digest has the name of one of these databases before a dot."""
    plain = text.replace("`", "").lower()
    return any(f" {name.lower()} . " in plain for name in databases)


def as_sql(text: str) -> str:
    """Return SQL that has the same tables and columns as a digest."""

    def spelt(piece: re.Match[str]) -> str:
        return "" if piece[0].startswith("/*") else _SPELLINGS.get(piece[0], piece[0])

    # MySQL 9 has the text of a prepared statement after this word. Others have only its name.
    return _PIECE.sub(spelt, text.removeprefix("EXECUTE ")).strip()
