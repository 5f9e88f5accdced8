import gzip
import json

import pytest
from google.cloud.audit import audit_log_pb2, bigquery_audit_metadata_pb2
from google.cloud.logging_v2.types import LogEntry
from google.protobuf.json_format import ParseDict

from ingest import column, dataset
from tests.support.audit import current, iso, job, legacy, lines
from tests.support.datahub import assert_datahub_accepts
from tests.support.lineage import catalog_edges, origins, upstreams
from tests.support.workspace import CORPUS, entry, messages, step, urn

both_formats = pytest.mark.parametrize("form", [current, legacy])
ANON = "_1f5a368b.anon1f50"
SCRIPT = "create temp table s as select k from d.a; insert into d.t (k) select k from s"


def ingest(work, *entries, code=0, **options):
    source = step("bigquery-audit", path=str(work.write("log.json", lines(entries))), **options)
    return work.run(source, code=code, name="audit")


def know(work, **tables):
    units = [dataset("bigquery", f"p.d.{n}", columns=map(column, c)) for n, c in tables.items()]
    work.replay([entry(unit.urn, *aspect) for unit in units for aspect in unit.aspects.items()])


def edges(work):
    return catalog_edges(work, "p.d.")


def names(work):
    return {name.split(",")[1].removeprefix("p.d.") for name in work.urns()}


def series(work, table, aspect):
    wanted = urn(f"p.d.{table}", "bigquery"), aspect
    exported = json.loads(work.export())
    return [e["aspect"]["json"] for e in exported if (e["entityUrn"], e["aspectName"]) == wanted]


def load(table, **more):
    return job(f"insert into d.t (k) select k from d.{table}", **more)


def test_the_fixtures_keep_to_googles_definitions():
    everything = {"read": ["d.a"], "views": ["d.v"], "default": "d", "script": "s", "failed": True}
    for each in (
        job(
            "select 1",
            type="SELECT",
            into="d.t",
            write="WRITE_APPEND",
            truncated=True,
            **everything,
        ),
        job(copy=["d.a"], into="d.t"),
        job(load=["gs://b/f"], into="d.t"),
    ):
        written = current(each)
        logged = LogEntry.from_json(json.dumps(written))
        assert logged.proto_payload.Is(audit_log_pb2.AuditLog.DESCRIPTOR)
        metadata = bigquery_audit_metadata_pb2.BigQueryAuditMetadata()
        ParseDict(written["protoPayload"]["metadata"], metadata)
        assert metadata.job_change.job.job_name.endswith(each["id"])


@both_formats
def test_a_select_into_a_table_appends_or_replaces(work, form):
    def select(table, write):
        return form(job(f"select k as j from {table}", default="d", into="d.t", write=write))

    ingest(work, select("a", "WRITE_APPEND"), select("b", "WRITE_APPEND"))
    assert upstreams(edges(work), "t.j") == {"a.k", "b.k"}
    ingest(work, select("c", "WRITE_TRUNCATE"))
    assert edges(work) == {("t", "c"), ("t.j", "c.k")}


@both_formats
def test_sql_outranks_the_list_of_tables_unless_it_cannot_be_read(work, form):
    through_view = load("v", into="d.t", read=["d.base"], views=["d.v"], type="INSERT")
    cut = job("merge d.u using d.a on ...", into="d.u", read=["d.u", "d.a", "d.b"], type="MERGE")
    cut["truncated"] = True
    old = job("select k from [p:d.c]", into="d.w", read=["d.c"], type="SELECT")
    report = ingest(work, *map(form, (through_view, cut, old)))
    assert edges(work) == {("t", "v"), ("t.k", "v.k"), ("u", "a"), ("u", "b"), ("w", "c")}
    assert series(work, "u", "operation")[0]["operationType"] == "UPDATE"
    assert "line 2: the log has only the start" in messages(report)
    assert "line 3: it does not parse" in messages(report)


def test_sql_that_is_cut_off_is_not_trusted_even_if_it_parses(work):
    ingest(work, current(load("a", truncated=True, into="d.t", read=["d.ab"], type="INSERT")))
    assert edges(work) == {("t", "ab")}


def test_a_job_in_both_formats_or_in_two_runs_counts_once(work):
    once = load("a")
    ingest(work, legacy(once), current(load("a")), current(once))
    ingest(work, legacy(once))
    [usage] = series(work, "a", "datasetUsageStatistics")
    assert usage["userCounts"] == [{"user": "urn:li:corpuser:ana", "count": 2}]
    assert len(series(work, "t", "operation")) == 2


def test_what_did_not_run_gives_nothing(work):
    other = current(load("e"))
    other["protoPayload"]["serviceName"] = "storage.googleapis.com"
    idle = [load("b", failed=True), load("c", state="RUNNING")]
    text = {"logName": "projects/p/logs/app", "textPayload": "Started."}
    entries = [*map(current, idle), *map(legacy, idle), legacy(load("d", dry=True)), other, text]
    report = ingest(work, *entries, current(load("a")))
    assert names(work) == {"a", "t"} and messages(report) == ""


@both_formats
@pytest.mark.parametrize("logged", ["both", "script", "statements"])
def test_a_script_counts_once_and_its_temporary_tables_never_show(work, form, logged):
    script = job(SCRIPT, id="whole", type="SCRIPT", at=9, took=8, default="d")
    hidden, shared = "_script0123456789abcdef.s", {"script": "whole", "at": 5, "default": "d"}
    first, second = SCRIPT.split(";")
    statements = [
        job(second, id="script_job_ab_10", read=[hidden], into="d.t", **shared),
        job(first, id="script_job_ab_9", read=["d.a"], into=hidden, **shared),
    ]
    jobs = {"both": [script, *statements], "script": [script], "statements": statements}[logged]
    ingest(work, *map(form, jobs), form(job("create table u as select k from s", default="d")))
    assert edges(work) == {("t", "a"), ("t.k", "a.k"), ("u", "s"), ("u.k", "s.k")}
    assert series(work, "a", "datasetUsageStatistics")[0]["totalSqlQueries"] == 1


def test_a_temporary_table_from_before_the_log_is_not_taken_for_a_real_one(work):
    read = ["_script0123456789abcdef.s"]
    ingest(work, current(job(SCRIPT.split(";")[1], script="x", default="d", read=read)))
    assert edges(work) == set()


@both_formats
def test_anonymous_results_are_no_dataset_but_lineage_passes_through_them(work, form):
    ingest(
        work,
        form(job("select k from d.a", into=ANON, write="WRITE_TRUNCATE")),
        form(job("select k from d.b", into="_1f5a368b.anon2", write="WRITE_TRUNCATE")),
        form(job(copy=[ANON], into="d.saved")),
    )
    assert names(work) == {"a", "b", "saved"}
    assert edges(work) == {("saved", "a"), ("saved.k", "a.k")}


@both_formats
def test_copies_and_loads(work, form):
    know(work, a="kj")
    files = ["gs://lake/orders/part-*.csv", "gs://lake/orders/last.csv"]
    ingest(work, form(job(load=files, into="d.a")), form(job(copy=["d.a"], into="d.b")))
    assert origins(edges(work), "b") == {"lake/orders"} and ("b.j", "a.j") in edges(work)
    [upstream] = work.get(urn("p.d.a", "bigquery"))["upstreamLineage"]["upstreams"]
    assert upstream == {"dataset": urn("lake/orders", "gcs"), "type": "COPY"}
    assert work.urns("query") == set() and len(series(work, "b", "operation")) == 1


def test_shards_and_partitions_add_to_their_table(work):
    replace = {"write": "WRITE_TRUNCATE"}
    ingest(
        work,
        current(job("create or replace table d.e_20240101 as select k from d.a")),
        current(
            job("select k from `d.f_2024*`, d.g_20241301 as g", into="d.e_20240102", **replace)
        ),
        current(job("select k from d.b", into="d.e$20240103", **replace)),
    )
    assert upstreams(edges(work), "e_yyyymmdd") == set()
    assert upstreams(edges(work), "e") == {"a", "f", "g_20241301", "b"}


def test_a_family_of_shards_gives_way_to_a_table_of_its_name(work):
    shard = job("create table d.e_20240101 as select k from d.e", read=["d.e"])
    ingest(work, current(shard))
    assert edges(work) == {("e_yyyymmdd", "e"), ("e_yyyymmdd.k", "e.k")}


def test_a_bare_name_takes_its_dataset_from_the_list(work):
    ingest(work, current(job("insert into t (k) select k from a", read=["d.a"], into="d.t")))
    assert edges(work) == {("t", "a"), ("t.k", "a.k")}


def test_filters_switches_and_the_window(work):
    jobs = [
        job("create table d.t as select k from other.a", at=100),
        job("create table other.u as select k from d.b", at=100, user="bot@example.com"),
        job("create table d.early as select 1", at=99),
        job("create table d.late as select 1", at=200),
    ]
    options = {"start_time": iso(100), "end_time": iso(200), "dataset_pattern": {"allow": "d$"}}
    usage = {"user_email_pattern": {"deny": "bot@example"}}
    ingest(work, *map(current, jobs), **options, usage=usage, include_queries=False)
    assert names(work) == {"t"} and upstreams(edges(work), "t") == {"p.other.a"}
    assert work.urns("query") == set() and b"urn:li:query" not in work.export()


def test_files_folders_patterns_arrays_and_gzip(work):
    work.write("logs/one.json", json.dumps(current(load("a")), indent=2))
    work.write("logs/array.json", json.dumps([current(load("b")), legacy(load("c"))], indent=2))
    work.write("logs/deep/lines.json.gz", gzip.compress(lines([current(load("d"))]).encode()))
    work.write("logs/event.jsonl", lines([{"specversion": "1.0", "data": legacy(load("e"))}]))
    work.run(step("bigquery-audit", path="logs/*.json"))
    assert upstreams(edges(work), "t") == set("abc")
    work.write("logs/notes.txt", "Exported by hand.")
    assert "notes.txt" in messages(work.run(step("bigquery-audit", path="logs")))
    assert upstreams(edges(work), "t") == set("abcde")
    assert "no log file" in work.run(step("bigquery-audit", path="none/*"), code=1)["output"]
    work.to_file(step("bigquery-audit", path="logs"))
    assert_datahub_accepts(work.folder / "out.json")


@pytest.mark.parametrize("bad", ["garbage", '{"insertId":', "[1, 2", '"text"', '{"query": "x"}'])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_corrupt_line_costs_only_itself(work, bad, number):
    texts = [json.dumps(current(load(table))) for table in "ab"]
    texts.insert(number - 1, bad.replace("[1", "[x"))
    work.write("log.json", "\n".join(texts))
    report = work.run(step("bigquery-audit", path="log.json"), code=3)
    assert f"log.json, line {number}" in messages(report, "failures")
    assert upstreams(edges(work), "t") == {"a", "b"}


@pytest.mark.parametrize("wrong", [{"sql": 5}, {"user": 5}, {"at": 10**10}, {"read": ["d.a/b"]}])
def test_a_malformed_entry_costs_only_itself(work, wrong):
    report = ingest(work, current(load("b") | wrong), current(load("a")), code=3)
    assert "line 1" in messages(report, "failures") and upstreams(edges(work), "t") == {"a"}


def test_a_truncated_archive_costs_only_its_rest(work):
    work.write("logs/a.gz", gzip.compress(lines([current(load("b"))]).encode())[:-30])
    work.write("logs/b.json", lines([current(load("a"))]))
    report = work.run(step("bigquery-audit", path="logs"), code=3)
    assert "damaged gzip" in messages(report, "failures") and ("t", "a") in edges(work)


@pytest.mark.skipif(not CORPUS.exists(), reason="the public files are kept outside the project")
def test_the_public_entries(work):
    source = step("bigquery-audit", path=str(CORPUS / "bigquery-audit"))
    report = work.run(source)
    found = catalog_edges(work, "bq-lineage-demo.MyDataSet.")
    columns = ["", ".partner_id", ".partner_name", ".partner_phone_number"]
    assert found == {
        (f"ExtractedPartnerInformation{c}", f"PartnerInformation{c}") for c in columns
    } | {
        (
            "test-project.sample-dataset.sample-table",
            "bigquery-samples.sample-dataset-reference.full",
        )
    }
    assert "bigquery-samples.reddit.full" in names(work) and b"anon" not in work.export()
    assert messages(report).count("line") + messages(report).count("entry") == 1


def temporary(table, place, **more):
    sql = f"create or replace temp table s as select k from d.{table}"
    return job(sql, into=f"{place}.s", read=[f"d.{table}"], type="CREATE_TABLE_AS_SELECT", **more)


def from_s(table, read, **more):
    sql = f"insert into d.{table} (k) select k from s"
    return job(sql, into=f"d.{table}", read=[read], default="d", type="INSERT", **more)


def test_a_temporary_table_belongs_to_its_hidden_dataset(work):
    dropped = job("drop table s", into="_script1.s", default="d", script="x")
    made = [temporary("a", "_aaa"), temporary("b", "_bbb")]
    used = [from_s("t", "_aaa.s"), from_s("u", "_ccc.s"), dropped]
    ingest(work, *map(current, [*made, *used]))
    assert edges(work) == {("t", "a"), ("t.k", "a.k")} and "s" not in names(work)
    ingest(work, *map(current, [temporary("a", "_aaa"), from_s("w", "d.s")]))
    assert upstreams(edges(work), "w") == {"s"}


@pytest.mark.parametrize("cut", ["made", "used"])
def test_a_statement_that_is_cut_off_still_links_a_scripts_tables(work, cut):
    jobs = [
        temporary("a", "_script1", script="x"),
        temporary("b", "_script1", script="x", truncated=cut == "made"),
        from_s("t", "_script1.s", script="x", truncated=cut == "used"),
    ]
    ingest(work, *(current(each | {"at": turn}) for turn, each in enumerate(jobs)))
    assert edges(work) == {("t", "b")}


def test_a_staging_table_holds_what_was_last_loaded(work):
    jobs = []
    for turn, (folder, write) in enumerate(zip("xyxy", ["TRUNCATE"] * 3 + ["APPEND"], strict=True)):
        jobs.append(job(load=[f"gs://b/{folder}/f"], into="_stg.t", write=f"WRITE_{write}"))
        jobs.append(job("select * from _stg.t", into=f"d.o{turn}", read=["_stg.t"]))
    ingest(work, *(current(each | {"at": turn}) for turn, each in enumerate(jobs)))
    assert [upstreams(edges(work), f"o{n}") for n in (2, 3)] == [{"b/x"}, {"b/x", "b/y"}]


def test_tables_behind_a_definition_or_a_function(work):
    inline = current(job("select k from csv", into="d.t", default="d"))
    query = inline["protoPayload"]["metadata"]["jobChange"]["job"]["jobConfig"]["queryConfig"]
    query["tableDefinitions"] = [{"name": "csv", "sourceUris": ["gs://b/x/*.csv"]}]
    call = job("select k from d.f(1)", into="d.u", read=["d.a"], type="SELECT")
    routine = job("create procedure d.p() begin select 1; end", type="CREATE_PROCEDURE")
    report = ingest(work, inline, current(call), current(routine))
    assert edges(work) == {("t", "b/x"), ("u", "a")}
    assert "through a function" in messages(report) and "only the start" not in messages(report)


def test_another_scripts_statement_does_not_hide_an_old_script(work):
    script = job(SCRIPT, type="SCRIPT", at=9, took=8)
    ingest(work, legacy(script), legacy(job("select 2", id="script_job_other_0", at=5)))
    assert ("t", "a") in edges(work)


def test_an_entry_that_is_split_ahead_of_its_sql_is_skipped_with_a_warning(work):
    piece = current(job("insert into d.u select k from d.a", id="split"))
    del piece["protoPayload"]["metadata"]["jobChange"]["job"]["jobConfig"]
    piece["split"] = {"uid": "1", "index": 0, "totalSplits": 2}
    report = ingest(work, piece, current(job("insert into d.t select k from d.a")))
    assert names(work) == {"a", "t"} and "Logging has split an entry" in messages(report)


def test_a_small_gzip_file_that_is_cut_off_gives_the_entries_before_the_cut(work):
    jobs = (job(f"insert into d.t{n} select k from d.a", id=f"j{n}") for n in range(30))
    whole = gzip.compress("".join(f"{json.dumps(current(each))}\n" for each in jobs).encode())
    work.write("log.json.gz", whole[:-30])
    report = work.run(step("bigquery-audit", path="log.json.gz"), code=3)
    assert {"t0", "t20"} <= names(work) and "truncated" in messages(report, "failures")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("d.pay", {"table_pattern": {"deny": "p.d.pay"}}),
        ("d.pay_20240101", {"table_pattern": {"deny": r"p.d.pay_\d{8}"}}),
        ("hr.pay", {"dataset_pattern": {"deny": "hr"}}),
        ("other.hr.pay", {"project_id_pattern": {"deny": "other"}}),
    ],
)
def test_a_query_on_a_denied_table_counts_but_leaves_no_text(work, table, options):
    queries = (
        f"select a.k, x.salary from d.a as a join {table} as x using (k)",
        f"insert into {table} (salary) select k from d.a",
        "select k from d.a",
    )
    read = ["d.a", table] if table.startswith("d.") else []
    ingest(work, *(current(job(sql, read=read)) for sql in queries), **options)
    [usage] = series(work, "a", "datasetUsageStatistics")
    assert usage["totalSqlQueries"] == 3
    assert usage["topSqlQueries"] == ["select k from d.a"]
    assert len(work.urns("query")) == 1
    assert b"pay" not in work.export()


def test_a_table_that_is_fed_by_a_denied_one_keeps_that_edge_and_cites_no_query(work):
    ingest(work, current(load("pay")), table_pattern={"deny": "p.d.pay"})
    assert upstreams(edges(work), "t") == {"pay"}
    assert b"urn:li:query" not in work.export()


def test_a_script_that_ends_in_the_next_log_counts_once(work):
    sql = "select k from d.a"
    ingest(work, current(job(sql, script="whole", at=1)))
    for _ in range(2):
        ingest(work, current(job(f"{sql};", id="whole", type="SCRIPT", at=2)))
    [usage] = series(work, "a", "datasetUsageStatistics")
    assert usage["totalSqlQueries"] == 1
