"""Writes a join as SQL, to be pasted into a query."""

import re
from collections.abc import Iterable, Mapping

from ingest.catalog.read.cards import Card

_PLAIN = re.compile(r"[^\W\d]\w*")
_MODEL_ID = re.compile(r"model\.[^.]+\.(?P<name>.+?)(?:\.v(?P<version>\d.*))?")
_BACKTICKS = (
    *("bigquery", "clickhouse", "databricks", "delta-lake", "doris", "hive", "mariadb"),
    *("mysql", "spark", "starrocks"),
)
_FOLDING_TO_LOWER = ("cockroachdb", "postgres")
_RESERVED = {
    *("all", "by", "case", "check", "column", "default", "desc", "end", "from", "group", "in"),
    *("join", "limit", "on", "order", "select", "table", "to", "union", "user", "when", "where"),
}


def join_sql(
    own: Card, partner: Card, keys: Iterable[tuple[str, str]], ref: str | None = None
) -> tuple[str, str]:
    """Return what follows `JOIN` and what follows `ON`, in a query that is `FROM` the first.

    `ref` is how dbt refers to a partner that has no table.
    """

    def quoted(*names: str) -> str:
        parts = (part for name in names for part in name.split("."))
        return ".".join(_quoted(part, own.platform) for part in parts)

    table, other = ref or quoted(partner.name), partner.own_name
    if other.lower() == own.own_name.lower():
        other = f"other_{other}"
    if ref or other != partner.own_name:
        table += f" AS {quoted(other)}"
    pairs = (f"{quoted(own.own_name, a)} = {quoted(other, b)}" for a, b in keys)
    return table, " AND ".join(pairs)


def ephemeral_ref(properties: Mapping[str, str]) -> str | None:
    """Return dbt's `ref` to the node with these custom properties, if it is built as no table."""
    model = _MODEL_ID.fullmatch(properties.get("dbt_unique_id", ""))
    if not model or properties.get("materialization") != "ephemeral":
        return None
    version = f", v={model['version']!r}" if model["version"] else ""
    return f"{{{{ ref({model['name']!r}{version}) }}}}"


def _quoted(name: str, platform: str | None) -> str:
    """Return a name in the platform's quotes, if it needs them."""
    would_fold = platform in _FOLDING_TO_LOWER and name != name.lower()
    if _PLAIN.fullmatch(name) and name.lower() not in _RESERVED and not would_fold:
        return name
    mark = "`" if platform in _BACKTICKS else '"'
    return mark + name.replace(mark, mark * 2) + mark
