"""Threads, mentions and following, through the service."""

import json

import pytest

from ingest.api.errors import ConfigError, ConflictError, ForbiddenError, NotFoundError
from ingest.catalog import ThreadFilter, may_change
from ingest.model.urn import field_urn
from tests.support import shop
from tests.support.datahub import assert_datahub_accepts
from tests.support.workspace import Workspace, entry, step, urn

ORDERS, NODE, SALES = urn("orders"), urn("shop.orders", "dbt"), urn("sales")
ANN, TEAM = "urn:li:corpuser:Ann", "urn:li:corpGroup:Data team"
PEOPLE = [
    entry(ANN, "corpUserInfo", {"active": True, "email": "ann@example.com"}),
    entry(ANN, "groupMembership", {"groups": [TEAM]}),
    entry(TEAM, "corpGroupInfo", {"admins": [], "members": ["urn:li:corpuser:cy"], "groups": []}),
    entry(ORDERS, "ownership", {"owners": [{"owner": TEAM, "type": "TECHNICAL_OWNER"}]}),
]


@pytest.fixture
def catalog(work):
    work.replay([shop.schema(ORDERS, "id", "total"), shop.schema(SALES, "id", "amount"), *PEOPLE])
    with work.open() as opened:
        yield opened


def undo(work, done):
    work.rollback({"run_id": done.run_id})


def texts(catalog, id):
    return [comment.text for comment in catalog.thread(id).comments]


def found(catalog, **wanted):
    return [thread.id for thread in catalog.threads(ThreadFilter(**wanted)).threads]


def place(catalog, id):
    thread = catalog.thread(id)
    return thread.subject.urn, thread.column


def stored(work):
    tables = ("body", "statement", "checkpoint", "message", "posting", "run", "entity")
    return str([work.query(f"SELECT * FROM {table}") for table in tables]).lower()


def test_threads_are_listed_by_subject_state_person_and_words(catalog):
    first = catalog.start_thread("bob", "orders", "Is it in euros?", "TOTAL").thread
    second = catalog.start_thread("dee", "sales", 'Late again, @"data team"').thread
    catalog.reply("eve", first, "Dollars.")
    catalog.resolve_thread("bob", first, "Thanks")
    assert texts(catalog, first) == ["Is it in euros?", "Dollars.", "Thanks"]
    assert found(catalog) == [second, first]
    assert found(catalog, subject="orders") == found(catalog, state="resolved") == [first]
    assert found(catalog, subject="orders", column="total") == [first]
    assert found(catalog, subject="orders", column="id") == []
    assert found(catalog, words="euro dollars") == found(catalog, person="EVE") == [first]
    assert found(catalog, words="euro late") == found(catalog, words="?!") == []
    assert found(catalog, person="ann@example.com") == [second]
    assert catalog.resolve_thread("eve", first).run_id is None
    catalog.resolve_thread("eve", first, resolved=False)
    assert (catalog.thread(first).state, catalog.thread(first).changed_by) == ("open", "eve")


def test_what_waits_for_a_person(catalog):
    owned = catalog.start_thread("bob", field_urn(ORDERS, "id"), "Unique?").thread
    other = catalog.start_thread("bob", "sales", "Ask @cy").thread
    catalog.follow("dee", "sales")
    for person, threads in {"ann": [owned], "cy": [other, owned], "Dee": [other], "x": []}.items():
        assert found(catalog, waiting_for=person) == threads
    catalog.resolve_thread("bob", other)
    assert catalog.threads_waiting_for("dee").total == 0


def test_an_owner_is_known_by_name_email_or_group(catalog):
    owners = ["ann", "ANN@example.com", "assistant:ann", "cy"]
    names = [*owners, "Data team", "ann@example.org", "bob"]
    assert [name for name in names if catalog.owns(name, field_urn(ORDERS, "id"))] == owners
    assert not catalog.owns("ann", SALES)
    assert not may_change("\N{KELVIN SIGN}im", "kim")


def test_mentions_are_found_outside_code_and_links(catalog):
    cases = {
        "Ask @ann.": [ANN],
        "(@Ann@Example.com), **@ANN**": [ANN],
        '@"Data team"!': [TEAM],
        "`@ann` and \\@ann and me@ann and https://x.example/@ann": [],
        "```\n@ann\n```\n\n    @ann\n\n[@ann](https://example.com)": [],
    }
    for text, mentioned in cases.items():
        done = catalog.start_thread("bob", "orders", text)
        assert [*{*catalog.thread(done.thread).comments[0].mentions.values()}] == mentioned
        assert done.notes == []
    assert "No person or group is called anne" in catalog.reply("cy", done.thread, "@anne").notes[0]
    assert [each.handle for each in catalog.mentionable("tea")] == ['@"Data team"']
    assert [each.handle for each in catalog.mentionable("B")] == ["@bob"]
    assert catalog.mentionable("%") == catalog.mentionable("zz") == []


def test_only_its_author_or_an_admin_changes_a_comment(catalog):
    done = catalog.start_thread("Bob", "orders", "One")
    by_assistant = catalog.reply("assistant:bob", done.thread, "Two").comment
    for person in ("ann", "assistant:bob"):
        with pytest.raises(ForbiddenError):
            catalog.change_comment(person, done.comment, "Mine")
        with pytest.raises(ForbiddenError):
            catalog.delete_comment(person, done.comment)
    catalog.change_comment("ann", done.comment, "First", "One", is_admin=True)
    with pytest.raises(ConflictError, match="First"):
        catalog.change_comment("bob", done.comment, "Uno", "One")
    catalog.delete_comment("bob", by_assistant)
    (left,) = catalog.thread(done.thread).comments
    assert (left.text, left.author, left.edited_by) == ("First", "Bob", "ann")
    catalog.delete_comment("bob", done.comment)
    assert found(catalog) == []


def test_bad_input_is_refused_and_stores_nothing(work, catalog):
    done, runs = catalog.start_thread("bob", "orders", "sales"), catalog.count_runs()
    many = " ".join(f"@n{number}" for number in range(31))
    for text in ("", " \r\n", "x" * 10_001, "a\0b", "\ud800", many):
        with pytest.raises(ConfigError):
            catalog.reply("bob", done.thread, text)
    with pytest.raises(NotFoundError, match="Did you mean `total`"):
        catalog.start_thread("bob", "orders", "x", "totl")
    for id in ("1", "", "a\0", done.comment):
        with pytest.raises(NotFoundError):
            catalog.thread(id)
    thread = catalog.thread(done.thread).urn
    for target in (thread, f"urn:li:discussion-comment:{done.comment}"):
        for flags in (("--add-tag", "x"), ("--description", "x"), ("--deprecate",)):
            work.cli("edit", target, *flags, code=2)
    assert catalog.count_runs() == runs
    assert catalog.resolve("sales") == SALES


def test_a_prune_erases_a_deleted_comment_and_leaves_the_others(work, catalog):
    done = catalog.start_thread("bob", "orders", "The password is swordfish")
    catalog.change_comment("bob", done.comment, "The password is marlin")
    catalog.reply("ann", done.thread, "Remove that")
    deletion = catalog.delete_comment("bob", done.comment)
    undo(work, deletion)
    assert len(texts(catalog, done.thread)) == 2
    work.restore({"run_id": deletion.run_id})
    catalog.prune("admin")
    assert "swordfish" not in stored(work)
    assert "marlin" not in stored(work)
    assert texts(catalog, done.thread) == ["Remove that"]


def test_a_rollback_takes_one_comment_and_leaves_no_empty_thread(work, catalog):
    first = catalog.start_thread("bob", "orders", "Question")
    catalog.change_comment("bob", first.comment, "Puzzle")
    answer = catalog.reply("ann", first.thread, "Answer")
    catalog.resolve_thread("bob", first.thread)
    undo(work, first)
    assert texts(catalog, first.thread) == ["Answer"]
    undo(work, answer)
    assert catalog.count_threads(ThreadFilter()) == 0
    assert b"discussion-" not in work.export()


def test_threads_and_following_go_along_with_renames_and_their_rollbacks(work, catalog):
    id = catalog.start_thread("bob", "orders", "Euros?", "total").thread
    catalog.follow("bob", "orders")
    work.replay([shop.schema(SALES, "id", "amount"), *PEOPLE[:3]])
    moved = catalog.move("ann", ORDERS, SALES, [("total", "amount")])
    catalog.reply("ann", id, "Yes")
    assert place(catalog, id) == (SALES, "amount")
    assert found(catalog, subject="sales", column="amount") == [id]
    assert [card.urn for card in catalog.followed("bob")] == [SALES]
    undo(work, moved)
    assert place(catalog, id) == (ORDERS, "total")
    assert found(catalog, subject="sales") == []
    assert [card.urn for card in catalog.followed("bob")] == [ORDERS]
    work.cli("delete", SALES, "--hard", "--yes")
    assert texts(catalog, id) == ["Euros?", "Yes"]


@pytest.mark.parametrize("column", [None, "sum"])
def test_a_thread_from_after_a_rename_goes_back_if_the_new_name_goes(work, catalog, column):
    new = urn("bookings")
    second = work.replay([shop.schema(new, "id", "sum"), shop.schema(SALES, "id", "amount")])
    moved = catalog.move("ann", ORDERS, new, [("total", "sum")])
    id = catalog.start_thread("bob", "bookings", "Euros?", column).thread
    catalog.reply("ann", id, "Yes")
    assert place(catalog, id) == (new, column)
    undo(work, moved)
    assert place(catalog, id) == (new, column)
    work.rollback(second)
    assert place(catalog, id) == (ORDERS, column and "total")
    assert found(catalog, subject="orders") == [id]
    catalog.reply("ann", id, "Still")
    work.cli("restore", "--run-id", second["run_id"], "--yes")
    assert place(catalog, id) == (new, column)


def test_a_thread_on_a_renamed_column_goes_back_with_it(work, catalog):
    second = work.replay([shop.schema(ORDERS, "id", "sum")])
    moved = catalog.move("ann", ORDERS, None, [("total", "sum")])
    id = catalog.start_thread("bob", "orders", "Euros?", "sum").thread
    undo(work, moved)
    work.rollback(second)
    assert found(catalog, subject="orders", column="total") == [id]


def test_threads_go_with_a_hard_delete(work, catalog):
    id = catalog.start_thread("bob", "orders", "About swordfish", "id").thread
    catalog.follow("bob", "orders")
    work.cli("delete", "orders", "--hard", "--yes")
    assert (found(catalog), catalog.followed("bob")) == ([], [])
    deletion = work.runs()[0]
    work.rollback(deletion)
    assert texts(catalog, id) == ["About swordfish"]
    work.restore(deletion)
    catalog.prune("admin")
    assert "swordfish" not in stored(work)


def test_a_table_and_its_dbt_node_share_threads_and_followers(work, catalog):
    work.replay([shop.schema(NODE, "id", "margin")], name="dbt")
    before = catalog.start_thread("bob", NODE, "Before").thread
    catalog.follow("bob", NODE)
    siblings = entry(NODE, "siblings", {"siblings": [ORDERS], "primary": True})
    work.replay([shop.schema(NODE, "id", "margin"), siblings], name="dbt")
    after = catalog.start_thread("bob", ORDERS, "After", "margin").thread
    assert found(catalog, subject=ORDERS) == found(catalog, subject=NODE) == [after, before]
    assert catalog.follow("Bob", ORDERS).run_id is None
    catalog.follow("BOB", ORDERS, following=False)
    assert catalog.followed("bob") == []


def test_discussion_is_no_change_of_the_asset_and_no_problem(work, catalog):
    before = work.json("timeline", "orders"), work.cli("export", "--curated").output
    catalog.start_thread("bob", "orders", "Hello")
    catalog.follow("ann", "orders")
    catalog.follow("ann", "orders", following=False)
    assert (work.json("timeline", "orders"), work.cli("export", "--curated").output) == before
    assert catalog.status(0) == []


def test_an_export_keeps_threads_in_a_form_that_datahub_knows(work, catalog, tmp_path):
    id = catalog.start_thread("bob", "orders", "Hello @ann", "id").thread
    catalog.resolve_thread("ann", id, "Bye")
    catalog.follow("ann", "orders")
    exported = work.export()
    names = {each[key] for each in json.loads(exported) for key in ("entityType", "aspectName")}
    assert not [name for name in names if "-" in name]
    imported, copied = (Workspace(tmp_path, tmp_path / name) for name in ("in.db", "copy.db"))
    imported.run(step("file", path=str(work.write("all.json", exported))))
    work.cli("catalog", "copy", work.catalog, copied.catalog)
    for other in (imported, copied):
        with other.open() as opened:
            assert opened.thread(id) == catalog.thread(id)
            opened.reply("cy", id, "Again")
            assert texts(opened, id) == ["Hello @ann", "Bye", "Again"]
            assert opened.follow("ann", "orders", following=False).run_id
            assert opened.followed("ann") == []


def test_datahub_loads_an_export_that_has_threads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work = Workspace(tmp_path)
    work.replay([shop.schema(ORDERS, "id")])
    work.cli("thread", "start", "orders", "Hello", "--column", "id")
    work.cli("follow", "orders")
    assert_datahub_accepts(work.write("export.json", work.export()))


def test_declared_types_cannot_clash(work, catalog):
    declared = "entity: {}\nkey: [team, name]\naspects: {{threadInfo: {{fields: {{a: string}}}}}}"
    work.cli("model", "add", work.write("m.yml", declared.format("thread")))
    work.cli("model", "add", work.write("m.yml", declared.format("discussion-thread")), code=2)
    assert texts(catalog, catalog.start_thread("bob", "orders", "Hello").thread) == ["Hello"]


def test_the_commands(catalog, anywhere):
    id = anywhere.cli("thread", "start", "orders", "-", "--column", "id", input="Unique?\r\n")
    id = id.stdout.strip()
    comment = anywhere.cli("thread", "reply", id, "Yse").stdout.strip()
    anywhere.cli("thread", "edit", comment, "Yes")
    assert "orders.id" in anywhere.cli("thread", "list", "orders", "--words", "yes").stdout
    assert "\n  Yes\n" in anywhere.cli("thread", "show", id).stdout
    anywhere.cli("thread", "delete", comment)
    anywhere.cli("thread", "resolve", id)
    assert anywhere.json("thread", "list") == []
    (thread,) = anywhere.json("thread", "list", "--state", "resolved")
    assert [each["text"] for each in thread["comments"]] == ["Unique?"]
    assert "no thread 7" in anywhere.cli("thread", "show", "7", code=1).output
    anywhere.cli("follow", "orders")
    assert [card["urn"] for card in anywhere.json("follow")] == [ORDERS]
    assert anywhere.json("follow", "orders", "--stop") == []
