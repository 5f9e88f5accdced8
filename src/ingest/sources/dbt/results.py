"""The outcomes of tests and freshness checks."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ingest import Context, Json, Record
from ingest.io import is_url, milliseconds
from ingest.sources.dbt.artifacts import Invocation, Manifest, Result, read_results
from ingest.sources.dbt.assertions import Check
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.messages import without_row_values

_ONLY_COMPILING = ("generate", "compile", "parse", "list", "show")
_TESTING = ("build", "test", "retry")


class _Outcome(NamedTuple):
    time: int
    run_id: str
    verdict: str
    result: Result


class Results:
    def __init__(self, config: DbtConfig, manifest: Manifest, ctx: Context) -> None:
        self._config = config
        self._manifest = manifest
        self._ctx = ctx
        self._outcomes: dict[str, list[_Outcome]] = defaultdict(list)
        self.criteria: dict[str, Json] = {}
        """What each measured source was held to."""
        if config.sources_path:
            self._take(read_results(config.sources_path, "sources_path", "sources", ctx), "source")
        for location in dict.fromkeys(self._locations()):
            self._take(read_results(location, "run_results_paths", "run-results", ctx), "test")

    def of(self, check: Check) -> list[Record]:
        outcomes = sorted(self._outcomes.get(check.node.unique_id, ()), key=lambda o: o[:3])
        if self._config.only_emit_latest_test_result:
            outcomes = outcomes[-1:]
        return [Record("assertionRunEvent", _event(check, o)) for o in outcomes if check.entity]

    def _locations(self) -> Iterator[str]:
        for location in self._config.run_results_paths:
            if is_url(location) or "*" not in location:
                yield location
                continue
            found = sorted(glob.glob(str(Path(location).expanduser()), recursive=True))  # noqa: PTH207
            if not found:
                self._ctx.warn("A pattern in `run_results_paths` matches no file", location)
            yield from found

    def _take(self, invocation: Invocation, kind: str) -> None:
        if invocation.command in _ONLY_COMPILING:
            self._ctx.warn(
                "A run_results.json holds no test results. Copy the one of `dbt build` or "
                "`dbt test` before the next dbt command overwrites it",
                f"{invocation.file} is from the command `{invocation.command}`",
            )
            return
        for result in invocation.results:
            if not result.unique_id.startswith(f"{kind}."):
                continue
            if result.unique_id not in self._manifest.nodes:
                self._ctx.warn("A result is for a node that the manifest lacks", result.unique_id)
                continue
            if kind == "source":
                self.criteria[result.unique_id] = result.criteria
            if verdict := self._verdict(result, invocation):
                self._add(result, invocation, verdict)

    def _add(self, result: Result, invocation: Invocation, verdict: str) -> None:
        started = next((t.started_at for t in result.timing if t.name == "execute"), "")
        try:
            time = milliseconds(result.snapshotted_at or started or invocation.time)
        except ValueError as error:
            self._ctx.warn("A result has no usable time", f"{result.unique_id}: {error}")
        else:
            self._outcomes[result.unique_id].append(_Outcome(time, invocation.id, verdict, result))

    def _verdict(self, result: Result, invocation: Invocation) -> str | None:
        """For freshness, `error` is the verdict on old data; for a test, that it did not run."""
        status = result.status.lower()
        if status == "pass" or (status == "success" and invocation.command in _TESTING):
            return "SUCCESS"
        if status == "warn":
            return "FAILURE" if self._config.test_warnings_are_errors else "SUCCESS"
        if status == "fail" or (status == "error" and result.unique_id.startswith("source.")):
            return "FAILURE"
        if status in ("error", "runtime error"):
            return "ERROR"
        if status not in ("skipped", "no-op", "reused"):
            self._ctx.warn("A result's status is no verdict", f"{result.unique_id}: {status}")
        return None


def _event(check: Check, outcome: _Outcome) -> Json:
    result = outcome.result
    facts = {
        "status": result.status.lower(),
        "failures": result.failures,
        "message": without_row_values(result.message or result.error),
        "max_loaded_at": result.max_loaded_at,
    }
    texts = {k: str(v) for k, v in facts.items() if v not in (None, "")}
    return {
        "timestampMillis": outcome.time,
        "runId": outcome.run_id,
        "asserteeUrn": check.entity,
        "assertionUrn": check.urn,
        "status": "COMPLETE",
        "result": {"type": outcome.verdict, "nativeResults": texts},
    }
