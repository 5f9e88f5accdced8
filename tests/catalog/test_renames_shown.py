"""A rename is shown as one, the old name leads to the new, and history goes on."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.catalog.test_moves import ORDERS, REPORT, SALES, curate, read_by_report
from tests.support.identified import identified
from tests.support.served import serving
from tests.support.workspace import Workspace, entry, step, urn

BEFORE = identified(orders="1 id email=2")
AFTER = identified(sales="1 id mail=2")
USAGE = "datasetUsageStatistics"


@pytest.fixture
def work(work):
    work.run(BEFORE)
    curate(work)
    return work


def moment():
    time.sleep(0.003)
    now = datetime.now(UTC).isoformat()
    time.sleep(0.003)
    return now


def events(change):
    return [(e["kind"], e.get("before"), e.get("after")) for e in change["events"]]


def story(work, name):
    return [(version["version"], version["change"]) for version in work.json("timeline", name)]


def plan(work, source, *flags, **options):
    return work.json("plan", "-c", work.recipe(source), *flags, **options)


RENAME_EVENTS = [("rename", ORDERS, SALES), ("column rename", "email", "mail")]


def test_a_plan_shows_a_rename_that_breaks_what_a_drop_would(work):
    read_by_report(work, ORDERS, "email")
    renamed = plan(work, AFTER, "--fail-on", "breaking", "--fail-on", "removal", code=4)
    reader, table = renamed["entities"]
    assert (table["urn"], table["change"], table["renamed_from"]) == (SALES, "renamed", ORDERS)
    assert events(table) == RENAME_EVENTS
    assert {kind for kind, *_ in events(reader)} == {"followed rename"}
    assert renamed["matched"] == ["breaking", "removal"]
    assert renamed["warnings"] == []
    (dropped,) = plan(work, identified())["breaking"]
    assert [hit["urn"] for hit in dropped["hits"]] == [REPORT]
    assert renamed["breaking"] == [dropped | {"renamed_to": SALES}]

    column = plan(work, identified(orders="1 id mail=2"), "--fail-on", "removal", code=4)
    assert events(column["entities"][0]) == RENAME_EVENTS[1:]
    (dropped,) = plan(work, identified(orders="1 id"))["breaking"]
    assert column["breaking"] == [dropped | {"renamed_to": "mail"}]

    text = work.cli("plan", "-c", work.recipe(AFTER)).stdout
    assert f"renamed from {ORDERS}" in text
    assert "orders (sqlite) is renamed to sales (sqlite)" in text
    assert "0 added, 1 changed, 1 unchanged, 0 removed, 1 renamed" in text
    assert "gold" not in text


def test_the_run_show_and_a_rollback_say_what_was_renamed(work):
    report = work.run(AFTER)
    assert "Renamed   orders -> sales\n            sales.email -> sales.mail" in report["output"]
    assert [report["changes"][verb] for verb in ("added", "removed", "renamed")] == [1, 1, 1]
    (shown,) = work.json("show", "--run-id", report["run_id"])["entities"]
    assert events(shown) == RENAME_EVENTS

    back = [("rename", SALES, ORDERS), ("column rename", "mail", "email")]
    (preview,) = work.json("rollback", "--run-id", report["run_id"], "--dry-run")["entities"]
    assert events(preview) == back
    work.rollback(report)
    (shown,) = work.json("show", "--run-id", work.runs("--all")[0]["run_id"])["entities"]
    assert events(shown) == back
    assert "renamed" not in work.cli("get", "orders").stderr


def test_it_is_a_rename_also_if_another_writer_told_of_the_new_name_first(work):
    work.replay([entry(SALES, "subTypes", {"typeNames": ["Table"]})], name="early")
    (planned,) = plan(work, AFTER)["entities"]
    assert events(planned)[:2] == RENAME_EVENTS
    assert work.json("show", "--run-id", work.run(AFTER)["run_id"])["entities"] == [planned]
    assert story(work, "sales")[2:] == [("1.2.0", "changed"), ("2.0.0", "renamed")]


def test_old_names_lead_to_the_new_ones_until_they_are_reused(work):
    read_by_report(work, ORDERS, "email")
    work.run(identified(orders="1 id mail=2"))
    work.run(AFTER)
    for name in ("orders", ORDERS):
        for command, *flags in (
            ["get"],
            ["timeline"],
            ["blame", "--column", "email"],
            ["lineage", "--column", "email", "--json"],
        ):
            old = work.cli(command, name, *flags)
            assert f"has been renamed to {SALES}" in old.stderr
            assert ("renamed to mail" in old.stderr) == bool(flags)
            new = work.cli(command, SALES, *(flag.replace("email", "mail") for flag in flags))
            assert old.stdout == new.stdout
    (edited,) = work.json("edit", "orders", "--column", "email", "--add-tag", "x")["entities"]
    assert (edited["urn"], edited["events"][0]["column"]) == (SALES, "mail")
    assert work.json("delete", "orders", "--hard", "--dry-run")["urns"] == [ORDERS]

    work.run(identified(sales="1 id mail=2 email=3", orders="2 id"))
    assert [*work.fields("orders")] == ["id"]
    assert story(work, "orders") == [("1.0.0", "added")]
    assert work.json("blame", "sales", "--column", "email") == []


def test_as_of_gives_the_table_under_the_name_that_it_had(work):
    then, was = moment(), work.get("orders")
    work.run(AFTER)
    between, second = moment(), work.get("sales")
    work.run(identified(deals="1 id"))
    for name in ("orders", "sales", "deals"):
        assert work.get(name, "--as-of", then) == was
        assert work.get(name, "--as-of", between) == second


def test_the_timeline_is_one_story_whose_numbers_outlast_a_prune(work):
    work.run(AFTER)
    then = moment()
    work.cli("edit", "sales", "--add-tag", "new")
    earlier = [("1.0.0", "added"), ("1.1.0", "changed"), ("1.2.0", "changed")]
    assert story(work, "sales") == [*earlier, ("2.0.0", "renamed"), ("2.1.0", "changed")]
    assert events(work.json("timeline", "sales")[3]) == RENAME_EVENTS
    later = moment()
    work.run(BEFORE)
    assert story(work, "orders")[3:] == [
        ("2.0.0", "renamed"),
        ("2.1.0", "changed"),
        ("3.0.0", "renamed"),
    ]
    for cutoff, numbers in ((then, ["2.0.0", "2.1.0", "3.0.0"]), (later, ["2.1.0", "3.0.0"])):
        work.cli("prune", "--history", cutoff, "--yes")
        assert [number for number, _ in story(work, "orders")] == numbers


def test_a_confirmed_rename_is_told_where_the_name_changed(work):
    work.run(identified(sales="7 id mail=9"))
    moved = work.json("move", "orders", "sales", "--column", "email:mail")
    assert [change for _, change in story(work, "sales")[2:]] == ["changed", "renamed", "changed"]
    assert events(work.json("timeline", "sales")[3]) == RENAME_EVENTS
    assert "sales -> orders" in work.rollback(moved).stdout
    assert story(work, "sales")[0] == ("1.0.0", "added")
    assert "renamed" not in dict(story(work, "sales")).values()


def use(work, table, day, count):
    value = {"timestampMillis": day * 86_400_000, "totalSqlQueries": count}
    work.replay([entry(table, USAGE, value)], name="usage")


def usage(work, table):
    with work.open() as catalog:
        counts = [value["totalSqlQueries"] for value in catalog.series(table, USAGE)]
        return counts, catalog.rows([table])[table].uses


def test_time_series_and_uses_follow_the_table(work):
    use(work, ORDERS, 1, 10)
    renamed = work.run(AFTER)
    assert (usage(work, ORDERS), usage(work, SALES)) == (([], 0), ([10], 10))
    work.rollback(renamed)
    assert (usage(work, ORDERS), usage(work, SALES)) == (([10], 10), ([], 0))
    work.restore(renamed)
    use(work, ORDERS, 2, 20)
    assert usage(work, SALES) == ([20, 10], 20)

    work.cli("delete", ORDERS, "--hard", "--yes")
    work.cli("delete", SALES, "-a", USAGE, "--end", "1970-01-02T12:00Z", "--yes")
    work.cli("prune", "--history", moment(), "--yes")
    assert usage(work, SALES) == ([20], 20)
    work.run(identified(sales="1 id mail=2", orders="2 id"))
    use(work, ORDERS, 3, 30)
    assert (usage(work, ORDERS), usage(work, SALES)) == (([30], 30), ([20], 20))


def test_a_sheet_finds_a_table_by_its_old_name(work):
    work.run(AFTER)
    work.write("sheet.csv", "resource,tags\norders,[urn:li:tag:sheet]\n")
    work.run(step("csv-enricher", filename="sheet.csv"), name="sheet")
    assert work.tags("sales") == ["gold", "sheet"]


def test_a_server_says_the_same_but_not_in_datahubs_protocol(work):
    local = plan(work, AFTER)
    with serving(work) as api:
        remote = Workspace(work.folder, api.url)
        through = plan(remote, AFTER)
        for key in ("entities", "breaking", "changes", "renames"):
            assert through[key] == local[key]
        run_id = remote.run(AFTER)["run_id"]
        for words in (
            ["show", "--run-id", run_id],
            ["rollback", "--run-id", run_id, "--dry-run"],
            ["timeline", "orders"],
            ["blame", "orders", "--column", "email"],
        ):
            assert remote.json(*words) == work.json(*words)
        assert "renamed" in remote.cli("get", "orders").stderr
        assert api.get("/api/v1/entity", urn=ORDERS)["urn"] == SALES

        page = api.send("GET", "/entity/column", params={"urn": ORDERS, "column": "email"}).text
        assert page.count("Renamed.") == 2
        for path, query in (("/entity/history", {"urn": SALES}), ("/run", {"id": run_id})):
            assert "Column rename" in api.send("GET", path, params=query).text
        theirs = json.dumps(api.get(f"/openapi/v2/timeline/v1/{ORDERS}"))
        assert "Added deleted" in theirs
        assert urn("sales") not in theirs
