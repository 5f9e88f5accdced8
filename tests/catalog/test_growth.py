"""The work of a write and of its rollback does not grow with history, and checkpoints are exact."""

from random import Random

import pytest
from msgspec.json import decode, encode
from pyroaring import BitMap
from sqlalchemy import Pool, event

from benchmarks import history
from ingest import WorkUnit
from ingest.catalog import LocalCatalog, Origin, prepare_push
from ingest.catalog.replay.checkpoint import checkpoint_of
from ingest.catalog.replay.fold import fold
from ingest.catalog.replay.history import Checkpoint, Past
from ingest.catalog.replay.statement import LiveRuns, Span, Statement
from ingest.catalog.store.opening import open_database
from ingest.io.times import DAY
from ingest.model.builtin import BUILT_IN_TYPES
from ingest.model.observation import UNDATED, Observation
from tests.support.workspace import Workspace, urn

# The shorter history fills what a write reads by design, such as a job's last three days.
LENGTHS = {"hours of an OpenLineage job": (78, 156)}


@pytest.fixture
def sqlite_steps():
    """Returns how much SQLite has done so far, in tens of its instructions."""
    count = [0]

    def step():
        count[0] += 1

    def watch(connection, _):
        connection.set_progress_handler(step, 10)

    event.listen(Pool, "connect", watch)
    yield lambda: count[0]
    event.remove(Pool, "connect", watch)


@pytest.mark.parametrize("name", history.WORKLOADS)
def test_the_database_reads_no_more_after_a_longer_history(
    tmp_path, monkeypatch, sqlite_steps, name
):
    monkeypatch.setattr(history, "TABLES", 3)
    monkeypatch.setattr(history, "SAMPLES", 6)
    workload, lengths = history.WORKLOADS[name][0], LENGTHS.get(name, (12, 42))
    writing, undoing = history.growth(lambda n: str(tmp_path / n), workload, lengths, sqlite_steps)
    assert writing < 1.1
    assert undoing < 1.15


def test_a_request_reads_no_more_late_in_a_long_run(tmp_path, monkeypatch, sqlite_steps):
    monkeypatch.setattr(history, "TABLES", 3)
    work = Workspace(tmp_path)
    with (
        LocalCatalog(open_database(work.catalog, create=True)) as catalog,
        history.pushes(catalog, changing=True, run_id="endless") as push,
    ):
        steps = []
        for number in range(97):
            push(number)
            steps.append(sqlite_steps())
    assert steps[96] - steps[84] < 1.1 * (steps[24] - steps[12])


@pytest.mark.parametrize("name", ["old", "new"])
def test_a_push_reads_no_more_long_after_a_rename(tmp_path, sqlite_steps, name):
    work = Workspace(tmp_path)
    with LocalCatalog(open_database(work.catalog, create=True)) as catalog:

        def push(table, number):
            unit = WorkUnit(urn(table), {"datasetProperties": {"description": str(number)}})
            origin = Origin("job", None, None, "a test")
            catalog.push([prepare_push(origin, [unit], catalog.types())])
            return sqlite_steps()

        push("old", 0)
        push("new", 0)
        catalog.move("ann", urn("old"), urn("new"))
        steps = [push(name, number) for number in range(97)]
    assert steps[96] - steps[84] < 1.1 * (steps[24] - steps[12])
    assert work.get(urn("new"))["datasetProperties"]["description"] == "96"


def test_identical_pushes_share_their_rows_and_each_still_rolls_back(work):
    work.replay([])
    with work.open() as catalog, history.pushes(catalog, changing=False) as push:
        before = work.export()
        ids = [push(number) for number in range(8)]
        after = work.export()
        assert work.query("SELECT count(*) FROM statement WHERE writer = 'job'") == [(20,)]
        for run_id in ids:
            assert work.export() == after
            catalog.switch(run_id, live=False)
        assert work.export() == before


def test_the_first_of_many_runs_rolls_back_and_few_checkpoints_are_kept(work, monkeypatch):
    monkeypatch.setattr(history, "TABLES", 1)
    work.replay([])
    with work.open() as catalog, history.pushes(catalog, changing=True) as push:
        before = work.export()
        first, *_ = [push(number) for number in range(50)]
        after = work.export()
        assert work.query("SELECT count(*) FROM checkpoint") == [(4,)]
        catalog.switch(first, live=False, and_later=True)
        assert work.export() == before
        catalog.switch(first, live=True)
        assert work.export() == after


class Bodies(dict):
    types = BUILT_IN_TYPES

    def put(self, body):
        self[digest := encode(body, order="sorted").decode()] = body
        return digest


def random_observation(rng, bodies, today, undated):
    edges = [{"dataset": urn(rng.choice("abc")), "type": "TRANSFORMED", "query": "urn:li:query:q"}]
    aspect, body = rng.choice(
        [("upstreamLineage", {"upstreams": edges})] * 3
        + [("upstreamLineage", {}), ("queryProperties", {"name": rng.choice("12")})]
    )
    time = UNDATED if rng.random() < undated else rng.randint(max(1, today - 9), today) * DAY // 4
    cause = rng.choice(["", "p", "q"]) if aspect == "upstreamLineage" else ""
    supersedes, drops = rng.random() < 0.2, not body and rng.random() < 0.5
    return Observation(aspect, bodies.put(body), time, supersedes, cause, rng.randint(0, 1), drops)


def random_schema(rng, bodies):
    fields = [
        {"fieldPath": name, "type": {}, "nativeDataType": "int", "description": rng.choice("1112")}
        for name in "xyz"[: rng.choice([2, 3, 3])]
    ]
    return bodies.put({"fields": fields, "primaryKeys": [rng.choice("xxxy")]})


@pytest.mark.parametrize("undated", [0, 0.03])
def test_a_replay_from_a_checkpoint_equals_one_from_the_start(undated):
    """For what the naive replay does not know: columns, rereadings, and logs without times."""
    resumed = 0
    for seed in range(60):
        rng, bodies, saved = Random(seed), Bodies(), Past({}, []).checkpoint
        spans = {"one": [], "two": []}
        runs = dict.fromkeys(spans, LiveRuns(BitMap(), BitMap()))
        for seq in range(1, 30):
            writer = rng.choice([*spans])
            seen = [random_observation(rng, bodies, seq, undated) for _ in range(2)]
            aspects = {"schemaMetadata": random_schema(rng, bodies)} if rng.random() < 0.7 else {}
            spans[writer].append(Span(seq, seq + 1, Statement(aspects, observed=seen)))
            lifetime = rng.choice([1, 1, 1, 1, 2]) * DAY
            runs[writer] = runs[writer].followed_by(seq, False, seq * DAY // 4, lifetime)
            whole, recent = Past(spans, []), Past(spans, [], saved)
            state = expected = fold(urn("t"), whole, runs, bodies)
            if recent.is_sufficient(runs):
                state = fold(urn("t"), recent, runs, bodies)
                resumed += 1
            assert state.aspects == expected.aspects, (seed, seq)
            assert state.listings[writer].oldest == expected.listings[writer].oldest
            if rng.random() < 0.5:
                made = checkpoint_of(state, seq, 1, runs, bodies, set())
                saved = decode(encode(made), type=Checkpoint)
    assert resumed > 1000


@pytest.mark.parametrize("field", ["upstreams", "fineGrainedLineages"])
def test_a_repeat_that_keeps_part_of_its_lineage_changes_nothing_after_a_checkpoint(field):
    bodies, column = Bodies(), f"urn:li:schemaField:({urn('elsewhere')},id)"
    lineage = {
        "upstreams": [{"dataset": urn("a"), "type": "TRANSFORMED"}],
        "fineGrainedLineages": [{"upstreams": [column]}],
    }
    aspects, keeps = {"upstreamLineage": bodies.put(lineage)}, [("upstreamLineage", field)]
    spans = {"one": [Span(1, None, Statement(aspects, lists=True, replaces=True, keeps=keeps))]}
    once, twice = ({"one": LiveRuns(BitMap(seqs), BitMap())} for seqs in ([1], [1, 2]))
    saved = checkpoint_of(fold(urn("t"), Past(spans, []), once, bodies), 1, 1, once, bodies, set())
    assert fold(urn("t"), Past(spans, []), twice, bodies).aspects == aspects
    assert fold(urn("t"), Past(spans, [], saved), twice, bodies).aspects == aspects
