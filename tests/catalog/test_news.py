"""The news: each cause begins once and ends once, whenever and however it is read."""

import pytest

from ingest.catalog.problems import news
from ingest.catalog.store.runs import now
from ingest.datahub.client import connect
from ingest.remote import RemoteCatalog
from tests.support.monitored import DAY, loads, result, table, when, write
from tests.support.problems import Reader, fail, names, owners, publish
from tests.support.shop import CLEAN, RAW, described, downstream_of_raw, reads, schema, shop
from tests.support.workspace import entry, urn


@pytest.fixture
def reader(work, monkeypatch):
    """At the end of each test, a late reading and one run at a time must both give the same."""
    prompt = Reader(work)
    yield prompt
    assert prompt.read() == []
    assert Reader(work).read() == prompt.all
    monkeypatch.setattr(news, "PAGE_RUNS", 1)
    assert Reader(work).read() == prompt.all


def test_a_pipeline_that_fails_every_hour_is_news_once_and_again_when_it_recovers(work, reader):
    work.replay(shop())
    for _ in range(3):
        fail(work)
    assert reader.brief() == [("failed run", "begins")]
    assert [each["id"] for each in work.json("status")] == [reader.all[0]["id"]]
    work.replay(shop())
    work.replay(shop())
    fail(work)
    assert reader.brief() == [("failed run", "ends"), ("failed run", "begins")]
    began, ended, again = (each["id"] for each in reader.all)
    assert began == ended != again


def test_a_pipeline_that_is_always_partial_can_still_fail(work, reader):
    partial = [*shop(), {"entityUrn": "nonsense"}]
    work.replay(partial, code=3)
    work.replay(partial, code=3)
    fail(work)
    work.replay(partial, code=3)
    work.replay(shop())
    assert [(each["severity"], each["resolved"]) for each in reader.read()] == [
        ("warning", False),
        ("error", False),
        ("error", True),
        ("warning", True),
    ]


def test_breaking_changes_end_with_a_rollback_and_come_back_with_a_restore(work, reader):
    publish(work, shop())
    rest = [each for each in downstream_of_raw() if each["entityUrn"] != CLEAN]
    run = publish(work, [schema(RAW, "id", "note"), *rest])
    (problem,) = reader.read()
    assert problem["details"] == [
        "shop.orders (sqlite) is removed",
        "shop.raw_orders (sqlite) loses the column amount",
    ]
    assert names(problem) == ["Finance", "sum_up", "shop.revenue", "Revenue by day"]
    assert owners(problem) == ["analyst", "engineer"]
    work.rollback(run)
    work.restore(run)
    assert reader.brief() == [("breaking change", "ends"), ("breaking change", "begins")]
    assert work.json("status")[0]["id"] == reader.all[-1]["id"]
    work.rollback(run)
    work.cli("delete", "--urn", "Finance", "--hard", "--yes")
    reader.read()
    first, first_end, second, second_end = (each["id"] for each in reader.all)
    assert first == first_end != second == second_end


def test_an_incident_is_news_when_it_opens_and_ends_and_not_when_its_text_changes(work, reader):
    work.replay(shop())
    stamp = {"time": 1, "actor": "urn:li:corpuser:ann"}

    def push(title, state):
        info = {"type": "VOLUME", "title": title, "entities": [RAW], "created": stamp}
        info["status"] = {"state": state, "lastUpdated": stamp}
        return work.replay([entry("urn:li:incident:a", "incidentInfo", info)], name="pager")

    push("Short", "ACTIVE")
    push("Very short", "ACTIVE")
    assert reader.brief() == [("incident", "begins")]
    assert work.json("status")[0]["id"] == reader.all[0]["id"]
    push("Very short", "RESOLVED")
    reopening = push("Short again", "ACTIVE")
    assert reader.brief() == [("incident", "ends"), ("incident", "begins")]
    work.rollback(reopening)
    assert [each["details"] for each in reader.read()] == [["It was rolled back."]]
    assert {each["id"] for each in reader.all} == {"urn:li:incident:a"}
    work.replay([reads(urn("later"), RAW)], name="other")


def test_a_failed_test_has_the_id_that_status_gave_it_before_the_monitor_ran(work, reader):
    work.replay([*shop(), *result("unique", "shop.orders", when(0), "FAILURE")])
    (problem,) = work.json("status")
    work.cli("monitor")
    work.replay([*shop(), *result("unique", "shop.orders", when(1), "FAILURE", unexpectedCount=3)])
    work.cli("monitor")
    work.replay([*shop(), *result("unique", "shop.orders", when(2), "SUCCESS")])
    work.cli("monitor")
    assert reader.brief() == [("failed test", "begins"), ("failed test", "ends")]
    assert {each["id"] for each in reader.all} == {problem["id"]}


def stop_nightly(work):
    for _ in range(8):
        work.replay([*table("orders"), *loads("orders", 7)])
    for column in ("started_at", "ended_at"):
        work.query(f"UPDATE run SET {column} = {when(-1, 3)} + CAST(number AS BIGINT) * {DAY}")


def test_a_missing_run_is_one_problem_in_status_and_in_the_news(work, reader):
    stop_nightly(work)
    (missing,) = work.json("status")
    assert [each["check"] for each in work.json("monitor")] == ["ingestion"]
    assert [each["id"] for each in work.json("status")] == [missing["id"]]
    work.replay([*table("orders"), write(urn("orders"), now())])
    assert work.json("status") == []
    work.cli("monitor")
    assert reader.brief() == [("missing run", "begins"), ("missing run", "ends")]
    assert {each["id"] for each in reader.all} == {missing["id"]}


def test_a_failed_pipeline_is_not_an_ingestion_finding_too(work, reader):
    stop_nightly(work)
    fail(work)
    fail(work)
    assert [each["check"] for each in work.json("monitor")] == ["ingestion"]
    assert [each["kind"] for each in work.json("status")] == ["failed run"]
    work.replay([*table("orders"), write(urn("orders"), now())])
    work.cli("monitor")
    assert reader.brief() == [("failed run", "begins"), ("failed run", "ends")]


def test_the_columns_that_a_run_makes_sensitive_are_one_problem(work, reader):
    work.replay([*shop(), entry("urn:li:tag:pii", "labelPropagation", {"mode": "sensitive"})])
    work.cli("edit", RAW, "--column", "amount", "--add-tag", "pii")
    (problem,) = reader.read()
    assert problem["kind"] == "sensitive column"
    assert "The column amount of shop.raw_orders (sqlite) is now marked pii" in problem["details"]
    assert {"shop.raw_orders", "shop.orders"} <= {*names(problem)}
    assert "engineer" in owners(problem)


def test_a_server_gives_the_same_news(work, serve):
    work.replay([described(RAW)])
    fail(work)
    with work.open() as catalog:
        local = catalog.news(None)
    assert len(local.problems) == 1
    assert RemoteCatalog(connect(serve().url)).news(None) == local
