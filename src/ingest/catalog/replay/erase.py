"""Taking what was hard-deleted out of an entity's statements for good. Pure."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from pyroaring import BitMap

from ingest.catalog.replay.claim import BodyStore, Digests
from ingest.catalog.replay.deleted import Purges, mentions, stripped
from ingest.catalog.replay.history import Past
from ingest.catalog.replay.statement import Span, Statement, within
from ingest.model import ModelError
from ingest.model.builtin import REGISTRY
from ingest.model.links import holder_of, targets_in
from ingest.model.patch import apply_patch

AllRuns = Mapping[str, BitMap]
"""Each writer's runs, rolled back or not, since a restore may bring any of them back."""


def from_run(since: int, until: int | None, seq: int, runs: BitMap) -> int | None:
    """Where a span starts once the runs before `seq` are taken out of it; None if none is left."""
    if since > seq:
        return since
    later = within(runs, seq, until)
    return runs[later[0]] if later else None


def after_hard_delete(past: Past, seq: int, runs: AllRuns) -> dict[str, list[Span]]:
    return {
        writer: [
            span._replace(since=since)
            for span in spans
            if (since := from_run(span.since, span.until, seq, runs[writer]))
        ]
        for writer, spans in past.spans.items()
    }


def named_again(past: Past, purges: Purges, runs: AllRuns, bodies: BodyStore) -> set[str]:
    """The hard-deleted entities that some run after their delete has referred to from here."""
    return {
        target
        for writer, spans in past.spans.items()
        for since, until, said in spans
        for target in mentions(said, bodies)
        if target in purges and from_run(since, until, purges[target], runs[writer])
    }


def without_references(aspects: Digests, gone: set[str], bodies: BodyStore) -> Digests:
    left = {name: stripped(name, digest, gone, bodies) for name, digest in aspects.items()}
    return {name: digest for name, digest in left.items() if digest}


def scrubbed(said: Statement, gone: set[str], bodies: BodyStore) -> Statement:
    def body(name: str, digest: str) -> str:
        return stripped(name, digest, gone, bodies) or bodies.put({})

    changes = []
    for change, name, digest in said.changes:
        if name and digest and change == "PATCH":
            digest = bodies.put(_patch_without(name, bodies.get(digest), gone))
        elif name and digest and not (digest := stripped(name, digest, gone, bodies)):
            change = "DELETE"
        changes.append((change, name, digest))
    aspects = without_references(said.aspects, gone, bodies)
    # An aspect that was nothing but such a reference still took the place of an earlier one.
    emptied = [("DELETE", name, None) for name in sorted(said.aspects.keys() - aspects.keys())]
    return msgspec.structs.replace(
        said,
        aspects=aspects,
        notes=without_references(said.notes, gone, bodies),
        changes=[*emptied, *changes],
        observed=[seen._replace(body=body(seen.aspect, seen.body)) for seen in said.observed],
        edits=[edit for edit in said.edits if edit.target not in gone],
    )


def _patch_without(name: str, patch: Any, gone: set[str]) -> Any:
    aspect, envelope = REGISTRY.aspect(name), patch if isinstance(patch, dict) else {}

    def is_clean(operation: Any) -> bool:
        steps = (
            step.replace("~1", "/").replace("~0", "~") for step in operation["path"].split("/")
        )
        named = {*map(holder_of, steps)}
        with suppress(ModelError):
            named |= targets_in(
                aspect, apply_patch(aspect, None, envelope | {"patch": [operation]})
            )
        return named.isdisjoint(gone)

    operations = [*filter(is_clean, envelope.get("patch", patch))]
    return envelope | {"patch": operations} if envelope else operations
