"""Any database that SQLAlchemy has a dialect for."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from sqlalchemy import Connection, inspect, types
from sqlalchemy.engine import ObjectKind
from sqlalchemy.exc import CompileError, SAWarning

from ingest import ColumnType
from ingest.relational import Column, ForeignKey, Kind, Table

_T = TypeVar("_T")
_TYPES: list[tuple[Any, ColumnType]] = [
    (types.Boolean, "boolean"),
    (types.Enum, "enum"),
    ((types.Integer, types.Numeric, types.Float), "number"),
    ((types.DateTime, types.Time, types.Interval), "time"),
    (types.Date, "date"),
    ((types.String, types.Uuid), "string"),
    ((types.LargeBinary, types.BINARY, types.VARBINARY), "bytes"),
    (types.ARRAY, "array"),
    (types.JSON, "record"),
]


def _if_supported(ask: Callable[[], _T]) -> _T | None:
    with suppress(NotImplementedError):
        return ask()
    return None


class InspectorCatalog:
    """Asks SQLAlchemy's inspector about tables. A subclass asks its own database more directly."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._inspector = connection, inspect(connection)

    def schemas(self) -> dict[str, str | None]:
        """Return each schema that is not the system's own, with its comment."""
        names = self._inspector.get_schema_names()
        return {name: None for name in names if name.lower() != "information_schema"}

    def container_id(self, schema: str | None) -> str | None:
        """Return the lasting id of a schema that has been listed, or for None the database's."""
        return None

    def relations(self, schema: str) -> dict[str, Kind]:
        """Return the kind of each table and view in a schema."""
        inspector = self._inspector
        found: dict[str, Kind] = dict.fromkeys(inspector.get_table_names(schema), "table")
        for name in _if_supported(lambda: inspector.get_view_names(schema)) or ():
            found[name] = "view"
        for name in _if_supported(lambda: inspector.get_materialized_view_names(schema)) or ():
            found[name] = "materialized view"
        return found

    def partitions(self) -> dict[tuple[str, str], tuple[str, str]]:
        """Return the schema and name of each partition, with those of its topmost table."""
        return {}

    def add_statistics(self, schema: str, tables: Mapping[str, Table]) -> None:
        """Give these tables the row counts and last changes that the server keeps, if it does."""

    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        """Return those relations that still exist, in as few queries as the database allows."""
        inspector = self._inspector
        inspector.clear_cache()

        def bulk(ask: Callable[..., Any], kind: ObjectKind = ObjectKind.ANY) -> dict[str, Any]:
            found = _if_supported(lambda: ask(schema, [*relations], kind=kind)) or {}
            return {name: value for (_, name), value in found.items()}

        with warnings.catch_warnings():
            # A type that SQLAlchemy does not know goes into the report instead.
            warnings.simplefilter("ignore", SAWarning)
            columns = bulk(inspector.get_multi_columns)
            comments = bulk(inspector.get_multi_table_comment)
            primary_keys = bulk(inspector.get_multi_pk_constraint, ObjectKind.TABLE)
            foreign_keys = bulk(inspector.get_multi_foreign_keys, ObjectKind.TABLE)
        return {
            name: Table(
                name,
                relations[name],
                description=comments.get(name, {}).get("text"),
                definition=None if relations[name] == "table" else self._view_sql(schema, name),
                columns=[self._column(column) for column in columns[name]],
                primary_key=primary_keys.get(name, {}).get("constrained_columns") or [],
                foreign_keys=[_foreign_key(key, schema) for key in foreign_keys.get(name, ())],
            )
            for name in columns
        }

    def _view_sql(self, schema: str, name: str) -> str | None:
        return _if_supported(lambda: self._inspector.get_view_definition(name, schema))

    def _column(self, column: Mapping[str, Any]) -> Column:
        reflected = column["type"]
        canonical: ColumnType = next(
            (name for base, name in _TYPES if isinstance(reflected, base)), "null"
        )
        try:
            native = reflected.compile(self.connection.dialect)
        except CompileError:
            native = "" if isinstance(reflected, types.NullType) else type(reflected).__name__
        nullable = column.get("nullable", True)
        found = Column(column["name"], native, canonical, bool(nullable), column.get("comment"))
        if canonical == "enum" and "'" not in native:
            found.enum_values = tuple(reflected.enums)
        return found


def _foreign_key(key: Mapping[str, Any], schema: str) -> ForeignKey:
    target = key.get("referred_schema") or schema, key["referred_table"]
    return ForeignKey(key.get("name"), key["constrained_columns"], target, key["referred_columns"])
