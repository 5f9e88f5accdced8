"""Which SQL a platform speaks, and where dialects differ in what a name means."""

from dataclasses import dataclass

NAMES = (
    *("athena", "bigquery", "clickhouse", "databricks", "doris", "dremio", "druid", "duckdb"),
    *("exasol", "fabric", "hive", "materialize", "mysql", "oracle", "postgres", "presto"),
    *("redshift", "risingwave", "singlestore", "snowflake", "spark", "sqlite", "starrocks"),
    *("teradata", "trino", "tsql"),
)
_OF_PLATFORM = {
    **dict.fromkeys(("postgresql", "cockroachdb", "greenplum", "vertica"), "postgres"),
    **dict.fromkeys(("mariadb", "tidb"), "mysql"),
    **dict.fromkeys(("mssql", "sqlserver", "synapse"), "tsql"),
    **dict.fromkeys(("glue", "delta-lake", "iceberg"), "spark"),
    "presto-on-hive": "presto",
}
_KEYWORDS = {
    **dict.fromkeys(("postgres", "redshift", "oracle", "tsql"), ("user",)),
    "mysql": ("utc_date", "utc_time", "utc_timestamp"),
    "bigquery": ("nfc", "nfd", "nfkc", "nfkd"),
}
_SPARKS = ("spark", "databricks")
_POSTGRESES = ("postgres", "materialize", "risingwave")
_TSQLS = ("tsql", "fabric")


def dialect_of(platform: str) -> str | None:
    name = _OF_PLATFORM.get(platform.lower(), platform.lower())
    return name if name in NAMES else None


@dataclass(frozen=True)
class Traits:
    exact_columns: bool
    """`"Name"` and `name` are two columns."""
    caseless_tables: bool
    lateral_aliases: bool
    """A projection may use the alias of an earlier one."""
    row_values: bool
    """A table's alias can stand for its whole row."""
    dotted_fields: bool
    """`a.b` may be the field `b` of the column `a`."""
    unmarked_recursion: bool
    """A CTE may refer to itself without RECURSIVE."""
    using_in_place: bool
    """`*` leaves a USING column where the left table has it, and does not put it first."""
    temporary_schema: bool
    """Temporary tables live apart from the default schema."""
    short_inserts: bool
    """An INSERT may give fewer values than the table has columns."""
    keywords: tuple[str, ...]
    """Words that the parser takes for columns."""


def traits_of(name: str) -> Traits:
    postgres = name in _POSTGRESES
    plain = postgres or name in (*_TSQLS, "mysql", "sqlite", "snowflake", "oracle", "teradata")
    return Traits(
        exact_columns=postgres or name == "clickhouse",
        caseless_tables=name in (*_TSQLS, "sqlite", "duckdb", "teradata"),
        lateral_aliases=name
        in (*_SPARKS, "snowflake", "redshift", "duckdb", "clickhouse", "teradata"),
        row_values=postgres or name in ("bigquery", "duckdb"),
        dotted_fields=not plain,
        unmarked_recursion=name in (*_TSQLS, "sqlite", "snowflake", "oracle"),
        using_in_place=name in ("sqlite", "duckdb", "clickhouse"),
        temporary_schema=postgres or name in (*_TSQLS, "bigquery", "sqlite", "duckdb", "redshift"),
        short_inserts=postgres or name == "redshift",
        keywords=_KEYWORDS.get(name, ()),
    )
