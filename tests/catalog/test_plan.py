import pytest

from tests.support.shop import (
    CLEAN,
    RAW,
    described,
    downstream_of_raw,
    owned,
    reads,
    schema,
    tagged,
    titled,
)
from tests.support.workspace import step, urn

STATEFUL = {"stateful_ingestion": {"enabled": True}}
RAW_NOW = [schema(RAW, "id", "amount", "note"), tagged(RAW, "old"), described(urn("other"))]


@pytest.fixture
def recipe_for(work):
    """Gives the recipe of `raw_orders`, whose source now says this."""

    def recipe(*records):
        return work.recipe(step("file", path=str(work.write("raw.json", records)), **STATEFUL))

    work.replay(downstream_of_raw(), name="downstream")
    work.run(recipe(*RAW_NOW))
    return recipe


def test_it_lists_what_the_run_then_does_and_writes_nothing(work, recipe_for):
    records = [schema(RAW, "id", "amount", "note", "day"), tagged(RAW, "new"), owned(RAW, "ops")]
    recipe = recipe_for(*records, reads(RAW, urn("feed")), described(urn("feed")))
    before = work.export(), work.runs()
    plan, text = work.json("plan", "-c", recipe), work.cli("plan", "-c", recipe).stdout
    assert (work.export(), work.runs()) == before
    for line in ("+ column day: TEXT", "+ owner ops", "+ tag new", "- tag old", "+ upstream feed"):
        assert f"    {line}" in text
    assert f"- {urn('other')}" in text and f"+ {urn('feed')}" in text

    run_id = work.run(recipe)["run_id"]
    assert work.json("show", "--run-id", run_id)["entities"] == plan["entities"]
    assert "    + tag old" in work.cli("rollback", "--run-id", run_id, "--dry-run").output


def test_a_breaking_change_names_the_columns_dashboards_and_owners_it_hits(work, recipe_for):
    recipe = recipe_for(schema(RAW, "id", amount="REAL"), *RAW_NOW[1:])
    retyped, removed = work.json("plan", "-c", recipe)["breaking"]
    assert (retyped["change"], retyped["before"], retyped["after"]) == (
        "column retyped",
        "TEXT",
        "REAL",
    )
    assert [(hit["name"], hit["column"]) for hit in retyped["hits"]] == [
        ("shop.orders", "amount"),
        ("shop.revenue", "total"),
        ("Revenue by day", None),
        ("Finance", None),
    ]
    assert retyped["owners"] == ["urn:li:corpuser:analyst", "urn:li:corpuser:engineer"]
    assert (removed["column"], removed["hits"]) == ("note", [])
    assert "tell analyst, engineer" in work.cli("plan", "-c", recipe).output


def test_a_reader_without_column_lineage_is_hit_at_any_depth(work, recipe_for):
    board = "urn:li:dashboard:(looker,2)"
    copy = [reads(urn("copy"), CLEAN), titled(board, "Ops", datasets=[urn("copy")])]
    work.replay([*copy, owned(board, "ops")], name="untraced")
    recipe = recipe_for(schema(RAW, "amount", "note"), *RAW_NOW[1:])
    (broken,) = work.json("plan", "-c", recipe)["breaking"]
    hits = [(hit["name"], hit["certain"]) for hit in broken["hits"]]
    assert hits == [("shop.orders", True), ("copy", False), ("Ops", False)]
    assert "urn:li:corpuser:ops" in broken["owners"]


def test_a_table_that_goes_hits_all_that_is_downstream(work, recipe_for):
    (gone,) = work.json("plan", "-c", recipe_for(RAW_NOW[2]))["breaking"]
    assert (gone["urn"], gone["change"], len(gone["hits"])) == (RAW, "removed", 5)


def test_fail_on_matches_just_its_kind(work, recipe_for):
    for records, failing in [
        (RAW_NOW, ""),
        ([*RAW_NOW, owned(RAW, "ops")], "change"),
        ([RAW_NOW[0], tagged(RAW), RAW_NOW[2]], "change removal"),
        ([schema(RAW, "id", "note", amount="INT"), *RAW_NOW[1:]], "change breaking"),
        ([schema(RAW, "id", "amount"), *RAW_NOW[1:]], "change removal breaking"),
    ]:
        recipe = recipe_for(*records)
        for kind in ("change", "removal", "breaking"):
            work.cli("plan", "-c", recipe, "--fail-on", kind, code=4 * (kind in failing))


def test_names_stay_text_in_markdown(work, recipe_for):
    hostile = "a|b`\n````\n@team <img>"
    work.run(recipe_for(schema(RAW, "id", hostile), *RAW_NOW[1:]))
    recipe = recipe_for(schema(RAW, "id"), *RAW_NOW[1:])
    lines = work.cli("plan", "-c", recipe, "--markdown").stdout.splitlines()
    (row,) = (line for line in lines if "loses the column" in line)
    assert row.startswith("| ````` shop.raw_orders") and r"a\|b` ```` @team <img> ````` |" in row
    assert [line for line in lines if line.startswith("```")] == ["````diff", "````"]


def test_a_plan_creates_no_catalog_and_passes_no_check_without_one(work):
    recipe = work.recipe(step("file", path=str(work.write("in.json", RAW_NOW))))
    assert work.json("plan", "-c", recipe)["changes"]["added"] == 2
    failed = work.cli("plan", "-c", recipe, "--fail-on", "breaking", "--markdown", code=1)
    assert "There is no catalog" in failed.stdout
    assert "no catalog" in work.cli("list-runs").output


@pytest.mark.parametrize(
    ("before", "after", "is_breaking"),
    [
        ("int", "INTEGER", False),
        ("character varying(5)", "VARCHAR(5)", False),
        ("int", "bigint", True),
        ("varchar(5)", "varchar(4)", True),
        ("timestamp", "timestamptz", True),
        ("mood", "colour", True),
    ],
)
def test_another_spelling_of_a_type_is_not_breaking(work, before, after, is_breaking):
    table = urn("shop.public.t", "postgres")
    work.replay([schema(table, k=before)])
    recipe = work.recipe(step("file", path=str(work.write("new.json", [schema(table, k=after)]))))
    work.cli("plan", "-c", recipe, "--fail-on", "breaking", code=4 * is_breaking)


def test_a_new_or_removed_container_is_named(work):
    work.sql("create table orders (id integer)", "shop.db")
    recipe = work.recipe(step("sqlite", path="shop.db"))
    plan = work.cli("plan", "-c", recipe).stdout
    assert "\n    + database shop\n" in plan
    assert "\n    + schema main\n" in plan

    run_id = work.run(recipe)["run_id"]
    assert "\n    - schema main\n" in work.cli("rollback", "--run-id", run_id, "--dry-run").stdout


def test_a_new_test_or_query_is_named(work, recipe_for):
    stamp = {"time": 0, "actor": "urn:li:corpuser:ann"}
    statement = {"value": "select id\nfrom orders", "language": "SQL"}
    query = {"statement": statement, "source": "SYSTEM", "created": stamp, "lastModified": stamp}
    test = {"type": "CUSTOM", "description": "ids are unique"}
    records = [
        {"entityUrn": f"urn:li:{kind}:{'a' * 32}", "aspectName": name, "aspect": {"json": body}}
        for kind, name, body in (
            ("query", "queryProperties", query),
            ("assertion", "assertionInfo", test),
        )
    ]
    plan = work.cli("plan", "-c", recipe_for(*RAW_NOW, *records)).stdout
    assert "\n    + query select id from orders\n" in plan
    assert "\n    + test ids are unique\n" in plan
