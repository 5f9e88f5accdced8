import json

import pytest
from hypothesis import given, settings, strategies as st

from ingest.cli.curated_yaml import as_yaml
from ingest.config.document import parse
from ingest.model.registry import values_at
from tests.support.workspace import Workspace, step, urn

DATABASE = step("sqlite", database="shop.db")
TEXTS = [
    "Two\nlines: with a colon\n\n  and an indent \n",
    "no",
    "1.10",
    "null",
    "${HOME} and $USER",
    " # not a comment",
    "\u201cQuoted\u201d",
    "a\r\nb\u2028c\x85d\te \U0001f600",
]
COLUMNS = ["count(*)", "count(id)", "a.b", "no", "null", "Name", "x: y", "<<", "a\\*"]


@pytest.fixture(autouse=True)
def shop(work):
    columns = ", ".join(f'"{name}" INT' for name in COLUMNS)
    tables = ["users", "a*", "ab", "v1.2", "x,(y)"]
    work.sql(";".join(f'CREATE TABLE "{name}" ({columns})' for name in tables))
    work.run(DATABASE, name="db")


def state(work):
    """Return the whole catalog, whatever the order of its lists."""

    def ordered(value):
        if isinstance(value, dict):
            return {key: ordered(value[key]) for key in sorted(value)}
        return sorted(map(ordered, value), key=str) if isinstance(value, list) else value

    return ordered(json.loads(work.export()))


def test_the_export_gives_a_fresh_catalog_the_same(work, new_catalog):
    work = Workspace(work.folder, new_catalog())
    work.run(DATABASE, name="db")
    for column, text in zip([COLUMNS[0], *COLUMNS[2:]], TEXTS, strict=True):
        work.cli("edit", "users", "--column", column, "--description", text, "--add-tag", "no")
    for name, text in zip(["a*", "v1.2", "x%2C%28y%29"], TEXTS, strict=False):
        work.cli("edit", urn(f"main.{name}"), "--description", text, "--add-term", "A.B")
    for flags in (
        ["--add-owner", "ana", "--add-owner", "urn:li:corpGroup:ana", "--add-domain", "1.10"],
        ["--add-owner", "bo", "--owner-type", "urn:li:ownershipType:mine"],
        ["--add-owner", "ana", "--owner-type", "BUSINESS_OWNER"],
        ["--add-tag", "pii:email", "--add-tag", "urn:li:tag:a,b", "--add-tag", "urn:li:tag:NO"],
        ["--add-link", "https://a.example/?a=1#b", "--link-label", "\u201cyes\u201d"],
        ["--add-link", "https://b.example"],
    ):
        work.cli("edit", "users", *flags)
    for other in ("urn:li:tag:no", "urn:li:glossaryTerm:A.B", *work.urns("container")):
        work.cli("edit", other, "--description", TEXTS[0], "--add-owner", "ana")
    assert work.cli("export", "--curated", "-o", "edits.yml").stderr == ""

    fresh = Workspace(work.folder, work.folder / "fresh.db")
    fresh.run(DATABASE, name="db")
    fresh.run(step("yaml-enricher", path="edits.yml"))
    assert state(fresh) == state(work)
    assert len(values_at(fresh.get("users"), "ownership.owners")) == 4


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.text(min_size=1) | st.text(" \n\t\r:#-'\"a\u201c\u201d\x85\ufeff", min_size=1))
def test_any_text_reads_back(text):
    content = {"tables": {text: {"tags": [text], "description": text}}}
    document = parse(as_yaml(content).decode(), "a.yml")
    assert (document.data, document.errors) == (content, [])


def test_it_is_sorted_and_holds_only_edits_in_force(work, api):
    work.run(DATABASE, step("add_tags", tags=["raw"]), name="db")
    work.cli("edit", "users", "--add-tag", "b", "--add-tag", "a", "--add-tag", "undone")
    work.cli("edit", "users", "--remove-tag", "undone", "--remove-tag", "raw", "--add-tag", "gone")
    work.cli("delete", "urn:li:tag:gone", "--hard", "--yes")
    work.cli("edit", "ab", "--description", "Old", "--add-owner", "ana")
    work.cli("edit", "ab", "--description", "One\nTwo")
    work.cli("edit", "ab", "--description", "Rolled back")
    work.rollback(work.runs()[0])
    for each in (work, Workspace(work.folder, api.url)):
        result = each.cli("export", "--curated")
        assert result.stdout.splitlines()[1:] == [
            "tables:",
            "  main.ab:",
            "    description: |-",
            "      One",
            "      Two",
            "    owners: [ana]",
            "  main.users:",
            "    tags: [a, b]",
        ]
        assert result.stderr.splitlines() == [
            "The file cannot hold 1 edit:",
            f"  {urn('main.users')}: the removal of urn:li:tag:raw",
        ]


def test_without_edits_it_is_a_valid_file(work):
    work.cli("export", "--curated", "-o", "edits.yml")
    assert work.run(step("yaml-enricher", path="edits.yml"))["entities"] == 0


def test_edits_are_written_under_the_names_of_today(work):
    work.cli("edit", "users", "--column", "Name", "--description", "Given")
    work.sql("ALTER TABLE users RENAME COLUMN Name TO called; ALTER TABLE users RENAME TO people")
    work.run(DATABASE, name="db")
    work.cli("move", urn("main.users"), "people", "--column", "Name:called")
    assert parse(work.cli("export", "--curated").stdout, "a.yml").data == {
        "tables": {"main.people": {"columns": {"called": {"description": "Given"}}}}
    }
