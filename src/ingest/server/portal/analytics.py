"""How the catalog is used, and where it is thin."""

from typing import Literal

import msgspec

from ingest.catalog.access import activity
from ingest.catalog.index.current import by_urn
from ingest.catalog.index.entries import USES
from ingest.catalog.index.postings import sets_starting, union
from ingest.catalog.read.cards import card_of
from ingest.catalog.read.doctor import covered
from ingest.catalog.read.filters import present
from ingest.catalog.read.search import search
from ingest.catalog.store.runs import count_edits
from ingest.io.times import DAY
from ingest.server.portal.charts import chart
from ingest.server.portal.rendering import render
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_TOP, _WEEKS, _CANDIDATES = 10, 12, 500


class Window(msgspec.Struct):
    days: Literal[7, 30, 90] = 30


@routes.add("GET /analytics", "admin")
def analytics(call: Call, query: Window) -> Reply:
    since = activity.today() + 1 - query.days
    with call.catalog.database.reading() as connection:
        datasets, owned, described = covered(connection, present(connection))
        viewed = activity.commonest(connection, "view", since, _CANDIDATES)
        rows = by_urn(connection, (urn for urn, _ in viewed))
        used = union(sets_starting(connection, USES).values())
        lacking = (datasets - (owned & described)) & used
        neglected = search(connection, within=lacking, limit=_TOP, facets=False).hits
        ids = {urn: row.id for urn, row in by_urn(connection, (h.urn for h in neglected)).items()}
        people = activity.people_by_week(connection, _WEEKS)
        searches = activity.by_day(connection, "search", since)
        return render(
            call,
            "analytics",
            "Analytics",
            days=query.days,
            people=chart("Weekly active users", {day * DAY: n for day, n in people.items()}),
            searches=chart("Searches a day", {day * DAY: n for day, n in searches.items()}),
            search_count=sum(searches.values()),
            top_searches=activity.commonest(connection, "search", since, _TOP),
            misses=activity.commonest(connection, "miss", since, _TOP),
            sections=activity.commonest(connection, "section", since, 2 * _TOP),
            viewed=[
                (card_of(rows[urn]), count)
                for urn, count in viewed
                if urn in rows and rows[urn].id in datasets
            ][:_TOP],
            edits=count_edits(connection, since * DAY).most_common(),
            dataset_count=len(datasets),
            owned=len(owned),
            described=len(described),
            neglected=[(h, ids[h.urn] in owned, ids[h.urn] in described) for h in neglected],
        )
