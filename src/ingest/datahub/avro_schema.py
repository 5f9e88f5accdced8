"""The Avro schemas of a proposal and of a change event."""

from typing import Any

from ingest.model import Json

_PACKAGE = "com.linkedin.pegasus2avro"


def _record(name: str, **fields: Any) -> Json:
    """A field whose type is in a tuple is optional."""
    listed = [
        {"name": key, "type": ["null", type[0]], "default": None}
        if isinstance(type, tuple)
        else {
            "name": key,
            **(type if isinstance(type, dict) and "default" in type else {"type": type}),
        }
        for key, type in fields.items()
    ]
    return {"type": "record", "name": name, "fields": listed}


_TEXT, _MAP = ("string",), ({"type": "map", "values": "string"},)
_RUN_ID = {"type": ["string", "null"], "default": "no-run-id-provided"}
_CHANGES = ["UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"]
_AUDIT_HEADER = _record(
    "com.linkedin.events.KafkaAuditHeader",
    time="long",
    server="string",
    instance=_TEXT,
    appName="string",
    messageId={"type": "fixed", "name": "com.linkedin.events.UUID", "size": 16},
    auditVersion=("int",),
    fabricUrn=_TEXT,
    clusterConnectionString=_TEXT,
)
_STAMP = _record(
    f"{_PACKAGE}.common.AuditStamp", time="long", actor="string", impersonator=_TEXT, message=_TEXT
)
_SYSTEM_METADATA = _record(
    f"{_PACKAGE}.mxe.SystemMetadata",
    lastObserved={"type": ["long", "null"], "default": 0},
    runId=_RUN_ID,
    lastRunId=_RUN_ID,
    pipelineName=_TEXT,
    registryName=_TEXT,
    registryVersion=_TEXT,
    properties=_MAP,
    version=_TEXT,
    schemaVersion=("long",),
    aspectCreated=(_STAMP,),
    aspectModified=(_STAMP["name"],),
)
_ASPECT = _record(f"{_PACKAGE}.mxe.GenericAspect", value="bytes", contentType="string")
_PROPOSED: Json = {
    "auditHeader": (_AUDIT_HEADER,),
    "entityType": "string",
    "entityUrn": _TEXT,
    "entityKeyAspect": (_ASPECT,),
    "changeType": {
        "type": "enum",
        "name": f"{_PACKAGE}.events.metadata.ChangeType",
        "symbols": _CHANGES,
    },
    "aspectName": _TEXT,
    "aspect": (_ASPECT["name"],),
    "systemMetadata": (_SYSTEM_METADATA,),
    "headers": _MAP,
}
PROPOSAL_SCHEMA = _record(f"{_PACKAGE}.mxe.MetadataChangeProposal", **_PROPOSED)
CHANGE_LOG_SCHEMA = _record(
    f"{_PACKAGE}.mxe.MetadataChangeLog",
    **_PROPOSED,
    previousAspectValue=(_ASPECT["name"],),
    previousSystemMetadata=(_SYSTEM_METADATA["name"],),
    created=(_STAMP["name"],),
)
