"""Finds a job whose last run failed, or took much longer than its runs do."""

from collections.abc import Sequence

from ingest.catalog.monitor.finding import Finding
from ingest.catalog.monitor.learned.forecast import Forecast, Limits, forecast
from ingest.catalog.monitor.learned.units import MINUTE, clock, duration
from ingest.catalog.monitor.readings import JobRun
from ingest.catalog.store.runs import iso_time

FEWEST_RUNS = 5
LENGTH = Limits(low=0, high=1.6, slack=3 * MINUTE)


def judge_job(urn: str, name: str, runs: Sequence[JobRun], at: int) -> list[Finding]:
    """Return a finding if a job's last run failed or overran.

    A failure stands until a run succeeds. A run that was skipped or cancelled changes nothing.
    """
    ended = [run for run in runs if run.status in ("succeeded", "failed")]
    if ended and ended[-1].status == "failed":
        return [_failure(urn, name, ended)]

    timed = [
        (run.start, run.end - run.start)
        for run in ended
        if run.status == "succeeded" and run.start is not None and run.end is not None
    ]
    # A run that a later one has overtaken has probably lost its last event.
    newest = max((run.start or 0 for run in runs if run.status != "running"), default=0)
    under_way = [run.start or 0 for run in runs if run.status == "running"]
    start = min((start for start in under_way if start > newest), default=None)
    running = start is not None and _overrun([*timed, (start, at - start)]) is not None
    if running and start is not None:
        timed.append((start, at - start))
    elif not timed or timed[-1][0] != ended[-1].start:
        return []
    usual = _overrun(timed)
    if usual is None:
        return []
    start, length = timed[-1]
    while _overrun(timed[:-1]) is not None:
        timed.pop()
    expected = f"a run of about {duration(usual.value)}"
    # The words stay the same while it runs on, since each change of them is stored.
    seen = f"still running after {duration(usual.high)}" if running else f"took {duration(length)}"
    run = f"its run of {clock(start)} {'was ' * running}{seen}"
    finding = Finding(
        urn=urn,
        check="job",
        message=f"{name} overran: expected {expected}, but {run}.",
        expected=expected,
        seen=seen,
        since=iso_time(timed[-1][0]),
        severity="warning",
    )
    return [finding]


def _failure(urn: str, name: str, ended: list[JobRun]) -> Finding:
    first = len(ended) - 1
    while first and ended[first - 1].status == "failed":
        first -= 1
    failures = len(ended) - first
    began, last = (run.end or run.start for run in (ended[first], ended[-1]))
    seen = "its last run failed" if failures == 1 else f"its last {failures} runs failed"
    when = f"{', the latest' * (failures > 1)} at {clock(last)}" if last else ""
    return Finding(
        urn=urn,
        check="job",
        message=f"{name} failed: expected a successful run, but {seen}{when}.",
        expected="a successful run",
        seen=seen,
        since=iso_time(began) if began else None,
    )


def _overrun(timed: list[tuple[int, int]]) -> Forecast | None:
    """Return what was normal, if the last of these runs (a start and a length) is too long."""
    if len(timed) <= FEWEST_RUNS:
        return None
    start, length = timed[-1]
    starts, lengths = zip(*timed[:-1], strict=True)
    if length <= LENGTH.high * min(lengths[-7:]) + LENGTH.slack:
        return None
    usual = forecast(starts, lengths, start, LENGTH)
    return (
        usual if length > max([usual.high, *(1.25 * known for known in usual.precedents)]) else None
    )
