"""The life of a finding's incident, with failed tests for findings."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.catalog import MonitorRequest
from tests.support import dbt
from tests.support.datahub import assert_datahub_accepts
from tests.support.monitored import at, found, incidents, result, table, when
from tests.support.workspace import Workspace, urn

FAILED = [("test", "orders")]


def record(work, day, verdict, **more):
    entries = [*table("orders"), *table("report", "orders")]
    return work.replay([*entries, *result("unique_id", "orders", when(day), verdict, **more)])


def set_active(work, incident, active):
    with work.open() as catalog:
        catalog.set_incident("ann", incident, "", active=active)


def test_a_finding_opens_one_incident_which_closes_and_a_relapse_opens_another(anywhere):
    record(anywhere, 0, "FAILURE", nativeResults={"failures": "3"})
    (finding,) = anywhere.json("monitor")
    assert finding["message"] == (
        "The test unique_id fails on orders: expected a pass, but saw 3 failing rows."
    )
    assert incidents(anywhere)[finding["incident"]]["entities"] == [urn("orders")]
    runs = anywhere.runs()
    assert anywhere.json("monitor") == [finding]
    assert anywhere.runs() == runs

    record(anywhere, 1, "SUCCESS")
    assert anywhere.json("monitor") == []
    assert [*incidents(anywhere, "RESOLVED")] == [finding["incident"]]

    record(anywhere, 2, "FAILURE")
    (again,) = anywhere.json("monitor")
    assert again["incident"] != finding["incident"]
    assert [*incidents(anywhere)] == [again["incident"]]


def test_the_incident_shows_downstream(work):
    record(work, 0, "FAILURE")
    work.cli("monitor")
    with work.open() as catalog:
        own, inherited = catalog.active_incidents([catalog.find("report").id])
    assert (len(own), len(inherited)) == (0, 1)


def test_a_warning_is_a_warning_and_the_exit_code_is_4_on_request(work):
    record(work, 0, "SUCCESS", severity="LOW")
    assert [each["severity"] for each in work.json("monitor")] == ["warning"]
    work.cli("monitor", "--fail-on", "error")
    assert "warns on orders" in work.cli("monitor", "--fail-on", "warning", code=4).stdout


def test_a_test_that_has_only_started_keeps_its_last_result(work):
    record(work, 0, "FAILURE")
    record(work, 1, "INIT")
    assert found(work) == FAILED


def test_a_dry_run_stores_nothing(work):
    record(work, 0, "FAILURE")
    (finding,) = work.json("monitor", "--dry-run")
    assert finding["incident"] is None
    assert len(work.runs()) == 1


def test_what_a_person_resolves_stays_resolved_while_the_finding_lasts(work):
    record(work, 0, "FAILURE")
    (finding,) = work.json("monitor", *at(0, 1))
    set_active(work, finding["incident"], False)
    record(work, 1, "FAILURE", nativeResults={"failures": "9"})
    assert found(work, *at(1, 1)) == FAILED
    assert not incidents(work)

    record(work, 2, "SUCCESS")
    record(work, 3, "FAILURE")
    work.cli("monitor")
    assert len(incidents(work)) == 1
    assert [*incidents(work, "RESOLVED")] == [finding["incident"]]


def test_what_a_person_reopens_can_still_close(work):
    record(work, 0, "FAILURE")
    (finding,) = work.json("monitor")
    set_active(work, finding["incident"], False)
    set_active(work, finding["incident"], True)
    record(work, 1, "SUCCESS")
    work.cli("monitor")
    assert not incidents(work)
    set_active(work, finding["incident"], True)
    work.cli("monitor")
    assert not incidents(work)


def test_a_past_time_is_judged_by_its_events_and_leaves_later_incidents_alone(work):
    for day, verdict in enumerate(["FAILURE", "SUCCESS", "FAILURE"]):
        record(work, day, verdict)
    work.cli("monitor")
    before = work.export()
    assert found(work, *at(1, 1)) == []
    assert found(work, *at(0, 1)) == FAILED
    assert "No incident was changed" in work.cli("monitor", *at(1, 1)).stderr
    assert work.export() == before


def test_a_time_to_come_does_not_keep_the_present_from_being_judged(work):
    record(work, 0, "FAILURE")
    work.cli("monitor", *at(100))
    record(work, 1, "SUCCESS")
    work.cli("monitor")
    assert not incidents(work)


@pytest.mark.parametrize("gone", ["orders", "urn:li:assertion:unique_id"])
@pytest.mark.parametrize("how", [[], ["--hard"]])
def test_the_incident_closes_when_its_entity_has_gone(work, gone, how):
    record(work, 0, "FAILURE")
    work.cli("monitor")
    work.cli("delete", "--urn", gone, "--yes", *how)
    assert found(work) == []
    assert not incidents(work)


def test_a_result_that_is_rolled_back_does_not_count(work):
    record(work, 0, "FAILURE")
    work.rollback(record(work, 1, "SUCCESS"))
    assert found(work) == FAILED


def test_the_monitors_run_rolls_back_and_is_neither_a_pipeline_nor_curation(work):
    record(work, 0, "FAILURE")
    before = work.export()
    with work.open() as catalog:
        opened = catalog.monitor("ann", MonitorRequest(project_run="night")).run_id
    assert work.runs()[0]["project_run"] == "night"
    record(work, 1, "SUCCESS")
    work.cli("monitor")
    assert [each["pipeline"] for each in work.json("pipeline", "list")] == ["main"]
    assert "incident" not in work.cli("export", "--curated").output
    work.rollback(work.runs()[0])
    assert len(incidents(work)) == 1
    work.rollback({"run_id": opened})
    work.rollback(work.runs()[1])
    assert work.export() == before


def test_two_monitors_at_once_open_one_incident(work):
    record(work, 0, "FAILURE")
    with work.open() as catalog, ThreadPoolExecutor(4) as pool:
        calls = [*pool.map(lambda _: catalog.monitor("ann", MonitorRequest()), range(4))]
    assert {call.findings[0].incident for call in calls} == incidents(work).keys()
    assert sum(len(call.opened) for call in calls) == 1


def test_an_export_carries_the_incident_to_another_catalog(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = Workspace(tmp_path), Workspace(tmp_path, tmp_path / "second.db")
    record(first, 0, "FAILURE")
    findings = first.json("monitor")
    entries = json.loads(first.export())
    second.replay(entries, name="copy")
    assert second.json("monitor") == findings
    record(second, 1, "SUCCESS")
    second.cli("monitor")
    assert not incidents(second)
    own = [each for each in entries if each["entityType"] == "incident"]
    assert_datahub_accepts(first.write("export.json", own))


def test_a_dbt_test_of_two_tables_and_a_stale_source_are_one_finding_each(work):
    raw = dbt.source("raw", freshness={"error_after": {"count": 12, "period": "hour"}})
    people, orders = dbt.model("people", "select 1"), dbt.model("orders", "select 1")
    arguments = {"column_name": "person_id", "field": "id"}
    metadata = {"name": "relationships", "kwargs": arguments}
    parents = people["unique_id"], orders["unique_id"]
    test = dbt.node("test.shop.known_person", *parents, test_metadata=metadata)
    failed = {"unique_id": test["unique_id"], "status": "fail", "failures": 1}
    stale = {"unique_id": raw["unique_id"], "status": "error", "max_loaded_at": "2024-02-01"}
    results = work.write("run_results.json", dbt.artifact("run-results", 6, results=[failed]))
    sources = work.write("sources.json", dbt.artifact("sources", 3, results=[stale]))
    paths = {"run_results_paths": [str(results)], "sources_path": str(sources)}
    work.run(dbt.project(work, raw, people, orders, test, **paths))
    assert found(work) == [("freshness", "db.s.raw"), ("test", "db.s.orders", "db.s.people")]
    assert "expected data that is at most 12 hours old" in work.cli("monitor").stdout
