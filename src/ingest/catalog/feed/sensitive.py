"""Notes for the feed the columns that a run has made sensitive, said or inherited."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.feed.notes import Note, SensitiveColumn, save_notes
from ingest.catalog.index.current import by_id
from ingest.catalog.index.derived import Changed
from ingest.catalog.index.inheritance.loading import Asset, Loader
from ingest.catalog.index.postings import ids_of, sets_of, sets_starting, union
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.replay.moves import Move
from ingest.catalog.replay.rename_diff import Renames
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among
from ingest.catalog.store.renamed import in_effect_order, taken_back
from ingest.classification.caution import marks_sensitive_data
from ingest.model import Json
from ingest.model.links import Column
from ingest.model.propagation import PROPAGATION, label_kind

_OF_LABELS = (PROPAGATION, "tagProperties", "glossaryTermInfo", "glossaryNodeInfo")
"""They decide whether a label is sensitive: its setting, its name and those of its groups."""
_LAST_CHANGE = "SELECT seq FROM version WHERE seq >= ? AND urn"


def note_sensitive_columns(
    connection: Connection,
    bodies: Bodies,
    changed: Changed,
    seqs: Sequence[int],
    moves: Sequence[Move],
) -> None:
    """Note the columns that have a sensitive label after the runs at `seqs`, and had none before.

    The marks are up to date by now. `moves` are those that the runs have made or switched.
    """
    if changed.may_be_sensitive or changed.among(*_OF_LABELS):
        _Finder(connection, bodies, changed, seqs, moves).save()


class _Finder:
    def __init__(
        self,
        connection: Connection,
        bodies: Bodies,
        changed: Changed,
        seqs: Sequence[int],
        moves: Sequence[Move],
    ) -> None:
        self._connection, self._changed, self._seqs = connection, changed, seqs
        self._loader = Loader(connection, bodies)
        self._turned = {*self._turned_sensitive(bodies)}
        self._carried = self._carried_by(moves)

    def save(self) -> None:
        holders = (ids_of(self._connection, label_kind(urn), urn) for urn in self._turned)
        done = BitMap()
        for ids in chunks(self._changed.may_be_sensitive | union(holders)):
            self._loader.trim()
            assets = self._loader.load_assets(BitMap(ids) - done)
            members = BitMap(row.id for asset in assets for row in asset.members)
            self._loader.learn_marks(members)
            done |= members
            found = ((asset.urn, [*self._new_columns(asset)]) for asset in assets)
            notes = [(self._seq(urn, new), urn, Note(new)) for urn, new in found if new]
            save_notes(self._connection, notes)

    def _turned_sensitive(self, bodies: Bodies) -> Iterator[str]:
        """Yield the tags and terms that were not sensitive before, and now are."""
        rows = by_id(self._connection, self._changed.among(*_OF_LABELS)).values()
        urns = {row.urn for row in rows}
        in_use = {urn for kind in ("tag", "term") for urn in sets_of(self._connection, kind, urns)}
        if self._changed.among("glossaryNodeInfo"):
            in_use.update(sets_starting(self._connection, "term"))
        if not (sensitive := [*filter(self._loader.is_sensitive, sorted(in_use))]):
            return

        def aspect_before(urn: str, name: str) -> Json | None:
            state = states_at(self._connection, [urn], self._seqs[0] - 1).get(urn)
            digest = state and state.aspects.get(name)
            return bodies.get(digest) if digest else None

        yield from (urn for urn in sensitive if not marks_sensitive_data(aspect_before, urn))

    def _carried_by(self, moves: Sequence[Move]) -> dict[str, set[str]]:
        """Return, by entity, the columns that were sensitive under another name."""
        carried: dict[str, set[str]] = defaultdict(set)
        # A rollback makes the moves backwards.
        ways = [Renames(in_effect_order(moves)), Renames(taken_back(moves))]
        for ids in chunks(self._changed.sensitive_before if moves else ()):
            for id, row in by_id(self._connection, ids).items():
                for name in self._sensitive_before(id):
                    for moved in (way.follow(Column(row.urn, name)) for way in ways):
                        carried[moved.urn].add(moved.name)
        return carried

    def _sensitive_before(self, id: int) -> list[str]:
        if id in self._changed.remarked:
            columns = self._changed.sensitive_before.get(id, {})
        else:
            columns = self._loader.sensitive(self._loader.marks[id])
        return [name for name, labels in columns.items() if not self._turned.issuperset(labels)]

    def _new_columns(self, asset: Asset) -> Iterator[SensitiveColumn]:
        known = {
            asset.key(name)
            for row in asset.members
            for name in (*self._sensitive_before(row.id), *self._carried.get(row.urn, ()))
        }
        marks = self._loader.marks[asset.members[0].id]
        for name, labels in sorted(self._loader.sensitive(marks).items()):
            if asset.key(name) not in known:
                nearest = min(marks.at(name)[label] for label in labels)
                origin = (nearest.origin, nearest.origin_column) if nearest.hops else (None, None)
                yield SensitiveColumn(name, labels, *origin)

    def _seq(self, urn: str, columns: list[SensitiveColumn]) -> int:
        """Return the run to credit, as pushes that are applied together share one update.

        That is the last one to change the entity or an origin, or else the last of all.
        """
        if len(self._seqs) == 1:
            return self._seqs[0]
        urns = {urn, *(column.origin for column in columns if column.origin)}
        rows = fetch_among(self._connection, _LAST_CHANGE, urns, self._seqs[0])
        return max((int(seq) for (seq,) in rows), default=self._seqs[-1])
