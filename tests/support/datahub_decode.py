"""Run in DataHub's environment: its own classes read what went over the wire.

`schema FILE` writes its Avro schema. `rest FILE` and `kafka FILE` rewrite a file of proposals,
or of messages in hex, as a metadata file. `change-schema FILE` and `changes FILE` do so for
change events, with the aspects as its classes read them.
"""

import io
import json
import sys
from pathlib import Path

import fastavro
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata.schema_classes import (
    ASPECT_NAME_MAP,
    MetadataChangeLogClass,
    MetadataChangeProposalClass,
)
from datahub.metadata.schemas import getMetadataChangeProposalSchema


def decoded(kind, sent):
    if kind == "kafka":
        stream, schema = io.BytesIO(bytes.fromhex(sent)[5:]), json.loads(SCHEMA)
        record = fastavro.schemaless_reader(stream, schema)
        assert stream.read() == b""
        proposal = MetadataChangeProposalClass.from_obj(record, tuples=True)
    else:
        proposal = MetadataChangeProposalClass.from_obj(sent)
    assert proposal.validate()
    typed = MetadataChangeProposalWrapper.try_from_mcpc(proposal)
    return typed.to_obj(simplified_structure=True) if typed else proposal.to_obj()


def change_event(sent):
    stream = io.BytesIO(bytes.fromhex(sent)[5:])
    record = fastavro.schemaless_reader(stream, CHANGE_SCHEMA, return_record_name=True)
    assert stream.read() == b""
    event = MetadataChangeLogClass.from_obj(record, tuples=True)
    assert event.validate()
    found = event.to_obj()
    for key in ("aspect", "previousAspectValue"):
        if generic := event.get(key):
            body = post_json_transform(json.loads(generic.value))
            aspect = ASPECT_NAME_MAP[event.aspectName].from_obj(body)
            assert aspect.validate()
            found[key] = pre_json_transform(aspect.to_obj())
    return found


CHANGE_SCHEMA = MetadataChangeLogClass.RECORD_SCHEMA.to_json()
SCHEMA = getMetadataChangeProposalSchema()
kind, path = sys.argv[1], Path(sys.argv[2])
if kind == "schema":
    path.write_text(SCHEMA)
elif kind == "change-schema":
    path.write_text(json.dumps(CHANGE_SCHEMA))
elif kind == "changes":
    path.write_text(json.dumps([*map(change_event, json.loads(path.read_text()))]))
else:
    path.write_text(json.dumps([decoded(kind, each) for each in json.loads(path.read_text())]))
