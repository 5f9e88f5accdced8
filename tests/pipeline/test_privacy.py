"""Secrets and the values of rows reach no sink."""

import json

import pytest

from ingest.classification.caution import is_sensitive_label, may_be_sensitive
from ingest.classification.names import classify_table
from ingest.pipeline.report import Report
from tests.support.dbt import dbt_urn, model, node, project, source
from tests.support.workspace import Workspace, entry, messages, step, urn

DECRYPTS = "select pgp_sym_decrypt(c, 'CANARY') as plain from db.s.a where status = 'paid'"
PEOPLE = """CREATE TABLE p (ssn INT, born DATE, score INT, amount INT, created_at DATE);
    INSERT INTO p VALUES (123456789, '1970-02-03', 5, 7, '2024-01-02')"""
PROFILED = step("sqlite", path="shop.db", profiling={"enabled": True})


@pytest.fixture
def stored(work, new_catalog):
    return Workspace(work.folder, new_catalog())


def expressions(work, name):
    edges = work.get(name)["upstreamLineage"]["fineGrainedLineages"]
    return [edge["transformOperation"] for edge in edges]


def columns_with_values(profile):
    return {field["fieldPath"] for field in profile["fieldProfiles"] if "max" in field}


def shown_columns(work):
    return columns_with_values(work.get(urn("main.p"), "-a", "datasetProfile")["datasetProfile"])


def entries_with_secrets():
    sql, table = DECRYPTS, urn("main.v")
    edge = {"upstreamType": "NONE", "downstreamType": "FIELD", "transformOperation": sql}
    properties = {"jdbc": "jdbc:mysql://h/d?password=CANARY", "api_key": "CANARY2", "sql": sql}
    view = {"materialized": False, "viewLogic": sql, "viewLanguage": "SQL"}
    patch = [{"op": "add", "path": "/customProperties/password", "value": "CANARY"}]
    return [
        entry(table, "viewProperties", view),
        entry(table, "datasetProperties", {"customProperties": properties}),
        entry(table, "upstreamLineage", {"upstreams": [], "fineGrainedLineages": [edge]}),
        entry(table, "datasetUsageStatistics", {"timestampMillis": 1, "topSqlQueries": [sql]}),
        entry("urn:li:chart:(looker,1)", "chartQuery", {"rawQuery": sql, "type": "SQL"}),
        entry(urn("main.w"), "datasetProperties", patch, "PATCH"),
    ]


def test_postgres_views_keep_their_lineage_and_lose_their_secrets(work, postgres):
    postgres.sql(
        """CREATE FUNCTION pgp_sym_decrypt(text, text) RETURNS text LANGUAGE sql AS 'select $1';
        CREATE FUNCTION dblink(text, text) RETURNS SETOF record LANGUAGE sql AS 'select 1';
        CREATE TABLE a (c text, status text);
        CREATE VIEW v AS SELECT pgp_sym_decrypt(c, 'CANARY') p FROM a WHERE status = 'paid';
        CREATE VIEW r AS SELECT * FROM dblink('host=h password=CANARY', 'select 1') t(k int)"""
    )
    work.run(step("postgres", **postgres.config))
    assert b"CANARY" not in work.export()
    assert "'paid'" in work.get("v")["viewProperties"]["viewLogic"]
    assert expressions(work, "v") == ["SQL: public.pgp_sym_decrypt(a.c, CAST('***' AS TEXT))"]


def test_a_replayed_file_is_masked_in_the_catalog(stored):
    stored.replay(entries_with_secrets())
    assert b"CANARY" not in stored.export()
    logic = stored.get(urn("main.v"))["viewProperties"]["viewLogic"]
    assert logic == DECRYPTS.replace("CANARY", "***")


@pytest.mark.parametrize("sink", [step("file", filename="out.json"), step("console")])
def test_other_sinks_get_no_secret(work, sink):
    output = work.replay(entries_with_secrets(), sink=sink)["output"]
    written = output + "".join(path.read_text() for path in work.folder.glob("out.json"))
    assert "'paid'" in written
    assert "CANARY" not in written


def test_what_is_pushed_to_the_server_is_masked(work, api):
    fields = [{"fieldPath": name, "max": "1"} for name in ("ssn", "amount")]
    profile = entry(
        urn("main.p"), "datasetProfile", {"timestampMillis": 1, "fieldProfiles": fields}
    )
    api.propose([*entries_with_secrets()[:-1], profile])
    assert b"CANARY" not in work.export()
    assert shown_columns(work) == {"amount"}


def test_a_log_that_keeps_its_literals_still_loses_its_secrets(work):
    work.write("log.json", [{"query": f"create table t as {DECRYPTS}", "timestamp": 1_760_000_000}])
    work.run(step("sql-queries", query_file="log.json", platform="postgres", mask_literals=False))
    assert b"'paid'" in work.export()
    assert b"CANARY" not in work.export()


def test_dbt_code_and_tests_are_masked_even_behind_a_macro(work):
    table = source("a")
    built = model("m", DECRYPTS, table) | {"raw_code": "select {{ reveal('c', 'CANARY') }}"}
    test = node("test.shop.t", "model.shop.m", compiled_code=DECRYPTS)
    work.run(project(work, table, built, test))
    assert b"CANARY" not in work.export()
    assert expressions(work, dbt_urn("m")) == ["SQL: PGP_SYM_DECRYPT(c, '***')"]


@pytest.mark.parametrize(
    ("compiled", "expected"),
    [(True, "SQL: c || 'own' || 'given' || 4711"), (False, "SQL: c || 'own' || ? || ?")],
)
def test_an_expression_has_only_the_literals_of_the_stored_sql(work, compiled, expected):
    table = source("a")
    built = model("m", "select c || 'own' || 'given' || 4711 as x from db.s.a", table)
    built["raw_code"] = "select c || 'own' || {{ var('a') }} as x from {{ source('raw', 'a') }}"
    work.run(project(work, table, built, include_compiled_code=compiled))
    assert expressions(work, dbt_urn("m")) == [expected]


def test_what_a_secret_variable_gave_is_masked_in_compiled_code(work):
    table, sql = source("a"), "select md5(concat('{}', c)) as x from db.s.a where s = 'paid'"
    built = model("m", sql.format("CANARY"), table)
    built["raw_code"] = sql.format('{{ env_var("SALT") }}')
    work.run(project(work, table, built))
    code = work.get(dbt_urn("m"))["viewProperties"]
    assert code["viewLogic"] == built["raw_code"]
    assert code["formattedViewLogic"] == sql.format("***")
    assert b"CANARY" not in work.export()


def test_lookml_is_masked_before_it_is_cut(work):
    work.write("p/m.model.lkml", 'connection: "c"\ninclude: "*.view"\nexplore: v {}')
    work.write(
        "p/v.view.lkml",
        """view: v { derived_table: { sql: select c from db.s.a where u = 'x://u:CANARY@h' ;; }
        dimension: plain { sql: pgp_sym_decrypt(${TABLE}.c, 'CANARY') || 'unstored' ;; } }""",
    )
    options = {"base_folder": "p", "project_name": "p", "max_file_snippet_length": 76}
    options["connection_to_platform_map"] = {"c": "postgres"}
    written = json.dumps(work.to_file(step("lookml", **options)))
    assert "CANARY" not in written
    assert "SQL: pgp_sym_decrypt(${TABLE}.c, '***') || ?" in written
    work.run(step("lookml", **options, populate_sql_logic_for_missing_descriptions=True))
    assert b"CANARY" not in work.export()


def test_a_report_that_quotes_sql_is_masked():
    report = Report()
    report.warnings.add("It failed", f"{DECRYPTS} on host=h password=CANARY2")
    assert "CANARY" not in messages(report.as_json())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("ssn customerSSN DateOfBirth birthdate dob annual_salary phone2 card_number pin", True),
        ("user.email api_key password_hash zip_code tax_id IPAddress born_at first_name", True),
        ("annualsalary basesalary mobilenumber contact_number monthly_pay hourly_rate", True),
        ("social_insurance_number userpassword accesstoken card_last4 CARDLAST4 workemail", True),
        ("clientsecret homeaddress customerssn annual_income total_salary age bonus", True),
        ("email_opens mobile_sessions email_clicks emails_sent_total phone_calls_total", False),
        ("cache_age_ms interest_income bonus_points emailopens netincome exchange_rate", False),
        ("sales_last_4_weeks secretary_id classname average contact_id account_last_seen", False),
        ("amount created_at id customer_id shipping page usage email_count tokens", False),
        ("password_changed_at address_id net_income tax order_key company passengers", False),
    ],
)
def test_names_of_columns(names, expected):
    def is_hidden(name):
        return may_be_sensitive(name) or bool(classify_table("t", {name: ""}))

    assert [name for name in names.split() if is_hidden(name) != expected] == []


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("pii dbt:contains_pii Privacy.Email-Address Confidential PersonalData GDPR", True),
        ("non-PII NotSensitive pii:false Sensitivity.Public gold finance Dimension", False),
    ],
)
def test_names_of_tags_and_terms(names, expected):
    assert [name for name in names.split() if is_sensitive_label(name) != expected] == []


def test_a_personal_column_has_counts_but_no_values(work):
    work.sql(PEOPLE)
    options = {"enabled": True, "include_field_sample_values": True}
    work.run(step("sqlite", path="shop.db", profiling=options))
    assert shown_columns(work) == {"score", "amount", "created_at"}
    assert b"123456789" not in work.export()
    options["include_sensitive_field_values"] = True
    work.run(step("sqlite", path="shop.db", profiling=options))
    assert "ssn" in shown_columns(work)


def tag_score(work, tag="pii"):
    column = {"fieldPath": "score", "globalTags": {"tags": [{"tag": f"urn:li:tag:{tag}"}]}}
    notes = {"editableSchemaFieldInfo": [column]}
    work.replay([entry(urn("main.p"), "editableSchemaMetadata", notes)], name="notes")


def test_a_tag_in_the_catalog_counts_for_it_and_for_a_file(stored):
    stored.sql(PEOPLE)
    tag_score(stored)
    stored.run(PROFILED)
    assert shown_columns(stored) == {"amount", "created_at"}
    [written] = (e for e in stored.to_file(PROFILED) if e["aspectName"] == "datasetProfile")
    assert columns_with_values(written["aspect"]["json"]) == {"amount", "created_at"}


def test_a_tag_on_the_server_counts(work, api):
    work.sql(PEOPLE)
    tag_score(work)
    work.run(PROFILED, sink=step("datahub-rest", server=api.url))
    assert shown_columns(work) == {"amount", "created_at"}


def test_a_tag_from_a_transformer_counts(work):
    work.sql(PEOPLE)
    work.run(PROFILED, step("add_column_tags", tags=["pii"], match={"column": "score"}))
    assert shown_columns(work) == {"amount", "created_at"}


def test_a_term_on_a_sibling_counts_by_its_group(stored):
    stored.sql(PEOPLE)
    term, group, stamp = "urn:li:glossaryTerm:1", "urn:li:glossaryNode:2", {"time": 0, "actor": ""}
    column = {
        "fieldPath": "SCORE",
        "glossaryTerms": {"terms": [{"urn": term}], "auditStamp": stamp},
    }
    about = {"definition": "", "name": "Rating", "termSource": "INTERNAL", "parentNode": group}
    entries = [
        entry(urn("main.p"), "siblings", {"siblings": [dbt_urn("p")], "primary": False}),
        entry(dbt_urn("p"), "editableSchemaMetadata", {"editableSchemaFieldInfo": [column]}),
        entry(term, "glossaryTermInfo", about),
        entry(group, "glossaryNodeInfo", {"definition": "", "name": "Personal data"}),
    ]
    stored.replay(entries, name="notes")
    stored.run(PROFILED)
    assert shown_columns(stored) == {"amount", "created_at"}


def test_a_profile_that_fails_on_a_row_does_not_quote_it(work):
    work.sql("CREATE TABLE p (s TEXT); INSERT INTO p VALUES (CAST('CANARY' || x'ff' AS TEXT))")
    options = {"enabled": True, "include_field_sample_values": True}
    report = work.run(step("sqlite", path="shop.db", profiling=options))
    assert "CANARY" not in report["output"]
