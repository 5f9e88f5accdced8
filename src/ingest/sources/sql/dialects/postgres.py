"""PostgreSQL's own catalog, which every login may read and which names every type."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import Row, text
from sqlalchemy.exc import DBAPIError

from ingest import ColumnType
from ingest.relational import Column, ForeignKey, Kind, Routine, Table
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

_LOCK_TIMEOUT = "SELECT pg_catalog.set_config('lock_timeout', '10s', :local)"
_SETTINGS = f"{_LOCK_TIMEOUT}, pg_catalog.set_config('search_path', 'pg_catalog', :local)"
# An oid means something only in one database of one cluster. A recovery to an earlier time hands
# out the later oids again, and starts a new timeline.
_INCARNATION = """
    SELECT s.system_identifier, c.timeline_id, d.oid
    FROM pg_catalog.pg_control_system() s, pg_catalog.pg_control_checkpoint() c, pg_database d
    WHERE d.datname = current_database()
"""
_RELATION = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_CHOSEN = "n.nspname = :schema AND c.relname = ANY(:names)"
_DESCRIPTION = "pg_description d ON d.classoid = 'pg_class'::regclass AND d.objoid = c.oid"
_TABLES = f"""
    SELECT c.relname, c.oid, d.description,
           CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid, true) END
    FROM {_RELATION} LEFT JOIN {_DESCRIPTION} AND d.objsubid = 0 WHERE {_CHOSEN}
"""
_COLUMNS = f"""
    SELECT c.relname, a.attname, a.attnum, format_type(a.atttypid, a.atttypmod) AS native,
           t.typnamespace = 'pg_catalog'::regnamespace AS built_in, t.typcategory,
           coalesce(base.typname, t.typname) AS base_type,
           NOT (a.attnotnull OR t.typnotnull) AS nullable, d.description,
           coalesce(a.attnum = ANY(p.partattrs), false) AS partition_key,
           CASE WHEN t.typcategory IN ('E', 'A') THEN ARRAY(
               SELECT e.enumlabel::text FROM pg_enum e
               WHERE e.enumtypid IN (t.oid, t.typelem, base.oid, base.typelem)
               ORDER BY e.enumsortorder
           ) END AS enum_values
    FROM {_RELATION}
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_type base ON base.oid = t.typbasetype
    LEFT JOIN pg_partitioned_table p ON p.partrelid = c.oid
    LEFT JOIN {_DESCRIPTION} AND d.objsubid = a.attnum
    WHERE {_CHOSEN} ORDER BY c.oid, a.attnum
"""
_KEY_COLUMNS = """ARRAY(
    SELECT a.attname::text FROM unnest({0}) WITH ORDINALITY u(number, position)
    JOIN pg_attribute a ON a.attrelid = {1} AND a.attnum = u.number ORDER BY u.position
)"""
# Each table that meets a condition, paired with itself and with its partitions at any depth.
_FAMILIES = f"""
    WITH RECURSIVE family (top, member) AS (
        SELECT c.oid, c.oid FROM {_RELATION} WHERE {{}}
        UNION ALL
        SELECT f.top, i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.member
        JOIN pg_class child ON child.oid = i.inhrelid AND child.relispartition
    )
"""
_PARTITIONS = f"""
    {_FAMILIES.format("c.relkind = 'p' AND NOT c.relispartition")}
    SELECT n.nspname, c.relname, tn.nspname, t.relname
    FROM {_RELATION} JOIN family f ON f.member = c.oid AND f.member <> f.top
    JOIN pg_class t ON t.oid = f.top JOIN pg_namespace tn ON tn.oid = t.relnamespace
"""
# The live count follows each commit, but starts at 0 after a reset and stays there on a standby,
# until a vacuum or an analysis. The planner's count outlasts a reset, and is -1 before the first.
# With neither, a table is known to be empty only if its file is. Asking that would wait for a lock.
# An analysis on the heels of a load has the live count take that load twice. That shows where rows
# were only ever added, and the file has not grown since.
# A load on the heels of a TRUNCATE keeps the old rows in that count until the next analysis, but
# the new file holds no more than were written since the last one.
# A new partition is no write until it has rows.
_STATISTICS = f"""
    {_FAMILIES.format(_CHOSEN)}, locked AS (
        SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
    ), counted AS (
        SELECT f.top, c.oid, c.relfilenode::bigint AS storage, c.relpages,
               c.reltuples::bigint AS planned, pg_stat_get_live_tuples(c.oid) AS live,
               pg_stat_get_tuples_inserted(c.oid) AS added,
               pg_stat_get_mod_since_analyze(c.oid) AS recent,
               pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid) AS changed,
               pg_stat_get_vacuum_count(c.oid) + pg_stat_get_autovacuum_count(c.oid)
                   + pg_stat_get_analyze_count(c.oid)
                   + pg_stat_get_autoanalyze_count(c.oid) > 0 AS analyzed,
               CASE WHEN c.relkind <> 'f' AND c.oid NOT IN (SELECT relation FROM locked)
                    THEN pg_relation_size(c.oid) / current_setting('block_size')::int END AS pages
        FROM family f JOIN pg_class c ON c.oid = f.member AND c.relkind <> 'p'
    ), part AS (
        SELECT *, CASE WHEN pages = 0 THEN 0
                       WHEN relpages = 0 AND planned <= 0 AND live > 0 THEN least(live, recent)
                       WHEN changed = 0 AND pages = relpages AND planned > 0
                            AND (live - planned) * (pages - 1) > planned THEN planned
                       WHEN analyzed THEN live
                       WHEN added > 0 OR planned > 0 THEN greatest(live, planned) END AS total
        FROM counted
    )
    SELECT t.relname, CASE WHEN count(total) = count(*) THEN sum(total)::bigint END,
           bool_or(NOT analyzed AND live < planned),
           sum(CASE WHEN part.oid <> top AND pages = 0 THEN 0 ELSE storage END)::bigint,
           sum(added + changed)::bigint, pg_is_in_recovery()
    FROM part JOIN pg_class t ON t.oid = part.top WHERE t.relkind <> 'f' GROUP BY 1
"""
# A table also gets the foreign keys that are declared on its partitions, after its own. A key to a
# partitioned table is repeated for each partition, as a child on the same table.
_KEYS = f"""
    {_FAMILIES.format(_CHOSEN)}
    SELECT c.relname, f.member = f.top, k.contype, k.conname,
           {_KEY_COLUMNS.format("k.conkey", "k.conrelid")},
           fn.nspname, fc.relname, {_KEY_COLUMNS.format("k.confkey", "k.confrelid")}
    FROM family f JOIN pg_class c ON c.oid = f.top
    JOIN pg_constraint k ON k.conrelid = f.member AND (
        k.contype IN ('p', 'f') AND f.member = f.top OR k.contype = 'f' AND k.conparentid = 0
    )
    LEFT JOIN pg_class fc ON fc.oid = k.confrelid
    LEFT JOIN pg_namespace fn ON fn.oid = fc.relnamespace
    WHERE NOT EXISTS (
        SELECT 1 FROM pg_constraint p WHERE p.oid = k.conparentid AND p.conrelid = k.conrelid
    )
    ORDER BY f.member <> f.top, k.oid
"""
# No dependency is recorded on the columns of a whole row, as in `to_jsonb(t)`.
_READS = f"""
    SELECT c.relname, tn.nspname, t.relname, array_remove(array_agg(a.attname::text), NULL),
           (SELECT ev_action::text ~ 'varattno 0 ' FROM pg_rewrite WHERE oid = r.oid)
    FROM {_RELATION} JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
        AND d.refclassid = 'pg_class'::regclass AND d.refobjid <> c.oid
    JOIN pg_class t ON t.oid = d.refobjid AND t.relkind IN ('r', 'p', 'f', 'v', 'm')
    JOIN pg_namespace tn ON tn.oid = t.relnamespace
        AND tn.nspname NOT IN ('pg_catalog', 'information_schema')
    LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid AND a.attnum > 0
    WHERE {_CHOSEN} GROUP BY c.relname, tn.nspname, t.relname, r.oid
"""
# The columns in a trigger's `UPDATE OF` and `WHEN`, and those that its function names. To set one,
# as `NEW.changed = now()` does, moves no value, but it fails once the column has gone.
_TRIGGER_COLUMNS = r"""
    SELECT DISTINCT ARRAY[tn.nspname, c.relname, a.attname]::text[]
    FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    JOIN pg_namespace tn ON tn.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    WHERE t.tgfoid = p.oid AND NOT t.tgisinternal AND (
        a.attnum IN (
            SELECT d.refobjsubid FROM pg_depend d
            WHERE d.classid = 'pg_trigger'::regclass AND d.objid = t.oid AND d.refobjid = c.oid
        ) OR a.attname::text IN (
            SELECT coalesce(m[3], lower(m[2]))
            FROM regexp_matches(p.prosrc, $$\m(new|old)\.("([^"]+)"|\w+)$$, 'gi') m
        )
    )
"""
# Without those that belong to an extension or to a type, such as a range's constructors, and
# without the copies of a trigger on partitions.
_ROUTINES = f"""
    SELECT p.oid, p.proname, p.prokind, pg_get_functiondef(p.oid) AS definition, p.proconfig,
           pg_get_function_arguments(p.oid) AS signature, current_schemas(false)::text[] AS schemas,
           obj_description(p.oid, 'pg_proc') AS description,
           ARRAY(
               SELECT pg_get_triggerdef(t.oid) FROM pg_trigger t
               WHERE t.tgfoid = p.oid AND NOT t.tgisinternal AND NOT EXISTS (
                   SELECT 1 FROM pg_depend d
                   WHERE d.classid = 'pg_trigger'::regclass AND d.objid = t.oid AND d.deptype = 'P'
               )
               ORDER BY 1
           ) AS triggers, ARRAY({_TRIGGER_COLUMNS}) AS trigger_columns
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname = :schema AND p.prokind IN ('f', 'p') AND NOT EXISTS (
        SELECT 1 FROM pg_depend d
        WHERE d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype IN ('e', 'i')
    )
    ORDER BY p.proname, signature
"""


class PostgresCatalog(InspectorCatalog):
    """Asks pg_catalog four times for each batch of tables."""

    _database_id: str | None = None
    """The start of every other id. `schemas` reads it."""

    def databases(self) -> dict[str, bool]:
        """Return each database with whether it can be read: it is open, and no template."""
        query = """
            SELECT datname, datallowconn AND NOT datistemplate FROM pg_database
            WHERE datname NOT IN ('template0', 'template1', 'rdsadmin', 'cloudsqladmin')
        """
        return {row[0]: row[1] for row in self.connection.execute(text(query))}

    def schemas(self) -> dict[str, str | None]:
        query = """
            SELECT nspname, oid, obj_description(oid, 'pg_namespace') FROM pg_namespace
            WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
        """
        self._database_id = self._incarnation()
        rows = self.connection.execute(text(query)).all()
        self._schema_oids = {name: oid for name, oid, _ in rows}
        return {name: comment for name, _, comment in rows}

    def container_id(self, schema: str | None) -> str | None:
        return self._database_id if schema is None else self._id(self._schema_oids[schema])

    def relations(self, schema: str) -> dict[str, Kind]:
        query = f"SELECT c.relname, c.relkind FROM {_RELATION} WHERE n.nspname = :schema"
        rows = self.connection.execute(text(query), {"schema": schema})
        return {name: _KINDS[kind] for name, kind in rows if kind in _KINDS}

    def partitions(self) -> dict[tuple[str, str], tuple[str, str]]:
        rows = self.connection.execute(text(_PARTITIONS))
        return {(schema, name): (top_schema, top) for schema, name, top_schema, top in rows}

    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        def ask(query: str) -> Any:
            return self.connection.execute(text(query), {"schema": schema, "names": [*relations]})

        # With nothing else on the path, a view's SQL names the schema of every table. Reading
        # that SQL waits for locks, which a migration may hold for long.
        self._set(_SETTINGS)
        tables = {
            name: Table(
                name, relations[name], description=comment, definition=sql, system_id=self._id(oid)
            )
            for name, oid, comment, sql in ask(_TABLES)
        }
        for row in ask(_COLUMNS):
            tables[row.relname].columns.append(_column(row))
        for name, is_own, kind, key_name, columns, *target, referred in ask(_KEYS):
            key, keys = (
                ForeignKey(key_name, columns, (*target,), referred),
                tables[name].foreign_keys,
            )
            if kind == "p":
                tables[name].primary_key = columns
            elif is_own or all(astuple(key)[1:] != astuple(other)[1:] for other in keys):
                keys.append(key)
        reads = defaultdict[str, dict[tuple[str, ...], list[str]]](dict)
        for name, *target, columns, uses_whole_row in ask(_READS):
            reads[name][*target] = [*columns, "*"] if uses_whole_row else columns
        for table in tables.values():
            table.reads = reads[table.name] if table.is_view else None
        # Ends the transaction, and with it our locks on the views' tables.
        self.connection.rollback()
        return tables

    def add_statistics(self, schema: str, tables: Mapping[str, Table]) -> None:
        self._set(_SETTINGS)
        found = self.connection.execute(text(_STATISTICS), {"schema": schema, "names": [*tables]})
        for name, rows, is_rough, storage, writes, is_standby in found:
            tables[name].stored_rows, tables[name].has_rough_count = rows, is_rough
            # A standby counts no writes.
            tables[name].write_count = None if is_standby else (storage, writes)
        self.connection.rollback()

    def routines(self, schema: str) -> list[Routine]:
        """Return a schema's procedures and functions."""
        self._set(_LOCK_TIMEOUT)
        rows = self.connection.execute(text(_ROUTINES), {"schema": schema}).all()
        self.connection.rollback()
        return [
            Routine(
                row.proname,
                row.definition,
                "procedure" if row.prokind == "p" else "function",
                row.description,
                row.signature,
                _search_path(row.proconfig or ()) or (*dict.fromkeys([*row.schemas, schema]),),
                row.triggers,
                _by_table(row.trigger_columns),
                self._id(row.oid),
            )
            for row in rows
        ]

    def _incarnation(self) -> str | None:
        """Return None where the functions are revoked, or missing from a server of another make."""
        try:
            return "/".join(map(str, self.connection.execute(text(_INCARNATION)).one()))
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            self.connection.rollback()
            return None

    def _id(self, oid: int) -> str | None:
        return self._database_id and f"{self._database_id}/{oid}"

    def _set(self, settings: str) -> None:
        """Behind a pooler, a setting that outlived the transaction would pass to other clients."""
        driver: Any = self.connection.connection.driver_connection
        self.connection.execute(text(settings), {"local": not driver.autocommit})


def _by_table(columns: Iterable[list[str]]) -> dict[tuple[str, ...], list[str]]:
    """Group the paths of columns by their table."""
    found: dict[tuple[str, ...], list[str]] = {}
    for *table, name in columns:
        found.setdefault((*table,), []).append(name)
    return found


def _search_path(settings: Iterable[str]) -> tuple[str, ...]:
    """Return the schemas in a routine's own `SET search_path`."""
    listed = dict(setting.split("=", 1) for setting in settings).get("search_path", "")
    names = next(csv.reader([listed], skipinitialspace=True), [])
    return tuple(name for name in names if name and not name.startswith(("pg_", "$")))


def _column(row: Row[Any]) -> Column:
    native = row.native
    if row.built_in:
        native = re.sub("|".join(_SPELLINGS), lambda found: _SPELLINGS[found[0]], native.upper())
    canonical = _TYPES.get(row.base_type) or _CATEGORIES.get(row.typcategory, "null")
    return Column(
        row.attname,
        native,
        canonical,
        row.nullable,
        row.description,
        partition_key=row.partition_key,
        enum_values=tuple(row.enum_values or ()),
        system_id=str(row.attnum),
    )
