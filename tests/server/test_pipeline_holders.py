"""Tokens write only under the pipelines that they were given, or were first to use."""

import json
import secrets
import shlex
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from ingest.api.work_unit import WorkUnit
from ingest.model.observation import Observation
from ingest.server.table import ROUTES
from tests.catalog.test_upgrade import make_it_0001
from tests.support import shop
from tests.support.served import as_proposal, serving, token
from tests.support.workspace import PROJECT, Workspace, entry, urn
from tests.test_docs import blocks

A = urn("a")
EVENT = {"eventTime": "2026-01-01T00:00:00Z", "job": {"namespace": "n", "name": "j"}}


def push(api, pipeline, status=200):
    entity = {"urn": A, "aspects": {"datasetProperties": {"description": secrets.token_hex(2)}}}
    return api.post("entities", {"entities": [entity], "pipeline": pipeline}, status)


def opening(api, pipeline, status=200, **more):
    path = f"uploads/{secrets.token_hex(16)}"
    api.call("PUT", path, status, json={"pipeline": pipeline, "run_id": "r", **more})
    return path


def held(work):
    return {t["name"]: t["pipelines"] for t in work.json("token", "list") if not t["revoked_at"]}


def editors(work, api, *names):
    return [api.using(token(work, name, "editor")) for name in names]


def writes_as(name):
    """The body for each route that writes as a pipeline."""
    system = {"pipelineName": name}
    proposal = as_proposal(shop.described(A), **system)
    aspect = {"urn": A, "status": {"value": {"removed": False}, "systemMetadata": system}}
    patch = {"value": {"patch": [{"op": "remove", "path": "/tags/x"}]}, "systemMetadata": system}
    snapshot = {"urn": A, "aspects": [{"com.linkedin.common.Status": {"removed": False}}]}
    snapshot = {"value": {"com.linkedin.metadata.snapshot.DatasetSnapshot": snapshot}}
    pushed = {"urn": A, "remove": ["datasetProperties"]}
    failed = {"pipeline": name, "run_id": "r", "name_prefix": None, "report": {}}
    attempt = {"numbers": [1], "attempts": 1, "state": "sent"}
    queue = {"reader": name, "notices": [], "before": "now", "cursor": "now"}
    return {
        "POST /api/v1/entities": {"entities": [pushed], "pipeline": name},
        "POST /aspects?action=ingestProposal": {"proposal": proposal},
        "POST /aspects?action=ingestProposalBatch": {"proposals": [proposal]},
        "POST /entities?action=ingest": {"entity": snapshot, "systemMetadata": system},
        "POST /openapi/v3/entity/{type}": [aspect],
        "PATCH /openapi/v3/entity/{type}": [{"urn": A, "globalTags": patch}],
        "PUT /api/v1/uploads/{id}": {"pipeline": name, "run_id": "r"},
        "POST /api/v1/uploads/failed-load": failed,
        "POST /api/v1/uploads/known-warnings": {"pipeline": name, "digests": []},
        "POST /api/v1/changes/reader": {"name": name, "before": None, "cursor": "now"},
        "POST /api/v1/messages": queue,
        "POST /api/v1/messages/claim": {"reader": name, "recipient": "x"},
        "POST /api/v1/messages/attempt": {"reader": name, "attempt": attempt},
        "POST /api/v1/lineage": EVENT,
        "POST /api/v1/lineage/batch": [EVENT],
        "POST /api/v1/monitor": {},
    }


def test_no_route_writes_as_anothers_pipeline(work, api):
    ann, bob = editors(work, api, "ann", "bob")
    push(ann, "nightly")
    work.cli("token", "give", "ann", "--pipeline", "openlineage", "--pipeline", "monitor")
    before = work.export(), work.runs("--all")
    for name in ("nightly", "nightly -> elsewhere"):
        for route, body in writes_as(name).items():
            method, path = route.format(type="dataset", id="0" * 32).split()
            message = bob.call(method, path, 403, json=body)["message"]
            assert "held by ann" in message, route
            assert "ingest token give bob --pipeline " in message
    bob.post("pipelines/retire", {"pipeline": "nightly"}, 403)
    bob.post("pipelines/rename", {"old": "nightly", "new": "mine", "dry_run": True}, 403)
    assert (work.export(), work.runs("--all")) == before
    assert held(work)["bob"] == []


def test_every_route_that_takes_a_pipelines_name_is_tried_above():
    only_reading = {"POST /api/v1/messages/preview"}
    for route in ROUTES:
        fields = getattr(route.types.get("body"), "__struct_fields__", ())
        if route.role == "editor" and {"pipeline", "reader"} & {*fields}:
            assert route.name in {*writes_as("x"), *only_reading}


def test_a_name_is_free_only_until_it_is_used_or_given(work, api):
    work.replay([shop.described(A)], name="direct")
    with work.open() as catalog:
        catalog.advance_reader("notify:shop", None, "now")
    work.cli("token", "create", "sales", "--pipeline", "sales-*")
    work.cli("token", "create", "all", "--pipeline", "*")
    (ann,) = editors(work, api, "ann")
    assert "is in use" in push(ann, "direct", 403)["message"]
    assert "held by sales" in push(ann, "sales-eu", 403)["message"]
    ann.post("messages/claim", {"reader": "notify:shop", "recipient": "x"}, 403)
    push(ann, "*", 400)
    # Neither a plan nor a request that fails takes a name, and a used name is no pattern.
    opening(ann, "direct", dry_run=True)
    opening(ann, "planned", dry_run=True)
    ann.post("changes/reader", {"name": "failed", "before": "x", "cursor": "now"}, 409)
    push(ann, "d*")
    push(ann, "direct", 403)
    push(ann, None)
    assert held(work) == {"sales": ["sales-*"], "all": ["*"], "ann": ["ann", "d*"]}
    assert "ann (used first)" in work.cli("token", "list").stdout


def test_an_admin_gives_and_takes(work, api):
    ann, bob = editors(work, api, "ann", "bob")
    token(work, "viewer", "reader")
    sending = opening(ann, "nightly")
    assert "shared with ann" in work.cli("token", "give", "bob", "--pipeline", "night*").output
    work.cli("token", "take", "ann", "--pipeline", "nightly")
    ann.post(f"{sending}/renew", {}, 404)
    push(ann, "nightly", 403)
    opening(bob, "nightly")
    assert "night*" in work.cli("token", "take", "bob", "--pipeline", "nightly", code=1).output
    assert "`bob`" in work.cli("token", "give", "bobb", "--pipeline", "x", code=1).output
    work.cli("token", "give", "viewer", "--pipeline", "x", code=2)
    work.cli("token", "give", "Kim@Example.com", "--pipeline", "x")
    assert held(work) == {"ann": [], "bob": ["night*"], "viewer": [], "kim@example.com": ["x"]}


def test_a_pipeline_stays_with_its_holder_through_a_new_token_and_a_new_name(work, api):
    first, bob = api.using(token(work, "ann", "admin")), *editors(work, api, "bob")
    push(first, "old")
    work.cli("token", "revoke", "ann")
    push(bob, "old", 403)
    (ann,) = editors(work, api, "ann")
    sink = {"type": "datahub-rest", "config": {"server": api.url, "token": ann.token}}
    work.replay([shop.described(A)], name="old", sink=sink)
    work.cli("pipeline", "rename", "old", "new", "--yes")
    push(ann, "new")
    push(bob, "new", 403)
    sink["config"]["token"] = bob.token
    refused = work.replay([shop.described(A)], name="new", sink=sink, code=1)
    assert "ingest token give bob --pipeline new" in refused["error"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_of_tokens_that_race_for_a_name_one_gets_it(work, request, database):
    if database == "postgres":
        work.catalog = request.getfixturevalue("postgres_server").new_schema()
    with serving(work) as one, serving(work) as other, ThreadPoolExecutor(4) as pool:
        racers = [*editors(work, one, "a", "b"), *editors(work, other, "c", "d")]
        for name in ("x", "y", "z"):
            body = writes_as(name)["POST /api/v1/entities"]
            replies = pool.map(
                lambda api, body=body: api.send("POST", "entities", json=body), racers
            )
            assert sorted(reply.status_code for reply in replies) == [200, 403, 403, 403]
    assert sorted(name for own in held(work).values() for name in own) == ["x", "y", "z"]


def test_a_token_of_the_last_release_writes_as_any_pipeline_until_it_is_replaced(work):
    work.replay([shop.described(A)], name="direct")
    with serving(work) as api:
        (old,) = editors(work, api, "etl")
        push(old, "nightly")
    make_it_0001(work)
    assert held(work) == {"etl": ["*", "nightly"]}
    with serving(work) as api:
        push(api.using(old.token), "direct")
        (ann,) = editors(work, api, "ann")
        push(ann, "fresh")
        push(ann, "nightly", 403)
        push(api.using(old.token), "fresh")
        work.cli("token", "revoke", "etl")
        (new,) = editors(work, api, "etl")
        push(new, "nightly")
        push(new, "direct", 403)


def test_an_editor_cannot_push_what_somebody_follows(work, api):
    (ann,) = editors(work, api, "ann")
    forged = entry("urn:li:corpuser:bob", "followed-assets", {"entities": [A]})
    ann.propose([forged], 403)
    sink = {"type": "datahub-rest", "config": {"server": api.url, "token": ann.token}}
    assert "only an admin" in work.replay([forged], sink=sink, code=1)["error"]


def test_an_editor_cannot_push_list_or_rename_what_somebody_has_said(work, api):
    work.replay([shop.described(A)])
    ann, bob = editors(work, api, "ann", "bob")
    posted = bob.post("threads", {"urn": A, "text": "Mine"})
    before = work.export()
    thread = f"urn:li:discussion-thread:{posted['thread']}"
    comment = f"urn:li:discussion-comment:{posted['comment']}"
    for name, aspect in ((thread, "thread-info"), (comment, "comment-info")):
        ann.propose([entry(name, aspect, work.get(name)[aspect])], 403)
    sink = {"type": "datahub-rest", "config": {"server": api.url, "token": ann.token}}
    exported = json.loads(before.replace(b"Mine", b"Forged"))
    assert "only an admin" in work.replay(exported, name="copy", sink=sink, code=1)["error"]
    ann.post("entities", {"entities": [{"urn": thread, "remove": ["thread-info"]}]}, 403)
    follows = Observation("followed-assets", {"entities": [A]}, 1)
    for number, unit in enumerate(
        (
            WorkUnit(thread),
            WorkUnit(thread, aspects={"status": {"removed": True}}),
            WorkUnit(A, renamed_from=thread),
            WorkUnit("urn:li:corpuser:bob", _observed=[follows]),
        )
    ):
        path = opening(ann, f"mine-{number}")
        ann.call("PUT", f"{path}/parts/0", data=msgspec.json.encode([unit]))
        refused = ann.post(f"{path}/commit", {"parts": 1, "report": {}}, 403)
        assert "only an admin" in refused["message"]
    assert work.export() == before


def test_an_editor_cannot_push_the_state_that_datahub_keeps_for_anothers_pipeline(work, api):
    ann, bob = editors(work, api, "ann", "bob")
    task = "urn:li:dataJob:(urn:li:dataFlow:(datahub,nightly,prod),stale_entity_removal)"
    body = {"timestampMillis": 1, "pipelineName": "nightly", "runId": "r", "state": {}}
    ann.propose([entry(task, "datahubIngestionCheckpoint", body)])
    bob.propose([entry(task, "datahubIngestionCheckpoint", body)], 403, pipelineName="mine")


@pytest.mark.parametrize("has_run_before", [False, True])
def test_a_project_runs_with_the_token_that_the_guide_makes(work, api, monkeypatch, has_run_before):
    source = {"type": "file", "config": {"path": str(work.write("in.json", shop.shop()))}}
    work.write("shop/db.yml", {"pipeline_name": "shop-db", "source": source})
    work.write("shop/ingest.yml", {"notifications": {"channels": {"screen": {"terminal": True}}}})
    if has_run_before:
        work.cli("run", "-c", "shop")
    (line,) = (
        each for each in blocks(PROJECT / "docs/guides/server.md", "sh") if "notify:shop" in each
    )
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", work.cli(*shlex.split(line)[1:]).stdout.strip())
    work.write("in.json", [*shop.shop(), shop.described(A)])
    for command in ("plan", "run"):
        Workspace(work.folder, api.url).cli(command, "-c", "shop")
    assert A in work.urns()
    assert held(work) == {"nightly": ["monitor", "notify:shop", "shop-*"]}
