"""The `snowflake` source, and its check of each grant."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from ingest import Context, IngestError, needing_extra
from ingest.relational import Reader, ReadError, RelationalSource
from ingest.sources.snowflake.config import SnowflakeConfig
from ingest.sources.snowflake.history import GRANT, probe
from ingest.sources.snowflake.reader import SnowflakeReader

if TYPE_CHECKING:
    from ingest.sources.snowflake.session import Session


class SnowflakeSource(RelationalSource):
    """Tables, views, streams and jobs of Snowflake, with lineage and usage from its history."""

    config: SnowflakeConfig

    def __init__(self, config: SnowflakeConfig) -> None:
        super().__init__(config)
        with needing_extra("snowflake"):
            import_module("ingest.sources.snowflake.session")

    def identify_system(self) -> str:
        return self.config.account_id.lower()

    @contextmanager
    def connect(self, ctx: Context) -> Iterator[Reader]:
        with self._connected() as session:
            yield SnowflakeReader(self.config, ctx, session)

    def check(self, ctx: Context) -> None:
        with self._connected() as session:
            try:
                _list_one_schema(SnowflakeReader(self.config, ctx, session))
            except ReadError as error:
                raise IngestError(f"Cannot list the tables: {error}") from None
            try:
                if self.config.reads_history:
                    probe(session, "QUERY_HISTORY")
            except ReadError as error:
                raise IngestError(f"Cannot read the query history: {error}; {GRANT}") from None

    @contextmanager
    def _connected(self) -> Iterator["Session"]:
        from ingest.sources.snowflake.session import connected

        with connected(self.config) as session:
            yield session


def _list_one_schema(reader: SnowflakeReader) -> None:
    """List the first schema that the recipe takes, which needs a warehouse and the usual grants."""
    for database in reader.databases():
        for schema in reader.schemas(database) if reader.allows_container((database,)) else ():
            if reader.allows_container((database, schema)):
                next(reader.tables((database, schema)), None)
                return
