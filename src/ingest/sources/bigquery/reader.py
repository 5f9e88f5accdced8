"""BigQuery's projects, datasets, tables and jobs, for the walk."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, product
from typing import TYPE_CHECKING, Any

from ingest import Context, Json, KnownDataset, Record, WorkUnit
from ingest.relational import Reader, ReadError, Table
from ingest.sources.bigquery.audit.live import DEFAULT_REGIONS, JobsView, resumed
from ingest.sources.bigquery.audit.replay import job_units
from ingest.sources.bigquery.datasets import Dataset, read_datasets
from ingest.sources.bigquery.errors import ApiError
from ingest.sources.bigquery.information_schema import KEYS_UNREAD
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.tables import BigQueryTable
from ingest.sources.bigquery.units import complete, dataset_unit, prepare, project_unit

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


def region_of(dataset: Json) -> str:
    """Return the region whose job history covers a dataset."""
    return f"region-{dataset.get('location', 'us').lower()}"


def history_regions(config: BigQueryConfig, of_datasets: Iterable[str]) -> Sequence[str]:
    """Return the regions in which to read every project's jobs.

    A job runs where its data is, whichever project pays for it.
    """
    return config.region_qualifiers or sorted(of_datasets) or DEFAULT_REGIONS


class BigQueryReader(Reader):
    """Reads projects as databases and datasets as schemas. Threads read datasets ahead."""

    config: BigQueryConfig
    batch_size = sys.maxsize

    def __init__(self, config: BigQueryConfig, ctx: Context, api: "Api") -> None:
        super().__init__("bigquery", config, ctx)
        self._api, self._dataset = api, Dataset("", "")
        self._tag_name = api.policy_tag_name if config.extract_policy_tags_from_catalog else str
        self._places: set[tuple[str, str]] = set()
        """Each project with the regions of its datasets."""
        self._is_refused: dict[tuple[str, ...], bool] = {}
        """By a dataset's path, in the case of its URNs."""

    def databases(self) -> list[str]:
        self._projects, left_out = self._api.projects()
        return [*left_out, *self._projects]

    def using(self, database: str) -> ExitStack:
        self._project, self._cleanup = database, ExitStack()
        return self._cleanup

    def schemas(self, database: str) -> list[str]:
        config, ctx, urn = self.config, self.ctx, self.container_unit((database,)).urn
        listed, unreachable = self._api.datasets(database)
        if unreachable:
            detail = f"{database}: {', '.join(unreachable)}"
            ctx.unreadable(urn, "BigQuery cannot list the datasets of a location", detail)
        elif not listed:
            ctx.warn("The account sees no dataset; it may lack bigquery.datasets.get", database)
        fold = str.lower if self.namer.lowercase else str
        self._is_refused |= {(fold(database), fold(name)): False for name in listed}
        chosen = [name for name in listed if config.takes_dataset(database, name)]
        self._is_empty = config.exclude_empty_projects and not chosen
        if not config.include_schema_metadata:
            ctx.filtered(urn)
        elif self._is_empty and not all(config.denies_dataset(database, n) for n in listed):
            # The project stays for the datasets that are kept, without keeping the denied ones.
            ctx.filtered(urn, aspect="containerProperties")
        self._ahead = read_datasets(self._api, config, database, chosen)
        self._cleanup.callback(self._ahead.close)
        return listed

    def tables(self, path: tuple[str, ...]) -> list[Table]:
        dataset = self._dataset = next(d for d in self._ahead if d.name == path[1])
        if dataset.resource:
            self._places.add((dataset.project, region_of(dataset.resource)))
        if fault := dataset.fault:
            raise ReadError(f"it has vanished ({fault})") if fault.code == 404 else fault
        for message, reason in dataset.gaps.items():
            self.ctx.warn(message, f"{'.'.join(path)}: {reason}")
        return dataset.listed

    def describe(self, path: tuple[str, ...], tables: Sequence[Table]) -> Iterable[Table]:
        return self._dataset.tables()

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        limits = self.config.profiling.max_bytes_billed, self.config.profiling.query_timeout_seconds
        try:
            return self._api.capped_rows(self._project, sql, *limits)
        except ApiError as error:
            if "bytes billed" in str(error):
                raise ApiError("it would cost more than `profiling.max_bytes_billed`") from None
            raise

    def is_hidden(self, path: tuple[str, ...]) -> bool:
        """It is in another project, or BigQuery refuses to say if its unlisted dataset exists."""
        if not self.config.allows_project(path[0]):
            return True
        if path[:2] not in self._is_refused:
            try:
                self._api.dataset(*path[:2])
                self._is_refused[path[:2]] = False
            except ApiError as error:
                self._is_refused[path[:2]] = error.code != 404
        return self._is_refused[path[:2]]

    def path_of(self, name: str) -> tuple[str, ...]:
        # A project's id may hold dots.
        return tuple(name.rsplit(".", 2))

    def allows_container(self, path: tuple[str, ...]) -> bool:
        config = self.config
        return config.takes_dataset(*path) if path[1:] else config.allows_project(*path)

    def denies_container(self, path: tuple[str, ...]) -> bool:
        config = self.config
        return config.denies_dataset(*path) if path[1:] else config.denies_project(*path)

    def emits_container(self, path: tuple[str, ...]) -> bool:
        return self.config.include_schema_metadata and not self._is_empty

    def container_unit(self, path: tuple[str, ...], description: str | None = None) -> WorkUnit:
        if len(path) == 1:
            return project_unit(path[0], self.config)
        is_read = path == (self._dataset.project, self._dataset.name)
        return dataset_unit(
            path[0], path[1], self._dataset.resource if is_read else {}, self.config
        )

    def table_unit(self, path: tuple[str, ...], table: Table, parent: str) -> WorkUnit:
        assert isinstance(table, BigQueryTable)
        ctx, name = self.ctx, ".".join(path)
        try:
            prepare(table, self.config, self._tag_name)
        except ApiError as error:
            raise ReadError(f"the names of its policy tags cannot be read: {error}") from None
        unit = super().table_unit(path, table, parent)
        complete(unit, path, table, self.config, ctx)
        if not table.columns:
            del unit.aspects["schemaMetadata"]
            ctx.warn("BigQuery gives no columns for a table", name)
            ctx.keep(unit.urn, aspect="schemaMetadata")
        if table.column_count > len(table.columns):
            ctx.warn("A table has more columns than `column_limit`", name)
        for keys in ("primaryKeys", "foreignKeys") if KEYS_UNREAD in self._dataset.gaps else ():
            ctx.keep(unit.urn, aspect="schemaMetadata", field=keys)
        return unit

    def profiles(self, table: Table, measured: Record | None) -> list[Record]:
        assert isinstance(table, BigQueryTable)
        if measured and table.size and table.kind != "external":
            measured.body["sizeInBytes"] = table.size.bytes
        if measured and table.shards and table.sql_path:
            measured.body["partitionSpec"] = {"type": "PARTITION", "partition": table.sql_path[-1]}
        return super().profiles(table, measured)

    def log_units(
        self, find: Callable[[str], KnownDataset | None], was_taken: Callable[[str], bool | None]
    ) -> Iterator[WorkUnit]:
        config, ctx = self.config, self.ctx
        if not config.wants_jobs:
            return
        regions = history_regions(config, {region for _, region in self._places})
        places = [*product(self._projects, regions)]
        required = places if config.region_qualifiers else self._places
        feeds = [JobsView(self._api, *p, is_optional=p not in required) for p in places]
        jobs = chain.from_iterable(resumed(feed, config, ctx) for feed in feeds)
        traces_views = config.include_schema_metadata and config.include_view_lineage
        yield from job_units(jobs, config, find, was_taken, ctx, views=not traces_views)
