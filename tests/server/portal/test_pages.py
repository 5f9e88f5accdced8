import csv
import json
import re
from html.parser import HTMLParser

import pytest
from confluent_kafka import Consumer, TopicPartition

from benchmarks.kafka import kafka_standin
from ingest.model.urn import make_urn
from ingest.server.portal.text import highlighted, markdown
from ingest.server.table import ROUTES
from tests.support import shop
from tests.support.portal import Visitor, at
from tests.support.served import serving, wait_until
from tests.support.workspace import Workspace, entry, urn

A = urn("a")
NASTY = "=<img src=x onerror=alert> \"' {{7*7}} [x](javascript:alert) ![i](https://x.example/i)"
PAGE_ROUTES = [r for r in ROUTES if r.is_page and r.method == "GET" and r.role]
PAGES = [route.path for route in PAGE_ROUTES]
STAMP = {"time": 0, "actor": "urn:li:corpuser:x"}


class _Elements(HTMLParser):
    def handle_starttag(self, tag, attrs):
        assert tag not in ("img", "iframe", "style", "object")
        assert tag != "script" or dict(attrs)["src"].startswith("/static/")
        for name, value in attrs:
            assert not name.startswith("on") and name != "style"
            assert name not in ("href", "action") or re.match(r"https?://|/(?!/)|[?#]", value)


def test_ingested_text_stays_text_on_every_page(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    work, table = Workspace(tmp_path, new_catalog()), urn(NASTY)
    reader, term = urn(f"{NASTY} 2"), make_urn("glossaryTerm", NASTY)
    link = {"url": "javascript:alert(1)", "description": NASTY, "createStamp": STAMP}
    usage = {"topSqlQueries": [NASTY, 1], "userCounts": [{"user": NASTY, "count": 1}, None]}
    profile = {"rowCount": 1e308, "fieldProfiles": [{"fieldPath": NASTY, "min": NASTY}, 3]}
    report = work.replay(
        [
            shop.schema(table, (NASTY, NASTY)),
            shop.described(table, NASTY, externalUrl="data:x", customProperties={NASTY: NASTY}),
            shop.reads(reader, table),
            entry(table, "glossaryTerms", {"terms": [{"urn": term}], "auditStamp": STAMP}),
            entry(table, "institutionalMemory", {"elements": [link]}),
            entry(table, "datasetUsageStatistics", {"timestampMillis": 2**62} | usage),
            entry(table, "datasetProfile", {"timestampMillis": -(2**62)} | profile),
            entry(table, "unheardOf", {"deep": [[{"url": "javascript:x", "urn": "urn:li:"}]]}),
            shop.described(A),
        ]
    )
    with serving(work) as api:
        visitor = Visitor(api)
        visitor.post("/incidents", urn=table, title=NASTY, description=NASTY)
        made = api.post("suggestions", {"urn": table, "description": f"{NASTY}!", "reason": NASTY})
        for path in PAGES:
            query = {"id": report["run_id"]} if "/run" in path else {"urn": table, "q": "img"}
            query = {"id": made["id"]} if path in ("/thread", "/suggestion") else query
            query |= {"column": NASTY} if path.endswith("column") else {}
            query |= {"kind": "term"} if path.endswith("suggestions") else {}
            query |= {"name": "main"} if path == "/pipeline" else {}
            query |= {"name": "sensitive"} if path.startswith(("/report/", "/report.")) else {}
            query |= {"name": "unowned"} if path == "/report" else {}
            reply = api.send("GET", at(path, **query))
            assert reply.status_code == 200, (path, reply.text)
            if "html" in reply.headers["Content-Type"]:
                _Elements().feed(reply.text)
                assert "script-src 'self';" in reply.headers["Content-Security-Policy"]
        assert NASTY in visitor.read(at("/entity/properties", table))
        _Elements().feed(
            visitor.get(at("/entity", term)) + visitor.get(at("/entity", f"{NASTY}x"), 404)
        )
        exported = api.send("GET", at("/entity/impact.csv", table)).content.decode("utf-8-sig")
        assert [*csv.reader(exported.splitlines())][1][0] == f"'{NASTY} 2"


@pytest.mark.parametrize("value", ["", "%00", "%ff", "-1", "99999", "urn:li:x:(", "a", "x" * 5000])
def test_no_parameter_gives_a_server_error(visitor, api, value):
    for route in PAGE_ROUTES:
        query = route.types.get("query")
        for name in (*(query.__struct_encode_fields__ if query else ()), "unknown"):
            reply = api.send("GET", f"{route.path}?{name}={value}{'&urn=a' * (name != 'urn')}")
            assert reply.status_code < 500, (route.path, name)


def test_an_empty_catalog_and_a_wrong_address_say_what_to_do(api):
    visitor = Visitor(api)
    for path in ("/", "/browse", "/runs"):
        assert "ingest run -c" in visitor.read(path)
    assert "No terms yet" in visitor.read("/glossary")
    assert "0% have an owner" in visitor.read("/analytics")
    for path in ("/nowhere", "/entity?urn=nothing", "/run?id=none"):
        assert "browse by platform" in visitor.read(path, 404)


def test_a_form_needs_the_token_of_its_own_browser(work, visitor, api):
    edit = {"urn": A, "kind": "tag", "value": "pii"}
    others = re.search(r'name="csrf" value="(\w+)"', Visitor(api).get(at("/entity", A)))[1]
    for route in (route for route in ROUTES if route.is_page and route.method == "POST"):
        for wrong in ("", others, "é"):
            assert "out of date" in visitor.post(route.path, 403, csrf=wrong, **edit)
    assert len(work.runs()) == 1
    assert "The tag pii is new" in visitor.post("/entity/edit", is_new="true", **edit)
    assert "not a link" in visitor.post("/entity/edit", 400, urn=A, kind="link", value="ftp://x")


def test_a_wide_table_is_paged_and_searched(work, visitor):
    work.replay([shop.schema(urn("wide"), *(f"c{number}" for number in range(450)))])
    last = visitor.read("/entity?urn=wide&page=3")
    assert "c449" in last and "c399" not in last and "401\u2013450 of 450" in last
    assert re.findall(r"c\d+", visitor.read("/entity?urn=wide&q=C449")) == ["c449"]


def test_history_shows_what_changed_and_who_said_it(work, visitor):
    work.replay([shop.schema(A, id="INT"), shop.tagged(A, "x")], name="first")
    visitor.post("/entity/edit", urn=A, kind="tag", value="x", remove="true")
    history = visitor.read("/entity/history?urn=a&category=schema")
    assert re.search(r"2.0.0 Major Run of first .* Column id TEXT INT Breaking", history)
    assert "Tag x Hidden anonymous" in visitor.read("/entity/authors?urn=a")


def test_cycles_of_tasks_and_of_term_groups_are_shown(work, visitor):
    flow, said = "urn:li:dataFlow:(airflow,f,prod)", []
    for name, other in ("xy", "yx"):
        flows = {"inputDatasets": [], "outputDatasets": []}
        flows["inputDatajobs"] = [make_urn("dataJob", flow, other)]
        said.append(entry(make_urn("dataJob", flow, name), "dataJobInputOutput", flows))
        info = {"definition": "", "parentNode": make_urn("glossaryNode", f"group-{other}")}
        said.append(entry(make_urn("glossaryNode", f"group-{name}"), "glossaryNodeInfo", info))
    work.replay(said)
    assert "In a cycle x y In a cycle y x" in visitor.read(at("/entity", flow))
    assert "group-x group-y" in visitor.read("/glossary")


def test_an_incident_is_a_run_that_rolls_back(work, visitor):
    assert "needs a title" in visitor.post("/incidents", 400, urn=A, title=" ")
    visitor.post("/incidents", urn=A, title="Late")
    assert "Incident: Late" in visitor.read("/entity?urn=a")
    work.rollback(work.runs()[0])
    assert "Late" not in visitor.read("/entity?urn=a") + visitor.read("/incidents")


@pytest.mark.parametrize("place", [{}, {"column": "id"}])
def test_a_stale_page_overwrites_nobodys_description(work, visitor, place):
    page = at("/entity/column" if place else "/entity", A, **place)
    shown = re.search(r'name="shown" value="(\w+)"', visitor.get(page))[1]
    form = {"urn": A, "kind": "description", "shown": shown} | place
    visitor.post("/entity/edit", value="First", **form)
    assert "now First Yours Second" in visitor.post("/entity/edit", 409, value="Second", **form)
    visitor.post("/entity/edit", 400, urn=A, kind="description", value="Second", column="")
    assert "Second" not in visitor.read(page) + visitor.read(at("/entity", A))


def test_a_pipelines_incident_reaches_what_its_tasks_write_and_is_resolved_once(work, visitor):
    flow = "urn:li:dataFlow:(airflow,f,prod)"
    writes = {"inputDatasets": [], "outputDatasets": [A]}
    task = entry(make_urn("dataJob", flow, "t"), "dataJobInputOutput", writes)
    work.replay([entry(flow, "dataFlowInfo", {"name": "f"}), task])
    visitor.post("/incidents", urn=flow, title="Late")
    assert "Incident upstream: Late" in visitor.read(at("/entity", A))
    incident = re.search(r"urn:li:incident:[\w-]+", visitor.get("/incidents"))[0]
    visitor.post("/incidents/resolve", urn=incident, message="Reloaded")
    assert "resolved already" in visitor.post("/incidents/resolve", 400, urn=incident)
    assert "Reloaded" in visitor.read("/incidents?resolved=true")


def test_a_table_counts_its_dbt_models_columns_and_description(work, visitor):
    table, model = urn("t"), urn("t", "dbt")
    twins = [
        entry(one, "siblings", {"siblings": [other], "primary": one == model})
        for one, other in ((table, model), (model, table))
    ]
    work.replay([*twins, shop.described(model, "Known"), shop.schema(model, "email")])
    assert "Column email" in visitor.read(at("/entity/column", table, column="email"))
    assert "50% have a description" in visitor.read("/analytics")


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("See https://x.example/a.", "See <https://x.example/a>https://x.example/a</a>."),
        ("![](https://x.example/i)", "<https://x.example/i>https://x.example/i</a>"),
        ("[![a<](https://x.example/i)](https://x.example)", "<https://x.example>a&lt;</a>"),
        ("*orders.id* or ftp://x.example", "<em>orders.id</em> or ftp://x.example"),
    ],
)
def test_addresses_and_images_become_links(typed, shown):
    assert re.sub(r'a href="(.*?)"[^>]*', r"\1", markdown(typed)).strip() == f"<p>{shown}</p>"


def test_analytics_count_what_people_do(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path, new_catalog())
    work.replay([shop.schema(A, "id"), shop.used(A, 9), shop.described(urn("b"), "Known")])
    for _ in range(2):
        with serving(work) as api:
            visitor = Visitor(api)
            for path in (
                "/",
                "/search?q=Known&typed=1",
                "/search?q=zebra&typed=1",
                "/search?q=known&page=2",
            ):
                visitor.get(path)
            visitor.post("/entity/edit", urn=A, kind="owner", value="ann", is_new="true")
    with serving(work) as api:
        shown = Visitor(api).read("/analytics")
    for expected in (
        "50% have an owner 50% have a description 4 searches",
        "Weekly active users 2",
        "Top searches known 2 zebra 2 Searches with no result zebra 2",
        "Most viewed datasets a sqlite 2",
        "Views by section Search 6 Overview 4 Home 2",
        "Edits by type Owner 1 Much used, but lacking a No description 9",
    ):
        assert expected in shown
    work.cli("delete", A, "--hard", "--yes")
    work.cli("prune", "--yes")
    assert work.query("SELECT * FROM activity WHERE kind = 'view'") == []


def test_analytics_can_be_switched_off(work):
    with serving(work, portal={"analytics": False}) as api:
        Visitor(api).get("/search?q=x")
        assert "not being counted" in Visitor(api).read("/analytics")
    assert work.query("SELECT * FROM activity") == []


def test_analytics_events_are_forwarded_to_kafka(work):
    with kafka_standin() as kafka:
        settings = {"portal": {"analytics_topic": "use"}, "kafka": {"bootstrap": kafka.bootstrap}}
        with serving(work, **settings) as api:
            Visitor(api).get("/search?q=zebra&typed=1")
        consumer = Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": "test"})
        partitions = consumer.list_topics("use", timeout=30).topics["use"].partitions
        consumer.assign([TopicPartition("use", number, 0) for number in partitions])
        events = [json.loads(wait_until(lambda: consumer.poll(1)).value()) for _ in range(3)]
        consumer.close()
    kinds = {event["kind"]: event["subject"] for event in events}
    assert kinds == {"section": "Search", "search": "zebra", "miss": "zebra"}


def test_the_name_logo_and_accent_are_settings(work, serve):
    logo = work.write("logo.svg", "<svg/>")
    visitor = Visitor(serve(portal={"name": "Atlas", "logo": logo, "accent": "0f766e"}))
    assert "<title>Home · Atlas" in visitor.get("/") and visitor.get("/static/logo") == "<svg/>"
    assert "#0f766e" in visitor.get("/static/accent.css")
    for text, cure in (("accent: #0f766e", "in quotes"), ("logo: none.png", "file that exists")):
        work.write("server.yml", f"portal:\n  {text}\n")
        assert cure in work.cli("serve", "-c", "server.yml", code=2).output


def test_markdown_keeps_only_web_links_and_matches_are_marked_as_search_splits_words():
    assert markdown("[a](mailto:x) <b>") == "<p>[a](mailto:x) &lt;b&gt;</p>\n"
    assert 'href="https://x.example"' in markdown("[a](https://x.example)")
    marked = highlighted("<CustomerOrders> reorder Café", ["ord", "cafe"])
    assert marked == "&lt;Customer<mark>Ord</mark>ers&gt; reorder <mark>Café</mark>"
