"""The monitors' findings, and each table's series with its expected range."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from ingest.catalog import ACTIVE, RESOLVED, Curve, Finding
from ingest.io.numbers import number, percent
from ingest.server.portal.charts import Chart, chart
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import PageNumber, Pager, render
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_FINDINGS, _OF_ENTITY = 8, 20


class Listed(msgspec.Struct):
    over: bool = False
    page: PageNumber = 1


class Drawn(NamedTuple):
    """Holds a curve with its chart."""

    curve: Curve
    chart: Chart


@routes.add("GET /monitors", "reader")
def all_findings(call: Call, query: Listed) -> Reply:
    """Show what the monitor has found, each with the series that shows it."""
    catalog = call.catalog
    ids = catalog.with_findings([*catalog.incidents_in_state(RESOLVED if query.over else ACTIVE)])
    pager = Pager(query.page, _FINDINGS, len(ids))
    found = catalog.load_findings(ids[pager.part])
    # The incident's entity follows a rename, and the finding's does not.
    charted = [] if query.over else [(f, i.on[0].urn) for f, i in found if i.on and _has_curve(f)]
    curves = catalog.curves([urn for _, urn in charted], [f.column or "" for f, _ in charted])
    drawn = {id(f): _showing(f, curves.get(urn, [])) for f, urn in charted}
    rows = [(finding, incident, drawn.get(id(finding))) for finding, incident in found]
    return render(call, "monitors", "Monitors", findings=rows, pager=pager, over=query.over)


@routes.add("GET /entity/monitors", "reader")
def of_table(call: Call, query: About) -> Reply:
    """Show a table's updates and row counts against what was expected, and its findings."""
    page, catalog = EntityPage(call, query), call.catalog
    ids = catalog.with_findings([*catalog.incidents_on(page.ids)])
    pager = Pager(query.page, _OF_ENTITY, len(ids))
    found = catalog.load_findings(ids[pager.part])
    columns = sorted({f.column for f, _ in found if f.check == "nulls" and f.column})
    drawn = [*map(_drawn, catalog.curves([page.urn], columns).get(page.urn, []))]
    return page.render("entity_monitors", "Monitors", drawn=drawn, findings=found, pager=pager)


def _has_curve(finding: Finding) -> bool:
    return finding.check in ("freshness", "volume", "nulls") and not finding.test


def _showing(finding: Finding, curves: list[Curve]) -> Drawn | None:
    own = (each for each in curves if (each.check, each.column) == (finding.check, finding.column))
    return next(map(_drawn, own), None)


def _drawn(curve: Curve) -> Drawn:
    measures: dict[str, tuple[str, Callable[[float], str]]] = {
        "hours": ("Time between updates", _duration),
        "rows": ("Rows", number),
        "added rows": ("Rows added by each load", number),
        "nulls": (f"Nulls in {curve.column}", percent),
    }
    title, in_words = measures[curve.measure]
    return Drawn(curve, chart(title, curve.readings, in_words))


def _duration(hours: float) -> str:
    if hours > 200:
        return f"{round(hours / 24, 1):,g} days"
    return f"{round(hours, 1):g} h" if hours >= 1 or not hours else f"{hours * 60:.0f} min"
