"""`ingest status`: what is broken, what it hits, and who was told."""

from ingest.api.provenance import Provenance
from ingest.catalog.problems import reach, status
from ingest.catalog.store.runs import start_run
from tests.support.dbt import artifact, model, node, project, source
from tests.support.identified import identified
from tests.support.monitored import DAY, HOUR, result, table, when
from tests.support.problems import fail, names, owners, publish
from tests.support.shop import (
    CLEAN,
    RAW,
    described,
    downstream_of_raw,
    owned,
    reads,
    schema,
    shop,
    used,
)
from tests.support.workspace import entry, urn

BELOW_RAW = ["Finance", "shop.orders", "sum_up", "shop.revenue", "Revenue by day"]


def kinds(work, *flags):
    return [(each["kind"], each["severity"]) for each in work.json("status", *flags)]


def test_when_all_is_well_it_says_what_that_rests_on(anywhere):
    anywhere.replay([*shop(), *result("unique", "shop.orders", when(0), "SUCCESS")])
    output = anywhere.cli("status", "--fail-on", "any").output
    assert "Nothing is known to be wrong" in output
    assert "1 pipeline, none failed or overdue" in output
    assert "1, of which none failed" in output
    assert anywhere.json("status") == []


def test_failures_in_a_row_are_one_problem_until_a_run_publishes(anywhere):
    anywhere.replay(shop())
    first, last = fail(anywhere), fail(anywhere)
    (problem,) = anywhere.json("status")
    assert problem["id"] == f"run:{first['run_id']}"
    assert problem["run_id"] == last["run_id"]
    assert "shop.orders" in names(problem)
    assert owners(problem) == ["analyst", "engineer"]
    assert "Failed run: The pipeline main failed" in anywhere.cli("status").output
    anywhere.cli("status", "--fail-on", "failed-run", code=4)
    anywhere.cli("status", "--fail-on", "failed-test")

    anywhere.replay(shop())
    assert anywhere.json("status") == []
    (over,) = anywhere.json("status", "--since", "1h", "--fail-on", "any")
    assert (over["id"], over["resolved"]) == (problem["id"], True)


def test_a_partial_run_is_a_warning_and_a_killed_one_an_error(work):
    work.replay([*shop(), {"entityUrn": "nonsense"}], code=3)
    assert kinds(work) == [("failed run", "warning")]
    work.cli("status", "--fail-on", "error")
    with work.open() as catalog, catalog.database.writing() as connection:
        start_run(connection, "cut-short", "main", Provenance())
    assert [each["title"] for each in work.json("status")] == ["The pipeline main was killed"]


def test_a_failure_lasts_while_the_next_run_is_under_way(work):
    failed = fail(work)
    with work.open() as catalog, catalog.database.lock("main"):
        with catalog.database.writing() as connection:
            start_run(connection, "under-way", "main", Provenance())
        assert [each.run_id for each in catalog.status(None)] == [failed["run_id"]]


def test_a_nightly_pipeline_that_missed_last_night_is_missing_this_morning(work):
    for _ in range(8):
        work.replay([described(RAW)])
    assert work.json("status") == []
    work.query(f"UPDATE run SET started_at = started_at - (8 - number) * {DAY} - {23 * HOUR}")
    assert work.json("status") == []
    work.query(f"UPDATE run SET started_at = started_at - {6 * HOUR}")
    (problem,) = work.json("status")
    assert problem["kind"] == "missing run"
    assert problem["details"] == ["It ran about every day, and has not for 29 hours."]
    assert names(problem) == ["shop.raw_orders"]


def test_a_dropped_column_hits_by_the_lineage_that_its_own_run_removed(anywhere):
    publish(anywhere, shop())
    rest = [each for each in downstream_of_raw() if each["aspectName"] != "upstreamLineage"]
    run = publish(anywhere, [schema(RAW, "id", "note"), *rest])
    (problem,) = anywhere.json("status")
    assert problem["title"] == "shop.raw_orders (sqlite) loses the column amount"
    assert names(problem) == ["Finance", "shop.orders", "shop.revenue", "Revenue by day"]
    assert owners(problem) == ["analyst", "engineer"]
    anywhere.rollback(run)
    assert anywhere.json("status") == []
    anywhere.restore(run)
    assert kinds(anywhere) == [("breaking change", "error")]


def test_a_breaking_change_goes_when_it_is_old_or_mended(work):
    publish(work, shop())
    publish(work, [schema(RAW, "id", "amount"), *downstream_of_raw()])
    assert kinds(work) == [("breaking change", "warning")]
    work.query(f"UPDATE run SET ended_at = ended_at - {2 * DAY}")
    assert kinds(work) == []
    assert kinds(work, "--since", "3d") == [("breaking change", "warning")]
    publish(work, shop())
    assert kinds(work, "--since", "3d") == []


def test_what_was_not_downstream_then_is_not_hit(work):
    publish(work, shop())
    publish(work, downstream_of_raw())
    work.replay([reads(urn("later"), CLEAN), owned(urn("later"), "newcomer")], name="other")
    (problem,) = work.json("status")
    assert problem["title"] == "shop.raw_orders (sqlite) is removed"
    assert names(problem) == BELOW_RAW
    assert "newcomer" not in owners(problem)


def test_a_run_that_drops_many_tables_is_one_short_problem(work, monkeypatch):
    work.replay([e for n in range(150) for e in table(f"reader{n}", f"t{n}")], name="readers")
    publish(work, [described(urn(f"t{n}")) for n in range(151)])
    publish(work, [described(urn("t150"))])
    (problem,) = work.json("status")
    assert problem["title"] == "The pipeline main published 150 breaking changes"
    assert problem["details"][-1] == "... and 130 more"
    assert (len(problem["hits"]), problem["hit_count"], problem["more_hits"]) == (100, 150, False)
    assert len(work.cli("status").output.splitlines()) < 20
    monkeypatch.setattr(reach, "MAX_FOLLOWED", 120)
    assert "and 115 more at least" in work.cli("status").output


def test_a_failed_test_is_one_problem_with_or_without_a_monitor(anywhere):
    failing = result("unique", "shop.raw_orders", when(0), "FAILURE")
    warning = result("accepted", "shop.revenue", when(0), "SUCCESS", severity="LOW")
    run = anywhere.replay([*shop(), *failing, *warning])
    assert "`ingest status`" in run["output"]
    before = anywhere.json("status")
    assert kinds(anywhere) == [("failed test", "error"), ("failed test", "warning")]
    assert names(before[0]) == BELOW_RAW
    anywhere.cli("monitor")
    after = anywhere.json("status")
    assert all(each["incident"] for each in after)
    assert [each | {"incident": None} for each in after] == before

    anywhere.replay([*shop(), *result("unique", "shop.raw_orders", when(1), "SUCCESS"), *warning])
    assert kinds(anywhere) == [("failed test", "warning")]


def test_past_a_limit_failed_tests_are_counted(work, monkeypatch):
    monkeypatch.setattr(status, "MAX_LISTED", 2)
    tests = [e for n in range(5) for e in result(f"t{n}", "shop.orders", when(0), "FAILURE")]
    work.replay([*shop(), *tests])
    assert [each["title"] for each in work.json("status")][2:] == [
        "And 3 more, which are not listed"
    ]


def test_an_incident_says_who_was_told(work):
    work.replay(shop())
    with work.open() as catalog:
        catalog.raise_incident("ann", RAW, "Half of \x1b[31mMonday", "", "VOLUME")
    (problem,) = work.json("status")
    rows = [
        ("data-team", 500, "NULL"),
        ("pager", "NULL", "'refused'"),
        ("data-team", 1000, "NULL"),
    ]
    for number, (recipient, sent_at, error) in enumerate(rows):
        work.query(
            "INSERT INTO message (number, reader, problem, recipient, json, created_at, sent_at, "
            f"attempts, error) VALUES ({number}, 'r', '{problem['id']}', '{recipient}', '{{}}', 1, "
            f"{sent_at}, 1, {error})"
        )
    assert work.json("status")[0]["told"] == [
        {"recipient": "data-team", "sent_at": "1970-01-01T00:00:01.000Z", "error": None},
        {"recipient": "pager", "sent_at": None, "error": "refused"},
    ]
    output = work.cli("status").output
    assert "Not told pager: refused" in output
    assert "\\x1b[31mMonday, on shop.raw_orders (sqlite)" in output


def test_a_pushed_incident_needs_no_title_or_entity_or_valid_finding(work):
    stamp = {"time": 0, "actor": "urn:li:corpuser:x"}
    info = {"type": "CUSTOM", "entities": [], "created": stamp}
    info["status"] = {"state": "ACTIVE", "lastUpdated": stamp}
    finding = {"urn": RAW, "check": "job", "message": "", "expected": "", "seen": "", "since": 5}
    bodies = {"incidentInfo": info, "findingInfo": finding}
    work.replay([entry("urn:li:incident:a", name, body) for name, body in bodies.items()])
    assert "Incident: An incident" in work.cli("status").output


def test_doctor_names_the_most_used_tables_that_lack_curation(work):
    work.replay([*shop(), used(urn("shop.revenue"), 40), used(RAW, 3)])
    found = work.json("doctor")
    assert [(each["name"], each["uses"]) for each in found["without_owners"]] == [
        ("shop.revenue", 40),
        ("shop.raw_orders", 3),
    ]
    assert len(found["without_descriptions"]) == 3
    output = work.cli("doctor").output
    assert "without  shop.revenue (sqlite)  used 40 times" in output
    assert "ingest status" not in output
    fail(work)
    assert "1 problem with runs or data: see `ingest status" in work.cli("doctor").output


def test_stale_dbt_sources_hit_their_models_and_exposures(work):
    sources = source("late"), source("slow")
    orders = model("orders", "select id from db.s.late", sources[0], meta={"owner": "olga"})
    board = node("exposure.shop.weekly", "model.shop.orders", type="dashboard")
    results = [
        {"unique_id": each["unique_id"], "status": verdict}
        for each, verdict in zip(sources, ("error", "warn"), strict=True)
    ]
    path = work.write("sources.json", artifact("sources", 3, results=results))
    work.run(project(work, *sources, orders, board, sources_path=str(path)))
    problem, _ = work.json("status")
    assert problem["title"].startswith("db.s.late")
    assert names(problem) == ["weekly", "db.s.orders"]
    assert owners(problem) == ["olga"]
    assert work.json("search", "--health", "upstream")["total"] == 2
    work.cli("monitor")
    assert kinds(work) == [("failed test", "error"), ("failed test", "warning")]


def test_a_dropped_dbt_model_hits_the_exposure_that_named_it(work):
    raw, board = source("raw"), "exposure.shop.weekly"
    orders = model("orders", "select id from db.s.raw", raw)
    work.run(project(work, raw, orders, node(board, "model.shop.orders", type="dashboard")))
    work.run(project(work, raw, node(board, type="dashboard")), flags=["--allow-removals"])
    assert [names(each) for each in work.json("status")] == [["weekly"]]


def test_a_rename_breaks_what_reads_the_old_name(work):
    work.run(identified(a="1 id", b="2 id email=7"))
    work.replay(table("reader", "a"), name="readers")
    work.run(identified(c="1 id", b="2 id mail=7"))
    (problem,) = work.json("status")
    assert problem["details"] == [
        "a (sqlite) is renamed to c (sqlite)",
        "b (sqlite) has the column email renamed to mail",
    ]
    assert names(problem) == ["reader"]
