"""Two pipelines that give one URN to different tables, in different systems."""

import shlex
from collections.abc import Iterator

from sqlalchemy import Connection, select

from ingest.api.provenance import system_in
from ingest.api.run import Run
from ingest.catalog.replay.claim import Claim
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.statement import Statement, decode_statement
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.tables import listing, live_runs
from ingest.catalog.write.refold import Replayer
from ingest.catalog.write.stage import Stage

_SCHEMA = "schemaMetadata"
_DATASETS = "SELECT min(urn), max(urn) FROM said WHERE lists AND urn LIKE 'urn:li:dataset:%'"
_MESSAGE = (
    "Another pipeline lists this URN from another system, with other columns, so it is left out. "
    "Give this recipe a `platform_instance`"
)
# What the newcomer said earlier must not go on hiding the other's columns.
_WITHOUT_COLUMNS = canonical(Statement(changes=[("DELETE", _SCHEMA, None)], spared=True)).decode()


class Collisions:
    """The pipeline that has listed the URN for longer keeps it, and in the other it fails."""

    def __init__(self, connection: Connection, stage: Stage, run: Run) -> None:
        self._connection, self._stage, self._run = connection, stage, run
        self._bodies = Bodies(connection, stage.body_text)
        self._replayer = Replayer(connection, Timeline(connection), self._bodies)

    def leave_out(self) -> None:
        """Take the colliding entities out of the staged run, and report them as failures."""
        for rival, urns in self._shared_urns():
            texts = self._stage.statements(urns)
            for urn, past in self._replayer.load([*texts]).items():
                schema = decode_statement(texts[urn]).aspects.get(_SCHEMA)
                if schema and schema != _last_schema(past, rival):
                    self._settle(urn, schema, past, rival)
            self._bodies.release()

    def _shared_urns(self) -> Iterator[tuple[str, list[str]]]:
        """What other writers list from other systems, within the range of the run's datasets."""
        system = system_in(self._run.provenance.scope)
        first, last = self._stage.db.execute(_DATASETS).fetchone() if system else (None, None)
        others = select(live_runs.c.writer).where(live_runs.c.writer != self._run.writer)
        for rival in self._connection.scalars(others).all() if first else ():
            rows = select(listing.c.urn, listing.c.scope).filter_by(writer=rival, listed=True)
            in_range = rows.where(listing.c.urn >= first, listing.c.urn <= last)
            found = self._connection.execute(in_range).all()
            foreign = (urn for urn, scope in found if system_in(scope) not in (None, system))
            yield from ((rival, urns) for urns in chunks(foreign))

    def _settle(self, urn: str, schema: str, past: Past, rival: str) -> None:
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
        self._stage.findings.failures.add(_MESSAGE, f"{urn}: of {rival}. {remedies}")
        self._stage.findings.gaps.unreadable.add(urn)
        self._stage.leave_out(urn, _WITHOUT_COLUMNS if _SCHEMA in ours.aspects else None)

    def _columns(self, digest: str) -> set[tuple[str, str]]:
        fields = self._bodies.get(digest).get("fields", ())
        return {(field["fieldPath"], field.get("nativeDataType", "").lower()) for field in fields}


def _last_schema(past: Past, writer: str) -> str | None:
    """The schema in the writer's last statement, which shows a replica without a replay."""
    spans = past.spans[writer]
    return spans[-1].statement.aspects.get(_SCHEMA) if spans else None
