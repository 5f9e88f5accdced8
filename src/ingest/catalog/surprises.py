"""Where the catalog does not end up as a run's author would think."""

from ingest.api.run import Run
from ingest.catalog.fold import Folded
from ingest.catalog.statement import Span


def report_surprises(run: Run, urn: str, span: Span, state: Folded) -> None:
    for seq, kind, aspect, reason in state.remarks:
        if seq == span.since and kind == "refused":
            run.failures.add("The catalog cannot apply a change", f"{urn}: {aspect}: {reason}")
        elif seq == span.since and (urn, aspect) in run.gaps.filtered_parts:
            message = "Filtered out but kept; --allow-removals removes them"
            run.warnings.add(message, f"{urn}: {aspect}")

    if (changes := span.statement.changes) and not span.statement.spared:
        verbs = {aspect: change for change, aspect, _ in changes}
        stays = [a for a, verb in verbs.items() if a and verb == "DELETE" and a in state.aspects]
        if stays or (changes[-1][1] is None and state.aspects):
            message = "A DELETE takes away only what this pipeline said, and others say it too"
            run.warnings.add(message, " ".join([urn, *stays]))

    own = state.holds[run.writer]
    for writer, other in state.holds.items():
        if own.listed and other.listed and own.parent and other.parent not in (None, own.parent):
            run.warnings.add(
                "Another pipeline lists the same URN in another container, and they are merged. "
                "If they are two things, give each recipe a platform_instance",
                f"{urn} of {writer}",
            )
