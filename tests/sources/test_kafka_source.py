"""The `kafka` source, through the real clients, on a mock cluster and a stand-in registry."""

import json
from base64 import b64encode
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from benchmarks.environments import python_with
from benchmarks.kafka import kafka_standin
from benchmarks.servers import free_port
from ingest import simple_path
from ingest.sources.kafka.source import KafkaSource
from ingest.testing import check_source
from tests.support.datahub import assert_datahub_accepts, body_of, datahub_ingest
from tests.support.servers import installing
from tests.support.workspace import counts, messages, step, urn

REAL_DESCRIBE = AdminClient.describe_configs


def record(name, /, **fields):
    listed = [{"name": key, "type": type} for key, type in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": listed}


def things(title=None, /, **properties):
    return {"type": "object", "properties": properties} | ({"title": title} if title else {})


TEXT = {"type": "string"}
ORDER = record(
    "Order",
    id="long",
    note=["null", "string"],
    at={"type": "long", "logicalType": "timestamp-millis"},
    state={"type": "enum", "name": "State", "symbols": ["NEW"]},
    home=["null", record("Address", zip="string")],
    work="Address",
    lines={"type": "array", "items": record("Line", sku="string")},
    grid=["null", {"type": "array", "items": {"type": "array", "items": ["null", "int"]}}],
    extra={"type": "map", "values": ["int", "Line"]},
    either=["null", "string", "shop.Address"],
    parts={"type": "array", "items": "Order"},
) | {"doc": "One order.", "tags": ["sales"]}
ORDER["fields"][1] |= {"doc": "Free text.", "tags": ["pii"]}
CLICK = things(
    "Click",
    at={"type": "string", "format": "date-time"},
    kind={"enum": ["a", "b"]},
    count={"type": ["integer", "null"]},
    mixed={"type": ["integer", "string"]},
    page=things(url=TEXT),
    tags={"type": "array", "items": TEXT},
    spots={"type": "array", "items": {"$ref": "#/definitions/spot"}},
    spot={"$ref": "#/definitions/spot"},
    labels={"type": "object", "additionalProperties": TEXT},
    target={"oneOf": [{"type": "null"}, things(a=TEXT), things("Named", b=TEXT)]},
    user={"$ref": "user.json"},
) | {"definitions": {"spot": things(x={"type": "number"})}, "required": ["at"]}
PAYMENT = """
syntax = "proto3";
package shop.pay;
import "google/protobuf/timestamp.proto";
import "money.proto";
message Payment {
  enum State { NEW = 0; }
  message Card { string last_digits = 1; }
  int64 id = 1; // A comment.
  State state = 2;
  repeated common.Money parts = 3;
  map<string, Card> saved_cards = 4;
  oneof way { Card card = 5; string voucher = 6; }
  optional string note = 7;
  google.protobuf.Timestamp at = 8;
}
"""
MONEY = 'syntax = "proto3"; package shop.common; message Money { sint32 cents = 1; }'


@pytest.fixture
def kafka(monkeypatch):
    """The mock does not answer a request for settings, so `kafka.settings` does."""

    def describe(_, resources, **options):
        replies = {resource: Future() for resource in resources}
        for reply in replies.values():
            if broker.settings:
                reply.set_result({k: SimpleNamespace(value=v) for k, v in broker.settings.items()})
            else:
                refusal = KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED)
                reply.set_exception(KafkaException(refusal))
        return replies

    monkeypatch.setattr(AdminClient, "describe_configs", describe)
    with kafka_standin() as broker:
        broker.settings = {"retention.ms": "1000", "segment.ms": "5"}
        yield broker


def source(kafka, connection=None, **config):
    addresses = {"bootstrap": kafka.bootstrap, "schema_registry_url": kafka.registry}
    return step("kafka", connection=addresses | (connection or {}), **config)


def topic(name):
    return urn(name, "kafka")


def names(work, name):
    return [simple_path(path) for path in work.fields(topic(name))]


def seed(kafka):
    kafka.create("shop.orders", "clicks", "events", "bare", "_schemas")
    kafka.register("shop.orders-value", ORDER)
    kafka.register("shop.orders-key", '"string"')
    kafka.register("user", things(name=TEXT), "JSON")
    kafka.register("clicks-value", CLICK, "JSON", [("user.json", "user", 1)])
    kafka.register("clicks-key", things(id=TEXT), "JSON")
    kafka.register("events-value", [record("Made", a="int"), record("Gone", b="int")])


def test_urns_and_field_paths_are_datahubs(work, kafka, monkeypatch):
    with installing("what DataHub needs for Protobuf"):
        python = python_with("networkx==3.6.1", "grpcio-tools==1.85.1")
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    seed(kafka)
    kafka.create("pay", "pair")
    kafka.register("money", MONEY, "PROTOBUF")
    kafka.register("pay-value", PAYMENT, "PROTOBUF", [("money.proto", "money", 1)])
    pair = 'syntax = "proto3"; message A { bool a = 1; } message B { fixed64 b = 1; }'
    kafka.register("pair-key", pair, "PROTOBUF")
    recipe = source(kafka, {"client_timeout_seconds": 2}, platform_instance="eu")

    def paths(entries):
        schemas = [e for e in entries if e["aspectName"] == "schemaMetadata"]
        found = {(e["entityUrn"], "") for e in entries if e["entityType"] == "dataset"}
        return found | {
            (e["entityUrn"], f["fieldPath"]) for e in schemas for f in body_of(e)["fields"]
        }

    ours = paths(work.to_file(recipe))
    assert len({urn for urn, _ in ours}) == 6
    assert ours == paths(json.loads(datahub_ingest(work.folder, recipe).read_text()))
    assert_datahub_accepts(work.folder / "out.json")


def test_topics_have_their_facts_and_a_second_run_changes_nothing(work, kafka):
    seed(kafka)
    recipe = source(kafka, tag_prefix="k:", external_url_base="https://ui.example/topics/")
    check_source(KafkaSource, recipe["config"])
    assert messages(work.run(recipe)).endswith("set `topic_subject_map`: bare")
    assert work.get(topic("shop.orders"))["datasetProperties"] == {
        "name": "shop.orders",
        "description": "One order.",
        "externalUrl": "https://ui.example/topics/shop.orders",
        "customProperties": {
            "Partitions": "4",
            "Replication Factor": "1",
            "retention.ms": "1000",
            "Schema Name": "shop.orders-value",
        },
    }
    assert work.tags(topic("shop.orders")) == ["k:sales"]
    fields = {simple_path(path): f for path, f in work.fields(topic("shop.orders")).items()}
    assert fields["note"]["globalTags"] == {"tags": [{"tag": "urn:li:tag:k:pii"}]}
    assert (fields["note"]["nullable"], fields["id"]["nullable"]) == (True, False)
    assert fields["at"]["nativeDataType"] == "timestamp-millis"
    assert fields["parts"]["recursive"]
    assert counts(work.run(recipe))[:2] == (0, 0)
    kafka.restart("shop.orders", "clicks", "events")
    work.run(source(kafka), flags=["--allow-removals"])
    assert work.removed(topic("bare"))


def test_protobuf_fields_keep_their_order_and_recursion_ends(work, kafka):
    kafka.create("pay", "tree")
    kafka.register("money", MONEY, "PROTOBUF")
    kafka.register("pay-value", PAYMENT, "PROTOBUF", [("money.proto", "money", 1)])
    tree = "message Leaf { optional Leaf next = 1; } message Tree { repeated Tree kids = 1; }"
    kafka.register("tree-value", tree, "PROTOBUF")
    work.run(source(kafka))
    start = "[version=2.0].[type=shop_pay_Payment]."
    cards = "[type=array].[type=shop_pay_Payment_SavedCardsEntry].saved_cards"
    assert [path.removeprefix(start) for path in work.fields(topic("pay"))] == [
        "[type=long].id",
        "[type=enum].state",
        "[type=array].[type=shop_common_Money].parts",
        "[type=array].[type=shop_common_Money].parts.[type=int].cents",
        cards,
        f"{cards}.[type=string].key",
        f"{cards}.[type=shop_pay_Payment_Card].value",
        f"{cards}.[type=shop_pay_Payment_Card].value.[type=string].last_digits",
        "[type=union].way",
        "[type=union].way.[type=shop_pay_Payment_Card].card",
        "[type=union].way.[type=shop_pay_Payment_Card].card.[type=string].last_digits",
        "[type=union].way.[type=string].voucher",
        "[type=union]._note",
        "[type=union]._note.[type=string].note",
        "[type=google_protobuf_Timestamp].at",
        "[type=google_protobuf_Timestamp].at.[type=long].seconds",
        "[type=google_protobuf_Timestamp].at.[type=int].nanos",
    ]
    assert names(work, "tree") == ["Leaf", "Leaf.next", "Tree", "Tree.kids"]


def test_references_keep_their_versions_and_recursion_ends(work, kafka):
    kafka.create("a", "j")
    kafka.register("zip", record("Zip", old="int"))
    kafka.register("zip", record("Zip", new="int"))
    kafka.register("home", record("Home", zip=["null", "Zip"]), references=[("shop.Zip", "zip", 1)])
    value = record("A", home="shop.Home", left=["null", "A"], right=["null", "A"])
    kafka.register("a-value", value, references=[("shop.Home", "home", 1)])
    node = things("Node", up={"$ref": "#"}, any=True, **{"$ref": TEXT})
    kafka.register("j-value", node, "JSON")
    work.run(source(kafka))
    assert names(work, "a") == ["home", "home.zip", "home.zip.old", "left", "right"]
    assert names(work, "j") == ["up", "any", "$ref"]


NESTED = {"type": ["object", "string"]}
X, Y = things("X", x=TEXT), things("X", y=TEXT)
FORMS = [
    ("AVRO", record("A", e=[record("v1.E", a="int"), record("v2.E", b="int")]), "e e.a e.b"),
    ("JSON", things(a={"type": ["array", "string"], "items": X}), "a a.X a.X.x"),
    ("JSON", things(a={"oneOf": [{"items": X}, {"items": Y}]}), "a a.X a.X.x a.X.y"),
    ("JSON", things(a={"type": "array", "prefixItems": [X], "items": False}), "a a.X a.X.x"),
    ("JSON", things(a=TEXT) | {"allOf": [X], "oneOf": [things(b=TEXT)]}, "a b x"),
    ("JSON", {"$ref": "#/$defs/X", "$defs": {"X": X}, "properties": {"a": TEXT}}, "a x"),
    ("JSON", things(a=TEXT) | {"if": things(a={"const": "x"}), "then": X, "else": Y}, "a x y"),
    (
        "JSON",
        things(a=things(b=things(c=things(d=TEXT) | NESTED) | NESTED) | NESTED),
        "a a.b a.b.c a.b.c.d",
    ),
    ("PROTOBUF", 'message A { optional /* it\'s */ string a = 1 [ // b\n default = "//"]; }', "a"),
]


def test_no_form_of_a_schema_loses_a_field(work, kafka):
    for number, (format, schema, _) in enumerate(FORMS):
        kafka.create(f"t{number}")
        kafka.register(f"t{number}-value", schema, format)
    assert not messages(work.run(source(kafka)))
    for number, (_, _, expected) in enumerate(FORMS):
        assert " ".join(sorted({*names(work, f"t{number}")})) == expected
        assert not any(f.get("recursive") for f in work.fields(topic(f"t{number}")).values())


def test_a_subject_goes_only_to_its_own_topic(work, kafka):
    kafka.create("orders", "orders-eu", "mapped")
    kafka.register("orders-eu-value", record("Eu", eu="int"))
    kafka.register("orders-deleted-value", record("Old", old="int"))
    kafka.register("orders-shop.Made", record("Made", made="int"))
    kafka.register("orders-shop.Paid", record("Paid", paid="int"))
    kafka.register("shop.Plain", record("Plain", plain="int"))
    mapping = {"mapped-value": "shop.Plain"}
    work.run(source(kafka, topic_subject_map=mapping, ingest_schemas_as_entities=True))
    assert names(work, "orders") == ["made", "paid"]
    assert names(work, "orders-eu") == ["eu"]
    assert names(work, "mapped") == names(work, "shop.Plain") == ["plain"]
    report = work.run(source(kafka, disable_topic_record_naming_strategy=True), name="other")
    assert "mapped | orders" in messages(report)


def test_a_schema_that_multiplies_keeps_its_top_fields(work, kafka, monkeypatch):
    monkeypatch.setattr("ingest.sources.kafka.fields.MAX_FIELDS", 50)
    schema = record("T0", leaf="int")
    for level in range(1, 40):
        schema = record(f"T{level}", left=schema, right=f"T{level - 1}")
    kafka.create("wide")
    kafka.register("wide-value", schema)
    assert "deepest are left out: wide-value" in messages(work.run(source(kafka)))
    assert len(found := names(work, "wide")) == 50
    assert "right.right" in found


@pytest.mark.parametrize(
    ("schema", "format", "said"),
    [
        (None, "AVRO", "HTTP 403"),
        ("{", "AVRO", "malformed"),
        (record("A", b="Missing"), "AVRO", "Missing is not defined"),
        ("message A { int32 = ; }", "PROTOBUF", "line 1"),
        (things(a={"$ref": "other.json"}), "JSON", "other.json leads to no schema"),
    ],
)
def test_what_cannot_be_read_costs_only_itself_and_is_kept(work, kafka, schema, format, said):
    seed(kafka)
    work.run(source(kafka))
    before = work.get(topic("shop.orders"))
    kafka.settings = None
    kafka.create("new")
    if schema:
        kafka.register("shop.orders-value", schema, format)
    else:
        kafka.forbidden.add("shop.orders-value")
    report = work.run(source(kafka), code=3)
    assert said in messages(report, "failures")
    assert "DescribeConfigs" in messages(report)
    assert work.get(topic("shop.orders")) == before
    assert topic("new") in work.urns()


def test_brokers_that_give_no_settings_and_no_registry_still_give_topics(work, kafka, monkeypatch):
    monkeypatch.setattr(AdminClient, "describe_configs", REAL_DESCRIBE)
    kafka.create("a", "b")
    connection = {"schema_registry_url": None, "client_timeout_seconds": 2}
    report = work.run(source(kafka, connection, topic_patterns={"deny": ["b"]}))
    assert "settings cannot be read" in messages(report)
    assert work.urns() == {topic("a")}


def test_a_wrong_login_or_address_gives_the_remedy_and_no_secret(work, kafka):
    kafka.create("a")
    kafka.authorization = f"Basic {b64encode(b'me:right-secret').decode()}"
    right, wrong = ({"basic.auth.user.info": f"me:{word}-secret"} for word in ("right", "wrong"))
    work.run(source(kafka, {"schema_registry_config": right}))
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "u"}
    down = {
        "bootstrap": f"127.0.0.1:{free_port()}",
        "client_timeout_seconds": 1,
        "consumer_config": login | {"sasl.password": "wrong-secret"},
    }
    for connection, remedy in (
        ({"schema_registry_config": wrong}, "`schema_registry_config`"),
        ({"schema_registry_url": kafka.registry.replace("//", "//me:wrong-secret@")}, "HTTP 401"),
        (down, "Check `bootstrap`"),
    ):
        report = work.run(source(kafka, connection), code=1)
        assert remedy in report["error"]
        assert "\n" not in report["error"]
        assert "wrong-secret" not in str(report)
    assert b"-secret" not in work.catalog.read_bytes()
