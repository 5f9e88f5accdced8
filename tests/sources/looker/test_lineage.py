"""Each expected edge is model-labelled, from what the SQL that Looker would write reads."""

import pytest

from tests.support.lookml import BIGQUERY, project, traced
from tests.support.workspace import step

BESIDE = """
    dimension: amount {} dimension: status {} dimension: net { sql: ${amount} - ${TABLE}.tax ;; alias: [was] }
    dimension_group: made { type: time timeframes: [date, raw] sql: ${TABLE}.made_at ;; }
    dimension_group: wait { type: duration sql_start: ${made_raw} ;; sql_end: ${TABLE}.sent ;; }
    parameter: pick { type: unquoted allowed_value: { value: "eur" } allowed_value: { value: "usd" } }
"""


@pytest.mark.parametrize(
    ("body", "columns"),
    [
        ("dimension: f {}", "f"),
        ("dimension: f { sql: ${TABLE}.Mixed ;; }", "mixed"),
        ('dimension: f { sql: ${TABLE}."Mixed Case" ;; }', "Mixed Case"),
        ("dimension: f { sql: bare || v.aliased ;; }", "bare|aliased"),
        ("dimension: f { sql: ${net} * 2 -- not ${status}\n ;; }", "amount|tax"),
        ("dimension: f { sql: ${v.was} ;; }", "amount|tax"),
        ("dimension: f { sql: ${made_date::date} ;; }", "made_at"),
        ("dimension: f { sql: ${days_wait} ;; }", "made_at|sent"),
        ("dimension: f { sql: 'v.amount' ;; }", ""),
        ("dimension: f { sql: CURRENT_DATE ;; }", ""),
        ("dimension: f { sql: ${f} + ${amount} ;; }", "amount"),
        (
            'dimension: f { case: { when: { sql: ${status} = \'a\' ;; label: "A" } else: "B" } }',
            "status",
        ),
        (
            "dimension: f { type: location sql_latitude: ${TABLE}.a ;; sql_longitude: ${TABLE}.o ;; }",
            "a|o",
        ),
        ("dimension: f { sql: ${TABLE}.price_{% parameter pick %} ;; }", "price_eur|price_usd"),
        ("dimension: f { sql: ${TABLE}.price_{{ _user_attributes['c'] }} ;; }", ""),
        (
            "dimension: f { sql: {% if _user_attributes['pii'] == 'yes' %} ${TABLE}.email"
            " {% else %} ${status} {% endif %} ;; }",
            "email|status",
        ),
        ("dimension: f { sql: {{ net._sql }} ;; }", "amount|tax"),
        ("dimension: f { sql:\n -- if prod -- ${TABLE}.p\n -- if dev -- ${TABLE}.d\n ;; }", "p"),
        ("filter: f { sql: {% condition f %} ${status} {% endcondition %} ;; }", "status"),
        ("measure: f { type: count }", ""),
        (
            'measure: f { type: count filters: [status: "a", made_date: "7 days"] }',
            "status|made_at",
        ),
        (
            'measure: f { type: sum sql: ${net} ;; filters: { field: status value: "a" } }',
            "amount|tax|status",
        ),
        (
            "measure: f { type: sum_distinct sql: ${amount} ;; sql_distinct_key: ${TABLE}.k ;; }",
            "amount|k",
        ),
        ("measure: f { type: list list_field: status }", "status"),
    ],
)
def test_the_columns_of_a_field(work, body, columns):
    result = traced(work, f"explore: v {{}} view: v {{ sql_table_name: t ;; {BESIDE} {body} }}")
    assert result.of("v.f") == {f"$t.{name}" for name in columns.split("|") if name}
    assert result.of("v") == {"$t"} and not result.warnings


def test_a_field_that_does_not_parse_costs_no_other(work):
    fields = "dimension: bad { sql: NULLIF(${a}), 0) ;; } dimension: a {} dimension: c { sql: ${gone} ;; }"
    result = traced(work, f"explore: v {{}} view: v {{ {fields} }}")
    assert result.of("v.a") == result.of("v.bad") == {"$v.a"}
    assert (
        "for certain: v (m.model.lkml:2): bad" in result.warnings and "${gone}" in result.warnings
    )


def test_an_edge_says_whether_it_copies_or_computes(work):
    text = """explore: v {} view: v {
        derived_table: { sql: SELECT a, sum(b) AS total FROM t GROUP BY 1 ;; }
        dimension: a {} dimension: total {} dimension: again { sql: ${total} ;; }
        dimension: twice { sql: ${a}   * 2 ;; } measure: most { type: max sql: ${a} ;; } }"""
    edges = traced(work, text).aspects["v"]["upstreamLineage"]["fineGrainedLineages"]
    hows = ["COPY", "SQL: SUM(b)", "SQL: SUM(b)", "SQL: ${a} * 2", "SQL: max(${a})"]
    assert [edge["transformOperation"] for edge in edges] == hows


@pytest.mark.parametrize(
    ("warehouse", "name", "table"),
    [
        ("postgres", "Sales.Orders", "db.sales.orders"),
        ("postgres", '"Sales"."Orders"', "db.Sales.Orders"),
        ("postgres", "other.s.t -- a note\n", "other.s.t"),
        ("postgres", "(SELECT * FROM t WHERE x)", "$t"),
        ("postgres", "\n-- if dev -- dev.t\n-- if prod -- prod.t\n", "db.prod.t"),
        ("postgres", "-- if prod -- prod.t -- if dev -- dev.t", "db.prod.t"),
        ("postgres", "v.t", "db.v.t"),
        ("snowflake", '"SALES".Orders', "db.sales.orders"),
        ("bigquery", "`my-project.Sales.Orders`", "my-project.Sales.Orders"),
        ("bigquery", "`my-project`.Sales.events_*", "my-project.Sales.events"),
        ("snowflake", "other..t;", "other.public.t"),
        ("mssql", "other..t", "other.dbo.t"),
        ("bigquery", "(SELECT 1 FROM v.items)", "db.v.items"),
        ("bigquery", "Sales.Orders", "db.Sales.Orders"),
        ("mysql", "`Orders`", "db.Orders"),
        ("mssql", "[Sales].[Order Lines]", "db.Sales.Order Lines"),
        ("hive", "Sales.Orders", "sales.orders"),
        ("bigquery", "`My Project ID.Sales.Orders`", None),
        ("bigquery", "`region-us.INFORMATION_SCHEMA.JOBS`", None),
    ],
)
def test_a_table_gets_the_urn_that_its_own_source_gives_it(work, warehouse, name, table):
    text = f"explore: v {{}} view: v {{ sql_table_name: {name} ;; }}"
    result = traced(work, text, BIGQUERY | {"platform": warehouse})
    assert result.of("v") == ({table} if table else set())


def test_a_name_that_the_connection_cannot_complete_gives_no_edge(work):
    text = "explore: v {} view: v { sql_table_name: t ;; dimension: x {} }"
    result = traced(work, text, {"platform": "postgres", "default_db": "db"})
    assert result.of("v") == result.of("v.x") == set() and "default_schema" in result.warnings


def test_two_spellings_of_a_table_give_one_urn(work):
    text = "explore: a { join: b {} } view: a { sql_table_name: dbo.Orders ;; } view: b { sql_table_name: DBO.ORDERS ;; }"
    result = traced(work, text, {"platform": "mssql", "default_db": "db"})
    assert result.of("a") == result.of("b") == {"db.dbo.Orders"}
    lowered = traced(
        work, text, {"platform": "mssql", "default_db": "db"}, convert_urns_to_lowercase=True
    )
    assert lowered.of("a") == {"db.dbo.orders"}


def test_the_catalog_gives_the_spelling_and_tells_tables_apart(work):
    work.sql(
        "CREATE TABLE Orders (Id, Amount); CREATE TABLE users (uid, name); CREATE TABLE spare (x)"
    )
    work.run(step("sqlite", database="shop.db"), name="db")
    text = """explore: v { join: w {} } view: spare { dimension: x {} }
        view: v { derived_table: { sql: SELECT amount, name FROM ORDERS JOIN users ON id = uid ;; }
            dimension: amount {} dimension: name {} }
        view: w { sql_table_name: users ;; dimension: dropped {} }"""
    result = traced(work, text, "sqlite.main", emit_reachable_views_only=False)
    assert (result.of("v.amount"), result.of("v.name")) == (
        {"main.Orders.Amount"},
        {"main.users.name"},
    )
    assert result.of("spare.x") == {"main.spare.x"}
    assert "dropped" in result.warnings


ORDERS = "view: orders { dimension: total { sql: ${TABLE}.Total_Cents ;; } dimension: id {} }"


@pytest.mark.parametrize(
    ("derived", "columns", "tables"),
    [
        ("sql: SELECT sum(x) AS f FROM t ;;", "$t.x", "$t"),
        (
            "sql: SELECT orders.total_cents AS f FROM ${orders.SQL_TABLE_NAME}, t ;;",
            "orders.total",
            "orders $t",
        ),
        ("sql: SELECT * FROM t; ;;", "$t.f", "$t"),
        ("sql: , c AS (SELECT x FROM t) SELECT x AS f FROM c ;;", "$t.x", "$t"),
        ("sql: SELECT a AS f FROM t UNION ALL SELECT b FROM u ;;", "$t.a $u.b", "$t $u"),
        ("sql: SELECT total_cents AS f FROM ${orders.SQL_TABLE_NAME} ;;", "orders.total", "orders"),
        (
            "sql: SELECT o.hidden AS f FROM ${orders.SQL_TABLE_NAME} AS o ;;",
            "$orders.hidden",
            "orders $orders",
        ),
        ("sql: SELECT id AS f FROM t, ${orders.SQL_TABLE_NAME} ;;", "orders.id", "orders $t"),
        ("sql: SELECT x AS f FROM t -- ${orders.SQL_TABLE_NAME}\n ;;", "$t.x", "$t"),
        (
            "sql: SELECT x AS f FROM t WHERE {% condition f %} y {% endcondition %} AND z > {% date_start f %} ;;",
            "$t.x",
            "$t",
        ),
        (
            "sql: SELECT x AS f FROM t WHERE {% incrementcondition %} y {% endincrementcondition %} ;;",
            "$t.x",
            "$t",
        ),
        ("sql_create: CREATE TABLE ${SQL_TABLE_NAME} AS SELECT x AS f FROM t ;;", "$t.x", "$t"),
        (
            "create_process: { sql_step: DROP TABLE IF EXISTS ${SQL_TABLE_NAME} ;;"
            " sql_step: CREATE TABLE ${SQL_TABLE_NAME} (f int) ;;"
            " sql_step: INSERT INTO ${SQL_TABLE_NAME} SELECT x FROM t ;; }",
            "$t.x",
            "$t",
        ),
        (
            "explore_source: orders { column: f { field: orders.total } }",
            "m.explore.orders.orders.total",
            "m.explore.orders",
        ),
        (
            "explore_source: orders { column: id {} derived_column: f { sql: id + 1 ;; } }",
            "m.explore.orders.orders.id",
            "m.explore.orders",
        ),
    ],
)
def test_a_derived_table(work, derived, columns, tables):
    view = f"view: v {{ derived_table: {{ {derived} }} dimension: f {{}} }}"
    result = traced(work, f"explore: v {{}} explore: orders {{}} {ORDERS} {view}")
    assert (result.of("v.f"), result.of("v")) == (set(columns.split()), set(tables.split()))
    assert not result.warnings


def test_sql_that_does_not_parse_keeps_its_views_and_its_earlier_lineage(work):
    text = "explore: v {{}} {} view: v {{ derived_table: {{ sql: {} ;; }} dimension: x {{}} }}"
    result = traced(work, text.format(ORDERS, "SELECT ( FROM ${orders.SQL_TABLE_NAME}"))
    assert result.of("v") == {"orders", "$orders"}
    assert "SQL cannot be traced: v (m.model" in result.warnings
    work.run(project(work, text.format("", "SELECT x FROM t")))
    before = work.get("p.view.v")["upstreamLineage"]
    work.run(project(work, text.format("", "SELECT ( FROM")))
    before["upstreams"][0]["properties"] = {"reads:*": "unknown"}
    assert work.get("p.view.v")["upstreamLineage"] == before


def test_views_that_read_each_other_end(work):
    view = "view: {} {{ sql_table_name: ${{{}.SQL_TABLE_NAME}} ;; dimension: x {{ sql: ${{TABLE}}.y + 1 ;; }} }}"
    result = traced(work, f"explore: a {{}} {view.format('a', 'b')} {view.format('b', 'a')}")
    assert result.of("a") == {"b"} and "in a circle" in result.warnings
    chain = "".join(view.format(f"v{n}", f"v{n + 1}") for n in range(60))
    assert "deep" in traced(work, f"explore: v0 {{}} {chain} view: v60 {{}}").warnings


@pytest.mark.parametrize(
    ("join", "own"),
    [
        ("sql: LEFT JOIN UNNEST(${orders.items}) AS items WITH OFFSET AS place ;;", ""),
        ("sql: , UNNEST(orders.lines) items ;;", ""),
        ("sql_on: TRUE ;; sql_table_name: UNNEST(${orders.items}) ;;", ""),
        ("sql_on: TRUE ;;", "sql_table_name: UNNEST(${orders.SQL_TABLE_NAME}.lines) ;;"),
    ],
)
def test_an_unnested_view_comes_from_its_array_and_has_no_table(work, join, own):
    text = f"""explore: orders {{ join: items {{ {join} }} }}
        view: orders {{ dimension: items {{ sql: ${{TABLE}}.lines ;; }} }}
        view: items {{ {own} dimension: sku {{}} dimension: whole {{ sql: ${{TABLE}} ;; }} }}"""
    result = traced(work, text, BIGQUERY)
    assert result.of("items") == {"orders"} and not result.warnings
    assert result.of("items.sku") == result.of("items.whole") == {"orders.items"}


@pytest.mark.parametrize(
    ("warehouse", "sql", "columns"),
    [
        ("bigquery", "(SELECT sum(net) FROM v.amounts WHERE c = ${TABLE}.c)", "$t.amounts"),
        ("bigquery", "(SELECT sum(a.net) FROM UNNEST(v.amounts) a)", "$t.amounts"),
        ("postgres", "(SELECT sum(net) FROM v.amounts)", "db.v.amounts.net"),
        ("postgres", "(SELECT max(v.x) FROM archive.v)", "db.archive.v.x"),
        ("bigquery", "geo.country", "$t.geo"),
        ("postgres", "(SELECT max(v.x) FROM other AS v)", "$other.x"),
        ("postgres", "(SELECT max(o.x + v.y) FROM other AS o)", "$other.x $t.y"),
    ],
)
def test_a_subquery_in_a_field(work, warehouse, sql, columns):
    text = f"explore: v {{}} view: v {{ sql_table_name: t ;; dimension: f {{ sql: {sql} ;; }} }} view: geo {{}}"
    assert traced(work, text, BIGQUERY | {"platform": warehouse}).of("v.f") == set(columns.split())


def test_a_view_of_fields_alone_has_no_table(work):
    text = """explore: orders { join: buyer { from: users } join: both { sql: ;; } }
        view: orders { dimension: id {} } view: users { dimension: name {} }
        view: both { dimension: key { sql: ${orders.id} || ${buyer.name} ;; } dimension: x {} }"""
    result = traced(work, text)
    assert result.of("both.key") == {"orders.id", "users.name"}
    assert result.of("both") == {"orders", "users"} and not result.warnings


def test_a_join_may_put_a_view_on_another_table(work):
    text = """explore: a { sql_table_name: first ;; join: j { from: b sql: JOIN second AS j ON true ;; } }
        view: a { dimension: x {} } view: b { dimension: y {} }"""
    result = traced(work, text)
    assert (result.of("a.x"), result.of("b.y")) == ({"$first.x"}, {"$second.y"})


@pytest.mark.parametrize(
    ("name", "variables", "tables"),
    [
        (
            "{% if v.a._in_query %} raw {% elsif v.b._is_selected %} mid {% else %} agg {% endif %}",
            {},
            "raw mid agg",
        ),
        (
            "{% if v.a._in_query %} raw {% else %} agg {% endif %}",
            {"v": {"a": {"_in_query": True}}},
            "raw",
        ),
        (
            "{% assign a = x._in_query %}{% if a and y._in_query %} fine {% else %} coarse {% endif %}",
            {},
            "fine coarse",
        ),
        ("{% parameter pick %}_{{ x._in_query }}", {}, "eur_true eur_false usd_true usd_false"),
        (
            "{% if _filters['v.a'] %} a {% elsif _explore._name == 'v' %} b {% else %} c {% endif %}",
            {},
            "a b",
        ),
        ("t_{% parameter pick %}", {}, "t_eur t_usd"),
        ("{% if pick._parameter_value == 'usd' %} us {% else %} eu {% endif %}", {}, "us eu"),
        ("{% if _user_attributes['e'] == 'dev' %} dev {% else %} prod {% endif %}", {}, "prod"),
        ("{{ _user_attributes['t'] | downcase }}", {"_user_attributes": {"t": "Mine"}}, "mine"),
        ("{{ nope | default: 'fallback' }}", {}, "fallback"),
        ("{{ _view._name }}_{{ _model._name }}", {}, "v_m"),
        ("{{ _user_attributes['schema'] }}.t", {}, ""),
        ("t{{ nope | upcase | prepend: '_' }}", {}, ""),
        ("t_{{ 'now' | date: '%Y' }}", {}, ""),
    ],
)
def test_liquid_in_a_table_name(work, name, variables, tables):
    text = f"explore: v {{}} view: v {{ sql_table_name: {name} ;; {BESIDE} }}"
    result = traced(work, text, liquid_variables=variables)
    assert result.of("v") == {f"${table}" for table in tables.split()}
    assert ("a part with no value" in result.warnings) == (not tables)
    assert ("taken as nil" in result.warnings) == ("== 'dev'" in name)


@pytest.mark.parametrize(
    "name",
    [
        "{% include 'm.model.lkml' %}",
        "{% if %}",
        "{% for a in (1..999999999) %}x{% endfor %}",
        "{{ (1..999999999) | join }}",
        "{% assign s = 'aa' %}{% for a in (1..99) %}{% assign s = s | replace: 'a', s %}{% endfor %}",
        "{% assign n = 9 %}{% for a in (1..99) %}{% assign n = n | times: n %}{% endfor %}",
        "{% for a in (1..9999) %}" + "x" * 1000 + "{% endfor %}",
    ],
)
def test_liquid_stays_in_its_sandbox(work, name):
    result = traced(work, f"explore: v {{}} view: v {{ sql_table_name: {name} ;; }}")
    assert result.of("v") == set() and "Liquid cannot be rendered" in result.warnings


def test_an_explore_offers_its_views_fields_under_their_aliases(work):
    text = """
        explore: base { extension: required view_name: o from: orders
            join: buyer { from: users fields: [public*, -age] } join: seller { view_name: users fields: [] } }
        explore: sales { extends: [base] label: "All Sales" fields: [ALL_FIELDS*, -o.secret] }
        view: orders { dimension: id { primary_key: yes type: number description: "Key" tags: ["a,b"] }
            dimension: secret {} measure: n { type: count }
            dimension_group: made { type: time timeframes: [date, hour_of_day] }
            dimension_group: open { type: duration intervals: [day] } }
        view: users { dimension: name {} dimension: age {} dimension: email {}
            set: public { fields: [name, age, public*] } }"""
    result = traced(work, text)
    fields = result.fields("m.explore.sales")
    assert {path: next(iter(f["type"]["type"]))[20:] for path, f in fields.items()} == {
        "o.id": "NumberType",
        "o.n": "NumberType",
        "o.made_date": "DateType",
        "o.made_hour_of_day": "NumberType",
        "o.days_open": "NumberType",
        "buyer.name": "StringType",
    }
    key = fields["o.id"]
    assert key["isPartOfKey"] and key["description"] == "Key"
    assert [t["tag"][11:] for t in key["globalTags"]["tags"]] == ["Dimension", "a%2Cb"]
    assert (
        result.of("m.explore.sales") == {"orders", "users"}
        and "m.explore.base" not in result.aspects
    )
    assert result.of("m.explore.sales.o.made_date") == {"orders.made"}
    assert result.aspects["m.explore.sales"]["datasetProperties"]["name"] == "All Sales"


def test_lineage_can_be_turned_down(work):
    text = "explore: v {} view: v { derived_table: { sql: SELECT x FROM t ;; } dimension: x {} }"
    explore = ("m.explore.v", "v")
    assert traced(work, text, extract_column_level_lineage=False).edges == {explore, ("v", "$t")}
    result = traced(work, text, parse_table_names_from_sql=False)
    assert result.of("v") == set() and not result.warnings
