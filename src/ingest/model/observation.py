"""What a log shows of an entity, and how many such sightings become one aspect."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from ingest.model import Json
from ingest.model.joins import add_joins, stated_joins
from ingest.model.links import COLUMN_EDGES, holder_of
from ingest.model.registry import AspectType, item_key, values_at
from ingest.model.uses import ANY_COLUMN, UNKNOWN, as_properties, uses_in

UNDATED = 0
_LINEAGE = "upstreamLineage"
# A job's statements each feed the table from other inputs, and none of them outdates the others.
_ONE_JOB = 12 * 3_600_000
_canonical = msgspec.json.Encoder(order="sorted").encode


class Observation(NamedTuple):
    aspect: str
    body: Any
    time: int
    """When it was last seen. An `UNDATED` one never expires."""
    supersedes: bool = False
    """What was seen of this aspect before no longer holds."""
    cause: str = ""
    """The query that it was read from."""
    schema_score: int = 0
    """How much was known of the schemas. Of two tracings of a query, the higher score stands."""
    drops: bool = False
    """The table was dropped at that time."""


def is_old(time: int, horizon: int) -> bool:
    return UNDATED < time < horizon


def expiry_times(observations: Sequence[Observation], horizon: int) -> dict[str, int]:
    """Return, for each aspect of an entity, the time before which observations have expired.

    An old edge expires only if its table has since been written without it, or dropped. To tell,
    a write that has no upstreams is observed too, with an empty body.
    """
    times = {seen.aspect: horizon for seen in observations}
    if _LINEAGE in times:
        writes = (s for s in observations if s.aspect == _LINEAGE)
        outdated = max(s.time if s.drops else s.time - _ONE_JOB for s in writes)
        times[_LINEAGE] = min(horizon, outdated)
    return times


def without_citations(lineage: Json) -> Json:
    """The edges without their queries, for edges that outlive those."""
    return {
        name: [{key: value for key, value in edge.items() if key != "query"} for edge in edges]
        for name, edges in lineage.items()
    }


def united(aspect: AspectType, bodies: Iterable[Json]) -> Json:
    """The same bodies in any order give the same result, so a busy table does not flicker.

    An edge that several queries make is there once, and cites one of them.
    """
    first, *others = sorted(bodies, key=_canonical)
    result = dict(first)
    for name, fields in aspect.lists.items():
        identity = tuple(field for field in fields if field != "query")
        items: dict[bytes, Any] = {}
        for body in (first, *others):
            for item in body.get(name, ()):
                items.setdefault(item_key(item, identity), item)
        if items:
            result[name] = [*items.values()]
    if others and aspect.name == _LINEAGE:
        result["upstreams"] = _with_all_uses(result.get("upstreams", []), [first, *others])
        joins = {join for body in (first, *others) for join, _ in stated_joins(_LINEAGE, body)}
        add_joins(result["upstreams"], "dataset", joins)
    return result


def _with_all_uses(edges: list[Json], bodies: list[Json]) -> list[Json]:
    """Return the table edges, each with the uses of columns that any of the bodies has for it."""
    uses: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    traced, untraced = set[str](), set[str]()
    for body in bodies:
        flowing = {holder_of(urn) for urn in values_at(body, f"{COLUMN_EDGES}.upstreams")}
        for edge in body.get("upstreams", ()):
            table, own = edge["dataset"], uses_in(edge.get("properties"))
            (traced if own or table in flowing else untraced).add(table)
            for column, how in own.items():
                uses[table][column] += how
    # One query's columns must not pass for those of another, which was not traced.
    for table in traced & untraced:
        uses[table][ANY_COLUMN].append(UNKNOWN)
    found = {table: {"properties": as_properties(columns)} for table, columns in uses.items()}
    return [edge | found.get(edge["dataset"], {}) for edge in edges]
