"""Decodes a Kafka message's value into a proposal, whether it is Avro or JSON."""

import io
import json
from collections.abc import Callable
from typing import Any

import fastavro

from ingest.api.errors import ConfigError
from ingest.model import Json, ModelError
from ingest.server.decoding import decode_json
from ingest.server.errors import HttpError

_HEADER = 5
_MALFORMED = (ValueError, LookupError, TypeError)


class UnknownSchemaError(ModelError):
    pass


class Decoder:
    """Decodes values, and asks `schema_text` once for each Avro schema."""

    def __init__(self, schema_text: Callable[[int], str | None]) -> None:
        self._schema_text = schema_text
        self._schemas: dict[int, Any] = {}

    def __call__(self, value: bytes | None) -> Json:
        """Raises `ModelError` if the message is at fault."""
        if not value:
            raise ModelError("the message is empty")
        if value[0] == 0 and len(value) > _HEADER:
            return self._from_avro(value)
        try:
            return dict(decode_json(value, Json, "it is not framed as Avro, and as JSON it"))
        except (ConfigError, HttpError) as error:
            raise ModelError(str(error).rstrip(".")) from None

    def _from_avro(self, value: bytes) -> Json:
        id, stream = int.from_bytes(value[1:_HEADER], "big"), io.BytesIO(value[_HEADER:])
        schema = self._schemas.get(id) or self._load(id)
        try:
            record: Any = fastavro.schemaless_reader(stream, schema)
            if stream.read(1):
                raise ValueError
            if aspect := record.get("aspect"):
                aspect["value"] = aspect["value"].decode()
        except (*_MALFORMED, EOFError, AttributeError, OverflowError, MemoryError):
            raise ModelError(f"it does not fit the Avro schema {id}") from None
        return dict(record, auditHeader=None)

    def _load(self, id: int) -> Any:
        if (text := self._schema_text(id)) is None:
            raise UnknownSchemaError(f"no Avro schema has the id {id}. Check --schema-registry")
        try:
            self._schemas[id] = fastavro.parse_schema(json.loads(text))
        except (*_MALFORMED, fastavro.schema.SchemaParseException):
            raise ModelError(f"the schema {id} is not valid Avro") from None
        return self._schemas[id]
