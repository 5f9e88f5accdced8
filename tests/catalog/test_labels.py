"""A name of a tag, term, owner or domain means the same in recipes, sheets and edits."""

import json

import pytest

from ingest import IngestError, Record, WorkUnit, column, dataset, emit
from ingest.catalog.read.view import DatabaseView
from ingest.model.registry import values_at
from tests.support.served import serving
from tests.support.shop import described, schema, tagged
from tests.support.workspace import Workspace, entry, messages, step, urn

T = urn("t")
EMAIL = "urn:li:glossaryTerm:Privacy.Email-Address"
GLOSSARY = """
nodes:
  - {name: Privacy, terms: [{name: Email Address}]}
  - {name: Sales, id: n1, terms: [{name: Revenue, id: t1}]}
  - {name: Finance, id: n2, terms: [{name: Revenue, id: t2}]}
"""
# For each kind: the transformer, its option, the sheet's column, and where the URN ends up.
KINDS = {
    "tag": ("add_tags", "tags", "tags", "globalTags.tags.tag"),
    "term": ("add_terms", "terms", "terms", "glossaryTerms.terms.urn"),
    "owner": ("add_owners", "owners", "owners", "ownership.owners.owner"),
    "domain": ("set_domain", "domain", "domain", "domains.domains"),
}
NAMES = [
    ("term", "Email Address", EMAIL),
    ("term", "privacy.email address", EMAIL),
    ("term", "Privacy.Email-Address", EMAIL),
    ("term", "Finance.Revenue", "urn:li:glossaryTerm:t2"),
    ("term", "Legal.Revenue", "urn:li:glossaryTerm:Legal.Revenue"),
    ("term", "Not Known", "urn:li:glossaryTerm:Not Known"),
    ("term", "urn:li:glossaryTerm:Email Address", "urn:li:glossaryTerm:Email Address"),
    ("tag", "PII", "urn:li:tag:pii"),
    ("tag", "personal data", "urn:li:tag:x1"),
    ("owner", "data-team", "urn:li:corpGroup:data-team"),
    ("owner", "Maya Chen", "urn:li:corpuser:maya.chen"),
    ("owner", "chen", "urn:li:corpuser:chen"),
    ("domain", "money", "urn:li:domain:d1"),
]


@pytest.fixture
def known(work):
    """With a stub of the term beside the real one, and a person's note on that stub."""
    work.run(
        step("datahub-business-glossary", file=str(work.write("terms.yml", GLOSSARY))), name="g"
    )
    records = [
        entry("urn:li:tag:x1", "tagProperties", {"name": "Personal Data"}),
        entry("urn:li:corpGroup:data-team", "corpGroupInfo", {"displayName": "Data"}),
        entry("urn:li:corpuser:maya.chen", "corpUserInfo", {"displayName": "Maya Chen"}),
        entry("urn:li:domain:d1", "domainProperties", {"name": "Money"}),
    ]
    work.replay([*records, tagged(urn("old"), "pii"), schema(T, "email")], name="base")
    stub = "urn:li:glossaryTerm:Email Address"
    work.cli("edit", urn("old"), "--add-term", stub)
    work.cli("edit", stub, "--description", "What is this?")
    return work


def catalog_of(work):
    return step("catalog", url=str(work.catalog))


def terms(work, name=T):
    return values_at(work.get(name), "glossaryTerms.terms.urn")


@pytest.mark.parametrize("door", ["transformer", "sheet", "edit"])
@pytest.mark.parametrize("served", [False, True])
def test_a_name_gives_one_urn_by_every_door(known, door, served):
    with serving(known) as api:
        work = Workspace(known.folder, api.url) if served else known
        for kind, name, expected in NAMES:
            transformer, option, column, path = KINDS[kind]
            if door == "transformer":
                made = work.replay([described(T)], step(transformer, **{option: [name]}))
            elif door == "sheet":
                work.write("notes.csv", f"resource,{column}\nt,{name}\n")
                made = work.run(step("csv-enricher", filename="notes.csv"))
            else:
                made = work.json("edit", T, f"--add-{kind}", name)
            assert values_at(work.get(T), path) == [expected]
            work.rollback(made)


def test_an_ambiguous_name_lists_the_candidates(known):
    candidates = (
        "urn:li:glossaryTerm:t1 (or Sales.Revenue) urn:li:glossaryTerm:t2 (or Finance.Revenue)"
    )
    known.write("notes.csv", "resource,terms\nt,revenue\n")
    unit = WorkUnit(T)
    unit.add_terms("Revenue")
    with pytest.raises(IngestError) as raised:
        emit(unit, sink=catalog_of(known))
    for said in (
        str(raised.value),
        known.cli("edit", T, "--add-term", "Revenue", code=2).output,
        known.replay([described(T)], step("add_terms", terms=["Revenue"]), code=2)["output"],
        messages(known.run(step("csv-enricher", filename="notes.csv"), code=1), "failures"),
    ):
        assert candidates in " ".join(said.split())
    assert terms(known) == []


def test_a_stub_can_be_removed_by_its_name(known):
    known.cli("edit", urn("old"), "--remove-term", "Email Address")
    assert terms(known, urn("old")) == []


def test_a_tag_that_was_taken_back_does_not_decide_the_spelling(known):
    known.cli("edit", T, "--add-tag", "GOLD")
    known.cli("edit", T, "--remove-tag", "gold")
    known.cli("edit", T, "--add-tag", "gold")
    assert known.tags(T) == ["gold"]


@pytest.mark.parametrize(
    "transformer",
    [
        step("add_column_terms", terms=["Email Address"], match={"column": "email"}),
        step("simple_add_dataset_terms", term_urns=["Email Address"]),
        step("pattern_add_dataset_schema_terms", term_pattern={"rules": {"e": ["Email Address"]}}),
        step("tags_to_term", tags=["urn:li:tag:Email Address"]),
        step("add_terms", terms=["Email Address"], match={"tag": ["Personal Data"]}),
        step("add_terms", terms=["Email Address"], match={"tag": ["email address"]}),
        step("call", function="mine.py:add"),
    ],
)
def test_every_transformer_looks_names_up_and_a_plan_agrees(known, transformer):
    known.write("mine.py", "def add(unit):\n    unit.add_terms('Email Address')\n")
    records = known.write("in.json", [schema(T, "email"), tagged(T, "x1", "Email Address")])
    recipe = known.recipe(step("file", path=str(records)), transformer)
    assert EMAIL in known.cli("plan", "-c", recipe, "--json").stdout
    known.run(recipe)
    assert EMAIL in json.dumps(known.get(T))


def test_a_sources_domain_is_looked_up_once(known, monkeypatch):
    asked, find = [], DatabaseView.find
    monkeypatch.setattr(DatabaseView, "find", lambda s, *w: asked.append(w) or find(s, *w))
    known.sql("CREATE TABLE a (id INT); CREATE TABLE b (id INT)")
    known.run(step("sqlite", path="shop.db", domain={"Money": {"allow": [".*"]}}))
    assert known.get("main.b")["domains"] == {"domains": ["urn:li:domain:d1"]}
    assert len(asked) == 1


@pytest.mark.parametrize("after_a_patch", [False, True])
def test_emit_looks_names_up_and_never_duplicates(known, after_a_patch):
    unit = WorkUnit(T)
    if after_a_patch:
        unit.add(Record("glossaryTerms", [{"op": "remove", "path": f"/terms/{EMAIL}"}], "PATCH"))
    unit.add_terms("Email Address", EMAIL)
    emit(unit, sink=catalog_of(known))
    assert terms(known) == [EMAIL]


def test_a_builders_column_looks_its_labels_up(known):
    email = column("email", tags=["fresh"], terms=["Email Address"])
    emit(
        dataset("sqlite", "main.new", columns=[email]), sink=step("catalog", url=str(known.catalog))
    )
    (field,) = known.get("main.new")["schemaMetadata"]["fields"]
    assert field["globalTags"]["tags"] == [{"tag": "urn:li:tag:fresh"}]
    assert field["glossaryTerms"]["terms"] == [{"urn": EMAIL}]
