"""Feeds BigQuery's jobs to a query log, with its hidden datasets and the recipe's filters."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from ingest import Context, KnownDataset, WorkUnit, dataset_name, make_urn
from ingest.lineage import QueryLog
from ingest.sources.bigquery.access import quoted
from ingest.sources.bigquery.audit.entries import Job, split_table
from ingest.sources.bigquery.audit.journal import Journal
from ingest.sources.bigquery.config import SharedConfig


def job_units(
    jobs: Iterable[Job],
    config: SharedConfig,
    find: Callable[[str], KnownDataset | None],
    was_taken: Callable[[str], bool | None],
    ctx: Context,
    *,
    views: bool = True,
) -> Iterator[WorkUnit]:
    """Yield the lineage, queries, operations and usage that the jobs show.

    `was_taken` overrules the recipe's patterns for a table of which the kind is known. Without
    `views`, their lineage is left to their definitions.
    """
    journal = Journal(jobs, ctx)
    scope = _Scope(journal, config, find, was_taken, ctx)
    included = {
        "lineage": config.include_table_lineage,
        "view_lineage": views,
        "usage": config.include_usage_statistics,
        "queries": config.include_queries,
        "query_usage": config.include_query_usage_statistics,
    }
    log = QueryLog(
        ctx,
        config.namer,
        config,
        find=scope.find,
        temporary_names=[rf".*\.{re.escape(config.temp_table_dataset_prefix)}[^.]*\.[^.]*$"],
        lowercase_columns=config.convert_column_urns_to_lowercase,
        wants=scope.wants,
        denies=scope.denies,
        omit=[output for output, wanted in included.items() if not wanted],
    )
    yield from log.read_jobs(map(partial(_completed, journal, config, ctx), journal), "BigQuery")
    # An input that failed has not moved its mark, and no other failure so far concerns the marks.
    ctx.checkpoint()


def _completed(journal: Journal, config: SharedConfig, ctx: Context, job: Job) -> Job:
    """Fill in what the log needs and BigQuery only implies."""
    project, _, dataset = (job.default_dataset or "").rpartition(".")
    job.database, job.schema = project or job.project, dataset or None
    job.job, job.login, job.user = f"{job.project}:{job.id}", job.user, job.user and _user(job.user)
    job.temporary_tables = _temporary_tables(job)
    job.session = job.session or _session(job)
    if job.destination and job.destination not in journal.inputs:
        holder = split_table(job.destination)[1]
        job.discards_result = holder.startswith(config.temp_table_dataset_prefix)
    if job.external_tables:
        job.external_tables = [
            (n, config.storage_urns(uris, ctx)) for n, uris in job.external_tables
        ]
    if job.kind == "copy":
        selects = (f"SELECT * FROM {quoted(*split_table(name))}" for name in job.inputs)
        job.sql = " UNION ALL ".join(selects)
    elif job.kind == "load":
        job.upstreams = config.storage_urns(job.inputs, ctx)
    return job


@lru_cache(10_000)
def _user(email: str) -> str:
    """Return the URN that DataHub gives the user of a BigQuery job."""
    return make_urn("corpuser", email.partition("@")[0].strip() or email)


def _temporary_tables(job: Job) -> list[str]:
    """Return the session's own tables. They are in a hidden dataset that the SQL does not name."""
    found = []
    for name in (*job.inputs, job.destination or "") if job.kind == "query" else ():
        if "._" in name and ".anon" not in name:
            dataset = split_table(name)[1]
            if dataset.startswith("_") and dataset not in job.sql:
                found.append(name)
    return found


def _session(job: Job) -> str | None:
    """Return an id for the job's session or script.

    Only the job history names a session, but each has a hidden dataset of its own.
    """
    place = job.temporary_tables[0].rpartition(".")[0] if job.temporary_tables else ""
    if place and not (job.script and "._script" in place):
        return place
    script = job.script or (job.id if job.statement_type == "SCRIPT" else None)
    return script and f"{job.project}:{script}"


@dataclass
class _Scope:
    """Tells the log what is known of each table, and whether the recipe wants it."""

    journal: Journal
    config: SharedConfig
    known: Callable[[str], KnownDataset | None]
    was_taken: Callable[[str], bool | None]
    ctx: Context

    def find(self, urn: str) -> KnownDataset | None:
        if known := self.known(urn):
            return known
        # A job that used a table of this very name shows that it is no family of shards.
        name = dataset_name(urn)
        is_plain = name in self.journal.tables and not self._is_shard(name)
        return KnownDataset(urn, None, plain=True) if is_plain else None

    def wants(self, urn: str) -> bool:
        if (taken := self.was_taken(urn)) is not None:
            return taken
        config, name = self.config, dataset_name(urn)
        *place, _ = split_table(name)
        if len(place) != 2:
            return False
        in_scope = config.allows_project(place[0]) and config.allows_dataset(*place)
        return in_scope and config.table_pattern.allows(name) and not self.denies(urn)

    def denies(self, urn: str) -> bool:
        if self.was_taken(urn) is not None:
            return self.ctx.mark_of(urn) == "denied"
        config, name = self.config, dataset_name(urn)
        *place, _ = split_table(name)
        if len(place) != 2 or not urn.startswith(config.namer.ends()[0]):
            return False
        newest = self._newest_shards.get(urn, name)
        return config.denies_dataset(*place) or config.table_pattern.denies(name, newest)

    @cached_property
    def _newest_shards(self) -> dict[str, str]:
        """The newest shard that a job used, by its family's URN."""
        namer, shards = self.config.namer, sorted(filter(self._is_shard, self.journal.tables))
        return {namer.urn_among(split_table(name), self.known): name for name in shards}

    def _is_shard(self, name: str) -> bool:
        """Return whether it names a date's shard. `$` and `@` mark a partition and a snapshot."""
        return self.config.namer.is_part(name) and not re.search("[$@]", name)
