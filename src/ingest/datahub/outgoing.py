"""From work units to the records for a server that keeps one body for each aspect."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from urllib.parse import quote_plus

from ingest.api.context import Context
from ingest.api.findings import Part
from ingest.api.work_unit import WorkUnit
from ingest.catalog.replay.merge import merge
from ingest.model import Json
from ingest.model.patch import pointer
from ingest.model.record import Record
from ingest.model.registry import values_at
from ingest.model.urn import split_urn

MAX_URN_BYTES = 512

_LINEAGE = "upstreamLineage"
_PROPERTIES = "datasetProperties"
_READERS = 8
_LABELLED = ("globalTags", "glossaryTerms", "schemaMetadata", "editableSchemaMetadata")
_LABELS = ("TaggedWith", "TermedWith")


class Outgoing:
    """Turns work units into records, merging in what the server has where that must stay."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._run = ctx, ctx.run
        self._labels: set[str] = set()

    def prepare(self, batch: Sequence[WorkUnit]) -> Iterator[tuple[str, list[Record]]]:
        """Yield each URN once, with its records in order."""
        units = [unit for unit in batch if self._has_room(unit.urn)]
        wanted = [(unit.urn, name) for unit in units for name in self._to_merge(unit)]
        theirs = {}
        if wanted and (server := self._ctx.datahub):
            with ThreadPoolExecutor(_READERS) as pool:
                found = pool.map(server.aspect, *zip(*wanted, strict=True))
                theirs = dict(zip(wanted, found, strict=True))
        for unit in units:
            records, parts = [*unit.records()], self._ctx.kept_parts(unit.urn)
            whole = map(partial(self._adjusted, unit, theirs, parts), records[: len(unit.aspects)])
            yield unit.urn, [*filter(None, whole), *map(_storable, records[len(unit.aspects) :])]
            # A replay adds nothing.
            if self._run.lists or self._run.has_transformers or unit.annotates:
                yield from self._new_labels(unit)

    def _has_room(self, urn: str) -> bool:
        """Through Kafka or a queued write, the server would drop it without a word."""
        at_most = 3 * len(urn.encode())
        is_short = at_most <= MAX_URN_BYTES or _encoded_length(urn) <= MAX_URN_BYTES
        if is_short or urn.startswith("urn:li:schemaField:"):
            return True
        self._ctx.unreadable(urn, f"A URN is over DataHub's {MAX_URN_BYTES} bytes, once encoded")
        return False

    def _to_merge(self, unit: WorkUnit) -> set[str]:
        run, kept = self._run, self._ctx.kept_parts(unit.urn)
        if not (run.additive or unit._invented or kept):
            return set()
        # What a transformer makes up for another source's entity must not replace that one's.
        names = {*run.additive, *(unit._invented if unit.annotates else ())}
        names.update({_PROPERTIES}.intersection(unit._invented) if not run.lists else ())
        names.update(name for name, _ in kept)
        return names.intersection(unit.aspects) - {_LINEAGE}

    def _adjusted(
        self,
        unit: WorkUnit,
        theirs: dict[tuple[str, str], Json | None],
        parts: frozenset[Part],
        record: Record,
    ) -> Record | None:
        if not (theirs or parts) and record.aspect != _LINEAGE:
            return record
        run, name, body = self._run, str(record.aspect), record.body
        kept = {part for aspect, part in parts if aspect == name}
        if name == _LINEAGE and (kept or name in run.additive or unit._from_log):
            patch = [*_lineage_patch(body, is_partial=bool(kept))]
            return Record(name, patch, "PATCH", record.envelope) if patch else None
        if kept and run.lists and not self._ctx.datahub:
            fate = "may be incomplete" if None not in kept else "is not sent"
            message = (
                f"An aspect that was read only in part {fate}; `datahub_api` would keep the rest"
            )
            self._ctx.warn(message, f"{unit.urn}: {name}")
            return None if None in kept else record
        if (earlier := theirs.get((unit.urn, name))) is not None:
            if None in kept and run.lists:
                return None
            body = body | {part: earlier[part] for part in kept if part in earlier}
            if name in run.additive or (unit.annotates and name in unit._invented):
                others = _from_others(name, earlier, run.additive.get(name))
                body = merge(self._ctx.types.aspect(name), [[(0, others)], [(1, body)]])
            if name == _PROPERTIES and name in unit._invented:
                body = earlier | body
        return record if body is record.body else Record(name, body, "UPSERT", record.envelope)

    def _new_labels(self, unit: WorkUnit) -> Iterator[tuple[str, list[Record]]]:
        """DataHub shows a tag or a term only if it exists as an entity."""
        for name in _LABELLED:
            relationships = (
                self._ctx.types.aspect(name).relationships if name in unit.aspects else {}
            )
            paths = (path for path, kind in relationships.items() if kind.name in _LABELS)
            for urn in (urn for path in paths for urn in values_at(unit.aspects[name], path)):
                if urn not in self._labels and self._has_room(urn):
                    entity_type, key = split_urn(urn)
                    yield urn, [Record(f"{entity_type}Key", {"name": key[0]})]
                self._labels.add(urn)


def _encoded_length(urn: str) -> int:
    """Return a URN's length as Java's URL encoder spells it."""
    return len(quote_plus(urn, safe="*")) + 2 * urn.count("~")


def _storable(record: Record) -> Record:
    """Return a RESTATE as an UPSERT, since the server accepts a RESTATE and then discards it."""
    if record.change != "RESTATE":
        return record
    return Record(record.aspect, record.body, "UPSERT", record.envelope)


def _from_others(name: str, body: Json, own_prefix: str | None) -> Json:
    """The part of the server's body that is not the source's to decide."""
    if name == "schemaMetadata":
        keys = ("fieldPath", "globalTags", "glossaryTerms")
        return {"fields": [{k: f[k] for k in keys if k in f} for f in body.get("fields", ())]}
    if name.endswith(("Properties", "Info")) and not name.startswith("editable"):
        return {"customProperties": body.get("customProperties", {})}
    if own_prefix:
        own = f"urn:li:tag:{own_prefix}"
        return body | {"tags": [t for t in body.get("tags", ()) if not t["tag"].startswith(own)]}
    return body


def _lineage_patch(body: Json, *, is_partial: bool) -> Iterator[Json]:
    for upstream in body["upstreams"]:
        if is_partial:
            # What was read only in part cannot say which columns are used.
            upstream = {key: value for key, value in upstream.items() if key != "properties"}
        yield {"op": "add", "path": pointer("upstreams", upstream["dataset"]), "value": upstream}
    for edge in body.get("fineGrainedLineages", ()):
        how, query = edge.get("transformOperation") or "NONE", edge.get("query", "NONE")
        value = {"confidenceScore": edge.get("confidenceScore", 1.0)}
        for down, up in product(edge.get("downstreams", ()), edge.get("upstreams", ())):
            path = pointer("fineGrainedLineages", how, down, query, up)
            yield {"op": "add", "path": path, "value": value}
