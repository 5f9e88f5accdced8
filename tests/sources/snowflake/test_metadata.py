"""Tables, views, streams, tasks and tags, on the stand-in."""

import pytest

from ingest import field_urn, guid, simple_path
from ingest.relational import Column
from ingest.sources.snowflake import listing
from ingest.sources.snowflake.columns import spellings
from ingest.sources.snowflake.source import SnowflakeSource
from ingest.sources.snowflake.sql import literal, quoted, split_name
from ingest.testing import check_reader
from tests.support.snowflake import CHANGED, REFUSED, TOO_MUCH_DATA, series, table, upstreams, view
from tests.support.workspace import counts, messages

pytestmark = pytest.mark.xdist_group("snowflake")
FLOW = "urn:li:dataFlow:(snowflake,shop.sales.tasks,PROD)"
FIRST, SECOND = (f"urn:li:dataJob:({FLOW},{name})" for name in ("first", "second"))


def metadata(account, **more):
    return account.source(include_query_history=False, **more)


def origins(aspect):
    return {e["downstreams"][0]: e["upstreams"] for e in aspect["fineGrainedLineages"]}


def test_it_keeps_the_contract_and_profiles_columns_under_their_paths(account):
    source = metadata(account, profiling={"enabled": True}, include_tasks=True)
    units = check_reader(SnowflakeSource, source["config"])
    orders = next(unit for unit in units if unit.urn == table("sales.orders"))
    [fields] = (r.body["fieldProfiles"] for r in orders.series if "fieldProfiles" in r.body)
    assert [(f["fieldPath"], f["nullCount"]) for f in fields] == [
        ("id", 0),
        ("customer", 1),
        ("total", 0),
    ]
    assert not any('"CHANGES"' in sql for sql in account.statements)


def test_tables_have_datahubs_names_and_a_second_run_changes_nothing(work, account):
    report = work.run(metadata(account))
    assert messages(report) == ""
    assert work.urns() == {
        *map(table, ("sales.orders", "sales.customers", "sales.big", "sales.odd one")),
        *map(table, ("mart.daily", "mart.archive", "mart.changes")),
    }
    orders = work.get(table("sales.orders"))
    key = {"platform": "snowflake", "instance": "PROD", "database": "shop", "schema": "sales"}
    assert orders["container"]["container"] == f"urn:li:container:{guid(key)}"
    assert orders["datasetProperties"] == {
        "name": "ORDERS",
        "description": "What was bought",
        "customProperties": {},
    }
    assert orders["schemaMetadata"]["primaryKeys"] == ["id"]
    [buyer] = orders["schemaMetadata"]["foreignKeys"]
    assert buyer["sourceFields"] == [field_urn(table("sales.orders"), "customer")]
    assert buyer["foreignFields"] == [field_urn(table("sales.customers"), "id")]
    types = {
        simple_path(path): field["nativeDataType"]
        for path, field in work.fields(table("sales.customers")).items()
    }
    assert types == {
        "id": "NUMBER(38,0)",
        "name": "VARCHAR(40)",
        "home": 'OBJECT("zip code" VARCHAR(5), "rooms" ARRAY(OBJECT("area" NUMBER(5,1))))',
        "home.zip code": "VARCHAR(5)",
        "home.rooms": 'ARRAY(OBJECT("area" NUMBER(5,1)))',
        "home.rooms.area": "NUMBER(5,1)",
        "extra": "OBJECT",
    }
    [profile] = series(work, "sales.orders", "datasetProfile")
    assert profile["rowCount"] == 3
    [operation] = series(work, "sales.orders", "operation")
    assert operation["lastUpdatedTimestamp"] == CHANGED
    for name, column in (
        ("sales.big", "total"),
        ("mart.daily", "spent"),
        ("mart.changes", "total"),
    ):
        found = origins(work.get(table(name))["upstreamLineage"])
        assert found[field_urn(table(name), column)] == [field_urn(table("sales.orders"), "total")]
    assert "viewProperties" not in work.get(table("mart.changes"))
    assert "metadata$action" in work.fields(table("mart.changes"))
    assert not any("IN SCHEMA" in sql for sql in account.statements)

    before = work.export()
    assert counts(work.run(metadata(account)))[:2] == (0, 0)
    assert work.export() == before


def test_a_secure_views_sql_comes_from_account_usage(work, account):
    account.shown["VIEWS"][0] |= {"text": "", "is_secure": "true"}
    assert messages(work.run(metadata(account))) == ""
    assert upstreams(work, "sales.big") == [table("sales.orders")]


def test_names_may_keep_their_case(work, account):
    work.run(metadata(account, convert_urns_to_lowercase=False))
    big, orders = (table("x").replace("shop.x", f"SHOP.SALES.{n}") for n in ("BIG", "ORDERS"))
    found = origins(work.get(big)["upstreamLineage"])
    assert found[field_urn(big, "TOTAL")] == [field_urn(orders, "TOTAL")]


def test_patterns_see_dynamic_tables_as_tables_and_streams_apart(work, account):
    only_mart = {"schema_pattern": {"allow": [r"SHOP\.MART"]}, "match_fully_qualified_names": True}
    work.run(metadata(account, view_pattern={"deny": [".*"]}, **only_mart))
    assert work.urns() == {*map(table, ("mart.daily", "mart.archive", "mart.changes"))}
    denials = {"table_pattern": {"deny": [".*daily"]}, "stream_pattern": {"deny": [".*changes"]}}
    work.run(metadata(account, **only_mart, **denials))
    assert work.withdrawn() == {table("mart.daily"), table("mart.changes")}


def test_tags_are_inherited_on_request_and_kept_when_they_cannot_be_read(work, account):
    work.run(metadata(account, extract_tags="without_lineage"))
    assert work.tags(table("sales.orders")) == ["gov.tags.tier:gold"]
    assert work.tags(table("sales.customers")) == []
    name = work.fields(table("sales.customers"))["name"]
    assert name["globalTags"]["tags"] == [{"tag": "urn:li:tag:gov.tags.pii:name"}]
    assert work.get("urn:li:tag:gov.tags.pii:name")["tagProperties"]["name"] == "PII: name"

    source = metadata(account, extract_tags="with_lineage")
    work.run(source)
    assert work.tags(table("sales.orders")) == ["gov.tags.tier:gold"]
    assert work.tags(table("sales.customers")) == ["gov.tags.tier:silver"]

    account.errors["TAG_REFERENCES"] = REFUSED
    before = work.export()
    assert "IMPORTED PRIVILEGES" in work.run(source, code=1)["output"]
    assert work.export() == before


def test_tasks_are_jobs_with_lineage_through_the_procedures_they_call(work, account):
    secret = "COPY INTO orders FROM 's3://b/p/' CREDENTIALS = (AWS_SECRET_KEY = 'hush-hush')"
    tasks = account.shown["TASKS"]
    tasks.append(tasks[0] | {"name": "LOAD", "definition": secret})
    source = metadata(account, include_tasks=True)
    work.run(source)
    assert b"hush-hush" not in work.export()
    assert work.get(FIRST)["dataJobInputOutput"]["inputDatasets"] == [table("mart.changes")]
    second = work.get(SECOND)["dataJobInputOutput"]
    assert second["inputDatajobs"] == [FIRST]
    assert second["outputDatasets"] == [table("mart.archive")]
    assert origins(second)[field_urn(table("mart.archive"), "id")] == [
        field_urn(table("sales.orders"), "id")
    ]

    for pattern in ("SHOW TASKS", "SHOW VIEWS IN (DATABASE|SCHEMA .*SALES)"):
        account.errors = {pattern: REFUSED}
        work.run(source, code=3)
        assert work.withdrawn() == set()
    account.errors = {}
    del tasks[1]
    work.run(source)
    assert work.withdrawn() == {SECOND}


def test_a_full_show_is_asked_again_by_schema_and_paged(work, account, monkeypatch):
    monkeypatch.setattr(listing, "SHOW_LIMIT", 6)
    names = [f"V{number:02}" for number in range(14)]
    account.shown["VIEWS"] += [view(name, "select 1 as a", "MART") for name in names]
    [key] = account.shown["IMPORTED KEYS"]
    account.shown["IMPORTED KEYS"] += [key | {"fk_name": f"K{number}"} for number in range(6)]
    work.run(metadata(account))
    assert {table("sales.big"), *(table(f"mart.{name.lower()}") for name in names)} <= work.urns()
    assert len(work.get(table("sales.orders"))["schemaMetadata"]["foreignKeys"]) == 7
    assert 'SHOW IMPORTED KEYS IN TABLE "SHOP"."SALES"."ORDERS"' in account.statements


def test_too_much_data_leads_to_narrower_questions(work, account):
    account.shown["TERSE OBJECTS"] = [
        {"schema_name": schema, "name": name}
        for schema, names in (("SALES", "ORDERS CUSTOMERS"), ("MART", "DAILY ARCHIVE"))
        for name in names.split()
    ]
    account.errors = {
        r"SCHEMA\.TABLES WHERE (?!.*table_name IN)": TOO_MUCH_DATA,
        r"SCHEMA\.COLUMNS .* IN \('\w+', ": TOO_MUCH_DATA,
    }
    assert messages(work.run(metadata(account))) == ""
    assert [*work.fields(table("sales.orders"))] == ["id", "customer", "total"]
    assert [*work.fields(table("mart.daily"))] == ["customer", "spent"]


def test_what_cannot_be_read_costs_only_itself(work, account):
    work.run(metadata(account))
    account.errors = {"SHOW DYNAMIC TABLES|SHOW IMPORTED KEYS|ACCOUNT_USAGE": REFUSED}
    account.shown["STREAMS"][0]["table_name"] = "No privilege or table dropped"
    account.shown["VIEWS"][0]["text"] = ""
    report = work.run(metadata(account), code=3)
    assert "MART.DAILY" in messages(report, "failures")
    assert work.withdrawn() == set()
    for name in ("mart.daily", "mart.changes", "sales.big"):
        assert upstreams(work, name) == [table("sales.orders")]
    assert "total" in work.fields(table("mart.changes"))
    assert len(work.get(table("sales.orders"))["schemaMetadata"]["foreignKeys"]) == 1


def test_names_stay_names_and_texts_stay_texts():
    path = "a.b", 'say "hi"', "C"
    assert split_name(quoted(*path)) == path
    assert split_name('DB."my.schema".T') == ("DB", "my.schema", "T")
    assert literal("it's \\") == "'it''s \\\\'"


def test_columns_that_differ_only_by_case_stay_two():
    columns = [Column(name) for name in ("ID", "Col", "COL")]
    assert spellings(columns, str.lower) == {"ID": "id", "Col": "Col", "COL": "COL"}
