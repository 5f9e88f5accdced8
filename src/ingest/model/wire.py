"""DataHub's JSON forms: reading proposals and snapshots, and writing proposals."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any, get_args

import msgspec

from ingest.model import Json, ModelError
from ingest.model.nesting import TOO_DEEP, check_nesting
from ingest.model.record import ChangeType, Record
from ingest.model.urn import entity_type_of

CARRIED = "ingestProposal"
_AVRO_PREFIX, _PREFIX = "com.linkedin.pegasus2avro.", "com.linkedin."
_CHANGE_TYPES = get_args(ChangeType)
_SPACED_UP_TO = 100
_ENVELOPE = ("systemMetadata", "headers", "auditHeader")
# Snapshot records whose aspect name has this in front of the record's.
_ML_MODEL_RECORDS = (
    *("CaveatsAndRecommendations", "EthicalConsiderations", "EvaluationData"),
    *("Metrics", "QuantitativeAnalyses", "TrainingData"),
)


def may_need_respelling(encoded: bytes) -> bool:
    """A quick test on compact JSON that spares most bodies the walk in `respelled`."""
    return b'":null' in encoded or b"pegasus2avro" in encoded


def respelled(value: Any, *, drop_nulls: bool = True) -> Any:
    """Return `value` in the spelling of proposals: short union names, absent fields left out."""
    if isinstance(value, list):
        return [respelled(item, drop_nulls=drop_nulls) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(member := value.get("fieldDiscriminator"), str) and member in value:
        value = {member: value[member]}
    return {
        _short_name(key): respelled(item, drop_nulls=drop_nulls)
        for key, item in value.items()
        if item is not None or not drop_nulls
    }


def _short_name(key: str) -> str:
    return _PREFIX + key.removeprefix(_AVRO_PREFIX) if key.startswith(_AVRO_PREFIX) else key


def read_entry(entry: Any) -> tuple[str, list[Record]]:
    """Return the URN and the records of one entry of a metadata file, or raise `ValueError`."""
    if not isinstance(entry := unwrapped(entry), dict):
        raise ModelError("an entry should be a JSON object")
    envelope = _read_envelope(entry)
    if "proposedSnapshot" in entry:
        try:
            return _read_snapshot(entry["proposedSnapshot"], envelope)
        except RecursionError:
            raise ModelError(TOO_DEEP) from None
    urn, name = entry.get("entityUrn"), entry.get("aspectName")
    change = entry.get("changeType", "UPSERT")
    if not isinstance(urn, str):
        raise ModelError("it has neither `entityUrn` nor `proposedSnapshot`")
    claimed = entry.get("entityType", "")
    if not urn.startswith(f"urn:li:{claimed}:") and _contradicts(str(claimed), urn):
        raise ModelError(f"`entityType` is {claimed!r}, but the URN is {urn}")
    if change not in _CHANGE_TYPES:
        raise ModelError(f"`changeType` is {change!r}, not one of {', '.join(_CHANGE_TYPES)}")
    if change == "DELETE" and (name is None or isinstance(name, str)):
        return urn, [Record(name, None, change, envelope)]
    if not isinstance(name, str) or not name:
        raise ModelError("it has no `aspectName`")
    return urn, [Record(name, _read_body(entry.get("aspect")), change, envelope)]


def _read_envelope(entry: Json) -> Json | None:
    envelope = {}
    for key in _ENVELOPE:
        if part := entry.get(key):
            if not isinstance(part, dict):
                raise ModelError(f"`{key}` should be a JSON object")
            envelope[key] = part
    return envelope or None


def _contradicts(entity_type: str, urn: str) -> bool:
    agrees = urn.lower().startswith(f"urn:li:{entity_type.lower()}:")
    return bool(entity_type) and urn.startswith("urn:li:") and not agrees


def unwrapped(entry: Any) -> Any:
    """Return the proposal that an entry carries because DataHub lacks its aspect, or the entry."""
    carried = entry
    for key in ("systemMetadata", "properties", CARRIED):
        if type(carried) is not dict or (carried := carried.get(key)) is None:
            return entry
    try:
        check_nesting(text := str(carried).encode())
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ModelError(f"`{CARRIED}` is not JSON: {error}") from None


def _read_body(aspect: Any) -> Any:
    if isinstance(aspect, dict) and "json" in aspect:
        return aspect["json"]
    if not isinstance(aspect, dict) or not isinstance(aspect.get("value"), str):
        raise ModelError('`aspect` should be {"json": ...} or {"value": "...", "contentType": ...}')
    try:
        check_nesting(text := aspect["value"].encode())
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ModelError(f"`aspect.value` is not JSON: {error}") from None


def _only_member(union: Any, what: str) -> tuple[str, Any]:
    if not isinstance(union, dict) or len(union) != 1:
        raise ModelError(f"{what} should be an object with one key, the name of its type")
    return next(iter(union.items()))


def _read_snapshot(union: Any, envelope: Json | None) -> tuple[str, list[Record]]:
    _, snapshot = _only_member(union, "`proposedSnapshot`")
    if not (
        isinstance(snapshot, dict)
        and isinstance(snapshot.get("urn"), str)
        and isinstance(snapshot.get("aspects"), list)
    ):
        raise ModelError("a snapshot needs `urn` and `aspects`")
    members = (_only_member(aspect, "an aspect of a snapshot") for aspect in snapshot["aspects"])
    records = [
        Record(_aspect_name(name), respelled(body), "UPSERT", envelope) for name, body in members
    ]
    return snapshot["urn"], records


def _aspect_name(record_name: str) -> str:
    name = record_name.rpartition(".")[2]
    if name in _ML_MODEL_RECORDS:
        return f"mlModel{name}"
    capitals = 2 if name.startswith("ML") else 1
    return name[:capitals].lower() + name[capitals:]


def proposal(urn: str, record: Record, *, as_text: bool = False) -> Json:
    """A record as a proposal. `as_text` gives the body in the form that REST and Kafka carry."""
    entry: Json = {"entityType": entity_type_of(urn), "entityUrn": urn, "changeType": record.change}
    if record.aspect:
        entry["aspectName"] = record.aspect
    # DataHub's client reads neither an empty `json` nor an entry with no `aspect` at all.
    if record.body and not as_text:
        entry["aspect"] = {"json": record.body}
    elif record.body is None:
        entry["aspect"] = {"value": "{}", "contentType": "application/json"}
    else:
        subtype = "json-patch+json" if record.change == "PATCH" else "json"
        entry["aspect"] = {
            "value": _as_text(record.body),
            "contentType": f"application/{subtype}",
        }
    if record.envelope:
        entry |= record.envelope
    return entry


def _as_text(body: Any) -> str:
    """ASCII, which is all that a server reads rightly."""
    encoded = msgspec.json.encode(body)
    if not encoded.isascii():
        return json.dumps(body)
    # Spacing it as DataHub's client does would double the cost of a long body.
    return (
        encoded if len(encoded) > _SPACED_UP_TO else msgspec.json.format(encoded, indent=0)
    ).decode()


def proposals(
    records: Iterable[tuple[str, Record]],
    run_id: str,
    *,
    as_text: bool = False,
    pipeline: str | None = None,
) -> Iterator[Json]:
    """Proposals under a run's id. A replayed record keeps the rest of its `systemMetadata`."""
    observed = {"lastObserved": time.time_ns() // 1_000_000}
    own = {"runId": run_id} | ({"pipelineName": pipeline} if pipeline else {})
    for urn, record in records:
        entry = proposal(urn, record, as_text=as_text)
        entry["systemMetadata"] = {**observed, **entry.get("systemMetadata", {}), **own}
        yield entry
