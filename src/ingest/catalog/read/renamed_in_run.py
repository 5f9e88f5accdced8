"""Reads what a published run changed, with its renames as renames."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from ingest.catalog.index.current import decode_digests
from ingest.catalog.read.entities import changes_of, count_changed
from ingest.catalog.replay.diff import EntityChange, Snapshot
from ingest.catalog.replay.rename_diff import Renames, compare_renamed
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.renamed import moves_at
from ingest.catalog.store.runs import seqs_of

_STATES = """
    SELECT urn, aspects, removed FROM version v
    WHERE seq = (SELECT max(seq) FROM version WHERE urn = v.urn AND seq <= ?) AND urn
"""


def changes_in_run(
    connection: Connection, run_id: str, offset: int = 0, limit: int | None = None
) -> Iterator[EntityChange]:
    """Yield a page of what a run changed when it was published."""
    run = _Run(connection, run_id)
    if not run.renames:
        return changes_of(connection, run_id, offset, limit)
    return run.changes(offset, limit)


def count_changes_in_run(connection: Connection, run_id: str) -> int:
    """Return how many changes `changes_in_run` has."""
    return count_changed(connection, run_id) - len(_Run(connection, run_id).former)


def states_at(connection: Connection, urns: Iterable[str], seq: int) -> dict[str, Snapshot]:
    """Return the states that those of these entities which had one had just after a run."""
    rows = fetch_among(connection, _STATES, urns, seq)
    return {urn: Snapshot(decode_digests(text), bool(removed)) for urn, text, removed in rows}


class _Run:
    def __init__(self, connection: Connection, run_id: str) -> None:
        self._connection, self._seqs = connection, sorted(seqs_of(connection, run_id))
        self.renames = Renames(moves_at(connection, self._seqs))
        pairs = self.renames.entities
        before, after = self._around({*pairs, *pairs.values()}) if pairs else ({}, {})
        was, now = _visible(before), _visible(after)
        self.former = {
            new: old
            for old, new in pairs.items()
            if old in was and old not in now and new in now and before.get(new) != after[new]
        }

    def changes(self, offset: int, limit: int | None) -> Iterator[EntityChange]:
        rows = fetch_among(self._connection, "SELECT urn FROM version WHERE seq", self._seqs)
        changed = sorted({urn for (urn,) in rows}.difference(self.former.values()))
        bodies = Bodies(self._connection)
        for urns in chunks(changed[offset:][:limit]):
            olds = [self.former.get(urn, urn) for urn in urns]
            before, after = self._around({*olds, *urns})
            for old, new in zip(olds, urns, strict=True):
                states = before.get(old, Snapshot()), after[new]
                if change := compare_renamed(old, new, *states, self.renames, bodies):
                    yield change

    def _around(self, urns: set[str]) -> tuple[dict[str, Snapshot], dict[str, Snapshot]]:
        before = states_at(self._connection, urns, self._seqs[0] - 1)
        return before, states_at(self._connection, urns, self._seqs[-1])


def _visible(states: dict[str, Snapshot]) -> set[str]:
    return {urn for urn, state in states.items() if state.is_visible}
