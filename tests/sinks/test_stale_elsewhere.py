"""Stale removal in a DataHub server and in a file."""

import pytest

from tests.support.samples import described
from tests.support.workspace import messages, step, urn

TABLES = "".join(f"CREATE TABLE t{n} (id INT);" for n in range(8))


def shop(**options):
    stateful = {"enabled": True} | options.pop("stateful", {})
    return step("sqlite", database="shop.db", stateful_ingestion=stateful, **options)


@pytest.fixture
def listed(work, gms):
    work.sql(TABLES)
    work.run(shop(), sink=gms.sink())
    work.sql("DROP TABLE t0")


def test_a_dropped_table_is_removed_once_and_can_come_back(work, gms, listed):
    report = work.run(shop(), sink=gms.sink())
    assert (
        gms.removed() == {urn("main.t0")} == set(report["stale"])
        and "Removed   1" in report["output"]
    )
    assert work.run(shop(), sink=gms.sink())["removed"] == 0
    work.sql("CREATE TABLE t0 (id INT)")
    work.run(shop(), sink=gms.sink())
    assert gms.removed() == set() and work.urns() == set()


def test_a_file_gets_the_removals_too(work):
    def removed(count):
        source = step(
            "file",
            path=str(work.write("in.json", described(count))),
            stateful_ingestion={"enabled": True},
        )
        statuses = (e for e in work.to_file(source) if e["aspectName"] == "status")
        return {e["entityUrn"]: e["aspect"]["json"]["removed"] for e in statuses}

    assert [removed(count)[urn("t2")] for count in (3, 2, 3)] == [False, True, False]


def test_a_dry_run_previews_and_writes_nothing(work, gms, listed):
    sent, stored = len(gms.applied), work.catalog.read_bytes()
    assert work.run(shop(), sink=gms.sink(), flags=["--dry-run"])["stale"] == [urn("main.t0")]
    assert len(gms.applied) == sent and work.catalog.read_bytes() == stored
    assert work.run(shop(), sink=gms.sink())["removed"] == 1


def test_a_first_dry_run_makes_no_catalog(work, gms):
    work.sql(TABLES)
    work.run(shop(), sink=gms.sink(), flags=["--dry-run"])
    assert not gms.applied and not work.catalog.exists()


@pytest.mark.parametrize("left", [0, 1])
def test_a_suspicious_drop_sends_nothing(work, gms, listed, left):
    work.sql("".join(f"DROP TABLE t{n};" for n in range(1 + left, 8)))
    sent, source = len(gms.applied), shop(stateful={"fail_safe_threshold": 50})
    assert "--allow-removals" in work.run(source, sink=gms.sink(), code=1)["error"]
    assert len(gms.applied) == sent
    work.run(source, sink=gms.sink(), flags=["--allow-removals"])
    assert len(gms.removed() - {u for u in gms.aspects if "container" in u}) == 8 - left


def test_what_is_filtered_stays_until_removals_are_allowed(work, gms, listed):
    source = shop(table_pattern={"allow": ["main.t[^1]"]})
    for _ in range(2):
        assert "Filtered out but kept" in messages(work.run(source, sink=gms.sink()))
    assert gms.removed() == {urn("main.t0")}
    work.run(source, sink=gms.sink(), flags=["--allow-removals"])
    assert gms.removed() == {urn("main.t0"), urn("main.t1")}


@pytest.mark.parametrize(("status", "code"), [(503, 1), (422, 3)])
def test_a_removal_that_did_not_arrive_is_sent_again(work, gms, listed, status, code):
    gms.refuses = lambda proposal: proposal["entityUrn"] == urn("main.t0") and status
    work.run(shop(), sink=gms.sink(retry_max_times=0), code=code)
    gms.refuses = lambda _: None
    work.run(shop(), sink=gms.sink())
    assert gms.removed() == {urn("main.t0")}


def test_what_another_pipeline_lists_there_stays(work, gms):
    work.sql(TABLES)
    for name in ("one", "two"):
        work.run(shop(), sink=gms.sink(), name=name)
    work.sql("DROP TABLE t0")
    assert [work.run(shop(), sink=gms.sink(), name=name)["removed"] for name in ("one", "two")] == [
        0,
        1,
    ]


def test_each_destination_has_its_own_state(work, gms, listed):
    assert not any(e["aspect"]["json"].get("removed") for e in work.to_file(shop()))
    assert f"earlier it wrote to DataHub at {gms.url}" in messages(work.read_json("report.json"))
    assert work.run(shop(), sink=gms.sink())["removed"] == 1


@pytest.mark.parametrize(
    ("option", "later"),
    [
        ({"remove_stale_metadata": False}, 1),
        ({"ignore_new_state": True}, 1),
        ({"ignore_old_state": True}, 0),
    ],
)
def test_removal_can_be_put_off_or_forgotten(work, gms, listed, option, later):
    assert work.run(shop(stateful=option), sink=gms.sink())["removed"] == 0
    assert work.run(shop(), sink=gms.sink())["removed"] == later
