"""The columns that LookML filters, joins, groups and orders by, and constants and links."""

import pytest

from ingest.model.joins import without_joins
from tests.support import shop
from tests.support.looker import dashboard, query, tile
from tests.support.lookml import BIGQUERY, MODEL, POSTGRES, Result, project, traced
from tests.support.workspace import urn

VIEWS = """
view: a { sql_table_name: a ;;
  dimension: id { primary_key: yes }  dimension: b_id {}  dimension: state {}
  dimension_group: at { type: time  sql: ${TABLE}.at ;; }
  measure: total { type: sum  sql: ${TABLE}.amount ;; } }
view: b { sql_table_name: b ;; dimension: key { primary_key: yes  sql: ${TABLE}.id ;; } }
"""


def reads(result, name):
    found = {}
    for edge in result.aspects[name]["upstreamLineage"]["upstreams"]:
        table = edge["dataset"].split(",")[1].removeprefix("p.view.").replace("db.s.", "$")
        for key, uses in without_joins(edge.get("properties", {})).items():
            found[f"{table}.{key.removeprefix('reads:')}"] = uses
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("join: b { sql_on: ${a.b_id} = ${b.key} ;; }", {"a.b_id": "join", "b.key": "join"}),
        ("join: c { from: b  foreign_key: b_id }", {"a.b_id": "join", "b.key": "join"}),
        ("join: b { sql_on: a.raw = ${TABLE}.id ;; }", {"$a.raw": "join", "b.key": "join"}),
        ("join: b { sql_where: ${key} > 0 ;; }", {"b.key": "filter"}),
        (
            "join: b { sql: JOIN b2 b ON b.id = ${a.b_id} ;; }",
            {"a.b_id": "join", "b.key": "join", "$b2.*": "unknown"},
        ),
        ("sql_always_where: ${at_date} > now() ;;", {"a.at": "filter"}),
        ("sql_always_where: not deleted ;;", {"$a.deleted": "filter"}),
        ("sql_always_having: ${a.total} > 0 ;;", {"a.total": "filter"}),
        (
            "sql_always_where: ${id} in (select id from ok where live) ;;",
            {"a.id": "filter", "$ok.id": "filter", "$ok.live": "filter"},
        ),
        (
            "sql_always_where: {% if a.id._in_query %} ${state} {% else %} a.x {% endif %} = 1 ;;",
            {"a.state": "filter", "$a.x": "filter"},
        ),
        ('always_filter: { filters: [state: "x"] }', {"a.state": "filter"}),
        ('always_filter: { filters: { field: a.state  value: "x" } }', {"a.state": "filter"}),
        ('conditionally_filter: { filters: [a.at_date: "1 day"] }', {"a.at": "filter"}),
        ("access_filter: { field: a.state  user_attribute: s }", {"a.state": "filter"}),
        ("aggregate_table: t { query: { dimensions: [state] } }", {"a.state": "group"}),
        ("persist_with: nightly", {}),
    ],
)
def test_an_explore_depends_on_what_it_joins_and_filters_by(work, text, expected):
    group = "datagroup: nightly { sql_trigger: select max(done) from log ;; }"
    result = traced(work, f"{VIEWS} {group} explore: a {{ {text} }}")
    assert (reads(result, "m.explore.a"), result.warnings) == (expected, "")
    assert reads(result, "a") == {}


def test_an_alias_means_the_view_that_it_has_in_that_explore(work):
    other = "view: c { sql_table_name: c ;; dimension: key {} }"
    join = "explore: {0}s {{ from: a  join: j {{ from: {0}  sql_on: ${{j.key}} = 1 ;; }} }}"
    result = traced(work, VIEWS + other + join.format("b") + join.format("c"))
    assert reads(result, "m.explore.bs") == {"b.key": "join"}
    assert reads(result, "m.explore.cs") == {"c.key": "join"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "derived_table: { sql: select t.x, t.unused from t join u on t.k = u.k where u.live "
            "group by t.g, 1, 2 order by t.o ;; } dimension: x {}",
            {"$t.x": "group", "$t.unused": "group", "$t.g": "group", "$t.o": "order"}
            | {"$t.k": "join", "$u.k": "join", "$u.live": "filter"},
        ),
        ("derived_table: { sql: select x, y from t ;; } dimension: x {}", {"$t.y": "mention"}),
        (
            "derived_table: { sql: select 1 from ${a.SQL_TABLE_NAME} where state = raw ;; }",
            {"a.state": "filter", "$a.raw": "filter"},
        ),
        (
            "derived_table: { sql: select 1 from ${d.SQL_TABLE_NAME} where doubled > 0 ;; }",
            {"d.*": "none", "$t.n": "filter"},
        ),
        (
            "derived_table: { create_process: { sql_step: create temp table w as select x from t "
            "where live ;; sql_step: create table ${SQL_TABLE_NAME} as select x from w ;; } } "
            "dimension: x {}",
            {"$t.live": "filter"},
        ),
        (
            "derived_table: { sql: select 1 from t ;; "
            "sql_trigger_value: select max(at) from t ;; }",
            {"$t.at": "mention"},
        ),
        (
            'derived_table: { explore_source: a { column: total {} filters: [a.state: "x"] '
            "sorts: [a.id: asc] bind_filters: { from_field: b.key  to_field: a.b_id } } }",
            {"m.explore.a.a.total": "mention", "m.explore.a.a.state": "filter"}
            | {"m.explore.a.a.id": "order", "m.explore.a.a.b_id": "filter", "b.key": "filter"},
        ),
        ("sql_table_name: t ;; measure: n { type: count }", {"$t.*": "none"}),
        (
            "sql_table_name: t ;; dimension: rank {} dimension: name { order_by_field: rank } "
            "dimension: live {} measure: n { type: sum_distinct  sql: ${TABLE}.x ;; "
            'filters: [live: "y"]'
            " sql_distinct_key: ${TABLE}.id ;; }",
            {"$t.rank": "order", "$t.live": "filter", "$t.id": "group"},
        ),
        (
            "sql_table_name: t ;; dimension: r { sql: rank() over (partition by ${TABLE}.o) ;; }",
            {"$t.o": "window"},
        ),
    ],
)
def test_a_view_depends_on_what_its_table_and_its_fields_use(work, text, expected):
    other = "view: d { derived_table: { sql: select n * 2 as doubled from t ;; } }"
    result = traced(work, f"{VIEWS} {other} view: v {{ {text} }} explore: v {{}} explore: a {{}}")
    assert (reads(result, "v"), result.warnings) == (expected, "")
    assert reads(result, "a") == {}


@pytest.mark.parametrize(
    "text",
    [
        "derived_table: { sql: select x from t {% if attribute %} where y {% endif %} ;; }",
        "derived_table: { sql: select x from t where {{ _user_attributes['a'] }} = 1 ;; }",
        "derived_table: { sql: select x from t {% if v.x._in_query %} where ( {% endif %} ;; }",
        "sql_table_name: t ;; dimension: y { sql: ${nowhere} ;; }",
        'sql_table_name: t ;; dimension: y { sql: ${TABLE}."@{UNDEFINED}" ;; }',
        "sql_table_name: t ;; dimension: y { sql: {% broken ;; }",
        "sql_table_name: t ;; dimension: y { sql: ) not sql ;; }",
        "derived_table: { sql: select x from ${w.SQL_TABLE_NAME} where @{UNDEFINED} ;; }",
    ],
)
def test_a_view_that_is_only_partly_traced_may_use_any_column(work, text):
    other = "view: w { sql_table_name: t ;; dimension: x {} }"
    result = traced(work, f"{other} view: v {{ {text} dimension: x {{}} }} explore: v {{}}")
    assert reads(result, "v")["$t.*"] == "unknown"


def test_a_column_with_no_alias_is_found_by_the_schemas_or_else_is_uncertain(work):
    model = VIEWS + "explore: a { sql_always_where: live ;; join: b { sql_on: true ;; } }"
    result = traced(work, model)
    assert reads(result, "m.explore.a") == dict.fromkeys(("$a.*", "$b.*", "a.*", "b.*"), "unknown")
    assert "cannot be traced for certain" in result.warnings
    columns = {"a": ["id", "b_id", "state", "at", "amount"], "b": ["id", "live"]}
    work.replay([shop.schema(urn(f"db.s.{t}", "postgres"), *names) for t, names in columns.items()])
    assert reads(traced(work, model), "m.explore.a") == {"$b.live": "filter"}


def test_constants_are_filled_in_steps_lists_and_names(work):
    model = """
    view: base { extension: required  dimension: x {} }
    view: v { extends: ["@{BASE}"]  derived_table: { create_process: {
      sql_step: create table ${SQL_TABLE_NAME} as select x from @{SCHEMA}.t ;; } } }
    view: native { derived_table: { explore_source: @{EXPLORE} { column: x {} } } dimension: x {} }
    explore: v {} explore: native {}"""
    result = traced(work, model, lookml_constants={"BASE": "base", "SCHEMA": "s", "EXPLORE": "v"})
    assert result.warnings == ""
    assert (result.of("v.x"), result.of("native.x")) == ({"$t.x"}, {"m.explore.v.v.x"})


def test_a_constant_that_the_recipe_has_is_not_asked_for(work):
    model = "view: v { sql_table_name: @{SCHEMA}.t ;; } explore: v {}"
    warnings = traced(work, model, lookml_constants={"SCHEMA": ""}).warnings
    assert "SCHEMA is blank" in warnings
    assert "lookml_constants" not in warnings


def test_a_link_that_is_not_followed_is_reported_even_if_nothing_includes_it(work):
    files = {"m.model.lkml": MODEL + "explore: a {}", "a.view.lkml": VIEWS}
    source = project(work, files)
    work.write("outside.lkml", "view: secret {}")
    links = {"out.lkml": "../outside.lkml", "views": "views", "self.lkml": "self.lkml", "up": ".."}
    for name, target in links.items():
        (work.folder / "project" / name).symlink_to(target)
    result = Result(work, source)
    assert [name for name in links if name not in result.warnings] == []
    assert "secret" not in result.aspects


def test_each_column_that_a_project_or_a_dashboard_uses_leads_to_the_dashboard(work, looker):
    columns = ["id", "live", "key", "region", "email", "spend", "spare"]
    work.replay([shop.schema(table := urn("db.s.t", "postgres"), *columns)])
    model = """connection: "wh"
    view: customer_spend {
      derived_table: { sql: select id, region, email, spend from t where live ;; }
      dimension: customer_id { sql: ${TABLE}.id ;; }  dimension: region {}  dimension: email {}
      dimension: spend {} }
    view: keys { sql_table_name: t ;; }
    explore: customers { from: customer_spend
      join: keys { sql_on: keys.key = ${customers.customer_id} ;; } }"""
    work.run(project(work, {"sales.model.lkml": model}, project_name="shop"), name="lookml")
    asked = query(filters={"customers.region": "x"}, sorts=["customers.email desc"])
    filters = [{"model": "sales", "explore": "customers", "dimension": "customers.spend"}]
    looker.dashboards = [dashboard("1", tile("11", query=asked), dashboard_filters=filters)]
    work.run(looker.source(), name="looker")

    def hits(column):
        nodes = work.json("lineage", table, "--column", column, "--downstream")["nodes"][1:]
        return {(node["type"], node["certain"]) for node in nodes}

    assert [column for column in columns if ("dashboard", True) not in hits(column)] == ["spare"]
    assert hits("spare") == set()


def test_a_federated_query_in_a_derived_table_is_traced(work):
    sql = "select k from external_query('us.shop', 'select id as k from orders')"
    view = f"view: v {{ derived_table: {{ sql: {sql} ;; }} dimension: k {{}} }} explore: v {{}}"
    mapped = {"wh": BIGQUERY, "us.shop": POSTGRES | {"default_db": "shop"}}
    result = traced(work, view, connection_to_platform_map=mapped)
    assert (result.of("v.k"), result.warnings) == ({"shop.s.orders.id"}, "")
