"""Keeps daily counts of what people do in the portal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, func, select

from ingest.catalog.store.bulk import chunks, insert_rows
from ingest.catalog.store.runs import now
from ingest.catalog.store.tables import activity
from ingest.io.times import DAY

ActivityKind = Literal["person", "search", "miss", "view", "section"]
"""A `miss` is a search with no result, and is a `search` as well."""

KEPT_DAYS = 400


class ActivityKey(NamedTuple):
    day: int
    kind: ActivityKind
    subject: str


def today() -> int:
    """Return the number of today, in UTC days since 1970."""
    return now() // DAY


def add_counts(connection: Connection, counts: Mapping[ActivityKey, int]) -> None:
    """Add to the stored counts, and drop those that are too old."""
    totals, c = Counter(counts), activity.c
    for day, kind in {key[:2] for key in counts}:
        stored = select(c.subject, c["count"]).filter_by(day=day, kind=kind)
        for subjects in chunks(key.subject for key in counts if key[:2] == (day, kind)):
            for subject, count in connection.execute(stored.where(c.subject.in_(subjects))):
                totals[ActivityKey(day, kind, subject)] += count
    insert_rows(connection, activity, ((*key, n) for key, n in totals.items()), "replace")
    connection.execute(delete(activity).where(c.day < today() - KEPT_DAYS))


def forget_views(connection: Connection, urns: Iterable[str]) -> None:
    """Delete the counts of these entities' views."""
    views = delete(activity).filter_by(kind="view")
    for chunk in chunks(urns):
        connection.execute(views.where(activity.c.subject.in_(chunk)))


def commonest(
    connection: Connection, kind: ActivityKind, since: int, limit: int
) -> list[tuple[str, int]]:
    """List the commonest subjects of a kind from a day on, each with its count."""
    c, total = activity.c, func.sum(activity.c["count"])
    query = select(c.subject, total).where(c.day >= since, c.kind == kind).group_by(c.subject)
    rows = connection.execute(query.order_by(total.desc(), c.subject).limit(limit))
    return [(subject, int(count)) for subject, count in rows]


def by_day(connection: Connection, kind: ActivityKind, since: int) -> dict[int, int]:
    """Return each day's count of a kind, up to today."""
    c = activity.c
    query = select(c.day, func.sum(c["count"])).where(c.day >= since, c.kind == kind)
    found = {day: int(count) for day, count in connection.execute(query.group_by(c.day))}
    return {day: found.get(day, 0) for day in range(since, today() + 1)}


def people_by_week(connection: Connection, weeks: int) -> dict[int, int]:
    """Count the people of each week, by its first day. The last week ends today."""
    c, since = activity.c, today() + 1 - 7 * weeks
    people = {since + 7 * week: set[str]() for week in range(weeks)}
    recent = select(c.day, c.subject).where(c.day.between(since, today()), c.kind == "person")
    for day, person in connection.execute(recent):
        people.get(day - (day - since) % 7, set()).add(person.lower())
    return {day: len(names) for day, names in people.items()}
