"""Bringing the history and the derived tables into line with statements and live runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial

from sqlalchemy import Connection, select

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.graph import references_to
from ingest.catalog.index.writer import Indexer, State
from ingest.catalog.replay.deleted import without_targets
from ingest.catalog.replay.diff import EntityChange, Snapshot, compare
from ingest.catalog.replay.fold import Folded, Hold, fold
from ingest.catalog.replay.statement import Past
from ingest.catalog.store.bodies import Bodies, canonical
from ingest.catalog.store.bulk import chunks, delete_rows, fetch_among, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.past import load_pasts
from ingest.catalog.store.series import recent_uses
from ingest.catalog.store.tables import listing, purge, version, withheld

EVERY_CHANGE = 2**63
REFOLD_CHUNK = 200
"""Entities whose bodies are held in memory together."""
_PLACES = "SELECT urn, parent, scope FROM listing WHERE writer = ? AND urn"


def load_purges(connection: Connection) -> dict[str, int]:
    return {urn: seq for urn, seq in connection.execute(select(purge)).all()}  # noqa: C416


def fold_stored(connection: Connection, urn: str) -> tuple[Folded, Bodies]:
    """Replay one entity as it is stored. The bodies include those that the replay has made."""
    past, bodies = load_pasts(connection, [urn])[urn], Bodies(connection)
    return fold(urn, past, Timeline(connection), bodies, load_purges(connection)), bodies


def with_withheld_references(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(withheld.c.urn)).all()


class Refolder:
    """Works out the effect of the run at `seq`, and stores it unless `save` is off.

    Call `settle_purges` first, then `refold` once for each entity, and `finish` last.
    Before that, `seq` may move on to a further run.
    The first `detailed` changes come with their events.
    """

    def __init__(
        self,
        connection: Connection,
        seq: int,
        timeline: Timeline,
        bodies: Bodies | None = None,
        *,
        save: bool = True,
        detailed: int = 0,
    ) -> None:
        self._connection = connection
        self.seq = seq
        self._timeline = timeline
        self._save = save
        self._detailed = detailed
        self.bodies = bodies or Bodies(connection)
        self.purges = load_purges(connection)
        self._any_withheld = bool(self.purges)
        self.load: Callable[[Sequence[str]], dict[str, Past]] = partial(load_pasts, connection)
        """Replace it to add what is not stored."""

    def settle_purges(self, urns: Iterable[str]) -> dict[str, list[str]]:
        """Find which of these are hard-deleted now. Returns the entities that this may change, with
        their aspects that refer to a newly deleted one."""
        begun, lifted = dict[str, int](), list[str]()
        for chunk in chunks(urns):
            for urn, past in self.load(chunk).items():
                seq = fold(urn, past, self._timeline, self.bodies).purged_at
                if seq != self.purges.get(urn, 0):
                    lifted += [urn] * (self.purges.pop(urn, None) is not None)
                    begun |= {urn: seq} if seq else {}
        self.purges |= begun
        if self._save:
            delete_rows(self._connection, purge, [(urn,) for urn in lifted])
            insert_rows(self._connection, purge, begun.items())
        reached: dict[str, list[str]] = {}
        for urn in with_withheld_references(self._connection) if lifted else ():
            reached[urn] = []
        for reference in references_to(self._connection, begun):
            reached.setdefault(reference.source, []).append(reference.aspect)
        return reached

    def expect(self, pasts: Iterable[Past]) -> None:
        """Fetch at once what folding these is likely to read, which saves a round trip for each."""
        latest = (span for past in pasts for spans in past.spans.values() for span in spans[-2:])
        self.bodies.fetch(digest for span in latest for digest in span.statement.digests())

    def fold(self, urn: str, past: Past, timeline: Timeline | None = None) -> Folded:
        runs = self._timeline if timeline is None else timeline
        return fold(urn, past, runs, self.bodies, self.purges)

    def refold(self, states: Mapping[str, Folded], writer: str | None) -> list[EntityChange]:
        """`writer` is the only one whose runs have changed, if there is one."""
        if self._save:
            self._save_holds(states, writer)
            if self._any_withheld:
                cleared = [(urn,) for urn, state in states.items() if not state.withholds]
                delete_rows(self._connection, withheld, cleared)
            self._note_withheld(urn for urn, state in states.items() if state.withholds)
        snapshots = {urn: Snapshot(state.aspects, state.removed) for urn, state in states.items()}
        return self._advance(snapshots, by_urn(self._connection, states))

    def withhold(self, holding: Mapping[str, list[str]], gone: set[str]) -> list[EntityChange]:
        """What `refold` gives for those that refer to entities which this very run hard-deletes.

        Nothing is later than this run, so their present state says all that is needed.
        """
        strip = lru_cache(maxsize=4096)(partial(without_targets, gone=gone, bodies=self.bodies))
        changes = []
        for chunk in chunks(sorted(holding), REFOLD_CHUNK):
            current, states = by_urn(self._connection, chunk), {}
            digests = {urn: row.digests for urn, row in current.items()}
            self.bodies.fetch(digests[urn][name] for urn in chunk for name in holding[urn])
            for urn, row in current.items():
                aspects = digests[urn]
                for name in aspects.keys() & holding[urn]:
                    if left := strip(name, aspects.pop(name)):
                        aspects[name] = left
                states[urn] = Snapshot(aspects, row.removed and bool(aspects))
            self._note_withheld(chunk)
            changes += self._advance(states, current)
        return changes

    def count_uses(self, urns: Iterable[str]) -> None:
        """For entities whose usage values may have changed."""
        for chunk in chunks(urns if self._save else ()):
            self._indexer.save_uses(recent_uses(self._connection, chunk, self._timeline))

    def finish(self) -> None:
        if self._save:
            self._indexer.flush()

    @cached_property
    def _indexer(self) -> Indexer:
        return Indexer(self._connection, self.bodies)

    def _advance(
        self, states: Mapping[str, Snapshot], current: Mapping[str, Current]
    ) -> list[EntityChange]:
        changes, changed = [], dict[str, State]()
        for urn, state in states.items():
            row = current.get(urn)
            before = Snapshot(row.digests, row.removed) if row else Snapshot()
            if change := compare(urn, before, state, self.bodies.get if self._detailed else None):
                changes.append(change)
                changed[urn] = State({**state.aspects}, canonical(state.aspects).decode(), state[1])
                self._detailed -= self._detailed > 0
        if not self._save:
            self.bodies.release()
            return changes
        rows = [(urn, self.seq, state.text, state.removed, None) for urn, state in changed.items()]
        insert_rows(self._connection, version, rows)
        self._indexer.save(changed, current)
        self.bodies.release(d for state in changed.values() for d in state.aspects.values())
        return changes

    def _note_withheld(self, urns: Iterable[str]) -> None:
        insert_rows(self._connection, withheld, [(urn,) for urn in urns], "keep")

    def _save_holds(self, states: Mapping[str, Folded], writer: str | None) -> None:
        if writer and not any(map(_changes_hands, states.values())):
            names = {writer}
        else:
            names = {name for state in states.values() for name in state.holds}
        for name in names | {writer} if writer else names:
            rows, unheld = [], dict[str, int | None]()
            for urn, state in states.items():
                hold = state.holds.get(name) or Hold()
                if hold.listed or hold.noted:
                    held = hold.listed, hold.noted, hold.oldest, hold.scope
                    rows.append((name, urn, hold.parent, *held))
                else:
                    unheld[urn] = hold.oldest
            # A row keeps its container and scope, so that a guard can spare what a restore may
            # bring back.
            places: dict[str, Sequence[str | None]] = {u: (None, None) for u in unheld if unheld[u]}
            for urn, *place in fetch_among(self._connection, _PLACES, unheld, name):
                places[urn] = place
            for urn, (parent, scope) in places.items():
                rows.append((name, urn, parent, False, False, unheld[urn], scope))
            insert_rows(self._connection, listing, rows, "replace")


def _changes_hands(state: Folded) -> bool:
    """Whether a rename has passed the entity on, so that one writer's runs bear on another."""
    return len(state.spans) > 1 and any(
        span.statement.inherits for spans in state.spans.values() for span in spans
    )
