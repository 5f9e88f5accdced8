"""What `export --curated` writes of stops and of how far tags travel."""

import pytest

from ingest.config.document import parse
from tests.support.flows import edge, field, marked, table
from tests.support.workspace import Workspace, step, urn

TABLES = [
    *table("a", field("x", "pii:email", "local", terms=["Mail"])),
    *table("b", "x", field("y", "own"), edges=[edge("a.x", "b.x")]),
    *table("c", "x", edges=[edge("b.x", "c.x")]),
]
FILE = step("yaml-enricher", path="edits.yml")


@pytest.fixture(autouse=True)
def tables(work):
    work.replay(TABLES, name="db")


def test_a_fresh_catalog_gets_the_same_stops_and_modes(work):
    work.cli("edit", "b", "--column", "x", "--remove-tag", "pii:email")
    work.cli("edit", "c", "--column", "x", "--remove-term", "Mail")
    work.cli("edit", "urn:li:tag:local", "--propagation", "none")
    work.cli("edit", "urn:li:glossaryTerm:Mail", "--propagation", "sensitive")
    assert work.cli("export", "--curated", "-o", "edits.yml").stderr == ""

    fresh = Workspace(work.folder, work.folder / "fresh.db")
    fresh.replay(TABLES, name="db")
    fresh.run(FILE)
    assert fresh.json("columns") == work.json("columns")
    assert marked(fresh, "--tag", "pii:email") == marked(fresh, "--tag", "local") == ["a.x"]
    assert marked(fresh, "--sensitive") == ["a.x", "b.x"]

    work.write("edits.yml", "tables: {}")
    fresh.run(FILE)
    assert marked(fresh, "--tag", "pii:email") == ["a.x", "b.x", "c.x"]


def test_what_was_undone_is_not_written(work):
    for flag in ("--remove-tag", "--add-tag"):
        work.cli("edit", "b", "--column", "x", flag, "local")
    for mode in ("none", "default"):
        work.cli("edit", "urn:li:tag:local", "--propagation", mode)
    result = work.cli("export", "--curated")
    assert (parse(result.stdout, "a.yml").data, result.stderr) == ({"tables": {}}, "")


def test_the_removal_of_a_sources_tag_is_listed_as_left_out(work):
    work.cli("edit", "b", "--column", "y", "--remove-tag", "own")
    assert work.cli("export", "--curated").stderr.splitlines() == [
        "The file cannot hold 1 edit:",
        f"  {urn('b')}: the removal of urn:li:tag:own from the column y",
    ]


def test_a_person_may_end_a_files_stop(work):
    work.write("edits.yml", "tables: {b: {columns: {'*': {stopped_tags: local}}}}")
    work.run(FILE)
    assert marked(work, "--tag", "local") == ["a.x"]
    work.cli("edit", "b", "--column", "x", "--add-tag", "local")
    assert marked(work, "--tag", "local") == ["a.x", "b.x", "c.x"]
