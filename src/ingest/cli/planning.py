"""Makes the plan of a recipe or a project, and sums up its reports."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from ingest.api.errors import ConfigError, IngestError
from ingest.api.plugins import Sink
from ingest.catalog import SUSPECTED_RENAME, Breakage, Effect, Location, MonitorSettings
from ingest.cli import options, summary
from ingest.cli.output import say, use_types
from ingest.cli.process import current_process
from ingest.cli.progress import progress_display
from ingest.model import Json
from ingest.pipeline.plan import Part, common_catalog, plan_together
from ingest.pipeline.project.contents import is_project
from ingest.pipeline.project.file import project_around
from ingest.pipeline.project.loading import load_project
from ingest.pipeline.project.settings import load_settings, settings_of
from ingest.pipeline.recipe import Recipe, load_recipe
from ingest.pipeline.report import EXIT_PARTIAL, Report
from ingest.pipeline.runner import Runner
from ingest.sinks.catalog import CatalogSink


class Request(NamedTuple):
    """Holds the options of `ingest plan` that bear on the plan itself."""

    locations: Sequence[str]
    only: Sequence[str]
    fail_on: Sequence[str]
    rules: str | None
    allow_removals: bool
    plugin_folders: Sequence[Path]


class Plan(NamedTuple):
    """Holds what is shown of a plan."""

    name: str
    report: Json
    """A recipe's own, or the sum of a project's, which has each one under `recipes`."""
    effect: Effect
    catalog: Location | str | None


def make_plan(request: Request, report: Report) -> Plan | None:
    """Return the plan. If there is none, this raises, or `report` has the error."""
    if is_project(request.locations, request.only):
        return _plan_project(request, report)
    recipe = load_recipe(
        request.locations[0],
        report.redact,
        plugin_folders=request.plugin_folders,
        catalog=options.named_catalog(),
        into_catalog=True,
    )
    if request.rules or "rule" in request.fail_on:
        file = None if request.rules else project_around(recipe.path)
        own = [settings_of(file, report.redact, with_notifications=False).monitor] if file else []
        effect = _together([Part(recipe.writer, (), report, recipe)], own, request, report)
    else:
        effect = _dry_run(recipe, request, report)
    if effect is None or report.error:
        return None
    return Plan(str(report.pipeline), report.as_json(), effect, summary.catalog_of(recipe))


def _dry_run(recipe: Recipe, request: Request, report: Report) -> Effect | None:
    """Plan one recipe on the catalog itself, which takes no snapshot."""
    runner = Runner(
        recipe, report, catalog=recipe.catalog, allow_removals=request.allow_removals, is_plan=True
    )
    _announce(recipe.sink.plugin, request, report)
    with progress_display(quiet=False, may_draw=True) as progress:
        runner.run(progress, current_process().signals.disarm)
    if report.receipt is None or report.outcome is None:
        return None
    assert runner.destination and runner.destination.catalog
    use_types(runner.destination.catalog.types)
    breakages = msgspec.convert(report.receipt.breakages, list[Breakage])
    return Effect(sorted(report.receipt.changes), breakages, report.outcome.gone)


def _announce(sink: Sink, request: Request, report: Report) -> None:
    say(f"Comparing with {report.destination}", err=True)
    if isinstance(sink, CatalogSink) and not sink.has_catalog():
        # Against nothing, nothing breaks, so a check with a mistyped path would always pass.
        if request.fail_on:
            raise IngestError(f"There is no catalog at {sink.location} to check against.")
        report.warnings.add("There is no catalog yet, so all is new", str(sink.location))


def _together(
    parts: Sequence[Part], settings: Sequence[MonitorSettings], request: Request, report: Report
) -> Effect | None:
    """Plan on a snapshot, and judge by the rules. `report` takes what concerns the whole."""
    if request.rules:
        settings = [load_settings(request.rules, report.redact, with_notifications=False).monitor]
    if (request.rules or "rule" in request.fail_on) and not any(s.rules for s in settings):
        raise ConfigError(
            "There are no rules to apply. Declare them under `monitor:` in a project file, and "
            "name that with -c or --rules."
        )
    if not (catalog := common_catalog(parts)):
        return None
    report.destination = report.redact(catalog.destination)
    _announce(catalog, request, report)
    with progress_display(quiet=False, may_draw=True) as progress:
        effect, types = plan_together(
            parts, catalog, settings, progress, allow_removals=request.allow_removals
        )
    use_types(types)
    if rules := effect.rules:
        for text in rules.warnings:
            report.warnings.add("A rule is not judged in full", text)
        for text in rules.errors:
            report.failures.add("A rule could not be applied", text)
    return effect


def _plan_project(request: Request, whole: Report) -> Plan | None:
    project = load_project(
        request.locations, only=request.only, plugin_folders=request.plugin_folders
    )
    settings = [each.monitor for each in project.settings(whole.redact, with_notifications=False)]
    parts = [Part(entry.name, entry.after) for entry in project.recipes]
    for entry, part in zip(project.recipes, parts, strict=True):
        try:
            named = options.named_catalog()
            part.recipe = entry.load(part.report.redact, catalog=named, into_catalog=True)
        except Exception as error:
            part.report.stop_on(error)
    effect = _together(parts, settings, request, whole)
    if stopped := next((part.report for part in parts if part.report.interrupted), None):
        whole.interrupted, whole.error = True, stopped.error
        whole.error_code = stopped.error_code
        return None
    planned = [part.recipe for part in parts if part.recipe and part.report.outcome]
    if effect is None or not planned:
        failed = [part for part in parts if part.report.error]
        whole.error = "\n".join(f"{part.name}: {part.report.error}" for part in failed)
        whole.error_code = failed[0].report.error_code
        whole.traceback = failed[0].report.traceback
        return None
    report = {"project": project.name} | _sum_of(parts, whole.as_json(), effect)
    return Plan(project.name, report, effect, summary.catalog_of(planned[0]))


def _sum_of(parts: Sequence[Part], whole: Json, effect: Effect) -> Json:
    """Return one report for a project. A recipe without a plan is among its failures."""
    reports: list[Json] = [p.report.as_json() | {"name": p.name, "status": p.status} for p in parts]
    failures = [
        {"message": f"{each['name']} has no plan", "count": 1, "examples": [each["error"]]}
        for each in reports
        if each["error"]
    ]
    failures += whole["failures"] + _merged(reports, "failures")
    series_values = sum((each["changes"] or {}).get("series_values", 0) for each in reports)
    return {
        "status": "partial" if failures else "succeeded",
        "exit_code": EXIT_PARTIAL if failures else 0,
        **{key: whole[key] for key in ("error", "dry_run", "destination", "started_at", "seconds")},
        "changes": effect.counts() | {"series_values": series_values},
        "gone": effect.gone,
        "renames": [rename for each in reports for rename in each["renames"]],
        "failures": failures,
        "warnings": whole["warnings"] + _merged(reports, "warnings"),
        "recipes": reports,
    }


def _merged(reports: Sequence[Json], key: str) -> list[Json]:
    """Return the recipes' groups of failures or warnings, with one for each message."""
    groups: dict[str, Json] = {}
    for report in reports:
        for group in report[key]:
            merged = groups.setdefault(group["message"], group | {"count": 0, "examples": []})
            merged["count"] += group["count"]
            # A suggested command must stay one.
            prefix = "" if group["message"] == SUSPECTED_RENAME else f"{report['name']}: "
            merged["examples"] += [prefix + text for text in group["examples"]] or [report["name"]]
    return [*groups.values()]
