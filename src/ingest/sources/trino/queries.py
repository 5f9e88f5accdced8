"""The SQL that reads Trino's metadata. Every name in it is quoted."""

from collections.abc import Iterable

CATALOGS = "SELECT catalog_name, connector_name FROM system.metadata.catalogs"
HISTORY = """
    SELECT query_id, query, "user", source, CAST(to_unixtime("end") * 1000 AS bigint)
    FROM system.runtime.queries WHERE state = 'FINISHED' AND "end" IS NOT NULL
"""


def schemas(catalog: str) -> str:
    return f"SELECT schema_name FROM {_name(catalog)}.information_schema.schemata"


def tables(catalog: str, schema: str) -> str:
    return f"""
        SELECT table_name, table_type FROM {_name(catalog)}.information_schema.tables
        WHERE table_schema = {_text(schema)}
    """


def materialized_views(catalog: str) -> str:
    return f"""
        SELECT schema_name, name, definition, comment, storage_schema, storage_table
        FROM system.metadata.materialized_views WHERE catalog_name = {_text(catalog)}
    """


def columns(catalog: str, schema: str, names: Iterable[str]) -> str:
    return f"""
        SELECT table_name, column_name, data_type, is_nullable, comment, extra_info
        FROM {_name(catalog)}.information_schema.columns
        WHERE table_schema = {_text(schema)} AND {_among(names)} ORDER BY ordinal_position
    """


def comments(catalog: str, schema: str, names: Iterable[str]) -> str:
    return f"""
        SELECT table_name, comment FROM system.metadata.table_comments
        WHERE catalog_name = {_text(catalog)} AND schema_name = {_text(schema)} AND {_among(names)}
    """


def definitions(catalog: str, schema: str, names: Iterable[str]) -> str:
    return f"""
        SELECT table_name, view_definition FROM {_name(catalog)}.information_schema.views
        WHERE table_schema = {_text(schema)} AND {_among(names)}
    """


def snapshots(catalog: str, schema: str, names: Iterable[str]) -> str:
    """Ask for the time and summary of each Iceberg table's current snapshot."""
    return " UNION ALL ".join(
        f"""
        SELECT {_text(name)}, CAST(to_unixtime(h.made_current_at) * 1000 AS bigint), s.summary
        FROM {_name(catalog, schema, f"{name}$snapshots")} s
        JOIN (
            SELECT * FROM {_name(catalog, schema, f"{name}$history")}
            WHERE is_current_ancestor ORDER BY made_current_at DESC LIMIT 1
        ) h ON s.snapshot_id = h.snapshot_id
        """
        for name in names
    )


def probe(*paths: tuple[str, ...]) -> str:
    """Have the server look up some tables by their names, and read none of their rows."""
    return " UNION ALL ".join(f"(SELECT 1 FROM {_name(*path)} LIMIT 0)" for path in paths)


def _among(names: Iterable[str]) -> str:
    return f"table_name IN ({', '.join(map(_text, names))})"


def _name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
