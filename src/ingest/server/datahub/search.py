"""The searches of DataHub's client: two GraphQL fields, and one action.

Their documents name hundreds of DataHub's types, so they are answered without a schema.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

import graphql
import msgspec

from ingest.api.errors import ConfigError
from ingest.catalog import FACET_OF_FIELD, PAGE, Hit, LocalCatalog, Results, short_name
from ingest.model import Json
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of, platform_urn
from ingest.server.datahub.vocabulary import Disjunction, Filter, conditions_in, enum_name
from ingest.server.graphql.cost import arguments_of
from ingest.server.limits import Limit, Offset, Text
from ingest.server.routing import Call, Routes, Strict

routes = Routes()

_MAX_VALUES = 200_000
FIELDS = ("scrollAcrossEntities", "searchAcrossEntities")
_SHOWN = ("globalTags", "glossaryTerms", "ownership", "domains", "container")


class _Flags(msgspec.Struct):
    includeSoftDeleted: bool | None = None


class _Input(Strict):
    query: Text = "*"
    types: list[Text] | None = None
    orFilters: Disjunction | None = None
    start: Offset = 0
    count: Annotated[int, msgspec.Meta(ge=0)] = 10
    scrollId: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}$")] | None = None
    searchFlags: _Flags = msgspec.field(default_factory=_Flags)
    sortInput: Any = None
    viewUrn: None = None
    keepAlive: Any = None


class Search(msgspec.Struct):
    entity: Text
    input: Text = "*"
    start: Offset = 0
    count: Limit = 10
    filter: Filter = msgspec.field(default_factory=Filter)


@routes.add("POST /entities?action=search", "reader")
def search_entities(call: Call, body: Search) -> Json:
    """Return the URNs that match a Rest.li search."""
    catalog = call.catalog
    among = catalog.ids_matching([body.entity], conditions_in(body.filter.groups), deleted=False)
    page: Json = {"offset": body.start, "limit": body.count}
    found = catalog.search(_words(body.input), within=among, facets=False, said=True, **page)
    entities = [{"entity": hit.urn} for hit in found.hits]
    return {"value": {"numEntities": found.total, "entities": entities}}


def answer(
    catalog: LocalCatalog,
    field: graphql.FieldNode,
    fragments: Mapping[str, graphql.FragmentDefinitionNode],
    variables: Json,
) -> Json:
    """Return the data for one of the GraphQL `FIELDS`."""
    try:
        wanted = msgspec.convert(_defined(arguments_of(field, variables).get("input")), _Input)
    except msgspec.ValidationError as error:
        raise ConfigError(f"The search is not understood: {error}.") from None
    deleted, text = bool(wanted.searchFlags.includeSoftDeleted), _words(wanted.query)
    among = catalog.ids_matching(wanted.types, conditions_in(wanted.orFilters), deleted)
    count = min(wanted.count, PAGE)
    if field.name.value == "searchAcrossEntities":
        if wanted.sortInput:
            raise ConfigError("Results come best first, and cannot be sorted otherwise.")
        page: Json = {"offset": wanted.start, "limit": count}
        found = catalog.search(text, deleted=True, within=among, said=True, **page)
        result = _found(catalog, found) | {"start": wanted.start, "count": count}
    else:
        # By id, so that deleting what one page gave does not shift the next.
        ids = catalog.matching_text(text, among)
        rest = ids[ids.rank(int(wanted.scrollId or 0)) :]
        rows = sorted(catalog.rows_by_id(rest[:count]).values())
        types = catalog.types()
        entities = (_reference(row.urn, short_name(row.urn, types)) for row in rows)
        result = {
            "nextScrollId": str(rows[-1].id) if rows and len(rest) > count else None,
            "count": len(rows),
            "total": len(ids),
            "searchResults": [{"entity": entity} for entity in entities],
        }
    room = iter(range(_MAX_VALUES))
    return {(field.alias or field.name).value: _selected(result, field, fragments, room)}


def _words(query: str) -> str:
    if query.strip().startswith("/q"):
        raise ConfigError("A search is plain words here. Use filters in place of a `/q` query.")
    return "" if query.strip() == "*" else query


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _defined(v) for k, v in value.items() if v not in (None, graphql.Undefined)}
    return [*map(_defined, value)] if isinstance(value, list) else value


def _found(catalog: LocalCatalog, found: Results) -> Json:
    bodies = catalog.aspects_of(catalog.rows(h.urn for h in found.hits).values(), _SHOWN)
    fields = {facet: field for field, facet in reversed(FACET_OF_FIELD.items())}
    fields["type"] = "_entityType"
    spelt: dict[str, Callable[[str], str]] = {"type": enum_name, "platform": platform_urn}
    facets = [
        {
            "field": fields.get(name, name),
            "displayName": name.capitalize(),
            "aggregations": [
                {"value": spelt.get(name, str)(v.value), "count": v.count, "displayName": v.name}
                for v in values
            ],
        }
        for name, values in found.facets.items()
    ]
    results = [{"entity": _entity(hit, bodies[hit.urn])} for hit in found.hits]
    return {"total": found.total, "searchResults": results, "facets": facets}


def _reference(urn: str, name: str | None = None) -> Json:
    entity_type, name = entity_type_of(urn), name or short_name(urn)
    type_name = entity_type[0].upper() + entity_type[1:]
    return {
        "__typename": "CorpUser" if entity_type == "corpuser" else type_name,
        "urn": urn,
        "type": enum_name(entity_type),
        "name": name,
        "properties": {"name": name, "displayName": name},
    }


def _entity(hit: Hit, aspects: Json) -> Json:
    def each(path: str, key: str) -> list[Json]:
        return [{key: _reference(urn)} for urn in values_at(aspects, path)]

    entity = _reference(hit.urn, hit.name)
    entity["properties"]["description"] = hit.description
    return entity | {
        "platform": hit.platform and _reference(platform_urn(hit.platform)),
        "tags": {"tags": each("globalTags.tags.tag", "tag")},
        "glossaryTerms": {"terms": each("glossaryTerms.terms.urn", "term")},
        "ownership": {"owners": each("ownership.owners.owner", "owner")},
        "domain": next(iter(each("domains.domains", "domain")), None),
        "container": next(map(_reference, values_at(aspects, "container.container")), None),
    }


def _selected(
    value: Any, node: graphql.FieldNode, fragments: Mapping[str, Any], room: Iterator[int]
) -> Any:
    """Return what the query asks for, with null for what we do not have."""
    if next(room, None) is None:
        raise ConfigError(f"A search may give {_MAX_VALUES:,} values at most. Ask for fewer.")
    if isinstance(value, list):
        return [_selected(item, node, fragments, room) for item in value]
    if not isinstance(value, dict) or node.selection_set is None:
        return value
    result: Json = {}
    for field in _fields(node.selection_set, value.get("__typename"), dict(fragments)):
        key = (field.alias or field.name).value
        part = _selected(value.get(field.name.value), field, fragments, room)
        merges = isinstance(result.get(key), dict) and isinstance(part, dict)
        result[key] = result[key] | part if merges else part
    return result


def _fields(
    selections: graphql.SelectionSetNode, type_name: str | None, unused: dict[str, Any]
) -> Iterator[graphql.FieldNode]:
    for node in selections.selections:
        if isinstance(node, graphql.FieldNode):
            yield node
            continue
        spread = isinstance(node, graphql.FragmentSpreadNode)
        fragment: Any = unused.pop(node.name.value, None) if spread else node  # type: ignore[attr-defined]
        on = fragment and fragment.type_condition and fragment.type_condition.name.value
        if fragment and (type_name is None or on in (None, "Entity", type_name)):
            yield from _fields(fragment.selection_set, type_name, unused)
