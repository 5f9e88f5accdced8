"""Defines the `bigquery-audit` source, which picks the input that jobs are read from."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ingest import Context, Source, WorkUnit
from ingest.sources.bigquery.access import connected
from ingest.sources.bigquery.audit.entries import Job, jobs_in
from ingest.sources.bigquery.audit.files import file_entries, log_files
from ingest.sources.bigquery.audit.live import (
    DEFAULT_REGIONS,
    CloudLogging,
    Feed,
    JobsView,
    SinkTable,
    resumed,
)
from ingest.sources.bigquery.audit.replay import job_units
from ingest.sources.bigquery.config import SharedConfig
from ingest.sources.bigquery.errors import ApiError, Probes

if TYPE_CHECKING:
    from ingest.sources.bigquery.api import Api


def _table(name: str) -> str:
    name = re.sub(r"^([\w-]+):(\w+\.[^.]+)$", r"\1.\2", name.strip("`"))
    if not re.fullmatch(r"(?:[\w.-]+:)?[\w-]+\.\w+\.[\w-]+\*?", name):
        raise ValueError(f"{name!r} is not a table's full name, as project.dataset.table")
    return name


class AuditConfig(SharedConfig):
    path: str | None = Field(
        default=None,
        min_length=1,
        description="Exported logs: a file, a folder, a pattern with `*`, or a URL, also s3 or gs.",
        examples=["audit-logs"],
    )
    table: Annotated[str, AfterValidator(_table)] | None = Field(
        default=None, description="A log sink's table, as project.dataset.table, with no date."
    )
    input: Literal["files", "table", "logging", "jobs"] | None = Field(
        default=None,
        description="Cloud Logging, or the job history. `path` and `table` imply theirs.",
    )

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        implied = {name for name, given in (("files", self.path), ("table", self.table)) if given}
        if len(implied | {self.input} - {None}) != 1 or (
            not implied and self.input in ("files", "table")
        ):
            raise ValueError("set just one of `path`, `table`, `input: logging` and `input: jobs`")
        return self


class BigQueryAuditSource(Source):
    """Lineage, usage and operations from BigQuery's audit logs or its job history."""

    config: AuditConfig
    lists = False

    def identify_system(self) -> str:
        """Return nothing: a project's id is unique in the world, and is part of each URN."""
        return ""

    def read(self, ctx: Context) -> Iterator[WorkUnit]:
        config = self.config
        with ExitStack() as stack:
            if config.path:
                jobs = self._from_files(config.path, ctx)
            else:
                feeds = self._feeds(stack, ctx)
                jobs = chain.from_iterable(resumed(feed, config, ctx) for feed in feeds)
            yield from job_units(jobs, config, ctx.find_schema, lambda _: None, ctx)

    def check(self, ctx: Context) -> None:
        if self.config.path:
            next(file_entries(log_files(self.config.path, ctx)[:1], ctx), None)
            return
        probes = Probes()
        with ExitStack() as stack:
            for feed in self._feeds(stack, ctx):
                with probes.trying(f"Reading {feed.name}"):
                    feed.check()
        probes.conclude()

    def _from_files(self, path: str, ctx: Context) -> Iterator[Job]:
        window = self.config.window
        jobs = jobs_in(file_entries(log_files(path, ctx), ctx), ctx)
        # Without a window, a job with an impossible time goes on, to be reported.
        return jobs if window == range(2**62) else (job for job in jobs if job.time in window)

    def _feeds(self, stack: ExitStack, ctx: Context) -> list[Feed]:
        config = self.config
        api = stack.enter_context(connected(config))
        if config.table:
            return [SinkTable(api, config.table)]
        projects = api.projects()[0]
        if config.input == "logging":
            return [CloudLogging(api, project) for project in projects]
        required = config.region_qualifiers or DEFAULT_REGIONS
        others = set() if config.region_qualifiers else _regions_of_data(api, projects, ctx)
        return [
            JobsView(api, project, region, is_optional=region not in required)
            for project in projects
            for region in dict.fromkeys([*required, *sorted(others)])
        ]


def _regions_of_data(api: "Api", projects: list[str], ctx: Context) -> set[str]:
    """Return the regions in which the projects have datasets."""
    locations: set[str] = set()
    for project in projects:
        try:
            locations |= api.locations(project)
        except ApiError as error:
            message = "The regions of a project's datasets are not known; set `region_qualifiers`"
            ctx.warn(message, f"{project}: {error}")
    return {f"region-{location.lower()}" for location in locations}
