"""Search and browse, in a browser."""

import re

from playwright.sync_api import expect

from tests.support import shop
from tests.support.portal import CUSTOMERS, Visitor
from tests.support.served import wait_until
from tests.support.workspace import entry, urn


def test_an_analyst_finds_a_table_and_each_typed_search_counts_once(work, visit):
    note = {"deprecated": True, "note": "Use <b>people</b>."}
    tags = [f"area{number}" for number in range(15)]
    work.replay([entry(CUSTOMERS, "deprecation", note), shop.tagged(CUSTOMERS, *tags)], name="n")
    page = visit("/")

    def search(text):
        page.locator("#q").fill(text)
        page.locator("#q").press("Enter")
        expect(page.locator("h1")).to_contain_text(f"“{text}”")

    search("customers")
    row = page.locator(
        ".rows > li", has=page.get_by_role("link", name="main.customers", exact=True)
    )
    for text in ("sqlite · Table", "Deprecated", "Use <b>people</b>.", "1,196 rows", "Owned by"):
        expect(row).to_contain_text(text)
    expect(page.locator(".rows")).to_contain_text("Looker explore")
    expect(page.locator(".rows")).not_to_contain_text("not_null")
    page.get_by_role("link", name=re.compile(r"Show \d+ matching tests")).click()
    expect(page.locator(".rows")).to_contain_text("not_null_customer_spend_customer_id")
    page.go_back()
    expect(page.locator("#facet-tag li")).to_have_count(10)
    page.locator("#facet-tag .more").click()
    expect(page.locator("#facet-tag")).to_contain_text("area9")
    expect(page.locator("#facet-tag .more")).to_have_count(0)

    page.locator("#facet-kind").get_by_role("link", name="Table").click()
    search("orders")
    expect(page.locator(".heading .chip")).to_contain_text("Kind: Table")
    page.reload()
    for _ in range(3):
        page.go_back()
    search("zebra")

    def counted():
        return {
            *map(tuple, work.query("SELECT subject, count FROM activity WHERE kind = 'search'"))
        }

    wait_until(lambda: ("zebra", 1) in counted())
    assert counted() == {("customers", 1), ("orders", 1), ("zebra", 1)}

    page.locator("#q").fill("ordered_o")
    page.get_by_role("option", name="orders.ordered_on").first.click()
    expect(page).to_have_url(re.compile("/entity/column.*column=ordered_on"))

    page.goto("/browse?path=/Develop")
    page.get_by_role("link", name="shop").click()
    page.get_by_role("link", name="views").click()
    expect(page.locator(".trail a")).to_have_text(["Browse", "Develop", "shop"])
    expect(page.locator(".rows")).to_contain_text("Looker view")


def test_an_empty_catalog_and_a_platform_that_is_only_referred_to(work, api):
    visitor = Visitor(api)
    assert "The catalog is empty" in visitor.read("/search?q=orders")
    work.replay([shop.reads(urn("a"), urn("crm.leads", "oracle"))])
    assert "The catalog is empty" not in visitor.read("/search?q=zebra")
    assert "crm.leads oracle · Table · only referred to" in visitor.read("/browse?path=oracle")
