"""An asset when one of its members is renamed or dropped, and as each interface shows it."""

import html
import re

from tests.catalog.test_assets import DAILY, OLGA, ORDERS, RAW, TYPES, dbt, found, hops, table
from tests.support import shop
from tests.support.dbt import dbt_urn, model, project, source
from tests.support.identified import identified
from tests.support.portal import Visitor, at
from tests.support.served import serving
from tests.support.workspace import urn

SALES = ORDERS | {"alias": "sales", "relation_name": '"db"."s"."sales"'}
DAILY_SALES = model("daily", "select sum(total) as revenue from db.s.sales", SALES)


def lite(name):
    return urn(f"s.{name}")


def database(**tables):
    return identified(**{f"s.{name}": text for name, text in tables.items()})


def models(work, *nodes, platform="sqlite"):
    built = [(RAW, TYPES), (ORDERS, TYPES)]
    return project(work, RAW, *nodes, built=built, target_platform=platform)


def hit_by(work, step, name):
    plan = work.json("plan", "-c", work.recipe(step, name=name), "--allow-removals")
    return {
        (each["urn"], each["column"]): {(hit["urn"], hit["column"]) for hit in each["hits"]}
        for each in plan["breaking"]
    }


def assets(work, *words):
    return {hit["urn"]: hit["siblings"] for hit in work.json("search", *words)["hits"]}


def test_it_stays_whole_while_its_table_and_then_its_node_are_renamed(work):
    work.run(database(raw="1 id total", orders="2 id total"), name="db")
    work.run(models(work, ORDERS, DAILY), name="dbt")
    work.cli("edit", "orders", "--add-tag", "mine")
    both = "--tag", "mine", "--owner", "olga"

    renamed = database(raw="1 id total", sales="2 id amount=total")
    assert hit_by(work, renamed, "db")[lite("orders"), None] == {(lite("daily"), None)}
    first = work.run(renamed, name="db")
    assert assets(work, *both) == {lite("sales"): [dbt_urn("orders")]}
    assert work.json("lineage", "orders")["start"] == lite("sales")
    assert (lite("daily"), "revenue") in hops(work, "raw", "--column", "total")
    assert hops(work, "sales", "--column", "amount")[lite("daily"), "revenue"] == 1

    second = work.run(models(work, SALES, DAILY_SALES), name="dbt")
    assert assets(work, *both) == {lite("sales"): [dbt_urn("sales")]}
    depths = {"raw": -1, "sales": 0, "daily": 1}
    assert hops(work, "orders") == {(lite(name), None): n for name, n in depths.items()}

    work.rollback(second)
    work.rollback(first)
    assert assets(work, *both) == {lite("orders"): [dbt_urn("orders")]}


def test_a_renamed_node_leaves_its_old_table_and_joins_the_new_one(work):
    work.run(models(work, ORDERS, DAILY), name="dbt")
    work.run(database(raw="1 id total", orders="2 id total"), name="db")
    work.cli("edit", "orders", "--add-tag", "mine")
    work.run(models(work, SALES, DAILY_SALES), name="dbt")
    assert assets(work, "--owner", "olga") == {lite("sales"): [dbt_urn("sales")]}
    assert assets(work, "--tag", "mine") == {lite("orders"): []}


def test_a_source_that_dbt_drops_hits_only_those_that_read_it_through_dbt(work):
    work.run(database(raw="1 id total", view="2 id"), name="db")
    work.replay([shop.reads(lite("view"), lite("raw"))], name="views")
    work.run(models(work, ORDERS), name="dbt")
    kept = model("orders", "select 1 as id, 2 as total")
    without = project(work, source("other"), kept, target_platform="sqlite")
    assert hit_by(work, without, "dbt")[dbt_urn("raw"), None] == {(lite("orders"), None)}
    readers = {(lite("orders"), None), (lite("view"), None)}
    assert hit_by(work, database(view="2 id"), "db") == {(lite("raw"), None): readers}


def test_a_model_that_dbt_drops_hits_the_readers_of_its_table(work):
    work.run(database(orders="1 id total", view="2 id"), name="db")
    work.replay([shop.reads(lite("view"), lite("orders"))], name="views")
    work.run(models(work, ORDERS), name="dbt")
    assert hit_by(work, models(work), "dbt") == {(dbt_urn("orders"), None): {(lite("view"), None)}}


def test_graphql_shows_of_a_result_what_rest_does(work):
    dbt(work)
    work.cli("edit", table("orders"), "--add-tag", "mine")
    with serving(work) as api:
        (hit,) = api.get("search", q="purchase")["hits"]
        data = api.graphql("""{
          search(query: "purchase") {
            entities { urn description owners { urn } tags { urn } assetMembers { urn } }
          }
          lineage(urn: "orders") { nodes { siblings } }
        }""")
    (entity,) = data["search"]["entities"]
    assert entity["description"] == hit["description"] == "Every purchase"
    assert [each["urn"] for each in entity["owners"]] == hit["owners"] == [OLGA]
    tags = ["urn:li:tag:mine", "urn:li:tag:dbt:gold"]
    assert [each["urn"] for each in entity["tags"]] == hit["tags"] == tags
    assert [each["urn"] for each in entity["assetMembers"]] == [table("orders"), dbt_urn("orders")]
    assert data["lineage"]["nodes"][0]["siblings"] == [dbt_urn("orders")]


def test_without_a_database_the_portal_edits_the_node_as_commands_do(work):
    dbt(work)
    page = at("/entity", table("orders"))
    with serving(work) as api:
        visitor = Visitor(api)

        def submit(kind, value, **more):
            forms = re.findall(r'action="/entity/edit".*?</form>', visitor.get(page), re.S)
            hidden = (dict(re.findall(r'name="(\w+)" value="(.*?)"', form)) for form in forms)
            fields = next(f for f in hidden if f["kind"] == kind and "remove" not in f)
            sent = {key: html.unescape(fields[key]) for key in fields.keys() & {"urn", "shown"}}
            visitor.post("/entity/edit", form_at=page, kind=kind, value=value, **sent, **more)

        submit("tag", "mine", is_new="true")
        submit("description", "From the portal")
        work.cli("edit", "orders", "--description", "From a command")
        assert "From the portal" not in visitor.read(page)
    work.run(models(work, SALES, DAILY_SALES, platform="postgres"), name="dbt")
    assert found(work, "command", "--tag", "mine") == [table("sales")]
    assert work.get("orders") == work.get(dbt_urn("sales"))
