"""Other pipelines that list what a run does.

One may be the same pipeline under an old name, or may give the same URNs to different tables.
"""

import shlex
from collections.abc import Iterator

from sqlalchemy import Connection, func, select

from ingest.api.provenance import Provenance, system_in
from ingest.api.run import Run
from ingest.catalog.replay.claim import Claim
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.statement import Statement, decode_statement
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import listing, live_runs, run as runs
from ingest.catalog.write.identity import last_provenance
from ingest.catalog.write.refold import Replayer
from ingest.catalog.write.scopes import LONG_IDLE
from ingest.catalog.write.stage import Stage

_PREDECESSOR = (
    "A pipeline that has not run since this one began lists the same entities, and would keep "
    "them after they are dropped. If this one has taken its place, rename it"
)
_RENAMED = "This pipeline was renamed, and the recipe still has the old `pipeline_name`"
_SCHEMA = "schemaMetadata"
_DATASETS = "SELECT min(urn), max(urn) FROM staged WHERE lists AND urn LIKE 'urn:li:dataset:%'"
_COLLISION = (
    "Another pipeline lists this URN from another system, with other columns, so it is left out. "
    "Give this recipe a `platform_instance`"
)
# What the newcomer said earlier must not go on hiding the other's columns.
_WITHOUT_COLUMNS = canonical(
    Statement(changes=[("DELETE", _SCHEMA, None)], protected=True)
).decode()


def suggest_renames(connection: Connection, stage: Stage, run: Run) -> None:
    """Warn of each pipeline that has not run since this one began, and lists mostly the same."""
    renames = select(runs.c.writer, runs.c.seq).filter_by(former_writer=run.writer, live=True)
    for new, seq in connection.execute(renames).all():
        later = select(runs.c.seq).filter_by(writer=new, live=True).where(runs.c.seq > seq)
        if not connection.scalar(later.limit(1)):
            stage.findings.warnings.add(_RENAMED, f"its new name is {new}")
    lists = stage.db.execute("SELECT 1 FROM staged WHERE lists LIMIT 1").fetchone()
    # A pipeline with twice as many entities as this run cannot share most of them.
    (too_many,) = stage.db.execute("SELECT 2 * count(*) FROM staged").fetchone()
    for other in _idle_pipelines(connection, run):
        held = select(listing.c.urn).filter_by(writer=other).limit(too_many)
        urns = connection.scalars(held.where(listing.c.listed if lists else listing.c.noted)).all()
        if 2 * sum(len(stage.statements(chunk)) for chunk in chunks(urns)) > len(urns):
            command = shlex.join(["ingest", "pipeline", "rename", other, run.writer])
            stage.findings.warnings.add(_PREDECESSOR, command)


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
    """Return whether another pipeline seems to have read what this one does.

    A replica lists the same entities too, so another system counts only after a long silence.
    """
    if then.source == mine.source or (then.path == mine.path and not mine.varies):
        return True
    return bool(then.system and mine.system) and (then.system == mine.system or is_long_idle)


class Collisions:
    """Finds the URNs that another pipeline gives to a different table in another system.

    The pipeline that has listed the URN for longer keeps it, and in the other it fails.
    """

    def __init__(self, connection: Connection, stage: Stage, run: Run) -> None:
        self._connection, self._stage, self._run = connection, stage, run
        self._bodies = Bodies(connection, stage.bodies)
        self._replayer = Replayer(connection, Timeline(connection), self._bodies)

    def leave_out(self) -> None:
        """Take the colliding entities out of the staged run, and report them as failures."""
        for rival, urns in self._shared_urns():
            texts = self._stage.statements(urns)
            for urn, past in self._replayer.load([*texts]).items():
                schema = decode_statement(texts[urn]).aspects.get(_SCHEMA)
                if schema and schema != _last_schema(past, rival):
                    self._compare(urn, schema, past, rival)
            self._bodies.release()

    def _shared_urns(self) -> Iterator[tuple[str, list[str]]]:
        """Yield what other writers list from other systems, in the range of the run's datasets."""
        system = system_in(self._run.provenance.scope)
        first, last = self._stage.db.execute(_DATASETS).fetchone() if system else (None, None)
        others = select(live_runs.c.writer).where(live_runs.c.writer != self._run.writer)
        for rival in self._connection.scalars(others).all() if first else ():
            rows = select(listing.c.urn, listing.c.scope).filter_by(writer=rival, listed=True)
            in_range = rows.where(listing.c.urn >= first, listing.c.urn <= last)
            found = self._connection.execute(in_range).all()
            foreign = (urn for urn, scope in found if system_in(scope) not in (None, system))
            yield from ((rival, urns) for urns in chunks(foreign))

    def _compare(self, urn: str, schema: str, past: Past, rival: str) -> None:
        writers = self._replayer.fold(urn, past).writers
        theirs = writers[rival].own
        ours = writers[self._run.writer].own if self._run.writer in writers else Claim(self._bodies)
        is_newcomer = not ours.lists or ours.listed_since > theirs.listed_since
        their_schema = theirs.aspects.get(_SCHEMA)
        if not (is_newcomer and their_schema):
            return
        if self._columns(their_schema) == self._columns(schema):
            return
        rename = shlex.join(["ingest", "pipeline", "rename", rival, self._run.writer])
        remedies = f"If this is its replica, run {rival} first. If its system has moved: {rename}"
        self._stage.findings.failures.add(_COLLISION, f"{urn}: of {rival}. {remedies}")
        self._stage.findings.gaps.unreadable.add(urn)
        self._stage.leave_out(urn, _WITHOUT_COLUMNS if _SCHEMA in ours.aspects else None)

    def _columns(self, digest: str) -> set[tuple[str, str]]:
        fields = self._bodies.get(digest).get("fields", ())
        return {(field["fieldPath"], field.get("nativeDataType", "").lower()) for field in fields}


def _last_schema(past: Past, writer: str) -> str | None:
    """Return the schema in the writer's last statement, which shows a replica without a replay."""
    spans = past.spans[writer]
    return spans[-1].statement.aspects.get(_SCHEMA) if spans else None
