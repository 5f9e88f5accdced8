"""Tags, terms and descriptions follow column lineage, and `ingest columns` finds them."""

import csv
import io
import json

import pytest

from ingest.model.operations import is_copy, shows_values
from tests.support.flows import column_urn, edge, entity, field, job, marked, table
from tests.support.workspace import Workspace, entry, step

SHOP = """
    CREATE TABLE people (id INT, email TEXT);
    CREATE TABLE staff (email TEXT);
    CREATE VIEW copied AS SELECT id, email AS address FROM people;
    CREATE VIEW further AS SELECT address FROM copied;
    CREATE VIEW united AS SELECT email FROM people UNION SELECT email FROM staff;
    CREATE VIEW computed AS SELECT lower(email) AS lowered, email IS NULL AS lacks,
        CASE WHEN email LIKE '%.de' THEN id END AS german FROM people;
    CREATE VIEW counted AS SELECT count(DISTINCT email) AS n FROM people;
    CREATE VIEW filtered AS SELECT id FROM people WHERE email <> '';
"""
COPIES = ["copied.address", "further.address", "people.email", "united.email"]
CHAIN = [
    *table("a", field("x", "pii", description="Where to write")),
    *table("b", "x", edges=[edge("a.x", "b.x")]),
    *table("c", "x", edges=[edge("b.x", "c.x")]),
]


def ingest_shop(work):
    return work.run(step("sqlite", database=str(work.folder / "shop.db")))


def tagged(work, tag="pii"):
    return [name.removeprefix("main.") for name in marked(work, "--tag", tag)]


def tag(work, column, verb="add", name="pii"):
    holder, _, column = column.partition(".")
    holder = entity(holder) if ":" in holder else holder
    return work.json("edit", holder, "--column", column, f"--{verb}-tag", name)


@pytest.mark.parametrize(
    ("operation", "upstreams", "expected"),
    [
        ("COPY", "email other", "copies"),
        ("IDENTITY", "email", "copies"),
        ('COPY: "t"."email" AS "e"', "email", "copies"),
        ("", "email", "copies"),
        ("NONE", "email", "copies"),
        ('SQL: t."EMAIL"', "email", "copies"),
        ("SQL: ${TABLE}.email", "email", "copies"),
        ("", "email other", "shows"),
        ("TRANSFORMATION", "email", "shows"),
        ("SQL: email.domain", "email", "shows"),
        ("SQL: md5(email)", "email", "shows"),
        ("SQL: max(email) FILTER (WHERE email <> ?)", "email", "shows"),
        ("SQL: CASE WHEN other THEN email END", "email other", "shows"),
        ("SQL: CASE WHEN email IS NULL THEN 'none' ELSE alias END", "email", "shows"),
        ("SQL: CASE WHEN other > 1 THEN to_json(t.*) END", "email other", "shows"),
        ("SQL: count(email) + (...", "email", "shows"),
        ("SQL: COUNT(DISTINCT `t`.`email`)", "email", "hides"),
        ("SQL: count(other)", "email other", "shows"),
        ("SQL: count(alias)", "email", "hides"),
        ('SQL: COUNT("t"."email") AS "n"', "email", "hides"),
        ("SQL: count_distinct(${email})", "email", "hides"),
        ("SQL: NOT email IS NULL", "email", "hides"),
        ("SQL: IF(email = ?, other, 0)", "email other", "hides"),
        ("SQL: CASE email WHEN 'a' THEN other END", "email other", "hides"),
        ("SQL: sum(other) OVER (PARTITION BY email)", "email other", "hides"),
    ],
)
def test_what_an_operation_does_with_a_column(operation, upstreams, expected):
    names = upstreams.split()
    computed = "shows" if shows_values(operation, "email", names) else "hides"
    assert ("copies" if is_copy(operation, "email", len(names)) else computed) == expected


def test_a_tag_follows_copies_and_its_mode_says_how_far(anywhere):
    anywhere.sql(SHOP)
    ingest_shop(anywhere)
    anywhere.cli("edit", "people", "--add-tag", "gold")
    first = tag(anywhere, "people.email")
    assert tagged(anywhere) == COPIES
    assert tagged(anywhere, "gold") == []
    assert anywhere.json("search", "--tag", "pii")["total"] == len(COPIES)
    assert "editableSchemaMetadata" not in anywhere.get("further")

    for mode, expected in (
        ("sensitive", ["computed.lowered", *COPIES]),
        ("none", ["people.email"]),
        ("default", COPIES),
    ):
        anywhere.cli("edit", "pii", "--propagation", mode)
        assert tagged(anywhere) == expected
        assert len(marked(anywhere, "--sensitive")) == len(expected)
    assert (
        "Only tags and terms"
        in anywhere.cli("edit", "people", "--propagation", "none", code=2).output
    )

    anywhere.rollback(first)
    assert tagged(anywhere) == []
    assert anywhere.json("search", "--tag", "pii")["total"] == 0


def test_a_removal_stops_a_tag_until_it_is_added_again(anywhere):
    anywhere.sql(SHOP)
    ingest_shop(anywhere)
    source = tag(anywhere, "people.email")
    (blamed,) = [each for each in anywhere.json("blame", "further") if each["kind"] == "tag"]
    assert [each["column"] for each in blamed["path"]] == ["email", "address", "address"]
    assert blamed["origin"] == {"dataset": entity("main.people"), "column": "email"}
    assert [each["run_id"] for each in blamed["by"]] == [source["run_id"]]
    assert "(inherited from" in anywhere.cli("blame", "further").output

    stop = tag(anywhere, "copied.ADDRESS", "remove")
    ingest_shop(anywhere)
    assert tagged(anywhere) == ["people.email", "united.email"]
    assert "tag pii of column address (stopped)" in anywhere.cli("blame", "copied").output
    anywhere.cli("edit", "further", "--column", "address", "--remove-tag", "pii", code=1)
    anywhere.rollback(stop)
    assert tagged(anywhere) == COPIES

    tag(anywhere, "copied.address", "remove")
    tag(anywhere, "copied.address")
    assert tagged(anywhere) == COPIES
    tag(anywhere, "people.email", "remove")
    assert tagged(anywhere) == []


def test_a_removed_tag_comes_back_neither_from_a_source_nor_from_upstream(work):
    said = table("b", field("x", "pii"), edges=[edge("a.x", "b.x")])
    work.replay([*CHAIN, *table("a", "x"), *said])
    tag(work, "b.x", "remove")
    work.replay(CHAIN)
    assert tagged(work) == ["a.x"]

    tag(work, "b.x")
    tag(work, "c.x", "remove")
    work.replay([*CHAIN, *table("c", field("x", "pii"))])
    assert tagged(work) == ["a.x", "b.x"]


def test_stops_and_modes_survive_an_export(work):
    work.replay(CHAIN)
    tag(work, "c.x", "remove")
    work.cli("edit", "pii", "--propagation", "sensitive")
    exported = json.loads(work.export())
    assert not {"inheritanceStops", "labelPropagation"} & {e["aspectName"] for e in exported}

    other = Workspace(work.folder, work.folder / "other.db")
    other.replay(exported)
    assert marked(other, "--sensitive") == ["a.x", "b.x"]
    tag(other, "c.x")
    assert tagged(other) == ["a.x", "b.x", "c.x"]


def test_a_description_comes_from_the_nearest_copy_if_there_is_just_one(work):
    work.replay(
        [
            *CHAIN,
            *table("other", field("x", description="Something else")),
            *table("both", "x", edges=[edge("a.x other.x", "both.x")]),
            *table("after", "x", edges=[edge("both.x", "after.x")]),
            *table("near", "x", edges=[edge("c.x other.x", "near.x")]),
            *table("lowered", "x", edges=[edge("a.x", "lowered.x", "SQL: lower(x)")]),
        ]
    )
    assert marked(work, "write") == ["a.x", "b.x", "c.x"]
    assert marked(work, "something") == ["near.x", "other.x"]
    assert work.json("search", "write")["total"] == 3
    work.cli("edit", "b", "--column", "x", "--description", "Closer")
    assert marked(work, "closer") == ["b.x", "c.x"]
    assert work.json("search", "write")["total"] == 1


def test_a_table_and_its_dbt_node_have_one_column(work):
    work.replay(
        [
            *table("t", "EMAIL"),
            *table("dbt:t", field("email", "pii", description="Mail"), "extra", siblings=["t"]),
            *table("of_table", "x", edges=[edge("t.Email", "of_table.x")]),
            *table("of_node", "x", edges=[edge("dbt:t.email", "of_node.x")]),
            entry(column_urn("t.EMAIL"), "globalTags", {"tags": [{"tag": "urn:li:tag:pushed"}]}),
        ]
    )
    for name in ("pii", "pushed"):
        assert tagged(work, name) == ["of_node.x", "of_table.x", "t.EMAIL"]
        tag(work, "sqlite:t.email", "remove", name)
        assert tagged(work, name) == []
        tag(work, "sqlite:t.email", "add", name)
        assert len(tagged(work, name)) == 3
    assert {row["description"] for row in work.json("columns", "--tag", "pii")} == {"Mail"}
    tag(work, "sqlite:t.extra", name="more")
    assert tagged(work, "more") == ["t.extra"]
    work.cli("delete", entity("dbt:t"), "--yes")
    assert tagged(work) == []


def test_structs_cases_and_typed_paths(work):
    typed = "[version=2.0].[type=struct].who.[type=string].mail"
    edges = [
        edge(f"a.{typed}", "b.mail"),
        edge("a.who", "b.whole"),
        edge("a.who", "b.opaque"),
        edge("a.who.age", "b.age"),
        edge("a.id", "b.id"),
        edge("a.who", "b.dropped"),
    ]
    source = [field("who", "outer"), field(typed, "pii"), "who.age", field("ID", "pii"), "id"]
    copies = "mail", "whole", "whole.mail", "whole.age", "opaque", "age", "id"
    work.replay([*table("a", *source), *table("b", *copies, edges=edges)])
    assert tagged(work) == ["a.who.mail", "a.ID", "b.mail", "b.whole.mail", "b.opaque"]
    assert tagged(work, "outer") == ["a.who", "b.mail", "b.whole", "b.opaque", "b.age"]


def test_jobs_and_charts_pass_a_tag_on_and_untraced_readers_are_named(work):
    chart = "urn:li:chart:(looker,mails)"
    counter = {"dataset": entity("a"), "type": "VIEW", "properties": {"reads:*": "none"}}
    work.replay(
        [
            *table("a", field("x", "pii")),
            *table("b", "y", reads=["a"]),
            *job("traced", ["a"], ["b"], [edge("a.x", "b.y", None)]),
            entry(chart, "inputFields", {"fields": [{"schemaFieldUrn": column_urn("b.y")}]}),
            *table("blind", "z", reads=["a"]),
            *job("dump", ["a"], ["dumped"]),
            entry(entity("counter"), "upstreamLineage", {"upstreams": [counter]}),
        ]
    )
    rows = {row["dataset"]: row for row in work.json("columns", "--tag", "pii")}
    assert [*rows] == [chart, entity("a"), entity("b")]
    dump = job("dump", [], [])[0]["entityUrn"]
    assert rows[entity("a")]["untraced_readers"] == [dump, entity("blind"), entity("dumped")]
    assert "blind" in work.cli("columns", "--tag", "pii").stdout

    for verb, count in (("remove", 2), ("add", 3)):
        work.cli("edit", chart, "--column", "y", f"--{verb}-tag", "pii")
        assert len(tagged(work)) == count
    work.cli("delete", job("traced", [], [])[0]["entityUrn"], "--yes")
    assert tagged(work) == ["a.x"]


def test_columns_filters_pages_and_writes_safe_csv(anywhere, monkeypatch):
    narrower = {"isRelatedTerms": ["urn:li:glossaryTerm:Personal"]}
    anywhere.replay(
        [
            *table("a", field("=cmd", terms=["Email"], description='+1,"two"\nlines'), "user_id"),
            *table("hive:b", "x", "y", edges=[edge("a.=cmd", "hive:b.x")]),
            entry("urn:li:glossaryTerm:Email", "glossaryRelatedTerms", narrower),
        ]
    )
    monkeypatch.setattr("ingest.remote.PAGE", 1)
    assert marked(anywhere) == ["b.x", "b.y", "a.=cmd", "a.user_id"]
    assert marked(anywhere, "--limit", 3) == ["b.x", "b.y", "a.=cmd"]
    assert marked(anywhere, "users") == ["a.user_id"]
    assert marked(anywhere, "--term", "Personal", "--platform", "hive") == ["b.x"]
    assert marked(anywhere, "--term", "Personal", "--tag", "none") == []
    text = anywhere.cli("columns", "--term", "Email", "--csv").stdout
    copy, origin = csv.DictReader(io.StringIO(text))
    assert origin["column"] == "'=cmd"
    assert copy["description"] == '\'+1,"two"\nlines'
    assert "Email: a.=cmd (sqlite) -> b.x (hive)" in copy["paths"]


def test_a_node_built_in_two_warehouses_leaves_their_tables_apart(work):
    node = table("dbt:t", "x", siblings=["hive:t", "t"])
    work.replay([*node, *table("hive:t", "x"), *table("t", field("x", "pii"))])
    assert [row["dataset"] for row in work.json("columns", "--tag", "pii")] == [entity("t")]


def test_a_stop_follows_a_renamed_column(work):
    work.replay(CHAIN)
    tag(work, "b.x", "remove")
    work.replay(table("b", "y", edges=[edge("a.x", "b.y")]))
    assert tagged(work) == ["a.x", "b.y"]
    work.cli("move", "b", "--column", "x:y")
    assert tagged(work) == ["a.x"]
    tag(work, "b.y")
    assert tagged(work) == ["a.x", "b.y", "c.x"]


def test_a_deleted_label_is_not_listed_but_its_data_stays_sensitive(work):
    labels = [
        entry(f"urn:li:tag:{name}", "tagProperties", {"name": name}) for name in ("pii", "utc")
    ]
    source = table("a", field("x", "pii"), field("y", "utc"))
    work.replay([*labels, *source, *table("b", "y", edges=[edge("a.y", "b.y")])])
    work.cli("delete", "urn:li:tag:pii", "urn:li:tag:utc", "--yes")
    assert [
        (row["tags"], [mark["name"] for mark in row["marks"]], row["sensitive"])
        for row in work.json("columns")
    ] == [([], ["pii (deleted)"], True), ([], [], False), ([], [], False)]
    assert marked(work, "--sensitive") == ["a.x"]
