"""Home, problems, pipelines, reports, sensitive data and the API's pages."""

import csv

from playwright.sync_api import expect

from ingest.catalog import EditRequest, LocalCatalog
from ingest.catalog.read import stopped
from ingest.catalog.sql.sandbox import parent
from tests.support import shop
from tests.support.monitored import result, when
from tests.support.portal import CUSTOMERS, Visitor
from tests.support.problems import fail, publish
from tests.support.served import token
from tests.support.workspace import entry, urn


def signed_in(visit, work, name, role, path="/"):
    secret = token(work, name, role)
    page = visit(path)
    page.get_by_label("Access token").fill(secret)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Your account")).to_be_visible()
    return page


def rows_in(text):
    return [*csv.reader(text.removeprefix("\ufeff").splitlines())]


def test_home_welcomes_to_an_empty_catalog_and_to_a_healthy_one(work, api):
    visitor = Visitor(api)
    assert "The catalog is empty" in visitor.read("/")
    assert "No pipelines yet" in visitor.read("/pipelines")
    assert "No sensitive columns" in visitor.read("/sensitive")
    fail(work)
    assert "The pipeline main failed" in visitor.read("/")
    work.replay([shop.described(urn("<b>a</b>"))])
    assert "Nothing is broken" in visitor.read("/")
    assert "New <b>a</b>" in visitor.read("/")
    for path in ("/pipeline?name=x", "/report?name=../x", "/report/rows?name=x"):
        visitor.get(path, 404)


def test_a_pushed_finding_with_an_odd_time_does_not_take_home_down(work, visitor):
    stamp = {"time": 0, "actor": "urn:li:corpuser:x"}
    info = {"type": "CUSTOM", "entities": [urn("a")], "created": stamp}
    info["status"] = {"state": "ACTIVE", "lastUpdated": stamp}
    finding = {"urn": urn("a"), "check": "job", "message": "Odd", "expected": "", "seen": ""}
    finding |= {"since": "<i>once", "severity": "error"}
    bodies = {"incidentInfo": info, "findingInfo": finding}
    work.replay([entry("urn:li:incident:a", name, body) for name, body in bodies.items()])
    assert "since <i>once" in visitor.read("/")


def test_a_report_is_kept_until_the_catalog_changes(work, visitor, monkeypatch):
    work.replay([shop.described(urn(f"={n:02}")) for n in range(60)])
    runs, report = [], LocalCatalog.report
    monkeypatch.setattr(LocalCatalog, "report", lambda *given: runs.append(1) or report(*given))
    assert "Show the rows" in visitor.read("/report?name=unowned")
    assert runs == []
    assert "1\u201350 of 61" in visitor.read("/report/rows?name=unowned")
    assert "51\u201361 of 61" in visitor.read("/report?name=unowned&page=2")
    rows = rows_in(visitor.get("/report.csv?name=unowned"))
    assert (len(rows), rows[1][1], runs) == (62, "'=00", [1])
    work.cli("edit", "a", "--add-owner", "ann")
    assert "Show the rows" in visitor.read("/report?name=unowned")
    assert "1\u201350 of 60" in visitor.read("/report/rows?name=unowned")


def test_without_duckdb_the_reports_say_what_to_install(visitor, monkeypatch):
    monkeypatch.setattr(parent, "find_spec", lambda name: None)
    for path in ("/reports", "/report?name=stale", "/report/rows?name=stale"):
        assert "Install the `sql` extra" in visitor.read(path)
    assert "Reports need DuckDB" in visitor.read("/report.csv?name=stale", 501)
    visitor.get("/sensitive")


def test_home_leads_to_what_is_broken_and_what_waits(visit, work, monkeypatch):
    owned = shop.owned(urn("kept"), "ann")
    publish(work, [shop.schema(urn("bills"), "id", "sum"), owned], name="crm")
    work.cli("edit", urn("bills"), "--add-tag", "gold")
    renaming = publish(work, [shop.schema(urn("invoices"), "id", "sum"), owned], name="crm")
    tests = [e for n in range(24) for e in result(f"t{n}", "kept", when(0), "FAILURE")]
    work.replay([shop.described(urn("kept")), *tests], name="tests")
    fail(work, "tests")
    with work.open() as catalog:
        catalog.start_thread("bob", CUSTOMERS, "Is this right, @ann?")
        catalog.suggest("bob", urn("kept"), [EditRequest("tag", "silver")], None, "")
    monkeypatch.setattr(stopped, "_QUICK_RUNS", 0)
    ann, bob = signed_in(visit, work, "ann", "editor"), signed_in(visit, work, "bob", "editor")
    waiting = ann.get_by_label("Waiting for you")
    expect(ann.get_by_label("What is broken")).to_contain_text("The pipeline tests failed")
    expect(ann.get_by_label("What changed")).to_contain_text("invoices")
    for text in ("problems on what you own", "1 suggestion to decide", "Is this right"):
        expect(waiting).to_contain_text(text)
    waiting.get_by_role("link", name="problems on what you own").click()
    expect(ann.locator(".problems > li")).to_have_count(20)
    ann.get_by_role("link", name="Next").click()
    expect(ann.get_by_label("Pages")).to_contain_text("21\u2013")
    ann.go_back()
    ann.go_back()

    reader = signed_in(visit, work, "cy", "reader", f"/run?id={renaming['run_id']}")
    expect(reader.locator(".renames")).to_contain_text("bills → invoices")
    expect(reader.get_by_role("button", name="Confirm rename")).to_have_count(0)
    ann.get_by_role("button", name="Confirm rename").click()
    expect(ann.locator("#saved")).to_contain_text("Move of bills to invoices")
    assert work.tags(urn("invoices")) == ["gold"]
    # Bob's page is older than that. It is sent apart, as a refusal would show in his console.
    form = bob.locator(".renames form").evaluate("form => Object.fromEntries(new FormData(form))")
    assert "moved already" in bob.request.post("/renames/confirm", form=form).text()
    bob.reload()
    expect(bob.get_by_role("button", name="Confirm rename")).to_have_count(0)

    reader.goto("/pipelines")
    first = reader.locator("tbody tr").first
    expect(first.locator(".run-marks a")).to_have_text(["", "\u00d7"])
    first.get_by_role("link", name="tests").click()
    expect(reader.get_by_role("heading", level=1)).to_have_text("tests Failed")


def test_a_reader_opens_the_reports_and_the_apis_pages(visit, work):
    work.cli("edit", CUSTOMERS, "--column", "email", "--add-tag", "pii")
    page = signed_in(visit, work, "cy", "reader", "/reports")
    page.get_by_role("link", name="Sensitive columns").click()
    page.get_by_label("Labels").get_by_role("link", name="pii").click()
    expect(page.locator("tbody")).to_contain_text("from main.customers.email")
    address = page.get_by_role("link", name="Download CSV").get_attribute("href")
    rows = rows_in(page.request.get(address).text())
    assert ["main.customer_value", "email", "pii", CUSTOMERS] in [[r[0], *r[2:5]] for r in rows]

    page.get_by_role("link", name="the report by dataset").click()
    page.locator("#rows td:first-child").get_by_role("link", name="main.customers").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("customers")
    page.go_back()
    expect(page.locator("#rows tbody")).to_contain_text("main.customers")
    for name in ("Stale", "Unused"):
        page.get_by_label("Reports").get_by_role("link", name=name).click()
        expect(page.locator("#rows")).to_contain_text(f"ingest report {name.lower()}")

    page.goto("/api/docs")
    search = page.locator("details", has=page.get_by_text("/api/v1/search", exact=True))
    search.locator("summary").click()
    search.get_by_role("link", name="Results").click()
    expect(page.locator(":target")).to_contain_text("total")
    page.goto("/api/graphql")
    expect(page.locator("#schema")).to_contain_text("type Query")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#result")).to_contain_text("urn:li:")
    page.get_by_label("Variables").fill("{")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result")).to_contain_text("The variables are not JSON")
