"""Ten questions about the demo, each answered in three calls at most, over every transport."""

import subprocess
import sys

import pytest

from tests.support.assistant import over_http, over_stdio
from tests.support.served import serving
from tests.support.workspace import PROJECT, Workspace, urn

pytestmark = pytest.mark.xdist_group("demo")

DASHBOARD = "urn:li:dashboard:(dbt,exposure.shop.sales_review)"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    work = Workspace(tmp_path_factory.mktemp("demo"))
    (work.folder / "recipes").symlink_to(PROJECT / "recipes")
    build = [sys.executable, "recipes/shop/build.py", ".demo/shop.db"]
    subprocess.run(build, cwd=work.folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(work.folder)
        work.cli("run", "-c", "recipes/shop")
    with serving(work) as api:
        yield work, api


@pytest.fixture(scope="module", params=["stdio", "http", "stdio through a server"])
def assistant(request, demo):
    work, api = demo
    catalog = work.catalog if request.param == "stdio" else api.url
    with over_http(api) if request.param == "http" else over_stdio(catalog) as connected:
        yield connected


def test_the_tools_are_few_described_and_read_only(assistant):
    tools = assistant.tools()
    assert not tools.pop("suggest").annotations.destructive_hint
    assert not tools.pop("comment").annotations.destructive_hint
    assert " ".join(tools) == "search describe lineage joins health changes threads sql"
    assert all(tool.annotations.read_only_hint for tool in tools.values())
    assert "column_name" in tools["sql"].description
    assert "no tool `edit`" in assistant.error("edit", name="orders", add_tags=["x"])


def test_which_table_has_each_customers_lifetime_value(assistant):
    found = assistant.ask("search", query="which table has each customer's lifetime value?")
    assert found["results"][0]["urn"] == urn("main.customer_value")
    assert "lifetime_value" in found["results"][0]["matching_columns"]


def test_what_breaks_if_i_drop_payments_amount(assistant):
    found = assistant.ask("lineage", name="payments.amount", direction="downstream")
    assets = {asset["urn"]: asset for asset in found["assets"]}
    assert next(iter(assets)) == DASHBOARD
    assert assets[urn("analytics.customer_spend")]["columns"][0]["name"] == "spend"
    assert {"analytics", "sales"} <= {*found["downstream"]["owners"]}


def test_where_is_personal_data(assistant):
    rows = assistant.ask("sql", report="sensitive")["rows"]
    assert any(urn("main.customers") in row for row in rows)
    assert any(urn("shop.view.customer_spend", "looker") in row for row in rows)
    assert not any(urn("main.products") in row for row in rows)


def test_how_do_i_join_orders_to_customers(assistant):
    (join,) = assistant.ask("joins", name="orders", to="customers")["joins"]
    assert join["on"] == "orders.customer_id = customers.id"
    assert join["join"] == "main.customers"
    assert "foreign key" in join["evidence"]


def test_how_do_i_get_from_orders_to_products(assistant):
    (join,) = assistant.ask("joins", name="orders", to="products")["joins"]
    assert join["on"] == "orders.id = order_items.order_id"
    assert join["then"] == "products.id = order_items.product_id"


def test_why_is_the_dashboard_stale(assistant):
    (dashboard,) = assistant.ask("search", type="dashboard")["results"]
    (problem,) = assistant.ask("health", name=dashboard["urn"])["problems"]
    assert problem["title"] == "main.payments is late"
    assert "finance" in problem["owners"]
    assert assistant.ask("health")["problems"] == [problem]
    described = assistant.ask("describe", name=dashboard["urn"])
    assert described["health"] == dashboard["health"] == "fed by a failing asset"
    assert described["failing_upstream"] == ["main.payments"]
    assert assistant.ask("health", name="products")["problems"] == []


def test_who_owns_payments_and_what_does_amount_mean(assistant):
    found = assistant.ask("describe", name="payments")
    columns = {column["name"]: column for column in found["columns"]}
    assert "finance (business_owner)" in found["owners"]
    assert columns["amount"]["description"] == "In euros, and negative for a refund."


def test_should_i_use_daily_revenue_and_how_do_others_query_it(assistant):
    assert "It ignores refunds." in assistant.ask("describe", name="daily_revenue")["deprecated"]
    (query,) = assistant.ask("joins", name="daily_revenue")["common_queries"]
    assert "ORDER BY" in query["sql"]


def test_who_tagged_payments_as_audited_and_what_else_did_that_change(assistant):
    changes = assistant.ask("changes", name="payments")["changes"]
    (change,) = (each for each in changes if {"added": "tag audited"} in each.get("events", ()))
    assert change["by"] == "shop-sheet"
    others = assistant.ask("changes", run_id=change["run_id"], offset=1, limit=5)["entities"]
    assert len(others) == 2
    assert change["run_id"] in [run["run_id"] for run in assistant.ask("changes")["runs"]]


def test_how_many_datasets_does_each_platform_have(assistant):
    query = "SELECT platform, count(*) FROM datasets GROUP BY 1 ORDER BY 2 DESC"
    assert assistant.ask("sql", query=query)["rows"][1] == ["looker", 4]
