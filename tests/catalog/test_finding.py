"""Kinds and names, the signals of results, facets, completions and browsing."""

import pytest

from ingest.catalog.discussion.writing import start_thread
from ingest.catalog.index.naming import kind_in_words, split_name
from ingest.catalog.index.writer import Indexer
from ingest.catalog.store.bodies import Bodies
from ingest.io.times import DAY
from ingest.model.urn import field_urn, make_urn
from tests.support.shop import described, owned, profiled, reads, schema, tagged, used
from tests.support.workspace import entry, urn

ORDERS, NODE = urn("shop.orders"), urn("shop.orders", "dbt")
NOON = 1_750_000_000_000
TERM = "urn:li:glossaryTerm:5f2a"


def hits(work, *arguments):
    return work.json("search", *arguments)["hits"]


def names(work, *arguments):
    return [hit["name"] for hit in hits(work, *arguments)]


def typed(entity, name):
    return entry(entity, "subTypes", {"typeNames": [name]})


def built_as(how):
    return [
        typed(NODE, "Model"),
        entry(NODE, "datasetProperties", {"customProperties": {"materialization": how}}),
        entry(NODE, "siblings", {"siblings": [ORDERS], "primary": True}),
        entry(ORDERS, "siblings", {"siblings": [NODE], "primary": False}),
    ]


def check(id, **part):
    info = {"type": "DATASET", "datasetAssertion": {"dataset": ORDERS, **part}}
    return entry(f"urn:li:assertion:{id}", "assertionInfo", info)


def written(entity, time, kind="INSERT"):
    body = {"timestampMillis": time, "lastUpdatedTimestamp": time, "operationType": kind}
    return entry(entity, "operation", body)


@pytest.mark.parametrize(
    ("entity", "subtype", "kind"),
    [
        (ORDERS, None, "Table"),
        (ORDERS, "Materialized View", "Materialized view"),
        (NODE, "Semantic Model", "dbt semantic model"),
        (urn("m.explore.x", "looker"), None, "Looker explore"),
        (urn("m.view.x", "looker"), "View", "Looker view"),
        (urn("a.b", "kafka"), None, "Topic"),
        ("urn:li:container:1", "LookML Project", "LookML project"),
        ("urn:li:mlFeatureTable:1", None, "ML feature table"),
    ],
)
def test_kinds_are_in_a_data_teams_words(entity, subtype, kind):
    assert kind_in_words(entity, subtype) == kind


@pytest.mark.parametrize(
    ("name", "platform", "own"),
    [
        ("exports/newsletter.csv", "file", "newsletter.csv"),
        ("exports/newsletter.csv", "postgres", "newsletter.csv"),
        ("newsletter.csv", "sftp", "newsletter.csv"),
        ("my.bucket/events/", "s3", "events"),
        ("shop.orders.v1", "kafka", "shop.orders.v1"),
        ("shop.raw.json", "postgres", "json"),
        ("shop.in/out", "postgres", "in/out"),
    ],
)
def test_a_name_is_split_where_its_place_ends(name, platform, own):
    assert split_name(urn(name, platform), name)[1] == own


def test_a_kind_follows_what_is_said_and_equals_a_fresh_index(work):
    def kinds():
        return [hit["kind"] for hit in hits(work, "orders")]

    view = work.replay(built_as("view"), name="dbt")
    assert kinds() == ["View"]
    assert names(work, "--filter", "kind=dbt model") == ["shop.orders"]
    assert names(work, "--filter", "kind=table") == []
    said = work.replay([typed(ORDERS, "External Table"), used(ORDERS, 5)], name="warehouse")
    assert kinds() == ["External table"]
    work.rollback(said)
    assert kinds() == ["View"]
    work.replay([*built_as("table"), check(1, operator="NOT_NULL"), used(ORDERS, 9)], name="dbt")
    assert kinds() == ["Table"]

    def index():
        tables = ("entity", "posting", "edge")
        return [sorted(work.query(f"SELECT * FROM {table}"), key=repr) for table in tables]

    kept = index()
    with work.open() as catalog, catalog.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM derived")
        indexer = Indexer(connection, Bodies(connection))
        indexer.rebuild()
        indexer.derive_all()
        indexer.flush()
    assert index() == kept
    work.rollback(view, "--and-later")
    assert kinds() == []


def test_tests_are_named_for_what_they_test_and_have_to_be_asked_for(anywhere):
    column = [field_urn(ORDERS, "id")]
    tests = [check(1, nativeType="unique_orders_id"), check(2, operator="NOT_NULL", fields=column)]
    anywhere.replay([schema(ORDERS, "id"), *tests])
    found = anywhere.json("search", "orders")
    assert [hit["name"] for hit in found["hits"]] == ["shop.orders"]
    assert found["tests_left_out"] == 2
    assert {"value": "Test", "name": "Test", "count": 2} in found["facets"]["kind"]
    for asked in (["--type", "assertion"], ["--filter", "kind=Test"]):
        assert {*names(anywhere, "orders", *asked)} == {"unique_orders_id", "Not null on orders.id"}
    assert names(anywhere) == ["shop.orders"]
    assert names(anywhere, "unique_orders_id") == ["unique_orders_id"]
    assert names(anywhere, "urn:li:assertion:1") == ["unique_orders_id"]


def test_comments_are_found_after_tables(work):
    work.replay([described(ORDERS), described(urn("other"), "Has orders that were refunded")])
    with work.open() as catalog, catalog.database.writing() as connection:
        start_thread(connection, "ann", ORDERS, "orders")
    assert names(work, "orders") == ["shop.orders", "other", "Comment by ann"]
    assert names(work, "orders", "--type", "comment") == ["Comment by ann"]
    assert {*names(work)} == {"shop.orders", "other"}
    assert [folder["name"] for folder in work.json("browse")["folders"]] == ["sqlite"]


def test_results_say_what_an_assets_page_does(anywhere):
    daily, job = urn("shop.daily"), make_urn("dataJob", "urn:li:dataFlow:(airflow,f,prod)", "j")
    run = {"timestampMillis": NOON, "runId": "r", "status": "COMPLETE", "outputDatasets": [daily]}
    part = {"timestampMillis": 2 * NOON, "rowCount": 3, "partitionSpec": {"partition": "today"}}
    anywhere.replay(
        [
            *built_as("table"),
            *(profiled(ORDERS, 1200), entry(ORDERS, "datasetProfile", part)),
            written(ORDERS, NOON - DAY),
            *(written(ORDERS, NOON + n, "ALTER") for n in range(8)),
            entry(NODE, "deprecation", {"deprecated": True, "note": "Use sales."}),
            owned(NODE, "u17"),
            entry("urn:li:corpuser:u17", "corpUserInfo", {"displayName": "Olga"}),
            described(daily),
            entry(job, "dataJobInputOutput", {"inputDatasets": [], "outputDatasets": [daily]}),
            entry(job, "runStatus", run),
        ]
    )
    found = {hit["urn"]: hit for hit in hits(anywhere, "shop")}
    assert found[ORDERS]["rows"]["count"] == 1200
    assert found[ORDERS]["last_updated"] == "2025-06-14T15:06:40.000Z"
    assert found[ORDERS]["deprecation"] == "Use sales."
    assert found[daily]["last_updated"] == "2025-06-15T15:06:40.000Z"
    for entity, hit in found.items():
        asset = anywhere.json("describe", entity)
        assert (hit["rows"], hit["last_updated"]) == (asset["rows"], asset["last_updated"])
    shown = anywhere.cli("search", "orders").output
    for text in ("1,200 rows", "updated 2025-06-14", "deprecated: Use sales.", "owners: Olga"):
        assert text in shown


def test_a_cut_facet_says_so_and_goes_on(anywhere):
    anywhere.replay([tagged(ORDERS, *(f"t{number}" for number in range(13)))])
    assert anywhere.json("search")["more_values"] == {"tag": 3}
    assert "and 3 more" in anywhere.cli("search").output
    whole = anywhere.json("search", "--facet-limit", "20")
    assert len(whole["facets"]["tag"]) == 13
    assert whole["more_values"] == {}


def test_columns_are_completed_after_names(anywhere):
    anywhere.replay(
        [
            schema(ORDERS, "id", "paid_at_local", "paid_at"),
            described(urn("paid_plans")),
            described(urn("notes"), "Who paid"),
        ]
    )

    def offered(text):
        return [(c["name"], c["column"]) for c in anywhere.json("search", "--complete", text)]

    assert offered("pai") == [("paid_plans", None), ("shop.orders", "paid_at")]
    assert offered("orders.paid_at_l") == [("shop.orders", "paid_at_local")]


def test_a_match_through_a_term_names_the_term_and_its_column(work):
    terms = {"terms": [{"urn": TERM}], "auditStamp": {"time": 0, "actor": "urn:li:corpuser:a"}}
    notes = {"editableSchemaFieldInfo": [{"fieldPath": "em", "glossaryTerms": terms}]}
    info = {"name": "Email Address", "definition": "", "termSource": "INTERNAL"}
    work.replay(
        [
            entry(TERM, "glossaryTermInfo", info),
            *(schema(ORDERS, "em"), entry(ORDERS, "editableSchemaMetadata", notes)),
            entry(urn("whole"), "glossaryTerms", terms),
        ]
    )
    found = {
        h["name"]: (h["why"], h["columns"]) for h in hits(work, "address", "--type", "dataset")
    }
    assert found == {
        "shop.orders": (["term Email Address on em: address"], ["em"]),
        "whole": (["term Email Address: address"], []),
    }


def test_search_says_that_a_catalog_is_empty(work):
    run = work.replay([described(ORDERS)])
    assert "empty" not in work.cli("search", "zebra").output
    work.rollback(run)
    assert "the catalog is empty" in work.cli("search", "zebra").output


def browsed(work, path):
    listing = work.json("browse", path)
    return [each["path"] for each in listing["folders"]] + [e["name"] for e in listing["entities"]]


def test_folders_that_are_containers_go_by_their_names(work):
    def project(id, name):
        container = f"urn:li:container:{id}"
        path = [{"id": "Develop"}, {"id": container, "urn": container}, {"id": "views"}]
        yield entry(container, "containerProperties", {"name": name})
        yield entry(urn(f"v{id}", "looker"), "browsePathsV2", {"path": path})

    work.replay([*project(1, "a/b"), *project(2, "twin"), *project(3, "twin")])
    twins = ["/Develop/urn:li:container:2", "/Develop/urn:li:container:3"]
    assert browsed(work, "/Develop") == ["/Develop/a%2Fb", *twins]
    assert browsed(work, "/Develop/a%2Fb") == ["/Develop/a%2Fb/views"]
    assert browsed(work, "/Develop/a%2Fb/views") == ["v1"]
    assert browsed(work, f"{twins[1]}/views") == ["v3"]
    assert "Nothing has" in work.cli("browse", "/Develop/none", code=1).output


def test_dbt_nodes_and_their_tables_are_browsed_by_their_schemas(work):
    work.replay(built_as("table"))
    for platform in ("dbt", "sqlite"):
        assert browsed(work, platform) == [f"{platform}/shop"]
        assert browsed(work, f"{platform}/shop") == ["shop.orders"]


def test_a_platform_that_is_only_referred_to_lists_what_is(work):
    work.replay([reads(ORDERS, urn("crm.leads", "oracle"), urn("x", "oracle2"))])
    assert browsed(work, "oracle") == ["crm.leads"]
    assert "no platform" in work.cli("browse", "orac", code=1).output


def test_a_declared_entity_is_listed_and_found_by_its_whole_key(work):
    fields = {"within": {"to": "endpoint", "relationship": "IsPartOf"}}
    aspects = {"endpointInfo": {"fields": fields}}
    for model in (
        {"entity": "endpoint", "key": ["service", "name"], "aspects": aspects},
        {"entity": "rule", "key": ["parent", "id"]},
    ):
        work.cli("model", "add", work.write("model.yml", model))
    outer, inner = (make_urn("endpoint", "checkout", name) for name in ("cart", "items"))
    work.replay(
        [
            *(described(ORDERS), tagged(make_urn("rule", ORDERS, "r1"), "x")),
            *(tagged(outer, "x"), entry(inner, "endpointInfo", {"within": outer})),
        ]
    )
    assert browsed(work, "endpoint") == ["cart", "items"]
    assert browsed(work, "endpoint/cart") == ["items"]
    assert browsed(work, "rule") == ["r1"]
    assert {*names(work, "checkout")} == {"cart", "items"}
