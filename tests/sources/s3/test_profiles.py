"""Profiles from the figures that files keep."""

import io
import json

import pyarrow
from pyarrow import parquet

from tests.support.lake import figures, parquet_file
from tests.support.workspace import counts, messages, step, urn


def write(work, name, **columns):
    parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), row_group_size=2)
    return work.write(name, file.getvalue()).stat().st_size


def profile(work, name):
    return work.get(urn(name, "file"), "-a", "datasetProfile")["datasetProfile"]


def profiled(options=(), **more):
    return step(
        "s3", path_specs=["in/{table}"], profiling={"enabled": True, **dict(options)}, **more
    )


def test_footers_are_summed_and_personal_values_stay_out(work):
    old = {"n": [None, None, 7], "salary": [1, 2, 3], "word": [*"abc"], "who": [{"n": 0}] * 3}
    new = {"n": [-1], "salary": [9], "word": pyarrow.array([None], "string"), "who": [{"n": 9}]}
    size = write(work, "in/t/day=1/a.parquet", **old)
    size += write(work, "in/t/day=2/a.parquet", **new, added=[1])
    write(work, "in/t/_temporary/a.parquet", **old)
    assert not work.run(profiled())["warnings"]
    found = profile(work, "in/t")
    assert (found["rowCount"], found["sizeInBytes"], found["columnCount"]) == (4, size, 5)
    assert figures(found) == {
        "n": (2, "-1", "7"),
        "salary": (0, None, None),
        "word": (1, None, None),
    }
    denied = {"deny": [r"in/t\.(n|word)$"]}
    work.run(profiled({"include_sensitive_field_values": True}, profile_patterns=denied))
    assert figures(profile(work, "in/t")) == {"salary": (0, "1", "9")}


def test_a_figure_that_is_not_known_is_left_out(work):
    for name in ("many/a", "many/b", "many/c", "short/a", "short/b"):
        work.write(f"in/{name}.csv", "id\n1\n")
    work.write("in/long/a.csv", "id\n" + "1\n" * 101)
    work.write("in/damaged/day=1/a.parquet", "PAR1")
    work.write("in/damaged/day=2/a.parquet", parquet_file(id=1))
    report = work.run(profiled({"max_files": 2}))
    assert "in/many: it has over 2 files" in messages(report)
    assert "in/damaged: a.parquet" in messages(report)
    found = [profile(work, f"in/{name}") for name in ("many", "short", "long")]
    assert [(p.get("rowCount"), p["sizeInBytes"]) for p in found] == [
        (None, 15),
        (2, 10),
        (None, 205),
    ]


def test_a_file_has_its_rows_and_size_without_profiling(work):
    size, source = write(work, "in/a.parquet", n=[1, 2, 3]), step("s3", path_specs=["in/*"])
    work.run(source)
    before = work.export()
    found = profile(work, "in/a.parquet")
    assert (found["rowCount"], found["sizeInBytes"], figures(found)) == (3, size, {})
    assert counts(work.run(source)) == (0, 0, 2, 0)
    assert work.export() == before


def test_rows_that_delta_marks_as_deleted_do_not_count(work):
    schema = {"type": "struct", "fields": [{"name": "n", "type": "long"}]}
    stats = json.dumps({"numRecords": 5, "nullCount": {"n": 1}})
    added = {"path": "a.parquet", "size": 10, "stats": stats}
    commits = [
        [{"metaData": {"schemaString": json.dumps(schema)}}, {"add": added}],
        [{"remove": added}, {"add": added | {"deletionVector": {"cardinality": 2}}}],
    ]
    for version, actions in enumerate(commits):
        work.write(f"in/t/_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)))
    work.run(profiled())
    found = profile(work, "in/t")
    assert (found["rowCount"], found["sizeInBytes"], figures(found)) == (3, 10, {})
    work.write(f"in/t/_delta_log/{3:020}.json", "{}")
    assert "version 2 is missing" in messages(work.run(profiled()))
