"""Stages, external tables, pipes and procedures, on the stand-in."""

import pytest

from ingest import guid
from tests.support.snowflake import REFUSED, table, upstreams
from tests.support.workspace import messages, urn

pytestmark = pytest.mark.xdist_group("snowflake")
PIPE = "urn:li:dataJob:(urn:li:dataFlow:(snowflake,shop.sales.pipes,PROD),feed)"
KEEP = (
    "urn:li:dataJob:(urn:li:dataFlow:(snowflake,shop.sales.stored_procedures,PROD),"
    f"KEEP_{guid({'argument_signature': '(LEAST NUMBER)'})})"
)


def test_a_copy_reaches_the_files_behind_an_external_stage(work, account):
    statements = [
        "-- it's daily\nCOPY INTO orders FROM @lake/orders/2026-01-05/ PATTERN = 'from @lake'",
        "COPY INTO customers FROM (SELECT $1, $2, $3, $4 FROM '@Shop.sales.lake/our people/')",
        "COPY INTO mart.archive FROM @inside/a.csv",
        'COPY INTO "odd one" FROM @remade',
    ]
    for sql in statements:
        account.ran(sql, "COPY", 30)
    account.ran('COPY INTO @mart."way out"/orders/ FROM orders', "UNLOAD", 20)
    account.ran("COPY INTO @lake/foreign/ FROM elsewhere.hr.pay", "UNLOAD", 20)
    assert messages(work.run(account.source(database_pattern={"allow": ["shop"]}))) == ""
    assert b"raw/foreign" not in work.export()
    assert upstreams(work, "sales.orders") == [urn("lake/raw/orders", "s3")]
    assert upstreams(work, "sales.customers") == [urn("lake/raw/our people", "s3")]
    assert upstreams(work, "mart.archive") == [table("sales.inside")]
    assert upstreams(work, "sales.odd one") == [table("sales.remade")]
    [unloaded] = work.get(urn("exports/orders", "gcs"))["upstreamLineage"]["upstreams"]
    assert unloaded["dataset"] == table("sales.orders")


def test_a_stage_that_cannot_be_seen_is_reported(work, account):
    account.errors["STAGES"] = REFUSED
    account.ran("COPY INTO orders FROM @lake/orders/", "COPY", 30)
    assert "SHOP.SALES.LAKE" in messages(work.run(account.source()))
    assert upstreams(work, "sales.orders") == [table("sales.lake")]


def test_an_external_table_has_its_files_as_upstream(work, account):
    kind = "IFF(table_name IN ('ORDERS', 'ARCHIVE'), 'EXTERNAL TABLE', table_type) AS table_type"
    account.rewrites["table_type, comment"] = f"{kind}, comment"
    account.shown["EXTERNAL TABLES"] = [
        {"schema_name": "SALES", "name": "ORDERS", "location": "s3://lake/orders/"},
        {"schema_name": "MART", "name": "ARCHIVE", "location": "@SHOP.SALES.LAKE/old/"},
    ]
    source = account.source(include_query_history=False)
    assert messages(work.run(source)) == ""
    account.errors["SHOW EXTERNAL"] = REFUSED
    assert "SHOP.SALES.ORDERS" in messages(work.run(source))
    assert upstreams(work, "sales.orders") == [urn("lake/orders", "s3")]
    assert upstreams(work, "mart.archive") == [urn("lake/raw/old", "s3")]


def test_pipes_and_procedures_are_jobs_and_are_kept_when_hidden(work, account):
    copy = "COPY INTO orders FROM @lake/orders FILE_FORMAT = (TYPE = JSON)"
    pipes = "snowflake.account_usage.own_pipes"
    account.sql(f"INSERT INTO {pipes} VALUES ('SALES', 'FEED', %s, NULL)", copy)
    source = account.source(include_query_history=False)
    assert messages(work.run(source)) == ""
    pipe = work.get(PIPE)
    assert pipe["dataJobInputOutput"]["inputDatasets"] == [urn("lake/raw/orders", "s3")]
    assert pipe["dataJobInputOutput"]["outputDatasets"] == [table("sales.orders")]
    assert pipe["dataTransformLogic"]["transforms"][0]["queryStatement"]["value"] == copy

    account.errors["PIPES"] = REFUSED
    account.rewrites["procedure_definition AS"] = "NULL::VARCHAR AS"
    assert "SHOP.SALES.KEEP" in messages(work.run(source, code=3))
    assert work.withdrawn() == set()
    procedure = work.get(KEEP)
    assert procedure["dataJobInfo"]["description"] == "Keeps orders"
    assert procedure["dataJobInputOutput"]["inputDatasets"] == [table("sales.orders")]
    assert procedure["dataJobInputOutput"]["outputDatasets"] == [table("mart.archive")]
