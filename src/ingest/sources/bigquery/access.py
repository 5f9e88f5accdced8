"""What is needed to talk to BigQuery, short of Google's libraries, which are an extra."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ingest import IngestError, needing_extra
from ingest.relational import ReadError
from ingest.sources.bigquery.config import SharedConfig

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


class ApiError(ReadError):
    """Says that one call failed, with its HTTP status, and that others may yet work."""

    def __init__(self, message: str, code: int | None = None) -> None:
        # Each call has been retried already, and each further query would be billed.
        super().__init__(message, final=True)
        self.code = code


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


class Probes:
    """Tries every feature for `check --connect`, and then names all that fail."""

    def __init__(self) -> None:
        self._faults: list[str] = []

    @contextmanager
    def trying(self, feature: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            self._faults.append(f"{feature}: {error}")

    def conclude(self) -> None:
        if self._faults:
            raise IngestError("\n".join(["These will not work:", *self._faults]))
