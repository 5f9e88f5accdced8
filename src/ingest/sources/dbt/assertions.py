"""Maps tests and freshness checks to assertions, and their results to run events."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ingest import Context, Json, Record, WorkUnit, field_urn, guid, make_urn, platform_aspect
from ingest.io import is_in_bucket, is_url, milliseconds, objects_matching
from ingest.sources.dbt.annotations import as_text
from ingest.sources.dbt.artifacts import Invocation, Manifest, Node, Result, read_results
from ingest.sources.dbt.builds import Builds
from ingest.sources.dbt.columns import speller
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset, Project

_NATIVE = "_NATIVE_"
# DataHub's aggregation and operator, with its own spelling of PROPORTION.
_MEANINGS = {
    "not_null": ("IDENTITY", "NOT_NULL"),
    "unique": ("UNIQUE_PROPOTION", "EQUAL_TO"),
    "accepted_values": ("IDENTITY", "IN"),
    "relationships": ("IDENTITY", _NATIVE),
}
_ONLY_COMPILING = ("generate", "compile", "parse", "list", "show")
_TESTING = ("build", "test", "retry")
_COUNT = re.compile(
    r"Got \d+ results?(?:, configured to (?:fail|warn) if [<>=! ]*\d+)?"
    r"|(?:pass(?:ed)?|fail(?:ed)?|warn|error|skipped|success|ok)(?: \d{1,3})?",
    re.IGNORECASE,
)
_KIND = re.compile(r"(?:Database|Runtime|Compilation|Parsing|Dependency|Internal) Error")
_CAUSE = re.compile(
    r"""\b(?:
    permission\ denied | access\ denied | insufficient\ privileges | not\ authorized
    | authentication\ failed | connection\ refused | could\ not\ connect | timeout | timed\ out
    | (?:relation|table|column|schema|function)(?=\ \S+\ does\ not\ exist) | does\ not\ exist
    | not\ found | no\ such\ (?:table|column) | unknown\ column | invalid\ identifier
    | unrecognized\ name | ambiguous | syntax\ error | division\ by\ zero | out\ of\ range
    | overflow | invalid\ input\ syntax | conversion\ (?:error|failed)
    | could\ not\ (?:convert|cast) | is\ not\ recognized | bad\ (?:int64|double|bool)\ value
    | duplicate\ key | deadlock | out\ of\ memory | (?:quota|resources)\ exceeded
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_MISSING = ("relation", "table", "column", "schema", "function")


class Check(NamedTuple):
    """Describes a test, or a source's freshness, as it bears on one dataset."""

    urn: str
    node: Node
    subject: Dataset | None
    entity: str | None
    criteria: Json | None = None


class Checks:
    """Lists a project's checks, and builds the assertion of each."""

    def __init__(self, project: Project, config: DbtConfig) -> None:
        self._project = project
        self._config = config

    def of_tests(self) -> Iterator[Check]:
        for node in self._project.manifest.nodes.values():
            if node.resource_type != "test":
                continue
            ids = [*dict.fromkeys(node.depends_on.nodes)]
            subjects = {d: i for i in reversed(ids) if (d := self._project.dataset(i))}
            for subject, unique_id in subjects.items():
                urn = self._urn(node.unique_id, unique_id if len(ids) > 1 else None)
                yield Check(urn, node, subject, subject.urn)
            if not subjects:
                yield Check(self._urn(node.unique_id), node, None, None)

    def of_freshness(self, measured: dict[str, Json]) -> Iterator[Check]:
        """Yield the sources' checks. `measured` has the criteria of those in sources.json."""
        for dataset in self._project.datasets:
            for node in dataset.nodes:
                criteria = _limits(measured.get(node.unique_id) or node.freshness)
                if node.resource_type == "source" and (criteria or node.unique_id in measured):
                    urn = self._urn(f"{node.unique_id}_freshness")
                    yield Check(urn, node, dataset, dataset.twin or dataset.urn, criteria)

    def unit(self, check: Check) -> WorkUnit:
        node = check.node
        properties = {"dbt_unique_id": node.unique_id}
        info: Json = {"type": "CUSTOM", "source": {"type": "EXTERNAL"}}
        if check.criteria is not None:
            properties |= check.criteria
            info["description"] = f"{node.name} is fresh"
            info["customAssertion"] = {"type": "dbt Freshness", "entity": check.entity}
        else:
            properties |= {key: as_text(value) for key, value in node.all_meta.items()}
            properties["severity"] = node.config.severity.lower() or "error"
            properties |= {} if node.config.enabled else {"enabled": "false"}
            info["description"] = node.description or node.name
            if check.subject:
                properties["dbt_test_upstream_unique_id"] = check.subject.node.unique_id
                info["customAssertion"] = self._test(node, check.subject)
        home = platform_aspect("dbt", self._config.platform_instance)
        info["customProperties"] = properties
        return WorkUnit(check.urn, {"assertionInfo": info, "dataPlatformInstance": home})

    def _test(self, node: Node, subject: Dataset) -> Json:
        name = node.test_metadata.name if node.test_metadata else node.name
        arguments = node.test_metadata.kwargs if node.test_metadata else {}
        meaning = _MEANINGS.get(name) if node.test_metadata else None
        aggregation, operator = meaning or (_NATIVE, _NATIVE)
        column = self._column(node, subject, arguments)
        body: Json = {
            "type": "dbt",
            "entity": subject.urn,
            "scope": "DATASET_COLUMN" if column else "DATASET_ROWS",
            "aggregation": aggregation,
            "operator": operator,
            "nativeType": node.name,
            "nativeParameters": {key: as_text(value) for key, value in arguments.items()},
        }
        if column:
            body["field"] = field_urn(subject.urn, column)
            body["fields"] = [body["field"]]
        if operator == "EQUAL_TO":
            body["parameters"] = {"value": {"value": "1.0", "type": "NUMBER"}}
        elif operator == "IN" and "values" in arguments:
            body["parameters"] = {"value": {"value": as_text(arguments["values"]), "type": "SET"}}
        compiled = node.compiled_code.strip() if self._config.include_compiled_code else ""
        if operator == _NATIVE and (logic := compiled or node.raw_code.strip()):
            body["logic"] = logic
        return body

    def _column(self, node: Node, subject: Dataset, arguments: Json) -> str | None:
        """Return the tested column. A test on two datasets has another in each, or none."""
        name = node.column_name or arguments.get("column_name")
        # A test names its own dataset last, which tells it where `attached_node` is missing.
        own = self._project.dataset(node.attached_node or node.depends_on.nodes[-1])
        if own is not subject:
            is_relationship = node.test_metadata and node.test_metadata.name == "relationships"
            name = arguments.get("field") if is_relationship else None
        if not isinstance(name, str):
            return None
        name = speller(subject.columns)(name.strip().strip('"`'))
        if name not in subject.columns and (subject.complete or not name.isidentifier()):
            return None
        return name.lower() if self._config.lowercases_columns else name

    def _urn(self, name: str, subject: str | None = None) -> str:
        config, env = self._config, self._config.distinct_env
        key = {"platform": "dbt", "name": name, "instance": config.platform_instance, "env": env}
        return make_urn("assertion", guid(key | {"on_dbt_upstream": subject}))


def _limits(criteria: Json) -> dict[str, str]:
    return {
        f"{level}_{key}": str(limit[key])
        for level in ("warn_after", "error_after")
        if isinstance(limit := criteria.get(level), dict) and "count" in limit
        for key in ("count", "period")
        if key in limit
    }


class _Outcome(NamedTuple):
    time: int
    run_id: str
    verdict: str
    result: Result


class Results:
    """Reads run_results.json and sources.json, and gives each check its run events."""

    def __init__(self, config: DbtConfig, manifest: Manifest, ctx: Context) -> None:
        self._config = config
        self._manifest = manifest
        self._ctx = ctx
        self._outcomes: dict[str, list[_Outcome]] = defaultdict(list)
        self.builds = Builds(ctx)
        self.criteria: dict[str, Json] = {}
        """What each measured source was held to."""
        if config.sources_path:
            self._take(
                read_results(config.sources_path, "sources_path", "sources", config.logins, ctx),
                "source",
            )
        for location in dict.fromkeys(self._locations()):
            self._take(
                read_results(location, "run_results_paths", "run-results", config.logins, ctx),
                "test",
            )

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
            if is_in_bucket(location):
                found = objects_matching(location, self._config.logins)
            else:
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
            node = self._manifest.nodes.get(result.unique_id)
            if node and node.resource_type in ("model", "seed", "snapshot", "source"):
                self.builds.add(node, result, invocation)
            if not result.unique_id.startswith(f"{kind}."):
                continue
            if not node:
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
        """Return a result's type. `error` means old data for freshness, but for a test no run."""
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
    # DataHub has no type of result for a warning.
    severity = {"severity": "LOW"} if facts["status"] == "warn" else {}
    return {
        "timestampMillis": outcome.time,
        "runId": outcome.run_id,
        "asserteeUrn": check.entity,
        "assertionUrn": check.urn,
        "status": "COMPLETE",
        "result": {"type": outcome.verdict, **severity, "nativeResults": texts},
    }


def without_row_values(message: object) -> str:
    """Keep dbt's own count of failures, and of an error only its kind and a known cause.

    A database's error can quote a row in any form, so only the listed phrases are copied from one.
    """
    text = str(message or "").strip()
    if not text or _COUNT.fullmatch(text):
        return text
    kind, found = _KIND.match(text), _CAUSE.search(text)
    cause = found[0].lower() if found else ""
    cause += " does not exist" if cause in _MISSING else ""
    summary = ": ".join(filter(None, (kind and kind[0], cause)))
    return f"{summary}. See dbt's log." if summary else "See dbt's log."
