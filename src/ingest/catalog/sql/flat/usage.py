"""Builds `usage`, from our tallies of logged queries and from other tools' figures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from ingest.catalog.read.usage import Bucket, without_overlaps
from ingest.catalog.sql.flat.estate import Estate
from ingest.catalog.store.bulk import fetch_rows
from ingest.catalog.store.series_scan import EVERYTHING, Time
from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.links import FROM_QUERY
from ingest.model.usage import QUERY_ID_LENGTH, QueryTally, Tally, counted_once

_TYPES = ("dataset", "chart", "dashboard")


class _Granularity(msgspec.Struct, frozen=True, gc=False):
    unit: str
    multiple: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


class _User(msgspec.Struct, gc=False):
    user: str = ""


class _Usage(msgspec.Struct, gc=False, rename="camel"):
    """Holds a `Tally`, which has the first three, or a value in DataHub's form."""

    start: Time = 0
    unit: str = ""
    queries: list[QueryTally] = []
    timestamp_millis: Time = 0
    event_granularity: _Granularity | None = None
    total_sql_queries: int | None = None
    executions_count: int | None = None
    views_count: int | None = None
    last_viewed_at: Time | None = None
    unique_user_count: int | None = None
    user_counts: list[_User] = []

    @property
    def is_total(self) -> bool:
        """It counts all the views that there have ever been."""
        return not (self.unit or self.event_granularity) and self.total_sql_queries is None

    @property
    def count(self) -> int:
        counts = self.total_sql_queries, self.executions_count, self.views_count
        return max(count or 0 for count in counts)

    @property
    def size(self) -> _Granularity:
        return self.event_granularity or _Granularity("DAY")

    @property
    def bucket(self) -> Bucket:
        if self.unit:
            return Bucket(self.start, self.unit, is_tally=True)
        size, is_unused = self.size, self.used_at() is None
        return Bucket(self.timestamp_millis, size.unit, size.multiple, is_unused=is_unused)

    def used_at(self) -> int | None:
        if self.is_total:
            return self.last_viewed_at or None
        if self.unit:
            return self.start if self.queries else None
        is_used = self.count or self.unique_user_count or self.user_counts
        return self.timestamp_millis if is_used else None


@dataclass(slots=True)
class _Day:
    uses: int = 0
    feeding: int = 0
    users: set[str | None] = field(default_factory=set)
    counted_users: int | None = None


def usage(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `usage`."""
    feeding = _feeding_queries(estate) if "feeding_uses" in wanted else set()
    for kind in _TYPES:
        for ids in estate.batches(estate.of_type(kind)):
            urns = [estate.urns[member] for id in ids for member in estate.members_of(id)]
            found = estate.scanner.read(urns, f"{kind}UsageStatistics", _Usage, EVERYTHING)
            batch: list[Json] = []
            for id in ids if found else ():
                members = (estate.urns[member] for member in estate.members_of(id))
                values = [(urn, v) for urn in members if urn in found for v in found[urn].values]
                name = estate.name(id) if values and "name" in wanted else None
                named = {"urn": estate.urns[id], "name": name}
                batch += (named | day for day in _by_day(values, feeding))
            yield batch


def last_used(estate: Estate, ids: list[int]) -> dict[int, int | None]:
    """Return the time of each asset's last figure that shows a use."""
    times: dict[int, int | None] = {}
    for kind in _TYPES:
        own = [id for id in ids if estate.urns[id].startswith(f"urn:li:{kind}:")]
        found = estate.newest(own, f"{kind}UsageStatistics", _Usage, _Usage.used_at)
        times |= {id: value.used_at() for id, value in found.items()}
    return times


def _feeding_queries(estate: Estate) -> set[str]:
    query = "SELECT DISTINCT target FROM edge WHERE relationship = ?"
    cited = fetch_rows(estate.connection, query, FROM_QUERY.name)
    return {estate.urns[id][-QUERY_ID_LENGTH:] for (id,) in cited}


def _by_day(values: Iterable[tuple[str, _Usage]], feeding: set[str]) -> Iterator[Json]:
    """Yield an asset's days. Hours add up, but not with a figure for the same whole day."""
    counted: dict[tuple[str, int, _Granularity | None], list[_Usage]] = defaultdict(list)
    for urn, value in values:
        if value.unit:
            counted[urn, value.start // DAY, None].append(value)
        elif not value.is_total:
            counted[urn, value.timestamp_millis, value.size].append(value)
    sums: dict[range, _Day] = defaultdict(_Day)
    for bucket, own in without_overlaps((own[-1].bucket, own) for own in counted.values()):
        _add(sums[bucket.days], own, feeding)
    for days, total in sorted(sums.items(), key=lambda item: item[0].start):
        named = len(total.users - {None, ""})
        yield {
            "day": days.start * DAY,
            "days": len(days),
            "uses": total.uses,
            "feeding_uses": total.feeding,
            "users": max(named, total.counted_users or 0) if named else total.counted_users,
        }


def _add(day: _Day, values: list[_Usage], feeding: set[str]) -> None:
    """Add one bucket. All of its tallies count, or else the last run's figures."""
    if tallies := [Tally("", v.start, v.unit, 0, v.queries) for v in values if v.unit]:
        for query, counts in counted_once(tallies):
            for user, count in counts:
                day.uses += count
                day.feeding += count if query.id in feeding else 0
                day.users.add(user)
        day.counted_users = day.counted_users or 0
        return
    value = values[-1]
    day.uses += value.count
    day.users.update(each.user for each in value.user_counts)
    if value.unique_user_count is not None:
        day.counted_users = max(day.counted_users or 0, value.unique_user_count)
