"""Makes problems of monitors' findings, of failed tests and of people's incidents."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Row, select

from ingest.catalog.index.current import decode_digests
from ingest.catalog.monitor.finding import FINDING, Finding, StoredFinding
from ingest.catalog.problems.problem import MAX_LISTED, Problem, ProblemKind, left_out
from ingest.catalog.problems.reach import Reach
from ingest.catalog.problems.runs import PUBLISHED, missing_run
from ingest.catalog.read.incidents import ACTIVE, INFO
from ingest.catalog.read.past_index import PastIndex
from ingest.catalog.read.people import users_named
from ingest.catalog.read.renamed_in_run import states_at
from ingest.catalog.read.stopped import silence_after
from ingest.catalog.replay.diff import Snapshot
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks, fetch_among, fetch_rows
from ingest.catalog.store.runs import iso_time
from ingest.catalog.store.tables import run
from ingest.model import Json
from ingest.model.links import Column, holder_of

_MAX_TEXT = 1000
_VERSIONS = "SELECT urn, seq, aspects, removed FROM version WHERE seq <= ? AND urn"
_CHANGED = """
    SELECT urn FROM version WHERE seq = ? AND urn > 'urn:li:incident:' AND urn < 'urn:li:incident;'
    ORDER BY urn
"""


class Opened(NamedTuple):
    """Holds an active incident, with how it began."""

    urn: str
    info: Json
    finding: Finding | None
    first: StoredFinding | None
    """The finding that it had when it was opened, or last reopened."""
    run: Row[Any]
    """The run that did so."""
    is_reopened: bool


def load_opened(
    bodies: Bodies, connection: Connection, urns: Iterable[str], seq: int
) -> Iterator[Opened]:
    """Yield incidents that were active after the run at `seq`, as they were then."""
    for some in chunks(urns):
        histories: dict[str, dict[int, Snapshot]] = {urn: {} for urn in some}
        rows = sorted(fetch_among(connection, _VERSIONS, some, seq), key=lambda row: -row[1])
        for urn, at, aspects, removed in rows:
            histories[urn][at] = Snapshot(decode_digests(aspects), bool(removed))
        states = (state for history in histories.values() for state in history.values())
        bodies.fetch(digest for state in states for digest in state.aspects.values())
        began = {urn: _beginning(bodies, history) for urn, history in histories.items()}
        query = select(run).where(run.c.seq.in_({at for at, _ in began.values()}))
        openers = {row.seq: row for row in connection.execute(query)}
        for urn, history in histories.items():
            at, is_reopened = began[urn]
            now, first = history[max(history)].aspects, history[at].aspects
            findings = _finding(bodies, now), _finding(bodies, first)
            yield Opened(urn, bodies.get(now[INFO]), *findings, openers[at], is_reopened)


def _beginning(bodies: Bodies, newest_first: Mapping[int, Snapshot]) -> tuple[int, bool]:
    """Return the `seq` since which an incident is active, and whether it had been so before."""
    active = [_is_active(bodies, state) for state in newest_first.values()]
    began = [*active, False].index(False) - 1
    return [*newest_first][began], any(active[began + 1 :])


def _is_active(bodies: Bodies, state: Snapshot) -> bool:
    digest = None if state.removed else state.aspects.get(INFO)
    return digest is not None and bodies.get(digest)["status"]["state"] == ACTIVE


def _finding(bodies: Bodies, digests: Mapping[str, str]) -> StoredFinding | None:
    # Anyone may push the aspect, and one that is no finding leaves a plain incident.
    with suppress(KeyError, msgspec.ValidationError):
        return msgspec.convert(bodies.get(digests[FINDING]), StoredFinding)
    return None


def incident_news(connection: Connection, row: Row[Any]) -> Iterator[Problem]:
    """Yield the problems of the incidents that a run opened, closed, reopened or took back."""
    bodies, switched = Bodies(connection), list[tuple[str, bool, Snapshot]]()
    for urns in chunks(urn for (urn,) in fetch_rows(connection, _CHANGED, row.seq)):
        before, after = (states_at(connection, urns, seq) for seq in (row.seq - 1, row.seq))
        bodies.fetch(s.aspects.get(INFO, "") for s in (*before.values(), *after.values()))
        for urn in urns:
            was_active = _is_active(bodies, before.get(urn, Snapshot()))
            if was_active != _is_active(bodies, after[urn]) and not _is_merged(bodies, after[urn]):
                switched.append((urn, was_active, after[urn]))
    if not switched:
        return
    reach = Reach(PastIndex(connection, row.seq))
    ended_by = {*users_named(connection, row.writer)}
    for has_ended in (True, False):
        own = {urn: state for urn, was_active, state in switched if was_active == has_ended}
        # Each that was told of needs its end, however many end together.
        listed = [*own] if has_ended else [*own][:MAX_LISTED]
        for opened in load_opened(bodies, connection, listed, row.seq - has_ended):
            state = own[opened.urn]
            if problem := incident_problem(reach, opened):
                if has_ended:
                    problem.resolved, problem.details = True, [_ending(bodies, row, state)]
                    problem.withdrawn = _is_withdrawn(bodies, row, state)
                    if ended_by.intersection(problem.raised_by):
                        problem.raised_by = []
                yield problem
        if not has_ended and len(own) > MAX_LISTED:
            kind: ProblemKind = "finding" if FINDING in [*own.values()][-1].aspects else "incident"
            yield left_out(kind, len(own) - MAX_LISTED, iso_time(row.ended_at), row.id)


def _is_merged(bodies: Bodies, state: Snapshot) -> bool:
    """Return whether an incident has ended as a part of another, which is no recovery."""
    stored = bodies.get(state.aspects[FINDING]) if FINDING in state.aspects else {}
    return stored.get("state") == "merged" and not _is_active(bodies, state)


def _is_withdrawn(bodies: Bodies, row: Row[Any], state: Snapshot) -> bool:
    if row.kind == "rollback" or state.removed or INFO not in state.aspects:
        return True
    finding = _finding(bodies, state.aspects)
    return finding is not None and finding.state == "gone"


def _ending(bodies: Bodies, row: Row[Any], state: Snapshot) -> str:
    if row.kind == "rollback":
        return "It was rolled back."
    if state.removed or INFO not in state.aspects:
        return "It was deleted."
    message = bodies.get(state.aspects[INFO])["status"].get("message")
    return str(message or "It was resolved.")[:_MAX_TEXT]


def incident_problem(reach: Reach, opened: Opened) -> Problem | None:
    """Return an incident's problem, or None if it only repeats that a run has failed."""
    info, finding, first = opened.info, opened.finding, opened.first
    # A prune may erase when it was opened, so that is no part of the id.
    id, since = opened.urn, iso_time(opened.run.ended_at)
    if finding is None:
        on = [Column(urn, "") for urn in dict.fromkeys(map(holder_of, info["entities"]))]
        title = info.get("title") or "An incident"
        problem = Problem(id=id, kind="incident", title=title, since=since, incident=opened.urn)
        problem.details = [text[:_MAX_TEXT]] if (text := info.get("description")) else []
        # A tool may name somebody in the incident who knows nothing of it.
        if opened.run.kind == "edit":
            problem.raised_by = users_named(reach.index.connection, opened.run.writer)
        reach.add_hits(problem, on)
        if on:
            others = f" and {len(on) - 1:,} more" * (len(on) > 1)
            problem.urn, problem.title = on[0].urn, f"{title}, on {reach.name(on[0].urn)}{others}"
        return problem
    if finding.check == "ingestion" and finding.pipeline:
        return _of_ingestion(reach, opened, finding, id)
    # A failed test is a problem before any monitor has seen it, and keeps its id.
    if first and first.test and not opened.is_reopened:
        id = failed_test_id(first)
    problem = finding_problem(reach, finding, id, since)
    problem.incident = opened.urn
    return problem


def failed_test_id(finding: Finding) -> str:
    """Return the id of the problem that a test has failed each time since it first did."""
    return f"{finding.test}:{finding.since}"


def finding_problem(reach: Reach, finding: Finding, id: str, since: str) -> Problem:
    """Return a finding's problem. It began at `since`, unless the finding knows better."""
    title, _, comparison = finding.message.partition(": expected ")
    problem = Problem(
        id=id,
        kind="failed test" if finding.test else "finding",
        title=title,
        details=[f"Expected {comparison}"] if comparison else [],
        severity=finding.severity,
        since=finding.since or since,
        urn=finding.urn,
    )
    if finding.rule:
        problem.details.append(f"It breaks the rule {finding.rule}.")
    if count := len(finding.affected):
        others = "1 other is" if count == 1 else f"{count:,} others are"
        problem.details.append(f"{others} wrong for the same cause.")
    origin, spreads = Column(finding.urn, ""), finding.check != "metadata"
    reach.add_hits(problem, [origin], also=finding.affected, spreads=spreads)
    return problem


def _of_ingestion(reach: Reach, opened: Opened, finding: Finding, id: str) -> Problem | None:
    """Return the problem of a pipeline that brings nothing in, unless its runs were failing."""
    connection, since = reach.index.connection, iso_time(opened.run.ended_at)
    earlier = select(run).filter_by(writer=finding.pipeline, kind="run")
    earlier = earlier.where(run.c.number < opened.run.number).order_by(run.c.number.desc())
    last = connection.execute(earlier.limit(1)).first()
    if last and last.status not in PUBLISHED:
        return None
    judged_at = opened.first.judged_at if opened.first else opened.run.ended_at
    if last and (silence := silence_after(connection, last, judged_at)):
        problem = missing_run(connection, last, silence[0], iso_time(silence[1]))
        problem.id = id if opened.is_reopened else problem.id
    else:
        # It pushes events and has no runs, or its runs go on and bring none.
        problem = Problem(
            id=id, kind="finding", title=finding.message, since=finding.since or since
        )
        problem.pipeline, problem.severity = finding.pipeline, finding.severity
        reach.add_hits(problem, [], also=finding.affected, spreads=False)
    problem.incident = opened.urn
    return problem
