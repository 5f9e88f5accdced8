"""Statements that change only a connection: its default schema, and the ends of transactions."""

import re

from ingest.lineage.tables import Connection
from ingest.lineage.text import Lexer
from ingest.model.naming import NamingRule

_MAX_LENGTH = 10_000
_CANDIDATE = re.compile(
    r"(?:set|reset|discard|commit|rollback|end|abort)\b|select\s++(?:pg_catalog\.)?set_config\b",
    re.IGNORECASE,
)
_SET = re.compile(
    r"set (?:session |(?P<local>local ))?(?P<name>search_path|schema|@@dataset_(?:project_)?id)\b"
    r" ?(?:=|to\b)? ?(?P<value>.*)",
    re.IGNORECASE,
)
_SET_CONFIG = re.compile(
    r"select [\w.]+ ?\( ?'(?P<name>search_path)' ?, ?'(?P<value>[^']*)' ?, ?(?P<local>true)?.*",
    re.IGNORECASE,
)
_ENDS_TRANSACTION = re.compile(r"(?:commit|rollback|end|abort)(?: (?:work|transaction))?")
_NO_SCHEMAS = ("", "$user", "pg_catalog", "pg_temp")


def changes_settings(
    connection: Connection, sql: str, shape: str, lexer: Lexer, rule: NamingRule
) -> bool:
    """Apply the statement to the connection, if it is of this kind."""
    if len(sql) > _MAX_LENGTH or not _CANDIDATE.match(shape):
        return False
    text = " ".join(lexer.squeezed(sql)[0].strip("; \ufeff").split())
    words = text.lower()
    if found := _SET.fullmatch(text) or _SET_CONFIG.fullmatch(text):
        if found["local"] and connection.after_commit is None:
            connection.after_commit = connection.defaults
        _set(connection, found["name"].lower(), found["value"], rule)
    elif words in ("reset all", "reset search_path", "discard all"):
        _set(connection, "search_path", "default", rule)
    elif _ENDS_TRANSACTION.fullmatch(words):
        connection.end_transaction()
    if words in ("discard all", "discard temp", "discard temporary"):
        connection.temporary.clear()
    return bool(found) or not words.startswith("select")


def _set(connection: Connection, name: str, value: str, rule: NamingRule) -> None:
    if value.lower() in ("default", "null"):
        connection.defaults = connection.defaults._replace(schemas=connection.initial.schemas)
        return
    parts = (part.strip() for part in value.split(","))
    names = [rule.identifier(p.strip("'\""), quoted=p != p.strip("'\"")) for p in parts]
    if name == "@@dataset_project_id":
        connection.defaults = connection.defaults._replace(database=names[0])
    else:
        schemas = tuple(schema for schema in names if schema not in _NO_SCHEMAS)
        connection.defaults = connection.defaults._replace(schemas=schemas)
