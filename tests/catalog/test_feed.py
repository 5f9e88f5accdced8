"""The change feed has every committed change, in order, behind cursors that last."""

import json
import re
import signal
import subprocess
import sys
import time

import pytest

from ingest.api.errors import ConflictError
from ingest.catalog.feed import changes as reading
from ingest.catalog.feed.cursors import _Cursor, _encode
from tests.catalog.test_upgrade import make_it_0001
from tests.support.feed import changes, described, end, exported, mirrored
from tests.support.identified import identified
from tests.support.workspace import PROJECT, Workspace, entry, step, urn

SHOWN = ("urn", "change", "aspects", "events", "renamed_from")
PUSHER = """
import sys
from ingest import dataset
from ingest.catalog import LocalCatalog, Origin, catalog_location, prepare_push

with LocalCatalog.open(catalog_location(sys.argv[1])) as catalog:
    for number in range(15):
        units = [dataset("sqlite", f"{sys.argv[2]}{number}{end}") for end in "ab"]
        origin = Origin(sys.argv[2], None, None, "a test")
        catalog.push([prepare_push(origin, units, catalog.types())])
"""


def fail(work):
    return work.run(step("file", path="missing.json"), name="broken", code=1)


def busy_history(work):
    work.run(identified(orders="1 id email=2", people="2 id"))
    work.cli("edit", "orders", "--add-tag", "gold", "--as", "ann")
    renaming = work.run(identified(sales="1 id mail=2", people="2 id"))
    work.rollback(renaming)
    work.restore(renaming)
    work.cli("delete", "people", "--hard", "--yes")


def test_entries_are_what_show_gives_and_rebuild_the_catalog(anywhere, work):
    busy_history(work)
    entries = changes(anywhere, "--bodies")
    runs = work.runs("--all")[::-1]
    assert [*dict.fromkeys(e["run_id"] for e in entries)] == [run["run_id"] for run in runs]
    for run in runs:
        own = [e for e in entries if e["run_id"] == run["run_id"]]
        shown = work.json("show", "--run-id", run["run_id"])["entities"]
        assert [{key: e[key] for key in SHOWN if key in e} for e in own] == shown
        assert {(e["kind"], e["pipeline"], e["time"]) for e in own} == {
            (run["kind"], run["pipeline"], run["ended_at"])
        }
    assert [e["renamed_from"] for e in entries if e["change"] == "renamed"] == [
        *map(urn, ("orders", "sales", "orders"))
    ]
    assert {e["by"] for e in entries if e["kind"] == "edit"} == {"@ann"}
    assert mirrored(entries) == exported(work)


@pytest.mark.parametrize("flags", [(), ("--runs",)])
def test_every_cursor_leads_to_the_rest(work, flags, monkeypatch):
    busy_history(work)
    fail(work)
    entries = changes(work, *flags)
    monkeypatch.setattr(reading, "_AT_A_TIME", 1)
    for count, each in enumerate(entries, 1):
        assert re.fullmatch(r"[a-z][\w-]+", each["cursor"], re.ASCII)
        assert changes(work, "--after", each["cursor"], *flags) == entries[count:]


def test_a_page_of_large_entries_ends_early_and_loses_none(work, api, monkeypatch):
    work.replay(described(*"abcde", text="long " * 1000))
    whole = changes(work, "--bodies")
    monkeypatch.setattr(reading, "_PAGE_BYTES", 15_000)
    page = api.get("changes", bodies="true")
    assert page["items"] == whole[:2]
    assert page["more"]
    assert changes(work, "--bodies") == whole


@pytest.mark.parametrize(("position", "name"), [(-(2**63), "a"), (-1, None), (0, "\0")])
def test_a_cursor_that_no_catalog_gives_is_refused(api, position, name):
    api.get("changes", 400, after=_encode(_Cursor(position, name, b"", 0)))


def test_runs_without_changes_show_only_on_request(work):
    work.replay(described("a"))
    cursor = end(work)
    work.replay(described("a"))
    fail(work)
    profile = entry(urn("a"), "datasetProfile", {"timestampMillis": 5, "rowCount": 3})
    for _ in range(2):
        work.replay([*described("a"), profile])
    assert changes(work, "--after", cursor) == []
    assert [(e["status"], e["series"]) for e in changes(work, "--after", cursor, "--runs")] == [
        ("succeeded", {}),
        ("failed", {}),
        ("succeeded", {"datasetProfile": 1}),
        ("succeeded", {}),
    ]


def test_each_request_of_a_push_has_its_own_entries(work, api):
    for text in ("first", "second"):
        api.propose(described("a", text=text), runId="nightly")
    found = api.get("changes", bodies=True)
    assert [(e["run_id"], e["change"]) for e in found["items"]] == [
        ("nightly", "added"),
        ("nightly", "changed"),
    ]
    assert api.get("changes", after=found["cursor"]) == found | {"items": []}


def test_a_wrong_cursor_is_refused(anywhere, work, tmp_path):
    work.replay(described("a"))
    (other := Workspace(tmp_path, tmp_path / "other.db")).replay(described("a"))
    own, foreign = end(work), end(other)
    other.replay(described("b"))
    wrong = dict.fromkeys(("7", "é", own[:-1], f"{own}A", own.swapcase()), "not a cursor")
    for cursor, said in (wrong | {foreign: "another catalog", end(other): "past the end"}).items():
        assert said in anywhere.cli("changes", "--after", cursor, code=2).stderr
    assert changes(anywhere, "--after", f" {own}\r\n") == []
    assert changes(anywhere, "--after", "now") == []


def test_a_cursor_survives_a_copy_and_an_upgrade(work, tmp_path):
    work.replay(described("a", "b"))
    work.replay(described("a", "b", text="second"))
    first, *rest = changes(work)
    work.cli("catalog", "copy", work.catalog, tmp_path / "copy.db")
    assert changes(Workspace(tmp_path, tmp_path / "copy.db"), "--after", first["cursor"]) == rest
    make_it_0001(work)
    assert changes(work, "--after", first["cursor"]) == rest


def test_a_named_reader_goes_on_where_it_stopped(anywhere, work):
    work.replay(described("a", "b", "c"))
    entries = changes(work)
    assert changes(anywhere, "--reader", "sync", "--limit", "2") == entries[:2]
    (listed,) = anywhere.json("changes", "--list-readers")
    assert (listed["name"], listed["unread_runs"]) == ("sync", 1)
    assert changes(anywhere, "--reader", "sync") == entries[2:]
    assert changes(anywhere, "--reader", "sync") == []
    assert changes(anywhere, "--reader", "sync", "--after", "start") == entries
    assert "Did you mean `sync`" in anywhere.cli("changes", "--forget", "synk", code=1).stderr
    anywhere.cli("changes", "--forget", "sync")
    assert anywhere.json("changes", "--list-readers") == []


def test_a_reader_moves_only_from_where_it_stands_and_only_to_a_cursor(work, api):
    work.replay(described("a"))
    assert api.post("changes/reader", {"name": "r", "cursor": "now"}) == {"cursor": end(work)}
    api.post("changes/reader", {"name": "r", "cursor": "start"}, 409)
    api.post("changes/reader", {"name": "r", "before": end(work), "cursor": "junk"}, 400)
    with work.open() as catalog, pytest.raises(ConflictError):
        catalog.advance_reader("r", None, "start")


@pytest.mark.parametrize("flags", [("--topic", "t"), ("--list-readers", "--follow")])
def test_options_that_would_be_ignored_are_refused(work, flags):
    assert flags[0] in work.cli("changes", *flags, code=2).stderr


def test_a_restarting_reader_misses_and_repeats_nothing_while_writers_race(work):
    work.replay(described("a"))
    command = [sys.executable, "-c", PUSHER, str(work.catalog)]
    writers = [subprocess.Popen([*command, name], cwd=PROJECT) for name in "xyz"]
    seen = []
    while any(writer.poll() is None for writer in writers):
        seen += changes(work, "--reader", "r", "--limit", "7")
        time.sleep(0.02)
    seen += changes(work, "--reader", "r")
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert len({each["urn"] for each in seen}) == 91
    assert seen == changes(work)


def test_following_ends_cleanly_on_a_signal_and_keeps_out_a_second_reader(work):
    work.replay(described("a"))
    with work.spawn("changes", "--follow", "--reader", "r") as process:
        try:
            assert json.loads(process.stdout.readline())["urn"] == urn("a")
            assert "Another process" in work.cli("changes", "--reader", "r", code=5).stderr
            work.replay(described("b"), name="second")
            assert json.loads(process.stdout.readline())["urn"] == urn("b")
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == ""
    assert process.returncode == 0
    assert changes(work, "--reader", "r") == []


def test_following_ends_cleanly_when_its_pipe_is_closed(work):
    with work.spawn("changes", "--follow", stderr=subprocess.PIPE) as process:
        try:
            assert "no catalog" in process.stderr.readline()
            work.replay(described("a"))
            assert json.loads(process.stdout.readline())["urn"] == urn("a")
            process.stdout.close()
            assert process.wait(60) == 0
            assert "Error" not in process.stderr.read()
        finally:
            process.kill()
