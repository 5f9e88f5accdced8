"""Defines a join of two tables, and its form as a property of a lineage edge or of a query.

Each join is a key of its own, so the joins of several writers or queries add up as their maps do.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ingest.model import Json

JOIN_KEY = "join:"
_EDGES = {"upstreamLineage": "upstreams", "dataJobInputOutput": "inputDatasetEdges"}
_QUERY = "queryProperties"
ASPECTS_WITH_JOINS = (*_EDGES, _QUERY)

Follow = Callable[[str, str], tuple[str, str] | None]
"""Takes a table's URN and a column, and returns those to put in their place, if there are any."""


class TableJoin(NamedTuple):
    """Says that rows of the tables with the URNs `left` and `right` are matched by equal keys."""

    left: str
    right: str
    keys: tuple[tuple[str, str], ...]
    """Each column of `left`, with that of `right`."""

    @classmethod
    def of(cls, left: str, right: str, keys: Iterable[tuple[str, str]]) -> "TableJoin":
        """Build a join that is the same whichever table or key is given first."""
        pairs = {*keys}
        mirrored = cls(right, left, (*sorted((b, a) for a, b in pairs),))
        return min(cls(left, right, (*sorted(pairs),)), mirrored)

    def followed(self, follow: Follow) -> "TableJoin | None":
        """Return it with each table and column replaced by what `follow` gives for the two.

        There is no join if that is None for a key, or if a side's keys end in several tables.
        """
        sides = [(follow(self.left, a), follow(self.right, b)) for a, b in self.keys]
        pairs = [(a, b) for a, b in sides if a and b]
        tables = {(a[0], b[0]) for a, b in pairs}
        if len(pairs) < len(sides) or len(tables) != 1:
            return None
        return self.of(*tables.pop(), [(a[1], b[1]) for a, b in pairs])


_decode = msgspec.json.Decoder(TableJoin).decode


def followed(joins: Iterable[TableJoin], follow: Follow) -> tuple[TableJoin, ...]:
    """Return the joins under other names, less those of which a side is no longer one table."""
    found = {new for join in joins if (new := join.followed(follow))}
    return (*sorted(found),)


def among(joins: Iterable[TableJoin], tables: Container[str]) -> tuple[TableJoin, ...]:
    """Return the distinct joins of which both tables are among these, in order."""
    return (*sorted({join for join in joins if join.left in tables and join.right in tables}),)


def join_properties(joins: Iterable[TableJoin]) -> Json:
    """Return the properties that state these joins."""
    return {JOIN_KEY + msgspec.json.encode(join).decode(): "" for join in sorted(joins)}


def joins_in(properties: object) -> list[TableJoin]:
    """Return the joins that a map of properties states."""
    found = []
    for key in properties if isinstance(properties, dict) else ():
        if key.startswith(JOIN_KEY):
            # Any writer may have a property that only starts alike.
            with suppress(msgspec.DecodeError):
                found.append(_decode(key.removeprefix(JOIN_KEY)))
    return [join for join in found if join.keys]


def _with_joins_followed(properties: Json, follow: Follow) -> Json:
    """Return the properties with other names in their joins."""
    joins = joins_in(properties)
    old, new = join_properties(joins), join_properties(followed(joins, follow))
    return {key: value for key, value in properties.items() if key not in old} | new


def body_with_joins_followed(aspect: str, body: Json, follow: Follow) -> Json:
    """Return an aspect's body with other names in its joins."""
    if not any(stated_joins(aspect, body)):
        return body
    if aspect == _QUERY:
        return body | {"customProperties": _with_joins_followed(body["customProperties"], follow)}
    edges = [
        edge | {"properties": _with_joins_followed(edge["properties"], follow)}
        if isinstance(edge, dict) and joins_in(edge.get("properties"))
        else edge
        for edge in body[_EDGES[aspect]]
    ]
    return body | {_EDGES[aspect]: edges}


def add_joins(edges: list[Json], target: str, joins: Iterable[TableJoin]) -> None:
    """Put each join on the edge to one of its tables, or else on the first edge.

    `target` is the field that has an edge's table.
    """
    by_table = {edge[target]: edge for edge in edges}
    for join in sorted(joins) if edges else ():
        edge = by_table.get(join.left) or by_table.get(join.right) or edges[0]
        edge["properties"] = edge.get("properties", {}) | join_properties([join])


def stated_joins(aspect: str, body: Any) -> Iterator[tuple[TableJoin, Json]]:
    """Yield the joins in an aspect's body, each with the edge or the body that has it."""
    if not isinstance(body, dict):
        return
    if aspect == _QUERY:
        yield from ((join, body) for join in joins_in(body.get("customProperties")))
    elif aspect in _EDGES:
        for edge in body.get(_EDGES[aspect]) or ():
            if isinstance(edge, dict) and "properties" in edge:
                yield from ((join, edge) for join in joins_in(edge["properties"]))
