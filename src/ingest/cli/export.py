import sys
from collections.abc import Callable
from pathlib import Path

import click

from ingest.catalog.read.entities import export_records
from ingest.catalog.store.bulk import chunks
from ingest.cli import options
from ingest.cli.opening import open_catalog
from ingest.io.files import AtomicFile, JsonArrayWriter
from ingest.model.wire import proposal


@click.command("export")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A file. Default: standard output."
)
@options.catalog_option
@options.debug_option
def command(output: Path | None) -> None:
    """Write the whole catalog as a DataHub metadata file. The same state gives the same bytes."""
    if output is None or str(output) == "-":
        _export(sys.stdout.buffer.write)
        sys.stdout.buffer.flush()
        return
    file = AtomicFile(output)
    try:
        _export(file.write)
        file.commit()
    finally:
        file.discard()


def _export(write: Callable[[bytes], object]) -> None:
    array = JsonArrayWriter(write)
    with open_catalog() as catalog, catalog.database.reading() as connection:
        for chunk in chunks(export_records(connection)):
            array.extend(proposal(urn, record) for urn, record in chunk)
    array.finish()
