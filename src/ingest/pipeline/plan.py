"""Plans several recipes together, by running them on a snapshot of their catalog."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ingest.api.errors import ConfigError, IngestError
from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.service.trial import Effect, open_trial
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.snapshot import save_snapshot, unpack_snapshot
from ingest.datahub.sink import DataHubSink
from ingest.model.registry import Registry
from ingest.pipeline.destinations import NO_PLAN
from ingest.pipeline.recipe import Recipe, Step
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner, new_run_id
from ingest.pipeline.stream import Progress
from ingest.sinks.catalog import CatalogSink, CatalogSinkConfig

if TYPE_CHECKING:
    from ingest.sinks.staged import StagedSink


@dataclass
class Part:
    """Holds one recipe of a plan, and what has become of it."""

    name: str
    after: Sequence[str] = ()
    report: Report = field(default_factory=lambda: Report(dry_run=True))
    recipe: Recipe | None = None
    """None if it did not load."""
    is_skipped: bool = False
    is_elsewhere: bool = False
    """Its sink is no catalog, so it has no part in the plan."""

    @property
    def status(self) -> str:
        if self.is_skipped:
            return "skipped"
        return "elsewhere" if self.is_elsewhere and not self.report.error else self.report.status


class _TrialSink(CatalogSink):
    """Really publishes a dry run, but into a snapshot."""

    def __init__(self, snapshot: Path, stands_for: str) -> None:
        super().__init__(CatalogSinkConfig(url=str(snapshot)))
        self._stands_for = stands_for

    @property
    def destination(self) -> str:
        return self._stands_for

    def open(self, run: Run, findings: Findings) -> Run:
        opened = super().open(replace(run, dry_run=False, is_plan=False), findings)
        return replace(opened, dry_run=True, is_plan=True)


def common_catalog(parts: Sequence[Part]) -> "CatalogSink | StagedSink | None":
    """Return the catalog or server that the recipes write to, or None if they have all failed.

    A recipe with a sink of another kind is marked, and one for a DataHub fails.
    """
    found: dict[str, CatalogSink | StagedSink] = {}
    for part in parts:
        if part.recipe is None:
            continue
        sink = part.recipe.sink.plugin
        part.report.destination = where = part.report.redact(sink.destination)
        if isinstance(sink, CatalogSink):
            found.setdefault(sink.destination, sink)
        elif not isinstance(sink, DataHubSink):
            part.is_elsewhere = True
        elif server := _our_server(sink):
            if found.setdefault(server.destination, server) is not server:
                server.abort()
        else:
            part.report.stop_on(ConfigError(NO_PLAN.format(where)))
    if len(found) > 1:
        raise ConfigError(
            f"A plan compares with one catalog, and these recipes write to {len(found)}: "
            f"{', '.join(found)}. Name one with --catalog, or choose recipes with --only."
        )
    for part in () if found else (part for part in parts if part.is_elsewhere):
        part.report.stop_on(ConfigError(NO_PLAN.format(part.report.destination)))
    return next(iter(found.values()), None)


def _our_server(sink: DataHubSink) -> "StagedSink | None":
    from ingest.sinks.staged import StagedSink

    server = sink.replacement(dry_run=True)
    return server if isinstance(server, StagedSink) else None


def plan_together(
    parts: Sequence[Part],
    catalog: "CatalogSink | StagedSink",
    settings: Sequence[MonitorSettings],
    progress: Progress,
    *,
    allow_removals: bool,
) -> tuple[Effect, Registry]:
    """Run the recipes in turn, and return their net effect with the catalog's types.

    Each part's report is filled in. One that fails costs just itself and those that are `after` it.
    """
    project_run, failed = new_run_id("plan"), set[str]()
    with _snapshot_of(catalog) as snapshot, open_trial(snapshot) as trial:
        for part in parts:
            report = part.report
            if (causes := failed.intersection(part.after)) and not report.error:
                part.is_skipped = True
                report.stop_on(IngestError(f"It comes after {min(causes)}, which has no plan."))
            if part.recipe and not (report.error or part.is_elsewhere):
                recipe = _writing_to(part.recipe, _TrialSink(snapshot, catalog.destination))
                Runner(
                    recipe,
                    report,
                    allow_removals=allow_removals,
                    is_plan=True,
                    project_run=project_run,
                ).run(progress)
            if report.interrupted:
                return Effect([], [], []), trial.types
            if report.error:
                failed.add(part.name)
        gone = {urn for part in parts if part.report.outcome for urn in part.report.outcome.gone}
        return trial.effect(project_run, sorted(gone), settings), trial.types


def _writing_to(recipe: Recipe, sink: _TrialSink) -> Recipe:
    server = None if recipe.server is recipe.sink.plugin.config else recipe.server
    return replace(recipe, sink=Step("sink", recipe.sink.type, sink), server=server)


@contextmanager
def _snapshot_of(catalog: "CatalogSink | StagedSink") -> Iterator[Path]:
    with TemporaryDirectory(prefix="ingest-plan-") as folder:
        path = Path(folder, "catalog.db")
        if isinstance(catalog, CatalogSink):
            with open_database(catalog.location) as database:
                save_snapshot(database, path)
        else:
            unpack_snapshot(catalog.fetch_snapshot(), path)
        yield path
