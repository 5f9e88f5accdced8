"""A plan as Markdown, for a pull request's comment."""

import re
from collections.abc import Iterator, Sequence

from ingest.catalog import (
    Breakage,
    EntityChange,
    breakage_text,
    by_importance,
    casualty_text,
    named,
)
from ingest.cli.changes import MARKS, lines_of
from ingest.cli.output import counted, one_line
from ingest.cli.summary import change_counts
from ingest.model import Json

# GitHub refuses a comment of more than 65,536 characters.
_BUDGET = 28_000
_HITS_SHOWN = 15


def plan_markdown(
    report: Json, changes: Sequence[EntityChange], breakages: Sequence[Breakage], *, full: bool
) -> Iterator[str]:
    yield f"### Plan for {_code(report['pipeline'])}\n"
    yield f"{change_counts(report['changes'])}; {counted(len(breakages), 'breaking change')}.\n"
    if breakages:
        yield "| Breaking change | Hits | Owners |\n|---|---|---|"
        yield from _within_budget([_row(breakage) for breakage in breakages], "\n")
        yield ""
    for label, key in (("Failure", "failures"), ("Warning", "warnings")):
        for group in report[key][:5]:
            yield f"- **{label}** ({group['count']:,}): {_code(group['message'])}"
    if changes:
        yield "\n<details><summary>All changes</summary>\n\n````diff"
        yield from _within_budget([_block(change, full) for change in changes], "")
        yield "````\n\n</details>"


def failure_markdown(report: Json) -> str:
    return f"### The plan failed\n\n{_code(report['error'], 2000)}"


def _row(breakage: Breakage) -> str:
    hits = [_code(casualty_text(hit)) for hit in by_importance(breakage.hits)[:_HITS_SHOWN]]
    more = [f"and {len(breakage.hits) - len(hits):,} more"] * (len(breakage.hits) > len(hits))
    owners = ", ".join(_code(named(owner)) for owner in breakage.owners[:_HITS_SHOWN])
    cells = (_code(breakage_text(breakage)), "<br>".join([*hits, *more]) or "nothing known", owners)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _block(change: EntityChange, full: bool) -> str:
    """Each line starts with a mark, so none can end the fence."""
    lines = (
        f"{MARKS[verb]}     {one_line(text, 300)}" for verb, text in lines_of(change, full=full)
    )
    return "\n".join([f"{MARKS[change.verb]} {one_line(change.urn, 2000)}", *lines])


def _within_budget(parts: Sequence[str], gap: str) -> Iterator[str]:
    spent = 0
    for number, part in enumerate(parts):
        if (spent := spent + len(part) + 1) > _BUDGET:
            yield f"{gap}... and {len(parts) - number:,} more"
            return
        yield part


def _code(text: str, length: int = 300) -> str:
    """Inside a code span, a name cannot become a link, a mention or HTML."""
    text = one_line(text, length)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
