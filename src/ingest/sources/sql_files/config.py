"""Defines the options of the `sql-files` source."""

from typing import Any

from pydantic import Field

from ingest import AllowDeny
from ingest.lineage import RemoteSystems
from ingest.relational import SqlTextConfig


class SqlFilesConfig(SqlTextConfig):
    path: str = Field(
        min_length=1,
        description="The folder, whose `.sql` files are read at any depth, or one file.",
        examples=["sql"],
    )
    variables: dict[str, Any] = Field(default={}, description="The values for templates.")
    file_pattern: AllowDeny = Field(
        default_factory=AllowDeny,
        description="Which files. It sees the path inside the folder, with `/` between its parts.",
    )
    table_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tables. It sees the dataset's full name."
    )
    view_pattern: AllowDeny | None = Field(
        default=None, description="Which views. Default: `table_pattern`."
    )
    connection_to_platform_map: RemoteSystems = {}
