"""Projects that dbt itself builds."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.environments import python_with
from tests.support.datahub import assert_datahub_accepts
from tests.support.forks import forking
from tests.support.lineage import catalog_edges, origins
from tests.support.portal import Visitor, at
from tests.support.servers import PASSWORD, installing
from tests.support.workspace import PROJECT, messages, step, urn

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "models/paid.sql": """{{ config(materialized='ephemeral') }}
        select * from {{ source('raw', 'orders') }} where "Total" > 0""",
    "models/revenue_v2.sql": """{{ config(materialized='table', alias='Revenue') }}
        select "OrderId" as "Id", sum("Total") as Amount from {{ ref('paid') }} group by 1""",
    "models/top.sql": "select max(amount) as best from {{ ref('revenue') }}",
    "snapshots/history.yml": """
snapshots:
  - name: history
    relation: ref('revenue')
    config: {unique_key: amount, strategy: check, check_cols: [amount]}
""",
    "models/shop.yml": """
sources:
  - name: raw
    schema: Sales
    tables:
      - name: orders
        identifier: Orders
        config: {loaded_at_field: loaded, freshness: {warn_after: {count: 1, period: day}}}
models:
  - name: revenue
    versions: [{v: 2}]
    columns: [{name: Amount, description: In euros., data_tests: [not_null]}]
""",
}


@pytest.fixture(scope="module")
def dbt():
    with installing("dbt"):
        return python_with("dbt-core<1.12", "dbt-sqlite", "dbt-postgres").with_name("dbt")


@pytest.fixture(scope="module")
def run_dbt(dbt):
    """Runs a command in the present folder, and gives what it printed."""
    variables = os.environ | {"DO_NOT_TRACK": "1"}
    with forking(dbt.with_name("python"), ["dbt.cli.main"], env=variables) as run:

        def run_dbt(command, code=0):
            done = run([dbt, *command.split()], Path.cwd(), variables)
            assert done.returncode == code, done.stdout + done.stderr
            return done.stdout

        yield run_dbt


def test_the_demos_artifacts_are_those_of_its_project(work, dbt):
    script = PROJECT / "recipes/shop/run_dbt.py"
    subprocess.run([sys.executable, script, dbt, "fresh"], check=True, capture_output=True)

    def facts(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SHOP_DBT", str(folder))
            report = work.run(PROJECT / "recipes/dbt.yml")
        assert messages(report) == ""
        return report["entities"], catalog_edges(work)

    assert facts(PROJECT / "recipes/shop/artifacts") == facts("fresh")
    assert origins(catalog_edges(work), "analytics.region_revenue.revenue") == {
        "main.payments.amount"
    }


def test_a_database_and_its_project_join_into_one_graph_in_either_order(work, postgres, run_dbt):
    postgres.sql(
        """CREATE SCHEMA "Sales";
        CREATE TABLE "Sales"."Orders" ("OrderId" int, "Total" int, loaded timestamp DEFAULT now());
        INSERT INTO "Sales"."Orders" VALUES (1, 9)"""
    )
    login = {"host": "127.0.0.1", "port": postgres.port, "user": "admin", "password": PASSWORD}
    output = {"type": "postgres", "dbname": postgres.database, "schema": "Mart", **login}
    work.write("profiles.yml", yaml.safe_dump({"shop": {"target": "t", "outputs": {"t": output}}}))
    for name, text in FILES.items():
        work.write(name, text)
    for command in ("build --target-path built", "source freshness", "docs generate"):
        run_dbt(command)
    postgres.sql('CREATE VIEW report AS SELECT "Id", best FROM "Mart"."Revenue", "Mart".top')

    artifacts = {
        f"{kind}_path": f"target/{kind}.json" for kind in ("manifest", "catalog", "sources")
    }
    project = step(
        "dbt", target_platform="postgres", run_results_paths=["built/run_results.json"], **artifacts
    )
    assert messages(work.run(project, name="dbt")) == ""
    work.run(step("postgres", **postgres.config), name="database")
    assert work.run(project, name="dbt")["changes"]["changed"] == 0

    edges = catalog_edges(work, f"{postgres.database}.")
    assert origins(edges, "public.report.best") == {"Sales.Orders.Total"}
    assert origins(edges, "public.report.Id") == {"Sales.Orders.OrderId"}
    assert origins(edges, "Mart.history.amount") == {"Sales.Orders.Total"}
    assert all("schemaMetadata" in work.get(dataset) for dataset in work.urns())
    revenue = work.fields(urn(f"{postgres.database}.Mart.Revenue", "dbt"))
    assert revenue["amount"]["description"] == "In euros."
    events = [work.get(each, "--aspect", "assertionRunEvent") for each in work.urns("assertion")]
    assert [event["assertionRunEvent"]["result"]["type"] for event in events] == [
        "SUCCESS",
        "SUCCESS",
    ]
    work.to_file(project)
    assert_datahub_accepts(work.folder / "out.json")


CHECKED = {
    "dbt_project.yml": FILES["dbt_project.yml"],
    "seeds/seeds.yml": "seeds: [{name: payments, config: {quote_columns: false}}]",
    "seeds/payments.csv": "id,Total,note\n1,9,a\n",
    "macros/amounts.sql": "{% macro amounts() %}total, total * 2 as twice{% endmacro %}",
    "models/orders.sql": "select id, note, {{ amounts() }} from {{ ref('payments') }}",
    "models/wide.sql": "select * from {{ ref('orders') }}",
    "models/log.sql": """{{ config(materialized='incremental') }}
        select id, note from {{ ref('wide') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}""",
}


def test_the_documented_check_of_a_pull_request(work, postgres, run_dbt):
    def plan(code, **artifacts):
        recipe = work.recipe(step("dbt", **options, **artifacts), name="dbt")
        return work.json("plan", "-c", recipe, "--fail-on", "breaking", code=code)

    login = {"host": "127.0.0.1", "port": postgres.port, "user": "admin", "password": PASSWORD}
    output = {"type": "postgres", "dbname": postgres.database, **login}
    outputs = {"prod": output | {"schema": "mart"}, "ci": output | {"schema": "pr_1"}}
    work.write("profiles.yml", yaml.safe_dump({"shop": {"target": "ci", "outputs": outputs}}))
    for name, text in CHECKED.items():
        work.write(name, text)
    run_dbt("build --target prod")
    run_dbt("docs generate --target prod")
    postgres.sql("CREATE VIEW report AS SELECT twice FROM mart.wide")
    options = {"target_platform": "postgres", "manifest_path": "target/manifest.json"}
    stale = {"catalog_path": "target/catalog.json"}
    work.run(step("postgres", **postgres.config), name="database")
    work.run(step("dbt", **options, **stale), name="dbt")
    assert plan(0)["entities"] == []
    run_dbt("parse --target prod --no-partial-parse")
    assert plan(0)["failures"] == []

    work.write("macros/amounts.sql", "{% macro amounts() %}total{% endmacro %}")
    run_dbt("parse --target prod")
    assert messages(plan(3, **stale), "failures").endswith("model.shop.orders")
    work.write("seeds/payments.csv", "id,Total\n1,9\n")
    run_dbt("compile --target prod")
    for report in (plan(4), plan(4, **stale)):
        lost = {(each["urn"], each["column"]): each["hits"] for each in report["breaking"]}
        mart = f"{postgres.database}.mart"
        assert lost.keys() == {
            (urn(f"{mart}.payments", "dbt"), "note"),
            (urn(f"{mart}.orders", "dbt"), "twice"),
            (urn(f"{mart}.wide", "dbt"), "twice"),
        }
        hits = {hit["urn"] for hit in lost[urn(f"{mart}.orders", "dbt"), "twice"]}
        assert urn(f"{postgres.database}.public.report", "postgres") in hits


OUTCOMES = {
    "dbt_project.yml": FILES["dbt_project.yml"],
    "models/numbers.sql": """with recursive n(i) as (select 1 union all select i + 1 from n)
        select i from n limit 1000""",
    "tests/fine.sql": "select * from {{ ref('numbers') }} where i < 0",
    "tests/loose.sql": """{{ config(severity='warn') }}
        select * from {{ ref('numbers') }} where i <= 412""",
    "tests/strict.sql": "select * from {{ ref('numbers') }} where i <= 37",
    "tests/broken.sql": "select nothing from {{ ref('numbers') }}",
}


def test_the_portal_shows_dbts_warning_failure_and_error_with_their_counts(work, run_dbt, api):
    output = {"type": "sqlite", "threads": 1, "database": "database", "schema": "main"}
    output |= {"schemas_and_paths": {"main": "shop.db"}, "schema_directory": "."}
    work.write("profiles.yml", yaml.safe_dump({"shop": {"target": "t", "outputs": {"t": output}}}))
    for name, text in OUTCOMES.items():
        work.write(name, text)
    assert "PASS=2 WARN=1 ERROR=2" in run_dbt("build", code=1)

    artifacts = {"manifest_path": "target/manifest.json"}
    artifacts["run_results_paths"] = ["target/run_results.json"]
    work.run(step("dbt", target_platform="sqlite", **artifacts), name="dbt")
    text = Visitor(api).read(at("/entity/tests", "numbers"))
    assert "3 of 4 did not pass" in text
    assert re.search(
        "strict Failed 37 failing rows .*broken Could not run .*"
        "loose Warning 412 failing rows .*fine Passed",
        text,
    )
