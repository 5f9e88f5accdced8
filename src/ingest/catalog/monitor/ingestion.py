"""Finds the pipelines that no longer bring news, so that their tables are not taken for late."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import Connection, func, select

from ingest.catalog.monitor.finding import Finding, began
from ingest.catalog.monitor.learned.units import clock
from ingest.catalog.monitor.subjects import subjects_of
from ingest.catalog.monitor.suppliers import Suppliers
from ingest.catalog.read.schedule import next_due
from ingest.catalog.read.stopped import Stopped
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.tables import listing, run
from ingest.io.times import DAY, milliseconds
from ingest.model.urn import entity_type_of

Supplied = Mapping[frozenset[str], list[str]]
"""By the writers that would tell of their next update, the tables that have been judged."""

_FEWEST_SILENT, _MANY_SILENT = 3, 10
"""So many unrelated tables that stop together have one cause: if they are most, and in any case."""


def judge_pipelines(
    connection: Connection,
    at: int,
    stopped: list[Stopped],
    supplied: Supplied,
    watched: Collection[str | None],
) -> Iterator[Finding]:
    """Yield a finding for each pipeline that is missing its runs, or keeps failing.

    Those in `watched` have an incident already, so any failure will do.
    """
    lasting = {
        each.pipeline: each
        for each in stopped
        if each.pipeline in watched
        or (_recurs if each.state == "missing" else _lasts)(connection, each, at)
    }
    for name, each in lasting.items():
        unfed = (urns for own, urns in supplied.items() if name in own and own <= lasting.keys())
        tables = sorted(urn for urns in unfed for urn in urns)
        last = each.last_success and clock(milliseconds(each.last_success))
        seen = f"none since {last}" if last else "none"
        if each.state == "missing":
            expected = f"a run by {clock(milliseconds(each.since))}"
            if hit := tables or _listed_by(connection, name):
                yield _finding(name, "has stopped", expected, seen, each.since, hit)
        elif tables:
            since = each.last_success or each.since
            yield _finding(name, "keeps failing", "a good run", seen, since, tables)


def _recurs(connection: Connection, missing: Stopped, at: int) -> bool:
    """Return whether a pipeline is meant to run again: it had a schedule, or ran over days."""
    own = run.c.writer == missing.pipeline, run.c.kind == "run", run.c.started_at <= at
    starts = select(run.c.started_at).where(*own)
    first, last = connection.execute(
        starts.with_only_columns(func.min(run.c.started_at), func.max(run.c.started_at))
    ).one()
    return last - first > 1.5 * DAY or next_due(sorted(connection.scalars(starts))) is not None


def _lasts(connection: Connection, failed: Stopped, at: int) -> bool:
    """Return whether a pipeline has failed again, or has not tried again for a day."""
    start = milliseconds(failed.last_success) if failed.last_success else 0
    own = run.c.writer == failed.pipeline, run.c.kind == "run", run.c.seq.is_(None)
    tries = select(func.count()).where(*own, run.c.started_at >= start, run.c.started_at <= at)
    return (connection.scalar(tries) or 0) > 1 or at - milliseconds(failed.since) > DAY


def _listed_by(connection: Connection, writer: str) -> list[str]:
    """Return the datasets that a pipeline lists or annotates, or else its other entities."""
    held = listing.c.listed | listing.c.noted
    urns = connection.scalars(select(listing.c.urn).where(listing.c.writer == writer, held)).all()
    datasets = [urn for urn in urns if entity_type_of(urn) == "dataset"]
    return sorted({subject.urn for subject in subjects_of(connection, datasets or urns).values()})


def fold_silences(
    findings: list[Finding], suppliers: Suppliers, supplied: Supplied
) -> list[Finding]:
    """Put one finding in the place of late tables whose writer has fallen silent altogether.

    A writer that only passes events on has no runs that show whether it still works.
    """
    late = {each.urn: each for each in findings if each.check == "freshness" and not each.test}
    silent, total = defaultdict[str, list[Finding]](list), defaultdict[str, int](int)
    for writers, urns in supplied.items():
        if writers and not any(map(suppliers.lists, writers)):
            heard, name = max((suppliers.heard[name], name) for name in writers)
            total[name] += len(urns)
            silent[name] += (late[u] for u in urns if u in late and began(late[u]) > heard)
    for name, roots in silent.items():
        tables = sorted({urn for each in roots for urn in (each.urn, *each.affected)})
        if len(roots) >= (_FEWEST_SILENT if 2 * len(tables) >= total[name] else _MANY_SILENT):
            heard, folded = suppliers.heard[name], {*map(id, roots)}
            expected = f"events by {clock(min(map(began, roots)))}"
            seen, since = f"none since {clock(heard)}", iso_time(heard)
            findings = [each for each in findings if id(each) not in folded]
            findings.append(_finding(name, "is silent", expected, seen, since, tables))
    return findings


def _finding(
    name: str, state: str, expected: str, seen: str, since: str, hit: list[str]
) -> Finding:
    return Finding(
        urn=hit[0],
        check="ingestion",
        message=f"The pipeline {name} {state}: expected {expected}, but saw {seen}.",
        expected=expected,
        seen=seen,
        since=since,
        pipeline=name,
        affected=hit,
    )
