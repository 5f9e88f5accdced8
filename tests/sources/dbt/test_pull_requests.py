"""`plan --fail-on breaking` on a project's next manifest, and the runs that follow it."""

import hashlib

import pytest

from tests.support.dbt import dbt_urn, described, model, node, project, source
from tests.support.lineage import catalog_edges, upstreams
from tests.support.workspace import counts, entry, messages, step, urn

RAW = source("raw", columns=described("id", data_type="int"))
TYPES = {"id": "integer", "total": "numeric", "note": "text"}
SQL = "select id, total, note from db.s.raw"
FEWER = "select id, note from db.s.raw"
EITHER_WAY = pytest.mark.parametrize("with_catalog", [True, False])


def coded(name, sql, *parents, **more):
    return model(name, sql, *parents, **{"raw_code": sql} | more)


def shop(sql=SQL, **more):
    orders = coded("orders", sql, RAW, **more)
    return RAW, orders, coded("wide", "select * from db.s.orders", orders)


def parsed(nodes):
    return [each | {"compiled_code": None} for each in nodes]


BUILT = [(each, TYPES) for each in shop()]


def plan(work, recipe, code):
    return work.json("plan", "-c", work.recipe(recipe), "--fail-on", "breaking", code=code)


def broken(report):
    return {(each["urn"], each["column"]) for each in report["breaking"]}


def lost(column, *names):
    return {(dbt_urn(name), column) for name in names}


def types(work, name):
    return {path: field["nativeDataType"] for path, field in work.fields(dbt_urn(name)).items()}


def uses(work, name):
    edges = work.get(dbt_urn(name))["upstreamLineage"]["upstreams"]
    return {edge["dataset"]: edge.get("properties") for edge in edges}


@EITHER_WAY
@pytest.mark.parametrize("sql", [FEWER, "select id, total as sum, note from db.s.raw"])
def test_a_lost_column_travels_through_a_star_and_hits_readers_of_the_table(
    work, with_catalog, sql
):
    work.run(project(work, *shop(), built=BUILT))
    log = work.write("log.jsonl", {"query": "create view db.s.v as select total from db.s.wide"})
    work.run(step("sql-queries", query_file=str(log), platform="postgres"), name="log")
    report = plan(work, project(work, *shop(sql), built=BUILT if with_catalog else None), 4)
    assert broken(report) == lost("total", "orders", "wide")
    for each in report["breaking"]:
        assert urn("db.s.v", "postgres") in {hit["urn"] for hit in each["hits"]}


def test_a_manifest_alone_changes_nothing_that_the_catalog_gave(work):
    seed = node("seed.shop.regions")
    python = coded("py", "def model(): ...", RAW, language="python")
    nodes = *shop(), seed, python
    work.run(project(work, *nodes, built=[*BUILT, (seed, TYPES), (python, TYPES)]))
    assert plan(work, project(work, *nodes), 0)["entities"] == []
    assert counts(work.run(project(work, *nodes)))[:2] == (0, 0)
    work.run(project(work, *shop("select id, note, 1 as one from db.s.raw"), seed, python))
    assert types(work, "wide") == {"id": "integer", "note": "text", "one": ""}
    assert types(work, "raw") == types(work, "regions") == types(work, "py") == TYPES


@pytest.mark.parametrize(
    "config",
    [
        {"materialized": "incremental", "on_schema_change": "sync_all_columns"},
        {"materialized": "table", "post-hook": [{"sql": "alter table t add primary key (id)"}]},
    ],
)
def test_a_table_that_follows_its_sql_has_no_other_columns(work, config):
    work.run(project(work, *shop(FEWER, config=config), built=BUILT))
    assert types(work, "orders") == {"id": "integer", "note": "text"}


def test_a_column_that_the_catalog_lacks_is_linked_to_its_table(work):
    work.run(project(work, *shop("select id, total as sum from db.s.raw"), built=BUILT))
    assert types(work, "wide") == {"id": "integer", "sum": ""}
    assert upstreams(catalog_edges(work, "db.s."), "orders.sum") == {"dbt:orders.sum"}


def test_a_source_keeps_a_column_that_no_model_selects_any_more(work):
    work.run(project(work, *shop()))
    report = plan(work, project(work, *shop(FEWER)), 4)
    assert broken(report) == lost("total", "orders", "wide")


def test_a_declared_type_counts_where_the_warehouses_was_never_seen(work):
    work.run(project(work, RAW))
    wider = source("raw", columns=described("id", data_type="bigint"))
    assert broken(plan(work, project(work, wider), 4)) == lost("id", "raw")


@pytest.mark.parametrize("built", [None, [(shop()[1], TYPES | {"n": "int"})]])
def test_a_computed_column_does_not_hide_in_the_star_of_an_unknown_table(work, built):
    def nodes(sql):
        return *shop(sql), coded("reader", "select n, id from db.s.orders", shop()[1])

    recipe = project(work, *nodes("select *, id + 1 as n from db.s.raw"), built=built)
    work.run(recipe)
    assert counts(work.run(recipe))[:2] == (0, 0)
    plan(work, project(work, *nodes("select *, id + 2 as n, 1 as m from db.s.raw"), built=built), 0)
    report = plan(work, project(work, *nodes("select * from db.s.raw"), built=built), 4)
    assert broken(report) == lost("n", "orders", "wide")


def test_a_star_that_may_or_may_not_hold_a_column_is_no_all_clear(work):
    work.run(project(work, *shop()))
    report = plan(work, project(work, *shop("select * from db.s.raw")), 3)
    assert "selects `*`" in messages(report, "failures")


def test_a_column_beside_an_unnamed_one_is_missed(work):
    built = [(shop()[1], {"id": "int", "note": "text", "count": "int"})]
    work.run(project(work, *shop("select id, note, count(*) from db.s.raw"), built=built))
    report = plan(work, project(work, *shop("select id, count(*) from db.s.raw"), built=built), 4)
    assert broken(report) == lost("note", "orders", "wide")


@EITHER_WAY
@pytest.mark.parametrize(
    "config",
    [
        {"materialized": "incremental", "on_schema_change": "append_new_columns"},
        {"materialized": "table", "post-hook": [{"sql": "alter table t\nadd column old int"}]},
    ],
)
def test_a_table_keeps_old_columns_but_one_that_is_no_longer_filled_breaks(
    work, with_catalog, config
):
    built = [(RAW, TYPES), *((each, TYPES | {"old": "int"}) for each in shop()[1:])]
    work.run(project(work, *shop(config=config), built=built))
    given = built if with_catalog else None
    plan(work, project(work, *shop(f"{SQL} where id > 0", config=config), built=given), 0)
    recipe = project(work, *shop(FEWER, config=config), built=given)
    assert broken(plan(work, recipe, 4)) == lost("total", "orders", "wide")
    work.run(recipe)
    assert [*types(work, "orders")] == [*TYPES, "old"]


@EITHER_WAY
def test_a_snapshot_keeps_the_columns_that_dbt_adds(work, with_catalog):
    def nodes(sql):
        code = {"compiled_code": "select * from db.s.orders", "raw_code": "-- jinja"}
        config = {"materialized": "snapshot"}
        return *shop(sql), node("snapshot.shop.past", "model.shop.orders", config=config, **code)

    built = [*BUILT, (nodes(SQL)[-1], TYPES | {"dbt_valid_to": "timestamp"})]
    work.run(project(work, *nodes(SQL), built=built))
    given = built if with_catalog else None
    assert plan(work, project(work, *nodes(SQL), built=given), 0)["entities"] == []
    report = plan(work, project(work, *nodes(FEWER), built=given), 4)
    assert broken(report) == lost("total", "orders", "wide", "past")


@EITHER_WAY
@pytest.mark.parametrize(
    ("platform", "stored", "code"),
    [("snowflake", "TOTAL", 0), ("duckdb", "total", 0), ("postgres", "total", 4)],
)
def test_another_case_is_another_column_only_where_the_warehouse_says_so(
    work, with_catalog, platform, stored, code
):
    built = [(coded("t", ""), {stored: "int"})]
    work.run(project(work, coded("t", "select 1 as Total"), built=built, target_platform=platform))
    given = built if with_catalog else None
    for sql, expected in (("select 1 as TOTAL", 0), ('select 1 as "TOTAL"', code)):
        plan(work, project(work, coded("t", sql), built=given, target_platform=platform), expected)


def test_a_structs_fields_stay_and_go_with_it(work):
    built = [(coded("t", ""), {"a": "struct<b int>", "a.b": "int", "c": "int"})]
    options = {"target_platform": "bigquery"}
    both = coded("t", "select struct(1 as b) as a, 2 as c")
    work.run(project(work, both, built=built, **options))
    assert plan(work, project(work, both, **options), 0)["entities"] == []
    report = plan(work, project(work, coded("t", "select 2 as c"), built=built, **options), 4)
    assert broken(report) == lost("a", "t") | lost("a.b", "t")


@EITHER_WAY
def test_a_parsed_manifest_passes_only_if_no_model_has_changed(work, with_catalog):
    work.run(project(work, *shop(), built=BUILT))
    given = BUILT if with_catalog else None
    plan(work, project(work, *parsed(shop()), built=given), 0)
    report = plan(work, project(work, *parsed(shop(FEWER)), built=given), 3)
    assert messages(report, "failures").endswith("`dbt compile`: model.shop.orders")


def test_a_masked_secret_is_no_change_of_code(work):
    nodes = shop("select id, pgp_sym_decrypt(note, 'hush') as note from db.s.raw")
    work.run(project(work, *nodes))
    plan(work, project(work, *parsed(nodes)), 0)


def test_a_changed_macro_changes_the_models_that_call_it(work):
    def recipe(body, nodes):
        made = project(work, *nodes)
        macros = {
            "macro.shop.outer": {"macro_sql": "x", "depends_on": {"macros": ["macro.shop.inner"]}},
            "macro.shop.inner": {"macro_sql": body},
        }
        work.write("manifest.json", work.read_json("manifest.json") | {"macros": macros})
        return made

    nodes = shop(depends_on={"nodes": [RAW["unique_id"]], "macros": ["macro.shop.outer"]})
    work.run(recipe("id, total", nodes))
    plan(work, recipe("id,  total", parsed(nodes)), 0)
    assert "model.shop.orders" in messages(plan(work, recipe("id", parsed(nodes)), 3), "failures")


def test_a_contract_states_the_columns_of_a_python_model(work):
    def nodes(code, enforced=True, **declared):
        columns = {name: {"name": name, "data_type": kind} for name, kind in declared.items()}
        config = {"contract": {"enforced": enforced}}
        return shop(code, language="python", config=config, columns=columns)

    work.run(project(work, *nodes("one", id="int", total="decimal", note="text"), built=BUILT))
    plan(work, project(work, *nodes("two", id="int", total="decimal", note="text")), 0)
    plan(work, project(work, *nodes("two", enforced=False)), 3)
    report = plan(work, project(work, *nodes("two", id="text", note="text"), built=BUILT), 4)
    assert broken(report) == lost("total", "orders", "wide") | lost("id", "orders")


def test_a_seed_has_the_columns_of_its_file(work):
    def seed(text):
        work.write("regions.csv", text)
        checksum = {"checksum": hashlib.sha256(text.strip().encode()).hexdigest()}
        file = {"root_path": str(work.folder), "original_file_path": "regions.csv"}
        return node("seed.shop.regions", checksum=checksum, config={"delimiter": ";"}, **file)

    built = [(seed(""), {"id": "int", "name": "text"})]
    work.run(project(work, seed("\ufeffID;name\r\n1;a\r\n"), built=built))
    plan(work, project(work, seed("ID;name\n2;b\n")), 0)
    recipe = project(work, seed("ID\n1\n"), built=built)
    assert broken(plan(work, recipe, 4)) == lost("name", "regions")
    work.write("regions.csv", "another;file")
    assert "changed seed" in messages(plan(work, recipe, 3), "failures")


def test_a_manifest_of_another_target_is_no_all_clear(work):
    sources = [source(f"r{n}") for n in range(9)]
    work.run(project(work, *sources, coded("t", "select 1 as k")))
    elsewhere = coded("t", "select 1 as j", schema="ci", relation_name="db.ci.t")
    report = plan(work, project(work, *sources, elsewhere), 4)
    assert "under another name" in messages(report, "failures")


@pytest.mark.parametrize("compiled", [None, "select ( from"])
def test_a_changed_model_that_cannot_be_traced_keeps_no_column_edge(work, compiled):
    work.run(project(work, *shop(), built=BUILT))
    raw, orders, wide = shop(FEWER)
    work.run(project(work, raw, orders | {"compiled_code": compiled}, wide))
    assert "fineGrainedLineages" not in work.get(dbt_urn("orders"))["upstreamLineage"]
    assert uses(work, "orders") == {dbt_urn("raw"): {"reads:*": "unknown"}}
    assert types(work, "orders") == TYPES


def test_filters_and_joins_are_recorded_also_in_an_ephemeral_model(work):
    inner = "select id, note from db.s.raw where TOTAL > 0"
    paid = model("paid", inner, RAW, config={"materialized": "ephemeral"})
    sql = f"with __dbt__cte__paid as ({inner}) select id from __dbt__cte__paid order by note"
    work.run(project(work, RAW, paid, model("t", sql, paid), target_platform="snowflake"))
    assert uses(work, "paid") == {dbt_urn("raw"): {"reads:total": "filter"}}
    assert uses(work, "t") == {dbt_urn("paid"): {"reads:note": "order"}}
    assert upstreams(catalog_edges(work, "db.s."), "dbt:raw.total") == {"raw.total"}
    hits = work.json("lineage", urn("db.s.raw", "snowflake"), "--column", "total")["nodes"]
    assert {hit["urn"]: hit["siblings"] for hit in hits}[urn("db.s.t", "snowflake")] == [
        dbt_urn("t")
    ]


@pytest.mark.parametrize("native", ["", "null", "NullType"])
def test_an_unknown_type_is_no_change_in_any_source(work, native):
    def replay(kind, native):
        field = {"fieldPath": "k", "type": {"type": {f"com.linkedin.schema.{kind}Type": {}}}}
        schema = work.get(dbt_urn("raw"))["schemaMetadata"]
        schema["fields"] = [field | {"nativeDataType": native}]
        return step(
            "file", path=str(work.write("in.json", [entry(urn("t"), "schemaMetadata", schema)]))
        )

    work.run(project(work, RAW), name="dbt")
    work.run(replay("Number", "integer"))
    plan(work, replay("String", "text"), 4)
    [change] = plan(work, replay("Null", native), 0)["entities"]
    assert change["events"] == []
    work.run(replay("Null", native))
    plan(work, replay("String", "text"), 0)
