"""Threads through a server: the client, assistants, and who may do what."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import ingest
from ingest.client import ForbiddenError
from ingest.mcp.tools import tool_named
from tests.support import shop
from tests.support.served import token
from tests.support.workspace import urn


def test_readers_take_part_under_their_tokens_names(work, serve):
    work.replay([shop.schema(urn("orders"), "id")])
    tokens = [
        token(work, *each) for each in (("ann", "reader"), ("bob", "reader"), ("cy", "admin"))
    ]
    api = serve()
    ann, bob, admin = (ingest.connect(api.url, token=each) for each in tokens)
    with ann, bob, admin, ThreadPoolExecutor() as pool:
        done = ann.start_thread("orders", "Hello @bob", column="id")
        [*pool.map(lambda who: [who.reply(done.thread, str(n)) for n in range(3)], (ann, bob))]
        (thread,) = bob.threads("orders", person="bob", limit=None)
        said = sorted((comment.author, comment.text) for comment in thread.comments[1:])
        assert said == [(name, text) for name in ("ann", "bob") for text in "012"]
        with pytest.raises(ForbiddenError):
            bob.change_comment(done.comment, "Mine")
        api.using(tokens[1]).post("comments/delete", {"id": done.comment}, 403)
        api.using(tokens[1]).post("comments", {"thread": done.thread, "text": "x", "by": "cy"}, 422)
        admin.delete_comment(done.comment)
        bob.resolve_thread(done.thread)
        assert len(ann.thread(done.thread).comments) == 6
        bob.follow("orders")
        assert (len(bob.followed()), ann.followed()) == (1, [])


def test_an_assistant_reads_threads_and_comments_under_its_own_name(work):
    work.replay([shop.schema(urn("orders"), "id")])
    with work.open() as catalog:

        def call(tool, /, **arguments):
            return json.loads(tool_named(tool, edits=False).call(catalog, arguments, "ann"))["data"]

        id = call("comment", name="orders", column="id", text="Unique?")["thread"]
        call("comment", thread=id, text="It is.")
        (listed,) = call("threads", name="orders")["threads"]
        assert (listed["on"], listed["by"], listed["comments"]) == ("orders.id", "assistant:ann", 2)
        assert [c["text"] for c in call("threads", thread=id)["comments"]] == ["Unique?", "It is."]
