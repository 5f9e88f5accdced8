"""What is needed to talk to BigQuery, short of Google's libraries, which are an extra."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ingest import needing_extra
from ingest.sources.bigquery.config import SharedConfig

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


def quoted(*parts: str) -> str:
    """Return a name for a query."""
    return ".".join("`{}`".format(re.sub(r"[\\`]", r"\\\g<0>", part)) for part in parts)


@contextmanager
def connected(config: SharedConfig) -> Iterator["Api"]:
    """Give a client, and close it afterwards."""
    with needing_extra("bigquery"):
        from ingest.sources.bigquery.api import Api
    with closing(Api(config)) as api:
        yield api
