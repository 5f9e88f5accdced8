"""What has gone, goes: with no option set, and without taking anything else along."""

import pytest
import yaml

from tests.support.dbt import model, project
from tests.support.workspace import counts, messages, step, urn

SHOP = step("sqlite", path="shop.db")


def tables(work, names, file="shop.db"):
    work.sql("".join(f"create table {name} (id int);" for name in names), file)


def found(work):
    return {hit["urn"] for hit in work.json("search", "--type", "dataset")["hits"]}


def main(*names):
    return {urn(f"main.{name}") for name in names}


@pytest.mark.parametrize("name", [None, "shop"])
def test_a_dropped_table_is_withdrawn_softly_and_undoably(work, name):
    tables(work, "abc")
    recipe = work.write("r.yml", {"source": SHOP, "pipeline_name": name})
    work.run(recipe)
    before = work.export()
    work.sql("drop table a")
    report = work.run(recipe)
    assert counts(report) == (0, 0, 4, 1)
    assert found(work) == main("b", "c")
    assert [*work.fields("main.a")] == ["id"]
    work.rollback(report)
    assert work.export() == before


def test_the_guards_hold(work):
    tables(work, "ab")
    work.run(SHOP)
    work.sql("drop table a; drop table b")
    assert "--allow-removals" in work.run(SHOP, code=1)["error"]
    assert found(work) == main("a", "b")


def test_most_tables_may_be_denied_but_not_all(work):
    tables(work, "abcdefghijkl")
    work.run(SHOP)
    work.run(step("sqlite", path="shop.db", table_pattern={"deny": ".*"}), code=1)
    work.run(step("sqlite", path="shop.db", table_pattern={"deny": "main.[b-l]"}))
    assert found(work) == main("a")


def test_another_sink_removes_nothing_by_default(work):
    tables(work, "abc")
    work.to_file(SHOP)
    work.sql("drop table a")
    assert urn("main.a") not in {entry["entityUrn"] for entry in work.to_file(SHOP)}


def test_another_sink_removes_only_from_the_database_that_was_read(work, monkeypatch):
    source = step("sqlite", path="${DB}", stateful_ingestion={"enabled": True})

    def removed_by(file):
        monkeypatch.setenv("DB", file)
        return work.run(source, sink=step("file", filename="out.json"))["stale"]

    tables(work, "abcd", "eu.db")
    tables(work, "abce", "us.db")
    assert [removed_by(file) for file in ("eu.db", "us.db", "eu.db")] == [[], [], []]
    work.sql("drop table d", "eu.db")
    assert removed_by("eu.db") == [urn("main.d")]


@pytest.mark.parametrize("stateful", [{}, {"enabled": True}])
@pytest.mark.parametrize("files", [("eu.db", "us.db"), ("eu/shop.db", "us/shop.db")])
def test_one_pipeline_may_read_several_databases(work, monkeypatch, files, stateful):
    recipe = work.recipe(step("sqlite", path="${DB}", stateful_ingestion=stateful))
    _read_in_turn(work, monkeypatch, recipe, files)
    assert len(work.json("pipeline", "list")[0]["systems"]) == 2


def test_an_unnamed_recipe_may_read_several_databases(work, monkeypatch):
    recipe = work.write("r.yml", yaml.safe_dump({"source": step("sqlite", path="${DB}")}))
    _read_in_turn(work, monkeypatch, recipe, ["eu/shop.db", "us/shop.db"])


def _read_in_turn(work, monkeypatch, recipe, files):
    def run(file, **options):
        monkeypatch.setenv("DB", file)
        return work.run(recipe, **options)

    for file, names in zip(files, ("abcs", "xyzs"), strict=True):
        work.write(file, b"")
        tables(work, names, file)
    for file in files * 2:
        assert run(file)["warnings"] == []
    assert found(work) == main(*"abcsxyz")
    work.sql("drop table a; drop table s", files[0])
    run(files[0], flags=["--allow-removals"])
    assert found(work) == main(*"bcsxyz")


def test_a_variable_may_choose_among_files_that_describe_things(work, monkeypatch):
    recipe = work.recipe(step("datahub-business-glossary", file="${GLOSSARY}"))

    def run(file, *names):
        terms = [{"name": name, "description": name} for name in names]
        monkeypatch.setenv("GLOSSARY", str(work.write(file, {"version": 1, "terms": terms})))
        return work.run(recipe)

    run("one.yml", "A", "B", "C")
    assert counts(run("two.yml", "X"))[3] == 0
    assert counts(run("checkout/one.yml", "A", "B"))[3] == 1
    assert work.removed("urn:li:glossaryTerm:C")


@pytest.mark.parametrize("order", [("eu.db", "us.db"), ("us.db", "eu.db")])
def test_a_table_of_two_databases_stays_until_both_have_dropped_it(work, monkeypatch, order):
    recipe = work.recipe(step("sqlite", path="${DB}"))

    def run_both():
        for file in order:
            monkeypatch.setenv("DB", file)
            work.run(recipe)
            yield work.removed("main.s")

    tables(work, "abcs", "eu.db")
    tables(work, "xyzs", "us.db")
    assert [*run_both()] == [False, False]
    work.sql("drop table s", "eu.db")
    assert [*run_both(), *run_both()] == [False] * 4
    work.sql("drop table s", "us.db")
    assert [*run_both()][-1] is True


@pytest.mark.parametrize("name", [None, "shop"])
def test_a_file_that_a_variable_names_may_move(anywhere, monkeypatch, name):
    work = anywhere
    recipe = work.recipe(step("sqlite", path="${DATA}/shop.db"), name=name)
    work.write("old/shop.db", b"")
    tables(work, "abcd", "old/shop.db")
    monkeypatch.setenv("DATA", "old")
    first = work.run(recipe)
    work.sql("drop table a", "old/shop.db")
    (work.folder / "old").rename(work.folder / "new")
    monkeypatch.setenv("DATA", "new")
    second = work.run(recipe)
    assert (second["pipeline"], second["warnings"]) == (first["pipeline"], [])
    assert found(work) == main(*"bcd")


def test_a_like_system_that_a_variable_no_longer_names_is_reported(work, monkeypatch):
    recipe = work.recipe(step("sqlite", path="${DATA}/shop.db"))
    for folder, names in (("old", "abcd"), ("new", "bcd")):
        work.write(f"{folder}/shop.db", b"")
        tables(work, names, f"{folder}/shop.db")
        monkeypatch.setenv("DATA", folder)
        report = work.run(recipe)
    assert found(work) == main(*"abcd")
    work.cli(*messages(report).rpartition(": ingest ")[2].split(), "--yes")
    assert found(work) == main(*"bcd")


def test_sheets_that_a_variable_chooses_leave_each_other_alone(work, monkeypatch):
    recipe = work.recipe(step("csv-enricher", filename="${SHEET}"))
    for file, names in (("one.csv", "abc"), ("two.csv", "ab")):
        work.write(file, "resource,tags\n" + "".join(f'"{urn(n)}",gold\n' for n in names))
        monkeypatch.setenv("SHEET", file)
        work.run(recipe)
    assert work.tags(urn("c")) == ["gold"]


def test_two_documents_that_share_a_name_leave_each_other_alone(work):
    for file, names in (("one.yml", "ABC"), ("two.yml", "AXYZ"), ("one.yml", "AB")):
        terms = [{"name": name, "description": name} for name in names]
        work.write(file, {"version": 1, "terms": terms})
        work.run(step("datahub-business-glossary", file=file))
    assert [name for name in "ABCXYZ" if work.removed(f"urn:li:glossaryTerm:{name}")] == ["C"]


def test_recipes_of_two_kinds_that_share_a_name_leave_each_other_alone(work):
    work.write("terms.yml", {"version": 1, "terms": [{"name": "A", "description": "A"}]})
    work.run(step("datahub-business-glossary", file="terms.yml"))
    work.run(project(work, model("orders", "select 1 as id")))
    assert not work.removed("urn:li:glossaryTerm:A")


def test_a_database_that_has_moved_is_still_the_same(work):
    tables(work, "abc")
    work.run(SHOP)
    work.sql("drop table a")
    work.write("new/shop.db", (work.folder / "shop.db").read_bytes())
    assert work.run(step("sqlite", path="new/shop.db"))["warnings"] == []
    assert found(work) == main("b", "c")


def test_a_database_that_the_recipe_no_longer_names_is_kept_until_it_is_retired(work):
    tables(work, "ab")
    tables(work, "xy", "other.db")
    work.run(SHOP)
    report = work.run(step("sqlite", path="other.db"))
    assert found(work) == main(*"abxy")
    work.cli(*messages(report).rpartition(": ingest ")[2].split(), "--yes")
    assert found(work) == main(*"xy")
    assert work.json("pipeline", "list")[0]["status"] == "active"


class TestSheet:
    ROWS = (
        "resource,subresource,tags,owners\n",
        "a,,pii,maya\n",
        "a,id,key,\n",
        "b,,gold,\n",
        "c,,gold,\n",
    )

    @pytest.fixture(autouse=True)
    def annotated(self, work):
        tables(work, "abc")
        work.run(SHOP, name="shop")
        self.run(work, *self.ROWS)

    def recipe(self, work, *rows):
        work.write("sheet.csv", "".join(rows))
        return work.recipe(step("csv-enricher", filename="sheet.csv"), name="sheet")

    def run(self, work, *rows, **options):
        return work.run(self.recipe(work, *rows), **options)

    def test_a_cleared_cell_and_a_deleted_row_take_their_part_away(self, work):
        before = work.export()
        recipe = self.recipe(work, self.ROWS[0], "a,,pii,\n", self.ROWS[3])
        plan = work.cli("plan", "-c", recipe, "--fail-on", "removal", code=4).output
        assert "- owner maya" in plan
        assert "- tag gold" in plan
        report = work.run(recipe)
        assert {"ownership", "editableSchemaMetadata"}.isdisjoint(work.get("a"))
        assert [work.tags(name) for name in "abc"] == [["pii"], ["gold"], []]
        assert found(work) == main(*"abc")
        work.rollback(report)
        assert work.export() == before

    def test_what_others_say_stays(self, work):
        work.cli("edit", "c", "--add-tag", "gold")
        self.run(work, *self.ROWS[:4])
        assert work.tags("c") == ["gold"]

    @pytest.mark.parametrize(
        "rows",
        [
            [""],
            ROWS[:1],
            [ROWS[0], "a,,,\n", "b,,,\n", "c,,,\n"],
            ["resource,subresource,tags,ownres\n", *ROWS[1:]],
            [*ROWS[:2], 'b,,"gold'],
        ],
    )
    def test_an_empty_or_broken_one_publishes_nothing(self, work, rows):
        before = work.export()
        self.run(work, *rows, code=1)
        assert work.export() == before

    def test_a_row_that_cannot_be_used_keeps_everything(self, work):
        self.run(work, *self.ROWS[:3], "#N/A,,gold,\n", code=3)
        assert [work.tags(name) for name in "bc"] == [["gold"], ["gold"]]

    def test_it_can_be_emptied_on_purpose(self, work):
        self.run(work, self.ROWS[0], flags=["--allow-removals"])
        assert [work.tags(name) for name in "abc"] == [[], [], []]
