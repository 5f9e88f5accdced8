"""Gives a table's series with the range that the monitor expected of each value."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import DOWNSTREAM
from ingest.catalog.index.graph import edges_at
from ingest.catalog.monitor.exemptions import Exemptions
from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.job_runs import JobHistory
from ingest.catalog.monitor.learned.freshness import judge_freshness, update_times
from ingest.catalog.monitor.learned.loads import counts_after_loads
from ingest.catalog.monitor.learned.rhythm import deadline
from ingest.catalog.monitor.learned.volume import Counts
from ingest.catalog.monitor.readings import Curve, Reading, TableReadings
from ingest.catalog.monitor.rules.rulebook import Rulebook
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.monitor.subjects import Subject, subjects_of
from ingest.catalog.monitor.suppliers import Suppliers
from ingest.catalog.monitor.table_history import TableHistory
from ingest.catalog.read.instances import newest_instances
from ingest.catalog.store.series_scan import SeriesScanner
from ingest.io.times import HOUR

_VALUES, _NEWEST_INSTANCES = 30, 200


def curves_of(
    connection: Connection, urns: Sequence[str], at: int, columns: Sequence[str] = ()
) -> dict[str, list[Curve]]:
    """Return the curves of each of these tables, with the shares of nulls in `columns`."""
    subjects = subjects_of(connection, urns)
    members = [urn for subject in subjects.values() for urn in subject.members]
    scanner, settings = SeriesScanner(connection, at), MonitorSettings()
    writers = {urn for each in subjects.values() for urn in _writers(connection, each.members)}
    jobs = JobHistory(scanner, sorted({*members, *writers}))
    for _ in jobs.read():
        pass
    book = Rulebook(connection, settings, at)
    ids = BitMap(row.id for row in by_urn(connection, (s.urn for s in subjects.values())).values())
    exemptions, found = Exemptions(connection, None, settings, book, at, ids), {}
    history = TableHistory(scanner, Suppliers(connection, at, members), jobs.writes)
    for subject, readings, _ in history.read(members):
        curves = [*_waits(subject, readings, at), *_volumes(readings, at)]
        curves += (_nulls(readings, name) for name in columns if name in readings.nulls)
        found[subject.urn] = [_as_configured(curve, subject, exemptions) for curve in curves]
    return {urn: found.get(subject.urn, []) for urn, subject in subjects.items()}


def _writers(connection: Connection, members: Sequence[str]) -> list[str]:
    """Return the jobs and the newest process instances that may have written an asset."""
    ids = [row.id for row in by_urn(connection, members).values()]
    jobs = by_id(connection, {e.source for e in edges_at(connection, "target", ids, DOWNSTREAM)})
    instances = newest_instances(connection, members)[:_NEWEST_INSTANCES]
    return [*(row.urn for row in jobs.values()), *(urn for _, urn in instances)]


def _waits(subject: Subject, readings: TableReadings, at: int) -> Iterator[Curve]:
    """Yield how long each update took to come, and how long the next has been awaited."""
    if not (times := update_times(readings)):
        return
    values = []
    for index in range(max(1, len(times) - _VALUES), len(times)):
        before, limit = times[index - 1], deadline(times[:index])
        hours = (times[index] - before) / HOUR
        longest = (limit.late_after - before) / HOUR if limit else None
        is_late = longest is not None and hours > longest
        values.append(Reading(times[index], hours, 0 if limit else None, longest, is_late))
    if (limit := deadline(times)) and at > times[-1]:
        findings = judge_freshness(subject.urn, subject.name, readings, at).findings
        hours, longest = ((end - times[-1]) / HOUR for end in (at, limit.late_after))
        if any(finding.check == "freshness" for finding in findings):
            values.append(Reading(at, hours, 0, longest, is_off=True))
    if values:
        yield Curve("freshness", "hours", values, due=limit.due if limit else None)


def _volumes(readings: TableReadings, at: int) -> Iterator[Curve]:
    """Yield the row counts and, for a table that grows, the rows that each load added."""
    if not (counts := counts_after_loads(readings, at)):
        return
    history, sizes, grows = Counts(counts, readings), [], not readings.rows
    first = max(0, len(counts) - _VALUES - 1)
    for index, (time, count) in enumerate(counts[first:], first):
        if not (normal := history.range_of(index)):
            sizes.append(Reading(time, count))
            continue
        grows = normal.base is not None or not readings.rows
        low, high = normal.bounds(count)
        sizes.append(Reading(time, count, low, high, bool(normal.side(count))))
    if grows and (added := [_added(before, after) for before, after in pairwise(sizes)]):
        yield Curve("volume", "added rows", added)
    if readings.rows:
        yield Curve("volume", "rows", sizes[-_VALUES:])


def _added(before: Reading, after: Reading) -> Reading:
    low, high = (None if end is None else end - before.value for end in (after.low, after.high))
    return Reading(after.time, after.value - before.value, low, high, after.is_off)


def _nulls(readings: TableReadings, column: str) -> Curve:
    return Curve(
        "nulls", "nulls", [Reading(*each) for each in readings.nulls[column][-_VALUES:]], column
    )


def _as_configured(curve: Curve, subject: Subject, exemptions: Exemptions) -> Curve:
    """Return a curve without what was expected, if nobody expects it."""
    finding = Finding(urn=subject.urn, check=curve.check, message="", expected="", seen="")
    finding.column = curve.column
    if not exemptions.turned_off_by(finding):
        return curve
    plain = [Reading(each.time, each.value) for each in curve.readings]
    return curve._replace(readings=plain, due=None, is_learned=False)
