"""Whole cases through the command line: schemas into a catalog, and then a log."""

import json
from pathlib import Path

import pytest

from ingest import column, dataset
from tests.support.lineage import catalog_edges
from tests.support.workspace import entry, messages, step

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_every_edge_and_no_other(work, case):
    platform = case["dialect"]
    tables = [dataset(platform, n, columns=map(column, cs)) for n, cs in case["schemas"].items()]
    work.replay([entry(t.urn, *aspect) for t in tables for aspect in t.aspects.items()])
    log = [
        {"query": sql, "timestamp": 1_700_000_000 + turn, "session_id": "one"}
        for turn, sql in enumerate(case["statements"])
    ]
    defaults = {key: case[key] for key in ("default_db", "default_schema")}
    source = step("sql-queries", query_file=str(work.write("log.json", log)), platform=platform)
    source["config"] |= defaults
    report = work.run(source, name="log")

    assert messages(report) == ""
    answer = case["tables"] | case["columns"]
    assert catalog_edges(work) == {(own, u) for own, upstreams in answer.items() for u in upstreams}
