"""Who may call and edit, over standard input and output and at the server."""

import json
import subprocess
import sys

import pytest

from tests.support import shop
from tests.support.assistant import over_http, over_stdio
from tests.support.served import serving, serving_in_process, token
from tests.support.workspace import Workspace

EDITS = {"allow_edits": True}
SEARCH = {"name": "search", "arguments": {"query": "orders"}}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": SEARCH}


def post(api, message=CALL, **headers):
    accepted = {"Accept": "application/json, text/event-stream"}
    return api.send("POST", "/mcp", accepted | headers, json=message)


def check_edit(work, assistant, writer):
    assert not assistant.tools()["edit"].annotations.read_only_hint
    done = assistant.ask("edit", name="raw_orders", description="Raw.", add_tags=["gold"])
    assert work.tags("raw_orders") == ["gold"]
    newest = work.json("list-runs")[0]
    assert (newest["run_id"], newest["pipeline"]) == (done["run_id"], writer)
    assert writer in work.cli("blame", "raw_orders").stdout
    work.cli("rollback", "--run-id", done["run_id"], "--yes")
    assert "tags" not in assistant.ask("describe", name="raw_orders")
    assistant.ask("edit", name="raw_orders.amount", description="In euros.")
    (column,) = assistant.ask("describe", name="raw_orders", column="amount")["columns"]
    assert column["description"] == "In euros."
    again = assistant.answer("edit", name="raw_orders.amount", description="In euros.")
    assert "same as before" in again["notes"][0]


def test_a_process_sees_a_catalog_appear_and_edits_under_its_own_name(work):
    with over_stdio(work.catalog, "--allow-edits", "--as", "ana", mode="legacy") as assistant:
        assert f"no catalog at {work.catalog}" in assistant.error("search", query="orders")
        assert not work.catalog.exists()
        work.replay(shop.shop())
        check_edit(work, assistant, "@assistant:ana")


def test_edits_through_a_server_are_the_assistants_too(work, api):
    work.replay(shop.shop())
    secret = token(work, "ana", "editor")
    with over_stdio(api.url, "--allow-edits", DATAHUB_GMS_TOKEN=secret) as assistant:
        check_edit(work, assistant, "@assistant:ana")


def test_only_the_protocol_is_printed_and_a_signal_ends_it(work):
    process = work.spawn("mcp", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["id"] == 1
    process.terminate()
    process.wait(30)
    out, err = process.communicate()
    assert out == ""
    assert "There is no catalog" in err


def test_the_server_edits_on_each_database(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path, new_catalog())
    work.replay(shop.shop())
    secret = token(work, "ana", "editor")
    with serving(work, mcp=EDITS) as api, over_http(api.using(secret), "legacy") as assistant:
        check_edit(work, assistant, "@assistant:ana")
        assert len(assistant.ask("changes")["runs"]) >= 3


@pytest.mark.parametrize(("settings", "role"), [({}, "admin"), (EDITS, "reader")])
def test_editing_needs_both_the_setting_and_the_role(work, serve, settings, role):
    work.replay(shop.shop())
    with over_http(serve(mcp=settings).using(token(work, "ana", role))) as assistant:
        assert "edit" not in assistant.tools()
        assert "no tool" in assistant.error("edit", name="raw_orders", add_tags=["gold"])
        made = assistant.ask("suggest", name="raw_orders", add_tags=["gold"])
    assert [(each["id"], each["by"]) for each in work.json("suggestion", "list")] == [
        (made["id"], "assistant:ana")
    ]
    assert work.tags("raw_orders") == []


def test_it_is_guarded_and_counted_like_any_route(work, api):
    assert post(api).status_code == 200
    assert post(api, Origin="http://other.example").status_code == 403
    assert post(api, Host="other.example").status_code == 403
    assert api.send("GET", "/mcp").status_code == 405
    assert api.send("POST", "/mcp", data=b"{").status_code in (400, 406)
    assert post(api, {"padding": "x" * 2**24}).status_code == 413
    holder = api.using(token(work, "ana", "reader"))
    assert post(api).status_code == 401
    reply = post(holder)
    assert reply.json()["result"]["isError"] is False
    assert "mcp-session-id" not in reply.headers
    assert 'route="POST /mcp",status="200"} 2.0' in holder.send("GET", "/metrics").text
    work.cli("token", "revoke", "ana")
    assert post(holder).status_code == 401


def test_tools_run_in_worker_processes(work):
    work.replay(shop.shop())
    with serving_in_process(work) as api, over_http(api) as assistant:
        assert assistant.ask("sql", query="SELECT count(*) FROM datasets")["rows"] == [[3]]
        assert "Did you mean" in assistant.error("describe", name="revenu")


def test_without_the_extra_it_says_what_to_install(work, api, monkeypatch):
    for name in [*sys.modules]:
        if name.startswith(("mcp.", "ingest.server.mcp_transport", "ingest.mcp.stdio")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "the `mcp` extra" in api.post("/mcp", CALL, 501)["message"]
    assert "the `mcp` extra" in work.cli("mcp", code=1).output


def test_a_server_imports_neither_the_sdk_nor_the_tools_until_asked():
    program = "import sys, ingest.server.listen; print(*{'mcp', 'ingest.mcp'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
