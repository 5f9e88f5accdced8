"""How each database's own catalog is asked about its tables."""

from sqlalchemy import Connection

from ingest.sources.sql.dialects import inspector, mysql, postgres, sqlite
from ingest.sources.sql.dialects.base import SystemCatalog


def system_catalog(connection: Connection) -> SystemCatalog:
    """Return the fastest way to ask this database."""
    catalogs: dict[str, type[SystemCatalog]] = {
        "postgresql": postgres.PostgresCatalog,
        "mysql": mysql.MySQLCatalog,
        "mariadb": mysql.MySQLCatalog,
        "sqlite": sqlite.SQLiteCatalog,
    }
    return catalogs.get(connection.dialect.name, inspector.InspectorCatalog)(connection)
