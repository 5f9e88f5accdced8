"""An asset's page: whether it can be used, what it is like, and where its links lead."""

import html
import json
import re

from playwright.sync_api import expect

from ingest import container
from ingest.io.times import milliseconds
from ingest.model.urn import make_urn
from ingest.server.portal.text import day
from tests.support import portal, shop
from tests.support.monitored import when
from tests.support.portal import CUSTOMERS, Visitor, at
from tests.support.reports import named, profile, siblings, table, used, written
from tests.support.served import token
from tests.support.workspace import entry, urn

STAMP = {"time": 0, "actor": "urn:li:corpuser:x"}
COLUMNS = "id customer_id total channel coupon"
PII = "urn:li:tag:pii"


def test_an_analyst_judges_a_table_and_follows_a_term_to_its_column(visit):
    page = visit(at("/entity", CUSTOMERS), permissions=["clipboard-read", "clipboard-write"])
    glance = page.get_by_label("At a glance")
    for words in ("Health", "Rows", "Owner", "in the 90 days to"):
        expect(glance).to_contain_text(words)
    join = page.locator(".copyable", has_text="JOIN main.orders ")
    join.get_by_role("button", name="Copy").click()
    expect(join).to_contain_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "JOIN main.orders ON customers.id = orders.customer_id"

    page.locator(".schema").get_by_role("link", name="Email Address").click()
    page.locator("#columns").get_by_role(
        "link", name="main.customers.email", exact=True
    ).first.click()
    expect(page.get_by_role("heading", name="Column email")).to_be_visible()
    page.go_back()
    page.go_back()
    expect(glance).to_be_visible()

    page.get_by_text("Mark as deprecated").click()
    page.get_by_label("Note").fill("No longer loaded.")
    page.get_by_label("Replacement").fill("main.payments")
    page.get_by_role("button", name="Deprecate").click()
    colleague = page.context.new_page()
    colleague.goto(at("/entity/history", CUSTOMERS))
    banner = colleague.locator(".banner", has_text="Deprecated. No longer loaded.")
    banner.get_by_role("link", name="main.payments").click()
    expect(colleague.get_by_role("heading", level=1)).to_have_text("main.payments")


def test_long_unbroken_names_do_not_scroll_a_phone_sideways(visit, work):
    long = "x" * 200
    page = visit("/", viewport={"width": 390, "height": 800})
    twins = [each for name in (long, f"{long}2") for each in table(name, f"a b {long}")]
    labels = [shop.owned(named(long), long), shop.tagged(named(long), long)]
    work.replay([*twins, *labels], name="long")
    page.goto(at("/entity/incidents", named(long)))
    page.locator("input[name=title]").fill(long)
    page.locator("input[name=title]").press("Enter")
    expect(page.locator("article.incident")).to_be_visible()
    for path in (
        page.locator("article.incident h2 a").get_attribute("href"),
        *(at(f"/entity{tab}", named(long)) for tab in ("", "/incidents", "/properties")),
        at("/entity/column", named(long), column=long),
        at("/entity", f"urn:li:tag:{long}"),
    ):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_the_overview_has_the_figures_and_reasons_of_describe(work, visitor):
    orders = named("orders")
    info = {"type": "DATASET", "description": "Totals are positive"}
    info["datasetAssertion"] = {"dataset": orders, "scope": "DATASET_ROWS", "operator": "_NATIVE_"}
    end = {"timestampMillis": when(0), "runId": "r", "asserteeUrn": orders, "status": "COMPLETE"}
    test = "urn:li:assertion:positive"
    work.replay(
        [
            *table("orders", COLUMNS),
            *table("copy", COLUMNS, reads=["orders"]),
            *profile("orders", 1200),
            *written("orders", 2),
            *used("orders", 1, 2, count=20),
            shop.owned(orders, "ann"),
            entry(test, "assertionInfo", info),
            entry(
                test,
                "assertionRunEvent",
                end | {"assertionUrn": test, "result": {"type": "FAILURE"}},
            ),
        ]
    )
    asset, shown = work.json("describe", "orders"), visitor.read(at("/entity", orders))
    for expected in (
        "Health Failing 1 test",
        f"Last update {asset['last_updated'][:10]}",
        "Rows 1,200",
        "Owner ann",
        f"40 queries in the 90 days to {day(milliseconds(asset['usage']['last_used']))}",
        "Failing test Totals are positive",
        "Similar tables shop.main.copy",
    ):
        assert expected in shown
    below = visitor.read("/entity?urn=copy")
    assert "Failing upstream shop.main.orders" in below
    assert "Last update Not known Rows Not counted Owner Nobody Use None logged" in below


def test_labels_are_found_on_columns_with_their_origin_until_they_are_deleted(work, visitor):
    raw, copy = urn("raw"), urn("copy")
    names = [f"c{number}" for number in range(25)]
    tag = entry(PII, "tagProperties", {"name": "Personal"})
    notes = [{"fieldPath": name, "globalTags": {"tags": [{"tag": PII}]}} for name in names[:22]]
    work.replay(
        [
            tag,
            shop.schema(raw, *names),
            shop.schema(copy, "kept", "other"),
            entry(raw, "editableSchemaMetadata", {"editableSchemaFieldInfo": notes}),
            shop.reads(copy, raw, kept="c0"),
            shop.tagged(copy, "pii"),
        ]
    )
    found = visitor.read(at("/entity", copy, q="personal"))
    assert "Personal: inherited from raw.c0" in found
    assert "other" not in found
    first = visitor.get(at("/entity", PII))
    assert "copy. kept sqlite · inherited from raw.c0" in portal.words_of(first)
    onward = html.unescape(re.search(r'rel="next" href="(.*?)#', first)[1])
    assert re.findall(r"raw\. (c\d+)", visitor.read(f"/entity{onward}")) == ["c19", "c20", "c21"]

    work.cli("delete", PII, "--yes")
    for path in (at("/entity", copy), at("/entity/column", raw, column="c0")):
        assert "Personal" not in visitor.read(path)
    assert "Deleted." in visitor.read(at("/entity", PII))


def test_all_that_is_related_can_be_reached(work, visitor):
    terms = [make_urn("glossaryTerm", f"t{number:02}") for number in range(60)]
    work.replay(
        [entry(make_urn("glossaryTerm", "hub"), "glossaryRelatedTerms", {"isRelatedTerms": terms})]
    )
    overview = visitor.get(at("/entity", make_urn("glossaryTerm", "hub")))
    link = html.unescape(re.search(r'href="([^"]*)">All 60 that it refers to', overview)[1])
    shown = visitor.read(link) + visitor.read(f"{link}&page=2")
    assert len({*re.findall(r"\bt\d\d\b", shown)}) == 60


def test_a_renamed_schema_is_worded_as_such(work, visitor):
    schemas = {}
    for name in ("old", "new"):
        schemas[name] = unit = container("postgres", {"schema": name}, subtype="Schema")
        own = [entry(unit.urn, aspect, body) for aspect, body in unit.aspects.items()]
        work.replay([*own, *table(f"{name}.orders", COLUMNS, parent=unit.urn)], name=name)
    work.cli("delete", schemas["old"].urn, named("old.orders"), "--yes")
    work.cli("move", schemas["old"].urn, schemas["new"].urn)
    shown = visitor.read(at("/entity", named("old.orders")))
    assert "Its schema was renamed to new . old.orders is now new.orders" in shown
    assert "Former names old.orders Until" in shown
    assert "Renamed. The schema old is now new" in visitor.read(at("/entity", schemas["old"].urn))


def test_no_link_on_an_assets_pages_is_broken(demo, work, serve):
    portal.copy_demo(demo, work)
    far, gone = urn("db.far", "oracle"), urn("db.gone", "teradata")
    logged = {"timestampMillis": 1, "userCounts": [{"user": "urn:li:corpuser:bot", "count": 1}]}
    said = [
        shop.reads(urn("near"), far, gone),
        entry(urn("near"), "datasetUsageStatistics", logged),
    ]
    work.replay([*said, shop.described(gone), shop.owned(urn("near"), "nobody")], name="near")
    work.cli("delete", gone, "--yes")
    visitor = Visitor(serve())
    starts = [urn("near"), far, gone, CUSTOMERS, portal.DASHBOARD, portal.FLOW]
    starts += ["urn:li:corpuser:bot", "urn:li:corpuser:nobody", "urn:li:service:checkout"]
    links = set()
    for entity in starts:
        for tab in ("", "/properties", "/usage"):
            main = visitor.get(at(f"/entity{tab}", entity)).partition("<main")[2]
            links.update(map(html.unescape, re.findall(r'<a [^>]*href="(/[^"#]*)', main)))
    assert at("/entity", "urn:li:corpuser:bot").replace("%3A", ":") in links
    for link in sorted(links):
        visitor.get(link)


def test_the_page_counts_the_statements_that_change_a_table_as_describe_does(work, visitor):
    work.sql("CREATE TABLE t (id INT, paid INT);")
    work.run({"type": "sqlite", "config": {"database": "shop.db"}})
    statements = ["SELECT id FROM t", "SELECT id FROM t", "DELETE FROM t WHERE paid = 0"]
    lines = (
        json.dumps({"query": sql, "timestamp": when(0, n)}) for n, sql in enumerate(statements)
    )
    work.write("log.jsonl", "\n".join(lines))
    config = {"query_file": "log.jsonl", "platform": "sqlite", "default_schema": "main"}
    work.run({"type": "sql-queries", "config": config}, name="log")
    assert work.json("describe", "main.t")["usage"]["count"] == 3
    assert "Use 3 queries" in visitor.read("/entity?urn=main.t")


def test_all_joins_can_be_reached(work, visitor):
    script = "".join(f"CREATE TABLE t{n:02} (day INT REFERENCES days (id));" for n in range(60))
    work.sql(f"CREATE TABLE days (id INT PRIMARY KEY); {script}")
    work.run({"type": "sqlite", "config": {"database": "shop.db"}})
    link = re.search(r'href="(/entity/joins[^"]*)"', visitor.get("/entity?urn=days"))[1]
    first, second = visitor.read(link), visitor.read(f"{link}&page=2")
    assert "1\u201350 of 60 Next" in first
    assert len({*re.findall(r"JOIN main.t\d\d", first + second)}) == 60


def test_a_reader_sees_the_same_figures_and_can_only_suggest(work, serve):
    work.replay([*table("orders", COLUMNS), *profile("orders", 1200)])
    secret = token(work, "rita", "reader")
    page = serve().using(secret).send("GET", "/entity?urn=orders").text
    assert "Rows 1,200" in portal.words_of(page)
    assert "Suggest deprecating it" in page
    assert 'action="/entity/edit"' not in page


def test_a_reader_goes_through_joins_relations_and_former_names(visit, work):
    script = "".join(f"CREATE TABLE t{n:02} (day INT REFERENCES days (id));" for n in range(60))
    work.sql(f"CREATE TABLE days (id INT PRIMARY KEY); {script}")
    work.replay([shop.schema(urn("main.dates"), "id")], name="earlier")
    work.run({"type": "sqlite", "config": {"database": "shop.db"}}, name="wider")
    work.cli("delete", "main.dates", "--yes")
    work.cli("move", "main.dates", "main.days")
    signed_in = {"Authorization": f"Bearer {token(work, 'rita', 'reader')}"}
    page = visit(at("/entity", urn("main.dates")), extra_http_headers=signed_in)
    expect(page.locator(".banner")).to_contain_text("main.dates is now main.days")
    expect(page.locator("aside section", has_text="Former names")).to_contain_text("main.dates")
    expect(page.get_by_text("Suggest deprecating it")).to_be_visible()
    expect(page.get_by_text("Mark as deprecated")).to_have_count(0)

    for link, items in (("See all", ".copyable"), ("All 60 that refer here", ".people li")):
        page.get_by_role("link", name=link).click()
        expect(page.locator(items)).to_have_count(50)
        page.get_by_role("link", name="Next").click()
        expect(page.locator(items)).to_have_count(10)
        page.go_back()
        page.go_back()


def test_a_table_that_only_dbt_describes_has_its_schema_in_its_trail(work, visitor):
    built, node = named("duckdb:lake.marts.orders"), named("dbt:lake.marts.orders")
    work.replay([*table(built), *table(node), *siblings(built, node)])
    trail = re.search(r'class="trail".*?</nav>', visitor.get(at("/entity", built)), re.DOTALL)[0]
    assert portal.words_of(f"<{trail}") == "duckdb lake marts"
    links = re.findall(r'href="([^"]*)"', trail)
    assert "lake.marts.orders" in [*map(visitor.read, links)][-1]
