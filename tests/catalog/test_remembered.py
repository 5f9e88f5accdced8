"""An open catalog keeps answers between reads, but never one that a write has outdated."""

import pytest

from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.store.remembered import remembered
from tests.support import shop
from tests.support.workspace import Workspace, urn


@pytest.fixture
def work(tmp_path, monkeypatch, new_catalog):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path, new_catalog())
    work.replay([shop.tagged(urn("orders"), "old")])
    return work


def tags(catalog):
    return {each.name: each.count for each in catalog.search("orders").facets["tag"]}


def test_it_sees_its_own_writes_and_those_of_others(work):
    with work.open() as catalog:
        assert tags(catalog) == {"old": 1}
        catalog.edit("ann", urn("orders"), [EditRequest("tag", "own")])
        assert tags(catalog) == {"old": 1, "own": 1}
        report = work.replay([shop.tagged(urn("late_orders"), "old")], name="other")
        assert tags(catalog) == {"old": 2, "own": 1}
        work.rollback(report)
        assert tags(catalog) == {"old": 1, "own": 1}


def test_a_slip_is_mended_by_a_word_that_came_later(work):
    with work.open() as catalog:
        assert catalog.search("custmers").suggestion is None
        work.replay([shop.tagged(urn("customers"), "old")], name="other")
        assert catalog.search("custmers").suggestion == "customers"


def test_an_answer_is_kept_only_while_nothing_is_written(work):
    calls = []

    @remembered
    def count_runs(connection):
        calls.append(connection.exec_driver_sql("SELECT count(*) FROM run").scalar())
        return calls[-1]

    with work.open() as catalog:
        for _ in range(2):
            with catalog.database.reading() as connection:
                assert count_runs(connection) == 1
        assert calls == [1]
        with catalog.database.reading() as connection:
            work.replay([shop.tagged(urn("orders"), "new")])
            assert count_runs(connection) == 1
        with catalog.database.writing() as connection:
            assert count_runs(connection) == 2
        with catalog.database.reading() as connection:
            assert count_runs(connection) == 2
