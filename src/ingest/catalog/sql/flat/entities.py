"""Builds `datasets` and `entities`."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import msgspec
from pyroaring import BitMap

from ingest.catalog.index.entries import KEY, SHARED, short_name
from ingest.catalog.monitor.job_runs import JobHistory
from ingest.catalog.read.asset_health import health_sets
from ingest.catalog.read.figures import Operation, PartitionSpec
from ingest.catalog.sql.flat.columns import column_names
from ingest.catalog.sql.flat.estate import Estate, Texts
from ingest.catalog.sql.flat.usage import last_used
from ingest.catalog.store.bulk import fetch_among, fetch_rows
from ingest.catalog.store.series_scan import LAST_TIME, Time
from ingest.io.times import DAY
from ingest.model import Json
from ingest.model.registry import values_at
from ingest.model.urn import entity_type_of

# For each column that is read from aspects, the path to its values.
_PATHS = {
    "instance": "dataPlatformInstance.instance",
    "kind": "subTypes.typeNames",
    "container": "container.container",
    "domain": "domains.domains",
    "deprecated": "deprecation.deprecated",
    "owners": "ownership.owners.owner",
    "tags": "globalTags.tags.tag",
    "terms": "glossaryTerms.terms.urn",
    "created": "datasetProperties.created.time",
}
_FIRST_SEEN = """
    SELECT id, (
        SELECT coalesce(run.ended_at, run.started_at) FROM version JOIN run USING (seq)
        WHERE version.urn = entity.urn ORDER BY version.seq LIMIT 1
    ) FROM entity WHERE id
"""


class _Size(msgspec.Struct, gc=False, rename="camel"):
    timestamp_millis: Time
    row_count: int | None = None
    size_in_bytes: int | None = None
    partition_spec: PartitionSpec | None = None

    def counted_at(self) -> int | None:
        count, part = self.row_count, self.partition_spec
        is_whole = count is not None and count >= 0 and (not part or part.has_whole_count(count))
        return self.timestamp_millis if is_whole else None

    def sized_at(self) -> int | None:
        size, part = self.size_in_bytes, self.partition_spec
        is_whole = (
            size is not None and size >= 0 and (not part or part.is_whole or part.type == "QUERY")
        )
        return self.timestamp_millis if is_whole else None


def datasets(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `datasets`."""
    return _Builder(estate, wanted).rows(estate.datasets)


def others(estate: Estate, wanted: set[str]) -> Iterator[list[Json]]:
    """Yield the rows of `entities`."""
    return _Builder(estate, wanted).rows(estate.listed - estate.datasets)


class _Builder:
    def __init__(self, estate: Estate, wanted: set[str]) -> None:
        self._estate, self._wanted = estate, wanted
        self._aspects = {_PATHS[name].partition(".")[0] for name in wanted & _PATHS.keys()}
        described = [each for each in estate.types.aspects.values() if each.description]
        self._descriptions = {each.name: each for each in described}
        if "description" in wanted:
            self._aspects |= self._descriptions.keys()
        self._facet = cache(self._read_facet)
        self._said: dict[tuple[str, str], list[Any]] = {}

    def rows(self, ids: BitMap) -> Iterator[list[Json]]:
        for batch in self._estate.batches(ids):
            self._said.clear()
            texts = self._estate.texts(batch, self._aspects)
            columns = {name: self._column(name, batch, texts) for name in self._wanted}
            yield [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]

    def _column(self, name: str, ids: list[int], texts: dict[int, list[Texts]]) -> list[Any]:
        estate = self._estate
        if name in _PATHS:
            return [self._from_aspects(name, texts[id]) for id in ids]
        match name:
            case "urn":
                return [estate.urns[id] for id in ids]
            case "name":
                return [*map(estate.name, ids)]
            case "type":
                return [entity_type_of(estate.urns[id]) for id in ids]
            case "platform" | "env":
                return [*map(self._facet(name).get, ids)]
            case "description":
                return [self._description(texts[id]) for id in ids]
            case "siblings":
                return [[estate.urns[other] for other in estate.members_of(id)[1:]] for id in ids]
            case "health":
                return [
                    next((state for state, own in self._health if id in own), None) for id in ids
                ]
            case "uses":
                return [max(self._uses.get(m, 0) for m in estate.members_of(id)) for id in ids]
        return [*map(self._from_history(name, ids).get, ids)]

    def _from_history(self, name: str, ids: list[int]) -> dict[int, Any]:
        estate = self._estate
        match name:
            case "column_count":
                return {id: len(names) for id, names in column_names(estate, ids).items()}
            case "row_count":
                found = estate.newest(ids, "datasetProfile", _Size, _Size.counted_at, DAY)
                return {id: value.row_count for id, value in found.items()}
            case "size_bytes":
                found = estate.newest(ids, "datasetProfile", _Size, _Size.sized_at, DAY)
                return {id: value.size_in_bytes for id, value in found.items()}
            case "last_used":
                return last_used(estate, ids)
            case "last_updated":
                return self._last_updated(ids)
        members = [member for id in ids for member in estate.members_of(id)]
        seen = dict(fetch_among(estate.connection, _FIRST_SEEN, members))
        return {
            id: min(filter(None, map(seen.get, estate.members_of(id))), default=None) for id in ids
        }

    def _from_aspects(self, name: str, members: list[Texts]) -> Any:
        aspect, _, path = _PATHS[name].partition(".")
        values = [v for own in members if aspect in own for v in self._values(own[aspect], path)]
        match name:
            case "deprecated":
                return any(values)
            case "owners":
                return sorted({*map(short_name, values)})
            case "tags" | "terms":
                return sorted({*map(self._estate.name_of, values)})
            case "created":
                return next((t for t in values if type(t) is int and 0 < t <= LAST_TIME), None)
            case "domain" if values:
                return self._estate.name_of(values[0])
            case "instance" if values:
                return short_name(values[0])
        return values[0] if values else None

    def _values(self, text: str, path: str) -> list[Any]:
        """Return what a body has at a path. Many entities have the same owners, tags and kind."""
        if (text, path) not in self._said:
            self._said[text, path] = values_at(self._estate.decode(text), path)
        return self._said[text, path]

    def _description(self, members: list[Texts]) -> str | None:
        first = None
        for own in members:
            for name in sorted(own.keys() & self._descriptions.keys()):
                aspect = self._descriptions[name]
                text = str(msgspec.json.decode(own[name]).get(aspect.description) or "")
                if text.strip():
                    if aspect.editable:
                        return text
                    first = first or text
        return first

    def _last_updated(self, ids: list[int]) -> dict[int, int]:
        estate = self._estate
        found = estate.newest(ids, "operation", Operation, _written_at)
        times = {id: value.last_updated_timestamp for id, value in found.items()}
        for id in self._job_writes.keys() & ids:
            times[id] = max(times.get(id, 0), self._job_writes[id])
        return times

    def _read_facet(self, kind: str) -> dict[int, str]:
        """Return each entity's own value of a facet. What its URN says comes before an aspect."""
        query = "SELECT origin, value, ids FROM posting WHERE kind = ?"
        rows = fetch_rows(self._estate.connection, query, kind)
        values: dict[int, str] = {}
        for origin, value, ids in sorted(rows, key=lambda row: (row[0] == KEY, *row[:2])):
            if origin != SHARED:
                values |= dict.fromkeys(BitMap.deserialize(ids), value)
        return values

    @cached_property
    def _job_writes(self) -> dict[int, int]:
        """For each asset, the end of its last good build, or of a job that wrote it."""
        estate, jobs = self._estate, JobHistory(self._estate.scanner)
        times: dict[int, int] = {}
        for subject, runs, _ in jobs.read():
            ends = [(urn, time) for urn, own in jobs.writes.items() for _, _, time in own]
            ends += ((subject.members[0], r.end or 0) for r in runs if r.status == "succeeded")
            for urn, time in ends:
                if urn in estate.ids:
                    id = estate.asset_of(estate.ids[urn])
                    times[id] = max(times.get(id, 0), time)
            jobs.writes.clear()
        return times

    @cached_property
    def _health(self) -> list[tuple[str, BitMap]]:
        return [*health_sets(self._estate.connection).items()]

    @cached_property
    def _uses(self) -> dict[int, int]:
        return dict(
            fetch_rows(self._estate.connection, "SELECT id, uses FROM entity WHERE uses > 0")
        )


def _written_at(operation: Operation) -> int | None:
    return (operation.last_updated_timestamp or None) if operation.changes_rows() else None
