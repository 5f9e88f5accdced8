"""Writes a plan as one comment for a pull request."""

import re
from collections.abc import Iterator, Sequence

from ingest.catalog import (
    SUSPECTED_RENAME,
    Breakage,
    Effect,
    EntityChange,
    Finding,
    breakage_text,
    by_importance,
    hit_text,
    usage_text,
)
from ingest.cli.breakages import more_hits
from ingest.cli.changes import MARKS, lines_of, name_of
from ingest.cli.output import counted, current_types, one_line
from ingest.cli.summary import change_counts
from ingest.model import Json

# GitHub refuses a comment of more than 65,536 characters.
_BUDGET, _BUDGET_FOR_RULES = 25_000, 4_000
_HITS_SHOWN, _GROUPS_SHOWN, _EXAMPLES_SHOWN = 15, 5, 3


def failure_markdown(error: str) -> str:
    """Return the comment for a plan that has no result."""
    return f"### The plan failed\n\n{_code(error, 2000)}"


def plan_markdown(name: str, report: Json, effect: Effect, *, full: bool) -> Iterator[str]:
    """Yield the comment's lines. `report` gives the counts, the failures and the warnings."""
    rules, breakages = effect.rules, effect.breakages
    found = [change_counts(report["changes"]), counted(len(breakages), "breaking change")]
    found += (
        [counted(len(rules.broken), "new breach of a rule", "new breaches of rules")]
        if rules
        else []
    )
    yield f"### Plan for {_code(name)}\n"
    yield f"{'; '.join(found)}.\n"
    if report["failures"]:
        yield "**The plan is incomplete:** the failures below may hide breaking changes.\n"
    if breakages:
        yield "| Breaking change | Hits | Owners |\n|---|---|---|"
        yield from _within(_BUDGET, [_row(breakage) for breakage in breakages], "\n")
        yield ""
    if rules and rules.broken:
        yield from _within(_BUDGET_FOR_RULES, _items("**Rule:** ", rules.broken), "- ")
    yield from _problems(report)
    if rules and rules.existing:
        yield f"\n<details><summary>Already in breach ({len(rules.existing):,})</summary>\n"
        yield from _within(_BUDGET_FOR_RULES, _items("", rules.existing), "- ")
        yield "\n</details>"
    if effect.changes:
        budget = _BUDGET - 2 * _BUDGET_FOR_RULES if rules else _BUDGET
        yield "\n<details><summary>All changes</summary>\n\n````diff"
        yield from _within(budget, [_block(change, full) for change in effect.changes], "")
        yield "````\n\n</details>"


def _items(label: str, breaches: Sequence[Finding]) -> list[str]:
    notes = {"error": "", "warning": " (a warning)"}
    return [f"- {label}{_code(breach.message, 500)}{notes[breach.severity]}" for breach in breaches]


def _problems(report: Json) -> Iterator[str]:
    for label, key in (("Failure", "failures"), ("Warning", "warnings")):
        for group in report[key][:_GROUPS_SHOWN]:
            yield f"- **{label}** ({group['count']:,}): {_code(group['message'])}"
            # A suggested command is of use only if it is whole.
            length = 2000 if group["message"] == SUSPECTED_RENAME else 300
            yield from (
                f"  - {_code(text, length)}" for text in group["examples"][:_EXAMPLES_SHOWN]
            )
        if others := report[key][_GROUPS_SHOWN:]:
            yield f"- ... and {len(others):,} more"


def _row(breakage: Breakage) -> str:
    types = current_types()
    hits = [_code(hit_text(hit, types)) for hit in by_importance(breakage.hits)[:_HITS_SHOWN]]
    more = more_hits(breakage, len(hits))
    if breakage.usage:
        more.append(_code(f"read by {usage_text(breakage.usage, types)}"))
    owners = ", ".join(_code(name_of(owner)) for owner in breakage.owners[:_HITS_SHOWN])
    if others := breakage.owners[_HITS_SHOWN:]:
        owners += f" and {len(others):,} more"
    what = _code(breakage_text(breakage, types))
    cells = (what, "<br>".join([*hits, *more]) or "nothing known", owners)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _block(change: EntityChange, full: bool) -> str:
    """Return an entity's lines of the diff. Each starts with a mark, so none can end the fence."""
    lines = (
        f"{MARKS[verb]}     {one_line(text, 300)}" for verb, text in lines_of(change, full=full)
    )
    return "\n".join([f"{MARKS[change.verb]} {one_line(change.urn, 2000)}", *lines])


def _within(budget: int, parts: Sequence[str], gap: str) -> Iterator[str]:
    spent = 0
    for number, part in enumerate(parts):
        if (spent := spent + len(part) + 1) > budget:
            yield f"{gap}... and {len(parts) - number:,} more"
            return
        yield part


def _code(text: str, length: int = 300) -> str:
    """Return text as a code span, where it cannot become a link, a mention or HTML."""
    text = one_line(text, length)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
