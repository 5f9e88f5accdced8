"""Sums up who used an asset lately, and gives its newest profile."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection

from ingest.catalog.read.figures import PartitionSpec
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.series import newest_points, visible_points
from ingest.catalog.store.series_scan import Time
from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at
from ingest.model.usage import Tally, counted_once

PERIOD_DAYS = 90
"""How far back from an entity's latest use its use counts as recent."""
DAYS_IN = {"DAY": 1, "WEEK": 7, "MONTH": 30, "QUARTER": 91, "YEAR": 365}

_USAGE, _PROFILE = "datasetUsageStatistics", "datasetProfile"
_NEWEST_PROFILES = 500
_T = TypeVar("_T")
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Usage(NamedTuple):
    """Counts the queries on an asset in the 90 days up to its newest figures."""

    first: int
    last: int
    """The starts of the first and the last day that have figures."""
    users: Counter[str]
    columns: Counter[str]
    queries: list[tuple[str, int | None]]
    """Each one's text and executions, the most run first. Other tools' figures give no count."""


class ColumnProfile(msgspec.Struct, rename="camel"):
    """Holds what a profile has measured of one column."""

    field_path: str
    null_proportion: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    unique_count: _Count | None = None
    min: Any = None
    max: Any = None
    mean: Any = None


class Profile(msgspec.Struct, rename="camel"):
    """Holds a profile of columns."""

    timestamp_millis: Time
    row_count: int | None = None
    partition_spec: PartitionSpec | None = None
    columns: list[ColumnProfile] = []

    @property
    def part(self) -> str | None:
        """Say which rows were measured, unless that is all of them."""
        if not (part := self.partition_spec) or part.is_whole:
            return None
        if part.type != "QUERY":
            return f"the partition {part.partition}"
        if not (limit := part.partition.removeprefix("LIMIT ")).isdecimal():
            return f"a sample ({part.partition})" if part.partition else "a sample"
        whole = f" of {self.row_count:,}" if (self.row_count or 0) > int(limit) else ""
        return f"a sample: the first {int(limit):,}{whole} rows"


class Bucket(NamedTuple):
    """Describes the stretch of time that a usage value counts."""

    start: int
    unit: str
    multiple: int = 1
    is_tally: bool = False
    is_unused: bool = False

    @property
    def days(self) -> range:
        """The days that it covers, counted from 1970."""
        first = self.start // DAY
        return range(first, first + (DAYS_IN.get(self.unit, 0) * self.multiple or 1))

    @property
    def rank(self) -> tuple[object, ...]:
        """Of buckets that overlap, those of the lowest rank count."""
        size = self.unit, self.multiple
        if self.is_tally:
            return ()
        return self.is_unused, size != ("DAY", 1), DAYS_IN.get(self.unit, 0) * self.multiple, size


class _UserCount(msgspec.Struct):
    user: str
    count: _Count


class _FieldCount(msgspec.Struct, rename="camel"):
    field_path: str
    count: _Count


class _Granularity(msgspec.Struct, frozen=True):
    unit: str = "DAY"
    multiple: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1


def period_start(latest: int) -> int:
    """Return the start of the first day of the period that ends with the day of `latest`."""
    return (latest // DAY - PERIOD_DAYS + 1) * DAY


def recent_usage(
    connection: Connection, urns: Iterable[str], aspect: str = _USAGE
) -> Iterator[tuple[str, int, Tally | Json]]:
    """Yield the usage values of each entity's period, each with its entity and time."""
    live_runs = Timeline(connection)
    for urn in urns:
        for newest in recent_values(connection, urn, aspect, 1):
            start = period_start(newest["timestampMillis"])
            points = visible_points(connection, [urn], live_runs, [aspect], start)
            texts = load_texts(connection, (d for each in points.values() for d in each.digests))
            parts = ((key.time, part) for key, each in points.items() for part in each.parts(texts))
            kept = without_overlaps((_bucket_of(time, part), part) for time, part in parts)
            yield from ((urn, bucket.start, part) for bucket, part in kept)


def user_counts(figures: Iterable[Json]) -> Counter[str]:
    """Return each user's queries in other tools' figures."""
    users = Counter[str]()
    for each in _fitting(figures, "userCounts", _UserCount):
        users[each.user] += each.count
    return users


def without_overlaps(values: Iterable[tuple[Bucket, _T]]) -> list[tuple[Bucket, _T]]:
    """Return usage values, each with its bucket, so that no query is counted twice.

    Tallies name their events, so all of them stay. Other tools' figures do not, so for each day
    only those of one bucket size stay: of a day if there are any, and otherwise the shortest.
    A figure of no use never hides one that shows a use.
    """
    by_rank = defaultdict(list)
    for each in values:
        by_rank[each[0].rank].append(each)
    taken, kept = set[int](), list[tuple[Bucket, _T]]()
    for rank in sorted(by_rank):
        free = [each for each in by_rank[rank] if taken.isdisjoint(each[0].days)]
        taken.update(*(bucket.days for bucket, _ in free))
        kept += free
    return kept


def _bucket_of(time: int, value: Tally | Json) -> Bucket:
    if isinstance(value, Tally):
        return Bucket(time, value.unit, is_tally=True)
    size = next(_fitting([value], "eventGranularity", _Granularity), _Granularity())
    return Bucket(time, size.unit, size.multiple, is_unused=value.get("totalSqlQueries") == 0)


def recent_values(connection: Connection, urn: str, aspect: str, count: int) -> list[Json]:
    """Return the last values of a series, oldest first."""
    points = newest_points(connection, [urn], Timeline(connection), [aspect], count).get(urn, [])
    texts = load_texts(connection, (digest for _, stored in points for digest in stored.digests))
    return [stored.body(texts) for _, stored in points]


def usage_of_asset(connection: Connection, members: Sequence[str]) -> Usage | None:
    """Return the top users, columns and queries of an asset, if it has any usage."""
    if not (values := [(time, value) for _, time, value in recent_usage(connection, members)]):
        return None
    days = [time // DAY * DAY for time, _ in values]
    users, columns, runs = Counter[str](), Counter[str](), Counter[str]()
    tallies = [value for _, value in values if isinstance(value, Tally)]
    for query, counts in counted_once(tallies):
        for user, count in counts:
            runs[query.id] += count
            users.update({user: count} if user else {})
            columns.update(dict.fromkeys(map(simple_path, query.columns), count))
    figures = [value for _, value in values if not isinstance(value, Tally)]
    users.update(user_counts(figures))
    for field in _fitting(figures, "fieldCounts", _FieldCount):
        columns[simple_path(field.field_path)] += field.count
    # A log that is told to keep no queries still tallies them.
    shown = {query.id: query.text for t in tallies if t.top for query in t.queries if query.text}
    queries: dict[str, int | None] = {shown[id]: n for id, n in runs.most_common() if id in shown}
    for text, _ in Counter(_fitting(figures[::-1], "topSqlQueries", str)).most_common():
        queries.setdefault(text, None)
    return Usage(min(days), max(days), users, columns, [*queries.items()])


def newest_profile(connection: Connection, members: Sequence[str]) -> Profile | None:
    """Return the newest profile that has measured columns, of the first member that has one."""
    found = newest_points(connection, members, Timeline(connection), [_PROFILE], _NEWEST_PROFILES)
    for some in chunks((stored for urn in members for _, stored in found.get(urn, [])[::-1]), 10):
        texts = load_texts(connection, (digest for stored in some for digest in stored.digests))
        for value in (stored.body(texts) for stored in some):
            if columns := [*_fitting([value], "fieldProfiles", ColumnProfile)]:
                for column in columns:
                    column.field_path = simple_path(column.field_path)
                with suppress(msgspec.ValidationError):
                    return msgspec.convert(value | {"columns": columns}, Profile)
    return None


def _fitting(values: Iterable[Json], path: str, kind: type[_T]) -> Iterator[_T]:
    """Yield the items at a path that fit this kind. Only a value's time has been checked."""
    for item in (item for value in values for item in values_at(value, path)):
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(item, kind)
