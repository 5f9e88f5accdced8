"""The tags, terms and descriptions that columns inherit along lineage.

An update has two passes. The first only takes marks away: those that nothing upstream offers any
more within as few hops. What is left rests on columns' own marks, so none lives on in a cycle.
The second adds and shortens marks until nothing changes.
"""

from collections.abc import Callable

from msgspec.structs import replace
from pyroaring import BitMap

from ingest.catalog.index.assets.members import SIBLINGS, load_siblings
from ingest.catalog.index.derived import (
    COLUMN_DESCRIPTIONS,
    Derivation,
    having_derived,
    save_derived,
)
from ingest.catalog.index.entries import KEY, Term, inherited_terms
from ingest.catalog.index.inheritance.bodies import LINEAGE, NOTES, SCHEMA
from ingest.catalog.index.inheritance.loading import LABELS, Asset, Loader
from ingest.catalog.index.inheritance.marks import DESCRIPTION, KIND, NO_MARKS, Marks
from ingest.catalog.index.inheritance.rules import marks_for, prepare
from ingest.catalog.index.postings import ids_of, union
from ingest.catalog.store.bodies import canonical
from ingest.catalog.store.bulk import chunks
from ingest.model.propagation import PROPAGATION, STOPS

_AT_A_TIME = 400


def update_inheritance(derivation: Derivation) -> None:
    """Bring what is inherited into line with the entities that have changed."""
    _Update(derivation).run()


class _Update:
    def __init__(self, derivation: Derivation) -> None:
        self._connection, self._postings = derivation.connection, derivation.postings
        self._changed = derivation.changed
        self._loader = Loader(derivation.connection, derivation.bodies)
        self._may_gain = BitMap()
        self._redescribed = BitMap()
        """Those whose descriptions may change. A label on its way leaves the others' alone."""

    def run(self) -> None:
        self._redescribed = self._affected()
        self._spread(self._redescribed.copy(), self._retract)
        self._spread(self._may_gain, self._extend)

    def _affected(self) -> BitMap:
        """Return the entities whose marks may change even if no upstream marks do."""
        changed, loader = self._changed, self._loader
        regrouped = changed.among(KEY, SIBLINGS) | changed.unlinked[SIBLINGS]
        # Own descriptions and modes are not among the marks, and yet readers depend on them.
        passing_on = regrouped | changed.among(SCHEMA, COLUMN_DESCRIPTIONS) | self._remoded()
        affected = changed.among(NOTES, STOPS, *LINEAGE)
        affected |= union(changed.unlinked[name] for name in (KEY, *LINEAGE))
        affected |= loader.holders_of(changed.among(KEY, *LABELS))
        for ids in chunks(passing_on):
            group = self._with_siblings(BitMap(ids))
            affected |= group | loader.fed_by(group)
        for ids in chunks(changed.among(KEY, *LINEAGE)):
            affected |= loader.written_by(ids)
        return affected

    def _with_siblings(self, ids: BitMap) -> BitMap:
        return ids | BitMap(load_siblings(self._connection, ids).keys())

    def _remoded(self) -> BitMap:
        """Return the entities that have a label whose mode has changed."""
        self._loader.learn(labels := self._changed.among(PROPAGATION))
        urns = [self._loader.rows[id].urn for id in labels]
        return union(ids_of(self._connection, facet, *urns) for facet in ("tag", "term"))

    def _spread(self, pending: BitMap, visit: Callable[[BitMap], BitMap]) -> None:
        """Visit these entities, and then the readers of each that a visit changes."""
        while pending:
            following = BitMap()
            for ids in map(BitMap, chunks(pending.copy(), _AT_A_TIME)):
                pending -= ids
                self._loader.trim()
                following |= self._loader.fed_by(visit(ids)) - pending
            pending = following

    def _retract(self, ids: BitMap) -> BitMap:
        # An entity that has just joined an asset lacks the marks that its siblings have.
        siblings = BitMap(load_siblings(self._connection, ids).keys())
        marked = having_derived(self._connection, KIND, ids | siblings)
        unmarked = ids - marked
        self._may_gain |= (unmarked & siblings) | self._loader.markable(unmarked - siblings)
        return self._revise(marked, only_retracts=True)

    def _extend(self, ids: BitMap) -> BitMap:
        return self._revise(ids, only_retracts=False)

    def _revise(self, ids: BitMap, *, only_retracts: bool) -> BitMap:
        """Work out the marks of these entities' assets anew, and return the ids that change."""
        loader, texts = self._loader, dict[int, str | None]()
        assets, describing = loader.load_assets(ids), BitMap()
        redescribed = {asset for asset in assets if self._is_redescribed(asset)}
        for asset, flows in prepare(loader, assets, redescribed).items():
            due = marks_for(loader, asset, flows, redescribes=asset in redescribed)
            for row in asset.members:
                old = loader.marks[row.id]
                new = _still_held(old, due) if only_retracts else due
                if only_retracts and new != due:
                    self._may_gain.add(row.id)
                if new != old:
                    loader.marks[row.id] = new
                    self._note_rewrite(row.id, old, new)
                    texts[row.id] = canonical(new).decode() if new else None
                    self._postings.move(row.id, _terms(old), _terms(new))
                    if asset in redescribed and _passes_other_descriptions(old, new):
                        describing.add(row.id)
        save_derived(self._connection, KIND, texts)
        self._redescribed |= loader.fed_by(describing)
        return BitMap(texts)

    def _note_rewrite(self, id: int, old: Marks, new: Marks) -> None:
        """Keep what the change feed needs to tell which columns have become sensitive."""
        changed = self._changed
        if id not in changed.remarked and (columns := self._loader.sensitive(old)):
            changed.sensitive_before[id] = columns
        changed.remarked.add(id)
        if self._loader.sensitive(new):
            changed.may_be_sensitive.add(id)

    def _is_redescribed(self, asset: Asset) -> bool:
        # Without a schema, a column's spelling comes from the edges that bring its marks.
        return not asset.names or any(row.id in self._redescribed for row in asset.members)


def _passes_other_descriptions(old: Marks, new: Marks) -> bool:
    described = new.descriptions()
    return described != old.descriptions() or any(old.name(k) != new.name(k) for k in described)


def _still_held(old: Marks, due: Marks) -> Marks:
    """Return those of the old marks that are still due within as few hops."""
    columns = {}
    for key, marks in old.columns.items():
        offered = due.columns.get(key, {})
        if kept := {n: m for n, m in marks.items() if n in offered and offered[n].hops <= m.hops}:
            columns[key] = kept
    names = {key: name for key, name in due.names.items() if key in columns}
    return replace(due, columns=columns, names=names) or NO_MARKS


def _terms(marks: Marks) -> frozenset[Term]:
    labels = frozenset[str]().union(*marks.columns.values())
    texts = [mark.text for mark in marks.descriptions().values()]
    return inherited_terms(labels - {DESCRIPTION}, frozenset(texts))
