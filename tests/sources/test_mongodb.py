import re
import secrets
import uuid
from contextlib import closing
from datetime import datetime

import bson
import pytest
from pymongo import MongoClient

from benchmarks import servers
from benchmarks.agreement import field_facts
from ingest.sources.mongodb import sample
from ingest.sources.mongodb.config import MongoConfig
from ingest.sources.mongodb.server import Server
from ingest.sources.mongodb.source import MongoSource
from ingest.testing import check_reader
from tests.support.curation import tag, tagged
from tests.support.datahub import assert_datahub_accepts, datahub_ingest
from tests.support.servers import PASSWORD, installing
from tests.support.workspace import counts, messages, step, urn


@pytest.fixture(scope="module")
def mongo_server():
    with installing("MongoDB"), servers.mongodb() as port:
        yield port


@pytest.fixture
def db(mongo_server):
    with MongoClient("127.0.0.1", mongo_server) as client:
        yield client[f"shop_{secrets.token_hex(3)}"]


def source(db, **options):
    uri = f"mongodb://127.0.0.1:{db.client.address[1]}"
    return step("mongodb", connect_uri=uri, database_pattern={"allow": [db.name]}, **options)


def named(db, name="c"):
    return urn(f"{db.name}.{name}", "mongodb")


def inferred(work, db, *documents, **options):
    """Each field's native type, with `?` if it is nullable."""
    db.c.insert_many([{"_id": number} | document for number, document in enumerate(documents)])
    work.run(source(db, **options))
    fields = work.fields(named(db))
    return {p: f["nativeDataType"] + "?" * f["nullable"] for p, f in fields.items() if p != "_id"}


def test_every_bson_type_has_a_name(work, db):
    values = {
        "string": "x", "boolean": True, "integer": 1, "biginteger": bson.Int64(1), "float": 1.5,
        "numberDecimal": bson.Decimal128("1"), "date": bson.DatetimeMS(2**60),
        "oid": bson.ObjectId(),
        "timestamp": bson.Timestamp(1, 1), "dbref": bson.DBRef("c", 1), "binary": b"x",
        "regex": bson.Regex("("), "javascript": bson.Code("1"), "minKey": bson.MinKey(),
        "maxKey": bson.MaxKey(), "OBJECT": {}, "ARRAY": [],
    }  # fmt: skip
    found = inferred(work, db, values | {"null": None, "id": bson.Binary.from_uuid(uuid.uuid4())})
    assert found == {name: name for name in values} | {"null": "null?", "id": "binary"}


def test_nesting_arrays_mixtures_and_odd_keys(work, db):
    first = {"n": 1, "m": 1, "a": {"b": 1, "c": 1}, "a.b": "x", "$d": 1, "l": [{"k": 1}, {"k": 2}]}
    second = {"n": 1.5, "m": "x", "a": {"b": 1}, "$d": None, "l": [{"k": 3}], "g": [[{"z": 1}], 2]}
    assert inferred(work, db, first, second) == {
        "n": "float",
        "m": "mixed(integer, string)",
        "a": "OBJECT",
        "a.b": "integer",
        "a.c": "integer?",
        "`a.b`": "string?",
        "$d": "integer?",
        "l": "ARRAY",
        "l.k": "integer",
        "g": "ARRAY?",
        "g.z": "integer?",
    }
    [array] = work.fields(named(db))["g"]["type"]["type"].values()
    assert array == {"nestedType": ["ARRAY", "integer"]}
    profile = work.get(named(db), "-a", "datasetProfile")["datasetProfile"]
    assert profile["rowCount"] == 2
    assert {"fieldPath": "a.c", "nullCount": 1, "nullProportion": 0.5} in profile["fieldProfiles"]


@pytest.mark.parametrize(
    "key",
    [
        lambda n: str(bson.ObjectId()),
        lambda n: f"2024-01-{n % 28 + 1:02}",
        lambda n: f"secret{n % 2}@example.com",
        lambda n: str(n % 20),
        lambda n: f"https://example.com/?secret={n % 2}",
        lambda n: f"{n % 28 + 1:02}/03/2024",
        lambda n: f"secret_{n}",
        lambda n: f"+44 (20) 7946-000{n % 2}",
        lambda n: f"4111 1111 1111 111{n % 2}",
        lambda n: f"DE89 3704 0044 0532 0130 0{n % 2}",
        lambda n: f"eyJhbGciOiJIUzI1NiJ9.secret{n % 2}.c2ln",
        lambda n: f"secret:{uuid.UUID(int=n % 2)}",
    ],
)
def test_a_document_whose_keys_are_data_is_one_map(work, db, key):
    documents = ({"by": {key(n): {"seen": "secret"}}} for n in range(300))
    assert inferred(work, db, *documents) == {"by": "map<string,OBJECT>"}
    assert b"secret" not in work.export()


def test_common_fields_outlast_the_rare_keys_beside_them(work, db):
    documents = (
        {"u": {"name": "x", f"k{n}": "y"}, "m": {f"k{n}": [1, 1.5, None][n % 3]}, "p": {"*": 1}}
        for n in range(120)
    )
    assert inferred(work, db, *documents) == {
        "u": "OBJECT",
        "u.name": "string",
        "u.*": "string?",
        "m": "map<string,float>",
        "p": "OBJECT",
        "p.`*`": "integer",
    }


def test_a_name_that_the_driver_refuses_costs_only_itself(work, db):
    db.c.insert_one({"k": 1})
    db.command("create", "b.", viewOn="c", pipeline=[])
    work.run(source(db), code=3)
    assert work.urns() == {named(db)}


def test_memory_is_bounded_whatever_the_keys():
    found = sample.Sample({f"k{n}": 1, "m": {f"k{n}": {"a": 1}}} for n in range(60_000))
    assert found.overflowed and found.root.fields["m"].is_map
    assert len(found.root.fields) <= sample.MAX_FIELDS + 1


def test_the_commonest_fields_are_kept_with_their_parents(work, db):
    documents = [{"z": {"y": [{"x": 1}] * 9}}] * 3 + [{"rare": 1}]
    assert [*inferred(work, db, *documents, maxSchemaSize=3)] == ["z", "z.y"]
    facts = work.get(named(db))["datasetProperties"]["customProperties"]
    assert (facts["schema.downsampled"], facts["schema.totalFields"]) == ("True", "5")


def test_the_sample_is_the_newest_documents_whatever_their_ids(work, db):
    documents = [{"_id": -n, "old" if n < 5 else "new": 1} for n in range(9)]
    assert inferred(work, db, *documents, schemaSamplingSize=4) == {"new": "integer"}
    assert counts(work.run(source(db, schemaSamplingSize=4)))[:2] == (0, 0)
    work.run(source(db, useRandomSampling=True, maxDocumentSize=999))
    assert work.fields(named(db)).keys() == {"_id", "old", "new"}


def test_validators_indexes_views_series_and_an_empty_collection(work, db):
    properties = {
        "n": {"bsonType": ["long", "int"], "description": "A count."},
        "unseen": {"bsonType": "array", "items": {"properties": {"k": {"bsonType": "date"}}}},
    }
    db.create_collection(
        "c", validator={"$jsonSchema": {"required": ["n"], "properties": properties}}
    )
    db.c.create_index([("n", -1)], unique=True, partialFilterExpression={"x": "secret"})
    db.create_collection("v `1`", viewOn="c", pipeline=[{"$unionWith": "empty"}])
    db.create_collection("empty")
    db.create_collection("ts", timeseries={"timeField": "at"}).insert_one({"at": datetime.now()})
    assert inferred(work, db, {"n": 1}) == {
        "n": "biginteger",
        "unseen": "ARRAY?",
        "unseen.k": "date?",
    }
    assert work.fields(named(db))["n"]["description"] == "A count."
    facts = work.get(named(db))["datasetProperties"]["customProperties"]
    assert facts["index.n_-1"] == "n: -1 (unique, partial)" and b"secret" not in work.export()
    assert work.urns() == {named(db, name) for name in ("c", "v `1`", "empty", "ts")}
    assert work.fields(named(db, "empty")) == {} and "at" in work.fields(named(db, "ts"))
    upstreams = work.get(named(db, "v `1`"))["upstreamLineage"]["upstreams"]
    assert [each["dataset"] for each in upstreams] == [named(db), named(db, "empty")]
    assert check_reader(MongoSource, source(db)["config"])


def test_a_view_that_fails_keeps_its_schema_and_quotes_no_value(work, db):
    db.create_collection("v", viewOn="c", pipeline=[{"$project": {"n": {"$toInt": "$n"}}}])
    inferred(work, db, {"n": "1"})
    db.c.insert_one({"n": "secret"})
    report = work.run(source(db), code=3)
    assert "ConversionFailure" in report["output"] and "secret" not in str(report)
    assert "n" in work.fields(named(db, "v"))


def test_datahub_has_the_same_urns_and_paths(work, db):
    db.create_collection("empty")
    db.c.insert_many([{"a": {"b": [{"c": 1}, {"d": [1]}]}, "m": 1}, {"m": {"x y": 2}}])
    work.to_file(source(db))
    assert field_facts(work.folder / "out.json") == field_facts(
        datahub_ingest(work.folder, source(db))
    )
    assert_datahub_accepts(work.folder / "out.json")


def test_logins(work):
    with installing("MongoDB"), servers.mongodb("--auth") as port:
        with MongoClient("127.0.0.1", port) as anonymous:
            anonymous.admin.command("createUser", "root", pwd="root", roles=["root"])
        with MongoClient("127.0.0.1", port, username="root", password="root") as root:
            root.shop.c.insert_one({"k": 1})
            root.shop.create_collection("v", viewOn="c")
            root.admin.command(
                "createUser", "ro", pwd=PASSWORD, roles=[{"role": "read", "db": "shop"}]
            )
            rights = [
                {"resource": {"db": "shop", "collection": c}, "actions": ["find"]} for c in "cv"
            ]
            root.admin.command("createRole", "finder", privileges=rights, roles=[])
            root.admin.command("createUser", "finder", pwd=PASSWORD, roles=["finder"])

        def login(**given):
            return work.recipe(step("mongodb", connect_uri=f"mongodb://127.0.0.1:{port}", **given))

        assert messages(work.run(login(username="ro", password=PASSWORD))) == ""
        assert work.urns() == {urn("shop.c", "mongodb"), urn("shop.v", "mongodb")}
        report = work.run(login(username="finder", password=PASSWORD))
        assert "`listIndexes`" in messages(report) and "`listCollections`" in messages(report)
        assert counts(report) == (0, 0, 3, 0)
        for given in ({}, {"username": "ro", "password": "wrong"}):
            output = work.cli("check", "--connect", "-c", login(**given), code=1).output
            assert re.search("Check `username`.*`password`", output)
    assert "Check `connect_uri`" in work.run(login(connect_timeout=1), code=1)["output"]


def test_an_option_in_the_uri_beats_our_default(mongo_server):
    uri = f"mongodb://127.0.0.1:{mongo_server}/?serverselectiontimeoutms=45000&appName=mine"
    with closing(Server(MongoConfig(connect_uri=uri))) as server:
        options = server._client.options
    assert (options.server_selection_timeout, options.pool_options.appname) == (45, "mine")
    assert options.pool_options.socket_timeout == 310


def test_a_server_too_old_for_the_driver_is_not_taken_for_a_wrong_login(work, db, monkeypatch):
    recipe = source(db)
    monkeypatch.setattr("pymongo.common.MIN_SUPPORTED_WIRE_VERSION", 999)
    error = work.run(recipe, code=1)["error"]
    assert "wire version" in error and "password" not in error


STATEFUL = {"stateful_ingestion": {"enabled": True}}


def test_a_denied_collection_goes_and_one_that_is_not_allowed_stays(work, db):
    for name in "abc":
        db.create_collection(name)
    work.run(source(db, **STATEFUL))
    pattern = {"allow": r".*\.a", "deny": r".*\.b"}
    assert work.run(source(db, collection_pattern=pattern, **STATEFUL))["kept"] == [named(db, "c")]
    assert work.withdrawn() == {named(db, "b")}


def test_a_denied_database_goes_with_its_collections(work, db):
    other = db.client[f"{db.name}_other"]
    for each in (db, other):
        each.create_collection("c")
    recipe = source(db, **STATEFUL)
    work.run(recipe)
    recipe["config"]["database_pattern"]["deny"] = [other.name]
    assert counts(work.run(recipe))[3] == 2
    assert work.removed(named(other))


def test_system_collections_that_are_switched_off_are_kept(work, db):
    db.create_collection("c")
    db.create_collection("v", viewOn="c")
    work.run(source(db, excludeSystemCollections=False, **STATEFUL))
    assert work.run(source(db, **STATEFUL))["kept"] == [named(db, "system.views")]


def test_a_collection_that_the_login_no_longer_sees_is_kept_and_a_dropped_one_goes(work):
    with installing("MongoDB"), servers.mongodb("--auth") as port:
        with MongoClient("127.0.0.1", port) as anonymous:
            anonymous.admin.command("createUser", "root", pwd="root", roles=["root"])

        def login(user):
            uri = f"mongodb://127.0.0.1:{port}"
            return step("mongodb", connect_uri=uri, username=user, password=user, **STATEFUL)

        with MongoClient("127.0.0.1", port, username="root", password="root") as root:
            root.shop.create_collection("seen", validator={"$jsonSchema": {"title": "Seen."}})
            for collection in (root.shop.hidden, root.shop.dropped, root.other.hidden):
                collection.insert_one({"k": 1})
            rights = [
                {"resource": {"db": "shop", "collection": name}, "actions": ["find"]}
                for name in ("seen", "dropped")
            ]
            root.admin.command("createRole", "finder", privileges=rights, roles=[])
            root.admin.command("createUser", "finder", pwd="finder", roles=["finder"])
            work.run(login("root"))
            root.shop.dropped.drop()
        report = work.run(login("finder"), code=3)
    assert "may no longer see" in messages(report, "failures")
    assert work.withdrawn() == {urn("shop.dropped", "mongodb")}
    assert work.get("shop.seen")["datasetProperties"]["description"] == "Seen."


@pytest.mark.parametrize("representation", ["unspecified", "standard"])
def test_curation_follows_a_renamed_collection_and_not_a_copy(work, db, representation):
    recipe = source(db, options={"uuidRepresentation": representation})
    for name in "cdefg":
        db[name].insert_one({"email": "x"})
    work.run(recipe)
    tag(work, named(db), "gold")
    tag(work, named(db), "pii", "email")
    tag(work, named(db, "d"), "left")
    db.c.rename("clients")
    db.d.aggregate([{"$out": "copy"}])
    db.d.drop()
    work.run(recipe)
    assert tagged(work) == {"gold": "clients", "pii": "clients:email", "left": "d"}
