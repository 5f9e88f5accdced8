"""A table and its dbt node are one thing in search, browse, lineage, coverage and the portal."""

import json
import re

import pytest

from tests.support import shop
from tests.support.dbt import dbt_urn, described, model, node, project, source
from tests.support.served import serving
from tests.support.workspace import entry, step, urn

RAW = source("raw")
TYPES = {"id": "integer", "total": "numeric"}
ORDERS = model(
    "orders",
    "select id, total from db.s.raw",
    RAW,
    description="Every purchase",
    meta={"owner": "olga"},
    tags=["gold"],
    columns=described("total", description="Gross takings"),
)
DAILY = model("daily", "select sum(total) as revenue from db.s.orders", ORDERS)
OLGA, PLATFORM = "urn:li:corpuser:olga", "urn:li:dataPlatform:postgres"
TRACED = {"orders": ["id", "total"], "vague": []}


def table(name):
    return urn(f"db.s.{name}", "postgres")


def dbt(work, *others, **options):
    built = [(RAW, TYPES), (ORDERS, TYPES)]
    return work.run(project(work, RAW, ORDERS, DAILY, *others, built=built, **options), name="dbt")


def warehouse(work, *columns):
    orders = table("orders")
    entries = [
        shop.described(orders, "Loaded nightly"),
        shop.schema(orders, *(columns or ("id", "total", "shard"))),
        entry(orders, "container", {"container": "urn:li:container:db"}),
        entry("urn:li:container:db", "containerProperties", {"name": "db"}),
        entry("urn:li:container:db", "dataPlatformInstance", {"platform": PLATFORM}),
    ]
    return work.replay(entries, name="warehouse")


def found(work, *words):
    return sorted(hit["urn"] for hit in work.json("search", *words)["hits"])


def hops(work, *words):
    nodes = work.json("lineage", *words)["nodes"]
    return {(each["urn"], each["column"]): each["depth"] for each in nodes}


def test_words_and_filters_of_both_find_one_result(work):
    dbt(work)
    warehouse(work)
    for words in (
        ["orders"],
        ["shard", "takings", "--platform", "postgres", "--owner", "olga"],
        ["shard", "--platform", "dbt"],
        ["shard", "--pipeline", "dbt"],
        ["purchase", "--container", "db"],
        [dbt_urn("orders")],
    ):
        assert found(work, *words) == [table("orders")]
    results = work.json("search", "takings")
    (hit,) = results["hits"]
    assert (hit["owners"], hit["tags"]) == ([OLGA], ["urn:li:tag:dbt:gold"])
    assert (hit["columns"], hit["siblings"]) == (["total"], [dbt_urn("orders")])
    counts = {each["value"]: each["count"] for each in results["facets"]["platform"]}
    assert counts == {"dbt": 1, "postgres": 1}
    assert [card["urn"] for card in work.json("search", "ord", "--complete")] == [table("orders")]
    coverage = {"datasets": 3, "with_owners": 1, "with_descriptions": 1}
    assert work.json("doctor")["coverage"] == coverage


def test_the_node_stands_alone_while_its_table_is_deleted(work):
    dbt(work)
    warehouse(work)
    deletion = work.json("delete", table("orders"), "--yes")
    assert found(work, "orders") == [dbt_urn("orders")]
    assert found(work, "shard") == []
    work.rollback(deletion)
    assert found(work, "purchase") == [table("orders")]


def test_deletes_and_datahubs_searches_go_by_what_was_said_of_each(work):
    dbt(work)
    nodes = sorted(map(dbt_urn, ("daily", "orders", "raw")))
    with serving(work) as api:

        def search(text, **criterion):
            criteria = {"or": [{"and": [criterion]}]} if criterion else {}
            body = {"entity": "dataset", "input": text, "filter": criteria}
            reply = api.session.post(f"{api.url}/entities?action=search", json=body).json()
            return sorted(each["entity"] for each in reply["value"]["entities"])

        assert search("*", field="platform", values=["urn:li:dataPlatform:dbt"]) == nodes
        assert search("purchase") == [dbt_urn("orders")]
    work.cli("delete", "--filter", "owner=olga", "--yes")
    assert work.withdrawn() == {dbt_urn("orders")}
    work.cli("delete", "--platform", "dbt", "--yes")
    assert sorted(work.withdrawn()) == nodes


def test_a_terms_filter_includes_its_narrower_terms_but_a_delete_does_not(work):
    terms = [f"urn:li:glossaryTerm:{name}" for name in ("personal", "contact", "email")]
    entries = []
    for at, term in enumerate(terms):
        used = {"terms": [{"urn": term}], "auditStamp": {"time": 0, "actor": OLGA}}
        entries.append(entry(urn(f"t{at}"), "glossaryTerms", used))
        if at:
            entries.append(entry(term, "glossaryRelatedTerms", {"isRelatedTerms": [terms[at - 1]]}))
    work.replay(entries)
    assert [len(found(work, "--term", term)) for term in terms] == [3, 2, 1]
    assert [each["count"] for each in work.json("search")["facets"]["term"]] == [3, 2, 1]
    cycle = entry(terms[0], "glossaryRelatedTerms", {"isRelatedTerms": [terms[2]]})
    work.replay([cycle], name="cycle")
    assert len(found(work, "--term", terms[2])) == 3
    work.cli("delete", "--filter", f"term={terms[0]}", "--yes")
    assert work.withdrawn() == {urn("t0")}


def test_a_dbt_project_alone_has_databases_and_schemas(work):
    dbt(work)

    def listed(path):
        listing = work.json("browse", path)
        folders = [(each["path"], each["count"]) for each in listing["folders"]]
        return folders + [each["name"] for each in listing["entities"]]

    assert listed("") == [("dbt", 3), ("postgres", 3)]
    for platform in ("dbt", "postgres"):
        assert listed(platform) == [(f"{platform}/db", 3)]
        assert listed(f"{platform}/db") == [(f"{platform}/db/s", 3)]
        assert listed(f"{platform}/DB/s/") == ["db.s.daily", "db.s.orders", "db.s.raw"]
    assert "There is no `t` in dbt/db." in work.cli("browse", "dbt/db/t", code=1).output
    warehouse(work)
    assert listed("postgres") == ["db", "db.s.daily", "db.s.raw"]
    assert listed("postgres/db") == ["db.s.orders"]
    assert listed("dbt/db/s") == ["db.s.daily", "db.s.orders", "db.s.raw"]


@pytest.mark.parametrize("start", ["orders", dbt_urn("orders")], ids=["name", "node"])
def test_an_asset_is_one_node_in_lineage(work, start):
    dbt(work, node("semantic_model.shop.orders"))
    warehouse(work, "ID", "TOTAL")
    names = {"raw": -1, "orders": 0, "daily": 1}
    assert hops(work, start) == {(table(name), None): depth for name, depth in names.items()}
    assert hops(work, start, "--column", "total") == {
        (table("raw"), "total"): -1,
        (table("orders"), "TOTAL"): 0,
        (table("daily"), "revenue"): 1,
    }
    assert len(work.json("lineage", start, "--column", "total")["edges"]) == 2


def test_a_deleted_table_still_has_the_readers_of_its_node(work):
    dbt(work, node("exposure.shop.weekly", ORDERS["unique_id"], type="dashboard"))
    warehouse(work)
    work.cli("delete", table("orders"), "--yes")
    nodes = work.json("lineage", "orders", "--downstream")["nodes"]
    assert {each["name"] for each in nodes[1:]} == {"weekly", "db.s.daily"}
    assert (nodes[0]["deleted"], nodes[0]["owners"]) == (True, [OLGA])


def test_a_plan_hits_a_table_whose_node_goes(work):
    dbt(work)
    warehouse(work)
    recipe = work.recipe(project(work, source("raw"), built=[(RAW, {"id": "integer"})]), name="dbt")
    broken = work.json("plan", "-c", recipe, "--allow-removals")["breaking"]
    (lost,) = [each for each in broken if each["column"] == "total"]
    assert [(hit["urn"], hit["column"]) for hit in lost["hits"]] == [(table("orders"), "total")]
    assert lost["owners"] == [OLGA]


def test_a_node_in_two_warehouses_does_not_join_their_tables(work):
    dbt(work)
    work.run(project(work, RAW, ORDERS, target_platform="redshift"), name="other")
    assert found(work, "orders") == [table("orders"), urn("db.s.orders", "redshift")]


def test_a_logs_star_finds_the_columns_of_a_node_that_has_them_all(work):
    dbt(work, source("vague", columns=described("one")))
    texts = [f"create table db.s.{name}_copy as select * from db.s.{name}" for name in TRACED]
    path = work.write("log.jsonl", "\n".join(json.dumps({"query": text}) for text in texts))
    work.run(step("sql-queries", query_file=str(path), platform="postgres"), name="log")
    for name, columns in TRACED.items():
        edges = work.get(table(f"{name}_copy"))["upstreamLineage"].get("fineGrainedLineages", [])
        assert sorted(edge["downstreams"][0].rpartition(",")[2][:-1] for edge in edges) == columns


def test_either_urn_leads_to_one_page(work):
    check = node("test.shop.is_positive", ORDERS["unique_id"], column_name="total")
    dbt(work, check)
    warehouse(work)
    with serving(work) as api:

        def page(path, name, **more):
            reply = api.session.get(api.url + path, params={"urn": name, **more})
            assert reply.status_code == 200
            # The button to follow leads back to the address that was asked for.
            return re.sub(r'value="/entity[^"]*"', "", reply.text.partition("<main")[2])

        text = page("/entity", table("orders"))
        assert text == page("/entity", dbt_urn("orders"))
        for shown in ("Every purchase", "Loaded nightly", "olga", "gold", "Gross takings", "shard"):
            assert shown in text
        assert "total" in page("/entity/tests", table("orders"))
        assert "dbt_unique_id" in page("/entity/properties", dbt_urn("orders"))
        assert "Gross takings" in page("/entity/column", dbt_urn("orders"), column="total")
        assert "revenue" in page("/entity/column", table("daily"), column="revenue")
        results = api.session.get(f"{api.url}/search?q=orders").text
        assert "also in dbt" in results
        assert "Owned by olga" in results
