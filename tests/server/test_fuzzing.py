"""No input gets a 5xx. FUZZ_SCALE multiplies the number of tries."""

import copy
import os
import subprocess
import sys
from base64 import b64decode
from random import Random
from urllib.parse import quote

import pytest

from tests.support import shop
from tests.support.served import as_proposal, serving
from tests.support.shop import CLEAN, JOB, RAW
from tests.support.workspace import Workspace, entry

SCALE = int(os.environ.get("FUZZ_SCALE", 1))
SCHEMATHESIS = "import gc, schemathesis.cli as c; gc.set_threshold(100_000); c.schemathesis()"
ODD = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    " ",
    "\0",
    "a" * 3000,
    "urn:li:x",
    "urn:li:a:(",
    RAW,
    [],
    [None],
    [[]],
    {},
    {"": {}},
]
PATCH = {
    "arrayPrimaryKeys": {"tags": ["tag"]},
    "patch": [{"op": "add", "path": "/tags/urn:li:tag:a", "value": {"tag": "urn:li:tag:a"}}],
}
TABLE = {"namespace": "postgres://h", "name": "a.b.c"}
COLUMNS = {
    "schema": {"fields": [{"name": "x", "type": "int"}]},
    "columnLineage": {"fields": {"x": {"inputFields": [TABLE | {"field": "y"}]}}},
}
FILTER = [{"and": [{"field": "platform", "values": ["sqlite"], "condition": "EQUAL"}]}]
ASPECTS = [
    *shop.shop(),
    shop.used(RAW, 1),
    shop.described(RAW, "text", customProperties={"k": "v"}, tags=["a"], name="n"),
    entry(RAW, "globalTags", PATCH, "PATCH"),
    entry(
        CLEAN, "upstreamLineage", [{"op": "remove", "path": "/fineGrainedLineages/NONE"}], "PATCH"
    ),
    entry(RAW, "browsePaths", {"paths": ["/a/b"]}),
    entry(RAW, "structuredProperties", {"properties": [{"propertyUrn": "urn:li:p:a"}]}),
    entry(
        RAW,
        "domains",
        {"domains": ["urn:li:domain:a"], "domainAssociations": [{"domain": "urn:li:domain:a"}]},
    ),
    entry("urn:li:corpGroup:g", "corpGroupInfo", {"displayName": "G", "description": "d"}),
    entry("urn:li:corpuser:u", "groupMembership", {"groups": ["urn:li:corpGroup:g"]}),
    entry("urn:li:glossaryTerm:t", "glossaryRelatedTerms", {"values": ["urn:li:glossaryTerm:u"]}),
    entry(
        "urn:li:dataProduct:p",
        "dataProductProperties",
        {"name": "p", "assets": [{"destinationUrn": RAW}]},
    ),
    entry(
        JOB,
        "dataJobInputOutput",
        {"inputDatasets": [], "outputDatasets": [], "inputDatajobEdges": [{"destinationUrn": JOB}]},
    ),
]
REQUESTS = [
    (
        "/aspects?action=ingestProposal",
        {"proposal": as_proposal(shop.tagged(RAW, "a"), runId="r", pipelineName="p")},
    ),
    (
        "/entities?action=ingest",
        {"entity": {"value": {"S": {"urn": RAW, "aspects": [{"a.Status": {"removed": False}}]}}}},
    ),
    (
        "/openapi/v3/entity/dataset",
        [{"urn": RAW, "status": {"value": {}, "systemMetadata": {"runId": "r"}}}],
    ),
    ("/openapi/v3/entity/dataset/batchGet", [{"urn": RAW, "status": {}}]),
    (
        "/aspects?action=getTimeseriesAspectValues",
        {"urn": RAW, "aspect": "datasetUsageStatistics", "limit": 1, "filter": {"or": FILTER}},
    ),
    (
        "/entities?action=search",
        {"entity": "dataset", "input": "a", "start": 0, "count": 1, "filter": {"or": FILTER}},
    ),
    ("/entities?action=delete", {"urn": RAW, "aspectName": "datasetProfile", "startTimeMillis": 1}),
    ("/entities?action=deleteReferences", {"urn": "urn:li:tag:a", "dryRun": False}),
    ("/runs?action=describe", {"runId": "r", "start": 0, "count": 5}),
    ("/runs?action=rollback", {"runId": "r", "dryRun": True}),
    ("/schema-registry/api/subjects/s/versions", {"schema": '{"name": "MetadataChangeProposal"}'}),
    (
        "edits",
        {
            "urn": RAW,
            "description": "a",
            "add": {"tags": ["a"], "owners": ["b"], "links": ["http://a"]},
            "owner_type": "NONE",
        },
    ),
    (
        "/api/graphql",
        {
            "query": "query($i: I) { searchAcrossEntities(input: $i) { total } }",
            "variables": {"i": {"query": "a", "types": ["DATASET"], "orFilters": FILTER}},
        },
    ),
    (
        "/api/graphql",
        {
            "query": "query($u: String!, $n: Int!, $f: [Filter!]) { "
            "entity(urn: $u) { aspects series(aspect: $u, limit: $n) } "
            "search(query: $u, filters: $f) { total } }",
            "variables": {"u": RAW, "n": 1, "f": [{"name": "tag", "values": ["a"]}]},
        },
    ),
    (
        "lineage",
        {
            "eventTime": "2026-01-01T00:00:00Z",
            "eventType": "COMPLETE",
            "run": {
                "runId": "1",
                "facets": {
                    "airflow": {"dag": {"dag_id": "d"}, "task": {"upstream_task_ids": "['a']"}}
                },
            },
            "job": {
                "namespace": "n",
                "name": "d.t",
                "facets": {"ownership": {"owners": [{"name": "a"}]}},
            },
            "inputs": [TABLE],
            "outputs": [TABLE | {"name": "b", "facets": COLUMNS}],
        },
    ),
]


@pytest.fixture
def work(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path, new_catalog())
    work.replay(shop.shop())
    return work


def places(value):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            yield from places(child)


def damaged(value, rng):
    value = copy.deepcopy(value)
    holder, key = rng.choice([*places(value)])
    if rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD))
    return value


def send_again(api, sent, first_url):
    """The status that a request from an HTTP archive gets."""
    headers = {header["name"]: header["value"] for header in sent["headers"]}
    body = b64decode(sent.get("postData", {}).get("text", ""))
    path = sent["url"].removeprefix(first_url)
    return api.send(sent["method"], path, headers, data=body).status_code


@pytest.mark.parametrize("new_catalog", ["postgres"], indirect=True)
def test_schemathesis_finds_no_server_error(work, api):
    command = [sys.executable, "-c", SCHEMATHESIS, "run", f"{api.url}/api/openapi.json"]
    command += ["--report-har-path=sent.har", "--report-preserve-bytes", "--output-sanitize=false"]
    command += ["--checks=not_a_server_error,response_schema_conformance", "--seed=1"]
    command += [
        f"--max-examples={8 * SCALE}",
        f"--phases=examples,fuzzing{',coverage' * (SCALE > 1)}",
    ]
    done = subprocess.run([*command, "--suppress-health-check=all"], capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout[-5000:]

    # Making the requests up takes far longer than answering them, so SQLite gets the same ones.
    requests = [each["request"] for each in work.read_json("sent.har")["log"]["entries"]]
    (other := Workspace(work.folder)).replay(shop.shop())
    with serving(other) as served:
        statuses = [send_again(served, sent, api.url) for sent in requests]
    assert [sent for sent, status in zip(requests, statuses, strict=True) if status >= 500] == []
    assert statuses.count(200) > 50


def test_a_damaged_request_is_refused_or_leaves_a_catalog_that_reads(work, api):
    rng = Random(0)
    for _ in range(150 * SCALE):
        path, body = rng.choice(REQUESTS)
        body = damaged(body, rng)
        assert api.send("POST", path, json=body).status_code < 500, (path, body)
        given = rng.choice(ASPECTS)
        given = given | {"aspect": {"json": damaged(given["aspect"]["json"], rng)}}
        body = {"proposal": as_proposal(given, pipelineName=rng.choice("ab"))}
        reply = api.send("POST", "/aspects?action=ingestProposal", json=body)
        assert reply.status_code < 500, given
        name = quote(given["entityUrn"], safe="")
        reads = [f"{read}?urn={name}" for read in ("entity", "timeline", "blame", "lineage")]
        for path in (
            [*reads, f"lineage?urn={name}&column=id", f"search?q={name}"] if reply.ok else ()
        ):
            assert api.send("GET", path).status_code < 500, (path, given)
