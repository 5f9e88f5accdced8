"""An entity's versions, and who says what of it."""

import re
from collections.abc import Iterable

from ingest.catalog.read.blame import blame
from ingest.catalog.read.cards import Card
from ingest.catalog.read.timeline import timeline
from ingest.catalog.replay.facts import CATEGORIES
from ingest.server.limits import Text
from ingest.server.portal.rendering import Pager
from ingest.server.portal.subject import About, Subject, looking_at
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
    with looking_at(call, query) as subject:
        categories = [query.category] if query.category else []
        found = timeline(subject.connection, subject.urn, categories) if subject.row.exists else []
        versions = [each for each in found[::-1] if query.version in ("", each.version)]
        if query.version and versions:
            pager = Pager(query.page, _EVENTS, len(versions[0].events))
            shown = [(versions[0], versions[0].events[pager.part])]
        else:
            pager = Pager(query.page, _VERSIONS, len(versions))
            shown = [(each, each.events[:_EVENTS_OF_EACH]) for each in versions[pager.part]]
        values = {"versions": shown, "pager": pager, "query": query, "categories": CATEGORIES}
        cards = _titled(subject, (event.item for _, events in shown for event in events))
        return subject.page("history", "History", cards=cards, **values)


@routes.add("GET /entity/authors", "reader")
def authors(call: Call, query: About) -> Reply:
    with looking_at(call, query) as subject:
        claims = blame(subject.connection, subject.urn)
        pager = Pager(query.page, _CLAIMS, len(claims))
        shown = claims[pager.part]
        cards = _titled(subject, (claim.item for claim in shown))
        return subject.page("authors", "History", claims=shown, pager=pager, cards=cards)


def _titled(subject: Subject, items: Iterable[str]) -> dict[str, Card]:
    """A dataset's URN says more than its card, since it has the platform."""
    return subject.cards(item for item in items if _NAMED_BY_TITLE.fullmatch(item))
