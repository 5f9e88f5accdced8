"""DataHub's CLI without its telemetry and its online version look-up.

Run it with the Python of an environment that holds `acryl-datahub`, and a scratch HOME.
"""

import os
import sys

os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"

from datahub.entrypoints import main
from datahub.upgrade import upgrade


async def no_versions(*_: object) -> None:
    """Every pipeline asks for the newest releases as well, apart from the check after a command."""


upgrade._retrieve_version_stats = no_versions
upgrade.check_upgrade_post = lambda *args, **kwargs: None
sys.exit(main())
