import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from benchmarks.agreement import records_in
from tests.support.datahub import assert_datahub_accepts, body_of, lost, rewritten
from tests.support.workspace import CORPUS, entry, messages, step, urn

TAG = "urn:li:tag:café"
ONE, TWO = entry(TAG, "tagProperties", {"name": "café"}), entry(TAG, "status", {"removed": False})
LINES = "\n".join(json.dumps(e, ensure_ascii=False) for e in (ONE, TWO))
SNAPSHOT = {
    "com.linkedin.pegasus2avro.metadata.snapshot.TagSnapshot": {
        "urn": TAG,
        "aspects": [
            {"com.linkedin.pegasus2avro.tag.TagProperties": {"name": "café", "description": None}},
            {"com.linkedin.pegasus2avro.common.Status": {"removed": False}},
        ],
    }
}


def through(work, content, **options):
    found = work.to_file(step("file", path=str(work.write("in.json", content))), **options)
    return [{key: value for key, value in e.items() if key != "systemMetadata"} for e in found]


@pytest.mark.parametrize(
    "content",
    [
        [ONE, TWO],
        "\ufeff\r\n" + json.dumps([ONE, TWO], indent=2).replace("\n", "\r\n"),
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n",
        [ONE, TWO | {"aspect": {"value": '{"removed": false}', "contentType": "application/json"}}],
        {"proposedSnapshot": SNAPSHOT},
        json.dumps({"proposedSnapshot": SNAPSHOT}, indent=4),
    ],
    ids=["array", "windows", "lines", "windows lines", "value", "snapshot", "indented object"],
)
def test_every_form_of_file_reads_alike(work, content):
    assert through(work, content) == [ONE, TWO]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps([ONE, TWO])[:-30], "truncated: it ends after entry 1"),
        (json.dumps([ONE, TWO])[:-1], "truncated"),
        (LINES[:-30], "truncated: it ends in line 2"),
        ("", "is empty"),
        ("id,name", "not JSON"),
        (json.dumps([ONE]).encode("utf-16"), "not JSON in UTF-8"),
        (json.dumps([ONE], ensure_ascii=False).encode("latin-1"), "not valid JSON in UTF-8"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_damaged_file_fails_the_run_and_loses_nothing(work, content, message):
    before = through(work, [ONE]), (work.folder / "out.json").read_bytes()
    work.write("in.json", content)
    assert message in work.run(work.folder / "main.yml", code=1)["error"]
    assert (work.folder / "out.json").read_bytes() == before[1]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("{oops}", "line 2"),
        ("7", "should be a JSON object"),
        (json.dumps(ONE | {"entityType": "dataset"}), "but the URN is"),
        (json.dumps(ONE | {"changeType": "MERGE"}), "'MERGE'"),
        (json.dumps(ONE | {"aspect": {"value": "{"}}), "not JSON"),
        (json.dumps(ONE | {"aspect": {"json": {"name": 5}}}), "$.name"),
        (json.dumps(entry("urn:li:dataset:x", "status", {})), "should have the form"),
    ],
)
def test_a_bad_record_costs_that_record(work, bad, message):
    report = work.replay(LINES.replace("\n", f"\n{bad}\n"), code=3)
    assert message in messages(report, "failures")
    assert work.get(TAG)["status"] == {"removed": False}


def test_what_we_do_not_model_passes_through(work):
    entries = [
        entry("urn:li:gadget:(a,b)", "gadgetInfo", {"size": None, "deep": [{"x": 1.5}]}),
        entry("urn:li:gadget:(a,b)", "gadgetUse", {"timestampMillis": 1}),
        entry("urn:li:gadget:(a,b)", "gadgetUse", {"timestampMillis": 2}),
        entry(TAG, "status", {"removed": False, "lifecycleStage": "x"}),
    ]
    assert through(work, entries) == entries
    work.replay(entries)
    assert json.loads(work.export()) == entries


def test_changes_reach_a_file_in_order_and_datahub_reads_them(work):
    tags = {"tags": [{"tag": TAG}]}
    patch = [{"op": "remove", "path": f"/tags/{TAG}"}]
    empty = {"aspect": {"value": "{}", "contentType": "application/json"}}
    entries = [
        entry(urn("a"), "globalTags", tags, "CREATE", headers={"If-None-Match": "*"}),
        entry(urn("a"), "globalTags", patch, "PATCH"),
        entry(urn("a"), "globalTags", tags),
        entry(urn("a"), "domains", {}, "DELETE") | empty,
        entry(urn("b"), "status", {}) | empty,
    ]
    assert through(work, [entries[0], entries[4], *entries[1:4]]) == entries
    assert_datahub_accepts(work.folder / "out.json")


def test_a_replay_keeps_system_metadata_but_for_the_run_id(work):
    system = {"lastObserved": 5, "runId": "old", "properties": {"a": "b"}}
    source = step("file", path=str(work.write("in.json", [ONE | {"systemMetadata": system}])))
    assert work.to_file(source, run_id="new")[0]["systemMetadata"] == system | {"runId": "new"}


def test_a_folder_is_read_in_name_order(work):
    work.write("in/2.JSON", [ONE])
    work.write("in/1.json", [entry(TAG, "tagProperties", {"name": "old"}), TWO])
    work.write("in/notes.txt", "not read")
    work.run(step("file", path="in", aspect="tagProperties"))
    assert work.get(TAG) == {"tagProperties": {"name": "café"}}


def test_a_url_is_read(work):
    work.write("in.json", [ONE])
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=work.folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        assert work.run(step("file", path=f"{base}/in.json"))["entities"] == 1
        error = work.run(step("file", path=f"{base}/no such.json?sig=hunter2"), code=1)["error"]
        server.shutdown()
    assert "404" in error and "hunter2" not in error


@pytest.mark.skipif(not CORPUS.exists(), reason="the shared corpus is not here")
@pytest.mark.parametrize("file", sorted(CORPUS.glob("datahub-metadata/*")), ids=lambda f: f.name)
def test_datahubs_own_files_pass_through_with_nothing_lost(work, file):
    ours = work.to_file(step("file", path=str(file)))
    assert_datahub_accepts(work.folder / "out.json")

    # Both as DataHub reads them, so that its defaults and its names for aspects are on each side.
    def as_datahub_reads(path):
        found = {}
        for e in rewritten(path, "--unpack-mces"):
            body = body_of(e)
            found[e["entityUrn"], e["aspectName"], body.get("timestampMillis")] = body
        return found

    original = as_datahub_reads(work.write("original.json", file.read_bytes()))
    assert as_datahub_reads(work.folder / "out.json") == original

    # And as plain JSON, for the fields that DataHub's classes would drop on both sides.
    written = {
        (e["entityUrn"], e["aspectName"], body_of(e).get("timestampMillis")): e for e in ours
    }
    final = {(u, aspect, body.get("timestampMillis")): body for u, aspect, body in records_in(file)}
    for key, body in final.items():
        assert lost(body, body_of(written[key])) == []
    work.run(step("file", path=str(file)))
    assert len(json.loads(work.export())) == len(ours)


def test_a_misspelt_aspect_is_named(work):
    entries = [
        entry(urn("t"), "ownership", {"owners": []}),
        entry(urn("t"), "GlobalTags", {"x": 1}),
    ]
    assert "GlobalTags, for globalTags" in messages(work.replay(entries))
    report = work.run(step("file", path="in.json", aspect="Ownership"), code=1)
    assert "Did you mean `ownership`?" in report["error"]
