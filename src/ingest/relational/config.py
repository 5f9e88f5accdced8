"""The options of any source that lists tables and views."""

from collections.abc import Mapping

from pydantic import Field

from ingest.api.config import AllowDeny
from ingest.relational.domains import Domains
from ingest.relational.profiling.config import ProfiledConfig


class ListingConfig(ProfiledConfig):
    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tables. It sees the dataset's full name."
    )
    view_pattern: AllowDeny | None = Field(
        default=None, description="Which views. Default: `table_pattern`."
    )
    include_tables: bool = Field(default=True, description="Read tables.")
    include_views: bool = Field(default=True, description="Read views, materialized ones too.")
    include_view_lineage: bool = Field(default=True, description="Trace the tables of each view.")
    include_view_column_lineage: bool = Field(default=True, description="Trace its columns too.")
    domain: Domains = Field(
        default={}, description="From a domain's id or URN to the full names that belong to it."
    )

    incremental_lineage: bool = Field(
        default=False, description="On a DataHub server, add to a table's lineage, not replace it."
    )

    def additive_aspects(self) -> Mapping[str, str]:
        return {"upstreamLineage": ""} if self.incremental_lineage else {}

    def takes(self, name: str, *, view: bool) -> bool:
        included = self.include_views if view else self.include_tables
        return included and self._pattern(view=view).allows(name)

    def denies(self, name: str, *, view: bool) -> bool:
        return self._pattern(view=view).denies(name)

    def denies_any_kind(self, name: str) -> bool:
        """Whether it is denied no matter if it is a table or a view."""
        return self.denies(name, view=False) and self.denies(name, view=True)

    def _pattern(self, *, view: bool) -> AllowDeny:
        return self.view_pattern if view and self.view_pattern else self.table_pattern
