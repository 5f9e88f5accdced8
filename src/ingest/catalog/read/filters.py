"""Chooses entities by our filters or by DataHub's criteria, for searches and deletes alike.

A filter that is not known is an error: ignoring it would widen a delete.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, did_you_mean
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.deprecation import DEPRECATED
from ingest.catalog.index.entries import (
    DELETED,
    EXACT,
    KIND,
    LIVE,
    PARENT,
    STATE,
    facet_value,
)
from ingest.catalog.index.graph import edges_at
from ingest.catalog.index.postings import ids_of, sets_starting, union
from ingest.catalog.index.words import joined
from ingest.catalog.read.asset_health import HEALTH_STATES, health_sets
from ingest.catalog.read.assets import representatives, represented
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.lacking import lacking
from ingest.catalog.read.names import referred_to, resolve
from ingest.catalog.replay.fold import fold
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.past import load_pasts
from ingest.catalog.store.tables import entity, run, statement
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import COMMENT, DISCUSSION_ASPECTS, DISCUSSION_TYPES
from ingest.model.registry import values_at
from ingest.model.urn import ENVIRONMENTS, entity_type_of

Filters = Mapping[str, Sequence[str]]
"""An entity must have one of the values under each name."""

REFERENCE_FACETS = {
    "domain": ("domain",),
    "owner": ("corpuser", "corpGroup"),
    "tag": ("tag",),
    "term": ("glossaryTerm",),
}
_FACETS, _UNCOUNTED = ("type", "subtype", "platform", "env"), ("container", "pipeline", "health")
BUILT_IN_FILTERS = (*_FACETS, *REFERENCE_FACETS, *_UNCOUNTED)
_UNLESS_DECLARED = ("missing", "deprecated")
"""A model may declare a filter of such a name, and then it is that one."""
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
# They belong to another entity, and are found from there.
UNLISTED_TYPES = (
    "query",
    "assertion",
    "schemaField",
    "dataProcessInstance",
    "incident",
    *DISCUSSION_TYPES,
)
# DataHub finds these only when they are asked for by type.
_UNSEARCHED = (*UNLISTED_TYPES, "dataPlatform")


def facet_names(connection: Connection) -> list[str]:
    """Return the filters that a search counts values for, declared ones included."""
    aspects = (a for a in types_of(connection).aspects.values() if a.name not in DISCUSSION_ASPECTS)
    declared = (name for aspect in aspects for name in aspect.facets.values())
    return [*dict.fromkeys(["kind", *_FACETS, *REFERENCE_FACETS, *declared])]


def posted_as(connection: Connection, facet: str) -> str:
    """Return what the index calls a facet. A model may have declared a `kind` of its own."""
    if facet != "kind":
        return facet
    declared = any(facet in each.facets.values() for each in types_of(connection).aspects.values())
    return facet if declared else KIND


def present(connection: Connection, *, deleted: bool = False) -> BitMap:
    """Return the ids of the live entities, and with `deleted` of the soft-deleted too."""
    return ids_of(connection, STATE, LIVE, *[DELETED] * deleted)


def listed(connection: Connection, *, deleted: bool = False) -> BitMap:
    """Return those of `present` that lists and counts show: one member of each asset."""
    return present(connection, deleted=deleted) - represented(connection)


def deprecated(connection: Connection, *, said: bool = False) -> BitMap:
    """Return the ids of the deprecated entities. An asset is if any of its members is."""
    ids = ids_of(connection, STATE, DEPRECATED)
    return ids if said or not ids else representatives(connection, ids)


def filtered(connection: Connection, filters: Filters, *, said: bool = False) -> dict[str, BitMap]:
    """Return the ids that each filter lets through.

    With `said`, an entity passes only by what was said of it: not by what it inherits or shares
    with its asset, nor by a narrower term.
    """
    known = [*facet_names(connection), *_UNCOUNTED, *_UNLESS_DECLARED]
    for name, values in filters.items():
        if name not in known:
            hint = did_you_mean(name, known) or f" There are {', '.join(known)}."
            raise ConfigError(f"There is no filter `{name}`.{hint}")
        if not values or not all(value.strip() for value in values):
            raise ConfigError(f"The filter `{name}` has an empty value.")
    return {
        name: BitMap.union(*(_matching(connection, name, value.strip(), said) for value in values))
        for name, values in filters.items()
    }


def with_narrower_terms(connection: Connection, urns: Iterable[str]) -> set[str]:
    """Return these glossary terms, and the live ones that inherit from them at any depth."""
    found = {*urns}
    broader = [row.id for row in by_urn(connection, found).values()]
    while broader:
        edges = edges_at(connection, "target", broader, 0, relationship="IsA")
        rows = by_id(connection, {edge.source for edge in edges}).values()
        narrower = [row for row in rows if not row.removed and row.urn not in found]
        found.update(row.urn for row in narrower)
        broader = [row.id for row in narrower]
    return found


def contents(connection: Connection, container: str, *, said: bool) -> BitMap:
    """Return the ids of all that lies in a container, at any depth."""
    found, parents = BitMap(), [container]
    can_hold = ids_of(connection, "type", *_holding_types(connection))
    while parents:
        children = ids_of(connection, PARENT, *parents, said=said) - found
        found |= children
        parents = [row.urn for row in by_id(connection, children & can_hold).values()]
    return found


def _holding_types(connection: Connection) -> list[str]:
    declared = sorted(types_of(connection).entities.keys() - BUILT_IN_TYPES.entities.keys())
    return ["container", "dataFlow", "glossaryNode", "domain", *declared]


def _matching(connection: Connection, name: str, value: str, said: bool) -> BitMap:
    if name == "container":
        return contents(connection, container_named(connection, value), said=said)
    if name == "pipeline":
        described = _described_by(connection, value)
        return described if said else representatives(connection, described)
    # A model may have declared a filter of this name before it was built in.
    if name == "health" and name not in facet_names(connection):
        if said:
            raise ConfigError("`health` is derived, and only what was said can choose here.")
        for state, ids in health_sets(connection).items():
            if state == value.lower():
                return ids
        raise ConfigError(f"There is no health `{value}`. There are {', '.join(HEALTH_STATES)}.")
    if name in _UNLESS_DECLARED and name not in facet_names(connection):
        return _in_state(connection, name, value, said)
    if name in REFERENCE_FACETS:
        urns = {referred_to(connection, value, *REFERENCE_FACETS[name])}
        if name == "term" and not said:
            urns = with_narrower_terms(connection, urns)
        return ids_of(connection, name, *urns, said=said)
    if name == "type":
        known = [*types_of(connection).entities, *sets_starting(connection, name)]
        # The words of a thread are in its comments.
        is_discussion = value.lower() in ("thread", "comment") and value not in known
        value = COMMENT if is_discussion else _one_of(value, "entity type", known)
    elif name == "env":
        value = _one_of(value, "environment", ENVIRONMENTS)
    name, wanted = posted_as(connection, name), facet_value(name, value)
    if found := ids_of(connection, name, wanted, said=said):
        return found
    in_use = sets_starting(connection, name, said=said)
    alike = [ids for spelling, ids in in_use.items() if spelling.lower() == wanted.lower()]
    return alike[0] if len(alike) == 1 else BitMap()


def _in_state(connection: Connection, name: str, value: str, said: bool) -> BitMap:
    everything = present(connection, deleted=True)
    if name == "deprecated":
        if value.lower() not in ("true", "false"):
            raise ConfigError("The filter `deprecated` is true or false.")
        ids = deprecated(connection, said=said)
        return ids if value.lower() == "true" else everything - ids
    if said:
        raise ConfigError("`missing` is derived, and only what was said can choose here.")
    # Nobody expects these to have an owner or a description of their own.
    exempt = ids_of(connection, "type", *_UNSEARCHED, "corpuser")
    return lacking(connection, value, everything - exempt)


def container_named(connection: Connection, text: str) -> str:
    """Return the URN of the container that a name means."""
    urn = resolve(
        connection, text, f"urn:li:({'|'.join(_holding_types(connection))}):", follow=False
    )
    if entity_type_of(urn) not in _holding_types(connection):
        raise ConfigError(f"{urn} is not a container.")
    return urn


def _one_of(value: str, what: str, choices: Sequence[str]) -> str:
    if value in choices:
        return value
    spellings = {choice.lower(): choice for choice in choices}
    if not (found := spellings.get(_folded(value)) or spellings.get(value.lower())):
        raise ConfigError(f"There is no {what} `{value}`.{did_you_mean(value, choices)}")
    return found


def _described_by(connection: Connection, writer: str) -> BitMap:
    """Return the ids of the entities that a pipeline describes.

    Not those that it only annotates, nor those that it has dropped and others still list.
    """
    writers = connection.scalars(select(run.c.writer).distinct()).all()
    if writer not in writers:
        raise ConfigError(f"There is no pipeline `{writer}`.{did_you_mean(writer, writers)}")
    ids, timeline, bodies = BitMap(), Timeline(connection), Bodies(connection)
    said = connection.scalars(select(statement.c.urn).filter_by(writer=writer).distinct()).all()
    for urns in chunks(said):
        pasts = load_pasts(connection, urns)
        for urn, row in by_urn(connection, urns).items():
            claim = fold(urn, pasts[urn], timeline, bodies).writers[writer].own
            if claim.aspects and (row.removed or not claim.withdrawn_at):
                ids.add(row.id)
        bodies.release()
    return ids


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
    """Return the ids of the entities of these types that meet all conditions of any group.

    Only what was said of each counts, since clients delete what they find. A condition on
    `removed` overrides `deleted`.
    """
    typed = _of_types(connection, types or _UNSEARCHED)
    found = BitMap()
    for conditions in groups or [[]]:
        asks_for_deleted = any(condition.field == "removed" for condition in conditions)
        among = present(connection, deleted=deleted or asks_for_deleted)
        found |= _all_of(connection, conditions, among & typed if types else among - typed)
    return found


def _of_types(connection: Connection, names: Iterable[str]) -> BitMap:
    wanted, by_type = {*map(_folded, names)}, sets_starting(connection, "type")
    return union(ids for name, ids in by_type.items() if _folded(name) in wanted)


def _all_of(connection: Connection, conditions: Sequence[Condition], among: BitMap) -> BitMap:
    # These read bodies, so they come when the fewest are left.
    slow = ("platformInstance", "customProperties")
    for condition in sorted(conditions, key=lambda condition: condition.field in slow):
        found = _meeting(connection, condition, among)
        among = among - found if condition.negated else among & found
    return among


def _meeting(connection: Connection, condition: Condition, among: BitMap) -> BitMap:
    field, values = condition.field.removesuffix(".keyword"), condition.values
    if field not in (*FACET_OF_FIELD, *_OTHER_FIELDS):
        known = ", ".join(sorted([*FACET_OF_FIELD, *_OTHER_FIELDS]))
        raise ConfigError(f"There is no filter on `{field}` here. There are {known}.")
    condition.require_operator("CONTAIN" if field == "browsePathV2" else "EQUAL")
    if not values:
        raise ConfigError(f"The filter on `{field}` has no values.")
    if facet := FACET_OF_FIELD.get(field):
        return ids_of(
            connection, facet, *(facet_value(facet, value) for value in values), said=True
        )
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
            query = select(entity.c.id).where(entity.c.folded.in_(values))
            return BitMap(connection.scalars(query))
        case "name":
            alike = by_id(connection, among & ids_of(connection, EXACT, *map(joined, values)))
            names = {id: {r.label, (r.label or "").rpartition(".")[2]} for id, r in alike.items()}
            return BitMap(id for id in names if names[id] & {*values})
        case "browsePathV2":
            return union(contents(connection, value, said=True) for value in values)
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
    """Return the same for `CORP_USER` and `corpuser`."""
    return name.replace("_", "").lower()
