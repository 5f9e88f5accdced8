"""The row counts and last changes that PostgreSQL and MySQL give by default."""

import json
import time

import pytest

from tests.support.workspace import step

FILL = "INSERT INTO {} SELECT generate_series(1, {})"
# Otherwise a connection reports its counts only some time after it has closed.
FLUSH = "SELECT pg_stat_force_next_flush(); SELECT 1"


def values(work, aspect, name):
    found = (e for e in json.loads(work.export()) if f".{name}," in e["entityUrn"])
    return [e["aspect"]["json"] for e in found if e["aspectName"] == aspect]


def rows(work, name):
    return [profile["rowCount"] for profile in values(work, "datasetProfile", name)]


def test_postgres_gives_counts_and_notices_writes(work, postgres):
    postgres.sql(f"""
        CREATE TABLE orders (id int); CREATE TABLE quiet (id int); CREATE TABLE blank (id int);
        CREATE TABLE events (id int) PARTITION BY RANGE (id); CREATE VIEW seen AS SELECT 1 AS n;
        CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (5);
        CREATE TABLE high PARTITION OF events FOR VALUES FROM (5) TO (99);
        {FILL.format("orders", 30)}; {FILL.format("quiet", 4)}; {FILL.format("events", 9)}; {FLUSH}
    """)
    source = step("postgres", **postgres.config)
    work.run(source)
    found = [rows(work, name) for name in ("orders", "blank", "events", "seen")]
    assert found == [[30], [0], [9], []]
    assert work.run(source)["changes"]["series_values"] == 0

    postgres.sql(f"UPDATE orders SET id = 0; ANALYZE quiet; TRUNCATE events; {FLUSH}")
    work.run(source)
    assert [rows(work, name) for name in ("orders", "quiet", "events")] == [[30], [4], [9, 0]]
    written = [len(values(work, "operation", name)) for name in ("orders", "quiet", "events")]
    assert written == [1, 0, 1]


def test_a_reset_of_postgres_counters_is_no_write_and_empties_no_table(work, postgres):
    postgres.sql(f"""
        CREATE TABLE known (id int); CREATE TABLE fresh (id int);
        {FILL.format("known", 30)}; {FILL.format("fresh", 4)}; {FLUSH}; ANALYZE known
    """)
    source = step("postgres", **postgres.config)
    work.run(source)
    postgres.sql("SELECT pg_stat_reset()")
    work.run(source)
    assert [{*rows(work, name)} for name in ("known", "fresh")] == [{30}, {4}]
    assert [values(work, "operation", name) for name in ("known", "fresh")] == [[], []]


def test_postgres_does_not_wait_for_a_locked_table(work, postgres):
    postgres.sql(f"CREATE TABLE busy (id int); CREATE TABLE free (id int); {FLUSH}")
    with postgres.connect() as migration:
        migration.exec_driver_sql("BEGIN; LOCK TABLE busy")
        report = work.run(step("postgres", **postgres.config))
    assert report["warnings"] == []
    assert (rows(work, "busy"), rows(work, "free")) == ([], [0])


def test_a_file_gets_the_counts_only_if_asked(work, postgres):
    postgres.sql("CREATE TABLE orders (id int)")
    for options, expected in (({}, 0), ({"include_table_statistics": True}, 1)):
        written = work.to_file(step("postgres", **postgres.config, **options))
        assert json.dumps(written).count('"datasetProfile"') == expected


@pytest.mark.parametrize("name", ["mariadb", "mysql9"])
def test_mysql_gives_the_present_count_and_the_last_change(work, request, name):
    server = request.getfixturevalue(name)
    server.sql("CREATE TABLE orders (id int); INSERT INTO orders VALUES (1), (2)")
    source = step("mysql", **server.config)
    work.run(source)
    server.sql("INSERT INTO orders VALUES (3)")
    work.run(source)
    assert rows(work, "orders") == [2, 3]
    last = values(work, "operation", "orders")[-1]["lastUpdatedTimestamp"]
    assert last / 1000 == pytest.approx(time.time(), abs=900)


def test_a_new_empty_partition_is_no_write(work, postgres):
    postgres.sql(f"""
        CREATE TABLE events (id int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (50);
        {FILL.format("events", 9)}; {FLUSH}
    """)
    source = step("postgres", **postgres.config)
    work.run(source)
    postgres.sql("CREATE TABLE high PARTITION OF events FOR VALUES FROM (50) TO (99)")
    work.run(source)
    assert values(work, "operation", "events") == []


def test_a_load_that_is_analyzed_at_once_counts_once(work, postgres):
    postgres.sql(f"""
        CREATE TABLE orders (id int); BEGIN; {FILL.format("orders", 1000)}; COMMIT;
        ANALYZE orders; {FLUSH}
    """)
    work.run(step("postgres", **postgres.config))
    assert rows(work, "orders") == [1000]


def test_the_planner_s_old_count_is_marked_as_rough(work, postgres):
    postgres.sql(f"CREATE TABLE orders (id int); {FILL.format('orders', 30)}; {FLUSH}")
    postgres.sql("ANALYZE orders")
    postgres.sql(f"{FILL.format('orders', 2)}; {FLUSH}")
    source = step("postgres", **postgres.config)
    work.run(source)
    postgres.sql("SELECT pg_stat_reset()")
    work.run(source)
    profiles = values(work, "datasetProfile", "orders")
    found = [(each["rowCount"], each.get("messageId")) for each in profiles]
    assert found == [(32, None), (30, "rough-count")]


@pytest.mark.parametrize("name", ["mariadb", "mysql9"])
def test_a_mysql_table_that_is_made_from_a_query_has_been_written(work, request, name):
    server = request.getfixturevalue(name)
    # The server's age is known only to the second.
    server.sql("DO sleep(1); CREATE TABLE orders AS SELECT 1 AS id")
    work.run(step("mysql", **server.config))
    assert len(values(work, "operation", "orders")) == 1
    assert values(work, "datasetProfile", "orders")[0]["messageId"] == "rough-count"


def test_a_load_straight_after_a_truncate_leaves_out_the_old_rows(work, postgres):
    postgres.sql(f"CREATE TABLE orders (id int); {FILL.format('orders', 30)}; {FLUSH}")
    postgres.sql("ANALYZE orders")
    postgres.sql(f"BEGIN; TRUNCATE orders; COMMIT; {FILL.format('orders', 20)}; {FLUSH}")
    work.run(step("postgres", **postgres.config))
    assert rows(work, "orders") == [20]
