"""Finds who says each thing that the catalog shows of an entity."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, select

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
)


class Author(msgspec.Struct):
    pipeline: str
    run_id: str
    """The run since which it has said so."""
    time: str


class Blamed(msgspec.Struct):
    category: str
    kind: str
    column: str
    item: str
    value: Any
    aspect: str
    by: list[Author]
    hidden: bool = False
    """A source says it, but the edit in `by` hides it."""


def blame(connection: Connection, name: str, *, referred: bool = False) -> list[Blamed]:
    """List what the entity shows, each with who says so. `referred` is as for `find`."""
    return _Blamer(connection, find(connection, name, referred=referred).urn).report()


def hidden_items(connection: Connection, urn: str) -> list[Blamed]:
    """List what a source says of the entity and a person's edit hides."""
    names = load_moves(connection).earlier_names([urn])
    edited_by = select(statement.c.writer).where(statement.c.urn.in_(names))
    if not connection.scalar(edited_by.where(statement.c.writer.startswith(PERSON)).limit(1)):
        return []
    return [blamed for blamed in _Blamer(connection, urn).report() if blamed.hidden]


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
                if seqs and fact.kind in _BLAMED and name != "browsePathsV2":
                    value = None if hidden or shown[fact] is True else shown[fact]
                    blamed = Blamed(CATEGORY_OF[fact.kind], *fact, value, name, [], hidden)
                    found.append((blamed, seqs))
        authors = self._authors({seq for _, seqs in found for seq in seqs})
        for blamed, seqs in found:
            by_writer = {authors[seq].pipeline: authors[seq] for seq in sorted(seqs, reverse=True)}
            blamed.by = [*reversed(by_writer.values())]
        listed = (blamed for blamed, _ in found)
        return sorted(listed, key=lambda b: (b.column, _BLAMED.index(b.kind), b.item))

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
                    if fact.kind in _BLAMED:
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
        query = select(run.c.seq, run.c.writer, run.c.id, run.c.ended_at)
        return {
            seq: Author(self._owners.get(seq, writer), id, iso_time(time))
            for some in chunks(seqs)
            for seq, writer, id, time in self._connection.execute(query.where(run.c.seq.in_(some)))
        }


def _can_hide(edit: Edit) -> bool:
    """Return whether an edit can hide what a source says.

    Stored catalogs hold edits that set a description to nothing.
    """
    return edit.verb in ("hide", "unlink") or (edit.verb == "set" and not edit.value)
