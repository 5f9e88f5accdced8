"""The lineage page, the graph that its script draws, and the impact list."""

from typing import Annotated, get_args

import msgspec

from ingest.catalog import Node, by_importance, short_name
from ingest.model.registry import Direction
from ingest.server.errors import HttpError
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import Pager, address, render
from ingest.server.portal.spreadsheet import csv_reply
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_LISTED, _COUNTED, _EXPORTED = 50, 500, 50_000
_HEADINGS = ("name", "column", "type", "platform", "hops", "certain", "owners", "urn", "uses")
Wish = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]+:[0-9]{1,6}$")]
"""A box's key, and how many of its neighbours to show."""


class Trace(About):
    column: Text = ""


class View(Trace):
    """What the graph shows. The page and the graph share it, so that an address restores it."""

    upstream: list[Wish] = []
    downstream: list[Wish] = []
    find: Text = ""

    def wishes(self, direction: Direction) -> dict[str, int]:
        """Return how many neighbours are wanted, by a box's key."""
        pairs = (wish.split(":") for wish in getattr(self, direction))
        return {key: int(count) for key, count in pairs}

    def showing(self, key: str, direction: Direction, count: int) -> str:
        """Return the page's address, with one box showing so many of its neighbours."""
        state = {"upstream": self.upstream, "downstream": self.downstream, "find": self.find}
        wishes = self.wishes(direction) | {key: count}
        state[direction] = [f"{each}:{number}" for each, number in wishes.items()]
        return address("/entity/lineage", urn=self.urn, column=self.column, **state)


@routes.add("GET /entity/lineage", "reader")
def lineage_page(call: Call, query: View) -> Reply:
    """Show the lineage page, with what lies downstream."""
    page = EntityPage(call, query)
    impact = call.catalog.impact(page.urn, query.column, _COUNTED, width=_COUNTED)
    column, pager = impact.column or "", Pager(query.page, _LISTED, len(impact.hits))
    names = [each.path for each in page.columns()]
    names = names or call.catalog.traced_columns(page.urn)
    return page.render(
        "lineage",
        "Lineage",
        column=column,
        names=[*dict.fromkeys([*names, *filter(None, [column])])],
        hits=by_importance(impact.hits)[pager.part],
        pager=pager,
        impact=impact,
    )


@routes.add("GET /entity/graph", "reader")
def graph(call: Call, query: View) -> Reply:
    """Return the graph's nodes and legend, which the page's script lays out."""
    wishes = {direction: query.wishes(direction) for direction in get_args(Direction)}
    drawing = call.catalog.drawing(query.urn, query.column, wishes, query.find.strip())
    arrows = msgspec.json.encode(drawing.arrows).decode()
    return render(call, "graph", None, drawing=drawing, arrows=arrows, view=query)


@routes.add("GET /entity/impact.csv", "reader")
def impact_list(call: Call, query: Trace) -> Reply:
    """Return all that lies downstream as a CSV file."""
    impact = call.catalog.impact(query.urn, query.column, _EXPORTED)
    if impact.truncated:
        raise HttpError(413, f"Over {_EXPORTED:,} entities are downstream. Start further down.")
    return csv_reply("impact", _HEADINGS, map(_cells, by_importance(impact.hits)))


def _cells(hit: Node) -> tuple[object, ...]:
    place = hit.name, hit.column, hit.type, hit.platform
    owners, certain = [*map(short_name, hit.owners)], "yes" if hit.certain else "no"
    return *place, hit.depth, certain, owners, hit.urn, hit.uses
