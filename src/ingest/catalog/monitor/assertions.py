"""Finds the tests, and the dbt sources' freshness checks, whose newest result is no pass."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from ingest.catalog.index.current import Current, by_urn
from ingest.catalog.index.entries import short_name
from ingest.catalog.index.naming import columns_of_test, name_of_test
from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.subjects import Subject, subjects_of
from ingest.catalog.read.assertions import AssertionResult, ResultEvent
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.series_scan import Given, SeriesScanner, Window
from ingest.model import Json
from ingest.model.links import Column, holder_of
from ingest.model.registry import values_at

_INFO, _EVENTS = "assertionInfo", "assertionRunEvent"
_NEWEST = Window(0, fewest=5, most=5)
"""More than one, since some events only say that a test has started."""
_WHOLE = Window(0, fewest=10_000, most=10_000)


def judge_tests(
    scanner: SeriesScanner, among: Iterable[str] | None = None
) -> tuple[list[Finding], int]:
    """Return a finding for each test that fails, and the number of tests with a result."""
    connection, judged = scanner.connection, 0
    by_test: dict[str, Finding] = {}
    for urns in chunks(scanner.names("assertion") if among is None else sorted(among)):
        live = [*subjects_of(connection, urns)]
        newest = {
            u: _results(e) for u, e in scanner.read(live, _EVENTS, ResultEvent, _NEWEST).items()
        }
        judged += sum(map(bool, newest.values()))
        failing = [
            urn for urn, own in newest.items() if own and own[0][2].result.outcome != "passed"
        ]
        for test, is_own_table, finding in _findings(scanner, failing):
            # dbt's test of two tables is an assertion on each.
            if other := by_test.get(test):
                first, second = (finding, other) if is_own_table else (other, finding)
                affected = {*first.affected, second.urn, *second.affected} - {first.urn}
                finding = replace(first, affected=sorted(affected))
            by_test[test] = finding
    return [*by_test.values()], judged


def _results(events: Iterable[Given[ResultEvent]]) -> list[Given[ResultEvent]]:
    """Return the events that have a verdict, newest first."""
    latest = {(each[2].timestamp_millis, each[2].run_id): each for each in events}
    ended = (e for e in latest.values() if e[2].result.outcome)
    return sorted(ended, key=lambda each: (each[2].timestamp_millis, each[0]), reverse=True)


def _findings(scanner: SeriesScanner, urns: list[str]) -> Iterator[tuple[str, bool, Finding]]:
    """Yield each test's id, whether it is defined on this table, and its finding."""
    rows = by_urn(scanner.connection, urns)
    infos = bodies_of(scanner.connection, (rows.get(u) or Current(0, u) for u in urns), [_INFO])
    results = {u: _results(e) for u, e in scanner.read(urns, _EVENTS, ResultEvent, _WHOLE).items()}
    tested = {
        urn: scanner.moves.follow(Column(holder_of(own[0][2].assertee_urn), ""), own[0][0]).urn
        for urn, own in results.items()
    }
    subjects = subjects_of(scanner.connection, tested.values())
    for urn in urns:
        info, (_, writer, newest) = infos[urn].get(_INFO, {}), results[urn][0]
        properties = info.get("customProperties", {})
        if tested[urn] not in subjects or properties.get("enabled") == "false":
            continue
        *_, first = takewhile(
            lambda e: e.result.outcome != "passed", (e for _, _, e in results[urn])
        )
        finding = _finding(urn, info, subjects[tested[urn]], newest.result)
        finding.since = iso_time(first.timestamp_millis)
        named = values_at(info, "customAssertion.nativeParameters.column_name")
        is_own_table = (finding.column or "").lower() in [str(name).lower() for name in named]
        node = properties.get("dbt_unique_id")
        yield f"{writer} {newest.run_id} {node}" if node else urn, is_own_table, finding


def _finding(urn: str, info: Json, subject: Subject, result: AssertionResult) -> Finding:
    finding = Finding(urn=subject.urn, check="test", message="", expected="", seen="", test=urn)
    finding.severity = "warning" if result.type == "SUCCESS" else "error"
    facts = result.native_results
    is_freshness = "dbt Freshness" in values_at(info, "customAssertion.type")
    if (is_freshness or info.get("type") == "FRESHNESS") and result.type != "ERROR":
        properties = info.get("customProperties", {})
        level = "warn" if facts.get("status") == "warn" else "error"
        count, period = (properties.get(f"{level}_after_{key}") for key in ("count", "period"))
        age = f"at most {count} {period}{'s' * (count != '1')} old" if count and period else "fresh"
        loaded = facts.get("max_loaded_at")
        finding.check, finding.expected = "freshness", f"data that is {age}"
        finding.seen = f"data from {loaded}" if loaded else "older data"
        start = f"{subject.name} is stale"
    else:
        name, columns = name_of_test(info) or short_name(urn), columns_of_test(info)
        finding.column = columns[0] if len(columns) == 1 else None
        verb = {"SUCCESS": "warns", "FAILURE": "fails", "ERROR": "cannot run"}[result.type]
        finding.expected, finding.seen = "a pass", _seen(result)
        start = f"The test {name} {verb} on {subject.name}"
    finding.message = f"{start}: expected {finding.expected}, but saw {finding.seen}."
    return finding


def _seen(result: AssertionResult) -> str:
    if result.outcome == "error":
        return f"an error ({result.detail})" if result.detail else "an error"
    return result.detail or ("a warning" if result.outcome == "warned" else "a failure")
