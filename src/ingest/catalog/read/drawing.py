"""Says what a picture of lineage holds: a box for each asset, and the arrows between them."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Literal

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.postings import ids_of
from ingest.catalog.read.asset_health import HealthState, health_sets
from ingest.catalog.read.asset_links import MAX_SEARCHED, Links, StoredLinks
from ingest.catalog.read.cards import Card, card_of
from ingest.catalog.read.unfolding import MAX_SHOWN, Side
from ingest.catalog.read.walker import BOTH_WAYS, Step, Walker, start_at
from ingest.catalog.store.model_store import types_of
from ingest.model.links import Column
from ingest.model.registry import Direction
from ingest.model.uses import TEST, UNKNOWN, VALUE, in_order

_HOPS, _COLUMNS, _READERS, _FOUND = 2, 1000, 500, 30
ArrowKind = Literal["whole", "value", "use", "unknown"]
Wishes = Mapping[Direction, Mapping[str, int]]
"""By direction and a box's key, how many of its neighbours to show."""


class Branch(msgspec.Struct):
    """Counts a box's neighbours in one direction."""

    shown: int
    """Those that show on its account."""
    hidden: int
    can_close: bool


class Box(Card, kw_only=True):
    """Describes an asset in the picture."""

    key: str
    """A short name that stays the same, for addresses."""
    also: list[str]
    """The kinds of the asset's other members, such as `dbt model`."""
    health: HealthState | None
    is_found: bool
    branches: dict[Direction, Branch] = {}
    columns: list[str] = []
    """Those on the path of the followed column."""
    uses: list[str] = []
    """How it uses that path apart from taking its values: `filter`, `join` and so on."""


class Arrow(msgspec.Struct, frozen=True, order=True):
    """Joins two boxes, by their keys, or a column in each. A whole box's column is empty."""

    source: str
    source_column: str
    target: str
    target_column: str
    kind: ArrowKind


class Drawing(msgspec.Struct):
    """Holds a picture of lineage. The first box is the start."""

    column: str
    boxes: list[Box]
    arrows: list[Arrow]
    found: int
    """How many assets have the text that was sought. The nearest of them show."""
    truncated: bool
    """Something is left out that no branch counts, or that was asked for."""


def draw(connection: Connection, name: str, column: str, wishes: Wishes, text: str) -> Drawing:
    """Return a picture of an asset's lineage or a column's, with the ways to what has `text`."""
    walker, start = start_at(connection, name, column, width=_READERS)
    path = _ColumnPath(walker, start) if start.name else None
    links = path or StoredLinks(connection, walker.member_ids(start.urn))
    health, dashboards = health_sets(connection), ids_of(connection, "type", "dashboard")
    sides = [Side(links, d, health["failing"] | health["warning"], dashboards) for d in BOTH_WAYS]
    rows: dict[int, Current] = {}

    def wished(direction: Direction, ids: list[int]) -> dict[int, int]:
        rows.update(by_id(connection, ids))
        counts = wishes.get(direction, {})
        return {id: counts[key] for id in ids if (key := key_of(rows[id].urn)) in counts}

    found = dict[int, None]()
    for side in sides:
        near = [links.start, *side.ways][:MAX_SEARCHED] if text else []
        sought = _having(text, near, connection, path.columns if path else {})
        found |= dict.fromkeys(sought)
        side.unfold(MAX_SHOWN if path else _HOPS, partial(wished, side.direction), sought[:_FOUND])

    walker.learn(row.urn for row in rows.values())
    types, boxes = types_of(connection), {}
    for id, row in rows.items():
        card = card_of(row, types)
        kinds = (card_of(walker.rows[urn], types).kind for urn in walker.members(row.urn)[1:])
        boxes[id] = card.extended(
            Box,
            key=key_of(row.urn),
            also=[*dict.fromkeys(kind for kind in kinds if kind != card.kind)],
            health=next((state for state, ids in health.items() if id in ids), None),
            is_found=id in found,
        )
    for side in sides:
        _add_branches(side, boxes)
    arrows = path.fill(boxes) if path else _arrows(links, boxes)
    is_cut = any(side.is_cut for side in sides) or bool(path and path.is_cut)
    first, *others = boxes.values()
    others.sort(key=lambda box: (box.name, box.urn))
    return Drawing(start.name, [first, *others], sorted({*arrows}), len(found), is_cut)


def key_of(urn: str) -> str:
    """Return the key of an asset's box."""
    return hashlib.sha256(urn.encode(errors="replace")).hexdigest()[:10]


def _having(
    text: str, ids: list[int], connection: Connection, columns: Mapping[int, Collection[str]]
) -> list[int]:
    """Return the assets that have the text in their name, or in a column that is followed."""
    rows, types, text = by_id(connection, ids), types_of(connection), text.casefold()
    names = {id: row.label or card_of(row, types).name for id, row in rows.items()}
    return [
        id for id in ids if any(text in n.casefold() for n in (names[id], *columns.get(id, ())))
    ]


def _add_branches(side: Side, boxes: Mapping[int, Box]) -> None:
    closable = side.closable()
    for id, count in side.counts.items():
        hidden = sum(there not in boxes for there in side.neighbours(id))
        if hidden or id in closable:
            boxes[id].branches[side.direction] = Branch(count, hidden, id in closable)


def _arrows(links: Links, boxes: Mapping[int, Box]) -> Iterator[Arrow]:
    # Upstream, since an asset has few sources and may have very many readers.
    links.load(boxes, "upstream")
    for id, box in boxes.items():
        for source in boxes.keys() & links.of(id, "upstream"):
            yield Arrow(boxes[source].key, "", box.key, "", "whole")


class _ColumnPath(Links):
    """Holds a column's lineage both ways, and the links between the assets on it."""

    def __init__(self, walker: Walker, start: Column) -> None:
        super().__init__(walker.rows[start.urn].id)
        self._rows, self._steps, self.is_cut = walker.rows, list[Step](), False
        self.columns: dict[int, set[str]] = defaultdict(set, {self.start: {start.name}})
        for direction in BOTH_WAYS:
            walk = walker.walk(start, direction, None, _COLUMNS)
            self.is_cut |= walk.is_cut
            # A test shows in its asset's health.
            self._add((step for step in walk.steps if step.uses != (TEST,)), direction)

    def _add(self, steps: Iterable[Step], direction: Direction) -> None:
        for step in steps:
            here, there = self._rows[step.here.urn].id, self._rows[step.there.urn].id
            if here != there:
                self.known[direction].setdefault(here, set()).add(there)
            if step.there.name:
                self.columns[there].add(step.there.name)
            is_forward = direction == "downstream"
            self._steps.append(step if is_forward else Step(step.there, step.here, *step[2:]))

    def fill(self, boxes: Mapping[int, Box]) -> list[Arrow]:
        """Give the boxes their columns and uses, and return the arrows between them."""
        by_urn, arrows = {box.urn: box for box in boxes.values()}, []
        for id, box in boxes.items():
            box.columns = sorted(self.columns[id])
        for here, there, _, _, uses in self._steps:
            if (source := by_urn.get(here.urn)) and (target := by_urn.get(there.urn)):
                kind = _kind_of(uses)
                if kind == "use":
                    target.uses = in_order({*target.uses, *uses} - {UNKNOWN})
                arrows.append(Arrow(source.key, here.name, target.key, there.name, kind))
        return arrows


def _kind_of(uses: Collection[str]) -> ArrowKind:
    if not uses:
        return "whole"
    if VALUE in uses:
        return "value"
    return "use" if {*uses} - {UNKNOWN} else "unknown"
