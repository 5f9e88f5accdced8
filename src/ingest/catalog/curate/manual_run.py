"""What every run that a person makes has in common."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.read.people import ASSISTANT as ASSISTANT
from ingest.catalog.replay.diff import EntityChange, count_changes
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.statement import Edit, LiveRuns, Statement
from ingest.catalog.store import runs
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.past import save_single_run
from ingest.catalog.write.apply import Batch, Update, apply
from ingest.model import Json

_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,200}")


class RunResult(msgspec.Struct):
    """Says what a person's run has done."""

    run_id: str | None
    """None if there was nothing to do."""
    summary: str
    changes: list[EntityChange] = []
    notes: list[str] = []


class ManualRun:
    """Makes a person's run in the caller's transaction. Its writer is `pipeline`, or the person."""

    def __init__(
        self,
        connection: Connection,
        person: str,
        kind: str,
        *,
        detailed: int = 0,
        pipeline: str | None = None,
    ) -> None:
        if not _NAME.fullmatch(person) or not person.strip():
            raise ConfigError("A person's name is 1 to 200 characters on one line.")
        self._connection, self._kind, self._detailed = connection, kind, detailed
        self._by = runs.PERSON + person.strip().removeprefix(runs.PERSON)
        self.writer = pipeline or self._by
        self.seq = runs.next_seq(connection)
        self.changes: list[EntityChange] = []

    def edit(self, urn: str, edits: list[Edit]) -> None:
        """Store the run's edits of one entity, and apply the run."""
        self.store({urn: Statement(edits=edits)})
        self.apply([urn])

    def store(self, statements: Mapping[str, Statement]) -> None:
        """Store the run's statements, by entity."""
        texts = ((urn, canonical(each).decode()) for urn, each in statements.items())
        save_single_run(self._connection, self.writer, self.seq, texts, repeats=False)

    def apply(
        self,
        urns: Collection[str],
        used: Iterable[str] = (),
        *,
        alters: int | None = None,
        live_runs: LiveRuns | None = None,
        moves: Sequence[Move] = (),
    ) -> None:
        """Apply the run, once its rows are stored. The arguments are those of an `Update`."""
        with Batch(self._connection) as batch:
            live_runs = live_runs or batch.timeline[self.writer].followed_by(self.seq)
            update = Update(self.seq, self.writer, live_runs, urns, used, None, alters, moves)
            self.changes = apply(batch, update, detailed=self._detailed).changes

    def record(self, summary: str, report: Json | None = None, **columns: Any) -> RunResult:
        """End the run. `columns` are further ones of its row, such as `sealed`."""
        changes = count_changes(self.changes)
        report = {"summary": summary, "by": self._by, "changes": changes, **(report or {})}
        run_id = runs.record_whole_run(
            self._connection, self.seq, self.writer, self._kind, report, live=True, **columns
        )
        return RunResult(run_id, summary, self.changes)
