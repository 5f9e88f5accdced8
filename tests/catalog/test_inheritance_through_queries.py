"""Marks follow each upstream column by what the whole query does with it."""

import sqlite3

import pytest

from ingest.lineage import ColumnEdge, Write
from ingest.lineage.merging import as_one_write
from ingest.lineage.transient.rewiring import rewired
from ingest.model.operations import shows_values, with_inner_test
from tests.support.flows import field, marked, table
from tests.support.lookml import project
from tests.support.workspace import step

COUNTED = "WITH c AS (SELECT count(email) AS email, max(email) AS top FROM people)"
COPIED = {
    "beside_computed": "SELECT lower(email) FROM leads UNION SELECT email FROM people",
    "beside_counted": "SELECT count(email) FROM leads UNION SELECT email FROM people",
    "also_tested": "SELECT email IS NULL FROM people UNION ALL SELECT email FROM people",
    "of_a_union": "SELECT * FROM (SELECT email FROM people UNION SELECT hex(email) FROM leads)",
}
SHOWN = {
    "computed_branch": "SELECT email FROM leads UNION SELECT lower(email) FROM people",
    "after_a_test": "SELECT email IS NULL FROM leads UNION SELECT lower(email) FROM people",
    "inner": "WITH c AS (SELECT hex(email) AS email FROM people) SELECT (email) FROM c",
    "outer": "SELECT hex(e) FROM (SELECT email e FROM people UNION SELECT hex(id) FROM leads)",
    "count_and_value": f"{COUNTED} SELECT email || top FROM c",
}
TESTED = {
    "counted_branch": "SELECT lower(email) FROM leads UNION SELECT count(email) FROM people",
    "count_added_to": f"{COUNTED} SELECT coalesce(email, 0) + 1 FROM c",
    "count_in_a_window": f"{COUNTED} SELECT sum(email) OVER () FROM c",
    "count_and_other": f"{COUNTED} SELECT c.email || l.email FROM c, leads l",
    "count_twice_over": f"{COUNTED}, d AS (SELECT email * 2 AS n FROM c) SELECT max(n) FROM d",
}


def test_views_pass_on_marks_by_branch_and_not_through_inner_counts(work):
    database = sqlite3.connect(work.folder / "shop.db")
    for name in ("people", "leads"):
        database.execute(f"CREATE TABLE {name} (id INT, email TEXT)")
    for name, query in (COPIED | SHOWN | TESTED).items():
        database.execute(f'CREATE VIEW "{name}" AS WITH v(x) AS ({query}) SELECT x FROM v')
    database.close()
    work.run(step("sqlite", database=str(work.folder / "shop.db")))
    for tag, views in (("plain", COPIED), ("pii:email", COPIED | SHOWN)):
        work.json("edit", "people", "--column", "email", "--add-tag", tag)
        expected = ["main.people.email", *(f"main.{name}.x" for name in views)]
        assert sorted(marked(work, "--tag", tag)) == sorted(expected)


def write(table, upstream, expression):
    return Write(table, "INSERT", (upstream,), (ColumnEdge("x", ((upstream, "x"),), expression),))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (None, None, [("ab", None)]),
        ("LOWER(x)", "UPPER(x)", [("ab", "LOWER(x)")]),
        ("COUNT(x)", None, [("b", None), ("a", "COUNT(x)")]),
    ],
)
def test_inserts_share_an_edge_only_if_its_expression_is_true_of_both(first, second, expected):
    merged = as_one_write([write("t", "a", first), write("t", "b", second)])
    found = [("".join(urn for urn, _ in e.upstreams), e.expression) for e in merged.columns]
    assert found == expected


def test_a_count_in_a_staging_table_stays_a_count():
    staged = {"staging": [write("staging", "a", "COUNT(x)")]}
    (edge,) = rewired(write("t", "staging", "x + 1"), "t", {}, staged).columns
    assert edge == ColumnEdge("x", (("a", "x"),), "x + 1 /* from: COUNT(x) */")
    assert not shows_values(f"SQL: {edge.expression}", "x", ["x"])


def test_no_note_follows_an_expression_that_is_cut_short():
    assert with_inner_test("n || 'abc...", "x = 'secret'") == "x = 'secret'"


LOOKML = """
explore: a {}
explore: b {}
view: a {
  sql_table_name: people ;;
  dimension: email {}
  measure: addresses { type: count_distinct sql: ${email} ;; }
  measure: doubled { type: number sql: ${addresses} * 2 ;; }
  measure: share { type: number sql: ${doubled} / 100 ;; }
  measure: top { type: max sql: ${email} ;; }
}
view: b {
  derived_table: { sql:
    SELECT count(email) AS x, count(email) AS n FROM people UNION SELECT email, 1 FROM people ;; }
  dimension: x {}
  dimension: more { sql: ${TABLE}.n + 1 ;; }
  measure: total { type: sum sql: ${TABLE}.n ;; }
}
"""


def test_looker_fields_that_work_on_a_count_inherit_nothing(work):
    work.run(project(work, LOOKML))
    people = "urn:li:dataset:(urn:li:dataPlatform:postgres,db.s.people,PROD)"
    schema = table("people", field("email", "pii:email"))
    work.replay([each | {"entityUrn": people} for each in schema])
    found = {name.rpartition(".")[2] for name in marked(work, "--tag", "pii:email")}
    assert found == {"email", "top", "x"}
