"""Writes a join as SQL, to be pasted into a query."""

import re
from collections.abc import Iterable

from ingest.catalog.read.cards import Card

_PLAIN = re.compile(r"[^\W\d]\w*")
_BACKTICKS = (
    *("bigquery", "clickhouse", "databricks", "delta-lake", "doris", "hive", "mariadb"),
    *("mysql", "spark", "starrocks"),
)
_FOLDING_TO_LOWER = ("cockroachdb", "postgres")
_RESERVED = {
    *("all", "by", "case", "check", "column", "default", "desc", "end", "from", "group", "in"),
    *("join", "limit", "on", "order", "select", "table", "to", "union", "user", "when", "where"),
}


def join_sql(own: Card, partner: Card, keys: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """Return what follows `JOIN` and what follows `ON`, in a query that is `FROM` the first."""

    def quoted(*names: str) -> str:
        parts = (part for name in names for part in name.split("."))
        return ".".join(_quoted(part, own.platform) for part in parts)

    table, other = quoted(partner.name), partner.own_name
    if other.lower() == own.own_name.lower():
        other = f"other_{other}"
        table += f" AS {quoted(other)}"
    pairs = (f"{quoted(own.own_name, a)} = {quoted(other, b)}" for a, b in keys)
    return table, " AND ".join(pairs)


def _quoted(name: str, platform: str | None) -> str:
    """Return a name in the platform's quotes, if it needs them."""
    would_fold = platform in _FOLDING_TO_LOWER and name != name.lower()
    if _PLAIN.fullmatch(name) and name.lower() not in _RESERVED and not would_fold:
        return name
    mark = "`" if platform in _BACKTICKS else '"'
    return mark + name.replace(mark, mark * 2) + mark
