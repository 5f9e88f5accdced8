"""librdkafka's mock cluster and a stand-in for a schema registry, both on loopback."""

import io
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

import fastavro
from confluent_kafka import Consumer, Producer, TopicPartition

TOPIC = "MetadataChangeProposal_v1"


_parsed = cache(lambda text: fastavro.parse_schema(json.loads(text)))


class Kafka:
    def __init__(self) -> None:
        self.registry = ""
        self.schemas: list[str] = []
        self.subjects: dict[str, list[dict[str, Any]]] = {}
        self.forbidden = set[str]()
        self.authorization: str | None = None
        self.restart()

    def restart(self, *topics: str) -> None:
        """The mock cannot delete a topic. It lives as long as the client that made it."""
        self._owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._owner.list_topics(timeout=30).brokers.values()
        self.bootstrap = f"{broker.host}:{broker.port}"
        self.create(*topics)

    def create(self, *topics: str) -> None:
        for topic in topics:
            self._owner.list_topics(topic, timeout=30)

    def register(
        self,
        subject: str,
        schema: Any,
        format: str = "AVRO",
        references: Iterable[tuple[str, str, int]] = (),
    ) -> int:
        """Add a version and return its id. Each reference is a name, a subject and a version."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        self.schemas += [text] * (text not in self.schemas)
        id, versions = self.schemas.index(text) + 1, self.subjects.setdefault(subject, [])
        keys = ("name", "subject", "version")
        versions.append(
            {
                "subject": subject,
                "version": len(versions) + 1,
                "id": id,
                "schema": text,
                "references": [dict(zip(keys, each, strict=True)) for each in references],
                # A registry leaves out the default.
                **({} if format == "AVRO" else {"schemaType": format}),
            }
        )
        return id

    def stop_broker(self) -> None:
        del self._owner

    def decoded(self, value: bytes) -> dict[str, Any]:
        schema = _parsed(self.schemas[int.from_bytes(value[1:5], "big") - 1])
        return fastavro.schemaless_reader(io.BytesIO(value[5:]), schema)

    @contextmanager
    def reading(self) -> Iterator[list[bytes]]:
        """The values that come meanwhile, taken before the mock can drop them."""
        address = {"bootstrap.servers": self.bootstrap, "group.id": "reader"}
        consumer = Consumer(address | {"fetch.wait.max.ms": 5, "auto.offset.reset": "earliest"})
        # Only a producer's request makes the topic.
        numbers = self._owner.list_topics(TOPIC, timeout=30).topics[TOPIC].partitions
        consumer.assign([TopicPartition(TOPIC, number, -2) for number in numbers])
        values: list[bytes] = []
        ended = threading.Event()

        def read() -> None:
            while (batch := consumer.consume(1000, 2)) or not ended.is_set():
                values.extend(message.value() for message in batch if not message.error())

        (reader := threading.Thread(target=read)).start()
        try:
            yield values
        finally:
            ended.set()
            reader.join()
            consumer.close()

    def messages(self, topic: str = TOPIC) -> list[tuple[bytes, bytes]]:
        """Keys and values. A partition of the mock keeps only its last few megabytes."""
        consumer = Consumer({"bootstrap.servers": self.bootstrap, "group.id": "reader"})
        numbers = consumer.list_topics(topic, timeout=30).topics[topic].partitions
        partitions = [TopicPartition(topic, number, -2) for number in numbers]
        marks = [consumer.get_watermark_offsets(each, timeout=30) for each in partitions]
        consumer.assign(partitions)
        found = [consumer.poll(30) for low, high in marks for _ in range(low, high)]
        consumer.close()
        return [(message.key(), message.value()) for message in found]


class _Registry(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        kafka, status = self.server.kafka, 200
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        match self.command, [*map(unquote, self.path.partition("?")[0].strip("/").split("/"))]:
            case _ if kafka.authorization not in (None, self.headers.get("Authorization")):
                status, reply = 401, {"error_code": 401, "message": "Unauthorized"}
            case _, ["subjects", subject, *_] if subject in kafka.forbidden:
                status, reply = 403, {"error_code": 40301, "message": "Denied"}
            case "GET", ["subjects"]:
                reply = [*kafka.subjects]
            case "POST", ["subjects", subject, "versions"]:
                reply = {"id": kafka.register(subject, json.loads(body)["schema"])}
            case "GET", ["subjects", subject, "versions", version] if subject in kafka.subjects:
                reply = kafka.subjects[subject][-1 if version == "latest" else int(version) - 1]
            case "GET", ["schemas", "ids", id]:
                reply = {"schema": kafka.schemas[int(id) - 1]}
            case _:
                status, reply = 404, {"error_code": 40401, "message": "Not found"}
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def kafka_standin() -> Iterator[Kafka]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Registry) as server:
        kafka = server.kafka = Kafka()
        kafka.registry = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield kafka
        finally:
            server.shutdown()
