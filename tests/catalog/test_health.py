"""Health is derived: it always equals what its definition gives for the present state."""

import random

from click.testing import CliRunner

from ingest.catalog.index.assets import load_members
from ingest.cli import main
from ingest.model.registry import values_at
from ingest.sources.file import FileSource
from tests.catalog.test_upgrade import make_it_0001
from tests.support.monitored import result, when
from tests.support.seeds import each_seed
from tests.support.served import as_proposal
from tests.support.shop import CLEAN, FLOW, JOB, RAW, described, reads, shop
from tests.support.workspace import entry, step, urn

NAMES = [*"abcdefg"]
TABLES = [*map(urn, NAMES), urn("a", "dbt"), urn("d", "dbt")]
TESTS = [f"urn:li:assertion:t{number}" for number in range(3)]
INCIDENT = "urn:li:incident:i"
STEPS = 40


def having(work, state):
    hits = work.json("search", "--health", state, "--limit", 100)["hits"]
    assert {hit["health"] for hit in hits} <= {state}
    return sorted(hit["name"] for hit in hits)


def test_search_filters_by_health(anywhere):
    anywhere.replay([*shop(), described(urn("apart"))])
    assert having(anywhere, "failing") == []
    tests = result("unique", "shop.orders", when(0), "FAILURE")
    tests += result("accepted", "apart", when(0), "SUCCESS", severity="LOW")
    run = anywhere.replay(tests, name="tests")
    assert having(anywhere, "failing") == ["shop.orders"]
    assert having(anywhere, "warning") == ["apart"]
    assert having(anywhere, "upstream") == ["Finance", "Revenue by day", "shop.revenue", "sum_up"]
    assert having(anywhere, "healthy") == ["nightly", "shop.raw_orders"]
    assert "failing upstream" in anywhere.cli("search", "--filter", "health=Upstream").output
    assert "There are failing, warning" in anywhere.cli("search", "--health", "bad", code=2).output
    anywhere.rollback(run)
    assert having(anywhere, "upstream") == []


def test_health_comes_with_its_reasons(work):
    work.replay([*shop(), *result("unique", "shop.raw_orders", when(0), "FAILURE")])
    with work.open() as catalog:
        catalog.raise_incident("ann", FLOW, "Paused", "", "OPERATIONAL")
        raw, clean, job = map(catalog.health, (RAW, CLEAN, JOB))
    assert [(each.kind, each.urn) for each in raw.reasons] == [("test", "urn:li:assertion:unique")]
    assert (clean.state, clean.reasons) == ("upstream", [])
    assert [card.urn for card in clean.upstream] == [RAW]
    assert (job.state, [each.title for each in job.reasons]) == ("failing", ["Paused"])


def test_nothing_is_deleted_by_health(work):
    work.replay(shop())
    assert "derived" in work.cli("delete", "--filter", "health=healthy", "--yes", code=2).output


def test_an_upgraded_catalog_has_health(work):
    work.replay([*shop(), *result("unique", "shop.orders", when(0), "FAILURE")])
    make_it_0001(work, "DELETE FROM posting WHERE kind = '~health'")
    assert having(work, "failing") == ["shop.orders"]
    assert "Finance" in having(work, "upstream")


def random_entries(chance, number):
    entries = []
    for table in chance.sample(TABLES, chance.randint(3, 8)):
        entries += [described(table), reads(table, *chance.sample(TABLES, chance.randint(0, 2)))]
        if "dbt" in table and chance.random() < 0.7:
            twin = {"siblings": [urn(chance.choice("ad"))], "primary": False}
            entries.append(entry(table, "siblings", twin))
    ends = {way: chance.sample(TABLES, 1) for way in ("inputDatasets", "outputDatasets")}
    entries += [entry(JOB, "dataJobInputOutput", ends)] * chance.randint(0, 1)
    for test in chance.sample(range(3), chance.randint(0, 2)):
        verdict = chance.choice(["SUCCESS", "SUCCESS", "FAILURE", "ERROR", "INIT"])
        mild = chance.choice([{}, {"severity": "LOW"}])
        entries += result(f"t{test}", NAMES[test * 3], when(0) + number, verdict, **mild)
    if chance.random() < 0.3:
        stamp = {"time": 1, "actor": "urn:li:corpuser:ann"}
        status = {"state": chance.choice(["ACTIVE", "RESOLVED"]), "lastUpdated": stamp}
        info = {"type": "VOLUME", "entities": chance.sample([*TABLES, JOB], 1), "created": stamp}
        entries.append(entry(INCIDENT, "incidentInfo", info | {"status": status}))
    return entries


def act(work, chance, number):
    """Make one random change. Some are refused, such as a delete of what is not there."""
    kind = chance.choice(["run"] * 5 + ["delete", "delete", "rollback", "rollback", "restore"])
    if kind == "run" or not number:
        source = step("file", path=str(work.write("in.json", random_entries(chance, number))))
        words = ["run", "-c", work.recipe(source, name=chance.choice("xy")), "--allow-removals"]
    elif kind == "delete":
        how = chance.choice([[], ["--hard"]])
        words = ["delete", "--urn", chance.choice([*TABLES, *TESTS, JOB, INCIDENT]), *how, "--yes"]
    else:
        words = [kind, "--run-id", chance.choice(work.runs()[:5])["run_id"], "--yes"]
    done = CliRunner().invoke(main, [*map(str, ["--catalog", work.catalog, *words])])
    assert "--debug" not in done.output


def by_definition(catalog):
    """Return the health of the live tables and the job, from their aspects alone."""
    rows = catalog.rows([*TABLES, *TESTS, JOB, INCIDENT])
    live = catalog.aspects_of([r for r in rows.values() if r.exists and not r.removed], None)
    own, edges = {"failing": set(), "warning": set()}, set()
    for name, aspects in live.items():
        above = values_at(aspects, "upstreamLineage.upstreams.dataset")
        above = [*above, *values_at(aspects, "dataJobInputOutput.inputDatasets")]
        edges |= {(each, name) for each in above}
        edges |= {(name, each) for each in values_at(aspects, "dataJobInputOutput.outputDatasets")}
        if "ACTIVE" in values_at(aspects, "incidentInfo.status.state"):
            own["failing"].update(aspects["incidentInfo"]["entities"])
        if "assertionInfo" in aspects:
            events = catalog.series_pages([name], "assertionRunEvent", slice(5))[name]
            for event in [e for e in events if e["result"]["type"] != "INIT"][:1]:
                if event["result"]["type"] != "SUCCESS":
                    own["failing"].add(event["asserteeUrn"])
                elif "severity" in event["result"]:
                    own["warning"].add(event["asserteeUrn"])
    urns = {row.id: name for name, row in rows.items()}
    with catalog.database.reading() as connection:
        assets = load_members(connection, urns)
    shared = {(urns[id], urns[member]) for id, members in assets.items() for member in members}
    own = {state: on & {*live} for state, on in own.items()}
    own = {state: on | {b for a, b in shared if a in on} for state, on in own.items()}
    reached = {*own["failing"]}
    while more := {b for a, b in edges | shared if a in reached} - reached:
        reached |= more
    states = [*own.items(), ("upstream", reached), ("healthy", live)]
    return {
        rows[name].id: next(state for state, names in states if name in names)
        for name in live.keys() & {*TABLES, JOB}
    }


@each_seed(2)
def test_health_is_as_if_computed_afresh(work, seed, monkeypatch):
    # So that a run drops what it leaves out.
    monkeypatch.setattr(FileSource, "lists", True)
    chance, seen = random.Random(seed), set()
    for number in range(STEPS):
        act(work, chance, number)
        with work.open() as catalog:
            expected = by_definition(catalog)
            assert catalog.health_states(expected) == expected
        seen.update(expected.values())
    assert seen >= {"failing", "upstream", "healthy"}


def test_a_pushed_result_shows_in_graphql(work, api):
    work.replay([*shop(), *result("unique", "shop.orders", when(0), "SUCCESS")])
    _, failure = result("unique", "shop.orders", when(1), "FAILURE")
    api.post("/aspects?action=ingestProposal", {"proposal": as_proposal(failure)})
    query = (
        '{ search(filters: [{name: "health", values: ["failing"]}]) { entities { urn health } } }'
    )
    assert api.graphql(query)["search"]["entities"] == [{"urn": CLEAN, "health": "failing"}]
