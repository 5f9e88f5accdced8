"""Adds to the large estate what a team's catalog has: troubles, talk, a hub and a wide table."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random

from sqlalchemy import update

from benchmarks import estate
from benchmarks.catalog import ingest, run_source
from ingest import Context, Record, WorkUnit, column, dataset, dataset_urn
from ingest.catalog import EditRequest, LocalCatalog, MonitorRequest, now
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.tables import run
from ingest.io.times import DAY, HOUR
from ingest.model.joins import TableJoin, add_joins
from ingest.model.urn import field_urn

WIDE, READERS, TESTS, FAILING, WATCHED, DAYS = 2000, 1200, 1000, 200, 100, 35
INCIDENTS, THREADS, REPLIES, SUGGESTIONS, PIPELINES = 20, 100, 50, 50, 10
HUB, PERSON = dataset_urn("postgres", "hub.calendar"), "ann"
"""The person owns the hub and some troubled tables, and is mentioned in every thread."""


class Listed(estate.Estate):
    """Yields what a function does."""

    units: Callable[[], Iterator[WorkUnit]]

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        return self.units()


def publish(location: str, writer: str, units: Callable[[], Iterator[WorkUnit]]) -> None:
    source = Listed(estate.EstateConfig(count=0))
    source.units = units
    run_source(location, writer, source)


def watched(size: int) -> list[str]:
    """Return the tables that have series. Each third one lost most of its rows yesterday."""
    return [estate.table_urn(number) for number in Random(1).sample(range(size), WATCHED)]


def _reader(name: str, source: str) -> WorkUnit:
    unit = dataset("postgres", name, columns=[column("id"), column("day")])
    edges = [{"dataset": source, "type": "TRANSFORMED"}]
    add_joins(edges, "dataset", [TableJoin.of(unit.urn, source, [("id", "id")])])
    flow = {"upstreamType": "FIELD_SET", "upstreams": [field_urn(source, "id")]}
    flow |= {"downstreamType": "FIELD", "downstreams": [field_urn(unit.urn, "id")]}
    unit.aspects["upstreamLineage"] = {"upstreams": edges, "fineGrainedLineages": [flow]}
    return unit


def hub(readers: int, *more_columns: str) -> Iterator[WorkUnit]:
    """Each reader joins the hub and has a copy, and each hundredth copy feeds a dashboard."""
    columns = [column("id", tags=["pii"]), *map(column, more_columns)]
    unit = dataset("postgres", "hub.calendar", columns=columns)
    unit.add_owners(PERSON)
    yield unit
    for number in range(readers):
        yield (reader := _reader(f"marts.report_{number}", HUB))
        yield (copy := _reader(f"exports.copy_{number}", reader.urn))
        if number % 100 == 99:
            board = WorkUnit(f"urn:li:dashboard:(looker,{number})")
            info = {"title": f"Board {number}", "description": "", "lastModified": {}}
            board.aspects["dashboardInfo"] = info | {"datasets": [copy.urn]}
            yield board


def _tests(size: int, midnight: int) -> Iterator[WorkUnit]:
    rng = Random(2)
    for number in range(TESTS):
        table = HUB if number % 50 == 0 else estate.table_urn(rng.randrange(size))
        unit = WorkUnit(f"urn:li:assertion:test{number}")
        about = {"type": "dbt", "entity": table, "nativeType": f"check_{number}"}
        unit.aspects["assertionInfo"] = {"type": "CUSTOM", "customAssertion": about}
        for days_ago in (3, 2, 1):
            verdict = "FAILURE" if number < FAILING and days_ago == 1 else "SUCCESS"
            event = {"timestampMillis": midnight - days_ago * DAY, "runId": str(days_ago)}
            event |= {"asserteeUrn": table, "assertionUrn": unit.urn, "status": "COMPLETE"}
            unit.add(Record("assertionRunEvent", event | {"result": {"type": verdict}}))
        yield unit


def _series(size: int, midnight: int) -> Iterator[WorkUnit]:
    rng = Random(3)
    for number, urn in enumerate(watched(size)):
        unit = WorkUnit(urn)
        if number % 10 == 0:
            unit.add_owners(PERSON)
        for days_ago in range(DAYS, 0, -1):
            moment, rows = midnight - days_ago * DAY, rng.randint(9500, 10_500)
            rows //= 10 if days_ago == 1 and number % 3 == 0 else 1
            write = {"lastUpdatedTimestamp": moment, "operationType": "INSERT"}
            unit.add(Record("operation", {"timestampMillis": moment, **write}))
            unit.add(Record("datasetProfile", {"timestampMillis": moment, "rowCount": rows}))
        yield unit


def _talk(catalog: LocalCatalog, size: int) -> None:
    rng = Random(4)

    def table(number: int) -> str:
        return HUB if number % 3 == 0 else estate.table_urn(rng.randrange(size))

    def text() -> str:
        return f"@{PERSON}, is **{' '.join(estate.words(rng, 30))}** right?"

    for number in range(INCIDENTS):
        catalog.raise_incident("bob", table(number), "Late", "", "OPERATIONAL")
    for number in range(SUGGESTIONS):
        catalog.suggest("bob", table(number), [EditRequest("description", text())], None, "")
    threads = [catalog.start_thread("bob", table(n), text(), None).thread for n in range(THREADS)]
    for number in range(REPLIES):
        catalog.reply(f"user{number}", threads[-1], text())
    catalog.follow(PERSON, HUB, following=True)


def _broken() -> Iterator[WorkUnit]:
    raise ConnectionError("The warehouse is away.")


def furnish(location: str, size: int, readers: int = READERS) -> None:
    """Add it all. The large runs are two days old, and today one pipeline broke and one failed."""
    midnight = now() // DAY * DAY
    for revision in range(3):
        ingest(location, "wide", start=size, count=1, columns=WIDE, revision=revision)
    for number in range(PIPELINES):
        ingest(location, f"small{number}", start=size + 1 + number, count=1)
    publish(location, "hub", lambda: hub(readers, "week"))
    publish(location, "tests", lambda: _tests(size, midnight))
    publish(location, "series", lambda: _series(size, midnight))
    with LocalCatalog.open(catalog_location(location)) as catalog:
        catalog.monitor("benchmark", MonitorRequest(at=midnight - DAY + HOUR))
        _talk(catalog, size)
        with catalog.database.writing() as connection:
            earlier = {name: run.c[name] - 2 * DAY for name in ("started_at", "ended_at")}
            connection.execute(update(run).values(earlier))
    publish(location, "hub", lambda: hub(readers))
    with suppress(RuntimeError):
        publish(location, "small0", _broken)
