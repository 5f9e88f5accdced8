"""`ingest consume`, on librdkafka's mock cluster."""

import json
import signal

import pytest
import yaml
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.kafka import TOPIC, kafka_standin
from ingest.catalog import LocalCatalog
from ingest.server.kafka.applier import Applier, Message
from tests.support import shop
from tests.support.datahub import run_datahub
from tests.support.served import as_proposal, wait_until
from tests.support.workspace import Workspace, entry, step, urn

# The mock waits this long for a member that was killed.
QUICK = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}


@pytest.fixture
def kafka(work):
    with kafka_standin() as standin:
        work.write(
            "kafka.json", {"kafka": {"bootstrap": standin.bootstrap, "client_config": QUICK}}
        )
        yield standin


def consume(work, *flags, code=0):
    process = work.spawn("consume", "-c", "kafka.json", "--once", *flags)
    output, _ = process.communicate(timeout=120)
    assert process.returncode == code, output
    return output


def message(entry, **system):
    return json.dumps(as_proposal(entry, **system)).encode()


def produce(kafka, values, key=None):
    producer = Producer({"bootstrap.servers": kafka.bootstrap})
    for number, value in enumerate(values):
        producer.produce(TOPIC, value, key or str(number))
    assert producer.flush(30) == 0


def test_what_our_sink_sends_arrives_as_one_run(work, kafka, tmp_path):
    connection = {"bootstrap": kafka.bootstrap, "schema_registry_url": kafka.registry}
    report = work.replay(shop.shop(), sink=step("datahub-kafka", connection=connection))
    assert "Applied 11 messages" in consume(work, "--schema-registry", kafka.registry)
    (direct := Workspace(tmp_path, tmp_path / "direct.db")).replay(shop.shop())
    assert work.export() == direct.export()
    assert [(run["run_id"], run["pipeline"]) for run in work.runs()] == [(report["run_id"], "main")]
    assert "Applied 0 messages, passed over 0" in consume(work)


def test_datahubs_sink_works_with_the_servers_own_registry(work, kafka, api):
    work.write("in.json", shop.shop())
    connection = {
        "bootstrap": kafka.bootstrap,
        "schema_registry_url": f"{api.url}/schema-registry/api/",
    }
    recipe = {
        "source": step("file", path="in.json"),
        "sink": step("datahub-kafka", connection=connection),
    }
    work.write("theirs.yml", yaml.safe_dump(recipe))
    run_datahub(work.folder, "ingest", "-c", "theirs.yml")
    work.replay([shop.tagged(shop.RAW, "ours")], sink=recipe["sink"])
    assert "sent 0 to" in consume(work)
    assert len(work.urns()) == 3 and work.tags(shop.RAW) == ["ours"]


def test_a_bad_message_goes_to_the_dead_letter_topic_and_the_rest_apply(work, kafka):
    breaking = [{"op": "remove", "path": "/fields/id/type"}]
    bad = {
        b"not json": "not framed as Avro",
        b"\0\0\0\0\1\xff": "does not fit the Avro schema",
        b"\0\0\0\0\x63abc": "no Avro schema has the id 99",
        message(entry(shop.RAW, "ownership", {})): "owners",
        message(entry(shop.RAW, "schemaMetadata", breaking, "PATCH")): "malformed",
        message(shop.tagged(shop.RAW, "x"), pipelineName="@ann"): "pipeline's name",
    }
    produce(
        kafka,
        [message(shop.schema(shop.RAW, "id")), *bad, message(shop.tagged(shop.RAW, "last"))],
        "key",
    )
    assert "Applied 2 messages" in consume(work, code=3)
    assert work.tags(shop.RAW) == ["last"]
    reader = Consumer({"bootstrap.servers": kafka.bootstrap, "group.id": "reader"})
    reader.assign([TopicPartition(f"{TOPIC}.dead", number, -2) for number in range(4)])
    dead = {each.value(): dict(each.headers()) for each in reader.consume(len(bad), 30)}
    reader.close()
    assert all(said in dead[value]["ingest.reason"].decode() for value, said in bad.items())


def test_a_redelivery_changes_nothing_but_a_topic_made_anew_is_read(work):
    values = [message(shop.tagged(shop.RAW, name), runId="r") for name in "abc"]
    letters = [Message(0, offset, 100, None, value) for offset, value in enumerate(values)]
    with LocalCatalog.open(work.catalog, create=True) as catalog:
        applier = Applier(catalog, "g", "t", json.loads, lambda dead: None)
        applier.apply(letters[:2])
        assert applier.apply(letters[:1]) == (0, 1, 0) and work.tags(shop.RAW) == ["b"]
        assert applier.apply(letters) == (1, 2, 0) and work.tags(shop.RAW) == ["c"]
        assert applier.apply([letters[0]._replace(time=200)]) == (1, 0, 0)


def test_members_share_the_topic_and_one_that_is_killed_loses_nothing(work, kafka):
    def send(numbers):
        produce(kafka, [message(shop.described(urn(f"t{n}")), runId="r") for n in numbers])

    def stored():
        return work.json("search")["total"]

    send([0])
    logs = [work.folder / f"{name}.log" for name in "ab"]
    members = []
    try:
        for log in logs:
            with log.open("w") as out:
                members.append(work.spawn("consume", "-c", "kafka.json", stdout=out))
        wait_until(
            lambda: all(log.read_text().rpartition("partitions")[2].count(",") == 1 for log in logs)
        )
        send(range(1, 4000))
        wait_until(lambda: stored() > 1)
        members[0].kill()
        send(range(4000, 4200))
        wait_until(lambda: stored() == 4200)
        members[1].send_signal(signal.SIGTERM)
        assert members[1].wait(60) == 0
    finally:
        for member in members:
            member.kill()
            member.wait()
    assert work.query("SELECT count(*) FROM statement") == [(4200,)]
    assert work.runs()[0]["changes"]["added"] == 4200


def test_a_forgotten_registry_buries_nothing(work, kafka):
    produce(kafka, [b"\0\0\0\0\x05avro"])
    assert "--schema-registry. None is lost" in consume(work, code=1)


def send_tables(kafka, *names, padding=0):
    producer = Producer({"bootstrap.servers": kafka.bootstrap})
    for name in names:
        producer.produce(TOPIC, message(shop.described(urn(name))) + b" " * padding, partition=0)
        assert producer.flush(30) == 0


def test_each_catalog_goes_on_from_its_own_position(work, kafka, new_catalog):
    restored = Workspace(work.folder, new_catalog())
    send_tables(kafka, "a")
    consume(work)
    work.cli("catalog", "copy", work.catalog, restored.catalog)
    send_tables(kafka, "b", "c")
    consume(work)
    assert "Applied 2 messages, passed over 0" in consume(restored)
    assert restored.export() == work.export()


def test_a_catalog_ahead_of_its_group_reads_nothing_twice(work, kafka):
    send_tables(kafka, "a", "b")
    consume(work, "--group", "earlier")
    work.query("""UPDATE consumed SET "group" = 'ingest'""")
    send_tables(kafka, "c")
    assert "Applied 1 message, passed over 0" in consume(work)


@pytest.mark.parametrize("offset", [1, 50])
def test_a_position_in_an_earlier_topic_of_the_name_skips_nothing(work, kafka, offset):
    send_tables(kafka, "a", "b", "c")
    consume(work)
    work.query(f'UPDATE consumed SET "offset" = {offset}, time = 1')
    assert "Applied 3 messages" in consume(work)


def test_messages_that_the_broker_has_dropped_are_reported_once(work, kafka):
    send_tables(kafka, "first")
    consume(work)
    # The mock keeps 5 MB of a partition.
    send_tables(kafka, *(f"t{number}" for number in range(10)), padding=900_000)
    assert "has dropped offsets 1 to" in consume(work, code=3)
    assert urn("t9") in work.urns()
    consume(work)
    assert "has dropped offsets 0 to" in consume(Workspace(work.folder, "new.db"), code=3)


def test_a_cooperative_group_starts_at_the_catalogs_position_too(work, kafka):
    options = QUICK | {"partition.assignment.strategy": "cooperative-sticky"}
    work.write("kafka.json", {"kafka": {"bootstrap": kafka.bootstrap, "client_config": options}})
    send_tables(kafka, "a")
    consume(work)
    assert "Applied 1 message" in consume(Workspace(work.folder, "new.db"))
