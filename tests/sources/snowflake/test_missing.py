"""Tables that are no longer listed, on the stand-in."""

import pytest

from ingest.sources.snowflake import missing
from tests.support.snowflake import REFUSED, table, view
from tests.support.workspace import messages

pytestmark = pytest.mark.xdist_group("snowflake")
TABLES = "snowflake.account_usage.own_tables"


def test_a_revoked_grant_keeps_a_table_and_a_drop_removes_it(work, account, monkeypatch):
    names = "Revoked", "DROPPED", "JUST_DROPPED", "IN_DROPPED_SCHEMA"
    account.shown["VIEWS"] += [view(name, "select 1 as a") for name in names]
    source = account.source(include_query_history=False)
    work.run(source)
    del account.shown["VIEWS"][1:]
    for row in zip(names, (1, 1, 1, 2), (None, 1, None, None), strict=True):
        account.sql(f"INSERT INTO {TABLES} VALUES ('SHOP', 'SALES', %s, 'VIEW', %s, %s)", *row)
    assert "just dropped or is hidden" in messages(work.run(source))
    gone = {table("sales.dropped"), table("sales.in_dropped_schema")}
    assert work.withdrawn() == gone

    monkeypatch.setattr(missing, "LATENCY", 0)
    account.sql(f"UPDATE {TABLES} SET deleted = 1 WHERE table_name = 'JUST_DROPPED'")
    assert "may no longer see a table" in messages(work.run(source, code=3), "failures")
    assert work.withdrawn() == {*gone, table("sales.just_dropped")}
    assert table("sales.revoked") in work.urns()


def test_a_hidden_schema_keeps_its_container_and_jobs(work, account):
    source = account.source(include_query_history=False, include_tasks=True)
    work.run(source)
    for name in ("ORDERS", "CUSTOMERS", "BIG", "odd one"):
        account.sql(f"INSERT INTO {TABLES} VALUES ('SHOP', 'SALES', %s, 'VIEW', 1, NULL)", name)
    account.rewrites["^SHOW SCHEMAS .*"] = "SELECT 'MART' AS name"
    work.run(source)
    assert work.withdrawn() == set()


def test_without_account_usage_a_missing_table_counts_as_dropped(work, account):
    source = account.source(include_query_history=False)
    work.run(source)
    account.shown["VIEWS"].clear()
    account.errors["ACCOUNT_USAGE"] = REFUSED
    assert "count as dropped" in messages(work.run(source))
    assert work.withdrawn() == {table("sales.big")}
