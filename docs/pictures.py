"""Takes the pictures of the portal, on the demo after a working day: python -m docs.pictures"""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

import ingest
from benchmarks.portal import BROWSER_FLAGS, at
from benchmarks.server import serving

ROOT = Path(__file__).parent.parent
PICTURES = {
    "home": ("/", 1280, 800),
    "table": (at("/entity", urn="analytics.customer_spend"), 1280, 860),
    "lineage": (at("/entity/lineage", urn="main.orders", column="id"), 1280, 860),
    "monitors": ("/monitors", 1280, 660),
}
QUERIES = {
    "finance": "SELECT region, sum(spend) FROM analytics.customer_spend GROUP BY region",
    "marketing": "SELECT email FROM analytics.customer_spend WHERE spend > 500",
    "support": "SELECT full_name FROM main.customers WHERE email = 'x'",
}


def write_history(folder: Path) -> list[Path]:
    """Write four weeks of row counts and of queries, and return their recipes."""
    rng, today = random.Random(0), datetime.now(UTC) - timedelta(hours=3)
    today = today.replace(hour=2, minute=30, second=0, microsecond=0)
    counts, queries, rows = (
        [],
        [],
        {"main.order_items": 310_000, "analytics.customer_spend": 47_000},
    )
    for age in range(27, -1, -1):
        moment = today - timedelta(days=age)
        pace = 0.6 if moment.weekday() > 4 else 1
        rows["main.order_items"] += int(rng.gauss(4200, 200) * (pace if age else 0.1))
        rows["analytics.customer_spend"] += int(rng.gauss(60, 3))
        for table, count in rows.items():
            urn = f"urn:li:dataset:(urn:li:dataPlatform:sqlite,{table},PROD)"
            body = {"timestampMillis": int(moment.timestamp()) * 1000, "rowCount": count}
            entry = {"entityType": "dataset", "entityUrn": urn, "changeType": "UPSERT"}
            counts.append(entry | {"aspectName": "datasetProfile", "aspect": {"json": body}})
            loaded = body["timestampMillis"] - 1_800_000
            load = {"timestampMillis": loaded, "lastUpdatedTimestamp": loaded}
            write = {"json": load | {"operationType": "INSERT"}}
            counts.append(entry | {"aspectName": "operation", "aspect": write})
        for user, query in QUERIES.items():
            times = range(int(rng.gauss(8, 1) * pace))
            start = int(moment.timestamp())
            queries += ({"query": query, "user": user, "timestamp": start + n} for n in times)
    (folder / "counts.json").write_text(json.dumps(counts))
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, queries)))
    sources = {
        "counts": ("file", {"path": str(folder / "counts.json")}),
        "log": ("sql-queries", {"query_file": str(folder / "log.jsonl"), "platform": "sqlite"}),
    }
    for name, (kind, config) in sources.items():
        recipe = {"pipeline_name": f"shop-{name}", "source": {"type": kind, "config": config}}
        (folder / f"{name}.yml").write_text(json.dumps(recipe))
    return [folder / f"{name}.yml" for name in sources]


def fill(folder: Path) -> str:
    """Run the demo, add some history and a team's day to it, and return the catalog."""
    catalog, database = str(folder / "catalog.db"), folder / "shop.db"
    variables = os.environ | {"SHOP_DB": str(database), "SHOP_LOADS": str(folder / "loads.json")}

    def python(*arguments: object) -> None:
        subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, env=variables, check=True)

    def run(recipe: object) -> None:
        python("-m", "ingest", "--catalog", catalog, "run", "--quiet", "-c", recipe)

    python("recipes/shop/build.py", database)
    for recipe in ("recipes/shop", *write_history(folder)):
        run(recipe)
    with ingest.connect(catalog, user="analytics") as client:
        client.edit("main.customers", column="email", description="Where confirmations go.")
        client.edit("analytics.customer_spend", add_terms=["Lifetime Value"])
    with ingest.connect(catalog, user="finance") as client:
        client.start_thread("main.payments", "@shop-team Are refunds in here yet?", column="amount")
        client.suggest("main.orders", description="One row for each order, cancelled ones too.")
    with closing(sqlite3.connect(database)) as shop:
        shop.executescript(
            "ALTER TABLE orders ADD COLUMN channel TEXT;"
            "CREATE TABLE refunds (id INTEGER PRIMARY KEY, payment_id INTEGER, amount NUMERIC)"
        )
    run("recipes/shop")
    return catalog


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(fill(Path(folder))) as port,
        sync_playwright() as playwright,
    ):
        path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)
        for name, (address, width, height) in PICTURES.items():
            page = browser.new_page(viewport={"width": width, "height": height})
            page.goto(f"http://127.0.0.1:{port}{address}", wait_until="networkidle")
            page.screenshot(path=ROOT / "docs" / "images" / f"{name}.png")


if __name__ == "__main__":
    main()
