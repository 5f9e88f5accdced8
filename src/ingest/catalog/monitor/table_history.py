"""Loads each table's updates, row counts and shares of nulls, a few tables at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import msgspec

from ingest.catalog.index.current import by_urn
from ingest.catalog.monitor.learned import FEWEST_VALUES, HISTORY_DAYS, MOST_VALUES
from ingest.catalog.monitor.readings import TableReadings
from ingest.catalog.monitor.subjects import Subject, each_subject
from ingest.catalog.monitor.suppliers import Arrival, Suppliers
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.read.figures import ROUGH_COUNT, Operation, PartitionSpec
from ingest.catalog.store.series_scan import Series, SeriesScanner, Time, Window
from ingest.io.times import DAY
from ingest.model.field_paths import simple_path
from ingest.model.registry import values_at

_PROFILES = Window(HISTORY_DAYS * DAY, FEWEST_VALUES, MOST_VALUES)
_OPERATIONS = _PROFILES._replace(with_later=True)
_WRITES = frozenset({"INSERT", "UPDATE", "DELETE", "CREATE", "UNKNOWN"})
_ROUGH_ERROR = 0.2
_TIME = itemgetter(2)


class _Field(msgspec.Struct, gc=False, rename="camel"):
    field_path: str
    null_count: int | None = None
    null_proportion: float | None = None


class _Profile(msgspec.Struct, gc=False, rename="camel"):
    timestamp_millis: Time
    row_count: int | None = None
    message_id: str | None = None
    partition_spec: PartitionSpec | None = None
    field_profiles: list[_Field] | None = None


class Table(NamedTuple):
    """Holds an asset with its history."""

    subject: Subject
    readings: TableReadings
    writers: frozenset[str]
    """Those that would tell of its next update."""


class TableHistory:
    """Reads the history of each asset that has one. `writes` are those that jobs have reported."""

    def __init__(
        self, scanner: SeriesScanner, suppliers: Suppliers, writes: Mapping[str, list[Arrival]]
    ) -> None:
        self._scanner, self._suppliers, self._writes = scanner, suppliers, writes

    def __iter__(self) -> Iterator[Table]:
        return self.read(sorted({*self._scanner.names("dataset"), *self._writes}))

    def read(self, urns: Iterable[str]) -> Iterator[Table]:
        """Yield the assets of these entities, each once."""
        scanner = self._scanner
        for subjects in each_subject(scanner.connection, urns):
            members = [urn for subject in subjects for urn in subject.members]
            operations = scanner.read(members, "operation", Operation, _OPERATIONS)
            profiles = scanner.read(members, "datasetProfile", _Profile, _PROFILES)
            for subject in subjects:
                readings = TableReadings()
                arrivals = self._add_updates(readings, subject, operations)
                counted = self._add_profiles(readings, subject, profiles)
                if counted and not arrivals:
                    given = ((seq, writer, each.timestamp_millis) for seq, writer, each in counted)
                    arrivals = sorted(given, key=_TIME)
                if arrivals or readings.nulls:
                    known = self._suppliers.knowledge(subject.members, arrivals)
                    readings.looks, readings.known_until = known.looks, known.known_until
                    yield Table(subject, readings, known.writers)

    def _add_updates(
        self,
        readings: TableReadings,
        subject: Subject,
        operations: Mapping[str, Series[Operation]],
    ) -> list[Arrival]:
        at, arrivals, written = self._scanner.at, list[Arrival](), dict[int, int]()
        for urn in subject.members:
            arrivals += self._writes.get(urn, ())
            if not (own := operations.get(urn)):
                continue
            self._suppliers.hear(own.writers[-1], own.values[-1].timestamp_millis)
            times = [
                each.last_updated_timestamp
                if each.last_updated_timestamp <= at
                and (
                    (each.operation_type in _WRITES and each.num_affected_rows != 0)
                    or each.changes_rows()
                )
                else 0
                for each in own.values
            ]
            arrivals += compress(zip(own.seqs, own.writers, times, strict=True), times)
            if any(rows := [each.num_affected_rows for each in own.values]):
                written |= {t: n for t, n in zip(times, rows, strict=True) if t and n and n > 0}
        arrivals.sort(key=_TIME)
        readings.updates = [*dict.fromkeys(map(_TIME, arrivals))][-MOST_VALUES:]
        readings.written = sorted(written.items())
        return arrivals

    def _add_profiles(
        self, readings: TableReadings, subject: Subject, profiles: Mapping[str, Series[_Profile]]
    ) -> Series[_Profile] | None:
        """Add the counts and the nulls, and return the series that the counts are from.

        A table's figures and its dbt node's may differ, so they are not mixed.
        """
        counted = None
        for own in (profiles[urn] for urn in subject.members if urn in profiles):
            self._suppliers.hear(own.writers[-1], own.values[-1].timestamp_millis)
            rows = {
                each.timestamp_millis: count
                for each in own.values
                if (count := each.row_count) is not None
                and count >= 0
                and (not each.partition_spec or each.partition_spec.has_whole_count(count))
            }
            if rows and (not readings.rows or max(rows) > readings.rows[-1][0] + DAY):
                counted, readings.rows = own, sorted(rows.items())
                is_rough = any(each.message_id == ROUGH_COUNT for each in own.values[-3:])
                readings.rows_error = _ROUGH_ERROR if is_rough else 0
            measured = {
                each.timestamp_millis: each
                for each in own.values
                if each.field_profiles
                and (not (part := each.partition_spec) or part.is_whole or part.type == "QUERY")
            }
            if measured and not readings.nulls:
                readings.nulls = self._nulls(subject, measured)
        return counted

    def _nulls(
        self, subject: Subject, profiles: Mapping[int, _Profile]
    ) -> dict[str, list[tuple[int, float]]]:
        by_path = defaultdict(list)
        for time in sorted(profiles):
            profile = profiles[time]
            part = profile.partition_spec
            rows = profile.row_count if not part or part.is_whole else None
            for field in profile.field_profiles or ():
                if field.null_proportion is not None:
                    by_path[field.field_path].append((time, field.null_proportion))
                elif rows and field.null_count is not None:
                    by_path[field.field_path].append((time, field.null_count / rows))
        # A path spells its column's type, so the one that was measured last stands.
        ordered = sorted(by_path.items(), key=lambda item: item[1][-1][0])
        shares = {simple_path(path): own for path, own in ordered}
        newest = max(profiles)
        if lapsed := {name for name, own in shares.items() if own[-1][0] < newest}:
            for name in lapsed - self._columns(subject):
                del shares[name]
        return shares

    def _columns(self, subject: Subject) -> set[str]:
        connection = self._scanner.connection
        rows = by_urn(connection, subject.members).values()
        schemas = bodies_of(connection, rows, ["schemaMetadata"]).values()
        paths = (values_at(each, "schemaMetadata.fields.fieldPath") for each in schemas)
        return {simple_path(path) for own in paths for path in own}
