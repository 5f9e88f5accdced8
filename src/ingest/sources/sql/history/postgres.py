"""Reads `pg_stat_statements`."""

import re

from sqlalchemy import Connection, text

from ingest.relational import ReadError
from ingest.sources.sql.history.counters import Entry, Snapshot
from ingest.sources.sql.history.statements import LITERAL, Relations

NOT_INSTALLED = (
    "add pg_stat_statements to shared_preload_libraries, and run CREATE EXTENSION "
    "pg_stat_statements"
)
_SCHEMA = """
    SELECT pg_catalog.quote_ident(nspname) FROM pg_catalog.pg_extension
    JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace WHERE extname = 'pg_stat_statements'
"""
# Through JSON, as older releases lack `toplevel` and `stats_since`.
_ENTRIES = """
    SELECT queryid, dbid || ' ' || userid, datname, rolname, query, calls,
        extract(epoch FROM (facts ->> 'stats_since')::timestamptz), extract(epoch FROM now())
    FROM (SELECT s.*, to_jsonb(s) AS facts FROM {schema}.pg_stat_statements s) s
    JOIN pg_catalog.pg_database d ON d.oid = dbid
    LEFT JOIN pg_catalog.pg_roles r ON r.oid = userid
    WHERE coalesce(facts ->> 'toplevel', 'true') = 'true'
"""
_RESET = "SELECT extract(epoch FROM stats_reset) FROM {schema}.pg_stat_statements_info"
_RELATIONS = """
    SELECT nspname, relname FROM pg_catalog.pg_class
    JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
        AND nspname NOT IN ('pg_catalog', 'information_schema')
"""
_PIECE = re.compile(
    r"""(?P<name>"[^"]*+")
    |(?P<comment>--[^\r\n]*+|/\*(?:/\*.*?\*/|.)*?(?:\*/|\Z))
    |(?<![\w$])[eE]'(?:\\.|''|[^'])*+'?
    |'(?:''|[^'])*+'?
    |(?<![\w$])\$(?:\d++|(?P<tag>\w*+)\$.*?(?:\$(?P=tag)\$|\Z))""",
    re.VERBOSE | re.DOTALL,
)
_WRAPPER = re.compile(r"(?is)\A(?:prepare\s.+?\bas|declare\s.+?\bcursor\b.*?\bfor)\b")


def extension_schema(connection: Connection) -> str | None:
    """Return the quoted schema of the extension, if this database has it."""
    return connection.exec_driver_sql(_SCHEMA).scalar()


def snapshot(connection: Connection) -> Snapshot:
    """Return the entries of every database."""
    if not (schema := extension_schema(connection)):
        raise ReadError(NOT_INSTALLED)
    raw = connection.execution_options(no_parameters=True)
    info = {"name": f"{schema}.pg_stat_statements_info"}
    has_info = connection.scalar(text("SELECT pg_catalog.to_regclass(:name)"), info)
    reset = raw.exec_driver_sql(_RESET.format(schema=schema)).scalar() if has_info else None
    rows = raw.exec_driver_sql(_ENTRIES.format(schema=schema)).all()
    entries = [
        Entry(str(id), scope, db, user, sql or "", calls, str(since or reset), int(now * 1000))
        for id, scope, db, user, sql, calls, since, now in rows
        if id is not None
    ]
    is_whole = len(entries) == len(rows)
    return Snapshot(
        [entry._replace(may_be_cut=not entry.text) for entry in entries],
        "pg_stat_statements, queryid",
        is_dated=False,
        hidden=None if is_whole else "grant the login pg_read_all_stats, to see those of all roles",
    )


def relations(connection: Connection) -> Relations:
    """Return all that a name may mean in this database, whatever the recipe takes."""
    return Relations.of(connection.exec_driver_sql(_RELATIONS))


def as_sql(text: str) -> str:
    """Return a statement without its comments, strings and parameters, which may be secret."""
    plain = _PIECE.sub(lambda piece: piece["name"] or (" " if piece["comment"] else LITERAL), text)
    return _WRAPPER.sub("", plain.strip()).strip()
