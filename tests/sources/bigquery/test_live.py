"""The inputs that Google serves, and the credentials that reach it."""

import json
import re
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from google.cloud.logging_v2.types import ListLogEntriesRequest

from benchmarks.servers import free_port
from ingest.io.times import milliseconds
from ingest.sources.bigquery.config import SharedConfig
from ingest.sources.bigquery.credentials import credentials_for
from tests.support.audit import START, current, iso, job, legacy
from tests.support.bigquery import refusal
from tests.support.lineage import catalog_edges, upstreams
from tests.support.workspace import messages, step

HOUR = 3600
TABLE = "STRUCT<project_id STRING, dataset_id STRING, table_id STRING>"


def load(table, at):
    return job(f"insert into d.t (k) select k from d.{table}", at=at)


def feeding(work):
    return upstreams(catalog_edges(work, "p.d."), "t")


def test_the_bigquery_source_traces_the_emulators_own_jobs(work, cloud):
    cloud.sql("CREATE SCHEMA s; CREATE TABLE s.a (k INT64); CREATE TABLE s.t (j INT64)")
    cloud.sql("INSERT INTO s.t SELECT * FROM s.a")
    cloud.sql("CREATE TABLE s.denied AS SELECT k FROM s.a")
    options = {"table_pattern": {"deny": ".*denied"}, "stateful_ingestion": {"enabled": True}}
    assert messages(work.run(cloud.source(**options))) == ""
    work.run(cloud.source(**options))
    assert catalog_edges(work, f"{cloud.project}.s.") == {("t", "a"), ("t.j", "a.k")}
    usage = work.get(cloud.urn("s.a"), "-a", "datasetUsageStatistics")["datasetUsageStatistics"]
    assert usage["totalSqlQueries"] == 2
    assert b"denied" not in work.export()
    cloud.sql("DROP TABLE s.t")
    work.run(cloud.source(**options))
    assert work.removed(cloud.urn("s.t"))


def test_a_window_with_no_jobs_withdraws_nothing(work, cloud):
    cloud.sql("CREATE SCHEMA s; CREATE TABLE s.a (k INT64); CREATE TABLE s.t AS SELECT k FROM s.a")
    options = {"stateful_ingestion": {"enabled": True}, "include_table_statistics": False}
    work.run(cloud.source(**options))
    before = work.export()
    work.run(cloud.source(**options, start_time=iso(0), end_time=iso(1)))
    assert work.urns("query")
    assert work.export() == before


def test_the_job_history_with_the_columns_that_google_documents(work, cloud):
    a, t, u = (f"STRUCT('p', 'd', '{name}')" for name in "atu")
    cloud.sql(
        f"""CREATE SCHEMA f; CREATE TABLE f.jobs (job_id STRING, job_type STRING, query STRING,
            destination_table {TABLE}, referenced_tables ARRAY<{TABLE}>,
            error_result STRUCT<reason STRING>, project_id STRING, parent_job_id STRING,
            user_email STRING, statement_type STRING, state STRING, creation_time TIMESTAMP,
            end_time TIMESTAMP, session_info STRUCT<session_id STRING>);
        INSERT INTO f.jobs (job_id, job_type, query, destination_table, referenced_tables,
            error_result)
        VALUES ('1', 'QUERY', 'select k from a', {t}, [{a}], NULL),
            ('2', 'QUERY', 'select k from d.b', {t}, [{a}], STRUCT('stopped')),
            ('3', 'COPY', NULL, {u}, [{t}], NULL);
        UPDATE f.jobs SET project_id = 'p', state = 'DONE', creation_time = '{iso(-9)}',
            end_time = '{iso(0)}' WHERE TRUE"""
    )
    cloud.rewrites["`p`.`region-eu`.INFORMATION_SCHEMA.JOBS"] = "f.jobs"
    options = {"project_ids": "p", "project_on_behalf": cloud.project, "region_qualifiers": "EU"}
    work.run(cloud.source("bigquery-audit", input="jobs", start_time=iso(0), **options))
    assert catalog_edges(work, "p.d.") == {("t", "a"), ("t.k", "a.k"), ("u", "t")}


@pytest.mark.parametrize("name", ["access", "access_20231115"])
def test_a_sinks_table_is_read_from_the_last_runs_end(work, cloud, name):
    cloud.sql(
        f"""CREATE SCHEMA logs; CREATE TABLE logs.{name} (timestamp TIMESTAMP, insertId STRING,
            protopayload_auditlog STRUCT<serviceName STRING, metadataJson STRING>)"""
    )

    def log(table, at):
        metadata = json.dumps(json.dumps(current(load(table, at))["protoPayload"]["metadata"]))
        payload = f"STRUCT('bigquery.googleapis.com', {metadata})"
        cloud.sql(f"INSERT INTO logs.{name} VALUES ('{iso(at)}', '{table}', {payload})")

    def run(end):
        table = f"{cloud.project}.logs.access"
        return work.run(
            cloud.source("bigquery-audit", table=table, project_ids=[], end_time=iso(end))
        )

    log("a", HOUR)
    run(5 * HOUR)
    log("missed", 2 * HOUR)
    log("late", 4.5 * HOUR)
    run(6 * HOUR)
    assert feeding(work) == {"a", "late"}


def window(cloud):
    request = ListLogEntriesRequest.from_json(cloud.calls[-1].partition(" ")[2])
    times = re.findall(r'timestamp[<>]=?"(.*?)"', request.filter)
    return [(milliseconds(time) / 1000 - START) / HOUR for time in times]


def test_cloud_logging_is_paged_and_its_mark_moves_with_runs_and_rollbacks(work, cloud):
    def run(end, code=0, **options):
        source = cloud.source("bigquery-audit", input="logging", project_ids="p", **options)
        source["config"]["end_time"] = iso(end * HOUR)
        return work.run(source, code=code)

    pages = [
        (200, {"entries": [current(load("a", 1))], "nextPageToken": "2"}),
        (200, {"nextPageToken": "3"}),
        refusal(429, "rateLimitExceeded"),
        (200, {"entries": [legacy(load("b", 2))]}),
    ]
    cloud.answer("/v2/entries:list", *pages)
    run(30)
    assert window(cloud) == [0, 30] and '"pageToken": "3"' in cloud.calls[-1]
    assert feeding(work) == {"a", "b"}
    second = run(100)
    assert window(cloud) == [29, 100]
    work.rollback(second)
    cloud.answer("/v2/entries:list", (200, pages[0][1]), refusal(403, "forbidden"), pages[-1])
    assert "logging.privateLogEntries.list" in messages(run(110, code=3), "failures")
    run(120, overlap_minutes=0)
    assert window(cloud) == [30, 120]
    run(20, start_time=iso(10 * HOUR))
    assert window(cloud) == [10, 20]
    run(130)
    assert window(cloud) == [119, 130]


def test_a_start_time_holds_for_the_first_run_and_when_it_changes(work, cloud):
    cloud.answer("/v2/entries:list", (200, {}))
    hours_back = []
    for start in ("-2 days", "-2 days", "-3 days"):
        work.run(cloud.source("bigquery-audit", input="logging", start_time=start))
        hours_back.append(round((time.time() - START) / HOUR - window(cloud)[0]))
    assert hours_back == [48, 1, 72]


@pytest.mark.parametrize("option", ["credential", "credential_file"])
def test_a_service_accounts_key_can_sign(work, option):
    """It is never used in a request, since Google's library would then call Google."""
    private = rsa.generate_private_key(65537, 2048)
    pem = private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    key = {"type": "service_account", "client_email": "robot@example.com", "private_key": pem}
    key["token_uri"] = "http://127.0.0.1/token"
    given = {
        "credential": key | {"private_key": pem.replace("\n", "\\n")},
        "credential_file": str(work.write("key.json", key)),
    }
    made = credentials_for(SharedConfig(**{option: given[option]}))
    assert made.service_account_email == "robot@example.com"
    assert made.sign_bytes(b"text") == private.sign(b"text", padding.PKCS1v15(), SHA256())


def test_a_federations_configuration_finds_the_outside_token(work):
    given = {
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "http://127.0.0.1/token",
        "credential_source": {"file": str(work.write("subject", "outside"))},
    }
    for options in (
        {"gcp_wif_configuration": str(work.write("wif.json", given))},
        {"gcp_wif_configuration_json": given},
        {"gcp_wif_configuration_json_string": json.dumps(given)},
    ):
        assert credentials_for(SharedConfig(**options)).retrieve_subject_token(None) == "outside"


def test_a_plain_endpoint_gets_no_token_and_a_refusal_ends_the_run(work, cloud):
    cloud.answer(".", refusal(401, "required"))
    assert "refuses the credentials" in work.run(cloud.source(), code=1)["output"]
    assert {headers["Authorization"] for headers in cloud.headers} == {None}


def test_a_damaged_key_or_a_dead_endpoint_is_named_at_once(work):
    options = {"extra_client_options": {"api_endpoint": f"http://127.0.0.1:{free_port()}"}}
    assert "Cannot reach http://127" in work.run(step("bigquery", **options), code=1)["output"]
    key = {"client_email": "robot@example.com", "private_key": "half a key"}
    output = work.run(step("bigquery", **options, credential=key), code=1)["output"]
    assert "not a whole service account's key" in output and "half" not in output
