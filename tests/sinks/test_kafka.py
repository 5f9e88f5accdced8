"""The Kafka sink, through the real client and librdkafka's mock cluster."""

import json
from base64 import b64encode
from unittest.mock import MagicMock

import pytest
from confluent_kafka import KafkaError, KafkaException

from benchmarks.kafka import TOPIC, kafka_standin
from benchmarks.servers import free_port
from ingest.api.errors import IngestError
from ingest.datahub import registry
from ingest.datahub.avro import Encoder
from ingest.datahub.avro_schema import PROPOSAL_SCHEMA
from ingest.model.record import Record
from ingest.model.wire import proposal
from ingest.pipeline.stream import BATCH_SIZE
from ingest.sinks.kafka import KafkaSink
from ingest.testing import check_sink
from tests.support.datahub import assert_decoded_as_meant, datahub_decodes
from tests.support.samples import ODD, described, varied
from tests.support.workspace import entry, messages, step, urn

VECTOR = (
    "0006746167021875726e3a6c693a7461673a610000020c73746174757302247b2272656d6f766564223a2066616c73"
    "657d206170706c69636174696f6e2f6a736f6e0000"
)


@pytest.fixture
def kafka():
    with kafka_standin() as standin:
        yield standin


def sink(kafka, format="avro", **connection):
    addresses = {"bootstrap": kafka.bootstrap, "schema_registry_url": kafka.registry}
    return step("datahub-kafka", connection=addresses | connection, format=format)


def test_a_proposal_has_the_bytes_that_datahub_gives_it():
    made = proposal("urn:li:tag:a", Record("status", {"removed": False}), as_text=True)
    assert Encoder(258, PROPOSAL_SCHEMA)(made).hex() == f"0000000102{VECTOR}"


@pytest.mark.parametrize("registered", [True, False])
def test_datahub_decodes_what_was_sent_to_what_was_meant(work, kafka, registered):
    kafka.register("another-value", "{}")
    if registered:
        kafka.register(f"{TOPIC}-value", json.dumps(datahub_decodes(work.folder, "schema")))
    report = work.replay(varied(), sink=sink(kafka))
    sent = kafka.messages()
    assert {value[:5] for _, value in sent} == {b"\0\0\0\0\2"} and len(kafka.schemas) == 2
    decoded = datahub_decodes(work.folder, "kafka", [value.hex() for _, value in sent])
    assert_decoded_as_meant(varied(), decoded)
    assert [key.decode() for key, _ in sent] == [each["entityUrn"] for each in decoded]
    assert {each["systemMetadata"]["runId"] for each in decoded} == {report["run_id"]}
    assert report["delivered"] == 6


def test_json_needs_no_registry_and_keeps_the_order(work, kafka):
    small = {"queue.buffering.max.messages": 5}
    plain = sink(kafka, "json", schema_registry_url="none", producer_config=small) | {
        "type": "kafka"
    }
    plain["config"]["topic_routes"] = {"MetadataChangeProposal": "mine"}
    work.replay(varied() + described(60), sink=plain)
    sent = [json.loads(value) for _, value in kafka.messages("mine")]
    assert len(sent) == 66
    assert [p["aspectName"] for p in sent if p["entityUrn"] == ODD] == [
        e["aspectName"] for e in varied()[:5]
    ]


def test_it_keeps_the_contract_of_a_sink(kafka):
    sent = check_sink(KafkaSink, sink(kafka, "json")["config"])
    assert {unit.urn.encode() for unit in sent} <= {key for key, _ in kafka.messages()}


def test_what_cannot_go_through_is_reported(work, kafka):
    entries = [
        *described(1),
        entry(urn("big"), "datasetProperties", {"description": "x" * 6_000_000}),
        {"entityUrn": urn("deleted"), "changeType": "DELETE"},
        entry(urn("odd"), "status", {}, systemMetadata={"lastObserved": "yesterday"}),
    ]
    failures = messages(work.replay(entries, sink=sink(kafka), code=3), "failures")
    assert all(urn(name) in failures for name in ("big", "deleted", "odd"))
    assert len(kafka.messages()) == 1


BRIEF = {"message.timeout.ms": 1500}


def test_a_broker_that_is_down_fails_the_run_and_shows_no_secret(work, kafka):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "u"}
    options = BRIEF | login | {"sasl.password": "a-kafka-secret"}
    down = sink(kafka, bootstrap=f"127.0.0.1:{free_port()}", producer_config=options)
    report = work.replay(described(1), sink=down, code=1)
    assert "sasl_plaintext://" in report["error"] and "0 records were delivered" in report["error"]
    assert "a-kafka-secret" not in str(report)


def test_a_broker_that_goes_down_fails_the_run_and_says_how_much_it_has(work, kafka, monkeypatch):
    write = KafkaSink.write

    def then_stop(self, batch):
        write(self, batch)
        if batch[0].urn == urn("t0"):
            self._producer.flush()
            kafka.stop_broker()

    monkeypatch.setattr(KafkaSink, "write", then_stop)
    report = work.replay(described(120), sink=sink(kafka, producer_config=BRIEF), code=1)
    assert (
        f"{BATCH_SIZE} records were delivered" in report["error"] and "timed out" in report["error"]
    )


def test_the_registry_gets_its_login_and_a_check_writes_nothing(work, kafka):
    kafka.authorization = f"Basic {b64encode(b'user:a-registry-secret').decode()}"
    assert "HTTP 401" in work.replay(described(1), sink=sink(kafka), code=1)["error"]
    known = sink(kafka, schema_registry_config={"basic.auth.user.info": "user:a-registry-secret"})
    work.replay(described(1), sink=known, flags=["--dry-run"])
    work.cli("check", "--connect", "-c", "main.yml")
    assert not kafka.schemas
    assert work.replay(described(1), sink=known)["delivered"] == 1


@pytest.mark.parametrize(
    ("options", "code", "said"), [({"acks": 0}, 2, "confirmed"), ({"lingr.ms": 1}, 1, "lingr.ms")]
)
def test_bad_producer_options_are_refused(work, kafka, options, code, said):
    assert (
        said
        in work.replay(described(1), sink=sink(kafka, producer_config=options), code=code)["error"]
    )


def test_merging_needs_a_server_to_read(work, kafka, gms):
    gms.aspects[urn("t0")]["globalTags"] = {"tags": [{"tag": "urn:li:tag:theirs"}]}
    patch, plain = step("add_tags", tags=["ours"], semantics="PATCH"), sink(kafka, "json")
    assert "`datahub_api" in work.replay(described(1), patch, sink=plain, code=2)["error"]
    work.replay(described(1), patch, sink=plain, datahub_api={"server": gms.url})
    assert any(b"theirs" in value and b"ours" in value for _, value in kafka.messages())


@pytest.mark.parametrize(
    "options", [{"retries": 0}, {"max.in.flight.requests.per.connection": 10}, {"acks": 1}]
)
def test_options_that_rule_out_idempotence_turn_it_off(work, kafka, options):
    report = work.replay(described(1), sink=sink(kafka, "json", producer_config=options))
    assert report["delivered"] == 1


def test_a_message_larger_than_the_whole_queue_is_reported(work, kafka):
    big = entry(urn("big"), "datasetProperties", {"description": "x" * 9000})
    small = sink(kafka, "json", producer_config={"queue.buffering.max.kbytes": 8})
    report = work.replay([*described(30), big], sink=small, code=3)
    assert "queue.buffering.max.kbytes" in messages(report, "failures")
    assert report["delivered"] == 30


def test_a_fatal_error_of_the_producer_is_named(work, kafka, monkeypatch):
    fatal = KafkaException(KafkaError(KafkaError._FATAL, "Cluster authorization failed"))
    producer = MagicMock(**{"poll.side_effect": fatal, "flush.side_effect": fatal})
    monkeypatch.setattr(KafkaSink, "_connect", lambda _: producer)
    error = work.replay(described(1), sink=sink(kafka, "json"), code=1)["error"]
    assert error.startswith("Cannot write to") and "Cluster authorization failed" in error


def test_a_registry_server_that_is_down_or_busy_is_passed_over(work, kafka, gms, monkeypatch):
    monkeypatch.setitem(registry._DEFAULTS, "max.retries", 1)
    asked = []
    gms.fault = lambda path, _: asked.append(path) or 408
    urls = f"http://127.0.0.1:{free_port()}, {gms.url},{kafka.registry}/"
    assert work.replay(described(1), sink=sink(kafka, schema_registry_url=urls))["delivered"] == 1
    # Twice for each of: the newest schema, the registration, and the schema that it gave.
    assert len(asked) == 6


def test_a_bearer_token_needs_no_other_option_and_unknown_ones_are_reported(work, kafka):
    kafka.authorization = "Bearer a-registry-token"
    options = {"bearer.auth.token": "a-registry-token", "security.protocol": "SSL"}
    report = work.replay(described(1), sink=sink(kafka, schema_registry_config=options))
    assert report["delivered"] == 1
    assert "security.protocol" in messages(report)


def test_a_registry_gets_the_bearer_headers_and_its_reason_is_shown(work, gms, monkeypatch):
    monkeypatch.setenv("NETRC", str(work.write("netrc", "default login a password b")))
    gms.fault = lambda *_: 409
    options = {"token": "t", "logical.cluster": "lsrc-1", "identity.pool.id": "pool-1"}
    client = registry.Registry(gms.url, {f"bearer.auth.{k}": v for k, v in options.items()})
    with pytest.raises(IngestError, match="HTTP 409 Not now"):
        client.register(TOPIC)
    names = ("Authorization", "target-sr-cluster", "Confluent-Identity-Pool-Id")
    assert [gms.headers[name] for name in names] == ["Bearer t", "lsrc-1", "pool-1"]
