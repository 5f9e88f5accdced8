import json
import re
import subprocess
import sys

import pytest

import ingest
from ingest.cli import progress
from ingest.pipeline.lookup import BUILT_IN
from tests.support.datahub import assert_datahub_accepts
from tests.support.workspace import PROJECT, entry, step, urn

SHOP = step("sqlite", path="shop.db")


@pytest.fixture(autouse=True)
def tables(work):
    work.sql('CREATE TABLE orders (id INT); CREATE TABLE "Big_Orders" (id INT)')


def test_a_run_names_its_destination_first_and_its_undo_command_last(work):
    lines = work.run(SHOP)["output"].splitlines()
    assert lines[0] == f"Writing to catalog {work.catalog}" and len(lines) <= 10
    assert lines[-1].split()[1:4] == ["ingest", "rollback", "--run-id"]
    work.cli(*lines[-1].split()[2:], "--yes")
    assert work.urns() == set()


def test_quiet_prints_only_when_something_is_wrong(work):
    assert work.run(SHOP, flags=["--quiet"])["output"] == ""
    assert "no database" in work.run(step("sqlite", path="x.db"), flags=["-q"], code=1)["output"]


def test_progress_is_plain_lines_without_a_terminal(work, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    output = work.run(SHOP)["output"]
    assert "Writing: 4 of 4 entities" in output and "\x1b" not in output and "\r" not in output


def test_an_unwritable_report_stops_the_run_before_it_starts(work):
    result = work.cli("run", "-c", work.recipe(SHOP), "--report-to", "no/report.json", code=1)
    assert "Create its folder" in result.output and work.runs() == []


def test_rollback_refuses_without_a_terminal_and_previews_with_dry_run(work):
    run_id = work.run(SHOP)["run_id"]
    assert "--yes" in work.cli("rollback", "--run-id", run_id, code=2).output
    preview = work.cli("rollback", "--run-id", run_id, "--dry-run").output
    assert f"- {urn('main.orders')}" in preview and "- 1 column" in preview
    assert len(work.urns()) == 2
    work.cli("rollback", "--run-id", run_id, "--force")
    assert "already rolled back" in work.cli("rollback", "--run-id", run_id).output


def test_rollback_explains_an_unknown_or_failed_run(work):
    run_id = work.run(step("sqlite", path="x.db"), code=1)["run_id"]
    assert "published nothing" in work.cli("rollback", "--run-id", run_id, "-y", code=1).output
    assert f"mean `{run_id}`" in work.cli("show", "--run-id", run_id[:-1], code=1).output
    assert "no database" in work.cli("show", "--run-id", run_id).output


def test_show_lists_changes_by_entity_and_aspect(work):
    work.run(SHOP)
    work.sql("ALTER TABLE orders ADD note TEXT")
    run_id = work.run(SHOP, step("add_tags", tags="x", match={"name": "main.orders"}))["run_id"]
    shown = json.loads(work.cli("show", "--run-id", run_id, "--json").stdout)
    aspects = {"globalTags": "added", "schemaMetadata": "changed"}
    (entity,) = shown["entities"]
    assert (entity["urn"], entity["aspects"]) == (urn("main.orders"), aspects)
    assert "    + column note: TEXT\n    + tag x" in work.cli("show", "--run-id", run_id).output


def test_get_takes_a_urn_or_a_name_that_matches_one_entity(work):
    work.run(SHOP)
    whole = work.get(urn("main.orders"))
    assert (
        work.get("orders") == work.get("MAIN.orders") == work.get("--urn", "main.orders") == whole
    )
    assert work.get("big_orders", "-a", "subTypes") == {"subTypes": {"typeNames": ["Table"]}}
    assert work.get("shop")["containerProperties"]["name"] == "shop"
    assert "Did you mean `orders`?" in work.cli("get", "ordrs", code=1).output
    assert "Did you mean `status`?" in work.cli("get", "orders", "-a", "stats", code=1).output
    work.cli("get", "%", code=1)
    work.cli("get", urn("nothing"), code=1)
    work.cli("get", "urn:li:dataset:(a,b", code=2)
    work.cli("get", "orders", "--as-of", "01/02/2024", code=2)
    work.replay([entry(urn("x.orders", "hive"), "status", {})], name="other")
    assert urn("x.orders", "hive") in work.cli("get", "orders", code=2).output


def test_names_cannot_command_the_terminal(work):
    run_id = work.replay([entry(urn("a\x1b[2Jb"), "status", {})])["run_id"]
    assert "a\\x1b[2Jb" in work.cli("show", "--run-id", run_id).output


@pytest.mark.parametrize("source", BUILT_IN["source"])
@pytest.mark.usefixtures("example_secrets")
def test_init_writes_a_valid_recipe_and_overwrites_nothing(work, source):
    work.cli("init", source, "-o", "new.yml")
    assert "Warnings  none" in work.cli("check", "-c", "new.yml").output
    work.cli("init", source, "-o", "new.yml", code=2)


def test_check_connect_tries_the_source_and_writes_nothing(work):
    assert "connects" in work.cli("check", "-c", work.recipe(SHOP), "--connect").output
    work.cli("check", "-c", work.recipe(step("sqlite", path="x.db")), "--connect", code=1)
    assert not work.catalog.exists() and not (work.folder / "x.db").exists()


def test_plugins_lists_all_and_describes_one(work):
    names = {plugin["name"] for plugin in json.loads(work.cli("plugins", "--json").stdout)}
    assert names == {name for kind in BUILT_IN.values() for name in kind}
    assert "connect_uri (secret; required)" in work.cli("plugins", "sqlalchemy").output
    assert "Did you mean `postgres`?" in work.cli("plugins", "postgresql", code=2).output
    assert "Did you mean `rollback`?" in work.cli("rolback", code=2).output


def test_every_public_name_loads():
    assert [name for name in ingest.__all__ if getattr(ingest, name) is None] == []


def test_the_demo_works_and_gives_a_catalog_that_datahub_accepts(work):
    makefile = (PROJECT / "Makefile").read_text()
    (work.folder / "recipes").symlink_to(PROJECT / "recipes")
    subprocess.run([sys.executable, PROJECT / "recipes/shop/build.py", ".demo/shop.db"], check=True)
    (project,) = re.findall(r"run -c (.*)", makefile)
    printed = work.cli("run", "-c", project, "--strict-warnings").output
    assert re.search(r"To screen: .*payments is late", printed)
    assert [problem["urn"] for problem in work.json("status")] == [urn("main.payments")]
    work.run(PROJECT / "recipes/sqlalchemy.yml", flags=["--strict-warnings"])
    for words in re.findall(r"ingest (get .*?)'", makefile):
        assert json.loads(work.cli(*words.split()).stdout)
    assert work.tags("customers") == ["gdpr", "pii"]
    explore, _ = work.json("columns", "--tag", "contact", "--platform", "looker")
    origins = {mark["name"]: mark["origin"] for mark in explore["marks"]}
    assert origins["contact"] == {"dataset": urn("main.customers"), "column": "email"}
    assert not [
        mark for mark in explore["marks"] if mark["name"] == "Dimension" and mark["inherited"]
    ]
    work.cli("export", "-o", "export.json")
    assert (work.folder / "export.json").read_bytes() == work.export()
    assert_datahub_accepts(work.folder / "export.json")


def test_init_gives_the_keys_to_fill_in_and_points_to_the_rest(work):
    recipe = work.cli("init", "postgres").stdout
    assert len(recipe.splitlines()) < 30
    assert 'password: "${DB_PASSWORD}"' in recipe
    assert "ingest plugins postgres" in recipe
    assert "# password:" in work.cli("init", "clickhouse").stdout
