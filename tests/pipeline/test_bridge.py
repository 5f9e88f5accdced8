"""DataHub's own sources, in its own environment, under our runner."""

import json
import re
import select
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

from ingest import read_entry
from ingest.pipeline.bridge import kinds
from ingest.pipeline.bridge.environment import PYTHON_VARIABLE, find_python
from ingest.pipeline.bridge.filters import definition_of
from ingest.pipeline.bridge.options import BridgeConfig, places_in
from ingest.pipeline.systems import system_in_options
from tests.support.datahub import datahub_cli, datahub_ingest
from tests.support.served import serving
from tests.support.workspace import PROJECT, counts, messages, step, urn

SHOP = """
    CREATE TABLE orders (id INTEGER PRIMARY KEY, total REAL);
    CREATE TABLE customers (id INTEGER, name TEXT);
    CREATE TABLE scratch (id INTEGER);
    CREATE VIEW totals AS SELECT total FROM main.orders;
"""


@pytest.fixture
def new_catalog(tmp_path):
    return lambda: tmp_path / "catalog.db"


@pytest.fixture
def datahub(work, monkeypatch):
    """DataHub's environment, with a third party's plugin that is registered as `scripted`."""
    python = datahub_cli()[0]
    points = "[datahub.ingestion.source.plugins]\nscripted = datahub_scripted:Scripted\n"
    (site := work.folder / "site").mkdir()
    work.write("site/scripted-1.dist-info/entry_points.txt", points)
    work.write("site/scripted-1.dist-info/METADATA", "Name: scripted\nVersion: 1\n")
    shutil.copy(PROJECT / "tests/support/datahub_scripted.py", site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("HOME", str(work.folder))
    monkeypatch.setenv(PYTHON_VARIABLE, python)
    return python


@pytest.fixture
def no_datahub(work, monkeypatch):
    monkeypatch.setenv("PATH", str(work.folder))


def shop(file="shop.db", **options):
    return step("datahub:sqlalchemy", platform="sqlite", connect_uri=f"sqlite:///{file}", **options)


def scripted(*steps, **options):
    return step("scripted", steps=[each.split() for each in steps], **options)


def acme(name):
    return urn(name, "acme")


def upstreams(work, entity):
    return {edge["dataset"] for edge in work.get(entity)["upstreamLineage"]["upstreams"]}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def assert_nothing_is_left(work):
    *pids, folder = (work.folder / "pids").read_text().split()
    wait_for(lambda: all(map(has_ended, pids)) and not Path(folder).exists())


def test_sqlalchemy_through_a_drop_a_crash_and_a_rollback(work, datahub):
    work.sql(SHOP)
    state = {"type": "datahub", "config": {"datahub_api": {"server": "http://127.0.0.1:1"}}}
    source = shop(stateful_ingestion={"enabled": True, "state_provider": state})
    tag = step("add_tags", tags=["bridged"])
    first = work.run(source, tag)
    assert "only a DataHub server" not in messages(first)
    assert list(work.fields(urn("main.orders"))) == ["id", "total"]
    assert work.tags(urn("main.orders")) == ["bridged"]
    assert upstreams(work, urn("main.totals")) == {urn("main.orders")}
    whole = work.export()

    work.sql("DROP TABLE scratch")
    dropped = work.run(source, tag)
    assert counts(dropped) == (0, 0, counts(first)[0] - 1, 1)
    assert work.withdrawn() == {urn("main.scratch")}

    before = work.export()
    work.write("shop.db", b"no database" * 100)
    assert "file is not a database" in messages(work.run(source, tag, code=3), "failures")
    assert work.export() == before
    (work.folder / "shop.db").unlink()
    (work.folder / "shop.db").mkdir()
    assert "unable to open database file" in work.run(source, tag, code=1)["error"]
    assert work.export() == before

    work.rollback(dropped)
    assert work.export() == whole


def test_a_file_gets_what_datahub_writes_itself(work, datahub):
    def aspects(entries):
        found = {(u, r.aspect): r.body for u, rs in map(read_entry, entries) for r in rs}
        return json.loads(re.sub(r'"time": \d+', '"time": 0', json.dumps(sorted(found.items()))))

    key = "CONSTRAINT of_order FOREIGN KEY (ref) REFERENCES orders (id)"
    work.sql(f"{SHOP} CREATE TABLE lines (note BLOB, day DATE, ref INTEGER, {key})")
    theirs = datahub_ingest(work.folder, shop() | {"type": "sqlalchemy"})
    expected = aspects(json.loads(theirs.read_text()))
    assert len(expected) > 30
    assert aspects(work.to_file(shop())) == expected


def test_a_sheet_through_a_drop_a_crash_and_a_rollback(work, datahub):
    work.sql(SHOP)
    native = step("sqlalchemy", platform="sqlite", connect_uri="sqlite:///shop.db")
    work.run(native, step("add_tags", tags=["theirs"]), name="shop")
    orders, customers = urn("main.orders"), urn("main.customers")
    head = "resource,subresource,glossary_terms,tags,owners,ownership_type,description,domain\n"
    rows = [f'"{table}",,,[urn:li:tag:gold],,,,\n' for table in (orders, customers)]
    sheet = step("datahub:csv-enricher", filename="sheet.csv")
    work.write("sheet.csv", head + rows[0].replace("gold", "silver") + "".join(rows))
    work.run(sheet)
    assert work.tags(orders) == ["gold", "silver", "theirs"]
    assert work.tags(customers) == ["gold", "theirs"]

    work.write("sheet.csv", head + rows[0])
    dropped = work.run(sheet)
    assert work.tags(orders) == ["gold", "theirs"]
    assert work.tags(customers) == ["theirs"]
    assert work.withdrawn() == set()

    before = work.export()
    (work.folder / "sheet.csv").unlink()
    assert "sheet.csv" in work.run(sheet, code=1)["error"]
    assert work.export() == before

    work.rollback(dropped)
    assert work.tags(customers) == ["gold", "theirs"]
    # The sheet has made no other writer's tag its own, and keeps no table alive.
    work.sql("DROP TABLE customers")
    work.run(native, name="shop")
    assert work.tags(orders) == ["gold", "silver"]
    assert work.withdrawn() == {customers}


def test_a_lineage_file_keeps_the_edges_that_a_datahub_server_has(work, datahub, gms):
    def entity(name):
        return {"entity": {"name": name, "type": "dataset", "env": "PROD", "platform": "acme"}}

    theirs = {"dataset": acme("theirs"), "type": "COPY"}
    gms.aspects[acme("a")]["upstreamLineage"] = {"upstreams": [theirs]}
    work.write("edges.yml", {"version": 1, "lineage": [entity("a") | {"upstream": [entity("b")]}]})
    work.run(step("datahub:datahub-lineage-file", file="edges.yml"), sink=gms.sink())
    edges = gms.aspects[acme("a")]["upstreamLineage"]["upstreams"]
    assert {edge["dataset"] for edge in edges} == {acme("theirs"), acme("b")}


def test_a_log_gets_schemas_from_the_catalog_and_lists_nothing(work, datahub):
    work.sql(SHOP + "CREATE TABLE copy (id INTEGER, total REAL)")
    work.run(step("sqlalchemy", platform="sqlite", connect_uri="sqlite:///shop.db"), name="shop")
    source = step("datahub:sql-queries", query_file="log.json", platform="sqlite")
    for query in (
        "INSERT INTO main.copy SELECT * FROM main.orders",
        "INSERT INTO main.scratch SELECT id FROM main.customers",
    ):
        work.write("log.json", {"query": query, "timestamp": 1_700_000_000, "user": "ann"})
        assert "only a DataHub server" not in messages(work.run(source))
    edges = work.get(urn("main.copy"))["upstreamLineage"]["fineGrainedLineages"]
    assert sorted(edge["upstreams"] for edge in edges) == [
        [f"urn:li:schemaField:({urn('main.orders')},{name})"] for name in ("id", "total")
    ]
    assert upstreams(work, urn("main.scratch")) == {urn("main.customers")}
    assert work.withdrawn() == set()


def test_patches_add_up_and_only_what_has_surely_gone_is_removed(work, datahub):
    work.run(scripted("chatter", "tables a b db.c d e db.hr.staff", "edge a b", "mention other"))
    report = work.run(scripted("tables a b", "edge a d", "warn c", "warn hr", "mention d"))
    assert "Cannot read a table: c " in messages(report)
    assert upstreams(work, acme("a")) == {acme("b"), acme("d")}
    assert work.withdrawn() == {acme("e")}

    report = work.run(scripted("malformed b", "tables a db.c d db.hr.staff"), code=3)
    assert messages(report, "failures") == f"A record is malformed: {acme('b')}: AvroTypeException"
    assert work.get(acme("b"))["datasetProperties"]["name"] == "b"
    report = work.run(scripted("tables a", "fail"), code=3)
    assert messages(report, "failures") == "Cannot list a project: sales"
    before = work.export()
    assert "killed by signal 9" in work.run(scripted("tables new", "die"), code=1)["error"]
    assert work.export() == before
    assert work.withdrawn() == {acme("e")}


def test_what_allow_leaves_out_is_kept_and_what_is_denied_or_dropped_goes(work, datahub):
    """Through DataHub's REST protocol, into the catalog behind our server."""
    work.sql(SHOP + 'CREATE TABLE "Bäd, (name)" (id INTEGER); CREATE TABLE secrets (id INTEGER)')
    with serving(work) as api:
        sink = step("datahub-rest", server=api.url)
        work.run(shop(), sink=sink)
        work.sql("DROP TABLE scratch")
        pattern = {"allow": ["main.orders", "main.secrets"], "deny": ["main.SECRETS"]}
        report = work.run(shop(table_pattern=pattern), sink=sink)
    assert work.withdrawn() == {urn("main.scratch"), urn("main.secrets")}
    [kept] = (g["examples"] for g in report["warnings"] if "Filtered out but kept" in g["message"])
    tables = map(urn, ("main.Bäd%2C %28name%29", "main.customers", "main.totals"))
    assert kept == [*tables, definition_of(urn("main.totals"))]


def test_a_datahub_server_is_told_of_a_drop_and_not_of_a_filtered_table(work, datahub, gms):
    stateful = {"stateful_ingestion": {"enabled": True}}
    work.run(scripted("tables a b c d", **stateful), sink=gms.sink())
    narrower = scripted("tables a b c", table_pattern={"allow": ["a", "b"]}, **stateful)
    assert acme("c") in messages(work.run(narrower, sink=gms.sink()))
    assert gms.removed() == {acme("d")}


def test_secrets_go_by_the_pipe_and_are_masked(work, datahub, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "by-its-name-1")
    monkeypatch.setenv("ACME_IN_URL", "in-a-url-2")
    monkeypatch.setenv("ACME_SESAME", "by-its-type-3")
    login = {"aws_secret_access_key": "${ACME_KEY}", "url": "acme://ann:${ACME_IN_URL}@db"}
    source = scripted("tell_secrets", sesame="${ACME_SESAME}", login=login)
    report = work.run(source, flags=["--debug"], code=1)
    assert "refused *** {" in report["error"]
    assert "printed *** {" in report["output"]
    stored = work.cli("show", "--run-id", report["run_id"]).output
    everything = json.dumps([report, stored, work.read_json("seen.json")])
    for secret in ("by-its-name-1", "in-a-url-2", "by-its-type-3"):
        assert secret not in everything
    assert work.read_json("seen.json")["variables"]["DATAHUB_TELEMETRY_ENABLED"] == "false"
    assert not (work.folder / ".datahub").exists()


def test_it_reaches_no_datahub_server(work, datahub, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv("DATAHUB_GMS_URL", url)
        monkeypatch.delenv("DATAHUB_SKIP_CONFIG")
        work.write(".datahubenv", f"gms:\n  server: {url}\n  token: abc\n")
        source = scripted("tables a", f"write_elsewhere {url}")
        source["type"] = "datahub_scripted.Scripted"
        report = work.run(source)
        assert select.select([server], [], [], 0)[0] == []
    assert "cannot call a DataHub server" in messages(report)
    assert "cannot connect to a DataHub server" in messages(report)
    assert work.get(acme("a"))["subTypes"] == {"typeNames": ["Emitted"]}


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_child_that_hangs_ends_when_we_do(work, datahub, how):
    with work.spawn("run", "-c", work.recipe(scripted("tables a", "hang"))) as process:
        try:
            wait_for(lambda: (work.folder / "pids").exists() or process.poll() is not None)
        finally:
            getattr(process, how)()
    assert_nothing_is_left(work)


def test_a_silent_child_is_stopped(work, monkeypatch):
    work.write("python", f"#!/bin/sh\nexec {shutil.which('sleep')} 600\n").chmod(0o755)
    monkeypatch.setenv(PYTHON_VARIABLE, str(work.folder / "python"))
    monkeypatch.setenv("INGEST_DATAHUB_TIMEOUT", "0.1")
    assert "gave nothing for 0.1 seconds" in work.run(step("tableau"), code=2)["error"]


def test_check_names_each_bad_key_and_tries_the_connection(work, datahub):
    recipe = work.recipe(shop(include_veiws=True, include_tables="perhaps"))
    output = work.cli("check", "-c", recipe, code=2).output
    assert "main.yml:7: unknown key `include_veiws`" in output
    assert "Did you mean `include_views`?" in output
    assert "main.yml:8: `source.config.include_tables`" in output
    recipe = work.recipe(shop("nowhere/shop.db"))
    assert "unable to open" in work.cli("check", "-c", recipe, "--connect", code=1).output


def test_plugins_knows_the_types_and_their_options(work, datahub):
    origins = {p["name"]: p["origin"] for p in work.json("plugins") if p["kind"] == "source"}
    assert origins["tableau"] == origins["scripted"] == "DataHub"
    assert origins["postgres"] == "built in"
    theirs = {name for name, origin in origins.items() if origin == "DataHub"}
    assert theirs - kinds.TYPES == {"scripted"}
    assert "steps (list; required)" in work.cli("plugins", "scripted").output
    assert "Did you mean `postgres`?" in work.run(step("postgress"), code=2)["error"]
    assert "pip install 'acryl-datahub[tableau]'" in work.run(step("tableau"), code=2)["error"]


@pytest.mark.parametrize(
    ("type", "said"),
    [
        ("tableau", "python3 -m venv ~/datahub-env"),
        ("datahub:postgres", "pip install 'acryl-datahub[postgres]'"),
        ("datahub:csv-enricher", "pip install 'acryl-datahub'"),
        ("tablaeu", "Did you mean `tableau`?"),
        ("datahub:redshfit", "Did you mean `redshift`?"),
        ("bigqeury", "Did you mean `bigquery`?"),
        ("datahub:datahub-gc", "is not supported"),
        ("no_such.Source", "Install the package that provides `no_such`"),
    ],
)
def test_without_an_environment(work, no_datahub, type, said):
    assert said in work.run(step(type), code=2)["error"]


def test_plugins_says_why_a_type_is_refused(work, no_datahub):
    assert "use `ingest prune`" in work.cli("plugins", "datahub-gc", code=2).output


def test_an_environment_that_is_no_good(work, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, "nowhere/python")
    assert "cannot be run" in work.run(step("tableau"), code=2)["error"]
    assert "cannot be run" in work.run(step("a-third-partys"), code=2)["error"]
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    assert "has no DataHub" in work.run(step("tableau"), code=2)["error"]


def test_the_datahub_on_the_path_names_its_python(work, no_datahub):
    work.write("datahub", f"#!{sys.executable}\n").chmod(0o755)
    assert find_python() == sys.executable
    work.write("datahub", "#!/bin/sh\n")
    (work.folder / "python").symlink_to(sys.executable)
    assert Path(find_python()) == work.folder.resolve() / "python"


def test_the_system_is_told_by_its_address_and_not_by_its_login():
    def system(**options):
        return system_in_options(places_in(options), files=True)

    assert system(host_port="a:1", password="x", username="u") == "host_port=a:1"
    assert system(connect_uri="oracle://u:x@a/db") == "connect_uri=oracle://a/db"
    assert system(connection={"host": "a"}, domain={"host": "b"}) == "connection=host=a"
    assert system(dsn="Server=a;PWD=x") == ""


@pytest.mark.parametrize(
    ("key", "is_secret"),
    [
        *((key, True) for key in ("token_value", "aws_secret_access_key", "account_key", "pat")),
        *((key, True) for key in ("X-Api-Key", "connection_string", "sasl.password", "Cookie")),
        *((key, False) for key in ("token_name", "private_key_path", "username", "project_key")),
    ],
)
def test_secrets_are_known_by_their_keys(key, is_secret):
    config = BridgeConfig.model_validate({"section": {key: "value"}})
    assert bool(config.secrets) == is_secret


def test_a_source_lists_only_if_it_reads_everything():
    assert kinds.role_of("powerbi", {}, removes_stale=True) == "lists"
    assert kinds.role_of("powerbi", {"modified_since": "2024"}, removes_stale=True) == "replays"
    assert kinds.role_of("snowflake-queries", {}, removes_stale=True) == "logs"
    assert kinds.role_of("acme", {}, removes_stale=False) == "replays"
