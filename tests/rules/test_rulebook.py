"""Rules applied to a catalog's assets."""

import pytest

from ingest import Match, no_stamp
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.monitor.rules.assets import matching
from ingest.catalog.monitor.rules.rulebook import Rulebook, identity
from ingest.catalog.monitor.settings import MonitorSettings
from tests.support import dbt, shop
from tests.support.workspace import Workspace, entry, step, urn

A, B, C = (urn(f"db.s.{name}", "postgres") for name in "abc")
DB, SCHEMA = "urn:li:container:1", "urn:li:container:2"


def book(work, *rules, readings=None, **more):
    named = [{"name": f"r{number}"} | rule for number, rule in enumerate(rules)]
    with work.open() as catalog, catalog.database.reading() as connection:
        rulebook = Rulebook(connection, MonitorSettings(rules=named, **more), 10**9)
    for table, each in (readings or {}).items():
        rulebook.judge_table(table, each)
    return rulebook


def seen(work, *rules):
    return [(each.urn, each.seen) for each in book(work, *rules).verdict().findings]


def test_one_finding_for_all_that_lack_metadata_keeps_its_identity(tmp_path, new_catalog):
    work = Workspace(tmp_path, new_catalog())
    tables = [shop.tagged(table, "gold") for table in (A, B, C)]
    work.write("in.json", [*tables, shop.described(C, "Text"), shop.described(urn("other"))])
    work.cli("run", "-c", work.recipe(step("file", path=str(tmp_path / "in.json"))))
    rule = {"match": {"tag": "gold"}, "has": ["owner", "description"], "severity": "warning"}
    (before,) = book(work, rule).verdict().findings
    assert (before.urn, before.affected, before.severity) == (A, [B, C], "warning")
    assert before.message == (
        "db.s.a, db.s.b and db.s.c break the rule “r0”: expected an owner and a description, "
        "but saw no owner and no description (2); no owner (1)."
    )
    assert [each.urn for each in book(work, rule).breaches()] == [A, B, C]
    work.cli("edit", A, "--add-owner", "maya", "--description", "By hand")
    work.cli("delete", B, "--yes")
    (after,) = book(work, rule).verdict().findings
    assert (after.urn, after.affected, after.seen) == (C, [], "no owner")
    assert identity(after) == identity(before)


def test_a_table_and_its_dbt_node_are_judged_as_one(work):
    columns = dbt.described("ID", "gone", description="Text")
    sql = 'select 1 as "ID", 2 as gone'
    node = dbt.model("a", sql, meta={"owner": "olga"}, tags=["gold"], columns=columns)
    work.run(dbt.project(work, node), name="dbt")
    work.replay([shop.described(A, "Text"), shop.schema(A, "id", "total")])
    rule = {"match": {"platform": "postgres", "tag": "dbt:gold"}, "has": ["owner", "description"]}
    assert book(work, rule).verdict().judged == {A}
    assert seen(work, rule | {"described_columns": "50%"}) == []
    assert seen(work, rule | {"described_columns": "51%"}) == [(A, "no description on total")]
    assert seen(work, rule | {"columns": ["gone"]}) == [(A, "no gone")]


def test_a_column_is_described_by_an_edit_or_by_inheritance(work):
    upstream = shop.schema(A, ("id", "The key"))
    work.replay([upstream, shop.schema(B, "id", "note"), shop.reads(B, A, id="id")])
    rule = {"described_columns": "100%"}
    assert seen(work, rule) == [(B, "no description on note")]
    work.cli("edit", B, "--column", "note", "--description", "By hand")
    assert seen(work, rule) == []


@pytest.mark.parametrize(
    ("platform", "actual", "right", "wrong"),
    [
        ("postgres", "INTEGER", ["int", "int4"], ["bigint"]),
        ("postgres", "character varying(20)", ["varchar", "VARCHAR (20)"], ["varchar(9)", "text"]),
        ("postgres", "timestamp(3) with time zone", ["timestamptz"], ["timestamp"]),
        ("postgres", "timestamptz(3)", ["timestamp with time zone"], ["date"]),
        ("snowflake", "NUMBER(38,0)", ["int", "number"], ["float"]),
        ("snowflake", "NUMBER(10,2)", ["decimal"], ["int", "bigint"]),
        ("mysql", "tinyint(1)", ["boolean"], ["int"]),
        ("bigquery", "INT64", ["integer"], ["numeric"]),
    ],
)
def test_types_go_by_the_synonyms_of_the_platform(work, platform, actual, right, wrong):
    work.replay([shop.schema(urn("t", platform), x=actual)])
    rules = [{"name": kind, "columns": {"X": kind}} for kind in right + wrong]
    found = book(work, *rules).verdict().findings
    assert {each.rule: each.seen for each in found} == dict.fromkeys(wrong, f"x as {actual}")


def labelled():
    return [
        entry(DB, "containerProperties", {"name": "Shop"}),
        entry(SCHEMA, "container", {"container": DB}),
        entry("urn:li:domain:f", "domainProperties", {"name": "Finance"}),
        entry(
            "urn:li:domain:t",
            "domainProperties",
            {"name": "Tax", "parentDomain": "urn:li:domain:f"},
        ),
        entry(
            "urn:li:glossaryTerm:Mail",
            "glossaryRelatedTerms",
            {"isRelatedTerms": ["urn:li:glossaryTerm:Personal"]},
        ),
        entry(A, "container", {"container": SCHEMA}),
        entry(A, "domains", {"domains": ["urn:li:domain:t"]}),
        entry(
            B,
            "glossaryTerms",
            {"terms": [{"urn": "urn:li:glossaryTerm:Mail"}], "auditStamp": no_stamp()},
        ),
        shop.schema(B, "email"),
        entry(C, "ownership", {"owners": [{"owner": "urn:li:corpGroup:data", "type": "NONE"}]}),
        shop.titled(shop.DASHBOARD, "Sales"),
    ]


@pytest.mark.parametrize(
    ("match", "picked"),
    [
        ({"container": "shop"}, [A]),
        ({"domain": "finance"}, [A]),
        ({"term": "Personal"}, [B]),
        ({"column": "e?mail"}, [B]),
        ({"owner": "data"}, [C]),
        ({"name": "sales"}, [shop.DASHBOARD]),
        ({"platform": "looker"}, [shop.DASHBOARD]),
        ({"owner": "data", "domain": "Tax"}, []),
    ],
)
def test_rules_routes_and_transformers_match_alike(work, match, picked):
    every = [A, B, C, shop.DASHBOARD]
    work.replay(labelled())
    assert book(work, {"match": match, "has": "tag"}).verdict().judged == {*picked}
    with work.open() as catalog, catalog.database.reading() as connection:
        assert matching(connection, Match(**match), [*every, urn("unknown")]) == picked
    work.replay(labelled(), step("add_tags", tags="hit", match=match))
    assert [each for each in every if work.tags(each)] == picked


def test_named_labels_are_required_of_any_asset_and_columns_only_of_tables(work):
    work.replay([*labelled(), shop.tagged(A, "silver")])
    tiers = {"has_any_tag": ["gold", "urn:li:tag:silver"]}
    (finding,) = book(work, tiers).verdict().findings
    assert finding.expected == "the tag gold or silver"
    assert {finding.urn, *finding.affected} == {B, C, shop.DASHBOARD}
    assert seen(work, {"match": {"column": "email"}, "has_any_term": "Personal"}) == []
    assert book(work, tiers | {"columns": "id"}).verdict().judged == {A, B, C}


def test_what_matches_nothing_warns_with_a_name_that_was_tried(work):
    work.replay([shop.described(A)])
    rules = {"match": {"name": "a"}, "has": "owner"}
    verdict = book(work, rules, do_not_learn=[{"match": {"entity_types": "chart"}}]).verdict()
    assert verdict.warnings == [
        "The rule “r0”: no entity matched; it was tried on names like `db.s.a`.",
        f"do_not_learn[0]: no entity matched; it was tried on names like `{A}`.",
    ]


def test_missing_data_is_one_finding_and_for_a_view_a_warning(work):
    view = urn("db.s.v", "postgres")
    work.replay([*map(shop.described, (A, B, C)), entry(view, "subTypes", {"typeNames": ["View"]})])
    verdict = book(work, {"min_rows": 1}, readings={A: TableReadings(rows=[(0, 0)])}).verdict()
    unknown, short = verdict.findings
    assert (short.urn, short.check, short.since) == (A, "volume", "1970-01-01T00:00:00.000Z")
    assert (unknown.urn, unknown.affected, unknown.severity) == (B, [C], "warning")
    assert verdict.warnings == [
        "The rule “r0” cannot be judged for db.s.v: the catalog has no row count."
    ]


def test_an_ambiguous_name_costs_only_its_rule(work):
    twins = [entry(f"urn:li:domain:{id}", "domainProperties", {"name": "Tax"}) for id in "tu"]
    work.replay([*twins, entry(A, "domains", {"domains": ["urn:li:domain:t"]})])
    verdict = book(work, {"match": {"domain": "Tax"}, "has": "owner"}, {"has": "owner"}).verdict()
    assert [each.rule for each in verdict.findings] == ["r1"]
    assert verdict.undecided == {"r0"}
    assert "2 entities are named Tax" in verdict.warnings[0]


def test_a_declared_check_takes_the_place_of_the_learned_one(work):
    work.replay([*map(shop.described, (A, B, C))])
    rule = {"match": {"name": "db.s.a"}, "max_age": "1d", "max_nulls": {"ID": 0}}
    exempt = [{"match": {"name": "db.s.b"}, "checks": "volume"}, {"match": {"name": "db.s.c"}}]
    rulebook = book(work, rule, do_not_learn=exempt)
    checks = [
        ("freshness", None),
        ("volume", None),
        ("nulls", "id"),
        ("nulls", "x"),
        ("test", None),
    ]
    assert [rulebook.learns(A, *check) for check in checks] == [False, True, False, True, True]
    assert [rulebook.learns(B, *check) for check in checks] == [True, False, True, True, True]
    assert [rulebook.learns(C, *check) for check in checks] == [False, False, False, False, True]
    assert not book(work, learn=False).learns(B, "freshness")
