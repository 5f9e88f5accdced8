"""A prune keeps what has moved, and erases what is deleted under any of its names."""

import pytest

from ingest.catalog import now
from ingest.catalog.store.tables import metadata
from tests.catalog.test_moves import (
    CURATED,
    ORDERS,
    SALES,
    curate,
    read_by_report,
    report_reads,
    sheet,
    shown,
)
from tests.support.identified import identified
from tests.support.workspace import step, urn


@pytest.fixture
def renamed(work):
    work.run(identified(orders="1 id email"))
    curate(work)
    sheet(work, ORDERS)
    read_by_report(work, ORDERS, "email")
    return work.run(identified(sales="1 id email"))


def prune(work, history=None):
    before = work.export()
    with work.open() as catalog:
        catalog.prune("admin", history)
    assert work.export() == before


def tables_with(work, text):
    with work.open() as catalog, catalog.database.reading() as connection:
        rows = {name: connection.execute(t.select()).all() for name, t in metadata.tables.items()}
    return {name for name, own in rows.items() if text in str(own)}


def test_what_has_moved_outlasts_the_erasure_of_its_old_name(work, renamed):
    work.cli("delete", ORDERS, "--hard", "--yes")
    prune(work, now())
    assert shown(work, SALES) == CURATED | {"sheet"}
    assert report_reads(work) == (SALES, "email")
    assert work.query(f"SELECT * FROM version WHERE urn = '{ORDERS}'") == []

    work.run(step("csv-enricher", filename="sheet.csv"), name="sheet")
    assert shown(work, SALES) == CURATED | {"sheet"}
    work.write("sheet.csv", f'resource,tags\n"{urn("other")}",[urn:li:tag:sheet]\n')
    work.run(step("csv-enricher", filename="sheet.csv"), name="sheet", flags=["--allow-removals"])
    assert shown(work, SALES) == CURATED


def test_what_is_deleted_is_erased_under_its_old_names(work, renamed):
    work.run(identified(deals="1 id email"))
    work.cli("delete", urn("deals"), "--hard", "--yes")
    prune(work)
    assert tables_with(work, urn("deals")) == set()
    assert tables_with(work, "All orders") == set()
    assert tables_with(work, "urn:li:tag:sheet") == set()
    assert work.query("SELECT * FROM move") == []


def test_a_move_that_can_never_be_restored_is_dropped(work, renamed):
    work.rollback(renamed)
    prune(work)
    assert len(work.query("SELECT * FROM move")) == 1
    prune(work, now())
    assert work.query("SELECT * FROM move") == []
    assert shown(work, ORDERS) == CURATED | {"sheet"}


def test_an_old_name_stays_closed_when_its_next_bearer_is_erased(work, renamed):
    reused = work.run(identified(sales="1 id email", orders="2 id"))
    work.run(identified(sales="1 id email", orders="2 id"))
    work.cli("delete", ORDERS, "--hard", "--yes")
    prune(work)
    work.rollback(reused)
    sheet(work, ORDERS, "later")
    assert shown(work, SALES) == CURATED
    assert shown(work, ORDERS) == {"later"}
