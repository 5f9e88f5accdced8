"""The flat tables agree with the rest of the product."""

import csv

import duckdb
import pytest

from ingest.catalog import TABLES
from ingest.catalog.sql.query import sql_session
from ingest.model.aspects import no_stamp
from ingest.model.urn import field_urn
from tests.support import shop
from tests.support.flows import edge, field, table
from tests.support.shop import CHART, CLEAN, DASHBOARD, DAY, JOB, RAW, REPORT, TIME
from tests.support.workspace import Workspace, entry, urn

NODE, A, B, GONE = urn("b", "dbt"), urn("a"), urn("b"), urn("gone")
TEST = "urn:li:assertion:unique"
DAILY = {"eventGranularity": {"unit": "DAY", "multiple": 1}}
HOURLY = {"eventGranularity": {"unit": "HOUR", "multiple": 1}}


def value(entity, aspect, day, **body):
    return entry(entity, aspect, {"timestampMillis": TIME + int(day * DAY), **body})


def write(entity, day, kind):
    return value(
        entity, "operation", day, operationType=kind, lastUpdatedTimestamp=TIME + day * DAY
    )


def result(day, **body):
    about = {"runId": str(day), "asserteeUrn": NODE, "assertionUrn": TEST, "status": "COMPLETE"}
    return value(TEST, "assertionRunEvent", day, **about, **body)


def estate():
    """a -> b, which has a dbt node, beside the shop and a table that is deleted."""
    email = field("email", "pii:email", description="Where to write", terms=["Contact"])
    nested = field("[version=2.0].[type=struct].home.[type=string].city")
    figures = [{"fieldPath": "ID", "nullCount": 2, "uniqueCount": 6, "min": "1", "max": "9"}]
    tested = {"type": "dbt", "entity": NODE, "field": field_urn(NODE, "mail")}
    key = {"name": "k", "foreignDataset": A}
    key |= {"sourceFields": [field_urn(B, "id")], "foreignFields": [field_urn(A, "id")]}
    b = table("b", "id", "MAIL")
    b[0]["aspect"]["json"] |= {"primaryKeys": ["id"], "foreignKeys": [key]}
    notes = [{"fieldPath": "id", "description": "=A person's"}, {"fieldPath": "lost"}]
    return [
        *shop.shop(),
        *table("a", "id", email, nested, "Case", "case"),
        *b,
        *table("dbt:b", "mail", "extra", edges=[edge("a.email", "dbt:b.mail")], siblings=["b"]),
        shop.reads(B, NODE, MAIL="mail"),
        *table("gone", "email", edges=[edge("a.email", "gone.email")], reads=["a"]),
        entry(B, "editableSchemaMetadata", {"editableSchemaFieldInfo": notes}),
        shop.described(A, " ", created={"time": TIME}),
        shop.described(B, "The table's"),
        entry(NODE, "editableDatasetProperties", {"description": "A person's"}),
        entry(NODE, "deprecation", {"deprecated": True, "note": "", "actor": no_stamp()["actor"]}),
        entry(B, "subTypes", {"typeNames": ["Table", "Sharded"]}),
        entry(NODE, "domains", {"domains": ["urn:li:domain:1"]}),
        entry("urn:li:domain:1", "domainProperties", {"name": "Sales"}),
        *(shop.owned(B, "bo"), shop.owned(NODE, "al", "bo"), shop.tagged(NODE, "gold")),
        value(B, "datasetProfile", 0, rowCount=8, fieldProfiles=figures),
        value(B, "datasetProfile", 1, rowCount=10, sizeInBytes=99),
        value(B, "datasetProfile", 2, rowCount=1, partitionSpec={"partition": "p"}),
        *(write(B, 0, "INSERT"), write(B, 1, "ALTER")),
        value(REPORT, "runStatus", 3, runId="1", status="COMPLETE"),
        value(JOB, "runStatus", 4, runId="1", status="COMPLETE", outputDatasets=[CLEAN]),
        value(B, "datasetUsageStatistics", 0, totalSqlQueries=5, uniqueUserCount=2, **DAILY),
        value(B, "datasetUsageStatistics", 0, totalSqlQueries=4, **HOURLY),
        value(B, "datasetUsageStatistics", 1, totalSqlQueries=1, **HOURLY),
        value(B, "datasetUsageStatistics", 1.05, totalSqlQueries=2, **HOURLY),
        value(B, "datasetUsageStatistics", 2, totalSqlQueries=0, **DAILY),
        value(DASHBOARD, "dashboardUsageStatistics", 0, executionsCount=3, **DAILY),
        value(DASHBOARD, "dashboardUsageStatistics", 9, viewsCount=900),
        entry(TEST, "assertionInfo", {"type": "CUSTOM", "customAssertion": tested}),
        *(result(0, result={"type": "FAILURE"}), result(1)),
    ]


def load(work):
    work.replay(estate())
    work.cli("delete", GONE, "--yes")
    return work


@pytest.fixture
def loaded(work):
    return load(work)


def answers(work, *queries):
    with work.open() as catalog, sql_session(catalog.database) as session:
        return [session.query(query, 1000).as_objects() for query in queries]


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_an_asset_is_one_row_with_what_all_its_members_have(loaded):
    rows, others = answers(loaded, "FROM datasets", "FROM entities")
    hits = loaded.json("search", "--type", "dataset")["hits"]
    assert [row["urn"] for row in rows] == sorted(hit["urn"] for hit in hits)
    by_urn = {row["urn"]: row for row in rows + others}
    assert by_urn[B].pop("first_seen") == loaded.runs()[-1]["ended_at"]
    assert by_urn[B] == {
        "urn": B,
        "name": "b",
        "platform": "sqlite",
        "instance": None,
        "env": "PROD",
        "kind": "Table",
        "container": None,
        "description": "A person's",
        "domain": "Sales",
        "deprecated": True,
        "health": "failing",
        "owners": ["al", "bo"],
        "tags": ["gold"],
        "terms": [],
        "uses": 5,
        "last_used": "2023-11-15",
        "column_count": 3,
        "row_count": 10,
        "size_bytes": 99,
        "last_updated": "2023-11-14T22:13:20.000Z",
        "created": None,
        "siblings": [NODE],
    }
    assert by_urn[A]["description"] is None
    assert by_urn[A]["created"] == "2023-11-14T22:13:20.000Z"
    assert by_urn[REPORT]["last_updated"] == "2023-11-17T22:13:20.000Z"
    assert by_urn[CLEAN]["last_updated"] == "2023-11-18T22:13:20.000Z"
    assert by_urn[JOB]["platform"] == "airflow"
    assert by_urn[DASHBOARD]["owners"] == ["analyst"]
    assert by_urn[DASHBOARD]["last_used"] == "2023-11-14"


def test_columns_and_their_labels_are_those_of_the_columns_command(loaded):
    rows, tags, terms = answers(loaded, "FROM columns", "FROM tags", "FROM terms")
    listed = loaded.json("columns")
    assert sorted((r["dataset"], r["name"], r["description"], r["sensitive"]) for r in rows) == (
        sorted((c["dataset"], c["column"], c["description"], c["sensitive"]) for c in listed)
    )
    key, mail, extra = (row for row in rows if row["dataset"] == B)
    assert [*key.values()][2:] == [
        *("id", 1, "TEXT", "string", True, True, "=A person's", False, [], []),
        *(2, 0.25, 6, "1", "9", False),
    ]
    assert (mail["name"], mail["tags"], mail["terms"]) == ("MAIL", ["pii:email"], ["Contact"])
    assert (extra["position"], extra["distinct_count"]) == (3, None)
    assert values(tags) == [
        (A, "a", "email", "pii:email", "urn:li:tag:pii:email", True, False, None, None),
        (B, "b", None, "gold", "urn:li:tag:gold", False, False, None, None),
        (B, "b", "MAIL", "pii:email", "urn:li:tag:pii:email", True, True, A, "email"),
    ]
    assert [(row["urn"], row["inherited"]) for row in terms] == [(A, False), (B, True)]


def test_lineage_and_joins_are_between_live_assets(loaded):
    hops, columns, joins = answers(
        loaded,
        "SELECT upstream, downstream FROM lineage",
        "SELECT upstream, upstream_column, downstream, downstream_column, job FROM column_lineage",
        "SELECT dataset, partner, dataset_columns, evidence FROM joins",
    )
    assert {*values(hops)} == {
        *((A, B), (RAW, CLEAN), (CLEAN, JOB), (JOB, REPORT), (REPORT, CHART), (CHART, DASHBOARD))
    }
    assert sorted(values(columns), key=str) == [
        (A, "email", B, "MAIL", None),
        (CLEAN, "amount", REPORT, "total", JOB),
        (RAW, "amount", CLEAN, "amount", None),
        (RAW, "id", CLEAN, "id", None),
        (REPORT, "total", CHART, None, None),
    ]
    assert values(joins) == [(A, B, ["id"], ["foreign key"]), (B, A, ["id"], ["foreign key"])]


def test_usage_tests_owners_and_runs(loaded):
    usage, tests, owners, runs = answers(
        loaded,
        "SELECT urn, day, uses, users FROM usage",
        "SELECT dataset, column_name, status, last_run FROM tests",
        "SELECT owner, kind FROM owners WHERE name = 'b'",
        "FROM runs",
    )
    assert values(usage) == [
        (B, "2023-11-14", 5, 2),
        (B, "2023-11-15", 3, None),
        (B, "2023-11-16", 0, None),
        (DASHBOARD, "2023-11-14", 3, None),
    ]
    assert values(tests) == [(B, "MAIL", "failed", "2023-11-14T22:13:20.000Z")]
    assert values(owners) == [("al", "TECHNICAL_OWNER"), ("bo", "TECHNICAL_OWNER")]
    assert runs == [{name: run[name] for name in TABLES["runs"].names} for run in loaded.runs()]


def test_figures_follow_a_rename_and_go_with_a_rollback(work):
    figures = [{"fieldPath": "old", "uniqueCount": 4}]
    first = value(A, "datasetProfile", 0, rowCount=4, fieldProfiles=figures)
    work.replay([*table("a", "old")])
    work.replay([first, shop.used(A, 7)], name="figures")
    later = work.replay([shop.profiled(A, 5, 1)], name="later")
    work.replay(table("a", "new"))
    work.cli("move", A, "--column", "old:new")
    queries = "SELECT row_count FROM datasets", "SELECT name, distinct_count FROM columns"
    assert [*map(values, answers(work, *queries))] == [[(5,)], [("new", 4)]]
    work.rollback(later)
    assert values(*answers(work, queries[0])) == [(4,)]


def test_a_column_built_alone_is_the_same_as_among_all(loaded):
    with loaded.open() as catalog, sql_session(catalog.database) as session:
        for name, flat in TABLES.items():
            whole = session.query(f"FROM {name}", 1000).as_objects()
            for column in flat.names:
                session._built.clear()
                alone = session.query(f"SELECT {column} FROM {name}", 1000).rows
                assert alone == [[row[column]] for row in whole], (name, column)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_an_export_has_every_table_and_is_the_same_through_a_server(work, serve, format):
    served = Workspace(work.folder, serve().url)
    load(work)
    work.cli("export", "--tables", format, "-o", "it's here")
    served.cli("export", "--tables", format, "-o", "served")
    files = {path.name: path.read_bytes() for path in (work.folder / "it's here").iterdir()}
    assert files.keys() == {f"{name}.{format}" for name in TABLES}
    assert files == {path.name: path.read_bytes() for path in (work.folder / "served").iterdir()}
    if format == "csv":
        for name in ("columns", "datasets"):
            printed = work.cli("sql", f"FROM {name}", "--csv").stdout
            saved = files[f"{name}.csv"].decode()
            assert [*csv.reader(saved.splitlines())] == [*csv.reader(printed.splitlines())]
        assert b"'=A person's" in files["columns.csv"]
    else:
        saved = duckdb.sql(
            "SELECT owners, row_count FROM 'served/datasets.parquet' WHERE name = 'b'"
        )
        assert saved.fetchall() == [(["al", "bo"], 10)]


def test_a_deleted_tag_is_left_out_unless_it_marks_sensitive_data(work):
    work.replay([shop.schema(A, "id")])
    tags = [part for name in ("old", "kept", "pii") for part in ("--add-tag", name)]
    work.cli("edit", "a", *tags)
    work.cli("edit", "a", "--column", "id", *tags)
    work.replay(
        [entry(f"urn:li:tag:{name}", "status", {"removed": True}) for name in ("old", "pii")]
    )
    query = """
        SELECT (SELECT list(DISTINCT tag ORDER BY tag) FROM tags), (SELECT tags FROM datasets),
            tags, sensitive FROM columns
    """
    with work.open() as catalog:
        (row,) = catalog.sql(query, 10).rows
    assert [*row] == [["kept", "pii"], ["kept", "pii"], ["kept", "pii"], True]
