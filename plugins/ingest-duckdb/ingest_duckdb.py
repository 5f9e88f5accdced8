"""An example plugin: DuckDB as a warehouse to read, and as a place for an inventory of tables."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from threading import Timer
from typing import Any

import duckdb
from pydantic import Field

from ingest import Config, Context, IngestError, Sink, WorkUnit, dataset_name
from ingest.lineage import Execution
from ingest.relational import (
    Column,
    ForeignKey,
    Reader,
    ReadError,
    RelationalSource,
    Table,
    WarehouseConfig,
)

IN_SCHEMA = "WHERE database_name = $1 AND schema_name = $2"
TABLES = f"""
    SELECT table_name, 'table', comment, NULL FROM duckdb_tables() {IN_SCHEMA} UNION ALL
    SELECT view_name, 'view', comment, sql FROM duckdb_views() {IN_SCHEMA} AND NOT internal
"""
COLUMNS = f"""
    SELECT table_name, column_name, data_type, is_nullable, comment FROM duckdb_columns()
    {IN_SCHEMA} AND NOT internal ORDER BY column_index
"""
KEYS = f"""
    SELECT table_name, constraint_name, constraint_column_names, referenced_table,
        referenced_column_names FROM duckdb_constraints()
    {IN_SCHEMA} AND constraint_type LIKE '% KEY'
"""


class DuckDBConfig(WarehouseConfig):
    path: Path = Field(description="The database's file.", examples=["shop.duckdb"])
    query_log: Path | None = Field(default=None, description="The CSV file of DuckDB's QueryLog.")


class DuckDBReader(Reader):
    config: DuckDBConfig

    def __init__(self, config: DuckDBConfig, ctx: Context, db: duckdb.DuckDBPyConnection) -> None:
        super().__init__("duckdb", config, ctx)
        self.db = db

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self.db.execute(sql, parameters).fetchall()
        except duckdb.Error as error:
            timed_out = isinstance(error, duckdb.InterruptException)
            raise ReadError(str(error).partition("\n")[0], final=timed_out) from error

    def databases(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT current_database()")]

    def schemas(self, database: str) -> list[str]:
        sql = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = $1"
        return [name for (name,) in self.rows(sql, database)]

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        named = {
            name: Table(name, kind, description=comment, definition=sql)
            for name, kind, comment, sql in self.rows(TABLES, *path)
        }
        for table, name, type, nullable, comment in self.rows(COLUMNS, *path):
            named[table].columns.append(Column(name, type, nullable=nullable, description=comment))
        for table, name, own, target, referred in self.rows(KEYS, *path):
            if target:
                named[table].foreign_keys.append(ForeignKey(name, own, (target,), referred))
            else:
                named[table].primary_key = own
        return [*named.values()]

    def query(self, sql: str) -> list[Any]:
        timer = Timer(self.config.profiling.query_timeout_seconds, self.db.interrupt)
        timer.start()
        try:
            return self.rows(sql)
        finally:
            timer.cancel()

    def history(self) -> Iterator[Execution]:
        if not self.config.query_log:
            return
        defaults = {"database": self.databases()[0], "schema": "main"}
        try:
            with self.config.query_log.open(encoding="utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    if row["type"] == "QueryLog":
                        time = int(datetime.fromisoformat(row["timestamp"]).timestamp() * 1000)
                        ids = {"session": row["connection_id"], "job": row["query_id"]}
                        yield Execution(row["message"], time=time, **ids, **defaults)
        except (OSError, KeyError, ValueError, csv.Error) as error:
            raise ReadError(f"`query_log` is no readable log of DuckDB's: {error}") from error


class DuckDBSource(RelationalSource):
    """Tables, views and query history of a DuckDB file."""

    config: DuckDBConfig

    @contextmanager
    def connect(self, ctx: Context) -> Iterator[Reader]:
        with opened(self.config.path, read_only=True) as db:
            yield DuckDBReader(self.config, ctx, db)


def opened(path: Path, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    try:
        return duckdb.connect(path, read_only, {"autoinstall_known_extensions": False})
    except duckdb.Error as error:
        raise IngestError(f"Cannot open {path}: {error}") from error


class InventoryConfig(Config):
    path: Path = Field(description="The file to keep it in.", examples=["inventory.duckdb"])


class InventorySink(Sink):
    """A DuckDB table with one row for each dataset that exists."""

    config: InventoryConfig
    db: duckdb.DuckDBPyConnection | None = None

    @property
    def destination(self) -> str:
        return f"DuckDB file {self.config.path}"

    def begin(self, ctx: Context) -> None:
        self.db = opened(self.config.path)
        self.db.execute("CREATE TABLE IF NOT EXISTS inventory (urn TEXT PRIMARY KEY, name TEXT)")
        self.db.begin()

    def write(self, batch: Sequence[WorkUnit]) -> None:
        for unit in batch:
            if unit.removed:
                self.db.execute("DELETE FROM inventory WHERE urn = ?", [unit.urn])
            elif unit.entity_type == "dataset" and not unit.annotates:
                row = [unit.urn, dataset_name(unit.urn)]
                self.db.execute("INSERT OR REPLACE INTO inventory VALUES (?, ?)", row)

    def commit(self) -> None:
        self.db.commit()
        self.db.close()

    def abort(self) -> None:
        # Closing rolls the transaction back.
        if self.db:
            self.db.close()
