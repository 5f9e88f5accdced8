"""The sink that discards everything."""

from collections.abc import Sequence

from ingest.api.plugins import Sink
from ingest.api.work_unit import WorkUnit


class BlackholeSink(Sink):
    """Discards everything, for trying out or timing a source."""

    @property
    def destination(self) -> str:
        return "nowhere (blackhole)"

    def write(self, batch: Sequence[WorkUnit]) -> None:
        """Does nothing, on purpose."""
