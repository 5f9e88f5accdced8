"""Includes, imports, constants, `extends` and refinements."""

import pytest
import yaml

from tests.support.lookml import MODEL, Result, project, traced
from tests.support.workspace import counts, messages, step, urn

EVERY_VIEW = {"emit_reachable_views_only": False}
STATEFUL = {"stateful_ingestion": {"enabled": True}}
LAYOUT = ("models/near", "views/a", "views/deep/b", "views/deep/er/c", "top")


@pytest.mark.parametrize(
    ("include", "found"),
    [
        ("near.view", "near"),
        ("./near.view.lkml", "near"),
        ("*.view", "near"),
        ("../top.view", "top"),
        ("/top", "top"),
        ("/*.view.lkml", "top"),
        ("/views/*", "a"),
        ("/views/*/*.view", "b"),
        ("/views/**/*.view", "a b c"),
        ("/views/**", "a b c"),
        ("/**/er/*.lkml", "c"),
        ("//p/views/a.view", "a"),
    ],
)
def test_an_include_takes_just_its_files(work, include, found):
    names = [path.rpartition("/")[2] for path in LAYOUT]
    files = {f"{path}.view.lkml": f"view: {n} {{}}" for path, n in zip(LAYOUT, names, strict=True)}
    explores = "".join(f"explore: {name} {{}}\n" for name in names)
    files["models/m.model.lkml"] = f'connection: "wh"\ninclude: "{include}"\n{explores}'
    assert {name for name in traced(work, files).aspects if "." not in name} == set(found.split())


def test_includes_are_followed_through_a_cycle(work):
    files = {
        "m.model.lkml": 'include: "a.lkml"\nexplore: x {}',
        "a.lkml": 'connection: "wh"\ninclude: "b.lkml"\nview: +x { dimension: from_a {} }',
        "b.lkml": 'include: "a.lkml"\ninclude: "b.lkml"\nview: x {}',
    }
    result = traced(work, files)
    assert result.of("x.from_a") == {"$x.from_a"} and not result.warnings


def test_nothing_outside_the_project_is_read(work):
    work.write("secret.view.lkml", "view: secret {}")
    work.write("elsewhere/far.view.lkml", "view: far {}")
    includes = ["../secret.view", "/../secret.view", "/../**", "//elsewhere/far.view", "/**"]
    model = "".join(f'include: "{path}"\n' for path in [*includes, f"/{work.folder}/secret.view"])
    source = project(work, model + "view: own {}", **EVERY_VIEW)
    (work.folder / "project/link.view.lkml").symlink_to(work.folder / "secret.view.lkml")
    (work.folder / "project/linked").symlink_to(work.folder / "elsewhere")
    result = Result(work, source, code=3)
    assert set(result.aspects) == {"own"}
    assert (
        "leads out of its project" in result.warnings and "outside the project" in result.failures
    )
    assert "project_dependencies: {elsewhere: PATH" in result.failures


def test_an_imported_view_keeps_its_project_and_takes_overridden_constants(work):
    hub = {
        "manifest.lkml": 'constant: S { value: "hub" } constant: T { value: "@{S}.orders" }',
        "views/all.lkml": 'include: "/views/orders.view"',
        "views/orders.view.lkml": "view: orders { sql_table_name: @{T} ;; }",
    }
    project(work, hub, folder="hub")
    files = {
        "manifest.lkml": 'project_name: "spoke"\nconstant: T { value: "not.this" }\n'
        'local_dependency: { project: "hub" override_constant: S { value: "eu" } }',
        "m.model.lkml": 'connection: "wh" include: "//hub/views/all" explore: orders {}\n'
        "view: +orders { dimension: added {} }",
    }
    result = traced(work, files, project_name=None, project_dependencies={"hub": "hub"})
    assert result.of("m.explore.orders") == {"hub.view.orders"}
    assert result.of("hub.view.orders.added") == {"db.eu.orders.added"}


CONSTANTS = {
    "manifest.lkml": 'constant: C { value: "wh" } constant: S { value: "a" }\n'
    'constant: BLANK { value: "" } constant: LOOP { value: "@{LOOP}" }',
}


@pytest.mark.parametrize(
    ("name", "overrides", "table"),
    [
        ("@{S}.t", {}, "db.a.t"),
        ("@{S}.t", {"S": "b"}, "db.b.t"),
        ("@{NEW}.t", {"NEW": "c"}, "db.c.t"),
        ("s.@{BLANK}t@{BLANK}", {}, "$t"),
        ("@{NEW}.t", {}, None),
        ("t_@{NEW}", {}, None),
        ("@{NEW}", {}, None),
        ("@{BLANK}.t", {}, None),
        ('"@{BLANK}".s.t', {}, None),
        ("@{LOOP}.t", {}, None),
    ],
)
def test_constants_in_a_table_name(work, name, overrides, table):
    model = f'connection: "@{{C}}" explore: v {{}} view: v {{ sql_table_name: {name} ;; dimension: x {{}} }}'
    result = traced(work, CONSTANTS | {"m.model.lkml": model}, lookml_constants=overrides)
    assert result.of("v") == ({table} if table else set())
    assert result.of("v.x") == ({f"{table}.x"} if table else set())
    assert ("lookml_constants:" in result.warnings) == (not table)


def test_a_constant_that_looks_like_a_number_stays_as_typed(work):
    recipe = work.recipe(
        project(
            work, "explore: v {} view: v { sql_table_name: t_@{N} ;; }", lookml_constants={"N": "n"}
        )
    )
    recipe.write_text(recipe.read_text().replace("N: n", "N: 010"))
    work.run(recipe)
    assert "db.s.t_010" in str(work.get("p.view.v")["upstreamLineage"])


def test_constants_that_multiply_are_refused(work):
    manifest = "".join(f'constant: C{n} {{ value: "{f"@{{C{n + 1}}}" * 50}" }}' for n in range(9))
    files = {"manifest.lkml": manifest, "big.view.lkml": 'view: big { label: "@{C0}" }'}
    files["m.model.lkml"] = MODEL + "explore: a {} view: a {}"
    assert "constants make over" in traced(work, files, code=3).failures


def test_refinements_apply_in_the_order_of_includes(work):
    files = {
        "m.model.lkml": 'connection: "wh" include: "z.view" include: "a.view" explore: v {}\n'
        "explore: +v { join: w {} } view: w {}",
        "z.view.lkml": 'view: +v { sql_table_name: z ;; dimension: x { label: "Z" sql: ${TABLE}.z ;; } }',
        "a.view.lkml": 'include: "base/v.view" view: +v { dimension: x { label: "A" } measure: n {} }',
        "base/v.view.lkml": "view: v { derived_table: { sql: SELECT 1 AS x FROM old ;; }\n"
        "dimension: x { type: number } }",
    }
    naming = {"view_naming_pattern": "{file_path}.{name}"}
    result = traced(work, files, **naming)
    x = result.fields("base.v.v")["x"]
    assert (x["label"], x["nativeDataType"], [*result.fields("base.v.v")]) == (
        "A",
        "number",
        ["x", "n"],
    )
    assert result.of("base.v.v") == {"$z"} and result.of("base.v.v.x") == {"$z.z"}
    assert len(result.of("m.explore.v")) == 2
    assert traced(work, files, process_refinements=False, **naming).of("base.v.v") == {"$old"}


def test_extends_takes_the_last_parent_and_then_the_view_itself(work):
    text = """
        explore: child {} explore: plain {}
        view: one { extension: required dimension: a { sql: ${TABLE}.one ;; } dimension: b {} }
        view: two { sql_table_name: two ;; dimension: a { sql: ${TABLE}.two ;; } }
        view: +two { dimension: refined {} }
        view: child { extends: [one, two] dimension: b { sql: ${TABLE}.own + ${EXTENDED} ;; } }
        view: +child { dimension: a { sql: ${EXTENDED} + ${TABLE}.more ;; } }
        view: plain { extends: [one] }
    """
    result = traced(work, text, **EVERY_VIEW)
    assert result.of("child.a") == {"$two.two", "$two.more"}
    assert result.of("child.b") == {"$two.own", "$two.b"} and result.of("child.refined") == {
        "$two.refined"
    }
    assert result.of("plain.a") == {"$plain.one"} and result.of("one") == set()


def test_a_circle_of_extends_is_reported(work):
    text = "explore: a {} view: a { extends: [b] dimension: x {} } view: b { extends: [a, c] dimension: y {} }"
    result = traced(work, text)
    assert set(result.fields("a")) == {"x", "y"}
    assert "in a circle" in result.warnings and "does not include" in result.warnings


def test_a_view_is_reachable_through_other_views(work):
    text = """
        explore: a {}
        view: a { derived_table: { sql: SELECT 1 FROM ${b.SQL_TABLE_NAME} ;; } }
        view: b { sql_table_name: ${c.SQL_TABLE_NAME} ;; } view: c {} view: unused {}
    """
    result = traced(work, text)
    assert set(result.aspects) == {"a", "b", "c", "m.explore.a"}
    assert [result.of(name) for name in "abc"] == [{"b"}, {"c"}, {"$c"}]
    assert traced(work, text, view_pattern={"deny": ["b"]}).edges == {("m.explore.a", "a")}


def test_views_that_no_model_includes_are_taken_on_request(work):
    files = {
        "m.model.lkml": 'connection: "wh"',
        "a.view.lkml": "view: a { sql_table_name: t ;; } view: maybe_no_table { dimension: x {} }",
        "b.view.lkml": "view: +a { dimension: x {} }",
        "c.view.lkml": "view: a { sql_table_name: u ;; }",
    }
    result = traced(work, files, **EVERY_VIEW)
    assert result.of("a.x") == {"$t.x", "$u.x"} and result.of("maybe_no_table") == set()
    assert "Two views share a URN" in result.warnings


def test_a_view_in_two_models_has_the_tables_of_both(work):
    files = {
        f"{n}.model.lkml": f'connection: "{n}" include: "v.view" explore: v {{}}' for n in "ab"
    }
    mapped = {
        "A": "mysql.one",
        "b": {"platform": "hive", "default_db": "two", "platform_env": "dev"},
    }
    files["v.view.lkml"] = "view: v {}"
    result = traced(work, files, connection_to_platform_map=mapped)
    assert {up["dataset"] for up in result.aspects["v"]["upstreamLineage"]["upstreams"]} == {
        urn("one.v", "mysql"),
        urn("two.v", "hive").replace("PROD", "DEV"),
    }
    apart = traced(
        work, files, connection_to_platform_map=mapped, view_naming_pattern="{model}.{name}"
    )
    assert (apart.of("a.v"), apart.of("b.v")) == ({"one.v"}, {"two.v"})


def test_an_unmapped_connection_prints_the_lines_to_add(work):
    text = "explore: a {} view: a { sql_table_name: ${b.SQL_TABLE_NAME} ;; dimension: x {} } view: b { dimension: x {} }"
    result = traced(work, text, connection_to_platform_map={})
    assert result.of("a.x") == {"b.x"} and result.of("b") == set()
    printed = result.report["output"].partition("add to the recipe: ")[2].splitlines()[0]
    assert yaml.safe_load(printed)["connection_to_platform_map"]["wh"]["platform"] == "PLATFORM"


def test_the_api_gives_the_project_and_the_connection(work, looker):
    looker.connections = [
        {"name": "wh", "dialect_name": "bigquery_standard_sql", "host": "acme", "database": "Shop"}
    ]
    files = {"sales.model.lkml": 'connection: "wh" explore: Orders {} view: Orders {}'}
    result = traced(work, files, project_name=None, connection_to_platform_map={}, api=looker.login)
    assert result.of("shop.view.Orders") == {"acme.Shop.Orders"} and not result.warnings


@pytest.mark.parametrize(
    ("files", "options", "code", "why"),
    [
        ({"notes.txt": ""}, {}, 1, "has no .lkml file"),
        ({"a.view.lkml": ""}, {"base_folder": "typo"}, 1, "typo is not a folder"),
        ({"m.model.lkml": ""}, {"project_name": None}, 1, "Set `project_name`"),
        ({"a.view.lkml": "view: a {}"}, {}, 0, "has no .model.lkml file"),
        ("view: a {}", {}, 0, "emit_reachable_views_only: false"),
        ("explore: a {} view: a {}", {"model_pattern": {"deny": "m"}}, 0, "model_pattern"),
    ],
)
def test_a_run_that_finds_nothing_says_why(work, files, options, code, why):
    assert why in work.run(project(work, files, **options), code=code)["output"]


SHOP = {
    "m.model.lkml": MODEL + "explore: a { join: b {} } explore: c {}",
    "a.view.lkml": "view: a { dimension: x {} }",
    "b.view.lkml": "view: b { dimension: y {} }",
    "c.view.lkml": "view: c { sql_table_name: ${b.SQL_TABLE_NAME} ;; dimension: y {} }",
    "more.view.lkml": "view: +a { dimension: z { sql: ${b.y} ;; } }",
    "manifest.lkml": "",
    "join.view.lkml": "explore: d { from: a join: c { sql_table_name: another ;; } }",
    "eu.model.lkml": 'connection: "wh" include: "a.view" explore: a { sql_table_name: eu.a ;; }',
}


def test_a_broken_file_costs_only_itself(work):
    result = traced(work, SHOP | {"b.view.lkml": "view: b {\n dimension: y { sql: 1 }\n}"}, code=3)
    assert "b.view.lkml:2: `sql` has no closing `;;`" in result.failures
    assert {name for name in result.aspects if "." not in name} == {"a", "c"}
    assert "$a.x" in result.of("a.x") and result.of("m.explore.a") == {"a"}


@pytest.mark.parametrize("broken", SHOP)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text + "\n}",
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("view:", "view") + "}",
    ],
    ids=["brace", "encoding", "colon"],
)
def test_a_file_that_breaks_loses_nothing_in_the_catalog(work, broken, spoil):
    work.run(project(work, SHOP, **STATEFUL))
    before = work.export()
    source = project(work, {broken: spoil(SHOP[broken])}, **STATEFUL)
    report = work.run(source, code=3)
    assert f"{broken}:" in messages(report, "failures") and work.export() == before


def test_a_lost_import_or_connection_loses_nothing_in_the_catalog(work):
    project(work, {"h.view.lkml": "view: h { dimension: x {} }"}, folder="hub")
    text = 'include: "//hub/h.view" explore: h { join: own {} } view: own { extends: [h] }'
    hub = {"project_dependencies": {"hub": "hub"}, **STATEFUL}
    work.run(project(work, text, **hub))
    before = work.export()
    work.run(project(work, text, **STATEFUL), code=3)
    work.run(project(work, text, connection_to_platform_map={}, **hub))
    assert work.export() == before


def test_a_deleted_view_goes_and_an_unchanged_project_changes_nothing(work):
    source = project(work, SHOP, **STATEFUL)
    work.run(source)
    assert counts(work.run(source))[:2] == (0, 0)
    project(
        work, {"m.model.lkml": MODEL + "explore: a {}", "c.view.lkml": "", "join.view.lkml": ""}
    )
    assert counts(work.run(source))[3] == 3 and work.removed("p.view.c")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({}, "give `base_folder` or `git_info`"),
        (
            {"base_folder": ".", "view_naming_pattern": "{projekt}.{name}"},
            "{projekt} is not one of",
        ),
        ({"base_folder": ".", "explore_naming_pattern": {"pattern": "{model}"}}, "needs {name}"),
    ],
)
def test_a_bad_recipe_is_refused(work, options, problem):
    assert problem in work.cli("check", "-c", work.recipe(step("lookml", **options)), code=2).output


TWO_MODELS = {
    "m.model.lkml": MODEL + "explore: a { join: b {} }",
    "hr.model.lkml": MODEL + "explore: pay { join: a {} }",
    "all.view.lkml": "view: a {} view: b {} view: pay {}",
}


def withdrawn_datasets(work):
    return {each.split(",")[1] for each in work.withdrawn() if ":dataset:" in each}


@pytest.mark.parametrize(
    ("options", "withdrawn"),
    [
        ({"model_pattern": {"deny": "hr"}}, {"hr.explore.pay", "p.view.pay"}),
        ({"model_pattern": {"allow": "m"}}, set()),
        ({"view_pattern": {"deny": "b"}}, {"p.view.b"}),
        ({"view_pattern": {"allow": "a"}}, set()),
        ({"model_pattern": {"allow": "m"}, "view_pattern": {"deny": "pay"}}, {"p.view.pay"}),
    ],
)
def test_models_and_views_go_only_if_denied(work, options, withdrawn):
    work.run(project(work, TWO_MODELS, **STATEFUL))
    work.run(project(work, TWO_MODELS, **STATEFUL, **options))
    assert withdrawn_datasets(work) == withdrawn


def test_a_denied_model_takes_no_view_that_a_broken_one_may_need(work):
    work.run(project(work, TWO_MODELS, **STATEFUL))
    broken = {"m.model.lkml": "}", "new.model.lkml": 'connection: "wh" explore: n {} view: n {}'}
    work.run(project(work, broken, model_pattern={"deny": "hr"}, **STATEFUL), code=3)
    assert withdrawn_datasets(work) == {"hr.explore.pay"}


def test_a_project_stays_while_its_views_are_kept(work):
    work.run(project(work, TWO_MODELS, **STATEFUL))
    work.run(project(work, TWO_MODELS, view_pattern={"allow": "none"}, **STATEFUL))
    assert work.withdrawn() == set()


def test_a_view_that_no_model_includes_is_kept_when_it_is_no_longer_asked_for(work):
    files = {"m.model.lkml": 'connection: "wh" explore: a {} view: a {}', "s.lkml": "view: s {}"}
    work.run(project(work, files, **EVERY_VIEW, **STATEFUL))
    assert work.run(project(work, files, **STATEFUL))["kept"] == [urn("p.view.s", "looker")]
    work.run(project(work, files, view_pattern={"deny": "s"}, **STATEFUL))
    assert withdrawn_datasets(work) == {"p.view.s"}
