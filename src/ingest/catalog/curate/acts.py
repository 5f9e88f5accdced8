"""What every run that a person makes has in common."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from sqlalchemy import Connection

from ingest.api.errors import ConfigError
from ingest.catalog.replay.diff import EntityChange, count_changes
from ingest.catalog.replay.statement import Edit, Statement
from ingest.catalog.store import runs
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.bulk import chunks, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.tables import statement
from ingest.catalog.write.refold import REFOLD_CHUNK, Refolder
from ingest.model import Json

_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,200}")


class Done(msgspec.Struct):
    run_id: str | None
    """None if there was nothing to do."""
    summary: str
    changes: list[EntityChange] = []
    notes: list[str] = []


class Act:
    """One run, inside the caller's write transaction. Its writer is `pipeline`, or the person."""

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
        self._connection, self._kind = connection, kind
        self._by = runs.PERSON + person.strip().removeprefix(runs.PERSON)
        self.writer = pipeline or self._by
        self.seq = runs.next_seq(connection)
        self.timeline = Timeline(connection)
        self.timeline.add(self.writer, self.seq)
        self.refolder = Refolder(connection, self.seq, self.timeline, detailed=detailed)
        self.changes: list[EntityChange] = []

    def edit(self, urn: str, edits: list[Edit]) -> None:
        text = canonical(Statement(edits=edits)).decode()
        insert_rows(self._connection, statement, [(urn, self.writer, self.seq, self.seq + 1, text)])
        self.refold([urn])

    def refold(self, urns: Iterable[str]) -> None:
        for chunk in chunks(urns, REFOLD_CHUNK):
            pasts = self.refolder.load(chunk)
            self.refolder.expect(pasts.values())
            states = {urn: self.refolder.fold(urn, past) for urn, past in pasts.items()}
            self.changes += self.refolder.refold(states, None)

    def record(self, summary: str, report: Json | None = None, **columns: Any) -> Done:
        """End the run. `columns` are further ones of its row, such as `sealed`."""
        self.refolder.finish()
        changes = count_changes(self.changes)
        report = {"summary": summary, "by": self._by, "changes": changes, **(report or {})}
        run_id = runs.record_act(
            self._connection, self.seq, self.writer, self._kind, report, live=True, **columns
        )
        return Done(run_id, summary, self.changes)
