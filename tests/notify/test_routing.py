"""Who is told of what."""

import pytest

from tests.support.monitored import DAY, at, loads, result, when
from tests.support.notifying import incident, notify, owned, project, report
from tests.support.workspace import entry, step

ANN, TEAM = "urn:li:corpuser:ann", "urn:li:corpGroup:finance"
TO_OWNERS = {"rules": [{"to": "owners"}], "email_channel": "mail"}


def screens(*names):
    return {name: {"terminal": True} for name in names}


def told(work):
    """Each message's recipient and the first word of its title."""
    return sorted(tuple(line.split(": ")[:2]) for line in notify(work)["sent"])


def with_email(address):
    return entry(ANN, "corpUserInfo", {"active": True, "email": address})


def test_a_first_call_tells_what_is_wrong_now_and_no_history(work):
    work.replay(owned("orders", "ann"))
    report(work, incident("Over"), incident("Lasting"))
    report(work, incident("Over", state="RESOLVED"))
    project(work, screens("screen"))
    (message,) = notify(work, "--dry-run")
    assert work.query("SELECT * FROM feed_reader") == []
    assert notify(work)["sent"] == [f"screen: {message['title']}"]
    assert "Lasting" in message["title"]
    assert told(work) == []


def test_a_late_source_is_one_message_with_all_it_hits_and_then_its_recovery(work):
    tables = [*owned("orders", "ann"), *owned("revenue", TEAM, reads=["orders"])]
    work.replay([*tables, *loads("orders", -3), *loads("revenue", -3, hour=3)])
    project(work, screens("screen"), portal="https://catalog.example")
    work.cli("monitor", *at(0, 12))
    output = work.cli("notify", "-c", ".").stdout
    assert output.count("To screen: Finding: ") == 1
    for part in (
        "Hits 1:\n  • revenue",
        "Owners: finance, ann",
        "ingest status",
        "/entity?urn=",
        "xpected",
    ):
        assert part in output

    work.replay([*tables, *loads("orders", 1), *loads("revenue", 1, hour=3)])
    work.cli("monitor", *at(1, 12))
    assert told(work) == [("screen", "Recovered")]


def test_rules_pick_by_kind_entity_and_pipeline(work):
    tables = [*owned("orders"), *owned("revenue", reads=["orders"]), *owned("other")]
    work.replay(tables)
    rules = [
        {"kinds": "Failed_Run", "to": "runs"},
        {"pipelines": "crm", "to": "crm"},
        {"kinds": ["finding"], "to": "findings"},
        {"match": {"name": "revenue"}, "to": "revenue"},
        {"match": {"name": "orders"}, "to": "revenue"},
    ]
    project(work, screens("runs", "crm", "findings", "revenue"), rules=rules)
    assert told(work) == []

    report(work, incident("Here"), incident("Elsewhere", "other"))
    assert told(work) == [("revenue", "Incident")]
    work.replay([*tables, *result("unique", "other", when(0), "FAILURE")])
    work.cli("monitor")
    assert told(work) == [("findings", "Failed test")]
    work.run(step("file", path=str(work.write("cut.json", "[{"))), name="crm", code=1)
    assert told(work) == [("crm", "Failed run"), ("runs", "Failed run")]
    work.replay(owned("leads"), name="crm")
    assert told(work) == [("crm", "Recovered"), ("runs", "Recovered")]


def test_a_rule_sees_what_a_large_problem_does_not_name(work):
    views = (f"CREATE VIEW t{number:03} AS SELECT id FROM orders;" for number in range(120))
    work.sql("CREATE TABLE orders (id);" + "".join(views))
    work.run(step("sqlite", path="shop.db"))
    work.replay(owned("other"), name="crm")
    rules = [
        {"match": {"name": ".*t119"}, "to": "last"},
        {"match": {"name": "other"}, "to": "other"},
        {"pipelines": "main", "kinds": "incident", "to": "main"},
    ]
    project(work, screens("last", "other", "main"), rules=rules)
    with work.open() as catalog:
        name = catalog.resolve("orders").split(",")[1]
    report(work, incident("Late", name))
    assert told(work) == [("last", "Incident"), ("main", "Incident")]
    work.run(step("file", path=str(work.write("cut.json", "[{"))), code=1)
    assert told(work) == [("last", "Failed run")]


def test_a_failed_test_is_told_once_with_or_without_a_monitor(work):
    project(work, screens("screen"))
    work.replay([*owned("orders"), *result("unique", "orders", when(0), "FAILURE")])
    assert told(work) == [("screen", "Failed test")]
    work.cli("monitor")
    assert told(work) == []
    work.replay([*owned("orders"), *result("unique", "orders", when(1), "SUCCESS")])
    assert told(work) == [("screen", "Recovered")]
    work.cli("monitor")
    assert told(work) == []


def test_a_missing_run_is_told_and_so_is_its_return(work):
    project(work, screens("screen"), rules=[{"kinds": "failed run", "to": "screen"}])
    for _ in range(8):
        work.replay(owned("orders"))
    earlier = f"{DAY} * (12 - number)"
    work.query(
        f"UPDATE run SET started_at = started_at - {earlier}, ended_at = ended_at - {earlier}"
    )
    assert told(work) == [("screen", "Missing run")]
    assert told(work) == []
    work.replay(owned("orders"))
    assert told(work) == [("screen", "Recovered")]


def test_a_dropped_column_and_a_sensitive_one_are_told(work):
    work.sql("CREATE TABLE a (id, name, total); CREATE VIEW b AS SELECT id FROM a")
    source = step("sqlite", path="shop.db")
    work.run(source)
    project(work, screens("screen"))
    told(work)
    work.sql("ALTER TABLE a DROP COLUMN total")
    work.run(source)
    assert told(work) == [("screen", "Breaking change (warning)")]
    work.run(source, step("add_column_tags", tags=["pii:name"], match={"column": "name"}))
    assert told(work) == [("screen", "Sensitive column")]


def test_each_owner_gets_one_email_and_the_recovery_goes_to_those_who_were_told(work, mail):
    people = [
        with_email("Ann@example.com"),
        entry(TEAM, "corpGroupInfo", {"email": "f@example.com"}),
    ]
    hit = owned("revenue", "ann", "ann@example.com", TEAM, "Bob", "cy", reads=["orders"])
    work.replay([*owned("orders", "ann"), *hit, *people])
    channels = {"mail": mail.channel(more="&cc=boss@example.com")} | screens("chat")
    project(work, channels, **TO_OWNERS, owners={"bob": ["chat", "b@example.com"]})
    report(work, incident("Late"))
    assert notify(work)["warnings"] == [
        "These owners have no usable address, and are not told: cy."
    ]
    addresses = [["ann@example.com"], ["b@example.com"], ["f@example.com"]]
    assert sorted(message.envelope for message in mail.got) == addresses

    work.replay([*owned("orders", "dan@example.com"), *owned("revenue"), *people])
    report(work, incident("Late", state="RESOLVED"))
    assert ("chat", "Recovered") in told(work)
    assert sorted(message.envelope for message in mail.got[3:]) == addresses


def test_an_owner_who_is_on_the_channel_gets_no_second_email(work, mail):
    work.replay([*owned("orders", "ann"), with_email("team@example.com")])
    project(
        work, {"mail": mail.channel()}, rules=[{"to": ["mail", "owners"]}], email_channel="mail"
    )
    report(work, incident("Late"))
    assert told(work) == [("mail", "Incident")]


@pytest.mark.parametrize(
    "address",
    [
        "a@example.com, b@example.com",
        "a@example.com\r\nBcc: b@example.com",
        "a@example.com?bcc=b@example.com&smtp=127.0.0.1",
        "Ann <a@example.com>",
        "b%example.org@example.com",
    ],
)
def test_what_is_not_one_plain_address_goes_to_the_fallback(work, mail, address):
    work.replay([*owned("orders", "ann"), with_email(address)])
    project(work, {"mail": mail.channel()} | screens("rest"), **TO_OWNERS, fallback="rest")
    report(work, incident("Late"))
    assert told(work) == [("rest", "Incident")]
    assert mail.got == []


def test_a_problem_for_nobody_is_reported_once_and_told_when_it_can_be(work, mail):
    work.replay(owned("orders", "ann"))
    project(work, {"mail": mail.channel()}, **TO_OWNERS)
    report(work, incident("Late"))
    assert "has no owner who can be told" in notify(work)["warnings"][-1]
    assert notify(work)["warnings"] == []
    work.replay([*owned("orders", "ann"), with_email("ann@example.com")])
    assert told(work) == [("ann@example.com (mail)", "Incident")]


def test_a_refused_address_holds_up_no_other_and_is_left_when_mended(work, mail):
    mail.refuse = lambda message: 550 if message.envelope == ["an@example.com"] else None
    work.replay([*owned("orders", "ann", "bob@example.com"), with_email("an@example.com")])
    project(work, {"mail": mail.channel()}, **TO_OWNERS)
    report(work, incident("Late"))
    assert len(notify(work, code=3)["sent"]) == 1
    work.replay([*owned("orders", "ann", "bob@example.com"), with_email("ann@example.com")])
    assert told(work) == [("ann@example.com (mail)", "Incident")]


def test_a_prune_past_the_reader_is_reported_and_it_goes_on(work):
    work.replay(owned("orders"))
    project(work, screens("screen"))
    report(work, incident("Old"))
    told(work)
    report(work, incident("Old", state="RESOLVED"))
    report(work, incident("New"))
    work.replay(owned("orders", "ann"))
    work.cli("prune", "--history", "0 minutes", "--yes")
    outcome = notify(work)
    assert "pruned" in outcome["warnings"][0]
    assert sorted(line.split(": ")[1] for line in outcome["sent"]) == ["Incident", "Recovered"]
    assert notify(work) == {"sent": [], "waiting": 0, "errors": [], "warnings": []}
