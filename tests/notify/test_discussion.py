"""Who hears of threads, and what followers hear."""

import pytest

from ingest.catalog import Decision, EditRequest
from tests.support import shop
from tests.support.notifying import notify, owned, project
from tests.support.workspace import entry, urn

TEAM = "urn:li:corpGroup:finance"
NAMES = ("ann", "bob", "cy", "dee", "eve")
RULES = [
    {"to": "followers"},
    {"kinds": ["comment", "suggestion"], "to": ["participants", "owners"]},
]


@pytest.fixture
def catalog(work):
    people = [
        entry(f"urn:li:corpuser:{name}", "corpUserInfo", {"active": True, "email": f"{name}@x.org"})
        for name in NAMES
    ]
    people += (
        entry(f"urn:li:corpuser:{n}", "groupMembership", {"groups": [TEAM]}) for n in NAMES[3:]
    )
    tables = [*owned("orders", "ann"), *owned("revenue", reads=["orders"])]
    work.replay([*tables, *people, shop.schema(urn("orders"), "id")])
    with work.open() as opened:
        yield opened


@pytest.fixture
def told(work, catalog, mail):
    project(work, {"mail": mail.channel()}, rules=RULES, email_channel="mail", portal="https://c.x")
    notify(work)
    return lambda: sorted(line.partition("@")[0] for line in notify(work)["sent"])


def test_each_hears_once_and_nobody_of_their_own_act(catalog, told, mail):
    catalog.follow("ann@x.org", "orders")
    catalog.follow("cy", "orders")
    assert told() == []
    first = catalog.start_thread("Bob@x.org", "orders", "Euros, @ann @bob?")
    assert told() == ["ann", "cy"]
    assert mail.subjects()[0][-1].startswith("Comment: Bob@x")
    catalog.reply("assistant:ann", first.thread, "Yes")
    assert told() == ["bob", "cy"]
    catalog.change_comment("bob@x.org", first.comment, "Euros, @ann @dee?")
    assert told() == ["dee"]
    catalog.resolve_thread("eve", first.thread, "Done")
    assert told() == ["ann", "bob", "cy", "dee"]
    catalog.start_thread("eve", "revenue", "@finance, look")
    assert told() == ["dee"]


def test_a_comment_that_is_gone_is_not_sent_and_a_prune_erases_its_message(work, catalog, told):
    catalog.delete_comment("bob", catalog.start_thread("bob", "orders", "Oops").comment)
    work.rollback({"run_id": catalog.start_thread("bob", "orders", "Undone").run_id})
    assert told() == []
    done = catalog.start_thread("bob", "orders", "swordfish")
    assert told() == ["ann"]
    catalog.reply("cy", done.thread, "Remove that")
    catalog.delete_comment("bob", done.comment)
    told()
    catalog.prune("admin")
    assert "swordfish" not in str(work.query("SELECT * FROM message"))


def test_followers_hear_of_problems_that_reach_them_and_of_their_end(catalog, told):
    for name in ("bob", "cy"):
        catalog.follow(name, "revenue")
    raised = catalog.raise_incident("bob", "orders", "Doubled", "", "VOLUME")
    assert told() == ["cy"]
    catalog.set_incident("ann", raised.changes[0].urn, "", active=False)
    assert told() == ["bob", "cy"]
    catalog.set_incident("cy", raised.changes[0].urn, "", active=True)
    assert told() == ["bob"]


@pytest.mark.parametrize(("resolver", "hearers"), [("Ann@x.org", []), ("bob", ["ann"])])
def test_an_owner_hears_of_their_own_incident_only_that_another_has_resolved_it(
    work, catalog, mail, hook, resolver, hearers
):
    channels = {"mail": mail.channel(), "hook": hook.channel()}
    project(work, channels, rules=[{"to": "owners"}], email_channel="mail", fallback="hook")
    notify(work)
    raised = catalog.raise_incident("ann@x.org", "orders", "Doubled", "", "VOLUME")
    assert notify(work)["sent"] == []
    catalog.set_incident(resolver, raised.changes[0].urn, "", active=False)
    assert [line.partition("@")[0] for line in notify(work)["sent"]] == hearers
    assert notify(work)["sent"] == []


@pytest.mark.parametrize(
    ("person", "verdict", "reason", "hearer"),
    [
        ("ann", "accepted", "", "bob"),
        ("ann", "declined", "It is not", "bob"),
        ("bob", "withdrawn", "", "ann"),
    ],
)
def test_the_other_side_hears_a_suggestions_outcome(
    work, catalog, told, person, verdict, reason, hearer
):
    made = catalog.suggest("assistant:bob", "orders", [EditRequest("tag", "gold")], None, "Good")
    assert told() == ["ann"]
    catalog.decide(person, Decision(made.id, verdict, reason))
    (message,) = notify(work, "--dry-run")
    assert (
        message["title"]
        == f"Suggestion: {person} has {verdict} assistant:bob's suggestion for orders"
    )
    assert "Add the tag gold to orders" in str(message)
    assert reason in str(message)
    assert told() == [hearer]


def test_a_suggestion_goes_to_the_owners(work, catalog, told):
    catalog.start_thread("bob", "orders", "", suggestion={"summary": "Add the tag gold"})
    (message,) = notify(work, "--dry-run")
    assert message["title"] == "Suggestion: bob suggested an edit of orders"
    assert told() == ["ann"]


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 0),
        ({"rules": [{"to": "hook"}]}, 0),
        ({"rules": [{"to": "owners"}], "owners": {"ann": "hook"}, "fallback": "hook"}, 0),
        ({"rules": [{"kinds": "comment", "to": "hook", "match": {"name": "revenue"}}]}, 0),
        ({"rules": [{"kinds": "comment", "to": "hook"}]}, 1),
    ],
)
def test_a_channel_gets_comments_only_if_it_asks(work, catalog, hook, settings, count):
    project(work, {"hook": hook.channel()}, **settings)
    notify(work)
    catalog.start_thread("bob", "orders", "Hello @ann")
    assert len(notify(work)["sent"]) == count
    assert hook.titles() == ["bob started a thread on orders"] * count


def test_a_warning_names_who_has_no_address(work, catalog, told):
    catalog.follow("zed", "revenue")
    catalog.start_thread("bob", "revenue", "Hello")
    (warning,) = notify(work)["warnings"]
    assert warning == "These followers have no usable address, and are not told: zed."
