"""How much dashboards and looks are used: in all, and on each day from System Activity."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ingest import Context, Json, Record, WorkUnit
from ingest.io import DAY, milliseconds
from ingest.sources.looker.client import Client, RequestError
from ingest.sources.looker.content.resources import Saved

_DATE, _USER = "history.created_date", "user.id"
_USUAL_ROW_LIMIT = 5000


class Kind(NamedTuple):
    aspect: str
    id: str
    runs: str
    """These two are fields of System Activity."""
    total: str
    is_set: str
    """Looker's filter for an id that is not null, which differs for text and numbers."""


DASHBOARDS = Kind(
    "dashboardUsageStatistics",
    "history.dashboard_id",
    "history.dashboard_run_count",
    "executionsCount",
    "-NULL",
)
LOOKS = Kind("chartUsageStatistics", "look.id", "history.count", "viewsCount", "NOT NULL")

History = dict[tuple[str, int], Counter[str]]
"""For an id and a day, the runs of each user's id."""


def totals(kind: Kind, saved: Saved) -> list[Record]:
    """Dated to the start of the day, so that a day's runs give one value."""
    counts: Json = {"viewsCount": saved.view_count}
    if kind is DASHBOARDS:
        counts["favoritesCount"] = saved.favorite_count
        counts["lastViewedAt"] = saved.last_viewed_at and milliseconds(saved.last_viewed_at)
    counts = {key: value for key, value in counts.items() if value is not None}
    today = int(time.time() * 1000) // DAY * DAY
    return [Record(kind.aspect, {"timestampMillis": today, **counts})] if counts else []


def history(kind: Kind, client: Client, interval: str, ctx: Context) -> History:
    query = {
        "model": "system__activity",
        "view": "history",
        "fields": [_DATE, kind.id, _USER, kind.runs],
        "filters": {_DATE: interval, kind.id: kind.is_set},
        "sorts": [f"{_DATE} desc"],
        "limit": "-1",
        "query_timezone": "UTC",
    }
    found: History = defaultdict(Counter)
    rows = client.rows(query)
    if len(rows) == _USUAL_ROW_LIMIT:
        cut = rows[-1].get(_DATE)
        rows = [row for row in rows if row.get(_DATE) != cut]
        ctx.warn("Older usage is cut off; give the API user `download_without_limit`", cut)
    try:
        for row in (row for row in rows if row.get(_DATE) and row.get(kind.runs)):
            day = found[str(row.get(kind.id)), milliseconds(row[_DATE])]
            day[str(row.get(_USER) or "")] += int(row[kind.runs])
    except (ValueError, TypeError):
        raise RequestError(0, "a row of System Activity has no valid date or count") from None
    return found


def daily(
    kind: Kind, days: History, urns: Mapping[str, list[str]], user: Callable[[str], str | None]
) -> Iterator[WorkUnit]:
    """Work out each day's usage.

    `urns` are the entities for each id, and `user` gives a user's URN.
    """
    for (id, day), runs in sorted(days.items()):
        known = Counter[str]()
        for user_id, count in runs.items():
            if urn := user(user_id):
                known[urn] += count
        body = {
            "timestampMillis": day,
            "eventGranularity": {"unit": "DAY", "multiple": 1},
            kind.total: runs.total(),
            "uniqueUserCount": len(runs.keys() - {""}),
            "userCounts": [{"user": urn, kind.total: known[urn]} for urn in sorted(known)],
        }
        for urn in urns.get(id, ()):
            yield WorkUnit(urn, series=[Record(kind.aspect, body)])
