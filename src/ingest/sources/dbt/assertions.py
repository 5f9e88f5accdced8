"""Tests and freshness checks as assertions."""

from collections.abc import Iterator
from typing import NamedTuple

from ingest import Json, WorkUnit, field_urn, guid, make_urn, platform_aspect
from ingest.sources.dbt.annotations import as_text
from ingest.sources.dbt.artifacts import Node
from ingest.sources.dbt.config import DbtConfig
from ingest.sources.dbt.project import Dataset, Project
from ingest.sources.dbt.tracing import Traced, speller

_NATIVE = "_NATIVE_"
# DataHub's aggregation and operator, with its own spelling of PROPORTION.
_MEANINGS = {
    "not_null": ("IDENTITY", "NOT_NULL"),
    "unique": ("UNIQUE_PROPOTION", "EQUAL_TO"),
    "accepted_values": ("IDENTITY", "IN"),
    "relationships": ("IDENTITY", _NATIVE),
}


class Check(NamedTuple):
    """A test, or a source's freshness, as it bears on one dataset."""

    urn: str
    node: Node
    subject: Dataset | None
    entity: str | None
    criteria: Json | None = None


class Checks:
    def __init__(self, project: Project, traced: dict[Dataset, Traced], config: DbtConfig) -> None:
        self._project = project
        self._traced = traced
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
        """`measured` has the criteria of the sources that sources.json covers."""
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
        """A test on two datasets is about another column in each, or about none."""
        name = node.column_name or arguments.get("column_name")
        # A test names its own dataset last, which tells it where `attached_node` is missing.
        own = self._project.dataset(node.attached_node or node.depends_on.nodes[-1])
        if own is not subject:
            is_relationship = node.test_metadata and node.test_metadata.name == "relationships"
            name = arguments.get("field") if is_relationship else None
        if not isinstance(name, str):
            return None
        traced = self._traced[subject]
        name = speller(traced.columns)(name.strip().strip('"`'))
        if name not in traced.columns and (traced.complete or not name.isidentifier()):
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
