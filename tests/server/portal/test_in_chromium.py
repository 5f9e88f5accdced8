"""The portal in real Chromium, on the demo's data."""

import re

from playwright.sync_api import expect

from tests.support import portal
from tests.support.oidc import providing
from tests.support.portal import CUSTOMERS, DASHBOARD, FLOW, NESTED, PAYMENTS, at
from tests.support.served import token
from tests.support.workspace import urn


def test_search_by_keyboard_and_by_facet_and_open_a_table(visit):
    page = visit("/runs")
    page.keyboard.press("/")
    page.keyboard.type("daily rev")
    expect(page.get_by_role("option")).to_have_text([re.compile("main.daily_revenue")])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("GROUP BY ordered_on")

    page.get_by_role("combobox", name="Search").fill("customer email")
    page.keyboard.press("Enter")
    page.locator(".facets").get_by_role("link", name="sqlite").click()
    hit = page.locator(".rows li", has_text="main.customers")
    expect(hit.locator("mark")).to_have_text(["customer", "email"])
    hit.locator(".name").click()
    expect(page.locator("h1")).to_have_text("main.customers")
    expect(page.locator("tr", has_text="email")).to_contain_text("Email Address")
    page.get_by_role("link", name="Usage").click()
    expect(page.locator("figcaption h2")).to_have_text(["Rows", "Queries a day", "Users a day"])
    expect(page.locator("pre")).to_contain_text("WHERE email = ?")


def test_edits_outlast_another_run(visit, work):
    page = visit(at("/entity", urn("main.daily_revenue")))
    page.get_by_text("Edit the description").click()
    page.get_by_label("Description").fill("Net of **refunds**.\n\n- in euros")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="revenue", exact=True).click()
    page.get_by_text("Add a term").click()
    page.get_by_label("Term", exact=True).press_sequentially("lifet")
    expect(page.locator("#known-term option")).to_have_attribute("value", "Lifetime Value")
    page.get_by_label("Term", exact=True).fill("Finance.Lifetime-Value")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved")

    for recipe in ("sqlite", "file"):
        portal.run_demo_recipe(work, recipe, work.folder / "shop.db")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".prose strong")).to_have_text("refunds")
    expect(page.locator(".schema .chip")).to_have_text("Lifetime Value")
    page.get_by_label("Remove the owner shop-team").click()
    expect(page.get_by_role("status")).to_contain_text("owner")
    stored = work.get("daily_revenue")
    assert stored["editableDatasetProperties"]["description"] == "Net of **refunds**.\n\n- in euros"
    assert stored["ownership"]["owners"] == []


def test_roll_back_a_run_after_its_preview_and_restore_it(visit, work):
    before, page = work.export(), visit("/runs")
    page.locator("tr", has_text="shop-notes").get_by_role("link").first.click()
    page.get_by_role("link", name="Roll back").click()
    expect(page.locator(".diff .removed", has_text="gdpr")).to_be_visible()
    assert work.export() == before
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("h1")).to_contain_text("Rolled back")
    assert work.tags(CUSTOMERS) == ["pii"]
    page.get_by_role("link", name="Restore").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("h1")).to_contain_text("Succeeded")
    assert work.export() == before


def test_an_incident_shows_downstream_until_it_is_resolved(visit):
    page = visit(at("/entity/incidents", PAYMENTS))
    page.get_by_label("Title").fill("Refunds are counted twice")
    page.get_by_role("button", name="Raise it").click()
    expect(page.locator(".incident")).to_contain_text("Active")
    page.goto(at("/entity", urn("main.products")))
    expect(page.locator(".banner")).to_have_count(0)
    page.goto(at("/entity", DASHBOARD))
    expect(page.locator(".banner")).to_contain_text("upstream: Refunds are counted twice")
    page.get_by_role("link", name="Details").click()
    page.get_by_text("Resolve", exact=True).click()
    page.get_by_label("Message").fill("Reloaded")
    page.get_by_role("button", name="Mark as resolved").click()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".banner")).to_have_count(0)
    page.goto("/incidents?resolved=true")
    expect(page.locator(".incident")).to_contain_text("Reloaded")


def test_sign_in_through_a_provider_and_out_again(visit, work):
    with providing() as provider:
        page = visit(at("/entity", CUSTOMERS), {"oidc": provider.settings(editors="*@example.com")})
        page.get_by_role("link", name="Continue with single sign-on").click()
        expect(page.locator("h1")).to_have_text("main.customers")
    page.get_by_label("Remove the tag pii").click()
    expect(page.get_by_role("status")).to_be_visible()
    assert work.runs()[0]["by"] == "@ann@example.com"
    expect(page.get_by_role("link", name="Analytics", exact=True)).to_have_count(0)
    page.get_by_label("Your account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_declared_type_a_pipeline_and_nested_columns(visit, work):
    secret = token(work, "bob", "reader")
    page = visit("/browse")
    page.get_by_label("Access token").fill(secret)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Service").click()
    page.get_by_role("link", name="Checkout").click()
    expect(page.locator(".facts dd")).to_have_text(["Stock", "gold", "shop.public.orders"])
    expect(page.locator("form[action='/entity/edit']")).to_have_count(0)
    page.get_by_role("link", name="Activity").click()
    expect(page.locator("figcaption h2")).to_have_text("Uptime")
    page.get_by_role("link", name="Lineage").click()
    expect(page.locator(".node strong")).to_have_text(["Checkout", "orders"])
    page.goto(at("/entity", FLOW))
    expect(page.locator("tbody a")).to_have_text(["extract", "clean", "publish"])
    page.goto(at("/entity", NESTED))
    expect(page.locator(".depth-2")).to_have_text("version")


def test_every_page_fits_a_phone_and_the_theme_is_remembered(visit, work):
    page = visit("/", viewport={"width": 360, "height": 700})
    page.get_by_label("Switch between light and dark").click()
    run_id = work.runs()[-1]["run_id"]
    paths = ["/search?q=customer", "/browse", "/glossary", "/incidents", "/runs", "/analytics"]
    paths += [at(path, id=run_id) for path in ("/run", "/run/undo")]
    tabs = ("", "/lineage", "/usage", "/tests", "/incidents", "/history", "/authors", "/properties")
    for path in [*paths, *(at(f"/entity{tab}", CUSTOMERS) for tab in tabs)]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 19, 24)")
