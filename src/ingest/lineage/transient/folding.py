"""Rewrites the lineage of a run of statements, so that it has no transient table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ingest.lineage.results import Lineage, Write
from ingest.lineage.transient.lifetimes import DBT_SUFFIX, Lifetime, Lifetimes, Step, tables_in
from ingest.lineage.transient.rewiring import rewired
from ingest.model.joins import followed

# As for a temporary table, to know that one is transient outweighs any schemas.
_SCORE = 1000


class Folded(NamedTuple):
    """Holds a statement's lineage without transient tables."""

    lineage: Lineage
    score: int
    """How much more was known than the statement itself shows."""
    retracted: dict[str, int]
    """The tables to which a reading of fewer statements may have given other lineage, each with
    the `Write.schema_score` that outranks such a reading."""
    unseen: list[str]
    """The transient tables that it takes rows from, and that no earlier statement filled."""


class Candidates:
    """Gathers the tables that may be transient, from each distinct statement."""

    def __init__(self) -> None:
        self._created: set[str] = set()
        self._dropped: set[str] = set()
        self._others: set[str] = set()

    def add(self, lineage: Lineage) -> None:
        self._created.update(lineage.created)
        self._dropped.update(w.table for w in lineage.writes if w.operation == "DROP")
        self._others.update(urn for pair in lineage.renames for urn in pair)
        for urn in (*lineage.reads, *(write.table for write in lineage.writes)):
            if "__" in urn and DBT_SUFFIX.search(urn):
                self._others.add(urn)

    def may_concern(self, lineage: Lineage) -> bool:
        """Return whether a statement, once added, may bear on a transient table."""
        return any(
            w.table in self._created or w.table in self._others or w.operation == "DROP"
            for w in lineage.writes
        )

    @property
    def urns(self) -> set[str]:
        return self._others | (self._created & self._dropped)


def judged(steps: Iterable[Step], urns: set[str], is_known: Callable[[str], bool]) -> Lifetimes:
    """Follow the `Candidates.urns` through the steps, and judge which tables are transient.

    `steps` holds at least those that name one of them. `is_known` tells by URN whether a source has
    listed a table.
    """
    lifetimes = Lifetimes(urns)
    for step in steps:
        lifetimes.add(step)
    lifetimes.judge(is_known)
    return lifetimes


def fold(steps: Iterable[Step], lifetimes: Lifetimes) -> Iterator[tuple[Step, Folded]]:
    """Yield each step that a transient table or a rename bears on, with its new lineage."""
    folder = _Folder(lifetimes)
    for step in steps:
        if folded := folder.fold(step):
            yield step, folded


def without_transient_tables(lineages: list[Lineage]) -> list[Lineage]:
    """Return the lineage of each statement of one script, without its transient tables."""
    candidates, steps = Candidates(), [*map(Step, range(len(lineages)), lineages)]
    for lineage in lineages:
        candidates.add(lineage)
    found = fold(steps, judged(steps, candidates.urns, lambda _: False))
    changed = {step.number: folded.lineage for step, folded in found}
    return [changed.get(step.number, step.lineage) for step in steps]


class _Folder:
    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes = lifetimes
        self._contents: dict[Lifetime, dict[Write, None]] = defaultdict(dict)

    def fold(self, step: Step) -> Folded | None:
        lineage, lifetimes = step.lineage, self._lifetimes
        named = tables_in(lineage)
        before = {urn: life for urn in named if (life := lifetimes.before(step, urn))}
        if not (lineage.writes or any(life.is_transient for life in before.values())):
            return None
        writes = [self._oriented(step, write) for write in lineage.writes]
        targets = [
            (lifetimes.before if write.operation == "DROP" else lifetimes.after)(step, write.table)
            for write in writes
        ]
        read = {*lineage.reads, *(urn for write in writes for urn in write.upstreams)}
        sources = [life for urn, life in before.items() if urn in read and life.is_transient]
        names = {life.urn: life.stands_for for life in sources if life.stands_for}
        contents = {life.urn: [*self._contents[life]] for life in sources if life.is_staging}

        kept = []
        for write, life in zip(writes, targets, strict=True):
            table = (life and life.stands_for) or write.table
            if sources or table != write.table:
                write = rewired(write, table, names, contents)
            if life and life.is_staging:
                self._fill(life, write, emptied=write.table in lineage.emptied)
            elif not (life and _only_makes_room(life, write)):
                is_rename = bool(lineage.renames)
                stays = not (is_rename and names) or bool(write.upstreams)
                supersedes = write.supersedes and stays and not (life and _keeps_rows(life))
                kept.append(write._replace(supersedes=supersedes))
        if kept == lineage.writes and not (sources or lineage.renames):
            return None

        transient = {life for life in (*sources, *targets) if life and life.is_transient}
        seen = [life for life in transient if life.created or life.origin]
        is_informed = bool(seen) or (kept != lineage.writes and not transient)
        score = _SCORE * (len(seen) + is_informed)
        kept = [write._replace(schema_score=write.schema_score + score) for write in kept]
        written = (*lineage.writes, *writes) if score else ()
        return Folded(
            replace(_with_readers_renamed(lineage, names, set(contents)), writes=kept),
            score,
            {w.table: w.schema_score + score for w in written if not DBT_SUFFIX.search(w.table)},
            sorted(life.urn for life in sources if life not in seen and life.last_filled < 0),
        )

    def _oriented(self, step: Step, write: Write) -> Write:
        """Turn a swap's write round, if the other table proves to be the live one."""
        other = dict(step.lineage.renames).get(write.table)
        life = self._lifetimes.after(step, write.table)
        if other and write.upstreams == (other,) and life and life.is_swapped_out:
            return rewired(write, other, {other: write.table}, {})
        return write

    def _fill(self, life: Lifetime, write: Write, *, emptied: bool) -> None:
        if write.supersedes or emptied:
            self._contents[life].clear()
        if write.upstreams:
            self._contents[life][write] = None


def _only_makes_room(life: Lifetime, write: Write) -> bool:
    """Return whether a write is no more than a step in putting another table into place."""
    if write.operation != "DROP":
        is_its_rename = life.is_swapped_out and write.operation == "ALTER"
        return bool(life.origin) and (life.is_transient or is_its_rename)
    new, moved = life.successor, life.destination
    if life.is_transient or (new and new.origin):
        return True
    if moved is None:
        return False
    # It was built before the first statement, and now takes another table's place.
    takes_a_place = moved.previous and moved.previous.successor is moved and not life.is_used
    return bool(takes_a_place or moved.is_dbts or (new and moved.is_transient))


def _keeps_rows(life: Lifetime) -> bool:
    """Return whether what fed the table that this one replaces may still stand."""
    if life.stands_for and not life.destination:
        return True
    replacement = life.successor and life.successor.origin
    if replacement and replacement.is_transient and replacement.position < life.position:
        # What takes this table's place was built first, and its lineage already has this name.
        return True
    urn, seen, pending = life.stands_for or life.urn, {life}, [life]
    while pending:
        for source in pending.pop().fed_by - seen:
            if (source.stands_for or source.urn) == urn and (life.created or not life.origin):
                return True
            seen.add(source)
            if source.is_transient:
                pending.append(source)
    return False


def _with_readers_renamed(lineage: Lineage, names: dict[str, str], staging: set[str]) -> Lineage:
    reads: dict[str, list[str]] = {}
    for urn, columns in lineage.reads.items():
        if urn not in staging:
            name = names.get(urn, urn)
            reads[name] = sorted({*reads.get(name, ()), *columns})
    return replace(
        lineage,
        reads=reads,
        dependencies=[d._replace(table=names.get(d.table, d.table)) for d in lineage.dependencies],
        uncertain=[names.get(urn, urn) for urn in lineage.uncertain],
        joins=followed(
            lineage.joins, lambda urn, key: None if urn in staging else (names.get(urn, urn), key)
        ),
    )
