"""What the monitor reads, and how it tells causes, effects and stopped pipelines apart."""

import pytest

from ingest import Record, WorkUnit
from ingest.catalog import Origin, iso_time
from ingest.catalog.write.push import prepare_push
from tests.support.monitored import (
    HOUR,
    at,
    count,
    counts,
    found,
    incidents,
    loads,
    table,
    when,
    write,
)
from tests.support.workspace import Workspace, entry, step, urn

NOON = at(0, 12)
FLOW = "urn:li:dataFlow:(airflow,night,PROD)"


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """For what does not depend on the database."""
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)


def late(name, *reads):
    return [*table(name, *reads), *loads(name, -1)]


def fresh(name, *reads):
    return [*table(name, *reads), *loads(name, 9)]


def task(name, reads, writes):
    ends = {"inputDatasets": [*map(urn, reads)], "outputDatasets": [*map(urn, writes)]}
    return [entry(f"urn:li:dataJob:({FLOW},{name})", "dataJobInputOutput", ends)]


def job_runs(entity, last, *outputs, first=-30):
    """A run on each day up to day 0, which ends in `last`."""
    entries = []
    for day in range(first, 1):
        for hour, status in ((1.9, "START"), (2, "COMPLETE" if day else last)):
            event = {"timestampMillis": when(day, hour), "runId": str(day), "status": status}
            event |= {"outputDatasets": [*map(urn, outputs)]} if status == "START" else {}
            entries.append(entry(entity, "runStatus", event))
    return entries


def test_a_late_source_is_one_incident_through_views_dbt_nodes_jobs_and_cycles(work):
    node = urn("stage", "dbt")
    lineage = {"upstreams": [{"dataset": urn("view"), "type": "TRANSFORMED"}]}
    work.replay(
        [
            *late("source", "mart"),
            *table("view", "source"),
            *table("stage"),
            entry(node, "upstreamLineage", lineage),
            entry(node, "siblings", {"siblings": [urn("stage")], "primary": True}),
            *(write(node, when(day, 3)) for day in range(-30, 0)),
            *task("copy", ["stage"], ["mart"]),
            *loads("mart", -1, hour=4),
            *late("apart"),
            *fresh("well"),
        ]
    )
    assert found(work, *NOON) == [("freshness", "apart"), ("freshness", "source", "mart", "stage")]
    runs = work.runs()
    work.cli("monitor", *at(0, 20))
    assert work.runs() == runs
    assert sorted(info["entities"] for info in incidents(work).values()) == [
        [urn("apart")],
        [urn("source")],
    ]


def test_causes_stay_apart_if_one_delivered_after_the_other_went_wrong(quick):
    stuck_for_long = [*table("old"), *loads("old", -6), *late("carried_on", "old")]
    stuck_first = [*late("source"), *table("stuck", "source"), *loads("stuck", -4)]
    beyond = [*fresh("well", "source"), *late("beyond", "well")]
    quick.replay([*stuck_for_long, *stuck_first, *beyond])
    names = ["beyond", "carried_on", "old", "source", "stuck"]
    assert found(quick, *NOON) == [("freshness", name) for name in names]


def test_what_is_still_late_after_its_cause_has_recovered_stays_one_incident(quick):
    marts = [each for name in "abc" for each in late(name, "source")]
    quick.replay([*late("source"), write(urn("source"), when(0, 13)), *marts, *fresh("well")])
    assert found(quick, *NOON) == [("freshness", "source", "a", "b", "c")]
    for hour in (14, 15):
        assert found(quick, *at(0, hour)) == [("freshness", "a", "b", "c")]
    assert [info["entities"] for info in incidents(quick).values()] == [[*map(urn, "abc")]]
    assert len(incidents(quick, "RESOLVED")) == 1


def test_incidents_join_that_of_a_cause_which_is_noticed_later(quick):
    quick.replay([*late("a", "source"), *late("b", "source"), *fresh("well")])
    before = {each["incident"] for each in quick.json("monitor", *NOON)}
    quick.replay(late("source"))
    (finding,) = quick.json("monitor", *NOON)
    assert finding["incident"] in before
    assert [info["entities"] for info in incidents(quick).values()] == [[urn("source")]]


def test_a_short_load_travels_and_a_doubled_one_is_another_cause(quick):
    tables = [*table("view", "source"), *table("mart", "view"), *table("twice", "source")]
    quick.replay([*tables, *counts("source", 10), *counts("mart", 12), *counts("twice", 2000)])
    assert found(quick, *NOON) == [("volume", "source", "mart"), ("volume", "twice")]


def test_a_failed_task_is_the_cause_of_its_flow_and_of_its_late_outputs(work):
    load = f"urn:li:dataJob:({FLOW},load)"
    runs = [*job_runs(load, "FAIL", "stage"), *job_runs(FLOW, "FAIL")]
    work.replay([*task("load", [], ["stage"]), *runs, *late("mart", "stage")])
    assert found(work, *NOON) == [("job", "load", "night", "mart", "stage")]


def test_a_failed_build_is_the_cause_of_its_own_tables_lateness(quick):
    quick.replay([*late("stage"), *job_runs(urn("stage"), "FAIL"), *late("mart", "stage")])
    assert found(quick, *NOON) == [("job", "stage", "mart")]


def test_datahubs_process_instances_are_runs_of_their_job(work):
    entries, kind = task("load", [], []), "dataProcessInstance"
    for day, verdict in enumerate(["SUCCESS", "FAILURE", "SKIPPED", "SUCCESS"]):
        instance, parent = f"urn:li:{kind}:run{day}", {"parentTemplate": entries[0]["entityUrn"]}
        end = {"timestampMillis": when(day), "status": "COMPLETE", "result": {"type": verdict}}
        entries.append(entry(instance, f"{kind}Relationships", parent))
        entries.append(entry(instance, f"{kind}RunEvent", end))
    work.replay(entries)
    assert [found(work, *at(day, 1)) for day in range(4)] == [[], *[[("job", "load")]] * 2, []]


@pytest.mark.parametrize(
    ("operation", "counts_as_update"),
    [
        ({"operationType": "ALTER"}, False),
        ({"operationType": "CUSTOM", "customOperationType": "grant"}, False),
        ({"numAffectedRows": 0}, False),
        ({"lastUpdatedTimestamp": when(-1, 2)}, False),
        ({"operationType": "CUSTOM", "customOperationType": "MERGE"}, True),
        ({"operationType": "CREATE", "numAffectedRows": 0}, True),
        ({"timestampMillis": when(5)}, True),
    ],
)
def test_only_an_operation_that_changed_rows_is_an_update(quick, operation, counts_as_update):
    quick.replay([*late("orders"), write(urn("orders"), when(0, 2), **operation)])
    assert found(quick, *NOON) == [("freshness", "orders")] * (not counts_as_update)


@pytest.mark.parametrize(
    ("more", "is_short"),
    [
        ({"partitionSpec": {"type": "PARTITION", "partition": "20240101"}}, False),
        ({"partitionSpec": {"type": "QUERY", "partition": "SAMPLE (sample rows 10)"}}, False),
        ({"partitionSpec": {"type": "QUERY", "partition": "LIMIT 10"}}, False),
        ({"rowCount": "many"}, False),
        ({"partitionSpec": {"type": "QUERY", "partition": "LIMIT 5"}}, True),
        ({"partitionSpec": {"partition": "FULL_TABLE_SNAPSHOT"}}, True),
    ],
)
def test_only_a_count_of_the_whole_table_is_judged(quick, more, is_short):
    quick.replay([*counts("orders", 1000, -1), count("orders", when(0, 2), 10, **more)])
    assert (("volume", "orders") in found(quick, *at(0, 3))) == is_short


def test_new_nulls_are_found_until_their_column_has_gone(quick):
    def profile(day, **nulls):
        fields = [{"fieldPath": name, "nullCount": n} for name, n in nulls.items()]
        return count("orders", when(day), 1000, fieldProfiles=fields)

    usual = [profile(day, id=0, email=10) for day in range(-20, 0)]
    quick.replay([*usual, profile(0, id=0, email=900), profile(1, id=0)])
    assert [each["column"] for each in quick.json("monitor", *NOON)] == ["email"]
    assert found(quick, *at(1, 12)) == []


def test_values_that_are_rolled_back_deleted_or_replaced_do_not_count(work):
    work.replay(late("orders"))
    today = work.replay(loads("orders", 0, 0))
    assert found(work, *NOON) == []
    work.rollback(today)
    assert found(work, *NOON) == [("freshness", "orders")]
    again = work.replay(loads("orders", 0, 0))
    work.replay(loads("orders", 0, 0))
    work.rollback(again)
    assert found(work, *NOON) == []
    work.cli("delete", "--urn", "orders", "--aspect", "operation", "--start-time", at(0)[1], "-y")
    assert found(work, *NOON) == [("freshness", "orders")]
    work.cli("delete", "--urn", "orders", "--yes")
    work.replay(counts("items", 10), name="other")
    work.replay(counts("items", 1000)[-1:])
    assert found(work, *NOON) == []
    assert not incidents(work)


def test_history_and_incident_follow_a_rename(work):
    work.replay([*late("orders"), *table("sales")])
    (before,) = work.json("monitor", *NOON)
    work.cli("delete", "--urn", "orders", "--yes")
    work.cli("move", urn("orders"), "sales")
    (after,) = work.json("monitor", *NOON)
    assert (after["urn"], after["incident"]) == (urn("sales"), before["incident"])
    work.replay(loads("sales", 1, 1))
    assert found(work, *at(1, 12)) == []
    assert not incidents(work)


def date_runs(work, *days):
    """Make the recipes' runs seem to have been at 06:00 on these days."""
    numbers = work.query("SELECT number FROM run WHERE kind = 'run' ORDER BY number")
    for (number,), day in zip(numbers, days, strict=True):
        start = int(when(day, 6))
        times = f"started_at = {start}, ended_at = {start + 1}"
        work.query(f"UPDATE run SET {times} WHERE number = {number}")


def nightly(work):
    """A pipeline that ran until day 0, when `stuck` was late already."""
    for _ in range(4):
        work.replay([*loads("a", 0), *loads("b", 0), *loads("stuck", -2)])
    date_runs(work, -3, -2, -1, 0)


def test_a_pipeline_that_has_stopped_is_one_finding_and_no_recovery(work):
    nightly(work)
    assert found(work, *at(1, 5)) == [("freshness", "stuck")]
    assert found(work, *at(3)) == [("freshness", "stuck"), ("ingestion", "a", "a", "b", "stuck")]
    runs = work.runs()
    assert work.json("monitor", *at(5))[1]["pipeline"] == "main"
    assert work.runs() == runs
    work.replay([each for name in ("a", "b", "stuck") for each in loads(name, 6)])
    date_runs(work, -3, -2, -1, 0, 6)
    assert found(work, *at(6, 12)) == []
    assert not incidents(work)


def test_a_pipeline_that_keeps_failing_is_one_finding_until_it_is_retired(quick):
    nightly(quick)
    for _ in range(2):
        quick.run(step("file", path="missing.json"), code=1)
    date_runs(quick, -3, -2, -1, 0, 1, 2)
    assert [each[0] for each in found(quick, *at(1, 12))] == ["freshness"]
    assert "main keeps failing" in quick.cli("monitor", *at(2, 12)).stdout
    quick.cli("pipeline", "retire", "main", "--yes")
    assert [each[0] for each in found(quick, *at(3))] == ["freshness"]
    assert len(incidents(quick)) == 1


def test_a_renamed_pipeline_looks_at_the_tables_of_its_old_name(quick):
    quick.replay(late("orders"))
    quick.cli("pipeline", "rename", "main", "shop", "--yes")
    quick.replay(table("orders"), name="shop")
    date_runs(quick, -1, 1)
    assert found(quick, *at(1, 12)) == [("freshness", "orders")]


LISTING = """
from ingest import Config, Record, Source, WorkUnit

class ListingConfig(Config):
    updates: dict[str, list[int]]
    unreadable: list[str] = []

class Listing(Source):
    config: ListingConfig

    def read(self, ctx):
        for urn, times in self.config.updates.items():
            if urn in self.config.unreadable:
                ctx.unreadable(urn, "Denied")
                continue
            unit = WorkUnit(urn, {"datasetProperties": {}})
            for time in times:
                moments = {"timestampMillis": time, "lastUpdatedTimestamp": time}
                unit.series.append(Record("operation", moments | {"operationType": "UNKNOWN"}))
            yield unit
"""


@pytest.mark.parametrize("removes", [True, False])
def test_a_table_that_a_run_could_not_read_was_not_looked_at(work, removes):
    work.write("plugins/listing.py", LISTING)
    updates = {urn(name): [when(day, 2) for day in range(-30, 0)] for name in "abcd"}
    stateful = {"enabled": removes}
    work.run(step("listing", updates=updates, stateful_ingestion=stateful))
    blind = step("listing", updates=updates, unreadable=[urn("a")], stateful_ingestion=stateful)
    work.run(blind, code=3)
    date_runs(work, -1, 1)
    assert found(work, *at(1, 12)) == [("freshness", name) for name in "bcd"]


def push(work, entries):
    units = {}
    for each in entries:
        unit = units.setdefault(each["entityUrn"], WorkUnit(each["entityUrn"]))
        unit.series.append(Record(each["aspectName"], each["aspect"]["json"]))
    with work.open() as catalog:
        origin = Origin("events", None, None, "REST")
        catalog.push([prepare_push(origin, units.values(), catalog.types())])


def test_pushes_that_stop_altogether_are_one_finding(quick):
    quick.replay(table("a"))
    push(quick, [*loads("a", -2), *loads("b", 0), *loads("c", 0), *loads("d", 0)])
    assert found(quick, *NOON) == [("freshness", "a")]
    assert found(quick, *at(2)) == [("freshness", "a"), ("ingestion", "b", "b", "c", "d")]
    push(quick, loads("b", 2, 2))
    assert found(quick, *at(2, 12)) == [("freshness", name) for name in "acd"]
    assert len(incidents(quick)) == 3


def test_events_that_are_pushed_a_day_later_are_not_late_before_that(quick):
    quick.replay(table("orders"))
    for first, last in ((-30, -4), (-3, -3), (-2, -2), (-1, -1)):
        push(quick, loads("orders", last, first))
        newest = "number = (SELECT max(number) FROM run)"
        quick.query(f"UPDATE run SET ended_at = {when(last, 2) + 23 * HOUR} WHERE {newest}")
    assert found(quick, *NOON) == []
    assert found(quick, *at(1, 12)) == [("freshness", "orders")]


def project(work, name="shop", **settings):
    return "-c", work.write(f"{name}/ingest.yml", {"project_name": name, "monitor": settings})


def test_a_rules_incident_is_closed_only_under_its_project(work, anywhere):
    anywhere.replay([*table("orders"), *counts("orders", 1000)])
    rules = project(anywhere, rules=[{"name": "large", "min_rows": 5000}])
    assert found(anywhere, *rules, *NOON) == [("volume", "orders")]
    for others in ((), project(anywhere, "other")):
        assert found(anywhere, *others, *NOON) == []
    assert len(incidents(work)) == 1
    assert "project shop have open incidents" in anywhere.cli("monitor", *NOON).stderr
    anywhere.cli("monitor", *project(anywhere), *NOON)
    assert not incidents(work)


@pytest.mark.parametrize(
    "settings",
    [
        {"learn": False},
        {"do_not_learn": [{"checks": ["freshness"]}]},
        {"rules": [{"name": "weekly", "max_age": "7 days"}]},
        {"rules": [{"name": "daily", "max_age": "25 hours"}]},
    ],
)
def test_a_call_without_a_project_does_not_fight_with_one(quick, settings):
    quick.replay([*late("source"), *late("mart", "source")])
    flags = project(quick, **settings)
    quick.cli("monitor", *NOON)
    quick.cli("monitor", *flags, *NOON)
    runs = quick.runs()
    assert "project shop turn off" in quick.cli("monitor", *NOON).stderr
    quick.cli("monitor", *flags, *NOON)
    assert quick.runs() == runs
    assert len(incidents(quick)) == ("daily" in str(settings))
    quick.cli("monitor", *project(quick), *NOON)
    assert found(quick, *NOON) == [("freshness", "source", "mart")]


def test_a_rule_on_metadata_keeps_its_incident_while_tables_are_mended(quick):
    quick.replay([*table("a"), *table("b")])
    rules = project(quick, rules=[{"name": "described", "has": ["description"]}])
    (before,) = quick.json("monitor", *rules)
    assert incidents(quick)[before["incident"]]["entities"] == [urn("a"), urn("b")]
    quick.replay([entry(urn("a"), "datasetProperties", {"description": "Mended."})])
    (after,) = quick.json("monitor", *rules)
    assert (after["urn"], after["incident"]) == (urn("b"), before["incident"])


def test_a_time_that_cannot_be_judged_is_refused(quick):
    assert "is not a time" in quick.cli("monitor", "--at", "soon", code=2).stderr
    assert "1970" in quick.cli("monitor", "--at", iso_time(-HOUR), code=2).stderr


@pytest.mark.parametrize(("days", "is_missed"), [([0], False), ([0, 0.1], False), ([-9, 0], True)])
def test_a_recipe_that_was_run_on_one_day_is_not_expected_again(quick, days, is_missed):
    for _ in days:
        quick.replay(loads("orders", 0))
    date_runs(quick, *days)
    assert found(quick, *at(40)) == [("ingestion", "orders", "orders")] * is_missed


def test_a_column_that_is_missing_downstream_too_has_one_cause(quick):
    def with_column(column, name, *reads):
        kind = {"type": {"com.linkedin.schema.NumberType": {}}}
        schema = {
            "schemaName": name,
            "platform": "urn:li:dataPlatform:postgres",
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": [{"fieldPath": column, "nativeDataType": "int", "type": kind}],
        }
        return [*table(name, *reads), entry(urn(name), "schemaMetadata", schema)]

    chain = [("key", "source"), ("key", "mart", "source"), ("id", "b", "mart"), ("key", "c", "b")]
    quick.replay([each for link in chain for each in with_column(*link)])
    rules = project(quick, rules=[{"name": "keyed", "columns": ["id"]}])
    assert found(quick, *rules) == [("schema", "c"), ("schema", "source", "mart")]
    assert len(incidents(quick)) == 2
