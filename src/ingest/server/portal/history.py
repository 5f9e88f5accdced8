"""An entity's versions, and who says what of it."""

import re
from collections.abc import Iterable

from ingest.catalog import CATEGORIES, Card
from ingest.server.limits import Text
from ingest.server.portal.entity_page import About, EntityPage
from ingest.server.portal.rendering import Pager
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_VERSIONS, _CLAIMS, _EVENTS_OF_EACH, _EVENTS = 15, 100, 30, 200
_NAMED_BY_TITLE = re.compile(r"urn:li:(?!dataset:|schemaField:)[ -~]+")


class History(About):
    category: Text = ""
    version: Text = ""
    """One alone, with all of its changes."""


@routes.add("GET /entity/history", "reader")
def history(call: Call, query: History) -> Reply:
    page = EntityPage(call, query)
    categories = [query.category] if query.category else []
    found = call.catalog.timeline(page.urn, categories) if page.row.exists else []
    versions = [each for each in found[::-1] if query.version in ("", each.version)]
    if query.version and versions:
        pager = Pager(query.page, _EVENTS, len(versions[0].events))
        shown = [(versions[0], versions[0].events[pager.part])]
    else:
        pager = Pager(query.page, _VERSIONS, len(versions))
        shown = [(each, each.events[:_EVENTS_OF_EACH]) for each in versions[pager.part]]
    values = {"versions": shown, "pager": pager, "query": query, "categories": CATEGORIES}
    cards = _titled(page, (event.item for _, events in shown for event in events))
    return page.render("history", "History", cards=cards, **values)


@routes.add("GET /entity/authors", "reader")
def authors(call: Call, query: About) -> Reply:
    page = EntityPage(call, query)
    claims = call.catalog.blame(page.urn, referred=True)
    pager = Pager(query.page, _CLAIMS, len(claims))
    shown = claims[pager.part]
    cards = _titled(page, (claim.item for claim in shown))
    return page.render("authors", "History", claims=shown, pager=pager, cards=cards)


def _titled(page: EntityPage, items: Iterable[str]) -> dict[str, Card]:
    """A dataset's URN says more than its card, since it has the platform."""
    return page.catalog.cards(item for item in items if _NAMED_BY_TITLE.fullmatch(item))
