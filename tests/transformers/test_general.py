"""The match rule, and the transformers that DataHub has no name for."""

import pytest

from ingest.pipeline.lookup import REFUSED
from tests.support.workspace import entry, messages, step, urn

SHOP = step("sqlite", database="shop.db")


@pytest.fixture(autouse=True)
def shop(work):
    work.sql("CREATE TABLE users (id INT, Email TEXT); CREATE TABLE orders (id INT, total INT)")


@pytest.mark.parametrize(
    ("match", "tables"),
    [
        ({"container": "MAIN"}, {"users", "orders"}),
        ({"container": ["other", "shop"]}, {"users", "orders"}),
        ({"container": "other"}, set()),
        ({"tag": "first"}, {"orders"}),
        ({"column": "e?mail$"}, {"users"}),
        ({"column": "id", "name": "main.o", "platform": "sqlite"}, {"orders"}),
    ],
)
def test_the_match_rule(work, match, tables):
    first = step("add_tags", tags=["first"], match={"name": "main.orders"})
    report = work.run(SHOP, first, step("add_tags", tags=["hit"], match=match))
    assert {name for name in ("users", "orders") if "hit" in work.tags(name)} == tables
    assert ("matches nothing" in messages(report)) == (not tables)


def test_columns_get_tags_and_terms_and_lose_them_with_the_recipe(work):
    match = {"column": "email"}
    work.run(
        SHOP,
        step("add_column_tags", tags="pii", match=match),
        step("add_column_terms", terms="Mail", match=match),
    )
    fields = work.fields("users")
    assert fields["Email"]["globalTags"] == {"tags": [{"tag": "urn:li:tag:pii"}]}
    assert fields["Email"]["glossaryTerms"]["terms"] == [{"urn": "urn:li:glossaryTerm:Mail"}]
    assert "globalTags" not in fields["id"]
    work.run(SHOP)
    assert "globalTags" not in work.fields("users")["Email"]


@pytest.mark.parametrize(("action", "left"), [("keep", "users"), ("drop", "orders")])
def test_a_filter_leaves_out_only_the_types_that_it_covers(work, action, left):
    report = work.run(SHOP, step("filter", action=action, match={"column": "email"}))
    assert (
        work.urns() == {urn(f"main.{left}")} and work.urns("container") and report["filtered"] == 1
    )


def test_a_domain_a_status_and_an_owner_from_a_tag(work):
    users = {"name": "main.users"}
    work.run(
        SHOP,
        step("set_domain", domain="people", match=users),
        step("set_domain", domain="rest", only_if_none=True),
        step("add_tags", tags=["team:data_eu"], match=users),
        step("owners_from_tags", prefix="^team:", groups=True, replacements={"_": "-"}),
        step("set_status", removed=True, match={"name": "main.orders"}),
    )
    said = [work.get(name) for name in ("users", "orders")]
    assert [each["domains"]["domains"] for each in said] == [
        ["urn:li:domain:people"],
        ["urn:li:domain:rest"],
    ]
    assert said[0]["ownership"]["owners"] == [
        {"owner": "urn:li:corpGroup:data-eu", "type": "TECHNICAL_OWNER"}
    ]
    assert work.removed("orders") and not work.removed("users")


def test_a_chart_gets_properties_and_a_new_link(work):
    chart = "urn:li:chart:(looker,c)"
    info = {"title": "", "description": "", "lastModified": {}, "chartUrl": "http://old/c"}
    steps = (
        step("rewrite_url", pattern="//old", replacement="//new"),
        step("add_properties", properties={"n": 10}),
    )
    work.replay([entry(chart, "chartInfo", info)], *steps)
    assert work.get(chart)["chartInfo"] == info | {
        "chartUrl": "http://new/c",
        "customProperties": {"n": "10"},
    }


def test_a_rewritten_link_does_not_bring_out_its_password(work):
    link = {"externalUrl": "https://maya:hunter2@old/users"}
    rewrite = step("rewrite_url", pattern=r"//(\w+):(.*)@old", replacement=r"//new/\1/\2")
    work.replay([entry(urn("users"), "datasetProperties", link)], rewrite)
    stored = work.get(urn("users"))["datasetProperties"]
    assert stored["externalUrl"] == "https://new/maya/***/users"


FUNCTIONS = """
def label(unit, tag):
    unit.add_tags(tag)

def drop(unit):
    return "orders" not in unit.urn

def spoil(unit):
    unit.aspects["globalTags"] = {"tags": "pii"}

def wrong(unit):
    return ["pii"]
"""


def test_a_function_may_change_or_drop_an_entity(work):
    work.write("mine.py", FUNCTIONS)
    work.run(
        SHOP,
        step("call", function="mine.py:label", arguments={"tag": "x"}),
        step("call", function="mine.py:drop"),
    )
    assert work.urns() == {urn("main.users")} and work.tags("users") == ["x"]
    for name, said in (("spoil", "malformed"), ("wrong", "should return a WorkUnit")):
        report = work.run(SHOP, step("call", function=f"mine.py:{name}"), code=3)
        assert said in messages(report, "failures") and work.tags("users") == ["x"]


@pytest.mark.parametrize(
    ("transformer", "said"),
    [
        (step("call", function="missing.py:f"), "cannot load"),
        (step("call", function="os:sep"), "not a function"),
        (step("set_status", removed=True, match={"name": None}), "would match everything"),
        (step("simple_add_ownership", owner_urns=["a"], entity_types=["DATASET"]), "as dataset"),
        (step("extract_dataset_tags", extract_tags_regex="a"), "needs a group"),
        (step("set_browse_path", path=["$containers[*]"]), "is not like"),
        (step("set_domain", domain="a, b"), "several names"),
        (step("add_column_tags", tags=["a"]), "say which columns"),
        (step("rewrite_url", pattern="a", replacement=r"\2"), "does not fit"),
        (step("replace_external_url", input_pattern="a", replacement=r"\2"), "does not fit"),
        *((step(name), "is not supported: ") for name in REFUSED["transformer"]),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(work, transformer, said):
    output = work.cli("check", "-c", work.recipe(SHOP, transformer), code=2).output
    assert said in output and "pydantic" not in output
