"""What one writer says of one entity, after a replay of its live runs."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ingest.catalog.replay.merge import History
from ingest.catalog.replay.statement import LiveRuns, Span, Statement, within
from ingest.model import ModelError
from ingest.model.patch import apply_patch
from ingest.model.registry import Registry

Digests = dict[str, str]
_LINEAGE = "upstreamLineage"


class BodyStore(Protocol):
    """Gives the body for a digest, and the digest for a new body."""

    types: Registry
    """What the bodies of each aspect mean."""

    def get(self, digest: str, /) -> Any: ...
    def put(self, body: Any, /) -> str: ...


class Remark(NamedTuple):
    """Holds something that the run at `seq` should report about an aspect."""

    seq: int
    kind: Literal["kept", "refused"]
    aspect: str
    reason: str = ""


class SavedClaim(NamedTuple):
    """Holds the attributes of a `Claim` in a checkpoint."""

    past: list[tuple[int, Digests]]
    patched: list[str]
    lists: bool
    listed_since: int
    scope: str | None
    is_whole: bool
    withdrawn_at: int
    ids: tuple[str | None, str | None]


class Claim:
    """Holds the aspects that one writer gives an entity, and replays statements onto them."""

    def __init__(self, bodies: BodyStore) -> None:
        self._bodies, self.types = bodies, bodies.types
        self.past: list[tuple[int, Digests]] = []
        self.aspects: Digests = {}
        self.patched: set[str] = set()
        self.lists = False
        self.listed_since = 0
        self.scope: str | None = None
        """That of the run which last listed the entity."""
        self.is_whole = False
        """A run has replaced it, so it owes nothing to what was said before that run."""
        self.withdrawn_at = 0
        self.ids: tuple[str | None, str | None] = None, None
        """The last `system_id` and `column_ids` that a run listed it with."""
        self.remarks: list[Remark] = []

    def saved(self, past: list[tuple[int, Digests]]) -> SavedClaim:
        """Return the claim for a checkpoint, with this much of its past."""
        listing = self.lists, self.listed_since, self.scope
        patched = sorted(self.patched)
        return SavedClaim(past, patched, *listing, self.is_whole, self.withdrawn_at, self.ids)

    def resume(self, saved: SavedClaim) -> None:
        """Take the state that `saved` returned."""
        self.past, self.patched = [*saved.past], {*saved.patched}
        self.aspects = saved.past[-1][1] if saved.past else {}
        self.lists, self.listed_since, self.scope = saved.lists, saved.listed_since, saved.scope
        self.is_whole, self.withdrawn_at, self.ids = saved.is_whole, saved.withdrawn_at, saved.ids

    def replay(
        self, spans: Sequence[Span], runs: LiveRuns, start: int = 0, end: int | None = None
    ) -> None:
        """Apply the live runs in [start, end). The spans lie within that range."""
        silent_since: int | None = start
        for since, until, statement in spans:
            self._sweep(runs, silent_since, since)
            for position in within(runs.all, since, until):
                # Once a repeat changes nothing, no further repeat can.
                if not self._apply(runs.all[position], statement) or not statement.changes:
                    break
            silent_since = until
        self._sweep(runs, silent_since, end)

    def inherit(self, former: "Claim", scope: str | None) -> None:
        """Take over another writer's claim, as if it had been made before this one."""
        if self.lists and former.lists:
            self.listed_since = min(self.listed_since, former.listed_since)
        if self.is_whole or self.withdrawn_at or (self.past and former.withdrawn_at):
            return
        if not self.lists:
            self.lists, self.listed_since = former.lists, former.listed_since
            self.scope, self.ids = scope or former.scope, former.ids
        own, self.aspects = self.past, former.aspects | self.aspects
        self.past = [*former.past, *((at, former.aspects | aspects) for at, aspects in own)]
        self.patched |= former.patched
        self.is_whole, self.withdrawn_at = former.is_whole, former.withdrawn_at

    def withdraw(self, seq: int) -> None:
        """Mark the entity as no longer listed, since the run at `seq`."""
        self.lists, self.withdrawn_at = False, seq

    def assume(self, aspects: Digests) -> None:
        """Set the aspects as if they came before all runs, so they yield to any other claim."""
        self.aspects, self.past = aspects, [(0, aspects)]

    def history(self, aspect: str) -> History:
        """Return the bodies that an aspect has had, each with its run."""
        get = self._bodies.get
        return [
            (seq, get(aspects[aspect]) if aspect in aspects else None) for seq, aspects in self.past
        ]

    def parent(self) -> str | None:
        """Return the URN of the entity's container, if the claim gives one."""
        container = self.aspects.get("container")
        return self._bodies.get(container).get("container") if container else None

    def says_removed(self) -> bool:
        """Return whether the claim's own `status` says removed."""
        status = self.aspects.get("status")
        return status is not None and self._bodies.get(status).get("removed") is True

    def _sweep(self, runs: LiveRuns, since: int | None, until: int | None) -> None:
        if self.lists and since is not None and (sweeps := within(runs.sweeping, since, until)):
            self.withdraw(runs.sweeping[sweeps[0]])

    def _apply(self, seq: int, statement: Statement) -> bool:
        """Apply one run's statement, and return whether the aspects changed."""
        if not (statement.aspects or statement.changes or statement.lists):
            return False
        if self.withdrawn_at:
            self.withdrawn_at, self.past = 0, []
        if statement.lists:
            self.listed_since = self.listed_since if self.lists else seq
            self.lists, self.scope = True, statement.scope
        if statement.system_id and (statement.column_ids or statement.system_id != self.ids[0]):
            self.ids = statement.system_id, statement.column_ids
        self.is_whole |= statement.replaces
        aspects = ({} if statement.replaces else self.aspects) | statement.aspects
        for name, part in statement.keeps:
            if name in self.aspects:
                self._keep(aspects, name, part)
                self.remarks.append(Remark(seq, "kept", name))
        for change, aspect, digest in statement.changes:
            if aspect is None:
                aspects, self.lists = {}, False
            elif digest is None:
                aspects.pop(aspect, None)
            else:
                try:
                    self._change(aspects, change, aspect, digest)
                except ModelError as error:
                    self.remarks.append(Remark(seq, "refused", aspect, str(error)))
                self.lists |= statement.lists
        changed = aspects != self.aspects
        if changed or not self.past:
            self.past.append((seq, aspects))
        self.aspects = aspects
        return changed

    def _keep(self, aspects: Digests, name: str, part: str | None) -> None:
        if part is None or name not in aspects:
            aspects[name] = self.aspects[name]
            return
        earlier, body = self._bodies.get(self.aspects[name]), self._bodies.get(aspects[name])
        # A value that the run gives itself stays as it is, or else a repeat would change it.
        if part in earlier and earlier[part] != body.get(part):
            body = body | {part: earlier[part]}
            aspects[name] = self._bodies.put(_consistent(body) if name == _LINEAGE else body)

    def _change(self, aspects: Digests, change: str, name: str, digest: str) -> None:
        if change == "PATCH":
            self._patch(aspects, name, self._bodies.get(digest))
            return
        refused = {"CREATE": name in aspects, "CREATE_ENTITY": bool(aspects)}
        if not refused.get(change):
            aspects[name] = digest

    def _patch(self, aspects: Digests, name: str, patch: Any) -> None:
        before = self._bodies.get(aspects[name]) if name in aspects else None
        after = apply_patch(self.types.aspect(name), before, patch)
        if after or before is not None:
            aspects[name] = self._bodies.put(after)
            self.patched.add(name)


def _consistent(lineage: Any) -> Any:
    """Return the lineage without the column edges whose tables are no longer upstream."""
    tables, edges = {upstream["dataset"] for upstream in lineage["upstreams"]}, []
    for edge in lineage.get("fineGrainedLineages", ()):
        given = edge.get("upstreams", [])
        remaining = [urn for urn in given if _table_of(urn) in tables]
        if remaining or not given:
            edges.append(edge | {"upstreams": remaining} if given else edge)
    return lineage | {"fineGrainedLineages": edges}


def _table_of(urn: str) -> str:
    table = urn.removeprefix("urn:li:schemaField:(")
    return urn if table == urn else table.rpartition(",")[0]
