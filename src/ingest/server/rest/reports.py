"""The route for reports."""

from typing import Annotated

from msgspec import Meta

from ingest.catalog import ReportRequest, Rows
from ingest.server.limits import Milliseconds, Text
from ingest.server.rest.parameters import PREFIX, Moment, moment
from ingest.server.routing import Call, Routes, Strict

routes = Routes(PREFIX, "SQL")


class Reporting(Strict):
    name: Annotated[
        Text,
        Meta(description="One of unowned, undocumented, stale, sensitive, unused and similar."),
    ]
    limit: Annotated[int, Meta(ge=0, le=2**31, description="How many rows to give at most.")] = 100
    filters: Annotated[
        dict[Text, list[Text]],
        Meta(max_length=100, description='Those of a search, such as `{"platform": ["hive"]}`.'),
    ] = {}
    since: Moment | Milliseconds | None = None
    until: Moment | Milliseconds | None = None
    min_days: Annotated[int, Meta(ge=1, le=100_000, description="For `unused`.")] | None = None
    dataset: Annotated[Text, Meta(description="For `similar`: a name or a URN.")] | None = None


@routes.add("POST /report", "reader", "sql")
def report(call: Call, body: Reporting) -> Rows:
    """List the datasets that are unowned, undocumented, stale, sensitive, unused or similar."""
    request = ReportRequest(
        name=body.name,
        limit=body.limit,
        filters=body.filters,
        since=moment(body.since, "since") if isinstance(body.since, str) else body.since,
        until=moment(body.until, "until") if isinstance(body.until, str) else body.until,
        min_days=body.min_days,
        dataset=body.dataset,
    )
    return call.catalog.report(request)
