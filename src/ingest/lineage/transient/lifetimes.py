"""Follows each table name through a run of statements, and judges which tables are transient.

A table is transient if it is built and renamed into place, set aside to make room for another, or
filled, read and dropped by one connection. Only later statements show that, so it is judged last.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from ingest.io.times import HOUR
from ingest.lineage.results import Lineage

DBT_SUFFIX = re.compile(r"(?<=[^.,])__dbt_[a-z]\w*(?=,\w+\)$)", re.IGNORECASE)
"""Finds in a URN what dbt adds to a model's name, such as `__dbt_tmp` or `__dbt_backup`."""
_ONE_JOB = 12 * HOUR


class Step(NamedTuple):
    """Describes one execution of a statement. Its `number` is higher than those before it."""

    number: int
    lineage: Lineage
    time: int = 0
    connection: str | None = None


@dataclass(eq=False)
class Lifetime:
    """Describes one table for as long as it has one name."""

    urn: str
    position: tuple[int, int]
    """The step that it starts in, and then 0 if it was there before that step."""
    start: int
    connection: str | None
    created: bool = False
    end: int | None = None
    dropped: bool = False
    origin: "Lifetime | None" = None
    """The same table before it was renamed."""
    destination: "Lifetime | None" = None
    """The same table after it was renamed."""
    previous: "Lifetime | None" = None
    """The table that had the name before."""
    following: "Lifetime | None" = None
    fed_by: set["Lifetime"] = field(default_factory=set)
    last_filled: int = -1
    """The last step that put rows into it."""
    is_read: bool = False
    feeds: bool = False
    is_shared: bool = False
    """More than one connection has used it."""

    stands_for: str | None = None
    """The verdict that it is another table under a passing name, as that table's URN."""
    is_staging: bool = False
    """The verdict that lineage passes through it."""
    is_swapped: bool = False
    """The verdict that it got its name in a swap."""
    is_swapped_out: bool = False
    """The verdict that it holds what a swap has replaced."""

    @property
    def is_transient(self) -> bool:
        return self.is_staging or self.stands_for is not None

    @property
    def is_dbts(self) -> bool:
        return bool(DBT_SUFFIX.search(self.urn))

    @property
    def is_used(self) -> bool:
        return self.is_read or self.last_filled >= 0

    @property
    def is_brief(self) -> bool:
        return self.end is not None and self.end - self.start <= _ONE_JOB

    @property
    def successor(self) -> "Lifetime | None":
        """The table that took over the name within the same job."""
        new = self.following
        is_new = new and (new.created or new.origin)
        return new if new and is_new and new.start - (self.end or 0) <= _ONE_JOB else None


def tables_in(lineage: Lineage) -> set[str]:
    """Return the URNs of all the tables that a statement reads or writes."""
    written = (urn for write in lineage.writes for urn in (write.table, *write.upstreams))
    return {*lineage.reads, *written}


class Lifetimes:
    """Holds the lifetimes of the tables with the URNs in `names`."""

    def __init__(self, names: set[str]) -> None:
        self._names = names
        self._by_name: dict[str, list[Lifetime]] = defaultdict(list)

    def before(self, step: Step, urn: str) -> Lifetime | None:
        """Return the table that had this name when the statement began."""
        return self._at(urn, (step.number, 1))

    def after(self, step: Step, urn: str) -> Lifetime | None:
        """Return the table that last had this name when the statement ended."""
        return self._at(urn, (step.number + 1, -1))

    def first_of_each_name(self) -> list[Lifetime]:
        """Return, for each name, the first table that had it."""
        return [lives[0] for lives in self._by_name.values() if lives]

    def _at(self, urn: str, position: tuple[int, int]) -> Lifetime | None:
        lives = self._by_name.get(urn, [])
        count = bisect_right(lives, position, key=attrgetter("position"))
        return lives[count - 1] if count else None

    def add(self, step: Step) -> None:
        """Note what the next statement does."""
        lineage = step.lineage
        for urn in self._names.intersection(lineage.reads):
            self._current(step, urn).is_read = True
        if lineage.renames:
            self._rename(step)
            return
        for write in lineage.writes:
            # What a temporary table holds may be from a table that has gone since.
            sources = {
                self.after(step, urn) or self._current(step, urn)
                for urn in self._names.intersection(write.upstreams)
            }
            for source in sources:
                source.feeds = True
            if write.table not in self._names:
                continue
            if write.table in lineage.created:
                self._create(step, write.table, replaces=write.supersedes)
            life = self._current(step, write.table)
            life.fed_by |= sources
            if write.upstreams or write.operation == "INSERT":
                life.last_filled = step.number
            if write.operation == "DROP":
                life.end, life.dropped = step.time, True

    def _current(self, step: Step, urn: str) -> Lifetime:
        lives = self._by_name[urn]
        life = lives[-1] if lives and lives[-1].end is None else self._begin(step, urn, 0)
        life.is_shared |= life.connection != step.connection
        return life

    def _begin(self, step: Step, urn: str, order: int) -> Lifetime:
        lives = self._by_name[urn]
        life = Lifetime(urn, (step.number, order), step.time, step.connection)
        if lives:
            life.previous, lives[-1].following = lives[-1], life
            lives[-1].end = step.time if lives[-1].end is None else lives[-1].end
        lives.append(life)
        return life

    def _create(self, step: Step, urn: str, *, replaces: bool) -> None:
        old = self.after(step, urn)
        if old and old.end is None:
            same_job = old.connection == step.connection and step.time - old.start <= _ONE_JOB
            if not replaces or (old.created and same_job):
                return
        self._begin(step, urn, 2).created = True

    def _rename(self, step: Step) -> None:
        moves = [(self._current(step, old), new) for old, new in step.lineage.renames]
        for order, (old, urn) in enumerate(moves, 2):
            new = self._begin(step, urn, order)
            old.end, old.destination, new.origin = step.time, new, old

    def judge(self, is_known: Callable[[str], bool]) -> None:
        """Give the verdicts. `is_known` tells by URN whether a source has listed a table."""
        for lives in self._by_name.values():
            for life in lives:
                if not life.origin and _is_built_in_passing(life, lives[-1], is_known):
                    _make_transient(life)
        self._judge_leftovers()
        renamed = (life for lives in self._by_name.values() for life in lives if life.origin)
        for life in sorted(renamed, key=attrgetter("position")):
            _judge_renamed(life, is_known)
        self._judge_leftovers()

    def _judge_leftovers(self) -> None:
        """Judge what a failed job, or one from before the first step, left under a passing name."""
        for lives in self._by_name.values():
            if not any(life.is_transient for life in lives):
                continue
            is_for_building = any(life.is_transient and life.created for life in lives)
            for life in lives:
                if life.is_transient or life.origin or not (life.dropped or life.destination):
                    continue
                is_cut_off = life is lives[0] and not life.created and life.is_brief
                if (is_for_building and is_cut_off) or (life.dropped and not life.is_read):
                    _make_transient(life)


def _is_built_in_passing(life: Lifetime, last: Lifetime, is_known: Callable[[str], bool]) -> bool:
    """Return whether a table was made only to fill or to become another."""
    if life.is_dbts:
        return True
    if not (life.created and life.is_brief):
        return False
    if life.destination and (other := _swapped_with(life.destination)):
        return _is_swapped_in(life.destination, other)
    is_staging = life.dropped and life.feeds and not life.is_shared
    if not (life.destination or is_staging) or is_known(life.urn):
        return False
    if life.following is None or life.following.origin:
        return life.following is None
    # A table that is dropped and made again at once is there most of the time.
    end = life.end or 0
    return last.end is not None or life.following.start - end > end - life.start


def _make_transient(life: Lifetime) -> None:
    final = life.destination
    while final and final.is_dbts:
        final = final.destination
    if final:
        life.stands_for = final.urn
    elif life.end is None and not life.is_read and "__dbt_tmp," in life.urn.lower():
        # The statements end before dbt has put it into place.
        life.stands_for = DBT_SUFFIX.sub("", life.urn)
    else:
        life.is_staging = True


def _judge_renamed(life: Lifetime, is_known: Callable[[str], bool]) -> None:
    origin = life.origin
    assert origin
    if other := _swapped_with(life):
        life.is_swapped = True
        life.is_swapped_out = not _is_swapped_in(life, other)
        if life.is_swapped_out and (life.is_dbts or life.dropped or not life.is_used):
            life.stands_for = other.urn
    elif life.is_dbts or (
        _is_set_aside(life, origin) and (life.is_brief or not is_known(life.urn))
    ):
        life.stands_for = origin.stands_for or origin.urn


def _is_set_aside(life: Lifetime, origin: Lifetime) -> bool:
    """Return whether a table was renamed only to free its name, or on its way out."""
    takes_a_place = life.previous and life.previous.destination and not life.previous.is_transient
    if origin.is_transient or takes_a_place:
        return False
    if origin.successor is None:
        return life.is_brief and not life.is_used
    return life.is_brief or (not life.is_used and origin.successor.origin is not None)


def _earlier(life: Lifetime) -> Iterator[Lifetime]:
    """Yield the table under its last two names, since a swap may go by way of a third."""
    if life.origin:
        yield life.origin
        if life.origin.origin and not life.origin.is_swapped:
            yield life.origin.origin


def _swapped_with(life: Lifetime) -> Lifetime | None:
    """Return the table that took this one's old name, and left it its own."""
    for old in _earlier(life):
        new = old.successor
        if new and old.urn != life.urn and any(each is life.previous for each in _earlier(new)):
            return new
    return None


def _is_swapped_in(life: Lifetime, other: Lifetime) -> bool:
    """Return whether this side of a swap holds the new rows. The SQL itself does not tell."""

    def rank(side: Lifetime, opposite: Lifetime) -> tuple[object, ...]:
        old = opposite.previous or opposite
        built = old.last_filled if old.created else -1
        first = [-part for part in side.position]
        return not side.is_dbts, built, not side.dropped, old.last_filled, first

    return rank(life, other) > rank(other, life)
