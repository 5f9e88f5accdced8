"""Curation on something that has gone is reported, and a likely rename is suggested."""

import shlex

import pytest

from ingest.catalog.replay.likeness import alike_columns
from tests.catalog.test_moves import CURATED, ORDERS, SALES, curate, sheet, shown
from tests.support.identified import identified
from tests.support.workspace import entry, messages, step, urn

SHOP = step("sqlite", path="shop.db")


@pytest.fixture
def shop(work):
    work.sql("create table orders (id int, email text, day date); create table other (n int)")
    work.run(SHOP)
    return work


def suggested(report):
    examples = (example for group in report["warnings"] for example in group["examples"])
    return [shlex.split(text)[2:] for text in examples if text.startswith("ingest move")]


def left(work):
    return [
        (each["urn"], each["column"], each["move"] and shlex.split(each["move"])[2:])
        for each in doctor(work)
    ]


def doctor(work):
    return work.json("doctor")["left_behind"]


@pytest.mark.parametrize(
    ("change", "table", "column"),
    [
        ('alter table orders rename to "it\'s sales"', "it's sales", "email"),
        ('alter table orders rename email to "e: mail"', "orders", "e: mail"),
        ("alter table orders rename email to m; alter table orders rename to sales", "sales", "m"),
    ],
)
def test_the_suggested_command_carries_the_curation(shop, change, table, column):
    curate(shop)
    shop.sql(change)
    (planned,) = suggested(shop.json("plan", "-c", shop.recipe(SHOP)))
    assert suggested(shop.run(SHOP)) == [planned]
    assert [move for *_, move in left(shop)] == [planned]
    assert shlex.join(planned) in shop.cli("doctor").stdout
    assert shown(shop, urn("main.orders")) == CURATED

    shop.cli("move", *planned)
    assert shown(shop, urn(f"main.{table}")) == {"gold", "All orders", f"{column}:private"}
    assert left(shop) == []


def test_nothing_is_said_if_there_is_nothing_to_carry(shop):
    tagging = step("add_tags", tags=["own"])
    shop.run(SHOP, tagging)
    shop.sql("alter table orders rename to sales; alter table other rename n to m")
    assert "Warnings  none" in shop.run(SHOP, tagging)["output"]
    assert left(shop) == []


@pytest.mark.parametrize(
    "change",
    [
        "drop table orders",
        "alter table orders rename to a; create table b (id int, email text, day date)",
        "drop table orders; create table b (id int, title text, due date)",
    ],
)
def test_a_table_without_one_likeness_is_only_reported(shop, change):
    sheet(shop, urn("main.orders"))
    shop.sql(change)
    report = shop.run(SHOP)
    assert "main.orders (sqlite): tag sheet" in messages(report)
    assert suggested(report) == []
    assert shop.run(SHOP)["warnings"] == []
    assert left(shop) == [(urn("main.orders"), None, None)]
    shop.cli("delete", "--hard", urn("main.orders"), "--yes")
    assert left(shop) == []


def test_a_column_that_a_renamed_table_loses_is_reported_until_its_tag_is_removed(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    assert "sales (sqlite), column email: tag private" in messages(
        work.run(identified(sales="1 id"))
    )
    assert left(work) == [(SALES, "email", None)]
    work.cli("edit", "sales", "--column", "email", "--remove-tag", "private")
    assert left(work) == []


@pytest.mark.parametrize("then", [{"orders": "1 id"}, {}], ids=["column", "table"])
def test_an_annotation_under_a_columns_own_urn_is_reported_too(work, then):
    field = f"urn:li:schemaField:({ORDERS},email)"
    work.run(identified(orders="1 id email"))
    work.replay([entry(field, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]})], name="scan")
    assert left(work) == []
    assert "orders.email (sqlite): tag pii" in messages(work.run(identified(**then)))
    assert left(work) == [(field, None, None)]


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ("a:int b:text c:int", "a:int x:text c:int", {"b": "x"}),
        ("z:date a:int b:text", "a:int x:text y:int", {"b": "x"}),
        ("a:int b:text", "a:int x:int", {}),
        ("b:text a:int", "a:int x:text", {}),
        ("a:int b:text", "a:int x:text y:text", {}),
        ("a:int b:text c:text", "a:int x:text", {}),
    ],
)
def test_columns_are_alike_by_type_and_place(before, after, pairs):
    columns = (dict(each.split(":") for each in text.split()) for text in (before, after))
    assert alike_columns(*columns) == pairs


def test_a_rollback_of_a_rename_leaves_curation_behind_and_doctor_says_so(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    renamed, later = (work.run(identified(sales="1 id email")) for _ in range(2))
    work.cli("edit", "sales", "--add-tag", "late")
    assert "curation is left on names that are gone" in work.rollback(renamed).stdout
    assert left(work) == [(ORDERS, None, [ORDERS, SALES])]
    work.rollback(later)
    assert [(each["urn"], each["curation"]) for each in doctor(work)] == [(SALES, ["tag late"])]


def test_a_renamed_term_is_reported_and_its_uses_can_be_moved(shop):
    def glossary(name):
        terms = [{"name": name, "description": "Money in"}, {"name": "Cost", "description": "Out"}]
        shop.write("glossary.yml", {"version": 1, "terms": terms})
        return shop.run(step("datahub-business-glossary", file="glossary.yml"), name="terms")

    glossary("Revenue")
    shop.cli("edit", "orders", "--column", "id", "--add-term", "Revenue")
    report = glossary("Income")
    assert "Revenue: its use by 1 entity" in messages(report)
    assert suggested(report) == [move for *_, move in left(shop)] != []
    shop.cli("move", "Revenue", "Income")
    assert shop.json("search", "--term", "Income")["hits"][0]["name"] == "main.orders"
    assert left(shop) == []


def test_a_schema_is_moved_with_all_of_its_tables(work):
    def run(schema):
        holder = f"urn:li:container:{schema}"
        entries = [entry(holder, "containerProperties", {"name": schema})]
        for name in ("a", "b"):
            entries.append(entry(urn(f"{schema}.{name}"), "container", {"container": holder}))
        removing = step("file", path=str(work.write("in.json", entries)))
        removing["config"]["stateful_ingestion"] = {"enabled": True}
        return work.run(removing, flags=["--allow-removals"])

    run("old")
    for name in ("urn:li:container:old", "old.a", "old.b"):
        work.cli("edit", name, "--add-tag", "gold")
    run("new")
    assert len(left(work)) == 3
    work.cli("move", "old", "new")
    assert [work.tags(name) for name in ("new", "new.a", "new.b")] == [["gold"]] * 3
    assert work.json("delete", "--container", "old", "--dry-run")["urns"] == []
    assert left(work) == []
