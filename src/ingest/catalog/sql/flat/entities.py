"""Builds `datasets` and `entities`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain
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

# For each column that the index has, the kind of its postings and the aspect that they are from.
_POSTED = {
    "container": ("parent", "container"),
    "domain": ("domain", "domains"),
    "owners": ("owner", "ownership"),
    "tags": ("tag", "globalTags"),
    "terms": ("term", "glossaryTerms"),
}
# For each that is read from an aspect, that aspect and the path to the value.
_STATED = {
    "instance": ("dataPlatformInstance", "instance"),
    "kind": ("subTypes", "typeNames"),
    "deprecated": ("deprecation", "deprecated"),
    "created": ("datasetProperties", "created.time"),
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
    """Works out the wanted columns for a batch of assets, a column at a time."""

    def __init__(self, estate: Estate, wanted: set[str]) -> None:
        self._estate, self._wanted = estate, wanted
        self._aspects = {_STATED[name][0] for name in wanted & _STATED.keys()}
        self._descriptions = {
            n: each for n, each in estate.types.aspects.items() if each.description
        }
        if "description" in wanted:
            self._aspects |= self._descriptions.keys()
        self._facet, self._posted = cache(self._read_facet), cache(self._read_posted)

    def rows(self, assets: BitMap) -> Iterator[list[Json]]:
        for ids in self._estate.batches(assets):
            texts, sizes = self._estate.texts(ids, sorted(self._aspects)), self._sizes(ids)
            rows: list[Json] = [{} for _ in ids]
            for name in self._wanted:
                values = (
                    map(sizes[name].get, ids) if name in sizes else self._column(name, ids, texts)
                )
                for row, value in zip(rows, values, strict=True):
                    row[name] = value
            yield rows

    def _column(self, name: str, ids: list[int], texts: dict[int, list[Texts]]) -> Iterable[Any]:
        estate = self._estate
        if name in _STATED:
            return _stated(name, (texts[id] for id in ids))
        match name:
            case "urn":
                return map(estate.urns.get, ids)
            case "name":
                return map(estate.name, ids)
            case "type":
                return (entity_type_of(estate.urns[id]) for id in ids)
            case "platform" | "env":
                return map(self._facet(name).get, ids)
            case "owners" | "tags" | "terms":
                return (sorted({*self._of_members(name, id)}) for id in ids)
            case "container" | "domain":
                return (next(iter(self._of_members(name, id)), None) for id in ids)
            case "description":
                return (self._description(texts[id]) for id in ids)
            case "siblings":
                return ([estate.urns[other] for other in estate.members_of(id)[1:]] for id in ids)
            case "health":
                return map(self._health.get, ids)
            case "uses":
                return (self._uses.get(id, 0) for id in ids)
            case "column_count":
                return map(len, column_names(estate, ids).values())
            case "last_used":
                return map(last_used(estate, ids).get, ids)
            case "last_updated":
                return map(self._last_updated(ids).get, ids)
            case "first_seen":
                return self._first_seen(ids)
        raise KeyError(name)

    def _of_members(self, name: str, id: int) -> list[str]:
        posted = self._posted(name)
        return [value for member in self._estate.members_of(id) for value in posted.get(member, ())]

    def _read_posted(self, name: str) -> dict[int, list[str]]:
        """Return each entity's own values of a column, in the order of their URNs."""
        estate, values = self._estate, defaultdict(list)
        query = "SELECT value, ids FROM posting WHERE kind = ? AND origin = ? ORDER BY value"
        forms: dict[str, Callable[[str], str]] = {"container": str, "owners": short_name}
        shown = forms.get(name, estate.name_of)
        for urn, ids in fetch_rows(estate.connection, query, *_POSTED[name]):
            if name in ("tags", "terms") and not estate.lists_label(urn):
                continue
            value = shown(urn)
            for id in BitMap.deserialize(ids):
                values[id].append(value)
        return values

    def _sizes(self, ids: list[int]) -> dict[str, dict[int, int | None]]:
        if self._wanted.isdisjoint(("row_count", "size_bytes")):
            return {}
        estate = self._estate
        recent = estate.recent(ids, "datasetProfile", _Size, _Size.counted_at)
        # A table's figures and its dbt node's may differ, and should not take turns.
        counted = estate.latest(ids, recent, _Size.counted_at, lead=DAY)
        sized = estate.latest(ids, recent, _Size.sized_at, lead=DAY)
        return {
            "row_count": {id: value.row_count for id, value in counted.items()},
            "size_bytes": {id: value.size_in_bytes for id, value in sized.items()},
        }

    def _first_seen(self, ids: list[int]) -> Iterator[int | None]:
        groups = [*map(self._estate.members_of, ids)]
        seen = dict(fetch_among(self._estate.connection, _FIRST_SEEN, chain(*groups)))
        return (min(filter(None, map(seen.get, group)), default=None) for group in groups)

    def _description(self, members: list[Texts]) -> str | None:
        first = None
        for own in members:
            for name in filter(self._descriptions.__contains__, own):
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
    def _health(self) -> dict[int, str]:
        sets = health_sets(self._estate.connection).items()
        return {id: state for state, ids in sets for id in ids}

    @cached_property
    def _uses(self) -> dict[int, int]:
        """For each asset that is used, the uses of its most used member."""
        query = "SELECT id, uses FROM entity WHERE uses > 0 ORDER BY uses"
        rows = fetch_rows(self._estate.connection, query)
        return {self._estate.asset_of(id): uses for id, uses in rows}


def _stated(name: str, assets: Iterable[list[Texts]]) -> Iterator[Any]:
    """Yield for each asset the value of the first member that states one."""
    aspect, path = _STATED[name]

    @cache
    def value_in(text: str) -> Any:
        is_there = f'"{path.partition(".")[0]}"' in text
        value = next(iter(values_at(msgspec.json.decode(text), path)), None) if is_there else None
        if name == "created":
            return value if type(value) is int and 0 < value <= LAST_TIME else None
        return short_name(value) if value and name == "instance" else value

    for members in assets:
        value = None
        for own in members:
            if aspect in own and (value := value_in(own[aspect])):
                break
        yield bool(value) if name == "deprecated" else value


def _written_at(operation: Operation) -> int | None:
    return (operation.last_updated_timestamp or None) if operation.changes_rows() else None
