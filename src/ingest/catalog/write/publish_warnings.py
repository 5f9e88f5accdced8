"""Where the catalog does not end up as a run's author would think."""

from ingest.api.findings import Findings
from ingest.catalog.replay.fold import Folded
from ingest.catalog.replay.statement import Span
from ingest.catalog.write.stale import FILTERED_BUT_KEPT


def warn_of_effects(findings: Findings, writer: str, urn: str, span: Span, state: Folded) -> None:
    """Report the changes that were refused or had no effect, and URNs that two pipelines share."""
    for seq, kind, aspect, reason in state.remarks:
        if seq == span.since and kind == "refused":
            findings.failures.add("The catalog cannot apply a change", f"{urn}: {aspect}: {reason}")
        elif seq == span.since and (urn, aspect) in findings.gaps.filtered_parts:
            findings.warnings.add(FILTERED_BUT_KEPT, f"{urn}: {aspect}")

    if (changes := span.statement.changes) and not span.statement.protected:
        verbs = {aspect: change for change, aspect, _ in changes}
        stays = [a for a, verb in verbs.items() if a and verb == "DELETE" and a in state.aspects]
        if stays or (changes[-1][1] is None and state.aspects):
            message = "A DELETE takes away only what this pipeline said, and others say it too"
            findings.warnings.add(message, " ".join([urn, *stays]))

    own = state.listings[writer]
    for name, other in state.listings.items():
        if own.listed and other.listed and own.parent and other.parent not in (None, own.parent):
            findings.warnings.add(
                "Another pipeline lists the same URN in another container, and they are merged. "
                "If they are two things, give each recipe a platform_instance",
                f"{urn} of {name}",
            )
