"""The `search` tool."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import Catalog, Hit
from ingest.mcp.answers import Answer, Page, present
from ingest.mcp.tool import Arguments, Limit, Offset, Text
from ingest.mcp.tools.naming import entity, short_names
from ingest.model import Json

_FILTERS = ("type", "platform", "env", "owner", "tag", "term", "domain", "health", "missing")


class Search(Arguments):
    query: Annotated[Text, Meta(description="A question, words or a name. Empty for all.")] = ""
    type: Annotated[Text, Meta(description="Such as dataset, dashboard or glossaryTerm.")] = ""
    platform: Annotated[Text, Meta(description="Such as snowflake or looker.")] = ""
    env: Annotated[Text, Meta(description="Such as PROD.")] = ""
    owner: Text = ""
    tag: Text = ""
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
    return Answer(present(total=found.total, did_you_mean=found.suggestion), page)


def _result(hit: Hit) -> Json:
    return entity(hit) | present(
        description=hit.description,
        matching_columns=hit.columns,
        owners=short_names(hit.owners),
        tags=short_names(hit.tags),
        terms=short_names(hit.terms),
        uses=hit.uses or None,
        health=hit.health != "healthy" and hit.health,
    )
