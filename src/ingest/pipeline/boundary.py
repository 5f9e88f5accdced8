"""Checking the work units that plugins give, so that nothing further on has to."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ingest.api.context import Context
from ingest.api.errors import IngestError
from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.merge import merge
from ingest.lineage.secrets.aspects import mask_unit
from ingest.model import ModelError
from ingest.model.nesting import TOO_DEEP, check_nesting, is_too_deep
from ingest.model.observation import Observation
from ingest.model.record import Record
from ingest.model.registry import Registry
from ingest.model.usage import Tally
from ingest.model.wire import may_need_respelling, respelled

_decode = msgspec.json.Decoder(WorkUnit).decode


def encode_unit(unit: object, origin: object, ctx: Context) -> bytes | None:
    """Encode a plugin's work unit as JSON, or report it and return None."""
    if not isinstance(unit, WorkUnit) or not isinstance(unit.urn, str):
        raise IngestError(
            f"The {origin} gave a {type(unit).__name__} where a WorkUnit with a URN was due. "
            "That is a fault in the plugin."
        )
    try:
        ctx.types.check_urn(unit.urn)
        return msgspec.json.encode(unit)
    except ModelError as error:
        ctx.fail("A URN is malformed", error)
    except (TypeError, ValueError, RecursionError) as error:
        ctx.unreadable(unit.urn, "A work unit holds something that is not JSON", error)
    return None


def decode_unit(
    urn: str, parts: Iterable[bytes], ctx: Context, *, unite: bool = False
) -> WorkUnit | None:
    """Join an entity's encoded parts into one checked unit, or None if no record was valid.

    Of an aspect that comes twice the later body stands, unless `unite` merges the two.
    """
    unit, faultless = WorkUnit(urn, annotates=True), True
    types, entity_type = ctx.types, unit.entity_type
    for data in parts:
        try:
            part = _decode(data)
        except msgspec.ValidationError as error:
            ctx.unreadable(urn, "A work unit is malformed", error)
            return None
        except RecursionError:
            ctx.unreadable(urn, "A work unit is malformed", TOO_DEEP)
            return None
        unit.annotates &= part.annotates or not (part.aspects or part.changes)
        unit.system_id = part.system_id or unit.system_id
        unit.column_ids |= part.column_ids
        unit.renamed_from = part.renamed_from or unit.renamed_from
        unit._observed += part._observed
        unit._tallies += part._tallies
        unit._named |= part._named
        unit._sampled |= part._sampled
        respell, deep = may_need_respelling(data), is_too_deep(data)
        for record in part.records():
            try:
                if deep:
                    check_nesting(msgspec.json.encode(record.body))
                    check_nesting(msgspec.json.encode(record.envelope))
                check_record(record, entity_type, respell, types)
                if unite and record.change == "UPSERT" and record.aspect in unit.aspects:
                    record.body = _united(unit, part, record, types)
                elif record.aspect in part._assumed:
                    unit._assumed[record.aspect] = part._assumed[record.aspect]
                unit._add(record, types)
            except ModelError as error:
                detail = f"{record.aspect}: {error}"
                ctx.unreadable(urn, "An aspect is malformed", detail, aspect=record.aspect)
                faultless = False
    return unit if faultless or unit.aspects or unit.series or unit.changes else None


def _united(unit: WorkUnit, part: WorkUnit, record: Record, types: Registry) -> Any:
    """Merge the part's body into the unit's. What a builder only assumed yields to the other."""
    name = str(record.aspect)
    aspect = types.aspect(name)
    body = merge(aspect, [[(0, unit.aspects[name])], [(1, record.body)]])
    for each, other in ((unit, part), (part, unit)):
        if name in each._assumed and name in each.aspects and name in other.aspects:
            assumed = each.aspects[name].keys() - each._given(name).keys()
            body = body | {k: v for k, v in other._given(name).items() if k in assumed}
    return body


def received(data: bytes, ctx: Context) -> WorkUnit | None:
    """Decode and check a unit from another process, which may be any program."""
    try:
        given = _decode(data)
        ctx.types.check_urn(given.urn)
        if given.renamed_from:
            ctx.types.check_urn(given.renamed_from)
        for seen in given._observed:
            _check_observation(seen, ctx.types)
        for tally in given._tallies:
            _check_tally(tally, ctx.types)
    except (msgspec.ValidationError, ModelError) as error:
        ctx.fail("A work unit is malformed", error)
        return None
    if unit := decode_unit(given.urn, [data], ctx):
        unit._invented, unit.annotates = given._invented, given.annotates
        mask_unit(unit)
    return unit


def _check_observation(seen: Observation, types: Registry) -> None:
    if seen.aspect not in types.aspects or types.is_series(seen.aspect, None):
        raise ModelError(f"a log cannot observe {seen.aspect}")
    if not 0 <= seen.time < 2**53:
        raise ModelError("an observation's time is out of range")
    if seen.body != {}:
        types.check_aspect(seen.aspect, seen.body)


def _check_tally(tally: Tally, types: Registry) -> None:
    if not tally.aspect.endswith("UsageStatistics") or not types.is_series(tally.aspect, None):
        raise ModelError(f"a log cannot count {tally.aspect}")
    types.check_aspect(tally.aspect, tally.header)


def check_record(record: Record, entity_type: str, respell: bool, types: Registry) -> None:
    """Raise `ModelError` unless the record is valid. With `respell`, first mend its spelling."""
    if record.change == "DELETE":
        return
    if not record.aspect:
        raise ModelError("only a DELETE may leave out the aspect's name")
    types.check_holder(record.aspect, entity_type)
    if respell:
        record.body = respelled(record.body, drop_nulls=record.aspect in types.aspects)
    if record.change != "PATCH":
        types.check_aspect(record.aspect, record.body)
    elif not isinstance(record.body, list | dict):
        raise ModelError("a patch is a list of operations, bare or under `patch`")
