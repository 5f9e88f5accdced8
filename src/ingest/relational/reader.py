"""What a source of tables has to provide, and what it may."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ingest.api.builders import container
from ingest.api.config import AllowDeny
from ingest.api.context import Context
from ingest.api.views import KnownDataset
from ingest.api.work_unit import WorkUnit
from ingest.lineage.log.executions import Execution
from ingest.model.record import Record
from ingest.relational.config import RelationalConfig, WarehouseConfig
from ingest.relational.tables import Path, ReadError, Routine, Table
from ingest.relational.units import table_unit

_PART = re.compile(r'"([^"]*\.[^"]*)"(?=\.|$)|([^.]+)')


class Reader(ABC):
    """Asks one server about its databases, schemas and tables, for a `RelationalSource`.

    Only `databases` and `tables` are required. A path is a tuple of names: `("shop",)` for a
    database, `("shop", "sales")` for a schema, and one name more for a table.

    Raise `ReadError` if one request fails, and `IngestError` if the run cannot go on.
    """

    dialect: str | None = None
    """The server's SQL, if it is not the platform's."""
    only_database: str | None = None
    """The one database that the recipe names. It is read whatever `database_pattern` says."""
    batch_size = 1000
    """How many tables `describe` gets at a time."""
    allows_no_columns = False
    """A table can really lose all its columns. Otherwise they count as hidden, and are kept."""
    dates_every_change = True
    """A table's `last_changed` moves whenever its stored figures do, so it can date them."""
    history_omits: Collection[str] = ()
    """What not to make of `history`, as in the `omit` of a `QueryLog`."""

    def __init__(self, platform: str, config: RelationalConfig, ctx: Context) -> None:
        needed = RelationalConfig if type(self).history is Reader.history else WarehouseConfig
        if not isinstance(config, needed):
            raise TypeError(f"the options of {type(self).__name__} need the base {needed.__name__}")
        self.config, self.ctx = config, ctx
        self.namer = config.namer_for(platform)
        """Gives a table's full name and URN."""
        self.name_parts = 2 if type(self).schemas is Reader.schemas else self.namer.rule.parts
        """How many of the last parts of a table's path make its full name."""

    @abstractmethod
    def databases(self) -> Iterable[str]:
        """Return the names of the databases, apart from the system's own."""

    def schemas(self, database: str) -> Iterable[str] | None:
        """Return the names of a database's schemas, or None if it holds its tables itself."""
        return None

    @abstractmethod
    def tables(self, path: Path) -> Iterable[Table]:
        """Return the tables and views at a path. With `describe`, names and kinds are enough."""

    def describe(self, path: Path, tables: Sequence[Table]) -> Iterable[Table]:
        """Return in full those of `tables` that still exist. It gets only what the recipe takes."""
        return tables

    def partitions(self, database: str) -> Mapping[Path, Path]:
        """Return the path of each partition that looks like a table, with that of its table.

        For a partition of a partition, give the topmost table. A partition is not listed, and
        whatever names it means its table.
        """
        return {}

    def reads_of(self, path: Path) -> dict[Path, list[str]] | None:
        """Return a view's `Table.reads`, where that costs too much to ask of every view.

        It is called after the last table, outside `using`, for a view that is not fully traced.
        """
        return None

    def routines(self, path: Path) -> Iterable[Routine]:
        """Return the procedures and functions at a path. Each becomes a job, with its lineage."""
        return ()

    def comment(self, path: Path) -> str | None:
        """Return the description of a database or schema that has just been listed."""
        return None

    def container_id(self, path: Path) -> str | None:
        """Return the id of a database or schema that has just been listed, as `Table.system_id`."""
        return None

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        """Return the rows of a profile's query, within `profiling.query_timeout_seconds`."""
        raise ReadError("this source cannot run queries", final=True)

    def history(self) -> Iterable[Execution]:
        """Return the statements that have run, in any order. It needs a `WarehouseConfig`.

        An execution that an earlier run has read counts only once.
        """
        return ()

    def is_hidden(self, path: Path) -> bool:
        """Return whether a table that is no longer listed may exist, hidden from the login."""
        return False

    def using(self, database: str) -> AbstractContextManager[object]:
        """Return the context in which a database is read, such as a connection of its own."""
        return nullcontext()

    def path_of(self, name: str) -> Path:
        """Return the path of a table that is known only by its full name."""
        parts = tuple(quoted or bare for quoted, bare in _PART.findall(name))
        if '"' in name and len(parts) == self.name_parts:
            return parts
        return tuple(name.split(".", self.name_parts - 1))

    def allows_container(self, path: Path) -> bool:
        """Return whether the recipe takes a database or schema, by the pattern for its level."""
        if self.only_database and len(path) == 1:
            return path[0] == self.only_database
        pattern = self._pattern(path)
        return pattern is None or pattern.allows(path[-1])

    def denies_container(self, path: Path) -> bool:
        """Return whether a `deny` entry names a database or schema."""
        pattern = self._pattern(path)
        return path != (self.only_database,) and pattern is not None and pattern.denies(path[-1])

    def emits_container(self, path: Path) -> bool:
        """Return whether a database or schema that is read becomes an entity."""
        return True

    def container_unit(self, path: Path, description: str | None = None) -> WorkUnit:
        """Build the unit of a database or schema. It is also called just for the URN."""
        return container(
            self.namer.platform,
            dict(zip(("database", "schema"), path, strict=False)),
            env=self.namer.env,
            platform_instance=self.namer.instance,
            description=description,
            subtype="Schema" if len(path) > 1 else "Database",
            parent=self.container_unit(path[:1]).urn if len(path) > 1 else None,
        )

    def table_unit(self, path: Path, table: Table, parent: str) -> WorkUnit:
        """Build the unit of the table at `path`. Extend it to add owners, tags or aspects."""
        parts = path[-self.name_parts :]
        return table_unit(self.namer, parts, table, parent, self.dialect, self.ctx)

    def profiles(self, table: Table, measured: Record | None) -> list[Record]:
        """Return a table's profiles. Extend it for statistics that `Table` has no field for."""
        return [measured] if measured else []

    def log_units(
        self, find: Callable[[str], KnownDataset | None], was_taken: Callable[[str], bool | None]
    ) -> Iterable[WorkUnit]:
        """Return more units after the last table, as from a log that `history` cannot express.

        By URN, `find` gives a table's columns. `was_taken` gives True for a table that this run
        took, False for one that it left out, and otherwise None.
        """
        return ()

    def _pattern(self, path: Path) -> AllowDeny | None:
        option = "schema_pattern" if len(path) > 1 else "database_pattern"
        return getattr(self.config, option, None)
