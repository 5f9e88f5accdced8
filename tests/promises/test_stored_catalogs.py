"""What users stored with a release opens, whole, in every later one."""

import gzip
import json

import msgspec
import pytest

from ingest.catalog.store.tables import FORMAT
from tests.promises.catalog import FIXTURES, TOKEN, answers_of, ask
from tests.support.served import serving
from tests.support.workspace import Workspace


def as_then(now, then):
    """Without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(as_then, now, then)]
    return now


def tables_by_node(export):
    """Each dbt node's table, by what that release exported."""
    said = (entry for entry in export if entry["aspectName"] == "siblings")
    pairs = ((entry["entityUrn"], *entry["aspect"]["json"]["siblings"]) for entry in said)
    return {node: table for node, table in pairs if "dataPlatform:dbt," in node}


def check_lineage_by_asset(now, then, tables):
    """It is the graph of then, with each dbt node merged into its table."""
    ends = ((edge["upstream"], edge["downstream"]) for edge in then["edges"])
    merged = {(tables.get(up, up), tables.get(down, down)) for up, down in ends}
    edges = sorted((up, down) for up, down in merged if up != down)
    assert sorted((edge["upstream"], edge["downstream"]) for edge in now["edges"]) == edges
    assert (now["start"], now["truncated"]) == (then["start"], then["truncated"])

    hops = {then["start"]: 0}
    for sign, steps in ((1, edges), (-1, [edge[::-1] for edge in edges])):
        queue = [then["start"]]
        for here in queue:
            new = [there for start, there in steps if start == here and there not in hops]
            hops |= dict.fromkeys(new, hops[here] + sign)
            queue += new
    cards = {
        node["urn"]: node
        | {"depth": hops[node["urn"]], "siblings": [n for n in tables if tables[n] == node["urn"]]}
        for node in then["nodes"]
        if node["urn"] not in tables
    }
    assert len(now["nodes"]) == len(cards)
    assert as_then({node["urn"]: node for node in now["nodes"]}, cards) == cards


def check_search_by_asset(work, question, then, tables):
    """Entity by entity it is the answer of then, and each asset among those is now one result."""
    with work.open() as catalog:
        apart = msgspec.to_builtins(catalog.search(question[1], limit=then["total"], said=True))
    assets = {tables.get(hit["urn"], hit["urn"]) for hit in apart["hits"]}
    apart["hits"] = apart["hits"][: len(then["hits"])]
    # A member's description and columns are now those of its asset.
    for hit, old in zip(apart["hits"], then["hits"], strict=True):
        if hit["urn"] in (*tables, *tables.values()):
            assert {*hit["columns"]} >= {*old["columns"]}
            assert hit["description"] or not old["description"]
            hit |= {"description": old["description"], "columns": old["columns"]}
    assert as_then(apart, then) == then
    assets = {urn for urn in assets if not urn.startswith("urn:li:assertion:")}
    now = ask(work, [*question, "--limit", str(then["total"])])
    assert sorted(hit["urn"] for hit in now["hits"]) == sorted(assets)
    assert now["total"] == len(assets)


def test_the_current_format_has_a_fixture():
    assert FIXTURES[-1].name == f"format-{FORMAT}.db.gz"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_it_gives_the_same_answers_and_its_runs_still_roll_back(work, new_catalog, fixture):
    work.catalog.write_bytes(gzip.decompress(fixture.read_bytes()))
    if isinstance(location := new_catalog(), str):
        work.cli("catalog", "copy", work.catalog, location)
        work = Workspace(work.folder, location)
    then = json.loads(gzip.decompress(answers_of(fixture).read_bytes()))

    tables = tables_by_node(next(a for question, a in then["answers"] if question == ["export"]))
    is_before_assets = fixture == FIXTURES[0]
    for question, answer in then["answers"]:
        if is_before_assets and question[0] == "search":
            check_search_by_asset(work, question, answer, tables)
        elif is_before_assets and question[0] == "lineage":
            check_lineage_by_asset(ask(work, question), answer, tables)
        else:
            assert as_then(ask(work, question), answer) == answer, question
    with serving(work) as api:
        assert api.using(TOKEN).get("search", q="customer")["total"]
    assert len(then["undone"]) > 8
    for verb, run_id in then["undone"]:
        work.cli(verb, "--run-id", run_id, "--yes")
    assert ask(work, ["export"]) == then["export_then"]
