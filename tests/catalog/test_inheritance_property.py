"""After any history, what columns inherit is what the present state alone gives."""

from collections import defaultdict
from contextlib import suppress
from random import Random

from pyroaring import BitMap

from ingest.api.errors import NotFoundError
from ingest.catalog import DeleteRequest, EditRequest
from ingest.catalog.write.apply import Batch
from ingest.model.links import column_of
from ingest.model.registry import values_at
from tests.support.flows import column_urn, edge, entity, field, job, table
from tests.support.seeds import each_seed
from tests.support.workspace import entry

TABLES = ["a", "b", "c", "d", "e", "dbt:a", "dbt:b"]
TAGS = ["plain", "pii:email"]
OPERATIONS = ["COPY", "COPY", "COPY", None, "SQL: lower({})", "SQL: count({})"]
STEPS = 45


class History:
    def __init__(self, work, catalog, seed, columns):
        self.work, self.catalog, self.rng, self.columns = work, catalog, Random(seed), columns
        self.live, self.rolled_back = [], []
        self.tables = {name: self.table(name) for name in TABLES}
        self.run()

    def edge_into(self, name):
        rng = self.rng
        every = [f"{table}.{column}" for table in TABLES for column in self.columns]
        upstreams = rng.sample(every, rng.choice([1, 1, 2]))
        how = rng.choice(OPERATIONS)
        how = how and how.format(" || ".join(each.partition(".")[2] for each in upstreams))
        return edge(" ".join(upstreams), f"{name}.{rng.choice(self.columns)}", how)

    def table(self, name):
        rng = self.rng
        fields = [
            field(
                column.upper() if rng.random() < 0.2 else column,
                *(tag for tag in TAGS if rng.random() < 0.1),
                description=rng.choice(["one", "two", *[None] * 8]),
            )
            for column in self.columns
            if rng.random() < 0.9
        ]
        edges = [self.edge_into(name) for _ in range(rng.randint(1, 2 * len(self.columns)))]
        siblings = [name[4:]] * (rng.random() < 0.7) if name.startswith("dbt:") else None
        return table(name, *fields or ["other"], edges=edges, siblings=siblings)

    def run(self):
        rng = self.rng
        for name in rng.sample(TABLES, 2):
            gone = [entry(entity(name), "status", {"removed": True})]
            self.tables[name] = self.table(name) if rng.random() < 0.85 else gone
        entries = [each for own in self.tables.values() for each in own]
        if rng.random() < 0.6:
            entries += job("task", [], [], [self.edge_into(rng.choice(TABLES)) for _ in range(2)])
        if rng.random() < 0.3:
            pushed = column_urn(f"{rng.choice(TABLES)}.{rng.choice(self.columns)}")
            entries.append(entry(pushed, "globalTags", {"tags": [{"tag": "urn:li:tag:plain"}]}))
        self.live.append(self.work.replay(entries)["run_id"])

    def edit(self, name, request, column=None):
        with suppress(NotFoundError):
            if run_id := self.catalog.edit("ann", name, [request], column).run_id:
                self.live.append(run_id)

    def edit_column(self):
        rng = self.rng
        tag = EditRequest("tag", rng.choice(TAGS), remove=rng.random() < 0.6)
        request = rng.choice([tag, tag, EditRequest("description", rng.choice(["", "three"]))])
        self.edit(entity(rng.choice(TABLES)), request, rng.choice(self.columns))

    def set_mode(self):
        mode = self.rng.choice(["none", "copies", "sensitive", "default"])
        self.edit(f"urn:li:tag:{self.rng.choice(TAGS)}", EditRequest("propagation", mode))

    def delete(self):
        name = self.rng.choice([*map(entity, TABLES), "urn:li:tag:plain"])
        request = DeleteRequest([name], hard=self.rng.random() < 0.4)
        with suppress(NotFoundError):
            if (shown := self.catalog.preview_delete(request)).urns:
                self.live.append(self.catalog.delete("ann", request, shown).run_id)

    def switch(self):
        restores = bool(self.rolled_back) and self.rng.random() < 0.4
        source, target = (self.live, self.rolled_back)[:: -1 if restores else 1]
        if source:
            target.append(source.pop(self.rng.randrange(max(len(source) - 4, 0), len(source))))
            self.catalog.switch(target[-1], live=restores)

    def step(self):
        kinds = [self.run, self.edit_column, self.set_mode, self.delete, self.switch]
        self.rng.choices(kinds, [3, 7, 1, 1, 3])[0]()


def stored(connection):
    marks = "SELECT entity, json FROM derived WHERE kind = 'marks'"
    postings = "SELECT kind, value, block, ids FROM posting WHERE origin = '~inherited'"
    sets = {row[:3]: BitMap.deserialize(row[3]) for row in connection.exec_driver_sql(postings)}
    return dict(connection.exec_driver_sql(marks).all()), sets


def assert_equals_a_fresh_index(catalog):
    with catalog.database.writing() as connection:
        incremental = stored(connection)
        savepoint = connection.begin_nested()
        connection.exec_driver_sql("DELETE FROM derived WHERE kind = 'marks'")
        connection.exec_driver_sql("DELETE FROM posting WHERE origin = '~inherited'")
        with Batch(connection) as batch:
            batch.indexer.derive_all()
        assert incremental == stored(connection)
        savepoint.rollback()


def naive(catalog):
    """The hops of each label of each column, and the inherited descriptions, by a plain search."""
    state = defaultdict(dict)
    for name, record in catalog.export():
        state[name][record.aspect] = record.body
    gone = {name for name, own in state.items() if own.get("status", {}).get("removed")}
    live = {name: own for name, own in state.items() if name not in gone}
    pairs = {n: s for n in live for s in values_at(live[n], "siblings.siblings") if s not in gone}

    def node(name, column):
        return pairs.get(name, name), column.lower()

    def entries(path):
        # A table's word comes after its dbt node's, and so replaces it.
        return [
            (node(n, f["fieldPath"]), f) for n in sorted(live) for f in values_at(live[n], path)
        ]

    listed = {place for place, _ in entries("schemaMetadata.fields")}
    with_schema = {name for name, _ in listed}

    def exists(place):
        return place[0] not in gone and (place in listed or place[0] not in with_schema)

    notes = entries("editableSchemaMetadata.editableSchemaFieldInfo")
    said = [*entries("schemaMetadata.fields"), *notes]
    said += [(node(*column_of(n)), own) for n, own in live.items() if column_of(n).name]
    said = [(place, each) for place, each in said if exists(place)]
    texts = {place: each["description"] for place, each in said if "description" in each}
    hops = {(place, t): 0 for place, each in said for t in values_at(each, "globalTags.tags.tag")}
    stops = {(p, t) for p, s in entries("inheritanceStops.columns") for t in s["stoppedTags"]}
    edges = []
    for own in live.values():
        for each in (e for body in own.values() for e in body.get("fineGrainedLineages", ())):
            how = each.get("transformOperation") or "COPY" * (len(each["upstreams"]) == 1)
            for up in each["upstreams"]:
                ends = node(*column_of(up)), node(*column_of(each["downstreams"][0]))
                edges += [(*ends, how)] * all(map(exists, ends))

    def follows(tag, how):
        mode = state[tag].get("labelPropagation", {}).get("mode")
        mode = mode or ("sensitive" if "pii:" in tag else "copies")
        return mode != "none" and (how == "COPY" or (mode == "sensitive" and "count" not in how))

    nearest = {place: {text} for place, text in texts.items()}
    for distance in range(1, 30):
        arriving = defaultdict(set)
        for up, down, how in edges:
            for (place, tag), known in [*hops.items()]:
                if (place, known) == (up, distance - 1) and follows(tag, how):
                    hops.update({} if (down, tag) in {*stops, *hops} else {(down, tag): distance})
            if how == "COPY" and up in nearest and down not in nearest:
                arriving[down] |= nearest[up]
        nearest |= arriving
    inherited = {p: min(own) for p, own in nearest.items() if len(own) == 1 and p not in texts}
    return hops, inherited, node, live


def assert_equals_the_naive_search(catalog):
    hops, texts, node, live = naive(catalog)
    found = {}
    for tag in TAGS:
        for row in catalog.columns(filters={"tag": [f"urn:li:tag:{tag}"]}).columns:
            for mark in (mark for mark in row.marks if mark.kind == "tag"):
                found[node(row.dataset, row.column), mark.value] = len(mark.path) - 1
    assert found == hops
    described = {
        node(row.dataset, row.column): mark.value
        for row in catalog.columns().columns
        for mark in row.marks
        if mark.kind == "description"
    }
    assets = {node(name, "")[0] for name in live}
    assert described == {place: text for place, text in texts.items() if place[0] in assets}
    return sum(distance > 1 for distance in hops.values())


@each_seed(2)
def test_inheritance_equals_a_naive_search_and_a_fresh_index(work, seed):
    work.replay(table("first", "x"), name="first")
    with work.open() as catalog:
        history, far_marks = History(work, catalog, seed, ["x", "y"]), 0
        for _ in range(STEPS):
            history.step()
            assert_equals_a_fresh_index(catalog)
            far_marks += assert_equals_the_naive_search(catalog)
    assert far_marks


def test_nested_columns_equal_a_fresh_index_when_little_fits_in_memory(work, monkeypatch):
    monkeypatch.setattr("ingest.catalog.index.inheritance.loading._MAX_REMEMBERED", 0)
    monkeypatch.setattr("ingest.catalog.index.inheritance._AT_A_TIME", 2)
    work.replay(table("first", "x"), name="first")
    with work.open() as catalog:
        history = History(work, catalog, 7, ["s", "s.x", "x"])
        for _ in range(STEPS):
            history.step()
            assert_equals_a_fresh_index(catalog)
