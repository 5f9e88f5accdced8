"""The walk through projects, datasets and tables, and what it reports."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, get_args

from ingest import Context, WorkUnit
from ingest.lineage.views import Views
from ingest.relational.missing import keep_container, settle_missing
from ingest.sources.bigquery.access import ApiError, quoted
from ingest.sources.bigquery.datasets import Dataset, read_datasets
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.policy_tags import PolicyTags
from ingest.sources.bigquery.profiling import add_profile
from ingest.sources.bigquery.tables import Kind, Path, Table
from ingest.sources.bigquery.units import Units

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


def region_of(dataset: dict[str, str]) -> str:
    return f"region-{dataset.get('location', 'us').lower()}"


def chosen_datasets(config: BigQueryConfig, project: str, datasets: list[str]) -> list[str]:
    lasting = (name for name in datasets if not name.startswith(config.temp_table_dataset_prefix))
    return [name for name in lasting if config.allows_dataset(project, name)]


def _place_of(table: str) -> tuple[str, str]:
    """Its project, whose id may hold dots, and its dataset."""
    project, _, dataset = table.rpartition(".")[0].rpartition(".")
    return project, dataset


class Walk:
    def __init__(self, api: "Api", config: BigQueryConfig, views: Views, ctx: Context) -> None:
        self._api, self._config, self._views, self._ctx = api, config, views, ctx
        names_tags = config.extract_policy_tags_from_catalog
        self._units = Units(config, PolicyTags(api).name if names_tags else str)
        self.regions: dict[str, set[str]] = defaultdict(set)

    def leave_out(self, project: str) -> None:
        denied = self._config.denies_project(project)
        self._ctx.filtered(self._units.project(project).urn, denied=denied)

    def settle_missing(self) -> None:
        """Keep what earlier runs listed in other projects, or in datasets that are now hidden."""
        config, ctx, is_hidden = self._config, self._ctx, cache(self._is_hidden)
        for table in settle_missing(ctx, config.namer, self._views.was_seen, self._denies):
            project, dataset = _place_of(table.name)
            if not config.allows_project(project):
                table.keep(ctx, is_wanted=False)
            elif table.missing_containers and is_hidden(project, dataset):
                table.keep(ctx, is_wanted=config.allows_dataset(project, dataset))

    def _denies(self, name: str) -> bool:
        config = self._config
        is_denied = all(config.denies_table(kind, name) for kind in get_args(Kind))
        return is_denied or config.denies_dataset(*_place_of(name))

    def _is_hidden(self, project: str, dataset: str) -> bool:
        """For a dataset that was not listed: whether BigQuery refuses to say if it exists."""
        try:
            self._api.dataset(project, dataset)
        except ApiError as error:
            return error.code != 404
        return False

    def project(self, project: str) -> Iterator[WorkUnit]:
        config, ctx, unit = self._config, self._ctx, self._units.project(project)
        try:
            listed, unreachable = self._api.datasets(project)
        except ApiError as error:
            ctx.unreadable(unit.urn, "A project cannot be read", f"{project}: {error}")
            return
        if unreachable:
            detail = f"{project}: {', '.join(unreachable)}"
            ctx.unreadable(unit.urn, "BigQuery cannot list the datasets of a location", detail)
        elif not listed:
            ctx.warn("The account sees no dataset; it may lack bigquery.datasets.get", project)
        names = chosen_datasets(config, project, listed)
        for name in {*listed} - {*names}:
            denied = config.denies_dataset(project, name)
            ctx.filtered(self._units.dataset(project, name, {}).urn, denied=denied)
            if config.exclude_empty_projects and not (names or denied):
                keep_container(unit.urn, ctx)
        if not config.include_schema_metadata:
            ctx.filtered(unit.urn)
        elif names or not config.exclude_empty_projects:
            yield unit
        for dataset in read_datasets(self._api, config, project, names):
            yield from self._dataset(dataset)

    def _dataset(self, dataset: Dataset) -> Iterator[WorkUnit]:
        ctx, place = self._ctx, (dataset.project, dataset.name)
        unit, name = self._units.dataset(*place, dataset.resource), ".".join(place)
        if dataset.resource:
            self.regions[dataset.project].add(region_of(dataset.resource))
        if dataset.fault:
            what = "has vanished" if dataset.fault.code == 404 else "cannot be read"
            ctx.unreadable(unit.urn, f"A dataset {what}", f"{name}: {dataset.fault}")
            return
        if not self._config.include_schema_metadata:
            return
        yield unit
        for message, reason in dataset.gaps.items():
            ctx.warn(message, f"{name}: {reason}")
        for table_name, denied in dataset.left_out.items():
            urn = self._config.namer.urn_of(f"{name}.{table_name}")
            self._views.add_name(urn)
            ctx.filtered(urn, denied=denied)
        for table_name, reason in dataset.unread.items():
            urn = self._config.namer.urn_of(f"{name}.{table_name}")
            ctx.unreadable(urn, "A table cannot be read", reason)
        for table_name, table in dataset.tables():
            for found in self._table((*place, table_name), table, unit.urn):
                for keys in ("primaryKeys", "foreignKeys") if dataset.lacks_keys else ():
                    ctx.keep(found.urn, aspect="schemaMetadata", field=keys)
                yield found

    def _table(self, path: Path, table: Table, parent: str) -> Iterator[WorkUnit]:
        config, ctx, name = self._config, self._ctx, ".".join(path)
        urn = config.namer.urn_of(name)
        if self._views.was_taken(urn):
            ctx.unreadable(urn, "Two tables get one URN, so the second is skipped", name)
            return
        try:
            unit = self._units.table(path, table, parent)
        except ApiError as error:
            ctx.unreadable(urn, "The names of a table's policy tags cannot be read", error)
            return
        fields = unit.aspects.get("schemaMetadata", {}).get("fields", ())
        self._views.add_name(urn)
        self._views.add_columns(
            urn, [field["fieldPath"] for field in fields], plain=not table.shards
        )
        if not table.columns:
            ctx.warn("BigQuery gives no columns for a table", name)
            ctx.keep(urn, aspect="schemaMetadata")
        if config.column_limit and len(table.columns) > config.column_limit:
            ctx.warn("A table has more columns than `column_limit`", name)
        if table.kind.endswith("view") and not table.sql:
            ctx.keep(urn, aspect="viewProperties")
        add_profile(unit, path, table, self._api, config, ctx)
        if table.base:
            self._views.add_view(urn, path, f"SELECT * FROM {quoted(*table.base)}", kind="COPY")
        elif table.kind.endswith("view") and config.include_view_lineage:
            if table.legacy_sql or not table.sql:
                ctx.warn("A view's SQL is unreadable or in legacy SQL, so it is not traced", name)
                ctx.keep(urn, aspect="upstreamLineage")
            else:
                self._views.add_view(urn, path, table.sql)
        yield unit
