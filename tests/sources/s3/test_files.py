"""Path specs and file formats, in local folders."""

import bz2
import gzip
import io
import json
import sys
import tracemalloc
import zipfile
from datetime import UTC, datetime

import fastavro
import pytest

from ingest.io import Place, StoredObject
from ingest.sources.s3 import listing
from ingest.sources.s3.path_spec import PathSpec
from ingest.sources.s3.source import S3Source
from ingest.testing import check_source
from tests.support.lake import parquet_file
from tests.support.workspace import messages, step, urn


@pytest.fixture
def read(tmp_path):
    """Gives the aspects of each dataset, by its path in the folder."""

    def read(files, include="*", **spec):
        for name, content in files.items():
            (path := tmp_path / "lake" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        specs = [{"include": f"{tmp_path}/lake/{include}", **spec}]
        units = check_source(S3Source, {"path_specs": specs})
        datasets = (unit for unit in units if unit.entity_type == "dataset")
        return {u.urn.split("/lake/")[1].removesuffix(",PROD)"): u.aspects for u in datasets}

    return read


def types(aspects):
    return {f["fieldPath"]: f["nativeDataType"] for f in aspects["schemaMetadata"]["fields"]}


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(f"__MACOSX/._{name}", b"\0")
        archive.writestr(name, content)
    return file.getvalue()


def test_a_sheet_gives_the_same_fields_however_it_is_saved(read):
    clean = 'id,café,price,day,zip\n1,"a\nb",1.5,2024-01-01,01234\n2,b,2,,98765\n'
    files = {
        "clean.csv": clean,
        "bom.csv": clean.replace("\n", "\r\n").encode("utf-8-sig"),
        "mac.csv": clean.replace("\n", "\r"),
        "windows.CSV": clean.replace(",", ";"),
        "unicode.tsv": clean.replace(",", "\t"),
        "titled.csv": "Prices,,,,\n,,,,\n# Exported today\n" + clean,
        "stated.csv": "sep=|\n" + clean.replace(",", "|"),
        "spaced.csv": "\n\n" + clean.replace(",", ", ").replace("zip", "zip ,").strip(),
        "a.csv.gz": gzip.compress(clean.encode()),
        "a.csv.bz2": bz2.compress(clean.encode()),
        "a.csv.zip": zipped("a.csv", clean),
    }
    expected = {"id": "integer", "café": "string", "price": "number", "day": "date"}
    found = {name: types(aspects) for name, aspects in read(files).items()}
    assert found == dict.fromkeys(files, expected | {"zip": "string"})


def test_columns_without_a_name_of_their_own_are_numbered(read):
    assert [*types(read({"a.csv": ",a,a\n1,2,3"})["a.csv"])] == ["field1", "a", "a2"]


def test_json_gives_the_same_fields_in_any_layout(read):
    rows = [
        {"n": 1, "any": 1, "lines": [{"sku": "x" * 10**5}]},
        {"n": float("nan"), "any": "a", "who": {"ok": True, "no": None}},
    ]
    first, second = map(json.dumps, rows)
    files = {
        "array.json": json.dumps(rows, indent=2).encode("utf-8-sig"),
        "wide.json": json.dumps(rows, indent=0),
        "lines.json": f"{first}\r\n\r\n{second}",
        "damaged.jsonl": f'{first}\n{{"cut": tr\n{second}\n{{"cut',
        "joined.ndjson": first + second,
    }
    expected = {"n": "float", "any": "mixed", "lines": "list", "lines.sku": "str", "who": "dict"}
    found = {name: types(aspects) for name, aspects in read(files).items()}
    assert found == dict.fromkeys(files, expected | {"who.ok": "bool", "who.no": "null"})


def test_avro_has_datahubs_paths(read):
    home = {"type": "record", "name": "Home", "fields": [{"name": "zip", "type": "int"}]}
    members = {
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "home": ["null", home],
        "others": {"type": "array", "items": "shop.Home"},
        "either": ["int", "string"],
        "boss": ["null", "Person"],
    }
    fields = [{"name": name, "type": type, "doc": name} for name, type in members.items()]
    schema = {"type": "record", "name": "Person", "namespace": "shop", "fields": fields}
    fastavro.writer(file := io.BytesIO(), schema, [])
    found = types(read({"a.avro": file.getvalue()})["a.avro"])
    assert [path.removeprefix("[version=2.0].[type=Person].") for path in found] == [
        "[type=long].at",
        "[type=Home].home",
        "[type=Home].home.[type=int].zip",
        "[type=array].[type=Home].others",
        "[type=array].[type=Home].others.[type=int].zip",
        "[type=union].either",
        "[type=union].[type=int].either",
        "[type=union].[type=string].either",
        "[type=Person].boss",
    ]


TREE = ["eu/a/x.csv", "eu/a/y=1/x.csv", "eu/b/2024/x.tsv", "us/a/part-0", "us/.git/x.csv", "x.csv"]
SPECS = [
    ("*/{table}", {}, ["eu/a", "eu/b"]),
    ("*/{table}/", {"default_extension": "csv"}, ["eu/a", "eu/b", "us/a"]),
    ("*/{table}/*.csv", {"include_hidden_folders": True}, ["eu/a", "us/.git"]),
    ("eu/{table}/{year}/*", {"file_types": ["tsv"]}, ["eu/b"]),
    ("eu/{table}", {"exclude": ["**/b/**"]}, ["eu/a"]),
    ("eu/{table}", {"tables_filter_pattern": {"deny": ["a"]}}, ["eu/b"]),
    ("**/*.csv", {"exclude": "y=*"}, ["eu/a/x.csv", "x.csv"]),
    ("e?/*/*.*", {}, ["eu/a/x.csv"]),
    ("{table}.csv", {}, ["x.csv"]),
    ("x.csv", {}, ["x.csv"]),
    ("eu/b/", {}, ["eu/b/2024/x.tsv"]),
    ("eu/b", {}, ["eu/b/2024/x.tsv"]),
]


@pytest.mark.parametrize(("include", "options", "names"), SPECS)
def test_a_path_spec_selects_datasets(read, include, options, names):
    assert sorted(read(dict.fromkeys(TREE, "id\n1"), include, **options)) == names


def test_variables_name_tables_and_partitions(read):
    include = "{area}/{table}/{partition_key[0]}={partition[0]}/*.parquet"
    found = read({"eu/a/day=1/x.parquet": parquet_file(id=1)}, include, table_name="{area}.{table}")
    properties = found["eu/a"]["datasetProperties"]
    assert properties["name"] == "eu.a"
    assert properties["customProperties"] == {"format": "parquet", "partition_keys": "day"}


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ({"include": "s3://*/{table}"}, "buckets are not listed"),
        ({"include": "ftp://host/{table}"}, "use s3://"),
        ({"include": "a/**/{table}"}, "cannot come before"),
        ({"include": "a/{table}", "table_name": "{area}"}, "{area}"),
        ({"include": "a/[z-a]/*.csv"}, "is not a pattern"),
    ],
)
def test_a_wrong_path_spec_is_refused(work, spec, error):
    recipe = work.recipe(step("s3", path_specs=[spec]))
    assert error in " ".join(work.cli("check", "-c", recipe, code=2).output.split())


@pytest.mark.parametrize(
    "url",
    ["abfss://raw@acme.dfs.core.windows.net/a/b", "https://acme.blob.core.windows.net/raw/a/b"],
)
def test_azures_urls_name_a_container(url):
    assert Place.of(url)._replace(root="") == ("abs", "", "raw", "a/b", "acme")


def test_each_bad_file_costs_only_itself(work):
    bad = {"a.json": "<html>", "b.csv": b"\0\1", "c.avro": "text", "d.csv.gz": b"\x1f\x8bxx"}
    bad |= {"e.json": '{"a":' * 10**5, "f.parquet": "PAR1"}
    for name, content in (bad | {"good.csv": "id\n1", "empty.csv": ""}).items():
        work.write(f"in/{name}", content)
    report = work.run(step("s3", path_specs=[{"include": "./in/*"}]), code=3)
    assert sum(group["count"] for group in report["failures"]) == len(bad)
    assert "in/empty.csv" in messages(report)
    assert [*work.fields(urn("in/good.csv", "file"))] == ["id"]


def test_one_spec_may_take_what_another_excludes(work):
    for name in "abc":
        work.write(f"in/{name}.csv", "id\n1")
    work.run(step("s3", path_specs=["in/*.csv"]))
    work.run(step("s3", path_specs=[{"include": "in/*.csv", "exclude": "[ab].csv"}, "in/a*"]))
    assert work.withdrawn() == {urn("in/b.csv", "file")}


@pytest.mark.parametrize("include", ["gone/{table}", "gone/*.csv", "gone.csv"])
def test_a_missing_folder_stops_the_run(work, include):
    assert "Cannot read gone" in work.run(step("s3", path_specs=[include]), code=1)["output"]


def test_a_missing_library_names_the_extra(work, monkeypatch):
    monkeypatch.delitem(sys.modules, "ingest.io.clients", raising=False)
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    assert "`s3` extra" in work.run(step("s3", path_specs=["in/*.csv"]), code=1)["output"]


def test_a_long_listing_takes_flat_memory():
    class Endless:
        def objects(self, folder):
            moment = datetime(2024, 1, 1, tzinfo=UTC)
            count = 30_000 if folder == "t" else 0
            return (StoredObject(f"t/{n:07}.csv", 1, moment) for n in range(count))

    spec = PathSpec(include="s3://lake/{table}")
    tracemalloc.start()
    try:
        assert listing.contents(Endless(), spec, "t").key == "t/0029999.csv"
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()
