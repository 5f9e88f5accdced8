"""The `sql-files` source, alone and beside the databases that its SQL makes."""

# ruff: noqa: E501

import codecs
import json
import shutil

import pytest

from ingest import Context, Namer, Run
from ingest.lineage import SqlTracer
from ingest.sources.sql_files import files
from ingest.sources.sql_files.source import SqlFilesSource
from ingest.testing import check_source
from tests.support.sql import all_edges
from tests.support.workspace import counts, messages, step, urn

SHOP = {
    "a_report.sql": "create view report as select * from totals where total > 0;",
    "marts/totals.sql": "select customer, cast(sum(amount) as numeric(12, 2)) as total\nfrom orders where state = 'paid' group by 1",
    "z/orders.sql": """-- Our orders; it's all of them.
        create table orders (
            id serial primary key,
            customer varchar(20) not null, -- who
            amount numeric(10, 2),
            state text default 'new'
        );
        comment on table orders is 'What was bought';
        comment on column orders.amount is 'In euros';""",
}


def folder(work, contents, platform="postgres", **config):
    shutil.rmtree(work.folder / "sql", ignore_errors=True)
    for name, content in contents.items():
        (work.folder / "sql" / name).parent.mkdir(parents=True, exist_ok=True)
        work.write(f"sql/{name}", content)
    names = {"default_db": "db", "default_schema": "dbo" if platform == "mssql" else "public"}
    return step("sql-files", path="sql", platform=platform, **names | config)


def aspects(work, name):
    """The aspects of that kind, by the last part of the names of the tables that are there."""
    gone = work.withdrawn()
    entries = (e for e in json.loads(work.export()) if e["entityUrn"] not in gone)
    return {last(e["entityUrn"]): e["aspect"]["json"] for e in entries if e["aspectName"] == name}


def last(dataset):
    return dataset.split(",")[1].rpartition(".")[2]


def columns(work):
    return {
        table: ", ".join(
            f"{f['fieldPath']} {f['nativeDataType']}".strip() for f in schema["fields"]
        )
        for table, schema in aspects(work, "schemaMetadata").items()
    }


def edges(work):
    def column(field):
        return f"{last(field)}.{field.rpartition(',')[2][:-1]}"

    found = set()
    for table, lineage in aspects(work, "upstreamLineage").items():
        found |= {(table, last(edge["dataset"])) for edge in lineage["upstreams"]}
        for edge in lineage.get("fineGrainedLineages", ()):
            found |= {(column(edge["downstreams"][0]), column(up)) for up in edge["upstreams"]}
    return found


def plan(work, source, code, fail_on="breaking"):
    return work.cli("plan", "-c", work.recipe(source), "--fail-on", fail_on, code=code).output


def test_files_are_traced_in_the_order_of_their_needs(work):
    assert work.run(folder(work, SHOP))["warnings"] == []
    assert columns(work) == {
        "orders": "id serial, customer varchar(20), amount numeric(10, 2), state text",
        "totals": "customer varchar(20), total DECIMAL(12, 2)",
        "report": "customer varchar(20), total DECIMAL(12, 2)",
    }
    assert edges(work) == all_edges(
        "totals.customer < orders.customer; totals.total < orders.amount;"
        "report.customer < totals.customer; report.total < totals.total"
    )
    orders, fields = work.get("orders"), work.fields("orders")
    assert orders["datasetProperties"]["description"] == "What was bought"
    assert orders["datasetProperties"]["customProperties"] == {"sql_file": "z/orders.sql"}
    assert orders["schemaMetadata"]["primaryKeys"] == ["id"]
    assert fields["amount"]["description"] == "In euros"
    assert [field["nullable"] for field in fields.values()] == [False, False, True, True]
    assert work.get("report")["viewProperties"]["viewLogic"] == SHOP["a_report.sql"][:-1]
    (edge,) = work.get("totals")["upstreamLineage"]["upstreams"]
    assert edge["properties"]["reads:state"] == "filter"


def test_it_keeps_the_contract(work):
    assert check_source(SqlFilesSource, folder(work, SHOP)["config"])


CASES = {
    "migrations": ("postgres", {
        "V10__swap.sql": "create table t_new as select k, w as v2 from t; drop table t cascade; alter table t_new rename to t;",
        "V2__more.sql": "alter table t add column w text, drop column old, alter column k type bigint; alter table a rename column x to y;\n"
            "create view gone as select k from t; insert into t (k, w) select id, y from a;",
        "V1__start.sql": "create table a (id int, x text); create table t (k int, old int); create view early as select * from a; select setval('s', 1);",
        "V1_1__grow.sql": "alter table a add z int; alter table a alter z set not null; create table if not exists a (other int);",
        "U2__more.sql": "drop table a",
        "R__views.sql": "create or replace view late as select * from a",
    }, {"a": "id int, y text, z int", "t": "k bigint, v2 text", "early": "id int, x text", "late": "id int, y text, z int"},
        "t.k < a.id; t.v2 < a.y; early.id < a.id; early.x < a.y; late.id < a.id; late.y < a.y; late.z < a.z"),
    "up and down": ("postgres", {
        "001_a.up.sql": "create table a (x int)", "001_a.down.sql": "drop table a",
        "002_b/up.sql": "create table b (x int); create table c (x int)", "002_b/down.sql": "drop table b",
        "003_c.sql": "-- +goose Up\ndrop table c; create table old.d (x int); drop schema old cascade;\n-- +goose Down\ncreate table c (x int);",
    }, {"a": "x int", "b": "x int"}, ""),
    "numbers that are no order": ("postgres", {
        "01_v.sql": "select * from t", "02_t.sql": "create table t (x int)", "03_t.sql": "alter table t add y int",
    }, {"t": "x int, y int", "v": "x int, y int"}, "v.x < t.x; v.y < t.y"),
    "files that need each other": ("postgres", {
        "a.sql": "create view v1 as select * from t2; create table t1 (x int); create view v0 as select * from t0; create table t0 (z int)",
        "b.sql": "create view v2 as select * from t1; create table t2 (y int)",
        "alter.sql": "alter table t2 add y2 int",
    }, {"t0": "z int", "t1": "x int", "t2": "y int, y2 int", "v0": "z int", "v1": "y int, y2 int", "v2": "x int"},
        "v0.z < t0.z; v1.y < t2.y; v1.y2 < t2.y2; v2.x < t1.x"),
    "one scratch name in two files": ("postgres", {
        "a.sql": "create table s (p int, q int)",
        "b.sql": "create table tmp as select p from s; create table b as select * from tmp; drop table tmp",
        "c.sql": "drop table if exists tmp; create table tmp as select q from s; create table c as select * from tmp; drop table tmp",
    }, {"s": "p int, q int", "b": "p int", "c": "q int"}, "b.p < s.p; c.q < s.q"),
    "loads, routines and triggers": ("postgres", {
        "load.sql": "insert into t select * from a; insert into elsewhere (e) select x from a",
        "routines.sql": """create procedure p() language plpgsql as $$ begin truncate u; insert into u select x from a; drop table a; end $$;
            create function f() returns trigger language plpgsql as $$ begin insert into log values (new.c); return new; end $$;
            create trigger g after insert on t for each row execute function f()""",
        "tables.sql": "create table a (x int); create table t (c int); create table u (like t); create table log (was int) partition by list (was); create table log1 partition of log default",
    }, {"a": "x int", "t": "c int", "u": "c int", "log": "was int"}, "t.c < a.x; u.c < a.x; log.was < t.c; elsewhere.e < a.x"),
    "a table and its query": ("bigquery", {
        "db/public/t/query.sql": "declare n int64 default 1; create temp function f(v int64) as (v + n); select f(x) as c from a",
        "db/public/t/checks.sql": "select count(*) as n from public.t",
        "db/public/v/view.sql": "select c from `db.public.t`",
        "ddl.sql": "create table public.t (c int64 options (description = 'C'), d date) partition by d; create table public.a (x int64)",
    }, {"a": "x int64", "t": "c int64, d date", "v": "c int64"}, "t.c < a.x; v.c < t.c"),
    "SQL Server's tools": ("mssql", {
        "dbo.T.Table.SQL": """USE [db]\nGO\nSET ANSI_NULLS ON\nGO\nCREATE TABLE [dbo].[T](\n[Id] [int] IDENTITY(1,1) NOT NULL,\n[Old] [nvarchar](max) NULL,\n[A] int, [B] int,
            CONSTRAINT [PK_T] PRIMARY KEY CLUSTERED ([Id] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY]\n) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]\nGO
            ALTER TABLE [dbo].[T] ADD CONSTRAINT [DF] DEFAULT ((0)) FOR [A]\nGO\nALTER TABLE [dbo].[T] WITH CHECK ADD CONSTRAINT [FK] FOREIGN KEY([A]) REFERENCES [dbo].[T] ([Id])\nGO
            ALTER TABLE [dbo].[T] CHECK CONSTRAINT [FK]\nGO\nALTER TABLE T DROP COLUMN A, B\nALTER TABLE T ADD C int, D date\nALTER TABLE T ALTER COLUMN C bigint NOT NULL
            EXEC sp_rename 'dbo.T.Old', 'Name', 'COLUMN'\nGO""",
        "dbo.A.View.sql": "IF OBJECT_ID('A') IS NOT NULL DROP VIEW A\nGO\nCREATE VIEW [dbo].[A] AS\nWITH k AS (SELECT id, name FROM t) SELECT * FROM k\nGO",
    }, {"T": "Id int, Name nvarchar(max), C bigint, D date", "A": "Id int, Name nvarchar(max)"}, "A.Id < T.Id; A.Name < T.Name"),
    "mysqldump": ("mysql", {
        "dump.sql": """/*!40101 SET NAMES utf8 */;\nDROP TABLE IF EXISTS `t`;\nCREATE TABLE `t` (`id` int(11) NOT NULL AUTO_INCREMENT, `key` enum('a','b') DEFAULT NULL, PRIMARY KEY (`id`), KEY `k` (`key`)) ENGINE=InnoDB;
            LOCK TABLES `t` WRITE; INSERT INTO `t` VALUES (1,'a'); UNLOCK TABLES;
            ALTER TABLE t CHANGE `key` kind char(1), ADD n int FIRST, ADD INDEX i (n), MODIFY id bigint AFTER kind;
            /*!50001 CREATE ALGORITHM=UNDEFINED */\n/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */\n/*!50001 VIEW `v` AS select `t`.`id` AS `id` from `t` */;""",
    }, {"t": "n int, kind char(1), id bigint", "v": "id bigint"}, "v.id < t.id"),
    "Snowflake": ("snowflake", {
        "t.sql": "use schema public; create or replace transient table t (id number(38,0) comment 'Key', \"Mixed\" varchar) comment = 'T'",
        "v.sql": "create or replace secure view v (k comment 'K') comment = 'V' as select id from t",
    }, {"t": "id number(38,0), mixed varchar", "v": "k number(38,0)"}, "v.k < t.id"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_tables_are_as_if_the_files_had_been_run(work, case):
    platform, contents, expected, answer = CASES[case]
    source = folder(work, contents, platform)
    assert work.run(source)["warnings"] == []
    assert columns(work) == expected
    assert edges(work) == all_edges(answer)
    plan(work, source, 0, "change")


@pytest.mark.parametrize(
    ("platform", "sql"),
    [
        ("mysql", "create table t (c int comment 'It''s C') comment = 'T'"),
        ("hive", "create table t (c int comment \"It's C\") comment 'T' partitioned by (d string)"),
        ("bigquery", "create table t (c int64 options (description = \"It's C\")) options (description = '''T''')"),
        ("mssql", "create table t (c int)\nexec sp_addextendedproperty 'MS_Description', 'T', 'SCHEMA', dbo, 'TABLE', t\nexec sys.sp_addextendedproperty @name=N'MS_Description', @value=N'It''s C', @level0type=N'SCHEMA', @level0name=N'dbo', @level1type=N'TABLE', @level1name=N't', @level2type=N'COLUMN', @level2name=N'c'"),
    ],
)  # fmt: skip
def test_comments_become_descriptions(work, platform, sql):
    work.run(folder(work, {"t.sql": sql}, platform))
    assert work.get("t")["datasetProperties"]["description"] == "T"
    assert work.fields("t")["c"]["description"] == "It's C"


def test_a_cycle_and_a_table_made_twice_are_reported(work):
    contents = {
        "a.sql": "create view a as select x from b",
        "b.sql": "create view b as select x from a",
        "t1.sql": "create table t as select x from a",
        "t2.sql": "create table t as select x from b",
    }
    found = messages(work.run(folder(work, contents)))
    assert "b.sql:1: it is in a cycle with db.public.a" in found
    assert "t2.sql:1: db.public.t is made by t1.sql too" in found
    assert edges(work) == all_edges("a.x < b.x; b.x < a.x; t.x < a.x b.x")


def test_a_long_chain_in_the_wrong_order_is_followed(work):
    views = (f"create view v{n} as select * from v{n + 1};" for n in range(1200))
    source = folder(work, {"all.sql": "".join(views) + "create table v1200 (x int)"})
    entries = work.to_file(source)
    assert sum(entry["aspectName"] == "schemaMetadata" for entry in entries) == 1201


def test_a_pull_request_that_drops_a_column_or_a_file_is_breaking(work):
    work.run(folder(work, SHOP))
    plan(work, folder(work, SHOP), 0, "change")
    without_state = SHOP["z/orders.sql"].replace(",\n            state text default 'new'", "")
    output = plan(work, folder(work, SHOP | {"z/orders.sql": without_state}), 4)
    assert "hits db.public.totals (postgres table; filter)" in output
    output = plan(work, folder(work, SHOP | {"9_drop.sql": "alter table orders drop amount"}), 4)
    assert "hits db.public.report.total" in output
    rest = {name: sql for name, sql in SHOP.items() if "totals" not in name}
    output = plan(work, folder(work, rest), 4)
    assert "! db.public.totals (postgres) is removed" in output
    assert "hits db.public.report" in output
    plan(work, folder(work, SHOP | {"more.sql": "alter table orders add note text"}), 0)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("select customer,\nfrom where (", "marts/totals.sql:2: it does not parse"),
        ("<<<<<<< HEAD\nselect customer from orders", "marts/totals.sql:1"),
        ("select 'customer from orders", "never closed"),
        ("create table totals (customer text total int)", "does not parse"),
        (b"select caf\xe9 from orders", "line 1 is not UTF-8"),
        ("select customer from {{ table }}", "no value for table"),
        ("select customer from ${table}", "no value for table"),
        ("select 1 " + " " * 5000, "it is over"),
    ],
    ids=range(8),
)
def test_a_bad_file_keeps_its_tables_and_passes_no_check(work, monkeypatch, content, problem):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4000)
    work.run(folder(work, SHOP))
    before, source = work.export(), folder(work, SHOP | {"marts/totals.sql": content})
    plan(work, source, 3)
    assert problem in messages(work.run(source, code=3), "failures")
    assert work.export() == before


def test_a_migration_that_cannot_be_read_keeps_what_it_altered(work):
    contents = {"1_t.sql": "create table t (a int)", "2_b.sql": "alter table t add b int"}
    contents["v.sql"] = "create view v as select * from t"
    work.run(folder(work, contents))
    before = work.export()
    for _ in range(2):
        work.run(folder(work, contents | {"2_b.sql": b"\xff\xff"}), code=3)
        assert work.export() == before


@pytest.mark.parametrize(
    "change",
    [
        {"a_report.sql": "create view report as select * from unknown"},
        {"teardown.sql": "drop view report"},
        {"b.sql": "do $$ begin execute format('alter table orders drop %I', f()); end $$"},
    ],
)
def test_a_plan_fails_only_while_what_cannot_be_told_is_new(work, change):
    work.run(folder(work, SHOP))
    source = folder(work, SHOP | change)
    plan(work, source, 3)
    assert work.run(source)["warnings"]
    assert "total" in work.fields("report")
    plan(work, source, 0)


def test_patterns_leave_out_files_and_tables(work):
    contents = SHOP | {"tests/check.sql": "not sql"}
    work.run(folder(work, contents, file_pattern={"deny": "tests/"}, view_pattern={"deny": ".*"}))
    assert columns(work).keys() == {"orders", "totals"}
    work.run(folder(work, contents, file_pattern={"allow": "z/"}))
    assert columns(work).keys() == {"orders", "totals"}


def test_templates_are_filled_from_the_recipe(work):
    contents = {
        "a.sql": """{% from 'macros/m.sql' import twice %}create view {{ names.view }} as
            select {% for c in cols %}{{ twice(c) }}, {% endfor %}'{{ ds }}' as day from {% include 'part.sql' %}
            {% if is_init() %}where false{% endif %}""",
        "macros/m.sql": "{% macro twice(c) %}{{ c }} * 2 as {{ c }}{% endmacro %}",
        "part.sql": "t",
        "t.sql": "create table ${schema}.t (x int, y ${kind:-int}, g int[] default '{{1,2},{3,4}}')",
        "u.sql": 'create view :"schema".u as select x::text from {schema}.t',
    }
    variables = {"names": {"view": "v"}, "cols": ["x", "y"], "schema": "public", "is_init": False}
    assert work.run(folder(work, contents, variables=variables))["warnings"] == []
    assert columns(work) == {"t": "x int, y int, g int[]", "u": "x TEXT", "v": "x, y, day"}
    assert edges(work) == all_edges("v.x < t.x; v.y < t.y; u.x < t.x")


def test_a_template_is_kept_within_its_sandbox(work):
    work.write("outside.sql", "select 1 as secret")
    contents = {
        "a.sql": "{{ cycler.__init__.__globals__.keys() | list }}",
        "b.sql": "{% include '../outside.sql' %}",
        "c.sql": "{{ 'x' * 10000000000 }}",
        "d.sql": "{{ 9 ** (9 ** 9) }}",
        "e.sql": "{% if missing %}select 1{% endif %}",
        "t.sql": "create table {{ 't' }} (x int)",
    }
    (failure,) = work.run(folder(work, contents), code=3)["failures"]
    assert (failure["message"], failure["count"]) == ("A template cannot be rendered", 5)
    assert columns(work) == {"t": "x int"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"-- Café\n{text}\n\x1a".encode("cp1252"),
    ],
    ids=["BOM", "UTF-16", "UTF-16BE", "CR", "cp1252"],
)
def test_files_are_read_as_people_save_them(work, saved):
    clean = work.to_file(folder(work, SHOP))
    again = work.to_file(folder(work, {name: saved(sql) for name, sql in SHOP.items()}))
    assert [e["aspect"] for e in again] == [e["aspect"] for e in clean]


def test_hidden_folders_and_links_are_not_followed(work):
    source = folder(
        work, {"t.SQL": "create table t (x int)", ".git/u.sql": "create table u (x int)"}
    )
    work.write("other/o.sql", "create table o (x int)")
    (work.folder / "sql/loop").symlink_to(work.folder / "sql")
    (work.folder / "sql/out").symlink_to(work.folder / "other")
    assert messages(work.run(source)) == "A link leads out of the folder, and is not followed: out"
    assert columns(work) == {"t": "x int"}


def test_a_wrong_path_is_an_error(work):
    source = folder(work, {"notes.txt": ""})
    assert "has no .sql file" in work.run(source, code=1)["error"]
    source["config"]["path"] = "elsewhere"
    assert "There is no folder" in work.run(source, code=1)["error"]


TYPES = {
    "postgres": "id serial primary key, a int, b varchar(20), c numeric(9), d timestamptz, e bool, f float, g int8[], h char, i timestamp(3), j decimal(5, 2), k jsonb, l time, m uuid, n double precision, o int2, p mood, q interval, r varbit(3), s bytea, u timestamp(2) with time zone, v timetz, w varchar, x float4, y float(10), z int array, aa bigserial, ab text[][], ac character varying(4)[], ad inet, ae public.mood",
    "mariadb": "id int unsigned primary key, a integer, b varchar(20) character set latin1, c numeric(9), d datetime, e bool, f double, g enum('x', 'y'), h char, i decimal, j bigint, k json, l tinyint(1), m text, n bigint(20) unsigned, o float, p timestamp null, q int(5) zerofill, r set('a', 'b'), s dec(4, 1), u bit, v nvarchar(5), x double precision, y year",
}


@pytest.mark.parametrize("kind", TYPES)
def test_beside_the_database_only_real_changes_show(work, request, kind):
    server, platform = request.getfixturevalue(kind), kind.replace("mariadb", "mysql")
    contents = {
        "t.sql": f"create table t ({TYPES[kind]})",
        "u.sql": "create table u (t_a int)",
        "v.sql": "create view v as select a, b, a + 1 as next, cast(c as char(3)) as short from t where j > 0",
    }
    if kind == "postgres":
        contents = {"types.sql": "create type mood as enum ('good')"} | contents
    server.sql(";".join(contents.values()))
    work.run(step(platform, **server.config), name="warehouse")
    names = {"default_db": server.config["database"]}
    names["default_schema"] = "public" if kind == "postgres" else None
    before = columns(work)

    def proposed(**changes):
        changed = {f"{name}.sql": sql for name, sql in changes.items()}
        found = {name: sql for name, sql in (contents | changed).items() if sql}
        return folder(work, found, platform, **names)

    plan(work, proposed(), 0)
    assert work.run(proposed())["warnings"] == []
    assert columns(work) == before
    assert counts(work.run(step(platform, **server.config), name="warehouse"))[:2] == (0, 0)
    plan(work, proposed(), 0, "change")
    plan(work, proposed(t=contents["t.sql"].replace("(id", "(added int, id")), 0)
    assert "1 breaking" in plan(
        work, proposed(v=contents["v.sql"].replace("a + 1 as next,", "")), 4
    )
    output = plan(work, proposed(t=contents["t.sql"].replace(" j ", " renamed ")), 4)
    assert "1 breaking" in output
    assert ".v (" in output
    assert "2 breaking" in plan(work, proposed(t=contents["t.sql"].replace("(20)", "(9)")), 4)
    assert "t_a" in plan(work, proposed(u=None), 4)
    assert "t_a" in plan(work, proposed(u=None, w="alter table u drop t_a, add other int"), 4)


def test_urns_follow_the_options(work):
    work.run(folder(work, SHOP, platform_instance="eu"))
    assert urn("eu.db.public.orders", "postgres") in work.urns()
    assert work.get("orders")["schemaMetadata"]["schemaName"] == "db.public.orders"


def test_beside_sqlite_only_real_changes_show(work):
    contents = {
        "t.sql": "create table t (id integer primary key, a int not null, b varchar(9), c, d decimal(5,2), e datetime, f double, g bool, h string references t (b))",
        "v.sql": "create view v as select a, cast(b as text) as b, count(*), max(d) as top from t where e > 0",
        "w.sql": "create table w as select id, b, g from t",
    }
    work.sql(";".join(contents.values()))
    warehouse, names = (
        step("sqlite", path="shop.db"),
        {"default_db": None, "default_schema": "main"},
    )
    work.run(warehouse, name="warehouse")
    before, source = columns(work), folder(work, contents, "sqlite", **names)
    plan(work, source, 0)
    assert work.run(source)["warnings"] == []
    assert columns(work) == before | {"v": "a INT, b TEXT, count(*), top"}
    work.run(warehouse, name="warehouse")
    plan(work, source, 0, "change")
    contents["t.sql"] = contents["t.sql"].replace(" e datetime,", "")
    assert "main.v (sqlite view; filter)" in plan(
        work, folder(work, contents, "sqlite", **names), 4
    )


@pytest.mark.parametrize(
    ("platform", "one", "other", "is_same"),
    [
        ("postgres", "int", "bigint", False),
        ("postgres", "varchar(9)", "text", False),
        ("postgres", "timestamp", "timestamptz", False),
        ("postgres", "int[]", "int", False),
        ("mysql", "int", "int unsigned", False),
        ("mysql", "datetime", "timestamp", False),
        ("mssql", "varchar(9)", "nvarchar(9)", False),
        ("snowflake", "int", "NUMBER(38,0)", True),
        ("snowflake", "string", "VARCHAR(16777216)", True),
        ("bigquery", "struct<a int64>", "STRUCT<a INTEGER>", True),
        ("bigquery", "struct<a int64>", "struct<b int64>", False),
        ("bigquery", "bool", "BOOLEAN", True),
        ("bigquery", "datetime", "timestamp", False),
    ],
)
def test_only_spellings_of_one_type_are_the_same(platform, one, other, is_same):
    tracer = SqlTracer(Context(Run("run", "writer")), Namer(platform))
    assert tracer.same_type(one, other) == is_same
