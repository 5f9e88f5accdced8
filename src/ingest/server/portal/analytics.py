"""The page that says how the portal is used."""

from typing import Literal

import msgspec

from ingest.catalog import Reading
from ingest.io.times import DAY
from ingest.server.portal.charts import chart
from ingest.server.portal.rendering import render
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)


class Window(msgspec.Struct):
    days: Literal[7, 30, 90] = 30


@routes.add("GET /analytics", "admin")
def analytics(call: Call, query: Window) -> Reply:
    """Show how the portal is used, and where the catalog is thin."""
    values = call.catalog.analytics(query.days)
    values["search_count"] = sum(values["searches"].values())
    for name, title in (("people", "Weekly active users"), ("searches", "Searches a day")):
        values[name] = chart(
            title, [Reading(day * DAY, n) for day, n in sorted(values[name].items())]
        )
    return render(call, "analytics", "Analytics", days=query.days, **values)
