"""Model-written, model-labelled statements of many dialects, over the tables of `more_cases`.

Answers are written as there. In `MOVES`, they give only table edges.
"""

# ruff: noqa: E501

MOVES = [
    ("tsql", "ALTER TABLE a SWITCH PARTITION 3 TO t PARTITION 3", "t < a"),
    ("tsql", "alter table [a] switch to [t] with (wait_at_low_priority (max_duration = 1 minutes))", "t < a"),
    ("tsql", "alter table a switch partition $partition.f(5) to t", "t < a"),
    ("redshift", "ALTER TABLE t APPEND FROM a IGNOREEXTRA", "t < a"),
    ("postgres", "SELECT SWAP_PARTITIONS_BETWEEN_TABLES('other.a', 1, 2, 't')", "t < other.a"),
    ("postgres", "select move_partitions_to_table('a', '2020', '2021', 't', true)", "t < a"),
    ("postgres", "select copy_table('a', 'n')", "n < a"),
    ("postgres", "alter table only t attach partition a for values from (1) to (2)", "t < a"),
    ("postgres", "alter table a inherit t", "t < a"),
    ("hive", "alter table t exchange partition (ds='1', hr='2') with table a", "t < a"),
    ("oracle", "alter table t exchange partition p1 with table a including indexes without validation", "t < a"),
    ("mysql", "ALTER TABLE `t` EXCHANGE PARTITION p0 WITH TABLE `a`", "t < a"),
    ("clickhouse", "alter table t on cluster '{c}' replace partition 202401 from a", "t < a"),
    ("clickhouse", "alter table t attach partition tuple() from a", "t < a"),
    ("clickhouse", "alter table a move partition id '1' to table t", "t < a"),
    ("clickhouse", "create table n on cluster c as a engine = Distributed(c, currentDatabase(), a, rand())", "n < a"),
    ("clickhouse", "create table n clone as a", "n < a"),
    ("clickhouse", "create table n as a engine = Memory", ""),
    ("clickhouse", "alter table n modify query select x from a", "n < a"),
    ("clickhouse", "alter table t update c1 = 1 where c2 in (select x from a)", "t < a"),
    ("teradata", "create table n as a with no data", ""),
    ("teradata", "replace view n as select x from a", "n < a"),
    ("teradata", "locking row for access insert into u select x, y from a", "u < a"),
    ("bigquery", "create snapshot table `db.public.n` clone a for system_time as of timestamp_sub(current_timestamp(), interval 1 hour) options (expiration_timestamp = timestamp '2030-01-01')", "n < a"),
    ("bigquery", "create or replace table n copy a", "n < a"),
    ("bigquery", "create table if not exists n clone a", "n < a"),
    ("databricks", "create or replace table n deep clone a version as of 3", "n < a"),
    ("snowflake", "create table n clone a at (offset => -60)", "n < a"),
    ("snowflake", "create or replace stream n copy grants on table a append_only = true", "n < a"),
    ("tsql", "create synonym n for a", "n < a"),
    # Renames
    ("postgres", "alter materialized view if exists a rename to n", "n < a"),
    ("postgres", "alter view other.a rename to n", "other.n < other.a"),
    ("postgres", "alter table a set schema other", "other.a < a"),
    ("postgres", "alter table a rename x to k; create table n as select k from a", "n < a"),
    ("postgres", "alter table a, b rename to m, n", "m < a; n < b"),
    ("mysql", "alter table a add column k int, rename as n", "n < a"),
    ("mysql", "rename table a to m, m to n, b to other.b", "n < a; other.b < b"),
    ("mysql", "rename table a to z, b to a, z to b", "b < a"),
    ("oracle", "rename a to n", "n < a"),
    ("snowflake", "alter table if exists t swap with a", "t < a"),
    ("clickhouse", "insert into t select x from a, system.numbers", "t < a"),
    ("clickhouse", "exchange tables a and t on cluster c", "t < a"),
    ("tsql", "EXEC sp_rename 'other.a', 'n'", "other.n < other.a"),
    ("tsql", "execute sys.sp_rename @newname = N'n', @objname = N'[a]', @objtype = 'OBJECT'", "n < a"),
    ("tsql", "exec sp_rename 'a.i', 'j', 'INDEX'; exec sp_rename 'a', 'n', 'OBJECT'", "n < a"),
    ("tsql", "alter schema other transfer object::a", "other.a < a"),
    # Files
    ("snowflake", "COPY INTO t (c1) FROM (SELECT $1 FROM @inbox/trips/) FILE_FORMAT = (TYPE = CSV)", "t < inbox"),
    ("snowflake", "copy into t from @other.\"In\"/2026/01/05/a.csv pattern = '.*'", "t < other.in"),
    ("snowflake", "copy into t from '@inbox/a b/'", "t < inbox"),
    ("snowflake", "copy into n from @n", "n < @n"),
    ("snowflake", "copy into identifier('t') from @inbox", "t < inbox"),
    ("spark", "create temporary view s using csv options (path 's3://l/A'); insert into u select 1, 2 from s", "u < s3:l/A"),
    ("mysql", "alter algorithm = merge view n as select x from a", "n < a"),
    ("tsql", "create table n as clone of a", "n < a"),
    ("snowflake", "copy into t from @%t", "t < %t"),
    ("snowflake", "copy into t from 's3://l/A/' credentials = (aws_secret_key = 'k'); copy into t from 's3://l/B/' credentials = (aws_secret_key = 'k')", "t < s3:l/A s3:l/B"),
    ("snowflake", "create pipe p auto_ingest = true as copy into t from @inbox", "t < inbox"),
    ("snowflake", "create or replace stage inbox url = 's3://l/A/' storage_integration = i", "inbox < s3:l/A"),
    ("snowflake", "create temporary stage s1; copy into t from @s1", ""),
    ("snowflake", "copy into @outbox/x from (select x from a) header = true", "outbox < a"),
    ("snowflake", "copy into 'azure://c.blob.core.windows.net/l/A' from a", "abs:l/A < a"),
    ("snowflake", "create external table n (k int as (value:k::int)) with location = @inbox/x/ file_format = (type = json)", "n < inbox"),
    ("redshift", "copy t (c1, c2) from 's3://l/A/part' iam_role 'r' format as json 's3://l/paths.json'", "t < s3:l/A/part"),
    ("redshift", "unload ('select x from a where y = ''k''') to 's3://l/A/' iam_role 'r' parquet", "s3:l/A < a"),
    ("redshift", "unload ($$select x from a$$) to 's3://l/A/'", "s3:l/A < a"),
    ("redshift", "create external table n (k int) row format delimited fields terminated by '|' stored as textfile location 's3://l/A/'", "n < s3:l/A"),
    ("athena", "unload (select x from a) to 's3://l/A/' with (format = 'JSON')", "s3:l/A < a"),
    ("postgres", "copy t (c1) from '/in/t.csv' with (format csv)", "t < file:/in/t.csv"),
    ("postgres", "copy a (x) to '/out/a.csv' csv header", "file:/out/a.csv < a"),
    ("postgres", "copy t from stdin; copy a to stdout", ""),
    ("postgres", "export to parquet (directory = 's3://l/A') over (partition by x) as select x from a", "s3:l/A < a"),
    ("duckdb", "copy (select x from a) to 'out.parquet' (format parquet)", "file:out.parquet < a"),
    ("databricks", "copy into t from (select k from 'abfss://l@c.dfs.core.windows.net/A') fileformat = csv", "t < abs:l/A"),
    ("spark", "create table n using parquet options (path 's3a://l/A')", "n < s3:l/A"),
    ("trino", "create table n (k int) with (format = 'ORC', external_location = 's3://l/A')", "n < s3:l/A"),
    ("hive", "create external table if not exists n (location string) partitioned by (d string) location '/w/A'", "n < hdfs:/w/A"),
    ("hive", "create external table n (location string comment 'x')", ""),
    ("hive", "alter table t add if not exists partition (d='1') location 's3://l/A/d=1'", "t < s3:l/A"),
    ("hive", "load data local inpath '/in/t.txt' overwrite into table t partition (d='1')", "t < file:/in/t.txt"),
    ("hive", "insert overwrite directory '/w/A' select x from a", "hdfs:/w/A < a"),
    ("hive", "export table a partition (d='1') to '/w/A'; import table n from '/w/A'", "hdfs:/w/A < a; n < hdfs:/w/A"),
    ("mysql", "load data low_priority local infile 't.csv' replace into table t fields terminated by ',' (c1, @k)", "t < file:t.csv"),
    ("mysql", "select x, y into outfile '/out/a.csv' fields terminated by ',' from a", "file:/out/a.csv < a"),
    ("mysql", "select x from a into outfile '/out/a.csv'", "file:/out/a.csv < a"),
    ("tsql", "bulk insert t from 'C:\\in\\t.csv' with (firstrow = 2)", "t < file:C:/in/t.csv"),
    ("tsql", "copy into t from 'https://c.blob.core.windows.net/l/A/*.csv' with (file_type = 'CSV')", "t < abs:l/A"),
    ("bigquery", "load data overwrite t (c1 int64) from files (format = 'CSV', uris = ['gs://l/A/*.csv', 'gs://l/B/b.csv'])", "t < gcs:l/A gcs:l/B"),
    ("bigquery", "load data into temp table s from files (uris = ['gs://l/A/*']); delete from t where true; insert into t (c1) select 1 from s", "t < gcs:l/A"),
    ("bigquery", "export data options (uri = 'gs://l/A/*.csv', format = 'CSV') as select x from a", "gcs:l/A < a"),
    ("bigquery", "create or replace external table n with connection `us.c` options (format = 'CSV', uris = ['gs://l/A/*'])", "n < gcs:l/A"),
    ("clickhouse", "insert into function s3('https://l.s3.amazonaws.com/A/a.csv', 'k', 's') select x from a", "s3:l/A < a"),
    ("clickhouse", "insert into t from infile 't.csv' format CSV", "t < file:t.csv"),
    ("clickhouse", "create table n (k Int32) engine = S3('s3://l/A/*', 'CSV')", "n < s3:l/A"),
]  # fmt: skip

COLUMNS = [
    ("clickhouse", "CREATE MATERIALIZED VIEW n TO t AS SELECT x AS c2 FROM a", "n.c2 < a.x; t.c2 < a.x"),
    ("clickhouse", "create materialized view if not exists n on cluster c refresh every 1 hour append to t (c2 Int32) as select x as c2 from a", "n.c2 < a.x; t.c2 < a.x"),
    ("snowflake", "CREATE TASK k WAREHOUSE = w SCHEDULE = '60 MINUTE' WHEN system$stream_has_data('s') AS INSERT INTO t (c1) SELECT x FROM a", "t.c1 < a.x"),
    ("snowflake", "alter task k modify as merge into t using a on c1 = id when matched then update set c2 = x", "t.c2 < a.x"),
    ("snowflake", "create or replace dynamic table n (k) target_lag = '1 minute' warehouse = w as select x from a", "n.k < a.x"),
    ("snowflake", "create stream s on table u; insert into t (c1) select d2 from s where metadata$action = 'INSERT'", "s.d1 < u.d1; s.d2 < u.d2; t.c1 < s.d2"),
    ("postgres", "explain (analyze, buffers) insert into t (c1) select x from a", "t.c1 < a.x"),
    ("postgres", "explain analyze verbose create table n as select x from a", "n.x < a.x"),
    ("postgres", "create table n (like u); alter table u attach partition n default", "u.d1 < n.d1; u.d2 < n.d2"),
    ("tsql", "merge top (5) percent t with (holdlock) as z using a with (nolock) on id = c1 when matched then update set c2 += x when not matched by target then insert default values when not matched by source then delete option (recompile)", "t.c2 < a.x"),
    ("tsql", "insert into u (d1) select c2 from (merge t z using a on id = c1 when matched then update set c2 = x output inserted.c2) as r", "t.c2 < a.x; u.d1 < t.c2; u < a"),
    ("tsql", "with s as (select * from a) merge into t using s on id = c1 when matched then update set c2 = x output $action, s.y into [public].n (kind, k)", "t.c2 < a.x; n.k < a.y; n < t"),
    ("tsql", "insert into u select k, k from (delete top (1) from t output deleted.c3) as r (k)", "u.d1 < t.c3; u.d2 < t.c3"),
    ("tsql", "insert into t with (tablock) (c1) output inserted.c1 into u (d2) select x from a", "t.c1 < a.x; u.d2 < t.c1; u < a"),
    ("tsql", "update top (5) t set c1 = 1 output deleted.c1, inserted.c2 into u", "u.d1 < t.c1; u.d2 < t.c2"),
    ("tsql", "delete u output deleted.*, 1 into t where d1 = 1", "t.c1 < u.d1; t.c2 < u.d2"),
    ("tsql", "declare @s table (k int primary key, j varchar(9)); insert @s select x, y from a; update @s set j = p from @s join b on id = k; insert into u select z.k, j from @s z", "u.d1 < a.x; u.d2 < a.y b.p"),
    ("tsql", "with r as (select c1, c2 as k from t) merge r using a on c1 = id when matched then update set k = x", "t.c2 < a.x"),
    ("tsql", "with r as (select c1, c2 as k from t) update r set k = x from r join a on c1 = id", "t.c2 < a.x"),
    ("tsql", "exec sp_rename 'u.d1', 'k'; exec sp_rename 'u.d2', j, 'COLUMN'; insert into u select x, y from a", "u.k < a.x; u.j < a.y"),
    ("tsql", "declare @s as table (k int); delete from t output deleted.c2 into @s; insert into u (d1) select k from @s", "u.d1 < t.c2"),
]  # fmt: skip

# These give neither an edge nor a warning.
QUIET = {
    "postgres": """begin; commit; set statement_timeout = 5; vacuum (analyze) a; analyze a; grant select, insert on a to r
        ; create unique index concurrently i on a (x); alter index i rename to j; drop index i; create schema if not exists s
        ; create sequence s; create extension e; create type m as enum ('a'); create role r; alter role r set x = 1
        ; alter default privileges grant select on tables to r; create policy p on a for select using (true)
        ; create publication p for table a; create database d template template0; comment on table a is 'x'
        ; alter table a owner to r; alter table a enable row level security; alter table a alter column x set not null
        ; alter table a set (fillfactor = 70); alter table a replica identity full; alter table a validate constraint c
        ; alter table a add constraint c check (x > 0) not valid; alter table a rename constraint c to d
        ; alter table t detach partition a; create table n partition of t default; lock table a in access exclusive mode
        ; explain insert into t select * from a; explain (analyze false) delete from a; explain analyze select x from a
        ; refresh materialized view concurrently a; reindex table a; load 'auto_explain'; alter system set x = 1
        ; create statistics s on x, y from a; drop materialized view if exists a, b cascade; reassign owned by r to s""",
    "mysql": """set names utf8mb4; lock tables a write; unlock tables; flush privileges; optimize table a; check table a
        ; alter table a engine = InnoDB; alter table a disable keys; alter table a convert to character set utf8mb4
        ; alter table a rename index i to j; alter table a change x z int; alter table a truncate partition p
        ; create user u; rename user u to v; create database d; start transaction; show create table a""",
    "tsql": """set nocount on; begin tran; update statistics a; dbcc checkdb; create clustered columnstore index i on a
        ; alter index all on a rebuild; alter table a nocheck constraint all; alter table a with check add constraint c check (x > 0)
        ; deny select on a to r; create partition function f (int) as range left for values (1); alter database d set recovery simple""",
    "snowflake": """alter session set query_tag = 'x'; alter warehouse w resume; create file format f type = csv; create stage s
        ; alter task k resume; alter pipe p refresh; drop task k; drop stream s; list @s; remove @s; use role r
        ; alter table a cluster by (x); alter table a set tag k = 'v'; alter dynamic table a suspend; alter dynamic table a refresh
        ; create masking policy p as (v string) returns string -> v; create or replace transient schema s; undrop table a""",
    "bigquery": """create schema s options (location = 'US'); alter table a set options (description = 'x'); create search index i on a (all columns)
        ; create row access policy p on a grant to ('user:x') filter using (x = 1); drop snapshot table a; drop schema s cascade""",
    "databricks": """optimize a zorder by (x); msck repair table a; refresh table a; alter table a set tblproperties ('k' = 'v')
        ; create catalog c; create table n (location string, path string) using delta; set spark.sql.x = 1; describe history a""",
    "clickhouse": """system flush logs; optimize table a final; alter table a drop partition 1; alter table a delete where x = 1
        ; create table n (k Int32) engine = MergeTree order by k; alter table a modify ttl x + 1""",
}  # fmt: skip

# These may move data in a way that cannot be told.
WARNED = [
    ("postgres", "create subscription s connection 'host=h' publication p"),
    ("postgres", "create rule r as on insert to a do also insert into t values (new.x)"),
    ("postgres", "create foreign table n (k int) server s"),
    ("postgres", "create database d template prod"),
    ("postgres", "alter schema s rename to z"),
    ("postgres", "alter table t absorb a"),
    ("postgres", "create gadget g"),
    ("postgres", "create table n as execute p (1)"),
    ("postgres", "refresh materialized view unheard_of"),
    ("postgres", "copy t from program 'curl x'"),
    ("postgres", "import foreign schema s from server z into public"),
    ("postgres", "vacuum a insert into t select * from a"),
    ("redshift", "copy t from 'dynamodb://a' readratio 50"),
    ("snowflake", "create schema s clone public"),
    ("snowflake", "alter database d swap with e"),
    ("snowflake", "create task k clone j"),
    ("snowflake", "copy files into @a from @b"),
    ("bigquery", "create model m options (model_type = 'linear_reg') as select x from a"),
    ("bigquery", "export data options (uri = concat('gs://l/', 'x')) as select x from a"),
    ("bigquery", "export data options (uri = 'gs://l' || v) as select x from a"),
    ("databricks", "restore table t to version as of 1"),
    ("databricks", "create table n using jdbc options (url 'jdbc:mysql://h', dbtable 'a')"),
    ("clickhouse", "create table n (k Int32) engine = Kafka settings kafka_topic_list = 'a'"),
    ("clickhouse", "create dictionary d (k UInt64) primary key k source(clickhouse(table 'a'))"),
    ("clickhouse", "alter table t fetch partition 1 from '/tables/a'"),
    ("tsql", "create external table n (k int) with (location = '/A', data_source = s)"),
    ("tsql", "exec sp_rename @old, 'n'"),
    ("duckdb", "set variable v = (select max(x) from a)"),
]  # fmt: skip
