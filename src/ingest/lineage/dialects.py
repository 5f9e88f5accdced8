"""Which SQL a platform speaks, and where dialects differ in what a name means."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from ingest.model.naming import DIALECTS, Traits, platform_named

TSQLS = ("tsql", "fabric")
POSTGRESES = ("postgres", "redshift")
MYSQLS = ("mysql", "singlestore", "doris", "starrocks")
SPARKS = ("spark", "databricks")
HIVES = ("hive", *SPARKS)

_KEYWORDS = {
    **dict.fromkeys(("postgres", "redshift", "oracle", "tsql"), ("user",)),
    "mysql": ("utc_date", "utc_time", "utc_timestamp"),
    "bigquery": ("nfc", "nfd", "nfkc", "nfkd"),
}
# Redshift shares PostgreSQL's statements, but not its rules for names. These do.
_POSTGRES_NAMES = ("postgres", "materialize", "risingwave")


class _Variant(str):
    """A dialect's name that carries a platform's own traits, to worker processes too."""

    traits: Traits


def dialect_of(platform: str) -> str | None:
    """Return the dialect that a platform speaks, or None if it is not known."""
    found = platform_named(platform)
    if found.traits is None:
        return found.dialect or platform_named(platform.lower()).dialect
    variant = _Variant(found.dialect or "")
    variant.traits = found.traits
    return variant


def dialect_names() -> Sequence[str]:
    """Return the names of the SQL dialects that can be traced."""
    return DIALECTS


def traits_of(name: str) -> Traits:
    """Return the traits of a dialect that `dialect_of` gave."""
    if isinstance(name, _Variant):
        return name.traits
    postgres = name in _POSTGRES_NAMES
    plain = postgres or name in (*TSQLS, "mysql", "sqlite", "snowflake", "oracle", "teradata")
    return Traits(
        exact_columns=postgres or name == "clickhouse",
        caseless_tables=name in (*TSQLS, "sqlite", "duckdb", "teradata"),
        lateral_aliases=name
        in (*SPARKS, "snowflake", "redshift", "duckdb", "clickhouse", "teradata"),
        row_values=postgres or name in ("bigquery", "duckdb"),
        dotted_fields=not plain,
        unmarked_recursion=name in (*TSQLS, "sqlite", "snowflake", "oracle"),
        using_in_place=name in ("sqlite", "duckdb", "clickhouse"),
        temporary_schema=postgres or name in (*TSQLS, "bigquery", "sqlite", "duckdb", "redshift"),
        short_inserts=postgres or name == "redshift",
        keywords=_KEYWORDS.get(name, ()),
    )


def _known_dialect(name: str) -> str:
    if dialect := dialect_of(name):
        return dialect
    raise ValueError(f"{name!r} is not a dialect; use one of {', '.join(DIALECTS)}")


DialectName = Annotated[str, AfterValidator(_known_dialect)]
"""The type of an option that names a dialect, or a platform that has one."""
