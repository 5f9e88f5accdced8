"""The options of any source that lists tables and views."""

from collections.abc import Mapping

from pydantic import Field

from ingest.api.config import AllowDeny, Config, Environment
from ingest.config.references import Domain
from ingest.lineage.log.config import LogConfig
from ingest.model.naming import Namer
from ingest.relational.profiling.config import Profiling
from ingest.relational.tables import Kind

Domains = dict[Domain, AllowDeny]
"""The type of an option that maps each domain to the names that belong to it."""


class NamingConfig(Config):
    """Holds the options that decide a table's URN."""

    env: Environment = Field(default="PROD", description="The environment in the URNs.")
    platform_instance: str | None = Field(
        default=None, description="Goes before each name, to tell servers of one platform apart."
    )
    convert_urns_to_lowercase: bool | None = Field(
        default=None, description="Lower-case the names in URNs. Default: the platform's rule."
    )

    def namer_for(self, platform: str) -> Namer:
        """Return what gives a platform's tables their URNs under these options."""
        return Namer(platform, self.env, self.platform_instance, self.convert_urns_to_lowercase)


class RelationalConfig(NamingConfig):
    """Adds to `NamingConfig` the options for tables, domains, view lineage and profiling."""

    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tables. It sees the dataset's full name."
    )
    view_pattern: AllowDeny | None = Field(
        default=None, description="Which views. Default: `table_pattern`."
    )
    include_tables: bool = Field(default=True, description="Read tables, external ones too.")
    include_views: bool = Field(default=True, description="Read views, materialized ones too.")
    include_view_lineage: bool = Field(default=True, description="Trace the tables of each view.")
    include_view_column_lineage: bool = Field(default=True, description="Trace its columns too.")
    incremental_lineage: bool = Field(
        default=False, description="On a DataHub server, add to a table's lineage, not replace it."
    )
    domain: Domains = Field(
        default={}, description="From a domain's id or URN to the full names that belong to it."
    )
    profiling: Profiling = Field(default_factory=Profiling, description="Statistics of the rows.")
    profile_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        description="Which tables to profile, by full name. `deny` also sees `NAME.column`.",
    )

    def additive_aspects(self) -> Mapping[str, str]:
        return {"upstreamLineage": ""} if self.incremental_lineage else {}

    def allows_table(self, kind: Kind, *names: str) -> bool:
        """Return whether the recipe takes a table that has this kind and these full names."""
        included = self.include_views if kind.endswith("view") else self.include_tables
        return included and self._pattern(kind).allows(*names)

    def denies_table(self, kind: Kind, *names: str) -> bool:
        """Return whether a `deny` entry names it, so that its earlier metadata is withdrawn."""
        return self._pattern(kind).denies(*names)

    def _pattern(self, kind: Kind) -> AllowDeny:
        return (self.view_pattern if kind.endswith("view") else None) or self.table_pattern


class WarehouseConfig(RelationalConfig, LogConfig):
    """Adds to `RelationalConfig` the options for choosing schemas, and for query history."""

    database_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which databases.")
    schema_pattern: AllowDeny = Field(default_factory=AllowDeny, description="Which schemas.")
    include_query_history: bool = Field(
        default=True, description="Take lineage, queries and usage from the statements that ran."
    )
