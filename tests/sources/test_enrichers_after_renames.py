"""YAML files and sheets that still give the old name of a table or a column."""

import pytest

from ingest.model.registry import values_at
from ingest.model.urn import field_urn
from tests.support.curation import tagged
from tests.support.identified import identified
from tests.support.workspace import Workspace, counts, messages, step, urn

LISTS = {"ownership": "owners", "domains": "domains", "institutionalMemory": "elements"}
OWNED = "{tags: a, owners: bo, domain: sales, links: 'https://a.example'}"


@pytest.fixture(autouse=True)
def users(work):
    work.run(identified(users="1 id Email=2"), name="db")


def run_yaml(work, tables):
    work.write("a.yml", f"tables: {{{tables}}}")
    return work.run(step("yaml-enricher", path="a.yml"))


def owned(work):
    """Return the columns that have owners, domains or links, each with how many of the three."""
    paths = [f"{aspect}.{items}" for aspect, items in LISTS.items()]
    with work.open() as catalog:
        columns = catalog.aspects_of(catalog.rows([*work.urns("schemaField")]).values(), [*LISTS])
    found = {each: sum(bool(values_at(columns[each], p)) for p in paths) for each in columns}
    return {each: count for each, count in found.items() if count}


def described(work, table):
    aspects = work.get(table)
    notes = values_at(aspects, "editableSchemaMetadata.editableSchemaFieldInfo")
    columns = {each["fieldPath"]: each.get("description") for each in notes}
    return aspects["editableDatasetProperties"]["description"], columns


@pytest.mark.parametrize("table", ["users", urn("users")])
def test_a_column_keeps_all_through_one_rename_after_another(work, table):
    entry = f"'{table}': {{columns: {{email: {OWNED}}}}}"
    run_yaml(work, entry)
    for name, column in (("users", "mail"), ("people", "mail"), ("folk", "contact")):
        work.run(identified(**{name: f"1 id {column}=2"}), name="db")
        for _ in range(2):
            assert owned(work) == {field_urn(urn(name), column): 3}
            assert tagged(work) == {"a": f"{name}:{column}"}
            report = run_yaml(work, entry)
            assert f"It has been renamed, so this goes to `{column}`." in messages(report)
            assert counts(report)[:2] == (0, 0)


def test_a_file_that_comes_after_the_rename_finds_the_column_through_a_server(work, api):
    work.run(identified(people="1 id mail=2"), name="db")
    run_yaml(Workspace(work.folder, api.url), f"users: {{columns: {{email: {OWNED}}}}}")
    assert owned(work) == {field_urn(urn("people"), "mail"): 3}


@pytest.mark.parametrize("table", ["users", urn("users")])
def test_an_old_name_beats_a_pattern_that_matches_the_new_one(work, table):
    tables = (
        f"'{table}': {{description: Named, columns: {{email: Named, '*l': Rule}}}},"
        "'peo*': {description: Rule, tags: b, columns: {'*': Any}}"
    )
    run_yaml(work, tables)
    work.run(identified(people="1 id mail=2"), name="db")
    run_yaml(work, tables)
    assert described(work, "people") == ("Named", {"id": "Any", "mail": "Named"})
    assert tagged(work) == {"b": "people"}


def test_the_old_name_and_the_new_one_may_conflict(work):
    work.run(identified(users="1 id mail=2"), name="db")
    work.write("a.yml", "tables: {users: {columns: {email: One, mail: Two}}, other: {tags: a}}")
    report = work.run(step("yaml-enricher", path="a.yml"), code=3)
    assert "gives another description for the column mail" in messages(report, "failures")


def test_a_name_that_another_column_took_no_longer_leads_on(work):
    work.run(identified(users="1 id mail=2"), name="db")
    for columns in ("mail=2 Email=3", "mail=2"):
        work.run(identified(users=f"1 id {columns}"), name="db")
        run_yaml(work, "users: {columns: {Email: {tags: a}}}")
        assert tagged(work) == {"a": "users:Email"}


def test_a_rename_that_is_rolled_back_leads_nowhere(work):
    entry = f"users: {{columns: {{email: {OWNED}}}}}"
    run_yaml(work, entry)
    rename = work.run(identified(people="1 id mail=2"), name="db")
    run_yaml(work, entry)
    work.rollback(rename)
    run_yaml(work, entry)
    assert owned(work) == {field_urn(urn("users"), "Email"): 3}
    assert tagged(work) == {"a": "users:Email"}


@pytest.mark.parametrize(
    ("table", "options"), [("users", {}), ("users", {"platform": "sqlite"}), (urn("users"), {})]
)
def test_a_sheet_follows_too(work, table, options):
    sheet = step("csv-enricher", filename="a.csv", **options)
    work.write("a.csv", f'resource,column,tags,owners\n"{table}",email,a,bo\n"{table}",,b,\n')
    work.run(sheet)
    for name, column in (("users", "mail"), ("people", "contact")):
        work.run(identified(**{name: f"1 id {column}=2"}), name="db")
        work.run(sheet)
        assert owned(work) == {field_urn(urn(name), column): 1}
        assert tagged(work) == {"a": f"{name}:{column}", "b": name}
    work.write("a.csv", f'resource,column,tags,owners\n"{table}",,b,\n')
    work.run(sheet)
    assert (owned(work), tagged(work)) == ({}, {"b": "people"})
