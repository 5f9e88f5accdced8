"""Lists what is wrong now."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, get_args

import msgspec
from sqlalchemy import Connection, Row, select

from ingest.catalog.index.current import by_id
from ingest.catalog.index.health import Cause, load_causes
from ingest.catalog.monitor.assertions import judge_tests
from ingest.catalog.problems.breaking import (
    KINDS,
    breaking_problem,
    broken_at,
    not_broken_again,
    still_broken,
)
from ingest.catalog.problems.incidents import (
    failed_test_id,
    finding_problem,
    incident_problem,
    load_opened,
)
from ingest.catalog.problems.problem import MAX_LISTED, Problem, ProblemKind, Told, left_out
from ingest.catalog.problems.reach import Reach
from ingest.catalog.problems.runs import lasting_failure, missing_run, past_failures
from ingest.catalog.read.impact import Breakage
from ingest.catalog.read.past_index import Index
from ingest.catalog.read.stopped import last_runs, stopped_pipelines
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.bulk import chunks
from ingest.catalog.store.database import Database
from ingest.catalog.store.runs import iso_time, next_seq, now
from ingest.catalog.store.series_scan import SeriesScanner
from ingest.catalog.store.tables import message, run, switch
from ingest.io.times import DAY

MAX_RUNS = 50
"""Of those with breaking changes, and of the failures that are over."""

_END_OF_TIME = 2**62


def status(database: Database, since: int | None) -> list[Problem]:
    """List the problems that last, and the breaking changes and failed runs since a time.

    Without one, breaking changes go back a day, and failures that are over are left out.
    """
    with database.reading() as connection:
        at = now()
        problems = [make() for _, make in troubled_pipelines(database, connection, at)]
        lasting = {problem.id for problem in problems}
        for problem in past_failures(connection, since, MAX_RUNS) if since is not None else ():
            if problem.id not in lasting:
                problem.resolved = True
                problems.append(problem)
        recent = runs_that_may_break(connection, at - DAY if since is None else since)
        problems += of_breaking_runs(connection, recent, at)
        problems += of_causes(Reach(Index(connection)), load_causes(connection), [*problems], at)
        _add_told(connection, problems)
    return worst_first(problems)


def worst_first(problems: list[Problem]) -> list[Problem]:
    """Sort problems by kind and severity, with those that are over last."""
    kinds = get_args(ProblemKind)
    return sorted(problems, key=lambda p: (p.resolved, kinds.index(p.kind), p.severity))


def troubled_pipelines(
    database: Database, connection: Connection, at: int
) -> list[tuple[str, Callable[[], Problem]]]:
    """Return each pipeline with a missing run or a lasting failure, and what makes that problem."""
    newest = last_runs(connection, at)
    stopped = {each.pipeline: each for each in stopped_pipelines(connection, at, database, newest)}
    found: list[tuple[str, Callable[[], Problem]]] = []
    for last in newest:
        state = own.state if (own := stopped.get(last.writer)) else None
        if own and state == "missing":
            missing = partial(missing_run, connection, last, own.reason, own.since)
            found.append((last.writer, missing))
        if last.status == "running" and state != "killed":
            # Until it ends, the pipeline is as its last run left it.
            ended = select(run).filter_by(writer=last.writer, kind="run")
            ended = ended.where(run.c.position.is_not(None)).order_by(run.c.number.desc())
            last = connection.execute(ended.limit(1)).first() or last
        is_down = state == "killed" or last.status in ("failed", "abandoned")
        if is_down or (last.status == "partial" and last.live):
            found.append((last.writer, partial(lasting_failure, connection, last)))
    return found


def runs_that_may_break(connection: Connection, since: int) -> dict[int, Any]:
    """Return by their places the runs published or restored since a time, unless they only add."""
    switched = select(run.c.seq).where(run.c.kind == "restore", run.c.ended_at >= since)
    restored = run.c.seq.in_(select(switch.c.target).where(switch.c.seq.in_(switched)))
    recent = run.c.live, run.c.kind.in_(KINDS), (run.c.ended_at >= since) | restored
    columns = run.c.seq, run.c.id, run.c.writer, run.c.ended_at, run.c.kind, run.c.report
    rows = connection.execute(select(*columns).where(*recent))
    return {row.seq: row for row in rows if not _only_adds(row)}


def _only_adds(row: Any) -> bool:
    counts = row.kind == "run" and msgspec.json.decode(row.report or "{}").get("changes")
    return bool(counts) and not any(map(counts.get, ("changed", "removed", "gone")))


def of_breaking_runs(
    connection: Connection, rows: dict[int, Any], at: int, most_followed: int | None = None
) -> Iterator[Problem]:
    """Yield a problem for each of these runs whose breaking changes still stand, newest first."""
    by_run: dict[str, tuple[Row[Any], list[Breakage]]] = {}
    for seqs in chunks(sorted(rows)):
        for seq, broken in broken_at(connection, seqs).items():
            by_run.setdefault(rows[seq].id, (rows[seq], []))[1].extend(broken)
    end, seen, left = next_seq(connection), set[tuple[str, str | None]](), []
    for row, broken in reversed(by_run.values()):
        if own := still_broken(connection, not_broken_again(broken, seen), end):
            left.append((row, own))
    for row, broken in left[:MAX_RUNS]:
        yield breaking_problem(connection, row, broken, end, most_followed)
    if len(left) > MAX_RUNS:
        yield left_out("breaking change", len(left) - MAX_RUNS, iso_time(at))


def of_causes(
    reach: Reach, causes: dict[int, Cause], of_runs: list[Problem], at: int
) -> Iterator[Problem]:
    """Yield the failed tests and the active incidents, but none that repeats another problem."""
    if not causes:
        return
    connection = reach.index.connection
    tests, more_tests = _worst(connection, causes, lambda cause: cause.kind == "test")
    findings, _ = judge_tests(SeriesScanner(connection, _END_OF_TIME), tests)
    failed = {finding.test: finding for finding in findings}
    of_tests, _ = _worst(connection, causes, lambda c: c.test is not None and c.test in failed)
    others, more_others = _worst(connection, causes, lambda c: c.kind == "incident" and not c.test)

    bodies, seq, late = Bodies(connection), next_seq(connection), set[str]()
    for opened in load_opened(bodies, connection, [*of_tests, *others], seq):
        if finding := opened.finding:
            if finding.check in ("freshness", "job"):
                late.update(finding.affected, [finding.urn] * (finding.check == "freshness"))
            # A test's newest result may be newer than the monitor's.
            if (newest := failed.pop(finding.test, None)) and finding.check == "test":
                opened = opened._replace(finding=newest)
        problem = incident_problem(reach, opened)
        if problem and not _is_settled_by_runs(connection, problem, of_runs):
            yield problem
    for finding in failed.values():
        if finding.check != "freshness" or finding.urn not in late:
            yield finding_problem(reach, finding, failed_test_id(finding), iso_time(at))
    if more_tests:
        yield left_out("failed test", more_tests, iso_time(at))
    if more_others:
        yield left_out("finding", more_others, iso_time(at))


def _worst(
    connection: Connection, causes: dict[int, Cause], is_wanted: Callable[[Cause], bool]
) -> tuple[list[str], int]:
    """Return the URNs of the wanted causes that are listed, and how many are left out."""
    wanted = sorted((cause.state, -id) for id, cause in causes.items() if is_wanted(cause))
    ids = [-id for _, id in wanted[:MAX_LISTED]]
    rows = by_id(connection, ids)
    return [rows[id].urn for id in ids], len(wanted) - len(ids)


def _is_settled_by_runs(connection: Connection, problem: Problem, of_runs: list[Problem]) -> bool:
    """Return whether a monitor's missing run is listed already, or its pipeline has run since."""
    if problem.kind != "missing run":
        return False
    for listed in of_runs:
        if (listed.kind, listed.pipeline) == (problem.kind, problem.pipeline):
            listed.incident = problem.incident
            return True
    newest = select(run.c.id).filter_by(writer=problem.pipeline, kind="run")
    return bool(connection.scalar(newest.order_by(run.c.number.desc()).limit(1)) != problem.run_id)


def _add_told(connection: Connection, problems: list[Problem]) -> None:
    """Give each problem the newest message to each recipient that says that it has begun."""
    by_id = {problem.id: problem for problem in problems}
    columns = message.c.problem, message.c.recipient, message.c.sent_at, message.c.error
    beginnings = select(*columns).where(~message.c.json.contains('"resolved":true'))
    for ids in chunks(by_id):
        query = beginnings.where(message.c.problem.in_(ids)).order_by(message.c.number)
        newest = {(row.problem, row.recipient): row for row in connection.execute(query)}
        for id, recipient, sent_at, error in newest.values():
            sent = iso_time(sent_at) if sent_at else None
            by_id[id].told.append(Told(recipient, sent, None if sent else error))
