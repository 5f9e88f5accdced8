"""`ingest pipeline`: list, rename and retire."""

import json
import shlex
import time
from datetime import UTC, datetime

import pytest

from tests.support import shop
from tests.support.workspace import Workspace, messages, step, urn

SHOP = step("sqlite", path="shop.db")
COUNTING = """
from ingest import Source, dataset
class Counting(Source):
    def read(self, ctx):
        ctx.state["n"] = ctx.state.get("n", 0) + 1
        yield dataset("sqlite", "counted", description=str(ctx.state["n"]))
"""


@pytest.fixture(autouse=True)
def tables(work):
    work.sql("".join(f"create table {name} (id int);" for name in ("a", "b", "gone")))


def change(work, *words):
    return work.json("pipeline", *words, "--yes")


def statuses(work):
    return {each["pipeline"]: each["status"] for each in work.json("pipeline", "list")}


def prune_everything(work):
    time.sleep(0.01)
    work.cli("prune", "--history", datetime.now(UTC).isoformat(), "--yes")


@pytest.mark.parametrize("pruned", [False, True])
def test_a_new_pipeline_gets_the_command_that_ends_the_ghosts(work, pruned):
    work.run(SHOP, step("add_tags", tags=["old"]), name="old")
    work.sql("drop table gone")
    hint = messages(work.run(SHOP, name="new")).rpartition(": ")[2]
    assert hint == "ingest pipeline rename old new"
    if pruned:
        prune_everything(work)
    before = work.export()
    renamed = work.json(*shlex.split(hint)[1:], "--yes")
    assert work.tags("a") == []
    assert statuses(work) == {"old": "renamed", "new": "active"}
    later = work.run(SHOP, name="new")
    assert later["warnings"] == []
    assert work.removed("gone")
    work.rollback(later)
    work.rollback(renamed)
    assert work.export() == before
    assert statuses(work) == {"old": "active", "new": "active"}


def test_a_table_that_the_new_name_has_dropped_goes_with_the_rename(work):
    work.run(SHOP, name="old")
    work.run(SHOP, name="new")
    work.sql("drop table gone")
    work.run(SHOP, name="new")
    change(work, "rename", "old", "new")
    assert work.removed("gone")


def test_a_rename_ahead_of_the_recipe_changes_nothing_and_revives_nothing(work):
    work.run(SHOP, step("add_tags", tags=["old"]), name="old")
    work.sql("drop table gone")
    work.run(SHOP, step("add_tags", tags=["old"]), name="old")
    before = work.export()
    work.cli("pipeline", "rename", "old", "new")
    assert work.export() == before
    assert {by["pipeline"] for fact in work.json("blame", "a") for by in fact["by"]} == {"new"}
    assert work.json("search", "--pipeline", "new", "--type", "dataset")["total"] == 2
    prune_everything(work)
    assert work.export() == before
    work.sql("drop table b")
    work.run(SHOP, name="new")
    assert [work.removed(name) for name in ("a", "b", "gone")] == [False, True, True]
    assert work.tags("a") == []


def test_runs_from_before_a_rename_still_roll_back(work):
    work.run(SHOP, name="old")
    before = work.export()
    slip = work.run(SHOP, step("add_tags", tags=["slip"]), name="old")
    change(work, "rename", "old", "middle")
    change(work, "rename", "middle", "new")
    work.rollback(slip)
    assert work.export() == before


@pytest.mark.parametrize("pruned", [False, True])
def test_state_goes_with_a_rename_and_ends_with_a_retirement(work, pruned):
    work.write("plugins/counting.py", COUNTING)

    def count(name):
        if pruned and work.runs():
            prune_everything(work)
        work.run(step("counting"), name=name)
        return work.get("counted")["datasetProperties"]["description"]

    assert [count("old"), count("old")] == ["1", "2"]
    change(work, "rename", "old", "new")
    assert count("new") == "3"
    change(work, "retire", "new")
    assert count("new") == "1"


def test_a_prune_keeps_the_state_that_was_handed_on_when_the_old_name_runs_again(work):
    work.write("plugins/counting.py", COUNTING)
    for _ in range(2):
        work.run(step("counting"), name="old")
    change(work, "rename", "old", "new")
    work.run(step("counting"), name="old")
    prune_everything(work)
    work.run(step("counting"), name="new")
    assert work.get("counted")["datasetProperties"]["description"] == "3"


def test_a_log_goes_on_under_its_new_name(work):
    def log(name, sql, day):
        path = work.write("log.jsonl", {"query": sql, "timestamp": 1_700_000_000 + day * 86_400})
        work.run(step("sql-queries", query_file=str(path), platform="hive"), name=name)
        return [edge["dataset"] for edge in work.get("d.t")["upstreamLineage"]["upstreams"]]

    log("old", "insert into d.t select * from d.a", 0)
    change(work, "rename", "old", "new")
    assert len(log("new", "insert into d.t select * from d.b", 1)) == 2
    assert log("new", "create table d.t as select * from d.c", 2) == [urn("d.c", "hive")]


@pytest.mark.parametrize("pruned", [False, True])
def test_a_retirement_withdraws_just_what_the_pipeline_said(work, pruned):
    work.run(SHOP, step("add_tags", tags=["old"]), name="old")
    work.sql("drop table gone")
    work.run(SHOP, step("add_tags", tags=["other"]), name="other")
    work.replay([shop.tagged(urn("main.a"), "event")], name="events")
    if pruned:
        prune_everything(work)
    before = work.export()
    retired = [change(work, "retire", name) for name in ("old", "events")]
    assert work.tags("a") == ["other"]
    assert work.removed("gone")
    assert [*work.fields("gone")] == ["id"]
    assert statuses(work) == {"old": "retired", "events": "retired", "other": "active"}
    for run in retired:
        work.rollback(run)
    assert work.export() == before


def test_a_change_is_shown_and_confirmed_first(work):
    work.run(SHOP, name="old")
    before = work.export(), work.runs()
    assert "- urn:li:dataset" in work.cli("pipeline", "retire", "old", "--dry-run").output
    assert "--yes" in work.cli("pipeline", "retire", "old", code=2).output
    assert (work.export(), work.runs()) == before


def test_doctor_forgets_a_retired_pipeline(work):
    work.run(step("sqlite", path="missing.db"), name="typo", code=1)
    assert len(work.json("doctor")["stopped"]) == 1
    change(work, "retire", "typo")
    assert work.json("doctor")["stopped"] == []


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("rename olld new", 1, "Did you mean `old`"),
        ("rename old old", 2, "the same"),
        ("rename old @ann", 2, "starts with no space or @"),
        ("retire @ann", 2, "starts with no space or @"),
        ("retire old --system x", 1, "nothing from a system"),
        ("retire former", 2, "already renamed to old"),
    ],
)
def test_a_slip_is_refused(work, words, code, message):
    work.run(SHOP, name="former")
    change(work, "rename", "former", "old")
    work.cli("edit", "a", "--add-tag", "x", "--as", "ann")
    assert message in work.cli("pipeline", *words.split(), "--yes", code=code).output


def test_a_pipeline_that_is_running_is_left_alone(work):
    work.run(SHOP, name="old")
    with work.open() as catalog, catalog.database.lock("old"):
        work.cli("pipeline", "rename", "old", "new", code=5)


def test_a_second_pipeline_in_use_gets_no_hint(work):
    for name in ("hourly", "nightly", "hourly"):
        work.run(SHOP, name=name)
    assert work.run(SHOP, name="nightly")["warnings"] == []


def test_the_commands_work_through_a_server(work, serve):
    work.run(SHOP, name="old")
    remote = Workspace(work.folder, serve().url)
    change(remote, "rename", "old", "new")
    assert remote.json("pipeline", "list") == work.json("pipeline", "list")
    retired = change(remote, "retire", "new")
    assert retired["changes"]["removed"] == 5
    remote.rollback(retired)
    assert not work.removed("a")


def test_stale_removal_in_another_sink_follows_a_rename(work):
    stateful = step("sqlite", path="shop.db", stateful_ingestion={"enabled": True})
    work.to_file(stateful, name="old")
    change(work, "rename", "old", "new")
    work.sql("drop table gone")
    removals = [e for e in work.to_file(stateful, name="new") if '"removed": true' in json.dumps(e)]
    assert [entry["entityUrn"] for entry in removals] == [urn("main.gone")]


def test_a_recipe_that_still_has_the_old_name_is_told(work):
    work.run(step("sqlite", path="shop.db"), name="old")
    work.cli("pipeline", "rename", "old", "new", "--yes")
    new = next(each for each in work.json("pipeline", "list") if each["pipeline"] == "new")
    assert new["systems"][0]["name"] == str(work.folder / "shop.db")
    assert "its new name is new" in messages(work.run(step("sqlite", path="shop.db"), name="old"))
