"""The sink that prints to standard output."""

import sys
from collections.abc import Sequence

import msgspec

from ingest.api.plugins import Sink
from ingest.api.work_unit import WorkUnit
from ingest.io.files import write_error
from ingest.model.wire import proposal


class ConsoleSink(Sink):
    """Standard output, one proposal on each line. The `file` source reads it back."""

    @property
    def destination(self) -> str:
        return "the console"

    def write(self, batch: Sequence[WorkUnit]) -> None:
        entries = [proposal(unit.urn, record) for unit in batch for record in unit.records()]
        try:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(entries))
            sys.stdout.buffer.flush()
        except OSError as error:
            raise write_error("to standard output", error) from error
