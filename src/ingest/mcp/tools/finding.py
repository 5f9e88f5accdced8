"""The `search` tool."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import Catalog, Filters, Hit
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Offset, Text
from ingest.mcp.tools.naming import entity, health_in_words
from ingest.model import Json

_FILTERS = ("type", "platform", "env", "owner", "tag", "term", "domain", "health", "missing")
_ABOUT_TYPE = (
    "Such as dataset (any table or view), dashboard, chart, glossaryTerm or assertion (a test)."
)


class Search(Arguments):
    query: Annotated[Text, Meta(description="A question, words or a name. Empty for all.")] = ""
    type: Annotated[Text, Meta(description=_ABOUT_TYPE)] = ""
    platform: Annotated[Text, Meta(description="Such as snowflake or looker.")] = ""
    env: Annotated[Text, Meta(description="Such as PROD.")] = ""
    owner: Text = ""
    tag: Annotated[Text, Meta(description="On the asset, or on one of its columns.")] = ""
    term: Annotated[Text, Meta(description="A glossary term.")] = ""
    domain: Text = ""
    health: Annotated[Text, Meta(description="failing, warning, upstream or healthy.")] = ""
    missing: Annotated[Text, Meta(description="What it lacks, such as owner or description.")] = ""
    offset: Offset = 0
    limit: Limit = 8


def search(catalog: Catalog, asked: Search) -> Answer:
    """Find tables, dashboards, jobs and glossary terms by a plain question or by words, best first.

    It looks at names, columns, descriptions, tags, terms and owners, and each result says why it
    matched. The other arguments are exact filters.
    """
    filters = {name: [value] for name in _FILTERS if (value := getattr(asked, name))}
    found = catalog.search(
        asked.query, filters, deleted=False, offset=asked.offset, limit=asked.limit
    )
    page = Page("results", [*map(_result, found.hits)], asked.offset, found.total)
    counts = {"full_matches": found.total - found.partial, "partial_matches": found.partial}
    idle = {} if found.total else _idle_filters(catalog, filters)
    note = "Each filter in `filters_matching_nothing` is given with its commonest values."
    hints = present(
        did_you_mean=found.suggestion,
        filters_matching_nothing=idle,
        tests_left_out=found.tests_left_out or None,
    )
    return Answer(counts | hints, page, [note] * bool(idle))


def _idle_filters(catalog: Catalog, filters: Filters) -> dict[str, list[str]]:
    """Return the filters that nothing in the catalog passes, with the values that others have."""
    idle = {}
    for name, values in filters.items():
        alone = catalog.search("", {name: values}, deleted=False, offset=0, limit=1)
        if not alone.total:
            idle[name] = [each.name for each in alone.facets.get(name, ())]
    return idle


def _result(hit: Hit) -> Json:
    return entity(hit) | present(
        kind=hit.kind,
        deprecated=hit.deprecated,
        deprecation=hit.deprecation,
        description=hit.description,
        why=hit.why,
        matching_columns=hit.columns,
        owners=[hit.names[urn] for urn in hit.owners],
        tags=[hit.names[urn] for urn in hit.tags],
        terms=[hit.names[urn] for urn in hit.terms],
        rows=hit.rows and not hit.rows.estimated and hit.rows.count,
        estimated_rows=hit.rows and hit.rows.estimated and hit.rows.count,
        last_updated=hit.last_updated,
        uses=hit.uses or None,
        health=hit.health != "healthy" and health_in_words(hit.health),
    )
