"""The client's reads."""

from collections.abc import Callable, Iterator
from typing import Literal, TypeVar, get_args

from ingest.catalog import (
    BOTH_WAYS,
    DEFAULT_LIMIT,
    PAGE,
    Asset,
    Blamed,
    Catalog,
    FoundColumn,
    Graph,
    Join,
    Listing,
    Pipeline,
    Problem,
    Relations,
    ReportRequest,
    Results,
    Rows,
    RunStatus,
    Version,
)
from ingest.catalog.sql.tables import MAX_ROWS
from ingest.client.arguments import (
    Names,
    When,
    choice,
    filters_from,
    limit_or_all,
    milliseconds,
    number,
    optional_text,
    text,
    texts,
)
from ingest.client.results import (
    Entity,
    RowList,
    RunDetails,
    RunSummary,
    TooManyRowsError,
    with_events,
)
from ingest.model import Json

_Page = TypeVar("_Page", Results, Listing, Relations)
_MAX_DAYS, _MAX_NODES, _MAX_DEPTH = 100_000, 10_000, 1000


class Reader:
    """Reads a catalog. It is the half of `Client` that changes nothing."""

    _catalog: Catalog

    def search(
        self,
        query: str = "",
        *,
        limit: int | None = 10,
        offset: int = 0,
        deleted: bool = False,
        **filters: Names | None,
    ) -> Results:
        """Find entities by words or by a question, best first. A `limit` of None gives all."""
        query, chosen = text(query, "query"), filters_from(filters)

        def page(start: int, count: int) -> Results:
            return self._catalog.search(query, chosen, deleted=deleted, offset=start, limit=count)

        return _gather(page, "hits", offset, limit)

    def resolve(self, name: str) -> str:
        """Return the URN that a name means."""
        return self._catalog.resolve(text(name, "name"))

    def describe(self, name: str) -> Asset:
        """Sum up an asset: its owners, labels, health, size, use, tests and columns."""
        return self._catalog.describe(text(name, "name"))

    def get(self, name: str, *, as_of: When | None = None) -> Entity:
        """Return an entity's aspects, now or as they were."""
        return Entity(*self._catalog.get(text(name, "name"), milliseconds(as_of, "as_of")))

    def columns(
        self,
        query: str = "",
        *,
        sensitive: bool = False,
        limit: int | None = None,
        **filters: Names | None,
    ) -> list[FoundColumn]:
        """Find columns by their words, tags and terms, inherited ones included."""
        query, chosen, wanted = text(query, "query"), filters_from(filters), limit_or_all(limit)
        found, after = list[FoundColumn](), None
        while True:
            count = min(PAGE, wanted - len(found))
            page = self._catalog.columns(
                query, chosen, sensitive=sensitive, after=after, limit=count
            )
            found += page.columns
            if (after := page.next) is None or len(found) >= wanted:
                return found

    def browse(self, path: str = "") -> Listing:
        """List what lies directly in a platform, a container or a browse path."""
        path = text(path, "path")
        return _gather(lambda start, count: self._catalog.browse(path, start, count), "entities")

    def related(self, name: str, *, incoming: bool = False, relationship: Names = ()) -> Relations:
        """List what an entity refers to, or with `incoming` what refers to it."""
        which = text(name, "name"), incoming, texts(relationship, "relationship")
        return _gather(lambda start, count: self._catalog.related(*which, start, count), "entities")

    def lineage(
        self,
        name: str,
        *,
        column: str | None = None,
        direction: Literal["upstream", "downstream", "both"] = "both",
        depth: int | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> Graph:
        """Return the lineage of an entity or a column, nearest first, to `limit` nodes each way."""
        chosen = choice(direction, "direction", (*BOTH_WAYS, "both"))
        return self._catalog.lineage(
            text(name, "name"),
            optional_text(column, "column"),
            [way for way in BOTH_WAYS if chosen in (way, "both")],
            None if depth is None else number(depth, "depth", most=_MAX_DEPTH),
            number(limit, "limit", most=_MAX_NODES),
        )

    def joins(self, name: str, *, limit: int = PAGE) -> list[Join]:
        """List the tables that a table is joined to and on which keys, the most usual first."""
        return self._catalog.joins(text(name, "name"), number(limit, "limit", most=PAGE))

    def timeline(
        self,
        name: str,
        *,
        category: Names = (),
        since: When | None = None,
        until: When | None = None,
    ) -> list[Version]:
        """List an entity's versions, oldest first."""
        window = milliseconds(since, "since"), milliseconds(until, "until")
        return self._catalog.timeline(text(name, "name"), texts(category, "category"), *window)

    def blame(self, name: str) -> list[Blamed]:
        """List who gave each owner, tag, description and edge."""
        return self._catalog.blame(text(name, "name"))

    def status(self, *, since: When | None = None) -> list[Problem]:
        """List what is wrong, with what it hits and who owns that."""
        return self._catalog.status(milliseconds(since, "since"))

    def pipelines(self) -> list[Pipeline]:
        """List the pipelines by name."""
        return self._catalog.pipelines()

    def runs(
        self,
        *,
        pipeline: str | None = None,
        status: Names = (),
        since: When | None = None,
        until: When | None = None,
        project_run: str | None = None,
        rollbacks: bool = False,
        limit: int | None = None,
    ) -> list[RunSummary]:
        """List runs, edits and deletes, newest first, and with `rollbacks` those and restores."""
        records = self._catalog.runs(
            writer=optional_text(pipeline, "pipeline"),
            limit=limit_or_all(limit),
            switches=rollbacks,
            statuses=[choice(s, "status", get_args(RunStatus)) for s in texts(status, "status")],
            start=milliseconds(since, "since"),
            end=milliseconds(until, "until"),
            project_run=optional_text(project_run, "project_run"),
        )
        return [RunSummary.of(record) for record in records]

    def run(self, run_id: str) -> RunDetails:
        """Return a run, with its report and all that it changed."""
        record, changes = self._catalog.run(text(run_id, "run_id"))
        return RunDetails.of(record, report=record.report, entities=with_events(changes))

    def changes(
        self, *, after: str | None = None, runs: bool = False, bodies: bool = False
    ) -> Iterator[Json]:
        """Yield the entries of the change feed after a cursor, up to its present end."""
        after = optional_text(after, "after")
        while True:
            page = self._catalog.changes(after, PAGE, runs=runs, bodies=bodies)
            yield from page.items
            if not page.more:
                return
            after = page.cursor

    def sql(self, query: str, *, limit: int | None = None) -> RowList:
        """Run a read-only query over the flat tables. Without a `limit`, give all rows or raise."""
        return _whole(self._catalog.sql(text(query, "query"), _row_limit(limit)), limit)

    def report(
        self,
        name: str,
        *,
        dataset: str | None = None,
        older_than: When | None = None,
        until: When | None = None,
        min_days: int | None = None,
        limit: int | None = None,
        **filters: Names | None,
    ) -> RowList:
        """Run a report, with its command's options. Without a `limit`, give all rows or raise."""
        request = ReportRequest(
            name=text(name, "name"),
            limit=_row_limit(limit),
            filters=filters_from(filters),
            since=milliseconds(older_than, "older_than"),
            until=milliseconds(until, "until"),
            min_days=None if min_days is None else number(min_days, "min_days", most=_MAX_DAYS),
            dataset=optional_text(dataset, "dataset"),
        )
        return _whole(self._catalog.report(request), limit)


def _gather(
    page: Callable[[int, int], _Page], field: str, offset: int = 0, limit: int | None = None
) -> _Page:
    """Return the first page, with the items of the later ones added to its `field`."""
    offset, wanted = number(offset, "offset", least=0), limit_or_all(limit)
    first = page(offset, min(PAGE, wanted))
    items, end = getattr(first, field), min(first.total, offset + wanted)
    for start in range(offset + PAGE, end, PAGE):
        items += getattr(page(start, min(PAGE, end - start)), field)
    return first


def _row_limit(limit: int | None) -> int:
    return MAX_ROWS if limit is None else number(limit, "limit", most=MAX_ROWS)


def _whole(rows: Rows, limit: int | None) -> RowList:
    if rows.truncated and (limit is None or len(rows.rows) < limit):
        raise TooManyRowsError(
            f"The result has more than {len(rows.rows):,} rows. Narrow it, or give a `limit`."
        )
    return RowList(rows)
