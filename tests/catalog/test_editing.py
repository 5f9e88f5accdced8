"""What an edit says of itself, when it makes no run, what names mean, and deprecation."""

import pytest

from ingest.api.errors import ConfigError, ConflictError, NotFoundError
from ingest.catalog import EditRequest, fingerprint
from tests.support import shop
from tests.support.workspace import entry, urn

A, B, WIKI = urn("a"), urn("b"), "https://wiki.example/a"
STAMP = {"time": 5, "actor": "urn:li:corpuser:source"}


def term(id, title, parent):
    info = {"name": title, "definition": "", "termSource": "INTERNAL"}
    return entry(
        f"urn:li:glossaryTerm:{id}",
        "glossaryTermInfo",
        info | {"parentNode": f"urn:li:glossaryNode:{parent}"},
    )


def records():
    link = {"url": WIKI, "description": "Wiki", "createStamp": STAMP}
    owner = {"owner": "urn:li:corpGroup:finance", "type": "BUSINESS_OWNER"}
    return [
        shop.schema(A, "id", "email", "mail"),
        entry(A, "datasetProperties", {"description": "Said"}),
        entry(A, "institutionalMemory", {"elements": [link]}),
        entry(B, "datasetProperties", {}),
        entry(B, "ownership", {"owners": [owner]}),
        entry(B, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]}),
        entry(B, "domains", {"domains": ["urn:li:domain:sales"]}),
        entry(B, "deprecation", {"deprecated": True, "note": "Old", "actor": STAMP["actor"]}),
        entry("urn:li:corpuser:mc", "corpUserInfo", {"active": True, "displayName": "Maya Chen"}),
        entry("urn:li:domain:9f3a", "domainProperties", {"name": "Supply Chain"}),
        entry("urn:li:glossaryNode:n1", "glossaryNodeInfo", {"name": "Sales", "definition": ""}),
        entry("urn:li:glossaryNode:n2", "glossaryNodeInfo", {"name": "Tax", "definition": ""}),
        term("0a1b2c", "Revenue", "n1"),
        term("3d4e5f", "Revenue", "n2"),
    ]


@pytest.fixture
def catalog(work):
    work.replay(records())
    with work.open() as opened:
        yield opened


def edit(catalog, *request, name="a", column=None, **more):
    return catalog.edit("ann", name, [EditRequest(*request, **more)], column)


def test_a_summary_says_which_item_and_which_way(catalog):
    for request, column, summary in [
        (("tag", "pii"), "email", "Added the tag pii to a.email"),
        (("tag", "pii", True), "email", "Removed the tag pii from a.email"),
        (("owner", "mc"), None, "Added the owner Maya Chen to a"),
        (
            ("owner", "mc", False, "DATA_STEWARD"),
            None,
            "Changed the role of the owner Maya Chen on a",
        ),
        (("description", "New"), None, "Changed the description of a"),
        (("description", "New"), "id", "Added a description to a.id"),
        (("description", ""), "id", "Removed the description from a.id"),
        (("deprecation", ""), None, "Deprecated a"),
        (("deprecation", "Why"), None, "Changed the deprecation of a"),
        (("deprecation", "", True), None, "Ended the deprecation of a"),
    ]:
        assert edit(catalog, *request, column=column).summary == summary
    several = [EditRequest("link", WIKI, True), *(EditRequest("tag", each) for each in "xy")]
    assert catalog.edit("ann", "a", several).summary == (
        f"Removed the link {WIKI} from a; added the tag x and the tag y to a"
    )
    assert edit(catalog, "tag", "pii", name="b").summary == "Kept the tag pii on b"


def test_an_edit_that_changes_nothing_makes_no_run(catalog, work):
    repeated = [("tag", "x"), ("owner", "mc"), ("description", "Mine"), ("deprecation", "Why")]
    for request in repeated:
        edit(catalog, *request)
    before, runs = work.export(), len(work.runs())
    for request in [*repeated, ("link", WIKI)]:
        assert edit(catalog, *request).run_id is None
    assert edit(catalog, "description", "", column="id").run_id is None
    assert edit(catalog, "deprecation", "", True, column="id").run_id is None
    assert edit(catalog, "deprecation", "Old", name="b", replaces=fingerprint("Old")).run_id is None
    gone = [EditRequest("tag", "gone", True)]
    assert catalog.edit("ann", "a", gone, missing_ok=True).run_id is None
    assert "Nothing has changed" in work.cli("edit", "a", "--add-tag", "x").output
    assert len(work.runs()) == runs
    assert work.export() == before


def test_a_form_that_is_saved_untouched_leaves_the_description_to_its_source(catalog):
    assert edit(catalog, "description", "Said", replaces=fingerprint("Said")).run_id is None


def test_a_name_means_what_the_catalog_has_by_any_case_or_title(catalog):
    for kind, typed, meant in [
        ("owner", "Finance", "urn:li:corpGroup:finance"),
        ("owner", "maya chen", "urn:li:corpuser:mc"),
        ("tag", "PII", "urn:li:tag:pii"),
        ("domain", "Sales", "urn:li:domain:sales"),
        ("domain", "supply chain", "urn:li:domain:9f3a"),
        ("term", "tax.revenue", "urn:li:glossaryTerm:3d4e5f"),
    ]:
        assert catalog.doubt_about(kind, typed) is None
        assert edit(catalog, kind, typed).notes == []
        assert meant in str(catalog.get("a"))


def test_a_new_name_and_namesakes_raise_a_question(catalog):
    doubt = catalog.doubt_about("owner", "finanse")
    assert doubt.is_new
    assert [(each.title, each.place) for each in doubt.choices] == [("finance", "Group")]
    namesakes = [("Sales.Revenue", "Sales"), ("Tax.Revenue", "Tax")]
    doubt = catalog.doubt_about("term", "Revenue")
    assert not doubt.is_new
    assert [(each.typed, each.place) for each in doubt.choices] == namesakes
    assert sorted((c.typed, c.place) for c in catalog.choices("term", "rev", 9)) == namesakes
    with pytest.raises(ConfigError, match=r"or Tax\.Revenue"):
        edit(catalog, "term", "Revenue")


def test_a_deprecation_outlasts_ingestion_and_overrules_a_source(catalog, work):
    work.cli("edit", "a", "--deprecation-note", "Too slow", "--replacement", "b")
    work.cli("edit", "a", "--column", "mail", "--replacement", "EMAIL")
    work.cli("edit", "b", "--undeprecate")
    work.replay(records())
    asset = catalog.describe("a")
    assert asset.deprecation == f"Too slow; replaced by {B}"
    assert asset.columns[2].deprecation == f"replaced by urn:li:schemaField:({A},email)"
    assert catalog.describe("b").deprecation is None
    blamed = [each for each in catalog.blame("a") if each.kind == "deprecation"]
    assert len(blamed) == 2
    assert all(each.by[0].pipeline.startswith("@") for each in blamed)
    assert catalog.curated().content["tables"] == {
        "a": {
            "deprecated": {"note": "Too slow", "replacement": B},
            "columns": {"mail": {"deprecated": {"replacement": f"urn:li:schemaField:({A},email)"}}},
        },
        "b": {"deprecated": False},
    }

    edit(catalog, "deprecation", "", True)
    edit(catalog, "deprecation", "", True, column="mail")
    assert "deprecation" not in str(catalog.get("a"))
    edit(catalog, "deprecation", "Again", name="b")
    assert catalog.describe("b").deprecation == "Again"


def test_a_changed_deprecation_reads_plainly(catalog, work):
    work.cli("edit", "a", "--deprecate")
    work.cli("edit", "a", "--deprecation-note", "Too slow.", "--replacement", "b")
    told = work.cli("timeline", "a").stdout
    assert "~ deprecation: (no details) -> Too slow; replaced by b (sqlite)\n" in told
    assert "deprecation: Too slow; replaced by b (sqlite) " in work.cli("blame", "a").stdout


def test_blame_names_a_relationship_in_words(catalog, work):
    work.replay([entry(A, "container", {"container": "urn:li:container:shop"})], name="places")
    assert "part of shop (container) " in work.cli("blame", "a").stdout


def test_a_deprecation_is_checked(catalog):
    with pytest.raises(NotFoundError, match="nothing"):
        edit(catalog, "deprecation", "", detail="nothing")
    with pytest.raises(NotFoundError, match="no column"):
        edit(catalog, "deprecation", "", detail="nothing", column="id")
    with pytest.raises(ConfigError, match="its own replacement"):
        edit(catalog, "deprecation", "", detail="a")
    with pytest.raises(ConflictError, match="Old"):
        edit(catalog, "deprecation", "Mine", name="b", replaces=fingerprint(""))
