"""Lineage and usage from `pg_stat_statements` and the digest tables, on real servers."""

import json
from contextlib import ExitStack
from functools import cache

import pytest

from ingest import IngestError, dataset_name
from ingest.relational import Reader, ReadError
from ingest.sources.sql.history.reader import HistoryReader
from ingest.sources.sql.mysql import MySQLSource
from ingest.sources.sql.postgres import PostgresSource
from ingest.testing import check_reader
from tests.support.servers import PASSWORD, counting_server
from tests.support.workspace import counts, messages, step

TABLES = """
    CREATE TABLE orders (id int, note text); CREATE TABLE copies (id int, note text);
    CREATE TABLE wide (a int, b int, c int, d int, e text); CREATE TABLE events (id int, name text)
"""
COPY = "INSERT INTO copies (id, note) SELECT id, concat(note, 'x') FROM orders WHERE id IN (1, 2)"
READ = "SELECT note FROM orders WHERE id = 1"
MYSQLS = pytest.mark.parametrize("counting", ["mysql9", "mariadb"], indirect=True)
POSTGRESES = pytest.mark.parametrize("counting", ["postgres18", "postgres"], indirect=True)
EVERY = pytest.mark.parametrize(
    "counting", ["postgres18", "postgres", "mysql9", "mariadb"], indirect=True
)
pytestmark = pytest.mark.xdist_group("postgres18_server")


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(counting_server(kind)))


@pytest.fixture
def counting(request, servers):
    if request.param == "postgres18":
        return request.getfixturevalue("postgres18_server")
    return servers(request.param)


class Shop:
    def __init__(self, server, work):
        self.server, self.work, self.sql = server, work, server.sql
        self.is_postgres = server.driver.startswith("postgres")

    def reset(self):
        digests = "TRUNCATE performance_schema.events_statements_summary_by_digest"
        self.sql("SELECT pg_stat_statements_reset()" if self.is_postgres else digests)

    def run(self, *transformers, code=0, **config):
        source = step("postgres" if self.is_postgres else "mysql", **self.server.config | config)
        return self.work.run(source, *transformers, code=code)

    def _aspects(self, name):
        for entry in json.loads(self.work.export()):
            if entry["aspectName"] == name:
                yield dataset_name(entry["entityUrn"]).rpartition(".")[2], entry["aspect"]["json"]

    def usage(self):
        found = {}
        for table, body in self._aspects("datasetUsageStatistics"):
            found[table] = found.get(table, 0) + body["totalSqlQueries"]
        return found

    def written(self):
        """The tables that a counted statement wrote. The server's own last changes are apart."""
        return {table for table, body in self._aspects("operation") if "queries" in body}

    def edges(self):
        return {
            table: [dataset_name(e["dataset"]).partition(".")[2] for e in body["upstreams"]]
            for table, body in self._aspects("upstreamLineage")
            if body["upstreams"]
        }

    def column_edges(self, table):
        def column(urn):
            return urn.rpartition(",")[2].rstrip(")")

        return {
            column(edge["downstreams"][0]): [*map(column, edge["upstreams"])]
            for edge in dict(self._aspects("upstreamLineage"))[table]["fineGrainedLineages"]
            if edge.get("upstreams")
        }


@pytest.fixture
def shop(counting, work):
    shop = Shop(counting.new_database(), work)
    shop.sql(TABLES + ("; CREATE EXTENSION pg_stat_statements" if shop.is_postgres else ""))
    shop.reset()
    return shop


@EVERY
def test_each_call_counts_once_through_resets_and_rollbacks(shop, work):
    shop.sql(f"{COPY}; {READ}; {READ}")
    assert not messages(shop.run())
    assert shop.edges() == {"copies": ["public.orders" if shop.is_postgres else "orders"]}
    assert shop.column_edges("copies") == {"id": ["id"], "note": ["note"]}
    assert shop.usage() == {"orders": 3}
    assert shop.written() == (set() if shop.is_postgres else {"copies"})

    before, again = work.export(), shop.run()
    assert (counts(again)[:2], messages(again)) == ((0, 0), "")
    assert work.export() == before

    shop.sql(f"{READ}; {COPY}")
    later = shop.run()
    assert (shop.usage(), shop.written()) == ({"orders": 5}, {"copies"})
    work.rollback(later)
    assert shop.usage() == {"orders": 3}
    shop.run()
    assert shop.usage() == {"orders": 5}

    shop.reset()
    shop.sql(f"{READ};" * 2)
    shop.run()
    assert shop.usage() == {"orders": 7}
    assert "copies" in shop.edges()


@POSTGRESES
def test_a_count_that_starts_again_and_passes_the_old_one_is_all_new(shop):
    shop.sql(READ)
    shop.run()
    shop.reset()
    shop.sql(f"{READ};" * 3)
    shop.run()
    assert shop.usage() == {"orders": 4}


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_a_run_that_fails_in_part_or_whole_loses_and_repeats_nothing(shop, monkeypatch):
    def unreadable(self, path, table, parent):
        if table.name == "wide":
            raise ReadError("locked")
        return Reader.table_unit(self, path, table, parent)

    def crash(*_):
        raise IngestError("gone")

    shop.sql(READ)
    with monkeypatch.context() as patch:
        patch.setattr(HistoryReader, "log_units", crash)
        shop.run(code=1)
    with monkeypatch.context() as patch:
        patch.setattr(HistoryReader, "table_unit", unreadable)
        shop.run(code=3)
    assert shop.usage() == {"orders": 1}
    shop.sql(READ)
    shop.run()
    assert shop.usage() == {"orders": 2}


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_a_failing_transformer_repeats_nothing(shop, work):
    plugin = """
from ingest import Transformer
class Picky(Transformer):
    def transform(self, unit, ctx):
        assert "wide" not in unit.urn
        return unit
"""
    work.write("plugins/picky.py", plugin)
    shop.sql(READ)
    shop.run(step("picky"), code=3)
    shop.run()
    assert shop.usage() == {"orders": 1}


@EVERY
def test_our_queries_and_passwords_leave_no_trace(shop, work):
    shop.sql(f"CREATE VIEW recent AS {READ}")
    user = f"u_{shop.server.database}"
    login = "PASSWORD" if shop.is_postgres else "IDENTIFIED BY"
    shop.sql(f"""CREATE USER {user} {login} 'hush-1';
        CREATE TABLE made AS /* hush-2 */ SELECT id, 'hush-3' AS word FROM orders;
        SELECT count(*) FROM events -- hush-4""")
    with pytest.raises(Exception, match="missing"):
        shop.sql("INSERT INTO copies SELECT id, missing FROM events")
    options = {"profiling": {"enabled": True, "include_field_sample_values": True}}
    reports = [shop.run(mask_literals=False, **options)]
    usage = shop.usage()
    assert usage == {"orders": 1, "events": 1}
    reports.append(shop.run(mask_literals=False, **options))
    assert shop.usage() == usage
    assert "made" in shop.edges()
    assert [*map(messages, reports)] == ["", ""]
    assert "hush" not in f"{reports}{work.export()}"
    assert b"hush" not in work.catalog.read_bytes()
    source = PostgresSource if shop.is_postgres else MySQLSource
    check_reader(source, shop.server.config | options)


@EVERY
def test_the_forms_that_servers_give_statements_are_traced(shop):
    day = "interval '1 day'" if shop.is_postgres else "INTERVAL 1 DAY"
    shop.sql(f"""
        INSERT INTO wide SELECT 1, 2, 3, events.id, name FROM events;
        INSERT INTO wide VALUES (1, 2, 3, 4, 'a'), (5, 6, 7, 8, 'b');
        INSERT INTO copies (id, note) WITH orders AS (SELECT * FROM orders) SELECT * FROM orders;
        SELECT DISTINCT 1, 2, CAST(id AS decimal(10, 2)), CAST(id AS char(5)), current_date,
            extract(year FROM now()), now() - {day}, DATE '2020-01-01', substring(note, 1, 2)
        FROM orders WHERE (id, note) IN ((1, 'a'), (2, 'b')) LIMIT 5 OFFSET 1;
        SELECT o.id FROM orders o FOR UPDATE""")
    assert not messages(shop.run())
    assert shop.column_edges("wide") == {"d": ["id"], "e": ["name"]}
    assert shop.usage() == {"events": 1, "orders": 3}


@EVERY
def test_temporary_and_dropped_tables_give_no_edge(shop):
    shop.sql("""CREATE TEMPORARY TABLE events AS SELECT * FROM orders;
        INSERT INTO copies SELECT * FROM events;
        CREATE TABLE gone (id int); INSERT INTO wide (a) SELECT id FROM gone; DROP TABLE gone""")
    said = messages(shop.run()).lower()
    assert "events may be a temporary table" in said
    assert "gone is gone" in said
    assert shop.edges() == {}
    assert not messages(shop.run())


@POSTGRESES
def test_a_bare_name_counts_only_if_one_schema_has_it(shop):
    shop.sql(f"""CREATE SCHEMA "Sales"; CREATE TABLE "Sales".orders (id int, note text);
        CREATE TABLE "Sales".leads (id int); SET search_path = "Sales", public;
        {COPY}; INSERT INTO wide (a) SELECT id FROM leads;
        PREPARE p (int) AS SELECT name FROM events WHERE id = $1; EXECUTE p(1)""")
    assert "orders may be in Sales or public" in messages(shop.run())
    assert {table: [*map(str.lower, up)] for table, up in shop.edges().items()} == {
        "wide": ["sales.leads"]
    }
    assert shop.usage() == {"leads": 1, "events": 1}


@MYSQLS
def test_a_cut_digest_gives_no_edge_wherever_it_ends(shop):
    for terms in range(90, 135):
        padding = " + ".join(["wide.a"] * (terms // 2) + ["b"] * (terms % 2 * 3))
        shop.sql(f"INSERT INTO copies (id) SELECT {padding} FROM wide JOIN orders ON b = id")
    shop.sql("INSERT INTO events SELECT id, note FROM orders" + " UNION SELECT a, e FROM wide" * 99)
    assert "may be cut" in messages(report := shop.run())
    assert len(report["warnings"]) == 1
    assert shop.edges() == {"copies": ["orders", "wide"]}
    assert shop.usage()["orders"] == shop.usage()["wide"]
    assert not messages(shop.run())


@MYSQLS
def test_constants_that_a_digest_has_merged_move_no_column(shop):
    shop.sql("""INSERT INTO wide SELECT 1, 2, id, 3, name FROM events;
        INSERT INTO wide SELECT * FROM (SELECT 1, 2, 3, id, note FROM orders) AS o""")
    assert "shortened a list" in messages(shop.run())
    assert shop.column_edges("wide") == {"c": ["id"], "e": ["name"]}


@pytest.mark.parametrize("counting", ["postgres18", "mysql9"], indirect=True)
def test_a_missing_grant_is_mentioned_only_if_the_recipe_asks_or_it_was_there(shop):
    user, database = f"u_{shop.server.database}", shop.server.database
    if shop.is_postgres:
        shop.sql(f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    else:
        shop.sql(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'")
        shop.sql(f"GRANT SELECT ON {database}.* TO {user}")
    shop.sql(READ)
    shop.sql(COPY)
    assert not messages(shop.run(username=user))
    said = messages(shop.run(username=user, include_usage_statistics=True))
    assert "grant the login" in said.lower()
    shop.run()
    assert shop.written() == (set() if shop.is_postgres else {"copies"})
    assert "grant the login" in messages(shop.run(username=user)).lower()
    shop.run()
    assert shop.usage() == {"orders": 2}


@pytest.mark.parametrize(
    ("type", "server", "remedy"),
    [("postgres", "postgres", "CREATE EXTENSION"), ("mariadb", "mariadb", "performance_schema=ON")],
)
def test_a_server_that_counts_nothing_is_quiet_unless_asked(work, request, type, server, remedy):
    server = request.getfixturevalue(server)
    server.sql(TABLES)
    assert not messages(work.run(step(type, **server.config)))
    assert remedy in messages(work.run(step(type, **server.config, include_query_lineage=True)))


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_datahubs_keys_choose_what_counts(shop):
    shop.sql(f"{READ}; {READ}; {READ}; {COPY}; {COPY}; SELECT a FROM wide; SELECT id FROM events")
    shop.run(include_query_lineage=False)
    assert (shop.usage(), shop.edges()) == ({}, {})
    assert "wait for a later run" in messages(shop.run(max_queries_to_extract=1, top_n_queries=3))
    assert (shop.usage(), shop.edges()) == ({"orders": 3}, {})
    shop.run(include_query_lineage=True, include_usage_statistics=False, min_query_calls=2)
    assert (shop.usage(), [*shop.edges()]) == ({"orders": 3}, ["copies"])
    shop.run(query_exclude_patterns=["%from w_de%"])
    assert shop.usage() == {"orders": 3, "events": 1}


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_a_plan_a_dropped_role_and_ignored_state_repeat_nothing(shop, work):
    role = f"r_{shop.server.database}"
    shop.sql(f"CREATE ROLE {role} SUPERUSER; SET ROLE {role}; {COPY}")
    work.cli("plan", "-c", work.recipe(step("postgres", **shop.server.config)))
    assert "give no usage" in messages(shop.run(stateful_ingestion={"ignore_new_state": True}))
    assert (shop.usage(), [*shop.edges()]) == ({}, ["copies"])
    shop.run()
    shop.sql(f"DROP ROLE {role}")
    shop.run()
    shop.run(stateful_ingestion={"ignore_old_state": True})
    assert (shop.usage(), shop.written()) == ({"orders": 1}, set())


@pytest.mark.parametrize("counting", ["postgres", "mariadb"], indirect=True)
def test_another_sink_gets_the_whole_figure_of_each_day(shop, work):
    source = step("postgres" if shop.is_postgres else "mysql", **shop.server.config)
    by_day = {}
    for statements, total in ((f"{READ}; {COPY}", 2), (READ, 3), (READ, 4), ("", 4)):
        shop.sql(statements)
        for entry in work.to_file(source):
            if entry["aspectName"] == "datasetUsageStatistics":
                body = entry["aspect"]["json"]
                by_day[body["timestampMillis"]] = body["totalSqlQueries"]
        assert sum(by_day.values()) == total


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_a_table_that_was_made_in_two_ways_gets_neither_edge(shop):
    shop.sql("""CREATE TABLE made AS SELECT id FROM events; DROP TABLE made;
        SELECT id INTO made FROM orders;
        CREATE TABLE same AS SELECT id FROM orders; DROP TABLE same;
        CREATE TABLE same AS SELECT id FROM orders WHERE id > 1""")
    assert "made was made in several ways" in messages(shop.run())
    assert shop.edges() == {"same": ["public.orders"]}


@pytest.mark.parametrize("counting", ["postgres", "mariadb"], indirect=True)
def test_tables_with_names_like_the_systems_or_ours_count(shop):
    shop.sql("""CREATE TABLE pg_jobs (id int); CREATE TABLE ingest_profiles (id int);
        INSERT INTO ingest_profiles SELECT id FROM pg_jobs; SELECT id FROM ingest_profiles""")
    assert not messages(shop.run())
    assert shop.usage() == {"pg_jobs": 1, "ingest_profiles": 1}


@MYSQLS
def test_replace_and_priorities_are_traced(shop):
    shop.sql("""REPLACE INTO events SELECT * FROM orders; REPLACE copies VALUES (1, 'a');
        INSERT LOW_PRIORITY IGNORE INTO wide (a) SELECT id FROM events;
        DELETE LOW_PRIORITY QUICK FROM orders WHERE id = 1""")
    assert not messages(shop.run())
    assert shop.edges() == {"events": ["orders"], "wide": ["events"]}
    assert shop.column_edges("events") == {"id": ["id"], "name": ["note"]}
    assert shop.written() == {"events", "copies", "wide", "orders"}


@pytest.mark.parametrize("counting", ["mysql9"], indirect=True)
def test_a_prepared_statement_counts_when_it_runs(shop):
    shop.sql("PREPARE s FROM 'INSERT INTO copies SELECT * FROM orders'; EXECUTE s; EXECUTE s")
    assert not messages(shop.run())
    assert (shop.usage(), shop.edges()) == ({"orders": 2}, {"copies": ["orders"]})


@pytest.mark.parametrize("counting", ["postgres"], indirect=True)
def test_a_file_is_written_even_if_the_counts_cannot_be_kept(shop, work):
    work.catalog = work.write("in-the-way", "") / "catalog.db"
    shop.sql(READ)
    source = step("postgres", **shop.server.config)
    report = work.run(source, sink=step("file", filename="out.json"))
    assert "no place to keep" in messages(report)
    assert "schemaMetadata" in {entry["aspectName"] for entry in work.read_json("out.json")}
