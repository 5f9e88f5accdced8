"""A reader changes nothing through the feed's routes, and a snapshot holds no credentials."""

import gzip
import sqlite3
from contextlib import closing

from tests.support.feed import changes, described
from tests.support.served import token

CHANGING = ("changes/reader", "changes/reader/forget", "monitor", "messages")
CHANGING += ("messages/claim", "messages/attempt")


def test_a_reader_may_only_read(work, serve):
    work.replay(described("orders"))
    api = serve().using(token(work, "viewer", "reader"))
    assert api.get("changes")["items"] == changes(work)
    for path in CHANGING:
        api.post(path, {}, 403)
    for path in ("messages", "messages/problems", "uploads/snapshot"):
        api.get(path, 403)


def test_a_snapshot_has_no_trace_of_tokens_or_readers(work, serve):
    work.replay(described("orders"))
    changes(work, "--reader", "private-reader")
    api = serve().using(token(work, "private-token", "editor"))
    copy = gzip.decompress(api.send("GET", "/api/v1/uploads/snapshot").content)
    assert b"private-" not in copy
    with closing(sqlite3.connect(work.write("copy.db", copy))) as database:
        assert database.execute("SELECT count(*) FROM version").fetchone() == (1,)


def test_a_problem_about_what_is_no_urn_is_refused(api):
    problem = {"id": "1", "kind": "finding", "title": "Late", "since": "", "urn": "orders"}
    refusal = api.post("messages/selected", {"problem": problem, "match": {"tag": "gold"}}, 400)
    assert "is not a URN" in refusal["message"]
