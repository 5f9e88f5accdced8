"""The lineage page, the graph that its script draws, and the impact list."""

import csv
import io
from typing import Literal

import msgspec

from ingest.catalog import DEFAULT_LIMIT, Node, by_importance, short_name
from ingest.model import Json
from ingest.server.errors import HttpError
from ingest.server.limits import Text
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.text import csv_cell, kind_of
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_LISTED, _EXPORTED = 50, 50_000
_HEADINGS = ("name", "column", "type", "platform", "hops", "certain", "owners", "urn", "uses")


class Trace(About):
    column: Text = ""
    direction: Literal["upstream", "downstream"] | None = None
    """For one more hop."""


@routes.add("GET /entity/lineage", "reader")
def lineage_page(call: Call, query: Trace) -> Reply:
    """Show the lineage page, with what lies downstream."""
    page = EntityPage(call, query)
    impact = call.catalog.impact(page.urn, query.column, DEFAULT_LIMIT)
    column, hits = impact.column or "", by_importance(impact.hits)[:_LISTED]
    names = [each.path for each in page.columns()]
    names = names or call.catalog.traced_columns(page.urn)
    names = [*dict.fromkeys([*names, *filter(None, [column])])]
    return page.render("lineage", "Lineage", column=column, names=names, hits=hits, impact=impact)


@routes.add("GET /entity/graph", "reader")
def graph(call: Call, query: Trace) -> Json:
    """Return the graph that the page's script draws, with each node's kind in words."""
    drawing = call.catalog.drawing(query.urn, query.column, query.direction)
    kinds = {node.id: kind_of(node) for node in drawing.graph.nodes}
    return msgspec.structs.asdict(drawing) | {"kinds": kinds}


@routes.add("GET /entity/impact.csv", "reader")
def impact_list(call: Call, query: Trace) -> Reply:
    """Return all that lies downstream as a CSV file."""
    impact = call.catalog.impact(query.urn, query.column, _EXPORTED)
    if impact.truncated:
        raise HttpError(413, f"Over {_EXPORTED:,} entities are downstream. Start further down.")
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    rows = ([*map(csv_cell, _cells(hit))] for hit in by_importance(impact.hits))
    writer.writerows([_HEADINGS, *rows])
    headers = [("Content-Disposition", 'attachment; filename="impact.csv"')]
    # Without the mark, Excel reads another encoding.
    return Reply(text.getvalue().encode("utf-8-sig", "replace"), 200, "text/csv", headers)


def _cells(hit: Node) -> tuple[object, ...]:
    owners, certain = ", ".join(map(short_name, hit.owners)), "yes" if hit.certain else "no"
    uses = ", ".join(hit.uses)
    return hit.name, hit.column, hit.type, hit.platform, hit.depth, certain, owners, hit.urn, uses
