"""Holds the assets in the index to a fresh computation, through random histories."""

import random
from collections import defaultdict

from pyroaring import BitMap
from sqlalchemy import delete, select

from ingest.catalog.index.assets import ASSET, HAS_SIBLING, PLACE, REPRESENTED, load_members
from ingest.catalog.index.current import by_id
from ingest.catalog.index.entries import INHERITED, SHARED, STATE
from ingest.catalog.index.writer import Indexer
from ingest.catalog.read.cards import bodies_of
from ingest.catalog.store.bodies import Bodies
from ingest.catalog.store.tables import derived, entity, posting
from ingest.model.registry import values_at
from ingest.sources.file import FileSource
from tests.support import shop
from tests.support.seeds import each_seed
from tests.support.workspace import entry, step, urn

TABLES = [urn("db.a", "postgres"), urn("db.b", "postgres"), urn("db.a", "hive")]
NODES = [urn("db.a", "dbt"), urn("db.s.b", "dbt"), urn("db.c", "dbt")]
ALL = TABLES + NODES
WORDS = ["red", "green", "blue"]
STEPS = 30


def said_of(chance, name):
    """Return what one run says of an entity."""
    others = chance.sample(ALL, chance.choice([1, 1, 2]))
    tags = [{"tag": f"urn:li:tag:{chance.choice(WORDS)}"}]
    some = [
        shop.described(name, chance.choice(WORDS)),
        shop.schema(name, *chance.sample(WORDS, 2)),
        entry(name, "globalTags", {"tags": tags}),
        entry(name, "siblings", {"siblings": others, "primary": False}),
        entry(name, "container", {"container": "urn:li:container:box"}),
    ]
    return chance.sample(some, chance.randint(1, 4))


def act(work, chance, runs):
    """Make one random change. Many are refused, such as an edit of what is not there."""
    name, word = chance.choice(ALL), chance.choice(WORDS)
    kind = chance.choice(["run"] * 4 + ["edit"] * 2 + ["delete", "rollback", "restore"])
    if kind == "run" or not runs:
        names = chance.sample(ALL, chance.randint(2, 6))
        path = work.write("in.json", [each for n in names for each in said_of(chance, n)])
        source = step("file", path=str(path))
        recipe = work.recipe(source, name=chance.choice(["one", "two"]))
        words = ["run", "-c", recipe, "--allow-removals"]
    elif kind == "edit":
        how = [["--add-owner", word], ["--remove-tag", word], ["--column", word, "--add-tag", "x"]]
        words = ["edit", name, *chance.choice(how)]
    elif kind == "delete":
        words = ["delete", name, "--yes", *["--hard"] * chance.randint(0, 1)]
    else:
        words = [kind, "--run-id", chance.choice(runs), "--yes"]
    work.cli(*words, code=Allowed((0,) if words[0] == "run" else (0, 1, 2)))


class Allowed(tuple):
    """Equals any of some exit codes."""

    __hash__ = tuple.__hash__

    def __eq__(self, code):
        return code in self


def postings(connection):
    """Return each entity's said terms, and those with the origin `SHARED`."""
    said, shared = defaultdict(set), defaultdict(set)
    for kind, value, origin, _, data in connection.execute(select(posting)):
        for id in BitMap.deserialize(data) if origin != INHERITED else ():
            (shared if origin == SHARED else said)[id].add((kind, value))
    return said, shared


def state(connection):
    rows = connection.execute(select(derived).where(derived.c.kind == ASSET))
    return sorted(map(tuple, rows)), postings(connection)[1]


def check_by_definition(connection):
    """Check the members and their terms against the aspects, and return the number of assets."""
    rows = by_id(connection, connection.scalars(select(entity.c.id)).all())
    live = {r.urn: id for id, r in rows.items() if r.urn in ALL and r.exists and not r.removed}
    bodies = bodies_of(connection, rows.values(), ["siblings"])
    pairs = {
        pair
        for one, aspects in bodies.items()
        for other in values_at(aspects, "siblings.siblings")
        for pair in ((one, other), (other, one))
        if one != other and one in live and other in live
    }
    members, (said, shared) = load_members(connection, rows), postings(connection)
    assets = {tuple(ids) for ids in members.values()}
    assert {id: ids for ids in assets for id in ids} == {i: (*m,) for i, m in members.items()}
    assert {*members} <= {*live.values()}
    for one, other in pairs:
        is_together = live[other] in members.get(live[one], ())
        # A node that is built in two warehouses belongs to the table of just one.
        has_a_table = [rows[members.get(live[n], [live[n]])[0]].urn in TABLES for n in (one, other)]
        assert is_together or (all(has_a_table) and {one, other} & {*NODES})
    for first, *others in assets:
        urns = [rows[id].urn for id in (first, *others)]
        assert urns[0] == min(urns, key=lambda name: (name in NODES, name))
        assert all(any((one, other) in pairs for other in urns) for one in urns)
        expected = set().union(*(said[id] for id in others))
        expected -= {(STATE, "live"), ("type", "dataset")}
        assert {t for t in shared[first] if t[0] != PLACE} == expected | {(STATE, HAS_SIBLING)}
    hidden = {id for id, terms in shared.items() if (STATE, REPRESENTED) in terms}
    assert hidden == {id for ids in assets for id in ids[1:]}
    return len(assets)


@each_seed(2)
def test_assets_are_as_if_computed_afresh(work, seed, monkeypatch):
    # So that a run drops what it leaves out.
    monkeypatch.setattr(FileSource, "lists", True)
    chance, runs, assets = random.Random(seed), [], 0
    for _ in range(STEPS):
        act(work, chance, runs)
        with work.open() as catalog, catalog.database.writing() as connection:
            assets += check_by_definition(connection)
            kept, attempt = state(connection), connection.begin_nested()
            connection.execute(delete(derived).where(derived.c.kind == ASSET))
            connection.execute(delete(posting).where(posting.c.origin == SHARED))
            indexer = Indexer(connection, Bodies(connection))
            indexer.derive_all()
            indexer.flush()
            assert state(connection) == kept
            attempt.rollback()
        runs = [run["run_id"] for run in work.runs()]
    assert assets > STEPS / 3
