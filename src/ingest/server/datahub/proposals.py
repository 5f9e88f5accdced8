"""Reads DataHub's proposals and snapshots, which come by REST and by Kafka."""

import re
from typing import Any, NamedTuple

import msgspec

from ingest.model import ModelError
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.record import Record
from ingest.model.registry import values_at
from ingest.model.wire import read_entry

# Its run reports hold the recipe, and the catalog has a record of the run anyway.
_REPORTS = ("dataHubIngestionSource", "dataHubExecutionRequest")
_CHECKPOINTS = "urn:li:dataJob:(urn:li:dataFlow:(datahub,"
_CLIENT_CALL = "__datahub"
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})([0-9a-f]?)")


class _System(msgspec.Struct):
    runId: str | None = None
    pipelineName: str | None = None


class Proposal(NamedTuple):
    urn: str
    records: list[Record]
    pipeline: str | None
    run_id: str | None
    is_soft_delete: bool
    """It is the client's `delete`, and no source's word on an entity."""
    is_undelete: bool = False


def read_proposal(entry: Any) -> Proposal:
    """Check a proposal or snapshot. One that gives no records is accepted and has no effect."""
    if isinstance(entry, dict) and isinstance(text := entry.get("systemMetadata"), str):
        # As `datahub put --run-id` sends it.
        entry = entry | {"systemMetadata": _system_in(text)}
    urn, records = read_entry(entry)
    entity_type = BUILT_IN_TYPES.check_urn(urn)
    system = _system_of(entry.get("systemMetadata") or {})
    said = [(r.change, r.aspect, values_at(r.body, "removed")) for r in records]
    removes = said == [("UPSERT", "status", [True])]
    # The client hides the task that holds its checkpoints. With nothing else, it is hidden here.
    if entity_type in _REPORTS or (removes and urn.startswith(_CHECKPOINTS)):
        records, removes = [], False
    for record in (r for r in records if r.aspect == "datahubIngestionCheckpoint"):
        own = _system_of(record.body)
        system = _System(_real(system.runId) or own.runId, system.pipelineName or own.pipelineName)
    by_hand = (system.runId or "").startswith(_CLIENT_CALL)
    acts = by_hand and removes, by_hand and said == [("UPSERT", "status", [False])]
    return Proposal(urn, records, system.pipelineName, _real(system.runId), *acts)


def unescaped(value: Any) -> Any:
    """Undo the second escaping that DataHub's client gives non-ASCII text in a single proposal."""
    if isinstance(value, dict):
        return {key: v if key == "aspect" else unescaped(v) for key, v in value.items()}
    return _ESCAPE.sub(_character, value) if isinstance(value, str) else value


def _character(found: re.Match[str]) -> str:
    code = int(found[1], 16)
    if code < 0x80 or 0xD800 <= code < 0xE000:
        return found[0]
    # It writes a character past U+FFFF with five digits.
    if found[2] and found[1][0] in "12" and not 0x2000 <= code < 0x2070:
        raise ModelError(f"{found[0]} may be one character or two. Send the proposal in a batch")
    return chr(code) + found[2]


def _real(run_id: str | None) -> str | None:
    is_placeholder = run_id == "no-run-id-provided" or (run_id or "").startswith(_CLIENT_CALL)
    return None if is_placeholder else run_id or None


def _system_in(text: str) -> Any:
    try:
        return msgspec.to_builtins(msgspec.json.decode(text, type=_System))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelError(f"`systemMetadata` is wrong: {error}") from None


def _system_of(value: Any) -> _System:
    try:
        return msgspec.convert(value, _System)
    except msgspec.ValidationError as error:
        raise ModelError(f"`runId` and `pipelineName` should be text: {error}") from None
