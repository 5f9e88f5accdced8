"""Prints what breaking changes hit, and whom to tell."""

from collections.abc import Sequence

from ingest.catalog import (
    Breakage,
    RecentUse,
    breakage_text,
    by_importance,
    hit_text,
    query_note,
    usage_text,
)
from ingest.cli.changes import name_of
from ingest.cli.output import counted, current_types, one_line, say, say_parts

_HITS_SHOWN, _QUERIES_SHOWN = 15, 3


def print_breakages(breakages: Sequence[Breakage], *, full: bool = False) -> None:
    """Print breaking changes, with what they hit and whom to tell."""
    if breakages:
        say(f"\n{counted(len(breakages), 'breaking change')}:", bold=True)
    for breakage in breakages:
        say_parts((f"! {breakage_text(breakage, current_types())}", "red"))
        shown = by_importance(breakage.hits)[: None if full else _HITS_SHOWN]
        for hit in shown:
            say_parts(f"    hits {hit_text(hit, current_types())}")
        for line in more_hits(breakage, len(shown)):
            say(f"    {line}")
        if not breakage.is_read:
            say("    nothing is known to read it", dim=True)
        print_usage_and_owners(breakage.usage, breakage.owners, "    ", full=full)


def more_hits(breakage: Breakage, shown: int) -> list[str]:
    """Return a line that counts the hits which are not shown, if there are any."""
    more = len(breakage.hits) - shown
    if breakage.truncated:
        return [f"and over {more:,} more" if more else "and more"]
    return [f"and {more:,} more"] if more else []


def print_usage_and_owners(
    usage: RecentUse, owners: Sequence[str], indent: str = "", *, full: bool = False
) -> None:
    """Print the recent queries that a change hits, and whom to tell."""
    if usage:
        say_parts(f"{indent}read by {usage_text(usage, current_types())}")
    for query in usage.queries[: None if full else _QUERIES_SHOWN]:
        note = query_note(query)
        say_parts(f"{indent}  {one_line(query.text, 100)}", (f"  [{note}]" if note else "", "dim"))
    if owners:
        say_parts(f"{indent}tell ", (", ".join(map(name_of, owners)), "bold"))
