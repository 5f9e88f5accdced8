"""Profiles of BigQuery's tables, within a cap on what they cost."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ingest import Context, WorkUnit, simple_path
from ingest.relational.column_types import column_type
from ingest.relational.profiling.privacy import drop_values
from ingest.relational.profiling.profiler import Column, Profiler, QueryError
from ingest.sources.bigquery.access import ApiError
from ingest.sources.bigquery.options import BigQueryConfig, CappedProfiling
from ingest.sources.bigquery.tables import Path, Table

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


def add_profile(
    unit: WorkUnit, path: Path, table: Table, api: "Api", config: BigQueryConfig, ctx: Context
) -> None:
    """Of a family of shards, the columns of the newest are measured."""
    options = config.profiling
    if not options.enabled or not table.columns or table.kind == "view":
        return
    if table.kind == "external" and not options.profile_external_tables:
        return
    fields = reversed(unit.aspects["schemaMetadata"]["fields"])
    paths = {simple_path(field["fieldPath"]).lower(): field["fieldPath"] for field in fields}
    columns = [
        Column(column.name, column_type(column.type), paths[column.name.lower()])
        for column in table.columns
        if column.name.lower() in paths
    ]
    profiler = Profiler(config, "bigquery", partial(_ask, api, path[0], options), ctx)
    rows = table.size.rows if table.size and table.kind != "external" else None
    if measured := profiler.profile(".".join(path), (*path[:2], table.name), columns, rows):
        if table.size and rows is not None:
            measured.body["sizeInBytes"] = table.size.bytes
        if table.shards:
            measured.body["partitionSpec"] = {"type": "PARTITION", "partition": table.name}
        # A policy tag guards its column, whatever name it is shown by.
        guarded = {name.lower() for name, tags in table.policy_tags.items() if tags}
        for field in measured.body.get("fieldProfiles", ()):
            is_guarded = simple_path(field["fieldPath"]).lower() in guarded
            if is_guarded and not options.include_sensitive_field_values:
                drop_values(field)
        unit.series.append(measured)


def _ask(api: "Api", project: str, options: CappedProfiling, sql: str) -> Sequence[Sequence[Any]]:
    try:
        return api.capped_rows(
            project, sql, options.max_bytes_billed, options.query_timeout_seconds
        )
    except ApiError as error:
        over = "bytes billed" in str(error)
        cause = "it would cost more than `profiling.max_bytes_billed`" if over else str(error)
        # Each further attempt would be billed.
        raise QueryError(cause, final=True) from None
