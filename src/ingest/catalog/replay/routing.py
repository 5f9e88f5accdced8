"""An entity's history across its names: what was said of it, under today's names. Pure.

Nothing stored is rewritten for a rename. Each replay routes the statements anew, so a rename rolls
back like anything else.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from ingest.catalog.replay.checkpoint import digests_by_aspect
from ingest.catalog.replay.claim import BodyStore, Digests
from ingest.catalog.replay.history import START, Past
from ingest.catalog.replay.merge import merge
from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.renaming import Renamer, patch_steps
from ingest.catalog.replay.shares import NOTHING, Erasure, leaving, observing, staying
from ingest.catalog.replay.statement import (
    Deletion,
    LiveRuns,
    Span,
    Statement,
    clipped,
    live_spans,
)
from ingest.model.links import Column, holder_of, may_refer, paths_of, targets_in
from ingest.model.observation import Observation
from ingest.model.urn import PREFIX

# With the aspects that hold a title, they describe the thing itself, and the new name's are newer.
_STRUCTURE = frozenset(["schemaMetadata", "viewProperties", "subTypes", "dataPlatformInstance"])
# A dataset's URN has its name. The rest of its properties may be anyone's annotations.
_PROPERTIES, _NAMES = "datasetProperties", ("name", "qualifiedName")


class Router:
    """Gives entities the statements that are theirs after the live moves."""

    def __init__(self, moves: Moves, live_runs: Mapping[str, LiveRuns], bodies: BodyStore) -> None:
        self.moves, self._live_runs, self._bodies = moves, live_runs, bodies
        self._targets = lru_cache(4096)(self._targets_in)

    def can_resume(self, urn: str, past: Past) -> bool:
        """Return whether a replay may start at the checkpoint, which has the names of its time."""
        moves, checkpoint = self.moves, past.checkpoint
        if checkpoint is START or not moves:
            return True
        if moves.renamed([urn]):
            if moves.changed > checkpoint.seq or not checkpoint.stated:
                return False
            known = self.described(Past({}, [], checkpoint))
            return self.described(past) == known and not self.is_deleted_old_name(urn, past)
        if moves.changed <= checkpoint.seq:
            return True
        named = {urn, *(edit.target for _, edit in checkpoint.edits if edit.target)}
        named.update(*(self._targets(*each) for each in digests_by_aspect(checkpoint)))
        moves.prefetch(named)
        changes = (move.changed for name in named for move in moves.naming(name))
        return not checkpoint.is_routed and max(changes, default=0) <= checkpoint.seq

    def is_deleted_old_name(self, urn: str, past: Past) -> bool:
        """Return whether something has moved on from a name that has been hard-deleted."""
        return any(d.kind == "hard" for d in past.deletions) and bool(self.moves.out_of(urn))

    def described(self, past: Past) -> set[str]:
        """Return the aspects that describe a thing itself, and were given under its own name."""
        saved = (past.checkpoint.stated or START).writers.values()
        given = {name for writer in saved for name in writer.last_stated}
        for writer, spans in past.spans.items():
            for *_, statement in live_spans(spans, self._live_runs[writer].all):
                given.update(statement.aspects)
        titled = {name for name in given if self._bodies.types.aspect(name).title}
        return (given & _STRUCTURE) | (titled - {_PROPERTIES})

    def route(self, urn: str, pasts: Mapping[str, Past], *, always: bool = False) -> Past:
        """Return an entity's history, given its own and those of all its `Moves.earlier_names`.

        With `always`, what hard deletes have made void is left out even if no move concerns it.
        """
        own = pasts[urn]
        statements = (span.statement for spans in own.spans.values() for span in spans)
        if not (always or len(pasts) > 1 or self.moves.out_of(urn) or self._moved(*statements)):
            return own
        routing = _Routing(self, urn, pasts, self._live_runs, self._bodies)
        spans, deletions = routing.spans(), routing.deletions()
        is_routed = any(each != own.spans.get(writer, []) for writer, each in spans.items())
        return Past(spans, deletions, own.checkpoint, is_routed)

    def pieces(self, urn: str, spans: Iterable[Span], erasure: Erasure) -> Iterator[Span]:
        """Yield what hard deletes have left of spans about `urn`, cut where a name is reused.

        So all the runs of one piece mean the same by it.
        """
        for span in spans:
            names = self.moves.later_names([urn, *self._moved(span.statement)])
            ends = {move.until for name in names for move in self.moves.out_of(name) if move.until}
            for start, end in pairwise([0, *sorted(ends | erasure.seqs), None]):
                for since, until, statement in clipped([span], start or 0, end):
                    if (left := erasure.left_of(urn, statement, since)) is not NOTHING:
                        yield Span(since, until, left)

    def renamed(self, urn: str, statement: Statement, seq: int) -> Statement:
        """Return a statement that the run at `seq` made about `urn`, with today's names in it."""
        if not (self.moves.out_of(urn) or self._moved(statement)):
            return statement
        renamer = Renamer(urn, partial(self.moves.follow, seq=seq))

        def bodies(digests: Digests, *, are_notes: bool) -> Digests:
            return {n: self._body(renamer, n, d, is_note=are_notes) for n, d in digests.items()}

        return replace(
            statement,
            aspects=bodies(statement.aspects, are_notes=False),
            notes=bodies(statement.notes, are_notes=True),
            changes=[self._change(renamer, *change) for change in statement.changes],
            observed=[o for seen in statement.observed if (o := self._observed(urn, seen, seq))],
            edits=[*map(renamer.edit, statement.edits)],
        )

    def _observed(self, urn: str, seen: Observation, seq: int) -> Observation | None:
        renamer = Renamer(urn, partial(self.moves.follow, seq=seq, time=seen.time))
        digest = self._body(renamer, seen.aspect, seen.body)
        # The logged rename itself fed the new name from the old, and outdates nothing.
        if digest != seen.body and self._bodies.get(digest).get("upstreams") == []:
            return None
        return seen._replace(body=digest)

    def _change(
        self, renamer: Renamer, change: str, name: str | None, digest: str | None
    ) -> tuple[str, str | None, str | None]:
        if name and digest and change != "PATCH":
            digest = self._body(renamer, name, digest)
        elif name and digest and paths_of(aspect := self._bodies.types.aspect(name)):
            digest = self._put(digest, renamer.patch(aspect, self._bodies.get(digest)))
        return change, name, digest

    def _body(self, renamer: Renamer, name: str, digest: str, *, is_note: bool = False) -> str:
        aspect = self._bodies.types.aspect(name)
        # A schema says which columns there were, so only what annotates them is renamed.
        columns = bool(aspect.columns) and (is_note or not aspect.rosters)
        if not (columns or any(map(self.moves.out_of, self._targets(name, digest)))):
            return digest
        return self._put(digest, renamer.body(aspect, self._bodies.get(digest), columns=columns))

    def _put(self, digest: str, body: Any) -> str:
        return digest if body == self._bodies.get(digest) else self._bodies.put(body)

    def named_in(self, *statements: Statement) -> set[str]:
        """Return the entities that these statements refer to, if only to remove a reference."""
        named = set[str]()
        for statement in statements:
            named.update(edit.target for edit in statement.edits if edit.target)
            given = [*statement.aspects.items(), *statement.notes.items()]
            given += (seen[:2] for seen in statement.observed)
            for change, name, digest in statement.changes:
                if name and digest and change == "PATCH":
                    named |= _urns_in_patch(self._bodies.get(digest))
                elif name and digest:
                    given.append((name, digest))
            named.update(*(self._targets(*each) for each in given))
        return named

    def _moved(self, *statements: Statement) -> set[str]:
        self.moves.prefetch(named := self.named_in(*statements))
        return {urn for urn in named if self.moves.out_of(urn)}

    def _targets_in(self, name: str, digest: str) -> set[str]:
        aspect = self._bodies.types.aspect(name)
        return targets_in(aspect, self._bodies.get(digest)) if may_refer(aspect) else set()


class _Routing:
    """Gathers the statements and the deletions of one entity."""

    def __init__(
        self,
        router: Router,
        urn: str,
        pasts: Mapping[str, Past],
        live_runs: Mapping[str, LiveRuns],
        bodies: BodyStore,
    ) -> None:
        self._router, self._moves, self._urn, self._pasts = router, router.moves, urn, pasts
        self._bodies = bodies
        self._arrived = max((move.seq for move in self._moves.into(urn)), default=0)
        deletions = {name: past.deletions for name, past in pasts.items()}
        self._erasure = Erasure(self._moves, deletions, live_runs)
        self._described = router.described(pasts[urn]) if self._arrived else set()

    def deletions(self) -> list[Deletion]:
        """Return the entity's deletes since a move last brought it something.

        To lose its name counts as a soft one.
        """
        moves = (move for move in self._moves.out_of(self._urn) if not move.old_column)
        lost = (Deletion(move.seq, move.writer, "soft") for move in moves)
        return [d for d in (*self._pasts[self._urn].deletions, *lost) if d.seq > self._arrived]

    def spans(self) -> dict[str, list[Span]]:
        """Return the entity's spans, by writer."""
        layers: dict[str, list[list[Span]]] = defaultdict(list)
        for name in [*sorted(self._pasts.keys() - {self._urn}), self._urn]:
            for writer, spans in self._pasts[name].spans.items():
                own = [
                    Span(since, until, share)
                    for since, until, statement in self._router.pieces(name, spans, self._erasure)
                    if (share := self._share(name, statement, since)) is not NOTHING
                ]
                # To retire the system that listed an old name must not take the new one along.
                if name != self._urn and not any(_says_something(span.statement) for span in own):
                    own = [span for span in own if not span.statement.retires]
                if own or name == self._urn:
                    layers[writer].append(own)
        return {writer: self._overlaid(each) for writer, each in layers.items()}

    def _share(self, name: str, statement: Statement, seq: int) -> Statement:
        """Return the part of a statement that belongs to the entity."""
        if statement.inherits or statement.retires:
            # It concerns whatever its writer has said of the name, wherever that is by now.
            return statement
        place = Column(name, "")
        bearer = self._moves.follow(place, seq).urn
        observed = [
            seen
            for seen in statement.observed
            # A log shows a rename as a drop of the old name.
            if (name if seen.drops else self._moves.follow(place, seq, seen.time).urn) == self._urn
        ]
        if name == self._urn != bearer:
            statement = staying(statement)
        elif name != self._urn:
            statement = self._arriving(leaving(statement)) if bearer == self._urn else NOTHING
        if (statement := observing(statement, observed)) is NOTHING:
            return NOTHING
        return self._router.renamed(name, statement, seq)

    def _arriving(self, statement: Statement) -> Statement:
        """Return what was said under an old name, less what the new name's description outdates."""

        def unnamed(name: str | None, digest: str) -> str:
            if name != _PROPERTIES:
                return digest
            body = self._bodies.get(digest)
            return self._bodies.put({key: body[key] for key in body if key not in _NAMES})

        if not (statement.aspects or statement.changes):
            return statement
        outdated = self._described
        return replace(
            statement,
            aspects={n: unnamed(n, d) for n, d in statement.aspects.items() if n not in outdated},
            changes=[
                (change, name, unnamed(name, digest) if digest and change != "PATCH" else digest)
                for change, name, digest in statement.changes
                if change == "PATCH" or name not in outdated
            ],
        )

    def _overlaid(self, layers: Sequence[Sequence[Span]]) -> list[Span]:
        """Return one writer's spans about several names as one history, the last layer on top."""
        if len(layers) == 1:
            return [*layers[0]]
        bounds = sorted({seq for spans in layers for span in spans for seq in span[:2] if seq})
        found: dict[int, list[Statement]] = defaultdict(list)
        places = {seq: place for place, seq in enumerate(bounds)}
        for since, until, statement in (span for spans in layers for span in spans):
            for start in bounds[places[since] : places[until] if until else None]:
                found[start].append(statement)
        ends = dict(pairwise(bounds))
        return [Span(at, ends.get(at), reduce(self._laid, found[at])) for at in sorted(found)]

    def _laid(self, lower: Statement, upper: Statement) -> Statement:
        """Return one statement for two that a run made about two names of one entity."""
        says_more = upper.lists or upper.annotates or not lower.annotates
        return replace(
            upper if says_more else lower,
            aspects=self._merged(lower.aspects, upper.aspects),
            notes=self._merged(lower.notes, upper.notes),
            changes=lower.changes + upper.changes,
            observed=lower.observed + upper.observed,
            edits=lower.edits + upper.edits,
            protected=upper.protected,
        )

    def _merged(self, lower: Digests, upper: Digests) -> Digests:
        bodies, both = self._bodies, lower | upper
        for name in lower.keys() & upper.keys():
            histories = [[(0, bodies.get(lower[name]))], [(1, bodies.get(upper[name]))]]
            both[name] = bodies.put(merge(bodies.types.aspect(name), histories))
        return both


def _says_something(statement: Statement) -> bool:
    return bool(not statement.is_empty or statement.edits or statement.inherits)


def _urns_in_patch(patch: Any) -> set[str]:
    operations = patch["patch"] if isinstance(patch, dict) else patch
    return {*map(holder_of, _urns_in([[patch_steps(each), each] for each in operations]))}


def _urns_in(value: Any) -> Iterable[str]:
    if isinstance(value, str):
        return [value] if value.startswith(PREFIX) else []
    children = value.values() if isinstance(value, dict) else value
    return (
        [urn for each in children for urn in _urns_in(each)] if type(value) in (dict, list) else []
    )
