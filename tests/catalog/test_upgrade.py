"""Catalogs of format 0001 in the states that its release could leave them in."""

import json
import re
import shlex

import yaml
from pyroaring import BitMap
from sqlalchemy import update

from ingest.catalog.store.bodies import digest_of, save_bodies
from ingest.catalog.store.tables import metadata, point
from ingest.pipeline.privacy import Privacy
from tests.support.monitored import result
from tests.support.shop import described, owned, tagged
from tests.support.workspace import PROJECT, entry, step, urn

A, B = urn("main.a"), urn("main.b")


def make_it_0001(work, *changes):
    """Take out all that format 0002 has added, after any `changes` in SQL."""
    with work.open() as catalog, catalog.database.writing() as connection:
        sql = connection.exec_driver_sql
        for (text,) in sql("SELECT DISTINCT json FROM statement").all():
            scope = f'"scope":"{json.loads(text).get("scope")}"'
            sql(f"UPDATE statement SET json = replace(json, ',{scope}', '')")
        for (text,) in sql("SELECT DISTINCT digest FROM point").all():
            if text.startswith("{"):
                digest = digest_of(text.encode())
                save_bodies(connection, [(digest, text)])
                connection.execute(update(point).filter_by(digest=text).values(digest=digest))
        for change in changes:
            sql(change)
        for name in ("by_former_writer", "by_kind", "by_scope", "with_state", "by_newest_event"):
            sql(f"DROP INDEX run_{name}")
        for name in ("position", "project_run"):
            sql(f"DROP INDEX run_by_{name}")
            sql(f"ALTER TABLE run DROP COLUMN {name}")
        for name in ("feed_note", "feed_gap", "feed_reader", "message", "holding"):
            sql(f"DROP TABLE {name}")
        sql("DROP INDEX listing_by_oldest")
        sql("DROP INDEX listing_by_expired")
        sql("DROP TABLE checkpoint")
        sql("DROP TABLE derived")
        sql("DROP TABLE move")
        sql("ALTER TABLE listing DROP COLUMN system_id")
        sql("ALTER TABLE listing DROP COLUMN column_ids")
        sql("ALTER TABLE run DROP COLUMN scope")
        sql("ALTER TABLE listing DROP COLUMN expired")
        sql("ALTER TABLE run DROP COLUMN former_writer")
        sql("ALTER TABLE run DROP COLUMN provenance")
        sql("ALTER TABLE listing DROP COLUMN scope")
        sql("ALTER TABLE delivered DROP COLUMN seq")
        sql("ALTER TABLE delivered DROP COLUMN scope")
        sql("ALTER TABLE entity DROP COLUMN kind")
        sql("DROP TABLE known_warning")
        sql("UPDATE ingest_format SET version_num = '0001'")


def test_an_unnamed_recipe_goes_on_as_its_writer_and_now_withdraws(work):
    work.sql("create table a (id int); create table b (id int)")

    def run(tag):
        steps = {
            "source": step("sqlite", path="shop.db"),
            "transformers": [step("add_tags", tags=tag)],
        }
        return work.run(work.write("shop.yml", yaml.safe_dump(steps)))

    run("old")
    before = work.export(), work.runs()
    make_it_0001(work)
    assert (work.export(), work.runs()) == before
    work.sql("drop table b")
    assert run("new")["pipeline"] == "sqlite:shop"
    assert work.tags(A) == ["new"]
    assert work.removed(B)


def test_a_pipeline_over_several_databases_loses_nothing(work, monkeypatch):
    recipe = work.recipe(step("sqlite", path="${DB}"))
    for name in "ab":
        work.sql(f"create table {name} (id int); create table {name}2 (id int)", f"{name}.db")
        monkeypatch.setenv("DB", f"{name}.db")
        work.run(recipe)
    make_it_0001(work)
    work.sql("drop table b2", "b.db")
    assert work.run(recipe)["changes"]["removed"] == 1
    assert work.removed("main.b2")


def test_recipes_that_were_one_writer_withdraw_only_their_own(work):
    def run(folder, names):
        terms = [{"name": name, "description": name} for name in names]
        work.write(f"{folder}/terms.yml", {"version": 1, "terms": terms})
        config = {"file": f"{folder}/terms.yml", "stateful_ingestion": stateful}
        source = step("datahub-business-glossary", **config)
        work.run(work.write(f"{folder}/r.yml", {"source": source, "pipeline_name": "both"}))

    stateful = {"enabled": False}
    for folder, names in (("eu", "ABCDE"), ("us", "XY"), ("eu", "ABCD"), ("us", "XY")):
        run(folder, names)
    make_it_0001(work)
    stateful = {}
    for _ in range(2):
        run("eu", "ABC")
        gone = [name for name in "ABCDEXY" if work.removed(f"urn:li:glossaryTerm:{name}")]
        assert gone == ["D", "E"]


def test_a_database_that_gets_a_writer_of_its_own_leaves_no_ghost(work, monkeypatch):
    def run_both(recipe):
        for name in "ab":
            monkeypatch.setenv("DB", f"{name}.db")
            work.run(recipe)

    for name in "ab":
        work.sql(f"create table {name} (id int); create table {name}2 (id int)", f"{name}.db")
    source = step("sqlite", path="${DB}")
    run_both(work.write("old.yml", {"source": source, "pipeline_name": "sqlite:r"}))
    make_it_0001(work)
    work.sql("drop table b2", "b.db")
    for _ in range(2):
        run_both(work.write("r.yml", {"source": source}))
    assert [name for name in ("a", "a2", "b", "b2") if work.removed(f"main.{name}")] == ["b2"]


def test_what_a_sheet_gave_can_be_taken_away(work):
    work.replay([tagged(A, "pii"), owned(A, "maya"), tagged(B, "gold")], name="sheet")
    before = work.export()
    make_it_0001(work, """UPDATE run SET report = replace(report, '"file"', '"csv-enricher"')""")
    assert work.export() == before
    work.write("sheet.csv", f'resource,tags,owners\n"{A}",pii,\n')
    work.run(step("csv-enricher", filename="sheet.csv"), name="sheet")
    assert {*work.get(A)} == {"globalTags"}
    assert work.urns() == {A}


def test_the_first_run_after_an_upgrade_that_changed_nothing_counts(work):
    for number in range(7):
        work.replay([described(A, f"text {number}")])
    make_it_0001(work, "UPDATE live_runs SET lifetime = 1")
    work.cli("delete", A, "--hard", "--yes")
    work.replay([tagged(A, "new")])
    assert {*work.get(A)} == {"globalTags"}


def test_a_catalog_that_a_lost_lock_has_wedged_recovers(work):
    work.replay([described(A, "first")])
    work.replay([described(A, "next")])
    live_runs = work.query("SELECT seqs FROM live_runs")[0][0]
    before = work.export()
    work.replay([described(A, "slow"), described(B, "slow")], run_id="slow")
    as_bytes = "decode('{}', 'hex')" if isinstance(work.catalog, str) else "x'{}'"
    make_it_0001(
        work,
        "UPDATE run SET seq = NULL, live = false, status = 'abandoned' WHERE id = 'slow'",
        f"UPDATE live_runs SET seqs = {as_bytes.format(bytes(live_runs).hex())}",
    )
    assert work.export() == before
    assert {run["run_id"]: run["status"] for run in work.runs()}["slow"] == "rolled_back"
    later = work.replay([described(A, "slow"), described(B, "later")])
    assert later["changes"]["added"] == 1
    assert work.get(A)["datasetProperties"]["description"] == "slow"
    work.rollback(later)
    assert work.export() == before


def test_the_steps_in_the_changelog_erase_what_was_stored(work, monkeypatch):
    work.sql(
        "create table people (ssn int); insert into people values (123456789);"
        "create view v as select ssn || 'postgres://me:CANARY-key@db/x' as link from people"
    )
    database = step("sqlite", path="shop.db", profiling={"enabled": True})
    entry = {
        "query": "insert into t select ssn from people where ssn = 123456789",
        "timestamp": 1e9,
    }
    log = step("sql-queries", query_file=str(work.write("log.jsonl", entry)), platform="sqlite")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Privacy, "protect", lambda *_: None)
        work.run(database)
        work.run({**log, "config": log["config"] | {"mask_literals": False}}, name="log")
    work.cli("edit", "v", "--add-tag", "curated")
    make_it_0001(work)

    def stored():
        rows = [work.query(f"SELECT * FROM {name}") for name in metadata.tables]
        in_file = b"" if isinstance(work.catalog, str) else work.catalog.read_bytes()
        return str([[*map(tuple, table)] for table in rows]).encode() + in_file

    assert b"CANARY-key" in stored()
    assert b"123456789" in stored()
    work.run(database)
    [steps] = re.findall(
        r"```sh title=erase\n(.*?)```", (PROJECT / "CHANGELOG.md").read_text(), re.S
    )
    for line in steps.splitlines():
        work.cli(*shlex.split(line)[1:])
    assert b"CANARY-key" not in stored()
    assert b"123456789" not in stored()
    assert work.tags("v") == ["curated"]


def test_a_short_value_from_before_the_upgrade_is_not_new_when_it_is_repeated(work):
    entries = [entry(A, "datasetProfile", {"timestampMillis": 1, "rowCount": 7})]
    work.replay(entries)
    before = work.export()
    make_it_0001(work)
    assert work.replay(entries)["changes"]["series_values"] == 0
    assert work.export() == before


def test_the_whole_index_is_built_anew_with_kinds_names_and_process_instances(work):
    run, job = "urn:li:dataProcessInstance:1", "urn:li:dataJob:(urn:li:dataFlow:(a,b,PROD),c)"
    node, built = urn("shop.main.a", "dbt"), {"customProperties": {"materialization": "view"}}
    work.replay(
        [
            described(A),
            entry(node, "datasetProperties", built),
            entry(node, "siblings", {"siblings": [A], "primary": False}),
            *result("unique", "main.a", 1, "FAILURE"),
            entry(run, "dataProcessInstanceRelationships", {"parentTemplate": job}),
            entry(run, "dataProcessInstanceOutput", {"outputs": [A]}),
            entry(run, "dataProcessInstanceRunEvent", {"timestampMillis": 9, "status": "COMPLETE"}),
        ]
    )

    def index():
        with work.open() as catalog, catalog.database.reading() as connection:
            sql = connection.exec_driver_sql
            sets = {row[:3]: [*BitMap.deserialize(row.ids)] for row in sql("SELECT * FROM posting")}
            return sets, sql("SELECT * FROM edge").all(), sorted(sql(named), key=str)

    named = "SELECT urn, label, sort_key, kind FROM entity"
    fresh = index()
    unnamed = "UPDATE entity SET label = 'assertion unique' WHERE urn = 'urn:li:assertion:unique'"
    make_it_0001(work, "DELETE FROM posting", unnamed)
    assert index() == fresh
    asset = work.json("describe", A)
    assert (asset["kind"], asset["health"]["state"]) == ("View", "failing")
    assert asset["last_updated"].startswith("1970-01-01")
