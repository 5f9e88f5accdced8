"""Reads tests, which DataHub calls assertions, with their results."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection

from ingest.catalog.index.current import by_id
from ingest.catalog.index.derived import having_derived
from ingest.catalog.index.health import HEALTH, RESULTS, Outcome, outcome_of
from ingest.catalog.index.naming import columns_of_test, name_of_test
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.store.bodies import load_texts
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.series import newest_points
from ingest.catalog.store.series_scan import Time
from ingest.model import Json
from ingest.model.registry import values_at

_INFO = "assertionInfo"
_WORST_FIRST = ("failed", "error", "warned", None, "passed")
_WITHOUT_RESULT = 4
"""So many more events are read than results are wanted, since some only say that a test began."""


class AssertionResult(msgspec.Struct, gc=False, rename="camel"):
    """Holds the `result` of an `assertionRunEvent`."""

    type: str = ""
    severity: str | None = None
    unexpected_count: int | None = None
    native_results: dict[str, Any] = {}

    @property
    def outcome(self) -> Outcome | None:
        """None if the test has not ended."""
        return outcome_of(self.type, self.severity)

    @property
    def detail(self) -> str | None:
        """What the test saw, such as `37 failing rows`, or why it could not run."""
        facts = self.native_results
        if self.type == "ERROR":
            return str(facts.get("message", "")).rstrip(".") or None
        count = str(facts.get("failures", self.unexpected_count))
        if count.isdecimal() and len(count) < 20 and int(count):
            return f"{int(count):,} failing row{'s' * (count != '1')}"
        return f"data from {loaded}" if (loaded := facts.get("max_loaded_at")) else None


class ResultEvent(msgspec.Struct, gc=False, rename="camel"):
    """Holds a value of the series `assertionRunEvent`."""

    timestamp_millis: Time
    assertee_urn: str
    run_id: str = ""
    result: AssertionResult = msgspec.field(default_factory=AssertionResult)

    def ended_at(self) -> int | None:
        return self.timestamp_millis if self.result.outcome else None


class AssetTest(msgspec.Struct):
    """Describes a test of an asset, with its newest result."""

    urn: str
    name: str
    columns: list[str]
    result: Outcome | None = None
    time: str | None = None
    detail: str | None = None
    """What it saw, such as `37 failing rows`."""


class Tested(NamedTuple):
    """Holds a test with its recent results, oldest first."""

    test: AssetTest
    results: list[ResultEvent]
    is_disabled: bool


def troubled_first(connection: Connection, ids: BitMap) -> tuple[list[int], int]:
    """Return tests' ids, with those that fail or warn first, and how many those are."""
    troubled = having_derived(connection, HEALTH, ids)
    return [*troubled, *(ids - troubled)], len(troubled)


def load_tests(connection: Connection, ids: Iterable[int], results: int = 1) -> list[Tested]:
    """Load tests with their last `results`, the worst first."""
    infos = bodies_of(connection, by_id(connection, ids).values(), [_INFO])
    depth = results + _WITHOUT_RESULT
    newest = newest_points(connection, [*infos], Timeline(connection), [RESULTS], depth)
    digests = (digest for own in newest.values() for _, each in own for digest in each.digests)
    texts, found = load_texts(connection, digests), []
    for urn, aspects in infos.items():
        info = aspects.get(_INFO, {})
        ended = [*_ended(stored.body(texts) for _, stored in newest.get(urn, ()))][-results:]
        is_disabled = "false" in values_at(info, "customProperties.enabled")
        last = ended[-1] if ended and not is_disabled else None
        found.append(Tested(_test(urn, info, last), ended, is_disabled))
    return sorted(found, key=lambda t: (_WORST_FIRST.index(t.test.result), t.test.name, t.test.urn))


def _ended(values: Iterable[Json]) -> Iterator[ResultEvent]:
    for value in values:
        # Only a value's time is checked when it is stored.
        with suppress(msgspec.ValidationError):
            if (event := msgspec.convert(value, ResultEvent, strict=False)).result.outcome:
                yield event


def _test(urn: str, info: Json, last: ResultEvent | None) -> AssetTest:
    test = AssetTest(urn, name_of_test(info) or urn, columns_of_test(info))
    if last:
        test.result, test.detail = last.result.outcome, last.result.detail
        test.time = iso_time(last.timestamp_millis)
    return test
