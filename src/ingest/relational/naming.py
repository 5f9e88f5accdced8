"""The options that decide a table's URN, for any source that names tables."""

from pydantic import Field

from ingest.api.config import Config, Environment
from ingest.model.naming import Namer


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
