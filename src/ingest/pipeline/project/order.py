"""Works out in which order a project's recipes run."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import get_args

from ingest.api.errors import ConfigError
from ingest.api.plugins import Source, Stage
from ingest.pipeline.bridge import kinds
from ingest.pipeline.lookup import BUILT_IN, find_plugin, installed, plugin_files

STAGES: tuple[Stage, ...] = get_args(Stage)
# Our sources and DataHub's. Those that are not named describe a system that holds data.
_TYPES: dict[Stage, str] = {
    "glossary": "datahub-business-glossary azure-ad ldap okta",
    "replays": "file datahub",
    "models": "dbt dbt-cloud sqlmesh sql-files",
    "consumers": """
        bigquery-audit bigquery-queries clickhouse-usage snowflake-queries snowflake-summary
        sql-queries starburst-trino-usage
        cube grafana hex looker lookml metabase microstrategy mode omni powerbi preset
        powerbi-report-server qlik-sense quicksight redash sac sigma superset tableau thoughtspot
        airbyte azure-data-factory dlt fabric-data-factory fivetran flink informatica kafka-connect
        matillion-dpc nifi snaplogic feast mlflow sagemaker vertexai
    """,
    "annotations": "csv-enricher yaml-enricher datahub-lineage-file bigid montecarlo odcs slack",
}
_STAGE_OF = {name: stage for stage, names in _TYPES.items() for name in names.split()}
_STAGE_OF_CLASS = {
    f"ingest.sources.{target}": _STAGE_OF.get(name) for name, target in BUILT_IN["source"].items()
}


def stage_of(source_type: str | None, folders: Sequence[Path]) -> Stage:
    """Return when a source runs. Only a third party's is imported for that."""
    name = (source_type or "").removeprefix(kinds.PREFIX).strip()
    is_known = name in BUILT_IN["source"] or name != source_type
    if not is_known and name in kinds.TYPES:
        is_known = name not in plugin_files(folders) and name not in installed("source")
    if is_known:
        return _STAGE_OF.get(name, "databases")
    try:
        return _stage_of_plugin(find_plugin("source", name, folders))
    except ConfigError:
        # The recipe fails as it is loaded, and says why.
        return "databases"


def _stage_of_plugin(plugin: type[Source]) -> Stage:
    if plugin.stage in STAGES:
        return plugin.stage
    bases = (_STAGE_OF_CLASS.get(f"{base.__module__}:{base.__name__}") for base in plugin.__mro__)
    return next(filter(None, bases), "databases" if plugin.lists else "consumers")


def in_order(stages: Mapping[str, Stage], after: Mapping[str, Sequence[str]]) -> dict[str, Stage]:
    """Sort recipes by stage, and then as they were listed, but each behind those in its `after`.

    One that has to follow a recipe of a later stage moves to that stage, which the result gives.
    """
    try:
        sorted_by_after = [*TopologicalSorter(after).static_order()]
    except CycleError as error:
        cycle = " after ".join(reversed(error.args[1]))
        raise ConfigError(f"`after` goes in a circle: {cycle}. Remove one of them.") from None
    listed = {name: index for index, name in enumerate(stages)}
    ranks: dict[str, tuple[int, ...]] = {}
    for name in sorted_by_after:
        # A tuple that extends another sorts right behind it.
        behind = ((*ranks[other], listed[name]) for other in after[name])
        ranks[name] = max([(STAGES.index(stages[name]), listed[name]), *behind])
    return {name: STAGES[ranks[name][0]] for name in sorted(ranks, key=ranks.__getitem__)}
