"""PostgreSQL's own catalog, which every login may read and which names every type."""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Row, text

from ingest import ColumnType
from ingest.relational import Column, ForeignKey, Kind, Table
from ingest.sources.sql.dialects.inspector import InspectorCatalog

_KINDS: dict[str, Kind] = {
    **dict.fromkeys("rpf", "table"),
    "v": "view",
    "m": "materialized view",
}
_CATEGORIES: dict[str, ColumnType] = {
    "A": "array",
    "B": "boolean",
    "C": "record",
    "D": "time",
    "E": "enum",
    "G": "bytes",
    "I": "string",
    "N": "number",
    "R": "string",
    "S": "string",
    "T": "time",
    "V": "bytes",
}
_TYPES: dict[str, ColumnType] = {
    "date": "date",
    "hstore": "map",
    **dict.fromkeys(("json", "jsonb"), "record"),
    **dict.fromkeys(("vector", "halfvec"), "array"),
    **dict.fromkeys(("bytea", "geometry", "geography"), "bytes"),
    **dict.fromkeys(("uuid", "xml", "macaddr", "macaddr8", "tsvector", "ltree"), "string"),
}
# The spellings that DataHub stores, so that changing tools changes no column's type.
_SPELLINGS = {
    "CHARACTER VARYING": "VARCHAR",
    "CHARACTER": "CHAR",
    " WITHOUT TIME ZONE": "",
    ",": ", ",
}

_SETTINGS = """
    SELECT pg_catalog.set_config('search_path', 'pg_catalog', :local),
           pg_catalog.set_config('lock_timeout', '10s', :local)
"""
_RELATION = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_CHOSEN = "n.nspname = :schema AND c.relname = ANY(:names)"
_DESCRIPTION = "pg_description d ON d.classoid = 'pg_class'::regclass AND d.objoid = c.oid"
_TABLES = f"""
    SELECT c.relname, d.description,
           CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END
    FROM {_RELATION} LEFT JOIN {_DESCRIPTION} AND d.objsubid = 0 WHERE {_CHOSEN}
"""
_COLUMNS = f"""
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod) AS native,
           t.typnamespace = 'pg_catalog'::regnamespace AS built_in, t.typcategory,
           coalesce(base.typname, t.typname) AS base_type,
           NOT (a.attnotnull OR t.typnotnull) AS nullable, d.description
    FROM {_RELATION}
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_type base ON base.oid = t.typbasetype
    LEFT JOIN {_DESCRIPTION} AND d.objsubid = a.attnum
    WHERE {_CHOSEN} ORDER BY c.oid, a.attnum
"""
_KEY_COLUMNS = """ARRAY(
    SELECT a.attname::text FROM unnest({0}) WITH ORDINALITY u(number, position)
    JOIN pg_attribute a ON a.attrelid = {1} AND a.attnum = u.number ORDER BY u.position
)"""
# A key to a partitioned table is repeated for each partition, as a child on the same table.
_KEYS = f"""
    SELECT c.relname, k.contype, k.conname, {_KEY_COLUMNS.format("k.conkey", "k.conrelid")},
           fn.nspname, fc.relname, {_KEY_COLUMNS.format("k.confkey", "k.confrelid")}
    FROM {_RELATION} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype IN ('p', 'f')
    LEFT JOIN pg_class fc ON fc.oid = k.confrelid
    LEFT JOIN pg_namespace fn ON fn.oid = fc.relnamespace
    WHERE {_CHOSEN} AND NOT EXISTS (
        SELECT 1 FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid
    )
"""


class PostgresCatalog(InspectorCatalog):
    """Asks pg_catalog three times for each batch of tables."""

    def databases(self) -> dict[str, bool]:
        """Return each database with whether it can be read: it is open, and no template."""
        query = """
            SELECT datname, datallowconn AND NOT datistemplate FROM pg_database
            WHERE datname NOT IN ('template0', 'template1', 'rdsadmin', 'cloudsqladmin')
        """
        return {row[0]: row[1] for row in self.connection.execute(text(query))}

    def schemas(self) -> dict[str, str | None]:
        query = """
            SELECT nspname, obj_description(oid, 'pg_namespace') FROM pg_namespace
            WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
        """
        return {row[0]: row[1] for row in self.connection.execute(text(query))}

    def relations(self, schema: str) -> dict[str, Kind]:
        query = f"SELECT c.relname, c.relkind FROM {_RELATION} WHERE n.nspname = :schema"
        rows = self.connection.execute(text(query), {"schema": schema})
        return {name: _KINDS[kind] for name, kind in rows if kind in _KINDS}

    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        def ask(query: str) -> Any:
            return self.connection.execute(text(query), {"schema": schema, "names": [*relations]})

        # With nothing else on the path, a view's SQL names the schema of every table. Reading
        # that SQL waits for locks, which a migration may hold for long. Behind a pooler, a
        # setting that outlived the transaction would pass to other clients.
        driver: Any = self.connection.connection.driver_connection
        self.connection.execute(text(_SETTINGS), {"local": not driver.autocommit})
        tables = {
            name: Table(name, relations[name], description=comment, definition=sql)
            for name, comment, sql in ask(_TABLES)
        }
        for row in ask(_COLUMNS):
            tables[row.relname].columns.append(_column(row))
        for name, kind, key_name, columns, *target, referred in ask(_KEYS):
            if kind == "p":
                tables[name].primary_key = columns
            else:
                tables[name].foreign_keys.append(
                    ForeignKey(key_name, columns, (*target,), referred)
                )
        # Ends the transaction, and with it our locks on the views' tables.
        self.connection.rollback()
        return tables


def _column(row: Row[Any]) -> Column:
    native = row.native
    if row.built_in:
        native = re.sub("|".join(_SPELLINGS), lambda found: _SPELLINGS[found[0]], native.upper())
    canonical = _TYPES.get(row.base_type) or _CATEGORIES.get(row.typcategory, "null")
    return Column(row.attname, native, canonical, row.nullable, row.description)
