"""Finds who says each thing that the catalog shows of an entity."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, case, select

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.inheritance.loading import Loader
from ingest.catalog.read.inherited import ColumnName, MarkReader
from ingest.catalog.read.names import find
from ingest.catalog.replay.claim import Claim
from ingest.catalog.replay.edits import edited
from ingest.catalog.replay.facts import CATEGORY_OF, Fact, Facts, facts_in
from ingest.catalog.replay.observed import Sighting
from ingest.catalog.replay.statement import Edit
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.moves import load_moves
from ingest.catalog.store.runs import PERSON, iso_time
from ingest.catalog.store.tables import run, statement
from ingest.catalog.write.refold import fold_stored
from ingest.model.links import column_of
from ingest.model.propagation import PROPAGATION, STOPS

_BLAMED = (
    "description",
    "owner",
    "tag",
    "term",
    "domain",
    "link",
    "upstream",
    "downstream",
    "column edge",
    "dependency",
    "reference",
    "deprecation",
    "stopped tag",
    "stopped term",
    "property",
)


class Author(msgspec.Struct):
    pipeline: str
    run_id: str
    """The run since which it has said so."""
    time: str
    suggested_by: str | None = None
    """Whose suggestion it was, if `pipeline` is the person who accepted one."""


class Blamed(msgspec.Struct):
    """Says who gave one owner, tag, description or edge."""

    category: str
    kind: str
    column: str
    item: str
    value: Any
    aspect: str
    by: list[Author]
    hidden: bool = False
    """A source says it or the column would inherit it, but the edit in `by` keeps it away."""
    origin: ColumnName | msgspec.UnsetType = msgspec.UNSET
    """If it comes from upstream or from a sibling, the column of which `by` say it."""
    path: list[ColumnName] | msgspec.UnsetType = msgspec.UNSET
    """From the origin to this column."""


def blame(connection: Connection, name: str, *, referred: bool = False) -> list[Blamed]:
    """List what the entity shows, each with who says so. `referred` is as for `find`."""
    row, others = find(connection, name, referred=referred), _Others(connection)
    own = _Blamer(connection, row.urn).report()
    found = [blamed for blamed in own if blamed.aspect != STOPS]
    found += [*others.stops(row, found), *others.marks(row, found)]
    return sorted(found, key=_order)


def hidden_items(connection: Connection, urn: str) -> list[Blamed]:
    """List what a source says of the entity and a person's edit hides, and its columns' stops."""
    names, found = load_moves(connection).earlier_names([urn]), []
    edited_by = select(statement.c.writer).where(statement.c.urn.in_(names))
    if connection.scalar(edited_by.where(statement.c.writer.startswith(PERSON)).limit(1)):
        report = _Blamer(connection, urn).report()
        found = [blamed for blamed in report if blamed.hidden and blamed.aspect != STOPS]
    row = by_urn(connection, [urn]).get(urn)
    return [*found, *(_Others(connection).stops(row, found) if row else ())]


def _order(blamed: Blamed) -> tuple[str, int, str]:
    return blamed.column, _BLAMED.index(blamed.kind), blamed.item


class _Others:
    """Finds what an entity's columns owe to other entities: upstream ones, and its siblings."""

    def __init__(self, connection: Connection) -> None:
        self._loader = Loader(connection)
        self._report = cache(lambda urn: _Blamer(connection, urn).report())

    def stops(self, row: Current, own: list[Blamed]) -> Iterator[Blamed]:
        """Yield each stop as a hidden label, unless `own` has that label as hidden already."""
        (asset,) = self._loader.load_assets([row.id])
        told = {(asset.key(each.column), each.item) for each in own if each.hidden}
        for member in (each for each in asset.members if STOPS in each.digests):
            for stop in self._report(member.urn):
                key = asset.key(stop.column)
                if stop.aspect == STOPS and not stop.hidden and (key, stop.item) not in told:
                    kind, column = stop.kind.split()[-1], asset.names.get(key, stop.column)
                    yield replace(stop, kind=kind, column=column, hidden=True)

    def marks(self, row: Current, own: list[Blamed]) -> Iterator[Blamed]:
        """Yield the marks of the entity's columns that are not among `own`."""
        marks, reader = self._loader.marks_of(row.urn), MarkReader(self._loader)
        (asset,) = self._loader.load_assets([row.id])
        told = {(asset.key(each.column), each.item) for each in own if not each.hidden}
        for key in marks.columns:
            for mark in reader.at(marks, marks.name(key)):
                item, text = ("", mark.value) if mark.kind == "description" else (mark.value, None)
                if mark.inherited or (key, item) not in told:
                    fact = Fact(mark.kind, mark.origin.column, item)
                    said = [*self._sayings(mark.origin.dataset, fact, text)]
                    by = [*{a.pipeline: a for _, each in said for a in each.by}.values()]
                    aspect = said[0][1].aspect if said else ""
                    origin = mark.origin
                    if said and not mark.inherited:
                        origin = ColumnName(column_of(said[0][0]).urn, origin.column)
                    about = mark.kind, marks.name(key), item, text, aspect, by, False
                    yield Blamed(CATEGORY_OF[mark.kind], *about, origin, [origin, *mark.path[1:]])

    def _sayings(self, urn: str, fact: Fact, text: str | None) -> Iterator[tuple[str, Blamed]]:
        """Yield the entities of an asset that say this of a column, each with who says so."""
        self._loader.learn(urns=[urn])
        (asset,) = self._loader.load_assets([self._loader.ids[urn]])
        wanted = fact.kind, asset.key(fact.column), fact.item, text
        for row in (*asset.members, *asset.field_entities):
            for each in self._report(row.urn) if row.exists else ():
                key = asset.key(each.column or column_of(row.urn).name)
                if not each.hidden and (each.kind, key, each.item, each.value) == wanted:
                    yield row.urn, each


class _Blamer:
    def __init__(self, connection: Connection, urn: str) -> None:
        self._connection, self._urn = connection, urn
        self._state, self._bodies = fold_stored(connection, urn, whole=True)
        self._facts = cache(lambda name, digest: self._facts_of(name, self._bodies.get(digest)))
        self._owners: dict[int, str] = {}
        """The writer that now owns what a run said, which after a rename is not the run's own."""

    def report(self) -> list[Blamed]:
        found: list[tuple[Blamed, list[int]]] = []
        aspects = self._state.aspects
        for name in sorted({*aspects, *self._state.unedited}):
            shown = self._facts(name, aspects[name]) if name in aspects else {}
            said, hiders = defaultdict(list), self._hiders(name)
            for fact, value, seq in self._sayings(name):
                said[fact].append((value, seq))
            for fact in {**shown, **said}:
                hidden = fact not in shown
                if hidden:
                    seqs = [hiders[fact]] if fact in hiders else []
                else:
                    seqs = [s for v, s in said[fact] if fact.kind == "owner" or v == shown[fact]]
                if seqs and _is_blamed(name, fact):
                    value = None if hidden or shown[fact] is True else shown[fact]
                    blamed = Blamed(CATEGORY_OF[fact.kind], *fact, value, name, [], hidden)
                    found.append((blamed, seqs))
        authors = self._authors({seq for _, seqs in found for seq in seqs})
        for blamed, seqs in found:
            by_writer = {authors[seq].pipeline: authors[seq] for seq in sorted(seqs, reverse=True)}
            blamed.by = [*reversed(by_writer.values())]
        return sorted((blamed for blamed, _ in found), key=_order)

    def _facts_of(self, name: str, body: Any) -> Facts:
        aspect = self._bodies.types.aspect(name)
        if not isinstance(body, dict):
            return {}
        return facts_in(aspect, aspect.blank_body() | body, self._urn, structure=False)

    def _sayings(self, name: str) -> Iterator[tuple[Fact, Any, int]]:
        state = self._state
        for writer, claims in state.writers.items():
            for claim in (c for c in claims if c in state.merged and name in c.aspects):
                for fact, value in self._facts(name, claim.aspects[name]).items():
                    if _is_blamed(name, fact):
                        if claim is claims.seen:
                            since = self._first_seen(claims.sightings, name, fact)
                        else:
                            since = self._since(claim, name, fact)
                        self._owners[since] = writer
                        yield fact, value, since
        for seq, edit in state.edits:
            if edit.aspect == name and edit.verb in ("add", "set"):
                alone = edited(self._bodies.types.aspect(name), None, edit, "")
                for fact, value in self._facts_of(name, alone).items():
                    yield fact, value, seq

    def _since(self, claim: Claim, name: str, fact: Fact) -> int:
        value, since = self._facts(name, claim.aspects[name])[fact], 0
        for seq, aspects in reversed(claim.past):
            if name not in aspects or self._facts(name, aspects[name]).get(fact) != value:
                break
            since = seq
        return since

    def _first_seen(self, sightings: list[Sighting], name: str, fact: Fact) -> int:
        return min(
            first_run
            for seen, first_run, _ in sightings
            if seen.aspect == name and fact in self._facts(name, seen.body)
        )

    def _hiders(self, name: str) -> dict[Fact, int]:
        """Map each fact that the sources give in this aspect to the last edit that hides it."""
        edits = [(seq, edit) for seq, edit in self._state.edits if edit.aspect == name]
        digest, hiders = self._state.unedited.get(name), dict[Fact, int]()
        if not digest or not any(_can_hide(edit) for _, edit in edits):
            return hiders
        body, said = self._bodies.get(digest), self._facts(name, digest).keys()
        shown = set(said)
        for seq, edit in edits:
            body = edited(self._bodies.types.aspect(name), body, edit, "")
            left = said & self._facts_of(name, body).keys()
            hiders |= dict.fromkeys(shown - left, seq)
            shown = left
        return hiders

    def _authors(self, seqs: set[int]) -> dict[int, Author]:
        report = case((run.c.kind == "edit", run.c.report))
        query, found = select(run.c.seq, run.c.writer, run.c.id, run.c.ended_at, report), {}
        for some in chunks(seqs):
            rows = self._connection.execute(query.where(run.c.seq.in_(some)))
            for seq, writer, id, time, text in rows:
                suggester = msgspec.json.decode(text or "{}").get("suggested_by")
                found[seq] = Author(self._owners.get(seq, writer), id, iso_time(time), suggester)
        return found


def _is_blamed(aspect: str, fact: Fact) -> bool:
    if fact.kind == "property":
        return aspect == PROPAGATION
    return fact.kind in _BLAMED and aspect != "browsePathsV2"


def _can_hide(edit: Edit) -> bool:
    """Return whether an edit can hide what a source says.

    Stored catalogs hold edits that set a description to nothing.
    """
    return edit.verb in ("hide", "unlink") or (edit.verb == "set" and not edit.value)
