"""The options of the looker source."""

from pydantic import Field

from ingest import AllowDeny
from ingest.sources.looker.config import Address, Login, NamingConfig


class LookerConfig(NamingConfig, Login):
    external_base_url: Address | None = Field(
        default=None, description="For links. Default: `base_url`, less the port 19999."
    )
    include_platform_instance_in_urns: bool = Field(
        default=False, description="Put `platform_instance` in dashboards' and charts' URNs too."
    )

    dashboard_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which dashboards. It sees ids."
    )
    chart_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which tiles. It sees ids."
    )
    folder_path_pattern: AllowDeny = Field(
        default_factory=AllowDeny, description="Which folders. It sees `Shared/Sales/Europe`."
    )
    skip_personal_folders: bool = Field(default=False, description="Leave out what is in them.")
    include_deleted: bool = Field(
        default=False, description="Take what is in the trash too, marked as removed."
    )
    extract_independent_looks: bool = Field(
        default=False, description="Take the looks that are on no dashboard."
    )
    emit_used_explores_only: bool = Field(
        default=True, description="False adds the explores that no chart uses."
    )

    extract_owners: bool = Field(default=True, description="Make the creator the owner.")
    strip_user_ids_from_email: bool = Field(
        default=False, description="Name a user by what stands before the `@`."
    )
    extract_embed_urls: bool = Field(default=True, description="Add links for previews.")
    extract_usage_history: bool = Field(default=True, description="Take usage counts.")
    extract_usage_history_for_interval: str = Field(
        default="30 days", description="The days to count, as a Looker date filter."
    )
