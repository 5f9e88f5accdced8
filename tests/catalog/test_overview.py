"""What Home, the pipelines' pages and the page of sensitive data ask of the service."""

import pytest

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog import move_in, now
from ingest.catalog.problems import overview, reach
from ingest.catalog.read.left_behind import move_command
from ingest.catalog.read.stopped import stopped_pipelines
from tests.support.identified import identified
from tests.support.monitored import DAY, result, when
from tests.support.problems import fail, publish
from tests.support.shop import described, downstream_of_raw, owned, reads, schema, shop, used
from tests.support.workspace import urn

RAW = shop()[0]["entityUrn"]


def failing(count, table="a"):
    return [e for n in range(count) for e in result(f"{table}{n}", table, when(0), "FAILURE")]


def test_a_page_has_the_problems_of_status(work):
    publish(work, shop())
    work.replay([described(urn("a")), owned(urn("a"), "Ann"), *failing(2)], name="tests")
    work.cli("monitor")
    publish(work, [schema(RAW, "id"), *downstream_of_raw()])
    fail(work, "other")
    with work.open() as catalog:
        catalog.raise_incident("bob", RAW, "Late", "", "OPERATIONAL")
        found, whole = catalog.overview("ann", quick=True), catalog.status(None)
        assert catalog.overview("nobody").own == []
    assert len({each.kind for each in whole}) == 4
    assert sorted(found.problems, key=lambda p: p.id) == sorted(whole, key=lambda p: p.id)
    assert found.total == len(whole)
    assert {(each.kind, each.urn) for each in found.own} == {("failed test", urn("a"))}


def test_pages_hold_each_problem_once_and_follow_only_what_is_shown(work, monkeypatch):
    tables = [described(urn("a")), described(urn("b")), owned(urn("b"), "ann")]
    work.replay([*tables, *failing(3, "b"), *failing(42)])
    with work.open() as catalog:
        pages = [catalog.overview(None, page=n).problems for n in (1, 2, 3, 4)]
        assert [*map(len, pages)] == [20, 20, 5, 0]
        assert {p.id for page in pages for p in page} == {p.id for p in catalog.status(None)}
        assert catalog.overview("ann", only_own=True).total == 3
        followed = []
        monkeypatch.setattr(reach.Reach, "_follow", lambda *given: followed.append(given))
        home = catalog.overview("ann", shown=5)
    assert (home.total, home.own_total, len(followed)) == (45, 3, 5)


def test_many_problems_are_counted_and_ordered_as_by_status(work, monkeypatch):
    # dbt's test of two tables is an assertion on each, and one problem.
    halves = [failing(25, table) for table in "ab"]
    for half in halves:
        for number, info in enumerate(half[::2]):
            info["aspect"]["json"]["customProperties"] = {"dbt_unique_id": f"test.{number}"}
    work.replay([described(urn("a")), described(urn("b")), *halves[0], *halves[1]])
    with work.open() as catalog:
        catalog.raise_incident("bob", urn("a"), "Late", "", "OPERATIONAL")
        pages = [catalog.overview(None, page=n) for n in (1, 2)]
        assert [page.total for page in pages] == [26, 26]
        assert [*pages[0].problems, *pages[1].problems] == catalog.status(None)
        monkeypatch.setattr(overview, "_QUICK_CAUSES", 50)
        assert catalog.overview(None, quick=True) is None


def test_a_hubs_readers_that_are_passed_over_are_not_taken_for_none(work, monkeypatch):
    monkeypatch.setattr(overview, "_MOST_FOLLOWED", 1)
    readers = [reads(urn(f"r{n}"), RAW, id="id") for n in range(5)]
    publish(work, readers, name="readers")
    publish(work, [reads(urn("last"), RAW, x="x")], name="last")
    publish(work, [schema(RAW, "id", "x")])
    publish(work, [schema(RAW, "id")])
    with work.open() as catalog:
        (shown,), (whole,) = catalog.overview(None).problems, catalog.status(None)
    assert (shown.hit_count, shown.more_hits, shown.details) == (0, True, [])
    assert (whole.hit_count, whole.more_hits) == (1, False)


@pytest.mark.parametrize("limit", ["_QUICK_VERSIONS", "_QUICK_STATEMENTS", "_QUICK_FAILURES"])
def test_large_runs_are_not_gone_through_when_it_has_to_be_quick(work, monkeypatch, limit):
    monkeypatch.setattr(overview, limit, 0)
    publish(work, shop())
    with work.open() as catalog:
        assert catalog.overview(None, quick=True).total == 0
        publish(work, [schema(RAW, "id"), *downstream_of_raw()])
        fail(work)
        assert catalog.overview(None, quick=True) is None
        assert catalog.overview(None).total == 2


def test_recent_changes_name_tables_and_columns_and_skip_runs_that_changed_nothing(work):
    publish(work, [schema(urn("a"), "id", "x", n="int"), schema(urn("b"), "k")])
    later = [schema(urn("a"), "id", n="text", y="date"), schema(urn("c"), "p", "q")]
    publish(work, later)
    publish(work, later)
    work.cli("edit", "a", "--add-tag", "gold")
    with work.open() as catalog:
        catalog.start_thread("ann", "a", "Why?")
        edit, second, first = catalog.recent_changes(5)
    assert "gold" in edit.report["summary"]
    assert [(t.verb, t.name) for t in first.tables] == [("new", "a"), ("new", "b")]
    assert [t.verb + " " + t.name for t in second.tables] == ["dropped b", "changed a", "new c"]
    assert second.tables[1].columns == {"dropped": ["x"], "retyped": ["n"], "new": ["y"]}


def test_recent_changes_say_what_else_changed_after_what_may_break(work):
    tables = [schema(urn(name), "id") for name in "abcd"]
    publish(work, [*tables, schema(urn("e"), "id", "x")])
    for table in tables:
        table["aspect"]["json"]["fields"][0]["description"] = "The key"
    publish(work, [*tables, owned(urn("a"), "ann"), schema(urn("e"), "id")])
    with work.open() as catalog:
        (run,) = catalog.recent_changes(1)
    assert [(table.name, table.columns, table.categories) for table in run.tables] == [
        ("e", {"dropped": ["x"]}, ()),
        ("a", None, ("documentation", "ownership")),
        ("b", None, ("documentation",)),
    ]
    assert run.has_more


def test_a_certain_rename_is_told_as_one(work):
    work.run(identified(orders="7 id", people="8 id email=2"))
    work.run(identified(sales="7 id", people="8 id mail=2"))
    with work.open() as catalog:
        table, column = catalog.recent_changes(1)[0].tables
    assert (table.verb, table.former_name, table.name) == ("renamed", "orders", "sales")
    assert column.columns == {"renamed": ["email → mail"]}


def test_a_recipe_that_was_run_once_is_never_missing(work):
    work.replay(shop(), name="once")
    work.replay(shop(), name="once")
    first = work.replay(shop(), name="twice")
    work.replay(shop(), name="twice")
    work.query(f"UPDATE run SET started_at = started_at - {DAY} WHERE id = '{first['run_id']}'")
    with work.open() as catalog, catalog.database.reading() as connection:
        stopped = [*stopped_pipelines(connection, now() + 40 * DAY)]
    assert [(each.pipeline, each.state) for each in stopped] == [("twice", "missing")]


def test_pipelines_that_have_stopped_come_first(work):
    for name in ("a", "old", "z"):
        work.replay([described(urn(name))], name=name)
    fail(work, "z")
    with work.open() as catalog:
        catalog.rename_pipeline("ann", "old", "a")
        total, (z, a, old) = catalog.pipeline_states()
        assert catalog.pipeline_states(slice(1, 2)) == (total, [a])
        with pytest.raises(NotFoundError):
            catalog.pipeline_states(name="nowhere")
    assert (z.state, [run.status for run in z.runs]) == ("failed", ["failed", "succeeded"])
    assert (a.state, old.state, old.renamed_to) == ("succeeded", "renamed", "a")


@pytest.mark.parametrize("new", [None, "it's --column"])
@pytest.mark.parametrize("columns", [{"a:b": "c d", "é'": '"'}, {"x": "y"}])
def test_a_move_is_read_back_from_its_command(new, columns):
    assert move_in(move_command("o ld", new, columns)) == ("o ld", new, [*columns.items()])


@pytest.mark.parametrize("text", ["", "ingest move 'a", "ingest delete a b", "i move a --column x"])
def test_what_is_no_move_is_refused(text):
    with pytest.raises(ConfigError):
        move_in(text)


def test_a_rename_is_offered_only_while_it_can_be_confirmed(work):
    old, new = (schema(urn(name), "id", "total") for name in ("orders", "sales"))
    publish(work, [old])
    work.cli("edit", "orders", "--add-tag", "gold")
    report = publish(work, [new])
    with work.open() as catalog:
        (move,) = catalog.suggested_moves().moves
        assert (move.old.name, move.new.name) == ("orders", "sales")
        assert catalog.suggested_moves(report["run_id"]).moves == [move]
        done = catalog.move("ann", *move_in(move.command))
        assert work.tags("sales") == ["gold"]
        assert catalog.suggested_moves().moves == []
        work.rollback({"run_id": done.run_id})
        assert catalog.suggested_moves().moves == [move]
        publish(work, [old, new])
        assert catalog.suggested_moves().moves == []


def test_sensitive_columns_come_with_their_origin_owners_and_use(work):
    a, b = urn("a"), urn("b")
    tables = [schema(a, "id", "email", "key"), schema(b, "mail"), reads(b, a, mail="email")]
    work.replay([*tables, owned(b, "bob"), used(b, 7)])
    for column, tag in (("email", "pii"), ("key", "secret"), ("id", "gold")):
        work.cli("edit", "a", "--column", column, "--add-tag", tag)
    with work.open() as catalog:
        assert [*catalog.sensitive_labels().values()] == ["pii", "secret"]
        first, after = catalog.sensitive_columns(limit=2)
        (last,), end = catalog.sensitive_columns(after=after, limit=2)
        (secret,), _ = catalog.sensitive_columns("urn:li:tag:secret")
    assert [row.column.column for row in (*first, last, secret)] == ["email", "key", "mail", "key"]
    assert (last.labels[0].origin.column, end) == ("email", None)
    assert (last.owners, last.uses) == (["urn:li:corpuser:bob"], 7)
