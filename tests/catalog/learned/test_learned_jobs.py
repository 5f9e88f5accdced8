"""A job's last run is judged by its outcome, and by the length of the earlier ones."""

from ingest.catalog.monitor.learned import judge_job
from ingest.catalog.monitor.learned.units import DAY, HOUR, MINUTE
from ingest.catalog.monitor.readings import JobRun

MONDAY = 1_767_571_200_000  # 2026-01-05
USUAL = [20, 22, 19, 21, 20, 23, 18, 20, 21, 19]


def judged(runs, after=HOUR):
    """Judge a run a day, each given as its minutes or as its status."""
    made = []
    for day, run in enumerate(runs):
        start = MONDAY + day * DAY
        status, minutes = (run, 1) if isinstance(run, str) else ("succeeded", run)
        end = None if status == "running" else start + minutes * MINUTE
        made.append(JobRun(str(day), start, end, status))
    return judge_job("u", "load", made, MONDAY + (len(runs) - 1) * DAY + after)


def test_a_failure_needs_no_history_and_lasts_until_a_success():
    [first] = judged(["failed"])
    assert first.message == (
        "load failed: expected a successful run, but its last run failed at 2026-01-05 00:01 UTC."
    )
    [later] = judged(["failed", "other", "failed", "running"])
    assert later.seen == "its last 2 runs failed"
    assert later.since == first.since
    assert judged(["failed", 20]) == []
    assert judged([]) == []


def test_an_overrun_is_one_finding_while_it_runs_and_after():
    assert judged([*USUAL, "running"], 25 * MINUTE) == []
    [running] = judged([*USUAL, "running"])
    assert judged([*USUAL, "running"], 5 * HOUR) == [running]
    [ended] = judged([*USUAL, 70], 2 * HOUR)
    assert (ended.expected, ended.seen) == ("a run of about 21 minutes", "took 70 minutes")
    assert ended.since == running.since


def test_what_is_no_overrun():
    assert judged([20, 20, 90]) == []
    assert judged([*USUAL, 90, 20]) == []
    assert judged([*USUAL, 90, 90, 90, 90]) == []
    assert judged([*USUAL, "running", 20]) == []
    assert judged([1] * 10 + [3]) == []
    assert judged(([20] * 6 + [120]) * 3) == []


def test_an_outlier_does_not_blind_it():
    assert len(judged([*USUAL, 600, 20, 20, 60])) == 1
