"""What a prune does to the change feed, its readers and the messages."""

import re
import time

from ingest.catalog import Attempt, Notice, Problem, Recipient
from ingest.catalog.problems.problem import Affected
from ingest.catalog.store.runs import now
from tests.support.feed import changes, described, end, exported, mirrored
from tests.support.flows import edge, field, table
from tests.support.workspace import step, urn


def prune_history(work, **how):
    time.sleep(0.002)
    with work.open() as catalog:
        return catalog.prune("ann", now(), **how)


def refusal(work, *flags):
    return work.cli("changes", *flags, code=1).stderr


def test_a_cursor_behind_is_refused_with_ways_on_and_one_that_is_up_to_date_stays(anywhere, work):
    work.replay(described("a", "b", "c"))
    behind = changes(work, "--reader", "slow")[-1]["cursor"]
    work.replay(described("a", "b", text="second"))
    work.replay(described("a", "b", text="third"))
    last = changes(work)[-1]["cursor"]
    work.replay(described("a", "b", text="third"))
    changes(work, "--reader", "quick")
    assert prune_history(work, dry_run=True).readers == ["slow"]
    assert changes(work, "--after", behind)
    assert prune_history(work).readers == ["slow"]

    assert changes(anywhere, "--after", last) == []
    assert "A prune has erased" in refusal(anywhere, "--after", last, "--runs")
    assert [e["kind"] for e in changes(anywhere, "--reader", "quick", "--runs")] == ["prune"]
    listed = anywhere.json("changes", "--list-readers")
    assert [each["behind_prune"] for each in listed] == [False, True]
    rest = re.search(r"from (c\S+) to read what is left", refusal(anywhere, "--reader", "slow"))[1]
    assert {urn("a"), urn("b")} <= {e["urn"] for e in changes(anywhere, "--after", rest)}


def test_after_a_prune_the_start_gives_the_whole_catalog_page_by_page(work):
    for text in ("first", "second"):
        work.replay(described("a", "b", text, text=text))
    prune_history(work)
    seen = []
    while page := changes(work, "--reader", "new", "--limit", "1", "--bodies"):
        seen += page
    assert mirrored(seen) == exported(work)


def test_no_position_is_given_twice(work):
    work.replay(described("a"))
    work.run(step("file", path="missing.json"), name="broken", code=1)
    failed = changes(work, "--runs")[-1]
    prune_history(work)
    (after,) = changes(work, "--runs", "--after", failed["cursor"])
    assert (after["kind"], after["position"]) == ("prune", failed["position"] + 1)


def test_a_hard_deleted_entity_leaves_no_trace_and_only_those_behind_it_are_refused(work):
    secret = table("secret", field("x", "pii:email"))
    work.replay([*secret, *table("view", "x", edges=[edge("secret.x", "view.x")])])
    changes(work, "--reader", "inside", "--limit", "1")
    before = end(work)
    work.cli("delete", "secret", "--hard", "--yes")
    after = end(work)
    work.replay(described("later"), name="second")
    assert "left behind: inside" in work.cli("prune", "--yes").stdout
    assert "A prune has erased" in refusal(work, "--after", before)
    assert "A prune has erased" in refusal(work, "--reader", "inside")
    assert urn("later") in [each["urn"] for each in changes(work, "--after", after)]
    assert "secret" not in work.cli("changes", "--bodies", "--runs").stdout
    assert work.query("SELECT * FROM feed_note") == []


def test_messages_go_once_they_are_old_and_spent_or_name_what_is_erased(work):
    def problem(id, **more):
        return Problem(**{"id": id, "kind": "finding", "title": id, "since": ""} | more)

    def queue(*problems, sent=True):
        with work.open() as catalog:
            notices = [Notice(each, [Recipient("team")]) for each in problems]
            catalog.queue_messages("n", catalog.reader_cursor("n"), "now", notices)
            numbers = [each.number for each in catalog.waiting_messages("n")]
            catalog.record_attempt("n", Attempt(numbers * sent, 1, "sent"))

    work.replay(described("a", "gone"))
    hits = [Affected(urn(name), name, "dataset") for name in ("a", "gone")]
    queue(problem("over"), problem("lasting"), problem("once", kind="breaking change"))
    queue(problem("over", resolved=True), problem("about", urn=urn("gone")))
    queue(problem("waiting", kind="breaking change", hits=hits), sent=False)
    work.cli("delete", "gone", "--hard", "--yes")
    prune_history(work)
    assert sorted(work.query("SELECT problem FROM message")) == [("lasting",), ("waiting",)]
    with work.open() as catalog:
        assert [each.problem.hits for each in catalog.waiting_messages("n")] == [hits[:1]]
