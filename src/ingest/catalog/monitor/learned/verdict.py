"""What a check makes of a table."""

from typing import NamedTuple

from ingest.catalog.monitor.finding import Finding


class Verdict(NamedTuple):
    """Holds the findings of a table, and whether it had enough history to be judged."""

    findings: list[Finding]
    judged: bool
