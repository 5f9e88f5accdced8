"""An aspect's body as the separate things that it says. Diffs and blame compare these. Pure."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.joins import without_joins
from ingest.model.links import COLUMN_EDGES, column_edges, column_uses
from ingest.model.propagation import STOPPED
from ingest.model.registry import AspectType, Relationship, columns_in, values_at
from ingest.model.urn import field_urn
from ingest.model.uses import ANY_COLUMN

RENAME, COLUMN_RENAME, FOLLOWED_RENAME = "rename", "column rename", "followed rename"
"""Kinds of events that are no facts: a new name of the entity, a column, or what it refers to."""
CATEGORIES = {
    "schema": (COLUMN_RENAME, "column", "nullability", "column property", "primary key"),
    "documentation": ("description", "link"),
    "ownership": ("owner",),
    "tags": ("tag", "stopped tag"),
    "terms": ("term", "stopped term"),
    "domain": ("domain",),
    "lineage": ("upstream", "downstream", "column edge", "dependency", FOLLOWED_RENAME),
    "properties": ("property", "reference"),
    "status": ("deleted", "deprecation", RENAME),
}
CATEGORY_OF = {kind: category for category, kinds in CATEGORIES.items() for kind in kinds}

# They record when or how something was written, and say nothing of the entity.
_BOOKKEEPING = ("auditStamp", "lastModified", "created", "hash", "platformSchema", "version")
_SAID_OF_A_COLUMN = frozenset(
    [
        "fieldPath",
        "type",
        "nativeDataType",
        "nullable",
        "description",
        "globalTags",
        "glossaryTerms",
        "deprecation",
        *STOPPED.values(),
    ]
)
_NO_TYPE = ("", "null", "nulltype", "null()", "unknown")
_LABELS = (("tag", "globalTags", "tags.tag"), ("term", "glossaryTerms", "terms.urn"))


class Fact(NamedTuple):
    """Names one thing that an aspect says, such as a column's type or a tag."""

    kind: str
    column: str = ""
    item: str = ""
    """Such as a tag's URN, or a property's name."""


Facts = dict[Fact, Any]
"""Each with its value. One that is only there or not has True."""


def facts_in(aspect: AspectType, body: Any, urn: str, *, structure: bool = True) -> Facts:
    """Return the facts in an aspect's body, each with its value.

    Without `structure`, of a column there are only its description, tags and terms.
    """
    if not isinstance(body, dict):
        return {Fact("property", item=aspect.name): body}
    if aspect.name == "status":
        return {Fact("deleted"): True} if body.get("removed") else {}
    if aspect.name == "deprecation" and "deprecated" in body:
        return dict(_deprecation("", body))
    facts: Facts = {}
    told = {COLUMN_EDGES, aspect.columns, aspect.description}
    told.update(() if aspect.entities else _BOOKKEEPING)
    for column in columns_in(aspect, body):
        name = simple_path(column["fieldPath"])
        built = _structure(name, column, is_listed=bool(aspect.rosters)) if structure else ()
        for fact, value in chain(built, _notes(name, column)):
            facts.setdefault(fact, value)
    if aspect.description and body.get(aspect.description):
        facts[Fact("description")] = body[aspect.description]
    if aspect.rosters and body.get("primaryKeys"):
        facts[Fact("primary key")] = ", ".join(body["primaryKeys"])
        told.add("primaryKeys")
    if aspect.name == "institutionalMemory":
        facts |= {Fact("link", item=link["url"]): link["description"] for link in body["elements"]}
        told.add("elements")
    for path, relationship in aspect.relationships.items():
        top = path.partition(".")[0]
        if top != aspect.columns and not relationship.incidental:
            facts |= _of_references(aspect, body, path, relationship)
            # A declared record may hold more than its reference.
            told.update([top] if top == path or not aspect.entities else ())
    for upstream, downstream, _ in column_edges(aspect, body):
        if downstream:
            name = downstream.name if downstream.urn == urn else field_urn(*downstream)
            facts[Fact("column edge", name, field_urn(*upstream))] = True
    for used, how in column_uses(aspect, body):
        if used.name != ANY_COLUMN:
            facts[Fact("dependency", item=field_urn(*used))] = ", ".join(how)
    for name in (name for name in body if name not in told):
        if name in aspect.maps and isinstance(body[name], dict):
            # A join follows from SQL whose change is told already.
            stated = without_joins(body[name])
            facts |= {Fact("property", item=key): value for key, value in stated.items()}
        else:
            facts[Fact("property", item=f"{aspect.name}.{name}")] = body[name]
    return facts


def _structure(name: str, column: Json, *, is_listed: bool) -> Iterator[tuple[Fact, Any]]:
    if is_listed:
        yield Fact("column", name), _type_of(column)
        yield Fact("nullability", name), "null" if column.get("nullable") else "not null"
    for field, value in column.items():
        if field not in _SAID_OF_A_COLUMN:
            yield Fact("column property", name, field), value


def _type_of(column: Json) -> str | bool:
    """Return a column's type, or True if nothing is known but that the column is there."""
    kind = next(iter(column.get("type", {}).get("type", ())), "").rpartition(".")[2]
    kind, native = kind.removesuffix("Type"), str(column.get("nativeDataType") or "").strip()
    if native.lower() not in _NO_TYPE:
        return native
    return True if kind.lower() in _NO_TYPE else kind


def _notes(name: str, column: Json) -> Iterator[tuple[Fact, Any]]:
    if text := column.get("description"):
        yield Fact("description", name), text
    for kind, field, path in _LABELS:
        if field in column:
            yield from ((Fact(kind, name, urn), True) for urn in values_at(column[field], path))
        for urn in column.get(STOPPED[kind], ()):
            yield Fact(f"stopped {kind}", name, urn), True
    if "deprecation" in column:
        yield from _deprecation(name, column["deprecation"])


def _deprecation(column: str, body: Any) -> Iterator[tuple[Fact, Any]]:
    if (details := deprecation_details(body)) is not None:
        yield Fact("deprecation", column), details or True


def deprecation_details(body: Any) -> str | None:
    """Return a deprecation's note, last day and replacement as one text, or None if it is none."""
    if not isinstance(body, dict) or not body.get("deprecated"):
        return None
    end, replacement = body.get("decommissionTime"), body.get("replacement")
    details = [str(body.get("note") or "")]
    with suppress(TypeError, ValueError, OverflowError, OSError):
        details += [f"until {datetime.fromtimestamp(end / 1000, UTC):%Y-%m-%d}"] if end else []
    details += [f"replaced by {replacement}"] if replacement else []
    return "; ".join(filter(None, details))


def _of_references(aspect: AspectType, body: Json, path: str, relationship: Relationship) -> Facts:
    if relationship.facet == "owner":
        roles: dict[str, set[str]] = {}
        for owner in body.get("owners", ()):
            roles.setdefault(owner["owner"], set()).add(owner.get("typeUrn") or owner["type"])
        return {Fact("owner", item=urn): ", ".join(sorted(roles[urn])) for urn in roles}
    targets = [target for target in values_at(body, path) if isinstance(target, str)]
    kind = relationship.lineage or relationship.facet
    if kind in CATEGORY_OF:
        return {Fact(kind, item=target): True for target in targets}
    return {Fact("reference", item=target): relationship.name for target in targets}
