"""What becomes of entities that a writer listed before and does not list now."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from ingest.api.errors import IngestError
from ingest.api.findings import Findings
from ingest.api.run import Run
from ingest.io.numbers import percent
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.links import holder_of
from ingest.model.urn import entity_type_of

FILTERED_BUT_KEPT = "Filtered out but kept; --allow-removals removes them"
_OVERRIDE = "Nothing was published. If that is intended, run once with --allow-removals."

# Containers come last, since their URNs tell a reader nothing.
_ABSENT = """
    SELECT urn, listed, noted AND urn NOT IN (SELECT urn FROM staged), elsewhere FROM listing
    WHERE urn NOT IN (SELECT urn FROM staged WHERE lists)
    ORDER BY urn LIKE 'urn:li:container:%', urn
"""
_HELD = "SELECT total(listed), total(noted) FROM listing WHERE NOT elsewhere"


class Staged(Protocol):
    """Gives a run, with what it lists in the table `staged`, and its writer's `listing`."""

    db: sqlite3.Connection
    findings: Findings
    units: int
    found_assets: bool


@dataclass
class Absent:
    """Holds the entities that a writer listed before and does not list now, by what happens."""

    gone: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    filtered: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    """All that stale removal must keep, also if a rollback should bring one of them back."""
    unnoted: list[str] = field(default_factory=list)
    """Annotated before, and not now."""
    denied: list[str] = field(default_factory=list)
    """Those of `gone` that the recipe names as unwanted."""


def find_absent(stage: Staged) -> Absent:
    """Return the entities that the run no longer lists, sorted by why."""
    gaps, absent = stage.findings.gaps, Absent()
    for urn, listed, noted, elsewhere in stage.db.execute(_ABSENT):
        chain = set(_with_containers(stage, urn)) if gaps.denied or not elsewhere else set()
        if chain & gaps.denied:
            fate = absent.gone
            if listed:
                absent.denied.append(urn)
        elif elsewhere:
            absent.protected.append(urn)
            continue
        elif gaps.unattributed or urn in gaps.parts or chain & gaps.unreadable:
            fate = absent.unreadable
        elif chain & gaps.filtered:
            fate = absent.filtered
        else:
            fate = absent.gone
        if fate is not absent.gone:
            absent.protected.append(urn)
        if listed:
            fate.append(urn)
        elif noted and fate is absent.gone:
            absent.unnoted.append(urn)
    return absent


def _with_containers(stage: Staged, urn: str | None) -> Iterator[str]:
    """Yield the entity and all that it lies in. A column lies in its table."""
    if urn and (table := holder_of(urn)) != urn:
        yield urn
        urn = table
    seen = set()
    while urn and urn not in seen:
        yield urn
        seen.add(urn)
        row = stage.db.execute("SELECT parent FROM listing WHERE urn = ?", (urn,)).fetchone()
        urn = row[0] if row else None


def refuse_suspicious_drop(stage: Staged, run: Run, absent: Absent) -> None:
    """Raise if the run would withdraw everything, or too much.

    A source that has lost its permissions looks just like a system that has lost its tables. For a
    writer that only annotates, such as a sheet, the annotated entities count.
    """
    listed, noted = map(int, stage.db.execute(_HELD).fetchone())
    gone, held = (absent.gone, listed) if listed else (absent.unnoted, noted)
    if not gone or not held or run.allow_removals or stage.findings.gaps.confirmed:
        return
    remove, verb = ("remove", "lists") if listed else ("take back what it added to", "annotates")
    loses_assets = any(
        not BUILT_IN_TYPES.entity(entity_type_of(urn)).scaffolding for urn in absent.gone
    )
    if not stage.units or (loses_assets and not stage.found_assets):
        raise IngestError(
            f"The source found nothing, which would {remove} {len(gone):,} of the {held:,} "
            f"entities that {run.writer} {verb}, such as {gone[0]}. {_OVERRIDE}"
        )
    # What is denied has not gone missing.
    share = 100 * (len(gone) - len(absent.denied)) / held
    threshold = run.stateful.fail_safe_threshold
    if share > threshold:
        part = percent(len(gone) / held, 0)
        raise IngestError(
            f"The run would {remove} {len(gone):,} of {held:,} entities ({part}), "
            f"such as {gone[0]}. That is past fail_safe_threshold ({threshold:g}%). {_OVERRIDE}"
        )
