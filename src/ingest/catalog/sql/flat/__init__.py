"""Builds the flat tables. A builder yields batches of records, with at least the wanted columns."""

from collections.abc import Callable, Iterable
from functools import partial

from ingest.catalog.sql.flat import columns, entities, history, labels, lineage, usage
from ingest.catalog.sql.flat.estate import Estate
from ingest.model import Json

BUILDERS: dict[str, Callable[[Estate, set[str]], Iterable[list[Json]]]] = {
    "datasets": entities.datasets,
    "entities": entities.others,
    "columns": columns.columns,
    "lineage": lineage.lineage,
    "column_lineage": lineage.column_lineage,
    "joins": lineage.joins,
    "owners": labels.owners,
    "tags": partial(labels.labels, "tag"),
    "terms": partial(labels.labels, "term"),
    "usage": usage.usage,
    "tests": history.tests,
    "runs": history.runs,
}
