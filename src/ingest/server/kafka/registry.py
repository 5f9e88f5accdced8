"""As much of Confluent's schema registry as a producer of proposals needs, where DataHub has it."""

import json
from typing import Annotated

import msgspec

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import LocalCatalog
from ingest.datahub.avro_schema import PROPOSAL_SCHEMA
from ingest.model import Json
from ingest.server.decoding import decode_json
from ingest.server.routing import Call, Routes

routes = Routes("/schema-registry/api")

_OWN_ID = 1
# DataHub's sink registers the second too, though it sends none.
_RECORDS = ("MetadataChangeProposal", "MetadataChangeEvent")


class SchemaId(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]


class Registration(msgspec.Struct):
    schema: Annotated[str, msgspec.Meta(max_length=2**20)]


def schema_text(catalog: LocalCatalog, id: int) -> str | None:
    """Return our own schema of proposals, or the one that a producer registered under this id."""
    return json.dumps(PROPOSAL_SCHEMA) if id == _OWN_ID else catalog.avro_schema(id)


def register_schema(catalog: LocalCatalog, text: str) -> int:
    """Return the id under which the server gives out a schema, storing it if it is new."""
    return catalog.register_avro_schema(text, _OWN_ID + 1)


@routes.add("GET /subjects/{subject}/versions/latest", "reader")
def latest(call: Call) -> Json:
    subject = call.request.path["subject"]
    return {"subject": subject, "version": 1, "id": _OWN_ID, "schema": json.dumps(PROPOSAL_SCHEMA)}


@routes.add("GET /schemas/ids/{id}", "reader")
def by_id(call: Call, query: SchemaId) -> Json:
    if text := schema_text(call.catalog, query.id):
        return {"schema": text}
    raise NotFoundError(f"There is no schema {query.id}.")


@routes.add("POST /subjects/{subject}/versions", "editor", "write")
def register(call: Call, body: Registration) -> Json:
    """Each schema keeps an id of its own, so that a message is read as it was written."""
    schema = decode_json(body.schema.encode(), Json, "The schema")
    if str(schema.get("name")).rpartition(".")[2] not in _RECORDS:
        raise ConfigError("This registry holds only the schemas of DataHub's proposals.")
    return {"id": register_schema(call.catalog, json.dumps(schema))}
