"""MySQL and MariaDB, from information_schema: SQLAlchemy would ask about each table in turn."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam, text
from sqlalchemy.exc import DBAPIError

from ingest import ColumnType
from ingest.relational import Column, ForeignKey, Kind, Routine, Table
from ingest.sources.sql.dialects.inspector import InspectorCatalog

_SYSTEM = ("information_schema", "mysql", "performance_schema", "sys")
_ACCESS_DENIED = (1044, 1142, 1143)
# Such a login sees every table, and yet is refused one that does not exist if it lacks SELECT.
_SEES_ALL_TABLES = """
    SELECT count(*) FROM (
        SELECT grantee, privilege_type FROM information_schema.user_privileges UNION ALL
        SELECT grantee, privilege_type FROM information_schema.schema_privileges
        WHERE :schema LIKE table_schema
    ) AS grants
    WHERE privilege_type IN ('REFERENCES', 'INSERT', 'UPDATE')
        AND replace(grantee, char(39), '') = current_user()
"""
_READS = """
    SELECT view_name, view_schema, table_schema, table_name FROM information_schema.view_table_usage
    WHERE view_schema = :schema AND view_name IN :names
"""
_ROUTINES = """
    SELECT routine_schema, routine_name, routine_type, routine_comment
    FROM information_schema.routines
    WHERE routine_schema = :schema AND routine_type IN ('PROCEDURE', 'FUNCTION') ORDER BY 2, 3
"""
# InnoDB gives no time of update to a table that is made from a query, and a restart forgets all.
_STATISTICS = """
    SELECT table_name, table_schema, table_rows, engine = 'InnoDB', unix_timestamp(coalesce(
        update_time,
        CASE WHEN engine = 'InnoDB' AND locate('partitioned', create_options) = 0
             AND create_time > now() - INTERVAL :uptime SECOND THEN create_time END
    ))
    FROM information_schema.tables WHERE table_schema = :schema AND table_name IN :names
"""
_DEFINER = re.compile(r"\ACREATE DEFINER=.+? (?=(?:AGGREGATE )?(?:PROCEDURE|FUNCTION) )")
_COMMENT = r"(?:#|--(?=\s))[^\n]*|/\*.*?\*/"
_KINDS: dict[str, Kind] = {"BASE TABLE": "table", "SYSTEM VERSIONED": "table", "VIEW": "view"}
_TYPES: dict[str, ColumnType] = {
    r"(tiny|small|medium|big)?int|decimal|float|double|bit": "number",
    r"(var)?char|.*text|uuid|inet[46]": "string",
    r".*blob|(var)?binary|geom.*|(multi)?(point|linestring|polygon)": "bytes",
    r"date": "date",
    r"datetime|timestamp|time|year": "time",
    r"enum|set": "enum",
    r"json": "record",
    r"vector": "array",
}


class MySQLCatalog(InspectorCatalog):
    """Asks information_schema up to five times for each batch of tables."""

    def schemas(self) -> dict[str, str | None]:
        names = self.connection.scalars(text("SELECT schema_name FROM information_schema.schemata"))
        named = self.connection.engine.url.database
        return {name: None for name in names if name == named or name.lower() not in _SYSTEM}

    def relations(self, schema: str) -> dict[str, Kind]:
        query = """
            SELECT table_name, table_type FROM information_schema.tables
            WHERE table_schema = :schema
        """
        rows = self.connection.execute(text(query), {"schema": schema})
        return {name: _KINDS[kind] for name, kind in rows if kind in _KINDS}

    def refuses(self, schema: str, table: str) -> bool:
        """Return whether the login has no right on this name. A grant outlives a dropped table."""
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        try:
            self.connection.exec_driver_sql(f"SHOW INDEX FROM {quote(schema)}.{quote(table)}")
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            if any(code in _ACCESS_DENIED for code in getattr(error.orig, "args", ())[:1]):
                return not self.connection.scalar(text(_SEES_ALL_TABLES), {"schema": schema})
        return False

    def describe(self, schema: str, relations: Mapping[str, Kind]) -> dict[str, Table]:
        tables: dict[str, Table] = {}

        def ask(columns: str, view: str, order: str = "1") -> Iterator[Any]:
            query = text(f"""
                SELECT table_name, table_schema, {columns} FROM information_schema.{view}
                WHERE table_schema = :schema AND table_name IN :names ORDER BY {order}
            """).bindparams(bindparam("names", expanding=True))
            found = self.connection.execute(query, {"schema": schema, "names": [*relations]})
            # The server compares names without regard to case, even where they differ by it.
            for name, own_schema, *rest in found:
                if name in relations and own_schema == schema:
                    yield tables.setdefault(name, Table(name, relations[name])), *rest

        fields = "column_name, data_type, column_type, is_nullable, column_comment"
        for table, name, base, native, nullable, comment in ask(
            fields, "columns", "ordinal_position"
        ):
            native = re.sub(r"^\w+|(?<=\)) [a-z ]+$", lambda word: word[0].upper(), native)
            table.columns.append(Column(name, native, _type(base), nullable == "YES", comment))
        for table, comment in ask("table_comment", "tables"):
            # A view's comment is the word VIEW, or a complaint if it is broken.
            table.description = comment if table.kind == "table" else None
        for table, definition in ask("view_definition", "views"):
            table.definition = definition
        fields = """constraint_name, column_name, referenced_table_schema, referenced_table_name,
            referenced_column_name"""
        for table, *key in ask(fields, "key_column_usage", "constraint_name, ordinal_position"):
            _add_key_column(table, *key)
        self._add_reads(schema, {name: table for name, table in tables.items() if table.is_view})
        return {name: table for name, table in tables.items() if table.columns}

    def add_statistics(self, schema: str, tables: Mapping[str, Table]) -> None:
        ask = self.connection.exec_driver_sql
        # MySQL 8 would answer from a cache that is up to a day old.
        if ask("SHOW VARIABLES LIKE 'information_schema_stats_expiry'").first():
            ask("SET SESSION information_schema_stats_expiry = 0")
        query = text(_STATISTICS).bindparams(bindparam("names", expanding=True))
        status = ask("SHOW GLOBAL STATUS LIKE 'Uptime'").first()
        given = {"schema": schema, "names": [*tables], "uptime": int(status[1]) if status else 0}
        for name, own_schema, rows, is_rough, changed in self.connection.execute(query, given):
            if name in tables and own_schema == schema:
                tables[name].stored_rows, tables[name].has_rough_count = rows, bool(is_rough)
                tables[name].last_changed = int(changed * 1000) if changed else None

    def routines(self, schema: str) -> list[Routine]:
        """Return a database's procedures and functions, with a query for the SQL of each."""
        listed = self.connection.execute(text(_ROUTINES), {"schema": schema})
        rows = [row[1:] for row in listed if row[0] == schema]
        procedures = {name for name, kind, _ in rows if kind == "PROCEDURE"}
        return [
            Routine(
                name,
                self._routine_sql(kind, schema, name),
                kind.lower(),
                comment,
                signature=kind if kind == "FUNCTION" and name in procedures else "",
            )
            for name, kind, comment in rows
        ]

    def _routine_sql(self, kind: str, schema: str, name: str) -> str | None:
        """information_schema has only the body, and without the escapes in its strings."""
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        try:
            shown = self.connection.exec_driver_sql(
                f"SHOW CREATE {kind} {quote(schema)}.{quote(name)}"
            )
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            return None
        _, modes, sql, *_ = shown.one()
        return _DEFINER.sub("CREATE ", _in_default_mode(sql, modes.split(","))) if sql else None

    def _add_reads(self, schema: str, views: Mapping[str, Table]) -> None:
        """Add the tables that each view reads, as far as the login sees them."""
        if not (views and self._lists_view_tables):
            return
        query = text(_READS).bindparams(bindparam("names", expanding=True))
        rows = self.connection.execute(query, {"schema": schema, "names": [*views]})
        for name, own_schema, *table in rows:
            is_system = table[0].lower() in ("information_schema", "performance_schema")
            if name in views and own_schema == schema and not is_system:
                views[name].reads = {**(views[name].reads or {}), (*table,): ["*"]}

    @cached_property
    def _lists_view_tables(self) -> bool:
        """MySQL does from 8.0.13, and MariaDB does not."""
        query = """
            SELECT count(*) FROM information_schema.tables
            WHERE table_schema = 'information_schema' AND table_name = 'VIEW_TABLE_USAGE'
        """
        return bool(self.connection.scalar(text(query)))


def _in_default_mode(sql: str, modes: Collection[str]) -> str:
    """Rewrite the quotes of a routine that was made under another `sql_mode`."""
    has_ansi_names, has_escapes = "ANSI_QUOTES" in modes, "NO_BACKSLASH_ESCAPES" not in modes
    if has_escapes and not has_ansi_names:
        return sql

    def quoted(quote: str, escapes: bool) -> str:
        inside = rf"[^{quote}\\]|\\." if escapes else f"[^{quote}]"
        return f"{quote}(?:{inside}|{quote}{quote})*+{quote}"

    def rewritten(token: re.Match[str]) -> str:
        text = token[0]
        if text[0] == '"' and has_ansi_names:
            return "`{}`".format(text[1:-1].replace('""', '"').replace("`", "``"))
        return text.replace("\\", "\\\\") if text[0] in "'\"" and not has_escapes else text

    strings = quoted("'", has_escapes), quoted('"', has_escapes and not has_ansi_names)
    tokens = "|".join([_COMMENT, quoted("`", False), *strings])
    return re.sub(tokens, rewritten, sql, flags=re.DOTALL)


def _type(base: str) -> ColumnType:
    return next((kind for regex, kind in _TYPES.items() if re.fullmatch(regex, base)), "null")


def _add_key_column(
    table: Table, key: str, column: str, schema: str, target: str | None, referred: str
) -> None:
    if key == "PRIMARY":
        table.primary_key.append(column)
    elif target:
        if not table.foreign_keys or table.foreign_keys[-1].name != key:
            table.foreign_keys.append(ForeignKey(key, [], (schema, target), []))
        table.foreign_keys[-1].columns.append(column)
        table.foreign_keys[-1].referred_columns.append(referred)
