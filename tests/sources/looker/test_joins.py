"""The joins of explores and derived tables, between views and between the tables behind them."""

import pytest

from ingest.model.joins import stated_joins
from tests.support.lookml import project, traced
from tests.support.workspace import urn

VIEWS = """
view: order { sql_table_name: a ;;
  dimension: b_id {}  dimension: again { sql: ${b_id} ;; }
  dimension: text { sql: CAST(${TABLE}.b_id AS text) ;; }
  dimension: low { sql: lower(${TABLE}.code) ;; } }
view: b { sql_table_name: b ;; dimension: key { primary_key: yes  sql: ${TABLE}.id ;; } }
view: d { derived_table: { sql: select x as k from t join u using (y) where t.x = u.z ;; }
  dimension: k {} }
"""
TABLES = "a.b_id=b.id"


def joins(result, name):
    def short(table):
        return table.split(",")[1].removeprefix("db.s.").replace("p.view.", "@")

    found = stated_joins("upstreamLineage", result.aspects[name]["upstreamLineage"])
    return sorted(
        " ".join(f"{short(join.left)}.{a}={short(join.right)}.{b}" for a, b in join.keys)
        for join, _ in found
    )


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("b { sql_on: ${order.b_id} = ${b.key} ;; }", ["@b.key=@order.b_id", TABLES]),
        ("b { foreign_key: again }", ["@b.key=@order.again", TABLES]),
        ("c { from: b  sql_on: ${c.key} = ${order.text} ;; }", ["@b.key=@order.text", TABLES]),
        ("b { sql_on: order.b_id = ${b.key} ;; }", [TABLES]),
        ("b { sql_on: ${order.low} = ${b.key} ;; }", ["@b.key=@order.low"]),
        ("b { sql_on: ${order.b_id} = ${b.key} or ${b.key} = 0 ;; }", []),
    ],
)
def test_an_explore_joins_views_and_their_tables(work, block, expected):
    result = traced(work, f"{VIEWS}explore: order {{ join: {block} }}")
    assert joins(result, "m.explore.order") == expected


def test_a_derived_table_has_the_joins_of_its_sql(work):
    assert joins(traced(work, f"{VIEWS}explore: d {{}}"), "d") == ["t.x=u.z t.y=u.y"]


def test_the_tables_of_an_explore_are_partners(work):
    work.run(project(work, f"{VIEWS}explore: order {{ join: b {{ foreign_key: b_id }} }}"))
    (join,) = work.json("joins", urn("db.s.a", "postgres"))
    assert (join["name"], join["keys"]) == ("db.s.b", [["b_id", "id"]])
    assert join["evidence"] == ["explore"]
