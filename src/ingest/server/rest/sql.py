"""Routes for queries over the flat tables."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import MAX_ROWS, PAGE, FileFormat, Rows, pack_tables
from ingest.server.rest.parameters import PREFIX
from ingest.server.routing import Call, Reply, Routes, Strict

routes = Routes(PREFIX, "SQL")


class SqlQuery(Strict):
    query: Annotated[str, Meta(description="One SELECT, in DuckDB's dialect.")]
    limit: Annotated[int, Meta(ge=0, le=MAX_ROWS, description="The most rows to give.")] = PAGE


class TableFiles(Strict):
    format: FileFormat = "parquet"


@routes.add("POST /sql", "reader", "sql")
def sql(call: Call, body: SqlQuery) -> Rows:
    """The result of a read-only query over the flat tables."""
    return call.catalog.sql(body.query, body.limit)


@routes.add("GET /tables", "reader", "sql")
def tables(call: Call, query: TableFiles) -> Reply:
    """All the flat tables, as a ZIP archive of Parquet or CSV files."""
    return Reply(pack_tables(call.catalog.database, query.format), media_type="application/zip")
