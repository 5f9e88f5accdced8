"""What is needed to talk to BigQuery, short of Google's libraries, which are an extra."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ingest import IngestError, needing_extra
from ingest.sources.bigquery.config import SharedConfig
from ingest.sources.bigquery.errors import ApiError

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


def projects_of(config: SharedConfig, api: "Api", on_filtered: Callable[[str], None]) -> list[str]:
    """Return the projects to read, and pass the others that the account sees to `on_filtered`."""
    if config.project_ids:
        return [*dict.fromkeys(config.project_ids)]
    try:
        visible = api.projects()
    except ApiError as error:
        raise IngestError(f"Cannot list projects: {error}. Name them in `project_ids`.") from None
    if not visible:
        raise IngestError("The account sees no project. Name one in `project_ids`.")
    chosen = [project for project in visible if config.allows_project(project)]
    for project in sorted({*visible} - {*chosen}):
        on_filtered(project)
    return chosen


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
