"""The sink that writes a DataHub metadata file."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import AliasChoices, Field

from ingest.api.config import Config
from ingest.api.context import Context
from ingest.api.plugins import Sink
from ingest.api.work_unit import WorkUnit
from ingest.datahub.own_aspects import loadable
from ingest.io.files import AtomicFile, JsonArrayWriter
from ingest.model.wire import proposals


class FileSinkConfig(Config):
    filename: Path = Field(
        validation_alias=AliasChoices("filename", "path"),
        description="The file to write. It is replaced only when the run succeeds.",
        examples=["metadata.json"],
    )
    legacy_nested_json_string: bool = Field(
        default=False, description="Write each body as JSON text, for old DataHub clients."
    )


class FileSink(Sink):
    """A DataHub metadata file: a JSON array with one proposal on each line."""

    config: FileSinkConfig
    _file: AtomicFile | None = None

    @property
    def destination(self) -> str:
        return f"file {self.config.filename}"

    def check(self, ctx: Context) -> None:
        AtomicFile(self.config.filename).discard()

    def begin(self, ctx: Context) -> None:
        self._run_id = ctx.run_id
        self._file = AtomicFile(self.config.filename)
        self._array = JsonArrayWriter(self._file.write)

    def write(self, batch: Sequence[WorkUnit]) -> None:
        records = (loadable(unit.urn, each) for unit in batch for each in unit.records())
        as_text = self.config.legacy_nested_json_string
        self._array.extend(proposals(records, self._run_id, as_text=as_text))

    def commit(self) -> None:
        assert self._file
        self._array.finish()
        self._file.commit()

    def abort(self) -> None:
        if self._file:
            self._file.discard()
