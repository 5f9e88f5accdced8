"""The law with renames and moves, mixed with all else that `test_replay` generates."""

import copy
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

import pytest

from ingest.api.errors import ConfigError, NotFoundError
from ingest.catalog.curate import prune_moves
from ingest.catalog.curate.delete import DeleteRequest
from ingest.catalog.curate.edit import EditRequest
from ingest.catalog.index.current import by_urn
from ingest.catalog.write import apply, publish
from ingest.catalog.write.refold import EVERY_CHANGE, fold_stored
from tests.catalog import naive, naive_moves
from tests.catalog.naive_moves import COLUMNS, Move
from tests.catalog.test_replay import (
    DATASETS,
    LOGS,
    TAGS,
    World,
    hold_to_the_law,
    random_said,
)
from tests.support.seeds import each_seed
from tests.support.workspace import Workspace, urn


class MovingWorld(World):
    def __init__(self, location, seed):
        super().__init__(location, seed)
        self.datasets = [*DATASETS, urn("d")]
        self.names = [*self.datasets, *TAGS[:2]]
        self.tables = {name: self.new_table(name) for name in DATASETS[:2]}
        """What the listers' database has: each table's id, its columns' ids, and its metadata."""
        self.baseline, self.is_exact, self.made = 0, True, Counter()

    def new_table(self, id):
        said = random_said(self.rng, True)
        said.annotates, said.id = False, str(id)
        said.columns = {name: name for name in self.rng.sample(COLUMNS, 2)}
        return said

    def today(self):
        return naive_moves.Names(self.runs, TAGS)

    def replayed(self):
        return self.today().todays_runs()

    def expected(self):
        today = self.today()
        return naive.replay(today.todays_runs())[0], today.profiles()

    def choose(self, number):
        steps = {self.migrate: 22, self.annotate: 8, self.move: 6, self.log_rename: 4}
        steps |= {self.note_column: 5, self.erase: 5, super().choose: 50}
        (step,) = self.rng.choices([*steps], steps.values()) if self.runs else [self.migrate]
        step(number)

    def new_name(self):
        """Once history is compacted, mostly a name that has none."""
        if self.baseline and self.rng.random() < 0.8:
            self.datasets = [*self.datasets, name := urn(f"n{len(self.datasets)}")]
            self.names = [*self.names, name]
            return name
        return self.rng.choice(self.datasets)

    def migrate(self, number):
        """Change the database, and list it. A rename onto a name that is there swaps the two."""
        rng, tables = self.rng, self.tables
        for change in rng.choices(["rename"] * 3 + ["column"] * 2 + ["create", "drop"], k=2):
            name = rng.choice([*tables])
            if change == "create":
                tables[rng.choice(self.datasets)] = self.new_table(f"{number}-{rng.random()}")
            elif change == "drop" and len(tables) > 1:
                del tables[name]
            elif change == "rename":
                _swap(tables, name, self.new_name())
            elif change == "column":
                columns = tables[name].columns
                _swap(columns, old := rng.choice([*columns]), rng.choice(COLUMNS))
                if rng.random() < 0.3:
                    columns[rng.choice([old, *COLUMNS])] = str(rng.random())
        writer, stateful = rng.choice(["lister1"] * 6 + ["lister2"]), rng.random() < 0.9
        listed = copy.deepcopy(tables)
        self.carry_out(
            naive.Published(f"run-{number}", writer, True, stateful, listed, set(), None)
        )

    def annotate(self, number):
        """A sheet, whose rows seldom change."""
        rng, rows = self.rng, self.scripts.setdefault("sheet", {})
        for name in rng.sample(self.datasets, rng.choice([0, 0, 1]) if rows else 2):
            if rows.pop(name, None) is None or not rows:
                rows[name] = naive.Said(tags=rng.sample(TAGS, 1), annotates=True)
        rows, stateful = copy.deepcopy(rows), rng.random() < 0.7
        self.carry_out(naive.Published(f"run-{number}", "sheet", True, stateful, rows, set(), None))

    def log_rename(self, number):
        old, new, writer = self.rng.choice(self.datasets), self.new_name(), self.rng.choice(LOGS)
        if old == new:
            return
        said = naive.Said(properties={"team": "1"}, renamed_from=old)
        run = naive.Published(f"log-{number}", writer, False, False, {new: said}, set(), None)
        stored = self.stored()

        def is_described(name):
            return name in stored and "schemaMetadata" in stored[name][0] and not stored[name][1]

        run.moves = naive_moves.logged_moves(self.today(), writer, old, new, is_described)
        self.rng.choice([self.send, self.carry_out])(run)
        self.count("log", run.moves)

    def move(self, _):
        """Try moves by hand until one is allowed."""
        rng, states = self.rng, self.expected()[0]
        for _ in range(5):
            old, new = rng.sample(rng.choice([self.datasets, self.datasets, TAGS]), 2)
            columns = [tuple(rng.sample(COLUMNS, 2))] * (rng.random() < 0.4)
            old = new if columns and rng.random() < 0.8 else old
            if states.get(new, {}).get("removed") or self.today().leads_on((new, "")):
                continue
            with suppress(ConfigError, NotFoundError):
                arguments = "ann", old, None if old == new else new, columns
                preview = self.catalog.move(*arguments, dry_run=True)
                done = self.catalog.move(*arguments)
                assert preview.changes == done.changes
                made = [Move((old, ""), (new, ""))] * (old != new)
                made += [Move((new, before), (new, after)) for before, after in columns]
                self.runs.append(naive.Act(done.run_id, "ann", "move", "", moves=made))
                self.count("hand", made)
                return

    def note_column(self, number):
        name = self.subject_of("note")
        with self.catalog.database.reading() as connection:
            fields = self.look(connection, name).get("schemaMetadata", {}).get("fields")
        if fields:
            column, text = self.rng.choice(fields)["fieldPath"], f"note {number}"
            done = self.catalog.edit("ann", name, [EditRequest("description", text)], column)
            self.runs.append(naive.Act(done.run_id, "ann", "note", name, text, column=column))

    def erase(self, _):
        """Hard-delete one name of a rename, and maybe prune at once."""
        ends = [end[0] for run in self.runs for move in run.moves for end in (move.old, move.new)]
        request = DeleteRequest([name := self.rng.choice(ends or self.datasets)], hard=True)
        with suppress(NotFoundError):
            done = self.catalog.delete("bob", request, self.catalog.preview_delete(request))
            self.runs.append(naive.Act(done.run_id, "bob", "hard", name))
        if self.rng.random() < 0.5:
            before = self.stored()
            self.catalog.prune("admin", None, 0)
            self.prune_runs(0, 0)
            self.past = {}
            assert self.stored() == before

    def subject_of(self, kind):
        """To edit an old name is to edit the new one."""
        name = super().subject_of(kind)
        return self.today().thing((name, "")).name[0] if kind in naive.EDITS else name

    def act(self):
        if self.is_exact:
            super().act()

    def with_new_values(self, run):
        """A value that is merely repeated is still the first run's, whoever has the name by now."""
        for said in run.entities.values():
            said.profiles = dict.fromkeys(said.profiles, len(self.runs) + 1)
        return run

    def send(self, run):
        super().send(self.with_new_values(run))

    def carry_out(self, run):
        self.with_new_values(run)
        if not run.moves:
            run.moves = naive_moves.listed_moves(self.runs, run)
            self.count("id", run.moves)
        before, results = self.stored(), []

        def recorded(batch, update, **options):
            options |= {"detailed": EVERY_CHANGE, "only_counts": False}
            results.append(applied := apply.apply(batch, update, **options))
            return applied

        with patch.object(publish, "apply", recorded):
            (preview, _), (outcome, _) = (self.publish(run, dry_run) for dry_run in (True, False))
        self.runs.append(run)
        planned, done = (sorted(each.changes, key=lambda c: c.urn) for each in results)
        assert preview == outcome
        assert planned == done
        self.catalog = self.catalog or Workspace(None, self.location).open()
        after = self.stored()
        assert {c.urn for c in done} == {n for n in self.names if before.get(n) != after.get(n)}

    def count(self, how, made):
        """Count moves, and note one that the naive replay cannot predict.

        Compaction keeps each name's history exact, but not how two histories would interleave.
        """
        compacted = self.runs[: self.baseline]
        named = {name for run in compacted for name in (*run.entities, *run.observed)}
        named.update(vars(run).get("name") for run in compacted)
        named.update(TAGS if compacted else ())
        for move in (move for move in made if not move.pending):
            self.made[how, "column" if move.old[1] else "entity"] += 1
            if move.old[1]:
                self.is_exact &= sum(vars(run).get("kind") == "note" for run in compacted) < 2
            else:
                self.is_exact &= move.new[0] not in named

    def prune(self):
        before = self.stored()
        super().prune()
        assert self.stored() == before

    def prune_runs(self, baseline, series):
        naive_moves.prune(self.runs, TAGS, baseline, series)
        self.baseline = max(self.baseline, baseline)

    def look(self, connection, name, seq=None):
        """Past time series go by when an old name was reused as that is known today."""
        return super().look(connection, name, seq)[0]

    def stored(self):
        if not self.catalog:
            return {}
        with self.catalog.database.reading() as connection:
            rows = by_urn(connection, self.names).items()
            return {name: (row.digests, row.removed) for name, row in rows if row.digests}

    def compare_states(self, states, profiles):
        with self.catalog.database.reading() as connection:
            fresh = {name: fold_stored(connection, name, whole=True)[0] for name in self.names}
        assert self.stored() == {n: (s.aspects, s.removed) for n, s in fresh.items() if s.aspects}
        if self.is_exact:
            super().compare_states(states, profiles)


def _swap(things, old, new):
    thing, other = things.pop(old), things.pop(new, None)
    things[new] = thing
    if other:
        things[old] = other


@each_seed(3)
def test_the_catalog_equals_a_naive_replay_through_renames(new_catalog, seed):
    assert hold_to_the_law(new_catalog(), seed, MovingWorld).made


# Each starts with a seed that is known to find it, where the search begins.
BUGS = {
    "an old name leads on after it is reused": (0, apply, "ended_by_run", lambda *_: []),
    "a prune erases by name alone": (1, prune_moves.MovePruner, "concern", lambda *_: False),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found(tmp_path, monkeypatch, bug):
    first, *planted = BUGS[bug]
    monkeypatch.setattr(*planted)
    with pytest.raises(AssertionError):
        for seed in range(first, 60):
            hold_to_the_law(tmp_path / f"{seed}.db", seed, MovingWorld)
