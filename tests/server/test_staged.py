"""Our own REST sink against our server."""

import json
import signal

import pytest

from ingest.catalog.write import uploads
from tests.support import shop
from tests.support.served import serving, token, wait_until
from tests.support.workspace import PROJECT, Workspace, counts, entry, messages, step, urn

TABLES = (
    "CREATE TABLE a (id INT); CREATE TABLE b (id INT, x TEXT); CREATE VIEW v AS SELECT x FROM b;"
)
SOURCE = step("sqlite", path="shop.db", stateful_ingestion={"enabled": True})
WAITING = """
import pathlib, time
import ingest

class Waiting(ingest.Transformer):
    def transform(self, unit, ctx):
        if unit.urn.endswith("last,PROD)"):
            pathlib.Path("waiting").touch()
            time.sleep(100)
        return unit
"""


@pytest.fixture
def remote(work, api):
    """The same folder, with the server as its catalog."""
    return Workspace(work.folder, api.url)


def test_runs_through_the_server_give_what_runs_on_the_catalog_give(
    tmp_path, monkeypatch, new_catalog
):
    monkeypatch.chdir(tmp_path)
    direct, behind = Workspace(tmp_path, new_catalog()), Workspace(tmp_path, new_catalog())
    direct.sql(TABLES)
    log = {"query": "INSERT INTO a SELECT id FROM B", "timestamp": 1_700_000_000, "user": "ann"}
    direct.write("log.jsonl", log)
    direct.write("notes.csv", "resource,tags\nb,pii\n")
    queries = step("sql-queries", query_file="log.jsonl", platform="sqlite", default_db="main")
    with serving(behind) as api:
        remote = Workspace(tmp_path, api.url)

        def both(*recipe, code=0, **top):
            reports = [each.run(*recipe, code=code, **top) for each in (direct, remote)]
            for key in ("changes", "warnings", "failures", "gone", "error"):
                assert reports[0][key] == reports[1][key]
            assert behind.export() == direct.export()
            return reports[1]

        both(SOURCE, step("add_tags", tags=["raw"]))
        assert counts(both(SOURCE, step("add_tags", tags=["raw"])))[:2] == (0, 0)
        both(queries, name="log")
        both(step("csv-enricher", filename="notes.csv"), name="notes")
        direct.sql("DROP VIEW v")
        report = both(SOURCE)
        assert report["changes"]["removed"] and behind.removed("v")
        assert f"--run-id {report['run_id']} --catalog {api.url}" in report["output"]
        assert behind.json("show", "--run-id", report["run_id"])["report"]["source"] == "sqlite"
        direct.sql("DROP TABLE a; DROP TABLE b")
        assert "found nothing" in both(SOURCE, code=1)["error"]
    assert [run["status"] for run in behind.runs()] == [run["status"] for run in direct.runs()]


def test_dbt_keeps_our_names_and_not_datahubs(work, remote, monkeypatch, tmp_path):
    monkeypatch.chdir(PROJECT)
    direct = Workspace(tmp_path, tmp_path / "direct.db")
    for each in (remote, direct):
        each.cli("run", "-c", "recipes/dbt.yml")
    assert work.export() == direct.export()


def test_plan_and_dry_run_compare_with_the_server_and_write_nothing(work, remote):
    work.sql(TABLES)
    remote.run(SOURCE)
    work.sql("DROP VIEW v; ALTER TABLE b DROP COLUMN x")
    before, plan = work.export(), ["plan", "-c", "main.yml", "--fail-on", "breaking"]
    theirs, ours = (each.json(*plan, code=4) for each in (remote, work))
    assert theirs["entities"] == ours["entities"] and theirs["breaking"] == ours["breaking"] != []
    assert "column x" in remote.cli(*plan, code=4).output
    assert remote.run(SOURCE, flags=["--dry-run"])["changes"]["changed"] == 1
    assert work.export() == before and len(work.runs()) == 1
    assert work.query("SELECT count(*) FROM upload_part") == [(0,)]


def test_rollback_and_restore_work_through_the_server(work, remote):
    first, second = (remote.replay([shop.tagged(urn(name), "x")]) for name in "ab")
    assert "Add --yes" in remote.cli("rollback", "--run-id", first["run_id"], code=2).output
    assert "ingest restore" in remote.rollback(first, "--and-later").output and not work.urns()
    remote.restore(first)
    assert work.urns() == {urn("a"), urn("b")}
    assert remote.runs("--pipeline", "main") == work.runs()
    assert remote.get("a") == work.get("a")
    assert remote.json("show", "--run-id", second["run_id"]) == work.json(
        "show", "--run-id", second["run_id"]
    )


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_publishes_nothing_and_holds_its_pipeline_meanwhile(
    work, remote, how
):
    work.write("plugins/waiting.py", WAITING)
    entries = [shop.described(urn(f"a{n}"), "x" * 20_000) for n in range(120)]
    work.write("big.json", [*entries, shop.described(urn("last"))])
    recipe = work.recipe(step("file", path="big.json"), step("waiting"))
    process = remote.spawn("run", "-c", recipe)
    try:
        wait_until((work.folder / "waiting").exists)
        assert work.query("SELECT count(*) FROM upload_part") != [(0,)]
        assert [run["status"] for run in work.runs()] == ["running"]
        for other in (remote, work):
            assert "under way" in other.replay(entries[:1], code=5)["error"]
    finally:
        process.send_signal(how)
        process.communicate()
    work.query(f"UPDATE upload SET expires_at = expires_at - {uploads.LEASE}")
    assert [run["status"] for run in work.runs()] == [
        "failed" if how == signal.SIGTERM else "abandoned"
    ]
    assert not work.urns()
    remote.replay(entries[:1])
    assert work.query("SELECT count(*) FROM upload_part") == [(0,)]


def test_the_server_checks_what_it_is_sent_and_commits_once(work, api):
    path, closing = f"uploads/{'a' * 32}", {"parts": 1, "report": {}}
    ann, bob = (api.using(token(work, name, "editor")) for name in ("ann", "bob"))
    ann.call("PUT", path, json={"pipeline": "p", "run_id": "r"})
    assert "0 parts" in ann.post(f"{path}/commit", closing, 409)["message"]
    units = [
        {"urn": urn("good"), "aspects": {"status": {}}},
        {"urn": urn("bad"), "aspects": {"ownership": {}}},
        {"urn": urn("seen"), "_observed": [["upstreamLineage", {"upstreams": 1}, 0]]},
        {"urn": "nothing"},
        7,
    ]
    bob.call("PUT", f"{path}/parts/0", 404, json=units)
    ann.call("PUT", f"{path}/parts/0", json=units)
    first, again = (ann.post(f"{path}/commit", closing) for _ in range(2))
    assert first == again and sum(group["count"] for group in first["failures"]) == 4
    ann.post(f"{path}/abort", {})
    assert work.urns() == {urn("good")} and [run["status"] for run in work.runs()] == ["partial"]


def test_a_run_is_checked_against_the_servers_model(work, remote):
    service = {
        "entity": "service",
        "key": ["name"],
        "aspects": {"info": {"fields": {"n": "integer"}}},
    }
    work.cli("model", "add", work.write("service.json", service))
    work.write("in.json", [entry(f"urn:li:service:{n}", "info", {"n": n}) for n in (1, "x")])
    recipe = work.recipe(step("file", path="in.json"))
    assert remote.spawn("run", "-c", recipe, "--report-to", "report.json").wait() == 3
    assert "service:x" in messages(work.read_json("report.json"), "failures")
    assert json.loads(work.export())[0]["entityUrn"] == "urn:li:service:1"


@pytest.mark.parametrize(
    "command",
    [
        "search orders --type dataset --json",
        "search ord --complete",
        "browse sqlite",
        "lineage orders --column amount",
        "lineage orders --upstream --json",
        "related orders",
        "timeline orders --category schema --start 2020-01-01",
        "blame orders",
        "get orders --as-of 2999-01-01",
        "delete --platform sqlite --dry-run",
        "model list --json",
    ],
)
def test_a_command_prints_the_same_through_the_server(work, remote, command):
    work.replay(shop.shop())
    assert remote.cli(*command.split()).stdout == work.cli(*command.split()).stdout != ""


def test_edits_and_deletes_go_through_the_server_and_upkeep_does_not(work, remote):
    work.replay(shop.shop())
    flags = ["--add-owner", "ann", "--owner-type", "DATA_STEWARD"]
    assert "+ owner ann" in remote.cli("edit", "orders", *flags, "--description", "x").output
    assert work.get("orders")["ownership"]["owners"][1]["type"] == "DATA_STEWARD"
    remote.cli("delete", "orders", "--yes")
    assert work.removed(shop.CLEAN) and "Did you mean" in remote.cli("get", "ordres", code=1).output
    for command in ("prune --yes", "export", "doctor", "token list", "serve --port 0"):
        assert "file or database" in remote.cli(*command.split(), code=2).output


def test_a_page_larger_than_the_servers_is_refused_by_its_flag(remote):
    assert "--limit is 1,000 at most" in remote.cli("search", "--limit", 2000, code=2).output


def test_what_a_run_left_out_travels_in_parts(work, api, monkeypatch):
    monkeypatch.setattr("ingest.sinks.staged._PART_BYTES", 7)
    work.sql(TABLES)
    sink = step("datahub-rest", server=api.url)
    work.run(SOURCE, sink=sink)
    filtered = step("sqlite", **SOURCE["config"], table_pattern={"allow": [".*[^a]$"]})
    assert work.run(filtered, sink=sink)["kept"] == [urn("main.a")]


def test_an_address_without_its_scheme_or_too_weak_a_token_is_found_out_first(work, api):
    work.sql(TABLES)
    lost = Workspace(work.folder, "localhost:8080")
    assert "http://localhost:8080" in lost.cli("run", "-c", work.recipe(SOURCE), code=2).output
    sink = step("datahub-rest", server=api.url, token=token(work, "ann", "reader"))
    checked = work.cli("check", "--connect", "-c", work.recipe(SOURCE, sink=sink), code=1)
    assert "editor role" in checked.output
