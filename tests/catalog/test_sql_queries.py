"""What a query may do, and how its result and its errors come out."""

import json
import re
import socket
import subprocess
import sys

import pytest

from ingest.api.errors import ConfigError
from ingest.catalog.sql import query as queries
from ingest.catalog.sql.query import sql_session
from ingest.catalog.sql.sandbox import parent
from ingest.catalog.sql.sandbox.parent import Limits, Sandbox
from tests.support import shop
from tests.support.workspace import PROJECT, Workspace

VALUES = {
    "1.50::DECIMAL(5, 2)": 1.5,
    "12345678901234567890.123456789": "12345678901234567890.123456789",
    "170141183460469231731687303715884105727": 2**127 - 1,
    "['nan'::DOUBLE, '-inf'::DOUBLE, 0.1]": ["NaN", "-Infinity", 0.1],
    "'\\x00\\xFF'::BLOB": "\\x00ff",
    "TIMESTAMPTZ '2024-06-01 12:00:00+02'": "2024-06-01T10:00:00.000Z",
    "TIMESTAMP '2024-06-01 12:00:00.000001'": "2024-06-01T12:00:00.000001Z",
    "{'on': DATE '2024-06-01', 'for': INTERVAL 36 HOUR}": {"on": "2024-06-01", "for": "P1DT43200S"},
    "MAP {1: NULL}": {"1": None},
    "'é' || chr(10) || chr(0)": "é\n\0",
}


@pytest.fixture
def alone(tmp_path, monkeypatch):
    """A catalog on SQLite only, for what does not depend on the database."""
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    work.replay([*shop.shop(), shop.described(shop.RAW, "As loaded")])
    return work


@pytest.fixture
def session(alone):
    with alone.open() as catalog, sql_session(catalog.database) as opened:
        yield opened


def refusal(session, query):
    with pytest.raises(ConfigError) as raised:
        session.query(query, 10)
    return str(raised.value)


def test_values_names_and_errors_are_the_same_anywhere(anywhere, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    anywhere.replay(shop.shop())
    (row,) = anywhere.json("sql", f"SELECT 1 a, 2 a, 3 a_2, {', '.join(VALUES)}")
    assert [*row][:3] == ["a", "a_3", "a_2"]
    assert [*row.values()][3:] == [*VALUES.values()]
    error = anywhere.cli("sql", "SELECT nmae FROM datasets", code=2).stderr
    assert 'Candidate bindings: "name"' in error


def test_every_way_of_reading_a_column_builds_it(session):
    for query in [
        'SELECT "DESCRIPTION" FROM Main.DataSets',
        "SELECT d FROM datasets d",
        "SELECT to_json(datasets) FROM datasets",
        "SELECT d.to_json() FROM datasets d",
        "SELECT d['descr' || 'iption'] FROM datasets d",
        "SELECT datasets['description'] FROM datasets",
        "SELECT d.struct_extract('description') FROM datasets d",
        "SELECT COLUMNS(['description']) FROM datasets",
        "SELECT description.upper().lower(), description.trim() FROM datasets",
        "SELECT COLUMNS('^desc') FROM datasets",
        "SELECT #8 FROM datasets",
        "SELECT h FROM datasets d(a, b, c, z, e, f, g, h)",
        "SELECT (SELECT x FROM (SELECT to_json(d) x)) FROM datasets d",
        "WITH d AS (FROM datasets) SELECT #8 FROM d",
        "SELECT #8 FROM (FROM datasets UNION ALL FROM datasets)",
        "SELECT x FROM datasets JOIN (SELECT 'As loaded' x, x description) USING (description)",
        "SELECT v FROM (UNPIVOT datasets ON COLUMNS('^desc') INTO NAME n VALUE v)",
        "SUMMARIZE datasets",
    ]:
        session._built.clear()
        assert "As loaded" in json.dumps(session.query(query, 100).rows), query


def test_only_what_a_query_names_is_built(session):
    session.query("SELECT * FROM (SELECT datasets.name, 'row_count' FROM datasets), range(2)", 1)
    assert session._built.keys() == {"datasets"}
    assert session._built["datasets"].isdisjoint(["row_count", "description"])
    session.query("SELECT name::VARCHAR FROM columns", 1)
    assert "type" not in session._built["columns"]


def test_nothing_but_one_query_is_run(session):
    assert refusal(session, "SELECT 1; SELECT 2") == "Give one query, not 2."
    assert refusal(session, "-- Nothing") == "Give one query, not 0."
    assert "not text" in refusal(session, "SELECT '\ud800'")
    assert "100,000 characters" in refusal(session, "SELECT 1" + " " * 100_000)
    assert 'Did you mean "datasets"' in refusal(session, "FROM dataset")
    for statement in [
        "DROP VIEW datasets",
        "CREATE TABLE t (a INT)",
        "SET enable_external_access = true",
        "PRAGMA database_list",
        "WITH d AS (DELETE FROM internal._0 RETURNING *) FROM d",
    ]:
        assert re.match("Only a query|Parser Error", refusal(session, statement))
    assert session.query("-- All\nSELECT count(*) FROM datasets;\n", 1).rows == [[3]]
    assert ["datasets"] in session.query("SHOW TABLES", 100).rows
    assert session.query("DESCRIBE columns", 1).rows[0][:2] == ["dataset", "VARCHAR"]


def test_no_file_or_network_is_reached_even_without_the_check_of_the_query(alone):
    path = alone.write("private.csv", "word\nswordfish\n")
    with socket.create_server(("127.0.0.1", 0)) as server, Sandbox(Limits()) as sandbox:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        for query in [
            f"FROM '{path}'",
            f"FROM read_text('{path}')",
            f"FROM glob('{alone.folder}/*')",
            f"FROM '{url}/a.csv'",
            f"INSTALL httpfs FROM '{url}'",
            f"COPY (SELECT 1) TO '{alone.folder}/out.csv'",
            f"ATTACH '{alone.folder}/out.db'",
            "SET enable_external_access = true",
            "SET memory_limit = '1TB'",
            "FROM parameters",
        ]:
            with pytest.raises(ConfigError) as raised:
                sandbox.call("query", query, {}, 10, 1000)
            assert "swordfish" not in str(raised.value)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not [*alone.folder.glob("out.*")]


def test_no_setting_shows_a_path(session):
    settings = session.query("SELECT setting FROM pg_settings", 1000).rows
    assert len(settings) > 50
    assert [text for (text,) in settings if text and re.search(r"(^|[\[ '])[/~]", text)] == []
    assert "cannot be used here" in refusal(session, "FROM query('FROM datasets')")


def test_a_query_ends_at_its_limits(alone, monkeypatch):
    monkeypatch.setattr(queries, "LIMITS", Limits(seconds=1))
    # One call of a function, in which DuckDB does not look for an interrupt.
    stuck = "SELECT levenshtein(repeat('a', 1000000), repeat('b', 1000000))"
    assert "limit of 1 seconds" in alone.cli("sql", stuck, code=2).stderr
    monkeypatch.setattr(queries, "LIMITS", Limits(memory=50_000_000, size=1000))
    for greedy in ("SELECT list(range) FROM range(1000000000)", "SELECT repeat('x', 2000000000)"):
        assert "memory" in alone.cli("sql", greedy, code=2).stderr
    wide = "SELECT repeat('x', 400) FROM range(5)"
    assert "than these 2. The result is cut" in alone.cli("sql", wide).stderr
    for flag in ("--json", "--csv"):
        result = alone.cli("sql", wide, flag, code=1)
        assert result.stdout == ""
        assert "too large" in result.stderr


def test_a_cut_is_told_and_csv_is_safe(alone):
    assert "more rows than these 100" in alone.cli("sql", "FROM range(101)").stderr
    assert len(alone.json("sql", "FROM range(2001)")) == 2001
    query = """SELECT ' =1+1' "@a", -1 b, NULL c, ['x'] d, true e FROM range(2)"""
    result = alone.cli("sql", query, "--csv", "--limit", 1)
    assert result.stdout_bytes == b'\'@a,b,c,d,e\r\n\' =1+1,-1,,"[""x""]",true\r\n'
    assert "more rows" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_query_is_read_as_it_was_saved(alone, encoding):
    saved = "-- Größe\r\nSELECT 'é' AS a;\r\n".encode(encoding)
    assert alone.json("sql", "-", input=saved) == [{"a": "é"}]


def test_the_command_line(alone, monkeypatch):
    assert alone.json("sql", "-- One\nSELECT 1 AS a") == [{"a": 1}]
    assert "No such option" in alone.cli("sql", "--cvs", code=2).stderr
    assert "No such option" in alone.cli("sql", "SELECT 1", "--cvs", code=2).stderr
    assert alone.json("sql", "--tables")[0]["columns"][0]["name"] == "urn"
    monkeypatch.setattr(parent, "find_spec", lambda _: None)
    assert "Install the `sql` extra" in alone.cli("sql", "SELECT 1", code=1).stderr


def test_the_documented_queries_find_something_in_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    (tmp_path / "recipes").symlink_to(PROJECT / "recipes")
    subprocess.run([sys.executable, "recipes/shop/build.py", ".demo/shop.db"], check=True)
    work.cli("run", "-c", "recipes/shop")
    documented = re.findall(
        r"```sql\n(.*?)```", (PROJECT / "docs/guides/sql.md").read_text(), re.DOTALL
    )
    assert len(documented) > 4
    with work.open() as catalog, sql_session(catalog.database) as session:
        assert [query for query in documented if not session.query(query, 1).rows] == []
        days = session.query("SELECT urn, max(day), arg_max(uses, day) FROM usage GROUP BY 1", 99)
        for urn, _, uses in days.rows:
            newest = catalog.get(urn)[2]["datasetUsageStatistics"]
            assert uses == newest["totalSqlQueries"]
