"""`ingest changes --kafka`, on librdkafka's mock cluster."""

import json
import re
import signal

import pytest

from benchmarks.kafka import kafka_standin
from ingest.cli import feed
from ingest.server.kafka.publisher import Publisher
from tests.support import shop
from tests.support.datahub import datahub_decodes, lost
from tests.support.feed import described, exported
from tests.support.identified import identified
from tests.support.served import wait_until
from tests.support.workspace import urn

TOPIC = "MetadataChangeLog_Versioned_v1"
MANY = [f"t{number:02}" for number in range(30)]


@pytest.fixture
def kafka(work):
    with kafka_standin() as standin:
        settings = {"bootstrap": standin.bootstrap, "schema_registry_url": standin.registry}
        work.write("kafka.json", {"kafka": settings})
        yield standin


def send(work, *flags, code=0):
    return work.cli("changes", "--kafka", "-c", work.folder / "kafka.json", *flags, code=code)


def mirror_of(events):
    """The aspects after these events, each of which must start where the last one ended."""
    mirror = {}
    for event in events:
        own, name = mirror.setdefault(event["entityUrn"], {}), event["aspectName"]
        before, after = (event[key] for key in ("previousAspectValue", "aspect"))
        assert own.pop(name, None) == (before and json.loads(before["value"]))
        assert event["changeType"] == ("UPSERT" if after else "DELETE")
        own |= {name: json.loads(after["value"])} if after else {}
    return {name: without_key(own) for name, own in mirror.items() if own}


def without_key(aspects):
    return {name: body for name, body in aspects.items() if not name.endswith("Key")}


def assert_topic_has_each_change_once(work, kafka):
    events = [kafka.decoded(value) for _, value in kafka.messages(TOPIC)]
    assert mirror_of(events) == {name: without_key(own) for name, own in exported(work).items()}


@pytest.mark.parametrize("registered", [True, False])
def test_datahub_decodes_the_events_and_they_rebuild_the_catalog(work, kafka, registered):
    if registered:
        kafka.register(f"{TOPIC}-value", datahub_decodes(work.folder, "change-schema"))
    work.replay(shop.shop())
    work.run(identified(basket="1 id", people="2 id"), name="ids")
    work.cli("edit", urn("basket"), "--add-tag", "größe", "--as", "ann")
    send(work)
    work.rollback(work.run(identified(cart="1 id", people="2 id"), name="ids"))
    work.cli("delete", urn("people"), "--hard", "--yes")
    send(work)
    assert "Sent 0 events" in send(work).stderr
    assert_topic_has_each_change_once(work, kafka)

    sent = kafka.messages(TOPIC)
    theirs = datahub_decodes(work.folder, "changes", [value.hex() for _, value in sent])
    assert [key.decode() for key, _ in sent] == [each["entityUrn"] for each in theirs]
    for (_, value), read in zip(sent, theirs, strict=True):
        ours = kafka.decoded(value)
        for key in filter(ours.get, ("aspect", "previousAspectValue")):
            assert lost(json.loads(ours[key]["value"]), read[key]) == []
    assert "urn:li:corpuser:ann" in {each["created"]["actor"] for each in theirs}
    people = [(e["changeType"], e["aspectName"]) for e in theirs if e["entityUrn"] == urn("people")]
    assert (people[0], people[-1]) == (("UPSERT", "datasetKey"), ("DELETE", "datasetKey"))


@pytest.mark.parametrize("sent_before", [0, 1, 25, 60])
def test_a_page_that_was_cut_short_is_completed(work, kafka, monkeypatch, sent_before):
    work.replay(described(*MANY))
    work.replay(described(*MANY, text="second"))
    produce = Publisher._produce

    def until_it_dies(self, *arguments):
        self._flush()
        if self.sent == sent_before:
            raise self._failure("it has died")
        produce(self, *arguments)

    with monkeypatch.context() as dying:
        dying.setattr(Publisher, "_produce", until_it_dies)
        send(work, code=1)
    assert len(kafka.messages(TOPIC)) == sent_before
    # The pages need not end where they did.
    send(work, "--limit", "3")
    monkeypatch.setattr(feed, "PAGE", 20)
    send(work)
    assert_topic_has_each_change_once(work, kafka)


def test_a_kill_between_the_broker_and_the_catalog_repeats_nothing(work, kafka):
    work.replay(described("a"))
    send(work)
    work.replay(described("a", *MANY, text="second"))
    count = len(kafka.messages(TOPIC))
    # While this holds the catalog, the process cannot store its cursor.
    words = "changes", "--kafka", "-c", "kafka.json", "--follow"
    with work.open() as catalog, catalog.transaction(), work.spawn(*words) as process:
        try:
            wait_until(lambda: len(kafka.messages(TOPIC)) > count)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert work.json("changes", "--list-readers")[0]["unread_runs"] == 1
    send(work)
    assert_topic_has_each_change_once(work, kafka)


def test_an_event_that_is_too_large_stops_it_until_it_is_skipped(work, kafka):
    small = {"bootstrap": kafka.bootstrap, "client_config": {"message.max.bytes": 2000}}
    work.write("kafka.json", {"kafka": small})
    work.replay([*described("a", "c"), *described("b", text="x" * 3000)])
    said = send(work, code=1).stderr
    assert f"{urn('b')} is too large" in said
    assert urn("c").encode() not in dict(kafka.messages(TOPIC))
    send(work, "--after", re.search(r"--after (\S+)\.", said)[1])
    assert {urn("a").encode(), urn("c").encode()} <= dict(kafka.messages(TOPIC)).keys()


def test_runs_are_not_for_kafka(work, kafka):
    assert "--runs does not go with --kafka" in send(work, "--runs", code=2).stderr


def test_without_a_registry_the_server_gives_out_the_schema(work, kafka, api):
    work.replay(described("a"))
    work.cli("changes", "--kafka", "--bootstrap", kafka.bootstrap, "--topic", "mine")
    id = int.from_bytes(kafka.messages("mine")[0][1][1:5], "big")
    schema = json.loads(api.get(f"/schema-registry/api/schemas/ids/{id}")["schema"])
    assert schema["name"].endswith(".MetadataChangeLog")
