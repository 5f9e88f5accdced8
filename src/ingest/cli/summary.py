"""Sums up a run's report in a few lines."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ingest.catalog import Location, catalog_location
from ingest.cli.output import command_line, counted
from ingest.model import Json

if TYPE_CHECKING:
    from ingest.pipeline.recipe import Recipe

COLOURS = {"succeeded": "green", "partial": "yellow", "failed": "red"}
_VERDICTS = {"succeeded": "succeeded", "partial": "finished with failures", "failed": "failed"}
_BRIEF_GROUPS = 3
_BRIEF_RENAMES = 5
_NEW_EXAMPLES = 50


def headline(report: Json) -> str:
    """Return how the run ended, and how long it took."""
    kind = "Dry run" if report["dry_run"] else f"Run {report['run_id']}"
    return f"{kind} {_VERDICTS[report['status']]} in {report['seconds']:.1f} s"


def change_counts(changes: Json) -> str:
    """Return the numbers of added, changed, unchanged, removed and renamed entities."""
    from ingest.catalog import entity_counts

    return ", ".join(f"{count:,} {verb}" for verb, count in entity_counts(changes).items())


def catalog_of(recipe: "Recipe") -> Location | str | None:
    """Return the catalog or the server's URL that a recipe writes to, if either."""
    # `list-runs` uses this module too, and has no need of the plugins' contracts.
    from ingest.api.plugins import Destination

    if isinstance(recipe.sink.plugin, Destination):
        return catalog_location(getattr(recipe.sink.plugin.config, "url", None))
    return recipe.server.server if recipe.server else None


def naming_catalog(report: Json, catalog: Location | str | None) -> Json:
    """Return the report with `--catalog` in the moves that it suggests, where they need it."""
    groups = [
        group | {"examples": _examples(group["message"], group["examples"], catalog)}
        for group in report["warnings"]
    ]
    return report | {"warnings": groups}


def _examples(message: str, examples: Sequence[str], catalog: Location | str | None) -> list[str]:
    if catalog is None:
        return [*examples]
    from ingest.catalog import SUSPECTED_RENAME

    option = command_line(catalog).removeprefix("ingest") if message == SUSPECTED_RENAME else ""
    return [example + option for example in examples]


def details(report: Json, *, full: bool = False) -> Iterator[str]:
    """Yield the lines below the headline. With `full`, every example is listed."""
    yield row("Pipeline", report["pipeline"])
    if changes := report["changes"]:
        yield row("Entities", change_counts(changes))
        yield from rename_rows(report.get("renames", []), full=full)
        if changes["series_values"]:
            yield row("Series", counted(changes["series_values"], "new value"))
        for key, reason in (
            ("kept", "unreadable or filtered, and left as before"),
            ("gone", "no longer in the source, and kept since the recipe turns removal off"),
        ):
            if changes[key]:
                yield row(key.capitalize(), f"{changes[key]:,} {reason}")
                yield from (row("", urn) for urn in report[key][: None if full else 2])
    elif not report["error"]:
        yield row("Entities", f"{report['entities']:,}, in {counted(report['records'], 'record')}")
        if report["delivered"] is not None:
            yield row("Delivered", counted(report["delivered"], "record"))
        if report["removed"]:
            yield row("Removed", f"{report['removed']:,} that the source no longer lists")
            shown = report["stale"][: None if report["dry_run"] else 2]
            yield from (row("", urn) for urn in shown)
        if kept := report["kept"]:
            yield row("Kept", f"what is unreadable, filtered or shared, such as {kept[0]}")
    if report["filtered"]:
        yield row("Filtered", f"{report['filtered']:,} left out by the recipe")
    yield from problems(report, full=full)


def rename_rows(renames: Sequence[Json], *, full: bool) -> Iterator[str]:
    """Yield the lines that say what was renamed."""
    shown = renames[: None if full else _BRIEF_RENAMES]
    for number, rename in enumerate(shown):
        yield row("" if number else "Renamed", f"{rename['old_name']} -> {rename['new_name']}")
    if len(shown) < len(renames):
        yield row("", "There are more; `ingest show` lists them.")


def problems(report: Json, *, full: bool) -> Iterator[str]:
    """Yield the lines for failures and warnings."""
    left_out = False
    for key, label in (("failures", "Failure"), ("warnings", "Warning")):
        groups = report[key]
        left_out |= len(groups) > _BRIEF_GROUPS
        for group in groups if full else groups[:_BRIEF_GROUPS]:
            times = f" ({group['count']:,} times)" if group["count"] > 1 else ""
            yield row(label, group["message"] + times)
            yield from (row("", example) for example in group["examples"][: None if full else 2])
    if left_out and not full:
        yield row("", "There are more; `ingest show` and --report-to give them all.")
    if not (report["failures"] or report["warnings"] or report["error"]):
        # A run that has read a failed test has gone well, and the data has not.
        of_data = "; `ingest status` says how the data is" * bool(report.get("changes"))
        yield row("Warnings", f"none{of_data}")


def new_warnings(
    found: Mapping[str, Sequence[str]], catalog: Location | str | None = None
) -> Iterator[str]:
    """Yield the lines for new warnings. `found` has the new examples of each message."""
    for message, examples in found.items():
        yield row("Warning", f"New: {message}")
        yield from (row("", text) for text in _examples(message, examples[:_NEW_EXAMPLES], catalog))
        if len(examples) > _NEW_EXAMPLES:
            yield row("", f"... and {len(examples) - _NEW_EXAMPLES:,} more")


def row(label: str, text: str) -> str:
    """Return one line of a summary."""
    return f"  {label:<9} {' '.join(text.splitlines())}"
