"""Routes that say what is wrong."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import News, Problem
from ingest.server.limits import Text
from ingest.server.rest.parameters import PREFIX, Moment, moment
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "Status")


class StatusQuery(Strict):
    since: Moment | None = None


@routes.add("GET /status", "reader", "long")
def status(call: Call, query: StatusQuery) -> list[Problem]:
    """What is wrong, with what it hits, who owns that and who was told."""
    return call.catalog.status(moment(query.since, "since"))


class NewsQuery(Strict):
    after: Annotated[Text, Meta(description="A cursor of the feed, or `now`.")] | None = None


@routes.add("GET /news", "reader", "long")
def news(call: Call, query: NewsQuery) -> News:
    """The problems that began or ended in the next runs of the feed."""
    return call.catalog.news(query.after)
