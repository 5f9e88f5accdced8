"""What a sample misses stays in a collection's schema until the server shows that it has gone."""

import secrets

import bson
import pytest
from pymongo import MongoClient

from benchmarks import servers
from ingest.sources.mongodb.schema import _TYPES, server_types
from tests.sources.test_mongodb import named, source
from tests.support.servers import installing
from tests.support.workspace import counts, messages, step

pytestmark = pytest.mark.xdist_group("mongodb_missed_fields")

RARE = {
    "ssn": "x",
    "empty": None,
    "a": {"rare": 1, "0": 1, "x.y": 1, "": 1},
    "l": [{"k": 1}, {"rare": [{"deep": 1}]}],
    "g": [[{"rare": 1}]],
    "$d": 1,
    "u": {"name": "x", "mail": "y", "5551234567": 1},
}
COMMON = {"a": {"k": 1}, "l": [{"k": 1}], "g": [[{"k": 1}]], "u": {"name": "x", "mail": "y"}}


@pytest.fixture(scope="module")
def port():
    with installing("MongoDB"), servers.mongodb("--setParameter", "enableTestCommands=1") as port:
        yield port


@pytest.fixture
def db(port):
    with MongoClient("127.0.0.1", port) as client:
        yield client[f"shop_{secrets.token_hex(3)}"]


def types(work, db, name="c"):
    return {path: field["nativeDataType"] for path, field in work.fields(named(db, name)).items()}


def bury(work, db, rare, common, **options):
    """Ingest a document, and then add so many others that the returned recipe misses it."""
    db.c.insert_many([{"_id": 0} | rare, {"_id": 1} | common])
    recipe = source(db, schemaSamplingSize=3, **options)
    work.run(recipe)
    db.c.insert_many({"_id": number} | common for number in range(2, 1200))
    return recipe


def breaking(work, recipe):
    return {each["column"] for each in work.json("plan", "-c", work.recipe(recipe))["breaking"]}


def test_a_rare_field_and_its_tag_stay_until_no_document_has_it(work, db):
    db.create_collection("v", viewOn="c")
    recipe = bury(work, db, RARE, COMMON)
    sheet = work.write("tags.csv", f'resource,column,tags\n"{named(db)}",ssn,pii\n')
    work.run(step("csv-enricher", filename=str(sheet)), name="sheet")
    before = types(work, db)
    assert breaking(work, recipe) == set()
    assert messages(work.run(recipe)) == ""
    assert types(work, db) == types(work, db, "v") == before
    assert "urn:li:tag:pii" in str(work.get(named(db)))
    assert counts(work.run(recipe))[:2] == (0, 0)

    db.c.delete_one({"_id": 0})
    assert breaking(work, recipe) == {
        *("ssn", "empty", "a.rare", "a.0", "a.`x.y`", "a.``", "l.rare", "l.rare.deep"),
        *("g.rare", "$d", "u.*"),
    }


@pytest.mark.parametrize(
    ("rare", "common", "kept", "left"),
    [
        ("x", 1, "mixed(integer, string)", "integer"),
        (1.5, 1, "float", "integer"),
        ("x", None, "string", "null"),
        (1, [1], "mixed(ARRAY, integer)", "ARRAY"),
        (
            {"2024-01-01": "x"},
            {"2024-01-02": 1},
            "map<string,mixed(integer, string)>",
            "map<string,integer>",
        ),
    ],
)
def test_a_rare_type_stays_until_no_document_has_it(work, db, rare, common, kept, left):
    recipe = bury(work, db, {"k": rare}, {"k": common})
    work.run(recipe)
    assert types(work, db)["k"] == kept
    db.c.delete_one({"_id": 0})
    work.run(recipe)
    assert types(work, db)["k"] == left


def test_the_server_knows_every_type_that_is_asked_for(db):
    db.c.insert_one({"k": bson.Int64(1)})
    found = [name for name in _TYPES if db.c.find_one({"k": {"$type": server_types(name)}})]
    assert found == ["biginteger"]


def test_a_listed_field_outlasts_commoner_ones_past_the_limit(work, db):
    db.c.insert_one({"ssn": "x"})
    work.run(source(db, maxSchemaSize=2))
    db.c.insert_many([{"a": 1, "b": 1} for _ in range(3)])
    work.run(source(db, maxSchemaSize=2))
    assert [*types(work, db)] == ["_id", "a", "ssn"]


def test_a_field_stays_if_the_server_does_not_answer_in_time(work, db):
    recipe = bury(work, db, {"ssn": "x"}, {}, useRandomSampling=True)
    db.c.delete_one({"_id": 0})
    failure = {"failCommands": ["find"], "errorCode": 50}
    db.client.admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=failure)
    assert "so they stay" in messages(work.run(recipe))
    assert "ssn" in types(work, db)
    work.run(recipe)
    assert "ssn" not in types(work, db)


def test_a_view_that_fails_has_the_edges_of_its_present_pipeline(work, db):
    db.c.insert_one({"n": "1"})
    db.other.insert_one({"n": "x"})
    pipeline = [{"$project": {"n": {"$toInt": "$n"}}}]
    db.create_collection("v", viewOn="c", pipeline=pipeline)
    work.run(source(db))
    db.command("collMod", "v", viewOn="other", pipeline=pipeline)
    work.run(source(db), code=3)
    [edge] = work.get(named(db, "v"))["upstreamLineage"]["upstreams"]
    assert edge["dataset"] == named(db, "other")
    assert edge["properties"] == {"reads:*": "unknown"}
    assert types(work, db, "v")["n"] == "integer"
