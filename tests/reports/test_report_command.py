import csv
import io

import pytest

from ingest.catalog import REPORTS
from tests.support.reports import date, listed, named, profile, siblings, table, used, written
from tests.support.served import token
from tests.support.workspace import Workspace, step

WIDE = "id email phone country"
ESTATE = [
    *table("quiet", WIDE),
    *written("quiet", 200),
    *table("busy", WIDE),
    *used("busy", *range(1, 15), count=50),
    *written("busy", 45),
    *profile("busy", 10, email=10),
    *table("fresh", description="  "),
    *used("fresh", 1, count=5),
    *written("fresh", 2),
    *table("modelled"),
    *table("dbt:modelled", description="Built by dbt"),
    *siblings("modelled", "dbt:modelled"),
    *table("hive:logs.=clicks"),
    *table("a_view", subtype="View"),
    *written("a_view", 300),
    *table("gone"),
]


@pytest.fixture
def estate(work):
    work.replay(ESTATE)
    work.cli("edit", named("dbt:modelled"), "--add-owner", "ann")
    work.cli("delete", "--urn", named("gone"), "--yes")
    return work


def test_missing_curation_is_what_doctor_finds(estate):
    found = estate.json("doctor")
    for report, key in (("unowned", "without_owners"), ("undocumented", "without_descriptions")):
        assert listed(estate, report) == ["busy", "fresh", "logs.=clicks", "a_view", "quiet"]
        rows = estate.json("report", report)
        assert [(r["urn"], r["uses"]) for r in rows] == [(r["urn"], r["uses"]) for r in found[key]]


def test_stale_tables_have_a_known_write_and_those_in_use_come_first(estate):
    rows = estate.json("report", "stale")
    assert [(row["urn"], row["still_used"]) for row in rows] == [
        (named("busy"), True),
        (named("quiet"), False),
    ]
    assert listed(estate, "stale", "--older-than", "100d") == ["quiet"]
    assert "left out: 2 of 6" in estate.cli("report", "stale").stderr


def test_a_platform_with_no_recent_write_at_all_is_pointed_out(work):
    work.replay([*table("old"), *written("old", 50)])
    assert f"on postgres after {date(50)}" in work.cli("report", "stale").stderr


def test_sensitive_columns_include_the_inherited(work):
    work.sql("CREATE TABLE people (id, email); CREATE VIEW mail AS SELECT email AS a FROM people;")
    work.run(step("sqlite", database=str(work.folder / "shop.db")))
    work.cli("edit", "people", "--column", "email", "--add-tag", "guarded")
    work.cli("edit", "people", "--column", "id", "--add-tag", "harmless")
    work.cli("edit", "people", "--add-owner", "ann")
    assert work.json("report", "sensitive") == []
    assert "No tag or term in use is named or marked" in work.cli("report", "sensitive").stderr
    work.cli("edit", "guarded", "--propagation", "sensitive")
    mail, people = work.json("report", "sensitive")
    assert (people["sensitive_columns"], people["inherited_columns"]) == (["email"], [])
    assert (people["labels"], people["owners"]) == (["guarded"], ["ann"])
    assert (mail["inherited_columns"], mail["inherited_from"]) == (["a"], [people["urn"]])
    shown = work.cli("report", "sensitive")
    assert "urn:li" not in shown.stdout
    assert "count as sensitive: guarded." in shown.stderr


def test_a_tag_is_sensitive_by_its_name_as_in_profiling(work):
    work.sql("CREATE TABLE people (a, b, c, d); CREATE VIEW copy AS SELECT a, d FROM people;")
    work.run(step("sqlite", database=str(work.folder / "shop.db")))
    for column, tag in zip("abcd", ("pii", "PII", "Confidential", "non-PII"), strict=True):
        work.cli("edit", "people", "--column", column, "--add-tag", tag)
    copy, people = work.json("report", "sensitive")
    assert people["sensitive_columns"] == ["a", "b", "c"]
    assert copy["sensitive_columns"] == ["a"]
    flagged = work.json("sql", "SELECT name FROM columns WHERE sensitive ORDER BY name")
    assert [row["name"] for row in flagged] == ["a", "a", "b", "c"]
    columns = work.json("columns", "--sensitive")
    assert sorted(each["column"] for each in columns if each["sensitive"]) == ["a", "a", "b", "c"]


def test_filters_come_before_the_limit_and_a_cut_is_told(estate):
    assert listed(estate, "unowned", "--platform", "HIVE", "--limit", 1) == ["logs.=clicks"]
    assert listed(estate, "unused", "--owner", "ann", "--platform", "dbt") == ["modelled"]
    for flags in ((), ("--platform", "postgres")):
        assert "There are more" in estate.cli("report", "unowned", "--limit", 3, *flags).stderr
    assert estate.cli("report", "unowned", "--limit", 5).stderr == ""


def test_json_and_csv_give_all_rows(work):
    work.replay([each for number in range(101) for each in table(f"t{number}")])
    assert len(work.json("report", "unowned")) == 101
    rows = [*csv.DictReader(io.StringIO(work.cli("report", "unowned", "--csv").stdout))]
    assert len(rows) == 101
    assert len(work.cli("report", "unowned").stdout.splitlines()) == 1 + 100


def test_each_printed_query_gives_the_reports_rows(estate):
    estate.cli("edit", named("dbt:modelled"), "--add-tag", "pii:email")
    for name in REPORTS:
        query = estate.cli("report", name, "--sql").stdout
        rows = estate.json("report", name)
        assert rows
        assert estate.json("sql", "-", input=query) == rows


def test_the_reports_are_listed_without_a_catalog(work):
    assert [row["name"] for row in work.json("report")] == [*REPORTS]
    assert not work.catalog.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("unsued", "unused"),
        ("unowned --since 3d", "is for stale and unused"),
        ("unused busy", "is for similar"),
        ("stale --since soon", "is not a time"),
        ("stale --since 2999-01-01", "in the future"),
        ("unused --since 3d --until 9d", "after `until`"),
        ("unowned --csv --json", "Choose one"),
        ("unowned --sql --platform hive", "Narrow it in the SQL"),
    ],
)
def test_a_request_that_does_not_fit_is_refused(work, words, message):
    work.replay(table("busy"))
    assert message in work.cli("report", *words.split(), code=2).stderr


def test_both_databases_and_a_server_agree(estate, postgres_server, serve):
    other = Workspace(estate.folder, postgres_server.new_schema())
    other.replay(ESTATE)
    other.cli("edit", named("dbt:modelled"), "--add-owner", "ann")
    other.cli("delete", "--urn", named("gone"), "--yes")
    served = Workspace(estate.folder, serve().url)
    for words in (*REPORTS, "stale --since 60d --platform postgres", "similar busy"):
        results = [each.cli("report", *words.split(), "--json") for each in (estate, other, served)]
        assert len({(result.stdout, result.stderr) for result in results}) == 1


def test_a_reader_may_ask_the_route(estate, serve):
    reader = token(estate, "ann", "reader")
    api = serve().using(reader)
    found = api.post("/api/v1/report", {"name": "stale", "since": "-100 days"})
    assert [row[0] for row in found["rows"]] == [named("quiet")]
    api.post("/api/v1/report", {"name": "stale", "sinse": "-100 days"}, 422)
    api.post("/api/v1/report", {"name": "../stale"}, 400)
    api.post("/api/v1/report", {"name": "similar", "dataset": "nothing"}, 404)
