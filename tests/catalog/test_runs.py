import json
import time
from datetime import UTC, datetime

import pytest

from ingest.catalog.store.tables import metadata
from tests.support.workspace import counts, entry, messages, step, urn

TABLES = "".join(f"CREATE TABLE {name} (id INT);" for name in "abcdef")


def shop(**config):
    return step("sqlite", path="shop.db", stateful_ingestion={"enabled": True}, **config)


def described(text, **more):
    return [entry(urn("main.a"), "datasetProperties", {"description": text, **more})]


def row_counts(work):
    return {name: work.query(f"SELECT count(*) FROM {name}")[0][0] for name in metadata.tables}


@pytest.fixture(autouse=True)
def tables(work):
    work.sql(TABLES)


def test_two_recipes_tag_one_table_and_each_owns_only_its_tag(work):
    work.run(shop(), step("add_tags", tags=["one", "both"]), name="first")
    work.run(shop(), step("add_tags", tags=["two", "both"]), name="second")
    assert work.tags("a") == ["both", "one", "two"]
    work.run(shop(), name="first")
    assert work.tags("a") == ["both", "two"]


def test_an_unchanged_rerun_never_takes_a_field_back(work):
    work.replay(described("old"), name="first")
    work.replay(described("new"), name="second")
    work.replay(described("old"), name="first")
    work.replay(described("old", name="renamed"), name="first")
    assert work.get("a")["datasetProperties"] == {"description": "new", "name": "renamed"}


def test_an_identical_run_stores_only_its_record(work):
    profile = entry(urn("main.a"), "datasetProfile", {"timestampMillis": 5, "rowCount": 1})
    for _ in range(2):
        before = row_counts(work)
        listed, replayed = work.run(shop()), work.replay([*described("x"), profile], name="notes")
    assert (counts(listed), counts(replayed)) == ((0, 0, 8, 0), (0, 0, 1, 0))
    assert row_counts(work) == before | {"run": before["run"] + 2}


def test_a_dropped_table_is_soft_deleted_and_returns_with_a_rollback(work):
    work.run(shop())
    work.replay([*described("x"), entry(urn("main.a"), "status", {"removed": False})], name="notes")
    before = work.export()
    work.sql("DROP TABLE a")
    dropped = work.run(shop())
    assert counts(dropped) == (0, 0, 7, 1)
    assert work.removed("a") and "id" in work.fields("a")
    work.rollback(dropped)
    assert work.export() == before


def test_an_entity_lives_while_anybody_lists_it(work):
    work.sql(TABLES, "replica.db")
    work.run(shop(), step("add_tags", tags=["mine"]))
    work.run(step("sqlite", path="replica.db"), name="replica")
    work.sql("DROP TABLE a")
    work.run(shop(), step("add_tags", tags=["mine"]))
    assert not work.removed("a") and work.tags("a") == []


def test_with_stateful_ingestion_off_gone_entities_are_only_named(work):
    keeping = step("sqlite", path="shop.db", stateful_ingestion={"enabled": False})
    work.run(keeping)
    work.sql("DROP TABLE a")
    report = work.run(keeping)
    assert report["gone"] == [urn("main.a")] and urn("main.a") in report["output"]
    assert not work.removed("a")


def test_newly_filtered_entities_stay_until_removals_are_allowed(work):
    work.run(shop())
    narrowed = shop(table_pattern={"allow": ["main.[^a]"]})
    for _ in range(2):
        report = work.run(narrowed)
        assert report["kept"] == [urn("main.a")] and "--allow-removals" in messages(report)
    assert not work.removed("a")
    work.run(narrowed, flags=["--allow-removals"])
    assert work.removed("a") and work.run(narrowed)["warnings"] == []


@pytest.mark.parametrize(
    ("dropped", "threshold", "message"),
    [("abcdef", 100, "found nothing"), ("abc", 30, "3 of 8 entities (38%)")],
)
def test_a_suspicious_drop_publishes_nothing(work, dropped, threshold, message):
    source = shop()
    source["config"]["stateful_ingestion"]["fail_safe_threshold"] = threshold
    work.run(source)
    before = work.export()
    work.sql("".join(f"DROP TABLE {name};" for name in dropped))
    assert message in work.run(source, code=1)["error"]
    assert work.export() == before and work.runs()[0]["status"] == "failed"
    assert work.run(source, flags=["--allow-removals"])["changes"]["removed"] == len(dropped)


def test_an_unreadable_entity_is_kept_even_when_removals_are_allowed(work):
    work.sql("CREATE VIEW v AS SELECT id FROM a")
    work.run(shop())
    work.sql("DROP TABLE a")
    report = work.run(shop(), flags=["--allow-removals"], code=3)
    assert "no such table" in messages(report, "failures")
    assert work.removed("a") and not work.removed("v")
    assert work.runs()[0]["status"] == "partial"


def test_values_that_a_later_run_repeated_stay_and_the_rollback_says_so(work):
    work.run(shop())
    before = work.export()
    bad, repeat = (work.run(shop(), step("add_tags", tags=["oops"])) for _ in range(2))
    tagged = work.export()
    output = work.rollback(bad).output
    assert "6 of its values stay" in output and "--and-later" in output
    assert work.export() == tagged
    work.rollback(bad, "--and-later")
    assert work.export() == before
    work.restore(repeat)
    assert work.export() == tagged


def test_restore_brings_back_all_that_one_rollback_took(work):
    first, _ = work.replay(described("1")), work.replay(described("2"))
    work.rollback(first, "--and-later")
    assert work.export() == b"[]\n"
    assert [run["status"] for run in work.runs()] == ["rolled_back"] * 2
    work.restore(first)
    assert work.get("a")["datasetProperties"]["description"] == "2"
    assert [run["kind"] for run in work.runs("--all")] == ["restore", "rollback", "run", "run"]


def test_as_of_shows_what_was_visible_then_rollbacks_included(work):
    def moment():
        time.sleep(0.002)
        now = datetime.now(UTC).isoformat()
        time.sleep(0.002)
        return now

    start = moment()
    work.replay(described("1"))
    second = work.replay(described("2"))
    then = moment()
    work.rollback(second)
    assert work.get("a", "--as-of", then)["datasetProperties"] == {"description": "2"}
    assert work.get("a", "--as-of", moment())["datasetProperties"] == {"description": "1"}
    work.cli("get", urn("main.a"), "--as-of", start, code=1)


def test_changes_apply_to_the_writers_own_claim_only(work):
    work.run(shop(), step("add_tags", tags=["theirs"]))
    patch = [
        {"op": "add", "path": "/tags/urn:li:tag:mine", "value": {"tag": "urn:li:tag:mine"}},
        {"op": "remove", "path": "/tags/urn:li:tag:theirs"},
    ]
    work.replay([entry(urn("main.a"), "globalTags", patch, "PATCH")], name="notes")
    assert work.tags("a") == ["mine", "theirs"]
    work.replay([entry(urn("main.a"), "datasetKey", {}, "DELETE")], name="notes")
    assert work.tags("a") == ["theirs"]


def test_a_patch_that_cannot_apply_is_a_failure(work):
    patch = [{"op": "move", "path": "/tags"}]
    report = work.replay(
        [*described("x"), entry(urn("main.a"), "globalTags", patch, "PATCH")], code=3
    )
    assert "'move'" in messages(report, "failures")


def test_one_writer_decides_the_columns_and_others_may_tag_them(work):
    work.sql("ALTER TABLE a ADD COLUMN email TEXT")
    work.run(shop())
    schema = work.get("a")["schemaMetadata"]
    for field in schema["fields"]:
        field["globalTags"] = {"tags": [{"tag": "urn:li:tag:pii"}]}
    work.replay([entry(urn("main.a"), "schemaMetadata", schema)], name="notes")
    work.sql("ALTER TABLE a DROP COLUMN id")
    work.run(shop())
    assert {name: "globalTags" in f for name, f in work.fields("a").items()} == {"email": True}


def test_time_series_add_up_without_repeats_and_roll_back(work):
    def profiles(*times):
        return [entry(urn("x"), "datasetProfile", {"timestampMillis": t}) for t in times]

    work.replay(profiles(1, 2))
    second = work.replay(profiles(2, 3))
    assert json.loads(work.export()) == profiles(1, 2, 3)
    assert work.get(urn("x"), "-a", "datasetProfile") == {"datasetProfile": {"timestampMillis": 3}}
    work.rollback(second)
    assert json.loads(work.export()) == profiles(1, 2)


def test_a_fixed_run_id_is_numbered_when_it_is_used_again(work):
    ids = [work.run(shop(), run_id="nightly")["run_id"] for _ in range(3)]
    assert ids == ["nightly", "nightly-2", "nightly-3"]


def test_a_dry_run_writes_nothing(work):
    assert counts(work.run(shop(), flags=["--dry-run"])) == (8, 0, 0, 0)
    assert "no catalog" in work.cli("list-runs").output
    work.run(shop())
    before = row_counts(work), work.export()
    work.sql("DROP TABLE a")
    assert counts(work.run(shop(), flags=["--dry-run"])) == (0, 0, 7, 1)
    assert (row_counts(work), work.export()) == before
