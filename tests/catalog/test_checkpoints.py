"""Checkpoints change no answer, in histories that the naive replay does not know."""

import os
from contextlib import suppress
from random import Random

import pytest
from sqlalchemy import func, select

from ingest import IngestError, Record, WorkUnit
from ingest.catalog import DeleteRequest, EditRequest, LocalCatalog, Origin, now, prepare_push
from ingest.catalog.index.current import by_urn
from ingest.catalog.store.opening import open_database
from ingest.catalog.store.tables import checkpoint
from ingest.catalog.write import apply
from ingest.catalog.write.refold import fold_stored
from ingest.model import ModelError
from tests.support.workspace import urn

TABLES = [urn(name) for name in "abc"]
WRITERS = ["one", "two", "three"]
MODELS = [
    "{reason: string, copies: {list: true}, rules: {list: true, fields: {id: , days: }}}",
    "{reason: string, copies: {list: true, to: dataset},"
    " rules: {list: true, key: id, fields: {id: , days: }}}",
]


def random_record(rng):
    def some(values):
        return rng.sample(values, rng.randint(1, 2))

    owner = {"owner": f"urn:li:corpuser:{rng.choice('xy')}", "type": "TECHNICAL_OWNER"}
    rules = [{"id": name, "days": rng.choice("112")} for name in some("pq")]
    retention = {"reason": rng.choice("112"), "copies": some(TABLES), "rules": rules}
    upstreams = [{"dataset": table, "type": "COPY"} for table in some(TABLES)]
    path = rng.choice(["/description", "/customProperties/team"])
    patch = [{"op": rng.choice(["add", "add", "remove"]), "path": path, "value": rng.choice("12")}]
    return rng.choice(
        [
            Record("retention", retention),
            Record("retention", retention),
            Record("upstreamLineage", {"upstreams": upstreams}),
            Record("ownership", {"owners": [owner]}),
            Record("status", {"removed": rng.random() < 0.5}),
            Record("datasetProperties", {"description": rng.choice("12")}),
            Record("datasetProperties", patch, "PATCH"),
            Record(rng.choice(["retention", "datasetProperties"]), None, "DELETE"),
        ]
    )


class History:
    def __init__(self, folder, seed):
        self.folder, self.rng, self.last_push = folder, Random(seed), None
        self.catalog = LocalCatalog(open_database(folder / "0.db", create=True))

    def push(self, _):
        rng, types = self.rng, self.catalog.types()
        if not self.last_push or rng.random() < 0.75:
            self.last_push = rng.choice(WRITERS), {t: random_record(rng) for t in TABLES[:2]}
        writer, records = self.last_push
        units = [WorkUnit(table) for table in records]
        for unit in units:
            unit.add(records[unit.urn])
        self.catalog.push([prepare_push(Origin(writer, None, None, "a test"), units, types)])

    def switch(self, _):
        if runs := self.catalog.runs(writer=None, limit=self.rng.choice([5, 99]), switches=False):
            run = self.rng.choice(runs)
            self.catalog.switch(run.id, live=not run.live)

    def delete(self, _):
        request = DeleteRequest([self.rng.choice(TABLES)], hard=self.rng.random() < 0.6)
        self.catalog.delete("ann", request, self.catalog.preview_delete(request))

    def edit(self, _):
        request = EditRequest("owner", self.rng.choice("xy"), remove=self.rng.random() < 0.5)
        self.catalog.edit("ann", self.rng.choice(TABLES), [request])

    def rename(self, _):
        self.catalog.rename_pipeline("ann", *self.rng.sample(WRITERS, 2))

    def move(self, _):
        self.catalog.move("ann", *self.rng.sample(TABLES, 2))

    def prune(self, _):
        before = self.stored()
        self.catalog.prune("ann", self.rng.choice([None, None, now() - 1]))
        assert self.stored() == before

    def declare(self, _):
        path = self.folder / "model.yml"
        fields = self.rng.choice(MODELS)
        path.write_text(f"entity: dataset\naspects:\n  retention:\n    fields: {fields}")
        self.catalog.add_to_model("ann", str(path))

    def copy(self, number):
        with self.catalog as source:
            source.copy_to(target := self.folder / f"copy-{number}.db")
        self.catalog = LocalCatalog(open_database(target))

    def stored(self):
        with self.catalog.database.reading() as connection:
            rows = by_urn(connection, TABLES)
        return {name: rows[name].digests if name in rows else {} for name in TABLES}

    def check(self):
        """Compare each stored entity with its whole replay. Return the number of checkpoints."""
        stored = self.stored()
        with self.catalog.database.reading() as connection:
            for name in TABLES:
                assert stored[name] == fold_stored(connection, name, whole=True)[0].aspects
            return connection.scalar(select(func.count(checkpoint.c.urn)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPLAY_SEEDS", 3))))
def test_checkpoints_hold_through_model_changes_copies_and_moves(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(apply, "CHECKPOINT_AFTER", seed % 3)
    history, checkpoints, done = History(tmp_path, seed), 0, set()
    steps = {history.push: 24, history.switch: 8, history.delete: 3, history.edit: 2}
    steps |= {history.declare: 3, history.rename: 1, history.prune: 1, history.copy: 1}
    steps |= {history.move: 2}
    for number, step in enumerate(history.rng.choices([*steps], steps.values(), k=120)):
        # Such as the rollback of a pruned run, or the edit of a table that is gone.
        with suppress(IngestError, ModelError):
            step(number)
            done.add(step)
        checkpoints += history.check()
    history.catalog.database.close()
    assert checkpoints > 100
    assert done >= {history.push, history.switch, history.delete, history.declare}
