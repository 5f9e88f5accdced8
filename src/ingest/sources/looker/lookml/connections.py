"""What the recipe, or else Looker, says of a project's name and its connections."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from ingest import Context, IngestError
from ingest.sources.looker.lookml.config import Connection, LookMLConfig
from ingest.sources.looker.lookml.warehouse import Warehouse

if TYPE_CHECKING:
    from ingest.sources.looker.client import Client

# Looker's dialects have names such as `bigquery_standard_sql` and `google_cloud_postgres`.
_PLATFORM = re.compile(
    "athena|bigquery|clickhouse|databricks|druid|exasol|hive|mariadb|mssql|mysql|oracle|postgres"
    "|presto|redshift|snowflake|spark|teradata|trino|vertica"
)


class _Model(msgspec.Struct):
    project_name: str


class _Connection(msgspec.Struct):
    dialect_name: str | None = None
    host: str | None = None
    database: str | None = None
    schema: str | None = None


class Connections:
    def __init__(self, config: LookMLConfig, resources: ExitStack, ctx: Context) -> None:
        self._config, self._resources, self._ctx = config, resources, ctx
        self._warehouses: dict[tuple[str, ...], Warehouse] = {}

    def warehouse(self, spellings: Sequence[str]) -> Warehouse:
        """For a connection, by its name and as it is written. With none, it is unmapped."""
        key = tuple(spellings)
        if key not in self._warehouses:
            found = self._connection(spellings) if spellings else None
            self._warehouses[key] = Warehouse(found, self._config, self._ctx)
        return self._warehouses[key]

    def project_of(self, model: str) -> str:
        from ingest.sources.looker.client import RequestError

        try:
            return self._client.get(_Model, "lookml_models", model).project_name
        except RequestError as error:
            raise IngestError(
                f"Looker does not say which project has the model {model}: {error}. "
                "Set `project_name`."
            ) from None

    def _connection(self, spellings: Sequence[str]) -> Connection | None:
        mapped = self._config.connection_to_platform_map
        mapped = {name.lower(): value for name, value in mapped.items()} | mapped
        for name in spellings:
            if found := mapped.get(name) or mapped.get(name.lower()):
                return found
        if self._config.api and (found := self._ask(spellings[0])):
            return found
        name = msgspec.json.encode(spellings[0] or spellings[-1]).decode()
        self._ctx.warn(
            "A connection is not mapped, so its views are linked to no table",
            f"add to the recipe: connection_to_platform_map: {{{name}: "
            "{platform: PLATFORM, default_db: DATABASE, default_schema: SCHEMA}}",
        )
        return None

    def _ask(self, name: str) -> Connection | None:
        from ingest.sources.looker.client import RequestError

        try:
            said = self._client.get(_Connection, "connections", name)
        except RequestError as error:
            if error.is_refusal:
                return None
            raise IngestError(f"Cannot ask Looker for the connection {name}: {error}.") from None
        if not (platform := _PLATFORM.search(said.dialect_name or "")):
            return None
        is_bigquery = platform[0] == "bigquery"
        database, schema = (
            (said.host, said.database) if is_bigquery else (said.database, said.schema)
        )
        return Connection(platform=platform[0], default_db=database, default_schema=schema)

    @cached_property
    def _client(self) -> "Client":
        from ingest.sources.looker.client import Client

        assert self._config.api
        return self._resources.enter_context(Client(self._config.api))
