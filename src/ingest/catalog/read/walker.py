"""Follows lineage edges from entity to entity, and from column to column."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from ingest.catalog.index.assets.members import is_dbt_node
from ingest.catalog.index.current import Current
from ingest.catalog.index.entries import DOWNSTREAM, UPSTREAM
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.names import find, no_column
from ingest.catalog.read.old_names import present_column
from ingest.catalog.read.past_index import Index
from ingest.catalog.store.model_store import types_of
from ingest.model import Json
from ingest.model.field_paths import overlap, simple_path
from ingest.model.links import Column, column_edges, column_of, column_uses, names_columns
from ingest.model.registry import Direction, values_at
from ingest.model.uses import ANY_COLUMN, TEST, UNKNOWN, VALUE

BOTH_WAYS: tuple[Direction, ...] = ("upstream", "downstream")
_ASSERTION = "assertionInfo"
_TESTED = ("customAssertion.field", "customAssertion.fields", "datasetAssertion.fields")
_Spellings = dict[str, list[str]]
"""A schema's columns, by their names in lower case."""


class Step(NamedTuple):
    """Describes one hop between two entities or columns."""

    here: Column
    there: Column
    via: str | None = None
    transform: str | None = None
    uses: tuple[str, ...] = ()
    """How a column is used. Empty between two entities."""

    @property
    def is_certain(self) -> bool:
        return UNKNOWN not in self.uses


class Walk(NamedTuple):
    """Holds what a walk reached, with the least hops to each, and the steps between them."""

    reached: dict[Column, int]
    steps: list[Step]
    is_cut: bool


def start_at(
    connection: Connection, name: str, column: str = "", *, width: int | None = None
) -> tuple["Walker", Column]:
    """Return a walker for an entity, and the entity or its column as the place to start from."""
    row = find(connection, name, referred=True)
    column = column and present_column(connection, row.urn, column)
    walker = Walker(connection, row, width=width)
    return walker, walker.place(Column(row.urn, walker.column_named(row, column) if column else ""))


class Walker:
    """Follows lineage edges, and remembers what it has loaded.

    An edge counts while the entity that states it is not deleted. An asset is one place, under
    the URN of its representative, and has the edges of all its members. Given a `width`, as for
    a page, it looks at only so many neighbours in a hop, and says if that cut its walk.
    """

    def __init__(
        self,
        connection: Connection,
        start: Current | None = None,
        *,
        index: Index | None = None,
        width: int | None = None,
    ) -> None:
        self._connection, self._types = connection, types_of(connection)
        self._index = index or Index(connection)
        self._start = start.id if start else None
        self._width = width
        self._cut = set[int]()
        """The entities of whose neighbours some were not looked at."""
        self.rows: dict[str, Current] = {}
        self._by_id: dict[int, Current] = {}
        self._members: dict[str, list[str]] = {}
        self._spellings: dict[str, list[_Spellings]] = {}
        self._column_edges: dict[str, list[Step]] = {}
        self._adjacent: dict[Direction, dict[int, set[tuple[int, int]]]] = defaultdict(dict)
        self._with_columns = [n for n, each in self._types.aspects.items() if names_columns(each)]
        self._remember([start] if start else [])
        if start and start.removed:
            self._rejoin(start)

    def walk(self, origin: Column, direction: Direction, depth: int | None, limit: int) -> Walk:
        """Go from an entity or a column, nearest first, until `limit` others are reached."""
        origin = self.place(origin)
        reached, taken, frontier, hops, cut = {origin: 0}, [], [origin], 0, False
        while frontier and hops != depth and not cut:
            steps = {*self.steps(frontier, direction)}
            hops, frontier = hops + 1, []
            for step in sorted(steps, key=_in_order):
                # In a cycle, all readers of the table would pass for readers of its column.
                if origin.name and step.there == (origin.urn, ""):
                    continue
                if step.there not in reached and len(reached) <= limit:
                    reached[step.there] = hops
                    frontier.append(step.there)
                if step.there in reached:
                    taken.append(step)
                else:
                    cut = True
        return Walk(reached, taken, cut or bool(self._cut))

    def steps(self, places: Collection[Column], direction: Direction) -> Iterator[Step]:
        """Yield the steps of one hop from these entities and columns, as `place` gives them."""
        whole = self._all_members(place.urn for place in places if not place.name)
        for step in self._member_steps(whole, direction):
            yield Step(self.place(step.here), self.place(step.there))
        if columns := [place for place in places if place.name]:
            yield from self._column_steps(columns, direction)

    def has_skipped(self, places: Iterable[Column]) -> bool:
        """Return whether the width has left out a neighbour of one of these places."""
        return any(id in self._cut for place in places for id in self.member_ids(place.urn))

    def members(self, urn: str) -> list[str]:
        """Return the members of the entity's asset, the representative first."""
        if urn not in self.rows:
            self.learn([urn])
        return self._members.get(urn) or [urn]

    def member_ids(self, urn: str) -> list[int]:
        """Return the ids of the members of the entity's asset, the representative first."""
        return [self.rows[member].id for member in self.members(urn)]

    def only_names_its_table(self, urn: str) -> bool:
        """Return whether this is a dbt node, such as a source, that builds no part of its asset."""
        members = self.members(urn)
        if len(members) == 1 or not is_dbt_node(urn):
            return False
        readers = self._neighbours([self.rows[urn].id], "downstream")
        return all(there.urn not in members for _, there, _ in readers)

    def without_member(self, urn: str) -> "Walker":
        """Return a new walker, to which this member of an asset stands alone."""
        walker = Walker(self._connection, index=self._index)
        walker.set_apart(urn)
        return walker

    def set_apart(self, urn: str) -> None:
        """Have this member of an asset stand alone from now on."""
        others = [member for member in self.members(urn) if member != urn]
        self._members |= {**dict.fromkeys(others, others), urn: [urn]}

    def place(self, column: Column) -> Column:
        """Return an entity or its column under the URN of its asset, and in that one's spelling."""
        first, *others = self.members(column.urn)
        if not others:
            return column
        return Column(first, column.name and self._spelt(first, column.name))

    def _spelt(self, asset: str, name: str) -> str:
        """Return a column's path as the first member that has the column spells it."""
        if asset not in self._spellings:
            self._spellings[asset] = [_by_lower_case(self.columns(m)) for m in self.members(asset)]
        for spellings in self._spellings[asset]:
            if alike := spellings.get(name.lower()):
                return alike[0] if len(alike) == 1 else name
        parent, _, field = name.rpartition(".")
        return f"{self._spelt(asset, parent)}.{field}" if parent else name

    def _all_members(self, urns: Iterable[str]) -> set[str]:
        return {member for urn in urns for member in self.members(urn)}

    def _member_steps(self, urns: Iterable[str], direction: Direction) -> Iterator[Step]:
        """Yield the steps from these whole entities to those of other assets."""
        for here, there, _ in self._neighbours([self.rows[urn].id for urn in urns], direction):
            if there.urn not in self._members.get(here.urn, ()):
                yield Step(Column(here.urn, ""), Column(there.urn, ""))

    def columns(self, urn: str) -> set[str]:
        """Return the names of the columns in the entity's schema."""
        self.learn([urn])
        listed = bodies_of(self._connection, [self.rows[urn]], ["schemaMetadata"])[urn]
        return {simple_path(path) for path in values_at(listed, "schemaMetadata.fields.fieldPath")}

    def traced_columns(self, urn: str) -> set[str]:
        """Return the names of the asset's columns that lineage starts or ends at."""
        members = self.members(urn)
        steps = (step for way in BOTH_WAYS for step in self._stated(members, way))
        own = {step.here for step in steps if step.here.urn in members}
        return {self.place(column).name for column in own} - {"", ANY_COLUMN}

    def column_named(self, row: Current, typed: str) -> str:
        """Return the column that was typed, as the asset's schemas or the lineage spell it."""
        listed = (Column(urn, name) for urn in self.members(row.urn) for name in self.columns(urn))
        names, wanted = {self.place(column).name for column in listed}, simple_path(typed)
        if wanted not in names:
            names |= self.traced_columns(row.urn)
        alike = [wanted] if wanted in names else [n for n in names if n.lower() == wanted.lower()]
        if len(alike) != 1:
            raise no_column(row, typed, sorted(names))
        return alike[0]

    def learn(self, urns: Iterable[str]) -> None:
        """Load the rows of these entities."""
        unknown = {*urns} - self.rows.keys()
        found = self._index.by_urn(unknown)
        self._remember(found.values())
        self.rows |= {urn: Current(0, urn) for urn in unknown - found.keys()}

    def _remember(self, rows: Iterable[Current]) -> None:
        """Keep these rows, and load the other members of their assets."""
        joined = []
        for row in rows:
            self.rows[row.urn] = self._by_id[row.id] = row
            if row.id in self._index.with_siblings and row.urn not in self._members:
                joined.append(row)
        for members in self._index.assets(joined):
            for row in members:
                self.rows[row.urn] = self._by_id[row.id] = row
                self._members[row.urn] = [member.urn for member in members]

    def _rejoin(self, deleted: Current) -> None:
        """Give a deleted table back the nodes that it left alone, as their readers read it."""
        ids = self._index.siblings([deleted.id]).get(deleted.id, ())
        rows = self._index.by_id(ids).values()
        self._remember(rows)
        nodes = (row.urn for row in rows if is_dbt_node(row.urn) and row.exists and not row.removed)
        members = [deleted.urn, *sorted(urn for urn in nodes if len(self.members(urn)) == 1)]
        self._members |= dict.fromkeys(members, members)

    def _neighbours(
        self, ids: Collection[int], direction: Direction
    ) -> Iterator[tuple[Current, Current, Current]]:
        """Yield one of `ids`, its neighbour, and whichever of the two states the edge."""
        known = self._adjacent[direction]
        if new := {*ids} - known.keys():
            way = UPSTREAM if direction == "upstream" else DOWNSTREAM
            edges_at = self._index.edges_at
            links = [(e.source, e.target, e.source) for e in edges_at("source", new, way)]
            links += [(e.target, e.source, e.source) for e in edges_at("target", new, -way)]
            met = sorted({there for _, there, _ in links} - self._by_id.keys())
            skipped = {*met[self._width :]} if self._width else set()
            known |= {id: set() for id in new}
            for here, there, stating in links:
                if there in skipped:
                    self._cut.add(here)
                else:
                    known[here].add((there, stating))
            self._remember(self._index.by_id(met[: self._width]).values())
        for here in {*ids}:
            for there, stating in known[here]:
                if here != there and (stating == self._start or not self._by_id[stating].removed):
                    yield self._by_id[here], self._by_id[there], self._by_id[stating]

    def _stated(self, urns: Collection[str], direction: Direction) -> Iterator[Step]:
        """Yield the column edges of these entities, and of the neighbours that say something of
        them.
        """
        own = [self.rows[urn] for urn in urns]
        stating = {row.urn: row for row in own if row.id == self._start or not row.removed}
        for _, _, row in self._neighbours([row.id for row in own], direction):
            stating[row.urn] = row
        unread = (row for urn, row in stating.items() if urn not in self._column_edges)
        for urn, aspects in bodies_of(self._connection, unread, self._with_columns).items():
            self._column_edges[urn] = [*self._steps_in(urn, aspects)]
        for urn in stating:
            for step in self._column_edges[urn]:
                yield step if direction == "downstream" else Step(step[1], step[0], *step[2:])

    def _steps_in(self, urn: str, aspects: Json) -> Iterator[Step]:
        """Yield the downstream steps from columns that an entity's aspects state."""
        whole = Column(urn, "")
        for name, body in aspects.items():
            aspect = self._types.aspect(name)
            for upstream, downstream, edge in column_edges(aspect, body):
                via = urn if downstream and downstream.urn != urn else None
                how = edge.get("transformOperation")
                yield Step(upstream, downstream or whole, via, how, (VALUE,))
            for column, uses in column_uses(aspect, body):
                yield Step(column, whole, uses=(*uses,))

    def _column_steps(self, places: Collection[Column], direction: Direction) -> list[Step]:
        wanted: dict[str, list[Column]] = {}
        for place in places:
            wanted.setdefault(place.urn, []).append(place)
        members = self._all_members(wanted)
        steps = self._stated(members, direction)
        stated = [step for step in steps if step.here.name and step.here.urn in members]
        if direction == "downstream":
            stated += [*self._untraced_readers(members, stated), *self._tests(members)]
        found = [
            (place, step._replace(here=here))
            for step in stated
            for here in [self.place(step.here)]
            for place in wanted[here.urn]
            if overlap(place.name, here.name) or not step.is_certain
        ]
        self.learn(step.there.urn for _, step in found)
        return [
            step._replace(here=place, there=there)
            for place, step in found
            if (there := self.place(step.there)) != place and not self._joins_members(step, there)
        ]

    def _joins_members(self, step: Step, there: Column) -> bool:
        """Return whether a step only says that one member of an asset is a copy of another."""
        if there.urn != step.here.urn or len(self.members(there.urn)) == 1:
            return False
        return there == step.here or not step.is_certain

    def _tests(self, urns: Collection[str]) -> Iterator[Step]:
        """Yield a step from each of these entities' columns to the assertions about it."""
        edges = self._index.edges_at("target", [self.rows[urn].id for urn in urns], 0)
        rows = self._index.by_id({e.source for e in edges if e.aspect == _ASSERTION})
        live = [row for row in rows.values() if not row.removed]
        bodies = bodies_of(self._connection, live, [_ASSERTION])
        for row in live:
            info = bodies[row.urn][_ASSERTION]
            # An assertion's own name is a hash.
            self._remember([row._replace(label=info.get("description") or row.label)])
            for column in {column_of(urn) for path in _TESTED for urn in values_at(info, path)}:
                if column.urn in urns:
                    yield Step(column, Column(row.urn, ""), uses=(TEST,))

    def _untraced_readers(self, urns: Iterable[str], stated: list[Step]) -> list[Step]:
        """Return a step to each reader of these entities that says nothing of their columns."""
        traced = {(step.here.urn, end) for step in stated for end in (step.there.urn, step.via)}
        return [
            step._replace(uses=(UNKNOWN,))
            for step in self._member_steps(urns, "downstream")
            if (step.here.urn, step.there.urn) not in traced
        ]


def _in_order(step: Step) -> tuple[object, ...]:
    return step.here, step.there, step.via or "", step.transform or "", step.uses


def _by_lower_case(names: Iterable[str]) -> _Spellings:
    spellings = defaultdict(list)
    for name in names:
        spellings[name.lower()].append(name)
    return spellings
