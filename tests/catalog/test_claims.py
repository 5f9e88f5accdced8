"""What a writer's claim holds when units annotate, marks are set, or changes cannot apply."""

import json

import pytest

from tests.support.workspace import entry, messages, step, urn

A, B = urn("main.a"), urn("main.b")
PLUGIN = """
from ingest import *

class Options(Config):
    code: str

class Scripted(Source):
    config: Options

    def read(self, ctx):
        a = dataset("sqlite", "main.a", columns=[column("id")])
        b = dataset("sqlite", "main.b")
        bare = dataset("sqlite", "main.a")
        east, west = (container("sqlite", {"database": name}) for name in ("east", "west"))
        def tagged(urn, tag, **options):
            unit = WorkUnit(urn, **options)
            unit.add_tags(tag)
            return unit
        def inside(box, name="a", **options):
            return dataset("sqlite", "main." + name, parent=box.urn, **options)
        usage = WorkUnit(a.urn, series=[Record("datasetProfile", {"timestampMillis": 1})])
        return [unit for unit in eval(self.config.code, globals() | locals()) if unit]
"""


@pytest.fixture
def say(work):
    work.write("plugins/scripted.py", PLUGIN)

    def run(units, *transformers, **options):
        source = step("scripted", code=f"[{units}]", stateful_ingestion={"enabled": True})
        return work.run(source, *transformers, **options)

    return run


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def test_a_transformer_adds_to_what_earlier_events_said(work):
    work.replay([entry(A, "globalTags", tags("pii"))])
    described = [entry(A, "datasetProperties", {"description": "x"})]
    work.replay(described, step("add_tags", tags=["old"]))
    assert work.tags(A) == ["old", "pii"]
    work.replay(described, step("add_tags", tags=["new"]))
    assert work.tags(A) == ["new", "pii"]


def test_a_time_series_keeps_nothing_alive_and_wipes_nothing(work, say):
    say("a, b")
    assert say("usage, b", step("add_tags", tags=["x"]))["changes"]["removed"] == 1
    assert work.removed(A)
    assert [*work.fields(A)] == ["id"]


def test_an_annotation_keeps_nothing_alive_and_goes_when_it_is_no_longer_made(work, say):
    say("a, b")
    say("tagged(a.urn, 'x', annotates=True), tagged(b.urn, 'x', annotates=True)", name="notes")
    say("b")
    assert work.removed(A)
    say("tagged(a.urn, 'y', annotates=True)", name="notes")
    assert (work.removed(A), work.tags(A), work.tags(B)) == (True, ["y"], [])


def test_units_of_one_entity_unite_their_lists(work, say):
    say("tagged(a.urn, 'x'), a, tagged(a.urn, 'y')")
    assert work.tags(A) == ["x", "y"]


@pytest.mark.parametrize("mark", ["ctx.fail('lost')", "ctx.unreadable(east.urn, 'lost')"])
def test_a_wide_mark_keeps_the_aspects_of_what_is_still_listed(work, say, mark):
    say("east, inside(east, columns=[column('id')])")
    say(f"east, inside(east), {mark}", code=3)
    assert [*work.fields(A)] == ["id"]


def test_a_filtered_aspect_is_kept_and_reported(work, say):
    say("a")
    report = say("bare, ctx.filtered(a.urn, aspect='schemaMetadata')")
    assert f"{A}: schemaMetadata" in messages(report)
    assert [*work.fields(A)] == ["id"]


def test_a_rollback_moves_an_entity_back_into_its_container(work, say):
    say("east, west, inside(east), b")
    work.rollback(say("east, west, inside(west), b"))
    say("west, b, ctx.unreadable(east.urn, 'lost')", code=3)
    assert not work.removed(A)


def test_a_run_with_failures_does_not_move_its_mark(work, say):
    say("a, ctx.state.update(mark=1)")
    assert "not saved" in messages(say("a, ctx.state.update(mark=2), ctx.fail('x')", code=3))
    assert "mark: 1" in messages(say("a, ctx.warn('mark', ctx.state['mark'])"))


def test_state_that_is_not_json_is_blamed_on_the_source(say):
    assert "`ctx.state` of the source" in say("a, ctx.state.update(m={1: 2})", code=1)["error"]


def test_what_a_transformer_drops_is_counted(work, say):
    dropper = "from ingest import *\nclass T(Transformer):\n def transform(self, unit, ctx): pass"
    work.write("plugins/dropper.py", dropper)
    assert say("a, b", step("dropper"))["filtered"] == 2


def test_keys_follow_the_columns_that_changed_last(work):
    work.sql("create table a (id integer primary key)")
    work.run(step("sqlite", path="shop.db"), name="one")
    work.sql("drop table a; create table a (other int)")
    work.run(step("sqlite", path="shop.db"), name="two")
    assert "primaryKeys" not in work.get(A)["schemaMetadata"]


def test_a_patch_on_one_column_hides_no_other(work):
    work.sql("create table a (id int, name text)")
    work.run(step("sqlite", path="shop.db"), name="database")
    patch = [{"op": "add", "path": "/fields/id/description", "value": "The key"}]
    work.replay([entry(A, "schemaMetadata", patch, "PATCH")])
    assert [*work.fields(A)] == ["id", "name"]


@pytest.mark.parametrize(
    ("aspect", "path", "value"),
    [
        ("ownership", "/owners/bob", {"owner": "bob"}),
        ("ownership", "/owners/urn:li:corpuser:bob", {"owner": "urn:li:corpuser:bob"}),
        ("upstreamLineage", "/upstreams/x", {"dataset": "not-a-urn", "type": "COPY"}),
        ("custom", "/items/key", 1),
    ],
)
def test_a_patch_that_cannot_apply_is_a_failure(work, aspect, path, value):
    patch = entry(A, aspect, [{"op": "add", "path": path, "value": value}], "PATCH")
    report = work.replay([entry(A, "custom", {"items": [1]}), patch], code=3)
    assert "cannot apply" in messages(report, "failures")
    assert work.get(A) == {"custom": {"items": [1]}}


def test_a_delete_of_what_another_writer_says_warns(work):
    work.replay([entry(A, "globalTags", tags("x"))], name="other")
    assert "only what this pipeline said" in messages(
        work.replay([entry(A, "globalTags", None, "DELETE")])
    )


def test_a_malformed_record_costs_no_valid_one(work):
    work.replay([entry(A, "globalTags", tags("old"))])
    bad = entry(A, "globalTags", {"tags": 1})
    work.replay([bad, entry(A, "globalTags", tags("new")), bad], code=3)
    assert work.tags(A) == ["new"]


def test_the_undo_of_a_restore_takes_back_every_run_of_it(work):
    _, second, _ = (work.replay([entry(A, "globalTags", tags(name))]) for name in "xyz")
    work.rollback(second, "--and-later")
    printed = work.restore(second).output.splitlines()[-1].split()
    assert work.tags(A) == ["z"]
    work.rollback({"run_id": printed[printed.index("--run-id") + 1]})
    assert work.tags(A) == ["x"]


def test_a_name_with_reserved_characters_is_found(work):
    work.sql('create table "two (1), 2" (id int)')
    work.run(step("sqlite", path="shop.db"))
    assert "two %281%29%2C 2" in json.dumps(work.cli("export").stdout)
    assert [*work.fields("two (1), 2")] == ["id"]
