"""Finds the recent queries that read some tables or columns, and who ran them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from sqlalchemy import Connection

from ingest.catalog.index.current import Current, by_id
from ingest.catalog.index.graph import edges_at
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.usage import recent_usage, user_counts
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import iso_time
from ingest.model import Json
from ingest.model.field_paths import overlap, simple_path
from ingest.model.links import Column, column_of
from ingest.model.registry import values_at
from ingest.model.usage import QUERY_ID_LENGTH, Tally, counted_once
from ingest.model.uses import ANY_COLUMN, UNKNOWN, VALUE, in_order, query_key, uses_in, write_key

_QUERY_USAGE = "queryUsageStatistics"
_TABLES_EXAMINED, _QUERIES_LISTED, _TEXT_LENGTH = 100, 20, 1000
_Wanted = Mapping[str, Sequence[str]]
"""By a table's URN, its columns. An empty name stands for the whole table."""


class RecentQuery(msgspec.Struct, kw_only=True):
    """Describes a query that reads one of the tables or columns."""

    urn: str
    text: str
    uses: list[str]
    certain: bool
    """If not, it reads the table, and its columns could not all be told."""
    count: int
    """How often it was seen to run."""
    users: list[str]


class RecentUse(msgspec.Struct, kw_only=True):
    """Sums up the queries that read some tables or columns."""

    count: int = 0
    """The executions in the 90 days up to each table's latest use."""
    last_used: str | None = None
    users: list[str] = []
    """The most active first."""
    query_count: int = 0
    queries: list[RecentQuery] = []
    """The first 20 of them, the most frequent first."""

    def __bool__(self) -> bool:
        return bool(self.count or self.queries)


def recent_use(
    connection: Connection,
    places: Iterable[Column],
    rows: Mapping[str, Current],
    *,
    with_queries: bool = True,
) -> RecentUse:
    """Return the recent use of these tables and columns. Give the nearest first.

    Without `with_queries`, which is for whole tables, only the figures are given, and sooner.
    """
    wanted: dict[str, list[str]] = defaultdict(list)
    for urn, column in places:
        wanted[urn].append(column)
    logged = _logged_queries(connection, [rows[urn].id for urn in wanted])
    found = [*_queries(connection, wanted, logged)] if with_queries else []
    queries = [query for query, _ in found]
    unsure = {_id(query.urn) for query in queries if not query.certain}
    tallies, count, users, times = [], 0, Counter[str](), []
    used = [urn for place, urn in enumerate(wanted) if place == 0 or rows[urn].uses]
    for urn, time, value in recent_usage(connection, used[:_TABLES_EXAMINED]):
        if isinstance(value, Tally):
            kept = [q for q in value.queries if _reads(wanted[urn], q.columns) or q.id in unsure]
            tallies.append(msgspec.structs.replace(value, queries=kept))
            times += [time] * bool(kept)
        elif counted := _count_in(value, wanted[urn], users):
            count += counted
            times.append(time)
    # A table's figures leave out the statements that read it only to change it.
    tallied = {query.id for tally in tallies for query in tally.queries}
    untallied = (row for row in logged if _id(row.urn) not in tallied)
    others = found or _queries(connection, wanted, _writing(connection, wanted, untallied))
    changing = [query.urn for query, writes in others if writes and _id(query.urn) not in tallied]
    for urn, time, value in recent_usage(connection, changing[:_TABLES_EXAMINED], _QUERY_USAGE):
        if isinstance(value, Tally):
            runs = [msgspec.structs.replace(each, id=_id(urn)) for each in value.queries]
            tallies.append(msgspec.structs.replace(value, queries=runs))
            times.append(time)
    by_query: dict[str, Counter[str]] = defaultdict(Counter)
    for tally, counts in counted_once(tallies):
        for user, number in counts:
            by_query[tally.id][user or ""] += number
            users[user or ""] += number
            count += number
    for query in queries:
        own = by_query[_id(query.urn)]
        query.count, query.users = own.total(), _ranked(own)
    queries.sort(key=lambda query: (not query.certain, -query.count, query.urn))
    return RecentUse(
        count=count,
        last_used=iso_time(max(times))[:10] if times else None,
        users=_ranked(users),
        query_count=len(queries),
        queries=queries[:_QUERIES_LISTED],
    )


def _id(query: str) -> str:
    return query[-QUERY_ID_LENGTH:]


def _ranked(users: Counter[str]) -> list[str]:
    return sorted(filter(None, users), key=lambda user: (-users[user], user))


def _reads(wanted: Sequence[str], columns: Iterable[str]) -> bool:
    return "" in wanted or any(overlap(one, other) for other in columns for one in wanted)


def _count_in(usage: Json, wanted: Sequence[str], users: Counter[str]) -> int:
    """Return the uses in another tool's figures, which name only the whole table's users."""
    if "" in wanted:
        users.update(user_counts([usage]))
        counts = [usage.get("totalSqlQueries")]
    else:
        fields = (field for field in values_at(usage, "fieldCounts") if isinstance(field, dict))
        named = ((simple_path(str(field.get("fieldPath"))), field.get("count")) for field in fields)
        counts = [count for name, count in named if _reads(wanted, [name])]
    return max((count for count in counts if type(count) is int), default=0)


def _logged_queries(connection: Connection, tables: Sequence[int]) -> list[Current]:
    """Return the live queries that have any of these tables as a subject."""
    edges = edges_at(connection, "target", tables, 0)
    rows = by_id(connection, {edge.source for edge in edges if edge.aspect == "querySubjects"})
    return [row for row in rows.values() if not row.removed]


def _writing(
    connection: Connection, wanted: _Wanted, queries: Iterable[Current]
) -> Iterator[Current]:
    """Yield the queries that may write a wanted table. It is quick, as it decodes no body."""
    keys = [msgspec.json.encode(write_key(urn)).decode() for urn in wanted]
    for rows in chunks(queries):
        digests = {row: d for row in rows if (d := row.digests.get("queryProperties"))}
        texts = load_texts(connection, digests.values())
        yield from (row for row, d in digests.items() if any(key in texts[d] for key in keys))


def _queries(
    connection: Connection, wanted: _Wanted, logged: Iterable[Current]
) -> Iterator[tuple[RecentQuery, bool]]:
    """Yield the queries that read what is wanted, each with whether it writes such a table too."""
    writing = {*map(write_key, wanted)}
    for live in chunks(logged):
        names = "querySubjects", "queryProperties"
        for urn, aspects in bodies_of(connection, live, names).items():
            properties = aspects.get("queryProperties", {})
            subjects = map(column_of, values_at(aspects, "querySubjects.subjects.entity"))
            stated = properties.get("customProperties", {})
            if found := _uses(wanted, subjects, stated):
                query = RecentQuery(
                    urn=urn,
                    text=properties.get("statement", {}).get("value", "")[:_TEXT_LENGTH],
                    uses=in_order(found - {UNKNOWN, ""} or found - {""}),
                    certain=found != {UNKNOWN},
                    count=0,
                    users=[],
                )
                yield query, not writing.isdisjoint(stated)


def _uses(wanted: _Wanted, subjects: Iterable[Column], properties: Json) -> set[str]:
    """Return how a query reads what is wanted. A whole table's use is empty."""
    stated, found = uses_in(properties), set[str]()
    for urn, column in (subject for subject in subjects if subject.urn in wanted):
        how = stated.get(query_key(urn, column or ANY_COLUMN))
        if write_key(urn) in properties and not (how and column):
            continue
        if column and any(name and overlap(name, column) for name in wanted[urn]):
            found.update(how or [VALUE])
        elif "" in wanted[urn]:
            found.add("")
        elif not column:
            found.update(how or ())
    return found
