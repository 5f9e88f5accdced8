"""Deleting entities or their time series, as a run that can be rolled back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
from pyroaring import BitMap
from sqlalchemy import Connection, select

from ingest.api.errors import ConfigError, NotFoundError, did_you_mean
from ingest.catalog.curate.manual_run import ManualRun, RunResult
from ingest.catalog.discussion.threads import attached
from ingest.catalog.index.current import by_id, by_urn
from ingest.catalog.index.entries import key_facets
from ingest.catalog.index.graph import Reference, has_references, references_to
from ingest.catalog.read.filters import Filters, container_named, filtered, present
from ingest.catalog.read.names import resolve
from ingest.catalog.replay.statement import Deletion, Edit, Statement
from ingest.catalog.store.bulk import chunks, insert_rows
from ingest.catalog.store.live import Timeline
from ingest.catalog.store.model_store import types_of
from ingest.catalog.store.series import visible_points
from ingest.catalog.store.tables import deletion, point
from ingest.catalog.write.refold import fold_stored
from ingest.model.discussion import is_discussion
from ingest.model.links import targets_in
from ingest.model.registry import Registry
from ingest.model.urn import entity_type_of


@dataclass(frozen=True)
class DeleteRequest:
    """Says what to delete, by names or by filters, and how."""

    names: Sequence[str] = ()
    filters: Filters = field(default_factory=dict)
    hard: bool = False
    series: bool = False
    """Only time-series values go: those of `aspect`, or of any, from `start` up to `end`."""
    aspect: str | None = None
    start: int | None = None
    end: int | None = None

    @property
    def kind(self) -> str:
        return "series" if self.series else "hard" if self.hard else "soft"

    def as_deletion(self, seq: int = 0, writer: str = "") -> Deletion:
        return Deletion(seq, writer, self.kind, self.aspect, self.start, self.end)


class DeletePreview(msgspec.Struct):
    """Says what a delete would take."""

    kind: str
    urns: list[str]
    references: int = 0
    """Those that other entities make to them. Only a hard delete removes them."""
    series_values: int = 0
    skipped: list[str] = []
    """Their types have no `status`, so only a hard delete can take them."""


def preview_delete(connection: Connection, request: DeleteRequest) -> DeletePreview:
    """Check a request, and return what it would delete."""
    _check(connection, request)
    urns = _named(connection, request) if request.names else _matching(connection, request)
    preview = DeletePreview(request.kind, urns)
    if request.kind == "soft":
        preview.skipped = [
            u for u in urns if "status" in types_of(connection).entity(entity_type_of(u)).lacks
        ]
        preview.urns = sorted({*urns} - {*preview.skipped})
        if preview.skipped and not preview.urns:
            raise ConfigError(
                f"A {entity_type_of(urns[0])} cannot be soft-deleted. Use --hard, which can be "
                "rolled back as well."
            )
    else:
        counts = _series_counts(connection, urns, request.as_deletion())
        preview.series_values = sum(counts.values())
        preview.urns = sorted(counts) if request.series else urns
    if not request.series:
        inside = {*preview.urns}
        outside = (r for r in references_to(connection, preview.urns) if r.source not in inside)
        preview.references = len({(r.source, r.aspect, r.target) for r in outside})
    return preview


def delete(
    connection: Connection,
    person: str,
    request: DeleteRequest,
    urns: Sequence[str],
    detailed: int = 0,
) -> RunResult:
    """Delete `urns` as one run. They come from the preview, so that only what was shown goes."""
    if not urns:
        return RunResult(None, "Nothing to delete")
    act = ManualRun(connection, person, "delete", detailed=detailed)
    cut = request.as_deletion(act.seq, act.writer)
    values = {} if cut.kind == "soft" else _series_counts(connection, urns, cut)
    # Threads are deleted too, so that a prune erases their text.
    going = [*urns, *(attached(connection, urns) if cut.kind == "hard" else ())]
    insert_rows(connection, deletion, ((urn, *cut) for urn in going))
    act.apply(() if request.series else going, values)
    what = urns[0] if len(urns) == 1 else f"{len(urns):,} entities"
    verb = {
        "soft": "Soft delete of",
        "hard": "Hard delete of",
        "series": "Delete of time series of",
    }
    return act.record(
        f"{verb[cut.kind]} {what}",
        {"series_values": sum(values.values()), "urn": urns[0] if len(urns) == 1 else None},
    )


def unlink(connection: Connection, person: str, urn: str, *, dry_run: bool) -> list[Reference]:
    """Take away every reference to an entity that stays: withdraw people's, and hide sources'."""
    found = (r for r in references_to(connection, [urn]) if not is_discussion(r.source))
    references = sorted(r for r in found if r.source != urn)
    if references and not dry_run:
        act, edits = ManualRun(connection, person, "edit"), defaultdict(list)
        for source, aspect in sorted({(r.source, r.aspect) for r in references}):
            edits[source].append(Edit("withdraw", aspect, "", None, target=urn))
            state, bodies = fold_stored(connection, source)
            body = aspect in state.unedited and bodies.get(state.unedited[aspect])
            if urn in targets_in(types_of(connection).aspect(aspect), body or {}):
                edits[source].append(Edit("unlink", aspect, "", None, target=urn))
        act.store({source: Statement(edits=each) for source, each in edits.items()})
        act.apply(edits)
        act.record(f"Removal of the references to {urn}", {"urn": urn})
    return references


def _check(connection: Connection, request: DeleteRequest) -> None:
    if bool(request.names) == bool(request.filters):
        raise ConfigError("Say what to delete: by URN or name, or by filters, but not both.")
    ranged = request.start is not None or request.end is not None
    if (ranged or request.aspect is not None) and not request.series:
        raise ConfigError("A time range is for deleting time series. Name one with --aspect.")
    if request.start is not None and request.end is not None and request.end < request.start:
        raise ConfigError("The end is before the start.")
    types = types_of(connection)
    if (aspect := request.aspect) is None or types.is_series(aspect, None):
        return
    stored = connection.scalars(select(point.c.aspect).distinct()).all()
    if aspect not in stored:
        known = [*stored, *(name for name in types.aspects if types.is_series(name, None))]
        raise ConfigError(
            f"`{aspect}` is not a time series, and only those can be deleted by aspect."
            + did_you_mean(aspect, known)
        )


def _named(connection: Connection, request: DeleteRequest) -> list[str]:
    urns = sorted({resolve(connection, name, strict=True) for name in request.names})
    rows = by_urn(connection, urns)
    for urn in urns:
        if urn in rows and rows[urn].exists:
            continue
        has_points = bool(_series_counts(connection, [urn], Deletion(0, "", "series")))
        is_referred_to = has_references(connection, urn)
        if request.kind == "soft" and (has_points or is_referred_to):
            raise NotFoundError(f"{urn} is only referred to. --hard removes those references.")
        if not has_points and not is_referred_to:
            raise NotFoundError(f"{urn} is not in the catalog.")
    return [urn for urn in urns if request.kind != "soft" or not rows[urn].removed]


def _matching(connection: Connection, request: DeleteRequest) -> list[str]:
    passing = filtered(connection, request.filters, said=True)
    if "container" in passing:
        named = (container_named(connection, name) for name in request.filters["container"])
        passing["container"] |= BitMap(row.id for row in by_urn(connection, named).values())
    ids = BitMap.intersection(
        present(connection, deleted=request.kind != "soft"), *passing.values()
    )
    urns = {row.urn for row in by_id(connection, ids).values()}
    if request.series:
        # A log counts the use of tables that nothing describes, and those are in no index.
        with_series = connection.scalars(select(point.c.urn).distinct())
        urns.update(
            urn for urn in with_series if _passes_by_urn(urn, request.filters, types_of(connection))
        )
    return sorted(urns)


def _passes_by_urn(urn: str, filters: Filters, types: Registry) -> bool:
    facets = key_facets(urn, types) | {"type": entity_type_of(urn)}
    return all(
        facets.get(name, "").lower() in {value.strip().lower() for value in values}
        for name, values in filters.items()
    )


def _series_counts(connection: Connection, urns: Iterable[str], cut: Deletion) -> dict[str, int]:
    counts, timeline = Counter[str](), Timeline(connection)
    for chunk in chunks(urns):
        keys = visible_points(connection, chunk, timeline)
        counts.update(key.urn for key in keys if cut.covers(key.aspect, key.time))
    return counts
