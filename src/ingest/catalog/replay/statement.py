"""What one run said about one entity, and which runs count."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from pyroaring import BitMap

from ingest.model.observation import Observation


class Edit(msgspec.Struct, omit_defaults=True):
    """Holds a person's edit: add, set or hide one item, or unlink `target` from the aspect.

    `withdraw` cancels people's earlier edits of the item or text; with no path, all of `target`.
    """

    verb: Literal["add", "set", "hide", "unlink", "withdraw"]
    aspect: str
    path: str
    """In the body, or in the column's entry. A `set` with none replaces the whole body."""
    value: Any
    """To hide or withdraw, as many of an item's fields as must match."""
    column: str | None = None
    target: str | None = None
    """The entity that the item names."""


class Statement(msgspec.Struct, omit_defaults=True):
    """Holds what one run said about one entity, with digests for bodies. It is stored as JSON."""

    aspects: dict[str, str] = {}
    changes: list[tuple[str, str | None, str | None]] = []
    """(change type, aspect, body), applied in order. A DELETE with no aspect is of the entity."""
    lists: bool = False
    """The writer lists the entity as one that exists."""
    replaces: bool = False
    """What the writer said before goes, except for `keeps`."""
    keeps: list[tuple[str, str | None]] = []
    """Aspects, or top-level fields of them, whose earlier value stands."""
    notes: dict[str, str] = {}
    """Aspects that are laid over the writer's own, and that keep nothing alive."""
    annotates: bool = False
    """A listing source only mentions the entity, so `replaces` and `keeps` concern its notes."""
    protected: bool = msgspec.field(default=False, name="spared")
    """A guard kept the entity from this run's stale removal."""
    observed: list[Observation] = []
    edits: list[Edit] = []
    scope: str | None = None
    """Of one that lists or annotates: the `Provenance.scope` of its run. Of one that inherits:
    the scope that the inherited claims get, if not their own."""
    inherits: str | None = None
    """The writer takes over what this other writer has said of the entity so far."""
    retires: bool = False
    """The writer takes back what it has said of the entity so far."""
    system_id: str | None = None
    column_ids: str | None = None
    """Of one that lists: the system's own id of the entity, and a body with its columns' ids."""

    @property
    def is_empty(self) -> bool:
        return not (self.aspects or self.changes or self.notes or self.observed)

    def digests(self) -> Iterator[str]:
        """Yield the digests of all its bodies."""
        yield from self.aspects.values()
        yield from self.notes.values()
        yield from (digest for _, _, digest in self.changes if digest)
        yield from (seen.body for seen in self.observed)
        yield from filter(None, [self.column_ids])


decode_statement = msgspec.json.Decoder(Statement).decode


class Span(NamedTuple):
    """Says that each of a writer's runs in [since, until) made this statement."""

    since: int
    until: int | None
    statement: Statement


class Deletion(NamedTuple):
    """Holds one run's delete of an entity, or of some of its time series."""

    seq: int
    writer: str
    kind: str
    """`soft`, `hard`, or `series` for the values of `aspect`, or of any, in [start, end)."""
    aspect: str | None = None
    start: int | None = None
    end: int | None = None

    def covers(self, aspect: str, time: int) -> bool:
        """Return whether it deletes the time-series value at that time."""
        in_range = (self.start is None or self.start <= time) and (
            self.end is None or time < self.end
        )
        return self.kind != "soft" and self.aspect in (None, aspect) and in_range


def own_spans(spans: Sequence[Span]) -> list[Span]:
    """Return the spans that have more than notes. To stale removal, notes alone are silence."""
    return [
        span
        for span in spans
        if (s := span.statement).aspects or s.changes or s.lists or s.protected
    ]


def note_spans(spans: Sequence[Span]) -> list[Span]:
    """Return the notes, as if another writer had said them."""
    return [span._replace(statement=_notes_of(span.statement)) for span in spans]


def clipped(spans: Sequence[Span], start: int, end: int | None = None) -> list[Span]:
    """Return the parts of the spans that lie in [start, end)."""
    inside = []
    for since, until, statement in spans:
        if end is not None:
            until = min(until or end, end)
        if until is None or max(since, start) < until:
            inside.append(Span(max(since, start), until, statement))
    return inside


def _notes_of(statement: Statement) -> Statement:
    outdated = [
        *(name for name in statement.aspects if name not in statement.notes),
        *(name for change, name, _ in statement.changes if change == "DELETE"),
    ]
    if None in outdated and statement.notes:
        # Deleted and made again in one run: only this run's notes stand.
        return Statement(
            aspects=statement.notes, lists=statement.lists, replaces=True, scope=statement.scope
        )
    return Statement(
        aspects=statement.notes,
        changes=[("DELETE", name, None) for name in outdated],
        lists=statement.lists or statement.annotates,
        replaces=statement.replaces,
        keeps=statement.keeps if statement.annotates else [],
        scope=statement.scope,
    )


class LiveRuns(NamedTuple):
    """Holds one writer's runs that are not rolled back, and those of them with stale removal."""

    all: BitMap
    sweeping: BitMap
    newest_event: int = 0
    lifetime: int | None = None

    @property
    def horizon(self) -> int:
        """Return the time before which an observation is old enough to expire."""
        return 0 if self.lifetime is None else self.newest_event - self.lifetime

    def followed_by(
        self,
        seq: int,
        sweeps: bool = False,
        newest_event: int | None = None,
        lifetime: int | None = None,
    ) -> "LiveRuns":
        """Return these runs with a further one."""
        added = BitMap([seq])
        return LiveRuns(
            self.all | added,
            self.sweeping | added if sweeps else self.sweeping,
            max(self.newest_event, newest_event or 0),
            lifetime or self.lifetime,
        )


def live_spans(spans: Iterable[Span], seqs: BitMap) -> Iterator[tuple[int, int, Statement]]:
    """Yield the statements that any of these runs made, each after the first and last that did."""
    for since, until, statement in spans:
        if live := within(seqs, since, until):
            yield seqs[live[0]], seqs[live[-1]], statement


def within(seqs: BitMap, since: int, until: int | None) -> range:
    """Return the positions of the runs in [since, until)."""
    start = seqs.rank(since - 1) if since else 0
    return range(start, len(seqs) if until is None else seqs.rank(until - 1))
