"""Usage, profiles, tests' results and the monitors' pages."""

import json
import re

import pytest
from playwright.sync_api import expect

from ingest.catalog import MonitorRequest
from ingest.io.numbers import number, percent
from tests.support import monitored
from tests.support.monitored import DAY, HOUR, count, counts, loads, result, table, when
from tests.support.portal import at
from tests.support.workspace import entry, step, urn

A = urn("a")


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (number(99.996), "99.996"),
        (number(0.99999), "0.99999"),
        (number(2.00001), "2.00001"),
        (number(12.3456), "12.35"),
        (number(30000), "30,000"),
        (percent(29_999 / 30_000), ">99.9%"),
        (percent(1 / 30_000), "<0.1%"),
        (percent(0.996, 0), ">99%"),
        (percent(0.967), "96.7%"),
        (percent(1), "100%"),
        (percent(0), "0%"),
    ],
)
def test_a_part_is_never_rounded_to_all_or_none(shown, expected):
    assert shown == expected


def test_a_profile_of_the_first_rows_says_that_it_is_a_sample(work, visitor):
    work.sql(
        """create table t as with recursive n(i) as (select 1 union all select i + 1 from n)
        select i, case when i <= 100 then i end as early from n limit 3000"""
    )
    page = at("/entity/usage", urn("main.t"))
    work.run(step("sqlite", path="shop.db", profiling={"enabled": True, "limit": 100}), name="db")
    assert "Of a sample: the first 100 of 3,000 rows" in visitor.read(page)
    assert work.json("sql", "select distinct sampled from columns where name = 'i'") == [
        {"sampled": True}
    ]
    work.run(step("sqlite", path="shop.db", profiling={"enabled": True}), name="db")
    text = visitor.read(page)
    assert "sample" not in text
    assert "96.7%" in text


def test_a_partitions_count_is_not_drawn_as_the_tables(work, visitor):
    part = {"partitionSpec": {"type": "PARTITION", "partition": "20260102"}}
    fields = {"fieldProfiles": [{"fieldPath": "id", "nullProportion": 0}]}
    work.replay([count("a", when(0), 5000), count("a", when(1), 7, **part, **fields)], name="p")
    text = visitor.read(at("/entity/usage", A))
    assert "Rows 5,000" in text
    assert "Of the partition 20260102" in text


def test_a_log_read_by_day_and_by_hour_counts_once_and_its_most_run_query_comes_first(
    work, visitor
):
    queries = ["select id from a where id > 5"] + ["select max(id) from a"] * 3
    lines = [
        json.dumps({"query": query, "timestamp": (when(0) + n * HOUR) // 1000, "user": "ann"})
        for n, query in enumerate(queries)
    ]
    log = work.write("log.jsonl", "\n".join(lines))
    for unit in ("DAY", "HOUR"):
        options = {"query_file": str(log), "platform": "sqlite", "usage": {"bucket_duration": unit}}
        work.run(step("sql-queries", **options), name=unit)
    page = visitor.get(at("/entity/usage", A))
    text = visitor.read(at("/entity/usage", A))
    assert "Top users ann 4 Most read columns id 4" in text
    assert re.search(r"3 runs select max\(id\) from a 1 run select id", text, re.IGNORECASE)
    assert re.search(r"Queries on \d+ \w+ 20\d\d", text)
    for link in re.findall(r'href="(/entity\?urn=urn:li:corpuser[^"]*)"', page):
        visitor.get(link)


def test_another_tools_figures_by_day_and_by_hour_count_once(work, visitor):
    def figures(unit, time, queries):
        body = {"timestampMillis": time, "eventGranularity": {"unit": unit, "multiple": 1}}
        body["userCounts"] = [{"user": "urn:li:corpuser:ann", "count": queries}]
        return entry(A, "datasetUsageStatistics", body | {"totalSqlQueries": queries})

    hours = [figures("HOUR", when(day, hour), 5) for day in (0, 1) for hour in (1, 2)]
    work.replay([figures("DAY", when(0), 10), *hours], name="other")
    assert "Top users ann 20" in visitor.read(at("/entity/usage", A))
    assert work.json("describe", A)["usage"]["count"] == 20


def test_tests_show_warnings_failures_and_errors_with_what_they_saw(visit, work):
    work.replay(
        [
            *table("t"),
            *result("fine", "t", when(0), "SUCCESS"),
            *result("loose", "t", when(0), "SUCCESS", severity="LOW", unexpectedCount=412),
            *result("strict", "t", when(-1), "SUCCESS"),
            *result("strict", "t", when(0), "FAILURE", nativeResults={"failures": "37"}),
            *result("broken", "t", when(0), "ERROR", nativeResults={"message": "Database Error"}),
        ],
        name="tests",
    )
    page = visit(at("/entity/tests", urn("t")))
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(
        [
            "Failed 37 failing rows",
            "Could not run Database Error",
            "Warning 412 failing rows",
            "Passed",
        ]
    )
    page.get_by_role("link", name="strict", exact=True).click()
    expect(page.locator("tbody td:nth-child(2)")).to_have_text(["Failed", "Passed"])
    expect(page.locator("tbody")).to_contain_text("37 failing rows")


def test_tests_without_results_are_not_said_to_have_run(work, visitor):
    defined, ran = result("fine", "a", when(0), "SUCCESS")
    work.replay([defined], name="tests")
    assert "The catalog has no results of these" in visitor.read(at("/entity/tests", A))
    work.replay([defined, ran], name="tests")
    assert "Of 1, none failed or warned when last run" in visitor.read(at("/entity/tests", A))


def test_a_finding_is_drawn_outside_the_expected_range_until_it_is_over(visit, work):
    history = [*table("short"), *counts("short", 12), *loads("short", 0)]
    work.replay([*history, *table("late"), *loads("late", -3)], name="history")
    work.cli("monitor", *monitored.at(0, 6))
    page = visit("/monitors")
    short = page.locator(".finding", has_text="short")
    expect(short.locator(".band")).to_have_count(1)
    expect(short.locator("circle.bad title")).to_have_text(
        re.compile(r": 12, expected \d+ to 1,\d+")
    )
    expect(page.locator(".finding", has_text="Freshness").locator("circle.bad")).to_have_count(1)
    short.get_by_role("link", name="short").click()
    expect(page.locator("figcaption h2")).to_have_text(["Time between updates", "Rows"])
    expect(page.locator("tbody")).to_contain_text("but saw 12")

    work.replay([count("short", when(0, 2) + DAY, 1001), *loads("short", 1, 1)], name="later")
    work.cli("monitor", *monitored.at(1, 6))
    page.go_back()
    page.get_by_role("link", name="Over", exact=True).click()
    expect(page.locator(".finding h2")).to_have_text(re.compile(r"Volume, recovered\s+short"))


def test_no_range_is_drawn_where_a_project_has_turned_learning_off(work, visitor):
    work.replay([*table("t"), *counts("t", 12)], name="history")
    assert "Expected range" in visitor.read(at("/entity/monitors", urn("t")))
    with work.open() as catalog:
        settings = {"do_not_learn": [{"match": {"name": "t"}}]}
        catalog.monitor("ann", MonitorRequest(project="p", settings=settings))
    text = visitor.read(at("/entity/monitors", urn("t")))
    assert "No range is learned" in text
    assert "Expected range" not in text


def test_the_overview_and_the_usage_tab_count_one_period(work, visitor):
    def figures(day, **by_user):
        users = [{"user": f"urn:li:corpuser:{name}", "count": n} for name, n in by_user.items()]
        body = {"timestampMillis": when(day), "totalSqlQueries": sum(by_user.values())}
        return entry(A, "datasetUsageStatistics", body | {"userCounts": users})

    days = [figures(-90, old=99), figures(-89, zoe=30), figures(-1, ann=1), figures(0, ann=1)]
    work.replay(days, name="other")
    wrong = work.replay([figures(400, ann=5)], name="clock")
    work.cli("rollback", "--run-id", wrong["run_id"], "--yes")
    period = re.search(r"32 queries (in the 90 days to \d+ \w+ \d+)", visitor.read("/entity?urn=a"))
    assert f"Queries {period[1]} Top users zoe 30 ann 2" in visitor.read(at("/entity/usage", A))
    users = work.json("describe", A)["usage"]["users"]
    assert users == ["urn:li:corpuser:zoe", "urn:li:corpuser:ann"]


def test_a_write_is_listed_by_its_kind_and_when_it_happened(work, visitor):
    noticed = {"timestampMillis": when(3), "operationType": "CUSTOM"}
    work.replay([monitored.write(A, when(0), customOperationType="MERGE", **noticed)], name="log")
    shown = visitor.read(at("/entity/usage", A))
    assert f"{monitored.at(0)[1][:10]} 00:00 UTC Merge" in shown


def openlineage_runs(job):
    for hour in range(-250, 0):
        event = {"timestampMillis": when(0, hour), "runId": str(hour), "status": "COMPLETE"}
        yield entry(job, "runStatus", event | {"outputDatasets": [urn("old")]})


def process_instances(job):
    kind = "dataProcessInstance"
    for hour in range(-250, 0):
        # Real ones are named by a hash, so their order by name is not that in time.
        own = f"urn:li:{kind}:{hour * 37 % 251:03}"
        yield entry(own, f"{kind}Relationships", {"parentTemplate": job})
        yield entry(own, f"{kind}Output", {"outputs": [urn("old")]})
        yield entry(
            own, f"{kind}RunEvent", {"timestampMillis": when(0, hour), "status": "COMPLETE"}
        )


@pytest.mark.parametrize("runs", [openlineage_runs, process_instances])
def test_updates_that_only_a_job_reports_are_drawn_also_after_a_rename(work, runs):
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,hourly,PROD),load)"
    ends = entry(job, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [urn("old")]})
    work.replay([*table("old"), *table("new"), ends, *runs(job)])

    def waits(name):
        with work.open() as catalog:
            (curve,) = catalog.curves([urn(name)])[urn(name)]
        return [(each.time, each.value) for each in curve.readings if each.time < when(0)]

    hourly = [(when(0, hour), 1) for hour in range(-30, 0)]
    assert waits("old") == hourly
    work.cli("delete", "old", "--yes")
    work.cli("move", "old", "new")
    assert waits("new") == hourly
