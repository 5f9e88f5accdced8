import re

import pytest

from ingest.catalog.access.tokens import ROLES
from ingest.server.table import ROUTES
from tests.support import shop
from tests.support.served import as_proposal, token
from tests.support.workspace import entry, urn

A = urn("a")
OPEN = {
    *("GET /config", "GET /api/docs", "GET /api/openapi.json", "GET /api/graphql"),
    *("GET /sign-in", "POST /sign-in", "GET /sign-in/start", "GET /sign-in/callback"),
    "GET /static/{name}",
}
# These take a body but only read.
READING = (
    "batchGet",
    "getTimeseriesAspectValues",
    "action=search",
    "/mcp",
    "/api/v1/sql",
    "/api/v1/report",
    "action=list",
    "describe",
    "graphql",
    "sign-out",
    # Readers take part in discussion.
    *("/threads", "/threads/resolve", "/comments", "/comments/change", "/comments/delete"),
    *("/following", "/thread", "/thread/reply", "/comment", "/comment/delete", "/follow"),
    # They suggest edits too, and decide the suggestions for what they own.
    *("/suggestions", "/suggestions/decide", "/entity/suggest", "/suggestion/decide"),
)


def request(api, route, **options):
    path = re.sub(r"{.*?}", "x", route.name.split()[1])
    return api.send(route.method, path, json={}, allow_redirects=False, **options)


def test_every_route_needs_a_token_and_its_role(work, api):
    holders = {role: api.using(token(work, role, role)) for role in ROLES}
    assert {route.name for route in ROUTES if route.role is None} == OPEN
    for route in (route for route in ROUTES if route.role):
        assert route.role != "reader" or route.method == "GET" or route.name.endswith(READING)
        for stranger in (api, api.using("ingest_wrong")):
            reply = request(stranger, route)
            if route.is_page:
                loses_nothing = route.method == "GET" or route.path == "/sign-out"
                assert reply.status_code == (303 if loses_nothing else 401), route.name
                assert "/sign-in" in reply.headers.get("Location", reply.text)
            else:
                assert reply.status_code == 401 and "token" in reply.json()["message"], route.name
        for role, holder in holders.items():
            too_weak = ROLES.index(role) < ROLES.index(route.role)
            status = request(holder, route).status_code
            assert status == 403 if too_weak else status not in (401, 403, 500), (route.name, role)
    assert work.runs() == []
    assert api.get("/health") == api.get("/ready") == {"status": "ok"}


def test_routes_that_do_more_for_some_bodies_check_the_role_for_that(work, api):
    work.replay([shop.described(A)])
    reader, editor = (api.using(token(work, role, role)) for role in ROLES[:2])
    assert "editor" in reader.graphql(
        'mutation { edit(urn: "a", description: "x") { runId } }', 403
    )
    delete = as_proposal(entry(A, "status", {"removed": True}), runId="__datahub-delete-cli")
    editor.post("/aspects?action=ingestProposal", {"proposal": delete}, 403)
    assert len(work.runs()) == 1


def test_an_editor_cannot_erase_anothers_comment_by_moving_it(work, api):
    work.replay([shop.described(A)])
    ann, bob = (api.using(token(work, name, "editor")) for name in ("ann", "bob"))
    own, other = (who.post("threads", {"urn": A, "text": "Mine"}) for who in (ann, bob))
    for kind in ("comment", "thread"):
        old, new = (f"urn:li:discussion-{kind}:{each[kind]}" for each in (other, own))
        assert "cannot be moved" in ann.post("moves", {"old": old, "new": new}, 400)["message"]
    assert [len(thread["comments"]) for thread in ann.get("threads")["threads"]] == [1, 1]


def test_a_token_is_stored_hashed_and_ends_when_it_is_revoked(work, api):
    assert api.get("search")["total"] == 0
    secret = token(work, "etl", "editor")
    assert api.get("search", 401) and api.using(secret).get("search")
    assert secret not in work.cli("token", "list").output + str(work.query("SELECT * FROM token"))
    assert "Revoke it" in work.cli("token", "create", "etl", code=2).output
    work.cli("token", "revoke", "etl")
    assert api.using(secret).get("search", 401) and api.get("search", 401)
    assert work.json("token", "list")[0]["revoked_at"]
    assert token(work, "etl", "reader") != secret


def test_every_write_records_who_made_it(work, api):
    ann = api.using(token(work, "ann", "admin"))
    ann.propose([shop.described(A)])
    ann.propose([shop.tagged(A, "x")], pipelineName="nightly", runId="r")
    ann.post("edits", {"urn": A, "description": "mine"})
    ann.post("delete", {"urns": [A]})
    ann.post("rollback", {"run_id": "r"})
    work.replay(
        [shop.described(A)],
        sink={"type": "datahub-rest", "config": {"server": api.url, "token": ann.token}},
    )
    runs = work.runs("--all")
    assert [run["pipeline"] for run in runs] == [
        "main",
        "nightly",
        "@ann",
        "@ann",
        "nightly",
        "ann",
    ]
    assert {run["by"] for run in runs} == {"@ann"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example"},
        {"X-Forwarded-For": "192.0.2.7"},
    ],
)
def test_without_tokens_another_site_cannot_write(work, api, headers):
    for route in (route for route in ROUTES if route.method != "GET" and route.role):
        assert request(api, route, headers=headers).status_code == 403, route.name


def test_without_tokens_it_answers_only_to_its_own_names(serve):
    api = serve(allowed_hosts=["catalog.test"])
    for host, status in (
        ("other.example", 403),
        ("localhost:1", 200),
        ("[::1]", 200),
        ("Catalog.test:80", 200),
        ("[", 403),
    ):
        assert api.send("GET", "search", headers={"Host": host}).status_code == status, host
    assert api.post("/api/graphql", {"query": "{runs{runId}}"}, headers={"Origin": api.url})


def test_it_refuses_to_listen_beyond_loopback_without_tokens(work):
    assert "token create" in work.cli("serve", "--host", "0.0.0.0", code=2).output


def test_metrics_count_requests_and_tell_when_pipelines_published(work, api):
    work.replay(shop.shop())
    api.get("entity", 404, urn="nothing")
    text = api.send("GET", "/metrics").text
    assert 'ingest_requests_total{route="GET /api/v1/entity",status="404"} 1.0' in text
    assert 'ingest_entities{type="dataset"} 3.0' in text
    assert 'ingest_last_published_seconds{pipeline="main"}' in text


def test_a_fault_in_the_settings_names_its_line(work):
    work.write("server.yml", "openlineage:\n  namespace: {}\nkafka:\n  bootstrap: ${NO_SUCH}\n")
    output = work.cli("serve", "-c", "server.yml", code=2).output
    assert "server.yml:2: unknown key `namespace`" in output and "server.yml:4" in output


def test_a_reader_cannot_hide_a_write_beside_a_query_or_an_editor_a_delete_in_a_batch(work, api):
    work.replay([shop.described(A)])
    reader, editor = (api.using(token(work, role, role)) for role in ROLES[:2])
    text = 'query A {__typename} mutation A {edit(urn: "a", description: "x") {runId}}'
    reply = reader.post("/api/graphql", {"query": text, "operationName": "A"})
    assert reply["data"] == {"__typename": "Query"}
    editor.propose([entry(A, "status", {"removed": True})], 403, runId="__datahub-delete-cli")
    assert len(work.runs()) == 1


def test_no_route_stores_a_secret(work, api):
    secret = {"urn": "urn:li:dataHubSecret:x", "aspects": {"dataHubSecretValue": {"value": "s"}}}
    assert "secret" in api.post("entities", {"entities": [secret]}, 422)["message"]
    sink = {"type": "datahub-rest", "config": {"server": api.url}}
    said = entry(secret["urn"], "dataHubSecretValue", {"value": "s"})
    error = work.replay([said], sink=sink, code=1)["error"]
    assert "secret" in error and "may have been published" not in error
    assert work.query("SELECT * FROM body") == []
