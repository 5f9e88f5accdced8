"""Finds the net effect of the runs that a plan publishes into a snapshot of the catalog."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from ingest.catalog.monitor.rules.comparing import RuleChanges, compare_rules
from ingest.catalog.monitor.settings import MonitorSettings
from ingest.catalog.read.impact import Breakage
from ingest.catalog.read.renamed_changes import breakages_with_renames
from ingest.catalog.read.renamed_in_run import changes_in_run
from ingest.catalog.replay.diff import EntityChange
from ingest.catalog.store.database import Database
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.opening import open_database


class Effect(msgspec.Struct):
    """Holds what one run, or several together, would do to the catalog."""

    changes: list[EntityChange]
    breakages: list[Breakage]
    gone: list[str]
    """No longer listed, but left in place because stale removal is off."""
    rules: RuleChanges | None = None
    """None if no rules were applied."""

    def counts(self) -> dict[str, int]:
        """Count the changes as a report does, where a renamed entity is added and removed too."""
        verbs = Counter[str](change.verb for change in self.changes)
        renamed = verbs["renamed"]
        counts = {"added": verbs["added"] + renamed, "changed": verbs["changed"]}
        counts["removed"] = verbs["removed"] + renamed
        return counts | ({"renamed": renamed} if renamed else {})


class Trial:
    """Keeps in view a snapshot's state before any run, to compare the later state with."""

    def __init__(self, database: Database, before: Connection) -> None:
        self._database, self._before = database, before
        self.types = types_of(before)

    def effect(
        self, project_run: str, gone: Sequence[str], settings: Sequence[MonitorSettings]
    ) -> Effect:
        """Return what the runs under this id have changed and broken, and judge by the rules."""
        with self._database.reading() as after:
            changes = sorted(changes_in_run(after, project_run))
            effect = Effect(changes, breakages_with_renames(self._before, changes, gone), [*gone])
            if rules := [rule for each in settings for rule in each.rules]:
                renames = {c.renamed_from: c.urn for c in changes if c.renamed_from}
                effect.rules = compare_rules(self._before, after, rules, renames)
                # What a rule cannot judge is a warning, but here it is a breach: a lost schema.
                strict = {rule.name for rule in rules if rule.severity == "error"}
                for breach in effect.rules.broken:
                    if breach.rule in strict:
                        breach.severity = "error"
        return effect


@contextmanager
def open_trial(snapshot: Path) -> Iterator[Trial]:
    """Start a trial on a snapshot's file, which runs may then be published into."""
    with open_database(snapshot) as database, database.reading() as before:
        yield Trial(database, before)
