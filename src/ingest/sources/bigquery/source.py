from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING

from ingest import Context, Source, WorkUnit
from ingest.lineage.views import Views
from ingest.sources.bigquery.access import ApiError, Probes, connected, projects_of
from ingest.sources.bigquery.audit.live import JobsView, resumed
from ingest.sources.bigquery.audit.replay import job_units
from ingest.sources.bigquery.datasets import Dataset, reader_for
from ingest.sources.bigquery.options import BigQueryConfig
from ingest.sources.bigquery.policy_tags import PolicyTags
from ingest.sources.bigquery.walk import Walk, chosen_datasets, region_of

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


class BigQuerySource(Source):
    """Tables and views of BigQuery projects, with lineage and usage from their jobs."""

    config: BigQueryConfig

    def identify_system(self) -> str:
        """A project's id is unique in the world, and is part of each URN."""
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        with connected(config) as api, closing(Views(config.namer, ctx.find_dataset)) as views:
            walk = Walk(api, config, views, ctx)
            projects = projects_of(config, api, walk.leave_out)
            for project in projects:
                yield from walk.project(project)
            walk.settle_missing()
            yield from views.lineage(
                "bigquery", None, ctx, columns=config.include_view_column_lineage
            )
            if _wants_jobs(config):
                feeds = [
                    JobsView(api, project, region)
                    for project in projects
                    for region in config.region_qualifiers or sorted(walk.regions[project])
                ]
                jobs = chain.from_iterable(resumed(feed, config, ctx) for feed in feeds)
                yield from job_units(
                    jobs,
                    config,
                    views.known,
                    views.was_taken,
                    ctx,
                    views=not (config.include_schema_metadata and config.include_view_lineage),
                )

    def check(self, ctx: Context) -> None:
        config, probes = self.config, Probes()
        with connected(config) as api:
            for project in projects_of(config, api, lambda _: None):
                regions = config.region_qualifiers
                with probes.trying(f"Listing the datasets of {project}"):
                    listed, unreachable = api.datasets(project)
                    for location in unreachable:
                        ctx.warn("BigQuery cannot list the datasets of a location", location)
                    names = chosen_datasets(config, project, listed)
                    if not names:
                        ctx.warn("The account sees no dataset that the recipe takes", project)
                    for name in names[:1]:
                        regions = regions or [region_of(api.dataset(project, name))]
                        _check_dataset(api, config, project, name, probes)
                for region in regions if _wants_jobs(config) else ():
                    with probes.trying(f"Lineage and usage from the jobs of {project}, {region}"):
                        JobsView(api, project, region).check()
        probes.conclude()


def _wants_jobs(config: BigQueryConfig) -> bool:
    return config.include_table_lineage or config.include_usage_statistics


def _check_dataset(
    api: "Api", config: BigQueryConfig, project: str, name: str, probes: Probes
) -> None:
    if not config.include_schema_metadata:
        return
    place, reader = f"{project}.{name}", reader_for(api, config, Dataset(project, name))
    hint = "" if config.use_tables_api else " (`use_tables_api` needs no queries)"
    with probes.trying(f"Tables and columns of {place}{hint}"):
        tables = [*reader.describe([*reader.kinds()][:1])]
        for fault in reader.faults.values():
            raise ApiError(fault)
        with probes.trying(f"Row counts and sizes of {place} (`include_table_statistics`)"):
            if config.include_table_statistics and not reader.sizes():
                for gap in reader.gaps.values():
                    raise ApiError(gap)
        with probes.trying("The names of policy tags (`extract_policy_tags_from_catalog`)"):
            for table in tables if config.extract_policy_tags_from_catalog else ():
                for tags in table.policy_tags.values():
                    PolicyTags(api).name(tags[0])
