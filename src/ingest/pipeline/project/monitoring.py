"""A project's steps around its recipes: listening to the feed, the monitors and notifications."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingest.catalog import Judgement, Location, MonitorRequest
from ingest.pipeline.project.catalogs import address_of, catalog_of, catalogs_of, opened
from ingest.pipeline.project.loading import Project
from ingest.pipeline.project.report import Notifications, ProjectReport
from ingest.pipeline.project.settings import ProjectSettings
from ingest.pipeline.report import explain

if TYPE_CHECKING:
    from ingest.datahub.config import ServerConfig

_NO_CATALOG = "Nothing is sent, as none of the project's recipes writes to an ingest catalog."


class Monitoring:
    """Takes these steps in each catalog that the project writes to. A failure is only reported."""

    def __init__(
        self,
        project: Project,
        settings: Sequence[ProjectSettings],
        named_catalog: str | None,
        report: ProjectReport,
    ) -> None:
        """`settings` are those of `project.files`."""
        self._report = report
        for recipe in project.recipes:
            report.own.redact.learn(recipe.outline.sections.get("sink"))
        self._targets: list[tuple[Location | ServerConfig, ProjectSettings]] = []
        by_file = dict(zip((file.path for file in project.files), settings, strict=False))
        writes_to = [(r, catalog_of(r, named_catalog)) for r in project.recipes]
        for catalog in catalogs_of(project, named_catalog):
            writers = [r for r, to in writes_to if to and address_of(to) == address_of(catalog)]
            theirs = {r.project.path: by_file[r.project.path] for r in writers if r.project}
            defaults = [ProjectSettings(project.name)]
            self._targets += [(catalog, each) for each in theirs.values() or defaults]
        if any(each.notifications for each in settings):
            report.notifications = Notifications()

    def start_listening(self) -> None:
        """Give a new project its place in the feed, so that it hears of its first run."""
        for target, settings in self._targets:
            if settings.notifications and (told := self._report.notifications):
                from ingest.notify.sending import start_listening

                with self._noting(told.errors), opened(target) as catalog:
                    if catalog:
                        start_listening(catalog, settings.name)

    def monitor(self, person: str) -> None:
        """Judge each catalog."""
        report = self._report
        for target, settings in self._targets:
            if not settings.runs_monitor:
                continue
            request = MonitorRequest(
                project=settings.name,
                settings=settings.monitor.model_dump(mode="json", exclude_defaults=True),
                project_run=report.own.run_id,
            )
            with self._noting(report.monitor_errors), opened(target) as catalog:
                if catalog:
                    report.judgement = _joined(report.judgement, catalog.monitor(person, request))

    def notify(self, show: Callable[[str], None]) -> None:
        """Send what is due. `show` prints a message for the terminal."""
        if not (told := self._report.notifications):
            return
        from ingest.notify.sending import notify

        has_catalog = False
        for target, settings in self._targets:
            if not settings.notifications:
                continue
            with self._noting(told.errors), opened(target) as catalog:
                if catalog:
                    has_catalog = True
                    result = notify(catalog, settings.name, settings.notifications, show)
                    told.sent += result.sent
                    told.waiting += result.waiting
                    told.errors += result.errors
                    told.warnings += result.warnings
        if not has_catalog and not told.errors:
            told.errors.append(_NO_CATALOG)

    @contextmanager
    def _noting(self, errors: list[str]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (message := self._report.own.redact(explain(error))) not in errors:
                errors.append(message)


def _joined(earlier: Judgement | None, later: Judgement) -> Judgement:
    """Add up two judgements. Two projects in one catalog see the same learned findings."""
    if earlier is None:
        return later
    return Judgement(
        findings=earlier.findings + [f for f in later.findings if f not in earlier.findings],
        judged=max(earlier.judged, later.judged),
        opened=earlier.opened + later.opened,
        closed=earlier.closed + later.closed,
        warnings=[*dict.fromkeys(earlier.warnings + later.warnings)],
        run_id=later.run_id or earlier.run_id,
    )
