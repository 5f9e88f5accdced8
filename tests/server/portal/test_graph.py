"""The lineage graph, in Chromium and in Firefox."""

import csv
import io
from itertools import combinations
from random import Random

import pytest

from tests.support import browsers, portal, shop
from tests.support.portal import DASHBOARD, HUB, PAYMENTS, at
from tests.support.served import token, wait_until
from tests.support.workspace import urn

LONG = "stg_tiktok_ads__ad_group_history_with_a_name_that_goes_on"
FIT = "[data-zoom=fit]"
BEHIND_A_NODE = """() => {
  const nodes = [...document.querySelectorAll(".node, .fold")];
  const covers = (n, { x, y }) => x > n.offsetLeft + 2 && x < n.offsetLeft + n.offsetWidth - 2
    && y > n.offsetTop && y < n.offsetTop + n.offsetHeight;
  return [...document.querySelectorAll(".edges .line")].filter((line) => {
    for (let at = 0; at < line.getTotalLength(); at += 10) {
      const point = line.getPointAtLength(at);
      if (nodes.some((node) => covers(node, point))) return true;
    }
  }).length;
}"""


@pytest.fixture(scope="module")
def firefox():
    with browsers.firefox() as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, demo, work, serve):
    """A tab on a server that has the demo's catalog."""
    if request.param == "chromium":
        tab = browsers.ChromiumTab(request.getfixturevalue("visit")("/glossary"))
    else:
        portal.copy_demo(demo, work)
        tab = browsers.FirefoxTab(request.getfixturevalue("firefox"), serve().url)
    tab.resize(1280, 1100)
    return tab


def overlap(one, other):
    is_level = one["top"] < other["bottom"] and other["top"] < one["bottom"]
    return is_level and one["left"] < other["right"] and other["left"] < one["right"]


def is_in_sight(tab, box):
    frame = tab.wait_for("#graph")
    is_level = frame["top"] <= box["top"] and box["bottom"] <= frame["bottom"]
    return is_level and frame["left"] <= box["left"] and box["right"] <= frame["right"]


def hop(verb, name):
    return f'[aria-label="{verb} what is downstream of {name}"]'


def assert_tidy(tab):
    assert not any(overlap(*pair) for pair in combinations(tab.boxes(".node, .fold"), 2))
    assert tab.run(BEHIND_A_NODE) == 0


def assert_opens_on_the_subject(tab):
    start = tab.wait_for(".node.start")
    assert is_in_sight(tab, start)
    assert start["width"] >= 0.85 * tab.each(".node.start", "e.offsetWidth")[0]


def test_a_reader_follows_a_column_from_row_to_row_and_exports_the_impact(tab, work):
    with work.open() as catalog:
        catalog.raise_incident("ann", PAYMENTS, "Late", "", "OPERATIONAL")
    secret = token(work, "bob", "reader")
    tab.go(at("/entity/lineage", PAYMENTS))
    tab.click("input[type=password]")
    tab.type(f"{secret}\n")
    tab.wait_for(".node.start.bad", "dbt source")
    tab.each("select[name=column]", "e.value = 'amount'")
    tab.click(".lineage form button")
    tab.wait_for(".node.start [aria-current]", "amount")
    assert_opens_on_the_subject(tab)
    assert_tidy(tab)
    assert tab.each(".node", "e.querySelector('.pill').textContent", "Monthly sales review") == [
        "Failing upstream"
    ]
    tab.wait_for(".edges .unknown")
    rows, tips = tab.boxes("a.port"), tab.boxes(".edges .value .tip")
    assert len(tips) > 3
    for tip in tips:
        assert any(row["top"] < tip["top"] and tip["bottom"] < row["bottom"] for row in rows)

    [address] = tab.each("a", "e.href", "Export as CSV")
    text = tab.run("address => fetch(address).then(reply => reply.text())", address)
    first, *others = csv.DictReader(io.StringIO(text))
    assert (first["urn"], first["certain"], first["owners"]) == (DASHBOARD, "no", "sales")
    assert ("analytics.region_revenue", "revenue") in {(o["name"], o["column"]) for o in others}

    tab.click(FIT)
    tab.click("a.port[href*='analytics.region_revenue'][data-column=revenue]")
    tab.wait_for(".node.start [aria-current]", "revenue")
    tab.go(at("/entity/lineage", urn("main.orders"), column="id"))
    tab.wait_for(".port.use", "Used in join, group", count=2)
    tab.wait_for(".edges .use", count=2)
    tab.wait_for(".legend", "Filters, joins or groups by it")


def test_a_hub_folds_and_its_address_restores_what_was_opened(tab, work):
    work.replay([*portal.hub(60)], name="hub")
    tab.go(at("/entity/lineage", HUB))
    tab.wait_for(".node", count=13)
    tab.click("#graph-filter")
    tab.type("COPY_57")
    assert is_in_sight(tab, tab.wait_for(".node.found"))

    tab.go(at("/entity/lineage", HUB))
    tab.click(hop("Show", "exports.copy_0"))
    assert is_in_sight(tab, tab.wait_for(".node", "away"))
    tab.click(FIT)
    tab.click(".fold", "54 more")
    tab.wait_for(".fold", "34 more")
    assert_tidy(tab)
    tab.run("() => history.back()")
    tab.wait_for(".node", count=14)
    tab.run("() => history.forward()")
    tab.wait_for(".node", count=34)

    before, frame = tab.wait_for(".start"), tab.wait_for("#graph")
    left, top = round(frame["x"]) + 5, round(frame["y"]) + 50
    tab.drag((left, top), (left + 40, top))
    assert tab.wait_for(".start")["x"] == pytest.approx(before["x"] + 40, abs=1)
    tab.click('[aria-label="Zoom in"]')
    assert tab.wait_for(".start")["width"] == pytest.approx(before["width"] * 1.25, abs=1)

    tab.click(FIT)
    address, before = tab.run("() => location.href"), tab.wait_for(".start")
    tab.click(".node a", "away")
    wait_until(lambda: tab.texts("h1") == ["far.away"], 30)
    tab.run("() => history.back()")
    tab.wait_for(".node", count=34)
    assert tab.wait_for(".start")["x"] == pytest.approx(before["x"], abs=1)

    tab.go("/glossary")
    tab.go(address)
    tab.wait_for(".node", count=34)
    assert_opens_on_the_subject(tab)
    tab.press_enter_on(hop("Hide", "marts.report_0"))
    tab.wait_for(".node", count=32)


def test_cycles_tangles_and_long_names_can_be_read_and_touched(tab, work):
    accounts, scores, report = (urn(f"crm.{name}") for name in ("accounts", "scores", LONG))
    records = [shop.reads(accounts, scores), shop.reads(scores, accounts)]
    records += [shop.reads(report, scores), shop.reads(urn("crm.<b>board"), report)]
    tangle, rng = [urn(f"tangle.t{number}") for number in range(12)], Random(1)
    records += [shop.reads(each, *rng.sample(tangle, 3)) for each in tangle]
    work.replay(records, name="cycles")

    tab.go(at("/entity/lineage", tangle[0]))
    assert_opens_on_the_subject(tab)
    assert len(tab.boxes(".edges .tip")) > 20
    assert_tidy(tab)

    tab.resize(390, 800)
    tab.go(at("/entity/lineage", accounts))
    tab.wait_for(".edges .tip", count=3)
    assert tab.texts(".node strong") == ["accounts", "scores", LONG]
    assert all(tab.each(".node .head", "e.scrollWidth <= e.clientWidth"))
    assert_opens_on_the_subject(tab)
    assert_tidy(tab)
    for button in tab.boxes(".hop, [data-zoom]"):
        assert round(min(button["width"], button["height"])) >= 40
    assert not any(overlap(*pair) for pair in combinations(tab.boxes(".hop, .node a"), 2))
    tab.press_enter_on(hop("Show", f"crm.{LONG}"))
    tab.wait_for(".node", "<b>board")
    assert tab.run("() => document.documentElement.scrollWidth <= innerWidth")
