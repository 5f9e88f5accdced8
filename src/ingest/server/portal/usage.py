"""The pages of an entity's figures: its usage and profile, and its tests' results."""

from collections.abc import Iterator

import msgspec

from ingest.catalog import PartitionSpec, Reading
from ingest.model import Json
from ingest.server.portal.charts import Chart, chart
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import Pager
from ingest.server.portal.text import in_words
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_VALUES, _TOP, _PROFILED_COLUMNS, _TESTS, _RESULTS = 60, 10, 100, 50, 10
_EVENTS = ("runStatus", "operation")
_TITLES = {
    "totalSqlQueries": "Queries",
    "queryCount": "Queries",
    "uniqueUserCount": "Users",
    "rowCount": "Rows",
    "columnCount": "Columns",
    "viewsCount": "Views",
}
_PERIODS = {"HOUR": " an hour", "DAY": " a day", "WEEK": " a week", "MONTH": " a month"}


@routes.add("GET /entity/usage", "reader")
def usage(call: Call, query: About) -> Reply:
    """Show charts of an asset's time series, its users, its queries and its profile."""
    page, catalog = EntityPage(call, query), call.catalog
    members, series = [row.urn for row in page.members], dict[str, list[Json]]()
    for urn in members:
        for name in {*catalog.series_names(urn)} - {"assertionRunEvent"}:
            # A table's figures and its dbt node's may differ, so one chart does not mix them.
            series[name] = series.get(name) or catalog.recent_values(urn, name, _VALUES)
    used, profile = catalog.usage(members), catalog.newest_profile(members)
    users = used.users.most_common(_TOP) if used else []
    events = [_event(value) for name in _EVENTS for value in series.pop(name, [])]
    return page.render(
        "usage",
        "Usage",
        charts=[each for name in sorted(series) for each in _charts(series[name])],
        used=used,
        users=users,
        top=_TOP,
        profile=profile,
        pager=Pager(query.page, _PROFILED_COLUMNS, len(profile.columns) if profile else 0),
        events=sorted(events, key=lambda event: event[0])[::-1][:_TOP],
        cards=catalog.cards(user for user, _ in users),
    )


@routes.add("GET /entity/tests", "reader")
def tests(call: Call, query: About) -> Reply:
    """Show an asset's tests with their latest results, those that fail or warn first."""
    page = EntityPage(call, query)
    ids, troubled = call.catalog.troubled_first(call.catalog.tests(page.ids))
    pager = Pager(query.page, _TESTS, len(ids))
    found = call.catalog.load_tests(ids[pager.part], _RESULTS)
    return page.render("tests", "Tests", tests=found, troubled=troubled, pager=pager)


def _event(value: Json) -> tuple[int, object, object]:
    """Return when a run's event or a write happened, what it was, and who or which run did it."""
    # A write's own timestamp may only say when a source noticed it.
    happened = value.get("lastUpdatedTimestamp")
    time = happened if type(happened) is int else value["timestampMillis"]
    what = value.get("status") or value.get("customOperationType") or value.get("operationType")
    return time, what, value.get("actor") or value.get("runId")


def _charts(values: list[Json]) -> Iterator[Chart]:
    """Yield a chart of each number, from the values that have one size of bucket."""
    sizes = [value.get("eventGranularity") for value in values]
    daily = {"unit": "DAY", "multiple": 1}
    size = daily if daily in sizes or not sizes else sizes[-1]
    is_single = isinstance(size, dict) and size.get("multiple", 1) == 1
    period = _PERIODS.get(str(size.get("unit")), "") if size and is_single else ""
    numbers: dict[str, dict[int, float]] = {}
    for value in (value for value in values if value.get("eventGranularity") == size):
        for name, figure in _whole_figures(value):
            numbers.setdefault(name, {})[value["timestampMillis"]] = figure
    for name, points in sorted(numbers.items())[:_TOP]:
        title = f"{_TITLES.get(name) or in_words(name)}{period}"
        yield chart(title, [Reading(*point) for point in sorted(points.items())])


def _whole_figures(value: Json) -> Iterator[tuple[str, float]]:
    """Yield a value's numbers, but no time, and none that is only of a sample or a partition."""
    try:
        part = msgspec.convert(value.get("partitionSpec"), PartitionSpec | None)
    except msgspec.ValidationError:
        return
    if not part or part.has_whole_count(value.get("rowCount")):
        for name, figure in value.items():
            is_number = type(figure) in (int, float) and abs(figure) < 1e30
            if is_number and not name.endswith(("Millis", "Timestamp", "At")):
                yield name, figure
