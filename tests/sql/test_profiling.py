import json

import pytest

from tests.support.bigquery import refusal
from tests.support.datahub import assert_datahub_accepts
from tests.support.workspace import messages, step

ROWS = "(1, 'private', '2024-01-02'), (2, 'private', NULL), (NULL, NULL, '2024-03-04')"
ON = {"enabled": True}


def profile(work, name="t"):
    found = work.get(name, "-a", "datasetProfile")["datasetProfile"]
    return found | {field.pop("fieldPath"): field for field in found.pop("fieldProfiles", ())}


def assert_measured(work, number):
    found = profile(work)
    assert found["rowCount"] == 3 and b"private" not in work.export()
    assert found[number] == {
        "nullCount": 1,
        "nullProportion": 1 / 3,
        "uniqueCount": 2,
        "uniqueProportion": 1.0,
        "min": "1",
        "max": "2",
        "mean": "1.5",
    }
    assert (found["s"]["uniqueCount"], found["d"]["max"]) == (1, "2024-03-04")


def test_sqlite_and_text_only_when_asked(work):
    work.sql(f'CREATE TABLE t ("100% ""n""" INT, s TEXT, d DATE); INSERT INTO t VALUES {ROWS}')
    work.sql("CREATE TABLE loose (n INT); INSERT INTO loose VALUES (1), (2), ('private')")
    work.run(step("sqlite", path="shop.db", profiling=ON))
    assert_measured(work, '100% "n"')
    assert [profile(work, "loose")["n"][key] for key in ("max", "mean")] == ["2", "1.5"]
    work.to_file(step("sqlite", path="shop.db", profiling=ON | {"limit": 2}))
    assert_datahub_accepts(work.folder / "out.json")
    work.run(step("sqlite", path="shop.db", profiling=ON | {"include_field_sample_values": True}))
    assert (profile(work)["s"]["sampleValues"], profile(work)["s"]["min"]) == (
        ["private"] * 2,
        "private",
    )


def test_the_limit_the_pattern_and_a_wide_table(work):
    columns = ", ".join(f"c{number} INT DEFAULT 1" for number in range(900))
    work.sql(
        f"CREATE TABLE t ({columns}); INSERT INTO t (c0) VALUES (1), (2), (3); CREATE TABLE u (k)"
    )
    pattern = {"deny": ["main.u", r"main\.t\.c1$"]}
    work.run(step("sqlite", path="shop.db", profiling=ON | {"limit": 2}, profile_pattern=pattern))
    found = profile(work)
    assert (found["rowCount"], found["c0"]["max"], found["c899"]["mean"]) == (3, "2", "1.0")
    assert "c1" not in found and found["partitionSpec"]["partition"] == "LIMIT 2"
    assert work.get("u", "-a", "datasetProfile") == {}


def test_postgres_with_an_odd_type_and_a_locked_table(work, postgres):
    postgres.sql(
        f"""CREATE TABLE t ("100%" int, s text, d date); INSERT INTO t VALUES {ROWS};
        ALTER TABLE t ADD cash money, ADD doc json; CREATE TABLE locked (k int)"""
    )
    with postgres.connect() as other:
        other.exec_driver_sql("BEGIN; LOCK TABLE locked")
        profiling = ON | {"query_timeout_seconds": 1}
        report = work.run(step("postgres", **postgres.config, profiling=profiling))
    assert_measured(work, "100%")
    assert profile(work)["cash"] == profile(work)["doc"] == {"nullCount": 3, "nullProportion": 1.0}
    assert "locked: it takes longer" in messages(report) and work.fields("locked")


def test_mariadb(work, mariadb):
    mariadb.sql(f"CREATE TABLE t (`a``%` int, s text, d date); INSERT INTO t VALUES {ROWS}")
    assert messages(work.run(step("mariadb", **mariadb.config, profiling=ON))) == ""
    assert_measured(work, "a`%")


@pytest.mark.parametrize("refused", [False, True])
def test_bigquery_within_its_cap(work, cloud, refused):
    cloud.sql(
        f"""CREATE SCHEMA s; CREATE TABLE s.t (n INT64, s STRING, d DATE);
        INSERT INTO s.t VALUES {ROWS}"""
    )
    if refused:
        cloud.answer(
            "COUNT", refusal(400, "bytesBilledLimitExceeded", "Over the limit for bytes billed")
        )
    options = {
        "use_tables_api": True,
        "include_table_lineage": False,
        "include_usage_statistics": False,
    }
    report = work.run(cloud.source(profiling=ON, **options))
    [query] = (json.loads(call.partition(" ")[2]) for call in cloud.calls if "COUNT" in call)
    assert str(
        query.get("maximumBytesBilled") or query["configuration"]["query"]["maximumBytesBilled"]
    ) == str(2**30)
    if refused:
        assert "`profiling.max_bytes_billed`" in messages(report)
    else:
        assert_measured(work, "n")


def test_a_policy_tag_of_any_name_keeps_values_out(work, cloud):
    cloud.sql(
        f"""CREATE SCHEMA s; CREATE TABLE s.t (n INT64, s STRING, d DATE);
        INSERT INTO s.t VALUES {ROWS}; CREATE SCHEMA _fixtures;
        CREATE TABLE _fixtures.COLUMN_FIELD_PATHS AS
            SELECT *, ['projects/g/locations/us/taxonomies/7/policyTags/12'] AS policy_tags
            FROM s.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS WHERE column_name = 'n'"""
    )
    cloud.rewrites["`s`.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS"] = "_fixtures.COLUMN_FIELD_PATHS"
    cloud.answer("/policyTags", (200, {"policyTags": [{"name": "12", "displayName": "High"}]}))
    jobs = {"include_table_lineage": False, "include_usage_statistics": False}
    work.run(cloud.source(profiling=ON, extract_policy_tags_from_catalog=True, **jobs))
    found = profile(work, cloud.urn("s.t"))
    assert "max" not in found["n"]
    assert found["d"]["max"] == "2024-03-04"
