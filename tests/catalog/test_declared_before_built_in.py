"""What the last release stored under names that this one has built in."""

import pytest

from ingest.catalog.store.model_store import save_model
from ingest.model.declared import AspectSpec, EntitySpec, FieldSpec, Model
from tests.catalog.test_upgrade import make_it_0001
from tests.support.monitored import result
from tests.support.shop import described, schema
from tests.support.workspace import entry, urn

FILE = """
entity: finding
key: [name]
aspects:
  findingInfo:
    fields:
      health: {filter: true}
      note: string
"""


def test_the_file_can_still_be_added_and_changed(work):
    work.replay([described(urn("a")), *result("unique", "a", 1, "FAILURE")], name="tests")
    file = work.write("finding.yml", FILE)
    assert work.cli("model", "add", file, code=2).output.count("is built in") == 2

    info = AspectSpec(["finding"], {"health": FieldSpec(filter=True)})
    with work.open() as catalog, catalog.database.writing() as connection:
        save_model(connection, Model({"finding": EntitySpec(["name"])}, {"findingInfo": info}))
    work.cli("monitor")
    assert work.urns("incident")

    work.cli("model", "add", file)
    work.replay([entry("urn:li:finding:f", "findingInfo", {"health": "poor", "note": "Open"})])
    hits = work.json("search", "--filter", "health=poor")["hits"]
    assert [hit["urn"] for hit in hits] == ["urn:li:finding:f"]


@pytest.mark.parametrize("columns", [["id"], [{"name": "id"}], 3])
def test_an_aspect_of_another_shape_stops_no_command(work, columns):
    body = {"columns": columns}
    work.replay([schema(urn("a"), "id"), entry(urn("a"), "ours", {"columns": ["earlier"]})])
    work.replay([schema(urn("a"), "id"), entry(urn("a"), "ours", body)])
    places = {"entity": "aspects", "version": "aspects", "statement": "json"}
    renames = (
        f"UPDATE {table} SET {column} = replace({column}, 'ours', 'inheritanceStops')"
        for table, column in places.items()
    )
    make_it_0001(work, *renames)
    assert work.get("a")["inheritanceStops"] == body
    assert "id" in work.cli("describe", "a").stdout
    assert [hit["urn"] for hit in work.json("search", "id")["hits"]] == [urn("a")]
    assert "+ 1 column" in work.cli("timeline", "a").stdout

    work.cli("edit", "a", "--column", "id", "--add-tag", "pii")
    assert "tag pii of column id" in work.cli("blame", "a").stdout
    assert "pii" in work.cli("export", "--curated").stdout
    work.replay([schema(urn("a"), "key")])
    work.cli("move", "a", "--column", "id:key")
    assert work.get("a")["inheritanceStops"] == body
