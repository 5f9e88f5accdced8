"""Profiles and usage go on through a column's rename, and show no more values than before it."""

import shlex

import pytest

from ingest import Config, Source, column, dataset
from ingest.catalog.store.series_columns import rename_columns
from ingest.model.record import Record
from ingest.model.usage import QueryTally, Runs, Tally, usage_of
from tests.support.served import serving
from tests.support.workspace import Workspace, entry, step, urn

PROFILE, USAGE = "datasetProfile", "datasetUsageStatistics"


class ProfiledConfig(Config):
    table: str
    columns: list[str]
    time: int


class Profiled(Source):
    """Gives one table, whose columns have their places as ids, and its profile."""

    config: ProfiledConfig

    def read(self, ctx):
        names = self.config.columns
        unit = dataset("sqlite", self.config.table, columns=[column(n, "number") for n in names])
        unit.system_id, unit.column_ids = "1", {name: str(n) for n, name in enumerate(names)}
        fields = [{"fieldPath": name, "nullCount": 0, "max": "9"} for name in names]
        body = {"timestampMillis": self.config.time, "fieldProfiles": fields}
        unit.series.append(Record(PROFILE, body))
        yield unit


def profiled(table, columns, time):
    return step(f"{__name__}:Profiled", table=table, columns=columns.split(), time=time)


def history(work, table, aspect=PROFILE, key="fieldProfiles", figure="max"):
    with work.open() as catalog:
        values = catalog.series_pages([urn(table)], aspect, slice(10))[urn(table)]
    return [{f["fieldPath"]: f.get(figure) for f in value[key]} for value in reversed(values)]


def test_earlier_values_have_the_present_names_until_a_rollback(work):
    work.run(profiled("orders", "n amt", 1))
    counts = {"timestampMillis": 1, "fieldCounts": [{"fieldPath": "amt", "count": 3}]}
    work.replay([entry(urn("orders"), USAGE, counts)], name="usage")
    first = work.run(profiled("sales", "n total", 2))
    second = work.run(profiled("sales", "n net amt", 3))
    earlier = {"n": "9", "net": "9"}
    assert history(work, "sales") == [earlier, earlier, earlier | {"amt": "9"}]
    assert history(work, "sales", USAGE, "fieldCounts", "count") == [{"net": 3}]
    work.rollback(second)
    work.rollback(first)
    assert history(work, "orders") == [{"n": "9", "amt": "9"}]


@pytest.mark.parametrize(("table", "name"), [("orders", "c2"), ("sales", "c1"), ("sales", "c2")])
def test_the_run_that_renames_a_sensitive_column_stores_none_of_its_values(work, table, name):
    work.run(profiled("orders", "n c1", 1))
    work.cli("edit", "orders", "--column", "c1", "--add-tag", "pii")
    work.run(profiled(table, f"n {name}", 2))
    assert history(work, table)[-1] == {"n": "9", name: None}


@pytest.mark.parametrize(
    ("figures", "new", "shown"),
    [({"max": "9"}, "c1", "ssn"), ({"max": "9"}, "ssn_2", "ssn_2"), ({"nullCount": 0}, "c1", "c1")],
)
def test_stored_values_do_not_move_from_a_sensitive_name_to_a_harmless_one(figures, new, shown):
    profile = {"fieldProfiles": [{"fieldPath": "ssn", **figures}]}
    rename_columns(profile, lambda _: new)
    assert profile == {"fieldProfiles": [{"fieldPath": shown, **figures}]}


def test_figures_for_both_names_stay_apart_and_queries_of_both_add_up():
    usage = {"fieldCounts": [{"fieldPath": "a"}, {"fieldPath": "b"}, "odd"], "fieldProfiles": 1}
    rename_columns(usage, lambda _: "b")
    assert usage["fieldCounts"] == [{"fieldPath": "a"}, {"fieldPath": "b"}, "odd"]
    queries = [QueryTally(name, "", [name], [Runs(None, 1, name * 8)]) for name in "ab"]
    tally = Tally(USAGE, 0, "DAY", 0, queries)
    rename_columns(tally, lambda _: "b")
    assert usage_of([tally])["fieldCounts"] == [{"fieldPath": "b", "count": 2}]


def test_lists_of_runs_count_a_rename_as_one(work):
    work.run(profiled("orders", "n", 1))
    work.run(profiled("sales", "n", 2))
    header, newest, first = (line.split() for line in work.cli("list-runs").stdout.splitlines())
    assert header[-4:] == ["ADDED", "CHANGED", "REMOVED", "RENAMED"]
    assert newest[-4:] == ["0", "0", "0", "1"]
    assert first[-4:] == ["1", "0", "0", "0"]
    with serving(work) as served:
        page = served.send("GET", "/runs").text
    assert ">1 renamed<" in page
    assert "removed" not in page


def test_a_suggested_move_names_the_catalog(work):
    shop, there = step("sqlite", path="shop.db"), ("--catalog", "the other.db")
    work.sql("create table orders (id int, day date); create table other (n int)")
    recipe = work.recipe(shop)
    work.cli("run", "-c", recipe, *there)
    work.cli("edit", "orders", "--add-tag", "gold", *there)
    work.sql("alter table orders rename to sales")
    plan, run = (work.cli(verb, "-c", recipe, *there).stdout for verb in ("plan", "run"))
    (command,) = (line.strip() for line in run.splitlines() if "ingest move" in line)
    assert command in plan
    work.cli(*shlex.split(command)[1:])
    assert "urn:li:tag:gold" in work.cli("get", "sales", *there).stdout


def test_a_server_hides_values_and_suggests_moves_alike(work):
    shop = step("sqlite", path="shop.db")
    work.sql("create table items (id int); create table other (n int)")
    with serving(work) as served:
        remote = Workspace(work.folder, served.url)
        remote.run(profiled("orders", "c1", 1))
        remote.run(shop, name="shop")
        remote.cli("edit", "orders", "--column", "c1", "--add-tag", "pii")
        remote.cli("edit", "items", "--add-tag", "gold")
        work.sql("alter table items rename to goods")
        remote.run(profiled("sales", "c2", 2))
        report = remote.run(shop, name="shop")
        for text in (report["output"], remote.cli("show", "--run-id", report["run_id"]).stdout):
            assert f"main.goods,PROD)' --catalog {served.url}\n" in text
    assert history(work, "sales") == [{"c2": "9"}, {"c2": None}]


def test_a_command_that_a_report_would_cut_is_left_to_doctor(work):
    shop, old, new = step("sqlite", path="shop.db"), "a" * 300, "b" * 300
    work.sql(f"create table orders ({old} int)")
    work.run(shop)
    work.cli("edit", "orders", "--column", old, "--add-tag", "gold")
    work.sql(f"alter table orders rename {old} to {new}")
    output = work.run(shop)["output"]
    assert "ingest move" not in output
    assert "`ingest doctor` gives the command" in output
    assert f"--column {old}:{new}" in work.cli("doctor").stdout
