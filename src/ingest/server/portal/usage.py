"""Pages with charts: an entity's usage and tests, and the analytics of the portal itself."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec

from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.links import column_of
from ingest.model.registry import values_at
from ingest.server.portal.entity import About, EntityPage
from ingest.server.portal.rendering import Pager, render
from ingest.server.portal.text import in_words, number, utc
from ingest.server.routing import Call, Reply, Routes

routes = Routes(pages=True)

_VALUES, _TOP, _PROFILED_COLUMNS, _TESTS, _RESULTS = 60, 10, 100, 100, 10
_USAGE, _PROFILE = "datasetUsageStatistics", "datasetProfile"
_EVENTS = {"runStatus": "status", "operation": "operationType", "assertionRunEvent": "status"}
_TITLES = {
    "totalSqlQueries": "Queries",
    "queryCount": "Queries",
    "uniqueUserCount": "Users",
    "rowCount": "Rows",
    "columnCount": "Columns",
    "viewsCount": "Views",
}
_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Mark(NamedTuple):
    x: float
    y: float
    label: str


class Chart(NamedTuple):
    title: str
    marks: list[Mark]
    top: str
    bottom: str
    first: str
    last: str
    latest: str


class _UserCount(msgspec.Struct):
    user: str
    count: _Count


class _FieldCount(msgspec.Struct):
    fieldPath: str
    count: _Count


class _FieldProfile(msgspec.Struct):
    fieldPath: str
    nullProportion: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    uniqueCount: _Count | None = None
    min: Any = None
    max: Any = None
    mean: Any = None


@routes.add("GET /entity/usage", "reader")
def usage(call: Call, query: About) -> Reply:
    """Show charts of an entity's time series, its users, its queries and its profile."""
    page = EntityPage(call, query, of_member=True)
    catalog, urn = call.catalog, page.urn
    series = {
        name: catalog.series_pages([urn], name, slice(_VALUES))[urn][::-1] for name in page.series
    }
    used, users, fields = series.get(_USAGE, []), Counter[str](), Counter[str]()
    for user in _fitting(used, "userCounts", _UserCount):
        users[user.user] += user.count
    for field in _fitting(used, "fieldCounts", _FieldCount):
        fields[simple_path(field.fieldPath)] += field.count
    profile = [value for value in series.get(_PROFILE, []) if "fieldProfiles" in value][-1:]
    profiles = [*_fitting(profile, "fieldProfiles", _FieldProfile)]
    for each in profiles:
        each.fieldPath = simple_path(each.fieldPath)
    pager = Pager(query.page, _PROFILED_COLUMNS, len(profiles))
    events = [
        (value["timestampMillis"], value.get(key), value.get("actor") or value.get("runId"))
        for name, key in _EVENTS.items()
        for value in series.get(name, [])
    ]
    return page.render(
        "usage",
        "Usage",
        charts=[c for n, values in series.items() if n not in _EVENTS for c in _charts(values)],
        users=users.most_common(_TOP),
        fields=fields.most_common(_TOP),
        queries=Counter(_fitting(used[::-1], "topSqlQueries", str)).most_common(_TOP),
        profiles=profiles[pager.part],
        profiled_at=profile and profile[0]["timestampMillis"],
        pager=pager,
        events=sorted(events, key=lambda event: event[0])[::-1][: 2 * _TOP],
        cards=page.catalog.cards(user for user, _ in users.most_common(_TOP)),
    )


@routes.add("GET /entity/tests", "reader")
def tests(call: Call, query: About) -> Reply:
    """Show an entity's tests with their latest results, failing ones first."""
    page = EntityPage(call, query)
    rows = call.catalog.rows_by_id(call.catalog.tests(page.ids)).values()
    infos = call.catalog.aspects_of(rows, ["assertionInfo"])
    runs = call.catalog.series_pages(infos, "assertionRunEvent", slice(_RESULTS))
    found = [_test(urn, aspects["assertionInfo"], runs[urn]) for urn, aspects in infos.items()]
    found.sort(key=lambda test: (test["latest"] in ("SUCCESS", None), test["name"]))
    pager = Pager(query.page, _TESTS, len(found))
    counts = Counter(test["latest"] for test in found)
    return page.render("tests", "Tests", tests=found[pager.part], counts=counts, pager=pager)


def _test(urn: str, info: Json, events: list[Json]) -> Json:
    details = [part for part in info.values() if isinstance(part, dict)]
    fields = (field for part in details for field in _fitting([part], "fields", str))
    native = next((str(part["nativeType"]) for part in details if "nativeType" in part), None)
    results = [
        (event["timestampMillis"], _outcome(event, str(outcome)))
        for event in reversed(events)
        for outcome in values_at(event, "result.type")
    ]
    return {
        "urn": urn,
        "name": info.get("description") or native or in_words(info["type"]),
        "columns": [column_of(field).name for field in fields],
        "results": results,
        "latest": results[-1][1] if results else None,
    }


def _outcome(event: Json, result: str) -> str:
    """Return a result's type. A success that has a severity is a warning."""
    return "WARNED" if result == "SUCCESS" and any(values_at(event, "result.severity")) else result


def _fitting(values: Iterable[Json], path: str, kind: type[_T]) -> Iterator[_T]:
    """Yield the items at a path that fit this kind. Only a value's time has been checked."""
    for item in (item for value in values for item in values_at(value, path)):
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(item, kind)


def _charts(values: list[Json]) -> Iterator[Chart]:
    """Yield a chart of each number, from the values that have the newest one's bucket size."""
    numbers: dict[str, dict[int, float]] = {}
    for value in values:
        if value.get("eventGranularity") != values[-1].get("eventGranularity"):
            continue
        for name, figure in value.items():
            is_number = type(figure) in (int, float) and abs(figure) < 1e30
            if is_number and not name.endswith(("Millis", "Timestamp", "At")):
                numbers.setdefault(name, {})[value["timestampMillis"]] = figure
    for name, points in sorted(numbers.items())[:_TOP]:
        yield chart(_TITLES.get(name) or in_words(name), points)


class Window(msgspec.Struct):
    days: Literal[7, 30, 90] = 30


@routes.add("GET /analytics", "admin")
def analytics(call: Call, query: Window) -> Reply:
    """Show how the portal is used, and where the catalog is thin."""
    values = call.catalog.analytics(query.days)
    values["search_count"] = sum(values["searches"].values())
    for name, title in (("people", "Weekly active users"), ("searches", "Searches a day")):
        values[name] = chart(title, {day * DAY: count for day, count in values[name].items()})
    return render(call, "analytics", "Analytics", days=query.days, **values)


def chart(title: str, values: Mapping[int, float]) -> Chart:
    """Place values in a box of 100 by 100. They are by time, and there is at least one."""
    times = sorted(values)
    low, high = min(0, *values.values()), _round_above(max(values.values()))
    span, marks = times[-1] - times[0], []
    for time in times:
        x = 100 * (time - times[0]) / span if span else 50
        y = 100 - 100 * (values[time] - low) / (high - low)
        marks.append(Mark(round(x, 2), round(y, 2), f"{_day(time)}: {number(values[time])}"))
    ends = _day(times[0]), _day(times[-1])
    return Chart(title, marks, number(high), number(low), *ends, number(values[times[-1]]))


def _round_above(value: float) -> float:
    if value < 1e-9:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return math.ceil(value / unit) * unit


def _day(time: int) -> str:
    return utc(time, "%d %b %Y").lstrip("0")
