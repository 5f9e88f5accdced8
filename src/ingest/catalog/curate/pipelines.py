"""The pipelines as writers: listing them, and renaming or retiring one, as a run."""

from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.api.provenance import INTO
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.replay.statement import Statement
from ingest.catalog.store import runs, succession
from ingest.catalog.store.live import SWITCH_KINDS, Timeline
from ingest.catalog.store.past import close_spans
from ingest.catalog.store.tables import delivered, listing, run, statement
from ingest.catalog.write.identity import decode_provenance
from ingest.catalog.write.scopes import UNKNOWN_SCOPE

_DETAILED = 1000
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


def rename_pipeline(connection: Connection, person: str, old: str, new: str) -> RunResult:
    """Hand all that `old` has said, and its state, to `new`, which may have run already."""
    _require_active(connection, old)
    if old == new:
        raise ConfigError("The old name and the new one are the same.")
    act = ManualRun(connection, person, "rename", detailed=_DETAILED, pipeline=new)
    # One system under a new name, as when a server has moved, stays one system.
    theirs, ours = _scopes(connection, old), _scopes(connection, new)
    scope = next(iter(ours)) if len(theirs) == len(ours) == 1 and None not in theirs else None
    urns = _ever_named(connection, old)
    close_spans(connection, old, act.seq)
    act.store(dict.fromkeys(urns, Statement(inherits=old, scope=scope)))
    # What a log has let expire stays expired.
    timeline = Timeline(connection)
    newest, lifetime = timeline[old].newest_event, timeline[new].lifetime or timeline[old].lifetime
    act.apply(urns, live_runs=timeline[new].followed_by(act.seq, False, newest, lifetime))
    log = {"newest_event": newest, "lifetime": lifetime}
    return act.record(f"Rename of {old} to {new}", None, former_writer=old, **log)


def retire_pipeline(
    connection: Connection, person: str, name: str, system: str | None
) -> RunResult:
    """Withdraw all that a pipeline has said, or only what it listed from one system."""
    _require_active(connection, name)
    act = ManualRun(connection, person, "retire", detailed=_DETAILED, pipeline=name)
    urns = (
        _ever_named(connection, name) if system is None else _listed_from(connection, name, system)
    )
    act.store(dict.fromkeys(urns, Statement(retires=True)))
    act.apply(urns)
    if system is None:
        return act.record(f"Retirement of {name}", state="{}")
    return act.record(f"Retirement of the system {system} of {name}")


def _listed_from(connection: Connection, writer: str, system: str) -> list[str]:
    known = [scope or UNKNOWN_SCOPE for scope in _scopes(connection, writer)]
    if system not in known:
        raise NotFoundError(
            f"{writer} lists nothing from a system with the id {system}. "
            f"It has {', '.join(known) or 'none'}."
        )
    scope = None if system == UNKNOWN_SCOPE else system
    return sorted(connection.scalars(select(listing.c.urn).filter_by(writer=writer, scope=scope)))


def _ever_named(connection: Connection, writer: str) -> list[str]:
    """Return the entities in any of the writer's runs, even in one that is rolled back."""
    return sorted(connection.scalars(select(statement.c.urn).filter_by(writer=writer).distinct()))


def _scopes(connection: Connection, writer: str) -> dict[str | None, int]:
    held = select(listing.c.scope, func.count()).filter_by(writer=writer).where(_HELD)
    return {row[0]: row[1] for row in connection.execute(held.group_by(listing.c.scope))}


def pipeline_names(connection: Connection) -> list[str]:
    """Return all pipelines, with those that write to other sinks and keep only their state here."""
    writers = connection.scalars(select(run.c.writer).union(select(delivered.c.pipeline)))
    names = {writer.partition(INTO)[0] for writer in writers}
    return sorted(name for name in names if not name.startswith(runs.PERSON))


def _require_active(connection: Connection, name: str) -> None:
    if name not in (names := pipeline_names(connection)):
        raise NotFoundError(
            f"There is no pipeline `{name}`.{did_you_mean(name, names)} "
            "`ingest pipeline list` shows them."
        )
    if ending := succession.ending_of(connection, name):
        fate = f"renamed to {ending.writer}" if ending.former_writer else "retired"
        raise ConfigError(f"{name} is already {fate}, by the run {ending.id}.")


def _describe(connection: Connection, name: str, labels: dict[str, str]) -> Pipeline:
    own = succession.of_pipeline(name), ~run.c.continues, run.c.kind.not_in(SWITCH_KINDS)
    count, last = connection.execute(
        select(func.count(), func.max(run.c.started_at)).where(*own)
    ).one()
    published = select(func.max(run.c.ended_at)).where(*own, run.c.live)
    success: Any = connection.scalar(published.where(run.c.kind.in_(["run", "push"])))
    systems = [
        System(scope or UNKNOWN_SCOPE, labels.get(scope or "") or None, entities)
        for scope, entities in _scopes(connection, name).items()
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
