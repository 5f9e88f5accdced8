"""Alembic migrations, imported only when a catalog is not in the current format."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from ingest.catalog.migrations import mend_0001


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def known_formats() -> set[str]:
    """Return the formats that this release can open."""
    return {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}


def upgrade(connection: Connection, to: str = "head") -> None:
    """Bring a catalog to a format, by default the current one, inside the caller's transaction."""
    options = {"version_table": "ingest_format"}
    found = MigrationContext.configure(connection, opts=options).get_current_revision()
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, to)
    if found == "0001":
        mend_0001.mend(connection)
