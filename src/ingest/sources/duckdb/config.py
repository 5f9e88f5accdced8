"""The options of the DuckDB source."""

from pathlib import Path

from pydantic import Field

from ingest.relational import WarehouseConfig


class DuckDBConfig(WarehouseConfig):
    """Holds the options of the `duckdb` source."""

    path: Path = Field(
        description="The database's file, which is opened read-only.", examples=["shop.duckdb"]
    )
    query_log: Path | None = Field(
        default=None, description="The CSV file of DuckDB's log, as the query history."
    )
    include_table_statistics: bool = Field(default=True, description="Count each table's rows.")
