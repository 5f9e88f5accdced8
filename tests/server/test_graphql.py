import graphql
import pytest
from sqlalchemy import Engine, event

from ingest.catalog.store import bulk
from tests.support import shop
from tests.support.shop import CLEAN, JOB, RAW
from tests.support.workspace import entry, urn

SERVICE = {
    "entity": "service",
    "key": ["name"],
    "aspects": {
        "serviceInfo": {
            "fields": {
                "tier": {"values": ["gold", "silver"]},
                "writes": {"to": "dataset", "list": True, "lineage": "downstream"},
                "ports": {"list": True, "fields": {"number": "integer", "peer": {"to": "service"}}},
            }
        },
        "serviceHealth": {"timeseries": True, "fields": {"uptime": "number"}},
    },
}


def test_a_query_follows_aspects_references_and_lineage(work, api):
    work.replay([*shop.shop(), shop.used(CLEAN, 5)])
    found = api.graphql(
        """query($name: String!) { dataset(urn: $name) {
          name platform owners { name missing }
          schemaMetadata { fields { fieldPath nativeDataType } }
          upstreamLineage { upstreams { type dataset {
            name ... on Dataset { schemaMetadata { hash } } } } }
          datasetUsageStatistics { timestampMillis json }
          downstream { total entities { __typename urn } }
          related(names: ["OwnedBy"]) { relations { relationship entity { urn } } }
        } none: entity(urn: "nothing") { urn } }""",
        name="orders",
    )
    table = found["dataset"]
    assert found["none"] is None and table["owners"] == [{"name": "engineer", "missing": True}]
    assert table["schemaMetadata"]["fields"][1] == {"fieldPath": "amount", "nativeDataType": "TEXT"}
    upstream = table["upstreamLineage"]["upstreams"][0]["dataset"]
    assert upstream == {"name": "shop.raw_orders", "schemaMetadata": {"hash": ""}}
    assert table["datasetUsageStatistics"][0]["timestampMillis"] == shop.TIME
    assert table["downstream"] == {"total": 1, "entities": [{"__typename": "DataJob", "urn": JOB}]}
    assert table["related"]["relations"][0]["entity"] == {"urn": "urn:li:corpuser:engineer"}


def test_each_root_field_agrees_with_rest(work, api):
    work.replay(shop.shop())
    found = api.graphql(
        """{ search(query: "orders", filters: [{name: "type", values: ["dataset"]}]) {
               total facets { name values { value count } } entities { urn } }
             autocomplete(query: "fin") { name }
             browse(path: "sqlite") { total }
             lineage(urn: "raw_orders", column: "amount", direction: DOWNSTREAM) {
               nodes { id depth entity { name } } edges { upstream via } }
             timeline(urn: "raw_orders") { version runId events { kind column } }
             runs { runId canUndo } }"""
    )
    assert [e["urn"] for e in found["search"]["entities"]] == [CLEAN, RAW]
    assert found["autocomplete"] == [{"name": "Finance"}] and found["browse"] == {"total": 3}
    graph = api.get("lineage", urn=RAW, column="amount", direction="downstream")
    assert [n["id"] for n in found["lineage"]["nodes"]] == [n["id"] for n in graph["nodes"]]
    assert found["timeline"][0]["runId"] == found["runs"][0]["runId"] == work.runs()[0]["run_id"]


def test_a_declared_type_appears_with_no_code(work, api):
    assert "Cannot query field" in api.graphql('{ service(urn: "a") { name } }', 400)
    work.cli("model", "add", work.write("service.json", SERVICE))
    info = {"tier": "gold", "writes": [RAW], "ports": [{"number": 80, "peer": "urn:li:service:b"}]}
    health = {"timestampMillis": 1, "uptime": 0.5}
    work.replay(
        [
            entry("urn:li:service:a", "serviceInfo", info),
            entry("urn:li:service:a", "serviceHealth", health),
        ]
    )
    found = api.graphql(
        """{ service(urn: "a") { serviceHealth { uptime } serviceInfo {
             tier ports { number peer { name } }
             writes { upstream { entities { __typename } } } } } }"""
    )
    assert found["service"] == {
        "serviceHealth": [{"uptime": 0.5}],
        "serviceInfo": {
            "tier": "gold",
            "ports": [{"number": 80, "peer": {"name": "b"}}],
            "writes": [{"upstream": {"entities": [{"__typename": "Service"}]}}],
        },
    }


def test_declared_names_that_clash_with_the_schemas_own_leave_it_valid(work, api):
    for name in ("run", "search", "string"):
        aspects = {
            f"{name}Info": {"fields": {"json": "string"}},
            "version" * (name == "run") or f"{name}More": {"fields": {"a": "map"}},
        }
        work.cli(
            "model",
            "add",
            work.write("m.json", {"entity": name, "key": ["name"], "aspects": aspects}),
        )
    schema = graphql.build_client_schema(api.graphql(graphql.get_introspection_query()))
    assert graphql.validate_schema(schema) == [] and "runId" in schema.type_map["Run"].fields
    assert api.graphql("{ search { total } }") == {"search": {"total": 0}}


def test_a_mutation_is_an_edit_and_one_that_fails_stores_nothing(work, api):
    work.replay(shop.shop())
    edit = """a: edit(urn: "orders", description: "Clean", add: {tags: ["gold"]}) {
        runId entity { description tags { name } } }"""
    assert "no tag" in api.graphql(
        f'mutation {{ {edit} b: edit(urn: "orders", remove: {{tags: ["x"]}}) {{ runId }} }}', 404
    )
    assert len(work.runs()) == 1
    done = api.graphql(f"mutation {{ {edit} }}")["a"]
    assert done["entity"] == {"description": "Clean", "tags": [{"name": "gold"}]}
    work.rollback({"run_id": done["runId"]})
    assert work.tags(CLEAN) == []


def test_the_number_of_queries_does_not_grow_with_a_list(work, api, monkeypatch):
    entries = []
    for n in range(40):
        own = urn(f"t{n}")
        entries += [shop.schema(own, "id"), shop.owned(own, f"u{n}"), shop.used(own, n)]
        entries += [shop.reads(own, urn(f"t{(n + 1) % 40}")), shop.tagged(own, f"g{n}")]
    work.replay(entries)
    statements, is_sqlite = [], bulk._is_sqlite
    monkeypatch.setattr(bulk, "_is_sqlite", lambda c: statements.append(c) or is_sqlite(c))

    def note(*_):
        statements.append(None)

    query = """query($n: Int!) { search(limit: $n) { entities { name description aspects
        owners { name related(incoming: true, limit: 2) { relations { entity { name } } } }
        upstream(limit: 2) { entities { tags { name } } } series(aspect: "datasetUsageStatistics")
        ... on Dataset { upstreamLineage { upstreams { dataset { owners { name } } } } } } } }"""
    event.listen(Engine, "before_cursor_execute", note)
    try:
        counts = []
        for size in (3, 40):
            statements.clear()
            assert len(api.graphql(query, n=size)["search"]["entities"]) == size
            counts.append(len(statements))
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    # The search itself reads one band of use at a time.
    assert 0 < counts[1] <= counts[0] + 12


DOUBLING = " ".join(f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(60))


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ('{ entity(urn: "a") ' + "{ domain " * 20 + "{ urn }" + "}" * 21, "15 fields deep"),
        ("{ a " * 3000 + "}" * 3000, "deep"),
        (
            "{ search(limit: 1000) { entities { upstream(limit: 1000) { entities { urn } } } } }",
            "cost",
        ),
        (
            "query($n: Int! = 999) {search(limit: $n) {entities {related(limit: $n) {total}}}}",
            "cost",
        ),
        ("{ " + " ".join(f"a{n}: search {{ total }}" for n in range(101)) + " }", "cost"),
        ("{ search(limit: 1001) { total } }", "0 to 1,000"),
        ("{ search(offset: -1) { total } }", "`offset`"),
        ("{ ...f0 } " + DOUBLING + " fragment f60 on Query { __typename }", "500 fields"),
        ("{ ...f } fragment f on Query { ...f }", "500 fields"),
        ("{ " + "a " * 20_000 + "}", "tokens"),
        ('{ search(query: "\\u0000") { total } }', "NUL"),
        ('{ search(filters: [{name: "typ", values: ["x"]}]) { total } }', "Did you mean"),
        ("query($n: Int!) { search(limit: $n) { total } }", "$n"),
        ("{ search ", "Syntax Error"),
        ("subscription { a }", "query or mutation"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_or_costly_query_is_refused(api, query, said):
    assert said in api.graphql(query, 400)


def test_a_query_that_reaches_too_much_is_stopped(work, api, monkeypatch):
    work.replay([shop.schema(RAW, *(f"c{n}" for n in range(30)))])
    monkeypatch.setattr("ingest.server.graphql.loading.MAX_OBJECTS", 20)
    query = '{ dataset(urn: "raw_orders") { schemaMetadata { fields { fieldPath } } } }'
    assert "objects at most" in api.graphql(query, 400)
