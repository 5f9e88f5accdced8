"""The source and the reader that all databases behind SQLAlchemy share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL

from ingest import Context
from ingest.io import address
from ingest.relational import Reader, ReadError, RelationalSource, Table
from ingest.sources.sql.config import SqlConfig
from ingest.sources.sql.connection import ask, cause, connect, is_fatal, reconnecting, with_driver
from ingest.sources.sql.dialects import inspector, mysql, postgres, sqlite

_T = TypeVar("_T")
_CATALOGS: dict[str, type[inspector.InspectorCatalog]] = {
    "postgresql": postgres.PostgresCatalog,
    "mysql": mysql.MySQLCatalog,
    "mariadb": mysql.MySQLCatalog,
    "sqlite": sqlite.SQLiteCatalog,
}


class SqlReader(Reader):
    """Reads the one database that a URL names. Its tables' full names start with the schema."""

    config: SqlConfig

    def __init__(
        self, platform: str, config: SqlConfig, ctx: Context, url: URL, database: str
    ) -> None:
        super().__init__(platform, config, ctx)
        self.url, self.database = url, database
        self.dialect, self.name_parts = url.get_backend_name(), 2
        self._comments: dict[str, str | None] = {}

    @contextmanager
    def connected(self, url: URL) -> Iterator["SqlReader"]:
        """Make requests go to this URL."""
        with connect(url, self.config) as self.connection:
            catalog = _CATALOGS.get(self.connection.dialect.name, inspector.InspectorCatalog)
            self.catalog = catalog(self.connection)
            yield self

    def databases(self) -> Iterable[str]:
        # Opening succeeds on any file; only reading shows whether it is a database.
        self.catalog.schemas()
        return [self.database]

    def schemas(self, database: str) -> Iterable[str] | None:
        self._comments = self.catalog.schemas()
        return self._comments

    def partitions(self, database: str) -> dict[tuple[str, ...], tuple[str, ...]]:
        found = self.request(self.catalog.partitions)
        return {(database, *partition): (database, *table) for partition, table in found.items()}

    def comment(self, path: tuple[str, ...]) -> str | None:
        return self._comments[path[1]] if len(path) > 1 else None

    def container_id(self, path: tuple[str, ...]) -> str | None:
        return self.catalog.container_id(path[1] if len(path) > 1 else None)

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        kinds = self.request(partial(self.catalog.relations, path[-1]))
        return [Table(name, kind) for name, kind in kinds.items()]

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Iterator[Table]:
        kinds = {table.name: table.kind or "table" for table in tables}
        found = self.request(partial(self.catalog.describe, path[-1], kinds))
        self.add_statistics(path, {name: t for name, t in found.items() if t.kind != "view"})
        for table in (found[name] for name in kinds if name in found):
            table.sql_path = path[-1], table.name
            for column in table.columns:
                # SQLite gives a computed column no type at all, and that is no gap.
                if column.type == "null" and (column.native_type or self.dialect != "sqlite"):
                    name = self.namer.name((*path, table.name)[-self.name_parts :])
                    self.ctx.warn("A column's type has no canonical form", f"{name}.{column.name}")
            yield table

    def add_statistics(self, path: tuple[str, ...], tables: dict[str, Table]) -> None:
        """Give these tables the figures that the server keeps, if the source reads any."""

    def reads_of(self, path: tuple[str, ...]) -> dict[tuple[str, ...], list[str]] | None:
        if not isinstance(self.catalog, sqlite.SQLiteCatalog):
            return None
        return self.request(partial(self.catalog.reads_of, path[-1]))

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        return ask(self.connection, self.config.profiling.query_timeout_seconds, sql)

    def path_of(self, name: str) -> tuple[str, ...]:
        return (self.database, *super().path_of(name)) if self.database else super().path_of(name)

    def request(self, call: Callable[[], _T]) -> _T:
        """Return what `call` gives, or raise `ReadError` and leave the connection usable."""
        try:
            return reconnecting(self.connection, call)
        except Exception as error:
            if is_fatal(self.connection, error):
                raise
            self.connection.rollback()
            raise ReadError(cause(error)) from error


class SqlSource(RelationalSource):
    """Lists a database through SQLAlchemy. `database` is blank if the reader finds them itself."""

    config: SqlConfig
    reader: type[SqlReader] = SqlReader

    def __init__(self, config: SqlConfig, platform: str, url: URL, database: str = "") -> None:
        super().__init__(config)
        self._platform, self._database, self.url = platform, database, with_driver(url)

    def identify_system(self) -> str | Path:
        if self.url.get_backend_name() == "sqlite":
            return Path(self.url.database or "")
        return address(self.url.render_as_string())

    def connect(self, ctx: Context) -> AbstractContextManager[SqlReader]:
        reader = self.reader(self._platform, self.config, ctx, self.url, self._database)
        return reader.connected(self.url)
