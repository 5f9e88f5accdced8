"""Proposals and change events in Avro, as Confluent frames it."""

import io

import fastavro

from ingest.model import Json

_ASPECTS = ("aspect", "previousAspectValue")


class Encoder:
    def __init__(self, schema_id: int, schema: Json) -> None:
        self._prefix = b"\0" + schema_id.to_bytes(4, "big")
        self._schema = fastavro.parse_schema(schema)

    def __call__(self, proposal: Json) -> bytes:
        """Raises ValueError for one that the schema has no room for."""
        given = ((key, proposal[key]) for key in _ASPECTS if proposal.get(key))
        aspects = {key: aspect | {"value": aspect["value"].encode()} for key, aspect in given}
        out = io.BytesIO()
        out.write(self._prefix)
        try:
            # The header is about the message that first carried the record.
            record = proposal | aspects | {"auditHeader": None}
            fastavro.schemaless_writer(out, self._schema, record)
        except (TypeError, ValueError, AttributeError):
            # Its message would quote the whole record.
            raise ValueError("its change type, systemMetadata or headers do not fit") from None
        return out.getvalue()
