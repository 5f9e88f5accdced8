"""Keeps the aspects that DataHub lacks from making it refuse a metadata file."""

import json

from ingest.datahub.keys import key_aspect
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.discussion import DISCUSSION_ASPECTS, is_discussion
from ingest.model.propagation import PROPAGATION, STOPS
from ingest.model.record import Record
from ingest.model.urn import entity_type_of
from ingest.model.wire import CARRIED, proposal

OWN_ASPECTS = frozenset({"runStatus", "findingInfo", PROPAGATION, STOPS, *DISCUSSION_ASPECTS})
"""The built-in aspects that DataHub's model does not have."""

# DataHub lacks the types of threads and comments too, and always has this user.
_CARRIER = "urn:li:corpuser:datahub"
_DOCUMENTED = """
    dataset chart dashboard dataFlow dataJob container glossaryTerm glossaryNode dataProduct
    mlModel mlModelGroup
"""
# An edit can give any entity a domain or a link, but DataHub only allows them on these types.
_HOLDERS = {
    "domains": {*_DOCUMENTED.split(), "schemaField"},
    "institutionalMemory": {*_DOCUMENTED.split(), "domain", "dataPlatformInstance"},
}


def loadable(urn: str, record: Record) -> tuple[str, Record]:
    """Return the URN and record in a form that DataHub loads, and the `file` source reads back.

    One that it has no place for goes into the system metadata of a key aspect.
    """
    if not has_no_place(urn, record.aspect or ""):
        return urn, record
    holder = _CARRIER if is_discussion(urn) else urn
    name, key = key_aspect(holder, BUILT_IN_TYPES)
    carried = json.dumps(proposal(urn, record), separators=(",", ":"))
    envelope = {"systemMetadata": {"properties": {CARRIED: carried}}}
    return holder, Record(name, key, "UPSERT", envelope)


def has_no_place(urn: str, aspect: str) -> bool:
    """Return whether DataHub would refuse this aspect on an entity of a built-in type."""
    if is_discussion(urn):
        return True
    if not (aspect in OWN_ASPECTS or aspect in _HOLDERS):
        return False
    entity_type = entity_type_of(urn)
    return entity_type in BUILT_IN_TYPES.entities and entity_type not in _HOLDERS.get(aspect, ())
