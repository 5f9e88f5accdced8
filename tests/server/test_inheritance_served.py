"""What columns inherit, in the portal, in GraphQL and from OpenLineage."""

from tests.support.flows import edge, entity, field, marked, table
from tests.support.portal import Visitor, at
from tests.support.workspace import entry

COPY = [
    *table("a", field("x", "pii", description="Where to write")),
    *table("b", "x", edges=[edge("a.x", "b.x")]),
]


def test_the_portal_shows_origins_and_stops_a_tag(work, api):
    work.replay(COPY)
    visitor, page = Visitor(api), at("/entity/column", entity("b"), column="x")
    assert "Where to write Inherited from a.x (sqlite) pii" in visitor.read(at("/entity", "b"))
    assert "pii is inherited from a.x (sqlite)" in visitor.read(page)
    assert "Inherited from a.x (sqlite)" in visitor.read(at("/entity/authors", "b"))

    change = {"urn": entity("b"), "column": "x", "kind": "tag", "value": "urn:li:tag:pii"}
    assert "Show again" in visitor.post("/entity/edit", **change, remove="true")
    assert marked(work, "--tag", "pii") == ["a.x"]
    assert "pii is inherited" in visitor.post("/entity/edit", **change)

    mode = {"urn": "urn:li:tag:pii", "kind": "propagation", "value": "sensitive"}
    assert "Propagation Sensitive" in visitor.post("/entity/edit", **mode)
    assert marked(work, "--sensitive") == ["a.x", "b.x"]


def test_graphql_sets_a_mode_and_lists_columns(work, api):
    work.replay(COPY)
    api.graphql('mutation { edit(urn: "pii", propagation: "sensitive") { runId } }')
    query = "{ columns(sensitive: true) { columns { name marks { kind origin { dataset } } } } }"
    _, copy = api.graphql(query)["columns"]["columns"]
    origin = {"dataset": entity("a")}
    assert copy["marks"] == [{"kind": kind, "origin": origin} for kind in ("description", "tag")]
    api.get("/api/v1/columns", 400, after="anything")


def test_only_openlineages_identity_is_a_copy(work, api):
    source = {"namespace": "postgres://db:5432", "name": "shop.public.people"}
    kinds = {
        "same": {"subtype": "IDENTITY"},
        "lowered": {"subtype": "TRANSFORMATION"},
        "masked": {"subtype": "IDENTITY", "masking": True},
    }
    fields = {
        name: {"inputFields": [source | {"field": "x", "transformations": [kind]}]}
        for name, kind in kinds.items()
    }
    output = source | {"name": "shop.public.out", "facets": {"columnLineage": {"fields": fields}}}
    work.replay(table("postgres:shop.public.people", field("x", "pii")))
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2026-01-01T00:00:00Z",
        "run": {"runId": "0190b5a8-0000-7000-8000-000000000001"},
        "job": {"namespace": "etl", "name": "load"},
        "inputs": [source],
        "outputs": [output],
    }
    assert api.send("POST", "/api/v1/lineage", json=event).ok
    assert marked(work, "--tag", "pii") == ["shop.public.out.same", "shop.public.people.x"]


def test_the_portal_shows_that_a_table_or_a_column_is_deprecated(work, api):
    work.replay(COPY)
    notes = {"fieldPath": "x", "deprecation": {"deprecated": True, "note": "Use y."}}
    said = {"deprecated": True, "note": "Use <b>.", "actor": "urn:li:corpuser:ann"}
    columns = {"editableSchemaFieldInfo": [notes]}
    entries = [entry(entity("a"), "deprecation", said)]
    work.replay([*entries, entry(entity("a"), "editableSchemaMetadata", columns)], name="notes")
    page = Visitor(api).read(at("/entity", "a"))
    assert "Deprecated. Use <b>." in page
    assert "Deprecated Use y." in page
    assert "Deprecated" not in Visitor(api).read(at("/entity", "b"))
