"""Each problem is told once and ends once, whatever ends it and whatever is pruned meanwhile."""

import pytest

from tests.support.monitored import result, table, when
from tests.support.notifying import incident, notify, owned, project, report
from tests.support.problems import fail, publish
from tests.support.served import as_proposal
from tests.support.shop import RAW, downstream_of_raw, schema, shop
from tests.support.workspace import entry, urn


def listen(work, *names, **settings):
    project(work, {name: {"terminal": True} for name in names or ["screen"]}, **settings)
    notify(work)


def labels(work):
    return [line.split(": ")[1] for line in notify(work)["sent"]]


def recipients(work):
    return sorted(line.split(": ")[0] for line in notify(work)["sent"])


def drop_amount(work):
    return publish(work, [schema(RAW, "id", "note"), *downstream_of_raw()])


def prune(work):
    work.cli("prune", "--history", "0 minutes", "--yes")


@pytest.mark.parametrize("words", [["retire", "main"], ["rename", "main", "other"]])
def test_a_failing_pipeline_that_is_ended_is_closed(work, words):
    work.replay(shop())
    listen(work)
    fail(work)
    assert labels(work) == ["Failed run"]
    work.cli("pipeline", *words, "--yes")
    assert notify(work)["sent"] == ["screen: Closed: The pipeline main failed"]
    assert labels(work) == []


def test_a_partial_pipeline_that_fails_has_not_recovered(work):
    work.replay([*shop(), {"entityUrn": "nonsense"}], code=3)
    listen(work)
    fail(work)
    assert labels(work) == ["Failed run"]
    work.replay(shop())
    assert labels(work) == ["Recovered"]


def test_pipelines_that_fail_with_one_error_are_one_message(work):
    work.replay(shop())
    listen(work)
    for name in "abc":
        fail(work, name)
    output = work.cli("notify", "-c", ".").stdout
    assert output.count("To screen") == 1
    assert "Pipelines: a, b, c" in output
    for name in "abc":
        work.replay(table(name), name=name)
    assert notify(work)["sent"] == ["screen: Recovered: 3 pipelines publish again"]


def test_a_column_that_comes_back_is_a_recovery_each_time(work):
    publish(work, shop())
    listen(work)
    for _ in range(2):
        drop_amount(work)
        assert labels(work) == ["Breaking change"]
        publish(work, shop())
        assert labels(work) == ["Recovered"]
    with work.open() as catalog:
        assert [each.resolved for each in catalog.news(None).problems] == [False, True] * 2


def test_a_breaking_change_recovers_once_all_of_it_is_back(work):
    publish(work, [*table("a"), *table("b"), *table("c")])
    listen(work)
    publish(work, table("c"))
    assert labels(work) == ["Breaking change (warning)"]
    publish(work, [*table("a"), *table("c")])
    assert labels(work) == []
    publish(work, [*table("a"), *table("b"), *table("c")])
    assert labels(work) == ["Recovered"]


def test_a_rollback_is_no_recovery(work):
    publish(work, shop())
    listen(work)
    runs = drop_amount(work), report(work, incident("Short", "shop.orders"))
    assert labels(work) == ["Breaking change", "Incident"]
    for run in runs:
        work.rollback(run)
    assert labels(work) == ["Closed", "Closed"]


@pytest.mark.parametrize("readers", [0, 120])
def test_a_change_to_several_tables_meets_only_the_rules_that_it_should(work, readers):
    below = [each for number in range(readers) for each in table(f"r{number:03}", "a")]
    work.replay([*below, *table("other")], name="readers")
    publish(work, [schema(urn(name), "id", "total") for name in "abc"])
    names = ["b", "c", "r119", "other"]
    listen(work, *names, rules=[{"match": {"name": f"{name}$"}, "to": name} for name in names])
    publish(work, [schema(urn(name), "id") for name in "ab"])
    assert recipients(work) == ["b", "c", "r119"][: 3 if readers else 2]


def test_an_incident_meets_a_rule_by_any_of_its_entities(work):
    work.replay([*table("orders"), *table("other")])
    listen(work, rules=[{"match": {"name": "other"}, "to": "screen"}])
    stamp = {"time": 1, "actor": "urn:li:corpuser:ann"}
    info = {"type": "VOLUME", "entities": [urn("orders"), urn("other")], "created": stamp}
    info["status"] = {"state": "ACTIVE", "lastUpdated": stamp}
    report(work, entry("urn:li:incident:a", "incidentInfo", info))
    assert labels(work) == ["Incident"]


@pytest.mark.parametrize("is_read_between", [False, True])
def test_a_push_of_several_requests_reaches_each_owner_once(work, api, is_read_between):
    def push(*entries):
        for each in entries:
            proposal = as_proposal(each) | {"systemMetadata": {"runId": "sync-1"}}
            api.post("/aspects?action=ingestProposal", {"proposal": proposal})

    work.replay([*owned("a", "ann"), *owned("b", "bob")])
    listen(work, "ann", "bob", rules=[{"to": "owners"}], owners={"ann": "ann", "bob": "bob"})
    push(entry(urn("a"), "status", {"removed": True}))
    told = recipients(work) if is_read_between else []
    push(entry(urn("b"), "status", {"removed": True}))
    assert told + recipients(work) == ["ann", "bob"]
    assert len(work.json("status")) == 1


def test_a_prune_repeats_no_incident_and_loses_no_recovery(work):
    work.replay(owned("orders"))
    listen(work)
    report(work, incident("Short"))
    work.replay([*owned("orders"), *result("unique", "orders", when(0), "FAILURE")])
    work.cli("monitor")
    assert labels(work) == ["Incident", "Failed test"]
    report(work, incident("Very short", id="Short"))
    work.replay(owned("other"), name="crm")
    assert labels(work) == []
    prune(work)
    assert labels(work) == []
    assert all(each["told"] for each in work.json("status"))
    report(work, incident("Short", state="RESOLVED"))
    work.replay([*owned("orders"), *result("unique", "orders", when(1), "SUCCESS")])
    work.cli("monitor")
    assert labels(work) == ["Recovered", "Recovered"]


def test_a_prune_neither_ends_nor_repeats_a_failure(work):
    work.replay(owned("orders"))
    listen(work)
    fail(work)
    work.replay(owned("other"), name="crm")
    assert labels(work) == ["Failed run"]
    prune(work)
    assert labels(work) == []
    fail(work)
    assert labels(work) == []
    work.replay(owned("orders"))
    assert labels(work) == ["Recovered"]
