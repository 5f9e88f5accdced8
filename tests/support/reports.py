"""Tables, logs and lineage for the reports, as entries of a metadata file."""

import time

from ingest import column, dataset
from ingest.catalog.store.runs import iso_time
from ingest.io import DAY
from tests.support.workspace import entry, urn

TODAY = int(time.time() * 1000) // DAY * DAY


def ago(days):
    return TODAY - days * DAY


def date(days):
    return iso_time(ago(days))[:10]


def named(name):
    """A URN stays, and `hive:a.b` or `a` become a dataset's, by default in `shop.main`."""
    if name.startswith("urn:"):
        return name
    platform, _, name = name.rpartition(":")
    return urn(name if "." in name else f"shop.main.{name}", platform or "postgres")


def table(name, columns="", reads=(), **more):
    """`columns` are like `id:number email`."""
    platform, whole = named(name).split("dataPlatform:")[1].split(",")[:2]
    fields = [column(*each.split(":")) for each in columns.split()]
    unit = dataset(
        platform,
        whole,
        urn=named(name),
        columns=fields or None,
        upstreams=[*map(named, reads)],
        **more,
    )
    return [entry(unit.urn, aspect, body) for aspect, body in unit.aspects.items()]


def used(name, *days, count=1):
    entity = named(name)
    kind = entity.split(":")[2]
    field = "totalSqlQueries" if kind == "dataset" else "viewsCount"
    body = {"eventGranularity": {"unit": "DAY", "multiple": 1}, field: count}
    return [
        entry(entity, f"{kind}UsageStatistics", body | {"timestampMillis": ago(d)}) for d in days
    ]


def written(name, days):
    times = {"timestampMillis": ago(days), "lastUpdatedTimestamp": ago(days)}
    return [entry(named(name), "operation", times | {"operationType": "INSERT"})]


def profile(name, rows, **distinct):
    fields = [{"fieldPath": path, "uniqueCount": count} for path, count in distinct.items()]
    body = {"timestampMillis": ago(1), "rowCount": rows, "fieldProfiles": fields}
    return [entry(named(name), "datasetProfile", body)]


def siblings(name, node):
    return [
        entry(named(name), "siblings", {"siblings": [named(node)], "primary": False}),
        entry(named(node), "siblings", {"siblings": [named(name)], "primary": True}),
    ]


def job(name, reads, writes):
    body = {"inputDatasets": [*map(named, reads)], "outputDatasets": [*map(named, writes)]}
    entity = f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,PROD),{name})"
    return [entry(entity, "dataJobInputOutput", body)]


def short(name):
    return name.removeprefix("shop.main.")


def listed(work, *arguments):
    return [short(row["name"]) for row in work.json("report", *arguments)]
