"""`delete` and `prune`."""

import json
import time

import pytest

from ingest.catalog.store.runs import iso_time, now
from ingest.catalog.store.tables import metadata
from tests.support.shop import (
    CLEAN,
    DAY,
    JOB,
    RAW,
    TIME,
    described,
    profiled,
    reads,
    shop,
    tagged,
    used,
)
from tests.support.workspace import entry, urn

T, HIVE, DEV = urn("t"), urn("h", "hive"), urn("d").replace("PROD", "DEV")
OUTER, INNER = "urn:li:container:outer", "urn:li:container:inner"


def series(work, aspect):
    records = json.loads(work.export())
    return [
        (record["aspect"]["json"]["timestampMillis"] - TIME) // DAY
        for record in records
        if record["aspectName"] == aspect
    ]


def all_that_is_stored(work):
    rows = [work.query(f'SELECT * FROM "{table}"') for table in metadata.tables]
    files = [file.read_bytes() for file in work.folder.glob("catalog-*.db*") if file.is_file()]
    return repr([rows, files])


def test_a_soft_delete_hides_until_a_source_lists_it_again(work):
    records = [described(T, "Kept"), entry(T, "status", {"removed": False})]
    work.replay(records)
    assert "Add --yes" in work.cli("delete", T, code=2).output
    work.cli("delete", T, "--dry-run")
    assert not work.removed(T) and len(work.runs()) == 1
    work.cli("delete", "--urn", T, "--yes")
    assert work.removed(T) and work.get(T)["datasetProperties"] == {"description": "Kept"}
    work.replay([tagged(T, "a")], name="notes")
    assert work.removed(T)
    work.replay(records)
    assert not work.removed(T)


def test_a_hard_delete_takes_series_and_references_and_rolls_back(work):
    work.replay([*shop(), used(CLEAN, 5), profiled(CLEAN, 1), reads(T, CLEAN, RAW, a="id")])
    before = work.export()
    shown = work.cli("delete", CLEAN, "--hard", "--dry-run").output
    assert "1 entity, 2 time-series values and 2 references" in shown
    done = work.json("delete", CLEAN, "--hard", "--yes")
    assert b"shop.orders" not in work.export()
    assert [up["dataset"] for up in work.get(T)["upstreamLineage"]["upstreams"]] == [RAW]
    assert work.get(JOB)["dataJobInputOutput"]["outputDatasets"]
    work.rollback(done)
    assert work.export() == before


def test_a_tag_that_is_only_referred_to_can_be_hard_deleted(work):
    work.replay([tagged(urn(f"t{n}"), "old", f"own{n}") for n in range(3)])
    assert "--hard" in work.cli("delete", "urn:li:tag:old", "--yes", code=1).output
    assert work.json("delete", "urn:li:tag:old", "--hard", "--yes")["references"] == 3
    assert work.tags(urn("t1")) == ["own1"] and work.json("search", "old")["total"] == 0
    assert work.json("search", "--tag", "own1")["total"] == 1


@pytest.fixture
def estate(work):
    work.replay([described(T), described(DEV), entry(T, "container", {"container": INNER})])
    boxes = [entry(box, "containerProperties", {"name": box[17:]}) for box in (OUTER, INNER)]
    inside = entry(INNER, "container", {"container": OUTER})
    work.replay([reads(HIVE, T), *boxes, inside], name="other")
    return work


def test_filters_choose_just_what_all_of_them_match(estate):
    for words, wanted in [
        ("--platform hive", {HIVE}),
        ("--env dev", {DEV}),
        ("--platform sqlite --env PROD", {T}),
        ("--entity-type container", {OUTER, INNER}),
        ("--container outer", {OUTER, INNER, T}),
        ("--pipeline main", {T, DEV}),
        ("--platform oracle", set()),
    ]:
        assert {*estate.json("delete", *words.split(" "), "--dry-run")["urns"]} == wanted, words
    assert estate.json("delete", "--platform", "sqlite", "--hard", "--yes")["references"] == 1
    assert estate.urns() == {HIVE} and estate.get(HIVE)["upstreamLineage"]["upstreams"] == []


def test_an_unknown_or_empty_filter_never_widens_a_delete(estate):
    before = estate.export()
    for words in (
        [],
        ["--platform", ""],
        ["--platform", "hive", "--filter", "enviroment=DEV"],
        ["--platform", "hive", "--filter", "env"],
        ["--platform", "hive", "--env", "DEVV"],
        ["--platform", "hive", "--type", "datset"],
        ["--platform", "hive", "--pipeline", "mian"],
        ["--platform", "hive", "--schema", "x"],
        ["--platform", "hive", "--start", "2020-01-01"],
        ["--platform", "hive", "--aspect", "ownership"],
        ["--platform", "hive", "--aspect", ""],
        ["--platform", "hive", T],
    ):
        estate.cli("delete", *words, "--hard", "--yes", code=2)
    for pattern in ("%", "*", "hiv_"):
        assert estate.json("delete", "--platform", pattern, "--yes")["urns"] == []
    assert estate.export() == before


def test_time_series_go_by_aspect_and_range(work):
    work.replay([described(T), *(make(T, 1, day) for day in range(4) for make in (used, profiled))])
    window = ("--start", iso_time(TIME + DAY), "--end", iso_time(TIME + 3 * DAY))
    done = work.json("delete", T, "--aspect", "datasetProfile", *window, "--yes")
    assert series(work, "datasetProfile") == [0, 3] and done["series_values"] == 2
    assert series(work, "datasetUsageStatistics") == [0, 1, 2, 3]
    work.rollback(done)
    assert series(work, "datasetProfile") == [0, 1, 2, 3]
    work.cli("delete", "--platform", "sqlite", "--aspect", "all", "--yes")
    assert [*work.get(T)] == ["datasetProperties"]


def test_prune_really_erases_what_was_hard_deleted(work):
    secret = urn("layoffs")
    work.replay([described(secret, "confidential"), used(secret, 3), reads(T, secret, RAW)])
    work.cli("edit", secret, "--add-link", "https://wiki.example/confidential")
    done = work.json("delete", secret, "--hard", "--yes")
    state = work.export()
    assert "cannot be undone" in work.cli("prune", code=2).output
    assert "confidential" in all_that_is_stored(work)
    assert work.json("prune", "--yes")["erased"] == 1
    stored = all_that_is_stored(work)
    assert "layoffs" not in stored and "confidential" not in stored and work.export() == state
    assert "prune" in work.cli("rollback", "--run-id", done["run_id"], "--yes", code=1).output


def test_prune_shortens_history_and_series_and_keeps_the_rest(work):
    old = work.replay([described(T, "first words"), profiled(T, 1), profiled(T, 2, day=9)])
    work.replay([described(T, "second")])
    time.sleep(0.002)
    cutoff = iso_time(now())
    time.sleep(0.002)
    new = work.replay([described(T, "third")])
    ages = ("--history", cutoff, "--series", iso_time(TIME + DAY))
    rehearsed = work.json("prune", *ages, "--dry-run")
    assert series(work, "datasetProfile") == [0, 9]
    assert work.json("prune", *ages, "--yes") | {"run_id": None} == rehearsed
    assert series(work, "datasetProfile") == [9] and "first words" not in all_that_is_stored(work)
    assert [version["version"] for version in work.json("timeline", T)] == ["1.0.1", "1.0.2"]
    assert work.cli("timeline", T).output.count("earlier history is pruned") == 1
    assert "pruned" in work.cli("get", T, "--as-of", "2024-01-01", code=1).output
    work.cli("rollback", "--run-id", old["run_id"], "--yes", code=1)
    work.rollback(new)
    assert work.get(T)["datasetProperties"] == {"description": "second"}


def test_a_repeated_delete_never_moves_on_to_a_namesake(work):
    table, node = urn("main.orders"), urn("shop.main.orders", "dbt")
    work.replay([described(table), described(node), described(urn("p.view.orders", "looker"))])
    assert "3 entities" in work.cli("delete", "orders", "--yes", code=2).output
    assert work.json("delete", "main.orders", "--yes")["urns"] == [table]
    assert work.json("delete", "main.orders", "--hard", "--yes")["urns"] == [table]
    work.cli("delete", "main.orders", "--hard", "--yes", code=1)
    assert node in work.urns()


def test_prune_refuses_a_time_in_the_future(work):
    work.replay([described(T), profiled(T, 1)])
    assert "future" in work.cli("prune", "--series", "2999-01-01", "--yes", code=2).output
