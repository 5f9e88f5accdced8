"""The real client, against the emulator."""

import json

import pytest

from ingest.sources.bigquery import api
from ingest.sources.bigquery.source import BigQuerySource
from ingest.testing import check_reader
from tests.support.bigquery import refusal
from tests.support.datahub import assert_datahub_accepts
from tests.support.lineage import catalog_edges, upstreams
from tests.support.workspace import CORPUS, counts, messages

both_readers = pytest.mark.parametrize("use_tables_api", [False, True])
NO_JOBS = {"include_table_lineage": False, "include_usage_statistics": False}
ONE_COLUMN = {"schema": {"fields": [{"name": "k", "type": "INTEGER"}]}}
TAG = "projects/g/locations/us/taxonomies/7/policyTags/12"
V2 = "[version=2.0].[type=struct]."
SHOP = """
    CREATE SCHEMA s OPTIONS (description = 'Sales.', labels = [('team', 'shop')]);
    CREATE TABLE s.Users (region STRING, id INT64, PRIMARY KEY (id, region) NOT ENFORCED);
    CREATE TABLE s.orders (
        Id INT64 NOT NULL OPTIONS (description = 'The key.'),
        day DATE,
        buyer INT64,
        region STRING,
        Ship STRUCT<Zip STRING, seen ARRAY<TIMESTAMP>>,
        lines ARRAY<STRUCT<sku STRING, qty INT64>>,
        CONSTRAINT by_user FOREIGN KEY (buyer, region) REFERENCES s.Users (id, region) NOT ENFORCED
    ) PARTITION BY day CLUSTER BY region, buyer
    OPTIONS (description = 'One "row"\\neach, à la carte.', labels = [('pii', ''), ('tier', '1')]);
    INSERT INTO s.orders (Id) VALUES (1), (2);
    CREATE VIEW s.v AS SELECT id AS n, ship.zip, l.qty FROM s.orders, UNNEST(lines) AS l;
    CREATE MATERIALIZED VIEW s.m AS SELECT day, COUNT(id) AS n FROM s.orders GROUP BY day;
    CREATE SNAPSHOT TABLE s.snap CLONE s.Users
"""


def edges(work, cloud):
    return catalog_edges(work, f"{cloud.project}.s.")


def test_both_readers_describe_every_kind_of_table_alike(work, cloud):
    cloud.sql(SHOP)
    table = cloud.client.get_table("s.orders")
    schema = [field.to_api_repr() for field in table.schema]
    schema[4]["fields"][0]["description"] = "Postal."
    table.schema = schema
    cloud.client.update_table(table, ["schema"])
    options = {
        "capture_table_label_as_tag": True,
        "capture_dataset_label_as_tag": {"allow": "team"},
    }
    assert messages(work.run(cloud.source(**options, **NO_JOBS))) == ""

    orders, fields = work.get(cloud.urn("s.orders")), work.fields(cloud.urn("s.orders"))
    ship, lines = f"{V2}[type=struct].Ship", f"{V2}[type=array].[type=struct].lines"
    assert [*fields] == [
        *("Id", "day", "buyer", "region"),
        *(ship, f"{ship}.[type=string].zip", f"{ship}.[type=array].[type=int].seen"),
        *(lines, f"{lines}.[type=string].sku", f"{lines}.[type=long].qty"),
    ]
    assert (fields["Id"]["nullable"], fields["Id"]["description"]) == (False, "The key.")
    assert fields[f"{ship}.[type=string].zip"]["description"] == "Postal."
    assert fields["day"]["isPartitioningKey"]
    assert fields["buyer"]["globalTags"]["tags"] == [{"tag": "urn:li:tag:CLUSTERING_COLUMN_2"}]
    assert orders["datasetProperties"]["description"] == 'One "row"\neach, à la carte.'
    assert orders["datasetProperties"]["externalUrl"].endswith(f"!1s{cloud.project}!2ss!3sorders")
    assert work.tags(cloud.urn("s.orders")) == ["pii", "tier:1"]
    assert work.tags(orders["container"]["container"]) == ["team:shop"]
    [key] = orders["schemaMetadata"]["foreignKeys"]
    assert [urn.rpartition(",")[2] for urn in key["foreignFields"]] == ["id)", "region)"]
    assert work.get(cloud.urn("s.Users"))["schemaMetadata"]["primaryKeys"] == ["id", "region"]
    assert (
        work.get(cloud.urn("s.orders"), "-a", "datasetProfile")["datasetProfile"]["rowCount"] == 2
    )
    assert {edge for edge in edges(work, cloud) if "." in edge[0]} == {
        ("v.n", "orders.Id"),
        ("v.zip", "orders.Ship.zip"),
        ("v.qty", "orders.lines.qty"),
        ("m.day", "orders.day"),
        ("m.n", "orders.Id"),
        ("snap.id", "Users.id"),
        ("snap.region", "Users.region"),
    }
    assert counts(work.run(cloud.source(**options, **NO_JOBS)))[:2] == (0, 0)

    before, cloud.calls = json.loads(work.export()), []
    work.run(cloud.source(**options, **NO_JOBS, use_tables_api=True))
    # The emulator's TABLES has no `ddl`, which is where the other reader finds this.
    after = json.loads(work.export().replace(b',"partition_type":"DAY"', b""))
    assert [entry for entry in after if entry not in before] == []
    assert not any("/jobs" in call or "/queries" in call for call in cloud.calls)
    work.to_file(cloud.source(**options))
    assert_datahub_accepts(work.folder / "out.json")
    assert check_reader(BigQuerySource, cloud.source(**NO_JOBS)["config"])


def test_what_only_googles_information_schema_has(work, cloud):
    """The emulator's views are swapped for tables with the columns that Google documents."""
    cloud.sql(
        f"""CREATE SCHEMA s; CREATE SCHEMA _fixtures;
        CREATE TABLE s.t (k INT64); CREATE TABLE s.copy (k INT64); CREATE TABLE s.files (k INT64);
        CREATE MATERIALIZED VIEW s.m AS SELECT 1 AS k;
        CREATE TABLE _fixtures.TABLES (table_name STRING, table_type STRING, ddl STRING,
            base_table_catalog STRING, base_table_schema STRING, base_table_name STRING);
        INSERT INTO _fixtures.TABLES (table_name, table_type, ddl) VALUES
            ('t', 'BASE TABLE',
                'CREATE TABLE t\\nPARTITION BY TIMESTAMP_TRUNC(_PARTITIONTIME, HOUR);'),
            ('files', 'EXTERNAL', 'CREATE EXTERNAL TABLE files;'),
            ('m', 'MATERIALIZED VIEW', 'CREATE MATERIALIZED VIEW m\\nAS SELECT k FROM s.t;');
        INSERT INTO _fixtures.TABLES
            VALUES ('copy', 'CLONE', 'CREATE', '{cloud.project}', 's', 't');
        CREATE TABLE _fixtures.COLUMNS AS SELECT * FROM s.INFORMATION_SCHEMA.COLUMNS;
        INSERT INTO _fixtures.COLUMNS (table_name, column_name, is_hidden, is_partitioning_column)
            VALUES ('t', '_PARTITIONTIME', 'YES', 'YES');
        CREATE TABLE _fixtures.COLUMN_FIELD_PATHS AS
            SELECT *, ['{TAG}'] AS policy_tags FROM s.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS;
        CREATE TABLE _fixtures.TABLE_OPTIONS AS SELECT 'files' AS table_name,
            'uris' AS option_name, '["gs://lake/files/*.csv"]' AS option_value"""
    )
    for view in ("TABLES", "COLUMNS", "COLUMN_FIELD_PATHS", "TABLE_OPTIONS"):
        cloud.rewrites[f"`s`.INFORMATION_SCHEMA.{view}"] = f"_fixtures.{view}"
    pages = [{"nextPageToken": "more"}, {"policyTags": [{"name": TAG, "displayName": "Phone"}]}]
    cloud.answer("/policyTags", *((200, page) for page in pages))
    work.run(cloud.source(**NO_JOBS, extract_policy_tags_from_catalog=True))

    facts = work.get(cloud.urn("s.t"))["datasetProperties"]["customProperties"]
    assert (facts["partition_column"], facts["partition_type"]) == ("_PARTITIONTIME", "HOUR")
    assert work.fields(cloud.urn("s.t")).keys() == {"k"}
    assert work.fields(cloud.urn("s.t"))["k"]["globalTags"]["tags"] == [{"tag": "urn:li:tag:Phone"}]
    assert edges(work, cloud) >= {("m.k", "t.k"), ("copy.k", "t.k"), ("files", "lake/files")}
    assert not any("KEY_COLUMN" in call or "/tables/" in call for call in cloud.calls)


def test_calls_do_not_grow_with_the_tables_and_every_page_is_read(work, cloud, monkeypatch):
    def calls(count):
        cloud.add(f"d{count}")
        for number in range(count):
            cloud.add(f"d{count}.t{number}", **ONE_COLUMN)
        cloud.calls.clear()
        work.run(cloud.source(**NO_JOBS, dataset_pattern={"allow": f"d{count}$"}))
        # Asking whether a slow query has ended is no part of it.
        return sum("maxResults=0" not in call for call in cloud.calls)

    assert calls(2) == calls(12)
    monkeypatch.setattr(api, "PAGE_SIZE", 1)
    monkeypatch.setattr(api, "_ROWS_IN_A_PAGE", 5)
    for use_tables_api in (False, True):
        cloud.calls.clear()
        report = work.run(cloud.source(**NO_JOBS, use_tables_api=use_tables_api))
        assert report["entities"] == 17 and sum("pageToken" in call for call in cloud.calls) > 3


@both_readers
def test_shards_are_one_table_unless_a_table_has_their_name(work, cloud, use_tables_api):
    cloud.sql(
        """CREATE SCHEMA s; CREATE TABLE s.a_20240101 (old INT64);
        CREATE TABLE s.a_20240102 (k INT64);
        CREATE TABLE s.b (own INT64); CREATE TABLE s.b_20240101 (k INT64);
        CREATE TABLE s.c_20241301 (k INT64);
        CREATE VIEW s.v AS SELECT a.k, b.k AS j FROM s.a_20240102 AS a, s.b_20240101 AS b"""
    )
    work.run(cloud.source(**NO_JOBS, use_tables_api=use_tables_api))
    assert work.urns() == {cloud.urn(f"s.{n}") for n in ("a", "b", "b_yyyymmdd", "c_20241301", "v")}
    assert [[*work.fields(cloud.urn(f"s.{name}"))] for name in "ab"] == [["k"], ["own"]]
    assert work.get(cloud.urn("s.a"))["subTypes"]["typeNames"] == ["Sharded Table", "Table"]
    assert upstreams(edges(work, cloud), "v") == {"a", "b_yyyymmdd"}
    log = work.write("log.json", {"query": "create table s.w as select * from `s.b_*`, `s.a_*` a"})
    options = {"query_file": str(log), "platform": "bigquery", "default_db": cloud.project}
    work.run({"type": "sql-queries", "config": options}, name="log")
    assert upstreams(edges(work, cloud), "w") == {"a", "b_yyyymmdd"}


@both_readers
@pytest.mark.parametrize(
    ("fault", "message"),
    [(refusal(403, "accessDenied"), "lacks bigquery."), (refusal(404, "notFound"), "has vanished")],
)
def test_a_dataset_that_fails_keeps_its_tables(work, cloud, use_tables_api, fault, message):
    cloud.sql(
        "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t (k INT64); CREATE TABLE b.t (k INT64)"
    )
    options = {"use_tables_api": use_tables_api, "stateful_ingestion": {"enabled": True}, **NO_JOBS}
    work.run(cloud.source(**options))
    cloud.sql("DROP TABLE b.t; CREATE TABLE b.other (k INT64)")
    cloud.answer(r"datasets/a/tables\?|`a`.INFORMATION_SCHEMA.COLUMNS", fault)
    assert message in messages(work.run(cloud.source(**options), code=3), "failures")
    assert not work.removed(cloud.urn("a.t")) and work.removed(cloud.urn("b.t"))


def test_a_rate_limit_is_waited_out_but_not_for_ever(work, cloud):
    cloud.add("s")
    cloud.answer(
        r"/datasets\?", refusal(403, "rateLimitExceeded"), refusal(503, "backendError"), None
    )
    assert work.run(cloud.source(**NO_JOBS))["entities"] == 2
    cloud.answer(r"/datasets/s", refusal(429, "rateLimitExceeded", "Slow down."))
    assert "Slow down." in work.run(cloud.source(**NO_JOBS, retry_timeout=0), code=3)["output"]


def test_check_names_each_missing_permission_with_its_feature(work, cloud):
    cloud.sql("CREATE SCHEMA s; CREATE TABLE s.t (k INT64)")
    recipe = work.recipe(cloud.source())
    work.cli("check", "-c", recipe, "--connect")
    cloud.answer("JOBS|__TABLES__", refusal(403, "accessDenied"))
    output = " ".join(work.cli("check", "-c", recipe, "--connect", code=1).output.split())
    assert "`include_table_statistics`): the account lacks bigquery.tables.getData" in output
    assert "region-us: the account lacks bigquery.jobs.listAll" in output
    report = work.run(recipe, code=3)
    assert "Row counts" in messages(report) and "listAll" in messages(report, "failures")
    assert work.fields(cloud.urn("s.t"))


def test_names_reach_sql_only_in_quotes(work, cloud):
    odd = {"projectId": cloud.project, "datasetId": "a`; b"}
    cloud.answer(r"/datasets\?", (200, {"datasets": [{"datasetReference": odd}]}))
    cloud.answer("/datasets/a", (200, {"datasetReference": odd}))
    cloud.answer("/queries", refusal(400, "invalid"))
    work.run(cloud.source(**NO_JOBS), code=3)
    assert ".`a\\`; b`." in json.loads(cloud.calls[-1].partition(" ")[2])["query"]
    assert (
        "not a project's id"
        in work.cli("check", "-c", work.recipe(cloud.source(project_ids="a`")), code=2).output
    )


@pytest.mark.skipif(not CORPUS.exists(), reason="the public files are kept outside the project")
def test_public_tables_and_datahubs_conventions(work, cloud):
    cloud.add("s")
    for path in sorted(CORPUS.glob("bigquery-tables/*.json")):
        resource = json.loads(path.read_text())
        cloud.answer(
            f"/tables/{path.stem}\\b",
            (
                200,
                resource
                | {
                    "tableReference": {
                        "projectId": cloud.project,
                        "datasetId": "s",
                        "tableId": path.stem,
                    }
                },
            ),
        )
        cloud.add(f"s.{path.stem}", **ONE_COLUMN)
    work.run(cloud.source(**NO_JOBS, use_tables_api=True))
    fields = [field for urn in work.urns() for field in work.fields(urn).values()]
    assert len(fields) == 47
    assert [f["nativeDataType"] for f in fields if "NullType" in str(f["type"])] == ["GEOGRAPHY"]
    assert sum("policyTags/" in str(field) for field in fields) == 3

    golden = json.loads((CORPUS / "datahub-metadata/bigquery_mcp_golden.json").read_text())
    name = "project-id-1.bigquery-dataset-1.table-1"
    reference = dict(zip(("projectId", "datasetId", "tableId"), name.split("."), strict=True))
    columns = [{"name": "age", "type": "INTEGER"}, {"name": "email", "type": "STRING"}]
    table = {"tableReference": reference, "schema": {"fields": columns}}
    cloud.answer(
        "project-id-1",
        (
            200,
            {
                "datasets": [{"datasetReference": reference}],
                "datasetReference": reference,
                "tables": [table],
                **table,
            },
        ),
    )
    ours = work.to_file(cloud.source(**NO_JOBS, use_tables_api=True, project_ids=["project-id-1"]))

    def conventions(entries):
        found = {(e["entityUrn"], e["aspectName"]): e["aspect"]["json"] for e in entries}
        bodies = {aspect: body for (urn, aspect), body in found.items() if f"{name},PROD" in urn}
        properties = [
            bodies["datasetProperties"][key] for key in ("name", "qualifiedName", "externalUrl")
        ]
        return (
            properties,
            [f["fieldPath"] for f in bodies["schemaMetadata"]["fields"]],
            bodies["container"],
        )

    assert conventions(ours) == conventions(golden)


def test_a_filter_sees_a_shards_own_name_and_a_bad_table_costs_only_itself(work, cloud):
    cloud.add("s")
    for name in ("a_20240101", "b_20240101", "bad"):
        cloud.add(f"s.{name}", **ONE_COLUMN)
    cloud.answer("/tables/bad", refusal(400, "invalid"))
    denied = {"deny": r".*a_\d{8}"}
    work.run(cloud.source(**NO_JOBS, use_tables_api=True, table_pattern=denied), code=3)
    assert work.urns() == {cloud.urn("s.b")}


def test_keys_that_cannot_be_read_cost_only_themselves(work, cloud):
    cloud.sql("CREATE SCHEMA s; CREATE TABLE s.t (k INT64)")
    cloud.answer("KEY_COLUMN", refusal(400, "invalid"))
    assert "Some keys" in messages(work.run(cloud.source(**NO_JOBS)))
    assert work.fields(cloud.urn("s.t"))


def test_a_views_definition_outranks_the_job_that_made_it(work, cloud):
    cloud.sql("CREATE SCHEMA s; CREATE TABLE s.a (k INT64); CREATE TABLE s.b (j INT64)")
    cloud.sql("CREATE VIEW s.v AS SELECT k FROM s.a")
    cloud.client.delete_table("s.v")
    cloud.add("s.v", view={"query": "SELECT j FROM s.b", "useLegacySql": False})
    cloud.add("denied")
    cloud.answer("/datasets/denied", refusal(403, "accessDenied"))
    assert "state is not saved" not in messages(work.run(cloud.source(), code=3))
    assert edges(work, cloud) == {("v", "b"), ("v.j", "b.j")}


def test_tables_views_snapshots_and_shards_go_only_if_denied(work, cloud):
    cloud.sql(
        """CREATE SCHEMA s; CREATE TABLE s.t (k INT64); CREATE TABLE s.pay (k INT64);
        CREATE TABLE s.e_20240101 (k INT64); CREATE VIEW s.v AS SELECT k FROM s.t;
        CREATE SNAPSHOT TABLE s.pay_copy CLONE s.pay; CREATE SNAPSHOT TABLE s.snap CLONE s.t"""
    )

    def withdrawn_by(**options):
        work.run(cloud.source(**NO_JOBS, stateful_ingestion={"enabled": True}, **options))
        return {urn.split(",")[1].rpartition(".")[2] for urn in work.withdrawn()}

    assert withdrawn_by() == set()
    assert withdrawn_by(table_pattern={"allow": r".*\.t$"}, include_table_snapshots=False) == set()
    tables = {"deny": [".*pay", r".*e_\d{8}"]}
    assert withdrawn_by(table_pattern=tables) == {"pay", "pay_copy", "e"}
    others = {"view_pattern": {"deny": ".*"}, "table_snapshot_pattern": {"deny": ".*snap"}}
    assert withdrawn_by(**others) == {"v", "snap"}


def test_keys_that_cannot_be_read_are_kept(work, cloud):
    cloud.sql(SHOP)
    work.run(cloud.source(**NO_JOBS))
    cloud.answer("KEY_COLUMN", refusal(400, "invalid"))
    work.run(cloud.source(**NO_JOBS))
    assert work.get(cloud.urn("s.Users"))["schemaMetadata"]["primaryKeys"] == ["id", "region"]
    assert len(work.get(cloud.urn("s.orders"))["schemaMetadata"]["foreignKeys"]) == 1
