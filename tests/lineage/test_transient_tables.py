"""Tables that are built under one name and put into place leave no trace in a catalog."""

import json
import re

import pytest

from ingest import Namer, Source, column, dataset
from ingest.lineage import JobExecution, QueryLog
from ingest.lineage.transient.folding import without_transient_tables
from tests.lineage.more_cases import SCHEMAS
from tests.support.lineage import catalog_edges
from tests.support.sql import all_edges, edges, follow
from tests.support.workspace import entry, messages, step, urn

DAY, START = 86_400, 1_700_000_000
BUILD = "select x as c1 from a where y > 0"
NIGHTS = {
    "dbt": (
        "postgres",
        f"""drop table if exists t__dbt_tmp cascade; create table t__dbt_tmp as ({BUILD});
        alter table t rename to t__dbt_backup; alter table t__dbt_tmp rename to t;
        drop table if exists t__dbt_backup cascade""",
    ),
    "dbt's views": (
        "postgres",
        f"""create view t__dbt_tmp as ({BUILD}); alter view t rename to t__dbt_backup;
        alter view t__dbt_tmp rename to t; drop view if exists t__dbt_backup cascade""",
    ),
    "dbt's increments": (
        "bigquery",
        f"""create or replace table t__dbt_tmp as ({BUILD});
        merge t using t__dbt_tmp s on false when not matched then insert (c1) values (s.c1);
        drop table if exists t__dbt_tmp""",
    ),
    "dbt on SQL Server": (
        "mssql",
        f"""create view t__dbt_tmp_vw as {BUILD}; select * into t__dbt_tmp from t__dbt_tmp_vw;
        drop view t__dbt_tmp_vw; exec sp_rename 't', 't__dbt_backup';
        exec sp_rename 't__dbt_tmp', 't'; drop table t__dbt_backup""",
    ),
    "dbt on ClickHouse": (
        "clickhouse",
        f"""create table t__dbt_backup engine = Log as {BUILD};
        exchange tables t__dbt_backup and t; drop table t__dbt_backup""",
    ),
    "several renames": (
        "mysql",
        f"""drop table if exists t_old; create table t_new as {BUILD};
        rename table t to t_old, t_new to t""",
    ),
    "drop and rename": (
        "postgres",
        f"""create table t_new (c1 int); insert into t_new {BUILD}; drop table t;
        alter table t_new rename to t""",
    ),
    "swap": (
        "snowflake",
        f"create or replace table t_new as {BUILD}; alter table t swap with t_new",
    ),
    "swap the other way": (
        "snowflake",
        f"create table t_new as {BUILD}; alter table t_new swap with t; drop table t_new",
    ),
    "swap with a table that is made for it": (
        "clickhouse",
        f"""create table t_new engine = Log as {BUILD};
        create or replace table t (c1 Int32) engine = Log; exchange tables t_new and t""",
    ),
    "swap by a third name": (
        "postgres",
        f"""create table t_new as {BUILD}; alter table t rename to t_mid;
        alter table t_new rename to t; alter table t_mid rename to t_new; drop table t_new""",
    ),
    "another schema": (
        "postgres",
        f"create table t_s.t as {BUILD}; drop table t; alter table t_s.t set schema public",
    ),
    "staging": (
        "redshift",
        f"""drop table if exists t_stage; create table t_stage as {BUILD};
        insert into t (c1) select c1 from t_stage; drop table t_stage""",
    ),
}
PHANTOM = re.compile(r"urn:li:dataset:\([^)]*\bt_[^)]*\)")


def nightly(script, nights=1):
    return [
        {"query": sql, "timestamp": START + night * DAY + turn, "user": "etl"}
        for night in range(nights)
        for turn, sql in enumerate(script.split(";"))
    ]


def read(work, platform, log):
    source = step("sql-queries", query_file=str(work.write("log.json", log)), platform=platform)
    schema = {} if Namer(platform).rule.parts == 2 else {"default_schema": "public"}
    source["config"] |= {"default_db": "db", **schema}
    return work.run(source, name="log")


def found_edges(work):
    def bare(name):
        return name.removeprefix("db.").removeprefix("public.")

    return {(bare(own), bare(upstream)) for own, upstream in catalog_edges(work)}


def aspects(work, name):
    return [e for e in json.loads(work.export()) if e["aspectName"] == name]


@pytest.mark.parametrize("name", NIGHTS)
def test_lineage_reaches_the_live_table_and_no_other_is_left(work, name):
    platform, script = NIGHTS[name]
    assert messages(read(work, platform, nightly(script, 3))) == ""
    exported = work.export()

    assert found_edges(work) == all_edges("t.c1 < a.x")
    assert PHANTOM.findall(exported.decode()) == []
    (lineage,) = aspects(work, "upstreamLineage")
    assert lineage["aspect"]["json"]["upstreams"][0]["properties"] == {"reads:y": "filter"}
    assert "DROP" not in {e["aspect"]["json"]["operationType"] for e in aspects(work, "operation")}


@pytest.mark.parametrize(
    "name", ["dbt", "dbt's increments", "several renames", "swap the other way", "staging"]
)
@pytest.mark.parametrize("whole_first", [True, False])
def test_a_log_that_is_cut_anywhere_gives_way_to_the_whole(work, name, whole_first):
    platform, script = NIGHTS[name]
    log = nightly(script)
    cuts = [part for at in range(1, len(log)) for part in (log[:at], log[at:])]
    for part in [log, *cuts] if whole_first else [*cuts, log]:
        read(work, platform, part)

    assert found_edges(work) == all_edges("t.c1 < a.x")
    if name.startswith("dbt"):
        assert PHANTOM.findall(work.export().decode()) == []


def test_a_rebuild_replaces_what_fed_the_table_unless_it_copies_the_table(work):
    swap = "; drop table t; alter table t_new rename to t"
    first = nightly(f"insert into t (c1) select p from b; create table t_new as {BUILD}{swap}")
    read(work, "postgres", first)
    assert found_edges(work) == all_edges("t.c1 < a.x")

    for script in (
        f"create table t_new (c1 int); insert into t_new select c1 from t{swap}",
        """alter table t rename to t_old; create table t (c1 int);
        insert into t select c1 from t_old; drop table t_old""",
    ):
        read(work, "postgres", nightly(script, 3)[-4:])
        assert found_edges(work) == all_edges("t.c1 < a.x")


def test_a_lasting_table_that_is_renamed_takes_its_lineage_along(work):
    log = nightly(f"create table t as {BUILD}")
    log.append({"query": "alter table t rename to n", "timestamp": START + 9 * DAY})
    read(work, "postgres", log)
    assert found_edges(work) == all_edges("n.c1 < a.x")


@pytest.mark.parametrize(
    ("script", "sessions"),
    [
        (f"drop table s; create table s as {BUILD}; create table t as select c1 from s", "111"),
        (f"create table s as {BUILD}; create table t as select c1 from s; drop table s", "121"),
    ],
)
def test_a_table_that_lasts_or_that_others_read_stays(work, script, sessions):
    log = nightly(script, 3)
    for turn, each in enumerate(log):
        each |= {"session_id": sessions[turn % 3], "timestamp": START + turn // 3 * 3600 + turn}
    read(work, "postgres", log)
    assert found_edges(work) == all_edges("s.c1 < a.x; t.c1 < s.c1")


def test_a_staging_table_that_the_catalog_lists_stays(work):
    table = dataset("redshift", "db.public.t_stage", columns=[column("c1")])
    work.replay([entry(table.urn, *aspect) for aspect in table.aspects.items()])
    read(work, "redshift", nightly(NIGHTS["staging"][1]))
    assert found_edges(work) == all_edges("t_stage.c1 < a.x; t.c1 < t_stage.c1")


class Jobs(Source):
    lists = False

    def read(self, ctx):
        log = nightly(NIGHTS["drop and rename"][1], 2)
        jobs = (
            JobExecution(
                e["query"], time=e["timestamp"] * 1000, job=str(n), database="db", schema="public"
            )
            for n, e in enumerate(log)
        )
        wanted = {urn(f"db.public.{name}", "bigquery") for name in "at"}
        yield from QueryLog(ctx, Namer("bigquery"), wants=wanted.__contains__).read_jobs(jobs, "X")


def test_jobs_pass_through_a_table_that_is_not_wanted(work):
    work.run(step(f"{__name__}:Jobs"))
    assert found_edges(work) == all_edges("t.c1 < a.x")


def test_an_emptied_staging_table_passes_on_only_its_new_rows():
    sql = """create table s (k int); insert into s select x from a;
        insert into t (c1) select k from s; truncate s; insert into s select p from b;
        insert into u (d1) select k from s; drop table s"""
    found = without_transient_tables(follow("postgres", sql, SCHEMAS))
    assert edges(found) == all_edges("t.c1 < a.x; u.d1 < b.p")


def test_a_procedure_that_swaps_a_table_into_place_feeds_the_live_one(work):
    body = NIGHTS["several renames"][1]
    define = {"query": f"create procedure p() begin {body}; end", "timestamp": START}
    read(work, "mysql", [define, {"query": "call p()", "timestamp": START + 1}])
    assert found_edges(work) == all_edges("t.c1 < a.x")
    assert PHANTOM.findall(work.export().decode()) == []
