"""Noticing that a new pipeline is an old one under another name."""

import shlex
from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from ingest.api.provenance import Provenance
from ingest.api.run import Run
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import listing, live_runs, run as runs
from ingest.catalog.write.identity import last_provenance
from ingest.catalog.write.scopes import LONG_IDLE
from ingest.catalog.write.stage import Stage

_MESSAGE = (
    "A pipeline that has not run since this one began lists the same entities, and would keep "
    "them after they are dropped. If this one has taken its place, rename it"
)
_RENAMED = "This pipeline was renamed, and the recipe still has the old `pipeline_name`"


def suggest_renames(connection: Connection, stage: Stage, run: Run) -> None:
    """Warn of each pipeline that has not run since this one began, and lists mostly the same."""
    renames = select(runs.c.writer, runs.c.seq).filter_by(former_writer=run.writer, live=True)
    for new, seq in connection.execute(renames).all():
        later = select(runs.c.seq).filter_by(writer=new, live=True).where(runs.c.seq > seq)
        if not connection.scalar(later.limit(1)):
            stage.findings.warnings.add(_RENAMED, f"its new name is {new}")
    lists = stage.db.execute("SELECT 1 FROM said WHERE lists LIMIT 1").fetchone()
    for other in _idle_pipelines(connection, run):
        held = select(listing.c.urn).filter_by(writer=other)
        urns = connection.scalars(held.where(listing.c.listed if lists else listing.c.noted)).all()
        if 2 * sum(len(stage.statements(chunk)) for chunk in chunks(urns)) > len(urns):
            command = shlex.join(["ingest", "pipeline", "rename", other, run.writer])
            stage.findings.warnings.add(_MESSAGE, command)


def _idle_pipelines(connection: Connection, run: Run) -> Iterator[str]:
    published = select(runs.c.seq, runs.c.ended_at).where(runs.c.kind == "run", runs.c.live)
    first = connection.scalar(select(func.min(runs.c.seq)).filter_by(writer=run.writer))
    others = select(live_runs.c.writer).where(live_runs.c.writer != run.writer)
    for other in connection.scalars(others).all():
        newest = published.filter_by(writer=other).order_by(runs.c.number.desc()).limit(1)
        last = connection.execute(newest).first()
        if last is None or (first and last.seq > first):
            continue
        then = last_provenance(connection, other, runs.c.live.is_(True))
        if then is None or _is_alike(then, run.provenance, now() - last.ended_at > LONG_IDLE):
            yield other


def _is_alike(then: Provenance, mine: Provenance, is_long_idle: bool) -> bool:
    """A replica lists the same entities too, so another system counts only after a long silence."""
    if then.source == mine.source or (then.path == mine.path and not mine.varies):
        return True
    return bool(then.system and mine.system) and (then.system == mine.system or is_long_idle)
