"""An open catalog keeps answers between reads, but never one that a write has outdated."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from benchmarks.servers import postgresql
from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.store.location import catalog_location
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.remembered import remembered
from tests.support import shop
from tests.support.served import wait_until
from tests.support.servers import PASSWORD, Server, program
from tests.support.workspace import urn


@pytest.fixture
def work(work):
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
            assert count_runs(connection) == count_runs.__wrapped__(connection) == 1
        with catalog.database.writing() as connection:
            assert count_runs(connection) == 2
        with catalog.database.reading() as connection:
            assert count_runs(connection) == 2


def test_a_standby_shows_a_write_that_ends_between_two_others():
    @remembered
    def notes(connection):
        return connection.exec_driver_sql("SELECT count(*) FROM note").scalar()

    def has_arrived(count):
        with database.glancing() as connection:
            return notes(connection) == count

    def read():
        with database.reading() as connection:
            return notes(connection)

    start = partial(postgresql, PASSWORD, "-c", "fsync=off", initdb=program("initdb", "postgresql"))
    with ExitStack() as stack:
        primary = Server("postgresql+psycopg", stack.enter_context(start()), "admin", "postgres")
        open_database(location_of(primary), create=True).close()
        primary.sql("CREATE TABLE note (n int)")
        standby = replace(primary, port=stack.enter_context(start(standby_of=primary.port)))
        database = stack.enter_context(open_database(location_of(standby)))
        oldest, middle = (stack.enter_context(primary.connect()) for _ in range(2))
        for connection in (oldest, middle):
            connection.exec_driver_sql("BEGIN; INSERT INTO note VALUES (1)")
        primary.sql("INSERT INTO note VALUES (1)")
        wait_until(lambda: has_arrived(1))
        assert read() == 1
        middle.exec_driver_sql("COMMIT")
        wait_until(lambda: has_arrived(2))
        assert read() == 2


def location_of(server):
    return catalog_location(server.url.set(drivername="postgresql").render_as_string(False))
