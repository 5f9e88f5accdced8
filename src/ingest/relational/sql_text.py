"""Defines the options of sources that read SQL as text, with no server to ask."""

from pydantic import Field

from ingest.api.config import PlatformName
from ingest.lineage.dialects import DialectName
from ingest.relational.naming import NamingConfig


class SqlTextConfig(NamingConfig):
    """Adds to `NamingConfig` the platform, dialect and defaults of SQL that comes from files."""

    platform: PlatformName = Field(
        description="The platform in the URNs. It also picks the dialect.", examples=["postgres"]
    )
    default_db: str | None = Field(
        default=None, description="The database of a name that has none.", examples=["shop"]
    )
    default_schema: str | None = Field(
        default=None, description="The schema of a name that has none.", examples=["public"]
    )
    override_dialect: DialectName | None = Field(
        default=None, description="The dialect, if it is not the platform's."
    )
