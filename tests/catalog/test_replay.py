"""The law: the catalog equals a replay of every run that is not rolled back."""

import copy
import dataclasses
from collections import Counter
from functools import partial
from random import Random
from unittest.mock import patch

import pytest
from msgspec.json import encode
from sqlalchemy import func, select

from ingest import Config, IngestError, Record, Source, Transformer, WorkUnit, column, dataset
from ingest.api.config import StatefulIngestion
from ingest.api.context import Context
from ingest.api.errors import NotFoundError
from ingest.api.run import Run
from ingest.catalog.curate.delete import DeleteRequest
from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.read.entities import export_records, get_entity
from ingest.catalog.replay import checkpoint, claim, fold, merge, observed, pruning
from ingest.catalog.store import past, tables
from ingest.catalog.store.runs import next_seq
from ingest.catalog.write import apply, publish, undo
from ingest.catalog.write.push import Origin, prepare_push
from ingest.io.times import DAY
from ingest.model.observation import Observation
from ingest.pipeline.boundary import decode_unit
from ingest.pipeline.recipe import Recipe, Step
from ingest.pipeline.report import Report
from ingest.pipeline.runner import Runner
from ingest.sinks.catalog import CatalogSink, CatalogSinkConfig
from tests.catalog import naive
from tests.support.seeds import each_seed
from tests.support.workspace import Workspace, urn

TAGS = [f"urn:li:tag:{name}" for name in "xyz"]
DATASETS = [urn(name) for name in "abc"]
NAMES = [*DATASETS, TAGS[0]]
WRITERS = {"lister1": True, "lister2": True, "events1": False, "events2": False}
LOGS = ["log1", "log2"]
UPSTREAMS = [urn(name) for name in "uv"]
SERIES = "datasetUsageStatistics"
STEPS = 70


def random_said(rng, listing):
    said = naive.Said()
    if rng.random() < 0.6:
        said.tags = rng.sample(TAGS, rng.randint(0, 2))
    if rng.random() < 0.7:
        keys = rng.sample(["description", "team", "tier"], rng.randint(0, 3))
        said.properties = {key: rng.choice("12") for key in keys}
    if rng.random() < (0.1 if listing else 0.3):
        said.removed = rng.random() < 0.5
    if rng.random() < 0.3:
        said.profiles = {rng.randint(1, 2): rng.randint(1, 2)}
    if listing:
        said.keep_tags, said.keep_description = rng.random() < 0.2, rng.random() < 0.2
    elif rng.random() < 0.4:
        verbs = rng.choices(["add", "add", "remove", "create", "delete"], k=rng.randint(1, 3))
        said.changes = [(verb, rng.choice(TAGS)) for verb in verbs]
    if said.tags is None and not said.changes and said.properties is None:
        said.properties = {}
    if listing and rng.random() < 0.2:
        said.annotates, said.removed, said.keep_tags, said.keep_description = (
            True,
            None,
            False,
            False,
        )
    elif not listing and said.tags is None and not said.changes and rng.random() < 0.5:
        said.added_tag = rng.choice(TAGS)
    return said


def random_write(rng, today):
    day, kind = rng.randint(max(1, today - 6), today), rng.random()
    if kind < 0.2:
        return naive.Write(day, None, drops=kind < 0.1)
    return naive.Write(day, rng.choice(UPSTREAMS), supersedes=kind < 0.35)


def observation_of(write):
    edges = [{"dataset": write.upstream, "type": "TRANSFORMED"}]
    body = {"upstreams": edges} if write.upstream else {}
    time = write.day * DAY
    return Observation("upstreamLineage", body, time, write.supersedes, drops=write.drops)


def unit_of(name, said):
    unit = WorkUnit(name, annotates=said.annotates)
    if said.tags is not None:
        unit.aspects["globalTags"] = {"tags": [{"tag": tag} for tag in said.tags]}
    if said.properties is not None:
        custom = dict(said.properties)
        body = {"description": custom.pop("description", None), "customProperties": custom}
        unit.aspects["datasetProperties"] = body
    if said.removed is not None:
        unit.aspects["status"] = {"removed": said.removed}
    if said.columns:
        columns = [column(each, "string") for each in said.columns]
        schema = dataset("sqlite", "any", columns=columns).aspects["schemaMetadata"]
        unit.aspects["schemaMetadata"] = schema
        unit.system_id, unit.column_ids = said.id, said.columns
    unit.renamed_from = said.renamed_from
    for time, rows in said.profiles.items():
        unit.add(Record(SERIES, {"timestampMillis": time, "totalSqlQueries": rows}))
    for verb, tag in said.changes:
        operation = {"op": verb, "path": f"/tags/{tag}", "value": {"tag": tag}}
        bodies = {"create": ({"tags": [{"tag": tag}]}, "CREATE"), "delete": (None, "DELETE")}
        unit.add(Record("globalTags", *bodies.get(verb, ([operation], "PATCH"))))
    return unit


def plain(aspects):
    state = {}
    if "globalTags" in aspects:
        state["tags"] = [tag["tag"] for tag in aspects["globalTags"]["tags"]]
    if "datasetProperties" in aspects:
        body = dict(aspects["datasetProperties"])
        state["properties"] = body.pop("customProperties") | body
    if "editableDatasetProperties" in aspects:
        state["described"] = aspects["editableDatasetProperties"]["description"]
    if "editableSchemaMetadata" in aspects:
        notes = aspects["editableSchemaMetadata"]["editableSchemaFieldInfo"]
        state["columns"] = {note["fieldPath"]: note["description"] for note in notes}
    if "upstreamLineage" in aspects:
        state["upstreams"] = [edge["dataset"] for edge in aspects["upstreamLineage"]["upstreams"]]
    if "status" in aspects:
        state["removed"] = aspects["status"]["removed"]
    return state


class Scripted(Source):
    def __init__(self, run):
        super().__init__(Config())
        self.run, self.lists, self.found_state = run, run.listing, None

    def read(self, ctx):
        self.found_state = dict(ctx.state) if self.run.state is not None else None
        if self.run.state is not None:
            ctx.state.update(self.run.state)
        for name in self.run.spared:
            ctx.keep(name)
        for name, said in self.run.entities.items():
            if said.keep_tags:
                ctx.keep(name, aspect="globalTags")
            if said.keep_description:
                ctx.keep(name, aspect="datasetProperties", field="description")
            yield unit_of(name, said)
        if self.run.newest_event:
            ctx._note_log(self.run.newest_event * DAY, naive.LIFETIME_DAYS * DAY)
        for name, writes in self.run.observed.items():
            yield WorkUnit(name, annotates=True, _observed=[*map(observation_of, writes)])


class Tagger(Transformer):
    def __init__(self, run):
        super().__init__(Config())
        self.run = run

    def transform(self, unit, ctx):
        unit.add_tags(*filter(None, [self.run.entities.get(unit.urn, naive.Said()).added_tag]))
        return unit


class World:
    def __init__(self, location, seed):
        self.location, self.rng, self.runs, self.past = str(location), Random(seed), [], {}
        self.catalog, self.scripts, self.ends, self.pushed = None, {}, [], {}
        self.datasets, self.names = DATASETS, NAMES

    def replayed(self):
        """The runs, as the naive replay is to read them."""
        return self.runs

    def expected(self):
        return naive.replay(self.runs)

    def step(self, number):
        self.choose(number)
        self.catalog = self.catalog or Workspace(None, self.location).open()
        with self.catalog.database.reading() as connection:
            ended_at = connection.scalar(select(func.max(tables.run.c.ended_at)))
        self.ends += [ended_at] * (len(self.runs) - len(self.ends))
        self.compare()

    def choose(self, number):
        dice = self.rng.random() if self.runs else 1
        if dice < 0.25:
            self.switch(number)
        elif dice < 0.43:
            self.act()
        elif dice < 0.47:
            self.prune()
        elif dice < 0.55:
            self.change_pipeline()
        elif dice < 0.63:
            self.push(number)
        elif dice < 0.73:
            self.log(number)
        else:
            self.run(number)

    def log(self, number):
        rng, today = self.rng, 1 + number // 3
        observed = {
            name: [random_write(rng, today) for _ in range(rng.randint(1, 2))]
            for name in rng.sample(self.datasets, rng.randint(1, 2))
        }
        nothing_else = False, False, {}, set(), None
        self.carry_out(
            naive.Published(f"run-{number}", rng.choice(LOGS), *nothing_else, observed, today)
        )

    def push(self, number):
        """One request or two, by a writer that may also have runs. Some repeat its last one."""
        writer = self.rng.choice(["pusher", "events1", "lister1"])
        for _ in range(self.rng.randint(1, 2)):
            entities = {
                name: random_said(self.rng, False) for name in self.rng.sample(self.names, 2)
            }
            for said in entities.values():
                said.added_tag = None
            if self.rng.random() < 0.4:
                entities = copy.deepcopy(self.pushed.get(writer, entities))
            self.pushed[writer] = copy.deepcopy(entities)
            self.send(
                naive.Published(f"push-{number}", writer, False, False, entities, set(), None)
            )

    def send(self, run):
        ctx = Context(Run("", run.writer))
        units = [
            decode_unit(n, [encode(unit_of(n, said))], ctx) for n, said in run.entities.items()
        ]
        origin = Origin(run.writer, run.id, None, "a test")
        self.catalog.push([prepare_push(origin, units, ctx.types)])
        self.runs.append(run)

    def change_pipeline(self):
        rng = self.rng
        pairs = [["lister1", "lister2"], ["events1", "events2"], LOGS, [*WRITERS, *LOGS, "pusher"]]
        old, new = rng.sample(rng.choice(pairs), 2)
        active = {each.pipeline for each in self.catalog.pipelines() if each.status == "active"}
        if old not in active:
            return
        if rng.random() < 0.7:
            change = partial(self.catalog.rename_pipeline, "ann", old, new)
            act = naive.Act("", new, "rename", old, newest_event=naive.newest_event(self.runs, old))
        else:
            change = partial(self.catalog.retire_pipeline, "ann", old)
            act = naive.Act("", old, "retire", old)
        preview, done = change(dry_run=True), change()
        assert preview.changes == done.changes
        self.runs.append(dataclasses.replace(act, id=done.run_id))

    def run(self, number):
        rng = self.rng
        writer = rng.choice([*WRITERS, "lister1"])
        listing = WRITERS[writer]
        own = [run for run in self.runs if run.writer == writer and run.entities]
        entities = self.scripts.setdefault(writer, {})
        for name in rng.sample(self.names, rng.choice([0, 0, 1, 1, 2, 4]) if own else 3):
            entities[name] = random_said(rng, listing)
            if rng.random() < 0.35:
                del entities[name]
        # What a run spares is decided when it runs, among all that its writer has ever listed.
        known = {name for run in own if run.listing or run.stateful for name in run.entities}
        spared = {name for name in sorted(known - entities.keys()) if rng.random() < 0.25}
        state = {"mark": number} if rng.random() < 0.5 else None
        stateful = rng.random() < (0.8 if listing else 0.15)
        run = naive.Published(
            f"run-{number}", writer, listing, stateful, copy.deepcopy(entities), spared, state
        )
        self.carry_out(run)

    def carry_out(self, run):
        before = self.expected()[0]
        preview, source = self.publish(run, dry_run=True)
        outcome, source = self.publish(run, dry_run=False)
        assert preview == outcome
        assert source.found_state in (None, naive.state_of(self.runs, run.writer))
        self.runs.append(run)
        after = self.expected()[0]
        differing = [name for name in self.names if before.get(name) != after.get(name)]
        assert outcome.added + outcome.changed + outcome.removed == len(differing)

    def publish(self, run, dry_run):
        source, sink = Scripted(run), CatalogSink(CatalogSinkConfig(url=self.location))
        stateful = StatefulIngestion(enabled=run.stateful)
        tagger = Step("transformer", "tagger", Tagger(run))
        steps = Step("source", "scripted", source), [tagger], Step("sink", "catalog", sink)
        report = Report(dry_run=dry_run)
        recipe = Recipe(*steps, run.writer, None, True, run.id, stateful, [])
        Runner(recipe, report, allow_removals=True).run()
        assert report.exit_code == 0, report.traceback or report.as_json()
        return report.outcome, source

    def switch(self, number):
        index = self.rng.randrange(
            max(0, len(self.runs) - self.rng.choice([8, 8, 99])), len(self.runs)
        )
        index = [run.id for run in self.runs].index(self.runs[index].id)
        run, and_later = self.runs[index], self.rng.random() < 0.25
        live, later = not run.live, [r for r in self.runs[index:] if r.writer == run.writer]
        if live:
            chosen = [r for r in later if r.rolled_back_by == run.rolled_back_by]
        else:
            chosen = (
                [r for r in later if r.live] if and_later else [r for r in later if r.id == run.id]
            )
        options = {"live": live, "and_later": and_later and not live}
        if any(each.sealed for each in chosen):
            with pytest.raises(IngestError, match="cannot be rolled back"):
                self.catalog.switch(run.id, **options)
            return
        for each in chosen:
            each.live, each.rolled_back_by = live, None if live else number
        preview = self.catalog.switch(run.id, dry_run=True, detailed=9, **options)
        assert self.catalog.switch(run.id, detailed=9, **options) == preview

    def subject_of(self, kind):
        return self.rng.choice([*self.names, *TAGS] if kind == "hard" else self.datasets)

    def act(self):
        rng, person = self.rng, self.rng.choice(["ann", "bob"])
        kind = rng.choice(["add", "hide", "describe", "soft", "hard", "hard", "series"])
        name = self.subject_of(kind)
        value = {"describe": rng.choice(["1", "2", ""]), "series": rng.choice([1, 2, None])}.get(
            kind
        )
        value = rng.choice(TAGS) if kind in ("add", "hide") else value
        state = self.expected()[0].get(name, {})
        try:
            if kind in ("add", "hide", "describe"):
                wish = EditRequest(
                    "description" if kind == "describe" else "tag", value, kind == "hide"
                )
                done = self.catalog.edit(person, name, [wish])
            else:
                times = {"start": value, "end": value + 1} if value else {}
                request = DeleteRequest([name], {}, kind == "hard", kind == "series", **times)
                done = self.catalog.delete(person, request, self.catalog.preview_delete(request))
        except NotFoundError:
            assert not state or (kind == "hide" and value not in state.get("tags", ()))
            return
        if done.run_id:
            sourced = value in naive.tags_from_sources(self.replayed(), name)
            kind = "withdraw" if value == "" or (kind == "hide" and not sourced) else kind
            unhides = sourced and value not in state.get("tags", ())
            if kind == "add" and unhides and value not in naive.hard_deleted(self.replayed()):
                kind = "withdraw"
            self.runs.append(naive.Act(done.run_id, person, kind, name, value, unhides))

    def prune(self):
        baseline, series = self.rng.randrange(len(self.runs) + 1), self.rng.choice([0, 0, 2])
        cutoff = self.ends[baseline - 1] if baseline else None
        baseline = sum(end <= cutoff for end in self.ends) if cutoff else 0
        self.compare_history()
        self.catalog.prune("admin", cutoff, series)
        self.prune_runs(baseline, series)
        self.past = {}

    def prune_runs(self, baseline, series):
        naive.prune(self.runs, self.names, baseline, series)

    def compare(self):
        aspects, profiles, database = {}, {}, self.catalog.database
        with database.reading() as connection:
            for name, record in export_records(connection):
                if record.aspect == SERIES:
                    profiles[name, record.body["timestampMillis"]] = record.body["totalSqlQueries"]
                else:
                    aspects.setdefault(name, {})[record.aspect] = record.body
            self.past[next_seq(connection) - 1] = {n: self.look(connection, n) for n in self.names}
        states = {name: plain(bodies) for name, bodies in aspects.items()}
        self.compare_states(states, profiles)
        self.compare_index(states, profiles)

    def compare_states(self, states, profiles):
        assert (states, profiles) == self.expected()

    def compare_index(self, states, profiles):
        live = {name: state for name, state in states.items() if not state.get("removed")}
        found = self.catalog.search()
        uses = {name: max(profiles.get((name, t), 0) for t in (1, 2)) for name in live}
        assert {hit.urn: hit.uses for hit in found.hits} == uses
        tagged = Counter(tag for state in live.values() for tag in state.get("tags", ()))
        assert {value.value: value.count for value in found.facets.get("tag", ())} == tagged
        for tag in tagged:
            assert self.catalog.related(tag, incoming=True).total == tagged[tag] - (
                tag in live.get(tag, {}).get("tags", ())
            )

    def look(self, connection, name, seq=None):
        return get_entity(connection, name, seq)

    def compare_history(self):
        with self.catalog.database.reading() as connection:
            for seq, seen in self.past.items():
                assert {name: self.look(connection, name, seq) for name in seen} == seen


def hold_to_the_law(location, seed, kind=World):
    world = kind(location, seed)
    try:
        # Checkpoints at every write, at every other, and as seldom as they really come.
        with patch.object(apply, "CHECKPOINT_AFTER", (0, 1, apply.CHECKPOINT_AFTER)[seed % 3]):
            for number in range(STEPS):
                world.step(number)
        world.compare_history()
    finally:
        world.catalog.database.close()
    return world


@each_seed(6)
def test_the_catalog_equals_a_naive_replay(new_catalog, seed):
    hold_to_the_law(new_catalog(), seed)


def _ignore_sweeps(self, sweeping, original=undo._Switcher._touched):
    return original(self, ())


# Each starts with a seed that is known to find it, where the search begins.
BUGS = {
    "the oldest change wins": (0, merge, "latest", lambda h: min(h, key=merge.changed_at)[-1][1]),
    "any change to an aspect restates all its fields": (4, merge, "changed_at", lambda h: h[-1][0]),
    "kept aspects are dropped": (2, claim.Claim, "_keep", lambda *_: None),
    "a rollback forgets what the run withdrew": (2, undo._Switcher, "_touched", _ignore_sweeps),
    "an unchanged listing ends no delete": (
        2,
        publish._Publication,
        "_deleted_since",
        lambda *_: set(),
    ),
    "a reference never comes back": (2, fold, "named_since_delete", lambda *_: set()),
    "a prune keeps only what shows now": (0, pruning, "_lasting_state", lambda *_: None),
    "a rename hands over no notes": (
        3,
        fold.WriterClaims,
        "inherit",
        lambda self, former, scope: self.own.inherit(former.own, scope),
    ),
    "an edge expires by age alone": (
        0,
        observed,
        "expiry_times",
        lambda seen, horizon: {"upstreamLineage": horizon},
    ),
    "a push counts as a repeat of the last run": (0, past, "close_spans", lambda *_: None),
    "a rollback leaves the checkpoints": (1, apply, "drop_checkpoints", lambda *_: None),
    "a checkpoint forgets who changed a value last": (
        4,
        checkpoint,
        "_last_changes",
        lambda *_: (),
    ),
    "a repeat of a rolled-back run is skipped": (
        2,
        publish,
        "_TO_REFOLD",
        publish._TO_REFOLD.replace("p.since <= ?", "? >= 0"),
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found(tmp_path, monkeypatch, bug):
    first, *planted = BUGS[bug]
    monkeypatch.setattr(*planted)
    with pytest.raises(AssertionError):
        for seed in range(first, 60):
            hold_to_the_law(tmp_path / f"{seed}.db", seed)
