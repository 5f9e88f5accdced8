"""Copying a catalog, with all its history, into an empty one."""

from contextlib import nullcontext

from sqlalchemy import Connection, func, select, true

from ingest.api.errors import ConfigError, IngestError
from ingest.catalog.store.bulk import insert_rows
from ingest.catalog.store.database import AroundCommit, Database
from ingest.catalog.store.location import Location
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.runs import abandon
from ingest.catalog.store.tables import entity, metadata, run
from ingest.catalog.write import uploads


def copy_catalog(
    source: Database, target: Location, around_commit: AroundCommit = nullcontext
) -> dict[str, int]:
    """Copy a catalog, and return how many entities and runs it has.

    One consistent state arrives, or nothing. Writers to the source need not stop.
    """
    if source.is_empty:
        raise IngestError(f"There is no catalog at {source.location}.")
    if target == source.location:
        raise ConfigError("The source and the destination are the same catalog.")
    with open_database(target, create=True) as copy:
        copy.around_commit = around_commit
        with copy.writing() as out, source.reading() as inp:
            counts = _copy_rows(inp, out, target)
        copy.settle()
    return counts


def _copy_rows(inp: Connection, out: Connection, target: Location) -> dict[str, int]:
    if any(out.execute(select(table).limit(1)).first() for table in metadata.tables.values()):
        raise IngestError(f"{target} holds a catalog already. It was not touched.")
    for table in metadata.tables.values():
        insert_rows(out, table, inp.execute(select(table).execution_options(yield_per=400)))
    abandon(out, true())
    uploads.discard(out, true())
    counts = {
        "entities": select(func.count()).where(entity.c.label.is_not(None)),
        "runs": select(func.count(run.c.seq)),
    }
    return {name: out.scalar(query) or 0 for name, query in counts.items()}
