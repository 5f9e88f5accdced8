"""The entities and the lineage as they are, or as they were after an earlier run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.assets import HAS_SIBLING
from ingest.catalog.index.assets.members import SIBLINGS, Siblings, grouped, siblings_along
from ingest.catalog.index.current import Current, by_id, by_urn, decode_digests
from ingest.catalog.index.entries import FLOWS, STATE, label_of, lineage_aspects
from ingest.catalog.index.graph import Edge, End, edges_at
from ingest.catalog.index.naming import title_in
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.assets import members_of
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_rows
from ingest.model.links import links_in
from ingest.model.urn import entity_type_of

_CHANGED_SINCE = """
    SELECT e.id, e.aspects, v.aspects, v.removed FROM entity e LEFT JOIN version v ON v.urn = e.urn
        AND v.seq = (SELECT max(seq) FROM version WHERE urn = e.urn AND seq <= ?)
    WHERE e.urn IN (SELECT urn FROM version WHERE seq > ?)
"""


class Index:
    """Gives what a walk along lineage reads, as it is now."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.with_siblings = ids_of(connection, STATE, HAS_SIBLING)

    def by_urn(self, urns: Iterable[str]) -> dict[str, Current]:
        """Return the rows that exist for these URNs."""
        return by_urn(self.connection, urns)

    def by_id(self, ids: Iterable[int]) -> dict[int, Current]:
        """Return the rows that exist for these ids."""
        return by_id(self.connection, ids)

    def edges_at(self, end: End, ids: Iterable[int], flow: int) -> Iterator[Edge]:
        """Return the edges of one flow that have this end among `ids`."""
        return edges_at(self.connection, end, ids, flow)

    def siblings(self, ids: Iterable[int]) -> Siblings:
        """Return the siblings of these entities, and of all that those lead to."""
        return siblings_along(partial(self.edges_at, flow=0), ids)

    def assets(self, rows: Iterable[Current]) -> Iterable[list[Current]]:
        """Return the members of these entities' assets, each with its representative first."""
        return members_of(self.connection, rows).values()


class PastIndex(Index):
    """Gives the same as it was just after the run at `seq`.

    It lays the earlier versions of what has changed since over the present index, so its cost
    follows those changes. Of the edges, only lineage, siblings and tests are taken back.
    """

    def __init__(self, connection: Connection, seq: int) -> None:
        super().__init__(connection)
        self._bodies = Bodies(connection)
        self._then: dict[int, tuple[str, bool]] = {}
        self._hidden: dict[str, BitMap] = defaultdict(BitMap)
        self._earlier: dict[tuple[End, int], list[Edge]] = defaultdict(list)
        names, replaced = [*lineage_aspects(self._bodies.types), SIBLINGS, "assertionInfo"], []
        for id, text, earlier, removed in fetch_rows(connection, _CHANGED_SINCE, seq, seq):
            self._then[id] = earlier or "{}", bool(removed)
            now, then = decode_digests(text), decode_digests(earlier or "{}")
            for name in (name for name in names if now.get(name) != then.get(name)):
                self._hidden[name].add(id)
                if name in then:
                    replaced.append((id, name, then[name]))
        for some in chunks(replaced):
            self._bring_back(some)

    def by_urn(self, urns: Iterable[str]) -> dict[str, Current]:
        return {urn: self._as_it_was(row) for urn, row in super().by_urn(urns).items()}

    def by_id(self, ids: Iterable[int]) -> dict[int, Current]:
        return {id: self._as_it_was(row) for id, row in super().by_id(ids).items()}

    def edges_at(self, end: End, ids: Iterable[int], flow: int) -> Iterator[Edge]:
        ids = [*ids]
        for edge in super().edges_at(end, ids, flow):
            if edge.source not in self._hidden.get(edge.aspect, ()):
                yield edge
        yield from (e for id in ids for e in self._earlier.get((end, id), ()) if e.flow == flow)

    def assets(self, rows: Iterable[Current]) -> Iterable[list[Current]]:
        siblings = self.siblings(row.id for row in rows)
        live = (row for row in self.by_id(siblings).values() if row.exists and not row.removed)
        return grouped((row for row in live if entity_type_of(row.urn) == "dataset"), siblings)

    def _bring_back(self, aspects: list[tuple[int, str, str]]) -> None:
        """Add the edges of earlier aspects, each given by its entity, its name and its digest."""
        self._bodies.fetch(digest for _, _, digest in aspects)
        links = {
            (id, target, name, relationship.name, FLOWS[relationship.lineage])
            for id, name, digest in aspects
            for relationship, target in links_in(
                self._bodies.types.aspect(name), self._bodies.get(digest)
            )
        }
        targets = by_urn(self.connection, {link[1] for link in links})
        for id, target, name, kind, flow in links:
            if target in targets:
                edge = Edge(id, targets[target].id, name, kind, flow)
                self._earlier["source", edge.source].append(edge)
                self._earlier["target", edge.target].append(edge)
                if name == SIBLINGS:
                    self.with_siblings.update(edge[:2])

    def _as_it_was(self, row: Current) -> Current:
        if row.id not in self._then:
            return row
        text, removed = self._then[row.id]
        types, digests, label = self._bodies.types, decode_digests(text), None
        if digests:
            # A dataset goes by its URN, which saves reading a body for each.
            titled = {} if entity_type_of(row.urn) == "dataset" else digests
            title = title_in(titled, self._bodies.get, types)
            label = label_of(row.urn, title, types)
        return row._replace(label=label, aspects=text, removed=removed)
