"""Profiles of values that Python or a driver has no good form for, and of readers that fail."""

import re

import pytest

from ingest import IngestError
from ingest.relational.profiling.values import value_text
from ingest.sources.sql import source as sql_source
from tests.sql.test_profiling import profile
from tests.support.workspace import messages, step

SAMPLED = {"enabled": True, "include_field_sample_values": True}


def extremes(work):
    fields = {name: each for name, each in profile(work).items() if isinstance(each, dict)}
    for field in fields.values():
        assert {field.get("min"), field.get("max")} == {*field.get("sampleValues", [None])}
    return {name: (field.get("min"), field.get("max")) for name, field in fields.items()}


def test_postgres_values_beyond_pythons(work, postgres18):
    columns = {
        "valid_to timestamp": ("2026-01-01 00:00:00.500000", "infinity"),
        "since timestamptz": ("-infinity", "2026-01-01 00:00:00+00:00"),
        "day date": ("0044-03-15 BC", "12345-01-01"),
        "closes time": ("09:00:00", "24:00:00"),
        "span interval": ("1 mon", "infinity"),
        "ratio float8": ("-Infinity", "NaN"),
        "tiny numeric(12, 10)": ("0.0000000000", "0.0000000001"),
        "huge numeric": ("1", "1.000000000000000E+400"),
        "id uuid": tuple(f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "1a"),
    }
    rows = ", ".join(map(str, zip(*columns.values(), strict=True)))
    postgres18.sql(
        f"""CREATE TABLE t ({", ".join(columns)}, days date[] DEFAULT '{{infinity}}');
        INSERT INTO t VALUES {rows};
        ALTER DATABASE {postgres18.database} SET DateStyle = German;
        ALTER DATABASE {postgres18.database} SET TimeZone = UTC"""
    )
    assert messages(work.run(step("postgres", **postgres18.config, profiling=SAMPLED))) == ""
    expected = {column.split()[0]: values for column, values in columns.items()}
    assert extremes(work) == expected | {"days": (None, None)}
    found = profile(work)
    assert found["rowCount"] == 2
    assert (found["ratio"]["mean"], found["huge"]["mean"]) == ("NaN", "5.000000000000000E+399")


def assert_mysql_values(work, server):
    server.sql(
        """SET sql_mode = '';
        CREATE TABLE t (span time, exact time(3), flags bit(3), wide bit(64), day date,
            at datetime, made year);
        INSERT INTO t VALUES
            ('-01:30:00', '-00:00:00.5', b'001', 0, '0000-00-00', '0000-00-00', 1901),
            ('30:00:00', '09:00:00', b'101', ~0, '2026-02-00', '2026-01-01', 2026)"""
    )
    assert messages(work.run(step("mysql", **server.config, profiling=SAMPLED))) == ""
    assert extremes(work) == {
        "span": ("-01:30:00", "30:00:00"),
        "exact": ("-00:00:00.500000", "09:00:00"),
        "flags": ("1", "5"),
        "wide": ("0", str(2**64 - 1)),
        "day": ("0000-00-00", "2026-02-00"),
        "at": ("0000-00-00 00:00:00", "2026-01-01 00:00:00"),
        "made": ("1901", "2026"),
    }
    assert profile(work)["flags"]["mean"] == "3.0"


def test_mariadb_times_bits_and_zero_dates(work, mariadb):
    assert_mysql_values(work, mariadb)


def test_mysql_times_bits_and_zero_dates(work, mysql9):
    assert_mysql_values(work, mysql9)


def test_text_that_comes_as_bytes():
    assert value_text("größe".encode()) == "größe"


@pytest.mark.parametrize("fault", [OverflowError("777123"), IngestError("down"), None])
def test_no_error_in_a_profile_ends_the_run(work, monkeypatch, fault):
    ask = sql_source.ask

    def failing(connection, seconds, sql):
        if '"u"' not in sql:
            return ask(connection, seconds, sql)
        if fault:
            raise fault
        return []

    monkeypatch.setattr(sql_source, "ask", failing)
    work.sql("CREATE TABLE t (k INT); CREATE TABLE u (k INT); CREATE TABLE v (k INT)")
    report = work.run(step("sqlite", path="shop.db", profiling=SAMPLED))
    assert "A table cannot be profiled: main.u" in messages(report)
    assert "777123" not in messages(report)
    assert len(work.urns()) == 3
    assert profile(work)["rowCount"] == 0


def test_postgres_closes_the_connection_in_the_middle_of_a_profile(work, postgres):
    postgres.sql("CREATE TABLE a (k int); CREATE TABLE t (k int)")
    ask = sql_source.ask

    def fatal(connection, seconds, sql):
        cut = "SELECT pg_terminate_backend(pg_backend_pid())"
        return ask(connection, seconds, cut if '"a"' in sql else sql)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql_source, "ask", fatal)
        report = work.run(step("postgres", **postgres.config, profiling=SAMPLED))
    # An older psycopg puts words of its own first.
    assert re.search(
        "public.a: (consuming input failed: )?terminating connection", messages(report)
    )
    assert profile(work)["rowCount"] == 0
