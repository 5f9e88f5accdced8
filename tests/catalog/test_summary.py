"""What an asset's page and `describe` say: similar tables, joins, last updates and old names."""

import sqlite3
from random import Random

import pytest

import ingest
from ingest.catalog import iso_time
from ingest.model.urn import field_urn
from tests.support import shop
from tests.support.reports import ago, job, named, profile, short, siblings, table
from tests.support.workspace import entry, urn

ORDERS = "id:number customer_id:number total:number placed_at:time channel coupon"


def similar(work, name):
    return [
        (each["urn"], each["score"], each["reason"]) for each in described(work, name, "similar")
    ]


def reported(work, name):
    rows = work.json("report", "similar", name)
    return [(row["other_urn"], row["score"], row["reason"]) for row in rows]


def described(work, name, field):
    return work.json("describe", name)[field]


def test_similar_tables_are_those_of_the_report(work):
    work.replay(
        [
            *table("orders", ORDERS),
            *profile("orders", 1000, id=1000, channel=4),
            *table("same", ORDERS),
            *profile("same", 1000, id=1000, channel=4),
            *table("shouted", ORDERS.replace("customer_id", "CUSTOMERID").replace("_at", "At")),
            *table("small", ORDERS),
            *profile("small", 10, id=10, channel=1),
            *table("wider", ORDERS.replace("total:number", "total") + " note"),
            *table("half", "id customer_id total rating review"),
            *table("gone", ORDERS),
            *table("dbt:orders", ORDERS),
            *siblings("orders", "dbt:orders"),
            *table("colours", "id name created_at"),
            *table("sizes", "id name created_at"),
        ]
    )
    work.cli("delete", "gone", "--yes")
    names = [short(each["name"]) for each in described(work, "orders", "similar")]
    assert names == ["same", "shouted", "small", "wider"]
    for name in ("orders", "shouted", "colours"):
        assert similar(work, name) == reported(work, name)
    assert "same (6 of 6 columns shared" in work.cli("describe", "orders").output


def test_a_wide_tables_near_copy_is_found_among_many_that_share_its_words(work):
    rng, words = Random(0), ["order", "net", "tax", "first", "last", "day", "unit", "paid", "due"]
    names = [f"{a}_{b}_{c}" for a in words for b in words for c in ("x", "y", "z")]
    own = rng.sample(names, 100)
    others = [e for n in range(30) for e in table(f"t{n}", " ".join(rng.sample(names, 60)))]
    copy = table("zcopy", " ".join([*own[15:], "added"]))
    work.replay([*table("wide", " ".join(own)), *others, *copy])
    assert [each[0] for each in similar(work, "wide")] == [named("zcopy")]


def instance(name, parent, days, verdict="SUCCESS", **written):
    own, kind = f"urn:li:dataProcessInstance:{name}", "dataProcessInstance"
    end = {"timestampMillis": ago(days), "status": "COMPLETE", "result": {"type": verdict}}
    return [
        entry(own, f"{kind}Relationships", {"parentTemplate": parent}),
        entry(own, f"{kind}RunEvent", end),
        *([entry(own, f"{kind}Output", written)] if written else []),
    ]


def test_process_instances_count_as_updates_as_they_do_in_sql(work):
    load, old = job("load", [], ["a"]), job("old", [], ["c"])
    parent, a = load[0]["entityUrn"], named("a")
    failures = (instance(f"f{n}", parent, 1, "FAILURE", outputs=[a]) for n in range(12))
    work.replay(
        [
            *(each for name in ("renamed", *"abcde") for each in table(name, "id")),
            *load,
            *old,
            *instance("z", parent, 9, outputs=[a]),
            *instance("m", parent, 3, outputs=[a]),
            *(each for failure in failures for each in failure),
            *instance("edges", parent, 4, outputEdges=[{"destinationUrn": named("b")}]),
            *instance("o", old[0]["entityUrn"], 2, outputs=[named("c")]),
            *instance("built", named("d"), 5),
        ]
    )
    work.cli("delete", old[0]["entityUrn"], "--yes")
    work.cli("delete", "a", "--yes")
    work.cli("move", "a", "renamed")
    expected = {"renamed": 3, "b": 4, "c": None, "d": 5, "e": None}
    with ingest.connect(work.catalog) as catalog:
        found = {name: catalog.describe(name).last_updated for name in expected}
    assert found == {name: days and iso_time(ago(days)) for name, days in expected.items()}
    rows = work.json("sql", "SELECT name, epoch_ms(last_updated) AS time FROM datasets")
    in_sql = {short(row["name"]): row["time"] and iso_time(row["time"]) for row in rows}
    assert in_sql == found


@pytest.mark.parametrize("name", ["staff", "order", "Staff List", 'a"b'])
def test_a_join_can_be_pasted_into_a_query(work, name):
    quoted = name.replace('"', '""')
    work.sql(
        f"""CREATE TABLE teams (id INT PRIMARY KEY);
        CREATE TABLE "{quoted}" (id INT PRIMARY KEY, "group" INT REFERENCES teams (id),
            "boss id" INT REFERENCES "{quoted}" (id));
        INSERT INTO teams VALUES (7);
        INSERT INTO "{quoted}" VALUES (1, NULL, NULL), (2, 7, 1);"""
    )
    work.run({"type": "sqlite", "config": {"database": "shop.db"}})
    joins = work.json("joins", f"main.{name}")
    assert len(joins) == 2
    database = sqlite3.connect(work.folder / "shop.db")
    for join in joins:
        query = f'SELECT count(*) FROM "{quoted}" JOIN {join["table"]} ON {join["on"]}'
        assert database.execute(query).fetchall() == [(1,)]
    database.close()


def test_columns_keep_their_former_names_through_further_renames(work):
    work.replay([shop.schema(urn("a"), "mail", "id")])
    for old, new in (("mail", "email"), ("email", "address")):
        work.replay([shop.schema(urn("a"), new, "id")])
        work.cli("move", "a", "--column", f"{old}:{new}")
    work.replay([shop.schema(urn("b"), "address", "id")])
    work.cli("move", "a", "b")
    former = {each["name"]: each["former_names"] for each in described(work, "b", "columns")}
    assert former == {"address": ["email", "mail"], "id": []}


def test_a_replacement_is_named_as_it_is_today(work):
    said = {"deprecated": True, "note": "Old.", "actor": "urn:li:corpuser:x"}
    deprecation = entry(urn("a"), "deprecation", said | {"replacement": urn("b")})
    work.replay([*(shop.described(urn(name)) for name in "abc"), deprecation])
    work.cli("delete", "b", "--yes")
    work.cli("move", "b", "c")
    assert described(work, "a", "replacement")["name"] == "c"


def test_the_first_joins_of_a_table_with_many_partners_are_the_first_of_all(work):
    script = "CREATE TABLE days (id INT PRIMARY KEY);"
    script += "".join(f"CREATE TABLE t{n:03} (day INT REFERENCES days (id));" for n in range(120))
    work.sql(f"{script} CREATE VIEW v AS SELECT day FROM t119 JOIN days ON day = id;")
    work.run({"type": "sqlite", "config": {"database": "shop.db"}})
    first = work.json("joins", "days", "--limit", "3")
    assert [join["name"] for join in first] == ["main.t119", "main.t000", "main.t001"]
    assert first == work.json("joins", "days", "--limit", "500")[:3]


def test_a_test_has_one_name_and_one_column_everywhere(work):
    test, orders = "urn:li:assertion:1", named("orders")
    check = {"field": {"path": "total", "type": "number", "nativeType": "INT"}}
    about = {"type": "FIELD_METRIC", "entity": orders}
    about["fieldMetricAssertion"] = check | {"metric": "NULL_COUNT", "operator": "EQUAL_TO"}
    end = {"timestampMillis": ago(0), "runId": "r", "status": "COMPLETE", "asserteeUrn": orders}
    work.replay(
        [
            *table("orders", ORDERS),
            entry(test, "assertionInfo", {"type": "FIELD", "fieldAssertion": about}),
            entry(
                test,
                "assertionRunEvent",
                end | {"assertionUrn": test, "result": {"type": "FAILURE"}},
            ),
        ]
    )
    (listed,) = described(work, "orders", "tests")
    assert (listed["name"], listed["columns"]) == ("Null count", ["total"])
    assert described(work, test, "name") == "Null count on orders.total"
    (finding,) = work.json("monitor")
    assert finding["message"].startswith("The test Null count fails")
    assert finding["column"] == "total"


def test_an_ephemeral_model_is_joined_by_its_ref_and_after_the_tables(work):
    orders, paid = named("orders"), named("dbt:a_paid")
    facts = {"dbt_unique_id": "model.shop.paid.v2", "materialization": "ephemeral"}
    keys = [
        {
            "name": partner,
            "foreignDataset": partner,
            "sourceFields": [field_urn(orders, "id")],
            "foreignFields": [field_urn(partner, "id")],
        }
        for partner in (paid, named("refunds"))
    ]
    schema = shop.schema(orders, "id")
    schema["aspect"]["json"]["foreignKeys"] = keys
    work.replay([schema, *table(paid, "id", properties=facts), *table("refunds", "id")])
    assert [(join["table"], join["on"]) for join in work.json("joins", "orders")] == [
        ("shop.main.refunds", "orders.id = refunds.id"),
        ("{{ ref('paid', v='2') }} AS a_paid", "orders.id = a_paid.id"),
    ]
