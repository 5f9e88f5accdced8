"""Against Spark's Thrift server."""

import subprocess
import sys
from contextlib import closing

import pytest
from pyhive import hive

from benchmarks import servers
from benchmarks.agreement import field_facts
from ingest.model.field_paths import simple_path
from ingest.sources.hive.source import HiveSource
from ingest.testing import check_reader
from tests.support.datahub import assert_datahub_accepts, datahub_ingest
from tests.support.lineage import catalog_edges
from tests.support.servers import installing, program
from tests.support.workspace import counts, messages, step, urn

WIDE = ",".join(f"f{number}:int" for number in range(40))
SHOP = [
    "CREATE DATABASE shop COMMENT 'Shop data'",
    """CREATE TABLE shop.orders (
        id bigint COMMENT 'In €\\nor not', day string, total decimal(10,2),
        who struct<Name:string COMMENT 'It\\'s, <all>', home:struct<zip:int>>,
        items array<struct<price:decimal(10,2)>>, marks map<string,array<int>>)
    USING parquet PARTITIONED BY (day) COMMENT 'All orders'
    TBLPROPERTIES ('team' = 'a, b=c', 'jdbc.password' = 'hunter2',
        'fs.account.key.x' = 'hunter2')""",
    "INSERT INTO shop.orders (id, total, day) VALUES (1, 2.5, 'private'), (3, NULL, 'private')",
    "ANALYZE TABLE shop.orders COMPUTE STATISTICS",
    f"CREATE TABLE shop.wide (s struct<{WIDE}>) STORED AS PARQUET",
    "CREATE DATABASE odd",
    "CREATE TABLE odd.t (`a ``b` int, s struct<`x y`:int,`p:q`:string>) USING parquet",
    "CREATE DATABASE `2024`",
    "CREATE TABLE `2024`.b (a int, `b ` int) USING parquet",
    "CREATE VIEW `2024`.star (x, y) AS SELECT * FROM `2024`.b",
    "DROP TABLE `2024`.b",
    "CREATE TABLE `2024`.b (`b ` int, a int, c int) USING parquet",
    "USE shop",
    "CREATE VIEW odd.v AS SELECT id AS n, who.name\nFROM orders",
]


@pytest.fixture(scope="module")
def spark_server():
    program("java", "default-jre-headless")
    with installing("Spark"), servers.spark() as port:
        with closing(hive.connect("127.0.0.1", port)) as connection:
            for statement in SHOP:
                connection.cursor().execute(statement)
        yield port


def source(port, **options):
    return step("hive", host_port=f"127.0.0.1:{port}", **options)


def fields(work, name):
    return {simple_path(path): field for path, field in work.fields(urn(name, "hive")).items()}


@pytest.mark.parametrize("bulk_from", [0, 20])
def test_tables_columns_and_views(work, spark_server, monkeypatch, bulk_from):
    monkeypatch.setattr("ingest.sources.hive.source._BULK_FROM", bulk_from)
    assert messages(work.run(source(spark_server))) == ""
    orders, columns = work.get(urn("shop.orders", "hive")), fields(work, "shop.orders")
    assert [*columns] == [
        *("id", "total", "who", "who.Name", "who.home", "who.home.zip"),
        *("items", "items.price", "marks", "day"),
    ]
    assert columns["day"]["isPartitioningKey"] and columns["id"]["description"] == "In €\nor not"
    assert columns["who.Name"]["description"] == "It's, <all>"
    assert columns["items"]["nativeDataType"] == "array<struct<price:decimal(10,2)>>"
    assert len(fields(work, "shop.wide")) == 41
    assert [*fields(work, "odd.t")] == ["a `b", "s", "s.x y", "s.p:q"]
    facts = orders["datasetProperties"]["customProperties"]
    assert (facts["Provider"], facts["Table Parameters: team"]) == ("parquet", "a, b=c")
    assert orders["datasetProperties"]["description"] == "All orders" and orders["ownership"]
    assert work.get("orders", "-a", "datasetProfile")["datasetProfile"]["rowCount"] == 2
    assert (
        work.get(orders["container"]["container"])["containerProperties"]["description"]
        == "Shop data"
    )
    assert b"hunter2" not in work.export()
    assert catalog_edges(work) == {
        ("2024.star", "2024.b"),
        ("2024.star.x", "2024.b.a"),
        ("2024.star.y", "2024.b.b "),
        ("odd.v", "shop.orders"),
        ("odd.v.n", "shop.orders.id"),
        ("odd.v.name", "shop.orders.who.Name"),
    }
    assert counts(work.run(source(spark_server)))[:2] == (0, 0)


def test_profiles_and_the_contract(work, spark_server):
    assert messages(work.run(source(spark_server, profiling={"enabled": True}))) == ""
    profile = work.get("orders", "-a", "datasetProfile")["datasetProfile"]
    first, total, *_ = profile["fieldProfiles"]
    assert (first["min"], first["max"], first["mean"], total["nullCount"]) == ("1", "3", "2.0", 1)
    assert "private" not in str(profile)
    assert check_reader(HiveSource, source(spark_server, database="odd")["config"])


def test_datahub_has_no_urn_or_path_that_we_lack(work, spark_server):
    recipe = source(spark_server, scheme="sparksql", database="shop")
    work.to_file(recipe)
    ours, theirs = (
        field_facts(f) for f in (work.folder / "out.json", datahub_ingest(work.folder, recipe))
    )
    assert theirs <= ours and len(theirs) > 10
    assert_datahub_accepts(work.folder / "out.json")


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({"options": {"connect_args": {"auth": "NOSASL"}}}, "`options.connect_args.auth`"),
        ({"scheme": "hive+http"}, "Set `scheme` to hive"),
        ({"scheme": "hive+https"}, "Set `scheme`"),
        ({"database": "none"}, "Check `database`"),
    ],
)
def test_a_wrong_setting_is_named(work, spark_server, options, setting):
    output = work.run(source(spark_server, connect_timeout=3, **options), code=1)["output"]
    assert setting in output and "TSocket" not in output


def test_http_and_https(work):
    program("java", "default-jre-headless"), program("ip", "iproute2")
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"]).returncode:
        pytest.skip("Spark's HTTP port can only be kept private in a network namespace")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl", "openssl"), *request.split(), *names], check=True)
    work.write("both.pem", "".join((work.folder / f).read_text() for f in ("key.pem", "cert.pem")))
    with installing("Spark"), servers.spark("http") as port:
        with closing(hive.connect("127.0.0.1", port, scheme="http")) as connection:
            connection.cursor().execute("CREATE TABLE t (s struct<k:int>) USING parquet")
        work.run(source(port, scheme="hive+http", username="ana", password="any"))
        assert [*fields(work, "default.t")] == ["s", "s.k"]
        assert (
            "set `scheme` to hive+http"
            in work.run(source(port, connect_timeout=3), code=1)["output"]
        )
        elsewhere = source(port, scheme="hive+http", options={"connect_args": {"http_path": "/no"}})
        assert "http_path" in work.run(elsewhere, code=1)["output"]

        secure = servers.free_port()
        relay = [sys.executable, servers.RELAY, secure, port, "both.pem"]
        with servers.running(relay, work.folder, secure):
            options = {"options": {"connect_args": {"http_path": "/cliservice", "auth": "BASIC"}}}
            assert "Set `ca_file`" in work.run(source(secure, **options), code=1)["output"]
            assert work.run(source(secure, **options, ca_file="cert.pem"))["entities"] == 2
