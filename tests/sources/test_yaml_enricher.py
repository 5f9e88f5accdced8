import re
import subprocess
import sys

import pytest

from ingest.catalog.read import view
from ingest.model.registry import values_at
from ingest.sources.enrichers.patterns import NamePattern
from tests.support.datahub import assert_datahub_accepts
from tests.support.workspace import PROJECT, Workspace, counts, entry, messages, step, urn

USERS, ORDERS = urn("main.users"), urn("main.orders")
DATABASE = step("sqlite", database="shop.db")
FILES = step("yaml-enricher", path="meta")
STRICT = ["--strict-warnings"]
FULL = """
tables:
  users:
    description: ${NOT_A_VARIABLE}
    owners:
      Business Owner: ana
      data_steward: [urn:li:corpGroup:crm]
    tags: [no, 1.10]
    terms: urn:li:glossaryTerm:Person
    domain: sales
    links:
      - https://a.example
      - {url: "https://b.example", label: B}
    deprecated: {note: Too old., until: 2030-01-31, replacement: orders}
    columns:
      id: The key.
      email: {tags: pii, owners: bo, deprecated: true}
"""


@pytest.fixture(autouse=True)
def shop(work):
    work.sql(
        "CREATE TABLE users (id INT, Email TEXT); CREATE TABLE orders (id INT, paid_at TEXT);"
        "CREATE TABLE order_items (id INT, sent_at TEXT)"
    )
    work.run(DATABASE, name="db")


def run(work, text=None, **options):
    if text is not None:
        work.write("meta/a.yml", text)
    return work.run(FILES, **options)


def notes(work, table):
    found = values_at(work.get(table), "editableSchemaMetadata.editableSchemaFieldInfo")
    return {each.pop("fieldPath"): each for each in found}


def description(work, table):
    return work.get(table).get("editableDatasetProperties", {}).get("description")


def test_a_file_declares_all_kinds_of_metadata(work):
    run(work, FULL, flags=STRICT)
    users = work.get("users")
    assert description(work, "users") == "${NOT_A_VARIABLE}"
    assert users["ownership"]["owners"] == [
        {"owner": "urn:li:corpGroup:crm", "type": "DATA_STEWARD"},
        {"owner": "urn:li:corpuser:ana", "type": "BUSINESS_OWNER"},
    ]
    assert work.tags("users") == ["1.10", "no"]
    assert values_at(users, "glossaryTerms.terms.urn") == ["urn:li:glossaryTerm:Person"]
    assert users["domains"]["domains"] == ["urn:li:domain:sales"]
    labels = values_at(users, "institutionalMemory.elements.description")
    assert labels == ["https://a.example", "B"]
    assert users["deprecation"]["decommissionTime"] == 1896048000000
    assert users["deprecation"]["replacement"] == ORDERS
    columns = notes(work, "users")
    assert columns["id"] == {"description": "The key."}
    assert columns["Email"]["deprecation"]["deprecated"] is True
    assert "corpuser:bo" in str(work.get(f"urn:li:schemaField:({USERS},Email)"))
    assert counts(run(work))[:2] == (0, 0)


def test_datahub_accepts_it(work):
    work.write("meta/a.yml", FULL)
    deprecated = {e["entityType"] for e in work.to_file(FILES) if e["aspectName"] == "deprecation"}
    assert deprecated == {"dataset", "schemaField"}
    assert_datahub_accepts(work.folder / "out.json")


def test_deprecation_shows_in_plans_the_timeline_and_blame(work):
    work.write("meta/a.yml", FULL)
    plan = work.cli("plan", "-c", work.recipe(FILES)).output
    run(work)
    for text in (plan, work.cli("timeline", "users", "--category", "status").output):
        assert "+ deprecation: Too old; until 2030-01-31" in text
        assert "+ deprecation of column Email" in text
    blamed = {b["column"] for b in work.json("blame", "users") if b["kind"] == "deprecation"}
    assert blamed == {"", "Email"}


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("*", "db.stg_a.orders db.raw.stg_b db.raw.a*"),
        ("stg_*", "db.raw.stg_b"),
        ("DB.*", "db.stg_a.orders db.raw.stg_b db.raw.a*"),
        ("stg_*.*", "db.stg_a.orders"),
        ("stg**", "db.stg_a.orders db.raw.stg_b"),
        ("rders*", ""),
        (r"a\*", "db.raw.a*"),
    ],
)
def test_what_a_pattern_matches(pattern, matched):
    names = ["db.stg_a.orders", "db.raw.stg_b", "db.raw.a*"]
    assert [*filter(NamePattern(pattern).matches, names)] == matched.split()


PATTERNS = """
tables:
  order*: {tags: sales, description: Of sales.}
  orders: {description: The orders.}
  "*":
    columns:
      "*_at": {tags: time, description: A time.}
      sent_at: When it left.
"""


def test_patterns_add_up_and_a_name_beats_them(work, new_catalog, monkeypatch):
    monkeypatch.setattr(view, "PAGE_SIZE", 2)
    work = Workspace(work.folder, new_catalog())
    work.run(DATABASE, name="db")
    run(work, PATTERNS, flags=STRICT)
    assert [work.tags(t) for t in ("orders", "order_items", "users")] == [["sales"], ["sales"], []]
    assert [description(work, t) for t in ("orders", "order_items")] == ["The orders.", "Of sales."]
    assert notes(work, "orders")["paid_at"]["description"] == "A time."
    assert notes(work, "order_items") == {
        "sent_at": {
            "description": "When it left.",
            "globalTags": {"tags": [{"tag": "urn:li:tag:time"}]},
        }
    }
    assert notes(work, "users") == {}


def test_it_works_alike_through_a_server(work, api):
    remote, before = Workspace(work.folder, api.url), work.export()
    report = run(remote, PATTERNS, flags=STRICT)
    after = work.export()
    assert after != before
    run(remote, "tables:")
    assert work.export() == before
    work.rollback(report)
    run(work, PATTERNS)
    assert work.export() == after


def test_platform_and_env_narrow_names_and_patterns(work):
    work.run(step("sqlite", database="shop.db", env="DEV"), name="dev")
    run(work, "env: dev\nplatform: sqlite\ntables: {users: {tags: a}, u*: {tags: b}}", flags=STRICT)
    assert (work.tags(USERS), work.tags(USERS.replace("PROD", "DEV"))) == ([], ["a", "b"])


def test_tags_and_terms_get_descriptions_and_modes(work):
    work.write("terms.yml", "terms: [{name: Net Revenue, id: t1, description: Old}]")
    work.run(step("datahub-business-glossary", file="terms.yml"), name="glossary")
    before = work.export()
    text = "tags: {pii: {description: Personal, propagation: sensitive}}\n"
    run(work, text + "terms: {Net Revenue: {description: New, propagation: none}}", flags=STRICT)
    assert work.get("urn:li:tag:pii") == {
        "labelPropagation": {"mode": "sensitive"},
        "tagProperties": {"name": "pii", "description": "Personal"},
    }
    term = work.get("urn:li:glossaryTerm:t1")
    assert [term["glossaryTermInfo"][key] for key in ("name", "definition")] == [
        "Net Revenue",
        "New",
    ]
    assert term["labelPropagation"] == {"mode": "none"}
    assert counts(run(work))[:2] == (0, 0)
    run(work, "tags:")
    assert work.export() == before


class TestDeleting:
    @pytest.mark.parametrize("rest", ["tables:\n  users:\n", "tables:", "# Nothing\n", "", None])
    def test_the_last_line_or_file_takes_effect(self, work, rest):
        before = work.export()
        run(work, FULL)
        (work.folder / "meta/a.yml").unlink()
        run(work, rest)
        assert work.export() == before

    def test_a_file_that_said_most_takes_effect(self, work):
        work.write("meta/more/b.yaml", 'tables: {"*": {tags: b}}')
        run(work, "tags: {a: {description: A}}")
        (work.folder / "meta/more/b.yaml").unlink()
        assert "- tag b" in work.cli("plan", "-c", work.recipe(FILES)).output
        run(work)
        assert work.tags("users") == []

    def test_what_looks_like_an_accident_does_not(self, work):
        run(work, FULL)
        before = work.export()
        assert "There is no mta" in work.run(step("yaml-enricher", path="mta"), code=1)["error"]
        assert "found nothing" in work.run(step("yaml-enricher", path="meta/b*"), code=1)["error"]
        assert "found nothing" in run(work, f"platform: mysql{FULL}", code=1)["error"]
        work.write("meta/b.yml", "tables:")
        run(work, FULL)
        for file in (work.folder / "meta").iterdir():
            file.unlink()
        assert "--allow-removals" in run(work, code=1)["error"]
        assert work.export() == before
        run(work, flags=["--allow-removals"])
        assert work.tags("users") == []


def test_moving_lines_between_files_changes_nothing(work):
    run(work, "tables: {users: {tags: [a, b], columns: {id: Key, email: Mail}}}")
    work.write("meta/b.yml", "tables: {main.users: {tags: a, columns: {id: Key}}}")
    work.write("meta/.b.yml", "not: ours")
    work.write("meta/a.yml", "tables: {users: {tags: b, columns: {email: Mail}}}")
    assert counts(work.run(step("yaml-enricher", path="meta/**/*.yml"))) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("tables:\n  users:\n    tgas: a", "a.yml:3: unknown key `tgas`"),
        ("tables:\n  users: {}\n  users: {}", "a.yml:3: `users` is already set on line 2"),
        ("tables:\n  users:\n\ttags: a", "a.yml:3: it is indented with a tab"),
        ("tables:\n  users:\n    tags: a, b", "a.yml:3: `tables.users.tags[0]`: 'a, b' looks"),
        ("tables:\n  users:\n    owners: {boss: a}", "a.yml:3: `tables.users.owners`: 'boss'"),
        ("tables:\n  users:\n    links: javascript:x", "a link starts with https://"),
        ("tables:\n  users:\n    columns:\n      id:\n        tags:a", "a space after `:`"),
        ("tables:\n  users:\n    deprecated: {until: 1/2/30}", "write a day as"),
        ("tables:\n  urn:li:dataset:users: {tags: a}", "a.yml:2: "),
        ("tables:\n  *_at: {tags: a}", "a.yml:2: this is not valid YAML"),
    ],
)
def test_a_broken_file_is_named_and_loses_nothing(work, text, problem):
    work.write("meta/b.yml", "tables: {users: {tags: b}}")
    run(work, "tables: {users: {tags: a}}")
    assert problem in run(work, text, code=1)["error"]
    assert work.tags("users") == ["a", "b"]


def test_a_conflict_names_both_places_and_costs_only_its_entity(work):
    run(work, FULL + "  order_items: {tags: a}")
    before = work.get("users"), work.get(f"urn:li:schemaField:({USERS},Email)")
    work.write("meta/b.yml", "tables:\n  orders: {tags: b}\n  users:\n    columns:\n      id: No")
    said = messages(run(work, FULL, code=3), "failures")
    assert "meta/b.yml:5: meta/a.yml:16 gives another description for the column id" in said
    assert (work.get("users"), work.get(f"urn:li:schemaField:({USERS},Email)")) == before
    assert (work.tags("orders"), work.tags("order_items")) == (["b"], [])


def test_a_name_that_becomes_ambiguous_loses_nothing(work):
    run(work, 'tables:\n  users: {tags: a}\n  "*": {tags: b}')
    work.run(step("sqlite", database="shop.db", env="DEV"), name="dev")
    assert "a.yml:2: 2 entities are named users" in messages(run(work, code=3), "failures")
    assert work.tags(USERS) == ["a", "b"]


def test_what_matches_nothing_is_named_and_makes_no_phantom(work):
    text = f"""tables:
      usres: {{tags: a}}
      {urn("main.nothing")}: {{tags: a}}
      x*: {{tags: a}}
      users:
        columns:
          emial: {{tags: a, owners: ana}}
          x*: Text
      "*": {{columns: {{nothing: Text}}}}
entities:
      urn:li:chart:(looker,1): {{tags: a}}
    """
    before = work.urns()
    said = messages(run(work, f"platform: sqlite\n{text}"))
    assert all(f"a.yml:{line}: " in said for line in (3, 4, 5, 8, 9, 10, 12))
    assert "Did you mean `users`?" in said
    assert "Did you mean `Email`?" in said
    assert work.urns() == before
    assert work.urns("schemaField") | work.urns("chart") == set()
    assert [*notes(work, "users")] == ["emial"]


def test_it_keeps_nothing_alive(work):
    listed = work.replay([entry(urn("main.other"), "status", {"removed": False})], name="other")
    run(work, "tables: {orders: {tags: a}, other: {tags: a}, oth*: {tags: b}, users: {tags: a}}")
    assert work.tags("other") == ["a", "b"]
    work.sql("DROP TABLE orders")
    work.run(DATABASE, name="db")
    work.rollback(listed)
    assert f"has gone: meta/a.yml:1: {ORDERS}" in messages(run(work))
    assert work.removed(ORDERS)
    assert urn("main.other") not in work.urns()


@pytest.mark.parametrize("recipes", [["dbt"], ["sqlite", "dbt"]])
@pytest.mark.parametrize("platform", ["", "platform: sqlite\n"])
def test_a_table_and_its_dbt_node_are_hit_once(work, monkeypatch, recipes, platform):
    work.catalog.unlink()
    monkeypatch.setenv("SHOP_DBT", str(PROJECT / "recipes/shop/artifacts"))
    subprocess.run([sys.executable, PROJECT / "recipes/shop/build.py", ".demo/shop.db"], check=True)
    for name in recipes:
        work.run(PROJECT / f"recipes/{name}.yml")
    text = "tables: {customers: {tags: a}, customers*: {tags: b, columns: {e*: Mail}}}"
    report = run(work, platform + text, flags=STRICT)
    assert counts(report) == (0, 1, 0, 0)
    if "sqlite" in recipes:
        work.run(PROJECT / "recipes/yaml-enricher.yml", flags=STRICT)
        assert work.get("daily_revenue")["deprecation"]["deprecated"]


def test_on_datahub_names_work_and_patterns_are_refused(work, gms):
    work.run(DATABASE, sink=gms.sink(), name="db")
    gms.aspects[USERS]["globalTags"] = {"tags": [{"tag": "urn:li:tag:theirs"}]}
    run(work, "tables: {users: {tags: a}}", sink=gms.sink())
    assert gms.tags(USERS) == ["a", "theirs"]
    refused = run(work, "tables: {u*: {tags: b}}", sink=gms.sink(), code=1)
    assert "a.yml:1: A DataHub server's tables cannot be matched" in refused["error"]


def test_the_examples_of_init_and_of_the_docs_are_valid(work):
    recipe = work.cli("init", "yaml-enricher").stdout
    page = (PROJECT / "docs/plugins/yaml-enricher.md").read_text()
    work.write(
        "metadata/a.yml",
        "".join(re.findall(r"(?m)^#     (.*\n)", recipe.partition("pipeline_name")[0])),
    )
    work.write("metadata/b.yml", re.findall(r"(?s)```yml\n(.*?)```", page)[0])
    said = messages(work.run(work.write("recipe.yml", recipe)))
    assert "a.yml:2: No entity is named public.orders" in said
    assert work.get("urn:li:tag:contact")["labelPropagation"] == {"mode": "sensitive"}


def test_an_old_name_of_a_column_adds_to_what_a_pattern_gives_the_new_one(work):
    run(work, "tables: {users: {columns: {email: {tags: a, description: Mail}, '*': {tags: b}}}}")
    work.sql("ALTER TABLE users RENAME COLUMN Email TO mail")
    work.run(DATABASE, name="db")
    work.cli("move", "users", "--column", "Email:mail")
    assert "A table has no such column: meta/a.yml:1" in messages(run(work))
    mail = notes(work, "users")["mail"]
    assert mail["description"] == "Mail"
    assert sorted(values_at(mail, "globalTags.tags.tag")) == ["urn:li:tag:a", "urn:li:tag:b"]
