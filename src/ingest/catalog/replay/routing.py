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
from ingest.catalog.replay.history import START, Checkpoint, Past
from ingest.catalog.replay.moves import Moves
from ingest.catalog.replay.renaming import Renamer, patch_steps
from ingest.catalog.replay.statement import (
    Deletion,
    LiveRuns,
    Span,
    Statement,
    clipped,
    live_spans,
)
from ingest.model.links import Column, holder_of, paths_of, targets_in
from ingest.model.observation import Observation
from ingest.model.urn import PREFIX

# They say where a name is and whether it is in use, so they stay with it.
_OF_THE_NAME = frozenset(["status", "container", "browsePaths", "browsePathsV2"])
# With the aspects that hold a title, they describe the thing itself, and the new name's are newer.
_STRUCTURE = frozenset(["schemaMetadata", "viewProperties", "subTypes", "dataPlatformInstance"])
_NOTHING = Statement()


class Router:
    """Gives entities the statements that are theirs after the live moves."""

    def __init__(self, moves: Moves, live_runs: Mapping[str, LiveRuns], bodies: BodyStore) -> None:
        self.moves, self._live_runs, self._bodies = moves, live_runs, bodies
        self._targets = lru_cache(4096)(self._targets_in)

    def can_resume(self, urn: str, checkpoint: Checkpoint) -> bool:
        """Return whether a replay may start at this checkpoint. It has the names of its time."""
        if checkpoint is START:
            return True
        if urn in self.moves.entities:
            return False
        if self.moves.changed <= checkpoint.seq:
            return True
        named = {urn, *(edit.target for _, edit in checkpoint.edits)}
        named.update(*(self._targets(*each) for each in digests_by_aspect(checkpoint)))
        return not checkpoint.is_routed and named.isdisjoint(self.moves.old_names)

    def route(self, urn: str, pasts: Mapping[str, Past]) -> Past:
        """Return an entity's history, given its own and those of all its `Moves.earlier_names`."""
        own = pasts[urn]
        statements = (span.statement for spans in own.spans.values() for span in spans)
        if len(pasts) == 1 and not (self.moves.out_of(urn) or any(map(self._moved, statements))):
            return own
        routing = _Routing(self, urn, pasts, self._live_runs, self._bodies)
        spans, deletions = routing.spans(), routing.deletions()
        is_routed = any(each != own.spans.get(writer, []) for writer, each in spans.items())
        return Past(spans, deletions, own.checkpoint, is_routed)

    def turning_points(self, urn: str, statement: Statement) -> set[int]:
        """Return the runs from which a statement about `urn` may mean something else."""
        names = self.moves.later_names([urn, *self._moved(statement)])
        return {move.until for name in names for move in self.moves.out_of(name) if move.until}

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

    def _moved(self, statement: Statement) -> set[str]:
        """Return the entities that a statement refers to and that have a live move."""
        named = {edit.target for edit in statement.edits if edit.target}
        given = [*statement.aspects.items(), *statement.notes.items()]
        given += (seen[:2] for seen in statement.observed)
        for change, name, digest in statement.changes:
            if name and digest and change == "PATCH":
                named |= _urns_in_patch(self._bodies.get(digest))
            elif name and digest:
                given.append((name, digest))
        named.update(*(self._targets(*each) for each in given))
        return {urn for urn in named if self.moves.out_of(urn)}

    def _targets_in(self, name: str, digest: str) -> set[str]:
        aspect = self._bodies.types.aspect(name)
        return targets_in(aspect, self._bodies.get(digest)) if paths_of(aspect) else set()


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
        self._types = bodies.types
        self._arrived = max((move.seq for move in self._moves.into(urn)), default=0)
        self._erased = {
            name: [d.seq for d in past.deletions if d.kind == "hard" and _is_live(d, live_runs)]
            for name, past in pasts.items()
        }
        self._described = {
            name
            for writer, spans in (pasts[urn].spans.items() if self._arrived else ())
            for *_, statement in live_spans(spans, live_runs[writer].all)
            for name in statement.aspects
            if name in _STRUCTURE or self._types.aspect(name).title
        }

    def deletions(self) -> list[Deletion]:
        """Return the entity's deletes. To lose its name counts as a soft one."""
        # A hard delete of an earlier bearer of the name must not take what has moved in since.
        own = self._pasts[self._urn].deletions
        kept = [d for d in own if d.kind != "hard" or d.seq > self._arrived]
        moves = (move for move in self._moves.out_of(self._urn) if not move.old_column)
        return [*kept, *(Deletion(move.seq, move.writer, "soft") for move in moves)]

    def spans(self) -> dict[str, list[Span]]:
        """Return the entity's spans, by writer."""
        layers: dict[str, list[list[Span]]] = defaultdict(list)
        for name in [*sorted(self._pasts.keys() - {self._urn}), self._urn]:
            for writer, spans in self._pasts[name].spans.items():
                own = [*self._pieces(name, spans)]
                if name == self._urn or not all(each.statement.is_empty for each in own):
                    layers[writer].append(own)
                elif edits := [each for each in own if each.statement.edits]:
                    layers[writer].append(edits)
        return {writer: _overlaid(each) for writer, each in layers.items()}

    def _pieces(self, name: str, spans: Sequence[Span]) -> Iterator[Span]:
        """Yield the parts of one writer's spans about `name` that belong to the entity."""
        erased = {seq for each in self._erased.values() for seq in each}
        for span in spans:
            cuts = sorted(self._router.turning_points(name, span.statement) | erased)
            for start, end in pairwise([0, *cuts, None]):
                for since, until, statement in clipped([span], start or 0, end):
                    if (share := self._share(name, statement, since)) != _NOTHING:
                        yield Span(since, until, share)

    def _share(self, name: str, statement: Statement, seq: int) -> Statement:
        """Return the part of a statement that belongs to the entity."""
        if statement.inherits or statement.retires:
            # It concerns whatever its writer has said of the name, wherever that is by now.
            return statement
        if self._is_erased(name, seq):
            return _NOTHING
        place = Column(name, "")
        bearer = self._moves.follow(place, seq).urn
        observed = [
            seen
            for seen in statement.observed
            # A log shows a rename as a drop of the old name.
            if (name if seen.drops else self._moves.follow(place, seq, seen.time).urn) == self._urn
        ]
        if name == self._urn != bearer:
            return replace(self._staying(statement), observed=observed)
        if name != self._urn:
            statement = self._leaving(statement) if bearer == self._urn else _NOTHING
        return self._router.renamed(name, replace(statement, observed=observed), seq)

    def _is_erased(self, name: str, seq: int) -> bool:
        """Return whether a hard delete took a statement, before the last move into the entity."""
        for move in self._moves.path(Column(name, ""), seq):
            if any(seq < at < move.seq for at in self._erased.get(name, ())):
                return True
            name, seq = move.new, max(seq, move.seq)
        return name == self._urn and any(seq < at < self._arrived for at in self._erased[name])

    def _staying(self, statement: Statement) -> Statement:
        """Return what stays with an old name: the last that its sources listed under it."""
        if statement.lists:
            return statement
        return Statement(
            aspects={n: digest for n, digest in statement.aspects.items() if _is_of_name(n)},
            changes=[change for change in statement.changes if _is_of_name(change[1])],
            protected=statement.protected,
        )

    def _leaving(self, statement: Statement) -> Statement:
        """Return what goes to the new name. A source that listed the old one lists that anew."""

        def leaves(name: str | None) -> bool:
            return not _is_of_name(name) and name not in self._described

        if statement.lists:
            return _NOTHING
        return replace(
            statement,
            aspects={name: digest for name, digest in statement.aspects.items() if leaves(name)},
            notes={name: d for name, d in statement.notes.items() if not _is_of_name(name)},
            changes=[change for change in statement.changes if leaves(change[1])],
        )


def _is_live(deletion: Deletion, live_runs: Mapping[str, LiveRuns]) -> bool:
    return deletion.seq in live_runs[deletion.writer].all


def _is_of_name(aspect: str | None) -> bool:
    return aspect is None or aspect in _OF_THE_NAME or aspect.endswith("Key")


def _overlaid(layers: Sequence[Sequence[Span]]) -> list[Span]:
    """Return one writer's spans about several names as one history. The last layer is on top."""
    if len(layers) == 1:
        return [*layers[0]]
    bounds = sorted({seq for spans in layers for span in spans for seq in span[:2] if seq})
    found: dict[int, list[Statement]] = defaultdict(list)
    places = {seq: place for place, seq in enumerate(bounds)}
    for since, until, statement in (span for spans in layers for span in spans):
        for start in bounds[places[since] : places[until] if until else None]:
            found[start].append(statement)
    ends = dict(pairwise(bounds))
    return [Span(start, ends.get(start), reduce(_laid, found[start])) for start in sorted(found)]


def _laid(lower: Statement, upper: Statement) -> Statement:
    """Return one statement for two that a run made about two names of one entity."""
    says_more = upper.lists or upper.annotates or not lower.annotates
    return replace(
        upper if says_more else lower,
        aspects=lower.aspects | upper.aspects,
        notes=lower.notes | upper.notes,
        changes=lower.changes + upper.changes,
        observed=lower.observed + upper.observed,
        edits=lower.edits + upper.edits,
        protected=upper.protected,
    )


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
