"""The `s3` source, and files that recipes name, on a server with S3's protocol."""

import gzip
import json
import os
import subprocess

import pytest

from benchmarks.environments import python_with
from benchmarks.object_storage import SECRET, login
from benchmarks.servers import free_port
from ingest.io import Bucket
from ingest.sources.s3 import listing
from ingest.sources.s3.source import S3Source
from ingest.testing import check_source
from tests.support.lake import figures, lake, parquet_file, s3_endpoint
from tests.support.servers import installing
from tests.support.workspace import PROJECT, counts, entry, messages, step, urn

__all__ = ["lake", "s3_endpoint"]
pytestmark = pytest.mark.xdist_group("lake")

ORDER = parquet_file(id=1, who={"homes": [{"zip": 1}], "name": "a"})
ORDER_FIELDS = ["id", "who", "who.homes", "who.homes.zip", "who.name"]


def test_tables_have_the_schema_of_their_last_partition(work, lake):
    lake.put(
        {
            "orders/year=2024/month=10/a.parquet": ORDER,
            "orders/year=2024/month=10/_SUCCESS": "",
            "orders/year=2024/month=11/empty.parquet": "",
            "orders/year=2024/month=9/late.parquet": parquet_file(old=1),
            "orders/year=__HIVE_DEFAULT_PARTITION__/month=1/a.parquet": parquet_file(old=1),
            "orders/_temporary/0/a.parquet": "half",
            "web logs é%/a b+c.csv.gz": gzip.compress(b"at,n\n2024-01-01,1\n"),
            "pictures/a.png": "png",
            "_trash/a.csv": "a\n1",
        }
    )
    source = lake.source(add_partition_columns_to_schema=True)
    check_source(S3Source, source["config"])
    assert not work.run(source)["warnings"]
    assert work.urns() == {lake.urn("orders"), lake.urn("web logs é%")}
    fields = work.fields(lake.urn("orders"))
    assert [*fields] == [*ORDER_FIELDS, "year", "month"]
    assert [name for name in fields if fields[name].get("isPartitioningKey")] == ["year", "month"]
    assert [*work.fields(lake.urn("web logs é%"))] == ["at", "n"]
    assert counts(work.run(source)) == (0, 0, 4, 0)
    lake.put({"orders/year=2025/month=1/a.parquet": ORDER})
    assert counts(work.run(source)) == (0, 0, 4, 0)


def test_a_dropped_table_goes_and_a_damaged_one_is_kept(work, lake):
    lake.put({f"{name}/a.parquet": ORDER for name in ("good", "damaged", "dropped")})
    work.run(lake.source())
    lake.put({"damaged/a.parquet": ORDER[:-20]})
    lake.store.delete(f"{lake.folder}/dropped/a.parquet")
    report = work.run(lake.source(), code=3)
    assert lake.url("damaged/a.parquet") in messages(report, "failures")
    assert work.withdrawn() == {lake.urn("dropped")}
    assert [*work.fields(lake.urn("damaged"))] == ORDER_FIELDS


def test_a_missing_grant_costs_only_its_table(work, lake):
    lake.folder = "grants"
    lake.put({"open/a.parquet": ORDER, "closed/a.parquet": ORDER})
    work.run(lake.source())
    report = work.run(lake.source(aws_config=login(lake.endpoint, "partial")), code=3)
    assert "closed/a.parquet: access is denied" in messages(report, "failures")
    assert "open/" not in messages(report, "failures")
    assert [*work.fields(lake.urn("closed"))] == ORDER_FIELDS


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"aws_secret_access_key": "wrong-secret"}, "the login was refused"),
        ({"aws_access_key_id": "nobody"}, "the login was refused"),
        ({"aws_access_key_id": "writer"}, "access is denied"),
        ({"aws_access_key_id": None, "aws_secret_access_key": None}, "no login was found"),
        ({"aws_endpoint_url": "closed", "aws_retry_num": 0}, "the server does not answer"),
    ],
)
def test_a_failed_login_is_one_line(work, lake, change, remedy):
    if "aws_endpoint_url" in change:
        change = change | {"aws_endpoint_url": f"http://127.0.0.1:{free_port()}"}
    recipe = work.recipe(lake.source(aws_config=lake.login | change))
    for command in (["run"], ["check", "--connect"]):
        output = work.cli(*command, "-c", recipe, code=1).output
        assert remedy in " ".join(output.split())
        assert SECRET not in output


def test_a_missing_bucket_beside_another_removes_nothing(work, lake):
    lake.put({"orders/a.parquet": ORDER})
    specs = [{"include": "s3://missing/{table}"}, {"include": lake.url("{table}")}]
    report = work.run(lake.source(path_specs=specs), code=3)
    assert "s3://missing/: there is no such bucket" in messages(report, "failures")
    assert work.urns() == {lake.urn("orders")}


def test_only_footers_and_first_rows_are_fetched(work, lake, monkeypatch):
    rows = {"b/a.csv": "id\n" + "1\n" * 10**6, "c/a.json": json.dumps([{"id": 1}] * 10**5)}
    lake.put({"a/a.parquet": parquet_file(id=os.urandom(2**21)), **rows})
    fetched, fetch = [], Bucket._range
    monkeypatch.setattr(
        Bucket, "_range", lambda *given: fetched.append(given[3] - given[2]) or fetch(*given)
    )
    work.run(lake.source())
    assert [[*work.fields(lake.urn(name))] for name in "abc"] == [["id"]] * 3
    assert fetched == [2**16] * 3


def test_of_a_large_table_only_the_last_partition_is_listed(work, lake, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 10)
    lake.put({f"t/day={day}/{n}.csv": f"day{day}\n1" for day in range(7, 11) for n in range(11)})
    lake.put({"t/day=11/_SUCCESS": "", "t/tmp/a.csv": "scratch\n1"})
    listed, objects = [], Bucket.objects
    monkeypatch.setattr(Bucket, "objects", lambda b, key: listed.append(key) or objects(b, key))
    work.run(lake.source(spec={"exclude": ["**/tmp/**"]}))
    assert [*work.fields(lake.urn("t"))] == ["day10"]
    assert [key.rpartition("=")[2] for key in listed if "=" in key] == ["11", "10"]


def test_delta_and_iceberg_tables_have_their_own_schemas(work, lake, tmp_path, monkeypatch):
    with installing("deltalake and pyiceberg"):
        python = python_with("deltalake", "pyiceberg[sql-sqlite,pyarrow]")
    made = tmp_path / "made"
    subprocess.run([python, "-P", PROJECT / "tests/support/lake_tables.py", made], check=True)
    for commit in sorted(made.glob("checkpointed/_delta_log/*.json"))[:2]:
        commit.unlink()
    lake.put({f.relative_to(made): f.read_bytes() for f in made.rglob("*") if f.is_file()})
    for page in (1000, 2):
        monkeypatch.setattr(listing, "PAGE", page)
        work.run(lake.source())
        for name in ("delta", "checkpointed", "iceberg"):
            fields = work.fields(lake.urn(name))
            nested = {"lines", "lines.sku", "lines.size", "lines.size.cm"}
            assert {*fields} == {"id", "day", "note", *nested}
            assert fields["day"]["isPartitioningKey"]
            assert work.get(lake.urn(name))["datasetProperties"]["description"] == "Orders."
    assert fields["note"]["description"] == "Free text."
    assert fields["lines"]["nativeDataType"] == "list<struct<sku:string,size:struct<cm:double>>>"
    assert work.get("-a", "datasetProfile", lake.urn("iceberg"))["datasetProfile"]["rowCount"] == 1
    assert not work.run(lake.source(profiling={"enabled": True}))["warnings"]
    for name in ("counted_delta", "counted_checkpointed", "counted_iceberg"):
        profile = work.get("-a", "datasetProfile", lake.urn(name))["datasetProfile"]
        assert (profile["rowCount"], profile["columnCount"]) == (3, 4)
        assert (
            0
            < profile["sizeInBytes"]
            < sum(f.stat().st_size for f in made.glob(f"{name}/**/*.parquet"))
        )
        assert figures(profile) == {
            "n": (1, "-3", "5"),
            "price": (1, "-2.25", "1.50"),
            "on": (0, "2024-01-01", "2024-01-03"),
            "word": (2, None, None),
        }


def test_cloud_storage_is_read_with_an_hmac_key(work, lake):
    lake.put({"orders/a.parquet": ORDER})
    key = {"hmac_access_id": "admin", "hmac_access_secret": SECRET}
    gcs = {"credential": key, "endpoint_url": lake.endpoint}
    work.run(step("s3", path_specs=[{"include": lake.url("{table}", "gs")}], gcs_config=gcs))
    assert [*work.fields(lake.urn("orders", "gcs"))] == ORDER_FIELDS


def test_loads_meet_the_datasets_that_hold_their_files(work, lake, tmp_path):
    lake.put({"w/orders/eu/a.parquet": ORDER, "w/cut_20240105/a.csv": "id\n1", "in/a.csv": "id\n1"})
    lake.put({"in/b.csv": "id\n1"})
    work.write("disk/a.csv", "id\n1")
    specs = [lake.url("w/{table}"), lake.url("in/*.csv"), f"{tmp_path}/disk/*.csv"]
    work.run(lake.source(path_specs=[{"include": spec} for spec in specs]))
    loads = {
        lake.url("w/orders/"): lake.urn("w/orders"),
        lake.url("w/orders/eu/*.parquet"): lake.urn("w/orders"),
        lake.url("w/cut_20240105/a.csv"): lake.urn("w/cut_20240105"),
        lake.url("in/a.csv"): lake.urn("in/a.csv"),
        lake.url("w/orders_old/a.csv"): lake.urn("w/orders_old"),
        f"{tmp_path}/disk/a.csv": urn(f"{tmp_path}/disk/a.csv"[1:], "file"),
    }
    log = [{"query": f"COPY db.s.t{n} FROM '{place}'"} for n, place in enumerate(loads)]
    lake.put({"log.json.gz": gzip.compress("\n".join(map(json.dumps, log)).encode())})
    options = {"query_file": lake.url("log.json.gz"), "aws_config": lake.login}
    work.run(step("sql-queries", platform="redshift", **options), name="log")
    for number, expected in enumerate(loads.values()):
        edges = work.get(urn(f"db.s.t{number}", "redshift"))["upstreamLineage"]["upstreams"]
        assert [edge["dataset"] for edge in edges] == [expected]


def test_dbt_reads_its_artifacts_from_a_bucket(work, lake):
    [manifest] = (PROJECT / "recipes").rglob("manifest.json")
    lake.put({file.name: file.read_bytes() for file in manifest.parent.glob("*.json")})
    key = {"hmac_access_id": "admin", "hmac_access_secret": SECRET}

    def read(place, other_place, **logins):
        paths = {"manifest_path": place("manifest.json"), "catalog_path": place("catalog.json")}
        paths["run_results_paths"] = [other_place("run_*.json")]
        entries = work.to_file(step("dbt", target_platform="sqlite", **paths, **logins))
        return [(e["entityUrn"], e["aspectName"], e["aspect"]) for e in entries]

    def local(name):
        return str(manifest.parent / name)

    gcs = {"credential": key, "endpoint_url": lake.endpoint}
    logins = {"aws_connection": lake.login, "gcs_connection": gcs}
    remote = read(lake.url, lambda name: lake.url(name, "gs"), **logins)
    assert "assertionRunEvent" in {aspect for _, aspect, _ in remote}
    assert remote == read(local, local)


def test_other_files_are_read_with_the_environments_login(work, lake, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "admin")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    for name in "ab":
        record = entry(urn(name), "datasetProperties", {"name": name})
        lake.put({f"records/{name}.json": json.dumps([record])})
    lake.put({"sheet.csv": f'resource,tags\n"{urn("a")}",[urn:li:tag:gold]\n'})
    work.run(step("file", path=lake.url("records/")))
    work.run(step("csv-enricher", filename=lake.url("sheet.csv")), name="sheet")
    assert work.urns() == {urn("a"), urn("b")}
    assert work.tags(urn("a")) == ["gold"]
    missing = work.run(step("file", path=lake.url("redirects.json")), code=1)
    assert "redirects.json: it does not exist" in " ".join(missing["output"].split())
