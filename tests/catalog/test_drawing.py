"""What a picture of lineage holds, and the impact list beside it."""

from itertools import pairwise
from random import Random

import pytest

from ingest.catalog import by_importance, hit_text
from ingest.catalog.read import unfolding, walker
from ingest.catalog.read.drawing import key_of
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.urn import field_urn
from tests.support import shop
from tests.support.shop import CHART, CLEAN, DASHBOARD, RAW, REPORT
from tests.support.workspace import entry, urn

HUB = urn("hub")


def draw(work, start, column="", text="", **wishes):
    keyed = {way: {key_of(u): count for u, count in own.items()} for way, own in wishes.items()}
    with work.open() as catalog:
        drawing = catalog.drawing(start, column, keyed, text)
    return drawing, {box.urn: box for box in drawing.boxes}


def arrows_of(drawing):
    urns = {box.key: box.urn for box in drawing.boxes}
    return {(urns[arrow.source], urns[arrow.target]) for arrow in drawing.arrows}


def hub(readers):
    """Each reader has a copy, and the last copy feeds a chart on a dashboard."""
    yield shop.schema(HUB, "id")
    for number in range(readers):
        yield shop.reads(urn(f"reader_{number}"), HUB, id="id")
        yield shop.reads(urn(f"copy_{number}"), urn(f"reader_{number}"), id="id")
    yield shop.titled(CHART, "Chart", inputs=[{"string": urn(f"copy_{readers - 1}")}])
    yield shop.titled(DASHBOARD, "Board", charts=[CHART])
    yield shop.owned(DASHBOARD, "analyst")


def test_a_cycle_hides_nothing_beyond_it(work):
    accounts, scores, report, board = map(urn, ("accounts", "scores", "report", "board"))
    flows = {(accounts, scores), (scores, accounts), (scores, report), (report, board)}
    work.replay([shop.reads(reader, source) for source, reader in sorted(flows)])
    drawing, boxes = draw(work, accounts)
    assert arrows_of(drawing) == flows - {(report, board)}
    assert boxes[report].branches["downstream"].hidden == 1
    assert arrows_of(draw(work, accounts, downstream={report: 6})[0]) == flows


@pytest.mark.parametrize("seed", range(3))
def test_all_opened_it_agrees_with_lineage_despite_siblings_and_deletions(work, seed):
    rng, tables = Random(seed), [urn(f"t{number}") for number in range(14)]
    models = [urn(f"t{number}", "dbt") for number in range(5)]
    every = tables + models
    records = [shop.reads(each, *rng.sample(every, 2)) for each in every]
    for model, table in zip(models, tables, strict=False):
        records.append(entry(model, "siblings", {"siblings": [table], "primary": True}))
    records += [entry(each, "status", {"removed": True}) for each in rng.sample(every, 3)]
    work.replay(records)
    opened = dict.fromkeys(every, 50)
    for start in every:
        drawing, boxes = draw(work, start, upstream=opened, downstream=opened)
        with work.open() as catalog:
            graph = catalog.lineage(start, None, walker.BOTH_WAYS, None, 100)
        assert boxes.keys() == {node.urn for node in graph.nodes}
        assert arrows_of(drawing) >= {(edge.upstream, edge.downstream) for edge in graph.edges}


def test_a_hub_is_counted_exactly_and_keeps_its_dashboard(work):
    work.replay([*hub(1200)])
    drawing, boxes = draw(work, HUB)
    assert boxes[HUB].branches["downstream"].hidden == 1194
    assert boxes[urn("copy_1199")].branches["downstream"].hidden == 1
    assert not drawing.truncated
    _, boxes = draw(work, HUB, downstream={HUB: 26})
    assert boxes[HUB].branches["downstream"].hidden == 1174
    assert sum("downstream" in box.branches for box in boxes.values()) == 1 + 26 + 1
    drawing, boxes = draw(work, HUB, text="Copy_777")
    assert [box.name for box in drawing.boxes if box.is_found] == ["copy_777"]
    assert urn("reader_777") in boxes
    drawing, boxes = draw(work, HUB, downstream={HUB: 5000})
    assert (len(boxes), drawing.truncated) == (unfolding.MAX_SHOWN + 1, True)

    with work.open() as catalog:
        impact = catalog.impact(HUB, "", 1000)
        first = by_importance(impact.hits)[0]
        assert (first.urn, first.depth, first.certain) == (DASHBOARD, 4, True)
        assert (len(impact.hits), impact.truncated) == (1000, True)
        assert impact.owners == ["urn:li:corpuser:analyst"]
        first = by_importance(catalog.impact(HUB, "id", 1500).hits)[0]
        assert (first.urn, first.certain) == (DASHBOARD, False)
        assert catalog.impact(HUB, "", 5000, width=10).truncated
        assert not catalog.impact(HUB, "", 5000).truncated


def test_the_impact_has_the_least_hops(work):
    chain = [urn(f"t{number}") for number in range(10)]
    records = [shop.reads(reader, source) for source, reader in pairwise(chain[:-1])]
    work.replay([*records, shop.reads(chain[9], chain[8], chain[6])])
    with work.open() as catalog:
        hops = {hit.urn: hit.depth for hit in catalog.impact(chain[0], "", 100).hits}
    assert hops[chain[9]] == 7


def test_a_hit_is_called_what_it_is(work):
    view, model, file = urn("v"), urn("m", "dbt"), urn("f.csv", "file")
    readers = [shop.reads(each, HUB) for each in (urn("t"), view, model, file)]
    work.replay([*readers, entry(view, "subTypes", {"typeNames": ["View"]})])
    with work.open() as catalog:
        texts = {hit_text(hit, BUILT_IN_TYPES) for hit in catalog.impact(HUB, "", 100).hits}
    assert texts == {"t (sqlite table)", "v (sqlite view)", "m (dbt model)", "f.csv (file)"}


def test_a_followed_column_is_a_row_in_each_asset(work):
    work.replay(shop.shop())
    drawing, boxes = draw(work, CLEAN, "AMOUNT")
    assert (drawing.column, drawing.boxes[0].urn) == ("amount", CLEAN)
    assert {each: box.columns for each, box in boxes.items()} == {
        RAW: ["amount"],
        CLEAN: ["amount"],
        REPORT: ["total"],
        CHART: [],
        DASHBOARD: [],
    }
    assert {(a.source_column, a.target_column, a.kind) for a in drawing.arrows} == {
        ("amount", "amount", "value"),
        ("amount", "total", "value"),
        ("total", "", "value"),
        ("", "", "whole"),
    }


def test_an_incident_on_a_column_shows_downstream(work):
    stamp = {"time": shop.TIME, "actor": "urn:li:corpuser:ann"}
    info = {"type": "FIELD", "entities": [field_urn(CLEAN, "amount")], "created": stamp}
    info["status"] = {"state": "ACTIVE", "lastUpdated": stamp}
    work.replay([*shop.shop(), entry("urn:li:incident:1", "incidentInfo", info)])
    _, boxes = draw(work, CLEAN)
    assert [boxes[each].health for each in (RAW, CLEAN, REPORT)] == [
        "healthy",
        "failing",
        "upstream",
    ]
    with work.open() as catalog:
        own, inherited = catalog.active_incidents([catalog.find(DASHBOARD).id])
    assert (len(own), len(inherited)) == (0, 1)
