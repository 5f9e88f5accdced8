"""Lists the pipelines, each with its runs and the systems that it reads."""

from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from ingest.api.provenance import INTO
from ingest.catalog.store import runs, succession
from ingest.catalog.store.live import SWITCH_KINDS
from ingest.catalog.store.run_record import UNKNOWN_SCOPE, decode_provenance
from ingest.catalog.store.tables import delivered, listing, run

_HELD = listing.c.listed | listing.c.noted


class System(msgspec.Struct):
    """Describes one system that a pipeline lists entities from."""

    id: str
    name: str | None
    """The server or the file, if the source reads one."""
    entities: int


class Pipeline(msgspec.Struct):
    """Describes one pipeline, for `ingest pipeline list`."""

    pipeline: str
    status: str
    """`active`, `retired` or `renamed`."""
    renamed_to: str | None
    entities: int
    """Those that it lists or annotates at present."""
    runs: int
    last_run: str | None
    last_success: str | None
    systems: list[System]


def list_pipelines(connection: Connection) -> list[Pipeline]:
    """Return all pipelines, in order of name."""
    # Of all writers, since a rename hands scopes on.
    texts = connection.scalars(select(run.c.provenance).distinct())
    known = map(decode_provenance, filter(None, texts))
    labels = {each.scope: each.system or each.file for each in known}
    return [_describe(connection, name, labels) for name in pipeline_names(connection)]


def count_by_scope(connection: Connection, writer: str) -> dict[str | None, int]:
    """Return how many entities a writer lists or annotates, by scope."""
    held = select(listing.c.scope, func.count()).filter_by(writer=writer).where(_HELD)
    return {row[0]: row[1] for row in connection.execute(held.group_by(listing.c.scope))}


def pipeline_names(connection: Connection) -> list[str]:
    """Return all pipelines, with those that write to other sinks and keep only their state here."""
    writers = connection.scalars(select(run.c.writer).union(select(delivered.c.pipeline)))
    names = {writer.partition(INTO)[0] for writer in writers}
    return sorted(name for name in names if not name.startswith(runs.PERSON))


def _describe(connection: Connection, name: str, labels: dict[str, str]) -> Pipeline:
    own = succession.of_pipeline(name), ~run.c.continues, run.c.kind.not_in(SWITCH_KINDS)
    count, last = connection.execute(
        select(func.count(), func.max(run.c.started_at)).where(*own)
    ).one()
    published = select(func.max(run.c.ended_at)).where(*own, run.c.live)
    success: Any = connection.scalar(published.where(run.c.kind.in_(["run", "push"])))
    systems = [
        System(scope or UNKNOWN_SCOPE, labels.get(scope or "") or None, entities)
        for scope, entities in count_by_scope(connection, name).items()
    ]
    ending = succession.ending_of(connection, name)
    renamed_to = ending.writer if ending and ending.former_writer else None
    return Pipeline(
        name,
        "renamed" if renamed_to else "retired" if ending else "active",
        renamed_to,
        sum(system.entities for system in systems),
        count,
        last and runs.iso_time(last),
        success and runs.iso_time(success),
        sorted(systems, key=lambda system: system.id),
    )
