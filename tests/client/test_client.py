"""`ingest.connect`: the same results and errors on SQLite, on PostgreSQL and through a server."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta

import pytest

import ingest
from ingest.catalog import Rows
from ingest.client import ConfigError, ConflictError, IngestError, NotFoundError, TooManyRowsError
from tests.support.monitored import table
from tests.support.served import serving, token
from tests.support.shop import schema
from tests.support.workspace import PROJECT, Workspace, urn
from tests.test_docs import blocks

A, B, C = map(urn, "abc")
ENTRIES = [
    *table("a"),
    *table("b", "a"),
    *table("c", "b"),
    schema(A, "id", "mail", "zip"),
]


@pytest.fixture(params=["sqlite", "postgres", "server"])
def catalog(request, work):
    if request.param == "postgres":
        work = Workspace(work.folder, request.getfixturevalue("postgres_server").new_schema())
    work.replay(ENTRIES)
    with ExitStack() as stack:
        if request.param == "server":
            secret = token(work, "ann", "admin")
            yield stack.enter_context(
                ingest.connect(stack.enter_context(serving(work)).url, token=secret)
            )
        else:
            yield stack.enter_context(ingest.connect(work.catalog, user="ann"))


def urns(items):
    return [item.urn for item in items]


def test_reads_give_all_pages(catalog, monkeypatch):
    monkeypatch.setattr("ingest.client.reading.PAGE", 2)
    found = urns(catalog.search(platform="sqlite", tag=None, limit=None).hits)
    assert sorted(found) == [A, B, C]
    assert urns(catalog.search(offset=1, limit=1).hits) == found[1:2]
    assert urns(catalog.browse("sqlite").entities) == [A, B, C]
    assert [each.column for each in catalog.columns("zip")] == ["zip"]
    assert [each.column for each in catalog.columns(limit=3)] == ["id", "mail", "zip"]
    changes = [*catalog.changes()]
    assert [change["urn"] for change in changes] == [A, B, C]
    assert [*catalog.changes(after=changes[0]["cursor"])] == changes[1:]
    assert urns(catalog.lineage("b", direction="upstream").nodes) == [B, A]
    assert urns(catalog.related("a", incoming=True, relationship="DownstreamOf").entities) == [B]
    assert catalog.get("a").aspects["datasetProperties"] == {"name": "a"}
    assert catalog.status(since=timedelta(days=1)) == []
    with ThreadPoolExecutor(4) as pool:
        assert urns(pool.map(catalog.describe, "abc" * 4)) == [A, B, C] * 4
    (run,) = catalog.runs(status="succeeded", since=date(2020, 1, 1), until=datetime(2999, 1, 1))
    assert urns(catalog.run(run.run_id).entities) == [A, B, C]
    assert catalog.runs(until=datetime(2020, 1, 1, tzinfo=UTC)) == []
    assert [version.run_id for version in catalog.timeline("a", category="schema")] == [run.run_id]


def test_changes_are_runs_that_roll_back(catalog):
    done = catalog.edit("a", add_tags="pii", add_owners=["bo", "cy"])
    assert done.summary == "Added the owner bo, the owner cy and the tag pii to a"
    assert [tag.name for tag in catalog.describe("a").tags] == ["pii"]
    assert {by.pipeline for each in catalog.blame("a") if each.kind == "tag" for by in each.by} == {
        "@ann"
    }
    assert catalog.rollback(done.run_id, dry_run=True).run_id is None
    undone = catalog.rollback(done.run_id)
    assert [run.run_id for run in undone.runs] == [done.run_id]
    assert undone.changes == {"added": 0, "changed": 1, "removed": 0}
    assert catalog.describe("a").tags == []
    assert urns(catalog.restore(done.run_id).entities) == [A]

    assert catalog.delete(platform="sqlite", dry_run=True).urns == [A, B, C]
    deleted = catalog.delete(platform="sqlite", expect=3)
    assert catalog.search(type="dataset").total == 0
    catalog.rollback(deleted.run_id)
    assert catalog.delete(A).urns == [A]
    catalog.move("a", "c")
    assert catalog.describe(A).former_names == [A]
    assert [tag.name for tag in catalog.describe("c").tags] == ["pii"]
    catalog.rename_pipeline("main", "nightly")
    assert catalog.retire_pipeline("nightly", dry_run=True).run_id is None


def test_errors_have_the_same_types_and_change_nothing(catalog):
    for error, words, call in [
        (NotFoundError, "No entity is named", lambda: catalog.describe("nothing")),
        (NotFoundError, "no column", lambda: catalog.lineage("a", column="nothing")),
        (NotFoundError, "nothing", lambda: catalog.rollback("nothing")),
        (ConfigError, "Did you mean `platform`", lambda: catalog.search(platfrom="x")),
        (ConfigError, "empty value", lambda: catalog.search(tag=[])),
        (ConfigError, "`limit`", lambda: catalog.search(limit=-1)),
        (ConfigError, "NUL", lambda: catalog.get("a\0")),
        (ConfigError, "takes a string", lambda: catalog.get(None)),
        (ConfigError, "takes a datetime", lambda: catalog.get("a", as_of=2025)),
        (ConfigError, "not a time", lambda: catalog.status(since="soon")),
        (ConfigError, "one of", lambda: catalog.runs(status="fine")),
        (ConfigError, "one of", lambda: catalog.lineage("a", direction="up")),
        (ConfigError, "what to change", lambda: catalog.edit("a")),
        (ConflictError, "", lambda: catalog.edit("a", description="x", previous_description="y")),
        (ConfigError, "what to delete", lambda: catalog.delete()),
        (ConfigError, "expect=3", lambda: catalog.delete(type="dataset")),
        (ConflictError, "3 entities", lambda: catalog.delete(type="dataset", expect=1)),
        (ConfigError, "NoneType", lambda: catalog.delete(type="dataset", env=None, expect=3)),
        (ConfigError, "empty value", lambda: catalog.delete(type="dataset", env=[], expect=3)),
    ]:
        with pytest.raises(error, match=words or None):
            call()
    assert len(catalog.runs()) == 1


def test_sql_and_reports_give_rows_as_dicts(catalog):
    query = "SELECT urn FROM datasets ORDER BY urn"
    assert catalog.sql(query) == [{"urn": A}, {"urn": B}, {"urn": C}]
    assert catalog.sql(query, limit=2).truncated
    assert sorted(row["urn"] for row in catalog.report("unowned", platform="sqlite")) == [A, B, C]
    with pytest.raises(ConfigError):
        catalog.sql("SELECT nothing FROM datasets")


def test_rows_that_were_cut_unasked_are_an_error(work, monkeypatch):
    work.replay(ENTRIES)
    monkeypatch.setattr("ingest.catalog.LocalCatalog.sql", lambda *_: Rows(["n"], [[1]], True))
    for limit in (None, 2):
        with pytest.raises(TooManyRowsError):
            ingest.connect(work.catalog).sql("SELECT 1", limit=limit)


def test_a_catalog_must_exist_and_the_default_is_that_of_the_commands(work, monkeypatch):
    with pytest.raises(NotFoundError, match="There is no catalog at"):
        ingest.connect("typo/catalog.db")
    assert not (work.folder / "typo").exists()
    work.replay(ENTRIES)
    monkeypatch.setenv("INGEST_CATALOG", str(work.catalog))
    assert ingest.connect().resolve("a") == A
    with pytest.raises(ConfigError, match="is empty"):
        ingest.connect("")
    with pytest.raises(ConfigError, match="for a server"):
        ingest.connect(token="x")


def test_no_secret_is_shown(work, postgres_server):
    with pytest.raises(NotFoundError):
        ingest.connect(url := postgres_server.new_schema())
    Workspace(work.folder, url).replay(ENTRIES)
    assert "hunter2" not in repr(ingest.connect(f"{url}&sslpassword=hunter2"))
    secret = token(work, "bo", "reader")
    with serving(work) as api:
        with ingest.connect(api.url, token=secret) as reader:
            assert secret not in repr(reader)
            with pytest.raises(IngestError, match="403"):
                reader.edit(A, add_tags="x")
        for where, given in [
            (api.url, "hunter2"),
            (api.url, "hunter2\nx"),
            (api.url.replace("//", "//bo:hunter2@"), None),
        ]:
            with pytest.raises(IngestError) as raised:
                ingest.connect(where, token=given).search()
            assert "hunter2" not in repr(raised.value)


def test_importing_the_package_loads_no_client():
    check = "import ingest, sys; assert not {'ingest.client', 'sqlalchemy'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_examples_in_the_guide_work_on_the_demo(work):
    (work.folder / "recipes").symlink_to(PROJECT / "recipes")
    subprocess.run([sys.executable, PROJECT / "recipes/shop/build.py", ".demo/shop.db"], check=True)
    Workspace(work.folder, work.folder / ".demo/catalog.db").cli("run", "-c", "recipes/shop")
    exec("\n".join(blocks(PROJECT / "docs/guides/python.md", "python")), names := {})
    with names["catalog"]:
        assert names["deleted"].urns
        assert names["most_used"]
