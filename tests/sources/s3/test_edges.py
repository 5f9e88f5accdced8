"""Other sources' edges from files meet the datasets that the `s3` source has listed."""

import json

import duckdb
import pytest

from tests.sources.hive.test_apache_hive import ANSWERS, HEADER, details, source as hive_source
from tests.support.audit import current, job, lines
from tests.support.hive import Hive, serving_thrift
from tests.support.workspace import messages, step, urn

ORDERS = "lake/w/Orders"
INSIDE = ["", "/", "/eu/a.csv", "/eu/day=1/", "/eu/*.csv", "/**/part-?.csv"]


def list_lake(work, platform="s3", bucket="lake", name="lake", **options):
    """A local folder gives the URNs of a bucket with its name."""
    work.write(f"{bucket}/w/Orders/eu/a.csv", "id\n1")
    specs = [f"{bucket}/w/{{table}}"]
    return work.run(step("s3", path_specs=specs, platform=platform, **options), name=name)


def upstreams(work, name, platform):
    lineage = work.get(urn(name, platform)).get("upstreamLineage", {"upstreams": []})
    return [edge["dataset"].split(",")[1] for edge in lineage["upstreams"]]


def trace(work, platform, *statements, name="log"):
    log = work.write("log.json", "\n".join(json.dumps({"query": sql}) for sql in statements))
    return work.run(step("sql-queries", platform=platform, query_file=str(log)), name=name)


def copied(work, table="t", path=f"{ORDERS}/eu/a.csv"):
    report = trace(work, "redshift", f"COPY d.s.{table} FROM 's3://{path}'", name=table)
    return upstreams(work, f"d.s.{table}", "redshift"), messages(report)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"enable_schema_inference": False}, ORDERS),
        ({"platform_instance": "eu.Main"}, f"eu.Main.{ORDERS}"),
        ({"platform_instance": "EU", "convert_urns_to_lowercase": True}, "eu.lake/w/orders"),
    ],
)
def test_any_place_in_a_table_meets_it(work, options, name):
    # An edge from before the lake was listed must not hide its table.
    assert copied(work, "early", f"{ORDERS}/")[0] == [ORDERS]
    list_lake(work, **options)
    copies = (f"COPY d.s.t{n} FROM 's3://{ORDERS}{rest}'" for n, rest in enumerate(INSIDE))
    trace(work, "redshift", *copies)
    for number in range(len(INSIDE)):
        assert upstreams(work, f"d.s.t{number}", "redshift") == [name]


@pytest.mark.parametrize(
    ("platform", "table", "sql"),
    [
        ("hive", "s.t", "CREATE EXTERNAL TABLE s.t (id int) LOCATION 's3a://{}'"),
        ("trino", "d.s.t", "CREATE TABLE d.s.t (id int) WITH (external_location = 's3://{}')"),
        ("snowflake", "d.s.t", "COPY INTO d.s.t FROM 's3://{}/'"),
    ],
)
def test_each_dialects_statement_meets_it(work, platform, table, sql):
    list_lake(work, platform_instance="eu")
    trace(work, platform, sql.format(f"{ORDERS}/eu"))
    assert upstreams(work, table, platform) == [f"eu.{ORDERS}"]


def test_a_namesake_is_not_met(work):
    list_lake(work)
    assert copied(work, "a", "lake/w/ORDERS/eu/a.csv")[0] == ["lake/w/ORDERS/eu"]
    list_lake(work, bucket="old.sea", name="old")
    work.write("sea/w/other/a.csv", "id\n1")
    work.run(step("s3", path_specs=["sea/w/{table}"], platform="s3"), name="sea")
    assert copied(work, "b", "sea/w/Orders/eu/a.csv")[0] == ["sea/w/Orders/eu"]


def test_a_withdrawn_table_gives_way_and_two_instances_are_reported(work):
    list_lake(work)
    work.cli("delete", urn(ORDERS, "s3"), "--yes")
    list_lake(work, name="eu", platform_instance="eu")
    assert copied(work, "a")[0] == [f"eu.{ORDERS}"]
    list_lake(work, name="us", platform_instance="us")
    names, warnings = copied(work, "b")
    assert names == [f"{ORDERS}/eu"]
    assert f"us.{ORDERS}" in warnings


def test_a_bigquery_load_meets_it(work):
    list_lake(work, "gcs", platform_instance="eu")
    load = current(job(load=[f"gs://{ORDERS}/eu/part-*.csv"], into="d.t"))
    work.run(step("bigquery-audit", path=str(work.write("log.json", lines([load])))))
    assert upstreams(work, "p.d.t", "bigquery") == [f"eu.{ORDERS}"]


def test_a_duckdb_view_meets_it(work):
    list_lake(work, "file", platform_instance="eu")
    with duckdb.connect(work.folder / "shop.duckdb") as database:
        database.execute(f"CREATE VIEW v AS SELECT id FROM read_csv('{ORDERS}/eu/*.csv')")
    work.run(step("duckdb", path="shop.duckdb"))
    assert upstreams(work, "shop.main.v", "duckdb") == [f"eu.{ORDERS}"]


@pytest.fixture
def hive():
    place = ("Location:           ", f"s3a://{ORDERS}/eu", None)
    rows = [place if row[0] == place[0] else row for row in details("EXTERNAL_TABLE")]
    answers = ANSWERS | {"DESCRIBE FORMATTED `db`.`t`": [HEADER, ("id", "int", ""), *rows]}
    yield from serving_thrift(lambda: Hive(answers))


def test_an_external_table_of_hive_meets_it(work, hive):
    def edges(**options):
        work.run(step("hive", **hive_source(hive)["config"], **options))
        return upstreams(work, "db.t", "hive")

    assert edges() == []
    assert edges(emit_storage_lineage=True) == [f"{ORDERS}/eu"]
    list_lake(work, platform_instance="eu")
    assert edges() == [f"eu.{ORDERS}"]
    assert edges(emit_storage_lineage=False) == []
