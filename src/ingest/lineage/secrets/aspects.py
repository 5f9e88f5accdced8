"""Masks secrets in every part of a work unit that can hold SQL or a connection string."""

from collections.abc import Iterable
from typing import Any

from ingest.api.work_unit import WorkUnit
from ingest.lineage.secrets.masking import mask_secrets, mask_together
from ingest.model.patch import pointer
from ingest.model.registry import values_at

Slot = tuple[Any, Any]
"""A dict or a list, and the key or index of a text in it."""

# For each aspect, the paths to the objects that hold SQL, and their fields that do.
_EXPRESSIONS = [("fineGrainedLineages", "transformOperation")]
_CODE = {
    "viewProperties": [("", "viewLogic"), ("", "formattedViewLogic")],
    "upstreamLineage": _EXPRESSIONS,
    "dataJobInputOutput": _EXPRESSIONS,
    "queryProperties": [("statement", "value")],
    "dataTransformLogic": [("transforms", "queryStatement")],
    "chartQuery": [("", "rawQuery")],
    "notebookContent": [("cells.queryCell", "rawQuery")],
    "datasetUsageStatistics": [("", "topSqlQueries")],
    "schemaMetadata": [("", "platformSchema")],
    "assertionInfo": [
        ("", f"{kind}Assertion") for kind in ("custom", "dataset", "sql", "field", "volume")
    ],
    "assertionRunEvent": [("result", "nativeResults"), ("result", "error")],
}
# Any aspect may have these.
_PROPERTIES = ("customProperties", "externalUrl")


def mask_unit(unit: WorkUnit) -> None:
    """Mask the unit's secrets in place."""
    code: list[Slot] = []
    properties: list[Slot] = []
    for name, body in unit.aspects.items():
        _collect(name, body, code, properties)
    for record in (*unit.series, *unit.changes):
        if record.change == "PATCH":
            _mask_patch(record.aspect or "", record.body)
        else:
            _collect(record.aspect or "", record.body, code, properties)
    if code:
        _mask_slots(code, is_code=True)
    if properties:
        _mask_slots(properties, is_code=False)


def _collect(aspect: str, body: Any, code: list[Slot], properties: list[Slot]) -> None:
    if type(body) is not dict:
        return
    for path, field in _CODE.get(aspect, ()):
        for holder in values_at(body, path) if path else (body,):
            if type(holder) is dict and holder.get(field, "COPY") != "COPY":
                _add_slots(holder, (field,), code)
    for field in _PROPERTIES:
        if field in body:
            _add_slots(body, (field,), properties)


def _add_slots(holder: Any, keys: Iterable[Any], slots: list[Slot]) -> None:
    """Add the places of all the texts that lie under these keys, at any depth."""
    for key in keys:
        value = holder[key]
        if type(value) is str:
            if value:
                slots.append((holder, key))
        elif type(value) is dict:
            _add_slots(value, value, slots)
        elif type(value) is list:
            _add_slots(value, range(len(value)), slots)


def _mask_slots(slots: list[Slot], *, is_code: bool) -> None:
    named = [(str(key), holder[key]) for holder, key in slots]
    for (holder, key), text in zip(slots, mask_together(named, is_code=is_code), strict=True):
        holder[key] = text


def _mask_patch(aspect: str, patch: Any) -> None:
    """Mask a patch, which has a property's name and an edge's expression in its path."""
    operations = patch.get("patch") if type(patch) is dict else patch
    fields = {path.partition(".")[0] or field for path, field in _CODE.get(aspect, ())}
    for operation in operations if type(operations) is list else ():
        if type(operation) is not dict or type(path := operation.get("path")) is not str:
            continue
        steps = [step.replace("~1", "/").replace("~0", "~") for step in path.split("/")[1:]]
        if not steps:
            mask_unit(WorkUnit("", {aspect: operation.get("value")}))
        elif steps[0] in fields or steps[0] in _PROPERTIES:
            if (masked := [*map(mask_secrets, steps)]) != steps:
                operation["path"] = pointer(*masked)
            if "value" in operation:
                named = {steps[-1]: operation["value"]}
                slots: list[Slot] = []
                _add_slots(named, named, slots)
                _mask_slots(slots, is_code=steps[0] in fields)
                operation["value"] = named[steps[-1]]
