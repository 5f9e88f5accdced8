"""As much of Confluent's schema registry as a producer of proposals needs, where DataHub has it."""

import json
from typing import Annotated

import msgspec
from sqlalchemy import Connection, func, insert, select

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.store.tables import avro_schema
from ingest.datahub.avro_schema import PROPOSAL_SCHEMA
from ingest.model import Json
from ingest.server.decoding import decode_json
from ingest.server.routing import Call, Routes

routes = Routes("/schema-registry/api")

_OWN_ID = 1
_MAX_SCHEMAS = 1000
# DataHub's sink registers the second too, though it sends none.
_RECORDS = ("MetadataChangeProposal", "MetadataChangeEvent")


class SchemaId(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class Registration(msgspec.Struct):
    schema: Annotated[str, msgspec.Meta(max_length=2**20)]


def schema_text(connection: Connection, id: int) -> str | None:
    if id == _OWN_ID:
        return json.dumps(PROPOSAL_SCHEMA)
    return (
        connection.scalar(select(avro_schema.c.json).where(avro_schema.c.id == id))
        if id < 2**31
        else None
    )


@routes.add("GET /subjects/{subject}/versions/latest", "reader")
def latest(call: Call) -> Json:
    subject = call.request.path["subject"]
    return {"subject": subject, "version": 1, "id": _OWN_ID, "schema": json.dumps(PROPOSAL_SCHEMA)}


@routes.add("GET /schemas/ids/{id}", "reader")
def by_id(call: Call, query: SchemaId) -> Json:
    with call.catalog.database.reading() as connection:
        if text := schema_text(connection, query.id):
            return {"schema": text}
    raise NotFoundError(f"There is no schema {query.id}.")


@routes.add("POST /subjects/{subject}/versions", "editor", "write")
def register(call: Call, body: Registration) -> Json:
    """Each schema keeps an id of its own, so that a message is read as it was written."""
    schema = decode_json(body.schema.encode(), Json, "The schema")
    if str(schema.get("name")).rpartition(".")[2] not in _RECORDS:
        raise ConfigError("This registry holds only the schemas of DataHub's proposals.")
    text = json.dumps(schema)
    with call.catalog.database.writing() as connection:
        if not (id := connection.scalar(select(avro_schema.c.id).filter_by(json=text))):
            id = (connection.scalar(select(func.max(avro_schema.c.id))) or _OWN_ID) + 1
            if id > _MAX_SCHEMAS:
                raise ConfigError(f"The registry holds {_MAX_SCHEMAS:,} schemas at most.")
            connection.execute(insert(avro_schema).values(id=id, json=text))
    return {"id": id}
