"""Renames or retires a pipeline, as a run."""

from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.read.pipelines import count_by_scope, pipeline_names
from ingest.catalog.replay.statement import Statement
from ingest.catalog.store import succession
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import close_spans
from ingest.catalog.store.run_record import UNKNOWN_SCOPE
from ingest.catalog.store.tables import listing, statement

_DETAILED = 1000


def rename_pipeline(connection: Connection, person: str, old: str, new: str) -> RunResult:
    """Hand all that `old` has said, and its state, to `new`, which may have run already."""
    _require_active(connection, old)
    if old == new:
        raise ConfigError("The old name and the new one are the same.")
    act = ManualRun(connection, person, "rename", detailed=_DETAILED, pipeline=new)
    # One system under a new name, as when a server has moved, stays one system.
    theirs, ours = count_by_scope(connection, old), count_by_scope(connection, new)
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
    known = [scope or UNKNOWN_SCOPE for scope in count_by_scope(connection, writer)]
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


def _require_active(connection: Connection, name: str) -> None:
    if name not in (names := pipeline_names(connection)):
        raise NotFoundError(
            f"There is no pipeline `{name}`.{did_you_mean(name, names)} "
            "`ingest pipeline list` shows them."
        )
    if ending := succession.ending_of(connection, name):
        fate = f"renamed to {ending.writer}" if ending.former_writer else "retired"
        raise ConfigError(f"{name} is already {fate}, by the run {ending.id}.")
