"""Taking an edit back leaves no trace, and only what a source says is hidden."""

import json

import pytest

from ingest.catalog.curate.manual_run import ManualRun
from ingest.catalog.replay.statement import Edit
from tests.support.portal import Visitor, at
from tests.support.served import serving
from tests.support.shop import described, owned, reads, schema, tagged
from tests.support.workspace import Workspace, entry, step, urn

T = urn("t")
TERM = "urn:li:glossaryTerm:Revenue"
PII = "urn:li:tag:pii"
ITEMS = [
    ("tag", "pii", ()),
    ("term", "Revenue", ()),
    ("owner", "ops", ()),
    ("domain", "sales", ()),
    ("link", "https://wiki.example/t", ()),
    ("tag", "pii", ("--column", "email")),
    ("term", "Revenue", ("--column", "email")),
]


def term_info():
    info = {"name": "Revenue", "definition": "From the glossary", "termSource": "INTERNAL"}
    return entry(TERM, "glossaryTermInfo", info)


def tagged_column():
    columns = schema(T, "email")
    columns["aspect"]["json"]["fields"][0]["globalTags"] = {"tags": [{"tag": PII}]}
    return columns


def hidden(work, name=T):
    found = (b for b in work.json("blame", name) if b["hidden"])
    return [(b["kind"], b["column"], b["item"], b["by"][0]["pipeline"]) for b in found]


def store_edits(work, name, *edits):
    with work.open() as catalog, catalog.database.writing() as connection:
        act = ManualRun(connection, "ann", "edit")
        act.edit(name, [*edits])
        act.record("An edit")


@pytest.mark.parametrize(("kind", "value", "where"), ITEMS)
def test_removing_what_people_added_leaves_no_trace(work, kind, value, where):
    work.replay([schema(T, "email")])
    before = work.export()
    work.cli("edit", T, *where, f"--add-{kind}", value, "--as", "ann")
    added = work.export()
    removal = work.json("edit", T, *where, f"--remove-{kind}", value, "--as", "bob")
    assert work.export() == before
    work.rollback(removal)
    assert work.export() == added
    work.restore(removal)
    work.cli("prune", "--history", "0min", "--yes")
    assert work.export() == before


def test_a_recipe_can_give_a_tag_that_was_taken_back(work):
    work.replay([described(T)])
    work.cli("edit", T, "--add-tag", "pii")
    work.cli("edit", T, "--remove-tag", "pii")
    work.replay([tagged(T, "pii")])
    assert work.tags(T) == ["pii"]


def test_taking_back_an_addition_ends_an_earlier_hiding(work):
    work.replay([tagged(T, "pii")])
    work.cli("edit", T, "--remove-tag", "pii")
    work.replay([tagged(T)])
    work.cli("edit", T, "--add-tag", "pii")
    work.cli("edit", T, "--remove-tag", "pii")
    work.replay([tagged(T, "pii")])
    assert work.tags(T) == ["pii"]


@pytest.mark.parametrize("blank", ["", " \n"])
@pytest.mark.parametrize("target", [(TERM,), (T,), (T, "--column", "email"), (PII,), (urn("u"),)])
def test_a_blank_description_withdraws_only_peoples_text(work, target, blank):
    work.replay([term_info(), tagged_column(), described(urn("u"), "From the source")])
    work.write("notes.csv", f'resource,column,description\n"{T}",,Sheet\n"{T}",email,Sheet\n')
    work.run(step("csv-enricher", filename="notes.csv"), name="notes")
    before = work.export()
    work.cli("edit", *target, "--description", "Ann's", "--as", "ann")
    work.cli("edit", *target, "--description", "Bob's", "--as", "bob")
    work.cli("edit", *target, "--description", blank)
    assert work.export() == before
    assert "Nothing has changed" in work.cli("edit", *target, "--description", blank).output
    assert work.export() == before


def test_what_a_source_says_is_hidden_and_can_be_brought_back(work):
    records = [tagged_column(), tagged(T, "pii"), owned(T, "ops")]
    work.replay(records)
    work.cli("edit", T, "--owner-type", "DATA_STEWARD", "--add-owner", "ops")
    work.cli("edit", T, "--remove-tag", "pii", "--remove-owner", "ops", "--as", "ann")
    work.cli("edit", T, "--column", "email", "--remove-tag", "pii", "--as", "bob")
    work.replay(records)
    assert hidden(work) == [
        ("owner", "", "urn:li:corpuser:ops", "@ann"),
        ("tag", "", PII, "@ann"),
        ("tag", "email", PII, "@bob"),
    ]
    assert work.cli("blame", T).stdout.count("(hidden)") == 3
    work.cli("edit", T, "--add-tag", "pii", "--add-owner", "ops")
    work.cli("edit", T, "--column", "email", "--add-tag", "pii")
    assert hidden(work) == []
    assert work.get(T)["ownership"] == records[2]["aspect"]["json"]


def test_a_domain_that_a_source_says_in_both_lists_shows_as_hidden(work):
    sales = "urn:li:domain:sales"
    body = {"domains": [sales], "domainAssociations": [{"domain": sales}]}
    work.replay([entry(T, "domains", body)])
    work.cli("edit", T, "--remove-domain", "sales", "--as", "ann")
    assert hidden(work) == [("domain", "", sales, "@ann")]


def test_unlinking_hides_sources_references_and_withdraws_peoples(work):
    work.replay([tagged(T, "pii"), reads(T, urn("u")), described(urn("v"))])
    work.cli("edit", urn("v"), "--add-tag", "pii")
    with work.open() as catalog:
        catalog.unlink("ann", PII, dry_run=False)
        catalog.unlink("ann", urn("u"), dry_run=False)
    assert hidden(work) == [("tag", "", PII, "@ann"), ("upstream", "", urn("u"), "@ann")]
    work.replay([tagged(urn("v"), "pii")], name="later")
    assert work.tags(urn("v")) == ["pii"]
    work.cli("edit", T, "--add-tag", "pii")
    assert hidden(work) == [("upstream", "", urn("u"), "@ann")]


def test_a_stored_blank_keeps_its_meaning_until_it_is_withdrawn(work):
    work.replay([term_info()])
    store_edits(work, TERM, Edit("set", "glossaryTermInfo", "definition", ""))
    assert hidden(work, TERM) == [("description", "", "", "@ann")]
    with serving(work) as api:
        visitor, page = Visitor(api), at("/entity", TERM)
        assert "Hidden by @ann Show again" in visitor.read(page)
        form = {"urn": TERM, "kind": "description", "value": ""}
        assert "From the glossary" in visitor.post("/entity/edit", form_at=page, **form)


def test_a_withdrawal_outlasts_the_hard_delete_of_its_tag(work):
    work.replay([described(T), tagged(urn("u"), "pii")])
    work.cli("edit", T, "--add-tag", "pii")
    work.cli("edit", T, "--remove-tag", "pii")
    work.cli("delete", PII, "--hard", "--yes")
    work.cli("prune", "--yes")
    assert "globalTags" not in work.get(T)
    work.replay([tagged(T, "pii")])
    assert work.tags(T) == ["pii"]


def test_every_door_withdraws(work):
    work.replay([described(T, "From the source")])
    before, page = work.export(), at("/entity", T)
    with serving(work) as api:

        def by_command():
            remote = Workspace(work.folder, api.url)
            remote.cli("edit", T, "--remove-tag", "pii", "--description", " ")

        def by_rest():
            api.post("edits", {"urn": T, "remove": {"tags": ["pii"]}, "description": ""})

        def by_graphql():
            change = f'urn: {json.dumps(T)}, remove: {{tags: ["pii"]}}, description: ""'
            api.graphql(f"mutation {{ edit({change}) {{ __typename }} }}")

        def by_portal():
            post = Visitor(api).post
            post("/entity/edit", form_at=page, urn=T, kind="tag", value=PII, remove="true")
            post("/entity/edit", form_at=page, urn=T, kind="description", value="\r\n")

        for take_back in (by_command, by_rest, by_graphql, by_portal):
            work.cli("edit", T, "--add-tag", "pii", "--description", "Ours")
            take_back()
            assert work.export() == before, take_back.__name__


def test_the_pages_say_who_hid_a_columns_tag_and_bring_it_back(work):
    work.replay([tagged_column()])
    work.cli("edit", T, "--column", "email", "--remove-tag", "pii", "--as", "ann")
    with serving(work) as api:
        visitor, page = Visitor(api), at("/entity/column", T, column="email")
        for path in (page, at("/entity", T)):
            assert "Tag pii of email Hidden by @ann Show again" in visitor.read(path)
        form = {"urn": T, "column": "email", "kind": "tag", "value": PII}
        assert "Hidden by" not in visitor.post("/entity/edit", form_at=page, **form)


def test_notes_on_a_dropped_column_are_not_found_until_it_comes_back(work):
    def found():
        return [work.json("search", *words)["total"] for words in (["postal"], ["--tag", "pii"])]

    work.replay([schema(T, "id", "email")])
    work.cli("edit", T, "--column", "email", "--add-tag", "pii", "--description", "Not postal")
    dropped = work.replay([schema(T, "id")])
    assert found() == [0, 0]
    work.cli("edit", T, "--column", "id", "--description", "The key")
    assert found() == [0, 0]
    work.rollback(dropped)
    assert found() == [1, 1]


def test_a_prune_erases_a_text_that_was_withdrawn(work):
    work.replay([described(T, "From the source")])
    work.cli("edit", T, "--description", "Pasted by mistake", "--as", "ann")
    work.cli("edit", T, "--add-tag", "kept", "--as", "ann")
    work.cli("edit", T, "--description", "", "--as", "bob")
    work.cli("prune", "--history", "0min", "--yes")
    stored = [work.query(f"SELECT json FROM {table}") for table in ("statement", "body")]
    assert "by mistake" not in str(stored)
    assert work.tags(T) == ["kept"]


def test_showing_a_tag_again_leaves_it_the_sources(work):
    work.replay([tagged(T, "gold")])
    work.cli("edit", T, "--remove-tag", "gold")
    assert "new to the catalog" not in work.cli("edit", T, "--add-tag", "gold").output
    assert work.tags(T) == ["gold"]
    work.replay([tagged(T)])
    assert work.tags(T) == []
