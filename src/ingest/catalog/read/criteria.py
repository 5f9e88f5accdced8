"""Choosing entities by DataHub's search criteria.

A condition that is not known is an error: ignoring it would widen a delete.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import DELETED, EXACT, LIVE, PARENT, STATE, facet_value
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.browse import UNLISTED_TYPES
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.filters import contents, present
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.tables import entity
from ingest.model.registry import values_at

FACET_OF_FIELD = {
    "platform": "platform",
    "origin": "env",
    "env": "env",
    "typeNames": "subtype",
    "container": PARENT,
    "domains": "domain",
    "owners": "owner",
    "tags": "tag",
    "glossaryTerms": "term",
}
_OTHER_FIELDS = (
    *("_entityType", "browsePathV2", "customProperties", "lowercasedUrn"),
    *("name", "platformInstance", "removed", "urn"),
)
# DataHub finds these only when they are asked for by type, and browsing does not list them either.
_UNSEARCHED = (*UNLISTED_TYPES, "dataPlatform")


class Condition(NamedTuple):
    """A test of one of DataHub's search fields against any of some values."""

    field: str
    values: list[str]
    operator: str
    negated: bool

    def require_operator(self, allowed: str) -> None:
        """Raise unless this is the condition's operator."""
        if self.operator != allowed:
            raise ConfigError(f"The only condition that is known for `{self.field}` is {allowed}.")


def ids_matching(
    connection: Connection,
    types: Sequence[str] | None,
    groups: Sequence[Sequence[Condition]],
    deleted: bool,
) -> BitMap:
    """A filter on `removed` decides by itself."""
    typed = _of_types(connection, types or _UNSEARCHED)
    found = BitMap()
    for conditions in groups or [[]]:
        among = present(
            connection, deleted=deleted or any(c.field == "removed" for c in conditions)
        )
        found |= _all_of(connection, conditions, among & typed if types else among - typed)
    return found


def _of_types(connection: Connection, names: Iterable[str]) -> BitMap:
    wanted = {*map(_folded, names)}
    return union(
        ids for name, ids in sets_starting(connection, "type").items() if _folded(name) in wanted
    )


def _all_of(connection: Connection, conditions: Sequence[Condition], among: BitMap) -> BitMap:
    # That one reads bodies, so it comes when the fewest are left.
    for condition in sorted(
        conditions, key=lambda c: c.field in ("platformInstance", "customProperties")
    ):
        found = _matching(connection, condition, among)
        among = among - found if condition.negated else among & found
    return among


def _matching(connection: Connection, condition: Condition, among: BitMap) -> BitMap:
    field, values = condition.field.removesuffix(".keyword"), condition.values
    if field not in (*FACET_OF_FIELD, *_OTHER_FIELDS):
        known = ", ".join(sorted([*FACET_OF_FIELD, *_OTHER_FIELDS]))
        raise ConfigError(f"There is no filter on `{field}` here. There are {known}.")
    condition.require_operator("CONTAIN" if field == "browsePathV2" else "EQUAL")
    if not values:
        raise ConfigError(f"The filter on `{field}` has no values.")
    if facet := FACET_OF_FIELD.get(field):
        return ids_of(connection, facet, *(facet_value(facet, value) for value in values))
    match field:
        case "_entityType":
            return _of_types(connection, values)
        case "removed":
            if not {*values} <= {"true", "false"}:
                raise ConfigError("`removed` is true or false.")
            return ids_of(connection, STATE, *(DELETED if v == "true" else LIVE for v in values))
        case "urn":
            return BitMap(row.id for row in by_urn(connection, values).values())
        case "lowercasedUrn":
            return BitMap(
                connection.scalars(select(entity.c.id).where(entity.c.folded.in_(values)))
            )
        case "name":
            rows = by_id(
                connection, among & ids_of(connection, EXACT, *map(joined, values))
            ).values()
            return BitMap(
                r.id for r in rows if {r.label, (r.label or "").rpartition(".")[2]} & {*values}
            )
        case "browsePathV2":
            return union(contents(connection, value) for value in values)
        case "platformInstance":
            return _holding(connection, among, "dataPlatformInstance.instance", values)
    # The client asks for these to find the containers of an environment.
    containers = among & ids_of(connection, "type", "container")
    pairs = [value.partition("=") for value in values]
    if not all(key in ("env", "instance") for key, _, _ in pairs):
        raise ConfigError("The only `customProperties` to filter on are `env` and `instance`.")
    path = "containerProperties.customProperties"
    return union(_holding(connection, containers, f"{path}.{key}", [v]) for key, _, v in pairs)


def _holding(connection: Connection, among: BitMap, path: str, values: Sequence[str]) -> BitMap:
    found = BitMap()
    for ids in chunks(among):
        rows = by_id(connection, ids).values()
        bodies = bodies_of(connection, rows, [path.partition(".")[0]])
        found.update(r.id for r in rows if any(v in values for v in values_at(bodies[r.urn], path)))
    return found


def _folded(name: str) -> str:
    """The same for `CORP_USER` and `corpuser`."""
    return name.replace("_", "").lower()
