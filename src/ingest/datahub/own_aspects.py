"""Keeps the aspects that DataHub lacks from making it refuse a metadata file."""

import json

from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.propagation import PROPAGATION, STOPS
from ingest.model.record import Record
from ingest.model.urn import entity_type_of, split_urn
from ingest.model.wire import CARRIED, proposal

OWN_ASPECTS = frozenset({"runStatus", "findingInfo", PROPAGATION, STOPS})
"""The built-in aspects that DataHub's model does not have."""

_DOCUMENTED = """
    dataset chart dashboard dataFlow dataJob container glossaryTerm glossaryNode dataProduct
    mlModel mlModelGroup
"""
# An edit can give any entity a domain or a link, but DataHub only allows them on these types.
_HOLDERS = {
    "domains": {*_DOCUMENTED.split(), "schemaField"},
    "institutionalMemory": {*_DOCUMENTED.split(), "domain", "dataPlatformInstance"},
}
_ODD_KEYS = {
    "corpuser": ("corpUserKey", ("username",)),
    "dataPlatform": ("dataPlatformKey", ("platformName",)),
}


def loadable(urn: str, record: Record) -> Record:
    """Return the record in a form that DataHub loads, and that the `file` source reads back.

    One that it has no place for goes into the system metadata of the entity's key aspect.
    """
    if not _has_no_place(urn, record.aspect or ""):
        return record
    entity_type, parts = split_urn(urn)
    usual = f"{entity_type}Key", BUILT_IN_TYPES.entity(entity_type).key
    name, fields = _ODD_KEYS.get(entity_type, usual)
    carried = json.dumps(proposal(urn, record), separators=(",", ":"))
    envelope = {"systemMetadata": {"properties": {CARRIED: carried}}}
    return Record(name, dict(zip(fields, parts, strict=False)), "UPSERT", envelope)


def _has_no_place(urn: str, aspect: str) -> bool:
    """Return whether DataHub has the entity's type, and would refuse this aspect on it."""
    if not (aspect in OWN_ASPECTS or aspect in _HOLDERS):
        return False
    entity_type = entity_type_of(urn)
    return entity_type in BUILT_IN_TYPES.entities and entity_type not in _HOLDERS.get(aspect, ())
