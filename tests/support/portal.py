"""The demo's catalog behind a server, and real Chromium to look at it with."""

import html
import os
import re
import shutil
from contextlib import chdir, contextmanager
from unittest.mock import patch
from urllib.parse import urlencode

import requests
from playwright.sync_api import sync_playwright

from benchmarks.portal import BROWSER_FLAGS
from ingest.io.times import DAY
from ingest.model.urn import make_urn
from tests.support import shop
from tests.support.servers import program
from tests.support.workspace import PROJECT, Workspace, entry, urn
from tests.test_docs import blocks

RECIPES = "sqlite file dbt lookml sql-queries datahub-business-glossary csv-enricher"
CUSTOMERS, PAYMENTS = urn("main.customers"), urn("main.payments")
DASHBOARD = "urn:li:dashboard:(dbt,exposure.shop.sales_review)"
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"
NESTED, HUB = urn("shop.events", "mongodb"), urn("shop.calendar", "postgres")


def at(path, entity=None, **query):
    return f"{path}?{urlencode(({'urn': entity} if entity else {}) | query)}"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = program("chromium", "chromium", "fonts-dejavu-core")
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


def run_demo_recipe(work, name, database):
    with chdir(PROJECT), patch.dict(os.environ, SHOP_DB=str(database)):
        work.cli("run", "--quiet", "-c", f"recipes/{name}.yml")


def fill_with_demo(folder):
    """And with what the demo lacks: series, a pipeline, nested columns and a declared type."""
    work = Workspace(folder)
    work.sql((PROJECT / "recipes/shop/shop.sql").read_text())
    for name in RECIPES.split():
        run_demo_recipe(work, name, folder / "shop.db")
    guide = PROJECT / "docs/guides/entity-types.md"
    work.cli("model", "add", work.write("m.yml", blocks(guide, "yaml title=service.yml")[0]))
    services = work.write("services.json", blocks(guide, "json title=services.json")[0])
    for name, path in (("services", services), ("more", work.write("more.json", [*_more()]))):
        recipe = work.recipe({"type": "file", "config": {"path": str(path)}}, name=name)
        work.cli("run", "-c", recipe)
    return work


def copy_demo(demo, work):
    for name in ("catalog.db", "shop.db"):
        shutil.copy(demo.folder / name, work.folder)


def _more():
    for day in range(1, 15):
        time = {"timestampMillis": 1_739_145_600_000 + day * DAY}
        fields = [{"fieldPath": "email", "nullProportion": 0.02, "uniqueCount": 1180}]
        profile = {"rowCount": 1000 + day * day, "fieldProfiles": fields}
        yield entry(CUSTOMERS, "datasetProfile", time | profile)
        usage = {"totalSqlQueries": 20 + day * 7 % 19, "uniqueUserCount": 2 + day % 4}
        daily = {"eventGranularity": {"unit": "DAY", "multiple": 1}}
        yield entry(CUSTOMERS, "datasetUsageStatistics", time | daily | usage)
        yield entry("urn:li:service:checkout", "serviceHealth", time | {"uptime": 99 - day % 3})
    yield entry(FLOW, "dataFlowInfo", {"name": "nightly"})
    for name, after in (("publish", ["clean"]), ("clean", ["extract"]), ("extract", [])):
        task, before = (
            make_urn("dataJob", FLOW, name),
            [make_urn("dataJob", FLOW, a) for a in after],
        )
        yield entry(task, "dataJobInfo", {"name": name, "type": {"string": "COMMAND"}})
        flows = {"inputDatasets": [], "outputDatasets": [], "inputDatajobs": before}
        yield entry(task, "dataJobInputOutput", flows)
        yield entry(task, "runStatus", time | {"runId": "r", "status": "COMPLETE"})
    yield shop.schema(NESTED, "id", "device", "device.os", "device.os.version", "at")


def hub(readers=300):
    yield shop.described(HUB)
    for number in range(readers):
        yield shop.reads(urn(f"marts.report_{number}", "postgres"), HUB)
        yield shop.reads(
            urn(f"exports.copy_{number}", "postgres"), urn(f"marts.report_{number}", "postgres")
        )
    yield shop.reads(urn("far.away", "postgres"), urn("exports.copy_0", "postgres"))


class Visitor:
    """A browser without scripts."""

    def __init__(self, api):
        self.url, self.session = api.url, requests.Session()
        self.session.trust_env = False

    def get(self, path, status=200):
        reply = self.session.get(self.url + path, headers={"Accept": "text/html"})
        assert reply.status_code == status, (path, words_of(reply.text))
        return reply.text

    def read(self, path, status=200):
        return words_of(self.get(path, status))

    def post(self, path, status=200, form_at="/entity?urn=a", **fields):
        fields.setdefault("csrf", re.search(r'name="csrf" value="(\w+)"', self.get(form_at))[1])
        reply = self.session.post(self.url + path, fields)
        assert reply.status_code == status, words_of(reply.text)
        return words_of(reply.text)


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.replace("<wbr>", ""))).split())
