"""`timeline` and `blame`, and the edits that show in them."""

import time

import pytest

from tests.support.shop import DASHBOARD, described, owned, reads, schema, tagged, titled
from tests.support.workspace import entry, urn

T = urn("t")


def versions(work, name, *flags):
    return [version["version"] for version in work.json("timeline", name, *flags)]


def blamed(work, name):
    return {
        (b["kind"], b["column"], b["item"].rpartition(":")[2]): [by["pipeline"] for by in b["by"]]
        for b in work.json("blame", name)
    }


def test_versions_are_semantic_whatever_the_window(work):
    reports = []
    for records in (
        [schema(T, "a")],
        [schema(T, "a", "b")],
        [described(T, "Words")],
        [tagged(T, "pii")],
        [schema(T, "b", a="INT")],
        [schema(T, "b")],
    ):
        reports.append(work.replay(records))
        time.sleep(0.002)
    whole = work.json("timeline", T)
    assert [v["version"] for v in whole] == ["1.0.0", "1.1.0", "1.1.1", "1.2.0", "2.0.0", "3.0.0"]
    assert [v["run_id"] for v in whole] == [report["run_id"] for report in reports]
    assert versions(work, T, "--start", whole[3]["time"], "--end", whole[5]["time"]) == [
        "1.2.0",
        "2.0.0",
    ]
    assert versions(work, T, "--category", "documentation,TAG") == ["1.1.1", "1.2.0"]
    assert "~ column a: TEXT -> INT  (breaking)" in work.cli("timeline", T).output
    assert "`schema`" in work.cli("timeline", T, "--category", "shema", code=2).output


def test_any_type_has_a_timeline_and_a_rollback_is_part_of_it(work):
    work.replay([titled(DASHBOARD, "Finance")])
    work.rollback(work.replay([owned(DASHBOARD, "ops")]))
    _, added, undone = work.json("timeline", "Finance")
    assert (added["events"][0]["category"], added["events"][0]["change"]) == ("ownership", "added")
    assert (undone["kind"], undone["events"][0]["change"]) == ("rollback", "removed")


def test_blame_names_each_writer_and_the_run_since_which_it_says_so(work):
    first = work.replay([tagged(T, "a"), described(T, "One"), reads(T, urn("u"))], name="db")
    work.replay([tagged(T, "a", "b"), described(T, "Two"), owned(T, "ops")], name="sheet")
    work.replay([tagged(T, "a", "c")], name="db")
    work.cli("edit", T, "--add-tag", "d", "--as", "steward")
    found = blamed(work, T)
    assert [found["tag", "", name] for name in "abcd"] == [
        ["db", "sheet"],
        ["sheet"],
        ["db"],
        ["@steward"],
    ]
    assert found["description", "", ""] == found["owner", "", "ops"] == ["sheet"]
    assert found["upstream", "", "sqlite,u,PROD)"] == ["db"]
    (tag,) = (b for b in work.json("blame", T) if b["item"] == "urn:li:tag:a")
    assert tag["by"][0]["run_id"] == first["run_id"]


def test_edits_outlast_ingestion_and_roll_back(work):
    records = [schema(T, "email"), tagged(T, "wrong", "right"), described(T, "The source's")]
    work.replay(records)
    before = work.export()
    words = "--add-owner ops --owner-type data_steward --remove-tag wrong --add-term Revenue"
    more = "--add-domain sales --add-link https://wiki.example/t --description Ours"
    edits = [
        work.json("edit", "t", *words.split(" "), *more.split(" ")),
        work.json("edit", "t", "--column", "EMAIL", "--add-tag", "pii", "--description", "Work"),
    ]
    work.replay([*records, owned(T, "bot")])
    got = work.get(T)
    assert work.tags(T) == ["right"] and got["domains"]["domains"] == ["urn:li:domain:sales"]
    assert [owner["type"] for owner in got["ownership"]["owners"]] == [
        "TECHNICAL_OWNER",
        "DATA_STEWARD",
    ]
    assert got["glossaryTerms"]["terms"] == [{"urn": "urn:li:glossaryTerm:Revenue"}]
    assert got["institutionalMemory"]["elements"][0]["url"] == "https://wiki.example/t"
    assert got["editableDatasetProperties"]["description"] == "Ours"
    assert got["editableSchemaMetadata"]["editableSchemaFieldInfo"] == [
        {
            "fieldPath": "email",
            "description": "Work",
            "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]},
        }
    ]
    assert work.json("search", "pii")["total"] == 1
    for run in (work.runs()[0], *edits):
        work.rollback(run)
    assert work.export() == before


def test_a_term_is_known_by_its_title(work):
    info = {"name": "Net revenue", "definition": "", "termSource": "INTERNAL"}
    work.replay([described(T), entry("urn:li:glossaryTerm:9c1", "glossaryTermInfo", info)])
    work.cli("edit", T, "--add-term", "net revenue")
    assert work.get(T)["glossaryTerms"]["terms"] == [{"urn": "urn:li:glossaryTerm:9c1"}]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("--add-tag a --add-link javascript:alert(1)", 2, "not a link"),
        ("--add-tag a --remove-tag absent", 1, "has no tag absent"),
        ("--column emial --add-tag a", 1, "`email`"),
        ("--column email --add-owner ops", 2, "no owner"),
        ("--add-tag urn:li:corpuser:ops", 2, "wrong kind"),
    ],
)
def test_a_bad_edit_changes_nothing(work, words, code, message):
    work.replay([schema(T, "email")])
    assert message in work.cli("edit", T, *words.split(" "), code=code).output
    assert len(work.runs()) == 1 and work.tags(T) == []


def test_notes_on_a_column_that_has_gone_can_be_removed(work):
    work.replay([schema(T, "email")])
    work.cli("edit", T, "--column", "email", "--add-tag", "pii")
    work.replay([schema(T, "Email")])
    work.cli("edit", T, "--column", "email", "--remove-tag", "pii")
    assert work.json("search", "--tag", "pii")["total"] == 0


def test_a_new_name_is_pointed_out_and_an_owner_keeps_the_role(work):
    work.replay([tagged(T, "pii")])
    slip = work.cli("edit", T, "--add-tag", "piii")
    assert "new to the catalog. Did you mean `pii`?" in slip.output
    assert "is new" not in work.cli("edit", T, "--add-tag", "pii").output
    assert work.json("related", "pii")["incoming"]["total"] == 1
    work.cli("edit", T, "--add-owner", "ops", "--owner-type", "BUSINESS_OWNER")
    work.cli("edit", T, "--add-owner", "ops")
    assert [owner["type"] for owner in work.get(T)["ownership"]["owners"]] == ["BUSINESS_OWNER"]


def test_a_change_far_into_a_long_text_is_shown(work):
    for ending in ("before", "after"):
        work.replay([described(urn("a"), f"{'word ' * 40}{ending}")])
    assert "word before -> ...word" in work.cli("timeline", urn("a")).output
