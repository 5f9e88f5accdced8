"""Resolves a name in SQL to a table, by the platform's rule and the connection's state."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

from ingest.api.views import KnownDataset
from ingest.lineage.evidence import Fact
from ingest.lineage.lakes import LAKE_PLATFORMS
from ingest.lineage.text import Lexer
from ingest.lineage.values import (
    CONSTANT,
    OPAQUE,
    Relation,
    Star,
    TableSchema,
    TableState,
    table_with,
)
from ingest.model.naming import Namer, NamingRule, Traits
from ingest.model.urn import platform_of

Path = tuple[str, ...]
Find = Callable[[str], KnownDataset | TableSchema | None]
Lookups = dict[Path, TableState]
Located = tuple[TableState, bool]
"""A table, and whether the name for it is a full one."""


class Urn(str):
    """Is the only part of a `Path` that needs no resolving: a file's or a remote table's."""


class Question(str):
    """Starts a `Path` of a URN and a column, which asks whether SQL has shown that one to exist.

    As a lookup, its answer is checked before any cached or prefetched result is used.
    """


YES, NO = TableState("?", ("yes",)), TableState("?")
SYSTEM = TableState("", content=Relation([Star(CONSTANT)]))
UNSEEN_TEMPORARY = TableState("", content=OPAQUE)
VARIABLE = "#="
"""Starts the name of the temporary table that holds what a variable was read from."""

_TEMPORARY_SCHEMAS = re.compile(r"_session|global_temp|pg_temp(_\d+)?|_script[0-9a-f]{8,}")
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog", "performance_schema")
_SYSTEM_TABLES = {
    "postgres": r"pg_\w+",
    "redshift": r"(pg|stl|stv|svl|svv|sys)_\w+",
    "sqlite": r"(\w+\.)?sqlite_\w+",
    "oracle": r"(sys\.)?dual",
    "mysql": r"dual",
    "clickhouse": r"system\.\w+",
    "snowflake": r"dual",
    "tsql": r"(\w+\.)?sys\.\w+",
    **dict.fromkeys(
        ("trino", "presto", "athena"),
        r".+\$(partitions|files|snapshots|history|(all_)?manifests|properties|refs|(\w+_)?entries)",
    ),
    "bigquery": r".*\.__tables(_summary)?__",
}
_CACHED = 20_000
_MAX_LENGTH = 10_000
_CANDIDATE = re.compile(
    r"(?:set|reset|discard|commit|rollback|end|abort)\b|select\s++(?:pg_catalog\.)?set_config\b",
    re.IGNORECASE,
)
_SET = re.compile(
    r"set (?:session |(?P<local>local ))?(?P<name>search_path|schema|@@dataset_(?:project_)?id)\b"
    r" ?(?:=|to\b)? ?(?P<value>.*)",
    re.IGNORECASE,
)
_SET_CONFIG = re.compile(
    r"select [\w.]+ ?\( ?'(?P<name>search_path)' ?, ?'(?P<value>[^']*)' ?, ?(?P<local>true)?.*",
    re.IGNORECASE,
)
_ENDS_TRANSACTION = re.compile(r"(?:commit|rollback|end|abort)(?: (?:work|transaction))?")
_NO_SCHEMAS = ("", "$user", "pg_catalog", "pg_temp")


class Defaults(NamedTuple):
    database: str | None = None
    schemas: tuple[str, ...] = ()
    """More than one is a search path."""


@dataclass
class Connection:
    """Holds what one statement leaves for the next: defaults, temporary tables and variables."""

    defaults: Defaults = field(default_factory=Defaults)
    temporary: dict[Path, TableState] = field(default_factory=dict)
    variables: frozenset[str] = frozenset()
    after_commit: Defaults | None = None
    """The defaults to go back to, after a SET LOCAL."""
    dropped_on_commit: set[Path] = field(default_factory=set)
    texts: dict[str, str] = field(default_factory=dict)
    """The strings that variables are known to hold, and the SQL of cursors and the like."""

    def __post_init__(self) -> None:
        self.initial = self.defaults

    def end_transaction(self) -> None:
        self.defaults, self.after_commit = self.after_commit or self.defaults, None
        while self.dropped_on_commit:
            self.temporary.pop(self.dropped_on_commit.pop(), None)


@lru_cache(1000)
def defaults_of(database: str | None, schema: str | None) -> Defaults:
    return Defaults(database, (schema,) if schema else ())


def table_finder(
    find: Find, namer: Namer, find_files: Callable[[str], KnownDataset | None] | None = None
) -> Callable[[str], TableState | None]:
    """Adapt a plugin's `find` for the engine. `find_files` answers for a lake's datasets."""
    lakes = {*LAKE_PLATFORMS} - {namer.platform}

    def find_table(urn: str) -> TableState | None:
        if find_files and platform_of(urn) in lakes:
            files = find_files(urn)
            return table_with(files.urn, files.columns or (), True, plain=True) if files else None
        known = find(urn)
        if isinstance(known, KnownDataset):
            if known.urn.lower() != urn.lower():
                return replace(table_with(known.urn, known.columns or (), True), partition=True)
            # A recipe that asks for lower case gets it, however the catalog spells the name.
            spelt = urn if namer.lowercase else known.urn
            return table_with(spelt, known.columns or (), True, known.plain)
        return known._table if known else None

    return find_table


class Tables:
    """Finds the table that a name means, and remembers how statements have changed tables."""

    def __init__(
        self,
        namer: Namer,
        dialect: str,
        traits: Traits,
        find: Callable[[str], TableState | None],
        temporary_names: Sequence[str],
        parts: int | None,
    ) -> None:
        self.namer = namer
        self._database_is_optional = dialect == "oracle"
        self._traits = traits
        self._find = lru_cache(_CACHED)(find)
        self._parts = parts or namer.rule.parts
        self._system = re.compile(_SYSTEM_TABLES.get(dialect, "(?!)"))
        self._own_temporary_schema = "temp" if dialect in ("sqlite", "duckdb") else None
        self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in temporary_names]
        self._seen: dict[str, TableState] = {}
        """Tables as statements have left them, which outranks what `find` knows."""
        self._shown: dict[str, set[str]] = {}
        """The columns that statements have shown to exist, where a schema is unknown."""
        self.forgettings = 0
        """It moves on whenever some of those are forgotten."""
        self.changes = 0
        """It moves on whenever a name may have come to mean another permanent table."""
        self._in_use: WeakValueDictionary[tuple[str, bool], TableState] = WeakValueDictionary()
        """So that a table stays the very same object, whatever the caches have dropped."""
        self.given: Mapping[Path, Located] = {}
        """Names that another process has located."""
        self.locate = lru_cache(_CACHED)(self._locate)

    def lookup(self, name: Path, connection: Connection) -> TableState:
        if type(name[0]) is Question:
            return YES if name[2] in self._shown.get(self._key(name[1]), ()) else NO
        if connection.temporary and (
            found := connection.temporary.get(self.temporary_key(name, connection.defaults))
        ):
            return found
        return self.lookup_permanent(name, connection.defaults)

    def unchanged(self, lookups: Lookups, connection: Connection) -> bool:
        """Return whether these names still mean the same tables."""
        return all(self.lookup(name, connection) is table for name, table in lookups.items())

    def lookup_permanent(self, name: Path, defaults: Defaults) -> TableState:
        table, _ = self.locate(name, defaults)
        return self._seen.get(self._key(table.urn), table) if self._seen else table

    def remember(self, urn: str, table: TableState | None) -> None:
        self.changes += self._seen.get(self._key(urn)) is not table
        if self._shown.pop(self._key(urn), None):
            self.changes += 1
            self.forgettings += 1
        if table:
            self._seen[self._key(urn)] = table
        else:
            self._seen.pop(self._key(urn), None)

    def current(self, urn: str) -> TableState | None:
        """Return the table as statements have left it, if they have defined it."""
        return self._seen.get(self._key(urn))

    def listed(self, urn: str) -> TableState | None:
        """Return the table as it was known before any statement."""
        return self._find(urn)

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Forget afterwards how the statements inside the block have changed tables."""
        seen, shown = {**self._seen}, {urn: {*paths} for urn, paths in self._shown.items()}
        try:
            yield
        finally:
            self._seen, self._shown, self.changes = seen, shown, self.changes + 1
            self.forgettings += 1

    def learn(self, facts: Iterable[Fact]) -> None:
        """Keep what a statement has shown of tables' columns, until the tables are changed."""
        for urn, path in facts:
            if path not in (known := self._shown.setdefault(self._key(urn), set())):
                known.add(path)
                self.changes += 1

    def make_opaque(
        self, name: Path, sources: frozenset[TableState], connection: Connection
    ) -> None:
        """Record that a temporary table was filled from these tables, by unknown columns."""
        old = self.lookup(name, connection)
        if old.content is not OPAQUE or old.sources != sources:
            table = TableState(old.urn, content=OPAQUE, sources=sources)
            if old.urn:
                self.remember(old.urn, table)
            else:
                connection.temporary[self.temporary_key(name, connection.defaults)] = table

    def is_listed(self, urn: str) -> bool:
        """Return whether the table's schema was known before any statement."""
        return bool((known := self._find(urn)) and known.columns)

    def is_whole(self, name: Path) -> bool:
        """Return False for a shard or a partition, whose replacement leaves the others."""
        return not (name and self.namer.is_part(name[-1]))

    def temporary_key(self, name: Path, defaults: Defaults) -> Path:
        if self.is_temporary(name) or (len(name) == 1 and self._traits.temporary_schema):
            return ("", name[-1].lower())
        return tuple(part.lower() for part in self._completed(name, defaults)[0])

    def is_temporary(self, name: Path) -> bool:
        schema = name[-2].lower() if len(name) > 1 else ""
        in_schema = schema == self._own_temporary_schema or _TEMPORARY_SCHEMAS.fullmatch(schema)
        return bool(in_schema) or name[-1].startswith("#")

    def _key(self, urn: str) -> str:
        return urn.lower() if self._traits.caseless_tables else urn

    def _completed(self, name: Path, defaults: Defaults) -> list[Path]:
        """Return each full name that it could mean, or the name itself if defaults are missing."""
        if len(name) > 3 and ":" in name[-3]:
            # A BigQuery project that belongs to a domain: example.com:project.
            name = (".".join(name[:-2]), *name[-2:])
        missing = self._parts - len(name)
        database = (defaults.database,) if defaults.database else ()
        if missing <= 0:
            # Where names leave out the database, one in another database is no local table.
            if missing < 0 and self._parts < self.namer.rule.parts:
                elsewhere = name[0].lower() != (defaults.database or "").lower()
                return [name if elsewhere else name[-self._parts :]]
            return [name[-self._parts :]]
        if len(name) > 1:
            return [(*database, *name)]
        if missing == 1:
            return [(schema, *name) for schema in defaults.schemas or database] or [name]
        return [(*database, schema, *name) for schema in defaults.schemas] or [name]

    def _locate(self, name: Path, defaults: Defaults) -> Located:
        """Return the table as it was before any statement."""
        if name in self.given:
            return self.given[name]
        if type(name[0]) is Question:
            return NO, True
        if type(name[0]) is Urn:
            urn = str(name[0])
            return self._table(urn) if urn else SYSTEM, True
        lower = [part.lower() for part in name]
        in_system = any(part in _SYSTEM_SCHEMAS for part in ".".join(lower).split(".")[:-1])
        if in_system or self._system.fullmatch(".".join(lower)):
            return SYSTEM, True
        paths = self._completed(name, defaults)
        if self.is_temporary(paths[0]):
            return UNSEEN_TEMPORARY, True
        # Oracle's SQL names no database, and its URNs have one only if a recipe asks for that.
        shorter = [path[-2:] for path in paths if path[1:]] if self._database_is_optional else []
        path = next(
            (p for p in (*paths, *shorter) if self._find(self.namer.urn_among(p, self._find))), None
        )
        path = path or (paths[0] if len(paths) == 1 else name)
        urn = self.namer.urn_among(path, self._find)
        if any(p.match(text) for p in self._patterns for text in (".".join(path), path[-1])):
            return self._in_use.setdefault((urn, True), TableState(urn, content=OPAQUE)), True
        return self._table(urn), bool(self._find(urn)) or self._is_full(path)

    def is_complete(self, name: Path, defaults: Defaults) -> bool:
        """Return whether the defaults make a full name of it, whatever tables are known."""
        return self._is_full(self._completed(name, defaults)[0])

    def _is_full(self, path: Path) -> bool:
        return len(path) == self._parts or (self._database_is_optional and len(path) == 2)

    def _table(self, urn: str) -> TableState:
        return self._in_use.setdefault((urn, False), self._find(urn) or TableState(urn))


def changes_settings(
    connection: Connection, sql: str, shape: str, lexer: Lexer, rule: NamingRule
) -> bool:
    """Apply a SET, RESET, DISCARD or COMMIT. Return True if it is known to do nothing else."""
    if len(sql) > _MAX_LENGTH or not _CANDIDATE.match(shape):
        return False
    text = " ".join(lexer.squeezed(sql)[0].strip("; \ufeff").split())
    words = text.lower()
    if found := _SET.fullmatch(text) or _SET_CONFIG.fullmatch(text):
        if found["local"] and connection.after_commit is None:
            connection.after_commit = connection.defaults
        _set(connection, found["name"].lower(), found["value"], rule)
    elif words in ("reset all", "reset search_path", "discard all"):
        _set(connection, "search_path", "default", rule)
    elif _ENDS_TRANSACTION.fullmatch(words):
        connection.end_transaction()
    if words in ("discard all", "discard temp", "discard temporary"):
        connection.temporary.clear()
    return bool(found)


def _set(connection: Connection, name: str, value: str, rule: NamingRule) -> None:
    if value.lower() in ("default", "null"):
        connection.defaults = connection.defaults._replace(schemas=connection.initial.schemas)
        return
    parts = (part.strip() for part in value.split(","))
    names = [rule.identifier(p.strip("'\""), quoted=p != p.strip("'\"")) for p in parts]
    if name == "@@dataset_project_id":
        connection.defaults = connection.defaults._replace(database=names[0])
    else:
        schemas = tuple(schema for schema in names if schema not in _NO_SCHEMAS)
        connection.defaults = connection.defaults._replace(schemas=schemas)
