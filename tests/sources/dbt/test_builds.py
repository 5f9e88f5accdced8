"""dbt's builds and loads, as the time series that monitors judge."""

import json

import pytest

from tests.support.dbt import artifact, dbt_urn, model, project, source

START, END = 1_709_251_200_000, 1_709_251_260_000
TIMING = {
    "name": "execute",
    "started_at": "2024-03-01T00:00:00Z",
    "completed_at": "2024-03-01T00:01:00Z",
}


def built(work, status, materialized="table", which="build", timing=(TIMING,), **options):
    result = {"unique_id": "model.shop.orders", "status": status, "timing": [*timing]}
    content = artifact("run-results", 6, results=[result], args={"which": which})
    orders = model("orders", "select 1 as id", config={"materialized": materialized})
    path = str(work.write("run_results.json", content))
    return project(work, orders, run_results_paths=[path], **options)


def series(work, name):
    with work.open() as catalog:
        aspects = ("runStatus", "operation")
        bodies = [body for aspect in aspects for body in catalog.series(dbt_urn(name), aspect)]
    return sorted((body["timestampMillis"], body.get("status", "write")) for body in bodies)


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({"status": "success"}, [(START, "START"), (END, "COMPLETE"), (END, "write")]),
        ({"status": "success", "materialized": "view"}, [(START, "START"), (END, "COMPLETE")]),
        ({"status": "error"}, [(START, "START"), (END, "FAIL")]),
        ({"status": "error", "timing": ()}, [(START, "FAIL")]),
        ({"status": "skipped"}, []),
        ({"status": "success", "which": "generate"}, []),
        ({"status": "success", "entities_enabled": {"model_performance": "NO"}}, []),
    ],
)
def test_a_build_is_a_run_and_a_write(work, how, expected):
    work.run(built(work, **how))
    assert series(work, "orders") == expected


def test_datahub_is_not_given_an_aspect_that_it_lacks(work):
    assert "runStatus" not in json.dumps(work.to_file(built(work, "success")))


@pytest.mark.parametrize(
    ("loaded", "expected"),
    [("2024-03-01T00:00:00+00:00", [(START, "write")]), ("0001-01-01T00:00:00+00:00", [])],
)
def test_a_source_s_newest_row_is_its_last_write(work, loaded, expected):
    raw = source("raw")
    result = {"unique_id": raw["unique_id"], "status": "error", "max_loaded_at": loaded}
    path = work.write("sources.json", artifact("sources", 3, results=[result]))
    work.run(project(work, raw, sources_path=str(path)))
    assert series(work, "raw") == expected


def test_the_monitor_finds_a_failed_build_until_one_succeeds(work):
    work.run(built(work, "error"))
    assert [each["check"] for each in work.json("monitor")] == ["job"]
    later = {key: value.replace("03-01", "03-02") for key, value in TIMING.items()}
    work.run(built(work, "success", timing=[later]))
    assert work.json("monitor") == []
