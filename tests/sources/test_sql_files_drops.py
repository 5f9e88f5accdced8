"""A plan of `sql-files` must not pass a migration that takes something from the warehouse."""

import pytest

from tests.sources.test_sql_files import columns, folder, plan
from tests.support.shop import reads
from tests.support.workspace import step, urn

OWN = {"001_t.sql": "create table t (a int, b int)"}
STAYING = {"u.sql": "create table u (z int)"}


def files(work, contents):
    return folder(work, contents | STAYING, "sqlite", default_db=None, default_schema="main")


@pytest.fixture
def warehouse(work):
    work.sql(
        "create table t (a int, b int); create table old (x int, y int); create table u (z int);"
        "create view n as select count(*) as n from old; create view m as select 1 as one from t"
    )
    work.run(step("sqlite", path="shop.db"), name="warehouse")
    work.run(files(work, OWN))


@pytest.mark.parametrize("sql", ["drop table old", "alter table old rename to older"])
def test_the_loss_of_a_table_that_no_file_makes_is_breaking_once(work, warehouse, sql):
    source = files(work, OWN | {"002_tidy.sql": sql})
    output = plan(work, source, 4)
    assert "1 breaking change:\n! main.old (sqlite) loses all of its columns" in output
    assert "hits main.n (sqlite view)" in output
    work.run(source)
    plan(work, source, 0)


def test_a_deleted_file_hits_readers_that_use_no_column(work, warehouse):
    output = plan(work, files(work, {}), 4)
    assert "1 breaking change" in output
    assert "hits main.m (sqlite view)" in output


@pytest.mark.parametrize(
    "sql", ["drop table if exists never", "drop table old; create table old (x int, y int)"]
)
def test_a_drop_that_loses_nothing_passes(work, warehouse, sql):
    plan(work, files(work, OWN | {"002_tidy.sql": sql}), 0)


def test_a_table_that_has_left_the_warehouse_already_is_no_loss(work, warehouse):
    work.sql("drop view n; drop table old")
    work.run(step("sqlite", path="shop.db"), name="warehouse")
    plan(work, files(work, OWN | {"002_tidy.sql": "drop table old"}), 0, "change")


@pytest.mark.parametrize("sql", ["drop table vague", "alter table vague drop column k"])
def test_a_plan_cannot_tell_what_a_table_without_known_columns_loses(work, warehouse, sql):
    vague = urn("main.vague")
    work.replay([reads(vague, urn("main.u")), reads(urn("main.report"), vague)], name="others")
    recipe = work.recipe(files(work, OWN | {"002_tidy.sql": sql}))
    comment = work.cli("plan", "-c", recipe, "--fail-on", "breaking", "--markdown", code=3).stdout
    assert "The plan is incomplete" in comment
    assert "main.vague" in comment


@pytest.mark.parametrize(
    ("names", "left"),
    [
        (["V2__scale_down.sql"], "a int"),
        (["002_drill-down.sql"], "a int"),
        (["002_prepare_rollback.sql"], "a int"),
        (["001_t_down.sql"], "a int, b int"),
        (["001_T_rollback.sql"], "a int, b int"),
        (["002_x_down.sql", "002_x_up.sql"], "a int, b int"),
        (["002_down.sql"], "a int, b int"),
    ],
)
def test_a_name_that_ends_in_down_undoes_only_a_file_beside_it(work, names, left):
    named, *others = names
    contents = {named: "alter table t drop column b"} | dict.fromkeys(others, "select 1")
    work.run(files(work, OWN | contents))
    assert columns(work)["t"] == left
