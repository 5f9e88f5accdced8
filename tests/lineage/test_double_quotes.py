"""SQLite's strings in double quotes. In each case, they are those between « and »."""

import re

import pytest

from ingest.lineage.double_quotes import with_single_quoted_strings
from tests.support.workspace import step

SCHEMAS = {("known",): ["id", "full name", "b"]}


@pytest.mark.parametrize(
    "case",
    [
        'insert into "t" ("a", "b c") values («x», lower(«y»)), («z», 1)',
        'insert into main."t" ("a") values («x») on conflict ("a") do update set "b" = «y»',
        'update "t" set "a" = «x», "b" = "t"."c" where t."d" in («y», «z») and e like «%x»',
        "delete from t where a between «x» and «y» or b is not «z» or c is distinct from «w»",
        "select case a when «x» then «y» else «z» end, coalesce(a, «n») from t",
        "select a || «x», «ann@example.com» from t where b = upper(«y»)",
        'select t."a" || "a", «c» "d", max(u."e") as "f g" from "t", "u" order by "f g"',
        'select case when a then «x» end, iif(a, «y», 1), «z» from "t" where «w» = b',
        'with x as (select * from known) insert into known select "id", «x y», «z» from x',
        'with x("p") as (select «v»), "y"("q") as (values («w»)) select "p", "q" from x, "y"',
        'insert into known select "value", «x» from known, json_each("b")',
        'select "full name", «ann» from known where «bob» = "ID" and id = "b"',
        'create table "t" ("a" text default «x», "b c" int)',
        'select «x», \'a "b"\' -- "c"',
    ],
)
def test_strings_are_told_from_names(case):
    written, expected = re.sub("[«»]", '"', case), re.sub("[«»]", "'", case)
    assert with_single_quoted_strings(written, SCHEMAS.get, set()) == expected


@pytest.mark.parametrize(("table", "column"), [("made", '"a"'), ("known", "'a'")])
def test_an_unknown_table_may_have_the_columns_that_the_log_has_defined(table, column):
    defined = set()
    with_single_quoted_strings("create temp table made (a)", SCHEMAS.get, defined)
    rewritten = with_single_quoted_strings(f'select "a", "x" from {table}', SCHEMAS.get, defined)
    assert rewritten == f"select {column}, 'x' from {table}"


def test_a_logged_string_is_neither_stored_nor_taken_for_a_column(work):
    work.sql('CREATE TABLE a (k, "full name"); CREATE TABLE t (x, y)')
    work.run(step("sqlite", path="shop.db"))
    query = 'insert into t select "full name", "private" from a where k = "it\'s ""private"""'
    work.write("log.json", [{"query": query, "timestamp": 1_760_000_000}])
    log = step("sql-queries", query_file="log.json", platform="sqlite", default_schema="main")
    work.run(log, name="log")
    assert b"private" not in work.export()
    [edge] = work.get("t")["upstreamLineage"]["fineGrainedLineages"]
    assert edge["upstreams"][0].endswith(",full name)")
