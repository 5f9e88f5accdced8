"""Renames that several logs or OpenLineage runs show between them."""

import json

import pytest

from tests.server.test_openlineage_changes import changed, emit, known
from tests.sources.test_renames import LOG, SQLITE, execute, shop
from tests.support.curation import tag, tagged
from tests.support.workspace import urn

__all__ = ["emit", "shop"]


def log_of(work, second, sql):
    work.write("log.jsonl", json.dumps({"query": sql, "timestamp": 1_700_000_000 + second}))
    work.run(LOG, name="log")


@pytest.mark.parametrize("log_is_first", [True, False])
def test_a_chain_in_a_log_that_grows(work, shop, log_is_first):
    runs = [lambda: work.run(LOG, name="log"), lambda: work.run(SQLITE)]
    for old, new in ("people", "clients"), ("clients", "buyers"):
        execute(work, f"ALTER TABLE {old} RENAME TO {new}")
        for run in runs if log_is_first else runs[::-1]:
            run()
    assert tagged(work) == {"gold": "buyers", "pii": "buyers:email"}


@pytest.mark.parametrize("logs_are_first", [True, False])
def test_a_chain_in_two_logs_between_two_listings(work, shop, logs_are_first):
    work.sql("ALTER TABLE people RENAME TO buyers")
    if not logs_are_first:
        work.run(SQLITE)
    log_of(work, 0, "ALTER TABLE people RENAME TO clients")
    log_of(work, 99_999, "ALTER TABLE clients RENAME TO buyers")
    if logs_are_first:
        work.run(SQLITE)
    assert tagged(work) == {"gold": "buyers", "pii": "buyers:email"}


def test_a_swap_that_two_logs_share_moves_nothing(work):
    log_of(work, 0, "INSERT INTO t (k) SELECT k FROM r")
    tag(work, urn("main.t"), "gold")
    log_of(work, 99_999, "ALTER TABLE t RENAME TO t_old")
    log_of(work, 100_010, "CREATE TABLE t AS SELECT k FROM r")
    assert tagged(work) == {"gold": "t"}


def test_a_swap_in_three_openlineage_runs_moves_nothing(work, emit):
    emit("load", ["raw"], ["orders", "orders_new"])
    tag(work, known("orders"), "gold")
    emit("aside", outputs=[changed("orders_old", "RENAME", "orders")], day=1)
    emit("in", outputs=[changed("orders", "RENAME", "orders_new")], day=1.001)
    emit("drop", outputs=[changed("orders_old", "DROP")], day=1.002)
    assert tagged(work) == {"gold": "orders"}
