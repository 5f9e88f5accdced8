"""Routes that read entities of any type."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ingest.api.errors import NotFoundError, did_you_mean
from ingest.catalog import (
    BOTH_WAYS,
    Blamed,
    Completion,
    Curated,
    Found,
    FoundColumns,
    Graph,
    Listing,
    Relations,
    Results,
    Version,
)
from ingest.model import Json
from ingest.model.declared import Model
from ingest.model.urn import entity_type_of
from ingest.server.limits import Limit, Offset, Text
from ingest.server.rest.parameters import (
    PREFIX,
    FilterPairs,
    Moment,
    Name,
    Page,
    Paged,
    filters_in,
    moment,
)
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Reading")


class EntityQuery(Strict):
    urn: Name
    aspect: Annotated[list[Text], Meta(description="Only these.")] = []
    as_of: Moment | None = None


class Entity(msgspec.Struct):
    urn: str
    type: str
    aspects: Json
    series: Annotated[Json, Meta(description="The newest value of each time series.")]


@routes.add("GET /entity", "reader")
def get_entity(call: Call, query: EntityQuery) -> Entity:
    """An entity's aspects, now or as they were."""
    urn, *found = call.catalog.get(query.urn, moment(query.as_of, "as_of"))
    known = {*found[0], *found[1], *call.types.aspects}
    for name in (name for name in query.aspect if name not in known):
        raise NotFoundError(f"{urn} has no aspect `{name}`.{did_you_mean(name, known)}")
    wanted = ({n: b for n, b in each.items() if n in (query.aspect or each)} for each in found)
    return Entity(urn, entity_type_of(urn), *wanted)


class NamedQuery(Strict):
    urn: Name
    column: Text | None = None


@routes.add("GET /resolve", "reader")
def resolve(call: Call, query: NamedQuery) -> Found:
    """The URN that a plain name or an old one means."""
    return call.catalog.look_up(query.urn, query.column)


class SeriesQuery(Paged):
    urn: Name
    aspect: Text
    start: Moment | None = None
    end: Moment | None = None


@routes.add("GET /series", "reader")
def get_series(call: Call, query: SeriesQuery) -> Page[Json]:
    """A time series, newest first."""
    window = moment(query.start, "start"), moment(query.end, "end")
    urn, page = call.catalog.resolve(query.urn), slice(query.offset, query.offset + query.limit)
    return Page(*call.catalog.series_page(urn, query.aspect, *window, page))


class SearchQuery(Strict):
    q: Annotated[Text, Meta(description="Keywords or a question. Blank matches all.")] = ""
    filter: FilterPairs = []
    deleted: Annotated[bool, Meta(description="Soft-deleted entities too.")] = False
    facets: bool = True
    facet_limit: Annotated[Limit, Meta(description="At most this many values of each facet.")] = 10
    offset: Offset = 0
    limit: Limit = 20


@routes.add("GET /search", "reader")
def search(call: Call, query: SearchQuery) -> Results:
    """Find entities, best first.

    Partial matches follow the full ones, unless there is the filter `match=full`.
    """
    page: Json = {"offset": query.offset, "limit": query.limit, "facet_limit": query.facet_limit}
    filters = filters_in(query.filter)
    return call.catalog.search(query.q, filters, deleted=query.deleted, facets=query.facets, **page)


class AutocompleteQuery(Strict):
    q: Text
    filter: FilterPairs = []
    limit: Limit = 10


@routes.add("GET /autocomplete", "reader")
def autocomplete(call: Call, query: AutocompleteQuery) -> list[Completion]:
    """Entities, and then columns, whose names begin with these words."""
    return call.catalog.autocomplete(query.q, filters_in(query.filter), query.limit)


class ColumnsQuery(Strict):
    q: Annotated[Text, Meta(description="Words of its name, description, tags or terms.")] = ""
    filter: FilterPairs = []
    sensitive: Annotated[bool, Meta(description="Only those with a sensitive label.")] = False
    after: Annotated[Text, Meta(description="The `next` of the page before.")] | None = None
    limit: Limit = 100


@routes.add("GET /columns", "reader")
def columns(call: Call, query: ColumnsQuery) -> FoundColumns:
    """Find columns, with what they inherit and from where.

    The filters `tag` and `term` are tests of the column, and the others of its dataset.
    """
    how: Json = {"sensitive": query.sensitive, "after": query.after, "limit": query.limit}
    return call.catalog.columns(query.q, filters_in(query.filter), **how)


class BrowseQuery(Paged):
    path: Annotated[
        Text, Meta(description="Blank, a platform or type, a container's URN, or `/a/chosen/path`.")
    ] = ""


@routes.add("GET /browse", "reader")
def browse(call: Call, query: BrowseQuery) -> Listing:
    """What lies directly in a place."""
    return call.catalog.browse(query.path, query.offset, query.limit)


class RelationshipsQuery(Paged):
    urn: Name
    direction: Literal["outgoing", "incoming"] = "outgoing"
    name: Annotated[
        list[Text], Meta(max_length=100, description="Only these, such as `OwnedBy`.")
    ] = []


@routes.add("GET /relationships", "reader")
def relationships(call: Call, query: RelationshipsQuery) -> Relations:
    """What an entity refers to, or what refers to it."""
    incoming = query.direction == "incoming"
    return call.catalog.related(query.urn, incoming, query.name, query.offset, query.limit)


class LineageQuery(Strict):
    urn: Name
    column: Text | None = None
    direction: Literal["upstream", "downstream", "both"] = "both"
    depth: Annotated[int, Meta(ge=1, le=1000)] | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000, description="Nodes in each direction.")] = 1000


@routes.add("GET /lineage", "reader")
def lineage(call: Call, query: LineageQuery) -> Graph:
    """The lineage of an entity or a column, nearest first.

    If `truncated` is set, go on from the outermost nodes.
    """
    directions = [each for each in BOTH_WAYS if query.direction in (each, "both")]
    return call.catalog.lineage(query.urn, query.column, directions, query.depth, query.limit)


class TimelineQuery(Paged):
    urn: Name
    category: Annotated[list[Text], Meta(description="Such as `schema` or `ownership`.")] = []
    start: Moment | None = None
    end: Moment | None = None


@routes.add("GET /timeline", "reader")
def timeline(call: Call, query: TimelineQuery) -> Page[Version]:
    """An entity's versions, oldest first."""
    window = moment(query.start, "start"), moment(query.end, "end")
    return query.page_of(call.catalog.timeline(query.urn, query.category, *window))


class BlameQuery(Paged):
    urn: Name


@routes.add("GET /blame", "reader")
def blame(call: Call, query: BlameQuery) -> Page[Blamed]:
    """Who gave each owner, tag, description and edge."""
    return query.page_of(call.catalog.blame(query.urn))


@routes.add("GET /model", "reader")
def model(call: Call) -> Model:
    """The entity types and aspects that have been declared."""
    return call.catalog.model()


@routes.add("GET /curated", "reader", "long")
def curated(call: Call) -> Curated:
    """People's edits that are in force, as the content of a `yaml-enricher` file."""
    return call.catalog.curated()
